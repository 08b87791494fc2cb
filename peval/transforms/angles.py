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
    """Whether a value is a constant. A differentiated one is not, since its gate must stay."""
    if isinstance(value, jax.core.Tracer):
        return False
    return not (qml.math.requires_grad(value) or qml.math.is_abstract(value))


def is_zero(angle: Any, tolerance: float = ROUNDING) -> bool:
    """Whether an angle, or every entry of an array, is known and within `tolerance` of zero."""
    return is_known(angle) and bool(np.all(np.abs(qml.math.toarray(angle)) <= tolerance))


def widened(angle: Any) -> Any:
    """An angle as a 64-bit float, so that sums do not round. A large one is reduced modulo 4π."""
    if isinstance(angle, jax.core.Tracer):
        return angle if angle.dtype.kind == "c" else jnp.asarray(angle, float)
    if not is_known(angle) or qml.math.ndim(angle):
        return angle
    number = complex(angle)
    if number.imag:
        return number
    if _LARGE < abs(number) < np.inf:  # Through exp, since multiples of a rounded π lose accuracy.
        return 2 * cmath.phase(cmath.exp(0.5j * number))
    return number.real


def total(angles: Iterable[Any]) -> Any:
    """The sum of the widened angles, leaving out known zeros."""
    terms = [widened(angle) for angle in angles]
    return reduce(add, [term for term in terms if not is_zero(term, 0)] or [0.0])
