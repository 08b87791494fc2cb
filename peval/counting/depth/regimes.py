"""Following the times along a loop, and skipping the stretches where they provably repeat.

Suppose that two laps of p steps have each raised the times by the same amounts, d in all. After
any of its steps, a lap from `x + k d` gives a convex function of k. If that is on one line at the
two laps seen and at a far one, it is on that line in between. So one more lap proves them all.
"""

from collections.abc import Callable, Hashable, Iterator, Sequence
from math import lcm
from typing import NamedTuple, TypeAlias

from peval.counting.depth.maps import NEVER, Time

Rise: TypeAlias = tuple[int | None, ...]
"""How much a step adds to each time. It is `None` where only one side is `NEVER`."""
Advance: TypeAlias = Callable[[int, list[Time]], list[Time]]
"""Takes a step's number and the times before it, and gives those after it."""


class Stretch(NamedTuple):
    """Some steps of a loop, which take the rises in turn, and the times after them."""

    steps: int
    rises: Sequence[Rise]
    times: list[Time]


def smallest_period(items: Sequence[Hashable]) -> int:
    """The least shift under which the items equal themselves, where they overlap."""
    borders = [0] * len(items)
    for end in range(1, len(items)):
        border = borders[end - 1]
        while border and items[end] != items[border]:
            border = borders[border - 1]
        borders[end] = border + (items[end] == items[border])
    return len(items) - borders[-1]


def stretches(
    advance: Advance, times: list[Time], steps: int, phases: int = 1
) -> Iterator[Stretch]:
    """All the steps of a loop, in order. `advance` must repeat after so many phases."""
    numbers: dict[Rise, int] = {}
    seen: list[int] = []
    done, next_look = 0, 2
    while done < steps:
        before, times = times, advance(done, times)
        rise = _rise(before, times)
        seen.append(numbers.setdefault(rise, len(numbers)))
        done += 1
        yield Stretch(1, [rise], times)
        if len(seen) < next_look:
            continue
        next_look += 1 + next_look // 4
        recent = seen[len(seen) // 3 :]
        period = lcm(smallest_period(recent), phases)
        if 2 * period > len(recent):
            continue
        distinct = list(numbers)
        rises = [distinct[number] for number in recent[-period:]]
        if any(None in rise for rise in rises):
            continue
        lap = _Lap(advance, done, times, rises)
        # A short skip would only lose what has been seen of a longer period.
        if laps := lap.repeats(len(seen) // period + 1, (steps - done) // period):
            times = lap.start(laps)
            done += laps * period
            yield Stretch(laps * period, rises, times)
            numbers, seen, next_look = {}, [], 2


class _Lap:
    """Steps that have just raised the times twice in the same way."""

    def __init__(self, advance: Advance, done: int, times: list[Time], rises: list[Rise]) -> None:
        self._advance = advance
        self._done = done
        self._times = times
        self._rises = rises
        self._total = [sum(column) for column in zip(*rises, strict=True)]

    def start(self, laps: int) -> list[Time]:
        """The times after so many more laps, if those all go the same way."""
        return [time + laps * rise for time, rise in zip(self._times, self._total, strict=True)]

    def repeats(self, fewest: int, most: int) -> int:
        """How many more laps go the same way, up to `most`, or 0 if not even `fewest` do."""
        if most < 2:
            return 0
        if self._holds(most):
            return most
        if fewest >= most or not self._holds(fewest):
            return 0
        good, bad = fewest, most
        while bad - good > 1:
            middle = min(good * good + 1, 4096 * good, (good + bad) // 2)
            good, bad = (middle, bad) if self._holds(middle) else (good, middle)
        return good

    def _holds(self, laps: int) -> bool:
        times = self.start(laps - 1)
        for number, rise in enumerate(self._rises, self._done):
            before, times = times, self._advance(number, times)
            if _rise(before, times) != rise:
                return False
        return True


def _rise(before: list[Time], after: list[Time]) -> Rise:
    return tuple(
        [
            0 if old == new else None if old is NEVER or new is NEVER else new - old
            for old, new in zip(before, after, strict=True)
        ]
    )
