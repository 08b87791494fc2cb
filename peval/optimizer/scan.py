"""One walk along a block, which finds for each gate an earlier one that it could merge with.

Each wire is a qubit of a Clifford frame. Where two wires may be one qubit, whatever acts on either
is an obstacle on the other too.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from peval.core.values import Compute
from peval.ir.footprints import Span, may_be_same
from peval.ir.nodes import Allocate, Call, Gate, Instruction, Kind, Measure, Release, Wire
from peval.optimizer.actions import Action, Actions, Role
from peval.optimizer.aliases import Aliases
from peval.optimizer.angles import Angle
from peval.optimizer.frame import LETTERS, Frame, Letters, X, Z

WireWord: TypeAlias = Sequence[tuple[Wire | Span, int]]
Summary: TypeAlias = Sequence[WireWord]
"""Products of Paulis on wires. What commutes with all of them commutes with some instruction."""

_OPEN_ENDED = ("Region", "Snapshot")
_EITHER_WAY = math.nan
"""The orientation of an involution. It differs from itself, so two such gates undo each other."""


@dataclass(eq=False, slots=True)
class Candidate:
    """A gate or call that may merge or cancel with others of the same `key`."""

    position: int
    step: Gate | Call
    action: Action
    key: Hashable
    orientation: Hashable
    """Two with the same key turn the same way if these are equal, and else the opposite way."""
    angle: Angle | None
    """`None` if it only cancels."""
    words: Sequence[Letters]
    partner: Candidate | None = None
    """The last one with its key, if nothing stands between them."""
    obstacles: range = range(0)


class Scan:
    """Call `meet` on each instruction in order, and `place` on each candidate that stays.

    A `literal` scan keeps its frame as it is, and takes Clifford gates as candidates too.
    """

    def __init__(
        self,
        code: Sequence[Instruction],
        actions: Actions,
        summary_of: Callable[[Instruction], Summary],
        literal: bool,
    ) -> None:
        self.frame = Frame()
        self.qubits: dict[Wire, int] = {}
        self.aliases = Aliases(code, actions)
        self.obstruct: Callable[[Letters], None] = self.frame.obstruct
        self._actions = actions
        self._summary_of = summary_of
        self._literal = literal
        self._placed: dict[Hashable, list[Candidate]] = {}
        self._released: list[int] = []
        self._alike: dict[tuple[Kind, tuple[Wire, ...]], Candidate] = {}
        """In a literal scan, a gate with no parameter is the same candidate wherever it stands."""
        self._has_new_wire = False
        self._inverses = inverse_pairs(code, actions)

    def introduce(self, wires: Iterable[Wire]) -> None:
        """Follow these wires from here on, and not only from the first gate on each."""
        for wire in wires:
            self._qubit(wire)

    def meet(self, position: int, step: Instruction) -> Candidate | None:
        if self._has_new_wire:
            self._has_new_wire = False
            for wire in self.aliases.retire():
                self._close(wire)
        if type(step) is Gate and self._literal and not step.params:
            return self._fixed_gate(position, step)
        if type(step) is Gate or type(step) is Call:
            return self._operator(position, step)
        match step:
            case Compute():
                pass
            case Allocate(outputs):
                for wire in outputs:
                    self.qubits[wire] = (
                        self._released.pop() if self._released else self.frame.add_qubit()
                    )
            case Release(wires):
                self._released += [self._close(wire) for wire in wires if wire in self.qubits]
            case Measure(wires, _, False, _, word, plane=None):
                letters = zip(wires, word or "Z", strict=True)
                self._block([[(wire, LETTERS[p]) for wire, p in letters if p != "I"]])
            case _:
                self._block(self._summary_of(step))
        return None

    def place(self, candidate: Candidate) -> None:
        """Keep a candidate, as an obstacle and as a partner for later ones."""
        first = self.frame.obstacles
        if candidate.action.traits.meaning is None:
            self._block(self._summary_of(candidate.step))
        else:
            for letters in candidate.words:
                self.obstruct(letters)
            self._shadow(candidate.action)
        candidate.obstacles = range(first, self.frame.obstacles)
        candidate.partner = None
        self._placed.setdefault(candidate.key, []).append(candidate)

    def remove_partner(self, candidate: Candidate) -> None:
        self.frame.remove(self._placed[candidate.key].pop().obstacles)

    def absorb(self, candidate: Candidate, angle: Angle) -> bool:
        """Take a rotation by this angle into the frame, if it is a Clifford gate and may be."""
        eighths = angle.eighths
        if self._literal or candidate.action.traits.role is not Role.ROTATION:
            return False
        if eighths is None or eighths % 2:
            return False
        self.frame.rotate(candidate.words[0], eighths // 2)
        self._shadow(candidate.action)
        return True

    def _fixed_gate(self, position: int, gate: Gate) -> Candidate | None:
        first = self._alike.get((gate.kind, gate.wires))
        if first is not None:
            action, key = first.action, first.key
            angle = first.angle and action.traits.angle  # Merging may have added to the first's.
            return self._paired(
                Candidate(position, gate, action, key, first.orientation, angle, first.words)
            )
        candidate = self._operator(position, gate)
        if candidate and len(gate.wires) == gate.kind.num_wires:
            self._alike[gate.kind, gate.wires] = candidate
        return candidate

    def _operator(self, position: int, step: Gate | Call) -> Candidate | None:
        action = self._actions.of(step)
        traits = action and action.traits
        if not (action and traits and (traits.meaning or traits.kind in self._inverses)):
            self._block(self._summary_of(step))
            return None
        if traits.role is Role.PHASE:
            return None
        wires, count = action.wires, traits.kind.num_wires
        if traits.meaning and (action.closed_over or len(wires) > count):
            needed = (*wires[count:], *action.closed_over)
            self._block([[(wire, letter)] for wire in needed for letter in (X, Z)])
        try:
            qubits = [self.qubits[wire] for wire in wires]
        except KeyError:
            qubits = list(map(self._qubit, wires))
        if traits.clifford is not None and not self._literal:
            self.frame.apply(traits.clifford, qubits)
            if self.aliases.of:
                self._shadow(action)
            return None
        words = [[(qubits[place], letter) for place, letter in word] for word in traits.words]
        angle = None if traits.role is Role.OTHER else self._actions.angle(action)
        if angle is not None:
            key, orientation = self._axes(action, words)
        elif traits.role is Role.OTHER:
            if traits.meaning is None:
                words += [[(qubit, letter)] for qubit in qubits[count:] for letter in (X, Z)]
            key, orientation = self._identity(action, words)
        else:  # Its angle cannot be added to.
            self._block(self._summary_of(step))
            return None
        candidate = Candidate(position, step, action, key, orientation, angle, words)
        if angle is not None and action.params and self.absorb(candidate, angle):
            return None
        return self._paired(candidate)

    def _paired(self, candidate: Candidate) -> Candidate:
        earlier = self._placed.get(candidate.key)
        if earlier and self.frame.is_clear(candidate.words, earlier[-1].obstacles.stop):
            candidate.partner = earlier[-1]
        return candidate

    def _signed(self, words: Sequence[Letters], values: Sequence[bool]) -> frozenset[Any]:
        """The pulled-back Paulis that must all be -1 for a controlled gate to act."""
        paulis = zip(map(self.frame.pull, words), values, strict=False)
        return frozenset([(x, z, k if value else k ^ 2) for (x, z, k), value in paulis])

    def _axes(self, action: Action, words: Sequence[Letters]) -> tuple[Hashable, Hashable]:
        role, meaning = action.traits.role, action.traits.meaning
        assert meaning is not None
        if role is Role.CONTROLLED_PHASE:
            return self._signed(words, (*meaning.controls, True)), None
        x, z, k = self.frame.pull(words[-1])
        return (x, z) if role is Role.ROTATION else (self._signed(words, meaning.controls), x, z), k

    def _identity(self, action: Action, words: Sequence[Letters]) -> tuple[Any, Any]:
        kind, meaning = action.traits.kind, action.traits.meaning
        values = meaning.controls if meaning else kind.control_values
        controls = self._signed(words, values)
        paulis = list(map(self.frame.pull, words[len(values) :]))
        if meaning is None:
            return (self._inverses[kind], action.params, controls, *paulis), kind.adjoint
        orientation = _EITHER_WAY if action.traits.is_involution else kind.adjoint
        if meaning.permutation == (0, 2, 1, 3):  # A swap is the same either way round.
            return ("SWAP", controls, frozenset([(*paulis[:2],), (*paulis[2:],)])), orientation
        return (kind.base, action.params, controls, *paulis), orientation

    def _qubit(self, wire: Wire) -> int:
        if wire not in self.qubits:
            self.qubits[wire] = self.frame.add_qubit()
            self.aliases.add(wire)
            self._has_new_wire = True
        return self.qubits[wire]

    def _close(self, wire: Wire) -> int:
        qubit = self.qubits.pop(wire)
        self._alike.clear()
        self.obstruct([(qubit, X)])
        self.obstruct([(qubit, Z)])
        return qubit

    def _shadow(self, action: Action) -> None:
        if self.aliases.of:
            wires = action.wires
            self._on_aliases((wires[i], letter) for w in action.traits.words for i, letter in w)

    def _on_aliases(self, letters: Iterable[tuple[Any, int]]) -> None:
        for wire, letter in letters:
            for alias in self.aliases.of.get(wire, ()):
                self.obstruct([(self.qubits[alias], letter)])

    def _block(self, summary: Summary) -> None:
        for word in summary:
            if word and isinstance(span := word[0][0], Span):
                for wire, qubit in self.qubits.items():
                    if may_be_same(span, wire):
                        self.obstruct([(qubit, word[0][1])])
            elif word:
                self.obstruct([(self._qubit(wire), letter) for wire, letter in word])
                self._on_aliases(word)


def inverse_pairs(code: Sequence[Instruction], actions: Actions) -> dict[Kind, Kind]:
    """The kinds outside the gate table whose inverse is in the code, each with one for the pair."""
    kinds = {step.kind for step in code if type(step) is Gate}
    kinds |= {s.body.decision.kind for s in code if type(s) is Call and s.body.decision}
    others = [k for k in kinds if actions.traits(k).meaning is None and k.base not in _OPEN_ENDED]
    inverted = {kind.base for kind in others if kind.adjoint}
    pairs = {}
    for kind in others:
        adjoint = actions.adjoint(kind) if not kind.adjoint and kind.base in inverted else None
        if adjoint is not None and adjoint in kinds:
            pairs[kind] = pairs[adjoint] = kind
    return pairs
