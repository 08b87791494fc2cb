"""The gates that stand for Catalyst's `set_state` and `set_basis_state` on the way to a device."""

import pennylane as qml

from peval.ir.nodes import Gate, Instruction, Kind


class SetState(qml.operation.Operation):  # type: ignore[misc]
    """Overwrites the device's whole state: these amplitudes on its wires, and |0> on the others.

    Its class tells it from a `StatePrep`, which is a circuit and may act on any state.
    """

    num_params = 1
    ndim_params = (1,)
    setter_operation = "set_state"
    """For the MLIR backend, which imports nothing of PennyLane's."""


class SetBasisState(SetState):
    """The same, with a bit for each wire in place of the amplitudes."""

    setter_operation = "set_basis_state"


def is_setter(kind: Kind) -> bool:
    """Whether gates of this kind overwrite the state."""
    return kind.base_class in (SetState, SetBasisState)


def sets_state(instruction: Instruction) -> bool:
    """Whether an instruction is such a gate."""
    return type(instruction) is Gate and is_setter(instruction.kind)
