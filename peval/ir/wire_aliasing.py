"""Whether a wire that is chosen at run time can be the same as another."""

from collections.abc import Callable
from typing import TypeAlias

from peval.core.intervals import bounds
from peval.core.values import Cause, Compute, Known, Source, Unknown

MAY_BE_SHARED = "of an operator with parts"
"""Names the cause of a body's wires if two of them may be one qubit, as in `X(i) @ Z(j)`."""

Bounds: TypeAlias = Callable[[Unknown], range | None]


def is_placeholder(wire: Unknown) -> bool:
    """Whether it is one of a body's wires that all differ."""
    cause = wire.producer
    return isinstance(cause, Cause) and cause.source is Source.WIRE and cause.name != MAY_BE_SHARED


def may_coincide(wire: Unknown, other: Unknown | int, bounds_of: Bounds = bounds) -> bool:
    """False only if the two indices differ in every run."""
    own = bounds_of(wire)
    if isinstance(other, int):
        return own is None or other in own
    (base, offset), (other_base, other_offset) = _shifted(wire), _shifted(other)
    if base is other_base:
        return not (offset - other_offset) % 256**base.aval.dtype.itemsize  # Sums wrap around.
    others = bounds_of(other)
    return own is None or others is None or (own[0] <= others[-1] and others[0] <= own[-1])


def _shifted(index: Unknown) -> tuple[Unknown, int]:
    """The index as a variable plus a constant."""
    producer = index.producer
    if isinstance(producer, Compute) and producer.primitive.name in ("add", "sub"):
        left, right = producer.inputs
        sign = 1 if producer.primitive.name == "add" else -1
        if sign == 1 and isinstance(left, Known):
            left, right = right, left
        if isinstance(left, Unknown) and isinstance(right, Known):
            base, offset = _shifted(left)
            return base, offset + sign * int(right.value)
    return index, 0
