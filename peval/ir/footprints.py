"""Footprints: which wires a gate, body, loop or branch may touch, and on which it is diagonal.

Code is diagonal on a wire if it commutes with Z there. An answer errs on the safe side: a wire may
be called touched when it is not, but is never called diagonal when it is not.
"""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from math import floor
from numbers import Real

from peval.core.intervals import bounds
from peval.core.values import Cause, Source, Unknown
from peval.ir.gate_table import meaning_of
from peval.ir.nodes import (
    Block,
    Body,
    Call,
    Fanout,
    Gate,
    Instruction,
    Measure,
    Readout,
    Release,
    Wire,
)
from peval.ir.walk import blocks, is_allocated, outputs
from peval.ir.wire_aliasing import MAY_BE_SHARED, Bounds, may_coincide


@dataclass(frozen=True)
class Span:
    """Stands for the wires that a loop or body picks by an index of its own."""

    indices: range | None = None
    """`None` may be any wire at all."""


@dataclass(frozen=True)
class Footprint:
    """The wires that some code may touch, and whether it is diagonal on each."""

    wires: Mapping[Wire | Span, bool]
    """Each label, variable or span that is touched, with whether the code is diagonal on it."""

    @property
    def labels(self) -> list[Hashable]:
        """The wires that are named outright, in order of first use."""
        return [wire for wire in self.wires if not isinstance(wire, Unknown | Span)]

    def may_touch(self, wire: Wire | Span) -> bool:
        return any(may_be_same(wire, own) for own in self.wires)

    def is_diagonal_on(self, wire: Wire | Span) -> bool:
        """True also of a wire that is not touched."""
        return all(is_so for own, is_so in self.wires.items() if may_be_same(wire, own))

    def commutes_with(self, other: "Footprint") -> bool:
        """Whether both are diagonal on every wire that they may share.

        Both must be of code in one block. Values that pass between them are not looked at.
        """
        return all(
            other.is_diagonal_on(wire) if is_diagonal else not other.may_touch(wire)
            for wire, is_diagonal in self.wires.items()
        )


class Footprints:
    """Works out footprints, once for each body, loop and branch."""

    def __init__(self) -> None:
        self._known: dict[Body | Instruction, Footprint] = {}

    def of(self, instruction: Instruction) -> Footprint:
        if not blocks(instruction) or type(instruction) is Fanout:
            return _joined(self._uses(instruction))
        if instruction not in self._known:
            inner = map(self._seen_from_outside, blocks(instruction))
            self._known[instruction] = _joined(use for uses in inner for use in uses)
        return self._known[instruction]

    def of_code(self, code: Sequence[Instruction]) -> Footprint:
        return _joined(use for instruction in code for use in self._uses(instruction))

    def of_body(self, body: Body) -> Footprint:
        """In terms of the body's own wire variables, and the labels that it closes over."""
        if body not in self._known:
            self._known[body] = _joined(self._seen_from_outside(body.as_block(), body.wires))
        return self._known[body]

    def _uses(self, instruction: Instruction) -> Iterable[tuple[Wire | Span, bool]]:
        match instruction:
            case Gate():
                return _uses_of_gate(instruction)
            case Call(body, _, wires):
                given: dict[Hashable, Wire] = dict(zip(body.wires, wires, strict=True))
                inner = self.of_body(body).wires.items()
                return [*((w, True) for w in wires), *((given.get(w, w), d) for w, d in inner)]
            case Fanout(wires=wires, block=block):
                others = self._seen_from_outside(block, block.inputs)
                around = [use for use in others if use[0] not in block.inputs]
                return [*((wire, False) for wire in wires), *around]
            case Measure(wires, _, reset, _, word, plane=None):
                letters = zip(wires, word or "Z", strict=True)
                return [(wire, letter in "IZ" and not reset) for wire, letter in letters]
            case Readout(wires=()):
                return [(Span(), False)]
            case Readout() | Release() | Measure():
                return [(wire, False) for wire in instruction.wires]
        return self.of(instruction).wires.items() if blocks(instruction) else ()

    def _seen_from_outside(
        self, block: Block, passed: Sequence[Unknown] = ()
    ) -> Iterable[tuple[Wire | Span, bool]]:
        """A block's own variables become spans: each run of it gives them other values."""
        own = {*block.inputs, *(v for i in block.code for v in outputs(i))}.difference(passed)
        for wire, is_diagonal in self.of_code(block.code).wires.items():
            if not (isinstance(wire, Unknown) and wire in own):
                yield wire, is_diagonal
            elif not is_allocated(wire):
                yield Span(bounds(wire)), is_diagonal


def _uses_of_gate(gate: Gate) -> Iterable[tuple[Wire | Span, bool]]:
    kind, meaning = gate.kind, meaning_of(gate.kind)
    diagonal = meaning.diagonal if meaning else (True,) * len(kind.control_values)
    uses = [(wire, i < len(diagonal) and diagonal[i]) for i, wire in enumerate(gate.wires)]
    # These may use or look at wires that they do not list.
    return [*uses, (Span(), False)] if kind.base in ("Region", "Snapshot") else uses


def _joined(uses: Iterable[tuple[Wire | Span, bool]]) -> Footprint:
    wires: dict[Wire | Span, bool] = {}
    for wire, is_diagonal in uses:
        wires[wire] = is_diagonal and wires.get(wire, True)
    return Footprint(wires)


def may_be_same(one: Wire | Span, other: Wire | Span, bounds_of: Bounds = bounds) -> bool:
    """False only if the two differ in every run. `bounds_of` may be a cached `bounds`."""
    pair = one, other
    if one == other or Span() in pair:
        return True
    if any(map(is_allocated, pair)):
        return False
    if causes := [cause for cause in map(_cause_as_wire_of_body, pair) if cause]:
        # Any label or index may be one of a body's wires, but those mostly differ from each other.
        return len(causes) == 1 or causes[0].name == MAY_BE_SHARED
    if isinstance(one, Unknown) and isinstance(other, Unknown):
        return may_coincide(one, other, bounds_of)
    first, second = _indices(one, bounds_of), _indices(other, bounds_of)
    if first == range(0) or second == range(0):
        return False
    return first is None or second is None or (first[0] <= second[-1] and second[0] <= first[-1])


def _cause_as_wire_of_body(wire: Wire | Span) -> Cause | None:
    producer = wire.producer if isinstance(wire, Unknown) else None
    return producer if isinstance(producer, Cause) and producer.source is Source.WIRE else None


def _indices(wire: Wire | Span, bounds_of: Bounds) -> range | None:
    """The numbers that it may be. `None` is any, and a label that is no number has none."""
    if isinstance(wire, Unknown | Span):
        return wire.indices if isinstance(wire, Span) else bounds_of(wire)
    is_whole = isinstance(wire, Real) and wire % 1 == 0  # The label 1.0 is the wire 1.
    return range(floor(wire), floor(wire) + 1) if is_whole else range(0)  # type: ignore[call-overload]
