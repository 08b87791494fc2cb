"""What the optimiser compares: the cost of code, with its global phases as they will be merged.

Prices are integers, so that a saving of one gate shows beside a loop of 10⁹ steps.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from peval.core.intervals import size
from peval.core.values import Known
from peval.counting.gates import trip_bounds
from peval.decomposition.costs import Cost, Costs, times
from peval.ir.classical_code import known_range
from peval.ir.nodes import Body, Branch, Call, Fanout, Gate, Instruction, Kind, Loop, Measure, While
from peval.ir.walk import blocks

UNIT = 2**64
"""A weight of 1."""
_MANY_STEPS = 2**64
"""What a loop with no bound counts as."""


class Price(NamedTuple):
    """As a `Cost`, but with T gates first. So `<` says which of two circuits is preferred."""

    magic: int = 0
    weight: int = 0
    gates: int = 0

    @staticmethod
    def of(cost: Cost) -> Price:
        return Price(int(cost.magic), int(times(cost.weight, 1) * UNIT), cost.gates)

    def plus(self, other: Price, count: int = 1) -> Price:
        magic, weight, gates = self
        return Price(magic + count * other[0], weight + count * other[1], gates + count * other[2])


class _Tally(NamedTuple):
    price: Price
    has_phase: bool
    """Whether there is a global phase, which is not in the price."""
    has_run_time_phase: bool


class Prices:
    """Prices code. With `certain`, only what runs whatever the arguments and outcomes are."""

    def __init__(self, costs: Costs, certain: bool = False) -> None:
        self._costs = costs
        self._certain = certain
        self._kinds: dict[Kind, Price] = {}
        self._bodies: dict[Body, _Tally] = {}
        self.phase = Price.of(Cost(costs.of_name("GlobalPhase"), 0.0, 1))
        self._measurement = Price.of(Cost(costs.of_name("MidMeasureMP"), 0.0, 1))

    def of(self, code: Iterable[Instruction]) -> Price:
        """The price without the one global phase that the code around it can share."""
        return self._tally(code).price

    def with_phase(self, code: Iterable[Instruction]) -> Price:
        price, has_phase, _ = self._tally(code)
        return price.plus(self.phase, has_phase)

    def of_kind(self, kind: Kind) -> Price:
        if kind not in self._kinds:
            self._kinds[kind] = Price.of(self._costs.of_gate(kind))
        return self._kinds[kind]

    def runs(self, owner: Instruction) -> int:
        """How often each block of an instruction counts. Every arm of a branch does."""
        match owner:
            case Loop(start, stop, step):
                if (steps := known_range(start, stop, step)) is not None:
                    return size(steps)
                most = 0 if self._certain else trip_bounds(start, stop, step)[1]
                return min(most, _MANY_STEPS) if isinstance(most, int) else _MANY_STEPS
            case While():
                return 0 if self._certain else _MANY_STEPS
            case Branch():
                return 0 if self._certain else 1
            case Fanout():
                return 0 if self._certain else owner.most_runs
        return 1

    def _tally(self, code: Iterable[Instruction]) -> _Tally:
        price, has_phase, varies = Price(), False, False
        kinds: list[Kind] = []
        called: list[Body] = []
        for step in code:
            if type(step) is Gate:
                if step.kind.name != "GlobalPhase":
                    kinds.append(step.kind)
                else:
                    has_phase, varies = True, varies or type(step.params[0]) is not Known
            elif type(step) is Call:
                called.append(step.body)
            elif type(step) is Measure:
                price = price.plus(self._measurement)
            else:
                for block in blocks(step):
                    inner, has_own, own_varies = self._tally(block.code)
                    if has_own and not own_varies and _has_known_steps(step):
                        has_phase, has_own = True, False
                    price = price.plus(inner.plus(self.phase, has_own), self.runs(step))
        for kind, count in _counted(kinds):
            price = price.plus(self.of_kind(kind), count)
        for body, count in _counted(called):
            if body not in self._bodies:
                self._bodies[body] = self._tally(body.code)
            inner, has_own, own_varies = self._bodies[body]
            price, has_phase = price.plus(inner, count), has_phase or has_own
            varies |= own_varies
        return _Tally(price, has_phase, varies)


def _counted(items: Sequence[Any]) -> Iterable[tuple[Any, int]]:
    """Most code that is priced is a gate or two, for which a `Counter` is slow."""
    return Counter(items).items() if len(items) > 4 else [(item, 1) for item in items]


def _has_known_steps(step: Instruction) -> bool:
    return type(step) is Loop and known_range(step.start, step.stop, step.step) is not None
