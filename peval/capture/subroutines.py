"""Calling a `qml.templates.Subroutine` that was written for tapes or for PennyLane's capture.

On a tape it gets `Wires` and becomes one operator. Under capture it gets arrays and can return the
outcomes of its measurements. While peval traces, it can do all of that.
"""

import warnings
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from numbers import Number
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import pennylane as qml
from pennylane.wires import Wires

from peval.capture.operator_queue import active
from peval.core.errors import PevalWarning, at_site
from peval.introspection.placeholders import Placeholder
from peval.introspection.snapshots import Snapshot
from peval.introspection.source_lines import is_framework_module, user_site
from peval.operators import _pennylane as private


class WireArray(Wires):  # type: ignore[misc]
    """`Wires` that also have the attributes, indexing and arithmetic of an array of integers."""

    __hash__ = Wires.__hash__

    def __jax_array__(self) -> Any:
        capture = active.get()
        # A jitted function asks for this outside any trace.
        with capture.tracing.current() if capture else nullcontext():
            return jnp.array(list(self))

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(jax.Array, name):
            raise AttributeError(name)
        sizes = {"shape": (len(self),), "size": len(self), "ndim": 1}  # Any labels have these.
        return sizes[name] if name in sizes else getattr(self.__jax_array__(), name)

    def __iter__(self) -> Iterator[Any]:
        return map(_as_number, self.labels)

    def __getitem__(self, position: Any) -> Any:
        if isinstance(position, slice):
            return WireArray(self.labels[position])
        if isinstance(position, jax.core.Tracer | tuple) or np.ndim(position):
            return self.__jax_array__()[position]
        return _as_number(self.labels[position])

    def __ne__(self, other: object) -> Any:
        equal = self == other
        return ~equal if isinstance(equal, jax.Array) else not equal

    def __neg__(self) -> Any:
        return -self.__jax_array__()


def _as_number(label: Any) -> Any:
    """A wire that is chosen at run time as its index, which is the same wire to an operator."""
    capture = active.get()
    return capture.tracing.wrap(label.variable) if capture and type(label) is Placeholder else label


def _elementwise(name: str) -> Callable[[WireArray, Any], Any]:
    """An operator of arrays. One that `Wires` have too keeps their meaning, except under qjit."""
    of_wires = vars(Wires).get(name)

    def method(wires: WireArray, other: Any) -> Any:
        capture, is_numeric = active.get(), isinstance(other, Number | np.ndarray | jax.Array)
        if not of_wires or (is_numeric and capture and capture.is_for_qjit):
            return getattr(wires.__jax_array__(), name)(other)
        if is_numeric and name != "__eq__":
            message = (
                f"A Subroutine's wires are combined with a number{at_site(user_site())}, which is "
                "a set operation here as on a tape, and arithmetic under qjit. Write "
                "jnp.asarray(wires) for arithmetic, or put the number in a list."
            )
            warnings.warn(message, PevalWarning, stacklevel=2)
        return of_wires(Wires(wires.labels), other)

    return method


_BINARY = "add sub mul floordiv mod pow and or xor lshift rshift".split()  # noqa: SIM905
for _name in ("eq", "lt", "le", "gt", "ge", *_BINARY, *(f"r{name}" for name in _BINARY)):
    setattr(WireArray, f"__{_name}__", _elementwise(f"__{_name}__"))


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
