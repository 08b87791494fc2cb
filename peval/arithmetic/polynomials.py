"""Adding a polynomial: as products of whole registers, or as terms in their bits."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import accumulate

from peval.arithmetic.adders import add
from peval.arithmetic.bits import ONE, ZERO, Bit, bit_of, bits_of, xor_each
from peval.arithmetic.circuit import Circuit, Register
from peval.arithmetic.controls import conjunction
from peval.arithmetic.modular import add_constant, add_residue, is_power_of_two, width_of
from peval.arithmetic.register_products import held_product
from peval.arithmetic.scaled_sums import add_scaled
from peval.arithmetic.tables import coefficients, looked_up, products

Term = tuple[Register, int]
"""Wires whose AND is multiplied by a coefficient."""
Monomial = tuple[Sequence[Register], int]
"""Registers whose product is multiplied by a coefficient."""

_MOST_TERMS_IN_A_TABLE = 4
"""Each more doubles the CNOTs, and a polynomial can have very many terms."""


def are_cheaper(circuit: Circuit, monomials: Sequence[Monomial], terms: int, modulus: int) -> bool:
    """Whether the monomials' products fit the free wires, and cost less than so many terms."""
    width, wraps = width_of(modulus), is_power_of_two(modulus)
    toffolis = 0.0
    for factors, _ in monomials:
        sizes = _product_sizes(factors, modulus)
        if sum(sizes) + max(sizes, default=0) + width + 2 > circuit.free:
            return False
        toffolis += sum(2 * size * len(f) for size, f in zip(sizes, factors[1:], strict=False))
        toffolis += width * (1 if wraps else 3 + max(sizes, default=0) / 4)
    return toffolis < terms * (3 if wraps else width * 3 / _MOST_TERMS_IN_A_TABLE)


def _product_sizes(factors: Sequence[Register], modulus: int) -> list[int]:
    """The widths of the first factor, of the first two multiplied, and so on."""
    sizes = accumulate(map(len, factors))
    return [min(size, width_of(modulus)) if is_power_of_two(modulus) else size for size in sizes]


def add_monomials(
    circuit: Circuit,
    controls: Register,
    target: Register,
    monomials: Sequence[Monomial],
    modulus: int,
) -> None:
    """target += the sum of the monomials, if the controls are all 1."""
    for factors, value in monomials:
        if not factors:
            add_constant(circuit, controls, target, value, modulus)
        elif value % modulus:
            with _held_monomial(circuit, factors, _product_sizes(factors, modulus)) as product:
                add_scaled(circuit, controls, target, product, value, modulus)


@contextmanager
def _held_monomial(
    circuit: Circuit, factors: Sequence[Register], sizes: Sequence[int]
) -> Iterator[Register]:
    product = factors[0][: sizes[0]]
    with ExitStack() as stack:
        if factors[1:2] == factors[:1]:  # A square is a product with a copy.
            copy = stack.enter_context(circuit.clean(len(product)))
            stack.enter_context(circuit.around(partial(xor_each, circuit, bits_of(product), copy)))
            product = copy
        for factor, size in zip(factors[1:], sizes[1:], strict=True):
            product = stack.enter_context(held_product(circuit, product, factor, size))
        yield product


def add_terms(
    circuit: Circuit, controls: Register, target: Register, terms: Sequence[Term], modulus: int
) -> None:
    """target += the sum of the terms, if the controls are all 1."""
    target = target[: width_of(modulus)]
    terms = [([*controls, *wires], value % modulus) for wires, value in terms if value % modulus]
    room = circuit.free - len(target)
    if is_power_of_two(modulus) and room > 0:
        _add_side_by_side(circuit, target, terms, room)
        return
    size = min(max(min(room, len(target)), 2).bit_length() - 1, _MOST_TERMS_IN_A_TABLE)
    for wires, value in [term for term in terms if size == 1 or not term[0]]:
        add_constant(circuit, wires, target, value, modulus)
    varying = [term for term in terms if term[0]] if size > 1 else []
    for start in range(0, len(varying), size):
        _add_from_table(circuit, controls, target, varying[start : start + size], modulus)


def _add_side_by_side(circuit: Circuit, target: Register, terms: Sequence[Term], room: int) -> None:
    """Terms whose coefficients have no set bit in common are one addend."""
    modulus = 1 << len(target)
    for sign in (1, -1):  # A small negative coefficient has many set bits, and its negative few.
        masks: list[int] = []
        groups: list[list[Term]] = []
        for wires, value in terms:
            if (value.bit_count() <= (-value % modulus).bit_count()) != (sign == 1):
                continue
            value = sign * value % modulus
            fits = (i for i, mask in enumerate(masks) if not mask & value and len(groups[i]) < room)
            if (group := next(fits, None)) is None:
                group = len(groups)
                masks.append(0)
                groups.append([])
            masks[group] |= value
            groups[group].append((wires, value))
        for members in groups:
            with circuit.inverted(sign < 0):
                _add_group(circuit, target, members)


def _add_group(circuit: Circuit, target: Register, terms: Sequence[Term]) -> None:
    addend: list[Bit] = [ZERO] * len(target)
    with ExitStack() as stack:
        for wires, value in terms:
            reserve = len(target) + len(terms)
            bit = (
                bit_of(stack.enter_context(conjunction(circuit, wires, reserve))) if wires else ONE
            )
            for place in range(value.bit_length()):
                if value >> place & 1:
                    addend[place] = bit
        add(circuit, target, addend)


def _add_from_table(
    circuit: Circuit, controls: Register, target: Register, terms: Sequence[Term], modulus: int
) -> None:
    """There is at most one control, and each term has it among its wires."""
    (enabled,) = bits_of(controls) or [ONE]
    sums = [0]
    for _, value in terms:
        sums += [(total + value) % modulus for total in sums]
    with ExitStack() as stack:
        reserve = len(target) + len(sums)
        address = [stack.enter_context(conjunction(circuit, wires, reserve)) for wires, _ in terms]
        held = stack.enter_context(products(circuit, address))
        rows = coefficients(sums, modulus)[1:]
        entry = stack.enter_context(looked_up(circuit, rows, held, modulus, enabled))
        add_residue(circuit, target, entry, modulus)
