"""The reference case: six rotations, each added into a six-bit phase-gradient register."""

import math
from fractions import Fraction
from typing import Any

import pennylane as qml

from peval.analysis.wording import table
from peval.api import decompose, specialize
from peval.rules import phase_gradient, prepare_phase_gradient

_TURNS = [Fraction(text) for text in ("1/2", "1/4", "3/4", "1/64", "7/8", "1/128")]
_GATES = ("Toffoli", "CNOT", "PauliX", "Hadamard", "GlobalPhase")
_ANGLE, _GRADIENT, _WORK = range(1, 7), range(7, 13), range(13, 18)


def demonstrate() -> tuple[str, bool]:
    """What `peval demo` prints, and whether the check passed."""
    rule = phase_gradient(_ANGLE, _GRADIENT, _WORK)

    def rotate(angles: Any) -> None:
        for angle in angles:
            qml.RZ(angle, 0)

    def circuit(angles: Any) -> Any:
        prepare_phase_gradient(_GRADIENT)
        qml.Hadamard(0)
        decompose(rotate, gate_set=_GATES, fixed_decomps={qml.RZ: rule})(angles)
        return qml.state()

    def toffolis(angles: list[float]) -> list[Any]:
        programs = (specialize(circuit, angles, static_argnums=known) for known in ((), 0))
        return [program.resources().toffoli_count for program in programs]

    angles = [2 * math.pi * float(turns) for turns in _TURNS]
    rows = [[f"2π × {turns}", *toffolis([a])] for turns, a in zip(_TURNS, angles, strict=True)]
    generic, specialised = toffolis(angles)
    verification = specialize(circuit, angles, static_argnums=0).verify()
    lines = [
        f"{len(angles)} RZ gates, each added into a {len(_GRADIENT)}-bit phase-gradient register,",
        f"decomposed to {', '.join(_GATES)}.",
        "",
        *table([["angle", "generic", "specialised"], *rows, ["Toffolis", generic, specialised]]),
        "",
        f"The generic rule takes {generic} Toffolis. Given the angles, it takes {specialised}.",
        "",
        str(verification),
    ]
    return "\n".join(lines), bool(verification)
