"""The functions that `peval.decompose` and `peval.qjit` put in place of the user's."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, partial, wraps
from typing import Any

import pennylane as qml

from peval.backends.pennylane_capture import replay
from peval.capture.directives import ACCEPT_ALL, Directive
from peval.capture.functions import capture_module
from peval.capture.operator_queue import active
from peval.capture.program_start import warn_of_unknown_start
from peval.capture.workflow import capture_directive
from peval.core.frame_stack import in_one_stack_chunk
from peval.core.limits import Limits
from peval.core.recursion import deep_recursion
from peval.counting.large_errors import warn_of_large_error
from peval.ir.nodes import Kernel, Module
from peval.ir.walk import nested
from peval.operators.qnodes import is_simulator, sets_states
from peval.passes import Host
from peval.patches.install import patched
from peval.patches.registry import Patch
from peval.patches.targets import patched_subclass
from peval.patches.thread_isolation import capture_switched, own_queues
from peval.pipeline.catalyst_trace import function_being_compiled
from peval.pipeline.pass_runner import TO_CATALYST, TO_RESIDUAL, new_context, run_passes
from peval.pipeline.without_capture import as_written, run_eagerly
from peval.progress.stages import stage
from peval.session import session
from peval.transforms import with_own_versions

_CATALYST = "Catalyst's compiler"


@dataclass(frozen=True)
class Decoration:
    """What a wrapper does to its function."""

    function: Callable[..., Any]
    directives: tuple[Directive, ...]
    """In the order that they run."""
    device: Any = None
    """The QNode's, if the function is a QNode's."""
    has_later_passes: bool = False
    """Whether `peval.qjit` knows that Catalyst will run passes, and so keeps the gates visible."""
    passes: tuple[str, ...] = ()
    """The names of the QNode's transforms that run after peval."""

    @property
    def limits(self) -> Limits:
        return self.directives[-1].limits if self.directives else Limits()


def decoration_of(function: Any) -> Decoration | None:
    """What peval does to a function, or `None` if it is not a wrapper that peval made."""
    function = getattr(function, "ag_unconverted", function)
    # `wraps` copies attributes to other decorators' wrappers, so check whose this one is.
    owner, decoration = getattr(function, "_peval", (None, None))
    return decoration if owner is function else None


def qjit(function: Any, options: Mapping[str, Any]) -> Any:
    """`qml.qjit` with capture on, which Catalyst would switch on for every thread."""
    with stage(_CATALYST), _isolated():  # It compiles at once if it needs no example arguments.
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

    def shown(method: Any) -> Any:
        def jit_compile(self: Any, args: Any, /, **kwargs: Any) -> Any:
            with stage(_CATALYST):
                return method(self, args, **kwargs)

        return jit_compile

    return patched_subclass(
        cls,
        {
            Patch.QJIT_CAPTURE: isolated,
            Patch.QJIT_LOWER: deep_recursion(),
            Patch.QJIT_COMPILE: shown,
        },
    )


def wrapper(decoration: Decoration) -> Callable[..., Any]:
    """The function with its directives, which it carries out with capture on or off."""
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
    if active.get() is not None:
        return directed(decoration.directives, call)(*args, **kwargs)
    if qml.capture.enabled():
        return _compile(decoration, call, args, kwargs)
    function = partial(call, *args, **kwargs)
    for directive in decoration.directives:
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
    with stage("writing the plxpr"), deep_recursion(decoration.limits):
        module, inputs = lowered(decoration, call, args, kwargs)
        return module.out_tree.unflatten(replay(module.main, inputs))


def lowered(
    decoration: Decoration, call: Callable[..., Any], args: Any, kwargs: Any
) -> tuple[Module, list[Any]]:
    """A call as code that Catalyst can run, and the caller's tracer or type for each input."""
    with stage("capture"), session():
        function = directed(decoration.directives, call)
        captured = capture_module(
            function, decoration.function, args, kwargs, decoration.limits, is_for_qjit=True
        )
        code = captured.module.main.code
        if decoration.device is None and not any(type(i) is Kernel for i in nested(code)):
            warn_of_unknown_start(decoration.directives)
        options = captured.directives[0].options if captured.directives else ACCEPT_ALL
        context = new_context(options, _host(decoration))
        module = run_passes(captured.module, context, TO_RESIDUAL)
        warn_of_large_error(module)  # A layout may inline the bodies that declare errors.
        return run_passes(module, context, TO_CATALYST), captured.tracers


def _host(decoration: Decoration) -> Host:
    device, compiled = decoration.device, function_being_compiled()
    return Host(
        labels=tuple(device.wires) if device and device.wires else None,
        has_later_passes=decoration.has_later_passes,
        passes=decoration.passes,
        is_outermost=not decoration.directives,  # Only `peval.qjit` wraps a workflow so.
        is_simulator=bool(device) and is_simulator(device),
        starts_in_zero=device is not None,
        is_catalyst=compiled is not None,
        is_compiled_alone=isinstance(compiled, qml.QNode) or decoration_of(compiled) is decoration,
        sets_states=bool(device) and sets_states(device),
    )
