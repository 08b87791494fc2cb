"""Keys for declared costs, for operators that a class alone does not describe."""

from typing import Any

import pennylane as qml


def adjoint_key(gate: Any) -> Any:
    """The cost key of the adjoint of a gate class."""
    if _is_operator2(gate):
        return qml.adjoint(qml.core.operator.abstractify(gate))
    return qml.decomposition.adjoint_resource_rep(gate, {})


def adder_key(width: int) -> Any:
    """The cost key of an adder of `width` bits, which for one bit is a CNOT."""
    if width == 1:
        return qml.CNOT
    if _is_operator2(qml.SemiAdder):
        wires = qml.typing.Wire
        return qml.SemiAdder(wires[width], wires[width], wires[width - 1])
    sizes = {"num_x_wires": width, "num_y_wires": width, "num_work_wires": width - 1}
    return qml.resource_rep(qml.SemiAdder, **sizes)


def _is_operator2(gate: Any) -> bool:
    return hasattr(gate, "wire_argnames")
