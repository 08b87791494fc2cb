"""Cancelling an operator against its inverse."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pennylane as qml
from pennylane.ops.qubit import attributes

from peval.transforms.angles import is_known
from peval.transforms.neighbours import OperatorParts, blocked_wires, without_adjoints


def cancel_inverses(ops: Sequence[Any], recursive: bool = True) -> list[Any]:
    """Remove adjacent pairs of inverses, and with `recursive` the pairs that this uncovers."""
    kept: dict[int, Any] = {}
    stacks: dict[Hashable, list[int]] = defaultdict(lambda: [-1])
    for position, (op, wires) in enumerate(zip(ops, blocked_wires(ops), strict=True)):
        before, *others = {stacks[wire][-1] for wire in wires} or [-1]
        if not others and before in kept and _are_inverses(kept[before], op):
            del kept[before]
            for wire in wires if recursive else ():
                stacks[wire].pop()
        else:
            kept[position] = op
            for wire in wires:
                stacks[wire].append(position)
    return list(kept.values())


def _are_inverses(first: Any, second: Any) -> bool:
    (first, is_inverted), (second, also_inverted) = map(without_adjoints, (first, second))
    if type(first) is not type(second):
        return False
    if is_inverted == also_inverted and first not in attributes.self_inverses:
        return False
    one, other = OperatorParts(first), OperatorParts(second)
    return (
        one.skeleton == other.skeleton
        and _wire_roles(first, one.wires) == _wire_roles(second, other.wires)
        and all(map(_are_equal, one.params, other.params))
    )


def _wire_roles(op: Any, wires: Sequence[Hashable]) -> Any:
    if op in attributes.symmetric_over_all_wires:
        return set(wires)
    if op in attributes.symmetric_over_control_wires:
        return set(wires), op.wires[-1]
    return wires


def _are_equal(first: Any, second: Any) -> bool:
    if first is second:
        return True
    are_known = is_known(first) and is_known(second)
    return are_known and np.array_equal(qml.math.toarray(first), qml.math.toarray(second))
