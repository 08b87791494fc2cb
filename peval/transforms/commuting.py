"""Moving one-qubit gates through the controlled gates that they commute with."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pennylane as qml

from peval.core.errors import Code, PevalError
from peval.ir.gate_table import GATES
from peval.operators import _pennylane as private
from peval.transforms.angles import is_known, is_zero
from peval.transforms.neighbours import blocked_wires

_AXES = {
    getattr(qml, name): gate.axis[0]
    for name, gate in GATES.items()
    if set(gate.axis) - {"I"} and not gate.controls
} | dict.fromkeys([qml.PCPhase, qml.DiagonalQubitUnitary], "Z")
"""For each gate class, the Pauli that it commutes with on any of its wires."""
_WIDEST_MATRIX = 3


def commute_controlled(ops: Sequence[Any], direction: str = "right") -> list[Any]:
    """Move each one-qubit gate as far in `direction` as controlled gates let it."""
    if direction not in ("left", "right"):
        message = f"commute_controlled has no direction {direction!r}."
        raise PevalError(Code.BAD_OPTION, message, "Use 'left' or 'right'.")
    order = -1 if direction == "right" else 1
    return _moved_to_front(list(ops)[::order])[::order]


def _moved_to_front(ops: Sequence[Any]) -> list[Any]:
    places: list[list[Any]] = []
    """Each list ends with an operator that stays, after the gates that were moved up to it."""
    passable: dict[Hashable, list[list[Any]]] = defaultdict(list)
    for op, wires in zip(ops, blocked_wires(ops), strict=True):
        if len(wires) == len(op.wires) == 1:
            ahead, passed = passable[wires[0]], 0
            while passed < len(ahead) and _commutes(op, ahead[-1 - passed][-1]):
                passed += 1
            del ahead[: len(ahead) - passed]
            if passed:
                ahead[0].insert(-1, op)
                continue
        places.append([op])
        is_controlled = len(op.wires) > 1 and len(_control_wires(op)) > 0
        for wire in wires:
            if is_controlled and wire in op.wires:
                passable[wire].append(places[-1])
            else:
                passable[wire].clear()
    return [op for place in places for op in place]


def _control_wires(op: Any) -> Sequence[Hashable]:
    inner = _control_wires(op.base) if isinstance(op, _WRAPPERS) else ()
    return [*getattr(op, "control_wires", ()), *inner]


_WRAPPERS = (*private.ADJOINTS, *private.POWERS, qml.ops.Controlled, qml.ControlledSequence)


def _commutes(gate: Any, controlled: Any) -> bool:
    (wire,) = gate.wires
    target = qml.PauliZ(wire) if wire in _control_wires(controlled) else _innermost(controlled)
    if wire not in target.wires:
        return False
    if (axis := _axis(gate)) and axis == _axis(target):
        return True
    if not (_has_known_matrix(gate) and _has_known_matrix(target)):
        return False
    first, second = (np.asarray(qml.matrix(op, target.wires)) for op in (gate, target))
    return is_zero(first @ second - second @ first)


def _innermost(op: Any) -> Any:
    return _innermost(op.base) if isinstance(op, _WRAPPERS) else op


def _axis(op: Any) -> str | None:
    """The Pauli that an operator commutes with, if known. A user's gate may give it as `basis`."""
    core = _innermost(op)
    if _control_wires(op) or (type(core) not in _AXES and len(core.wires) > 1):
        return None
    axis = _AXES.get(type(core)) or getattr(type(core), "basis", None)
    return axis if isinstance(axis, str) else None


def _has_known_matrix(op: Any) -> bool:
    if isinstance(op, qml.ops.Conditional) or len(op.wires) > _WIDEST_MATRIX or not op.has_matrix:
        return False
    values = [*private.parameters(op), getattr(op, "z", 1)]
    return all(map(is_known, values)) and op.batch_size is None
