"""Simulates each body of a module alone, and compares it with its operator's meaning.

Callees are checked before their callers, so the first body that fails is itself at fault.
"""

import itertools
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from peval.analysis.verify.circuit_steps import Outlines, operands
from peval.analysis.verify.fixed_wires import FixedWires
from peval.analysis.verify.not_simulated import as_not_simulated
from peval.analysis.verify.rule_samples import ParameterSamples, Run
from peval.analysis.verify.trials import Outcome, Trial, outline_first
from peval.analysis.wording import constant, listed
from peval.core.errors import Site, at_site
from peval.core.limits import Limits
from peval.core.values import Known, Unknown
from peval.ir.interpreter import Env, read
from peval.ir.nodes import Block, Body, Call, Decision, Module, Wire
from peval.ir.walk import bodies, nested
from peval.simulation.base_simulator import LEAST_WORK, MOST_WORK, Work
from peval.simulation.meanings.steps import NotSimulated, Register

_FIRST_LABEL = 2**20
"""The first label for placeholder wires, far from any that a rule or operator holds."""
_SETUP_WORK = 16 * LEAST_WORK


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
    """The wires that the rule uses beside its operator's."""
    note: str = ""
    """The promise that the rule's circuit breaks, if that is the fault."""

    def __str__(self) -> str:
        lines = [
            f"The first rule at fault is {self.rule}, for {self.operator}: it differs from the "
            f"operator by {self.difference:.3g}, and {self.allowed:.3g} is allowed.",
            f"  reached{at_site(self.site)}: {' -> '.join(self.chain)}",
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
    """The result of checking a module's bodies, up to the first fault."""

    passed: int
    sampled: int
    """How many passed on sampled basis states, and not on one random state."""
    difference: float
    """The largest difference among the bodies that passed."""
    allowed: float
    """The difference that was allowed for that body."""
    fault: Fault | None
    unchecked: tuple[str, ...]
    outlines: Outlines
    closed_over: frozenset[Hashable]
    """The wires that rules use beside their operators'."""


def _specialisations(module: Module) -> list[tuple[Body, Decision]]:
    found = bodies(module.main.code)
    return [(body, body.decision) for body in found if body.decision and not _is_only_error(body)]


def _is_only_error(body: Body) -> bool:
    """Whether a body exists only to carry the declared error of one that was inlined."""
    assert body.decision is not None
    return body.decision.kind.name == "GlobalPhase" and body.name != "GlobalPhase"


def _title(body: Body) -> str:
    return f"{body.decision.kind.name} ({body.decision.rule})" if body.decision else body.name


class RuleChecker:
    """Checks the bodies of one module, at the run-time parameters that `runs` give them.

    `tapes` gives the original circuits, or their beginnings, which say how fixed wires are
    prepared. Recording can take seconds, so it is only called if a rule has such wires.
    """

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
        self._work = Work(2 * MOST_WORK, reason="the other rules used up the work that is allowed")
        self._samples = ParameterSamples(runs, limits, self._random)
        self._fixed_wires = FixedWires(module, tapes)
        self._outlines = Outlines(limits)
        self._first_wires = _first_wires(module)

    def check_all(self) -> RuleChecks:
        passed, sampled, worst = 0, 0, (0.0, self._tolerance)
        skipped: defaultdict[tuple[str, str], int] = defaultdict(int)
        fault, rules = None, _specialisations(self._module)
        for body, decision in rules:
            try:
                outcome = self._check(body, decision)
            except NotSimulated as reason:
                skipped[_title(body), str(reason)] += 1
                continue
            if not outcome.is_right:
                fault = self._fault(body, decision, outcome)
                break
            passed, sampled = passed + 1, sampled + outcome.is_sampled
            worst = max(worst, (outcome.difference, outcome.allowed))
        unchecked = tuple(
            f"{title}{f', in {count:,} specialisations' if count > 1 else ''}: {reason}"
            for (title, reason), count in skipped.items()
        )
        fixed = frozenset(w for body, _ in rules for w in self._fixed_wires.closed_over(body))
        return RuleChecks(passed, sampled, *worst, fault, unchecked, self._outlines, fixed)

    def _check(self, body: Body, decision: Decision) -> Outcome:
        """The worst outcome over the body's sampled parameters."""
        outcomes = []
        for params in self._samples.of(body):
            outcomes.append(self._compare(body, decision, params))
            if not outcomes[-1].is_right:
                return outcomes[-1]
        stands_alone = not self._fixed_wires.closed_over(body)
        if stands_alone and all(outcome.is_all_compared for outcome in outcomes):
            self._outlines.verified.add(body)
        return max(outcomes)

    def _fault(self, body: Body, decision: Decision, outcome: Outcome) -> Fault:
        path = _path(self._module.main, body, set())
        values = (constant(v) if isinstance(v, Known) else "?" for v in decision.values)
        params = listed(itertools.islice(values, decision.kind.num_params), 4)
        operator = decision.kind.name + (f"({params})" if params else "")
        chain = tuple(_title(call.body) for call in path)
        fixed = self._fixed_wires.closed_over(body)
        difference, allowed, note = outcome.difference, outcome.allowed, outcome.note
        return Fault(operator, decision.rule, path[0].site, chain, difference, allowed, fixed, note)

    def _compare(self, body: Body, decision: Decision, params: tuple[Known, ...]) -> Outcome:
        work = Work(within=self._work)
        work.spend(_SETUP_WORK)
        fixed = self._fixed_wires.closed_over(body)
        call = Call(body, params, self._wires(body, fixed))
        values, labels = operands(call)
        with as_not_simulated("it cannot be simulated"):
            op = decision.kind.build([value.concrete() for value in values], labels)
            borrowed = call.wires[len(call.wires) - body.borrowed :]
            trial = Trial(op, (*labels, *borrowed), fixed, self._fixed_wires, self._random, work)

            def attempt(is_outline: bool) -> Outcome:
                circuit = self._outlines.circuit(Block((), [call]), (), work, is_outline)
                return trial.run(circuit, self._tolerance)

            return outline_first(attempt)

    def _wires(self, body: Body, fixed: Register) -> tuple[Wire, ...]:
        """The wires to check a body on: a real call's if possible, as an operator may hold them."""
        taken: set[Hashable] = set()
        with suppress(NotSimulated), as_not_simulated("its fixed wires cannot be simulated"):
            taken.update(w for cluster in self._fixed_wires.state(fixed) for w in cluster.wires)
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
            if isinstance(call, Call) and call.body not in found:
                wires = found[call.body] = read(env, call.wires)
                callee_env: Env = dict(zip(call.body.wires, wires, strict=True))
                pending.append((call.body.as_block(), callee_env))
    return found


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
