"""Every change that peval makes to PennyLane and Catalyst. They hold only inside `session()`,
and only for its thread.

Most send a construct to the capture that is running. The rest correct or speed up PennyLane.
"""

import functools
import gc
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache, partial
from types import SimpleNamespace
from typing import Any

import jax
import jax.numpy as jnp
import pennylane as qml
from pennylane.exceptions import WireError

from peval import corrections, transforms
from peval.capture import control_flow, modifiers, workflow
from peval.capture.recorder import Capture, active
from peval.core._jax import quantum_config
from peval.core.recursion import deep_recursion
from peval.corrections import powers
from peval.introspection.placeholders import LABEL_TYPES, composite_wires
from peval.operators import _pennylane as private
from peval.operators import catalyst_rules, prototypes, shortcuts
from peval.patches.isolation import capture_switched, own_queues
from peval.patches.thread_local import replaced

_lock = threading.RLock()  # peval's own caches, and the interpreter's settings, are shared.
_YOUNG_COLLECTIONS_ONLY = (50_000, 10, 2**30)
_in_session = False
"""Whether the thread that holds the lock has made the changes."""


@contextmanager
def session() -> Iterator[None]:
    """Let this thread trace. PennyLane's and JAX's settings are as before when it ends."""
    with _lock, ExitStack() as stack:
        stack.enter_context(quantum_config())
        stack.enter_context(jax.core.eval_context())
        stack.enter_context(own_queues())
        stack.enter_context(capture_switched(False))
        stack.enter_context(private.graph_enabled())
        if not _in_session:
            stack.enter_context(_repaired())
        if not hasattr(qml.QNode.__call__, "is_repair"):
            stack.enter_context(replaced(qml.QNode, "__call__", _sent_to(workflow.capture_qnode)))
        yield


@contextmanager
def _repaired() -> Iterator[None]:
    global _in_session
    with ExitStack() as stack:
        stack.enter_context(deep_recursion())
        stack.enter_context(_young_collections_only())
        stack.callback(catalyst_rules.registered.clear)
        for owner, name, repair in (*_repairs(), *_catalyst_repairs()):
            stack.enter_context(replaced(owner, name, repair))
        _in_session = True
        try:
            yield
        finally:
            _in_session = False


@contextmanager
def _young_collections_only() -> Iterator[None]:
    """A full collection walks all that the imports made, and would take a third of the time."""
    before = gc.get_threshold()
    gc.set_threshold(*_YOUNG_COLLECTIONS_ONLY)
    ours = gc.get_threshold()
    try:
        yield
    finally:
        if gc.get_threshold() == ours:  # Another thread's setting stays.
            gc.set_threshold(*before)


@cache
def _repairs() -> list[tuple[Any, str, Callable[[Any], Any]]]:
    module = private.module
    repairs: list[tuple[Any, str, Callable[[Any], Any]]] = [
        (
            module("control_flow.for_loop").ForLoopCallable,
            "__call__",
            _sent_to(control_flow.for_loop),
        ),
        (
            module("control_flow.while_loop").WhileLoopCallable,
            "__call__",
            _sent_to(control_flow.while_loop),
        ),
        (module("ops.op_math.condition").CondCallable, "__call__", _sent_to(control_flow.cond)),
        (module("ops.mid_measure.mid_measure"), "_measure_impl", _measure),
        (module("ops.mid_measure.pauli_measure"), "_pauli_measure_impl", _measure),
        (module("ops.op_math.adjoint"), "_adjoint_transform", lambda _: modifiers.adjoint_of),
        (module("ops.op_math.controlled"), "create_controlled_op", _controlled),
        (module("ops.op_math.adjoint"), "partial", lambda _: _made_under_capture),
        (module("ops.op_math.controlled"), "functools", lambda _: _FUNCTOOLS),
        (qml.operation.Operator, "pow", powers.without_copies),
        (qml.capture.CaptureMeta, "__call__", lambda _: _construct),
        (module("wires"), "_process", _labels),
        (qml.wires.Wires, "__getitem__", _wire_at),
        (qml.math, "allclose", shortcuts.allclose),
        (qml.wires.Wires, "all_wires", shortcuts.quick_all_wires),
        (qml.wires.Wires, "shared_wires", shortcuts.shared_wires),
        (qml.ops.CompositeOp, "wires", composite_wires),
        (qml.capture, "enabled", lambda _: _looks_enabled),
        (private.transform_module(), "_capture_apply", lambda _: _transformed),
        (module("_grad.grad"), "_capture_diff", _derivative),
        (module("_grad.vjp"), "_capture_vjp", _derivative),
        (module("_grad.jvp"), "_capture_jvp", _derivative),
        (module("_grad.value_and_grad"), "_capture_value_and_grad", _derivative),
        # Leaving `qml.capture.pause()` would switch capture on.
        (module("capture.switches"), "enable", lambda _: lambda: None),
        # Looking for Catalyst's older tracer loads an entry point for each `cond`.
        (qml.compiler, "active_compiler", lambda _: lambda: None),
        (module("compiler.compiler"), "active_compiler", lambda _: lambda: None),
        (module("decomposition.decomposition_rule"), "inspect", lambda _: shortcuts.INSPECT),
        *corrections.patches(),
        transforms.OWN_VERSIONS,
    ]
    return [repair for repair in repairs if hasattr(*repair[:2])]


def _catalyst_repairs() -> list[tuple[Any, str, Callable[[Any], Any]]]:
    """None are needed until the user has imported Catalyst."""
    if "catalyst" not in sys.modules:
        return []
    primitives = sys.modules["catalyst.jax_primitives"]
    callbacks = ("catalyst.api_extensions.callbacks", "catalyst.debug.printing")
    tracer = SimpleNamespace(**{**vars(jax), "make_jaxpr": catalyst_rules.given_types})
    return [
        *((sys.modules[name], "capture_enabled", lambda _: _looks_enabled) for name in callbacks),
        (sys.modules[callbacks[0]], "callback_implementation", _callback),
        (primitives, "jax", lambda _: tracer),
        (primitives, "decomprule_p", lambda _: SimpleNamespace(bind=catalyst_rules.register)),
        (sys.modules["catalyst"].QJIT, "__call__", _sent_to(_uncompiled)),
    ]


def _callback(original: Callable[..., Any]) -> Callable[..., Any]:
    """A callback keeps its arguments for their types, and only knows JAX's own tracers."""

    def call(function: Any, *args: Any, device: Any, custom_grad: Any, **kwargs: Any) -> Any:
        bound = partial(original, function, device=device, custom_grad=custom_grad)
        with jax.disable_jit(False):
            return jax.jit(bound)(*args, **kwargs)

    return call


def _uncompiled(_: Capture, compiled: Any, /, *args: Any, **kwargs: Any) -> Any:
    return compiled.user_function(*args, **kwargs)


def _sent_to(handler: Callable[..., Any]) -> Callable[[Any], Any]:
    def repair(original: Callable[..., Any]) -> Callable[..., Any]:
        def method(*args: Any, **kwargs: Any) -> Any:
            capture = active.get()
            return handler(capture, *args, **kwargs) if capture else original(*args, **kwargs)

        method.is_repair = True  # type: ignore[attr-defined]
        return method

    return repair


def _measure(original: Callable[..., Any]) -> Callable[..., Any]:
    def measure(*args: Any, **kwargs: Any) -> Any:
        outcome, capture = original(*args, **kwargs), active.get()
        if capture is None or not capture.is_recording:
            return outcome
        return capture.measure(outcome.measurements[0])

    return measure


def _controlled(original: Callable[..., Any]) -> Callable[..., Any]:
    def create(
        op: Any,
        control: Any,
        control_values: Any = None,
        work_wires: Any = None,
        work_wire_type: str = "borrowed",
    ) -> Any:
        values = control_values
        if hasattr(values, "ndim"):  # Arrays cannot be joined with `+`, nor hashed.
            values = list(values.reshape(-1))
        has_none = isinstance(control, list | tuple | range | qml.wires.Wires) and not len(control)
        if has_none and not jax.tree.leaves(values):
            # PennyLane makes a control without wires, for which it has no rules.
            if isinstance(op, qml.operation.Operator) and qml.QueuingManager.recording():
                qml.QueuingManager.remove(op)
                return qml.apply(op)
            return op
        traced = control_flow.is_traced(*jax.tree.leaves(values))
        if isinstance(op, qml.operation.Operator) and traced:
            qml.QueuingManager.remove(op)
            action = partial(qml.apply, op)
            modifiers.control_of(action, control, values, work_wires, work_wire_type)()
            return None
        if isinstance(op, qml.operation.Operator) or not callable(op):
            return original(op, control, values, work_wires, work_wire_type)
        return modifiers.control_of(op, control, values, work_wires, work_wire_type)

    return create


def _made_under_capture(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    """`partial`, but for `adjoint` or `ctrl` of a function that was made with capture on.

    That closure is about to trace the function with JAX. It is applied here, and JAX gets nothing.
    """
    caller = sys._getframe(1)
    if caller.f_code.co_name != "new_qfunc":
        return partial(function, *args, **kwargs)
    held = caller.f_locals
    if "control" in held:
        keywords = {name: held[name] for name in ("control", "control_values", "work_wires")}
        qml.ctrl(function, **keywords)(*held["args"], **kwargs)
    else:
        qml.adjoint(function, lazy=held["lazy"])(*held["args"], **kwargs)
    return lambda *_: None


_FUNCTOOLS = SimpleNamespace(**{**vars(functools), "partial": _made_under_capture})


def _construct(cls: type, /, *args: Any, **kwargs: Any) -> Any:
    """Make an operator. A list of numbers, which PennyLane hands to numpy, may hold traced ones."""
    if cls in prototypes.GATES and (gate := prototypes.copied(cls, args, kwargs)) is not None:
        qml.QueuingManager.append(gate)
        return gate
    try:
        return type.__call__(cls, *args, **kwargs)
    except jax.errors.TracerArrayConversionError:
        keywords = {name: _stacked(value) for name, value in kwargs.items()}
        return type.__call__(cls, *map(_stacked, args), **keywords)


_construct.autograph_info__ = None  # type: ignore[attr-defined]  # Autograph stops here.


def _stacked(value: Any) -> Any:
    is_list = type(value) in (list, tuple)
    leaves = jax.tree.leaves(value, lambda x: type(x) not in (list, tuple)) if is_list else ()
    return jnp.array(value) if control_flow.is_traced(*leaves) else value


def _labels(original: Callable[..., Any]) -> Callable[..., Any]:
    """Let traced and JAX integers be wires."""

    def process(wires: Any) -> Any:
        if type(wires) in LABEL_TYPES:
            return (wires,)
        if type(wires) is list or type(wires) is tuple:
            labels = tuple(wires)
            if not LABEL_TYPES.issuperset(map(type, labels)):
                labels = tuple([_label(w) if isinstance(w, jax.Array) else w for w in wires])
            try:
                if len(set(labels)) == len(labels):
                    return labels
            except TypeError:
                pass  # PennyLane has the message for it.
            return original(labels)
        if type(wires) is qml.wires.Wires:
            return wires.labels
        if isinstance(wires, jax.core.Tracer):
            return process([wires[i] for i in range(len(wires))] if wires.ndim else [wires])
        return original(wires)

    return process


def _label(wire: Any) -> Any:
    capture = active.get()
    if wire.ndim or not jnp.issubdtype(wire.dtype, jnp.integer):
        raise WireError(f"A wire must be one integer, and got {jax.typeof(wire).str_short()}.")
    if not isinstance(wire, jax.core.Tracer):
        return int(wire)
    return capture.label_of(wire) if capture else wire


def _wire_at(original: Callable[..., Any]) -> Callable[..., Any]:
    def getitem(wires: Any, position: Any) -> Any:
        if type(position) is int:
            return wires.labels[position]
        if isinstance(position, jax.core.Tracer) and all(type(w) is int for w in wires.labels):
            return jnp.array(wires.labels)[position]
        return original(wires, position)

    return getitem


def _looks_enabled() -> bool:
    """`qml.capture.enabled()` is true for the few callers whose capture route peval wants."""
    capture = active.get()
    if capture is None:
        return False
    caller = sys._getframe(1).f_globals.get("__name__", "")
    if caller.startswith("pennylane.templates.") and caller != "pennylane.templates.core":
        return capture.is_rule and capture.keeps_loops  # Templates then index arrays, not lists.
    is_transform = caller == private.transform_module().__name__
    return caller.startswith(("pennylane._grad.", "catalyst.")) or (
        is_transform and _holds_regions(capture)
    )


def _holds_regions(capture: Capture) -> bool:
    queue = qml.QueuingManager.active_context()
    return not capture.is_rule and (
        queue is capture or isinstance(queue, control_flow.ModifierQueue)
    )


def _transformed(function: Any, transform: Any, *targs: Any, **tkwargs: Any) -> Any:
    bound = qml.transforms.core.BoundTransform(transform, targs, tkwargs)

    def call(*args: Any, **kwargs: Any) -> Any:
        capture = active.get()
        assert capture is not None
        return workflow.capture_transform(capture, bound, partial(function, *args, **kwargs))

    return call


def _derivative(original: Callable[..., Any]) -> Callable[..., Any]:
    def differentiate(function: Any, *args: Any, **kwargs: Any) -> Any:
        capture = active.get()
        assert capture is not None
        return original(workflow.stand_in(capture, function), *args, **kwargs)

    return differentiate
