"""Circuits that add a number, looked up in a table, into the gradient register."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pennylane as qml

from peval.rules._registers import Registers


def significant_bits(table: Any, bits: int) -> int:
    """How many leading bits hold all the ones of a table of `bits`-bit numbers."""
    if qml.math.is_abstract(table):
        return bits
    ones = int(np.bitwise_or.reduce(table, axis=None))
    return bits + 1 - (ones & -ones).bit_length() if ones else 0


def add_entry(
    table: Sequence[Any], address: Sequence[Any], registers: Registers, width: int, sign: Any = None
) -> None:
    """Add the leading `width` bits of `table[address]`, or subtract them if wire `sign` is 1."""
    angle, gradient, work = (list(labels) for labels in registers)
    bits = len(angle)
    outputs = [(wire, 1 << (bits - 1 - place)) for place, wire in enumerate(angle[:width])]
    # y - k is the complement of (the complement of y) + k. With one bit it is y + k.
    complemented = gradient[:width] if sign is not None and width > 1 else []

    _look_up(table, address, outputs, work)
    for wire in complemented:
        qml.CNOT([sign, wire])
    if width == 1:
        qml.CNOT([angle[0], gradient[0]])  # SemiAdder declares a negative cost at this width.
    else:
        qml.SemiAdder(x_wires=angle[:width], y_wires=gradient[:width], work_wires=work[: width - 1])
    for wire in complemented:
        qml.CNOT([sign, wire])
    _look_up(table, address, outputs, work)


def _look_up(
    table: Sequence[Any],
    address: Sequence[Any],
    outputs: Sequence[tuple[Any, int]],
    work: Sequence[Any],
    control: Any = None,
) -> None:
    """XOR `table[address]` into the outputs, each a wire and the mask of its bit.

    The lower half of the table is applied whatever the first address bit is, and its difference
    from the upper half when that bit is 1. So zeros and repeats cost nothing.
    """
    if _is_zero(table):
        return
    if not address:
        for wire, mask in outputs:
            gate, wires = (qml.X, [wire]) if control is None else (qml.CNOT, [control, wire])
            is_set = (table[0] & mask) != 0
            if qml.math.is_abstract(is_set):
                qml.cond(is_set, gate)(wires=wires)
            elif is_set:
                gate(wires=wires)
        return
    first, *rest = address
    lower, upper = table[: len(table) // 2], table[len(table) // 2 :]
    difference = [low ^ high for low, high in zip(lower, upper, strict=True)]
    _look_up(lower, rest, outputs, work, control)
    if control is None:
        _look_up(difference, rest, outputs, work, first)
    elif not _is_zero(difference):
        qml.TemporaryAND([control, first, work[0]])
        _look_up(difference, rest, outputs, work[1:], work[0])
        qml.adjoint(qml.TemporaryAND([control, first, work[0]]))


def _is_zero(table: Sequence[Any]) -> bool:
    return not any(qml.math.is_abstract(entry) or entry for entry in table)
