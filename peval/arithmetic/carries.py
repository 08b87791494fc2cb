"""Finding the carries of a sum: on clean wires, on the addend's own, or on borrowed ones.

All three use one recurrence. With p = x ^ a and d = c ^ a at a place, the next carry is p·d ^ a.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from peval.arithmetic.bits import (
    ONE,
    ZERO,
    Bit,
    as_register,
    bit_of,
    fits_a_wire,
    on_a_wire,
    wires_of,
    xor,
    xor_each,
    xor_product,
)
from peval.arithmetic.circuit import AND, CNOT, TOFFOLI, UNAND, Circuit, Register
from peval.arithmetic.controls import flip


class Carry(NamedTuple):
    """A carry that is `wire ^ offset`. Whoever is given it may change the wire for a time."""

    wire: int | None = None
    offset: Bit = ZERO

    @property
    def bit(self) -> Bit:
        return ZERO if self.wire is None else bit_of(self.wire) ^ self.offset


NO_CARRY = Carry()


def aligned(x: Register, addend: Sequence[Bit], carry: Carry) -> tuple[Register, list[Bit]]:
    """The register and an addend of its length, from the lowest place where anything is added."""
    addend = [*addend[: len(x)], *[ZERO] * (len(x) - len(addend))]
    start = 0 if carry.bit else next((i for i, bit in enumerate(addend) if bit), len(x))
    return x[start:], addend[start:]


def reach(circuit: Circuit, addend: Sequence[Bit], carry: Carry) -> int:
    """How many places `ripple` has the clean wires for."""
    if carry.bit or not addend:
        return circuit.free
    return max(circuit.free + (addend[0] == ONE) - (not fits_a_wire(addend[0])), 0)


@contextmanager
def ripple(
    circuit: Circuit, x: Register, addend: Sequence[Bit], carry: Carry, sums: Register | None
) -> Iterator[Carry]:
    """The carry out of these places, by an AND each (Gidney, arXiv:1709.06648).

    At the end the sums are written, if the controls in `sums` are all 1. `None` writes none.
    """
    spare = [circuit.take()] if x and not (carry.bit or fits_a_wire(addend[0])) else []
    carries = [Carry(spare[0]) if spare else carry]
    for wire, bit in zip(x, addend, strict=True):
        below, holder = carries[-1], wire
        xor(circuit, bit, wire)
        if below.wire is not None:
            xor(circuit, below.offset ^ bit, below.wire)
        if below.wire is not None or bit != ONE:  # Otherwise p·d is p.
            holder = circuit.take()
            _product(circuit, AND, wire, below, bit, holder)
        carries.append(Carry(holder, bit))
    yield carries[-1]
    for wire, bit, below, above in reversed(
        list(zip(x, addend, carries, carries[1:], strict=False))
    ):
        if above.wire is not None and above.wire != wire:
            _product(circuit, UNAND, wire, below, bit, above.wire)
            circuit.give_back(above.wire)
        _finish_place(circuit, wire, bit, below, sums)
    for wire in spare:
        circuit.give_back(wire)


def _product(circuit: Circuit, gate: str, wire: int, carry: Carry, bit: Bit, target: int) -> None:
    with on_a_wire(circuit, bit if carry.wire is None else bit_of(carry.wire)) as (other,):
        circuit.gate(gate, wire, other, target)


def _finish_place(
    circuit: Circuit, wire: int, bit: Bit, carry: Carry, sums: Register | None
) -> None:
    """`wire` holds p, and the carry's wire d."""
    if sums is None or sums:
        xor(circuit, bit, wire)
        if sums:
            xor_product(circuit, sums, bit if carry.wire is None else bit_of(carry.wire), wire)
        if carry.wire is not None:
            xor(circuit, carry.offset ^ bit, carry.wire)
    elif carry.wire is not None:
        xor(circuit, bit, carry.wire)
        circuit.gate(CNOT, carry.wire, wire)
        xor(circuit, carry.offset, carry.wire)


@contextmanager
def ripple_in_place(
    circuit: Circuit, x: Register, addend: Register, carry: Carry, sums: Register | None
) -> Iterator[Bit]:
    """As `ripple`, but the addend's own wires hold each d, at two Toffolis for a place.

    It gives the top place's d, with its p in `x`. Takahashi, Tani and Kunihiro, arXiv:0910.2530.
    """

    with circuit.recording() as prepared:
        if carry.wire is not None:  # Its offset may read the addend.
            xor(circuit, carry.offset, carry.wire)
        for wire, other in zip(x, addend, strict=True):
            circuit.gate(CNOT, other, wire)
        for place in reversed(range(1, len(x))):
            circuit.gate(CNOT, addend[place - 1], addend[place])
        if carry.wire is not None:
            circuit.gate(CNOT, carry.wire, addend[0])
    circuit.extend(prepared)
    for place in range(len(x) - 1):
        flip(circuit, [x[place], addend[place]], addend[place + 1])
    yield bit_of(addend[-1])
    for place in reversed(range(len(x))):
        if sums is not None:
            flip(circuit, [*sums, addend[place]], x[place])
        if place:
            flip(circuit, [x[place - 1], addend[place - 1]], addend[place])
    circuit.extend(prepared[::-1])


def xor_carry(
    circuit: Circuit, x: Register, addend: Sequence[Bit], target: int, carry: Carry = NO_CARRY
) -> None:
    """Flip the target if adding to `x` would overflow. Nothing else changes."""
    x, addend = aligned(x, addend, carry)
    if not x:
        xor(circuit, carry.bit, target)
        return
    clean = min(len(x) - 1, reach(circuit, addend, carry))
    with ripple(circuit, x[:clean], addend[:clean], carry, None) as carry:
        x, addend = x[clean:], addend[clean:]
        in_use = {*x, target, *wires_of([*addend, carry.bit])}
        spare = circuit.borrow(len(x) - 1, in_use)
        if len(x) > 1 and (register := as_register(addend)):
            xor(circuit, addend[-1], target)
            with ripple_in_place(circuit, x, register, carry, None) as last:
                xor_product(circuit, x[-1:], last, target)
        elif len(spare) == len(x) - 1:
            _by_toggling(circuit, x, addend, carry, spare, target)
        else:
            _by_halves(circuit, x, addend, carry, spare[:1], target)


def _by_toggling(
    circuit: Circuit, x: Register, addend: Sequence[Bit], carry: Carry, spare: Register, target: int
) -> None:
    """Each borrowed wire is toggled by a d (Häner, Roetteler and Svore, arXiv:1611.07995)."""

    def toggle() -> None:
        for place in reversed(range(1, len(spare))):
            circuit.gate(TOFFOLI, x[place], spare[place - 1], spare[place])
        for place in range(len(spare)):
            below = bit_of(spare[place - 1]) if place else carry.bit ^ addend[0]
            xor_product(circuit, [x[place]], below, spare[place])
            xor(circuit, addend[place] ^ addend[place + 1], spare[place])

    xor(circuit, addend[-1], target)
    with circuit.around(lambda: xor_each(circuit, addend, x)):
        if not spare:
            xor_product(circuit, x, carry.bit ^ addend[0], target)
        for _ in range(2 if spare else 0):
            circuit.gate(TOFFOLI, x[-1], spare[-1], target)
            toggle()


def _by_halves(
    circuit: Circuit, x: Register, addend: Sequence[Bit], carry: Carry, spare: Register, target: int
) -> None:
    """The upper part overflows alone, or passes on the lower's carry. Each borrows the other."""
    split = (len(x) + 1) // 2 if spare else 1
    upper = x[split:]

    def pass_on(bit: Bit, controls: Register) -> None:
        with circuit.around(lambda: xor_each(circuit, addend[split:], upper)):
            xor_product(circuit, [*upper, *controls], bit, target)

    xor_carry(circuit, upper, addend[split:], target)
    if spare:
        for _ in range(2):
            pass_on(bit_of(spare[0]), [])
            xor_carry(circuit, x[:split], addend[:split], spare[0], carry)
        return
    pass_on(addend[0], x[:1])
    if carry.bit:
        with circuit.around(lambda: xor(circuit, addend[0], x[0])):
            pass_on(carry.bit, x[:1])
