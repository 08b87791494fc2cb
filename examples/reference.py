"""The reference case: six RZ gates, each added into a six-bit phase-gradient register."""

import numpy as np
import pennylane as qml

import peval

ANGLE, GRADIENT, WORK = range(1, 7), range(7, 13), range(13, 18)
OPTIONS = {
    "gate_set": {"Toffoli", "CNOT", "PauliX", "Hadamard", "GlobalPhase"},
    "fixed_decomps": {qml.RZ: peval.rules.phase_gradient(ANGLE, GRADIENT, WORK)},
}
device = qml.device("lightning.qubit", wires=18)


@peval.decompose(**OPTIONS)
def rotations(first):
    qml.RZ(2 * np.pi * first, 0)
    for turns in (1 / 4, 3 / 4, 1 / 64, 7 / 8, 2**-7):
        qml.RZ(2 * np.pi * turns, 0)


@qml.qnode(device)
def with_argument(turns):
    # The register's own rotations stay outside the decomposition, which needs it ready.
    peval.rules.prepare_phase_gradient(GRADIENT)
    qml.Hadamard(0)
    rotations(turns)
    return qml.expval(qml.X(0))


def circuit():
    return with_argument(1 / 2)
