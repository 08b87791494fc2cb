"""Decomposing with capture off: PennyLane operators go in, and PennyLane operators come out."""

import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import replace
from functools import cached_property, partial
from itertools import groupby, repeat
from operator import is_
from typing import Any

import jax
import numpy as np
import pennylane as qml
from pennylane.operation import StatePrepBase

from peval.backends.tape import to_tape
from peval.capture.directives import Directive, under_directive
from peval.capture.operator_queue import FOREIGN_OUTCOME
from peval.capture.program_start import warn_of_unknown_start
from peval.core._jax import current_trace, enable_x64
from peval.core.errors import Code, PevalError
from peval.counting.large_errors import warn_of_large_error
from peval.decomposition.requests import Allowance, Request
from peval.decomposition.routes import UserRuleError
from peval.decomposition.rule_calls import apply_rule
from peval.decomposition.rule_runs import rule_error
from peval.introspection.source_lines import user_site
from peval.ir.nodes import Block, Gate, Module, Origin
from peval.operators.kinds import split
from peval.passes import Host, PassContext
from peval.passes.specialize import PORTION
from peval.patches.install import patched
from peval.patches.registry import Patch
from peval.patches.thread_isolation import own_queues
from peval.pipeline.pass_runner import TO_RESIDUAL, new_context, run_passes
from peval.progress.stages import stage
from peval.session import session
from peval.synthesis.budget import portions_of
from peval.synthesis.stages import with_rotations_deferred

as_written = ContextVar("as_written", default=False)
"""Whether decorated functions run as if they had no decorator, as verification needs."""

_MEASUREMENTS = (qml.ops.MidMeasure, qml.ops.PauliMeasure)
_UNTOUCHED = (
    *_MEASUREMENTS,
    qml.allocation.Allocate,
    qml.allocation.Deallocate,
    qml.measurements.MeasurementProcess,
)


def run_eagerly(directive: Directive, function: Callable[[], Any]) -> Any:
    """Call a quantum function or a workflow, and decompose what it applies or runs."""
    directive, left = directive.on_own_wires, 1.0

    def decomposing(original: Callable[..., Any]) -> Callable[..., Any]:
        def call(qnode: Any, *args: Any, **kwargs: Any) -> Any:
            # How many QNodes follow is not known, so they get 1/2, 1/6, 1/12 and so on of epsilon.
            nonlocal left
            portion = left * left / (1 + left)
            left -= portion
            transform = qml.transform(on_tapes(lambda _: directive, portion))
            return original(transform(qnode), *args, **kwargs)

        return call

    with (
        own_queues(),
        patched(Patch.QNODE, decomposing),
        qml.queuing.AnnotatedQueue() as queue,
    ):
        result = function()
    if queue.queue:
        warn_of_unknown_start([directive])
    decomposed = decompose_operators(directive, queue.queue, left)
    for op in _with_wires_of(queue.queue, decomposed, directive):
        qml.QueuingManager.append(op)
    return result


def on_tapes(
    directive_for: Callable[[Mapping[str, Any]], Directive], portion: float = 1.0
) -> Callable[..., Any]:
    """The function of a PennyLane transform, which carries out the directive for its keywords."""

    def decompose(tape: Any, /, **options: Any) -> Any:
        if as_written.get():
            return (tape,), _first
        directive = directive_for(options).on_own_wires
        operations = decompose_operators(directive, tape.operations, portion, is_tape=True)
        if not all(measurement.wires for measurement in tape.measurements):
            operations = _with_wires_of(tape.operations, operations, directive)
        is_same = len(operations) == len(tape.operations) and all(map(is_, operations, tape))
        return (tape if is_same else tape.copy(operations=operations),), _first

    decompose.directive_for = directive_for  # type: ignore[attr-defined]
    return decompose


def _with_wires_of(before: Sequence[Any], after: list[Any], directive: Directive) -> list[Any]:
    """The operators, led by a global phase on the wires that they had, if those have changed.

    A device with no wires takes its own from the gates, in order, and the optimiser removes gates.
    """
    if not directive.options.optimize:
        return after
    old, new = map(_inferred_wires, (before, after))
    if old == new[: len(old)]:
        return after
    phase = next((op for op in after if type(op) is qml.GlobalPhase and _is_constant(op)), None)
    if any(isinstance(op, qml.Snapshot) for op in after):
        phase = None
    with qml.QueuingManager.stop_recording():
        first = qml.GlobalPhase(phase.data[0] if phase else 0.0, wires=old)
    # A simulator sets the state outright only if the preparation comes first.
    prepares = bool(after) and all(isinstance(ops[0], StatePrepBase) for ops in (before, after))
    return [*after[:prepares], first, *(op for op in after[prepares:] if op is not phase)]


def _inferred_wires(ops: Sequence[Any]) -> list[Any]:
    gates = (op for op in ops if isinstance(op, qml.operation.Operator))
    labels = dict.fromkeys(wire for op in gates for wire in op.wires)
    wires = [wire for wire in labels if not isinstance(wire, qml.wires.DynamicWire)]
    return list(range(len(wires))) if set(wires) == set(range(len(wires))) else wires


def _first(results: Sequence[Any]) -> Any:
    return results[0]


def decompose_operators(
    directive: Directive, ops: Sequence[Any], portion: float, is_tape: bool = False
) -> list[Any]:
    """The operators in the gate set, within a `portion` of epsilon. Tracked values stay so."""
    if any(type(op).__module__.startswith("catalyst.") for op in ops):
        message = "peval cannot see into the control flow of Catalyst's older tracer."
        raise PevalError(Code.UNSUPPORTED, message, "Use qml.qjit(capture=True) or peval.qjit.")
    options = directive.options
    allowance = Allowance(options.num_work_wires, options.max_expansion)
    caller = current_trace(), enable_x64.value
    with stage("decomposing"), session():
        portions: Iterator[float] = repeat(portion)
        if options.epsilon and not all(map(_is_constant, ops)):
            trial = _Eager(
                directive, new_context(options, Host(), "merge_rotations"), caller, portions
            )
            list(trial.decompose(ops, allowance, is_tape))
            parts = portions_of(trial.pieces, options.epsilon * portion, trial.synthesises)
            portions = (portion * part for part in parts)
        eager = _Eager(directive, new_context(options, Host()), caller, portions)
        return list(eager.decompose(ops, allowance, is_tape))


class _Eager:
    """`caller` is the JAX trace of the code that asked, and whether it is in 64-bit mode.

    Each stretch of constant gates is compiled alone, with the next of the `portions` of epsilon.
    """

    def __init__(
        self,
        directive: Directive,
        context: PassContext,
        caller: tuple[Any, bool],
        portions: Iterator[float],
    ) -> None:
        self.pieces: list[Module] = []
        """What each stretch became."""
        self._portions = portions
        self._directive = directive
        self._context = context
        self._caller = caller
        self.synthesises = with_rotations_deferred(
            directive.options, context.decomposition
        ).defers_rotations

    @cached_property
    def _unitary(self) -> "_Eager":
        """The same, with no measurement in the gate set."""
        directive = self._directive.without_measurement
        unitary = _Eager(directive, self._context, self._caller, self._portions)
        unitary.pieces = self.pieces
        return unitary

    def decompose(
        self, ops: Sequence[Any], allowance: Allowance, is_tape: bool = False
    ) -> Iterator[Any]:
        test = partial(_is_constant, takes_marked=self.synthesises)
        for position, (is_constant, group) in enumerate(groupby(ops, test)):
            if is_constant:
                yield from self._constants(list(group), allowance, is_tape and not position)
                continue
            for op in group:
                if isinstance(op, qml.ops.Conditional):
                    yield from self._conditional(op, allowance)
                elif isinstance(op, _UNTOUCHED):
                    yield op
                else:
                    yield from self._trainable(op, allowance)

    def _conditional(self, op: Any, allowance: Allowance) -> list[Any]:
        # Under epsilon there is one attempt, as each takes a portion of it.
        first = self._unitary if self._directive.options.epsilon else self
        parts = list(first.decompose([op.base], allowance))
        if len(parts) == 1 and parts[0] is op.base:
            return [op]
        if first is self and any(isinstance(part, _MEASUREMENTS) for part in parts):
            # No device runs a conditional measurement, so a rule that measures is a last resort.
            parts = list(self._unitary.decompose([op.base], allowance))
        if any(isinstance(part, _MEASUREMENTS) for part in parts):
            message = f"{op.base.name} is conditional, and its decomposition measures."
            fix = "Add gates that it can be written in without a measurement, or use peval.qjit."
            raise PevalError(Code.UNSUPPORTED, message, fix)

        def conditional(part: Any) -> Any:
            if isinstance(part, qml.ops.Conditional):
                return qml.ops.Conditional(op.meas_val & part.meas_val, part.base)
            return part if isinstance(part, _UNTOUCHED) else qml.ops.Conditional(op.meas_val, part)

        return list(map(conditional, parts))

    def _constants(
        self, ops: Sequence[Any], allowance: Allowance, is_first: bool = False
    ) -> list[Any]:
        gates = [Gate(*split(op), Origin(op.name, None)) for op in ops]
        options = self._directive.options
        if not options.optimize and all(options.accepts(gate.kind) for gate in gates):
            return list(ops)
        (wrapped,) = under_directive(self._directive, Block((), gates), allowance)
        params = {**wrapped.params, PORTION: next(self._portions)}
        module = Module("tape", Block((), [replace(wrapped, params=params)]))
        try:
            module = run_passes(
                module, replace(self._context, host=Host(starts_in_zero=is_first)), TO_RESIDUAL
            )
        except PevalError as error:
            if error.message != FOREIGN_OUTCOME:
                raise
            self.pieces.append(Module("tape", Block((), [])))
            # A rule closes over a measurement of the tape's, which only PennyLane's queue can hold.
            apart = (
                self._trainable if len(ops) == 1 else lambda op, left: self._constants([op], left)
            )
            return [part for op in ops for part in apart(op, allowance)]
        self.pieces.append(module)
        warn_of_large_error(module)
        return list(to_tape(module.main, (), options.limits, uuid.uuid4).operations)

    @contextmanager
    def _as_caller(self) -> Iterator[None]:
        trace, is_wide = self._caller
        with jax.core.set_current_trace(trace), enable_x64(is_wide):
            yield

    def _trainable(self, op: Any, allowance: Allowance) -> list[Any]:
        """Another framework is tracking the parameters, so the rules run on them as they are."""
        expander = self._context.decomposition.expander(self._directive.options)
        stops = expander.options.stopping_condition
        kind, params, _ = split(_untracked(op))
        if allowance.expansions == 0 or expander.accepts(kind) or (stops and stops(op)):
            return [op]
        if self.synthesises:
            message = (
                f"epsilon needs every angle, and that of {op.name} is being traced or trained."
            )
            fix = "Pass plain numbers. A circuit of Clifford and T gates has no derivative."
            raise PevalError(Code.NEEDS_VALUE, message, fix, user_site())
        request = Request(kind, params, (), allowance)
        failure: Exception = expander.no_route(request)
        with self._as_caller():
            own = expander.rank(op, allowance.work_wires) if kind.reads_values else None
        ranking = own or expander.ranking(request)
        if ranking.shortfall:
            ranking.shortfall.warn()
        for route in ranking.routes:
            try:
                with self._as_caller(), qml.queuing.AnnotatedQueue() as queue:
                    apply_rule(route.rule, op)
                return list(self.decompose(queue.queue, allowance.after(route)))
            except UserRuleError:
                raise
            except Exception as error:
                failure = rule_error(error, route.is_users, route.rule.name, kind)
                if route.is_users:
                    raise failure from error
        if expander.options.strict:
            raise failure
        return [op]


def _untracked(op: Any) -> Any:
    """The operator with plain numbers for parameters. PennyLane's way fails on an `Evolution`."""
    if not _holds_evolution(op):
        return qml.ops.functions.bind_new_parameters(op, [_zeros_like(p) for p in op.data])
    leaves, structure = qml.pytrees.flatten(op)
    plain = [leaf if _is_plain(leaf) else _zeros_like(leaf) + 1 for leaf in leaves]
    return qml.pytrees.unflatten(plain, structure)


def _holds_evolution(op: Any) -> bool:
    parts = [op.base] if isinstance(op, qml.ops.SymbolicOp) else getattr(op, "operands", ())
    return isinstance(op, qml.ops.Evolution) or any(map(_holds_evolution, parts))


def _zeros_like(value: Any) -> Any:
    return np.zeros(qml.math.shape(value), qml.math.get_dtype_name(value))


def _is_plain(value: Any) -> bool:
    if isinstance(value, jax.core.Tracer) or getattr(value, "requires_grad", False):
        return False
    return isinstance(value, np.ndarray) or qml.math.get_interface(value) in (
        "numpy",
        "jax",
        "scipy",
    )


def _is_constant(op: Any, takes_marked: bool = False) -> bool:
    """With `takes_marked`, so is an array that is marked as trainable, but is not being trained."""
    if isinstance(op, (*_UNTOUCHED, qml.ops.Conditional)):
        return False
    # An `Evolution` leaves its generator's coefficients out of `data`.
    values = qml.pytrees.flatten(op)[0] if _holds_evolution(op) else op.data
    return all(_is_plain(v) or (takes_marked and isinstance(v, np.ndarray)) for v in values)
