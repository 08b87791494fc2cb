"""CNOT circuits that bring each of some parities onto a wire, and end in a given linear map."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from peval.optimizer.phase_polynomials import as_bits


class Cnot(NamedTuple):
    control: int
    target: int


class Held(NamedTuple):
    """A wire holds a parity at this point."""

    parity: int
    wire: int


def parity_network(parities: Sequence[int], outputs: Sequence[int]) -> Iterator[Cnot | Held]:
    """Wire i starts as variable i and ends as `outputs[i]`. Each parity is held once."""
    width, waiting = len(outputs), list(parities)
    # Each row says which wires add up to it. A CNOT adds the target's column to the control's.
    rows = as_bits([*parities, *outputs], width).astype(np.float32)
    while waiting:
        weights = rows[: len(waiting)].sum(axis=1)
        nearest = int(weights.argmin())
        while len(wires := np.flatnonzero(rows[nearest])) > 1:
            urgency = np.concatenate([_urgency(rows[: len(waiting)]), np.full(width, _OUTPUT)])
            control, target = wires[list(_best_pair(rows[:, wires], urgency))].tolist()
            rows[:, control] = rows[:, control] != rows[:, target]
            yield Cnot(control, target)
        yield Held(waiting.pop(nearest), int(wires[0]))
        rows = np.delete(rows, nearest, axis=0)
    yield from _to_identity(rows.astype(np.int64))


_OUTPUT = 0.02
"""How much it counts that the final linear map stays sparse."""


def _urgency(rows: NDArray[np.float32]) -> NDArray[np.float32]:
    """The parities that are nearly held count most, as they are the next to be made."""
    return 1 / rows.sum(axis=1) ** 2  # type: ignore[no-any-return]


def _best_pair(columns: NDArray[np.float32], urgency: NDArray[np.float32]) -> tuple[int, int]:
    """The control and target of the CNOT that takes most wires out of the rows."""
    shared = (columns.T * urgency) @ columns
    gains = 2 * shared - np.diagonal(shared)
    np.fill_diagonal(gains, -np.inf)
    return divmod(int(gains.argmax()), len(gains))


def _to_identity(rows: NDArray[np.int64]) -> Iterator[Cnot]:
    """Greedy steps while they bring the rows nearer to the identity, and then elimination."""
    width = len(rows)
    identity = np.eye(width, dtype=np.int64)
    while True:
        gains = 2 * (rows ^ identity).T @ rows - rows.sum(axis=0)
        np.fill_diagonal(gains, 0)
        control, target = divmod(int(gains.argmax()), width)
        if gains[control, target] <= 0:
            break
        rows[:, control] ^= rows[:, target]
        yield Cnot(control, target)
    for wire in range(width):
        if not rows[wire, wire]:
            target = wire + int(rows[wire, wire:].argmax())
            rows[:, wire] ^= rows[:, target]
            yield Cnot(wire, target)
        for control in np.flatnonzero(rows[wire]).tolist():
            if control != wire:
                rows[:, control] ^= rows[:, wire]
                yield Cnot(control, wire)
