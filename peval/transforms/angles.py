"""Arithmetic on angles that may be known, found at run time, or differentiated."""

import cmath
from collections.abc import Iterable
from functools import reduce
from operator import add
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import pennylane as qml

ROUNDING = 1e-14
_LARGE = 1e3


def is_known(value: Any) -> bool:
    """Whether it may be looked at. A differentiated value may not: its gate must stay."""
    if isinstance(value, jax.core.Tracer):
        return False
    return not (qml.math.requires_grad(value) or qml.math.is_abstract(value))


def is_zero(angle: Any, tolerance: float = ROUNDING) -> bool:
    return is_known(angle) and bool(np.all(np.abs(qml.math.toarray(angle)) <= tolerance))


def widened(angle: Any) -> Any:
    """As a wide float, so that an integer or a float32 does not round what is added to it."""
    if isinstance(angle, jax.core.Tracer):
        return angle if angle.dtype.kind == "c" else jnp.asarray(angle, float)
    if not is_known(angle) or qml.math.ndim(angle):
        return angle
    number = complex(angle)
    if number.imag:
        return number
    # Every rotation repeats after 4π. Through exp, since multiples of a rounded π lose accuracy.
    return (
        2 * cmath.phase(cmath.exp(0.5j * number)) if _LARGE < abs(number) < np.inf else number.real
    )


def total(angles: Iterable[Any]) -> Any:
    terms = [widened(angle) for angle in angles]
    return reduce(add, [term for term in terms if not is_zero(term, 0)] or [0.0])
