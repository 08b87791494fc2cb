"""The adjoint and control of a `ChangeOpBasis`, whose outer parts need not cancel."""

from collections.abc import Hashable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pennylane as qml

from peval.capture.jax_trace import Traced
from peval.core.values import Known
from peval.corrections.stock_rule import Stock
from peval.corrections.synthesis_checks import TOLERANCE, is_run_time, own_matrix
from peval.introspection.placeholders import Placeholder
from peval.operators import _pennylane as private
from peval.operators.kinds import split

_WIDEST_MATRIX = 8
_SELF_INVERSE = frozenset({*qml.ops.qubit.attributes.self_inverses, "CSWAP", "MultiControlledX"})
_ROTATIONS = frozenset(
    {*qml.ops.qubit.attributes.composable_rotations, "GlobalPhase", "MultiRZ", "PauliRot"}
)


def adjoint(op: Any, stock: Stock) -> None:
    """Invert only the middle part if the outer ones cancel, and otherwise all three."""
    if _cancels(op.base):
        stock.apply(op)
    else:
        for part in op.base.operands:
            qml.adjoint(part)


def controlled(op: Any, stock: Stock) -> None:
    """Control only the middle part if the outer ones cancel, and otherwise all three."""
    if _cancels(op.base):
        stock.apply(op)
    else:
        settings = op.control_wires, op.control_values, op.work_wires, op.work_wire_type
        qml.ctrl(lambda: [qml.apply(part) for part in op.base.operands[::-1]], *settings)()


class _Step(NamedTuple):
    gate: Any
    is_inverted: bool


def _cancels(change: Any) -> bool:
    """Whether the last part is seen to undo the first. If it is not, all three are modified."""
    last, _, first = change.operands
    with qml.QueuingManager.stop_recording():
        left: list[_Step] = []
        steps = (*_steps(first, False), *_steps(last, False))
        are_distinct = not any(type(w) is Placeholder for step in steps for w in step.gate.wires)
        for step in steps:
            _push(left, step, are_distinct)
        return not left or (are_distinct and _is_identity(left))


def _steps(op: Any, is_inverted: bool) -> Iterator[_Step]:
    if isinstance(op, private.ADJOINTS):
        yield from _steps(op.base, not is_inverted)
    elif isinstance(op, qml.ops.Prod | qml.ops.ChangeOpBasis):
        for part in op.operands if is_inverted else op.operands[::-1]:
            yield from _steps(part, is_inverted)
    else:
        yield _Step(op, is_inverted)


def _push(left: list[_Step], step: _Step, are_distinct: bool) -> None:
    """Cancel the step against the last one on its wires, or else add it.

    Wires that are chosen at run time may be the same, so that no step can pass another.
    """
    wires = set(step.gate.wires)
    for position in reversed(range(len(left))):
        if _undoes(step, left[position]):
            del left[position]
            return
        # Code with control flow may use wires that it does not list.
        is_closed = "Region" not in step.gate.name + left[position].gate.name
        if not (are_distinct and is_closed and wires.isdisjoint(left[position].gate.wires)):
            break
    left.append(step)


def _undoes(step: _Step, other: _Step) -> bool:
    if type(step.gate) is not type(other.gate) or step.gate.wires != other.gate.wires:
        return False
    (kind, params, wires), (other_kind, others, other_wires) = (
        split(gate, _value) for gate in (step.gate, other.gate)
    )
    if (kind.skeleton, wires) != (other_kind.skeleton, other_wires):
        return False
    if step.is_inverted != other.is_inverted or kind.name in _SELF_INVERSE:
        return list(map(_key, params)) == list(map(_key, others))
    angles = [value.value for value in (*params, *others) if isinstance(value, Known)]
    return kind.base in _ROTATIONS and len(angles) == 2 and not np.any(sum(angles))


class _Tracked(NamedTuple):
    """A parameter that is not a plain number. It equals only itself."""

    aval: Any
    identity: int


def _value(data: Any) -> Any:
    if isinstance(data, Traced):
        return _Tracked(data.aval, id(data.value))
    if is_run_time(data) or qml.math.requires_grad(data):
        return _Tracked(np.zeros(qml.math.shape(data)), id(data))
    return Known.of(data)


def _key(value: Any) -> Hashable:
    return value.key if isinstance(value, Known) else value.identity


def _is_identity(steps: list[_Step]) -> bool:
    gates = [qml.adjoint(gate) if is_inverted else gate for gate, is_inverted in steps]
    wires = qml.wires.Wires.all_wires([gate.wires for gate in gates])
    is_known = all(isinstance(_value(data), Known) for gate in gates for data in gate.data)
    if not is_known or len(wires) > _WIDEST_MATRIX:
        return False
    matrix = np.eye(2 ** len(wires))
    for gate in gates:
        if (factor := own_matrix(gate, wires)) is None:
            return False
        matrix = factor @ matrix
    return bool(np.abs(matrix - np.eye(len(matrix))).max() < TOLERANCE)
