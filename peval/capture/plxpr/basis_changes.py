"""Finding the `qml.change_op_basis` calls that PennyLane's capture has flattened into equations.

Under a control only the middle part need be controlled. The parts are told from the stack that JAX
stored with each equation. A wrong guess costs gates and no more, since peval's rule for the
operator checks that its outer parts cancel.
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import groupby, pairwise
from typing import Any, NamedTuple

import pennylane as qml
from jax.extend.core import Jaxpr, JaxprEqn
from pennylane.allocation import Allocate, Deallocate
from pennylane.measurements import MeasurementProcess

from peval.capture.modifier_queue import ModifierQueue

_CODE = qml.change_op_basis.__code__
_PARTS = 3
_NOT_GATES = (Allocate, Deallocate, qml.ops.MidMeasure, qml.ops.PauliMeasure, MeasurementProcess)


class BasisChange(NamedTuple):
    """The equations of one call, in the order that they run."""

    compute: Sequence[JaxprEqn]
    target: Sequence[JaxprEqn]
    uncompute: Sequence[JaxprEqn]


def grouped(eqns: Sequence[JaxprEqn], depth: int) -> Iterator[JaxprEqn | BasisChange]:
    """The equations in order, with those of each call together. `depth` calls are around them."""
    runs = [(at, list(run)) for at, run in groupby(eqns, lambda eqn: _offset(eqn, depth))]
    while runs:
        offsets = [at for at, _ in runs[:_PARTS] if at is not None]
        if len(offsets) == _PARTS and offsets == sorted(offsets):
            yield BasisChange(*(run for _, run in runs[:_PARTS]))
            del runs[:_PARTS]
        else:
            yield from runs.pop(0)[1]


def _offset(eqn: JaxprEqn, depth: int) -> int | None:
    """How far the call at this depth had come, among those since the equation's jaxpr began."""
    traceback: Any = eqn.source_info.traceback
    offsets: list[int] = []
    for code, offset in zip(*(traceback.raw_frames() if traceback else ()), strict=True):
        if code.co_name == "trace_to_jaxpr_dynamic":
            break
        if code is _CODE:
            offsets.append(offset)
    return offsets[-1 - depth] if depth < len(offsets) else None


def change_basis(parts: Sequence[Callable[[], None]]) -> None:
    """Apply three parts as one operator, if they are plain gates."""
    recorded = []
    for position, part in enumerate(parts):
        # The outer parts are seen to cancel gate by gate.
        with ModifierQueue(unrolls=position != 1) as queue:
            part()
        recorded.append(queue.queue)
    ops = [op for part in recorded for op in part]
    if all(recorded) and not any(isinstance(op, _NOT_GATES) for op in ops):
        with qml.QueuingManager.stop_recording():
            products = [qml.prod(*part[::-1]) if len(part) > 1 else part[0] for part in recorded]
            ops = [qml.ops.ChangeOpBasis(*products)]
    for op in ops:
        qml.QueuingManager.append(op)


def has_lost_operator(eqn: JaxprEqn, jaxpr: Jaxpr) -> bool:
    """Whether this is the last part of a call whose first part capture did not apply.

    An operator that was made under capture is applied only if it is no equation's operand. One that
    was made earlier is bound anew for each part.
    """
    if eqn.primitive.name != "Adjoint" or not _is_in_last_part(eqn):
        return False
    return not any(_is_in_last_part(base) for base in jaxpr.eqns if eqn.invars[0] in base.outvars)


def _is_in_last_part(eqn: JaxprEqn) -> bool:
    codes: Any = eqn.source_info.traceback.raw_frames()[0] if eqn.source_info.traceback else []
    callers = (outer for code, outer in pairwise(codes) if code is qml.adjoint.__code__)
    return next(callers, None) is _CODE
