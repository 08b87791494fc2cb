"""Control flow as Python's own, for a tape. A branch on a measurement conditions each gate."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import product
from typing import Any

import pennylane as qml

from peval.core.intervals import size
from peval.qasm_reader.classical.data import (
    Data,
    Deferred,
    both,
    compute,
    evaluate,
    is_known,
    negation,
    select,
)
from peval.qasm_reader.classical.values import Cell
from peval.qasm_reader.errors import needs_value, too_large, unsupported
from peval.qasm_reader.limits import MOST_DECIDING_OUTCOMES, MOST_STEPS
from peval.qasm_reader.machines.machine import (
    Action,
    Machine,
    are_same,
    merged,
    outcome_of,
    values_of,
)

_USE_CAPTURE = "Run it with peval.qjit or peval.specialize."


class Stepwise(Machine):
    """Both arms of a branch are applied, and what they assign becomes a function of outcomes."""

    def __init__(self, labels: Sequence[Hashable] | None = None) -> None:
        super().__init__(labels)
        self._guard: Data = True
        """What the measurements must satisfy for the current statement to run."""
        self._steps_left = MOST_STEPS

    def gate(
        self,
        name: str,
        parameters: Sequence[Data],
        wires: Sequence[Data],
        values: Sequence[bool],
        is_adjoint: bool,
    ) -> None:
        apply = partial(super().gate, name, parameters, wires, values, is_adjoint)
        if is_known(self._guard):
            apply()
            return
        with qml.queuing.AnnotatedQueue() as queue:
            apply()
        for op in queue.queue:
            qml.ops.Conditional(self._guard.measurement_value(), op)

    def measure(self, wire: Data, reset: bool = False) -> Data:
        if not is_known(self._guard) or type(wire) is Deferred:
            what = "A reset" if reset else "A measurement"
            raise unsupported(
                f"{what} depends on a measurement, which no tape holds.", _USE_CAPTURE
            )
        return Deferred(None, (), super().measure(wire, reset))

    def cases(self, data: list[Data], action: Callable[[list[Data]], None]) -> None:
        """A tape's gate has fixed angles and wires, so each value that they can take gets one."""
        places = [place for place, item in enumerate(data) if type(item) is Deferred]
        if not places:
            action(data)
            return
        joint = Deferred(lambda *items: items, [data[place] for place in places])
        steps = joint.steps()
        leaves = [step for step in steps if step.outcome is not None]
        if len(leaves) > MOST_DECIDING_OUTCOMES:
            message = f"A gate depends on {len(leaves)} measurements, too many for a tape."
            raise unsupported(message, _USE_CAPTURE)
        guard = [] if is_known(self._guard) else self._guard.steps()
        is_decided = all(step in leaves for step in guard if step.outcome is not None)
        found: dict[Any, None] = {}
        for bits in product((0, 1), repeat=len(leaves)):
            outcomes = dict(zip(leaves, bits, strict=True))
            if not (guard and is_decided) or evaluate(guard, outcomes):
                found[_hashable(evaluate(steps, outcomes))] = None
        for case in found:
            chosen = dict(zip(places, case, strict=True))
            with self._under(compute(case.__eq__, case.__eq__, joint)):
                action([chosen.get(place, item) for place, item in enumerate(data)])

    @contextmanager
    def _under(self, test: Data) -> Iterator[None]:
        outer, self._guard = self._guard, both(self._guard, test)
        try:
            yield
        finally:
            self._guard = outer

    def _run_time_branch(
        self, test: Data, then: Action, otherwise: Action, cells: Sequence[Cell]
    ) -> None:
        if type(test) is not Deferred:
            raise needs_value("Without capture, a condition that is not on measurements")
        with self._under(test):
            taken = outcome_of(then, cells)
        with self._under(negation(test)):
            skipped = outcome_of(otherwise, cells)
        for cell, a, b in zip(cells, taken, skipped, strict=True):
            cell.value = merged(a, b, partial(select, test, a.data, b.data, a.type.dtype))

    def count(
        self,
        start: Data,
        stop: Data,
        step: Data,
        body: Callable[[Data], None],
        cells: Sequence[Cell],
    ) -> None:
        steps = range(*map(_for_loop, (start, stop, step)))
        self._spend(size(steps))
        for index in steps:
            body(index)

    def repeat(self, test: Callable[[], Data], body: Action, cells: Sequence[Cell]) -> None:
        while _for_loop(test()):
            self._spend(1)
            before = values_of(cells)
            body()
            if all(map(are_same, before, values_of(cells))):
                message = "A loop never ends, since a step changes nothing that it tests."
                raise too_large(message, "Change the condition in the loop, or `break`.")

    def _spend(self, steps: int) -> None:
        self._steps_left -= steps
        if self._steps_left < 0:
            message = f"The loops have more than {MOST_STEPS:,} steps, and cannot stay rolled here."
            raise too_large(message, _USE_CAPTURE)


def _hashable(case: tuple[Data, ...]) -> tuple[Data, ...]:
    if not all(map(is_known, case)):
        message = "A gate depends on both a measurement and a traced input, which no tape holds."
        raise unsupported(message, _USE_CAPTURE)
    return case


def _for_loop(data: Data) -> Any:
    if type(data) is Deferred:
        message = "The length of a loop depends on a measurement, which no tape holds."
        raise unsupported(message, _USE_CAPTURE)
    if not is_known(data):
        raise needs_value("Without capture, the length of a loop")
    return data
