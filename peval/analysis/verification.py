"""Simulating a specialised program beside the function that it came from."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import jax
import numpy as np
import pennylane as qml

from peval.analysis.distance import distance, probability
from peval.analysis.execution import Execution
from peval.analysis.resources import count_resources
from peval.analysis.rule_checks import (
    Fault,
    RuleChecks,
    as_not_simulated,
    check_rules,
    error_allowance,
)
from peval.analysis.wording import counted, listed, printable
from peval.core.evaluator import Evaluator
from peval.core.limits import Limits
from peval.core.values import Known
from peval.frontend.compilation import Compilation, flat_arguments
from peval.frontend.original import (
    MOST_OPERATORS,
    Original,
    plain_pennylane,
    record_circuit,
    record_workflow,
)
from peval.frontend.repairs import session
from peval.frontend.simulation import NotSimulated, Simulation, check_size, is_outcome
from peval.frontend.tapes import to_tape
from peval.ir.demand import Demand
from peval.ir.interpreter import Interpreter
from peval.ir.nodes import Block, Gate, Kernel, Module, Wrapped
from peval.ir.walk import nested, reachable

_TOLERANCE = 1e-7
"""For rounding. PennyLane's rules for a matrix lose half of a float64's digits."""
_SINGLE_TOLERANCE = 1e-4
_MOST_UNCHECKED = 10


@dataclass(frozen=True, repr=False)
class Verification:
    """What `Program.verify` found. It is true only if it passed.

    One that neither passed nor failed is incomplete, and `unchecked` says what is missing.
    """

    passed: bool
    failed: bool
    whole: bool
    """Whether the whole program was simulated. If not, each specialised rule was, alone."""
    difference: float
    allowed: float
    """The error that the rules declared, and a little for rounding."""
    summary: str
    fault: Fault | None = None
    unchecked: tuple[str, ...] = ()

    def __bool__(self) -> bool:
        return self.passed

    def __str__(self) -> str:
        verdict = "Passed" if self.passed else "Failed" if self.failed else "Incomplete"
        lines = [f"{verdict}: {self.summary}", *([str(self.fault)] if self.fault else [])]
        if self.unchecked:
            lines += ["Not checked:", *(f"  {item}" for item in self.unchecked[:_MOST_UNCHECKED])]
        if len(self.unchecked) > _MOST_UNCHECKED:
            lines.append(f"  and {len(self.unchecked) - _MOST_UNCHECKED:,} more")
        return "\n".join(map(printable, "\n".join(lines).split("\n")))

    __repr__ = __str__


def verify(compilation: Compilation, args: Sequence[Any]) -> Verification:
    with plain_pennylane():
        comparison = _Comparison(compilation, flat_arguments(compilation.module, args))
        try:
            whole = comparison.whole()
        except NotSimulated as reason:
            return comparison.rule_by_rule(str(reason))
        return whole if whole else comparison.blamed(whole)


class _Mismatch(BaseException):
    def __init__(self, verification: Verification) -> None:
        self.verification = verification


def _outcome(sentence: str, difference: float, allowed: float) -> Verification:
    passed = difference <= allowed  # NaN does not pass.
    summary = f"{sentence} by {difference:.3g}, and {allowed:.3g} is allowed."
    return Verification(passed, not passed, True, difference, allowed, summary)


def _unlike(sentence: str) -> _Mismatch:
    return _Mismatch(Verification(False, True, True, float("inf"), 0.0, sentence))


class _Comparison:
    def __init__(self, compilation: Compilation, arguments: list[Known]) -> None:
        self._compilation = compilation
        self._module = compilation.module
        self._arguments = arguments
        self._limits = compilation.options.limits
        captured = list(nested(compilation.captured.main.code))
        self._kernels = [i for i in nested(self._module.main.code) if isinstance(i, Kernel)]
        self._is_workflow = not isinstance(compilation.subject.function, qml.QNode) and (
            not self._kernels or any(isinstance(i, Kernel) for i in captured)
        )
        stages = [i.params.get("stage") for i in captured if isinstance(i, Wrapped)]
        # Some of PennyLane's optimisations, which the user may put first, drop the global phase.
        self._keeps_phase = not any(stage and stage.transform for stage in stages)
        params = [value for i in captured if isinstance(i, Gate) for value in i.params]
        is_single = any(
            str(v.aval.dtype) in ("float32", "complex64") for v in (*params, *arguments)
        )
        self._tolerance = _SINGLE_TOLERANCE if is_single else _TOLERANCE
        self._original = Original()
        self._runs: list[Verification] = []

    def whole(self) -> Verification:
        code = list(nested(self._module.main.code))
        if any(isinstance(instruction, Wrapped) for instruction in code):
            raise NotSimulated("it takes a derivative")
        for kernel in self._kernels:
            gates = sum(count_resources(Module(kernel.name, kernel.block)).gates.values())
            check_size(len(_fixed_labels(kernel)), gates if isinstance(gates, int) else 0)
        self._original = self._record(runs=True)
        if not self._original.is_whole:
            raise NotSimulated(f"the original has more than {MOST_OPERATORS:,} operators")
        try:
            with as_not_simulated("it cannot be simulated"):
                values = [argument.value for argument in self._arguments]
                results = Execution(self._run_kernel).run(self._module.main, values)
                if len(self._runs) < len(self._original.tapes):
                    raise _unlike("the original runs more QNodes than the specialised program.")
                classical = self._compare_results(results) if self._is_workflow else None
        except _Mismatch as mismatch:
            return mismatch.verification
        if classical is not None and not (classical and self._runs):
            return classical
        worst = max(self._runs, key=lambda run: run.difference)
        if len(self._runs) == 1:
            return worst
        return replace(worst, summary=f"in the worst of {len(self._runs):,} runs, {worst.summary}")

    def blamed(self, whole: Verification) -> Verification:
        """A failure, with the first rule that is wrong alone."""
        tapes = self._original.tapes[len(self._runs) :]
        checks = self._check_rules(lambda: tapes[0] if tapes else None)
        if checks.fault:
            return replace(whole, fault=checks.fault)
        among = " among those that could be checked" if checks.unchecked else ""
        summary = (
            f"{whole.summary} No rule is wrong alone{among}, so check that each operator's work "
            "wires and inputs are as it expects."
        )
        return replace(whole, summary=summary, unchecked=checks.unchecked)

    def rule_by_rule(self, reason: str) -> Verification:
        checks = self._check_rules(self._only_tape)
        summary = f"the program was not simulated as a whole, because {reason}."
        if fault := checks.fault:
            return Verification(False, True, False, fault.difference, fault.allowed, summary, fault)
        if checks.passed:
            phase = ", up to a global phase" if checks.ignores_phase else ""
            summary += (
                f" Checked alone, {counted(checks.passed, 'specialised rule')} passed{phase}; the "
                f"largest difference is {checks.difference:.3g}, where {checks.allowed:.3g} is "
                "allowed."
            )
        unchecked = checks.unchecked or (() if checks.passed else ("anything: no rule is used",))
        passed = not unchecked
        difference, allowed = checks.difference, checks.allowed
        return Verification(passed, False, False, difference, allowed, summary, None, unchecked)

    def _only_tape(self) -> Any:
        if len(self._kernels) == 1:
            with suppress(NotSimulated):
                return next(iter(self._original.tapes or self._record(runs=False).tapes), None)
        return None

    def _check_rules(self, tape: Callable[[], Any]) -> RuleChecks:
        return check_rules(self._module, self._arguments, tape, self._limits, self._tolerance)

    def _record(self, runs: bool) -> Original:
        def attempt(as_array: Callable[[Known], Any]) -> Original:
            subject = self._compilation.subject
            given = iter(self._module.in_tree.unflatten(map(as_array, self._arguments)))
            args = [a if i in subject.static else next(given) for i, a in enumerate(subject.args)]
            if self._is_workflow:
                return record_workflow(subject.function, args, runs)
            return record_circuit(subject.function, args)

        # numpy's numbers can be wires, and only JAX's arrays have `.at`.
        with as_not_simulated("the original does not run without capture"):
            try:
                return attempt(Known.concrete)
            except (AttributeError, TypeError):
                return attempt(lambda known: jax.numpy.asarray(known.concrete()))

    def _run_kernel(self, block: Block, arguments: Sequence[Known]) -> Sequence[Any]:
        """Compare one run of a QNode with the original's, and go on with the original's results."""
        (kernel,), position = block.code, len(self._runs)
        assert isinstance(kernel, Kernel)
        if position >= len(self._original.tapes):
            raise _unlike("the specialised program runs more QNodes than the original.")
        with session():
            tape = to_tape(block, arguments, self._limits)
        declared = count_resources(_with_arguments(kernel, block, arguments)).error_bound
        outcome = self._compare_tapes(self._original.tapes[position], tape, declared)
        if not outcome:
            raise _Mismatch(outcome)
        self._runs.append(outcome)
        if not self._is_workflow:
            return [np.zeros(()) for _ in kernel.outputs]
        results = jax.tree.leaves(self._original.results[position])
        if [np.shape(result) for result in results] != [v.aval.shape for v in kernel.outputs]:
            raise NotSimulated(f"default.qubit gives the results of {kernel.name} in another form")
        return [np.asarray(r, v.aval.dtype) for r, v in zip(results, kernel.outputs, strict=True)]

    def _compare_tapes(self, original: Any, residual: Any, declared: Any) -> Verification:
        allowance = error_allowance(declared)
        ours, theirs = residual.measurements, original.measurements
        if len(ours) != len(theirs) or not all(map(_same_measurement, theirs, ours)):
            texts = [listed(map(str, measurements), 4) for measurements in (theirs, ours)]
            raise _unlike(f"the original measures {texts[0]}, and the result {texts[1]}.")
        labels = dict.fromkeys(w for t in (original, residual) for op in t for w in op.wires)
        wires = [label for label in labels if not isinstance(label, qml.wires.DynamicWire)]
        check_size(len(wires), len(residual.operations))
        ends, with_phase = [], self._keeps_phase
        for tape in (original, residual):
            reported = jax.tree.leaves([m.mv for m in tape.measurements], is_leaf=is_outcome)
            simulation = Simulation(wires).run(tape.operations, reported)
            ends.append(simulation.states(reported))
            with_phase &= simulation.has_phase
        weight = probability(ends[0])  # It is below 1 after postselection.
        if not weight > self._tolerance:
            raise NotSimulated("the original's state is zero or not a number")
        subject = "the final state" if with_phase else "up to a global phase, the final state"
        sentence = f"{subject} of {counted(len(wires), 'wire')} differs from the original's"
        difference = distance(ends[0], ends[1], with_phase) / weight
        return _outcome(sentence, difference, error_allowance(allowance / weight) + self._tolerance)

    def _compare_results(self, results: Sequence[Any]) -> Verification:
        wanted = jax.tree.leaves(self._original.returned)
        if [np.shape(leaf) for leaf in wanted] != [np.shape(leaf) for leaf in results]:
            raise _unlike("the results do not have the shapes of the original's.")
        gaps = [0.0]
        for one, other in zip(wanted, results, strict=True):
            a, b = (np.asarray(leaf).astype(complex).reshape(-1) for leaf in (one, other))
            differs = (a != b) & ~(np.isnan(a) & np.isnan(b))
            gaps += list(abs(a[differs] - b[differs]) / np.maximum(abs(a[differs]), 1))
        return _outcome(
            "the result differs from the original's", float(np.max(gaps)), self._tolerance
        )


def _fixed_labels(kernel: Kernel) -> set[Any]:
    used = {wire for i in reachable(kernel.block.code) for wire in getattr(i, "wires", ())}
    return used.intersection(kernel.labels)


def _with_arguments(kernel: Kernel, block: Block, arguments: Sequence[Known]) -> Module:
    """One run of a kernel, whose loops then have known lengths."""
    limits = Limits()
    interpreter = Interpreter(Evaluator(limits), Demand(limits))
    return Module(kernel.name, replace(interpreter.nest(block, arguments, {}), inputs=()))


def _same_measurement(one: Any, other: Any) -> bool:
    if type(one) is not type(other):
        return False
    if one.mv is not None or other.mv is not None:  # The simulation compares the outcomes.
        return one.mv is not None and other.mv is not None
    return bool(qml.equal(one, other, check_interface=False, check_trainability=False))
