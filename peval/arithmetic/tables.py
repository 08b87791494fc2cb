"""Tables of residues, looked up as parities of the products of their address wires.

The products are computed once and held during the addition, so that clearing them costs nothing.
"""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import lru_cache
from typing import NamedTuple

from peval.arithmetic.bits import Bit, Column, Lookup, multiple
from peval.arithmetic.circuit import Circuit, Offset, Register
from peval.arithmetic.controls import conjunction
from peval.arithmetic.modular import Residue, width_of

_NO_LADDER = 2**60
"""A `reserve` under which a conjunction takes one wire, as the plan of a look-up assumes."""


class Factor(NamedTuple):
    """What a register is multiplied by: `scale * base**s`, or with no base `scale * s`.

    s is the value of another register, the selector. With no such register it is 0.
    """

    scale: int
    base: int | None = 1

    def at(self, selector: int, modulus: int) -> int:
        return self.scale * (selector if self.base is None else pow(self.base, selector, modulus))

    def inverse(self, modulus: int) -> "Factor":
        assert self.base is not None
        return Factor(pow(self.scale, -1, modulus), pow(self.base, -1, modulus))


class ProductTable(NamedTuple):
    """The products of a factor with each value of a window of a register. It is an IR `Table`."""

    factor: Factor
    modulus: int
    selector_bits: int
    window_bits: int
    dropped_bits: int = 0
    """How many low bits of each product are left out."""
    least_selector: int = 0
    """1 if the selector's window is one bit that is a control, and not part of the address."""

    @property
    def entry_modulus(self) -> int:
        return self.modulus >> self.dropped_bits

    def rows(self, *indices: int) -> Sequence[int]:
        """For the places where the two windows start, a row for each product of address wires."""
        return _product_rows(self, *indices)


@lru_cache(maxsize=4)
def _product_rows(table: ProductTable, selector_start: int, window_start: int) -> list[int]:
    modulus, values = table.modulus, range(1 << table.window_bits)
    selectors = range(table.least_selector, table.least_selector + (1 << table.selector_bits))
    factors = [table.factor.at(selector << selector_start, modulus) for selector in selectors]
    products = [
        factor * (value << window_start) % modulus for factor in factors for value in values
    ]
    rows = coefficients(
        [product >> table.dropped_bits for product in products], table.entry_modulus
    )
    # Every entry is 0 where the window is, so products without a wire of it have no row.
    return [row for address, row in enumerate(rows) if address % len(values)]


def coefficients(entries: Sequence[int], modulus: int) -> list[int]:
    """What each product of address bits XORs into an entry, and above that its wrapped form."""
    width = width_of(modulus)
    return normal_form([entry | (entry - modulus) % (1 << width) << width for entry in entries])


def normal_form(entries: Sequence[int]) -> list[int]:
    """The algebraic normal form: each entry is the XOR of the results at its address's subsets."""
    rows = list(entries)
    for place in range(width_of(len(rows))):
        for address in range(len(rows)):
            if address >> place & 1:
                rows[address] ^= rows[address ^ 1 << place]
    return rows


def parities(rows: Sequence[int], sources: Register, width: int) -> list[Bit]:
    """For each place, the parity of the sources whose rows have a 1 there."""
    pairs = list(zip(rows, sources, strict=True))
    return [frozenset(wire for row, wire in pairs if row >> place & 1) for place in range(width)]


@contextmanager
def products(
    circuit: Circuit, wires: Register, controls: Register = ()
) -> Iterator[list[Register]]:
    """For each subset of the wires but the empty one, one wire with its AND with the controls."""
    with ExitStack() as stack:
        found = [controls]
        for wire in wires:
            pending = [conjunction(circuit, [*lower, wire], _NO_LADDER) for lower in found]
            found += [[stack.enter_context(product)] for product in pending]
        yield found[1:]


@contextmanager
def looked_up(
    circuit: Circuit, rows: Sequence[int], factors: Sequence[Register], modulus: int, enabled: Bit
) -> Iterator[Residue]:
    """The entry of a table that starts with 0. The AND of its factors selects each row."""
    kept = [(row, wires) for row, wires in zip(rows, factors, strict=True) if row]
    with _sources(circuit, [wires for _, wires in kept]) as sources:
        columns = parities([row for row, _ in kept], sources, 2 * width_of(modulus))
        yield _residue(columns, modulus, enabled)


@contextmanager
def looked_up_later(
    circuit: Circuit,
    table: ProductTable,
    starts: tuple[Offset, ...],
    factors: Sequence[Register],
    enabled: Bit,
) -> Iterator[Residue]:
    """As `looked_up`, with rows that are only worked out when the gates are asked for."""
    with _sources(circuit, factors) as sources:
        lookup, modulus = Lookup(table, starts, tuple(sources)), table.entry_modulus
        columns = [Column(lookup, place) for place in range(2 * width_of(modulus))]
        yield _residue([frozenset({column}) for column in columns], modulus, enabled)


@contextmanager
def _sources(circuit: Circuit, factors: Sequence[Register]) -> Iterator[list[int]]:
    with ExitStack() as stack:
        yield [stack.enter_context(conjunction(circuit, wires, _NO_LADDER)) for wires in factors]


def _residue(columns: Sequence[Bit], modulus: int, enabled: Bit) -> Residue:
    width = width_of(modulus)
    wrapped = zip(columns[width:], multiple(-modulus, width, enabled), strict=True)
    return Residue(columns[:width], [column ^ constant for column, constant in wrapped], enabled)
