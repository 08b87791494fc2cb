"""The constructions of PennyLane's operators that compute with integers."""

from collections.abc import Hashable, Mapping
from functools import partial
from itertools import compress
from typing import Any

import pennylane as qml

from peval.arithmetic.adders import add
from peval.arithmetic.bits import bits_of, multiple
from peval.arithmetic.carries import xor_carry
from peval.arithmetic.circuit import Foreign
from peval.arithmetic.controls import flip, fused
from peval.arithmetic.modular import add_constant, is_power_of_two
from peval.arithmetic.multipliers import multiply, multiply_add
from peval.arithmetic.polynomials import Monomial, add_monomials, add_terms, are_cheaper
from peval.arithmetic.register_products import add_product, add_scaled_product
from peval.arithmetic.scaled_sums import add_scaled
from peval.arithmetic.use import Use
from peval.corrections.wide_polynomials import powers_of_inputs, terms_in_bits


def adder(use: Use) -> None:
    x, value = use.register("x_wires"), int(use["k"]) * use.power
    if use.times:
        multiply_add(use.circuit, use.controls, x, use.times, value, use.modulus)
    else:
        add_constant(use.circuit, use.controls, x, value, use.modulus)


def phase_adder(use: Use) -> None:
    """Only the constant is scaled. The phases are left to PennyLane's rule."""
    x, work = use.register("x_wires")[::-1], use.register("work_wire")

    def apply(value: int, *labels: Hashable) -> None:
        adder = qml.PhaseAdder(value, labels[: len(x)], use.modulus, labels[len(x) :][: len(work)])
        if controls := labels[len(x) + len(work) :]:
            qml.ctrl(adder, controls)

    for place, extra in enumerate([[wire] for wire in use.times] or [[]]):
        if value := (int(use["k"]) * use.power << place) % use.modulus:
            use.circuit.append(Foreign(partial(apply, value), (*x, *work, *use.controls, *extra)))


def incrementer(use: Use) -> None:
    x = use.wires(use.base.wires[: len(use.base.wires) - len(use["work_wires"])])
    add_constant(use.circuit, use.controls, x, use.power, 2 ** len(x))


def semi_adder(use: Use) -> None:
    x, y = use.register("x_wires"), use.register("y_wires")
    add_scaled(use.circuit, use.controls, y, x, use.power, 2 ** len(y))


def out_adder(use: Use) -> None:
    circuit, modulus, target = use.circuit, use.modulus, use.register("output_wires")
    x, y = sorted((use.register("x_wires"), use.register("y_wires")), key=len)
    if is_power_of_two(modulus) or circuit.free < 2 + bool(use.controls):
        with fused(circuit, use.controls, 2, len(target)) as controls:
            for addend in (x, y):
                add_scaled(circuit, controls, target, addend, use.power, modulus)
        return
    # A plain addition and its inverse cost less than a second modular one.
    with circuit.clean(1) as top, circuit.around(lambda: add(circuit, y + top, bits_of(x))):
        add_scaled(circuit, use.controls, target, y + top, use.power, modulus)


def out_multiplier(use: Use) -> None:
    circuit, target = use.circuit, use.register("output_wires")
    x, y = use.register("x_wires"), use.register("y_wires")
    is_zero = use.base.hyperparameters.get("output_wires_zeroed") and not use.controls
    if is_zero and use.power == 1 and use.modulus == 2 ** len(target):
        add_product(circuit, [], target, x, y, is_zero=True)
    else:
        add_scaled_product(circuit, use.controls, target, x, y, use.power, use.modulus)


def out_poly(use: Use) -> None:
    circuit, modulus, target = use.circuit, use.modulus, use.register("output_wires")
    if modulus > 2 ** len(target):
        raise ValueError(f"its {len(target)} output wires cannot hold numbers modulo {modulus}.")
    registers = list(map(use.wires, use["input_registers"]))
    inputs = [wire for register in registers for wire in reversed(register)]
    found = {tuple(bits): round(value) for bits, value in use["coeffs_list"]}
    with fused(circuit, use.controls, 2, 2 * len(target)) as controls:
        monomials = _monomials(use, registers, found)
        if monomials and are_cheaper(circuit, monomials, len(found), modulus):
            add_monomials(circuit, controls, target, monomials, modulus)
            return
        terms = [([*compress(inputs, bits)], value * use.power) for bits, value in found.items()]
        add_terms(circuit, controls, target, terms, modulus)


def _monomials(use: Use, registers: list[list[int]], terms: Mapping[Any, int]) -> list[Monomial]:
    """The function as a sum of products of whole registers, if that gives the operator's terms."""
    function, sizes = use["polynomial_function"], list(map(len, registers))
    try:
        found = powers_of_inputs(function, len(registers))
        if terms_in_bits(function, use.modulus, sizes) != terms:
            return []
    except Exception:  # It is not written as a polynomial.
        return []
    return [
        (
            [r for r, power in zip(registers, powers, strict=True) for _ in range(power)],
            value * use.power,
        )
        for powers, value in found.items()
    ]


def multiplier(use: Use) -> None:
    base = pow(int(use["k"]), use.power, use.modulus)
    multiply(use.circuit, use.controls, use.register("x_wires"), base, use.times, use.modulus)


def mod_exp(use: Use) -> None:
    base, exponent = pow(int(use["base"]), use.power, use.modulus), use.register("x_wires")
    if exponent:
        multiply(
            use.circuit, use.controls, use.register("output_wires"), base, exponent, use.modulus
        )


def comparator(use: Use) -> None:
    """x ≥ value if x + (2ⁿ - value) overflows. As top places, controls pass that carry on."""
    x, (target,) = use.register("control_wires"), use.register("target_wires")
    size, value = 2 ** len(x), int(use["value"])
    # x < value if its complement is at least 2ⁿ - value.
    least = value if use["geq"] else size - value
    if least <= 0:
        flip(use.circuit, use.controls, target)
    elif least < size:
        with use.circuit.negated([] if use["geq"] else x):
            xor_carry(use.circuit, [*x, *use.controls], multiple(size - least, len(x)), target)
