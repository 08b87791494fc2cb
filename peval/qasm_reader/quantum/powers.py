"""The powers of PennyLane's gates, and of matrices, as gates again.

A fractional power is the principal one: each eigenvalue's angle is first taken into (-π, π].
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from math import pi, tau
from typing import Any

import numpy as np
from scipy.linalg import schur

from peval.qasm_reader.classical.casts import as_real, bit_at
from peval.qasm_reader.classical.data import Data, is_known
from peval.qasm_reader.classical.operators import binary
from peval.qasm_reader.classical.values import INT, Kind, Value
from peval.qasm_reader.machines.machine import Machine

INVERSE = Value(INT, -1)
_ROTATIONS = frozenset({"RX", "RY", "RZ", "IsingXX", "IsingYY", "IsingZZ"})
_ROOTS = {"S": ("Z", 2), "T": ("Z", 4), "SX": ("X", 2)}
"""The gates that are a root of another, and which root."""
_SQUARES = {"T": "S", "S": "Z", "SX": "X"}
_NAMED_POWERS = {
    ("Z", 0.25): (("T", False),),
    ("Z", 0.5): (("S", False),),
    ("Z", 0.75): (("S", False), ("T", False)),
    ("Z", 1.25): (("Z", False), ("T", False)),
    ("Z", 1.5): (("S", True),),
    ("Z", 1.75): (("T", True),),
    ("X", 0.5): (("SX", False),),
    ("X", 1.5): (("SX", True),),
}
_ROUNDING = 1e-12


@dataclass(frozen=True, slots=True)
class Modifiers:
    """What is applied to a gate. `inv` is a power, and controls commute with every power."""

    controls: tuple[Data, ...] = ()
    values: tuple[bool, ...] = ()
    powers: tuple[Value, ...] = ()
    """The innermost first. Only that one can be an integer, since others are merged into it."""

    def controlled(self, wires: Sequence[Data], values: Sequence[bool]) -> "Modifiers":
        return Modifiers((*self.controls, *wires), (*self.values, *values), self.powers)

    def around(self, power: Value) -> "Modifiers":
        """These modifiers, applied to a power of the gate."""
        outer = self.powers
        if outer and is_whole(outer[0]):
            power, outer = whole_if_possible(binary("*", power, outer[0])), outer[1:]
        is_one = is_known(power.data) and power.data == 1
        return replace(self, powers=outer if is_one else (power, *outer))

    @property
    def is_inverse(self) -> bool:
        return len(self.powers) == 1 and is_known(self.powers[0].data) and self.powers[0].data == -1


def is_whole(power: Value) -> bool:
    return power.type.kind is Kind.INT


def whole_if_possible(power: Value) -> Value:
    is_integral = type(power.data) is float and power.data.is_integer()
    return Value(INT, int(power.data)) if is_integral else power


class Gates:
    """Applies PennyLane's gates under some modifiers. Each datum is known or traced."""

    def __init__(self, machine: Machine, modifiers: Modifiers) -> None:
        self._machine = machine
        self._modifiers = modifiers

    def _put(
        self, name: str, parameters: Sequence[Data], wires: Sequence[Data], is_adjoint: bool = False
    ) -> None:
        """Apply a gate under the controls alone."""
        controls, values = self._modifiers.controls, self._modifiers.values
        self._machine.gate(name, parameters, (*controls, *wires), values, is_adjoint)

    def _phase(self, angle: Data) -> None:
        controls, values = list(self._modifiers.controls), list(self._modifiers.values)
        if True not in values:
            self._put("GlobalPhase", [-angle], ())
            return
        last = len(values) - 1 - values[::-1].index(True)
        del values[last]
        controls.append(controls.pop(last))
        self._machine.gate("PhaseShift", [angle], controls, values, False)

    def apply(self, name: str, parameters: Sequence[Data], wires: Sequence[Data]) -> None:
        """Apply any gate that is a `base` in the library, but `U3` only plain or inverted."""
        powers = self._modifiers.powers
        if name == "GlobalPhase":
            self._phase(self._raised(parameters[0]))
        elif name == "Identity":
            self._machine.gate(name, (), wires, (), False)
        elif not powers:
            self._put(name, parameters, wires)
        elif name == "U3":
            theta, phi, lam = parameters
            self._put(name, [-theta, -lam, -phi], wires)
        elif name == "PhaseShift" or (name in _ROTATIONS and all(map(is_whole, powers))):
            self._put(name, [self._raised(parameters[0])], wires)
        elif name in _ROTATIONS:
            low, high = self._raised(-parameters[0] / 2), self._raised(parameters[0] / 2)
            self._put(name, [high - low], wires)
            if not is_known(phase := (low + high) / 2) or abs(phase) > _ROUNDING:
                self._phase(phase)
        elif len(powers) == 1 and is_whole(powers[0]) and not is_known(powers[0].data):
            self._by_bits(name, powers[0], wires)
        else:
            involution, root = _ROOTS.get(name, (name, 1))
            self._involution(involution, self._raised(1 / root, half_turn=1), wires)

    def _raised(self, angle: Data, half_turn: float = pi) -> Data:
        """The angle of an eigenvalue, after the powers."""
        for power in self._modifiers.powers:
            if not is_whole(power):
                angle = _principal(angle, half_turn)
            elif is_known(power.data) and half_turn == 1:
                power = Value(INT, power.data % 8)  # Exact, however large.
            angle = angle * as_real(power)
        return angle

    def _by_bits(self, name: str | None, power: Value, wires: Sequence[Data]) -> None:
        """A whole power at run time, with no gate that needs a run-time angle."""
        place = 0
        while name:
            self._machine.branch(bit_at(power, Value(INT, place)), self._later(name, wires))
            name, place = _SQUARES.get(name), place + 1

    def _later(self, name: str, wires: Sequence[Data]) -> Callable[[], None]:
        return lambda: self._put(name, (), wires)

    def _involution(self, name: str, exponent: Data, wires: Sequence[Data]) -> None:
        """A power of a gate whose square is 1."""
        if is_known(exponent):
            exponent %= 2
            named = {0: (), 1: ((name, False),)}.get(exponent, _NAMED_POWERS.get((name, exponent)))
            if named is not None:
                for gate, is_adjoint in named:
                    self._put(gate, (), wires, is_adjoint)
                return
        angle, plain = exponent * pi, self._machine.gate
        if name == "Z":
            self._put("PhaseShift", [angle], wires)
        elif name == "H":
            plain("RY", [-pi / 4], wires, (), False)
            self._involution("Z", exponent, wires)
            plain("RY", [pi / 4], wires, (), False)
        elif name == "SWAP":
            plain("X", (), wires[::-1], (True,), False)
            inner = Gates(self._machine, self._modifiers.controlled(wires[:1], [True]))
            inner._involution("X", exponent, wires[1:])
            plain("X", (), wires[::-1], (True,), False)
        else:
            self._put(f"R{name}", [angle], wires)
            self._phase(angle / 2)

    def apply_matrix(self, matrix: Any, wires: Sequence[Data]) -> None:
        """Apply a known unitary."""
        triangle, basis = schur(matrix, output="complex")
        angles = [self._raised(float(angle)) for angle in np.angle(np.diag(triangle))]
        if all(map(is_known, angles)):
            self._put(
                "QubitUnitary", [basis * np.exp(1j * np.array(angles)) @ basis.conj().T], wires
            )
            return
        self._machine.gate("QubitUnitary", [basis.conj().T], wires, (), False)
        for state, angle in enumerate(angles):
            values = [digit == "1" for digit in f"{state:0{len(wires)}b}"]
            Gates(self._machine, self._modifiers.controlled(wires, values))._phase(angle)
        self._machine.gate("QubitUnitary", [basis], wires, (), False)


def _principal(angle: Data, half_turn: float) -> Data:
    """The angle in (-π, π], where one that only rounding keeps from -π counts as π."""
    turn = tau if half_turn == pi else 2
    top = half_turn + _ROUNDING
    return angle + turn * ((top - angle) // turn)
