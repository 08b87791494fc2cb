"""Small circuits, with no decorator: give them a gate set on the command line."""

import numpy as np
import pennylane as qml


def entangle(x):
    qml.Hadamard(0)
    qml.CRY(x, [0, 1])
    qml.CRZ(np.pi / 2, [0, 1])
    return qml.probs(wires=[0, 1])


def layers(weights, depth):
    @qml.for_loop(depth)
    def layer(_):
        qml.IsingXX(weights[0], [0, 1])
        qml.IsingYY(weights[1], [1, 2])

    layer()
    return qml.expval(qml.Z(0))
