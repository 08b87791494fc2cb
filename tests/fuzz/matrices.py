"""The matrices of gates, from their definitions, in numpy. The first wire is the highest bit."""

from functools import reduce

import numpy as np
from scipy.linalg import block_diag, schur

PAULIS = {
    "I": np.eye(2),
    "X": np.array([[0, 1], [1, 0]]),
    "Y": np.array([[0, -1j], [1j, 0]]),
    "Z": np.diag([1, -1]),
}
X, Y, Z = (PAULIS[letter] for letter in "XYZ")
H = (X + Z) / np.sqrt(2)
SWAP = np.eye(4)[[0, 2, 1, 3]]


def pauli(word):
    return reduce(np.kron, [PAULIS[letter] for letter in word])


def rotation(word, angle):
    return np.cos(angle / 2) * np.eye(2 ** len(word)) - 1j * np.sin(angle / 2) * pauli(word)


def phases(*angles):
    return np.diag(np.exp(1j * np.array(angles)))


def controlled(matrix, controls=1):
    return block_diag(np.eye(len(matrix) * (2**controls - 1)), matrix)


def rot(phi, theta, omega):
    return rotation("Z", omega) @ rotation("Y", theta) @ rotation("Z", phi)


def u3(theta, phi, delta):
    return phases(0, phi) @ rotation("Y", theta) @ phases(0, delta)


def xy(angle):
    return rotation("XX", -angle / 2) @ rotation("YY", -angle / 2)


def givens(angle, size=4, states=(1, 2), others=0.0):
    """A rotation between two basis states, with a phase on the others."""
    matrix = np.exp(1j * others) * np.eye(size)
    matrix[np.ix_(states, states)] = rotation("Y", angle)
    return matrix


def fourier(wires):
    indices = np.arange(2**wires)
    return np.exp(2j * np.pi * np.outer(indices, indices) / 2**wires) / np.sqrt(2**wires)


def permutation(sizes, function):
    """The matrix of a function from the integers in some registers to their next values."""
    shape = [2**size for size in sizes]
    matrix = np.zeros((2 ** sum(sizes),) * 2)
    for column, values in enumerate(np.ndindex(*shape)):
        matrix[np.ravel_multi_index(function(*values), shape), column] = 1
    return matrix


def eigenphases(matrix):
    """A unitary's eigenphases in (-π, π], and its eigenvectors."""
    triangle, vectors = schur(matrix, output="complex")
    angles = np.angle(np.diag(triangle))
    return np.where(angles < -np.pi + 1e-12, np.pi, angles), vectors


def principal_power(matrix, exponent):
    angles, vectors = eigenphases(matrix)
    return vectors @ phases(*angles * exponent) @ vectors.conj().T


GATES = {
    "Identity": (1, 0, lambda: np.eye(2)),
    "PauliX": (1, 0, lambda: X),
    "PauliY": (1, 0, lambda: Y),
    "PauliZ": (1, 0, lambda: Z),
    "Hadamard": (1, 0, lambda: H),
    "S": (1, 0, lambda: np.diag([1, 1j])),
    "T": (1, 0, lambda: phases(0, np.pi / 4)),
    "SX": (1, 0, lambda: H @ np.diag([1, 1j]) @ H),
    "RX": (1, 1, lambda a: rotation("X", a)),
    "RY": (1, 1, lambda a: rotation("Y", a)),
    "RZ": (1, 1, lambda a: rotation("Z", a)),
    "PhaseShift": (1, 1, lambda a: phases(0, a)),
    "U1": (1, 1, lambda a: phases(0, a)),
    "U2": (1, 2, lambda phi, delta: u3(np.pi / 2, phi, delta)),
    "U3": (1, 3, u3),
    "Rot": (1, 3, rot),
    "CNOT": (2, 0, lambda: np.eye(4)[[0, 1, 3, 2]]),
    "CY": (2, 0, lambda: controlled(Y)),
    "CZ": (2, 0, lambda: np.diag([1, 1, 1, -1])),
    "CH": (2, 0, lambda: controlled(H)),
    "SWAP": (2, 0, lambda: SWAP),
    "ISWAP": (2, 0, lambda: xy(np.pi)),
    "SISWAP": (2, 0, lambda: xy(np.pi / 2)),
    "ECR": (2, 0, lambda: (pauli("XI") - pauli("YX")) / np.sqrt(2)),
    "CRX": (2, 1, lambda a: controlled(rotation("X", a))),
    "CRY": (2, 1, lambda a: controlled(rotation("Y", a))),
    "CRZ": (2, 1, lambda a: controlled(rotation("Z", a))),
    "CRot": (2, 3, lambda *angles: controlled(rot(*angles))),
    "ControlledPhaseShift": (2, 1, lambda a: phases(0, 0, 0, a)),
    "CPhaseShift00": (2, 1, lambda a: phases(a, 0, 0, 0)),
    "CPhaseShift01": (2, 1, lambda a: phases(0, a, 0, 0)),
    "CPhaseShift10": (2, 1, lambda a: phases(0, 0, a, 0)),
    "IsingXX": (2, 1, lambda a: rotation("XX", a)),
    "IsingYY": (2, 1, lambda a: rotation("YY", a)),
    "IsingZZ": (2, 1, lambda a: rotation("ZZ", a)),
    "IsingXY": (2, 1, xy),
    "PSWAP": (2, 1, lambda a: SWAP @ phases(0, a, a, 0)),
    "SingleExcitation": (2, 1, givens),
    "SingleExcitationPlus": (2, 1, lambda a: givens(a, others=a / 2)),
    "SingleExcitationMinus": (2, 1, lambda a: givens(a, others=-a / 2)),
    "FermionicSWAP": (2, 1, lambda a: phases(0, a / 2, a / 2, a) @ xy(-a)),
    "Toffoli": (3, 0, lambda: np.eye(8)[[0, 1, 2, 3, 4, 5, 7, 6]]),
    "CCZ": (3, 0, lambda: controlled(Z, 2)),
    "CSWAP": (3, 0, lambda: controlled(SWAP)),
    "DoubleExcitation": (4, 1, lambda a: givens(a, 16, (3, 12))),
}
"""For each name, the numbers of wires and of angles, and the function that gives the matrix."""
