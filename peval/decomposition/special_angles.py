"""The rules that `optimize=True` adds: exact Clifford+T circuits for special angles."""

import heapq
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from itertools import count
from typing import Any

import numpy as np
import pennylane as qml

from peval.core.values import Array, Known, Value
from peval.corrections.synthesis_checks import own_matrix
from peval.decomposition.costs import Costs
from peval.decomposition.routes import Route
from peval.ir.gate_table import GATES, GateMeaning
from peval.operators import _pennylane as private
from peval.operators.kinds import OperatorKind
from peval.operators.make_gate import apply_named

TOLERANCE = 1e-12
"""How far a matrix entry may be from that of the gates that replace it."""

_LETTERS: dict[str, GateMeaning] = {
    spelling: meaning
    for name, gate in GATES.items()
    if gate.is_fixed and len(gate.diagonal) == 1 and name != "Identity"
    for spelling, meaning in ((name, gate), (f"Adjoint({name})", gate.inverse()))
}
"""The one-qubit gates without a parameter, in the order that breaks ties."""
_MAX_WIRES = 4
# The values of |U[0, 0]|² for rotations by multiples of π/4, which keep the search finite.
_MAGNITUDES = np.cos(np.arange(5) * np.pi / 8) ** 2


@dataclass(frozen=True)
class OwnRule:
    """A rule of peval's. It takes the operator, where PennyLane's take its parameters and wires."""

    name: str
    apply: Callable[[Any], Any]
    exact_resources: bool = False


def is_special(params: Sequence[Value]) -> bool:
    """Whether any parameter is a known multiple of π/4, or a known matrix."""
    known = [p.value for p in params if isinstance(p, Known) and np.isfinite(p.value).all()]
    return any(v.ndim or abs(np.sin(4 * v)) < 16 * TOLERANCE for v in known)


def rounding_of(angle: float) -> float:
    """How far floating-point arithmetic may have moved an angle."""
    return 32 * math.ulp(angle)


def is_near_miss(angle: Any) -> bool:
    """Whether an angle is within `TOLERANCE` of a multiple of π/8, but not by rounding."""
    if np.ndim(angle) or np.iscomplexobj(angle) or not np.isfinite(angle):
        return False
    gap = abs(math.remainder(angle, math.pi / 8))
    return rounding_of(max(abs(float(angle)), 1.0)) < gap <= 16 * TOLERANCE


def exact_routes(kind: OperatorKind, params: Sequence[Value], costs: Costs) -> list[Route]:
    """Routes that replace a known gate by a Pauli or a Clifford+T word, and a global phase."""
    known = [value.concrete() for value in params if isinstance(value, Known)]
    is_gate = kind.base_class.__module__.startswith("pennylane.ops.")
    if not is_gate or len(known) < len(params) or kind.name == "GlobalPhase":
        return []
    if kind.base == "Identity":
        return [Route(OwnRule("identity", lambda op: None), False)]
    if not is_special(params) and kind.num_params != 0:
        return []
    if costs.options.epsilon is not None and any(map(is_near_miss, known)):
        return []  # A long loop adds such errors up, so they must count in the bound.
    op = kind.build(known, range(kind.wire_count))
    target, controls = _under_controls(op)
    if len(target.wires) > _MAX_WIRES or target.batch_size:
        return []
    matrix = own_matrix(target)
    if matrix is None:
        return []
    rules = []
    for name in ("Identity", "PauliX", "PauliY", "PauliZ")[: 4 if len(matrix) == 2 else 1]:
        pauli = np.eye(len(matrix)) if name == "Identity" else _matrix(name)
        phase = phase_between(matrix, pauli)
        if phase is not None and kind.num_params and (controls or name == "Identity"):
            rules.append(partial(_phased_pauli, name, phase))
    if not controls and len(matrix) == 2:
        gate_set = costs.options.gate_set or {}
        names = [name for name in _LETTERS if name in gate_set]
        weights = tuple((n, costs.of_name(n) if costs.options.weighted else 0.0) for n in names)
        word = _words(weights).get(up_to_phase(matrix))
        if word is not None and (phase := phase_between(matrix, word[1])) is not None:
            rules.append(partial(_phased_word, word[0], phase))
    return [Route(OwnRule("special angle", rule), False) for rule in rules]


def _under_controls(op: Any) -> tuple[Any, bool]:
    if len(op.wires) == 1:  # A phase under one control is a one-qubit gate.
        return op, False
    if isinstance(op, private.ADJOINTS):
        base, controls = _under_controls(op.base)
        with qml.QueuingManager.stop_recording():
            return qml.adjoint(base), controls
    return (op.base, True) if isinstance(op, qml.ops.Controlled) else (op, False)


def _phased_pauli(name: str, phase: float, op: Any) -> None:
    while isinstance(op, private.ADJOINTS):
        op = op.base
    parts = [] if name == "Identity" else [getattr(qml, name)(op.wires[-1])]
    if abs(phase) > TOLERANCE:
        parts.append(qml.GlobalPhase(-phase))
    if isinstance(op, qml.ops.Controlled):
        for part in parts:
            values = list(op.control_values)
            qml.ctrl(part, op.control_wires, values, op.work_wires, op.work_wire_type)


def _phased_word(word: tuple[str, ...], phase: float, op: Any) -> None:
    for name in word:
        apply_named(name, op.wires[0])
    if abs(phase) > TOLERANCE:
        qml.GlobalPhase(-phase)


@cache
def _matrix(name: str) -> Array:
    return _LETTERS[name].matrix()


def phase_between(matrix: Array, other: Array) -> float | None:
    """The φ for which `matrix` is exp(iφ) `other`, if there is one."""
    phase = float(np.angle(np.vdot(other, matrix)))
    return phase if np.abs(matrix - np.exp(1j * phase) * other).max() <= TOLERANCE else None


def up_to_phase(matrix: Array) -> bytes:
    """The same for one-qubit unitaries that differ by a phase."""
    pivot = matrix[0, 0] if abs(matrix[0, 0]) > 0.1 else matrix[0, 1]
    return bytes((np.round(matrix * (abs(pivot) / pivot), 6) + 0j).tobytes())


@cache
def _words(weights: tuple[tuple[str, float], ...]) -> dict[bytes, tuple[tuple[str, ...], Array]]:
    """The cheapest word in these gates, and its matrix, for each short Clifford+T unitary.

    Ties go to the word with the fewest T gates, and then to the shortest.
    """
    words: dict[bytes, tuple[tuple[str, ...], Array]] = {}
    order = count()
    heap: list[tuple[tuple[float, int, int, int], tuple[str, ...], Array]]
    heap = [((0.0, 0, 0, next(order)), (), np.eye(2, dtype=complex))]
    while heap:
        (cost, t_count, length, _), word, matrix = heapq.heappop(heap)
        if words.setdefault(up_to_phase(matrix), (word, matrix))[0] is not word:
            continue
        for name, weight in weights:
            product = _matrix(name) @ matrix
            if np.abs(_MAGNITUDES - abs(product[0, 0]) ** 2).min() < 1e-9:
                rank = cost + weight, t_count + _LETTERS[name].t_count, length + 1, next(order)
                heapq.heappush(heap, (rank, (*word, name), product))
    return words
