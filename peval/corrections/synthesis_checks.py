"""Checking the gates of a numerical synthesis against the matrix that they should make.

A known matrix and some ways to synthesise it go in. The first gates that give the matrix are
applied, and if none do it is an error.
"""

from collections.abc import Callable, Hashable, Sequence
from typing import Any

import jax
import numpy as np
import pennylane as qml
import scipy.sparse

from peval.core.values import Array
from peval.corrections.factorisations import PAULIS, nearest_unitary
from peval.corrections.stock_rule import Stock, apply_all
from peval.operators import _pennylane as private

TOLERANCE = 1e-9
"""How far an entry of the gates' matrix may be from that of an exactly unitary one."""

_MOST_ROUNDING = 0.02
"""A matrix that is further from any unitary was not one, even written to two decimals."""

Construction = Callable[[Array], None]
"""Applies gates for a matrix that is exactly unitary."""


def is_run_time(value: Any) -> bool:
    """Whether the value is traced, so that its numbers cannot be checked now."""
    return isinstance(value, jax.core.Tracer)


def apply_first_right(
    op: Any,
    stock: Stock | None,
    given: Any,
    effect: Callable[[list[Any]], Array],
    constructions: Sequence[Construction],
) -> None:
    """Apply the first gates whose `effect` is the known matrix `given`, trying stock's first."""
    matrix = to_numpy(given) * np.float64(1)  # Single precision would not meet the tolerance.
    if not np.isfinite(matrix).all():
        raise ValueError("its matrix has an entry that is not finite.")
    unitary = nearest_unitary(matrix)
    rounding = np.abs(matrix - unitary).max()
    if rounding > _MOST_ROUNDING:
        raise ValueError(f"its matrix is not unitary: an entry is off by {rounding:.2g}.")
    # Ours work on plain numbers, which would cut off a derivative.
    is_differentiated = not isinstance(given, np.ndarray) and qml.math.requires_grad(given)
    ours = [Stock("", lambda _, make=make: make(unitary)) for make in constructions]  # type: ignore[misc]
    for rule in filter(None, [stock, *(() if is_differentiated else ours)]):
        gates = rule.gates(op)
        with qml.QueuingManager.stop_recording():
            found = np.nan if gates is None else effect(gates)
        if gates is not None and np.abs(found - unitary).max() <= TOLERANCE + 2 * rounding:
            return apply_all(gates)
    raise ValueError("no construction that can be used here gives its matrix.")


def own_matrix(op: Any, wire_order: Any = None) -> Array | None:
    """PennyLane's matrix, if it has one without a `decomposition()`, which may be wrong."""
    try:
        return np.asarray(op.matrix(wire_order)) if _has_own_matrix(op) else None
    except (TypeError, ValueError):  # As for an empty product, or a comparison out of range.
        return None


def _has_own_matrix(op: Any) -> bool:
    if type(op) is qml.IntegerComparator and op.hyperparameters["value"] > 2 ** len(op.wires):
        return False  # PennyLane would list every integer below the value.
    parts = [op.base] if isinstance(op, qml.ops.SymbolicOp) else getattr(op, "operands", ())
    return op.has_matrix and all(map(_has_own_matrix, parts))


def to_numpy(value: Any) -> Array:
    """A dense numpy array, from a sparse matrix or any framework's tensor."""
    if type(value) in (np.ndarray, float, np.float64):
        return np.asarray(value)
    return np.asarray(value.toarray() if scipy.sparse.issparse(value) else qml.math.toarray(value))


def product(gates: list[Any], targets: Sequence[Hashable]) -> Array:
    """What the gates do to the targets, if every other wire that controls one of them is on."""
    axis_of = {wire: axis for axis, wire in enumerate(targets)}
    size = 2 ** len(targets)
    result = np.eye(size, dtype=complex).reshape(*[2] * len(targets), size)
    for gate in gates:
        matrix, wires = _on_targets(gate, axis_of)
        axes, front = [axis_of[wire] for wire in wires], range(len(wires))
        moved = np.moveaxis(result, axes, front)
        moved = (matrix @ moved.reshape(len(matrix), -1)).reshape(moved.shape)
        result = np.moveaxis(moved, front, axes)
    return result.reshape(size, size)


def _on_targets(gate: Any, targets: dict[Hashable, int]) -> tuple[Array, list[Hashable]]:
    if isinstance(gate, private.ADJOINTS):
        matrix, wires = _on_targets(gate.base, targets)
        return matrix.conj().T, wires
    if isinstance(gate, qml.ops.Controlled):
        matrix, wires = _on_targets(gate.base, targets)
        inner = [wire for wire in gate.control_wires if wire in targets]
        whole = np.eye(len(matrix) << len(inner), dtype=complex)
        whole[-len(matrix) :, -len(matrix) :] = matrix
        return whole, [*inner, *wires]
    if gate.name == "GlobalPhase":
        return np.exp(-1j * to_numpy(gate.data[0])).reshape(1, 1), []
    if gate.name == "PauliX" and gate.wires[0] not in targets:  # It flips a control, and back.
        return np.eye(1), []
    if gate.name == "SelectPauliRot":
        half = to_numpy(gate.data[0]) / 2
        pauli = PAULIS["XYZ".index(gate.hyperparameters["rot_axis"])]
        cos, sin = np.diag(np.cos(half)), np.diag(np.sin(half))
        return np.kron(cos, np.eye(2)) - 1j * np.kron(sin, pauli), list(gate.wires)
    matrix = to_numpy(gate.data[0] if gate.name == "QubitUnitary" else gate.matrix())
    inner = [wire for wire in gate.wires if wire in targets]
    on = tuple(slice(None) if wire in targets else 1 for wire in gate.wires)
    return matrix.reshape((2,) * 2 * len(on))[on + on].reshape(2 ** len(inner), -1), inner
