"""Adding the product of two registers into a third."""

from collections.abc import Iterator
from contextlib import contextmanager

from peval.arithmetic.adders import add, add_if, subtract
from peval.arithmetic.bits import bits_of
from peval.arithmetic.circuit import Circuit, Register
from peval.arithmetic.controls import flip_all, fused
from peval.arithmetic.modular import add_register, double, is_power_of_two, reduce, width_of
from peval.arithmetic.multipliers import multiply_add
from peval.arithmetic.scaled_sums import add_scaled, signed_digits
from peval.arithmetic.windows import GATES_PER_TOFFOLI, adder_size, windows

_FEW_BITS = 2
"""Up to this width, a controlled addition for each bit is the cheapest product."""
_NARROW_MODULUS = 4
"""Up to this width, tables of products cost no more than a product that is then reduced."""


def add_product(
    circuit: Circuit,
    controls: Register,
    target: Register,
    x: Register,
    y: Register,
    is_zero: bool = False,
) -> None:
    """target += x * y, modulo its size, if the controls are all 1.

    Each bit of x adds or subtracts y, which needs no controlled adder (Litinski, arXiv:2410.00899).
    A target that starts at zero is only as wide as its value so far.
    """
    x, y = sorted((x[: len(target)], y[: len(target)]), key=len)
    addend = bits_of(y)
    if len(x) <= _FEW_BITS:
        for place, wire in enumerate(x):
            add_if(circuit, [*controls, wire], target[place:], addend)
        return
    live = min(len(y) + 1, len(target)) if is_zero else len(target)

    def widen(width: int) -> Register:
        nonlocal live
        flip_all(circuit, [target[live - 1]], target[live:width])  # Extend the sign.
        live = max(live, min(width, len(target)))
        return target[:live]

    if controls:
        add_if(circuit, [*controls, x[0]], target[:live], addend)
        subtract(circuit, target[:live], addend)
    else:
        with circuit.negated(x[:1]), circuit.inverted():
            add_if(circuit, x[:1], target[:live], addend)
    length = _stage_length(circuit, len(x), len(target))
    for start in range(1, len(x), length):
        bits = x[start : start + length]
        part = widen(len(y) + start + len(bits))[start - 1 :]
        _add_or_subtract(circuit, controls, part, bits, y)
    add(circuit, widen(len(target))[len(x) - 1 :], addend)


def _stage_length(circuit: Circuit, steps: int, width: int) -> int:
    """How many steps share one rolled adder. Each but the first takes a clean wire."""
    gates = steps * GATES_PER_TOFFOLI * adder_size(width, circuit.free, True)
    room = circuit.free - width if circuit.free > 2 * width else circuit.free // 2
    return min(int(gates // max(circuit.most_written, 1)), room, steps // 4) + 1


def _add_or_subtract(
    circuit: Circuit, controls: Register, target: Register, bits: Register, y: Register
) -> None:
    """For each bit, add y at its place if it and the controls are 1, and otherwise subtract it."""
    with circuit.clean(len(bits) - 1) as padding:
        shifted = [*y, *padding]
        for _, bit in windows(circuit, bits, 1, is_rolled=True):
            with fused(circuit, [*controls, *bit], wanted=len(target)) as adds:
                flip_all(circuit, adds, target)
                subtract(circuit, target, bits_of(shifted))
                flip_all(circuit, adds, target)
            if padding:
                circuit.rotate(shifted, -1)
        if padding:
            circuit.rotate(shifted, len(bits))


def add_scaled_product(
    circuit: Circuit,
    controls: Register,
    target: Register,
    x: Register,
    y: Register,
    scale: int,
    modulus: int,
) -> None:
    """target += scale * x * y, if the controls are all 1. The factors may hold any numbers."""
    width, wraps = width_of(modulus), is_power_of_two(modulus)
    target, scale, (x, y) = target[:width], scale % modulus, sorted((x, y), key=len)
    size = min(len(x) + len(y), width) if wraps else len(x) + len(y)
    has_room = circuit.free >= size + width and width > _NARROW_MODULUS
    if not (scale and x):
        return
    if wraps and (len(digits := signed_digits(scale, modulus)) == 1 or not has_room):
        for place, is_negative in digits:
            with circuit.inverted(is_negative):
                add_product(circuit, controls, target[place:], x, y)
    elif has_room:
        with held_product(circuit, x, y, size) as product:
            add_scaled(circuit, controls, target, product, scale, modulus)
    elif width == len(y) > _NARROW_MODULUS and modulus % 2 and scale == 1:
        with circuit.clean(1) as (top,), circuit.around(lambda: reduce(circuit, y, top, modulus)):
            _add_by_doubling(circuit, controls, target, x, y, modulus)
    else:
        multiply_add(circuit, controls, target, y, scale, modulus, x)


@contextmanager
def held_product(circuit: Circuit, x: Register, y: Register, size: int) -> Iterator[Register]:
    """Clean wires that hold the lowest bits of x * y for a time."""
    with (
        circuit.clean(size) as product,
        circuit.around(lambda: add_product(circuit, [], product, x, y, is_zero=True)),
    ):
        yield product


def _add_by_doubling(
    circuit: Circuit, controls: Register, target: Register, x: Register, y: Register, modulus: int
) -> None:
    step = GATES_PER_TOFFOLI * 4 * adder_size(len(y), circuit.free - 1, False)
    is_rolled = len(x) * step > circuit.most_written
    for _, bit in windows(circuit, x[:-1], 1, is_rolled):
        add_register(circuit, [*controls, *bit], target, y, modulus)
        double(circuit, y, modulus)
    add_register(circuit, [*controls, x[-1]], target, y, modulus)
    if len(x) > 1:
        with circuit.inverted(), circuit.repeat(range(len(x) - 1)):
            double(circuit, y, modulus)
