"""Finding the wires and the control flow that each step of a loop picks."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from peval.core.choices.batch_evaluation import distinct, evaluate
from peval.core.choices.deciding_integers import is_evaluable
from peval.core.intervals import size
from peval.core.limits import Limits
from peval.core.provenance import causes, history
from peval.core.values import Array, Cause, Compute, Known, Source, Unknown, Value
from peval.counting.depth.maps import Budget
from peval.counting.depth.periods import periodic_parts, structural_period
from peval.counting.depth.regimes import smallest_period
from peval.counting.loop_cases import ControlFlowInputs, Env, known_value
from peval.counting.loop_periods import period_of
from peval.ir.classical_code import index
from peval.ir.nodes import Body, Branch, Call, Fanout, Gate, Instruction, Loop, Measure, While
from peval.ir.walk import nested

_LIMITS = Limits()
_NAMED = (Source.WIRE, Source.ALLOCATION)
_FOLLOWED = (Source.LOOP_INDEX, Source.LOOP_CARRY, Source.LOOP_RESULT, Source.BRANCH_RESULT)
_MOST_LISTED = 2**20
_MOST_RUNS = 64
_MOST_CARRIED = 20_000
_STEPS_PER_PROOF = 200
_STEPS_PER_LOOP = 200
_STEPS_PER_EQUATION = 40
_POINTS_PER_STEP = 100


class Choices(NamedTuple):
    """The run-time values that some code's depth depends on."""

    wires: list[Unknown]
    selectors: list[Unknown]
    limits: list[Unknown]
    """Those of loops, and whatever a body needs to know."""


class Run(NamedTuple):
    """Consecutive steps of a loop. They take the rows of `columns` in turn, again and again."""

    steps: int
    columns: list[Array]


class Dependencies:
    """Finds the `Choices` of loops and bodies, once for each."""

    def __init__(self) -> None:
        self.as_loop = ControlFlowInputs().as_loop
        self._loops: dict[Loop, Choices] = {}
        self._bodies: dict[Body, list[int]] = {}
        self._roots: set[Unknown] = set()

    def of_loop(self, loop: Loop) -> Choices:
        if loop not in self._loops:
            self._loops[loop] = self._of(loop.block.code)
        return self._loops[loop]

    def is_needed(self, loop: Loop) -> bool:
        """Whether the code that has been looked at depends on one of the loop's results."""
        return not self._roots.isdisjoint(loop.outputs)

    def look_at(self, code: Sequence[Instruction]) -> set[Unknown]:
        """The variables behind the code's choices that no equation defines."""
        roots = set(causes(value for values in self._of(code) for value in values))
        self._roots |= roots
        return roots

    def arguments(self, call: Call) -> list[tuple[Unknown, Value]]:
        """Each input of the body whose value matters, with the call's value for it."""
        body = call.body
        if body not in self._bodies:
            roots = self.look_at(body.code)
            self._bodies[body] = [i for i, v in enumerate(body.params + body.wires) if v in roots]
        if not self._bodies[body]:
            return []
        inputs, given = body.params + body.wires, call.params + call.wires
        pairs = [(inputs[i], given[i]) for i in self._bodies[body]]
        pairs = [(v, index(int(x)) if isinstance(x, int | np.integer) else x) for v, x in pairs]
        return [(v, x) for v, x in pairs if isinstance(x, Known | Unknown)]

    def _of(self, code: Sequence[Instruction]) -> Choices:
        wires: list[object] = []
        selectors: list[object] = []
        limits: list[object] = []
        for instruction in nested(code):
            if isinstance(instruction, Gate | Call | Measure | Fanout):
                wires += instruction.wires
            if type(instruction) is Call:
                limits += [value for _, value in self.arguments(instruction)]
            elif type(instruction) is Branch:
                selectors.append(instruction.selector)
            elif isinstance(instruction, Loop | While) and (loop := self.as_loop(instruction)):
                limits += [loop.start, loop.stop, loop.step]
        picked = [wire for wire in _variables(wires) if not _is_from(wire, _NAMED)]
        return Choices(picked, _variables(selectors), _variables(limits))


class LoopSteps:
    """The values that tell the steps of one loop apart, given what is known around it."""

    def __init__(self, loop: Loop, choices: Choices, env: Env, budget: Budget) -> None:
        self._loop, self._env, self._budget = loop, env, budget
        self._given = {v: known.value for v, known in env.items() if isinstance(known, Known)}
        self._counter, *carries = loop.block.inputs
        self._carries = self._followed_carries(carries)
        roots = {self._counter, *self._carries}

        stops = {*loop.block.inputs, *self._given}
        behind = history([v for values in choices for v in values], _outside(stops))
        budget.spend(_STEPS_PER_LOOP + _STEPS_PER_EQUATION * len(behind))
        open_ = _reached(behind, {v for v in behind if _is_open(v, stops)}, stops)
        controls = [v for v in choices.selectors if v not in open_] + choices.limits
        wires = [v for v in choices.wires if v not in open_]
        behind = history(controls + wires, _outside(stops))
        self._choices, self._equations = controls + wires, len(behind)
        computable = _computable(behind, {*roots, *self._given})
        moving = _reached(behind, roots, stops) & computable
        others = [v for v in behind if v not in computable and v not in stops]
        read = {*controls, *(source for v in others for source in v.producer.inputs)}
        self.controls = [v for v in behind if v in moving and v in read]
        """The values that a step's control flow, or its further arithmetic, needs."""
        self.wires = [v for v in wires if v in moving and v not in read]
        """Those that are only used as wires."""
        self.values = self.controls + self.wires
        needed = set(history(self.values, _outside(stops)))
        self._needs_carries = not needed.isdisjoint(self._carries)
        self._needed = needed

    def runs(self, steps: range) -> list[Run] | None:
        """All the steps in order, unless that takes too many rows."""
        if size(steps) >= 2**63:
            return None
        if not self._needs_carries:
            return self._runs(self._counter, steps)
        moving = [v for v in (self._counter, *self._carries) if v in self._needed]
        if len(moving) == 1 and (stride := self._stride(moving[0])):
            first = int(self._carries[moving[0]][0].item())
            if abs(last := first + stride * size(steps)) < 2**63:
                return self._runs(moving[0], range(first, last, stride))
        return self._carried_runs(steps)

    def results(self, steps: range) -> dict[int, Known]:
        """The last value of each carry that can be followed, by its position."""
        found = self._states(steps, list(self._carries)) if self._carries else None
        if found is None:
            return {}
        states, start = found
        last = size(steps)
        state = states[last if start is None else start + (last - start) % (len(states) - start)]
        positions = [self._loop.block.inputs.index(carry) - 1 for carry in self._carries]
        return {i: Known(value[0, ...]) for i, value in zip(positions, state, strict=True)}

    def listed(self, steps: range) -> Run | None:
        """A row for each step, if the index alone decides them."""
        if self._needs_carries:
            return None
        return Run(size(steps), self._evaluate(self.values, {self._counter: _array(steps)}))

    def _runs(self, counter: Unknown, steps: range) -> list[Run] | None:
        def at(values: Sequence[Value], points: Array) -> list[Array]:
            return self._evaluate(values, {counter: points})

        def period(part: range) -> int | None:
            if found := period_of(self.values, counter, part, at):
                return found
            self._budget.spend(_STEPS_PER_PROOF * self._equations)
            return structural_period(self._choices, counter, part, self._given)

        parts: list[tuple[range, int]] = []
        reserve = self._budget.left * 3 // 4  # The rest of the program may still be exact.
        for part, rows in periodic_parts(steps, period):
            if parts and rows == size(part) and parts[-1][1] == size(parts[-1][0]):
                listed, more = parts.pop()
                part, rows = range(listed.start, part.stop, part.step), rows + more
            parts.append((part, rows))
            listed_rows = sum(rows for _, rows in parts)
            if len(parts) > _MOST_RUNS or listed_rows > _MOST_LISTED or self._budget.left < reserve:
                return None
        return [Run(size(part), at(self.values, _array(part[:rows]))) for part, rows in parts]

    def _carried_runs(self, steps: range) -> list[Run] | None:
        carries = self._closed([v for v in self._carries if v in self._needed])
        found = self._states(steps, carries)
        if found is None:
            return None
        states, start = found
        if start is None or self._counter in self._needed:
            if size(steps) > _MOST_LISTED:
                return None
            lap = states[start or 0 :]
            states = (states + lap * (size(steps) // len(lap)))[: size(steps)]
            start = 0
        given = dict(zip(carries, map(np.concatenate, zip(*states, strict=True)), strict=True))
        columns = self._evaluate(
            self.values, {**given, self._counter: _array(steps[: len(states)])}
        )
        runs = [
            Run(start, [column[:start] for column in columns]),
            Run(size(steps) - start, [column[start:] for column in columns]),
        ]
        return [run for run in runs if run.steps]

    def _states(
        self, steps: range, carries: list[Unknown]
    ) -> tuple[list[list[Array]], int | None] | None:
        """The carries before each step and after the last, or until they return to some step's."""
        results = [self._carries[carry][1] for carry in carries]
        stops = {*self._loop.block.inputs, *self._given}
        reads_index = self._counter in history(results, _outside(stops))
        if reads_index and size(steps) > _MOST_CARRIED:
            return None
        states = [[self._carries[carry][0][None] for carry in carries]]
        seen: dict[bytes, int] = {}
        for number, step in enumerate(steps[:_MOST_CARRIED]):
            first = seen.setdefault(b"".join(value.tobytes() for value in states[-1]), number)
            if first < number and not reads_index:
                return states[:-1], first
            given = dict(zip(carries, states[-1], strict=True))
            states.append(self._evaluate(results, {**given, self._counter: np.array([step])}))
        return (states, None) if size(steps) <= _MOST_CARRIED else None

    def _closed(self, carries: list[Unknown]) -> list[Unknown]:
        """The carries, and those that their next values need."""
        stops = {*self._loop.block.inputs, *self._given}
        while True:
            results = [self._carries[carry][1] for carry in carries]
            needed = {*carries, *history(results, _outside(stops))}
            more = [carry for carry in self._carries if carry in needed]
            if len(more) == len(carries):
                return more
            carries = more

    def _stride(self, carry: Unknown) -> int:
        """What each step adds to a carry that only counts, and else 0."""
        result = self._carries[carry][1]
        change = result.producer if isinstance(result, Unknown) else None
        if not isinstance(change, Compute) or change.primitive.name not in ("add", "sub"):
            return 0
        before, amount = change.inputs
        is_integer = carry.aval.dtype == np.int64 and not carry.aval.shape
        if before is not carry or not isinstance(amount, Known) or not is_integer:
            return 0
        return int(amount.value) * (1 if change.primitive.name == "add" else -1)

    def _followed_carries(self, carries: list[Unknown]) -> dict[Unknown, tuple[Array, Value]]:
        """The first and the next value of each carry that needs no run-time input."""
        loop, found = self._loop, {}
        for carry, first, result in zip(carries, loop.carries, loop.block.results, strict=True):
            if known := known_value(first, self._env, None):
                found[carry] = known.value, result
        while True:
            roots = {self._counter, *found, *self._given}
            behind = history([result for _, result in found.values()], _outside(roots))
            computable = _computable(behind, roots)
            lost = [
                c for c, (_, r) in found.items() if isinstance(r, Unknown) and r not in computable
            ]
            if not lost:
                return found
            for carry in lost:
                del found[carry]

    def _evaluate(self, values: Sequence[Value], columns: dict[Unknown, Array]) -> list[Array]:
        points = len(next(iter(columns.values())))
        behind = history(values, lambda v: v not in columns and v not in self._given)
        self._budget.spend(len(behind) * (_STEPS_PER_EQUATION + points // _POINTS_PER_STEP))
        fixed = [(v, self._given[v]) for v in behind if v in self._given]
        spread = {v: np.broadcast_to(array, (points, *array.shape)) for v, array in fixed}
        return evaluate(values, {**columns, **spread})


def shortest_lap(run: Run) -> int:
    """How many of a run's first rows are enough, as the others repeat them."""
    rows = len(run.columns[0])
    ranks = distinct(run.columns)[1]
    if ranks[-1] == rows - 1:
        return rows
    period = smallest_period(ranks.tolist())
    return period if run.steps == rows or not rows % period else rows


def _array(steps: range) -> Array:
    return steps.start + steps.step * np.arange(len(steps), dtype=np.int64)


def _outside(stops: set[Unknown]) -> Callable[[Unknown], bool]:
    return lambda variable: variable not in stops


def _variables(values: Sequence[object]) -> list[Unknown]:
    return list({value: None for value in values if isinstance(value, Unknown)})


def _is_from(variable: Unknown, sources: Sequence[Source]) -> bool:
    return isinstance(variable.producer, Cause) and variable.producer.source in sources


def _is_open(variable: Unknown, stops: set[Unknown]) -> bool:
    """Whether it is run-time input, which no step of a loop decides."""
    is_cause = isinstance(variable.producer, Cause)
    return is_cause and variable not in stops and not _is_from(variable, _FOLLOWED)


def _reached(
    variables: Sequence[Unknown], roots: set[Unknown], stops: set[Unknown]
) -> set[Unknown]:
    """The roots, and the variables that depend on them. Each must come after its inputs."""
    found = set(roots)
    for variable in variables:
        if variable not in stops and not found.isdisjoint(_variables(variable.producer.inputs)):
            found.add(variable)
    return found


def _computable(variables: Sequence[Unknown], given: set[Unknown]) -> set[Unknown]:
    found = set(given)
    for variable in variables:
        if found.issuperset(_variables(variable.producer.inputs)) and is_evaluable(
            variable, _LIMITS
        ):
            found.add(variable)
    return found
