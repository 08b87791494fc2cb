"""Calling a `qml.templates.Subroutine` that was written for tapes or for PennyLane's capture.

On a tape it gets `Wires` and becomes one operator. Under capture it gets arrays and can return the
outcomes of its measurements. While peval traces, it can do all of that.
"""

import operator
from collections.abc import Callable
from numbers import Number
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import pennylane as qml
from pennylane.wires import Wires

from peval.capture.operator_queue import active
from peval.introspection.placeholders import Placeholder
from peval.introspection.snapshots import Snapshot
from peval.introspection.source_lines import is_framework_module
from peval.operators import _pennylane as private

_ARRAYS = (np.ndarray, jax.Array)


class WireArray(Wires):  # type: ignore[misc]
    """`Wires` that also have the attributes, indexing and arithmetic of an array of integers."""

    def __jax_array__(self) -> Any:
        capture = active.get()
        assert capture is not None
        wrap = capture.tracing.wrap
        return jnp.array([wrap(w.variable) if type(w) is Placeholder else w for w in self.labels])

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(jax.Array, name):
            raise AttributeError(name)
        sizes = {"shape": (len(self),), "size": len(self), "ndim": 1}  # Any labels have these.
        return sizes[name] if name in sizes else getattr(self.__jax_array__(), name)

    def __getitem__(self, position: Any) -> Any:
        if isinstance(position, slice):
            return WireArray(self.labels[position])
        if isinstance(position, jax.core.Tracer | tuple) or np.ndim(position):
            return self.__jax_array__()[position]
        return self.labels[position]


def _elementwise(name: str, is_reflected: bool) -> Callable[[WireArray, Any], Any]:
    operation = getattr(operator, name)

    def method(wires: WireArray, other: Any) -> Any:
        first = wires.__jax_array__() if isinstance(other, (Number, *_ARRAYS)) else Wires(wires)
        return operation(other, first) if is_reflected else operation(first, other)

    return method


for _name in ("add", "sub", "mul", "floordiv", "mod"):
    setattr(WireArray, f"__{_name}__", _elementwise(_name, False))
    setattr(WireArray, f"__r{_name}__", _elementwise(_name, True))


def with_wire_arrays(original: Callable[..., Any]) -> Callable[..., Any]:
    """`Subroutine.definition`, which gives a user's function its wires as `WireArray`s."""

    def definition(subroutine: Any, *args: Any, **kwargs: Any) -> Any:
        if active.get() is None or is_framework_module(subroutine.__module__ or ""):
            return original(subroutine, *args, **kwargs)
        bound = subroutine.signature.bind(*args, **kwargs)
        for name in subroutine.wire_argnames:
            if type(bound.arguments.get(name)) is Wires:
                bound.arguments[name] = WireArray(bound.arguments[name].labels)
        return original(subroutine, *bound.args, **bound.kwargs)

    return definition


def inlined_if_dynamic(original: Callable[..., Any]) -> Callable[..., Any]:
    """`Subroutine.__call__`. One that cannot be a single operator is traced into its caller."""

    def call(subroutine: Any, *args: Any, **kwargs: Any) -> Any:
        capture = active.get()
        if capture is None or capture.is_rule or not capture.is_recording:
            return original(subroutine, *args, **kwargs)
        before = Snapshot(subroutine, args, kwargs)
        try:
            op = subroutine.operator(*args, **kwargs)
        except Exception:  # It may compute with an outcome. Any other error comes again below.
            if before.advances_stream:
                raise
        else:
            if not any(isinstance(x, qml.ops.MeasurementValue) for x in jax.tree.leaves(op.output)):
                return op.output
            capture.remove(op)
        before.restore()
        bound = private.subroutine_arguments(subroutine, args, kwargs)
        return subroutine.definition(*bound.args, **bound.kwargs)

    return call
