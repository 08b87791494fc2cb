"""The meanings of QROM, QRAM and permutations of wires."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from peval.simulation.meanings.steps import (
    SWAP,
    Definition,
    Matrix,
    Step,
    Update,
    X,
    clean,
    equal_to,
    zero,
)


def integer(bits: Any) -> int:
    """The number that some bits spell, most significant first."""
    return int("".join("1" if bit else "0" for bit in np.asarray(bits).tolist()) or "0", 2)


def _table(
    op: Any, address: Sequence[Hashable], target: Sequence[Hashable], rows: range | None = None
) -> list[Step]:
    """Loads a row of the operator's data. An address past the last row loads nothing."""
    data = np.asarray(op.data[0])
    entries = {row: integer(data[row]) for row in (range(len(data)) if rows is None else rows)}

    def load(value: int, row: int) -> int:
        return value ^ entries.get(row, 0)

    addresses = range(min(len(data) + 1, 2 ** len(address)))
    return [
        zero(target, f"the target of {op.name} does not start at zero"),
        Update(tuple(target), (tuple(address),), load, load, addresses),
    ]


def qrom(op: Any) -> list[Step]:
    """Load the addressed row into the target wires, which must start at zero."""
    return _table(op, op.hyperparameters["control_wires"], op.hyperparameters["target_wires"])


def scratch_wires(op: Any) -> tuple[Hashable, ...]:
    """The work wires that an operator may leave in any state."""
    is_dirty = op.name == "QROM" and not op.hyperparameters.get("clean", True)
    return tuple(op.hyperparameters["work_wires"]) if is_dirty else ()


def _tree_qram(op: Any) -> list[Step]:
    """Its wires are the address, the target and then the tree."""
    rows, width = np.shape(op.data[0])
    wires, bits = tuple(op.wires), rows.bit_length() - 1
    table = _table(op, wires[:bits], wires[bits : bits + width])
    return [*clean(op.name, wires[bits + width :]), *table]


def _select_only_qram(op: Any) -> list[Step]:
    """With a `select_value`, it first writes that value to the select wires."""
    data = op.hyperparameters
    select, control, value = data["select_wires"], data["control_wires"], data["select_value"]
    address, size = (*select, *control), 2 ** len(control)
    if value is None:
        return _table(op, address, data["target_wires"])
    flips = [Matrix(X, (wire,)) for wire, bit in equal_to(tuple(select), int(value)) if bit]
    rows = range(value * size, (value + 1) * size)
    return [*flips, *_table(op, address, data["target_wires"], rows)]


def _permute(op: Any) -> list[Step]:
    """Each wire ends with the state of the wire that `permutation` has in its place."""
    source = dict(zip(op.wires, op.hyperparameters["permutation"], strict=True))
    steps: list[Step] = []
    while source:
        first, wire = source.popitem()
        last = first
        while wire != first:
            steps.append(Matrix(SWAP, (last, wire)))
            last, wire = wire, source.pop(wire)
    return steps


MEANINGS: dict[str, Definition] = {
    "BBQRAM": _tree_qram,
    "HybridQRAM": _tree_qram,
    "Permute": _permute,
    "QROM": qrom,
    "SelectOnlyQRAM": _select_only_qram,
}
