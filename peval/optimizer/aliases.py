"""Which wires of a block may be one qubit at run time, found as the wires are met."""

from collections import defaultdict
from collections.abc import Sequence
from copy import copy
from functools import cache, cached_property

from peval.core.intervals import bounds
from peval.core.values import Unknown
from peval.ir.footprints import may_be_same
from peval.ir.nodes import Call, Gate, Instruction, Wire
from peval.ir.walk import is_allocated
from peval.ir.wire_aliasing import is_placeholder
from peval.optimizer.actions import Actions, Role

_MOST_INDICES = 64
"""How many wires that are chosen at run time are followed at once. Each is compared with all."""


class Aliases:
    """`of[wire]` has the other wires met so far that it may be, if there are any."""

    def __init__(self, code: Sequence[Instruction], actions: Actions) -> None:
        self.of: dict[Wire, set[Wire]] = {}
        self._code = code
        self._actions = actions
        self._labels: list[Wire] = []
        self._placeholders: list[Wire] = []
        self._indices: list[Wire] = []
        self._bounds = cache(bounds)

    def add(self, wire: Wire) -> None:
        """Meet a wire for the first time."""
        if not isinstance(wire, Unknown):
            own, others = self._labels, [self._placeholders, self._indices]
        elif is_allocated(wire):
            return
        elif is_placeholder(wire):
            own, others = self._placeholders, [self._labels, self._indices]
        else:
            own, others = self._indices, [self._labels, self._placeholders, self._indices]
        for other in (other for group in others for other in group):
            if may_be_same(wire, other, self._bounds) and not self._share_a_gate(wire, other):
                self.of.setdefault(wire, set()).add(other)
                self.of.setdefault(other, set()).add(wire)
        own.append(wire)

    def afresh(self) -> "Aliases":
        """For the same block, with no wire met yet."""
        fresh = copy(self)
        fresh.of, fresh._labels, fresh._placeholders, fresh._indices = {}, [], [], []
        return fresh

    def retire(self) -> list[Wire]:
        """Forget the oldest indices if there are too many, and give them."""
        retired = self._indices[:-_MOST_INDICES]
        del self._indices[:-_MOST_INDICES]
        for wire in retired:
            for other in self.of.pop(wire, ()):
                self.of[other].discard(wire)
        return retired

    def _share_a_gate(self, one: Wire, other: Wire) -> bool:
        """If they do then they differ, or else the program fails."""
        return not self._gates_on[one].isdisjoint(self._gates_on[other])

    @cached_property
    def _gates_on(self) -> defaultdict[Wire, set[int]]:
        found: defaultdict[Wire, set[int]] = defaultdict(set)
        for position, step in enumerate(self._code):
            if isinstance(step, Gate | Call) and len(step.wires) > 1:
                action = self._actions.of(step)
                if action and action.traits.meaning and action.traits.role is not Role.PHASE:
                    for wire in action.wires[: action.traits.kind.num_wires]:
                        found[wire].add(position)
        return found
