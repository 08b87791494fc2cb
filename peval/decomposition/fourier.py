"""The QFT under `epsilon`, as one shared fan of rotations for each wire.

A controlled phase by 2θ is a rotation by θ of each of its wires, and by -θ of their parity. Those
of single wires add up to one before each wire's Hadamard and one after it. Rotations that are too
small to matter are never made, so the work is linear in the number of wires.
"""

import math
from typing import Any

import pennylane as qml

from peval.arithmetic.modifiers import peeled
from peval.core.declared_errors import declare_error
from peval.decomposition.routes import Route
from peval.decomposition.special_angles import OwnRule
from peval.operators.kinds import OperatorKind
from peval.operators.options import Options, base_name

_WIDEST_FAN = 56
"""Wires further apart than this share a phase of under 3e-17."""
_REPLACED = frozenset({"QFT", "ControlledPhaseShift", "PhaseShift"})


class Fan(qml.operation.Operation):  # type: ignore[misc]
    """Rotations of the first wire's parity with each other wire: by -π/4, -π/8 and so on."""

    num_params = 0

    @staticmethod
    def compute_decomposition(wires: Any) -> list[Any]:
        target, *others = wires
        return [qml.IsingZZ(-_angle(i), [target, wire]) for i, wire in enumerate(others, 1)]


def fourier_route(kind: OperatorKind, options: Options) -> Route | None:
    """The route of a QFT or its adjoint, unless the user has chosen its gates."""
    is_qft = kind.base_class is qml.QFT and not kind.control_values
    if not (is_qft and options.defers_rotations and options.optimize):
        return None
    chosen = [*(options.gate_set or ()), *options.fixed_decomps, *options.alt_decomps]
    if options.stopping_condition or not _REPLACED.isdisjoint(map(base_name, chosen)):
        return None
    return Route(OwnRule("peval's QFT", _transform), False)


def _transform(op: Any) -> None:
    """The matrix of a QFT is symmetric, so its adjoint is its gates with their angles negated."""
    wires, sign = list(op.wires), peeled(op).power
    count, phase, error = len(wires), 0.0, 0.0

    def turn_by_neighbours(wire: Any, neighbours: int) -> None:
        """By π/4 + π/8 + ..., which is a quarter turn less the last term."""
        nonlocal error
        if neighbours:
            qml.RZ(sign * math.pi / 2, wire)
        if neighbours > _WIDEST_FAN:
            error += _angle(neighbours) / 2
        elif neighbours:
            qml.RZ(-sign * _angle(neighbours), wire)

    for place, wire in enumerate(wires):
        later = count - place - 1
        turn_by_neighbours(wire, place)
        qml.Hadamard(wire)
        turn_by_neighbours(wire, later)
        if later:
            fan = Fan(wires[place : place + _WIDEST_FAN + 1])
            if sign < 0:
                qml.adjoint(fan)
        phase -= _angle(later) / 2 * bool(later)
        error += _angle(_WIDEST_FAN) / 2 * (later > _WIDEST_FAN)
    for place in range(count // 2):
        qml.SWAP([wires[place], wires[-1 - place]])
    qml.GlobalPhase(-sign * (phase + (count - 1) % 8 * math.pi / 4))
    if error:
        declare_error(error)


def _angle(distance: int) -> float:
    return math.ldexp(math.pi, -distance - 1)
