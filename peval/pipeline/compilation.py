"""The work of `peval.specialize`: from a function and example arguments to a residual module."""

import inspect
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import jax
import numpy as np
import pennylane as qml

from peval.capture.directives import Directive, under_directive
from peval.capture.functions import capture_module
from peval.capture.workflow import as_directive, with_passes_run_early
from peval.core.errors import Code, PevalError, PevalWarning
from peval.core.frame_stack import in_one_stack_chunk
from peval.core.jaxprs import as_jax
from peval.core.recursion import deep_recursion
from peval.core.values import Compute, Known
from peval.decomposition.expander import RetraceCounts
from peval.ir.nodes import Block, Kernel, Module, Readout, Wrapped
from peval.ir.walk import census
from peval.operators import _pennylane as private
from peval.operators.options import OWN_KEYWORDS, Options, parse_options
from peval.passes.infer_device import on_device
from peval.pipeline import decorate
from peval.pipeline.order import ORDER, Group
from peval.pipeline.pass_runner import TO_CATALYST, TO_RESIDUAL, new_context, run_passes
from peval.pipeline.subjects import as_function, declared_wires, with_default_gates
from peval.session import session


@dataclass(frozen=True)
class Subject:
    """What the user asked to have specialised."""

    function: Callable[..., Any]
    args: tuple[Any, ...]
    static: frozenset[int]
    keywords: Mapping[str, Any]

    @staticmethod
    def of(
        function: Any, args: Sequence[Any], static: int | Iterable[int], keywords: Mapping[str, Any]
    ) -> "Subject":
        positions = [static] if isinstance(static, int) else list(static)
        if type(function).__name__ == "QJIT":
            positions += function.compile_options.static_argnums or ()
            uses_autograph = function.compile_options.autograph
            function = function.original_function
            function = qml.capture.run_autograph(function) if uses_autograph else function
        function, args = as_function(function, args)
        positions += getattr(function, "static_argnums", ())
        for position in positions:
            if not isinstance(position, int) or not -len(args) <= position < len(args):
                message = f"static_argnums has {position!r}, and there are {len(args)} arguments."
                raise PevalError(Code.BAD_ARGUMENT, message, "Count the arguments from 0.")
        return Subject(function, tuple(args), frozenset(p % len(args) for p in positions), keywords)

    @property
    def run_time_args(self) -> tuple[Any, ...]:
        return tuple(arg for i, arg in enumerate(self.args) if i not in self.static)


@dataclass(frozen=True)
class Compilation:
    """A program before and after specialisation, which is all that a `Program` holds."""

    subject: Subject
    captured: Module
    module: Module
    """The residual program, in the user's gate set."""
    options: Options
    """Those of the outermost decomposition."""
    counts: RetraceCounts
    optimized_by: tuple[str, ...] = ()
    """The passes of the optimiser that changed anything, in their order."""
    unoptimized: Block | None = None
    """The code that the optimiser was given, if that held every gate and runs once."""


@in_one_stack_chunk
def compile_subject(subject: Subject) -> Compilation:
    """Capture the user's function, and run the passes that give the residual module."""
    function, keywords = subject.function, with_default_gates(subject.function, subject.keywords)
    given = parse_options(keywords)
    own = {name: value for name, value in keywords.items() if name in OWN_KEYWORDS}
    decorator = outermost_directive(function)
    if decorator is None and isinstance(function, qml.QNode) and len(own) < len(keywords):
        decorator = Directive({})
        last = qml.transforms.core.BoundTransform(qml.transforms.decompose)
        function = private.with_pipeline(
            function, function.func, [*function.compile_pipeline, last]
        )
    limits = parse_options({**decorator.keywords, **keywords}).limits if decorator else given.limits

    def redirect(directive: Directive) -> Directive:
        is_decorator = decorator is not None and directive.keywords == decorator.keywords
        overrides = keywords if is_decorator and not directive.transform else own
        merged = {**directive.keywords, **overrides}
        return replace(directive, keywords=merged) if overrides else directive

    with deep_recursion(limits), session():
        args = [_argument(arg, i in subject.static) for i, arg in enumerate(subject.args)]
        _check_arity(function, args)
        wires = declared_wires(subject.function)
        captured = capture_module(
            function, subject.function, args, {}, limits, redirect, len(wires)
        )
        module, directives = captured.module, captured.directives
        if decorator is None and (len(own) < len(keywords) or not directives):
            directives = [Directive(keywords)]
            if len(own) < len(keywords):  # Otherwise the QNodes' passes still run afterwards.
                module = replace(module, main=with_passes_run_early(module.main))
            module = _inside(directives[0], module)
        if wires:
            module = on_device(module, wires)
        if tracers := [t for t in captured.tracers if isinstance(t, jax.core.Tracer)]:
            message = f"peval.specialize was called with a traced value, {tracers[0].aval}."
            raise PevalError(Code.BAD_ARGUMENT, message, "Inside qjit, use peval.decompose.")
        module = replace(module, in_tree=jax.tree.structure(_as_arrays(subject.run_time_args)))
        context = new_context(directives[0].options)
        residual = run_passes(module, context, TO_RESIDUAL)
    if decorator and keywords.get("epsilon") and "gate_set" not in keywords:
        _warn_of_kept_rotations(residual)
    decomposition = context.decomposition
    optimized_by = tuple(name for name in ORDER[Group.OPTIMIZE] if name in decomposition.changed_by)
    parts = decomposition.unoptimized
    is_whole = len(parts) == 1 and context.options.optimize and _is_one_directive(module.main)
    whole = parts[0] if is_whole else None
    return Compilation(
        subject, module, residual, context.options, decomposition.counts, optimized_by, whole
    )


def _warn_of_kept_rotations(module: Module) -> None:
    kept = [
        kind.name for kind in census(module).kinds if kind.num_params and kind.name != "GlobalPhase"
    ]
    if kept:
        message = (
            f"The decorator's gate set keeps {', '.join(sorted(set(kept)))}, so epsilon leaves "
            "those rotations as they are. Give gate_set=None beside epsilon to get Clifford+T."
        )
        warnings.warn(message, PevalWarning, stacklevel=2)


def _is_one_directive(block: Block) -> bool:
    match [step for step in block.code if not isinstance(step, Compute | Readout)]:
        case [Kernel() as kernel]:
            return _is_one_directive(kernel.block)
        case [Wrapped() as wrapped]:
            return not wrapped.differentiates
    return False


def optimized_up_to(compilation: Compilation, last: str) -> Module:
    """The residual module with no optimising after the pass `last`, which may be `specialize`."""
    if not compilation.optimized_by:
        return compilation.module
    options = compilation.options
    with deep_recursion(options.limits), session(), warnings.catch_warnings(action="ignore"):
        return run_passes(compilation.captured, new_context(options, last=last), TO_RESIDUAL)


def module_after(compilation: Compilation, last: str) -> Module:
    """The IR once the pass `last` has run. The passes run again, from the captured module."""
    options = compilation.options
    with deep_recursion(options.limits), session(), warnings.catch_warnings(action="ignore"):
        context = new_context(options, last=last)
        return run_passes(compilation.captured, context, TO_RESIDUAL | TO_CATALYST, last)


def outermost_directive(function: Any) -> Directive | None:
    """The decomposition that decorates a function last."""
    if isinstance(function, qml.QNode):
        directives = list(filter(None, map(as_directive, function.compile_pipeline)))
        return directives[-1] if directives else outermost_directive(function.func)
    decoration = decorate.decoration_of(function)
    if decoration is None:
        return None
    own = decoration.directives
    return own[-1] if own else outermost_directive(decoration.function)


def _inside(directive: Directive, module: Module) -> Module:
    code = under_directive(directive, replace(module.main, inputs=()))
    return replace(module, main=Block(module.main.inputs, code, code[0].outputs))


def _as_arrays(args: Any) -> Any:
    """The arguments with `pennylane.numpy` tensors as plain arrays."""
    return jax.tree.map(lambda x: np.asarray(x) if isinstance(x, np.ndarray) else x, args)


def _argument(argument: Any, is_static: bool) -> Any:
    if is_static:
        # As JAX arrays, which a loop's index can read.
        is_array = isinstance(argument, np.ndarray) and argument.dtype.kind in "biufc"
        return as_jax(Known.of(argument)) if is_array else argument
    return jax.tree.map(_type_of, argument)


def _type_of(leaf: Any) -> jax.ShapeDtypeStruct:
    if isinstance(leaf, jax.ShapeDtypeStruct):
        return leaf
    try:
        aval = jax.typeof(np.asarray(leaf) if isinstance(leaf, np.ndarray) else leaf)
    except (TypeError, OverflowError) as error:
        message = f"A run-time argument must be made of numbers and arrays, and got {leaf!r}."
        raise PevalError(Code.BAD_ARGUMENT, message, "List it in static_argnums.") from error
    return jax.ShapeDtypeStruct(aval.shape, aval.dtype, weak_type=aval.weak_type)


def _check_arity(function: Any, args: Sequence[Any]) -> None:
    try:
        inspect.signature(function).bind(*args)
    except TypeError as error:
        name = getattr(function, "__name__", "The function")
        message = f"{name} cannot take {len(args)} arguments: {error}."
        raise PevalError(Code.BAD_ARGUMENT, message, "Give an example of each argument.") from error
    except ValueError:
        pass  # It has no signature to check.


def flat_arguments(module: Module, args: Sequence[Any]) -> list[Known]:
    """Run-time arguments, checked against the module's inputs and cast to their types."""
    try:
        leaves = module.in_tree.flatten_up_to(tuple(args))
    except (ValueError, TypeError) as error:
        raise PevalError(
            Code.BAD_ARGUMENT,
            f"The arguments do not match those that the program was specialised for: {error}",
            fix="Pass the run-time arguments, without the static ones.",
        ) from error
    values = []
    for leaf, variable in zip(leaves, module.main.inputs, strict=True):
        array, aval = np.asarray(leaf), variable.aval
        if array.shape != aval.shape or not np.can_cast(array.dtype, aval.dtype, "same_kind"):
            raise PevalError(
                Code.BAD_ARGUMENT,
                f"The argument {variable.producer.name} is {array.dtype}{list(array.shape)}, and "  # type: ignore[union-attr]
                f"the program takes {aval.dtype}{list(aval.shape)}.",
                fix="Specialise the function again for these arguments.",
            )
        values.append(Known(array.astype(aval.dtype), aval.weak_type))
    return values
