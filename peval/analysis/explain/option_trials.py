"""Finds the options that would lower a program's cost, by specialising it again with them.

The work of the trials is bounded by what they make, and never by time, so the advice is repeatable.
"""

import math
import warnings
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any, NamedTuple

from peval.analysis.explain.explanation import OptionSaving, Totals, joined
from peval.analysis.non_clifford import non_clifford_bounds
from peval.analysis.resources import resources_of
from peval.analysis.wording import counted
from peval.capture.directives import Directive, directive_p, directives_in
from peval.core.errors import PevalError
from peval.counting.gates import Count, GateCounter
from peval.decomposition.expander import RetraceCounts
from peval.ir.nodes import Block, Gate, Instruction, Module, Wrapped
from peval.ir.walk import bodies, nested, reachable, rewrite_blocks
from peval.operators.options import Options
from peval.pipeline.compilation import Compilation
from peval.pipeline.pass_runner import TO_RESIDUAL, new_context, run_passes
from peval.session import session

OPTIMIZE = "optimize=True"
WORK_WIRES = "num_work_wires=None"
MEASURE = '"MidMeasure" in the gate set'
ZERO = "qubits_initially_zero=True"

_MEASUREMENT = "MidMeasureMP"
_KEYWORDS: dict[str, Callable[[Options], dict[str, Any] | bool]] = {
    OPTIMIZE: lambda o: not o.optimize and {"optimize": True},
    WORK_WIRES: lambda o: (
        o.num_work_wires is not None and not o.minimize_work_wires and {"num_work_wires": None}
    ),
    MEASURE: lambda o: (
        o.gate_set is not None
        and _MEASUREMENT not in o.gate_set
        and {"gate_set": {**o.gate_set, _MEASUREMENT: 1.0}}
    ),
    ZERO: lambda o: (
        not o.qubits_initially_zero and o.epsilon is None and {"qubits_initially_zero": True}
    ),
}
"""For each change, the keywords that make it, or false for options that it does not apply to."""

# A unit of work is one instruction made, which takes about 0.1 ms.
_MOST_WORK_FOR_ONE = 150_000
_MOST_WORK_FOR_ALL = 80_000
_WORK_OF_RETRACE, _WORK_OF_HIT = 15, 3

# Only for ranking the trials. The advice gives the real counts.
_T_PER_TOFFOLI, _T_PER_ROTATION, _T_PER_UNPRICED = 4, 50, 100
_LARGE_ARGUMENT = 1000

_Changes = frozenset[str]


class _Outcome(NamedTuple):
    totals: Totals
    t_gates: Any
    """The T gates that it would take in the end, roughly."""
    measurements: Count
    work: int


def option_advice(compilation: Compilation) -> tuple[tuple[OptionSaving, ...], tuple[str, ...]]:
    """The changes of options that save something, best first, and notes on what was not tried."""
    with warnings.catch_warnings(action="ignore"):  # These programs will not run.
        trials = _Trials(compilation)
        trials.run()
    return trials.savings(), (*_on_epsilon(compilation, trials.base.totals), *trials.notes())


class _Trials:
    def __init__(self, compilation: Compilation) -> None:
        self._captured = compilation.captured
        options = _decompositions(self._captured)
        self._possible = frozenset(c for c in _KEYWORDS if any(map(_KEYWORDS[c], options)))
        self.base = self._outcome(compilation.module, compilation.counts)
        self._outcomes: dict[_Changes, _Outcome] = {}
        self._failures: dict[_Changes, str] = {}
        self._skipped: list[_Changes] = []
        self._work: list[int] = []

    def run(self) -> None:
        """Try all the changes together, and then fewer, in the order that tells the most."""
        if self.base.totals.gates == 0 or self.base.t_gates == math.inf:
            return
        useful = together = self._possible - {ZERO}
        self._try(together)
        if (outcome := self._outcomes.get(together)) is not None:
            useful = together - self._unused(outcome) if self._saves(outcome) else frozenset()
            self._try(useful)
            if useful in self._skipped:  # Its circuit has no trace of the other changes.
                self._skipped.remove(useful)
                self._outcomes[useful] = self._outcomes.pop(together)
        needed = self._possible & {OPTIMIZE}
        if ZERO in self._possible:
            self._try((needed if together in self._failures else useful | needed) | {ZERO})
        self._try(useful - {OPTIMIZE})
        for change in reversed(_ordered(useful)):  # With no wires, `optimize` can be the slowest.
            self._try(frozenset({change}))
        if together in self._failures:
            for change in _ordered(together):
                self._try(together - {change})

    def _try(self, changes: _Changes) -> None:
        if not changes or changes in (*self._outcomes, *self._failures, *self._skipped):
            return
        expected = sum(self._work) + max([self.base.work, *self._work])
        if expected > (_MOST_WORK_FOR_ALL if self._work else _MOST_WORK_FOR_ONE):
            self._skipped.append(changes)
            return
        try:
            module = _with_changes(self._captured, changes)
            context = new_context(directives_in(module)[0].options)
            with session():
                module = run_passes(module, context, TO_RESIDUAL)
            self._outcomes[changes] = self._outcome(module, context.decomposition.counts)
        except Exception as error:  # The user's rules run again, and may raise anything.
            self._failures[changes] = (
                error.message if isinstance(error, PevalError) else repr(error)
            )
        self._work.append(self._outcomes.get(changes, self.base).work)

    def _outcome(self, module: Module, runs: RetraceCounts) -> _Outcome:
        counts = GateCounter().program(module)
        resources, left = resources_of(module, counts), non_clifford_bounds(module, counts)[1]
        totals = Totals(
            t_count=resources.t_count,
            toffoli_equivalents=resources.toffoli_equivalents,
            rotation_count=resources.rotation_count,
            gates=sum(n for name, n in resources.gates.items() if name != "GlobalPhase"),
            qubits=resources.qubits,
        )
        t_gates = totals.t_count + _T_PER_TOFFOLI * totals.toffoli_equivalents
        t_gates += _T_PER_ROTATION * sum(left.rotations.values())
        t_gates += _T_PER_UNPRICED * sum(left.others.values())
        work = sum(1 for _ in reachable(module.main.code))
        work += _WORK_OF_RETRACE * runs.retraces + _WORK_OF_HIT * runs.hits
        # An operator that holds a Hamiltonian is slow to rebuild, however little it becomes.
        written = (step for step in nested(self._captured.main.code) if type(step) is Gate)
        work += sum(len(gate.params) * len(gate.wires) for gate in written)
        return _Outcome(totals, _comparable(t_gates), left.measurements, work)

    def _unused(self, outcome: _Outcome) -> set[str]:
        """The changes that left no trace in the circuit."""
        is_wider = outcome.totals.qubits > self.base.totals.qubits
        measures = outcome.measurements != self.base.measurements
        return {c for c, is_used in ((WORK_WIRES, is_wider), (MEASURE, measures)) if not is_used}

    def _saves(self, outcome: _Outcome) -> bool:
        return _cost(outcome) < _cost(self.base)

    def savings(self) -> tuple[OptionSaving, ...]:
        """Each trial that beats the program, and every trial with only some of its changes."""
        outcomes = {frozenset[str](): self.base, **self._outcomes}
        # Clifford gates only count if nothing saves a T gate.
        width = 1 if any(o.t_gates < self.base.t_gates for o in outcomes.values()) else 2
        costs = {changes: _cost(outcome)[:width] for changes, outcome in outcomes.items()}
        kept = [
            changes
            for changes in self._outcomes
            if all(costs[changes] < costs[fewer] for fewer in costs if fewer < changes)
        ]
        kept.sort(key=lambda changes: (ZERO in changes, costs[changes]))
        caveat = "It holds only for a run from the zero state, and not for a subroutine."
        return tuple(
            OptionSaving(
                _ordered(changes),
                self.base.totals,
                outcomes[changes].totals,
                caveat if ZERO in changes else "",
            )
            for changes in kept
        )

    def notes(self) -> list[str]:
        notes = [
            f"With {joined(_ordered(changes))}, the program does not compile: {reason}"
            for changes, reason in list(self._failures.items())[:1]
        ]
        if self._skipped and not self._work:
            untried = joined(_ordered(self._possible))
            notes.append(f"Not tried, as the program is large: {untried}.")
        elif self._skipped:
            parts = [ZERO if ZERO in c else "some of these options alone" for c in self._skipped]
            untried = ", and ".join(dict.fromkeys(parts))
            notes.append(f"Not tried, as that would take long: {untried}.")
        if self._possible and self.base.t_gates == math.inf:
            untried = joined(_ordered(self._possible))
            notes.append(f"Not tried, as the counts have no bound to compare: {untried}.")
        return notes


def _cost(outcome: _Outcome) -> tuple[Any, ...]:
    return outcome.t_gates, _comparable(outcome.totals.gates)


def _comparable(count: Count) -> int | float:
    """A count as a number, with each argument that it depends on taken to be large."""
    if not isinstance(count, int):
        count = count.subs(dict.fromkeys(count.free_symbols, _LARGE_ARGUMENT))
    return int(count) if isinstance(count, int) or count.is_Rational else math.inf


def _ordered(changes: Iterable[str]) -> tuple[str, ...]:
    return tuple(sorted(changes, key=list(_KEYWORDS).index))


def _decompositions(module: Module) -> list[Options]:
    return [directive.options for directive in directives_in(module) if not directive.transform]


def _with_changes(captured: Module, changes: _Changes) -> Module:
    """The module with each decomposition changed, and with no rule library and no workers."""
    changed: dict[Directive, Directive] = {}

    def step(instruction: Instruction) -> Instruction:
        if type(instruction) is not Wrapped or instruction.primitive is not directive_p:
            return instruction
        directive = instruction.params["directive"]
        if directive.transform:
            return instruction
        if directive not in changed:
            keywords = {**directive.keywords, "cache": False, "executor": None}
            for change in changes:
                made = _KEYWORDS[change](directive.options)
                keywords |= made if isinstance(made, dict) else {}
            changed[directive] = replace(directive, keywords=keywords)
        return replace(instruction, params={**instruction.params, "directive": changed[directive]})

    def rewrite(block: Block) -> Block:
        return replace(block, code=list(map(step, block.code)))

    return rewrite_blocks(captured, rewrite)


def _on_epsilon(compilation: Compilation, totals: Totals) -> list[str]:
    if any(options.epsilon is not None for options in _decompositions(compilation.captured)):
        return []
    decisions = (body.decision for body in bodies(compilation.module.main.code))
    if any(decision and decision.rule == "clifford_t" for decision in decisions):
        return [
            "epsilon= in place of clifford_t bounds the error of the whole program, and lets "
            "equal angles share their synthesis."
        ]
    if totals.rotation_count:
        return [
            f"T counts leave out {counted(totals.rotation_count, 'rotation')}. If the angles are "
            "known, epsilon= in place of the gate set gives Clifford+T within that total error."
        ]
    return []
