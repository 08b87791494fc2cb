"""Making instructions from a gate's name, for the passes that add gates of their own."""

from collections.abc import Sequence
from typing import Any

import pennylane as qml

from peval.core.values import Known, Value
from peval.ir.nodes import Body, Call, Decision, Gate, Origin, Wire
from peval.operators.kinds import split


def make_gate(
    name: str,
    wires: Sequence[Wire],
    origin: Origin | None,
    *angles: Value,
    adjoint: bool = False,
    **keywords: Any,
) -> Gate:
    """The gate `qml.<name>(*angles, wires, **keywords)`, or its adjoint. Angles are float64."""
    with qml.QueuingManager.stop_recording():
        op = getattr(qml, name)(*[0.0] * len(angles), wires=range(len(wires)), **keywords)
        kind, _, _ = split(qml.adjoint(op) if adjoint else op)
    return Gate(kind, angles, tuple(wires), origin)


def apply_named(name: str, wires: Any) -> Any:
    """Queue a PennyLane gate with no parameter, such as `S` or `Adjoint(S)`."""
    base = name.removeprefix("Adjoint(").removesuffix(")")
    gate = getattr(qml, base)(wires)
    return gate if base == name else qml.adjoint(gate)


def error_marker(call: Call) -> list[Call]:
    """A call that runs nothing, and keeps the declared error of a body that is being inlined."""
    decision = call.body.decision
    if not (decision and decision.error):
        return []
    return [declaration(call.body.name, decision.rule, decision.error, call.origin)]


def declaration(operator: str, rule: str, error: float, origin: Origin | None) -> Call:
    """A call that runs nothing, and adds to the error bound each time."""
    nothing = make_gate("GlobalPhase", (), None, Known.of(0.0))
    decision = Decision(nothing.kind, nothing.params, rule, error)
    return Call(Body(operator, (), (), [], decision), (), (), origin)
