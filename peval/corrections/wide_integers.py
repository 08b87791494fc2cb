"""Corrections where PennyLane passes an integer through a type that is too short for it."""

import math
from collections.abc import Callable, Sequence
from functools import wraps
from numbers import Integral
from typing import Any

import numpy as np
import pennylane as qml

from peval.introspection.source_lines import is_framework_module
from peval.operators import _pennylane as private
from peval.operators.skeletons import Walk, rebuild
from peval.patches.install import Overlay

_WIDEST_INT64 = 62


def with_wide_integers(op: Any) -> Any:
    """The operator with its integer parameters in 64 bits. Shorter ones would wrap in a rule."""
    if not any(map(_is_short_integer, op.data)) or not is_framework_module(type(op).__module__):
        return op
    walk = Walk(private.parameters(op), op.wires.labels)
    skeleton = walk.visit(op)
    data = list(map(_widened, walk.params))
    with qml.QueuingManager.stop_recording():
        return rebuild(skeleton, data, list(walk.wires))


def _widened(value: Any) -> Any:
    return value.astype(np.int64) if _is_short_integer(value) else value


def _is_short_integer(value: Any) -> bool:
    dtype = getattr(value, "dtype", None)
    return isinstance(dtype, np.dtype) and dtype.kind in "biu" and dtype != np.int64


def wide_basis_state(original: Callable[..., None]) -> Callable[..., None]:
    """`BasisState.__init__`, which takes an integer apart with masks of 64 bits."""

    @wraps(original)  # `plain_arity` reads the signature, and stored kinds depend on its answer.
    def initialise(self: Any, state: Any, wires: Any, *args: Any, **kwargs: Any) -> None:
        if isinstance(state, Integral):
            width = len(qml.wires.Wires(wires))
            if width > _WIDEST_INT64 and int(state) < 2**width:
                state = np.array([int(state) >> place & 1 for place in reversed(range(width))])
        original(self, state, wires, *args, **kwargs)

    return initialise


def wide_signed_digits(original: Callable[[int, int], list[int]]) -> Callable[..., list[int]]:
    """The non-adjacent form of `PCPhase`'s dimension, which PennyLane finds in 64 bits."""

    def signed_digits(number: int, count: int) -> list[int]:
        if count <= _WIDEST_INT64:
            return original(number, count)
        triple = 3 * number
        return [(triple >> place & 1) - (number >> place & 1) for place in range(count, 0, -1)]

    return signed_digits


def with_wide_gcd(numpy: Any) -> Overlay:
    """numpy with a `gcd` for integers of any size, for `Multiplier` and `ModExp`."""
    return Overlay(numpy, gcd=math.gcd)


def with_wide_arrays(numpy: Any) -> Overlay:
    """For `SumOfSlatersPrep`, whose indices become floats if they lie on both sides of 2⁶³."""

    def array(items: Any, *args: Any, **kwargs: Any) -> Any:
        is_list = isinstance(items, list | tuple) and not (args or kwargs)
        if is_list and any(type(item) is int and item >> 63 > 0 for item in items):
            kwargs = {"dtype": object}
        return numpy.array(items, *args, **kwargs)

    return Overlay(numpy, array=array)


def with_exact_comparisons(module: Any) -> Overlay:
    """For the constructor of `OutPoly`, which asks whether coefficients are zero, or whole."""

    def is_close(first: Any, second: Any) -> bool:
        return bool(abs(first - (second or 0)) < 1e-8)  # An integer minus 0.0 would be a float.

    def are_close(first: Sequence[Any], second: Sequence[Any]) -> bool:
        return all(map(is_close, first, second))

    def nearest(values: Sequence[Any]) -> list[int]:
        return [round(value) for value in values]

    return Overlay(module, isclose=is_close, allclose=are_close, floor=nearest)
