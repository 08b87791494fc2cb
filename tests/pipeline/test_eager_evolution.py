"""With capture off, an evolution's time and its generator's weights can both be trained."""

import numpy as np
import pennylane as qml
import pytest

import peval
from tests.support import ROTATIONS, qnode


@pytest.mark.parametrize("trained", ["time", "weight"])
def test_gradient_of_an_evolution(trained):
    def circuit(x):
        weight, time = (0.5, x) if trained == "time" else (x, 0.5)
        qml.evolve(qml.Hamiltonian([weight], [qml.X(0) @ qml.Z(1)]), time)
        return qml.expval(qml.Z(0))

    decomposed = peval.decompose(qnode(circuit, 2, "default.qubit"), gate_set=ROTATIONS)
    x = qml.numpy.array(0.7)
    np.testing.assert_allclose(decomposed(x), np.cos(0.7))
    np.testing.assert_allclose(qml.grad(decomposed)(x), -np.sin(0.7))
