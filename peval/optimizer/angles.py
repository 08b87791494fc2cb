"""Angles as a constant plus multiples of run-time values, so that `x` and `-x` cancel."""

from __future__ import annotations

import math
from collections.abc import Collection, Mapping
from functools import partial, reduce
from typing import Any, NamedTuple

import jax.numpy as jnp
import mpmath
import numpy as np

from peval.core.evaluator import Evaluator
from peval.core.values import Compute, Known, Unknown, Value
from peval.decomposition.special_angles import TOLERANCE

EIGHTH = math.pi / 4
"""An eighth of a turn: the angle of a T gate."""

_ROUNDING = 4e-15
_LARGE = 1e3
_MOST_DEPTH = 6
"""How many equations are looked through to find what an angle is a multiple of."""


class Angle(NamedTuple):
    """`constant` plus each variable of `terms` times its coefficient, modulo 4π."""

    constant: float = 0.0
    terms: Mapping[Unknown, float] = {}

    @property
    def eighths(self) -> int | None:
        """The number of π/4 that it is, from 0 to 15, if it is known to be a whole one."""
        count = round(self.constant / EIGHTH)
        is_whole = not self.terms and abs(self.constant - count * EIGHTH) <= TOLERANCE
        return count % 16 if is_whole else None

    def plus(self, other: Angle, factor: float = 1.0) -> Angle:
        """This angle plus `factor` times the other."""
        if factor == 1 and len(self.terms) < len(other.terms):
            return other.plus(self)
        terms = self.terms
        if other.terms and factor:
            terms = dict(terms)
            for variable, coefficient in other.terms.items():
                terms[variable] = terms.get(variable, 0.0) + factor * coefficient
                if abs(terms[variable]) <= _ROUNDING * abs(factor * coefficient):
                    del terms[variable]
        return Angle(self.constant + factor * other.constant, terms)

    def scaled(self, factor: float) -> Angle:
        return ZERO.plus(self, factor)

    def repeated(self, count: int) -> Angle:
        return Angle(repeated_angle(self.constant, count), self.scaled(count).terms)

    def emit(self, evaluator: Evaluator) -> Value:
        """The angle as a float64, with any arithmetic appended to the evaluator's code."""
        parts = [
            variable
            if coefficient == 1 and variable.aval.dtype == np.float64
            else evaluator.trace(product, variable, _float(coefficient))
            for variable, coefficient in self.terms.items()
        ]
        if self.constant or not parts:
            parts.append(_float(self.constant))
        return reduce(partial(evaluator.trace, jnp.add), parts)


ZERO = Angle()


def repeated_angle(angle: float, count: int) -> float:
    """`count * angle`, taken modulo 4π if it is large, so that no accuracy is lost."""
    sixteenths = round(2 * angle / EIGHTH)
    if abs(angle - sixteenths * EIGHTH / 2) <= _ROUNDING:
        return ((sixteenths * count + 16) % 32 - 16) * EIGHTH / 2
    if abs(angle) <= _LARGE / max(count, 1):
        return angle * count
    with mpmath.workprec(128 + count.bit_length() + max(math.frexp(angle)[1], 0)):
        whole, period = mpmath.mpf(angle) * count, 4 * mpmath.pi
        return float(whole - period * mpmath.nint(whole / period))


def product(first: Any, second: Any) -> Any:
    """For tracing. It is in float64, so that one float32 does not round the result."""
    return jnp.asarray(first, np.float64) * jnp.asarray(second, np.float64)


def _float(number: float) -> Known:
    return Known(np.array(number, np.float64))


def angle_of(value: Value, inputs: Collection[Unknown]) -> Angle | None:
    """A real scalar as an angle, or `None` if it is not finite. `inputs` are not looked through."""
    constant, terms = _linear(value, inputs, _MOST_DEPTH)
    if not all(map(math.isfinite, [constant, *terms.values()])):
        return None
    if abs(constant) > _LARGE:  # It would round away what is added to it.
        return Angle(0.0, {value: 1.0}) if terms else Angle(repeated_angle(constant, 1))  # type: ignore[dict-item]
    return Angle(constant, terms)


def _linear(value: Value, inputs: Collection[Unknown], depth: int) -> Angle:
    if isinstance(value, Known):
        return Angle(float(value.value))
    equation = value.producer
    if depth and type(equation) is Compute and value not in inputs:
        name, operands = equation.primitive.name, equation.inputs
        is_exact = value.aval.dtype == np.float64 or name == "neg"
        if is_exact and all(v.aval.dtype.kind == "f" and not v.aval.shape for v in operands):
            match name, [_linear(operand, inputs, depth - 1) for operand in operands]:
                case "convert_element_type", [same]:
                    return same
                case "neg", [other]:
                    return other.scaled(-1)
                case "add" | "sub", [left, right]:
                    return left.plus(right, 1 if name == "add" else -1)
                case "mul", [factor, other] if not factor.terms:
                    return other.scaled(factor.constant)
                case "mul", [other, factor] if not factor.terms:
                    return other.scaled(factor.constant)
                case "div", [other, divisor] if divisor.constant and not divisor.terms:
                    return other.scaled(1 / divisor.constant)
    return Angle(0.0, {value: 1.0})
