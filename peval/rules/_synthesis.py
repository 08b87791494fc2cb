"""Ross-Selinger synthesis of one RZ, with the result checked in high precision."""

import math
import threading
from functools import lru_cache
from typing import Any, NamedTuple

import mpmath
from pygridsynth.gridsynth import gridsynth_gates  # type: ignore[import-untyped]

from peval.core.errors import Code, PevalError

MIN_EPSILON = 1e-15
"""Below this, the rounding of the circuit's float64 global phase would use up the error."""

FINEST_EPSILON = 1e-30
"""Down to here a circuit can have its phase in its gates, which takes a few more T gates."""

_PHASE_ROUNDING = 2.0**-52
_SPELLINGS = str.maketrans({"X": "HSSH", "W": None, "I": None})
_SPELLINGS_WITH_PHASE = _SPELLINGS | str.maketrans({"W": "HSHSHS"})
# pygridsynth keeps its random generator and mpmath's precision in globals.
_GRIDSYNTH = threading.Lock()

_mp = mpmath.MPContext()
_mp.dps = 50


class Word(NamedTuple):
    """A Clifford+T circuit that approximates one rotation."""

    gates: str
    """H, S and T, in the order in which they are applied."""
    phase: float
    """The angle of the `GlobalPhase` that goes with them."""
    error: float
    """The distance from the rotation in operator norm."""


@lru_cache(maxsize=2**16)
def synthesize(angle: float, epsilon: float) -> Word:
    """Gates that are within `epsilon` of `RZ(angle)`."""
    half_turn = _mp.expj(_mp.mpf(angle) / 2)
    reduced = 2 * _mp.arg(half_turn)
    eighths = int(_mp.nint(4 * reduced / _mp.pi)) % 8
    word = _with_phase("S" * (eighths // 2) + "T" * (eighths % 2), half_turn)
    if word.error <= min(max(epsilon, MIN_EPSILON), 4 * _PHASE_ROUNDING * min(abs(angle), 1000)):
        return word._replace(error=0.0)  # The angle is how float64 writes a multiple of π/4.
    if word.error > epsilon:
        word = _with_phase(_gridsynth(reduced, epsilon), half_turn)
    if word.error > epsilon:
        message = f"pygridsynth missed epsilon={epsilon} for RZ({angle!r}), by giving {word.error}."
        raise PevalError(Code.RULE_RAISED, message, "Try a slightly different epsilon.")
    return word


def _gridsynth(angle: Any, epsilon: float) -> str:
    # For a distance of 2 sin(x / 2), pygridsynth takes 2 sin(x).
    is_free = epsilon >= MIN_EPSILON
    x = 2 * math.asin((0.99 * epsilon - is_free * _PHASE_ROUNDING) / 2)
    with _GRIDSYNTH, mpmath.workdps(_mp.dps):
        tolerance = mpmath.mpf(2 * math.sin(x))
        product: str = gridsynth_gates(mpmath.mpf(angle), tolerance, seed=0, up_to_phase=is_free)
    return product[::-1].translate(_SPELLINGS if is_free else _SPELLINGS_WITH_PHASE)


def _with_phase(gates: str, half_turn: Any) -> Word:
    """Fit a phase to the gates, and find their distance from diag(1 / half_turn, half_turn)."""
    root, factors = _mp.sqrt(0.5), {"S": _mp.j, "T": _mp.expjpi(0.25)}
    a, b, c, d = map(_mp.mpc, (1, 0, 0, 1))
    for gate in gates:
        if gate == "H":
            a, b, c, d = root * (a + c), root * (b + d), root * (a - c), root * (b - d)
        else:
            c, d = c * factors[gate], d * factors[gate]
    # The determinant is a power of exp(iπ/4), so the best phase is a multiple of π/8.
    sixteenths = _mp.nint(8 * _mp.arg(a * half_turn + d / half_turn) / _mp.pi)
    phase = float(sixteenths * _mp.pi / 8)
    turn = _mp.expj(-phase)
    difference = [[a * turn - 1 / half_turn, b * turn], [c * turn, d * turn - half_turn]]
    return Word(gates, phase, float(_norm(difference)))


def _norm(matrix: list[list[Any]]) -> Any:
    """The largest singular value of a 2 × 2 matrix."""
    (a, b), (c, d) = matrix
    mean = sum(abs(entry) ** 2 for entry in (a, b, c, d)) / 2
    return _mp.sqrt(mean + _mp.sqrt(abs(mean**2 - abs(a * d - b * c) ** 2)))
