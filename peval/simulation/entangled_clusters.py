"""The joint states of a few entangled wires, for many samples at once."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np

from peval.core.values import Array

NEGLIGIBLE = 1e-9
"""A part of a state with a smaller norm is rounding. It is dropped, and counted as lost."""


@dataclass(eq=False)
class Cluster:
    """The state of a few wires that are entangled with no others, in each sample."""

    wires: list[Hashable]
    tensor: Array
    """An axis for each wire, and then one for the samples. Each sample has the norm 1."""

    @staticmethod
    def of_bits(wire: Hashable, bits: Array) -> "Cluster":
        return Cluster([wire], np.array([~bits, bits], complex))

    @staticmethod
    def of_rows(wires: list[Hashable], rows: Array) -> "Cluster":
        return Cluster(wires, rows.reshape((2,) * len(wires) + (-1,)))

    @property
    def axes(self) -> dict[Hashable, int]:
        return {wire: axis for axis, wire in enumerate(self.wires)}

    def times(self, other: "Cluster") -> "Cluster":
        shape = (2,) * len(self.wires) + (1,) * len(other.wires) + (-1,)
        return Cluster(self.wires + other.wires, self.tensor.reshape(shape) * other.tensor)

    def rows(self, first: Sequence[Hashable]) -> Array:
        """The tensor with three axes: some wires' value, the other wires' value, and the sample."""
        front = [self.wires.index(wire) for wire in first]
        order = front + [axis for axis in range(self.tensor.ndim) if axis not in front]
        return self.tensor.transpose(order).reshape(2 ** len(front), -1, self.tensor.shape[-1])

    def without(self, wire: Hashable) -> "tuple[Cluster, Cluster, float] | None":
        """Factor a wire out: its state, the others' and the norm lost. `None` if entangled."""
        rows = self.rows([wire])
        weights = squared(rows).sum(axis=1)
        rest = np.where(weights[0] >= weights[1], rows[0], rows[1]) / np.sqrt(weights.max(axis=0))
        alone = (rows * rest.conj()).sum(axis=1)
        lost = float(np.sqrt(squared(rows - alone[:, None] * rest).sum(axis=(0, 1)).max()))
        if not lost < NEGLIGIBLE:
            return None
        others = [other for other in self.wires if other != wire]
        return Cluster([wire], alone), Cluster.of_rows(others, rest), lost


def squared(amplitudes: Array) -> Array:
    """The squared magnitude of each amplitude."""
    return np.asarray(amplitudes.real**2 + amplitudes.imag**2)
