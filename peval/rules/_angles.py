"""Reading a rule's angle, and rounding it to a whole number of steps."""

import math
from typing import Any

import jax.numpy as jnp
import numpy as np
import pennylane as qml

from peval.core.errors import Code, PevalError

MAX_BITS = 52
"""A float64 angle cannot tell finer steps apart."""

_PERIOD = 4 * math.pi
_PERIOD_SHORTFALL = 3.8981718325193755e-17  # (4π - _PERIOD) / 4π
_ULPS = 2.0**-51  # Covers the roundings in `2 * pi * turns`, and in scaling it to steps.


def read_angles(angles: Any, name: str, ndim: int = 0) -> Any:
    """A float64 array, which is traced if the angles are only known at run time."""
    parts = angles if type(angles) in (list, tuple) else [angles]
    is_traced = any(map(qml.math.is_abstract, parts))
    array = jnp.asarray(angles) if is_traced else np.asarray(qml.math.unwrap([angles])[0])
    if array.ndim != ndim:
        message = f"{name} has a batch of angles, of shape {array.shape}, and each needs a circuit."
        raise PevalError(Code.UNSUPPORTED, message, "Run the circuit once for each angle.")
    if not is_traced and not np.all(np.isfinite(array) & np.isreal(array)):
        message = f"{name} has the angle {array}, which is not a finite real number."
        raise PevalError(Code.BAD_ARGUMENT, message, "Check the code that computes the angle.")
    return array.real.astype(float)


def nearest_steps(angles: Any, bits: int) -> Any:
    """The nearest whole number of steps of 2π / 2**bits, ties to even, less multiples of 4π.

    Known and traced angles must round alike. So nothing is divided by a constant, which a
    compiler turns into a product, and no product feeds a sum, which it fuses.
    """
    xp: Any = jnp if qml.math.is_abstract(angles) else np
    is_small = abs(angles) <= _unreduced_range(bits)
    if xp is jnp or not is_small.all():
        angles = xp.where(is_small, angles, _reduced(angles, xp))
    halves = angles * (2**bits / math.pi)
    # π is not a float, so what the user wrote as a tie may arrive just beside one.
    whole = xp.rint(halves)
    is_whole = (abs(halves) >= abs(whole) * (1 - _ULPS)) & (abs(halves) <= abs(whole) * (1 + _ULPS))
    steps = xp.rint(xp.where(is_whole, whole, halves) * 0.5)
    return xp.fmod(steps, 2.0 ** (bits + 1)).astype(int)


def worst_rounding(bits: int) -> float:
    """How far `nearest_steps` can move an angle: half a step, and floating-point error."""
    return math.ldexp(math.pi, -bits) + 2 * _ULPS * _unreduced_range(bits)


def _unreduced_range(bits: int) -> float:
    """Up to here, one product gives the number of steps to a small part of a step."""
    return max(2 * _PERIOD, math.ldexp(_PERIOD, 30 - bits))


def _reduced(angles: Any, xp: Any) -> Any:
    """The angles less a multiple of the true 4π, from which the float's multiples drift."""
    rest = xp.fmod(angles, _PERIOD)
    corrected = rest - xp.fmod((angles - rest) * _PERIOD_SHORTFALL, _PERIOD)
    # Past 2**53 that needs more digits of π, which the sine and cosine have.
    by_sine = 2 * xp.arctan2(xp.sin(angles * 0.5), xp.cos(angles * 0.5))
    return xp.where(abs(angles) < 2.0**53, corrected, by_sine)
