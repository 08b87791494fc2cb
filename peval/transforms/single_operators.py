"""The transforms that look at one operator at a time."""

from collections.abc import Sequence
from typing import Any

import jax
import pennylane as qml

from peval.corrections.unitaries import synthesise
from peval.transforms.angles import is_known, is_zero
from peval.transforms.euler import of_matrix


def remove_barrier(ops: Sequence[Any]) -> list[Any]:
    """Drop every `Barrier`."""
    return [op for op in ops if op.name != "Barrier"]


def unitary_to_rot(ops: Sequence[Any]) -> list[Any]:
    """Replace each `QubitUnitary` on one or two wires by rotations and CNOTs, phase included."""
    return [gate for op in ops for gate in _as_rotations(op)]


def _as_rotations(op: Any) -> Sequence[Any]:
    if not isinstance(op, qml.QubitUnitary) or len(op.wires) > 2 or op.batch_size is not None:
        return [op]
    (matrix,) = op.data
    if qml.math.get_interface(matrix) == "scipy":
        matrix = matrix.toarray()
    if len(op.wires) == 1:
        (phi, theta, omega), phase = of_matrix(matrix)
        gates = [qml.RZ(phi, op.wires), qml.RY(theta, op.wires), qml.RZ(omega, op.wires)]
        return gates if is_zero(phase) else [*gates, qml.GlobalPhase(-phase)]
    if not (is_known(matrix) or isinstance(matrix, jax.core.Tracer)):
        return [op]  # Only JAX can differentiate the synthesis.
    with qml.queuing.AnnotatedQueue() as queue:
        synthesise(matrix, op.wires)
    return list(queue.queue)
