"""Multiplying by constants and their powers, a window at a time (Gidney, arXiv:1905.07682)."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import NamedTuple

from peval.arithmetic.bits import ONE, bit_of, xor_each
from peval.arithmetic.circuit import MOST_GATES, Circuit, Offset, Register
from peval.arithmetic.controls import fused, swap
from peval.arithmetic.modular import Residue, add_constant, add_residue, is_power_of_two, width_of
from peval.arithmetic.tables import Factor, ProductTable, looked_up, looked_up_later, products
from peval.arithmetic.windows import GATES_PER_TOFFOLI, Job, Plan, best_plan, windows


class _Selector(NamedTuple):
    """A window of the register that the factor depends on."""

    start: Offset
    products: Sequence[Register]
    """For each subset of the window's wires, the wires whose AND stands for it."""
    controls: Register = ()
    """Unless these are all 1, nothing is added."""
    least: int = 0
    """1 if the window is one bit, which is among the controls."""


def multiply(
    circuit: Circuit, controls: Register, x: Register, base: int, exponent: Register, modulus: int
) -> None:
    """x *= base ** exponent, if the controls are all 1. With no exponent wires, x *= base."""
    x, base = x[: width_of(modulus)], base % modulus
    if base == 1 % modulus:
        return
    wraps = is_power_of_two(modulus)
    with fused(circuit, controls, 2 if wraps else len(x) + 2, 4 * len(x)) as controls:
        exponent = exponent[: _bits_that_matter(base, modulus, len(exponent))]
        if not (wraps and _multiply_without_a_register(circuit, controls, x, base, exponent)):
            _by_way_of_a_register(circuit, controls, x, base, exponent, modulus)


def _multiply_without_a_register(
    circuit: Circuit, controls: Register, x: Register, base: int, exponent: Register
) -> bool:
    """Modulo the size of `x`, unless that is too long: its adders differ, so no loop holds them."""
    if controls and not exponent:
        controls, exponent = controls[1:], controls[:1]
    plan = best_plan(circuit, Job(2 ** len(x), len(exponent), len(x), bool(controls), True))
    assert plan is not None  # PennyLane requires enough work wires for the smallest.
    size = plan.toffolis * GATES_PER_TOFFOLI * (2 if exponent else 1)
    if size > MOST_GATES / 2 and circuit.free >= len(x) + bool(exponent):
        return False
    factor = Factor(1, base) if exponent else Factor(base)
    for selector in _selectors(circuit, exponent, plan, controls):
        _multiply_in_place(circuit, x, factor, selector, plan)
    return True


def _by_way_of_a_register(
    circuit: Circuit, controls: Register, x: Register, base: int, exponent: Register, modulus: int
) -> None:
    """Add the product into clean wires and swap. The old value is the new times the inverse."""
    factor = Factor(1, base) if exponent else Factor(base)
    inverse = factor.inverse(modulus)
    with circuit.clean(len(x)) as product:
        job = Job(modulus, len(exponent), len(x), bool(controls), passes=2, starts_at_zero=True)
        plan = best_plan(circuit, job)
        assert plan is not None
        for selector in _controlled_selectors(circuit, controls, exponent, plan):
            _accumulate(circuit, product, x, factor, modulus, selector, plan, is_zero=True)
            for pair in zip(x, product, strict=True):
                swap(circuit, selector.controls, *pair)
            with circuit.inverted():
                _accumulate(circuit, product, x, inverse, modulus, selector, plan, is_zero=True)


def multiply_add(
    circuit: Circuit,
    controls: Register,
    target: Register,
    x: Register,
    scale: int,
    modulus: int,
    y: Register = (),
) -> None:
    """target += scale * x, times `y` if it has wires, if the controls are all 1."""
    target, scale = target[: width_of(modulus)], scale % modulus
    if is_power_of_two(modulus):
        x = x[: len(target)]
    if not (scale and x):
        return
    factor = Factor(scale, None) if y else Factor(scale)
    with fused(circuit, controls, 2, 3 * len(target)) as controls:
        plan = best_plan(circuit, Job(modulus, len(y), len(x), bool(controls)))
        if plan is None:
            assert not y
            for place, wire in enumerate(x):
                add_constant(circuit, [*controls, wire], target, scale << place, modulus)
            return
        for selector in _controlled_selectors(circuit, controls, y, plan):
            _accumulate(circuit, target, x, factor, modulus, selector, plan, is_zero=False)


def _bits_that_matter(base: int, modulus: int, bits: int) -> int:
    """Once a repeated square of the base is 1, the exponent's higher bits do nothing."""
    for place in range(bits):
        if base == 1:
            return place
        base = base * base % modulus
    return bits


def _selectors(
    circuit: Circuit, register: Register, plan: Plan, controls: Register = ()
) -> Iterator[_Selector]:
    """Each window of the register, which reads as 0 unless the controls are all 1."""
    if not register:
        yield _Selector(0, [[]])
        return
    for start, window in windows(circuit, register, plan.selector_bits, plan.is_rolled):
        if plan.selector_bits == 1:  # There may be no wire to hold the product.
            yield _Selector(start, [[], [*controls, *window]])
        else:
            with products(circuit, window, controls) as held:
                yield _Selector(start, [[], *held])


def _controlled_selectors(
    circuit: Circuit, controls: Register, register: Register, plan: Plan
) -> Iterator[_Selector]:
    """Each window of the register, with which nothing is added unless the controls are all 1."""
    if plan.selector_bits or not register:
        for selector in _selectors(circuit, register, plan):
            yield selector._replace(controls=controls)
    else:
        for start, bit in windows(circuit, register, 1, plan.is_rolled):
            yield _Selector(start, [[]], [*controls, *bit], least=1)


def _accumulate(
    circuit: Circuit,
    target: Register,
    x: Register,
    factor: Factor,
    modulus: int,
    selector: _Selector,
    plan: Plan,
    is_zero: bool,
) -> None:
    """target += factor * x. If the target is zero, the first entry is only copied into it."""
    copied = (len(x) - 1) % plan.window_bits + 1 if is_zero else 0
    if copied:
        with _entry(circuit, x[:copied], 0, factor, modulus, selector, plan) as entry:
            xor_each(circuit, entry.plain, target)
    for start, window in windows(circuit, x, plan.window_bits, plan.is_rolled, copied):
        with _entry(circuit, window, start, factor, modulus, selector, plan) as entry:
            add_residue(circuit, target, entry, modulus, plan.in_register)


def _multiply_in_place(
    circuit: Circuit, x: Register, factor: Factor, selector: _Selector, plan: Plan
) -> None:
    """x *= factor, modulo its size. From the top down, each window adds to the places above it."""
    for start in reversed(range(0, len(x), plan.window_bits)):
        window, upper = x[start : start + plan.window_bits], x[start + plan.window_bits :]
        if upper:
            modulus = 2 ** (len(x) - start)
            with _entry(circuit, window, 0, factor, modulus, selector, plan, len(window)) as entry:
                add_residue(circuit, upper, entry, 2 ** len(upper), plan.in_register)
        if len(window) > 1:
            narrow = plan._replace(window_bits=1, in_register=False)
            _multiply_in_place(circuit, window, factor, selector, narrow)


@contextmanager
def _entry(
    circuit: Circuit,
    window: Register,
    start: Offset,
    factor: Factor,
    modulus: int,
    selector: _Selector,
    plan: Plan,
    dropped_bits: int = 0,
) -> Iterator[Residue]:
    """The factor times a window whose lowest place is `start`."""
    selector_bits = width_of(len(selector.products))
    table = ProductTable(factor, modulus, selector_bits, len(window), dropped_bits, selector.least)
    with ExitStack() as stack:
        held = stack.enter_context(products(circuit, window, selector.controls))
        # Several controls have no wire of their own, and then the window is one bit.
        enabled = ONE
        if selector.controls:
            (wire,) = held[0] if len(window) == 1 else selector.controls
            enabled = bit_of(wire)
        factors = [[*chosen, *own] for chosen in selector.products for own in held]
        if plan.is_rolled:
            entry = looked_up_later(circuit, table, (selector.start, start), factors, enabled)
        else:
            assert isinstance(selector.start, int) and isinstance(start, int)
            entry = looked_up(
                circuit, table.rows(selector.start, start), factors, table.entry_modulus, enabled
            )
        yield stack.enter_context(entry)
