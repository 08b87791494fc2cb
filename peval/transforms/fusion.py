"""Fusing one-qubit gates into a `Rot`."""

from collections.abc import Callable, Collection, Sequence
from typing import Any

import numpy as np
import pennylane as qml

from peval.operators import _pennylane as private
from peval.transforms.angles import is_known, is_zero, total, widened
from peval.transforms.euler import Euler, compose, of_matrix
from peval.transforms.neighbours import runs, without_adjoints

_HALF_PI = np.pi / 2
_ANGLES: dict[type, Callable[..., tuple[Any, Any, Any, Any]]] = {
    qml.Hadamard: lambda: (np.pi, _HALF_PI, 0.0, _HALF_PI),
    qml.PauliX: lambda: (_HALF_PI, np.pi, -_HALF_PI, _HALF_PI),
    qml.PauliY: lambda: (0.0, np.pi, 0.0, _HALF_PI),
    qml.SX: lambda: (_HALF_PI, _HALF_PI, -_HALF_PI, _HALF_PI / 2),
    qml.RX: lambda angle: (_HALF_PI, angle, -_HALF_PI, 0.0),
    qml.RY: lambda angle: (0.0, angle, 0.0, 0.0),
    qml.RZ: lambda angle: (angle, 0.0, 0.0, 0.0),
    qml.PhaseShift: lambda angle: (angle, 0.0, 0.0, angle / 2),
    qml.U1: lambda angle: (angle, 0.0, 0.0, angle / 2),
    qml.U2: lambda phi, delta: (delta, _HALF_PI, phi, (phi + delta) / 2),
    qml.U3: lambda theta, phi, delta: (delta, theta, phi, (phi + delta) / 2),
    qml.Rot: lambda phi, theta, omega: (phi, theta, omega, 0.0),
}
"""The angles of a `Rot` and a phase. Other gates get them from their matrices."""


def single_qubit_fusion(
    ops: Sequence[Any], atol: float | None = 1e-8, exclude_gates: Collection[str] | None = None
) -> list[Any]:
    """Replace each run of one-qubit gates by a `Rot`, with one `GlobalPhase` for all runs."""
    excluded = exclude_gates or ()
    rotations = {id(op): _as_rot(op) for op in ops if op.name not in excluded and _is_fusable(op)}
    fused, phases = [], []
    for run, followers in runs(ops, lambda *pair: all(id(op) in rotations for op in pair)):
        # As in PennyLane, a lone gate becomes a Rot too, unless it is the last that could.
        is_last = len(run) == 1 and all(op.name in excluded for op in followers)
        if is_last or id(run[0]) not in rotations:
            fused += run
            continue
        phases += [rotations[id(op)][1] for op in run]
        if not (rotation := compose([rotations[id(op)][0] for op in run])).is_identity(atol or 0.0):
            fused.append(qml.Rot(*rotation, wires=run[0].wires))
    phase = total(phases)
    return fused if is_zero(phase) else [*fused, qml.GlobalPhase(-phase)]


def _is_fusable(op: Any) -> bool:
    """Whether this version of PennyLane fuses a gate. Up to 0.45, a method of the gate says so."""
    base = without_adjoints(op)[0]
    if len(op.wires) != 1 or isinstance(base, qml.ops.Conditional | qml.operation.StatePrepBase):
        return False
    if not hasattr(qml, "single_qubit_zyz_angles"):
        default = qml.operation.Operation.single_qubit_rot_angles
        if getattr(type(base), "single_qubit_rot_angles", default) is default:
            return False
    if type(base) in _ANGLES:
        return True
    if not base.has_matrix or base.batch_size is not None:
        return False
    if not all(map(is_known, private.parameters(base))):
        return not isinstance(base, qml.ops.SymbolicOp | qml.ops.CompositeOp)
    matrix = qml.math.toarray(base.matrix())
    return is_zero(matrix @ matrix.conj().T - np.eye(2), 1e-12)


def _as_rot(op: Any) -> tuple[Euler, Any]:
    base, is_inverted = without_adjoints(op)
    if type(base) in _ANGLES:
        *angles, phase = _ANGLES[type(base)](*map(widened, base.data))
        rotation = Euler(*angles)
    else:
        rotation, phase = of_matrix(base.matrix())
    return (rotation.inverse(), -phase) if is_inverted else (rotation, phase)
