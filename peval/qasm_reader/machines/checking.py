"""A run that applies nothing, to find the mistakes that a rolled loop would hide.

Loops run step by step while the budget lasts. A longer one is tried at its ends, and then once with
an unknown index, so that the run stands for every real one.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial

from peval.core.errors import Code, PevalError
from peval.core.intervals import size
from peval.qasm_reader.classical.data import Data, Opaque, is_known
from peval.qasm_reader.classical.values import Cell, Value
from peval.qasm_reader.errors import NeedsValue, too_large
from peval.qasm_reader.limits import MOST_OPERATIONS
from peval.qasm_reader.machines.machine import Action, Machine, merged, outcome_of

_BUDGET = 20_000
"""Statements inside loops, which take about a third of a second."""


class Checking(Machine):
    """It also learns which indices are always in range, and never count from the end."""

    def __init__(self) -> None:
        super().__init__()
        self.is_complete = True
        """Whether no code was given up on."""
        self._work = 0
        self._loops = 0
        self._flat = 0

    def note_work(self, operations: int) -> None:
        if self._loops:
            self._work += operations
            return
        self._flat += operations
        if self._flat > MOST_OPERATIONS:
            message = f"Outside its loops, the program has over {MOST_OPERATIONS:,} operations."
            raise too_large(message, "Write what repeats as a loop.")

    def gate(self, *_: object) -> None:
        pass

    def measure(self, wire: Data, reset: bool = False) -> Data:
        return Opaque.MEASURED

    @contextmanager
    def _giving_up(self, cells: Sequence[Cell], may_not_run: bool = False) -> Iterator[None]:
        """Skip code that needs more values, or whose mistake may never be reached."""
        try:
            yield
        except PevalError as error:
            if not (type(error) is NeedsValue or (may_not_run and error.code is not Code.LIMIT)):
                raise
            self.is_complete = False
            _forget(cells)

    def _run_time_branch(
        self, test: Data, then: Action, otherwise: Action, cells: Sequence[Cell]
    ) -> None:
        def attempt(arm: Action) -> None:
            with self._giving_up(cells, may_not_run=test is Opaque.UNKNOWN):
                arm()

        taken, skipped = (outcome_of(partial(attempt, arm), cells) for arm in (then, otherwise))
        for cell, a, b in zip(cells, taken, skipped, strict=True):
            cell.value = merged(a, b, lambda: Opaque.UNKNOWN)

    @contextmanager
    def _in_loop(self, cells: Sequence[Cell]) -> Iterator[None]:
        self._loops += 1
        try:
            with self._giving_up(cells):
                yield
        finally:
            self._loops -= 1

    def count(
        self,
        start: Data,
        stop: Data,
        step: Data,
        body: Callable[[Data], None],
        cells: Sequence[Cell],
    ) -> None:
        with self._in_loop(cells):
            if all(map(is_known, (start, stop, step))):
                steps = range(start, stop, step)
                is_short = size(steps) <= _BUDGET - self._work
                while steps and is_short and self._work < _BUDGET:
                    self._work += 1
                    body(steps[0])
                    steps = steps[1:]
                if not steps:
                    return
                for index in dict.fromkeys([*steps[:2], *steps[-2:]]):
                    if self._work < 2 * _BUDGET:
                        self._any_step(partial(body, index), cells, is_next=index == steps[0])
            self._any_step(partial(body, Opaque.UNKNOWN), cells)

    def _any_step(self, body: Action, cells: Sequence[Cell], is_next: bool = False) -> None:
        if not is_next:
            _forget(cells)
        self._work += 1
        body()
        _forget(cells)

    def repeat(self, test: Callable[[], Data], body: Action, cells: Sequence[Cell]) -> None:
        with self._in_loop(cells):
            while is_known(goes_on := test()) and self._work < _BUDGET:
                if not goes_on:
                    return
                self._work += 1
                body()
            _forget(cells)
            self.branch(test(), body, cells=cells)
            _forget(cells)


def _forget(cells: Sequence[Cell]) -> None:
    for cell in cells:
        cell.value = Value(cell.value.type, Opaque.UNKNOWN)
