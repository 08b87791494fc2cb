"""A rule with a sign error, for `peval verify` to find."""

import pennylane as qml

import peval


@qml.register_resources({qml.RZ: 2, qml.CNOT: 2})
def hasty_crz(angle, wires, **_):
    qml.RZ(angle / 2, wires[1])
    qml.CNOT(wires)
    qml.RZ(angle / 2, wires[1])  # This one should be negative.
    qml.CNOT(wires)


@peval.decompose(gate_set={"Hadamard", "RZ", "CNOT"}, fixed_decomps={qml.CRZ: hasty_crz})
@qml.qnode(qml.device("lightning.qubit", wires=2))
def circuit():
    qml.Hadamard(0)
    qml.CRZ(0.8, [0, 1])
    return qml.state()
