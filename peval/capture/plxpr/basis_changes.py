"""Finding the `qml.change_op_basis` calls that PennyLane's capture has flattened into equations.

Under a control only the middle part need be controlled. The parts are told from the stack that JAX
stored with each equation. A wrong guess costs gates and no more, since peval's rule for the
operator checks that its outer parts cancel.
"""

from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise
from typing import Any, NamedTuple

import pennylane as qml
from jax.extend.core import JaxprEqn

_CODE = qml.change_op_basis.__code__
_PARTS = 3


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


def has_lost_operator(eqn: JaxprEqn) -> bool:
    """Whether this is the last part of a call whose first part capture did not apply.

    An operator that was made under capture is applied only if it is no equation's operand.
    """
    if eqn.primitive.name != "Adjoint" or not eqn.source_info.traceback:
        return False
    codes = eqn.source_info.traceback.raw_frames()[0]
    callers = (outer for code, outer in pairwise(codes) if code is qml.adjoint.__code__)
    return next(callers, None) is _CODE
