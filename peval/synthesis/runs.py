"""How often instructions run at most, as plain numbers, which is what a budget is shared by."""

import math
import warnings
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any

from peval.counting.gates import CountBounds, GateCounter, trip_bounds
from peval.counting.loop_cases import Env
from peval.ir.nodes import Block, Body, Call, Instruction, Loop, Module, While
from peval.ir.walk import blocks

_ENDLESS = 2**31 - 1
"""A run-time length that may be this long is only bounded by its type."""
TOTAL = "all the marked instructions"


class _Counter(GateCounter):
    """Counts each marked instruction under itself, and all of them under `TOTAL`."""

    def __init__(self, is_marked: Callable[[Any], bool], is_rough: bool) -> None:
        super().__init__()
        self._is_marked = is_marked
        self._is_in_nest = self._is_rough = is_rough

    def _merged(self, instructions: Iterable[Any], env: Env) -> list[tuple[CountBounds, Any]]:
        steps = list(instructions)
        counts: dict[Hashable, int] = dict.fromkeys(filter(self._is_marked, steps), 1)
        counts[TOTAL] = len(counts)
        calls = [step for step in steps if type(step) is Call]
        return [*super()._merged(calls, env), (CountBounds(counts, counts), 1)]

    def _loop(self, loop: Loop, env: Env, leaves: Any) -> CountBounds:
        counts = super()._loop(loop, env, leaves)
        if self._is_rough and not _is_bounded(loop):
            upper = {key: count and math.inf for key, count in counts.upper.items()}
            return CountBounds({}, upper)
        return counts

    def upper(self, code: Sequence[Instruction]) -> dict[Hashable, Any]:
        with warnings.catch_warnings(action="ignore"):  # A bound is all that is needed.
            return self._code(code, {}, self._merged).upper


def most_runs(module: Module, is_marked: Callable[[Any], bool]) -> dict[Hashable, float]:
    """For each marked gate or call, for `TOTAL`, and for the declared `"error"`. It may be inf."""
    counts = _Counter(is_marked, False).upper(module.main.code)
    numbers = {key: _as_number(count) for key, count in counts.items()}
    if math.inf in numbers.values():
        rough = _Counter(is_marked, True).upper(module.main.code)
        numbers = {key: min(n, _as_number(rough.get(key, 0))) for key, n in numbers.items()}
    return numbers


def _as_number(count: Any) -> float:
    if isinstance(count, int):
        return float(count) if count.bit_length() < 1000 else 2.0**1000
    return math.inf if getattr(count, "free_symbols", None) else float(count)


def _is_bounded(loop: Loop) -> bool:
    fewest, most = trip_bounds(loop.start, loop.stop, loop.step)
    return isinstance(most, int) and (fewest == most or most < _ENDLESS)


def path_to(module: Module, is_wanted: Callable[[Instruction], bool]) -> list[Instruction]:
    """The first wanted instruction, after the calls and the control flow that hold it."""
    searched: set[Body] = set()

    def search(block: Block | Body) -> list[Instruction]:
        for step in block.code:
            inner: Sequence[Block | Body] = blocks(step)
            if type(step) is Call and step.body not in searched:
                searched.add(step.body)
                inner = [step.body]
            below = next(filter(None, map(search, inner)), [])
            if below or is_wanted(step):
                return [step, *below]
        return []

    return search(module.main)


def endless_loop(path: Sequence[Instruction]) -> Loop | While | None:
    """The innermost loop on a path whose length has no bound."""
    loops = (step for step in reversed(path) if isinstance(step, Loop | While))
    return next((loop for loop in loops if isinstance(loop, While) or not _is_bounded(loop)), None)
