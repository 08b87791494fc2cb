"""Equations on complex numbers, as equations on their real and imaginary parts.

PennyLane's exponentials reach a real angle by way of complex coefficients. Products with a part
that is known to be 0 are left out, so such an angle comes out as plain arithmetic.
"""

from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np

from peval.core.evaluator import Evaluator
from peval.core.primitives import MOVES
from peval.core.values import Compute, Known, Value


class Parts(NamedTuple):
    """A part that is a scalar stands for an array that is full of it."""

    real: Value
    imag: Value


ZERO = Known(np.array(0.0))
_LINEAR = {p.name for p in MOVES} - {"scatter"} | {"reduce_sum", "cumsum"}
_FORMULAS = "add add_any sub neg conj mul div square exp copy stop_gradient convert_element_type"
_NAMES = {*_LINEAR, *_FORMULAS.split(), "complex", "real", "imag", "abs", "eq", "ne", "integer_pow"}


def is_complex(value: Value) -> bool:
    return getattr(value.aval.dtype, "kind", "") == "c"


def splits(compute: Compute) -> bool:
    """Whether `Splitter` takes an equation that has complex operands or results."""
    return compute.primitive.name in _NAMES and compute.params.get("y", 1) > 0


def _is(value: Value, number: int) -> bool:
    return isinstance(value, Known) and bool((value.value == number).all())


def _as_float(x: Any) -> Any:
    return jnp.asarray(x, float)


def _spread(x: Any, like: Any) -> Any:
    return jnp.broadcast_to(x, like.shape).astype(like.dtype)


class Splitter:
    """Gives the real equations to an evaluator. `parts_of` is for complex variables."""

    def __init__(self, evaluator: Evaluator, parts_of: Callable[[Value], Parts]) -> None:
        self._evaluator, self._trace, self._parts_of = evaluator, evaluator.trace, parts_of

    def results(self, compute: Compute) -> list[Parts]:
        """For each output. A real one is the `real` of its parts."""
        if compute.primitive.name in _LINEAR:
            columns = [self._linear(compute, side) for side in range(2)]
            return [Parts(*pair) for pair in zip(*columns, strict=True)]
        (output,) = compute.outputs
        parts = self._formula(compute, list(map(self._parts, compute.inputs)))
        if is_complex(output):
            return [parts]
        return [Parts(self._like(parts.real, output.aval.shape, output.aval.dtype), ZERO)]

    def _parts(self, value: Value) -> Parts:
        if isinstance(value, Known):
            array = value.value.astype(complex)
            return Parts(Known(np.array(array.real)), Known(np.array(array.imag)))
        return (
            self._parts_of(value)
            if is_complex(value)
            else Parts(self._trace(_as_float, value), ZERO)
        )

    def _like(self, value: Value, shape: Sequence[int], dtype: Any) -> Value:
        return self._trace(_spread, value, Known(np.broadcast_to(np.zeros((), dtype), shape)))

    def _linear(self, compute: Compute, side: int) -> list[Value]:
        operands = [
            self._like(self._parts(v)[side], v.aval.shape, float) if is_complex(v) else v
            for v in compute.inputs
        ]
        params = dict(compute.params)
        if params.get("fill_value") is not None:
            fill = complex(params["fill_value"])
            params["fill_value"] = (fill.real, fill.imag)[side]
        return self._evaluator.apply(compute.primitive, params, operands, compute.site)

    def _formula(self, compute: Compute, operands: Sequence[Parts]) -> Parts:
        trace, x, y = self._trace, operands[0], operands[-1]
        match compute.primitive.name:
            case "add" | "add_any":
                return Parts(*map(self._sum, x, y))
            case "sub":
                return Parts(*map(self._sum, x, map(self._minus, y)))
            case "neg":
                return Parts(*map(self._minus, x))
            case "conj":
                return Parts(x.real, self._minus(x.imag))
            case "mul":
                return self._times(x, y)
            case "square" | "integer_pow":
                return reduce(self._times, [x] * compute.params.get("y", 2))
            case "div":
                above = self._times(x, Parts(y.real, self._minus(y.imag)))
                return Parts(
                    *(p if _is(p, 0) else trace(jnp.divide, p, self._norm(y)) for p in above)
                )
            case "exp":
                size = trace(jnp.exp, x.real)
                return Parts(*(self._product(size, trace(f, x.imag)) for f in (jnp.cos, jnp.sin)))
            case "complex":
                return Parts(x.real, y.real)
            case "imag":
                return Parts(x.imag, ZERO)
            case "abs":
                return Parts(trace(jnp.sqrt, self._norm(x)), ZERO)
            case "eq":
                return Parts(trace(jnp.logical_and, *self._each(jnp.equal, x, y)), ZERO)
            case "ne":
                return Parts(trace(jnp.logical_or, *self._each(jnp.not_equal, x, y)), ZERO)
            case "convert_element_type" if compute.outputs[0].aval.dtype == bool:
                return Parts(trace(jnp.logical_or, *x), ZERO)
        return x

    def _each(self, function: Callable[..., Any], x: Parts, y: Parts) -> list[Value]:
        return [self._trace(function, a, b) for a, b in zip(x, y, strict=True)]

    def _norm(self, x: Parts) -> Value:
        return self._sum(*(self._product(part, part) for part in x))

    def _times(self, x: Parts, y: Parts) -> Parts:
        real = self._product(x.real, y.real), self._minus(self._product(x.imag, y.imag))
        imag = self._product(x.real, y.imag), self._product(x.imag, y.real)
        return Parts(self._sum(*real), self._sum(*imag))

    def _product(self, a: Value, b: Value) -> Value:
        if _is(a, 0) or _is(b, 0):
            return ZERO
        return b if _is(a, 1) else a if _is(b, 1) else self._trace(jnp.multiply, a, b)

    def _sum(self, a: Value, b: Value) -> Value:
        return b if _is(a, 0) else a if _is(b, 0) else self._trace(jnp.add, a, b)

    def _minus(self, a: Value) -> Value:
        return a if _is(a, 0) else self._trace(jnp.negative, a)
