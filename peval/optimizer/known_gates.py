"""What a gate of the table does to known qubits, and the simpler gate that it is on them."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from peval.ir.gate_table import GateMeaning
from peval.ir.nodes import Call, Gate, Instruction, Wire
from peval.optimizer.actions import Action
from peval.optimizer.angles import Angle
from peval.optimizer.known_bits import KnownBits
from peval.optimizer.lowering import Lowering, rotation_kind, table_kind

_UNDER_CONTROLS = {"CH": "Hadamard", "CSWAP": "SWAP"}


class Controls(NamedTuple):
    """The controls of a gate that are not known, and so are still needed."""

    wires: tuple[Wire, ...]
    values: tuple[bool, ...]


def open_controls(action: Action, bits: KnownBits) -> Controls | None:
    """`None` if a known control is off, so that the operator does nothing."""
    meaning = action.traits.meaning
    values = meaning.controls if meaning else action.traits.kind.control_values
    controls = [(w, value, bits.get(w)) for w, value in zip(action.wires, values, strict=False)]
    if any(bit is not None and bit != value for _, value, bit in controls):
        return None
    unknown = [(wire, value) for wire, value, bit in controls if bit is None]
    return Controls(tuple(w for w, _ in unknown), tuple(value for _, value in unknown))


class KnownGate:
    """A gate whose known controls are all on. Its angle is finite, if it has one."""

    def __init__(
        self, action: Action, angle: Angle | None, controls: Controls, bits: KnownBits
    ) -> None:
        assert action.traits.meaning is not None
        self._meaning: GateMeaning = action.traits.meaning
        self._kind = action.traits.kind
        self._action = action
        self._angle = Angle(math.pi) if self._meaning.is_and else angle
        self._controls = controls
        self._targets = action.wires[len(self._meaning.controls) : self._kind.num_wires]
        self._held = [bits.get(wire) for wire in self._targets]

    @property
    def _is_pauli(self) -> bool:
        """Whether the target turns by an odd multiple of π."""
        return self._angle is not None and self._angle.eighths in (4, 12)

    def advance(self, bits: KnownBits) -> None:
        """Take the bits from before the gate to after it."""
        is_certain = not self._controls.wires
        after: Sequence[int | None] = [None] * len(self._held)
        if self._meaning.unitary is None:
            flips = is_certain and self._is_pauli
            after = [
                bit if letter in "IZ" else 1 - bit if flips and bit is not None else None
                for letter, bit in zip(self._meaning.axis, self._held, strict=True)
            ]
        elif len(self._held) == 2 and (is_certain or self._held[0] == self._held[1]):
            after = self._held[::-1]  # The table's matrices on two wires all swap basis states.
        letters = self._meaning.axis or "X" * len(after)
        for wire, letter, bit in zip(self._targets, letters, after, strict=True):
            if letter not in "IZ":
                bits.set(wire, bit)
        for label in self._action.closed_over:
            bits.set(label, None)

    def simpler(self, lowering: Lowering, old: Gate | Call) -> list[Instruction] | None:
        """The gate without what is known, or `None` if it has no use for that."""
        meaning, (wires, values), angle = self._meaning, self._controls, self._angle
        is_freed = len(wires) < len(meaning.controls)
        if angle is None:
            if len(self._held) == 2 and self._held[0] == self._held[1] is not None:
                return []
            if self._kind.base in ("SWAP", "CSWAP") and not wires and None not in self._held:
                flips = [lowering.gate(table_kind("PauliX"), None, [w], old) for w in self._targets]
                return None if None in flips else [step for flip in flips for step in flip or ()]
            name = _UNDER_CONTROLS.get(self._kind.base, self._kind.base)
            kind = table_kind(name, values, self._kind.adjoint and name == "ISWAP")
            return lowering.gate(kind, None, (*wires, *self._targets), old) if is_freed else None
        word, sign = "", 1
        targets: list[Wire] = []
        for letter, wire, bit in zip(meaning.axis, self._targets, self._held, strict=True):
            if letter == "Z" and bit is not None:
                is_freed, sign = True, -sign if bit else sign
            elif letter != "I":
                word, targets = word + letter, [*targets, wire]
        if not is_freed:
            return None
        if not word:
            return self._phase(angle.scaled(meaning.phase - sign / 2), lowering, old)
        if not meaning.phase:
            kind = rotation_kind(word, values)
            return lowering.gate(kind, angle.scaled(sign), (*wires, *targets), old)
        if self._is_pauli:
            return lowering.gate(table_kind(f"Pauli{word}", values), None, (*wires, *targets), old)
        if word == "Z":
            return lowering.gate(table_kind("PhaseShift", values), angle, (*wires, *targets), old)
        kind = table_kind(self._kind.base, values, self._kind.adjoint)
        return lowering.gate(kind, None, (*wires, *targets), old)

    def _phase(
        self, angle: Angle, lowering: Lowering, old: Gate | Call
    ) -> list[Instruction] | None:
        """exp(i `angle`) where the controls are on."""
        wires, values = self._controls
        if not wires or angle.eighths in (0, 8):
            return lowering.phase(angle, old)
        if True not in values:
            return lowering.gate(table_kind("GlobalPhase", values), angle.scaled(-1), wires, old)
        last = values.index(True)
        others, wires = (
            values[:last] + values[last + 1 :],
            (*wires[:last], *wires[last + 1 :], wires[last]),
        )
        if angle.eighths in (4, 12):
            return lowering.gate(table_kind("PauliZ", others), None, wires, old)
        return lowering.gate(table_kind("PhaseShift", others), angle, wires, old)
