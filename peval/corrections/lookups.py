"""Corrections to the templates that look an entry up by its address."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pennylane as qml

from peval.corrections.stock_rule import Stock


def corrected_unary_select(original: Callable[..., list[Any]]) -> Callable[..., list[Any]]:
    """Unary iteration over a `Select` that is not partial.

    PennyLane 0.45 ends by uncomputing its ladder of ANDs with the last address's bits in the wrong
    order, which leaves work wires dirty. This puts the right ladder in its place.
    """

    def select(ops: Any, control: Any, work_wires: Any) -> list[Any]:
        gates = original(ops, control, work_wires)
        rungs = len(control) - 1
        if rungs < 3:
            return gates
        for wrong in gates[-rungs:]:
            qml.QueuingManager.remove(wrong)
        bits = [int(bit) for bit in np.binary_repr(len(ops) - 1, width=len(control))]
        above = [control[0], *work_wires[: rungs - 1]]
        ladder = [
            qml.adjoint(
                qml.TemporaryAND(
                    [above[i], control[i + 1], work_wires[i]],
                    control_values=(1 if i else bits[0], bits[i + 1]),
                )
            )
            for i in reversed(range(rungs))
        ]
        return [*gates[:-rungs], *ladder]

    return select


def qrom(op: Any, stock: Stock) -> None:
    """Fill the last block of the swap network with zero rows.

    Without them the rule cannot declare its cost, and `decomposition()`, which stands in for it,
    can swap among a number of blocks that is no power of two.
    """
    (rows,) = op.data
    blocks = min(len(op.work_wires) // len(op.target_wires) + 1, len(rows))
    missing = -len(rows) % (1 << blocks.bit_length() - 1)
    if stock.is_method and missing:
        padded = qml.math.concatenate([rows, qml.math.zeros_like(rows[:missing])])
        qml.QROM(padded, **op.hyperparameters)
    else:
        stock.apply(op)
