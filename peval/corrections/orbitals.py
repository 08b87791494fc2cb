"""`BasisRotation`, whose Givens rotations PennyLane loses where entries are small or zero."""

from collections.abc import Hashable, Sequence
from functools import partial
from typing import Any

import jax.numpy as jnp
import numpy as np
import pennylane as qml

from peval.core.values import Array
from peval.corrections.factorisations import givens
from peval.corrections.stock_rule import Stock
from peval.corrections.synthesis_checks import TOLERANCE, apply_first_right, is_run_time, to_numpy


def basis_rotation(op: Any, stock: Stock) -> None:
    """PennyLane's gates if they give the matrix, and otherwise our own Givens rotations."""
    (matrix,), wires = op.data, list(op.wires)
    if is_run_time(matrix):
        _rotations(_one_particle(matrix * 1.0, jnp), wires)
    elif not isinstance(matrix, np.ndarray) and qml.math.requires_grad(matrix):
        stock.apply(op)
    else:
        matrix = to_numpy(matrix) * 1.0
        wanted = _one_particle(matrix.real if np.allclose(matrix.imag, 0) else matrix, np)
        effect, ours = partial(_effect, wires=wires), partial(_rotations, wires=wires)
        apply_first_right(op, stock, wanted, effect, [ours])


def _one_particle(matrix: Any, xp: Any) -> Any:
    """What the operator does to one fermion.

    For a real matrix, PennyLane's devices give every other mode the opposite sign. That is kept.
    """
    if xp.iscomplexobj(matrix):
        return matrix.T
    modes = np.arange(len(matrix))
    signs = (-1.0) ** modes * xp.where((modes == 0) & (xp.linalg.det(matrix) < 0), -1, 1)
    return matrix.T * xp.outer(signs, signs)


def _rotations(matrix: Any, wires: Sequence[Hashable]) -> None:
    xp = jnp if is_run_time(matrix) else np
    phases, rotations = givens(matrix, xp)
    for mode in range(0 if xp.iscomplexobj(matrix) else len(wires) - 1, len(wires)):
        _shift(phases[mode], wires[mode])
    for mode, turn, phase in rotations:
        qml.SingleExcitation(-2 * turn, wires[mode : mode + 2])
        if phase is not None:
            _shift(phase, wires[mode])


def _shift(phase: Any, wire: Hashable) -> None:
    if is_run_time(phase) or abs(phase) > TOLERANCE / 1000:
        qml.PhaseShift(phase, wire)


def _effect(gates: list[Any], wires: Sequence[Hashable]) -> Array:
    mode_of = {wire: mode for mode, wire in enumerate(wires)}
    matrix = np.eye(len(wires), dtype=complex)
    for gate in gates:
        angle, modes = to_numpy(gate.data[0]), [mode_of[wire] for wire in gate.wires]
        if len(modes) == 1:
            matrix[modes] *= np.exp(1j * angle)
        else:
            cos, sin = np.cos(angle / 2), np.sin(angle / 2)
            matrix[modes] = np.array([[cos, sin], [-sin, cos]]) @ matrix[modes]
    return matrix
