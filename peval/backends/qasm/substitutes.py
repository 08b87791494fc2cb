"""Equations that OpenQASM has no function for, in terms of those that it has."""

from collections.abc import Callable, Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import lax

from peval.core.evaluator import Evaluator
from peval.core.primitives import CUSTOM_DERIVATIVES
from peval.core.values import Compute, Value
from peval.ir.interpreter import select


def _atan2(y: Any, x: Any) -> Any:
    slope = jnp.arctan(y / jnp.where(x == 0, 1.0, x))
    turned = jnp.where(x < 0, slope + jnp.where(y < 0, -np.pi, np.pi), slope)
    return jnp.where(x == 0, jnp.sign(y) * np.pi / 2, turned)


def _round_away(x: Any) -> Any:
    size = jnp.abs(x)
    return jnp.sign(x) * (jnp.floor(size) + (size - jnp.floor(size) >= 0.5))


def _round_to_even(x: Any) -> Any:
    return jnp.where(x - jnp.floor(x) == 0.5, 2 * _round_away(x / 2), _round_away(x))


_FORMULAS: dict[str, Callable[..., Any]] = {
    "atan2": _atan2,
    "rem": lambda x, y: x - y * jnp.where(x / y < 0, jnp.ceil(x / y), jnp.floor(x / y)),
    "rsqrt": lambda x: 1 / jnp.sqrt(x),
    "cbrt": lambda x: jnp.sign(x) * jnp.abs(x) ** (1 / 3),
    "exp2": lambda x: 2.0**x,
    "expm1": lambda x: jnp.exp(x) - 1,
    "log1p": lambda x: jnp.log(1 + x),
    "logistic": lambda x: 1 / (1 + jnp.exp(-x)),
    "sinh": lambda x: (jnp.exp(x) - jnp.exp(-x)) / 2,
    "cosh": lambda x: (jnp.exp(x) + jnp.exp(-x)) / 2,
    "tanh": lambda x: jnp.sign(x) * (2 / (1 + jnp.exp(-2 * jnp.abs(x))) - 1),
    "asinh": lambda x: jnp.sign(x) * jnp.log(jnp.abs(x) + jnp.sqrt(x * x + 1)),
    "acosh": lambda x: jnp.log(x + jnp.sqrt(x * x - 1)),
    "atanh": lambda x: jnp.log((1 + x) / (1 - x)) / 2,
    "is_finite": lambda x: x - x == 0,
    "round": _round_away,
}


def has_substitute(compute: Compute) -> bool:
    if compute.primitive in CUSTOM_DERIVATIVES or compute.primitive.name == "cond":
        return compute.pure
    is_real = all(getattr(v.aval.dtype, "kind", "") == "f" for v in compute.inputs)
    return compute.primitive.name in _FORMULAS and is_real


def substitute(evaluator: Evaluator, compute: Compute) -> Sequence[Value]:
    """The equation's outputs, from other equations that the evaluator is given."""
    name, params, inputs = compute.primitive.name, compute.params, compute.inputs
    if compute.primitive in CUSTOM_DERIVATIVES:
        return evaluator.run(params["call_jaxpr"], inputs, compute.site)
    if name == "cond":
        arms = [evaluator.run(arm, inputs[1:], compute.site) for arm in params["branches"]]
        return [evaluator.trace(select, inputs[0], *column) for column in zip(*arms, strict=True)]
    to_even = params.get("rounding_method") == lax.RoundingMethod.TO_NEAREST_EVEN
    return [evaluator.trace(_round_to_even if to_even else _FORMULAS[name], *inputs)]
