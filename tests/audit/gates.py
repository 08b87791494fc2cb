"""Gates, matrices and powers, at the angles and matrices where a synthesis changes its mind."""

import mpmath
import numpy as np
import pennylane as qml
from pennylane.ftqc import RotXZX
from scipy.linalg import block_diag, expm
from scipy.stats import ortho_group, unitary_group

from tests.audit.oracles import (
    HADAMARD,
    classical,
    controlled,
    euler,
    excitation,
    fourier,
    in_turn,
    kron,
    on,
    orbital_rotation,
    pauli,
    phase,
    plane,
    rotation,
    unitary,
    zero,
)

_RNG = np.random.default_rng(11)
PI = np.pi
X, Y, Z = map(pauli, "XYZ")
SWAP = np.eye(4)[[0, 2, 1, 3]]
CASES = {}


def random_unitary(size):
    return unitary_group.rvs(size, random_state=_RNG)


def _exchange(angle):
    return rotation("XX", -angle / 2) @ rotation("YY", -angle / 2)


def _fermionic_swap(angle):
    return block_diag(1, np.exp(0.5j * angle) * rotation("X", angle), np.exp(1j * angle))


def _orbitals(angle):
    return excitation(angle, [2], [0], 4) @ excitation(angle, [3], [1], 4)


_FIXED = {
    "Identity": np.eye(2),
    "PauliX": X,
    "PauliY": Y,
    "PauliZ": Z,
    "Hadamard": HADAMARD,
    "S": phase(PI / 2),
    "T": phase(PI / 4),
    "SX": HADAMARD @ phase(PI / 2) @ HADAMARD,
    "SWAP": SWAP,
    "ISWAP": _exchange(PI),
    "SISWAP": _exchange(PI / 2),
    "ECR": (pauli("XI") - pauli("YX")) / np.sqrt(2),
    "CNOT": controlled(X),
    "CY": controlled(Y),
    "CZ": controlled(Z),
    "CH": controlled(HADAMARD),
    "CSWAP": controlled(SWAP),
    "CCZ": controlled(Z, 2),
    "Toffoli": controlled(X, 2),
}
ROTATIONS = {
    "RX": lambda a: rotation("X", a),
    "RY": lambda a: rotation("Y", a),
    "RZ": lambda a: rotation("Z", a),
    "PhaseShift": phase,
    "U1": phase,
    "GlobalPhase": lambda a: np.exp(-1j * a) * np.eye(2),
    "CRX": lambda a: controlled(rotation("X", a)),
    "CRY": lambda a: controlled(rotation("Y", a)),
    "CRZ": lambda a: controlled(rotation("Z", a)),
    "ControlledPhaseShift": lambda a: controlled(phase(a)),
    **{
        f"CPhaseShift{k:02b}": lambda a, k=k: np.diag(np.exp(1j * a * np.eye(4)[k]))
        for k in range(3)
    },
    "IsingXX": lambda a: rotation("XX", a),
    "IsingYY": lambda a: rotation("YY", a),
    "IsingZZ": lambda a: rotation("ZZ", a),
    "IsingXY": _exchange,
    "PSWAP": lambda a: SWAP @ np.diag(np.exp(1j * a * np.array([0, 1, 1, 0]))),
    "MultiRZ": lambda a: rotation("ZZZ", a),
    "SingleExcitation": lambda a: plane(a, 1, 2, 2),
    "SingleExcitationMinus": lambda a: plane(a, 1, 2, 2, np.exp(-0.5j * a)),
    "SingleExcitationPlus": lambda a: plane(a, 1, 2, 2, np.exp(0.5j * a)),
    "DoubleExcitation": lambda a: plane(a, 3, 12, 4),
    "FermionicSWAP": _fermionic_swap,
    "OrbitalRotation": _orbitals,
}


def _gate(name, **keywords):
    return lambda wires, *params: getattr(qml, name)(*params, wires=wires, **keywords)


def _power(name, z, *params):
    return lambda wires: qml.pow(getattr(qml, name)(*params, wires=wires), z)


def _root(matrix, z):
    """The principal power, with -1 taken as exp(iπ)."""
    values, vectors = np.linalg.eig(matrix)
    angles = np.angle(values * np.exp(-1e-9j)) + 1e-9
    return vectors @ np.diag(np.exp(1j * z * angles)) @ np.linalg.inv(vectors)


for name, matrix in _FIXED.items():
    CASES[name] = unitary(_gate(name), matrix)
    for z in (0, -3, 3.0, 2**70 + 5):
        # Every one of these gates has an order that divides 8.
        power = np.linalg.matrix_power(matrix, int(z) % 8)
        CASES[f"{name}/to the {z}"] = unitary(_power(name, z), power)
for name in ("PauliX", "PauliY", "PauliZ", "S", "T", "SX", "ISWAP", "SISWAP", "CNOT"):
    for z in (0.5, -0.25, 8.5):
        CASES[f"{name}/to the {z}"] = unitary(_power(name, z), _root(_FIXED[name], z))
for name, matrix in ROTATIONS.items():
    for label, angle in {"plain": 0.7, "nearly a turn": 2 * PI - 0.004, "whole": -7}.items():
        CASES[f"{name}/{label}"] = unitary(_gate(name), matrix(angle), angle)
    CASES[f"{name}/to the -3.0"] = unitary(_power(name, -3.0, 2.5), matrix(-7.5))

for label, (a, b, c) in {"plain": (0.3, 0.9, -2), "flat": (PI, 1e-6, PI + 0.004)}.items():
    u3 = phase(b) @ rotation("Y", a) @ phase(c)
    CASES[f"Rot/{label}"] = unitary(_gate("Rot"), euler(a, b, c), a, b, c)
    CASES[f"CRot/{label}"] = unitary(_gate("CRot"), controlled(euler(a, b, c)), a, b, c)
    CASES[f"U3/{label}"] = unitary(_gate("U3"), u3, a, b, c)
    CASES[f"U2/{label}"] = unitary(_gate("U2"), phase(a) @ rotation("Y", PI / 2) @ phase(c), a, c)
    xzx = rotation("X", c) @ rotation("Z", b) @ rotation("X", a)
    CASES[f"RotXZX/{label}"] = unitary(lambda w, *angles: RotXZX(*angles, w), xzx, a, b, c)

for word in ("I", "II", "Y", "XIY", "IZ"):
    CASES[f"PauliRot/{word}"] = unitary(
        _gate("PauliRot", pauli_word=word), rotation(word, 0.7), 0.7
    )
CASES["MultiRZ/one wire"] = unitary(_gate("MultiRZ"), rotation("Z", 0.7), 0.7)
for width, dim in [(1, 0), (1, 1), (1, 2), (3, 1), (3, 3), (3, 6), (3, 8), (4, 11)]:
    signs = np.where(np.arange(2**width) < dim, 1, -1)
    matrix = np.diag(np.exp(0.7j * signs))
    CASES[f"PCPhase/{dim} of {2**width}"] = unitary(_gate("PCPhase", dim=dim), matrix, 0.7)

for values, work, kind in [
    ([0], 0, "borrowed"),
    ([0, 1], 1, "zeroed"),
    ([1, 0, 1], 0, "borrowed"),
    ([1, 1, 0, 1], 1, "borrowed"),
    ([1, 1, 0, 1], 3, "zeroed"),
    ([0, 1, 1, 0, 1], 3, "borrowed"),
    ([1, 0, 1, 1, 1, 1], 2, "zeroed"),
    ([1, 0, 1, 1, 1, 1], 2, "borrowed"),
    ([1, 0, 1, 1, 1, 1], 0, "borrowed"),
]:
    pattern = int("".join(map(str, values)), 2)
    CASES[f"MultiControlledX/{len(values)} controls, {work} {kind}"] = classical(
        lambda c, t, w, v=values, k=kind: qml.MultiControlledX(c + t, v, w, k),
        [len(values), 1, zero(work) if kind == "zeroed" else work],
        lambda c, t, _, pattern=pattern: (c, t ^ (c == pattern)),
        allocates=0 if work else 4,
    )

_EDGES = {
    "random": random_unitary(2),
    "nearly minus one": euler(0.3, 0.2, 0.1)
    @ rotation("Z", 2 * PI - 0.004)
    @ euler(-0.1, -0.2, -0.3),
    "nearly one": rotation("X", 3e-7) @ phase(2e-7),
    "nearly a flip": rotation("Y", PI - 3e-7) @ rotation("Z", 0.4),
    "a small tilt": rotation("Y", 1e-5) @ rotation("Z", 0.4),
    "integers": np.array([[0, 1], [1, 0]]),
    "minus one": -np.eye(2),
}
_LOCAL = np.kron(random_unitary(2), random_unitary(2))


def _entangler(a, b, c):
    return _LOCAL @ rotation("XX", a) @ rotation("YY", b) @ rotation("ZZ", c) @ _LOCAL.T


_PAIRS = {
    "random": random_unitary(4),
    "weak": _entangler(1e-3, 0, 0),
    "three weak": _entangler(1e-3, 1e-5, -1e-4),
    "nearly a CNOT": _entangler(PI / 2 + 1e-4, 0, 0),
    "nearly two CNOTs": _entangler(0.5, 0.3, 1e-6),
    "nearly a swap": _entangler(PI / 2, PI / 2 - 1e-5, PI / 2),
    "nearly a flip": np.kron(rotation("Y", PI - 1e-5), HADAMARD),
    "a small phase": controlled(phase(PI / 2**16)),
    "integers": SWAP.astype(int),
}
_WIDE = {
    "a small phase": controlled(phase(1e-4), 2),
    "repeated eigenvalues": controlled(_entangler(1e-3, 0, 0)),
    "Fourier": fourier(3),
    "a permutation": np.eye(8)[[3, 0, 1, 2, 7, 6, 5, 4]],
}
for size, matrices in {"one": _EDGES, "two": _PAIRS, "three": _WIDE}.items():
    for label, matrix in matrices.items():
        CASES[f"QubitUnitary/{size}, {label}"] = unitary(_gate("QubitUnitary"), matrix, matrix)
for label, matrix in {**_EDGES, "weak": _PAIRS["weak"], "wide": _WIDE["a small phase"]}.items():
    for values in ([0], [1, 1], [1, 0, 1])[: 3 if len(matrix) == 2 else 1]:
        blocks = [np.eye(len(matrix))] * 2 ** len(values)
        blocks[int("".join(map(str, values)), 2)] = matrix
        make = _gate("ControlledQubitUnitary", control_values=values)
        CASES[f"ControlledQubitUnitary/{values}, {label}"] = unitary(
            make, block_diag(*blocks), matrix
        )
_TURNS = [
    expm(1j * (x * X + y * Y + z * Z))
    for x, y, z in [(0.3, 0.2, 0.1), (0.5, -0.4, 0.9), (0.7, -0.1, 0.4), (0.2, 0.6, -0.3)]
]
_TWO_CNOTS = np.kron(*_TURNS[:2]) @ rotation("XX", -0.6) @ np.kron(*_TURNS[2:])
for label, matrix in {"one": _EDGES["random"], "two": _TWO_CNOTS}.items():
    for name, rough in {"decimals": matrix.round(7), "single": matrix.astype("complex64")}.items():
        make = _gate("QubitUnitary")
        CASES[f"QubitUnitary/{label}, {name}"] = unitary(make, matrix, rough, tolerance=2e-6)
    CASES[f"QubitUnitary/{label}, to the -2.0"] = unitary(
        _power("QubitUnitary", -2.0, matrix), np.linalg.matrix_power(matrix, -2)
    )
_SINGLE = controlled(rotation("X", 0.3))
CASES["QubitUnitary/a controlled rotation, single"] = unitary(
    _gate("QubitUnitary"), _SINGLE, _SINGLE.astype("complex64"), tolerance=2e-6
)
CASES["QubitUnitary/a real root"] = unitary(_power("QubitUnitary", 0.5, X * 1.0), _FIXED["SX"])
for diagonal in ([1j, -1], [1, -1, -1, 1], np.exp(1j * np.array([PI, -PI, 1e-6, 0, 3, -3, 0, 0]))):
    CASES[f"DiagonalQubitUnitary/{len(diagonal)}"] = unitary(
        _gate("DiagonalQubitUnitary"), np.diag(diagonal), np.array(diagonal)
    )


def _mixer(size, strength):
    noise = _RNG.normal(size=(size, size)) + 1j * _RNG.normal(size=(size, size))
    return expm(strength * (noise - noise.conj().T))


_REAL = ortho_group.rvs(3, random_state=_RNG)
for label, matrix in {
    "complex": random_unitary(3),
    "real": _REAL,
    "real, the other sign": -_REAL,
    "diagonal": np.diag(np.exp(1j * np.arange(4))),
    "a permutation": np.eye(4)[[2, 0, 3, 1]],
    "integers": np.eye(3, dtype=int)[[1, 0, 2]],
    "a phased permutation": 1j * np.eye(3)[[2, 0, 1]],
    "nearly one": _mixer(4, 1e-6),
    "two modes": random_unitary(2),
}.items():
    make = lambda wires, u: qml.BasisRotation(wires, u)  # noqa: E731
    signs = np.ones(len(matrix))
    if not matrix.imag.any():  # PennyLane's convention for a real matrix: see docs/corrections.md.
        signs = (-1.0) ** np.arange(len(matrix))
        signs[0] = np.sign(np.linalg.det(matrix.real))
    wanted = orbital_rotation(matrix.T * np.outer(signs, signs))
    CASES[f"BasisRotation/{label}"] = unitary(make, wanted, matrix)

for label, parts, matrices in [
    (
        "two parts",
        lambda w, x: (qml.RY(x, w), qml.T(w)),
        [euler(0, 0.4, 0), _FIXED["T"], euler(0, -0.4, 0)],
    ),
    (
        "another last part",
        lambda w, x: (qml.H(w), qml.RX(x, w), qml.S(w)),
        [HADAMARD, rotation("X", 0.4), _FIXED["S"]],
    ),
    (
        "the first part again",
        lambda w, x: (qml.RY(x, w), qml.T(w), qml.RY(x, w)),
        [euler(0, 0.4, 0), _FIXED["T"], euler(0, 0.4, 0)],
    ),
    (
        "undone but for a phase",
        lambda w, x: (qml.X(w), qml.RZ(x, w), qml.RX(PI, w)),
        [X, rotation("Z", 0.4), -1j * X],
    ),
    (
        "nearly undone",
        lambda w, x: (qml.RY(x, w), qml.T(w), qml.RY(1e-6 - x, w)),
        [euler(0, 0.4, 0), _FIXED["T"], euler(0, 1e-6 - 0.4, 0)],
    ),
    (
        "undone in the wrong order",
        lambda w, x: (qml.H(w) @ qml.S(w), qml.RZ(x, w), qml.H(w) @ qml.adjoint(qml.S(w))),
        [HADAMARD @ _FIXED["S"], rotation("Z", 0.4), HADAMARD @ _FIXED["S"].conj()],
    ),
]:
    CASES[f"ChangeOpBasis/{label}"] = unitary(
        lambda w, x, parts=parts: qml.change_op_basis(*parts(w, x)), in_turn(matrices, 1), 0.4
    )
CASES["ChangeOpBasis/undone on another wire"] = unitary(
    lambda w: qml.change_op_basis(qml.H(w[0]), qml.CZ(w), qml.H(w[1])),
    on(HADAMARD, [1], 2) @ controlled(Z) @ on(HADAMARD, [0], 2),
)
CASES["Prod"] = unitary(
    lambda w, x: qml.RX(x, w[0]) @ qml.CNOT(w) @ qml.GlobalPhase(x),
    kron(rotation("X", 0.4), np.eye(2)) @ controlled(X) * np.exp(-0.4j),
    0.4,
)
CASES["Controlled/no controls"] = unitary(lambda w: qml.ops.Controlled(qml.T(w), []), _FIXED["T"])
CASES["CRZ/a byte"] = unitary(_gate("CRZ"), controlled(rotation("Z", 200)), np.uint8(200))
CASES["RX/a truth value"] = unitary(_gate("RX"), rotation("X", 1), np.True_)
for z in (3**40, -(2**1100)):
    with mpmath.workdps(400):
        angle = float(mpmath.mpf(0.7) * z % (4 * mpmath.pi))
    CASES[f"CRY/to a power of {z.bit_length()} bits"] = unitary(
        _power("CRY", z, 0.7), controlled(rotation("Y", angle))
    )
