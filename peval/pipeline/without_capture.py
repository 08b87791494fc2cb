"""Decomposing with capture off: PennyLane operators go in, and PennyLane operators come out."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import groupby
from typing import Any

import jax
import numpy as np
import pennylane as qml

from peval.backends.tape import to_tape
from peval.capture.directives import Directive, under_directive
from peval.core._jax import current_trace, enable_x64
from peval.core.errors import Code, PevalError
from peval.decomposition.expander import Allowance, Request, rule_error
from peval.decomposition.routes import UserRuleError
from peval.decomposition.rule_calls import apply_rule
from peval.ir.nodes import Block, Gate, Module, Origin
from peval.operators.kinds import split
from peval.passes import Host, PassContext
from peval.patches.install import patched
from peval.patches.registry import Patch
from peval.patches.thread_isolation import own_queues
from peval.pipeline.pass_runner import TO_RESIDUAL, new_context, run_passes
from peval.session import session

_UNTOUCHED = (
    qml.ops.MidMeasure,
    qml.ops.PauliMeasure,
    qml.allocation.Allocate,
    qml.allocation.Deallocate,
    qml.measurements.MeasurementProcess,
)


def run_eagerly(directive: Directive, function: Callable[[], Any]) -> Any:
    """Call a quantum function or a workflow, and decompose what it applies or runs."""
    transform = tape_transform(directive)

    def decomposing(original: Callable[..., Any]) -> Callable[..., Any]:
        return lambda qnode, *args, **kwargs: original(transform(qnode), *args, **kwargs)

    with (
        own_queues(),
        patched(Patch.QNODE, decomposing),
        qml.queuing.AnnotatedQueue() as queue,
    ):
        result = function()
    for op in decompose_operators(directive, queue.queue):
        qml.QueuingManager.append(op)
    return result


def tape_transform(directive: Directive) -> Any:
    """The directive as a PennyLane transform of tapes."""

    def decompose(tape: Any) -> Any:
        return [tape.copy(operations=decompose_operators(directive, tape.operations))], _first

    decompose.directive = directive  # type: ignore[attr-defined]
    return qml.transform(decompose)


def _first(results: Sequence[Any]) -> Any:
    return results[0]


def decompose_operators(directive: Directive, ops: Sequence[Any]) -> list[Any]:
    """The operators in the gate set. Parameters that a framework tracks stay tracked."""
    if any(type(op).__module__.startswith("catalyst.") for op in ops):
        message = "peval cannot see into the control flow of Catalyst's older tracer."
        raise PevalError(Code.UNSUPPORTED, message, "Use qml.qjit(capture=True) or peval.qjit.")
    options = directive.options
    allowance = Allowance(options.num_work_wires, options.max_expansion)
    eager = _Eager(directive, new_context(options, Host()))
    with session():
        return list(eager.decompose(ops, allowance))


class _Eager:
    def __init__(self, directive: Directive, context: PassContext) -> None:
        self._directive = directive
        self._context = context
        self._trace, self._is_wide = current_trace(), enable_x64.value

    def decompose(self, ops: Sequence[Any], allowance: Allowance) -> Iterator[Any]:
        for is_constant, group in groupby(ops, _is_constant):
            if is_constant:
                yield from self._constants(list(group), allowance)
                continue
            for op in group:
                if isinstance(op, qml.ops.Conditional):
                    for part in self.decompose([op.base], allowance):
                        is_kept = isinstance(part, _UNTOUCHED)
                        yield part if is_kept else qml.ops.Conditional(op.meas_val, part)
                elif isinstance(op, _UNTOUCHED):
                    yield op
                else:
                    yield from self._trainable(op, allowance)

    def _constants(self, ops: Sequence[Any], allowance: Allowance) -> list[Any]:
        block = Block((), [Gate(*split(op), Origin(op.name, None)) for op in ops])
        module = Module("tape", Block((), under_directive(self._directive, block, allowance)))
        module = run_passes(module, self._context, TO_RESIDUAL)
        return list(to_tape(module.main, (), self._context.options.limits).operations)

    @contextmanager
    def _as_caller(self) -> Iterator[None]:
        with jax.core.set_current_trace(self._trace), enable_x64(self._is_wide):
            yield

    def _trainable(self, op: Any, allowance: Allowance) -> list[Any]:
        """Another framework is tracking the parameters, so the rules run on them as they are."""
        expander = self._context.decomposition.expander(self._directive.options)
        stops = expander.options.stopping_condition
        kind, params, _ = split(_untracked(op))
        if allowance.expansions == 0 or expander.accepts(kind) or (stops and stops(op)):
            return [op]
        request = Request(kind, params, (), allowance)
        failure: Exception = expander.no_route(request)
        with self._as_caller():
            own = expander.rank(op, allowance.work_wires) if kind.reads_values else None
        for route in (own or expander.ranking(request)).routes:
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


def _is_constant(op: Any) -> bool:
    if isinstance(op, (*_UNTOUCHED, qml.ops.Conditional)):
        return False
    # An `Evolution` leaves its generator's coefficients out of `data`.
    return all(map(_is_plain, qml.pytrees.flatten(op)[0] if _holds_evolution(op) else op.data))
