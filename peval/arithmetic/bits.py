"""The bits of an addend. Each is a parity of wires, so a constant or table needs no register."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from peval.arithmetic.circuit import CNOT, TOFFOLI, Circuit, Load, Offset, Register, X
from peval.arithmetic.controls import flip
from peval.ir.nodes import Table


@dataclass(frozen=True, eq=False)
class Lookup:
    """A table that is not worked out yet, and the wire that selects each of its rows."""

    table: Table
    offsets: tuple[Offset, ...]
    sources: tuple[int, ...]


class Column(NamedTuple):
    """The parity of the sources whose rows have this bit set."""

    lookup: Lookup
    position: int


Bit: TypeAlias = frozenset[int | Column]
"""The XOR of wires, of columns, and of -1 for the constant 1. So `^` adds two."""

ZERO: Bit = frozenset()
ONE: Bit = frozenset({-1})


def bit_of(wire: int) -> Bit:
    return frozenset({wire})


def bits_of(register: Register) -> list[Bit]:
    return list(map(bit_of, register))


def multiple(value: int, width: int, of: Bit = ONE) -> list[Bit]:
    """The lowest bits of a constant, in two's complement, times one bit."""
    return [of if value >> place & 1 else ZERO for place in range(width)]


def plain_wires(bit: Bit) -> list[int]:
    return sorted(term for term in bit if type(term) is int and term >= 0)


def wires_of(bits: Iterable[Bit]) -> set[int]:
    """Every wire that the bits depend on."""
    terms = frozenset().union(*bits)
    lookups = {term.lookup for term in terms if isinstance(term, Column)}
    return {*plain_wires(terms), *(wire for lookup in lookups for wire in lookup.sources)}


def as_register(bits: Sequence[Bit]) -> list[int] | None:
    """The wires, if each bit is a wire of its own."""
    wires = [wire for bit in bits if len(bit) == 1 for wire in plain_wires(bit)]
    return wires if len(set(wires)) == len(bits) else None


def xor(circuit: Circuit, bit: Bit, target: int) -> None:
    if bit:
        xor_each(circuit, [bit], [target])


def xor_each(circuit: Circuit, bits: Sequence[Bit], targets: Register) -> None:
    """XOR each bit into its target."""
    masks: dict[Lookup, dict[int, int]] = {}
    for bit, target in zip(bits, targets, strict=True):
        for wire in plain_wires(bit):
            circuit.append((CNOT, wire, target))
        if -1 in bit:
            circuit.append((X, target))
        for column in (term for term in bit if isinstance(term, Column)):
            found = masks.setdefault(column.lookup, {})
            found[target] = found.get(target, 0) | 1 << column.position
    for lookup, found in masks.items():
        table, offsets, sources = lookup.table, lookup.offsets, lookup.sources
        circuit.append(Load(table, offsets, sources, tuple(found), tuple(found.values())))


@contextmanager
def on_a_wire(circuit: Circuit, bit: Bit) -> Iterator[Register]:
    """Controls that are all 1 if the bit is: none for `ONE`, or else one of its own wires."""
    if bit == ONE:
        yield []
        return
    wire = _pivots(bit)[-1]
    with circuit.around(lambda: xor(circuit, bit ^ bit_of(wire), wire)):
        yield [wire]


def fits_a_wire(bit: Bit) -> bool:
    """Whether `on_a_wire` takes it."""
    return bit == ONE or bool(_pivots(bit))


def _pivots(bit: Bit) -> list[int]:
    """The wires that are sure to be in the parity once. A column may or may not have a source."""
    sources = {wire for term in bit if isinstance(term, Column) for wire in term.lookup.sources}
    return [wire for wire in plain_wires(bit) if wire not in sources]


def xor_product(circuit: Circuit, controls: Register, bit: Bit, target: int) -> None:
    """XOR the bit into the target if the controls are all 1."""
    if not (controls and bit):
        xor(circuit, bit, target)
    elif fits_a_wire(bit):
        with on_a_wire(circuit, bit) as wire:
            flip(circuit, [*controls, *wire], target)
    else:
        (control,), (spare,) = controls, circuit.borrow(1, [*controls, target, *wires_of([bit])])
        for _ in range(2):
            circuit.gate(TOFFOLI, control, spare, target)
            xor(circuit, bit, spare)
