"""Adding a multiple of a register, which may hold any number, modulo any number."""

from peval.arithmetic.adders import add_if
from peval.arithmetic.bits import bits_of
from peval.arithmetic.circuit import Circuit, Register
from peval.arithmetic.controls import fused
from peval.arithmetic.modular import add_register, is_power_of_two, width_of
from peval.arithmetic.multipliers import multiply_add

_FEW_DIGITS = 3
"""A scale with up to this many signed binary digits takes an addition for each."""


def add_scaled(
    circuit: Circuit, controls: Register, target: Register, x: Register, scale: int, modulus: int
) -> None:
    """target += scale * x, if the controls are all 1."""
    target, scale = target[: width_of(modulus)], scale % modulus
    with fused(circuit, controls, 2, len(target) + 1) as controls:
        if is_power_of_two(modulus):
            digits = signed_digits(scale, modulus)
            if len(digits) > _FEW_DIGITS and circuit.free >= len(target):
                multiply_add(circuit, controls, target, x, scale, modulus)
                return
            for place, is_negative in digits:
                with circuit.inverted(is_negative):
                    add_if(circuit, controls, target[place:], bits_of(x))
            return
        # The places below the modulus's top one spell a residue, which needs no table.
        reduced = len(target) - 1 if scale == 1 and len(x) > 1 else 0
        if reduced:
            add_register(circuit, controls, target, x[:reduced], modulus)
        multiply_add(circuit, controls, target, x[reduced:], scale << reduced, modulus)


def signed_digits(scale: int, modulus: int) -> list[tuple[int, bool]]:
    """The fewest places, and whether each is negative, that make the scale modulo a power of 2."""
    scale %= modulus
    places = range(1, modulus.bit_length())
    digits = ((3 * scale >> place & 1) - (scale >> place & 1) for place in places)
    return [(place, digit < 0) for place, digit in enumerate(digits) if digit]
