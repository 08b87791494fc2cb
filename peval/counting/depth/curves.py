"""Each port's time as a function of a loop's length, exact for every length."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from peval.counting.depth.maps import NEVER, Repetition, Time
from peval.counting.depth.regimes import Stretch, smallest_period, stretches
from peval.counting.depth.running import Runner
from peval.counting.depth.terms import Form, Ramp, Terms
from peval.counting.work_limit import TooHard

_HORIZON = 2**1024
"""Stands for no end. It is past the product of the lengths of 16 loops."""
_STEPS_PER_RISE = 4


def curves(loop: Repetition, times: list[Time], runner: Runner) -> list[Terms]:
    """The times after a loop whose phases are not symbolic, from these before it."""

    def advance(number: int, before: list[Time]) -> list[Time]:
        runner.budget.spend(_STEPS_PER_RISE * loop.width)
        after = runner.run(loop.phases[number % len(loop.phases)], before)
        return [*after[:-1], max(after)]

    found, done = [], 0
    for stretch in stretches(advance, times, loop.length or _HORIZON, len(loop.phases)):
        found.append(stretch)
        done += stretch.steps
        if done > _HORIZON // 2:
            break
    runner.budget.spend(_STEPS_PER_RISE * loop.width * sum(len(s.rises) for s in found))
    return [_curve(loop, port, time, found) for port, time in enumerate(times)]


def _curve(loop: Repetition, port: int, time: Time, found: Sequence[Stretch]) -> Terms:
    runs: list[tuple[int, int, list[Any]]] = []
    end, needed = loop.first, 0
    for stretch in found:
        start, end = end, end + stretch.steps
        rises: list[Any] = [rise[port] for rise in stretch.rises]
        if None in rises:
            if time is not NEVER:
                raise TooHard
            time, needed, runs = stretch.times[port], end, []
            continue
        period = smallest_period(rises)
        rises = rises if len(rises) % period else rises[:period]
        # Steps that led up to a lap often follow it already.
        while runs and runs[-1][1] - runs[-1][0] == 1 and runs[-1][2] == rises[-1:]:
            start, rises = runs.pop()[0], rises[-1:] + rises[:-1]
        runs.append((start, end, rises))
    if time is NEVER:
        return {}
    parts: Counter[Ramp] = Counter()
    for start, end, rises in runs:
        period = len(rises)
        for first, rise in enumerate(rises, start):
            parts[Ramp(loop.count, first, period)] += rise
            if end < _HORIZON // 2:
                parts[Ramp(loop.count, end + (first - end) % period, period)] -= rise
    return {Form.of(parts, {loop.count: needed}): time}
