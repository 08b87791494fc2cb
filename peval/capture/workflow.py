"""Capturing the code around the gates: QNodes, directives, transforms and derivatives."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import pennylane as qml
from jax.extend.core import Primitive

from peval.capture.directives import Directive, out_of_order, under_directive
from peval.capture.operator_queue import Capture
from peval.capture.readouts import capture_results
from peval.capture.transforms import can_run_early, is_one_stretch, transform_name
from peval.core.errors import Code, PevalError
from peval.core.values import Cause, Known, Source, Unknown, Value
from peval.introspection.source_lines import user_site
from peval.ir.nodes import Block, Gate, Instruction, Kernel, Readout, Wrapped
from peval.ir.walk import map_blocks, nested
from peval.operators import _pennylane as private


def as_directive(bound: Any) -> Directive | None:
    """The directive that does the work of a transform, if it is a decomposition."""
    if bound.tape_transform is qml.transforms.decompose.tape_transform:
        return Directive(dict(bound.kwargs))
    if bound.pass_name == "graph-decomposition":
        return Directive({"gate_set": bound.kwargs["gate_set"]}, rule_names=bound.kwargs)
    directive_for = getattr(bound.tape_transform, "directive_for", None)
    return directive_for(dict(bound.kwargs)) if directive_for else None


def split_pipeline(transforms: Sequence[Any]) -> tuple[list[Directive], list[Any]]:
    """The directives that peval runs, up to the last decomposition, and the transforms after it."""
    directives = [as_directive(bound) for bound in transforms]
    end = max((i + 1 for i, directive in enumerate(directives) if directive), default=0)
    early = [directives[i] or early_directive(transforms[i]) for i in range(end)]
    return early, list(transforms[end:])


def early_directive(bound: Any) -> Directive:
    """The directive for a transform before a decomposition. Raises if peval cannot run it."""
    if not can_run_early(bound):
        raise out_of_order(transform_name(bound), bool(bound.pass_name))
    return Directive({}, bound)


def with_passes_run_early(block: Block) -> Block:
    """The block with its QNodes' transforms as directives, to run before a decomposition."""

    def step(instruction: Instruction) -> Instruction:
        if not isinstance(instruction, Kernel):
            return map_blocks(instruction, with_passes_run_early)
        inner, qnode = instruction.block, instruction.qnode
        for bound in qnode.compile_pipeline:
            code = under_directive(early_directive(bound), inner)
            inner = Block((), code, code[0].outputs)
        qnode = private.with_pipeline(qnode, qnode.func, [])
        return replace(instruction, qnode=qnode, passes=(), block=inner)

    has_passes = any(isinstance(i, Kernel) and i.passes for i in nested(block.code))
    return replace(block, code=list(map(step, block.code))) if has_passes else block


def _enclose(capture: Capture, function: Callable[[], Any]) -> tuple[Block, Any]:
    with capture.frame() as code:
        results, tree = capture_results(capture, function())
    return Block((), code, results), tree


def capture_directive(capture: Capture, directive: Directive, function: Callable[[], Any]) -> Any:
    """Capture `function` under a directive, and give its results."""
    directive = capture.redirect(directive)

    def build() -> Any:
        block, tree = _enclose(capture, function)
        return tree.unflatten(_emit_directive(capture, directive, with_passes_run_early(block)))

    return capture.structured(build)


def _emit_directive(capture: Capture, directive: Directive, block: Block) -> list[Any]:
    (directed,) = under_directive(directive, block)
    capture.evaluator.code.append(directed)
    pairs = zip(block.results, directed.outputs, strict=True)
    return [capture.tracing.wrap(v if isinstance(v, Known) else output) for v, output in pairs]


def capture_qnode(capture: Capture, qnode: Any, *args: Any, **kwargs: Any) -> Any:
    """Capture a call of a QNode as a `Kernel`, with its decompositions as directives inside."""
    capture.check_trace()
    capture.flush()
    directives, passes = split_pipeline(list(qnode.compile_pipeline))
    function: Callable[[], Any] = partial(qnode.func, *args, **kwargs)
    for directive in directives:
        function = partial(capture_directive, capture, directive, function)
    shots = _shots(qnode)
    labels = tuple(qnode.device.wires or ())
    outer, capture.device = capture.device, (len(labels), shots if isinstance(shots, int) else None)
    try:
        block, tree = _enclose(capture, function)
    finally:
        capture.device = outer
    if block.results and not any(isinstance(step, Readout) for step in nested(block.code)):
        message = f"The QNode {qnode.__name__} returns no measurement."
        raise PevalError(Code.CAPTURE, message, "Return one, such as qml.state().", user_site())
    site = user_site()
    kernel = Kernel(
        name=getattr(qnode, "__name__", "circuit"),
        qnode=private.with_pipeline(qnode, qnode.func, passes),
        labels=labels,
        shots=None if shots is None else capture.tracing.value_of(shots),
        passes=tuple(map(transform_name, passes)),
        block=block,
        outputs=tuple(Unknown(v.aval, Cause(Source.MEASUREMENT, site=site)) for v in block.results),
        site=site,
    )
    capture.evaluator.code.append(kernel)
    return tree.unflatten(map(capture.tracing.wrap, kernel.outputs))


def _shots(qnode: Any) -> Any:
    shots = list(qnode.shots or ())
    if len(shots) > 1:
        message = "Catalyst cannot run a shot vector."
        raise PevalError(Code.UNSUPPORTED, message, "Give one number of shots.", user_site())
    return shots[0] if shots else None


def capture_transform(capture: Capture, bound: Any, function: Callable[[], Any]) -> Any:
    """Capture `function` under a transform: as a directive on gates, or added to each QNode."""
    if directive := as_directive(bound):
        return capture_directive(capture, directive, function)

    def add_pass(block: Block) -> Block:
        code = [map_blocks(instruction, add_pass) for instruction in block.code]
        for position, kernel in enumerate(code):
            if isinstance(kernel, Kernel):
                pipeline = [*kernel.qnode.compile_pipeline, bound]
                qnode = private.with_pipeline(kernel.qnode, kernel.qnode.func, pipeline)
                passes = (*kernel.passes, transform_name(bound))
                code[position] = replace(kernel, qnode=qnode, passes=passes)
        return replace(block, code=code)

    def build() -> Any:
        block, tree = _enclose(capture, function)
        has_qnode = any(isinstance(i, Kernel) for i in nested(block.code))
        if not has_qnode and any(isinstance(i, Gate) for i in nested(block.code)):
            if not (can_run_early(bound) or (bound.tape_transform and is_one_stretch(block))):
                message = (
                    f"The transform {transform_name(bound)} is applied to a quantum function "
                    "that is not a plain list of gates on fixed wires."
                )
                fix = "Apply it to the QNode." if bound.pass_name else "Apply it to the gates only."
                raise PevalError(Code.UNSUPPORTED, message, fix, user_site())
            return tree.unflatten(_emit_directive(capture, Directive({}, bound), block))
        capture.evaluator.code.extend(add_pass(block).code)
        return tree.unflatten(map(capture.tracing.wrap, block.results))

    return capture.structured(build)


def differentiable_stand_in(capture: Capture, function: Callable[..., Any]) -> Callable[..., Any]:
    """A substitute for PennyLane to differentiate: it captures `function`, and returns zeros.

    PennyLane then binds its derivative primitive, which is intercepted and emitted as a `Wrapped`.
    """

    def zeros(*args: Any, **kwargs: Any) -> Any:
        in_tree: Any
        leaves, in_tree = jax.tree.flatten((args, kwargs))
        site = user_site()
        cause = Cause(Source.ARGUMENT, "that is differentiated", site)
        inputs = tuple(Unknown(jax.typeof(leaf), cause) for leaf in leaves)
        args, kwargs = in_tree.unflatten(map(capture.tracing.wrap, inputs))
        block, tree = _enclose(capture, partial(function, *args, **kwargs))

        def intercept(primitive: Primitive, params: Any, values: Sequence[Value]) -> list[Value]:
            capture.tracing.intercept = None
            avals, _ = primitive.abstract_eval(*(value.aval for value in values), **params)
            outputs = tuple(Unknown(aval, Cause(Source.MEASUREMENT, site=site)) for aval in avals)
            arguments, extras = tuple(values[: len(inputs)]), tuple(values[len(inputs) :])
            kept = {name: value for name, value in params.items() if name not in ("jaxpr", "fn")}
            body = replace(block, inputs=inputs)
            capture.evaluator.code.append(
                Wrapped(primitive, kept, True, arguments, extras, body, outputs, site)
            )
            return list(outputs)

        capture.tracing.intercept = intercept
        return tree.unflatten(jnp.zeros(v.aval.shape, v.aval.dtype) for v in block.results)

    return zeros
