"""Picks the run-time parameters at which each body is checked, by interpreting the program."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from typing import TypeAlias

import numpy as np

from peval.backends.unroller import CallbackInterpreter
from peval.core.evaluator import Evaluator
from peval.core.limits import Limits
from peval.core.values import Known, Partial, Value
from peval.ir.classical_code import index, known_range
from peval.ir.interpreter import Env, read
from peval.ir.nodes import Block, Body, Branch, Call, Gate, Loop, Wrapped
from peval.ir.unrolling import Demand
from peval.ir.walk import reachable
from peval.session import session
from peval.simulation.meanings.steps import NotSimulated

_MOST_SAMPLES = 8
"""Run-time values that one rule is checked at."""
_MOST_STEPS = 1000
"""Loop iterations that are interpreted to find the samples."""

Run: TypeAlias = tuple[Block, Sequence[Known]]
"""Some of a program's code, and its arguments."""


class ParameterSamples:
    """Concrete parameters for each body, collected from `runs` on first use."""

    def __init__(self, runs: Sequence[Run], limits: Limits, random: np.random.Generator) -> None:
        self._runs = runs
        self._limits = limits
        self._random = random
        self._found: dict[bool, dict[Body, list[tuple[Value, ...]]]] = {}

    def of(self, body: Body) -> list[tuple[Known, ...]]:
        """The values that the runs pass to a body, else those in skipped code, else made up."""
        if not body.params:
            return [()]
        samples = self._sampled(False).get(body, [])
        if not samples and not all(map(_can_be_made_up, body.params)):
            samples = [s for s in self._sampled(True).get(body, []) if all(map(_is_finite, s))]
        known = [sample for sample in samples if all(isinstance(v, Known) for v in sample)]
        return [tuple(map(self._made_up, sample)) for sample in known or samples or [body.params]]

    def _sampled(self, explores: bool) -> dict[Body, list[tuple[Value, ...]]]:
        if explores not in self._found:
            sampler = _Sampler(Evaluator(self._limits), Demand(self._limits), explores)
            for block, arguments in self._runs:
                with session(), suppress(Exception):  # What was found until then still serves.
                    sampler.run(block, arguments, {})
            self._found[explores] = sampler.samples
        return self._found[explores]

    def _made_up(self, value: Value) -> Known:
        if isinstance(value, Known):
            return value
        if not _can_be_made_up(value):
            raise NotSimulated("the arguments do not give the values of its parameters")
        shape, dtype = value.aval.shape, np.dtype(value.aval.dtype)
        if dtype.kind == "f":
            return Known(np.array(self._random.uniform(-np.pi, np.pi), dtype))
        bits = np.array(self._random.integers(2, size=shape) if shape else 1, dtype)
        return Known(np.where(value.mask, value.values, bits) if type(value) is Partial else bits)


def _can_be_made_up(value: Value) -> bool:
    """True for angles and integers. An array of floats may have to be a state or a unitary."""
    kind = np.dtype(value.aval.dtype).kind
    return kind in "biu" or (kind == "f" and not value.aval.shape)


def _is_finite(value: Value) -> bool:
    return not isinstance(value, Known) or bool(np.isfinite(value.value).all())


class _Sampler(CallbackInterpreter):
    """Finds some of the values that the program gives each body's parameters."""

    def __init__(self, evaluator: Evaluator, demand: Demand, explores: bool) -> None:
        """With `explores`, also enter the arms and loops that the arguments skip."""
        super().__init__(evaluator, demand)
        self.samples: defaultdict[Body, list[tuple[Value, ...]]] = defaultdict(list)
        self._explores = explores
        self._steps = 0

    def gate(self, gate: Gate) -> None:
        pass

    def call(self, call: Call) -> None:
        samples = self.samples[call.body]
        is_known = all(isinstance(value, Known) for value in call.params)
        is_wanted = len(samples) < _MOST_SAMPLES and call.params not in samples
        if is_wanted and (is_known or not samples):
            samples.append(call.params)
            self.run(call.body.as_block(), (*call.params, *call.body.wires), {})

    def wrapped(self, wrapped: Wrapped, env: Env) -> Sequence[Value]:
        self.run(wrapped.block, read(env, wrapped.arguments), env)
        return wrapped.outputs

    def branch(self, branch: Branch, env: Env) -> Sequence[Value]:
        (selector,) = read(env, [branch.selector])
        if self._explores and isinstance(selector, Known):
            return [self.run(arm, (), env) for arm in branch.arms][int(selector.value)]
        return super().branch(branch, env)

    def loop(self, loop: Loop, env: Env, wanted: bool = True) -> Sequence[Value]:
        steps = known_range(*read(env, [loop.start, loop.stop, loop.step]))
        if steps is None or not any(isinstance(i, Call) for i in reachable(loop.block.code)):
            return super().loop(loop, env, wanted)
        carries = read(env, loop.carries)
        if self._explores and not steps:
            self.run(loop.block, (index(steps.start), *carries), env)
        for step in steps:
            carries = self.run(loop.block, (index(step), *carries), env)
            self._steps += 1
            if self._steps > _MOST_STEPS:
                return loop.outputs
        return carries
