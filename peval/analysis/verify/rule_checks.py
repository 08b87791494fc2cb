"""Checking each specialised rule alone, against its operator's meaning."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from peval.analysis.verify.closed_over import Surroundings
from peval.analysis.verify.outlines import Outlines, operands
from peval.analysis.verify.rule_samples import ParameterSamples, Run, as_made
from peval.analysis.verify.skipping import as_not_simulated
from peval.analysis.verify.trials import Outcome, Trial, settled
from peval.analysis.wording import constant, listed
from peval.core.errors import Site, place
from peval.core.limits import Limits
from peval.core.values import Known, Unknown
from peval.ir.interpreter import Env, read
from peval.ir.nodes import Block, Body, Call, Decision, Module, Wire
from peval.ir.walk import bodies, nested
from peval.simulation.meanings.steps import NotSimulated, Register
from peval.simulation.stepping import LEAST_WORK, MOST_WORK, Work

_FIRST_LABEL = 2**20
"""Of made-up wires. It is far from any that a rule or operator holds."""
_SETTING_UP = 16 * LEAST_WORK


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
    note: str = ""
    """A promise that its circuit breaks, if that is what is wrong."""

    def __str__(self) -> str:
        lines = [
            f"The first rule at fault is {self.rule}, for {self.operator}: it differs from the "
            f"operator by {self.difference:.3g}, and {self.allowed:.3g} is allowed.",
            f"  reached{place(self.site)}: {' -> '.join(self.chain)}",
        ]
        if self.note:
            lines.append(f"  In its circuit, {self.note}.")
        if self.fixed_wires:
            lines.append(
                f"  It also uses the wires {listed(map(repr, self.fixed_wires), 20)}. "
                "Check that the program prepares them as the rule expects."
            )
        return "\n".join(lines)


@dataclass(frozen=True)
class RuleChecks:
    passed: int
    sampled: int
    """How many of those were checked on sampled basis states, and not on one random state."""
    difference: float
    """The largest among those that passed."""
    allowed: float
    """What that one was allowed."""
    fault: Fault | None
    unchecked: tuple[str, ...]
    ignores_phase: bool
    outlines: Outlines
    closed_over: frozenset[Hashable]
    """The wires that rules use beside their operators'."""


def check_rules(
    module: Module,
    runs: Sequence[Run],
    tapes: Callable[[], Sequence[Any]],
    limits: Limits,
    tolerance: float,
) -> RuleChecks:
    """Check callees before their callers, so that the first fault is the rule's own.

    `runs` give the rules' run-time parameters. `tapes` gives the original circuits, or their
    beginnings, which say how fixed wires are prepared. Recording them can take seconds, so they are
    only asked for if a rule has such wires.
    """
    checker = _Checker(module, runs, tapes, limits, tolerance)
    passed, sampled, worst, ignores_phase = 0, 0, (0.0, tolerance), False
    skipped: defaultdict[tuple[str, str], int] = defaultdict(int)
    fault, rules = None, _specialisations(module)
    for body, decision in rules:
        try:
            outcome = checker.check(body, decision)
        except NotSimulated as reason:
            skipped[_title(body), str(reason)] += 1
            continue
        if not outcome.is_right:
            fault = checker.fault(body, decision, outcome)
            break
        passed, sampled = passed + 1, sampled + outcome.is_sampled
        worst = max(worst, (outcome.difference, outcome.allowed))
        ignores_phase |= decision.lifted_phase
    unchecked = tuple(
        f"{title}{f', in {count:,} specialisations' if count > 1 else ''}: {reason}"
        for (title, reason), count in skipped.items()
    )
    closed_over = frozenset(w for body, _ in rules for w in checker.surroundings.closed_over(body))
    return RuleChecks(
        passed, sampled, *worst, fault, unchecked, ignores_phase, checker.outlines, closed_over
    )


def _specialisations(module: Module) -> list[tuple[Body, Decision]]:
    found = dict.fromkeys(map(as_made, bodies(module.main.code)))
    return [(body, body.decision) for body in found if body.decision and not _is_only_error(body)]


def _is_only_error(body: Body) -> bool:
    """Whether it only keeps the declared error of a body that was inlined."""
    assert body.decision is not None
    return body.decision.kind.name == "GlobalPhase" and body.name != "GlobalPhase"


def _title(body: Body) -> str:
    return f"{body.decision.kind.name} ({body.decision.rule})" if body.decision else body.name


class _Checker:
    def __init__(
        self,
        module: Module,
        runs: Sequence[Run],
        tapes: Callable[[], Sequence[Any]],
        limits: Limits,
        tolerance: float,
    ) -> None:
        self._module = module
        self._tolerance = tolerance
        self._random = np.random.default_rng(0)
        self._work = Work(2 * MOST_WORK, excuse="the other rules used up the work that is allowed")
        self._samples = ParameterSamples(runs, limits, self._random)
        self.surroundings = Surroundings(module, tapes)
        self.outlines = Outlines(limits)
        self._first_wires = _first_wires(module)

    def check(self, body: Body, decision: Decision) -> Outcome:
        """The outcome at the run-time values that come off worst."""
        outcomes = []
        for params in self._samples.of(body):
            outcomes.append(self._compare(body, decision, params))
            if not outcomes[-1].is_right:
                return outcomes[-1]
        stands_alone = not (self.surroundings.closed_over(body) or decision.lifted_phase)
        if stands_alone and all(outcome.is_all_compared for outcome in outcomes):
            self.outlines.trusted.add(body)
        return max(outcomes)

    def fault(self, body: Body, decision: Decision, outcome: Outcome) -> Fault:
        path = _path(self._module.main, body, set())
        values = (constant(v) if isinstance(v, Known) else "?" for v in decision.values)
        params = listed(itertools.islice(values, decision.kind.num_params), 4)
        operator = decision.kind.name + (f"({params})" if params else "")
        chain = tuple(_title(call.body) for call in path)
        fixed = self.surroundings.closed_over(body)
        difference, allowed, note = outcome.difference, outcome.allowed, outcome.note
        return Fault(operator, decision.rule, path[0].site, chain, difference, allowed, fixed, note)

    def _compare(self, body: Body, decision: Decision, params: tuple[Known, ...]) -> Outcome:
        work = Work(within=self._work)
        work.spend(_SETTING_UP)
        fixed = self.surroundings.closed_over(body)
        call = Call(body, params, self._wires(body, fixed))
        values, labels = operands(call, decision)
        with as_not_simulated("it cannot be simulated"):
            op = decision.kind.build([value.concrete() for value in values], labels)
            trial = Trial(op, labels, fixed, self.surroundings, self._random, work)

            def attempt(is_outline: bool) -> Outcome:
                circuit = self.outlines.circuit(Block((), [call]), (), work, is_outline)
                return trial.run(circuit, self._tolerance, not decision.lifted_phase)

            return settled(attempt)

    def _wires(self, body: Body, fixed: Register) -> tuple[Wire, ...]:
        """An operator may hold its labels as plain data too, so it keeps them where it can."""
        taken: set[Hashable] = set()
        with suppress(NotSimulated), as_not_simulated("its fixed wires cannot be simulated"):
            taken.update(w for cluster in self.surroundings.state(fixed) for w in cluster.wires)
        return tuple(
            _FIRST_LABEL + position if isinstance(wire, Unknown) or wire in taken else wire
            for position, wire in enumerate(self._first_wires[body])
        )


def _first_wires(module: Module) -> dict[Body, tuple[Wire, ...]]:
    """The wires of one call of each body."""
    found: dict[Body, tuple[Wire, ...]] = {}
    pending: list[tuple[Block, Env]] = [(module.main, {})]
    while pending:
        block, env = pending.pop()
        for call in nested(block.code):
            if isinstance(call, Call) and as_made(call.body) not in found:
                wires = found[as_made(call.body)] = read(env, call.wires)
                pending.append(
                    (call.body.as_block(), dict(zip(call.body.wires, wires, strict=True)))
                )
    return found


def _path(block: Block, wanted: Body, seen: set[Body]) -> list[Call]:
    """The first chain of calls that reaches a body."""
    for call in nested(block.code):
        if isinstance(call, Call) and call.body not in seen:
            seen.add(call.body)
            if as_made(call.body) is wanted:
                return [call]
            if below := _path(call.body.as_block(), wanted, seen):
                return [call, *below]
    return []
