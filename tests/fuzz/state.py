"""A state vector in numpy."""

from typing import NamedTuple

import numpy as np

ZERO, ONE = np.eye(2)


class Step(NamedTuple):
    """A matrix on some wires. `controls` pairs each control wire with the value it must have."""

    matrix: np.ndarray
    wires: tuple
    controls: tuple = ()


def inverse(steps):
    return [step._replace(matrix=step.matrix.conj().T) for step in reversed(steps)]


def under_control(steps, wires, values):
    controls = tuple(zip(wires, map(int, values), strict=True))
    return [step._replace(controls=controls + step.controls) for step in steps]


def matrix_of(steps, wires):
    size = 2 ** len(wires)
    state = State(np.eye(size), [*wires, *(("column", wire) for wire in wires)])
    state.extend(steps)
    return state.amplitudes.reshape(size, size)


class State:
    """A wire that it has not met yet is in |0>."""

    def __init__(self, amplitudes, wires):
        self.wires = list(wires)
        self.amplitudes = np.array(amplitudes, complex).reshape([2] * len(self.wires))

    def add(self, wire, qubit=ZERO):
        self.amplitudes = np.multiply.outer(self.amplitudes, qubit)
        self.wires.append(wire)

    def remove(self, wire, qubit=ZERO):
        """Keep the part in which the wire is in this state. Any other part shows as lost norm."""
        axis = self._axis(wire)
        self.amplitudes = np.tensordot(self.amplitudes, qubit.conj(), (axis, 0))
        self.wires.remove(wire)

    def extend(self, steps):
        for matrix, wires, controls in steps:
            axes = [self._axis(wire) for wire in (*(wire for wire, _ in controls), *wires)]
            others = [axis for axis in range(len(self.wires)) if axis not in axes]
            view = self.amplitudes.transpose(axes + others)[(*(v for _, v in controls), ...)]
            view[...] = (matrix @ view.reshape(len(matrix), -1)).reshape(view.shape)

    def probability(self, wire, outcome):
        axis = self._axis(wire)
        return np.linalg.norm(self.amplitudes.take(outcome, axis)) ** 2

    def collapse(self, wire, outcome, reset):
        scale = max(np.sqrt(self.probability(wire, outcome)), 1e-12)
        self.remove(wire, (ZERO, ONE)[outcome] / scale)
        self.add(wire, ONE if outcome and not reset else ZERO)

    def vector(self, wires):
        """The amplitudes of these wires, where all others are in |0>."""
        for wire in [wire for wire in self.wires if wire not in wires]:
            self.remove(wire)
        axes = [self._axis(wire) for wire in wires]
        return self.amplitudes.transpose(axes).ravel()

    def _axis(self, wire):
        if wire not in self.wires:
            self.add(wire)
        return self.wires.index(wire)
