"""Bounds on maps that take too long to apply exactly, in time linear in the rolled program.

Each long loop and each costly shared body is replaced, from the inside out, by a funnel that is
never below it or never above it. A few steps of a loop are enough to find one.
"""

from collections import Counter
from dataclasses import replace
from typing import Any

from peval.counting import symbolic
from peval.counting.depth.maps import (
    NEVER,
    Budget,
    Chain,
    Funnel,
    Map,
    Matrix,
    Power,
    Repetition,
    Step,
    Time,
)
from peval.counting.depth.running import Runner, unit

_FEWEST_STEPS, _MOST_STEPS = 4, 64
_WORK_PER_LOOP = 200_000
_CHEAP = 2000
"""A map of up to so many steps stays as it is, and so does one that is mostly its own steps."""
_MOST_EXPANSION = 16


class Roughener:
    """Gives upper bounds, or else lower ones."""

    def __init__(self, is_upper: bool, budget: Budget) -> None:
        self._is_upper = is_upper
        self._runner = Runner(budget)
        self._simpler: dict[Map, Map] = {}
        self._costs: dict[Map, int] = {}
        self._backwards: dict[Map, Map] = {}
        self._depths: dict[Map, Any] = {}

    def depth(self, applied: Map) -> Any:
        """A bound on the latest time after the map, if all are 0 before it."""
        if applied not in self._depths:
            if not applied.is_symbolic:
                found = max([0, *self._runner.run(self._simple(applied), [0] * applied.width)])
            else:
                found = self._symbolic_depth(applied) if self._is_upper else 0
            self._depths[applied] = found
        return self._depths[applied]

    def _symbolic_depth(self, applied: Map) -> Any:
        """Each symbolic loop is taken to run alone, and each of its steps after the last."""
        if type(applied) is Power:
            return applied.count * self.depth(applied.step)
        if type(applied) is Repetition:
            steps = symbolic.maximum(0, applied.count - applied.first)
            if applied.length is not None:
                steps = symbolic.minimum(applied.length, steps)
            depths = list(dict.fromkeys(map(self.depth, applied.phases)))
            return steps * (symbolic.maximum(*depths) if len(depths) > 1 else depths[0])
        assert type(applied) is Chain
        parts: list[Any] = []
        start = 0
        cuts = [i for i, (inner, *_) in enumerate(applied.steps) if inner and inner.is_symbolic]
        for cut in [*cuts, len(applied.steps)]:
            self._runner.budget.spend(applied.slots)
            every = frozenset(range(applied.slots))
            shape = applied.slots, every, frozenset[int](), applied.takes_time
            parts.append(self.depth(Chain(*shape, applied.steps[start:cut], applied.slots)))
            start = cut + 1
        loops = Counter(applied.steps[cut][0] for cut in cuts)
        return symbolic.added(parts + [n * self.depth(loop) for loop, n in loops.items() if loop])

    def _simple(self, applied: Map) -> Map:
        """A bound on the map that is quick to apply."""
        if applied not in self._simpler:
            found, cost = applied, applied.width
            if type(applied) is Chain:
                found, cost = self._chain(applied)
            elif type(applied) is Power:
                found = self._funnel(self._simple(applied.step), applied.count)
            self._simpler[applied], self._costs[found] = found, cost
        return self._simpler[applied]

    def _chain(self, chain: Chain) -> tuple[Map, int]:
        steps = [(inner and self._simple(inner), *rest) for inner, *rest in chain.steps]
        found = replace(chain, steps=steps)  # type: ignore[arg-type]
        cost = sum(self._costs[inner] if inner else 1 for inner, _, _, _ in found.steps)
        own = sum(len(reads) for _, _, reads, _ in found.steps)
        self._costs[found] = cost
        if cost > max(_CHEAP, _MOST_EXPANSION * own):
            return self._funnel(found, 1), chain.width
        return found, cost

    def _funnel(self, step: Map, count: int) -> Funnel:
        affordable = _WORK_PER_LOOP // (self._costs[step] + step.width + 1)
        tried = min(count, max(_FEWEST_STEPS, min(affordable, _MOST_STEPS)))
        bound = self._above if self._is_upper else self._below
        before, after = bound(step, count, tried)
        after = [time if port in step.written else NEVER for port, time in enumerate(after)]
        return Funnel(step.width, step.written, step.reset, step.takes_time, before, after)

    def _trace(self, step: Map, times: list[Time], steps: int) -> list[list[Time]]:
        trace = [times]
        for _ in range(steps):
            trace.append(self._runner.run(step, trace[-1]))
        return trace

    def _above(self, step: Map, count: int, tried: int) -> tuple[list[Time], list[Time]]:
        """Finds times that a step raises by at most some rate, as Karp's formula does."""
        *early, last = self._trace(step, [0] * step.width, tried)
        if tried == count:
            return [0] * step.width, last
        # Times are scaled by `tried`, so that little is lost in rounding the rate up.
        columns = list(zip(*early, strict=True))
        rates = [
            min(-((old - new) * tried // (tried - k)) for k, old in enumerate(column) if old >= 0)
            for column, new in zip(columns, last, strict=True)
            if new >= 0
        ]
        rate = max([0, *rates])
        level = [max(t * tried - k * rate for k, t in enumerate(c) if t >= 0) for c in columns]
        return [0] * step.width, [(time + count * rate) // tried for time in level]

    def _below(self, step: Map, count: int, tried: int) -> tuple[list[Time], list[Time]]:
        """Keeps the paths through one port of the longest, with its best cycle repeated."""
        back, zeros = self._transposed(step), [0] * step.width
        lead = int(count > 1)
        count, tried = count - lead, min(tried, count - lead)
        there = self._trace(step, zeros, lead)[-1]
        onward = self._trace(back, zeros, min(tried, 2))[-1]
        port = max(range(step.width), key=lambda port: there[port] + onward[port])
        trace = self._trace(step, unit(step, port), tried)
        options = [(0, [NEVER] * step.width)]
        for period in range(1, tried + 1):
            laps = -((tried - count) // period)
            if not laps or trace[period][port] is not NEVER:
                options.append((laps and laps * trace[period][port], trace[count - laps * period]))
        skipped, times = max(options, key=lambda option: option[0] + max(option[1]))
        return self._trace(back, unit(step, port), lead)[-1], [time + skipped for time in times]

    def _transposed(self, simple: Map) -> Map:
        """The map whose paths are those of this one, backwards."""
        if simple not in self._backwards:
            self._backwards[simple] = self._transpose(simple)
        return self._backwards[simple]

    def _transpose(self, simple: Map) -> Map:
        if type(simple) is Matrix:
            return replace(simple, rows=[list(row) for row in zip(*simple.rows, strict=True)])
        if type(simple) is Funnel:
            return replace(simple, before=simple.after, after=simple.before)
        assert type(simple) is Chain  # A lower bound has no grids.
        spare = (simple.slots,)
        steps: list[Step] = []
        for inner, delay, reads, writes in reversed(simple.steps):
            if inner is not None or reads == writes:
                steps.append((inner and self._transposed(inner), delay, reads, writes))
            else:
                steps += [(None, delay, writes, spare), (None, 0, (), writes)]
                steps += [(None, 0, (slot, *spare), (slot,)) for slot in reads]
        return replace(simple, steps=steps, slots=simple.slots + 1)
