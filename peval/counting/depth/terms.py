"""Times that depend on the lengths of loops, as the latest of some terms.

A term is a constant plus a form. A form is a sum of ramps, which can be compared exactly, so that
a term that is never the latest is dropped long before sympy sees it.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping
from math import lcm
from typing import Any, NamedTuple, TypeAlias

from peval.counting import symbolic
from peval.counting.depth.maps import NEVER, Budget, Time

_STEPS_PER_COMPARISON = 3
_STEPS_PER_PART = 10
_STEPS_PER_FORMULA = 5000


class Ramp(NamedTuple):
    """How many of the steps `start`, `start + period`, ... a loop of `trips` steps takes."""

    trips: Any
    start: int
    period: int = 1

    def at(self, trips: int) -> int:
        return max(0, -((self.start - trips) // self.period))

    def formula(self) -> Any:
        steps = symbolic.maximum(0, self.trips - self.start)
        return steps if self.period == 1 else symbolic.share_of_period(steps, [0], self.period)

    def multiple(self, factor: int) -> Any:
        """A formula for a multiple of it, in which a rise that levels off reads as a minimum."""
        if factor > 0 or self.period > 1 or not self.start:
            return factor * self.formula()
        steps = symbolic.maximum(0, self.trips)
        return factor * steps - factor * symbolic.minimum(self.start, steps)


class Form(NamedTuple):
    """A sum of multiples of ramps. It only counts if some loops have enough steps."""

    parts: frozenset[tuple[Ramp, int]] = frozenset()
    needs: frozenset[tuple[Any, int]] = frozenset()
    """The lengths of those loops, each with the least that it must be."""

    @staticmethod
    def of(parts: Mapping[Ramp, int], needs: Mapping[Any, int] | None = None) -> Form:
        return Form(
            frozenset(part for part in parts.items() if part[1]),
            frozenset(need for need in (needs or {}).items() if need[1]),
        )

    def plus(self, other: Form) -> Form:
        parts = Counter(dict(self.parts))
        parts.update(dict(other.parts))
        return Form.of(parts, Counter(dict(self.needs)) | Counter(dict(other.needs)))

    def times(self, factor: int) -> Form:
        return Form.of({ramp: n * factor for ramp, n in self.parts}, dict(self.needs))


Terms: TypeAlias = dict[Form, int]
"""A time: the latest of each form plus its constant. With no terms, it is `NEVER`."""


class Comparer:
    """Compares terms, for all lengths of the loops at once."""

    def __init__(self, budget: Budget) -> None:
        self._budget = budget
        self._leads: dict[tuple[Form, Form], Time] = {}

    def latest(self, times: Iterable[Terms], delay: int = 0) -> Terms:
        """The latest of some times plus a delay, with no term that another always reaches."""
        kept: Terms = {}
        for terms in times:
            for form, constant in terms.items():
                self._budget.spend(_STEPS_PER_COMPARISON * (1 + len(kept)))
                if not self._reaches(kept, form, constant):
                    new = {form: constant}
                    kept = {f: c for f, c in kept.items() if not self._reaches(new, f, c)} | new
        return {form: constant + delay for form, constant in kept.items()} if delay else kept

    def covers(self, late: Terms, early: Terms) -> bool:
        """True only if the first time is never before the second."""
        self._budget.spend(_STEPS_PER_COMPARISON * (1 + len(late) * len(early)))
        return all(self._reaches(late, form, constant) for form, constant in early.items())

    def added(self, one: Terms, other: Terms) -> Terms:
        self._budget.spend(_STEPS_PER_PART * len(one) * len(other))
        return self.latest({f.plus(g): c + d} for f, c in one.items() for g, d in other.items())

    def formula(self, terms: Terms) -> Any:
        """The time as a sympy expression, which is 0 where no term counts."""
        options = []
        for form, constant in terms.items():
            self._budget.spend(_STEPS_PER_FORMULA * (1 + len(form.parts) + len(form.needs)))
            option = symbolic.added([constant, *(ramp.multiple(n) for ramp, n in form.parts)])
            for trips, least in form.needs:
                option *= symbolic.minimum(1, symbolic.maximum(0, trips - least + 1))
            options.append(option)
        options = list(dict.fromkeys(options)) or [symbolic.added([])]
        return symbolic.maximum(*options) if len(options) > 1 else options[0]

    def _reaches(self, terms: Terms, form: Form, constant: int) -> bool:
        for own, own_constant in terms.items():
            if (own, form) not in self._leads:
                self._leads[own, form] = self._lead(own, form)
            if own_constant + self._leads[own, form] >= constant:
                return True
        return False

    def _lead(self, one: Form, other: Form) -> Time:
        """The least by which one form exceeds another, wherever the other counts."""
        least = dict(other.needs)
        if any(least.get(trips, 0) < needed for trips, needed in one.needs):
            return NEVER
        self._budget.spend(_STEPS_PER_PART * (1 + len(one.parts) + len(other.parts)))
        by_loop: dict[Any, list[tuple[Ramp, int]]] = {}
        for ramp, factor in one.plus(other.times(-1)).parts:
            by_loop.setdefault(ramp.trips, []).append((ramp, factor))
        return sum(self._lowest(parts, least.get(trips, 0)) for trips, parts in by_loop.items())

    def _lowest(self, parts: list[tuple[Ramp, int]], least: int) -> Time:
        """Between the ramps' starts a sum rises evenly lap by lap, so it is lowest near one."""
        period = lcm(*(ramp.period for ramp, _ in parts))
        if sum(factor * period // ramp.period for ramp, factor in parts) < 0:
            return NEVER
        self._budget.spend(len(parts) * period)
        starts = {least, *(ramp.start for ramp, _ in parts)}
        points = {n for s in starts for n in range(max(least, s - period), s + period + 1)}
        self._budget.spend(_STEPS_PER_COMPARISON * len(points) * len(parts))
        return min(sum(factor * ramp.at(n) for ramp, factor in parts) for n in points)
