"""Which operators are next to each other on their wires."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any

import pennylane as qml

from peval.capture.operator_queue import Region
from peval.operators import _pennylane as private
from peval.operators.skeletons import Walk


class OperatorParts:
    """An operator's structure, its parameters, and all the wires that it uses, work wires too."""

    def __init__(self, op: Any) -> None:
        walk = Walk((), op.wires.labels)
        if type(op).__module__.startswith("pennylane.ops.qubit.") and not op.hyperparameters:
            self.skeleton, walk.params = (type(op), len(op.wires)), list(op.data)
        else:
            for value in private.parameters(op):  # Torch's too, not only numpy's and JAX's.
                walk.param(value)
            self.skeleton = walk.visit(op)
        self.params: list[Any] = walk.params
        self.wires: list[Hashable] = list(walk.wires)


def blocked_wires(ops: Sequence[Any]) -> list[Sequence[Hashable]]:
    """For each operator, the wires that it uses, or all wires if its own are not certain."""
    used = [_wires(op) for op in ops]
    everything = list(dict.fromkeys(wire for wires in used for wire in wires))
    return [
        everything if _blocks_all_wires(op) else wires for op, wires in zip(ops, used, strict=True)
    ]


def _wires(op: Any) -> Sequence[Hashable]:
    if isinstance(op, qml.ops.Conditional):
        return _wires(op.base)
    return OperatorParts(op).wires if isinstance(op, qml.operation.Operator) else list(op.wires)


def _blocks_all_wires(op: Any) -> bool:
    """Whether an operator may use or read wires that it does not list."""
    if isinstance(op, Region | qml.Snapshot) or any(map(qml.math.is_abstract, op.wires)):
        return True
    return any(map(_blocks_all_wires, _parts(op)))


def _parts(op: Any) -> Iterator[Any]:
    yield from getattr(op, "operands", ())
    if isinstance(base := getattr(op, "base", None), qml.operation.Operator):
        yield base


def runs(
    ops: Sequence[Any], joins: Callable[[Any, Any], bool]
) -> list[tuple[list[Any], list[Any]]]:
    """Group the operators that follow each other on the same wires, where `joins` allows it.

    Gives (group, the operators directly after it), in the order of each group's first operator.
    """
    groups: list[tuple[list[Any], list[Any]]] = []
    latest: dict[Hashable, int | None] = defaultdict(lambda: None)
    for op, wires in zip(ops, blocked_wires(ops), strict=True):
        before = {latest[wire] for wire in wires}
        earlier = [groups[position] for position in before if position is not None]
        if len(before) == len(earlier) == 1 and joins(earlier[0][0][-1], op):
            earlier[0][0].append(op)
            continue
        for _, followers in earlier:
            followers.append(op)
        latest.update(dict.fromkeys(wires, len(groups)))
        groups.append(([op], []))
    return groups


def without_adjoints(op: Any) -> tuple[Any, bool]:
    """The operator under any adjoints, and whether they invert it."""
    is_inverted = False
    while isinstance(op, private.ADJOINTS):
        op, is_inverted = op.base, not is_inverted
    return op, is_inverted
