"""Control flow as `qml.cond`, `qml.for_loop` and `qml.while_loop`, under capture."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import pennylane as qml

from peval.core.errors import Code, PevalError
from peval.introspection.source_lines import user_site
from peval.qasm_reader.classical.data import Data, is_known, plain, truth, typed
from peval.qasm_reader.classical.integers import check_narrow
from peval.qasm_reader.classical.values import Cell, Kind, Value
from peval.qasm_reader.errors import needs_value, warn
from peval.qasm_reader.machines.machine import (
    Action,
    Machine,
    assign,
    merged,
    outcome_of,
    values_of,
)


class Rolled(Machine):
    """The cells are the carries of a loop, and the results of a branch."""

    def _run_time_branch(
        self, test: Data, then: Action, otherwise: Action, cells: Sequence[Cell]
    ) -> None:
        left: dict[bool, list[Value]] = {}

        def arm(action: Action, which: bool) -> Callable[[], Any]:
            def run() -> Any:
                left[which] = outcome_of(action, cells)
                return _packed(left[which]) or None

            return run

        results = qml.cond(truth(test), arm(then, True), arm(otherwise, False))()
        for position, cell in enumerate(cells):
            chosen = partial(plain, results[position])
            cell.value = merged(left[True][position], left[False][position], chosen)

    def count(
        self,
        start: Data,
        stop: Data,
        step: Data,
        body: Callable[[Data], None],
        cells: Sequence[Cell],
    ) -> None:
        if all(map(is_known, (start, stop, step))) and not range(start, stop, step)[1:]:
            for index in range(start, stop, step):
                body(index)
            return
        loop = _Loop(cells)

        def run(index: Data, *state: Any) -> Any:
            return loop.step(partial(body, plain(index)), state)

        with loop.explained():
            loop.end(qml.for_loop(start, stop, step)(run)(*loop.state()))

    def repeat(self, test: Callable[[], Data], body: Action, cells: Sequence[Cell]) -> None:
        loop = _Loop(cells)

        def goes_on(*state: Any) -> Any:
            loop.load(state)
            return truth(test())

        def run(*state: Any) -> Any:
            return loop.step(body, state)

        with loop.explained():
            loop.end(qml.while_loop(goes_on)(run)(*loop.state()))


class _Loop:
    """One loop's carries. If its body raises, peval's capture runs it again for each step."""

    def __init__(self, cells: Sequence[Cell]) -> None:
        self._cells = cells
        self._types = [cell.value.type for cell in cells]
        self._problem: PevalError | None = None

    def state(self) -> tuple[Any, ...]:
        # A wide integer is passed as it is, which serves if the loop is unrolled.
        return tuple(v.data if _is_wide(v) else _packed([v])[0] for v in values_of(self._cells))

    def load(self, state: Sequence[Any]) -> None:
        values = [Value(of, plain(data)) for of, data in zip(self._types, state, strict=True)]
        for value in values:
            if value.type.kind is Kind.BIT and is_known(value.data):
                value.data = int(value.data)
        assign(self._cells, values)

    def step(self, body: Action, state: Sequence[Any]) -> Any:
        self.load(state)
        try:
            if any(_is_wide(v) and not is_known(v.data) for v in values_of(self._cells)):
                raise needs_value("An integer of more than 64 bits")
            body()
        except PevalError as error:
            self._problem = error
            raise
        state = self.state()
        return state[0] if len(state) == 1 else state or None

    def end(self, results: Any) -> None:
        self.load([results] if len(self._cells) == 1 else results or ())
        if self._problem:
            warn("The loop", f"is unrolled. {self._problem.message}")

    @contextmanager
    def explained(self) -> Iterator[None]:
        """Say why a loop that is too long to unroll could not stay rolled."""
        try:
            yield
        except PevalError as error:
            cause = self._problem
            if error.code is not Code.LIMIT or cause is None or error.__cause__ is not cause:
                raise
            message = f"{cause.message} The loop at line {_line()} is too long to unroll."
            fix = "Shorten the loop, or pass limits=peval.Limits(unroll=...)."
            raise PevalError(Code.LIMIT, message, fix, cause.site) from None


def _line() -> int:
    site = user_site()
    return site.line if site else 0


def _is_wide(value: Value) -> bool:
    of = value.type
    if of.kind not in (Kind.INT, Kind.UINT, Kind.ANGLE) or of.is_real:
        return False
    return (of.width or 0) > 64


def _packed(values: Sequence[Value]) -> tuple[Any, ...]:
    """The values with the one dtype that each has in every arm and at every step."""
    for value in values:
        if type(value.data) is int or _is_wide(value):
            check_narrow(value.span, value.type)
    return tuple(typed(value.data, value.type.dtype) for value in values)
