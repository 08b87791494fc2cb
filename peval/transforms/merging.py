"""Merging adjacent rotations of the same type, and global phases."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any

import pennylane as qml
from pennylane.ops.qubit.attributes import composable_rotations

from peval.ir.gate_table import GATES
from peval.transforms.angles import is_zero, total, widened
from peval.transforms.euler import Euler, compose
from peval.transforms.neighbours import OperatorParts, runs, without_adjoints


def merge_rotations(
    ops: Sequence[Any], atol: float = 1e-8, include_gates: Collection[str] | None = None
) -> list[Any]:
    """Add up adjacent rotations of one type on the same wires, and drop those that cancel."""

    def joins(first: Any, second: Any) -> bool:
        first, second = _as_rotation(first), _as_rotation(second)
        if type(first) is not type(second) or first not in composable_rotations:
            return False
        is_included = include_gates is None or first.name in include_gates
        if first.wires != second.wires or not is_included:
            return False
        return OperatorParts(first).skeleton == OperatorParts(second).skeleton

    groups = runs([part for op in ops for part in _adjoint_resolved(op)], joins)
    return [op for run, _ in groups for op in (_merged(run, atol) if len(run) > 1 else run)]


def _adjoint_resolved(op: Any) -> Iterator[Any]:
    """The adjoint of a rotation as a rotation, and that of a product as its factors."""
    base, is_inverted = without_adjoints(op)
    if base is op:
        yield op
    elif not is_inverted:
        yield base
    elif isinstance(base, qml.ops.Prod) and all(f.has_matrix for f in base.operands):
        for factor in base.operands:
            yield from _adjoint_resolved(qml.adjoint(factor))
    elif isinstance(base, qml.Rot):
        yield _with_angles(base, Euler(*base.data).inverse())
    elif base in composable_rotations:
        yield _with_angles(base, [-widened(angle) for angle in base.data])
    else:
        yield op


_FIXED_ROTATIONS = {
    f"Adjoint({name})": (getattr(qml, to), -angle, (GATES[name].phase - GATES[to].phase) * angle)
    for name, to in (("S", "PhaseShift"), ("T", "PhaseShift"), ("SX", "RX"))
    if (angle := GATES[name].angle)
}
"""The rotation, angle and global phase that each gate becomes if it has a neighbour to join."""


def _as_rotation(op: Any) -> Any:
    if op.name not in _FIXED_ROTATIONS:
        return op
    rotation, angle, _ = _FIXED_ROTATIONS[op.name]
    return rotation(angle, op.wires)


def _merged(run: Sequence[Any], tolerance: float) -> Iterator[Any]:
    if phase := sum(_FIXED_ROTATIONS[op.name][2] for op in run if op.name in _FIXED_ROTATIONS):
        yield qml.GlobalPhase(phase)
    run = list(map(_as_rotation, run))
    if isinstance(run[0], qml.Rot):
        if not (rotation := compose([Euler(*op.data) for op in run])).is_identity(tolerance):
            yield _with_angles(run[0], rotation)
        return
    angles = [total(column) for column in zip(*(op.data for op in run), strict=True)]
    if not all(is_zero(angle, tolerance) for angle in angles):
        yield _with_angles(run[0], angles)


def _with_angles(op: Any, angles: Sequence[Any]) -> Any:
    return qml.ops.functions.bind_new_parameters(op, list(angles))


def combine_global_phases(ops: Sequence[Any]) -> list[Any]:
    """Replace all the `GlobalPhase` gates by one at the end."""
    phases = [op.data[0] for op in ops if isinstance(op, qml.GlobalPhase)]
    others = [op for op in ops if not isinstance(op, qml.GlobalPhase)]
    return [*others, qml.GlobalPhase(total(phases))] if phases else others
