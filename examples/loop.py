"""A loop with one known angle and one run-time angle, which docs/internals.md follows."""

import pennylane as qml


def circuit(x):
    @qml.for_loop(100)
    def step(_):
        qml.PhaseShift(0.5, 0)
        qml.CRZ(x, [0, 1])

    step()
    return qml.expval(qml.Z(1))
