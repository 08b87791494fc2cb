"""Finding the Hadamard-free stretches of some gates, and what each does to basis states.

Gates go in the earliest layer that their wires allow. A Hadamard does not end a stretch while the
gates behind it still only permute basis states and add phases, as a CNOT between Hadamards does.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from scipy.cluster.hierarchy import DisjointSet

from peval.ir.nodes import Gate, Wire
from peval.optimizer.actions import Actions, Role
from peval.optimizer.angles import EIGHTH


class _Move(NamedTuple):
    """A gate as a stretch takes it: `H`, `SWAP`, a Pauli, a rotation about `Z`, `CX` or `CZ`."""

    name: str
    wires: tuple[Wire, ...]
    eighths: int = 0
    phase: float = 0.0
    """The global phase that it has beside a power of the Pauli gate."""


@dataclass
class Stretch:
    """Hadamards on `before`, a phase polynomial, an affine map, and Hadamards on `after`."""

    positions: list[int] = field(default_factory=list)
    wires: list[Wire] = field(default_factory=list)
    """Variable i is the bit that wire i starts with."""
    terms: Counter[int] = field(default_factory=Counter)
    """The number of T gates on each parity."""
    outputs: dict[Wire, int] = field(default_factory=dict)
    """The parity that each wire ends as."""
    negated: set[Wire] = field(default_factory=set)
    before: set[Wire] = field(default_factory=set)
    after: set[Wire] = field(default_factory=set)
    phase: float = 0.0

    def add(self, position: int, move: _Move, turned: Sequence[Wire]) -> None:
        self.positions.append(position)
        for wire in move.wires:
            if wire not in self.outputs:
                self.outputs[wire] = 1 << len(self.wires)
                self.wires.append(wire)
        self.before.update(turned)
        self.after.update(turned)
        self.phase += move.phase
        first, last = move.wires[0], move.wires[-1]
        match move.name:
            case "H":
                self.after ^= {first}
            case "X":
                self.negated ^= {first}
            case "Y":  # It is iXZ.
                self._turn([first], 4)
                self.negated ^= {first}
                self.phase += 2 * EIGHTH
            case "Z":
                self._turn([first], move.eighths)
            case "CZ":
                for wires, eighths in ([first], 2), ([last], 2), ([first, last], -2):
                    self._turn(wires, eighths)
            case "CX":
                self._cnot(first, last)
            case "SWAP":
                for control, target in (first, last), (last, first), (first, last):
                    self._cnot(control, target)

    def _cnot(self, control: Wire, target: Wire) -> None:
        self.outputs[target] ^= self.outputs[control]
        self.negated ^= {target} if control in self.negated else set()

    def _turn(self, wires: Sequence[Wire], eighths: int) -> None:
        parity = 0
        for wire in wires:
            parity ^= self.outputs[wire]
        if len(self.negated.intersection(wires)) % 2:
            self.phase += eighths % 8 * EIGHTH
            eighths = -eighths
        self.terms[parity] += eighths


def stretches(
    gates: Sequence[Gate], actions: Actions, fewest_t: int
) -> tuple[list[int], list[Stretch]]:
    """Each gate's layer, and the connected parts of the layers that have enough T gates.

    The gates do the same in the order of their layers. No two of their wires may be one qubit.
    """
    layers, placed = [], []
    level: dict[Wire, int] = {}
    turned: dict[Wire, bool] = {}
    """Whether a Hadamard is waiting on the wire, in its layer."""
    parts: DisjointSet = DisjointSet()
    for position, gate in enumerate(gates):
        move = _move(gate, actions)
        layer = max((level.get(wire, -1) for wire in gate.wires), default=0)
        if move is None:
            layer += 1 - layer % 2  # The odd layers have the gates that no stretch takes.
        else:
            layer += layer % 2
            flags = [turned[wire] if level.get(wire) == layer else None for wire in gate.wires]
            if (fitted := _fitted(move, flags)) is None:
                layer, flags = layer + 2, [None] * len(flags)
            move, sides = fitted or (move, [False] * len(flags))
            entering = [
                w for w, a, b in zip(gate.wires, flags, sides, strict=True) if b and a is None
            ]
            turned.update(zip(gate.wires, sides, strict=True))
            turned[gate.wires[0]] ^= move.name == "H"
            placed.append((position, move, entering, (layer, gate.wires[0])))
            for wire in gate.wires:
                parts.add((layer, wire))
            parts.merge((layer, gate.wires[0]), (layer, gate.wires[-1]))
        level.update(dict.fromkeys(gate.wires, layer))
        layers.append(layer)
    t_counts = Counter(parts[place] for _, move, _, place in placed if move.eighths % 2)
    found: defaultdict[object, Stretch] = defaultdict(Stretch)
    if max(t_counts.values(), default=0) >= fewest_t:
        for position, move, entering, place in placed:
            if t_counts[part := parts[place]] >= fewest_t:
                found[part].add(position, move, entering)
    return layers, list(found.values())


def _move(gate: Gate, actions: Actions) -> _Move | None:
    action = actions.of(gate)
    assert action is not None
    traits, meaning, wires = action.traits, action.traits.meaning, gate.wires
    if meaning is None or len(wires) > min(2, traits.kind.num_wires):
        return None
    if traits.role is Role.OTHER:
        name = {"Hadamard": "H", "SWAP": "SWAP"}.get(traits.kind.base)
        return _Move(name, wires) if name and not meaning.controls else None
    angle = actions.angle(action)
    if angle is None or angle.eighths is None or meaning.axis not in ("X", "Y", "Z"):
        return None
    if traits.role is Role.ROTATION and (meaning.axis == "Z" or angle.eighths % 8 == 4):
        return _Move(meaning.axis, wires, angle.eighths, (meaning.phase - 0.5) * angle.constant)
    is_pauli = traits.role is Role.CONTROLLED_PHASE and angle.eighths % 8 == 4
    is_plain = meaning.controls == (True,) and meaning.axis != "Y"
    return _Move(f"C{meaning.axis}", wires) if is_pauli and is_plain else None


def _fitted(move: _Move, flags: Sequence[bool | None]) -> tuple[_Move, list[bool]] | None:
    """The move as it is before the waiting Hadamards, and which wires have one.

    A wire that is new to the layer has no flag. It may enter with a pair of Hadamards.
    """
    for guess in (False, True):
        sides = [guess if flag is None else flag for flag in flags]
        if not any(sides) or move.name == "H":
            return move, sides
        if move.name == "Y":
            return move._replace(phase=move.phase + 4 * EIGHTH), sides
        if len(sides) == 1:
            is_pauli = move.eighths % 8 == 4
            return (move._replace(name="XZ"[move.name == "X"]), sides) if is_pauli else None
        first, last = move.wires
        match move.name, *sides:
            case "CX", False, True:
                return _Move("CZ", (first, last)), sides
            case ("CX", True, True) | ("CZ", True, False):
                return _Move("CX", (last, first)), sides
            case "CZ", False, True:
                return _Move("CX", (first, last)), sides
            case "SWAP", True, True:
                return move, sides
    return None
