"""Applying the entry that an address picks, by unary iteration (Babbush et al., arXiv:1805.03662).

The iteration follows a decision tree, in which equal halves are one and empty entries are left out.
"""

from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple, TypeAlias

from peval.arithmetic.bits import ONE, Bit, xor_product
from peval.arithmetic.circuit import AND, CNOT, TOFFOLI, UNAND, Circuit, Register
from peval.arithmetic.controls import conjunction, flip, flip_all, fused
from peval.arithmetic.tables import normal_form, parities, products

_WORTH_MORE_WIRES = 0.9
"""A look-up takes more wires only if that brings its cost down to this share."""


class _Fork(NamedTuple):
    place: int
    low: "_Tree"
    high: "_Tree"
    height: int
    forks: int


_Tree: TypeAlias = _Fork | Hashable
"""A fork on one place of the address, or an entry. An entry that is false does nothing."""

Apply: TypeAlias = Callable[[Register, Any], None]
"""Applies an entry if some controls are all 1."""


def select(
    circuit: Circuit,
    controls: Register,
    address: Register,
    entries: Sequence[Hashable],
    apply: Apply,
    is_partial: bool = False,
    flipped: Register | None = None,
) -> None:
    """Apply the addressed entry, or past the last nothing. If partial, no such address occurs.

    `flipped` has the wires that the entries act on, if each entry is its own inverse.
    """
    tree = _tree(entries, len(address), is_partial)
    if tree:
        with fused(circuit, controls, _height(tree)) as controls:
            _Iteration(circuit, address, apply, flipped).visit(tree, controls)


def _tree(entries: Sequence[Hashable], bits: int, is_partial: bool) -> _Tree:
    level: list[_Tree] = list(entries)
    for place in range(bits):
        if len(level) % 2:
            level.append(level[-1] if is_partial else None)
        level = [_fork(place, *pair) for pair in zip(level[::2], level[1::2], strict=True)]
    return level[0] if level else None


def _fork(place: int, low: _Tree, high: _Tree) -> _Tree:
    if low == high or not (low or high):
        return low
    return _Fork(
        place, low, high, 1 + max(_height(low), _height(high)), 1 + _forks(low) + _forks(high)
    )


def _height(tree: _Tree) -> int:
    return tree.height if isinstance(tree, _Fork) else 0


def _forks(tree: _Tree) -> int:
    return tree.forks if isinstance(tree, _Fork) else 0


class _Iteration:
    def __init__(
        self, circuit: Circuit, address: Register, apply: Apply, flipped: Register | None
    ) -> None:
        self._circuit = circuit
        self._address = address
        self._apply = apply
        self._flipped = flipped

    def visit(self, tree: _Tree, controls: Register) -> None:
        """Clean wires go to the lowest levels, which run most often."""
        circuit = self._circuit
        if not tree:
            return
        if len(controls) > 1 and circuit.free > _height(tree):
            with conjunction(circuit, controls, _height(tree)) as selected:
                self.visit(tree, [selected])
        elif not isinstance(tree, _Fork):
            self._apply(controls, tree)
        elif len(controls) == 1 and circuit.free >= tree.height:
            self._under_one_control(tree, controls[0])
        elif not (controls or circuit.free < tree.height - 1) and _fork_alike(tree.low, tree.high):
            self._quarters(tree)
        elif not self._on_known_wires(tree, controls):
            wire = self._address[tree.place]
            with circuit.negated([wire]):
                self.visit(tree.low, [*controls, wire])
            self.visit(tree.high, [*controls, wire])

    def _under_one_control(self, fork: _Fork, control: int) -> None:
        circuit, wire = self._circuit, self._address[fork.place]
        with circuit.clean(1) as (selected,):
            with circuit.negated([wire] if fork.low else []):
                circuit.gate(AND, control, wire, selected)
            self.visit(fork.low, [selected])
            if fork.low and fork.high:
                circuit.gate(CNOT, control, selected)
            self.visit(fork.high, [selected])
            with circuit.negated([] if fork.high else [wire]):
                circuit.gate(UNAND, control, wire, selected)

    def _on_known_wires(self, fork: _Fork, controls: Register) -> bool:
        """Where it pays, iterate on the controls, which are known once one wire holds their AND.

        Khattar and Gidney, arXiv:2407.17966. If that wire is borrowed, all is applied twice.
        """
        circuit, depth = self._circuit, len(controls) + fork.height
        if not 1 < fork.height <= len(controls) or depth <= max(2 ** min(circuit.free, depth), 4):
            return False
        if circuit.free:
            with conjunction(circuit, controls, circuit.free) as guard, circuit.negated(controls):
                self._guarded(fork, guard, guard, controls)
            return True
        in_use = [*self._address, *controls, *(self._flipped or ())]
        if self._flipped is None or not (spare := circuit.borrow(1, in_use)):
            return False
        for is_second in (False, True):  # Entries need not commute, so the second pass is reversed.
            flip(circuit, controls, spare[0])
            with circuit.negated(controls), circuit.inverted(is_second):
                self._guarded(fork, spare[0], spare[0], controls)
        return True

    def _guarded(self, tree: _Tree, guard: int, selected: int, zeros: Register) -> None:
        """`zeros` are at zero if the guard is 1, and may be anything otherwise."""
        if not isinstance(tree, _Fork):
            if tree:
                self._apply([guard, selected], tree)
            return
        circuit, wire = self._circuit, self._address[tree.place]
        with circuit.negated([wire]):
            circuit.gate(TOFFOLI, selected, wire, zeros[0])
        self._guarded(tree.low, guard, zeros[0], zeros[1:])
        circuit.gate(CNOT, selected, zeros[0])
        self._guarded(tree.high, guard, zeros[0], zeros[1:])
        circuit.gate(TOFFOLI, selected, wire, zeros[0])

    def _quarters(self, fork: Any) -> None:
        """With no control, one AND and some CNOTs select each quarter in turn."""
        circuit = self._circuit
        top, second = self._address[fork.place], self._address[fork.low.place]
        with circuit.clean(1) as (selected,):
            with circuit.negated([top, second]):
                circuit.gate(AND, top, second, selected)
            self.visit(fork.low.low, [selected])
            with circuit.negated([top]):
                circuit.gate(CNOT, top, selected)
            self.visit(fork.low.high, [selected])
            circuit.gate(CNOT, second, selected)
            self.visit(fork.high.high, [selected])
            circuit.gate(CNOT, top, selected)
            self.visit(fork.high.low, [selected])
            with circuit.negated([second]):
                circuit.gate(UNAND, top, second, selected)


def _fork_alike(low: _Tree, high: _Tree) -> bool:
    return isinstance(low, _Fork) and isinstance(high, _Fork) and low.place == high.place


def look_up(
    circuit: Circuit, controls: Register, address: Register, rows: Sequence[int], target: Register
) -> None:
    """XOR the addressed row into the target.

    If rows are short, it is cheaper to hold the products of the lowest address bits, and to iterate
    over blocks of rows: each bit of a block is then a parity of those products, and one Toffoli.
    """

    def write_row(selected: Register, row: int) -> None:
        flip_all(circuit, selected, [wire for i, wire in enumerate(target) if row >> i & 1])

    bits = _block_bits(circuit, len(address), rows, len(target))
    if not bits:
        select(circuit, controls, address, rows, write_row, flipped=target)
        return
    with products(circuit, address[:bits]) as held:
        sources = [*ONE, *(wire for (wire,) in held)]

        def write_block(selected: Register, block: tuple[int, ...]) -> None:
            columns: list[Bit] = parities(normal_form(block), sources, len(target))  # type: ignore[arg-type]
            for column, wire in zip(columns, target, strict=True):
                xor_product(circuit, selected, column, wire)

        select(circuit, controls, address[bits:], _blocks(rows, bits), write_block)


def _blocks(rows: Sequence[int], bits: int) -> list[tuple[int, ...] | None]:
    padded = [*rows, *[0] * (-len(rows) % (1 << bits))]
    blocks = (
        tuple(padded[start : start + (1 << bits)]) for start in range(0, len(rows), 1 << bits)
    )
    return [block if any(block) else None for block in blocks]


def _block_bits(circuit: Circuit, address_bits: int, rows: Sequence[int], width: int) -> int:
    """How many low address bits to hold the products of. With 0, it is plain unary iteration."""
    prices = circuit.prices
    pair = min(prices.and_pair, 2 * prices.toffoli)
    best, least = 0, _WORTH_MORE_WIRES * pair * _forks(_tree(rows, address_bits, False))
    for bits in range(2, min(address_bits, len(rows).bit_length())):
        held, blocks = 2**bits - bits - 1, _blocks(rows, bits)
        tree = _tree(blocks, address_bits - bits, False)
        if held + _height(tree) + 1 > circuit.free or 2**bits > 4 * width * len(blocks):
            break
        bit = min(prices.toffoli, prices.and_pair) + prices.cnot * 2**bits / 2
        cost = pair * (held + _forks(tree)) + bit * width * sum(map(bool, blocks))
        if cost < least:
            best, least = bits, _WORTH_MORE_WIRES * cost
    return best
