"""The circuit of a plan: it applies commuting rotations by adding up their bits.

Clifford gates first make every axis a product of Zs, so that each bit is a parity of wires. Sums
are parities too, so only an AND takes a new wire. At the end all of it is undone.
"""

from __future__ import annotations

import math
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from peval.arithmetic.circuit import AND, CNOT, UNAND
from peval.arithmetic.circuit import X as FLIP
from peval.ir.nodes import Wire
from peval.optimizer.angles import EIGHTH
from peval.optimizer.frame import X, Z
from peval.synthesis.groups import Member
from peval.synthesis.plans import Plan

_INVERSES = {AND: UNAND, "S": "Adjoint(S)"}


class Operation(NamedTuple):
    """A gate by its name. Only an `RZ` has an angle."""

    name: str
    wires: tuple[Wire, ...]
    angle: float | None = None


@dataclass(eq=False, slots=True)
class _Bit:
    """The parity of some wires, or its complement. The dict keeps their order."""

    wires: dict[Wire, None]
    is_negated: bool = False


def phasing(
    members: Sequence[Member], plan: Plan, clean: Iterable[Wire], catalyst: Callable[[int], Wire]
) -> tuple[list[Operation], float]:
    """The gates, and the φ for which exp(iφ) times them is the product of the members."""
    family = members[0].place.family
    circuit = _Circuit(iter(clean))
    columns: defaultdict[int, deque[_Bit]] = defaultdict(deque)
    # A rotation by θ is exp(-iθ/2), times exp(iθ) where its axis is -1.
    phases = [-math.ldexp(family, member.place.column - 1) for member in members]
    for member, bit in zip(members, circuit.diagonalize(members), strict=True):
        bit.is_negated ^= member.is_negated
        if angle := member.place.eighths * EIGHTH:
            phases += [circuit.turn(bit, angle), -angle / 2]
        bit.is_negated ^= member.place.sign < 0
        columns[member.place.column].append(bit)
    for column, (adders, has_catalyst) in enumerate(plan.steps, min(columns)):
        bits = columns[column]
        for _ in range(adders - has_catalyst):
            total, carry = circuit.add(*(bits.popleft() for _ in range(min(len(bits), 3))))
            bits.append(total)
            columns[column + 1].append(carry)
        if has_catalyst:
            columns[column + 1].append(circuit.add_into(catalyst(column), *bits))
        else:
            phases += [circuit.turn(bit, math.ldexp(family, column)) for bit in bits]
    return [*circuit.forward, *reversed(circuit.backward)], math.fsum(phases)


class _Circuit:
    """Each gate changes the wires in place, and the bits that are alive are kept up to date."""

    def __init__(self, clean: Iterator[Wire]) -> None:
        self.forward: list[Operation] = []
        self.backward: list[Operation] = []
        self._clean = clean
        self._readers: defaultdict[Wire, dict[_Bit, None]] = defaultdict(dict)

    def diagonalize(self, members: Sequence[Member]) -> list[_Bit]:
        """For each axis, the bit that is 1 where its product of letters is -1."""
        paulis = _Paulis([member.axis for member in members], self._apply)
        paulis.diagonalize()
        bits = [_Bit({}, bool(paulis.signs >> row & 1)) for row in range(len(members))]
        for wire, rows in paulis.zs.items():
            while rows:
                self._toggle(bits[(row := rows.bit_length() - 1)], wire)
                rows ^= 1 << row
        return bits

    def add(self, *bits: _Bit) -> tuple[_Bit, _Bit]:
        """The sum and the carry of two or three bits, which are used up."""
        first, second, *third = bits
        one, other = self._sum(first, *third), self._sum(second, *third)
        total = self._sum(*bits)
        self._forget(first, second)
        product = self._product(one, other)
        carry = self._sum(product, *third)
        self._forget(one, other, product, *third)
        return total, carry

    def add_into(self, target: Wire, *bits: _Bit) -> _Bit:
        """The carry of a wire and one or two bits. Their sum is left on the wire at the end."""
        own = self._on(target)
        one, other = self._sum(own, *bits[1:]), self._sum(*bits)
        self._forget(own, bits[0])
        self._gather(one, target)
        self._gather(other)
        self.backward += [Operation(CNOT, (wire, target)) for wire in other.wires]
        self.backward += [Operation(FLIP, (target,))] * other.is_negated
        product = self._product(one, other)
        carry = self._sum(product, *bits[1:])
        self._forget(one, other, product, *bits[1:])
        return carry

    def turn(self, bit: _Bit, angle: float) -> float:
        """Apply exp(i `angle`) where the bit is 1, but for the global phase that is returned."""
        self._gather(bit, keeps_sign=True)
        if not bit.wires:
            return angle * bit.is_negated
        self.forward.append(Operation("RZ", (*bit.wires,), -angle if bit.is_negated else angle))
        return angle / 2

    def _product(self, one: _Bit, other: _Bit) -> _Bit:
        target = next(self._clean)
        if one.wires and other.wires and one.wires != other.wires:
            self._gather(one)
            self._gather(other, next(w for w in self._by_use(other) if w not in one.wires))
            self._apply(AND, *one.wires, *other.wires, target)
            return self._on(target)
        # Parities of a cycle of wires depend on each other, and then their product is linear.
        if one.wires == other.wires:
            factor = one if one.is_negated == other.is_negated else None
        else:
            constant, factor = (other, one) if one.wires else (one, other)
            factor = factor if constant.is_negated else None
        for wire in list(factor.wires) if factor else ():
            self._apply(CNOT, wire, target)
        if factor and factor.is_negated:
            self._apply(FLIP, target)
        return self._on(target)

    def _gather(self, bit: _Bit, onto: Wire | None = None, keeps_sign: bool = False) -> None:
        """Make a bit that is not constant the value of one wire."""
        if not bit.wires:
            return
        onto = self._by_use(bit)[0] if onto is None else onto
        for wire in [wire for wire in bit.wires if wire != onto]:
            self._apply(CNOT, wire, onto)
        if bit.is_negated and not keeps_sign:
            self._apply(FLIP, onto)

    def _by_use(self, bit: _Bit) -> list[Wire]:
        """Its wires, with those first that the fewest other bits would have to follow."""
        return sorted(bit.wires, key=lambda wire: len(self._readers[wire]))

    def _apply(self, name: str, *wires: Wire) -> None:
        self.forward.append(Operation(name, wires))
        self.backward.append(Operation(_INVERSES.get(name, name), wires))
        for bit in self._readers[wires[-1]]:
            if name == CNOT:
                self._toggle(bit, wires[0])
            bit.is_negated ^= name == FLIP

    def _on(self, wire: Wire) -> _Bit:
        bit = _Bit({})
        self._toggle(bit, wire)
        return bit

    def _sum(self, *bits: _Bit) -> _Bit:
        total = _Bit({})
        for bit in bits:
            total.is_negated ^= bit.is_negated
            for wire in bit.wires:
                self._toggle(total, wire)
        return total

    def _toggle(self, bit: _Bit, wire: Wire) -> None:
        if wire in bit.wires:
            del bit.wires[wire], self._readers[wire][bit]
        else:
            bit.wires[wire] = self._readers[wire][bit] = None

    def _forget(self, *bits: _Bit) -> None:
        for bit in bits:
            for wire in bit.wires:
                del self._readers[wire][bit]


class _Paulis:
    """Commuting Paulis under the gates that `apply` is given. Each is one bit of every number."""

    def __init__(self, axes: Sequence[Mapping[Wire, int]], apply: Callable[..., None]) -> None:
        self.xs: defaultdict[Wire, int] = defaultdict(int)
        self.zs: defaultdict[Wire, int] = defaultdict(int)
        self.signs = 0
        self._apply = apply
        for row, axis in enumerate(axes):
            for wire, letter in axis.items():
                self.xs[wire] |= bool(letter & X) << row
                self.zs[wire] |= bool(letter & Z) << row

    def diagonalize(self) -> None:
        xs, zs = self.xs, self.zs
        for wire in xs:  # Where they all have the same letter, one wire's gates are enough.
            if xs[wire] and zs[wire] in (0, xs[wire]):
                self._to_z(wire, xs[wire])
        # Those that are diagonal commute with the next, so they have no Z where it keeps its X.
        while rows := next(filter(None, xs.values()), 0):
            row = rows & -rows
            pivot, *others = (wire for wire in xs if xs[wire] & row)
            for other in others:
                self._apply(CNOT, pivot, other)
                self.signs ^= xs[pivot] & zs[other] & ~(xs[other] ^ zs[pivot])
                xs[other] ^= xs[pivot]
                zs[pivot] ^= zs[other]
            self._to_z(pivot, row)

    def _to_z(self, wire: Wire, rows: int) -> None:
        """Turn the X or the Y that these rows have on a wire into a Z."""
        xs, zs = self.xs, self.zs
        if zs[wire] & rows:
            self._apply("S", wire)
            self.signs ^= xs[wire] & zs[wire]
            zs[wire] ^= xs[wire]
        self._apply("Hadamard", wire)
        self.signs ^= xs[wire] & zs[wire]
        xs[wire], zs[wire] = zs[wire], xs[wire]
