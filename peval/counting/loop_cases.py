"""Grouping the iterations of a loop by the control flow that they take."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from peval.core.choices.batch_evaluation import distinct, evaluate
from peval.core.choices.deciding_integers import is_evaluable
from peval.core.intervals import size
from peval.core.limits import Limits
from peval.core.provenance import causes, history
from peval.core.values import Array, Cause, Known, Source, Unknown, Value
from peval.counting.loop_periods import period_of, samples
from peval.counting.work_limit import Effort
from peval.ir.classical_code import counted_while, index
from peval.ir.nodes import Body, Branch, Call, Instruction, Loop, While
from peval.ir.walk import nested

Env: TypeAlias = dict[Unknown, Any]
"""For some variables, a `Known` or a sympy expression."""

_LIMITS = Limits()
_FEW_CASES = 256
"""Past this, inner loops of varying length are summed by formula."""
_MOST_CARRIED_STEPS = 4096
_ENDLESS = 2**48
_STEPS_PER_EQUATION = 10
_POINTS_PER_STEP = 400
_POINTS_SORTED_PER_STEP = 20
_STEPS_PER_SHARE = 2000
_OF_LOOPS = (Source.LOOP_INDEX, Source.LOOP_CARRY)


@dataclass
class Varying:
    """The selectors and loop bounds inside a loop that differ between its iterations."""

    values: list[Unknown]
    has_selector: bool
    is_decidable: bool
    """Whether none of them needs run-time input."""


class ControlFlowInputs:
    """Finds the loop bounds and branch selectors that decide what some code runs."""

    def __init__(self) -> None:
        self._inputs: dict[Body, list[int]] = {}
        self._loops: dict[Instruction, dict[Unknown, bool]] = {}
        self._counted: dict[While, Loop | None] = {}

    def as_loop(self, loop: Loop | While) -> Loop | None:
        """A `for` loop with the same steps, if there is one."""
        if isinstance(loop, Loop):
            return loop
        if loop not in self._counted:
            self._counted[loop] = counted_while(loop)
        return self._counted[loop]

    def inputs_of(self, body: Body) -> list[int]:
        """The positions of the parameters and wires that the body's control flow depends on."""
        if body not in self._inputs:
            roots = set(causes(self._of(body.code)))
            inputs = *body.params, *body.wires
            self._inputs[body] = [i for i, v in enumerate(inputs) if v in roots]
        return self._inputs[body]

    def arguments(self, call: Call) -> list[tuple[Unknown, Value]]:
        """Each input that the body's control flow depends on, with the call's value for it."""
        body = call.body
        pairs = zip((*body.params, *body.wires), (*call.params, *call.wires), strict=True)
        wanted = [pair for i, pair in enumerate(pairs) if i in self.inputs_of(body)]
        values = [(v, index(given) if type(given) is int else given) for v, given in wanted]
        return [(v, given) for v, given in values if isinstance(given, Known | Unknown)]

    def varying(self, loop: Loop, env: Env) -> Varying:
        if loop not in self._loops:
            own = set(loop.block.inputs)
            found = self._of(loop.block.code).items()
            self._loops[loop] = {v: flag for v, flag in found if not own.isdisjoint(causes([v]))}
        controls = self._loops[loop]
        decidable = {v for v in controls if _is_decidable(v, loop.block.inputs[0], env)}
        values = [v for v, is_selector in controls.items() if v in decidable or not is_selector]
        return Varying(values, any(controls[v] for v in values), decidable.issuperset(values))

    def _of(self, code: Sequence[Instruction]) -> dict[Unknown, bool]:
        """Each value that decides control flow, and whether it may select a branch."""
        found: dict[Any, bool] = {}
        for instruction in nested(code):
            if type(instruction) is Call:
                if self.inputs_of(instruction.body):
                    found.update((value, True) for _, value in self.arguments(instruction))
            elif type(instruction) is Branch:
                found[instruction.selector] = True
            elif isinstance(instruction, Loop | While):
                loop = self.as_loop(instruction)
                for limit in (loop.start, loop.stop, loop.step) if loop else ():
                    found.setdefault(limit, False)
        return {value: flag for value, flag in found.items() if isinstance(value, Unknown)}


def _is_decidable(value: Unknown, counter: Unknown, env: Env) -> bool:
    behind = history([value], lambda v: v is not counter and not isinstance(env.get(v), Known))
    roots = [v.producer for v in behind if not isinstance(env.get(v), Known)]
    return all(root.source in _OF_LOOPS for root in roots if isinstance(root, Cause))


def _given(env: Env) -> dict[Unknown, Array]:
    return {v: known.value for v, known in env.items() if isinstance(known, Known)}


def _computable(variables: Iterable[Unknown], given: Iterable[Unknown]) -> set[Unknown]:
    """The variables that follow from the given ones. Each must come after its inputs."""
    found = set(given)
    for variable in variables:
        inputs = (v for v in variable.producer.inputs if isinstance(v, Unknown))
        if is_evaluable(variable, _LIMITS) and found.issuperset(inputs):
            found.add(variable)
    return found


def _evaluate(
    values: Sequence[Value],
    fixed: Mapping[Unknown, Array],
    columns: Mapping[Unknown, Array],
    effort: Effort | None,
) -> list[Array]:
    points = max(map(len, columns.values()), default=1)
    if effort is not None:
        variables = history(values, lambda v: v not in fixed and v not in columns)
        effort.spend(len(variables) * (_STEPS_PER_EQUATION + points // _POINTS_PER_STEP))
    spread = {v: np.broadcast_to(array, (points, *array.shape)) for v, array in fixed.items()}
    return evaluate(values, {**spread, **columns})


def known_value(value: Value, env: Env, effort: Effort | None) -> Known | None:
    """The value, if it follows from the constants in `env`."""
    if isinstance(value, Known):
        return value
    if isinstance(env.get(value), Known):
        return env[value]  # type: ignore[no-any-return]
    given = _given(env)
    if not given:
        return None
    behind = history([value], lambda v: v not in given and is_evaluable(v, _LIMITS))
    if value not in _computable(behind, given):
        return None
    return Known(_evaluate([value], given, {}, effort)[0][0, ...])


def cases_of_loop(
    loop: Loop, steps: range, varying: Varying, env: Env, most: int, effort: Effort
) -> list[tuple[Env, int]] | None:
    """The distinct iterations, each with how often it occurs, if they are few enough."""
    if not (varying.has_selector or varying.is_decidable) or size(steps) >= 2**63:
        return None
    counter, given = loop.block.inputs[0], _given(env)
    carried = _carried(loop, steps, varying, env, effort)
    frontier = _frontier(loop, varying.values, [*given, counter, *carried])
    if not frontier:
        return None

    def at(values: Sequence[Value], indices: Array) -> list[Array]:
        return _evaluate(values, given, {counter: indices}, effort)

    if carried:
        points, times = np.array(steps), np.ones(size(steps), np.int64)
    elif found := samples(frontier, counter, steps, at):
        points, times = found
    else:
        return None
    columns = _evaluate(frontier, given, {counter: points, **carried}, effort)
    effort.spend(len(points) // _POINTS_SORTED_PER_STEP)
    firsts, ranks = distinct(columns)
    if len(firsts) > (most if varying.has_selector or carried else min(most, _FEW_CASES)):
        return None
    totals = np.zeros(len(firsts), np.int64)
    np.add.at(totals, ranks, times)
    return [(_case(frontier, columns, i), int(n)) for i, n in zip(firsts, totals, strict=True)]


def periodic_cases(
    loop: Loop, limits: Sequence[Value], varying: Varying, env: Env, effort: Effort
) -> list[tuple[Env, tuple[list[int], int]]] | None:
    """The distinct iterations of a loop of unknown length, each with its offsets and period."""
    start, _, step = limits
    if not (varying.has_selector and isinstance(start, Known) and isinstance(step, Known)):
        return None
    if not step.value:
        return None
    counter, given = loop.block.inputs[0], _given(env)
    frontier = _frontier(loop, varying.values, [*given, counter])
    first, stride = int(start.value), int(step.value)
    steps = range(first, first + stride * _ENDLESS, stride)
    period = period_of(
        frontier, counter, steps, lambda v, p: _evaluate(v, given, {counter: p}, effort)
    )
    if not frontier or period is None or period > _FEW_CASES:
        return None
    columns = _evaluate(frontier, given, {counter: np.array(steps[:period])}, effort)
    effort.spend(period * _STEPS_PER_SHARE)
    firsts, ranks = distinct(columns)
    return [
        (_case(frontier, columns, place), (np.flatnonzero(ranks == rank).tolist(), period))
        for rank, place in enumerate(firsts)
    ]


def _case(frontier: Sequence[Unknown], columns: Sequence[Array], point: int) -> Env:
    return {v: Known(column[point, ...]) for v, column in zip(frontier, columns, strict=True)}


def _frontier(loop: Loop, controls: Sequence[Unknown], given: Sequence[Unknown]) -> list[Unknown]:
    """The last values on the way to the controls that the iteration alone decides."""
    stops = set(given)
    behind = history(controls, lambda v: v not in stops and is_evaluable(v, _LIMITS))
    computable = _computable(behind, given)
    dependent = set(loop.block.inputs)
    for variable in behind:
        if variable not in stops and not dependent.isdisjoint(variable.producer.inputs):
            dependent.add(variable)
    read = {*controls, *(v for u in behind if u not in computable for v in u.producer.inputs)}
    return [v for v in behind if v in read and v in computable and v in dependent]


def _carried(
    loop: Loop, steps: range, varying: Varying, env: Env, effort: Effort
) -> dict[Unknown, Array]:
    """The value at each step of the carries behind the controls, where they can be followed."""
    counter, *carries = loop.block.inputs
    behind = set(causes(varying.values))
    places = [place for place, carry in enumerate(carries) if carry in behind]
    if not places or size(steps) > _MOST_CARRIED_STEPS:
        return {}
    variables, given = [carries[place] for place in places], _given(env)
    first = [known_value(loop.carries[place], env, effort) for place in places]
    results = [loop.block.results[place] for place in places]
    roots = {*given, counter, *variables}
    computable = _computable(history(results, lambda v: v not in roots), roots)
    if None in first or not computable.issuperset(v for v in results if isinstance(v, Unknown)):
        return {}
    rows = [[known.value[None] for known in first if known]]
    for step in steps[:-1]:
        state = {counter: np.array([step]), **dict(zip(variables, rows[-1], strict=True))}
        rows.append(_evaluate(results, given, state, effort))
    return dict(zip(variables, map(np.concatenate, zip(*rows, strict=True)), strict=True))
