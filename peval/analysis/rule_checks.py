"""Checking each specialised rule alone, against its operator."""

import contextlib
import itertools
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from peval.analysis.distance import distance
from peval.analysis.resources import count_resources
from peval.analysis.wording import constant, listed, place
from peval.core.errors import PevalError, Site
from peval.core.evaluator import Evaluator
from peval.core.limits import Limits
from peval.core.values import Array, Known, Partial, Unknown, Value
from peval.frontend.domains import random_input
from peval.frontend.original import plain_pennylane
from peval.frontend.repairs import session
from peval.frontend.simulation import NotSimulated, Simulation, check_size
from peval.frontend.tapes import to_tape
from peval.ir.classical import index, known_range
from peval.ir.demand import Demand
from peval.ir.interpreter import Env, Interpreter, read
from peval.ir.nodes import Block, Body, Call, Gate, Loop, Module, Wrapped
from peval.ir.walk import bodies, nested, reachable

_MOST_SAMPLES = 8
"""Run-time values that one rule is checked at."""
_MOST_STEPS = 1000
"""Steps of loops that are followed to find them."""


@dataclass(frozen=True)
class Fault:
    """A rule whose circuit is not its operator."""

    operator: str
    rule: str
    site: Site | None
    """The line of the program that leads to the rule."""
    chain: tuple[str, ...]
    """The operators and rules from that line to this one."""
    difference: float
    allowed: float
    fixed_wires: tuple[Hashable, ...]
    """The wires that it uses beside its operator's."""

    def __str__(self) -> str:
        lines = [
            f"The first rule at fault is {self.rule}, for {self.operator}: it differs from the "
            f"operator by {self.difference:.3g}, and {self.allowed:.3g} is allowed.",
            f"  reached{place(self.site)}: {' -> '.join(self.chain)}",
        ]
        if self.fixed_wires:
            lines.append(
                f"  It also uses the wires {listed(map(repr, self.fixed_wires), 20)}. "
                "Check that the program prepares them as the rule expects."
            )
        return "\n".join(lines)


@dataclass(frozen=True)
class RuleChecks:
    passed: int
    difference: float
    """The largest among those that passed."""
    allowed: float
    """What that one was allowed."""
    fault: Fault | None
    unchecked: tuple[str, ...]
    ignores_phase: bool


def check_rules(
    module: Module,
    arguments: Sequence[Known],
    tape: Callable[[], Any],
    limits: Limits,
    tolerance: float,
) -> RuleChecks:
    """Check callees before their callers, so that the first fault is the rule's own.

    `tape` gives the original circuit, or its beginning, which says how fixed wires are prepared.
    Recording it can take seconds, so it is only asked for if a rule has such wires.
    """
    checker = _Checker(module, arguments, tape, limits, tolerance)
    passed, worst, ignores_phase = 0, (0.0, tolerance), False
    skipped: defaultdict[tuple[str, str], int] = defaultdict(int)
    fault = None
    for body in bodies(module.main.code):
        if body.decision is None:
            continue
        try:
            difference, allowed = checker.check(body)
        except NotSimulated as reason:
            skipped[_title(body), str(reason)] += 1
            continue
        if not difference <= allowed:
            fault = checker.fault(body, difference, allowed)
            break
        passed, worst = passed + 1, max(worst, (difference, allowed))
        ignores_phase |= body.decision.lifted_phase
    unchecked = tuple(
        f"{title}{f', in {count:,} specialisations' if count > 1 else ''}: {reason}"
        for (title, reason), count in skipped.items()
    )
    return RuleChecks(passed, *worst, fault, unchecked, ignores_phase)


def _title(body: Body) -> str:
    return f"{body.decision.kind.name} ({body.decision.rule})" if body.decision else body.name


class _Checker:
    def __init__(
        self,
        module: Module,
        arguments: Sequence[Known],
        tape: Callable[[], Any],
        limits: Limits,
        tolerance: float,
    ) -> None:
        self._module = module
        self._record = tape
        self._limits = limits
        self._tolerance = tolerance
        self._random = np.random.default_rng(0)
        self._fixed: dict[Body, tuple[Hashable, ...]] = {}
        sampler = _Sampler(Evaluator(limits), Demand(limits))
        with session():
            sampler.run(module.main, arguments, {})
        self._samples = sampler.samples

    def check(self, body: Body) -> tuple[float, float]:
        """The difference and what is allowed, at the run-time values that come off worst."""
        samples = self._samples.get(body) or [body.params]
        results = [self._compare(body, tuple(map(self._made_up, params))) for params in samples]
        return next((r for r in results if not r[0] <= r[1]), max(results))

    def fault(self, body: Body, difference: float, allowed: float) -> Fault:
        assert body.decision is not None
        path = _path(self._module.main, body, set())
        values = (constant(v) if isinstance(v, Known) else "?" for v in body.decision.values)
        params = listed(itertools.islice(values, body.decision.kind.num_params), 4)
        operator = body.decision.kind.name + (f"({params})" if params else "")
        chain = tuple(_title(call.body) for call in path)
        fixed = self._fixed_wires(body)
        return Fault(operator, body.decision.rule, path[0].site, chain, difference, allowed, fixed)

    def _made_up(self, value: Value) -> Known:
        if isinstance(value, Known):
            return value
        if value.aval.shape or np.dtype(value.aval.dtype).kind != "f" or type(value) is Partial:
            raise NotSimulated("the arguments do not give the values of its parameters")
        return Known(np.array(self._random.uniform(-np.pi, np.pi), value.aval.dtype))

    def _compare(self, body: Body, params: tuple[Known, ...]) -> tuple[float, float]:
        decision = body.decision
        assert decision is not None
        if len(body.wires) != decision.kind.wire_count:  # type: ignore[attr-defined]
            raise NotSimulated("its rule reads the labels of its wires")
        fixed = self._fixed_wires(body)
        check_size(len(fixed) + len(body.wires), 0)
        taken = {*fixed, *(self._tape.wires if fixed and self._tape else ())}
        free = (label for label in itertools.count() if label not in taken)
        labels = tuple(itertools.islice(free, len(body.wires)))
        block = Block((), [Call(body, params, labels)])
        resources = count_resources(Module(body.name, block))
        gates = sum(resources.gates.values())
        check_size(len(fixed) + len(labels), gates if isinstance(gates, int) else 0)
        allowed = error_allowance(resources.error_bound) + self._tolerance

        given = iter(params)
        values = [v if isinstance(v, Known) else next(given) for v in decision.values]
        with as_not_simulated("its gates cannot be listed"), session():
            ops = to_tape(block, (), self._limits).operations
        with as_not_simulated("default.qubit cannot run it"), plain_pennylane():
            op = decision.kind.build([value.concrete() for value in values], labels)
            others, around = self._surroundings(fixed)
            wires = [*labels, *others]
            check_size(len(wires), len(ops))
            start = np.multiply.outer(random_input(op, labels, self._random), around)
            wanted = Simulation(wires, start).run([op])
            if wanted.misuses_and:
                raise NotSimulated("it holds a TemporaryAND, which only takes some states")
            found = Simulation(wires, start).run(ops)
        with_phase = wanted.has_phase and found.has_phase and not decision.lifted_phase
        return distance(wanted.states(), found.states(), with_phase), allowed

    def _fixed_wires(self, body: Body) -> tuple[Hashable, ...]:
        if body not in self._fixed:
            found: dict[Hashable, None] = {}
            for instruction in nested(body.code):
                wires = getattr(instruction, "wires", ())
                found.update((wire, None) for wire in wires if not isinstance(wire, Unknown))
                if isinstance(instruction, Call):
                    found.update(dict.fromkeys(self._fixed_wires(instruction.body)))
            self._fixed[body] = tuple(sorted(found, key=lambda w: (len(str(w)), str(w))))
        return self._fixed[body]

    def _surroundings(self, fixed: Sequence[Hashable]) -> tuple[list[Hashable], Array]:
        """The fixed wires with those entangled with them, and their state before any rule's use."""
        if not fixed:
            return [], np.ones(())
        if self._preparation is None:
            raise NotSimulated("the state of the fixed wires that it uses is not known")
        wires, cone = dict.fromkeys(fixed), []
        for op in reversed(self._preparation):
            if not wires.keys().isdisjoint(op.wires):
                cone.append(op)
                wires.update(dict.fromkeys(op.wires))
        simulation = Simulation(list(wires)).run(cone[::-1])
        (states,) = simulation.states().values()
        if len(states) != 1:
            raise NotSimulated("the fixed wires that it uses are in a mixed state")
        return list(wires), (states[0] / np.linalg.norm(states[0])).reshape((2,) * len(wires))

    @cached_property
    def _tape(self) -> Any:
        return self._record()

    @cached_property
    def _preparation(self) -> list[Any] | None:
        """The original's operators before the first that has a rule with fixed wires."""
        calls = [i for i in nested(self._module.main.code) if isinstance(i, Call)]
        users = {c.body.name: self._fixed_wires(c.body) for c in calls if self._fixed_wires(c.body)}
        ops = [] if self._tape is None else self._tape.operations
        for position, op in enumerate(ops):
            name = getattr(op, "base", op).name if hasattr(op, "meas_val") else op.name
            if name in users and set(users[name]).isdisjoint(op.wires):
                return list(ops[:position])
        return None


def error_allowance(bound: Any) -> float:
    try:
        allowance = float(bound)
    except TypeError:
        raise NotSimulated("its declared error depends on a run-time value") from None
    if not allowance < 1:
        raise NotSimulated(f"its declared error, {allowance:.3g}, would allow almost any result")
    return allowance


@contextlib.contextmanager
def as_not_simulated(clause: str) -> Iterator[None]:
    """Whatever goes wrong inside is a reason for not checking, and never a pass or a crash."""
    try:
        yield
    except NotSimulated:
        raise
    except Exception as error:
        is_ours = isinstance(error, PevalError)
        text = getattr(error, "message", "") if is_ours else f"{type(error).__name__}: {error}"
        raise NotSimulated(f"{clause} ({text.splitlines()[0].rstrip('.')})") from error


def _path(block: Block, wanted: Body, seen: set[Body]) -> list[Call]:
    """The first chain of calls that reaches a body."""
    for call in nested(block.code):
        if isinstance(call, Call) and call.body not in seen:
            seen.add(call.body)
            if call.body is wanted:
                return [call]
            if below := _path(call.body.as_block(), wanted, seen):
                return [call, *below]
    return []


class _Sampler(Interpreter):
    """Finds some of the values that the program gives each body's parameters."""

    def __init__(self, evaluator: Evaluator, demand: Demand) -> None:
        super().__init__(evaluator, demand)
        self.samples: defaultdict[Body, list[tuple[Value, ...]]] = defaultdict(list)
        self._steps = 0

    def gate(self, gate: Gate) -> None:
        pass

    def call(self, call: Call) -> None:
        samples = self.samples[call.body]
        is_known = all(isinstance(value, Known) for value in call.params)
        if (
            len(samples) < _MOST_SAMPLES
            and call.params not in samples
            and (is_known or not samples)
        ):
            samples.append(call.params)
            self.run(call.body.as_block(), (*call.params, *call.body.wires), {})

    def wrapped(self, wrapped: Wrapped, env: Env) -> Sequence[Value]:
        self.run(wrapped.block, read(env, wrapped.arguments), env)
        return wrapped.outputs

    def loop(self, loop: Loop, env: Env, wanted: bool = True) -> Sequence[Value]:
        steps = known_range(*read(env, [loop.start, loop.stop, loop.step]))
        if steps is None or not any(isinstance(i, Call) for i in reachable(loop.block.code)):
            return super().loop(loop, env, wanted)
        carries = read(env, loop.carries)
        for step in steps:
            carries = self.run(loop.block, (index(step), *carries), env)
            self._steps += 1
            if self._steps > _MOST_STEPS:
                return loop.outputs
        return carries
