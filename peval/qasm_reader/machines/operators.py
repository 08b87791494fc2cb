"""Making one of PennyLane's operators, under controls, as the class that is most usual for it."""

from collections.abc import Sequence
from typing import Any

import pennylane as qml

_CONTROLLED = {
    ("X", 1): "CNOT",
    ("X", 2): "Toffoli",
    ("Y", 1): "CY",
    ("Z", 1): "CZ",
    ("Z", 2): "CCZ",
    ("H", 1): "CH",
    ("SWAP", 1): "CSWAP",
    ("RX", 1): "CRX",
    ("RY", 1): "CRY",
    ("RZ", 1): "CRZ",
    ("PhaseShift", 1): "ControlledPhaseShift",
}


def make(
    name: str,
    parameters: Sequence[Any],
    wires: Sequence[Any],
    values: Sequence[bool],
    is_adjoint: bool,
) -> Any:
    """Apply an operator. Its first wires are controls, one for each of the `values`."""
    controls, targets = list(wires[: len(values)]), list(wires[len(values) :])
    if values and all(values) and (special := _CONTROLLED.get((name, len(values)))):
        return getattr(qml, special)(*parameters, wires=list(wires))
    if values and name == "X":
        return qml.MultiControlledX(wires=list(wires), control_values=list(values))
    if name == "GlobalPhase":
        op = qml.GlobalPhase(*parameters)
    else:
        op = getattr(qml, name)(*parameters, wires=targets)
    op = qml.adjoint(op) if is_adjoint else op
    return qml.ctrl(op, controls, control_values=list(values)) if values else op
