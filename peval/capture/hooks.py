"""The replacements that send PennyLane's and Catalyst's constructs to the running capture.

Each is joined to its entry in `peval.patches.registry` by `peval.session`. A function that takes
`original` returns the replacement for it, and the others are replacements themselves.
"""

import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import pennylane as qml
from pennylane.exceptions import WireError

from peval.capture import modifiers, workflow
from peval.capture.jax_trace import is_traced
from peval.capture.operator_queue import Capture, active
from peval.introspection.placeholders import LABEL_TYPES
from peval.operators import fast_construction
from peval.patches.install import Overlay
from peval.patches.targets import Replacer


def sent_to(handler: Callable[..., Any]) -> Replacer:
    """Have `handler` take a call, with the capture as its first argument, if one is running."""

    def replacer(original: Callable[..., Any]) -> Callable[..., Any]:
        def method(*args: Any, **kwargs: Any) -> Any:
            capture = active.get()
            return handler(capture, *args, **kwargs) if capture else original(*args, **kwargs)

        method.sends_to_capture = True  # type: ignore[attr-defined]
        return method

    return replacer


def measure(original: Callable[..., Any]) -> Callable[..., Any]:
    """A mid-circuit measurement gives a traced outcome, unless PennyLane's own queue has it."""

    def measured(*args: Any, **kwargs: Any) -> Any:
        outcome, capture = original(*args, **kwargs), active.get()
        if capture is None or not capture.is_recording:
            return outcome
        return capture.measure(outcome.measurements[0])

    return measured


def controlled(original: Callable[..., Any]) -> Callable[..., Any]:
    """`qml.ctrl`, also of a function with control flow, on traced values, or on no wires."""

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
        traced = is_traced(*jax.tree.leaves(values))
        if isinstance(op, qml.operation.Operator) and traced:
            qml.QueuingManager.remove(op)
            action = partial(qml.apply, op)
            modifiers.control_of(action, control, values, work_wires, work_wire_type)()
            return None
        if isinstance(op, qml.operation.Operator) or not callable(op):
            return original(op, control, values, work_wires, work_wire_type)
        return modifiers.control_of(op, control, values, work_wires, work_wire_type)

    return create


def made_under_capture(function: Any, /, *args: Any, **kwargs: Any) -> Any:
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


def functools_under_capture(original: Any) -> Overlay:
    """`functools`, with `made_under_capture` for its `partial`."""
    return Overlay(original, partial=made_under_capture)


def construct(cls: type, /, *args: Any, **kwargs: Any) -> Any:
    """Make an operator. A list of numbers, which PennyLane hands to numpy, may hold traced ones."""
    if (
        cls in fast_construction.GATES
        and (gate := fast_construction.copied(cls, args, kwargs)) is not None
    ):
        qml.QueuingManager.append(gate)
        return gate
    try:
        return type.__call__(cls, *args, **kwargs)
    except jax.errors.TracerArrayConversionError:
        keywords = {name: _stacked(value) for name, value in kwargs.items()}
        return type.__call__(cls, *map(_stacked, args), **keywords)


construct.autograph_info__ = None  # type: ignore[attr-defined]  # Autograph stops here.


def _stacked(value: Any) -> Any:
    is_list = type(value) in (list, tuple)
    leaves = jax.tree.leaves(value, lambda x: type(x) not in (list, tuple)) if is_list else ()
    return jnp.array(value) if is_traced(*leaves) else value


def wire_labels(original: Callable[..., Any]) -> Callable[..., Any]:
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


def wire_at(original: Callable[..., Any]) -> Callable[..., Any]:
    """Let a traced integer index a register of integer wires."""

    def getitem(wires: Any, position: Any) -> Any:
        if type(position) is int:
            return wires.labels[position]
        if isinstance(position, jax.core.Tracer) and all(type(w) is int for w in wires.labels):
            return jnp.array(wires.labels)[position]
        return original(wires, position)

    return getitem


def transformed(function: Any, transform: Any, *targs: Any, **tkwargs: Any) -> Any:
    """The function under a PennyLane transform, which the capture records when it is called."""
    bound = qml.transforms.core.BoundTransform(transform, targs, tkwargs)

    def call(*args: Any, **kwargs: Any) -> Any:
        capture = active.get()
        assert capture is not None
        return workflow.capture_transform(capture, bound, partial(function, *args, **kwargs))

    return call


def derivative(original: Callable[..., Any]) -> Callable[..., Any]:
    """PennyLane differentiates a stand-in, and peval captures the function itself."""

    def differentiate(function: Any, *args: Any, **kwargs: Any) -> Any:
        capture = active.get()
        assert capture is not None
        return original(workflow.differentiable_stand_in(capture, function), *args, **kwargs)

    return differentiate


def is_capturing() -> bool:
    """Whether peval is capturing a function or a rule in this thread."""
    return active.get() is not None


def callback(original: Callable[..., Any]) -> Callable[..., Any]:
    """Bind a Catalyst callback under `jax.jit`, so that it gets JAX's own tracers."""

    def call(function: Any, *args: Any, device: Any, custom_grad: Any, **kwargs: Any) -> Any:
        bound = partial(original, function, device=device, custom_grad=custom_grad)
        with jax.disable_jit(False):
            return jax.jit(bound)(*args, **kwargs)

    return call


def uncompiled(_: Capture, compiled: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Trace a function that `qml.qjit` has compiled, in place of running it."""
    return compiled.user_function(*args, **kwargs)
