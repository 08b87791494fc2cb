"""Adding and doubling modulo any number. Each register holds a number below the modulus.

Where a control is off, a register may hold any number and is left as it is.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from peval.arithmetic.adders import add, add_if
from peval.arithmetic.bits import ONE, ZERO, Bit, bit_of, bits_of, multiple, xor, xor_each
from peval.arithmetic.carries import xor_carry
from peval.arithmetic.circuit import Circuit, Register
from peval.arithmetic.controls import flip, fused


def width_of(modulus: int) -> int:
    """How many bits the numbers below the modulus take."""
    return (modulus - 1).bit_length()


def is_power_of_two(modulus: int) -> bool:
    return not modulus & (modulus - 1)


class Residue(NamedTuple):
    """The bits of a number that is to be added, in the two forms that `add_residue` needs."""

    plain: Sequence[Bit]
    wrapped: Sequence[Bit]
    """The number minus the modulus, in two's complement of the same width."""
    enabled: Bit = ONE
    """Where this is 0, so is each bit of both forms."""


def add_residue(
    circuit: Circuit, x: Register, residue: Residue, modulus: int, in_register: bool = False
) -> None:
    """x += residue: add it less the modulus, add that back on underflow, and clear the flag.

    `in_register` loads the addend into clean wires, which saves CNOTs on long parities.
    """
    if not any(residue.plain):
        return
    with _loader(circuit, len(x) if in_register else 0) as load:
        if is_power_of_two(modulus):
            add(circuit, x, load(residue.plain))
            return
        with circuit.clean(1) as (flag,):
            add(circuit, [*x, flag], load(residue.wrapped))
            with circuit.around(lambda: xor(circuit, residue.enabled, flag)):
                add(circuit, x, multiple(modulus, len(x), bit_of(flag)))
            with circuit.negated(x):  # The sum wrapped if it is below what was added.
                xor_carry(circuit, x, load(residue.plain), flag)


@contextmanager
def _loader(circuit: Circuit, width: int) -> Iterator[Callable[[Sequence[Bit]], Sequence[Bit]]]:
    """A function that puts bits in a register of this width, in place of those before, if any."""
    if not width:
        yield lambda bits: bits
        return
    held = [ZERO] * width
    with circuit.clean(width) as register:

        def load(bits: Sequence[Bit]) -> Sequence[Bit]:
            xor_each(circuit, [old ^ new for old, new in zip(held, bits, strict=True)], register)
            held[:] = bits
            zeros = next((place for place, bit in enumerate(bits) if bit), width)
            return [*bits[:zeros], *bits_of(register[zeros:])]

        yield load
        load([ZERO] * width)


def add_constant(
    circuit: Circuit, controls: Register, x: Register, value: int, modulus: int
) -> None:
    """x += value, if the controls are all 1."""
    x, value = x[: width_of(modulus)], value % modulus
    if is_power_of_two(modulus):
        add_if(circuit, controls, x, multiple(value, len(x)))
    elif value:
        with fused(circuit, controls, 1, len(x) + 1) as controls:
            (control,) = bits_of(controls) or [ONE]
            plain, wrapped = (multiple(v, len(x), control) for v in (value, value - modulus))
            add_residue(circuit, x, Residue(plain, wrapped, control), modulus)


def add_register(
    circuit: Circuit, controls: Register, x: Register, y: Register, modulus: int
) -> None:
    """x += y, if the controls are all 1. `x` is just wide enough for the modulus."""
    addend = bits_of(y)
    with circuit.clean(1) as (flag,):
        add_if(circuit, controls, [*x, flag], addend)
        reduce(circuit, x, flag, modulus, controls)
        flip(circuit, controls, flag)
        with circuit.negated(x):  # As top places, the controls pass a carry on if they are all 1.
            xor_carry(circuit, [*x, *controls], addend, flag)


def double(circuit: Circuit, x: Register, modulus: int) -> None:
    """x *= 2, for an odd modulus. The result is odd only if it wrapped."""
    with circuit.clean(1) as (flag,):
        circuit.rotate([*x, flag], -1)
        reduce(circuit, x, flag, modulus)
        xor(circuit, bit_of(x[0]) ^ ONE, flag)


def reduce(circuit: Circuit, x: Register, top: int, modulus: int, controls: Register = ()) -> None:
    """Reduce a number below twice the modulus. Its top wire ends at 1 if it was already reduced."""
    add_if(circuit, controls, [*x, top], multiple(-modulus, len(x) + 1))
    add(circuit, x, multiple(modulus, len(x), bit_of(top)))
