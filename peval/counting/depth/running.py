"""Applies maps to times exactly, within a budget.

A map is followed step by step until that has cost about as much as working out its matrix, and
from then on the matrix is used. So shared bodies and nests of loops are never expanded.
"""

from peval.core.errors import Site
from peval.counting.depth.maps import NEVER, Budget, Chain, Funnel, Grid, Map, Matrix, Power, Time
from peval.counting.depth.matrices import Multiplier, cost_of_applying, cost_of_squaring
from peval.counting.depth.regimes import stretches

_WIDEST_MATRIX = 700
_STEPS_PER_CALL = 6
_WORTH_KEEPING = 20


class Runner:
    """Applies maps that are not symbolic. It raises `TooHard` once its budget is spent."""

    def __init__(self, budget: Budget) -> None:
        self.budget = budget
        self.site: Site | None = None
        """That of the outermost map that is running, or that ran out of budget."""
        self._runs: dict[Map, int] = {}
        self._results: dict[Map, dict[tuple[Time, ...], list[Time]]] = {}
        """What costly maps gave. Times that are all later by as much give that much later ones."""
        self._squares: dict[Map, list[Multiplier]] = {}
        """A map's matrix, and as many of its repeated squares as have been needed."""

    def run(self, applied: Map, times: list[Time]) -> list[Time]:
        if applied in self._squares or type(applied) is Matrix:
            return self._square(applied, 0).apply(times, self.budget)
        width, start, shape = applied.width, 0, None
        if applied in self._results:
            self.budget.spend(width)
            start, shape = _relative(times)
            if (known := self._results[applied].get(shape)) is not None:
                return [time + start for time in known]
        before, outer = self.budget.left, self.site
        self.site = outer or applied.site
        times = self._follow(applied, times)
        cost, self.site = before - self.budget.left, outer
        if shape is not None:
            self._results[applied][shape] = [time + -start for time in times]
        elif cost > _WORTH_KEEPING * (width + _STEPS_PER_CALL):
            self._results[applied] = {}
        runs = self._runs[applied] = self._runs.get(applied, 0) + 1
        pays = runs > width and 0 < width <= _WIDEST_MATRIX and cost > 2 * cost_of_applying(width)
        if pays and width * cost < self.budget.left // 2:
            self._square(applied, 0)
        return times

    def matrix(self, applied: Map) -> list[list[Time]]:
        """The longest path to each port from each port."""
        return self._square(applied, 0).rows

    def _square(self, applied: Map, times_squared: int) -> Multiplier:
        if applied not in self._squares:
            if type(applied) is Matrix:
                rows = applied.rows
            else:
                columns = [self._follow(applied, unit(applied, j)) for j in range(applied.width)]
                rows = [list(row) for row in zip(*columns, strict=True)]
            self._squares[applied] = [Multiplier(rows)]
        squares = self._squares[applied]
        while len(squares) <= times_squared:
            squares.append(squares[-1].squared(self.budget))
        return squares[times_squared]

    def _follow(self, applied: Map, times: list[Time]) -> list[Time]:
        if type(applied) is Chain:
            return self._chain(applied, times)
        if type(applied) is Power:
            return self._power(applied.step, applied.count, times)
        self.budget.spend(_STEPS_PER_CALL + applied.width)
        if type(applied) is Grid:
            sources, targets = times[: applied.sources], times[applied.sources :]
            return _edge(sources, targets, applied.delay) + _edge(targets, sources, applied.delay)
        assert type(applied) is Funnel
        middle = max([time + path for time, path in zip(times, applied.before, strict=True)])
        return [
            middle + path if port in applied.reset else max(time, middle + path)
            for port, (time, path) in enumerate(zip(times, applied.after, strict=True))
        ]

    def _chain(self, chain: Chain, given: list[Time]) -> list[Time]:
        times = given + [NEVER] * (chain.slots - chain.width)
        cost = _STEPS_PER_CALL + len(chain.steps) + chain.slots // 4
        for inner, delay, reads, writes in chain.steps:
            if inner is not None:
                cost += _STEPS_PER_CALL
                found = self.run(inner, [times[slot] for slot in reads])
                for slot, time in zip(reads, found, strict=True):
                    times[slot] = time
                continue
            if len(reads) == 2:
                one, other = times[reads[0]], times[reads[1]]
                time = (one if one > other else other) + delay
            elif len(reads) == 1:
                time = times[reads[0]] + delay
            else:
                cost += 1 + len(reads) // 4
                time = max([times[slot] for slot in reads], default=NEVER) + delay
            for slot in writes:
                times[slot] = time
        self.budget.spend(cost)
        return times[: chain.width]

    def _power(self, step: Map, count: int, times: list[Time]) -> list[Time]:
        def advance(_: int, before: list[Time]) -> list[Time]:
            self.budget.spend(_STEPS_PER_CALL + step.width // 2)
            return self.run(step, before)

        at_start = self.budget.left
        for stretch in stretches(advance, times, count):
            times, count = stretch.times, count - stretch.steps
            if step in self._squares:
                missing = count.bit_length() - len(self._squares[step])
            elif self._runs.get(step, 0) > 2 * step.width <= 2 * _WIDEST_MATRIX:
                missing = count.bit_length()
            else:
                continue
            cost = missing * cost_of_squaring(step.width)
            if step.width and cost <= min(at_start - self.budget.left, self.budget.left // 2):
                break
        for bit in range(count.bit_length()):
            if count >> bit & 1:
                times = self._square(step, bit).apply(times, self.budget)
        return times


def unit(applied: Map, port: int) -> list[Time]:
    """The times from which a map gives the longest paths from one port."""
    return [0 if other == port else NEVER for other in range(applied.width)]


def _relative(times: list[Time]) -> tuple[int, tuple[Time, ...]]:
    """The latest time, and each time counted from it."""
    start = max([0, *times])
    return start, tuple([time + -start for time in times])


def _edge(own: list[Time], others: list[Time], delay: int) -> list[Time]:
    """The times of one side of a grid, once each of its wires has met each of the other side's."""
    last = len(others) - 1
    time = max([other + (last - place) * delay for place, other in enumerate(others)])
    found = []
    for start in own:
        time = max(time, start + last * delay) + delay
        found.append(time)
    return found
