"""Applying steps to a state vector, which has one axis for each wire."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np

from peval.core.values import Array
from peval.simulation.meanings.steps import (
    Controls,
    Matrix,
    NotSimulated,
    Phase,
    Reflect,
    Register,
    Step,
    Update,
    X,
)

Axes = Mapping[Hashable, int]


def part(state: Array, axes: Axes, controls: Controls) -> Array:
    """A view of the amplitudes for which the controls are on. It keeps every axis."""
    if not controls:
        return state
    index = [slice(None)] * state.ndim
    for wire, value in controls:
        index[axes[wire]] = slice(int(value), value + 1)
    return state[tuple(index)]


def values(state: Array, axes: Axes, register: Register) -> Any:
    """A register's value for each amplitude, in a shape that broadcasts to the state's."""
    total: Any = np.zeros((1,) * state.ndim, np.int64)
    for wire in register:
        shape = [1] * state.ndim
        shape[axes[wire]] = 2
        total = 2 * total + np.arange(2).reshape(shape)
    return total


def apply(state: Array, axes: Axes, step: Matrix | Reflect | Update | Phase) -> None:
    """Change a state in place."""
    view = part(state, axes, step.controls)
    if isinstance(step, Matrix):
        _apply_matrix(view, [axes[wire] for wire in step.wires], step.matrix)
    elif isinstance(step, Phase):
        angles = np.array([step.angle(value) for value in range(2 ** len(step.wires))])
        view *= np.exp(1j * angles)[values(state, axes, step.wires)]
    elif isinstance(step, Reflect):
        front = _in_front(view, axes, step.wires)
        rows = front.reshape(len(step.vector), -1)
        reflected = rows - 2 * np.outer(step.vector, step.vector.conj() @ rows)
        front[...] = reflected.reshape(front.shape)
    else:
        _update(view, axes, step)


def _apply_matrix(view: Array, axes: Sequence[int], matrix: Array) -> None:
    if not axes:
        view *= matrix[0, 0]
    elif len(axes) == 1:
        before = (slice(None),) * axes[0]
        low, high = view[(*before, slice(0, 1))], view[(*before, slice(1, 2))]
        (a, b), (c, d) = matrix.tolist()
        if matrix is X:
            kept = low.copy()
            low[...] = high
            high[...] = kept
        elif b == 0 == c:
            if a != 1:
                low *= a
            high *= d
        else:
            kept = c * low
            low *= a
            low += b * high
            high *= d
            high += kept
    else:
        front = np.moveaxis(view, axes, range(len(axes)))
        front[...] = (matrix @ front.reshape(len(matrix), -1)).reshape(front.shape)


def _in_front(view: Array, axes: Axes, wires: Register) -> Array:
    return np.moveaxis(view, [axes[wire] for wire in wires], range(len(wires)))


def _update(view: Array, axes: Axes, step: Update) -> None:
    registers = step.wires, *step.reads
    sizes = [2 ** len(register) for register in registers]
    front = _in_front(view, axes, tuple(wire for register in registers for wire in register))
    rows = front.reshape(int(np.prod(sizes)), -1)
    occupied = np.flatnonzero(rows.any(axis=1))
    before = np.unravel_index(occupied, sizes)
    after = np.array(list(map(step.forward, *(column.tolist() for column in before))), np.int64)
    moved = np.zeros_like(rows)
    moved[np.ravel_multi_index((after, *before[1:]), sizes)] = rows[occupied]
    front[...] = moved.reshape(front.shape)


def matrix_of(steps: Sequence[Step], wires: Register) -> Array:
    """The unitary of some steps on `wires`, with the first wire most significant."""
    size, axes = 2 ** len(wires), {wire: axis for axis, wire in enumerate(wires)}
    columns = np.eye(size, dtype=complex).reshape((2,) * len(wires) + (size,))
    for step in steps:
        if isinstance(step, Matrix | Reflect | Update | Phase):
            apply(columns, axes, step)
        elif not set(getattr(step, "wires", wires)).isdisjoint(wires):
            raise NotSimulated("it needs the matrix of an operator that only takes some states")
    return columns.reshape(size, size)
