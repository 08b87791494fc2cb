"""Phase estimation on the qubitized walk of a Heisenberg ring."""

import pennylane as qml

SYSTEM, CONTROL, ESTIMATE = range(10), range(10, 15), range(15, 23)
H = qml.spin.heisenberg("chain", [10], coupling=[1.0, 1.0, 0.5], boundary_condition=True)


def circuit():
    for wire in SYSTEM[::2]:
        qml.X(wire)
    qml.QuantumPhaseEstimation(qml.Qubitization(H, CONTROL), estimation_wires=ESTIMATE)
    return qml.probs(wires=ESTIMATE)
