"""Putting maps together, with names for their ports: wires, outcomes and two special times."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, TypeAlias

from peval.core.errors import Site
from peval.counting import symbolic
from peval.counting.depth.maps import Chain, Map, Power, Repetition, Step, is_whole_loop

Name: TypeAlias = Hashable
Names: TypeAlias = tuple[Name, ...]

ORIGIN: Name = object()
"""When the circuit starts, which is also when a newly allocated wire is free."""
FINISH: Name = object()
"""The latest time of the wires that have gone out of scope."""


class Piece(NamedTuple):
    """A map, with a different name for each of its ports."""

    map: Map
    names: Names

    @property
    def written(self) -> list[Name]:
        return [self.names[port] for port in sorted(self.map.written)]

    def renamed(self, names: Mapping[Any, Name]) -> Piece:
        return Piece(self.map, tuple([names.get(name, name) for name in self.names]))


class Builder:
    """Collects steps on named times, and gives them as one piece."""

    def __init__(self, site: Site | None = None) -> None:
        self._site = site
        self._steps: list[tuple[Map | None, int, Names, Names]] = []
        self._delays: dict[Name, int] = {}
        """Those of one-wire gates, which add up until something else uses the wire."""
        self._names: dict[Name, None] = {}
        self._written: set[Name] = set()
        self._hidden: set[Name] = set()
        self._fresh: list[Name] = []

    def local(self) -> Name:
        """A name for a time that is not seen from outside."""
        self._hidden.add(name := object())
        return name

    def hide(self, names: Iterable[Name]) -> None:
        self._hidden.update(names)

    def fresh_wire(self) -> Name:
        """A wire that nothing has used, and that only adds to the depth from outside."""
        self._fresh.append(name := self.local())
        self.join((ORIGIN,), (name,))
        return name

    def join(self, reads: Names, writes: Names, delay: int = 0) -> None:
        """Set some times to the latest of others, plus a delay."""
        self._written.update(writes)
        if len(reads) == 1 and reads == writes:
            self._names[reads[0]] = None
            if delay:
                self._delays[reads[0]] = self._delays.get(reads[0], 0) + delay
            return
        self._touch(reads if reads is writes else reads + writes)
        self._steps.append((None, delay, reads, writes))

    def add(self, piece: Piece, most_inlined: int = 1) -> None:
        """Add a piece, as its own steps if it has only so many."""
        inner, names = piece
        if type(inner) is Chain and len(inner.steps) <= most_inlined and inner.slots == inner.width:
            self._mark(piece)
            for step in inner.steps:
                self.add_step(step, names)
            return
        self._touch(names)
        self._written.update([names[port] for port in inner.written])
        if self._steps and not inner.is_symbolic:
            last, _, last_names, _ = self._steps[-1]
            if last is not None and last_names == names:
                (base, count), (last_base, last_count) = _as_power(inner), _as_power(last)
                if base is last_base:
                    inner = _power(base, count + last_count, inner.site or self._site)
                    self._steps.pop()
        self._steps.append((inner, 0, names, ()))

    def add_step(self, step: Step, names: Sequence[Name]) -> None:
        """Add a step of a chain whose slots have these names."""
        inner, delay, reads, writes = step
        read = tuple([names[slot] for slot in reads])
        if inner is None:
            self.join(read, read if reads == writes else tuple([names[s] for s in writes]), delay)
        else:
            self.add(Piece(inner, read))

    def repeat(self, piece: Piece, count: int, site: Site | None) -> None:
        """Add a piece so many times."""
        if count:
            self._mark(piece)
        if count == 1:
            self.add(piece)
        for part in _independent_parts(piece) if count > 1 else ():
            if (delay := _plain_delay(part.map)) is not None:
                self.join(part.names, part.names, symbolic.product(delay, count))
            elif is_whole_loop(inner := part.map):
                assert isinstance(inner, Repetition)
                self.add(Piece(replace(inner, count=inner.count * count), part.names))
            else:
                step, times = _as_power(inner)
                self.add(Piece(_power(step, symbolic.product(times, count), site), part.names))

    def repeat_symbolic(
        self,
        phases: Sequence[Piece],
        count: Any,
        site: Site | None,
        first: int = 0,
        length: int | None = None,
    ) -> None:
        """Add the steps from `first` on of a loop whose length is a formula."""
        for phase in phases:
            self._mark(phase)
        is_plain = len(phases) == 1 and not first and length is None
        for group in [[part] for part in _independent_parts(phases[0])] if is_plain else [phases]:
            if is_plain and is_whole_loop(inner := group[0].map):
                assert isinstance(inner, Repetition)
                total = symbolic.maximum(0, inner.count) * symbolic.maximum(0, count)
                self.add(Piece(replace(inner, count=total), group[0].names))
                continue
            names = (*(name for name in names_of(group) if name is not FINISH), FINISH)
            maps = tuple(widened(phase, names) for phase in group)
            written = frozenset({len(names) - 1}).union(*(phase.written for phase in maps))
            reset = frozenset[int]().union(*(phase.reset for phase in maps))
            shape = len(names), written, reset, any(phase.takes_time for phase in maps)
            loop = Repetition(*shape, maps, count, first, length, site=site, is_symbolic=True)
            self.add(Piece(loop, names))

    def end_circuit(self) -> None:
        """Hide every wire, and let what comes next start when the last of them is free."""
        wires = tuple(name for name in self._names if name is not ORIGIN and name is not FINISH)
        self._hidden.update(wires)
        self._fresh.clear()
        self._steps.insert(0, (None, 0, (ORIGIN,), wires))
        self.join((FINISH, ORIGIN, *wires), (ORIGIN, FINISH))

    def piece(self, ports: Names | None = None) -> Piece:
        """All the steps. `ports` may give the names in another order, and more of them."""
        for wire in self._fresh:
            self.join((FINISH, wire), (FINISH,))
        self._touch(list(self._delays))
        names = ports or tuple(name for name in self._names if name not in self._hidden)
        if len(self._steps) == 1:
            inner, _, reads, _ = self._steps[0]
            is_all = reads == names if ports else set(reads) == set(names)
            if inner is not None and is_all and len(inner.written) == len(self._written):
                return Piece(inner, reads)
        slots = {name: slot for slot, name in enumerate({**dict.fromkeys(names), **self._names})}
        steps: list[Step] = []
        reset: set[int] = set()
        for inner, delay, reads, writes in self._steps:
            read = tuple([slots[name] for name in reads])
            written = read if writes is reads else tuple([slots[name] for name in writes])
            if inner is not None:
                reset.update(read[port] for port in inner.reset)
            elif written is not read:
                reset.update(set(written).difference(read))
            steps.append((inner, delay, read, written))
        chain = Chain(
            len(names),
            frozenset(port for port, name in enumerate(names) if name in self._written),
            frozenset(slot for slot in reset if slot < len(names)),
            any(inner.takes_time if inner else delay for inner, delay, _, _ in steps),
            steps,
            len(slots),
            site=self._site,
            is_symbolic=any(inner and inner.is_symbolic for inner, _, _, _ in steps),
        )
        return Piece(chain, names)

    def _mark(self, piece: Piece) -> None:
        """Note the piece's names. A gate that takes no time has no step, but must still wait."""
        self._names.update(dict.fromkeys(piece.names))
        self._written.update(piece.written)

    def _touch(self, names: Iterable[Name]) -> None:
        for name in names:
            self._names[name] = None
            if name in self._delays:
                alone = (name,)
                self._steps.append((None, self._delays.pop(name), alone, alone))


def names_of(pieces: Iterable[Piece]) -> Names:
    """The names that any of the pieces has, once each."""
    return tuple({name: None for piece in pieces for name in piece.names})


def widened(piece: Piece, names: Names) -> Map:
    """The piece's map, on these ports."""
    builder = Builder()
    builder.add(piece)
    return builder.piece(names).map


def _as_power(inner: Map) -> tuple[Map, int]:
    return (inner.step, inner.count) if type(inner) is Power else (inner, 1)


def _power(step: Map, count: int, site: Site | None) -> Power:
    shape = step.width, step.written, step.reset, step.takes_time
    return Power(*shape, step, count, site=site, is_symbolic=step.is_symbolic)


def _plain_delay(inner: Map) -> int | None:
    """The delay of a map that acts like one gate on all its ports."""
    if type(inner) is not Chain or len(inner.steps) != 1 or inner.slots != inner.width:
        return None
    nested, delay, reads, writes = inner.steps[0]
    return delay if nested is None and reads == writes and len(set(reads)) == inner.width else None


def _independent_parts(piece: Piece) -> list[Piece]:
    """Pieces that do not wait for each other, and that together do what this one does."""
    chain, names = piece
    if type(chain) is not Chain or ORIGIN in piece.written:
        return [piece]
    shared = {
        port for port, name in enumerate(names) if port not in chain.written or name is FINISH
    }
    leaders = list(range(chain.slots + 1))

    def leader(slot: int) -> int:
        while leaders[slot] != slot:
            leaders[slot] = leaders[leaders[slot]]
            slot = leaders[slot]
        return slot

    anchors = []
    for _, _, reads, writes in chain.steps:
        own = [slot for slot in reads + writes if slot not in shared] or [chain.slots]
        anchors.append(anchor := leader(own[0]))
        for slot in own[1:]:
            leaders[leader(slot)] = anchor
    groups: dict[int, list[Step]] = {}
    for anchor, step in zip(anchors, chain.steps, strict=True):
        groups.setdefault(leader(anchor), []).append(step)
    if len(groups) == 1:
        return [piece]
    parts = []
    every = [*names, *(object() for _ in range(chain.slots - chain.width))]
    for steps in groups.values():
        builder = Builder(chain.site)
        for step in steps:
            builder.add_step(step, every)
            builder.hide(every[s] for s in step[2] + step[3] if s >= chain.width)
        parts.append(builder.piece())
    return parts
