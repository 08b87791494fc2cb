"""Corrections to the operators that compute with integers."""

import math
from collections.abc import Hashable, Sequence
from typing import Any

import pennylane as qml

from peval.corrections.stock_rule import Stock

_ROUGH = 2**16
"""From this modulus on, PennyLane's angles of up to modulus × π lose digits that matter."""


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


def incrementer(op: Any, stock: Stock) -> None:
    """With few work wires, PennyLane never carries into the top wire."""
    if "fallback" not in stock.name and not stock.is_method:
        stock.apply(op)
        return
    work = op.hyperparameters["work_wires"]
    *upper, last = op.wires[: len(op.wires) - len(work)]
    for position, wire in enumerate(upper):
        qml.ctrl(qml.X(wire), [*upper[position + 1 :], last], work_wires=work)
    qml.X(last)


def controlled_incrementer(op: Any, stock: Stock) -> None:
    """PennyLane takes the control's work wires to be zeroed, also when they are borrowed."""
    if len(op.work_wires) and op.work_wire_type != "zeroed":
        qml.ctrl(op.base, op.control_wires, op.control_values)
    else:
        stock.apply(op)


def signed_multiplier(op: Any, _: Stock) -> None:
    """The unsigned product, less what each sign bit added to it.

    PennyLane multiplies magnitudes, which fails for a negative number times zero and on overflow.
    """
    data = op.hyperparameters
    x, y, output, work = (data[f"{name}_wires"] for name in ("x", "y", "output", "work"))
    qml.OutMultiplier(x, y, output, None, work, data["output_wires_zeroed"])
    for signed, other in ((x, y), (y, x)):
        if len(output) > len(signed):
            qml.adjoint(qml.OutMultiplier(signed[:1], other, output[: -len(signed)], None, work))
    if len(output) > len(x) + len(y):
        qml.OutMultiplier(x[:1], y[:1], output[: -len(x) - len(y)], None, work)
