"""`peval demo`: compiles and checks six RZ gates, each added into a phase-gradient register."""

import math
from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import partial
from typing import Any

import numpy as np
import pennylane as qml

from peval.analysis.wording import table
from peval.api import specialize
from peval.pipeline.transform import decompose
from peval.rules import phase_gradient, prepare_phase_gradient
from peval.runtime.execute import require_catalyst

_TURNS = [Fraction(text) for text in ("1/2", "1/4", "3/4", "1/64", "7/8", "1/128")]
_GATES = ("Toffoli", "CNOT", "PauliX", "Hadamard", "GlobalPhase")
_ANGLE, _GRADIENT, _WORK = range(1, 7), range(7, 13), range(13, 18)
_WIRES = 18
_TOLERANCE = 1e-9


def demonstrate() -> tuple[str, bool]:
    """What `peval demo` prints, and whether the check passed."""
    require_catalyst("peval demo")
    sides = [_decomposed(is_adaptive) for is_adaptive in (False, True)]
    rows = []
    for turns in _TURNS:
        counts = [specialize(partial(side, [turns])).resources().toffoli_count for side in sides]
        rows.append([f"2π × {turns}", *counts])
    compiled = [qml.qjit(_qnode(side, _TURNS), capture=True) for side in sides]
    full, specialised = map(_executed_toffolis, compiled)

    steps = 2 ** len(_ANGLE)
    wanted = _qnode(_rotate, [Fraction(round(turns * steps), steps) for turns in _TURNS])()
    difference = float(np.max([np.linalg.norm(circuit() - wanted) for circuit in compiled]))
    passed = difference <= _TOLERANCE
    lines = [
        f"{len(_TURNS)} RZ gates, each added into a {len(_GRADIENT)}-bit phase-gradient register,",
        f"decomposed to {', '.join(_GATES)}.",
        "",
        *table([["Toffolis for", "full width", "specialised"], *rows]),
        "",
        "Compiled with qml.qjit(capture=True), and counted as Catalyst runs them:",
        f"{full} Toffolis at full width, {specialised} when specialised.",
        "",
        f"{'Passed' if passed else 'Failed'}: on lightning.qubit, both states are within "
        f"{difference:.1e} of plain RZ gates at the rounded angles.",
    ]
    return "\n".join(lines), passed


def _rotate(all_turns: Sequence[Fraction]) -> None:
    for turns in all_turns:
        qml.RZ(2 * math.pi * float(turns), 0)


def _decomposed(is_adaptive: bool) -> Any:
    rule = phase_gradient(_ANGLE, _GRADIENT, _WORK, adaptive_precision=is_adaptive)
    return decompose(_rotate, gate_set=_GATES, fixed_decomps={qml.RZ: rule})


def _qnode(rotate: Callable[[Sequence[Fraction]], None], turns: Sequence[Fraction]) -> Any:
    def circuit() -> Any:
        prepare_phase_gradient(_GRADIENT)
        qml.Hadamard(0)
        rotate(turns)
        return qml.state()

    return qml.QNode(circuit, qml.device("lightning.qubit", wires=_WIRES))


def _executed_toffolis(compiled: Any) -> int:
    return int(qml.specs(compiled, level="device")().resources.gate_types.get("Toffoli", 0))
