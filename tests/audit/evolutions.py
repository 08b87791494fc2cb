"""Exponentials and product formulas, with one term and with an identity term."""

import numpy as np
import pennylane as qml
from scipy.linalg import expm

from tests.audit.oracles import (
    in_turn,
    pauli,
    rotation,
    unitary,
)

CASES = {}


def _word(word, wires):
    factors = [getattr(qml, letter)(wire) for letter, wire in zip(word, wires, strict=True)]
    return qml.prod(*factors[::-1]) if len(factors) > 1 else factors[0]


def hamiltonian(terms, wires):
    return qml.Hamiltonian(list(terms.values()), [_word(word, wires) for word in terms])


def pauli_sum(terms):
    return sum(weight * pauli(word) for word, weight in terms.items())


for label, make, generator in [
    ("one term", lambda w: hamiltonian({"XZ": 0.5}, w), 0.5 * pauli("XZ")),
    ("a sum of one", lambda w: qml.sum(0.2 * qml.Y(w), 0.3 * qml.Y(w)), 0.5 * pauli("Y")),
    ("scaled factors", lambda w: (2 * qml.X(w[1])) @ (0.3 * qml.Y(w[0])), 0.6 * pauli("YX")),
    ("an identity factor", lambda w: _word("XIY", w), pauli("XIY")),
    ("the identity", lambda w: 0.4 * qml.I(w), 0.4 * pauli("I")),
    ("no wires", lambda w: hamiltonian({"I": 0.4}, [()]), 0.4 * pauli("I")),
    ("one wire twice", lambda w: 1j * qml.X(w) @ qml.Y(w), -pauli("Z")),
    (
        "an exchange",
        lambda w: hamiltonian({"XX": 0.25, "YY": 0.25}, w),
        pauli_sum({"XX": 0.25, "YY": 0.25}),
    ),
    ("a projector", lambda w: qml.Projector([1], w), np.diag([0, 1])),
]:
    matrix = expm(-0.8j * generator)
    CASES[f"Evolution/{label}"] = unitary(lambda w, t, h=make: qml.evolve(h(w), t), matrix, 0.8)
    CASES[f"Exp/{label}"] = unitary(lambda w, t, h=make: qml.exp(h(w), -1j * t), matrix, 0.8)
CASES["Evolution/a small weight, for long"] = unitary(
    lambda w, t: qml.evolve(hamiltonian({"XZ": 1e-9}, w), t), rotation("XZ", 2), 1e9
)
for label, terms in {
    "one term": {"XZ": 0.5},
    "an identity term": {"II": 0.7, "XY": 0.4, "YX": -1},
    "only the identity": {"I": 0.7},
}.items():
    CASES[f"CommutingEvolution/{label}"] = unitary(
        lambda w, t, terms=terms: qml.CommutingEvolution(hamiltonian(terms, w), t),
        expm(-0.9j * pauli_sum(terms)),
        0.9,
    )

_TERMS = {"XZ": 0.4, "II": 0.3, "IY": -0.7, "ZI": 1}


def _trotter(time, order):
    steps = [expm(1j * time / min(order, 2) * pauli_sum({word: _TERMS[word]})) for word in _TERMS]
    if order <= 2:
        return in_turn(steps[::-1] + steps * (order - 1) if order == 1 else steps + steps[::-1], 2)
    share = 1 / (4 - 4 ** (1 / (order - 1)))
    outer = np.linalg.matrix_power(_trotter(share * time, order - 2), 2)
    return outer @ _trotter((1 - 4 * share) * time, order - 2) @ outer


for order, steps in [(1, 1), (1, 3), (2, 3), (4, 1)]:
    CASES[f"TrotterProduct/order {order}, {steps} steps"] = unitary(
        lambda w, t, n=steps, order=order: qml.TrotterProduct(hamiltonian(_TERMS, w), t, n, order),
        np.linalg.matrix_power(_trotter(0.6 / steps, order), steps),
        0.6,
    )
CASES["ApproxTimeEvolution"] = unitary(
    lambda w, t: qml.ApproxTimeEvolution(hamiltonian(_TERMS, w), t, 3),
    in_turn([expm(-0.2j * pauli_sum({word: _TERMS[word]})) for word in _TERMS] * 3, 2),
    0.6,
)
CASES["Evolution/for a byte of time"] = unitary(
    lambda w, t: qml.evolve(hamiltonian({"XZ": 0.5}, w), t), rotation("XZ", 200), np.uint8(200)
)
