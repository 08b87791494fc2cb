"""Corrections to the operators that compute with integers."""

import math
from collections.abc import Callable, Hashable, Sequence
from numbers import Integral
from typing import Any

import numpy as np
import pennylane as qml

from peval.frontend.corrections.stock import Stock

_ROUGH = 2**16
"""From this modulus on, PennyLane's angles of up to modulus × π lose digits that matter."""

_WIDEST_INT64 = 62


def phase_adder(op: Any, stock: Stock) -> None:
    """Each angle is reduced before it is rounded, and the top wire need not be spare."""
    k, mod, wires, flag = (op.hyperparameters[n] for n in ("k", "mod", "x_wires", "work_wire"))
    if 2 ** len(wires) > mod > 2 ** (len(wires) - 1):
        _add_by_comparing(k, mod, wires, flag[0])
    elif mod < _ROUGH:
        stock.apply(op)
    elif mod == 2 ** len(wires):
        _add_phases(k, wires)
    else:
        _add_by_sign(k, mod, wires, flag[0])


def _add_by_sign(k: int, mod: int, wires: Any, flag: Hashable) -> None:
    """Beauregard's adder, arXiv:quant-ph/0205095. The top wire shows a negative difference."""

    def subtract() -> None:
        qml.adjoint(_add_phases)(k, wires)
        qml.adjoint(qml.QFT(wires))
        qml.X(wires[0])

    _add_phases(k, wires)
    qml.adjoint(_add_phases)(mod, wires)
    _outside_fourier(wires, qml.CNOT([wires[0], flag]))
    qml.ctrl(_add_phases, flag)(mod, wires)
    before = qml.prod(subtract)()
    with qml.QueuingManager.stop_recording():
        after = qml.prod(*map(_inverse, reversed(before.operands)))
    qml.change_op_basis(before, qml.CNOT([wires[0], flag]), after)


def _add_by_comparing(k: int, mod: int, wires: Any, flag: Hashable) -> None:
    _outside_fourier(wires, qml.IntegerComparator(mod - k, [*wires, flag]))
    _add_phases(k, wires)
    qml.ctrl(_add_phases, flag)(-mod, wires)
    _outside_fourier(wires, qml.IntegerComparator(k, [*wires, flag], geq=False))


def _outside_fourier(wires: Any, op: Any) -> None:
    qml.change_op_basis(qml.adjoint(qml.QFT(wires)), op, qml.QFT(wires))


def _inverse(gate: Any) -> Any:
    return gate if gate.name == "PauliX" else gate.base


def _add_phases(k: int, wires: Sequence[Hashable]) -> None:
    for position, wire in enumerate(wires):
        qml.PhaseShift(math.pi * (k % (2 << position) / (1 << position)), wire)


def out_poly(op: Any, _: Stock) -> None:
    """Each term is added modulo `mod`, the constant one too, whatever the work wires' labels."""
    data = op.hyperparameters
    mod, register, flag = data["mod"], list(data["output_wires"]), []
    if mod > 2 ** len(register):
        raise ValueError(f"its {len(register)} output wires cannot hold numbers modulo {mod}.")
    if mod < 2 ** len(register):
        overflow, *flag = data["work_wires"]
        register.insert(0, overflow)
    inputs = [wire for wires in data["input_registers"] for wire in wires]
    qml.QFT(register)
    for bits, coefficient in data["coeffs_list"]:
        adder = qml.PhaseAdder(round(coefficient) % mod, register, mod, flag)
        if controls := [wire for wire, bit in zip(inputs, bits, strict=True) if bit]:
            qml.ctrl(adder, controls)
    qml.adjoint(qml.QFT(register))


def mod_exp(op: Any, stock: Stock) -> None:
    """`ModExp` takes spare work wires, which the `Multiplier` of its rule refuses."""
    data = op.hyperparameters
    output, mod, work = data["output_wires"], data["mod"], data["work_wires"]
    if mod == 2 ** len(output) or len(work) == len(output) + 2:
        stock.apply(op)
    else:
        multiplier = qml.Multiplier(data["base"], output, mod, work[: len(output) + 2])
        qml.ControlledSequence(multiplier, data["x_wires"])


def comparator(op: Any, stock: Stock) -> None:
    """Every register is above a negative value. PennyLane reads the minus sign as a bit."""
    if op.hyperparameters["value"] >= 0:
        stock.apply(op)
    elif op.hyperparameters["geq"]:
        qml.X(op.wires[-1])


def wide_basis_state(original: Callable[..., None]) -> Callable[..., None]:
    """`BasisState.__init__`, which takes an integer apart with masks of 64 bits."""

    def initialise(self: Any, state: Any, wires: Any, *args: Any, **kwargs: Any) -> None:
        if isinstance(state, Integral):
            width = len(qml.wires.Wires(wires))
            if width > _WIDEST_INT64 and int(state) < 2**width:
                state = np.array([int(state) >> place & 1 for place in reversed(range(width))])
        original(self, state, wires, *args, **kwargs)

    return initialise


def wide_signed_digits(original: Callable[[int, int], list[int]]) -> Callable[..., list[int]]:
    """The non-adjacent form of `PCPhase`'s dimension, which PennyLane finds in 64 bits."""

    def signed_digits(number: int, count: int) -> list[int]:
        if count <= _WIDEST_INT64:
            return original(number, count)
        triple = 3 * number
        return [(triple >> place & 1) - (number >> place & 1) for place in range(count, 0, -1)]

    return signed_digits


class Overlay:
    """A module with some names replaced, to stand for it inside one other module."""

    def __init__(self, module: Any, **names: Any) -> None:
        vars(self).update(names, _module=module)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._module, name)


def with_wide_gcd(numpy: Any) -> Overlay:
    """For the constructors of `Multiplier` and `ModExp`."""
    return Overlay(numpy, gcd=math.gcd)


def with_exact_comparisons(module: Any) -> Overlay:
    """For the constructor of `OutPoly`, which asks whether coefficients are zero, or whole."""

    def is_close(first: Any, second: Any) -> bool:
        return bool(abs(first - (second or 0)) < 1e-8)  # An integer minus 0.0 would be a float.

    def are_close(first: Sequence[Any], second: Sequence[Any]) -> bool:
        return all(map(is_close, first, second))

    def nearest(values: Sequence[Any]) -> list[int]:
        return [round(value) for value in values]

    return Overlay(module, isclose=is_close, allclose=are_close, floor=nearest)
