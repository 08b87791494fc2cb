"""The rule that approximates RZ by Hadamard, S and T gates."""

import math
import re
import sys
from collections.abc import Callable, Collection
from numbers import Real
from typing import Any

import pennylane as qml

from peval.core.declared_errors import declare_error
from peval.core.errors import Code, PevalError
from peval.operators.make_gate import apply_named
from peval.rules._angles import read_angles
from peval.rules._synthesis import MIN_EPSILON, synthesize

_GATES = {
    "HSSH": "PauliX",
    "SSS": "Adjoint(S)",
    "SS": "PauliZ",
    "H": "Hadamard",
    "S": "S",
    "T": "T",
}
"""By their spelling in a `Word`, longest first."""


def clifford_t(epsilon: float) -> qml.decomposition.DecompositionRule:
    """A rule that replaces `RZ` by `Hadamard`, `S`, `T` and `GlobalPhase` at compile time.

    >>> options = {"fixed_decomps": {qml.RZ: clifford_t(1e-10)}}

    It takes about 3 log2(1 / epsilon) T gates, and at most one for a multiple of π/4. The angle
    must be known at compile time.

    Args:
        epsilon: the error allowed for each rotation, in operator norm with the global phase
            included. It is at least 1e-15, and less than 1.
    """
    given = epsilon.item() if getattr(epsilon, "shape", None) == () else epsilon  # type: ignore[attr-defined]
    if not isinstance(given, Real) or not MIN_EPSILON <= float(given) < 1:
        fix = f"Give a number that is at least {MIN_EPSILON}, the limit of float64, and below 1."
        raise PevalError(Code.BAD_OPTION, f"epsilon is {epsilon!r}.", fix)
    bound = float(given)
    return _as_rule(lambda phi, wires, **_: _approximate(phi, wires, bound), bound)


def synthesis_rule(bound: float, gate_set: Collection[str], margin: float) -> Any:
    """As `clifford_t`, but it uses any shorter spelling that the gate set has.

    It declares `margin` times the error that it has, and at most `bound`.
    """
    spellings = "|".join(s for s, name in _GATES.items() if len(s) == 1 or name in gate_set)
    return _as_rule(
        lambda phi, wires, **_: _approximate(phi, wires, bound, spellings, margin), bound
    )


def _as_rule(function: Callable[..., None], bound: float) -> Any:
    def costs(*_: Any, **__: Any) -> dict[Any, int]:
        count = math.ceil(-3 * math.log2(bound))
        return {qml.T: count, qml.Hadamard: count, qml.S: (count + 1) // 2, qml.GlobalPhase: 1}

    rule = qml.register_resources(costs, function, exact=False)
    rule.name, rule.made_for = "clifford_t", "RZ"
    return rule


def _approximate(
    phi: Any, wires: Any, bound: float, spellings: str = ".", margin: float = 1.0
) -> None:
    if qml.math.is_abstract(phi):
        raise PevalError(
            Code.NEEDS_VALUE,
            "clifford_t needs the angle of RZ, which is only known at run time.",
            fix="Make the angle a constant, with static_argnums for example, or use "
            "peval.rules.phase_gradient, which takes run-time angles.",
        )
    word = synthesize(float(read_angles(phi, "RZ")), bound / margin)
    if word.error:
        # With room for the rounding of a float64 simulation that checks the bound.
        rounding = (len(word.gates) + 2) * sys.float_info.epsilon
        declare_error(min(bound, margin * word.error + rounding))
    for spelling in re.findall(spellings, word.gates):
        apply_named(_GATES[spelling], wires)
    if word.phase:
        qml.GlobalPhase(word.phase)
