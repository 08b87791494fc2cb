"""Compares a specialised program with the user's function by simulation, as a whole and by rule.

The result is a `Verification`. A rule that cannot be checked makes it incomplete, never passed.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import jax
import numpy as np
import pennylane as qml

from peval.analysis.resources import count_resources
from peval.analysis.verify.circuit_steps import with_arguments
from peval.analysis.verify.classical import ClassicalInterpreter
from peval.analysis.verify.distance import distance, probability
from peval.analysis.verify.not_simulated import as_not_simulated, error_allowance
from peval.analysis.verify.original_run import (
    MOST_OPERATORS,
    Original,
    plain_pennylane,
    record_circuit,
    record_workflow,
)
from peval.analysis.verify.rule_checks import Fault, RuleChecker, RuleChecks
from peval.analysis.verify.rule_samples import Run
from peval.analysis.verify.trials import Outcome, misused_and
from peval.analysis.verify.wide_programs import compare_wide
from peval.analysis.verify.without_transforms import recompile_without, transform_of
from peval.analysis.wording import counted, listed, printable
from peval.backends.tape import to_tape
from peval.capture.transforms import can_run_early, transform_name
from peval.core.errors import PevalError
from peval.core.values import Known
from peval.ir.footprints import Footprints
from peval.ir.nodes import Block, Gate, Kernel, Module, Wrapped
from peval.ir.sizes import fewest_steps
from peval.ir.walk import nested
from peval.pipeline.compilation import Compilation, flat_arguments, optimized_up_to
from peval.pipeline.subjects import declared_wires
from peval.session import session
from peval.simulation.meanings import circuit_meaning, is_outcome
from peval.simulation.meanings.arithmetic import MISUSED_AND
from peval.simulation.meanings.steps import NotSimulated, wires_of
from peval.simulation.state_vector import MOST_WIRES, Simulation, check_size

_TOLERANCE = 1e-7
"""For rounding. PennyLane's rules for a matrix lose half of a float64's digits."""
_SINGLE_TOLERANCE = 1e-4
_MOST_UNCHECKED = 10
_MOST_SUSPECTS = 4
"""Optimisations that are left out in turn to explain a failure."""
_MOST_RUNS = 16
"""Runs of QNodes that the rules' parameters are taken from."""


@dataclass(frozen=True, repr=False)
class Verification:
    """What `Program.verify` found. It is true only if it passed.

    One that neither passed nor failed is incomplete, and `unchecked` says what is missing.
    """

    passed: bool
    failed: bool
    whole: bool
    """Whether the whole program was simulated. Each specialised rule is also checked alone."""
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
    """Verify a compilation at these run-time arguments."""
    with plain_pennylane():
        comparison = _Comparison(compilation, flat_arguments(compilation.module, args))
        try:
            whole = comparison.whole()
        except NotSimulated as reason:
            return comparison.rule_by_rule(str(reason))
        return comparison.confirmed(whole) if whole else comparison.blamed(whole)


class _Mismatch(BaseException):
    def __init__(self, verification: Verification) -> None:
        self.verification = verification


def _verdict(sentence: str, difference: float, allowed: float) -> Verification:
    passed = difference <= allowed  # NaN does not pass.
    summary = f"{sentence} by {difference:.3g}, and {allowed:.3g} is allowed."
    return Verification(passed, not passed, True, difference, allowed, summary)


def _mismatch(sentence: str) -> _Mismatch:
    return _Mismatch(Verification(False, True, True, float("inf"), 0.0, sentence))


def _rules_summary(checks: RuleChecks) -> str:
    if not checks.passed:
        return ""
    how = f", {checks.sampled:,} on sampled basis states" if checks.sampled else ""
    return (
        f" Checked alone, {counted(checks.passed, 'specialised rule')} passed{how}; the largest "
        f"difference is {checks.difference:.3g}, where {checks.allowed:.3g} is allowed."
    )


class _Comparison:
    def __init__(self, compilation: Compilation, arguments: list[Known]) -> None:
        self._compilation = compilation
        self._module = compilation.module
        self._arguments = arguments
        self._limits = compilation.options.limits
        captured = list(nested(compilation.captured.main.code))
        self._kernels = [i for i in nested(self._module.main.code) if isinstance(i, Kernel)]
        is_circuit = self._kernels or any(isinstance(i, Gate) for i in captured)
        function = compilation.subject.function
        has_own_device = isinstance(function, qml.QNode) or declared_wires(function)
        self._is_workflow = not has_own_device and (
            not is_circuit or any(isinstance(i, Kernel) for i in captured)
        )
        transforms = [i for i in captured if isinstance(i, Wrapped) and transform_of(i)]
        self._optimisations = [i for i in transforms if can_run_early(transform_of(i))]
        # The original runs any other transform too, and it may drop the global phase.
        self._keeps_phase = len(transforms) == len(self._optimisations)
        directives = [i.params.get("directive") for i in captured if isinstance(i, Wrapped)]
        self._assumes_zero = any(d and d.options.qubits_initially_zero for d in directives)
        params = [value for i in captured if isinstance(i, Gate) for value in i.params]
        dtypes = {str(value.aval.dtype) for value in (*params, *arguments)}
        self._tolerance = _SINGLE_TOLERANCE if dtypes & {"float32", "complex64"} else _TOLERANCE
        self._original = Original()
        self._runs: list[Verification] = []
        self._kernel_runs: list[Run] = []
        self._broken: str | None = None
        self._is_ambiguous = False
        """Whether the original may have other right results than the one that was simulated."""

    @cached_property
    def _unoptimized(self) -> Module:
        return optimized_up_to(self._compilation, "specialize")

    def whole(self) -> Verification:
        code = list(nested(self._module.main.code))
        if any(isinstance(instruction, Wrapped) for instruction in code):
            raise NotSimulated("it takes a derivative")
        for kernel in self._kernels:
            gates = sum(count_resources(Module(kernel.name, kernel.block)).gates.values())
            fewest = gates if isinstance(gates, int) else fewest_steps(kernel.block.code)
            check_size(len(_fixed_labels(kernel)), fewest)
        self._original = self._record(runs=True)
        if not self._original.is_whole:
            raise NotSimulated(f"the original has more than {MOST_OPERATORS:,} operators")
        try:
            with as_not_simulated("it cannot be simulated"):
                if not (self._kernels or self._is_workflow):  # No gate is left of a function.
                    return self._compare_run(self._module.main, self._arguments)
                values = [argument.value for argument in self._arguments]
                results = ClassicalInterpreter(self._run_kernel).run(self._module.main, values)
                if len(self._runs) < len(self._original.tapes):
                    raise _mismatch("the original runs more QNodes than the specialised program.")
                classical = self._compare_results(results) if self._is_workflow else None
        except _Mismatch as mismatch:
            return mismatch.verification
        if classical is not None and not (classical and self._runs):
            return classical
        worst = max(self._runs, key=lambda run: run.difference)
        if len(self._runs) == 1:
            return worst
        return replace(worst, summary=f"in the worst of {len(self._runs):,} runs, {worst.summary}")

    def confirmed(self, whole: Verification) -> Verification:
        """The verdict after the whole program passed, which needs each rule to pass alone too."""
        checks = self._check_rules()
        summary = whole.summary + _rules_summary(checks)
        if fault := checks.fault:
            summary = f"a rule is wrong alone, although {whole.summary}"
            return Verification(False, True, True, fault.difference, fault.allowed, summary, fault)
        unchecked = checks.unchecked
        return replace(whole, passed=not unchecked, summary=summary, unchecked=unchecked)

    def blamed(self, whole: Verification) -> Verification:
        """The verdict after the whole program failed, with the rule or transform at fault."""
        checks = self._check_rules()
        if fault := checks.fault or self._transform_at_fault(whole):
            return replace(whole, fault=fault)
        if self._is_ambiguous:
            reason = "the manual of a state preparation or a QROM in it leaves its result open"
            return self.rule_by_rule(reason, checks)
        if name := self._pass_at_fault():
            summary = f"{whole.summary} It is right until the pass {name} of optimize=True."
            return replace(whole, summary=summary, unchecked=checks.unchecked)
        return self._unexplained(whole, checks)

    def _unexplained(self, whole: Verification, checks: RuleChecks) -> Verification:
        among = " among those that could be checked" if checks.unchecked else ""
        summary = (
            f"{whole.summary} No rule is wrong alone{among}, so check that each operator's work "
            "wires and inputs are as it expects."
        )
        if self._broken:
            summary += f" In the original, {self._broken}."
        return replace(whole, summary=summary, unchecked=checks.unchecked)

    def rule_by_rule(self, reason: str, checks: RuleChecks | None = None) -> Verification:
        checks = checks or self._check_rules()
        summary = f"the program was not simulated as a whole, because {reason}."
        if fault := checks.fault:
            return Verification(False, True, False, fault.difference, fault.allowed, summary, fault)
        summary += _rules_summary(checks)
        worst, wide = (checks.difference, checks.allowed), self._compare_wide(checks)
        if wide:
            start = "sampled basis states" if wide.is_sampled else "the zero state"
            if not wide.is_right:
                sentence = f"run from {start}, the program differs from the original"
                outcome = _verdict(sentence, wide.difference, wide.allowed)
                return replace(self._unexplained(outcome, checks), whole=False)
            summary += f" Run from {start}, the program matches the original."
        elif self._compilation.optimized_by:
            summary += " What optimize did across operators was not checked."
        is_empty = not (checks.passed or wide)
        unchecked = checks.unchecked or (("anything: no rule is used",) if is_empty else ())
        return Verification(not unchecked, False, False, *worst, summary, None, unchecked)

    def _compare_wide(self, checks: RuleChecks) -> Outcome | None:
        kernels = (i for i in nested(self._unoptimized.main.code) if isinstance(i, Kernel))
        is_too_wide = any(len(_fixed_labels(kernel)) > MOST_WIRES for kernel in kernels)
        if self._is_workflow or not (is_too_wide and self._keeps_phase):
            return None
        with suppress(NotSimulated):
            original = self._record(runs=False)
            if original.is_whole:
                (tape,), main, arguments = original.tapes, self._module.main, self._arguments
                zero = bool(checks.closed_over) or self._assumes_zero
                return compare_wide(tape, main, arguments, checks.outlines, self._tolerance, zero)
        return None

    def _transform_at_fault(self, whole: Verification) -> Fault | None:
        """The first optimisation whose removal makes the program pass."""
        operator, gaps = "the gates that it transforms", (whole.difference, whole.allowed)
        for wrapped in self._optimisations[:_MOST_SUSPECTS]:
            with suppress(NotSimulated, PevalError):
                recompiled = recompile_without(self._compilation, [wrapped])
                if _Comparison(recompiled, self._arguments).whole():
                    name = transform_name(transform_of(wrapped))
                    return Fault(operator, name, wrapped.site, (name,), *gaps, ())
        return None

    def _pass_at_fault(self) -> str | None:
        """The pass of the optimiser that makes a right program wrong."""
        compilation, last = self._compilation, "specialize"
        for name in compilation.optimized_by:
            before = replace(compilation, module=optimized_up_to(compilation, last))
            with suppress(NotSimulated):
                if not _Comparison(before, self._arguments).whole():
                    break
            last = name
        return None if last == "specialize" else last

    def _tapes(self) -> Sequence[Any]:
        with suppress(NotSimulated):
            return self._original.tapes or self._record(runs=False).tapes
        return ()

    def _check_rules(self) -> RuleChecks:
        module, runs = self._module, self._kernel_runs
        below = (i for wrapped in self._optimisations for i in nested(wrapped.block.code))
        if any(isinstance(i, Wrapped) and not transform_of(i) for i in below):
            # An optimisation has inlined the rules that ran before it.
            module, runs = (
                recompile_without(self._compilation, self._optimisations, "specialize").module,
                [],
            )
        elif self._compilation.optimized_by:  # So has the optimiser.
            module, runs = self._unoptimized, []
        runs = [*runs[:_MOST_RUNS], (module.main, self._arguments)]
        return RuleChecker(module, runs, self._tapes, self._limits, self._tolerance).check_all()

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
        self._kernel_runs.append((block, arguments))
        assert isinstance(kernel, Kernel)
        if position >= len(self._original.tapes):
            raise _mismatch("the specialised program runs more QNodes than the original.")
        outcome = self._compare_run(block, arguments)
        if not outcome:
            raise _Mismatch(outcome)
        self._runs.append(outcome)
        if not self._is_workflow:
            return [np.zeros(()) for _ in kernel.outputs]
        results = jax.tree.leaves(self._original.results[position])
        if [np.shape(result) for result in results] != [v.aval.shape for v in kernel.outputs]:
            raise NotSimulated(f"default.qubit gives the results of {kernel.name} in another form")
        return [np.asarray(r, v.aval.dtype) for r, v in zip(results, kernel.outputs, strict=True)]

    def _compare_run(self, block: Block, arguments: Sequence[Known]) -> Verification:
        original = self._original.tapes[len(self._runs)]
        with session():
            residual = to_tape(block, arguments, self._limits)
        allowance = error_allowance(count_resources(with_arguments(block, arguments)).error_bound)
        ours, theirs = residual.measurements, original.measurements
        if len(ours) != len(theirs) or not all(map(_same_measurement, theirs, ours)):
            texts = [listed(map(str, measurements), 4) for measurements in (theirs, ours)]
            raise _mismatch(f"the original measures {texts[0]}, and the result {texts[1]}.")
        circuits = [circuit_meaning(tape.operations) for tape in (original, residual)]
        labels = dict.fromkeys(w for t in (original, residual) for op in t for w in op.wires)
        steps = (step for step in circuits[0] if not getattr(step, "is_work", False))
        labels.update((wire, None) for step in steps for wire in wires_of(step))
        wires = [label for label in labels if not isinstance(label, qml.wires.DynamicWire)]
        check_size(len(wires), len(residual.operations))
        finals, simulations = [], []
        for tape, circuit in zip((original, residual), circuits, strict=True):
            reported = jax.tree.leaves([m.mv for m in tape.measurements], is_leaf=is_outcome)
            simulations.append(Simulation(wires).run(circuit, reported))
            finals.append(simulations[-1].states(reported))
        wanted, found = simulations
        with_phase = self._keeps_phase and wanted.has_phase and found.has_phase
        weight = probability(finals[0])  # It is below 1 after postselection.
        if not weight > self._tolerance:
            raise NotSimulated("the original's state is zero or not a number")
        subject = "the final state" if with_phase else "up to a global phase, the final state"
        sentence = f"{subject} of {counted(len(wires), 'wire')} differs from the original's"
        difference = distance(finals[0], finals[1], with_phase) / weight
        allowed = error_allowance(allowance / weight) + self._tolerance
        allowed += 2 * (wanted.slack + found.slack)
        if difference <= allowed < misused_and(found):
            sentence, difference = f"{MISUSED_AND}. It is off", misused_and(found)
        self._is_ambiguous = (wanted.has_scratch or wanted.completes) and not wanted.broken
        self._broken = next((p.text for p in (*wanted.broken, *wanted.undocumented)), None)
        return _verdict(sentence, difference, allowed)

    def _compare_results(self, results: Sequence[Any]) -> Verification:
        wanted = jax.tree.leaves(self._original.returned)
        if [np.shape(leaf) for leaf in wanted] != [np.shape(leaf) for leaf in results]:
            raise _mismatch("the results do not have the shapes of the original's.")
        gaps = [0.0]
        for one, other in zip(wanted, results, strict=True):
            a, b = (np.asarray(leaf).astype(complex).reshape(-1) for leaf in (one, other))
            differs = (a != b) & ~(np.isnan(a) & np.isnan(b))
            gaps += list(abs(a[differs] - b[differs]) / np.maximum(abs(a[differs]), 1))
        largest = float(np.max(gaps))
        return _verdict("the result differs from the original's", largest, self._tolerance)


def _fixed_labels(kernel: Kernel) -> set[Any]:
    return set(Footprints().of(kernel).labels).intersection(kernel.labels)


def _same_measurement(one: Any, other: Any) -> bool:
    if type(one) is not type(other):
        return False
    if one.mv is not None or other.mv is not None:  # The simulation compares the outcomes.
        return one.mv is not None and other.mv is not None
    return bool(qml.equal(one, other, check_interface=False, check_trainability=False))
