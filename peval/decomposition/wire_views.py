"""What a rule is shown of its operator's wires: placeholders, labels or run-time indices."""

from collections.abc import Sequence
from typing import Any

from peval.core.values import Cause, Source, Unknown
from peval.decomposition.retrace import Hidden, WireView
from peval.ir.nodes import Wire
from peval.ir.wire_aliasing import may_coincide


def slots(wires: Sequence[Wire]) -> WireView:
    """The view that serves any wires."""
    return (Hidden.SLOT,) * len(wires)


def _labels(wires: Sequence[Wire]) -> WireView:
    return tuple(Hidden.SLOT if isinstance(wire, Unknown) else wire for wire in wires)


def _labels_and_tracers(wires: Sequence[Wire]) -> WireView:
    return _labels([Hidden.TRACER if is_index(wire) else wire for wire in wires])


SLOT_VIEWS = (slots, _labels)
"""In the order to try them."""
TRACER_VIEWS = (_labels_and_tracers,)


def may_share_a_wire(gate: Any) -> bool:
    """Whether a wire that is chosen at run time may be another of the gate's."""
    chosen = list(filter(is_index, gate.wires))
    others = [w for w in gate.wires if type(w) is int or isinstance(w, Unknown)]
    return any(a is not b and may_coincide(a, b) for a in chosen for b in others)


def source_of(wire: Wire) -> Source | None:
    """How a wire enters the program, unless it is a label or is computed."""
    is_root = isinstance(wire, Unknown) and isinstance(wire.producer, Cause)
    return wire.producer.source if is_root else None  # type: ignore[attr-defined]


def is_index(wire: Any) -> bool:
    """Whether a wire is chosen by a number that is computed at run time."""
    return isinstance(wire, Unknown) and source_of(wire) not in (Source.WIRE, Source.ALLOCATION)
