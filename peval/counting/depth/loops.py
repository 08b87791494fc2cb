"""Translates loops into powers of their steps, with a step for each case that the index picks."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from itertools import takewhile
from typing import Any

import numpy as np

from peval.core.choices.batch_evaluation import distinct
from peval.core.intervals import size
from peval.core.provenance import causes, history
from peval.core.values import Cause, Compute, Known, Source, Unknown, Value
from peval.counting import symbolic
from peval.counting.depth.branches import add_barrier, waiting
from peval.counting.depth.building import Builder, Name, Piece
from peval.counting.depth.loop_steps import LoopSteps, Run, shortest_lap
from peval.counting.depth.translation import Scope, Translator
from peval.counting.gates import trip_bounds
from peval.ir.classical_code import known_range
from peval.ir.nodes import Block, Branch, Call, Gate, Loop, Measure, While
from peval.ir.walk import nested, operands

_ENDLESS = 2**48
_MOST_PHASES = 1024
_SHORT_STEP = 8
"""A step of so few gates is quicker to follow in place."""
_STEPS_PER_ROW = 10
_STEPS_PER_COUNT = 50_000
_FEW_CASES = 32
"""From so many on, the cost of the cases so far is taken as that of the rest."""
_TOO_VARIED = "the steps of a loop differ in too many ways"


class Unbounded(Exception):
    """The depth has no upper bound."""


class LoopTranslator(Translator):
    """Translates whole modules."""

    def loop(self, loop: Loop | While, scope: Scope, builder: Builder) -> None:
        counted = self.dependencies.as_loop(loop)
        carries = loop.block.inputs[isinstance(loop, Loop) :]
        times: dict[Hashable, Name] = {}
        for carry, first in zip(carries, loop.carries, strict=True):
            scope.outcomes.pop(carry, None)
            if self._is_measured(carry, scope):
                times[carry] = builder.local()
                builder.join(scope.waits([first]), (times[carry],))
        scope.outcomes.update((carry, (name,)) for carry, name in times.items())
        if counted is None:
            assert isinstance(loop, While)
            is_exact = self._while(loop, [times.get(c) for c in carries], scope, builder)
        else:
            outputs = [times.get(carry) for carry in counted.block.inputs[1:]]
            is_exact = _ForLoop(self, counted, outputs, scope, builder).add()
        deciding = [*causes(loop.test.results)] if isinstance(loop, While) else operands(loop)[:3]
        waits = scope.waits(deciding) + (tuple(times.values()) if counted is None else ())
        for carry, output in zip(carries, loop.outputs, strict=True):
            scope.outcomes.pop(output, None)
            if is_exact or self.is_upper:
                known = (*waits, times[carry]) if carry in times else waits
                scope.outcomes.update({output: known} if known else {})

    def _is_measured(self, carry: Unknown, scope: Scope) -> bool:
        """Whether a carry may depend on a measurement, even on one of a later step."""
        behind = history([carry], lambda variable: variable not in scope.outcomes)
        self.budget.spend(len(behind))
        roots = [variable.producer for variable in behind]
        is_outcome = any(isinstance(r, Cause) and r.source is Source.MEASUREMENT for r in roots)
        return is_outcome or bool(scope.waits(behind))

    def _while(
        self, loop: While, outputs: list[Name | None], scope: Scope, builder: Builder
    ) -> bool:
        self.guess(loop.site, "the length of a loop is decided at run time")
        if self.is_upper:
            step = self.block(loop.block, replace(scope, env=dict(scope.env)), outputs, keeps=True)
            carried = [name for name in outputs if name is not None]
            waits = (*carried, *scope.waits(causes(loop.test.results)))
            _add_endlessly(builder, waiting(step, waits))
        return False


class _ForLoop:
    """One `for` loop, in one scope."""

    def __init__(
        self,
        translator: Translator,
        loop: Loop,
        outputs: list[Name | None],
        scope: Scope,
        builder: Builder,
    ) -> None:
        self._translator = translator
        self._loop = loop
        self._outputs = outputs
        self._scope = scope
        self._builder = builder
        self._limits: list[Value] = [
            translator.known(limit, scope) or limit for limit in (loop.start, loop.stop, loop.step)
        ]
        self._choices = translator.dependencies.of_loop(loop)
        self._steps = LoopSteps(loop, self._choices, scope.env, translator.budget)
        self._pieces: dict[Hashable, Piece] = {}

    def add(self) -> bool:
        """Add the loop, and say whether its number of steps is exact."""
        if self._add_as_one_loop():
            return True
        if (steps := known_range(*self._limits)) is not None:
            self._add_known(steps)
            return True
        start, stop, stride = (self._translator.formula(v, self._scope) for v in self._limits)
        if start is None or stop is None or stride is None or stride == 0:
            self._add_bounded()
            return False
        self._add_symbolic(symbolic.raw_trip_count(start, stop, stride))
        return True

    def _add_as_one_loop(self) -> bool:
        """Add it if it is a nest whose indices only decide its inner lengths, as a triangle is."""
        translator, nest = self._translator, [self._loop]
        steps = known_range(*self._limits)
        if not self._steps.controls or (steps is not None and size(steps) <= _FEW_CASES):
            return False
        while True:
            code = [i for i in nest[-1].block.code if not isinstance(i, Compute)]
            if len(code) != 1 or not isinstance(code[0], Loop):
                break
            nest.append(code[0])
        choices = translator.dependencies.of_loop(nest[-1])
        roots = set(causes(value for values in choices for value in values))
        if any(loop.carries or loop.block.inputs[0] in roots for loop in nest):
            return False
        limits = [limit for loop in nest for limit in (loop.start, loop.stop, loop.step)]
        if len(nest) == 1 or self._scope.waits(causes(limits)):
            return False
        translator.budget.spend(_STEPS_PER_COUNT)
        if (count := translator.delays.innermost_steps(nest, self._scope.env)) is None:
            return False
        computes = [i for loop in nest[:-1] for i in loop.block.code if isinstance(i, Compute)]
        block = Block((), [*computes, *nest[-1].block.code])
        step = translator.block(block, replace(self._scope, env=dict(self._scope.env)))
        if isinstance(number := symbolic.tidy(count), int):
            self._builder.repeat(step, number, self._loop.site)
        else:
            self._builder.repeat_symbolic([step], count, self._loop.site)
        return True

    def _add_known(self, steps: range) -> None:
        loop, builder = self._loop, self._builder
        runs = self._laps(self._runs(steps)) if steps else []
        if runs is None:
            builder.repeat(self._any_step(), size(steps), loop.site)
        for length, pieces in runs or ():
            laps, rest = divmod(length, len(pieces))
            if laps > 1:
                lap = Builder(loop.site)
                for piece in pieces:
                    lap.add(piece, _SHORT_STEP)
                builder.repeat(lap.piece(), laps, loop.site)
            for piece in (pieces if laps == 1 else []) + pieces[:rest]:
                builder.add(piece)
        if self._translator.dependencies.is_needed(loop):
            for place, value in self._steps.results(steps).items():
                self._scope.env[loop.outputs[place]] = value

    def _add_bounded(self) -> None:
        translator, site = self._translator, self._loop.site
        translator.guess(site, "the length of a loop is decided at run time")
        fewest, most = trip_bounds(*self._limits)
        if not (most if translator.is_upper else fewest):
            return
        step = self._any_step(keeps=translator.is_upper)
        step = waiting(step, self._scope.waits(self._limits))
        if translator.is_upper and not isinstance(most, int):
            _add_endlessly(self._builder, step)
        else:
            self._builder.repeat(step, most if translator.is_upper else fewest, site)

    def _add_symbolic(self, count: Any) -> None:
        loop, (start, _, stride) = self._loop, self._limits
        runs, most = None, 0
        if self._steps.values and isinstance(start, Known) and isinstance(stride, Known):
            first, step = int(start.value), int(stride.value)
            most = min(_ENDLESS, (2**63 - 1 - abs(first)) // abs(step))
            steps = range(first, first + step * most, step)
            runs = self._within_device(steps) or self._runs(steps)
        if runs is not None and sum(map(shortest_lap, runs)) > _MOST_PHASES:
            runs = None
        if (laps := self._laps(runs)) is None:
            self._add_any_steps(count)
        done = 0
        for length, pieces in laps or ():
            limit = None if done + length == most else length
            self._builder.repeat_symbolic(pieces, count, loop.site, done, limit)
            done += length

    def _add_any_steps(self, count: Any) -> None:
        loop, translator = self._loop, self._translator
        if not translator.is_upper or set(loop.block.inputs).isdisjoint(
            causes(self._choices.limits)
        ):
            self._builder.repeat_symbolic([self._any_step()], count, loop.site)
            return
        # The inner loops' lengths have no bound but their sum, which the counts have.
        layers = translator.delays.in_series([loop], self._scope.env)
        if layers == symbolic.unbounded() or translator.labels is None:
            raise Unbounded
        translator.guess(loop.site, _TOO_VARIED)
        held = [name for names in self._scope.wires.values() for name in names]
        outputs = [name for name in self._outputs if name is not None]
        names = tuple(dict.fromkeys([*translator.labels, *held, *outputs]))
        layer = Builder()
        layer.join(names, names, 1)
        self._builder.join(names + self._scope.waits(self._scope.outcomes), names)
        self._builder.repeat_symbolic([layer.piece()], layers, loop.site)

    def _within_device(self, steps: range) -> list[Run] | None:
        """The steps before the first whose wire the device lacks, as no run can go past that."""
        labels, code = self._translator.labels, list(nested(self._loop.block.code))
        if labels is None or self._steps.controls or not self._translator.follows_values:
            return None
        if any(isinstance(instruction, Branch | Loop | While) for instruction in code):
            return None
        if (run := self._steps.listed(steps[: len(labels) + 1])) is None:
            return None
        used = {w for i in code if isinstance(i, Gate | Call | Measure) for w in i.wires}
        numbers = [int(label) for label in labels if isinstance(label, int | np.integer)]
        columns = [c for v, c in zip(self._steps.wires, run.columns, strict=True) if v in used]
        is_valid = np.isin(columns, numbers).all(axis=0)
        valid = int(np.argmin(is_valid))
        return [Run(valid, [column[:valid] for column in run.columns])] if valid else None

    def _runs(self, steps: range) -> list[Run] | None:
        is_followed = self._steps.values and self._translator.follows_values
        return self._steps.runs(steps) if is_followed else None

    def _laps(self, runs: list[Run] | None) -> list[tuple[int, list[Piece]]] | None:
        """The length of each run and the steps that it repeats, if the budget is enough."""
        laps = list(takewhile(bool, map(self._lap, runs or ())))
        if runs is not None and len(laps) == len(runs):
            return [(run.steps, lap) for run, lap in zip(runs, laps, strict=True)]
        if self._steps.values:
            self._translator.guess(self._loop.site, _TOO_VARIED)
        return None

    def _lap(self, run: Run) -> list[Piece]:
        """The steps that a run repeats, or none if they would use up the budget."""
        budget, rows, split = self._translator.budget, shortest_lap(run), len(self._steps.controls)
        if (cost := rows * (_STEPS_PER_ROW + len(run.columns))) > budget.left // 2:
            return []
        budget.spend(cost)
        columns = [column[:rows] for column in run.columns]
        firsts, ranks = distinct(columns[:split]) if split else ([0], np.zeros(rows, int))
        cases, at_start = [], budget.left
        for done, row in enumerate(firsts):
            if done >= _FEW_CASES and (at_start - budget.left) * len(firsts) > done * at_start:
                return []
            cases.append(tuple([Known(column[row, ...]) for column in columns[:split]]))
            self._case(cases[-1], self._steps.wires)
        rows_of_wires = zip(ranks.tolist(), *(c.tolist() for c in columns[split:]), strict=True)
        return [self._step(cases[rank], wires) for rank, *wires in rows_of_wires]

    def _step(self, controls: tuple[Known, ...], wires: Sequence[int]) -> Piece:
        """One step. Those that differ only in their wires share a map, unless two wires meet."""
        variables = self._steps.wires
        piece = self._case(controls, variables).renamed(dict(zip(variables, wires, strict=True)))
        self._translator.budget.spend(len(piece.names))
        return piece if len(set(piece.names)) == len(piece.names) else self._case(controls, wires)

    def _case(self, controls: tuple[Known, ...], wires: Sequence[Name]) -> Piece:
        key = controls, tuple(wires)
        if key not in self._pieces:
            scope, steps = self._scope, self._steps
            env = {**scope.env, **dict(zip(steps.controls, controls, strict=True))}
            scope.wires.update((v, (name,)) for v, name in zip(steps.wires, wires, strict=True))
            block = self._loop.block
            self._pieces[key] = self._translator.block(
                block, replace(scope, env=env), self._outputs
            )
            for variable in steps.wires:
                del scope.wires[variable]
        return self._pieces[key]

    def _any_step(self, keeps: bool = False) -> Piece:
        """A bound on every step, which is exact if the index decides nothing."""
        scope = replace(self._scope, env=dict(self._scope.env))
        return self._translator.block(self._loop.block, scope, self._outputs, keeps)


def _add_endlessly(builder: Builder, step: Piece) -> None:
    if step.map.takes_time:
        raise Unbounded
    add_barrier(builder, step.names, step.written)
