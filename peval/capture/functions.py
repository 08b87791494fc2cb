"""The entry to capture: a function and its arguments in, a module without free variables out."""

import inspect
import linecache
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any

import jax
import pennylane as qml

from peval.capture.directives import Directive
from peval.capture.operator_queue import Capture, InsideJax, check_closed
from peval.capture.readouts import capture_results
from peval.core._jax import NEEDS_VALUE
from peval.core.errors import Code, PevalError, Site, run_time_shape
from peval.core.evaluator import Evaluator
from peval.core.limits import Limits
from peval.core.values import Cause, Source, Unknown
from peval.introspection.snapshots import Snapshot
from peval.introspection.source_lines import describe_causes, raising_site
from peval.ir.nodes import Block, Module

_NEEDS_SHAPE = ("Shapes must be 1D sequences of concrete", "Array slice indices must have static")
"""How JAX's errors for a length that is traced begin. They have no class of their own."""


@dataclass
class Captured:
    """A function's IR, with what the caller needs to compile and call it."""

    module: Module
    tracers: list[Any]
    """For each input of the module, the caller's tracer or type."""
    directives: list[Directive]
    """The directives in the module, outermost first."""


def capture_module(
    function: Callable[..., Any],
    described: Any,
    args: Sequence[Any],
    kwargs: Mapping[str, Any],
    limits: Limits,
    redirect: Callable[[Directive], Directive] = lambda directive: directive,
    device_wires: int = 0,
    is_for_qjit: bool = False,
) -> Captured:
    """Call `function` inside a session. Tracers and types among the arguments are run-time values.

    `described` is the user's own function, which names the module and its arguments.
    """
    before = Snapshot(function, described, args, kwargs)
    # Gates cannot be recorded under `jax.jit` or `lax.scan`, so run those as Python if it has any.
    for mode in (nullcontext, jax.disable_jit):
        capture = Capture(Evaluator(limits), is_rule=False)
        capture.device, capture.is_for_qjit = (device_wires, None), is_for_qjit
        try:
            with mode():
                return _capture(capture, function, described, args, kwargs, redirect)
        except InsideJax as inside:
            site = raising_site(inside)
            if not all(change.place.write for change in before.restore()) or before.advances_stream:
                message = "The function applies gates under jax.jit, and takes from an iterator."
                fix = "Leave out jax.jit, or make the iterator inside the function."
                raise PevalError(Code.UNSUPPORTED, message, fix, site) from None
        except NEEDS_VALUE as error:
            causes = describe_causes([capture.tracing.needed])
            raise PevalError(
                Code.NEEDS_VALUE,
                f"The function needs a value that is only known at run time.{causes}",
                fix="Use qml.cond, qml.for_loop and jnp on it, or list it in static_argnums.",
                site=raising_site(error),
            ) from error
        except (TypeError, IndexError) as error:
            if not str(error).startswith(_NEEDS_SHAPE):
                raise
            raise run_time_shape(raising_site(error)) from error
    message = "An operator or QNode is used under jax.vmap, jax.grad or a jax.lax branch."
    raise PevalError(Code.UNSUPPORTED, message, "Use qml.for_loop, qml.cond or qml.grad.", site)


def _capture(
    capture: Capture,
    function: Callable[..., Any],
    described: Any,
    args: Sequence[Any],
    kwargs: Mapping[str, Any],
    redirect: Callable[[Directive], Directive],
) -> Captured:
    directives: list[Directive] = []

    def note(directive: Directive) -> Directive:
        directives.append(redirect(directive))
        return directives[-1]

    capture.redirect = note
    inputs: dict[Unknown, Any] = {}
    site = _definition(described)
    sites = getattr(inspect.unwrap(described), "argument_sites", {})  # Of OpenQASM's inputs.

    def open_argument(name: str, position: int | None, argument: Any) -> Any:
        def open_leaf(path: Any, leaf: Any) -> Any:
            if not _is_run_time(leaf):
                return leaf
            label = name + jax.tree_util.keystr(path)
            cause = Cause(Source.ARGUMENT, label, sites.get(name, site), position=position)
            variable = Unknown(capture.tracing.type_of(leaf), cause)
            inputs[variable] = leaf
            return capture.tracing.wrap(variable)

        if not any(map(_is_run_time, jax.tree.leaves(argument))):
            return argument
        with qml.QueuingManager.stop_recording():
            return jax.tree.map_with_path(open_leaf, argument)

    with capture.frame() as code:
        names = _names(described)
        opened = [open_argument(next(names), position, arg) for position, arg in enumerate(args)]
        keywords = {name: open_argument(name, None, arg) for name, arg in kwargs.items()}
        results, out_tree = capture_results(capture, function(*opened, **keywords))
    inputs.update(capture.tracing.enclosing.values())
    main = Block(tuple(inputs), code, results)
    check_closed(main)
    name = getattr(described, "__name__", type(described).__name__)
    return Captured(Module(name, main, out_tree=out_tree), [*inputs.values()], directives)


def _is_run_time(leaf: Any) -> bool:
    return isinstance(leaf, jax.core.Tracer | jax.ShapeDtypeStruct)


def _names(function: Any) -> Iterator[str]:
    """The names of a function's positional arguments, without end."""
    try:
        parameters = list(inspect.signature(function).parameters.values())
    except (TypeError, ValueError):
        parameters = []
    yield from (p.name for p in parameters if p.kind <= p.POSITIONAL_OR_KEYWORD)
    rest = next((p.name for p in parameters if p.kind is p.VAR_POSITIONAL), "args")
    yield from (f"{rest}[{position}]" for position in range(2**31))


def _definition(function: Any) -> Site | None:
    function = inspect.unwrap(function)
    code = getattr(function, "__code__", None)
    if code is None or str(function.__module__).startswith("peval."):
        return None
    # `co_firstlineno` is that of the first decorator.
    lines = range(code.co_firstlineno, code.co_firstlineno + 100)
    defs = (n for n in lines if linecache.getline(code.co_filename, n).lstrip().startswith("def "))
    line = code.co_firstlineno if code.co_name == "<lambda>" else next(defs, code.co_firstlineno)
    return Site(code.co_filename, line)
