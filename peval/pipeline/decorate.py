"""The functions that `peval.decompose` and `peval.qjit` put in place of the user's."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache, partial, wraps
from typing import Any

import pennylane as qml

from peval.backends.pennylane_capture import replay
from peval.capture.directives import ACCEPT_ALL, Directive, out_of_order
from peval.capture.functions import capture_module
from peval.capture.operator_queue import active
from peval.capture.transforms import can_run_early, transform_name
from peval.capture.workflow import as_directive, capture_directive, early_directive, split_pipeline
from peval.core.errors import Code, PevalError
from peval.core.frame_stack import in_one_stack_chunk
from peval.core.recursion import deep_recursion
from peval.operators import _pennylane as private
from peval.passes import Host
from peval.patches.install import patched
from peval.patches.registry import Patch
from peval.patches.targets import patched_subclass
from peval.patches.thread_isolation import capture_switched, own_queues
from peval.pipeline.pass_runner import TO_CATALYST, TO_RESIDUAL, new_context, run_passes
from peval.pipeline.without_capture import run_eagerly, tape_transform
from peval.session import session
from peval.transforms import corrected, with_own_versions

as_written = ContextVar("as_written", default=False)
"""Whether decorated functions run as if they had no decorator, as verification needs."""


@dataclass(frozen=True)
class Decoration:
    """What a wrapper does to its function."""

    function: Callable[..., Any]
    directives: tuple[Directive, ...]
    """In the order that they run."""
    labels: tuple[Any, ...] | None = None
    """The device's wires, if the function is a QNode's."""
    has_later_passes: bool = False
    obstacle: str | None = None
    """An earlier transform that only works on tapes. The directives are then in the pipeline."""


def decoration_of(function: Any) -> Decoration | None:
    """What peval does to a function, or `None` if it is not a wrapper that peval made."""
    # `wraps` copies attributes to other decorators' wrappers, so check whose this one is.
    owner, decoration = getattr(function, "_peval", (None, None))
    return decoration if owner is function else None


def decompose(function: Any, directive: Directive) -> Any:
    """The QNode or function with a directive around it, after any transforms that it has."""
    if type(function).__name__ == "QJIT":
        message = "peval.decompose is applied to a function that qjit has already compiled."
        raise PevalError(Code.TRANSFORM_ORDER, message, "Put @qml.qjit above @peval.decompose.")
    if not isinstance(function, qml.QNode):
        return _wrapper(Decoration(function, (directive,)))
    earlier = list(function.compile_pipeline)
    for bound in earlier:
        if not (as_directive(bound) or can_run_early(bound)):
            if bound.tape_transform is None:
                raise out_of_order(transform_name(bound))
            decoration = Decoration(function.func, (), obstacle=transform_name(bound))
            return tape_transform(directive)(
                private.with_pipeline(function, _wrapper(decoration), [*map(corrected, earlier)])
            )
    directives = [as_directive(bound) or early_directive(bound) for bound in earlier]
    return _redirected(function, [*directives, directive], [], has_later_passes=False)


def for_qjit(function: Any, *, has_own_pipelines: bool) -> Any:
    """The function for Catalyst to compile. A QNode stays one, which `qml.specs` needs."""
    if isinstance(function, qml.QNode):
        directives, passes = split_pipeline(list(function.compile_pipeline))
        return _redirected(function, directives, passes, has_own_pipelines or bool(passes))
    return _wrapper(Decoration(function, (), has_later_passes=has_own_pipelines))


def qjit(function: Any, options: Mapping[str, Any]) -> Any:
    """`qml.qjit` with capture on, which Catalyst would switch on for every thread."""
    with _isolated():
        compiled = qml.qjit(function, capture=True, **options)
    compiled.__class__ = _isolating(compiled.__class__)
    return compiled


@contextmanager
def _isolated() -> Iterator[None]:
    with own_queues(), capture_switched(qml.capture.enabled()):
        yield


@cache
def _isolating(cls: Any) -> type:
    def isolated(method: Any) -> Any:
        return deep_recursion()(_isolated()(method))

    return patched_subclass(cls, {Patch.QJIT_CAPTURE: isolated, Patch.QJIT_LOWER: deep_recursion()})


def _redirected(
    qnode: Any, directives: Sequence[Directive], passes: list[Any], has_later_passes: bool
) -> Any:
    labels = qnode.device.wires and tuple(qnode.device.wires)
    decoration = Decoration(qnode.func, tuple(directives), labels or None, has_later_passes)
    return private.with_pipeline(qnode, _wrapper(decoration), passes)


def _wrapper(decoration: Decoration) -> Callable[..., Any]:
    function = decoration.function

    @wraps(function)
    def decomposed(*args: Any, **kwargs: Any) -> Any:
        # Autograph rewrites this wrapper, and through this inner function reaches the user's.
        def call(*args: Any, **kwargs: Any) -> Any:
            return function(*args, **kwargs)

        return _dispatch(decoration, call, args, kwargs)

    decomposed._peval = decomposed, decoration  # type: ignore[attr-defined]
    return decomposed


def _dispatch(decoration: Decoration, call: Callable[..., Any], args: Any, kwargs: Any) -> Any:
    if as_written.get():
        return call(*args, **kwargs)
    is_capturing = active.get() is not None or qml.capture.enabled()
    if is_capturing and decoration.obstacle:
        raise out_of_order(decoration.obstacle, has_pass=False)
    if active.get() is not None:
        return directed(decoration.directives, call)(*args, **kwargs)
    if is_capturing:
        return _compile(decoration, call, args, kwargs)
    function = partial(call, *args, **kwargs)
    for directive in decoration.directives:
        if directive.transform:
            function = corrected(directive.transform)(function)
        else:
            function = partial(run_eagerly, directive, function)
    with patched(Patch.TAPE_TRANSFORM, with_own_versions):
        return function()


_dispatch.autograph_info__ = None  # type: ignore[attr-defined]  # Autograph stops here.


def directed(directives: Sequence[Directive], function: Callable[..., Any]) -> Callable[..., Any]:
    """The function inside its directives, to be called while peval captures."""

    def call(*args: Any, **kwargs: Any) -> Any:
        capture, inner = active.get(), partial(function, *args, **kwargs)
        assert capture is not None
        for directive in directives:
            inner = partial(capture_directive, capture, directive, inner)
        return inner()

    return call


@in_one_stack_chunk
def _compile(decoration: Decoration, call: Callable[..., Any], args: Any, kwargs: Any) -> Any:
    """Specialise the function, and apply the result under PennyLane's capture."""
    limits = decoration.directives[-1].limits if decoration.directives else ACCEPT_ALL.limits
    with deep_recursion(limits):
        with session():
            function = directed(decoration.directives, call)
            captured = capture_module(function, decoration.function, args, kwargs, limits)
            options = captured.directives[0].options if captured.directives else ACCEPT_ALL
            # Only `peval.qjit` wraps a function with no directive.
            host = Host(decoration.labels, decoration.has_later_passes, not decoration.directives)
            context = new_context(options, host)
            module = run_passes(captured.module, context, TO_RESIDUAL | TO_CATALYST)
        return module.out_tree.unflatten(replay(module.main, captured.tracers))
