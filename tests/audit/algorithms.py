"""Reflections, transforms, block encodings and the algorithms that are built of them."""

import numpy as np
import pennylane as qml
from scipy.linalg import block_diag, expm

from tests.audit.evolutions import hamiltonian, pauli_sum
from tests.audit.gates import PI, X, Z
from tests.audit.lookups import bit_rows
from tests.audit.oracles import (
    HADAMARD,
    block,
    classical,
    controlled,
    fourier,
    in_turn,
    joined,
    kron,
    pauli,
    phase,
    prepares,
    rotation,
    unitary,
    zero,
)
from tests.audit.states import normalised

_RNG = np.random.default_rng(12)
CASES = {}


for bits in ([0], [1], [1, 0], [0, 0, 1]):
    signs = 1 - 2 * np.eye(2 ** len(bits))[int("".join(map(str, bits)), 2)]
    CASES[f"FlipSign/{bits}"] = unitary(lambda w, b=bits: qml.FlipSign(b, w), np.diag(signs))
for width, spare in [(2, 0), (4, 1)]:
    CASES[f"GroverOperator/{width}"] = unitary(
        lambda w, n=width: qml.GroverOperator(w[:n], w[n:]),
        kron(2 / 2**width - np.eye(2**width), np.eye(2**spare)),
    )


def _reflection(matrix, angle):
    return (1 - np.exp(1j * angle)) * np.outer(matrix[:, 0], matrix[:, 0].conj()) - np.eye(
        len(matrix)
    )


_TILTED = kron(HADAMARD, rotation("Y", 0.3))
CASES["Reflection/one wire"] = unitary(
    lambda w, a: qml.Reflection(qml.H(w), a), _reflection(HADAMARD, 0.4), 0.4
)
CASES["Reflection/two wires"] = unitary(
    lambda w, a: qml.Reflection(qml.H(w[0]) @ qml.RY(0.3, w[1]), a), _reflection(_TILTED, 0.4), 0.4
)
CASES["Reflection/one of two wires"] = unitary(
    lambda w, a: qml.Reflection(qml.CH(w), a, w[1:]),
    controlled(HADAMARD) @ kron(np.eye(2), _reflection(np.eye(2), 0.4)) @ controlled(HADAMARD),
    0.4,
)
for rounds in (0, 1, 3):
    CASES[f"AmplitudeAmplification/{rounds} rounds"] = unitary(
        lambda w, x, n=rounds: qml.AmplitudeAmplification(
            qml.H(w[0]) @ qml.RY(x, w[1]), qml.CZ(w), n
        ),
        np.linalg.matrix_power(_reflection(_TILTED, PI) @ controlled(Z), rounds),
        0.3,
    )
for width in (1, 2, 3):
    CASES[f"QFT/{width}"] = unitary(qml.QFT, fourier(width))
    CASES[f"ControlledSequence/{width - 1} controls"] = unitary(
        lambda w, x: qml.ControlledSequence(qml.U3(x, 0, 0, w[-1]), w[:-1]),
        block_diag(*[rotation("Y", 2.5 * k) for k in range(2 ** (width - 1))]),
        2.5,
    )
for order in (1, 2):
    # The product of bits i and j turns by 2^(i+j-4) of a circle. The smallest turns are left out.
    bits = bit_rows(range(16), 4)[:, ::-1]
    turns = np.array(
        [[2.0 ** (i + j - 4) * (i + j >= 3 - order) for i in range(4)] for j in range(4)]
    )
    matrix = np.exp(2j * PI * bits @ turns @ bits.T) / 4
    CASES[f"AQFT/order {order}"] = unitary(lambda w, order=order: qml.AQFT(order, w), matrix)


def _estimation(matrix, bits):
    powers = block_diag(*[np.linalg.matrix_power(matrix, k) for k in range(2**bits)])
    rest = np.eye(len(matrix))
    return kron(fourier(bits).conj(), rest) @ powers @ kron(*[HADAMARD] * bits, rest)


for label, make, matrix in [
    ("a phase", lambda w, x: qml.PhaseShift(x, w), phase(2.5)),
    ("a product", lambda w, x: qml.X(w) @ qml.GlobalPhase(x), X * np.exp(-2.5j)),
    ("a matrix", lambda w, x: qml.QubitUnitary(phase(PI - 0.002), w), phase(PI - 0.002)),
]:
    CASES[f"QuantumPhaseEstimation/{label}"] = unitary(
        lambda w, x, make=make: qml.QuantumPhaseEstimation(make(w[2], x), estimation_wires=w[:2]),
        _estimation(matrix, 2),
        2.5,
    )
for count in (1, 2, 3, 4):
    signal = controlled(rotation("Y", 0.3))
    steps = [
        [np.diag(np.exp(0.4j * (k + 1) * np.array([1, -1, -1, -1]))), signal.T if k % 2 else signal]
        for k in range(count)
    ]
    CASES[f"QSVT/{count} phases"] = unitary(
        lambda w, x, n=count: qml.QSVT(
            qml.CRY(0.3, w), [qml.PCPhase(x * (k + 1), 1, w) for k in range(n)]
        ),
        in_turn(joined(steps)[:-1], 2),
        0.4,
    )
for count in (1, 3):
    angles = _RNG.uniform(-3, 3, (3, count))
    turns = [
        kron(
            [
                [np.exp(1j * (b + c)) * np.cos(a), np.exp(1j * b) * np.sin(a)],
                [np.exp(1j * c) * np.sin(a), -np.cos(a)],
            ],
            np.eye(2),
        )
        for a, b, c in angles.T
    ]
    signal = block_diag(rotation("X", 0.3), np.eye(2))
    CASES[f"GQSP/{count} turns"] = unitary(
        lambda w, a: qml.GQSP(qml.RX(0.3, w[1]), a, control=w[0]),
        in_turn([part for turn in turns for part in (signal, turn)][1:], 2),
        angles,
    )
_BELL = controlled(X) @ kron(HADAMARD, np.eye(2))
for name in ("HilbertSchmidt", "LocalHilbertSchmidt"):
    CASES[name] = unitary(
        lambda w, x, name=name: getattr(qml, name)([qml.RX(x, w[1]), qml.T(w[1])], [qml.S(w[0])]),
        _BELL.T @ kron(phase(PI / 2), (phase(PI / 4) @ rotation("X", 0.4)).conj()) @ _BELL,
        0.4,
    )

for label, terms, ancillas in [
    ("one term", {"XZ": -0.5}, 1),
    ("no controls", {"XZ": -0.5}, 0),
    ("three terms", {"XZ": 0.4, "II": -0.3, "YI": 0.0}, 2),
    ("spare controls", {"X": 0.4j, "Y": -1, "Z": 0.2}, 3),
]:
    matrix = pauli_sum(terms) / np.abs(list(terms.values())).sum()
    for name in ("PrepSelPrep", "Qubitization")[: 2 if ancillas else 1]:
        CASES[f"{name}/{label}"] = block(
            lambda w, name=name, t=terms, n=ancillas: getattr(qml, name)(
                hamiltonian(t, w[n:]), w[:n]
            ),
            matrix,
            ancillas,
        )
for label, matrix in {"floats": [[0.1, -1.0], [1.0, 0.0]], "integers": [[1, 1], [1, 1]]}.items():
    CASES[f"FABLE/{label}"] = block(
        lambda w, a: qml.FABLE(a, w), np.array(matrix) / 2, 2, np.array(matrix)
    )
CASES["QROM/not clean, and undone"] = classical(
    lambda a, t, copy, w, rows: qml.change_op_basis(
        qml.QROM(rows, a, t, w, False), qml.CNOT(t + copy)
    ),
    [2, zero(1), 1, zero(3)],
    lambda a, t, copy, _: [a, t, copy ^ [1, 0, 1, 0][a]],
    bit_rows([1, 0, 1], 1),
)
for label, state in {"real": [0.5, 0.5, 0.5, 0.5], "complex": [0.5, -0.5j, 0.5j, -0.5]}.items():
    # It rounds its angles down to the precision wires, so these lie just above exact ones.
    nudged = normalised(np.array(state) * np.exp(1e-10 * np.array([0, 1, 2, 3]) * (1 + 1j)))
    CASES[f"QROMStatePreparation/{label}"] = prepares(
        lambda w, s=nudged: qml.QROMStatePreparation(s, w[:2], w[2:4], w[4:]), nudged, zeroed=4
    )


def _two_turns(time, wires):
    qml.RX(time, wires[0])
    qml.IsingZZ(2 * time, wires)


CASES["TrotterizedQfunc"] = unitary(
    lambda w, t: qml.trotterize(_two_turns, n=2, order=2)(t, wires=w),
    in_turn([rotation("XI", 0.15), rotation("ZZ", 0.6), rotation("XI", 0.15)] * 2, 2),
    0.6,
)
CASES["Prod/of a template that is a phase"] = unitary(
    lambda w: qml.CommutingEvolution(hamiltonian({"I": 0.7}, w), PI) @ qml.I(w),
    np.exp(-0.7j * PI) * np.eye(2),
)
CASES["SpecialUnitary"] = unitary(
    lambda w, x: qml.SpecialUnitary(x, w), expm(1e-3j * pauli("XX")), 1e-3 * np.eye(15)[4]
)


@qml.templates.Subroutine
def _subroutine(x, wires):
    qml.RY(x, wires[0])
    qml.CNOT(wires)


CASES["SubroutineOp"] = unitary(
    lambda w, x: _subroutine.operator(x, wires=w), controlled(X) @ rotation("YI", 0.4), 0.4
)
CASES["LabelledOp"] = unitary(
    lambda w, x: qml.drawer.label(qml.RY(x, w), "a"), rotation("Y", 0.4), 0.4
)
CASES["MarkedOp"] = unitary(
    lambda w, x: qml.fourier.mark(qml.RY(x, w), "a"), rotation("Y", 0.4), 0.4
)
CASES["TmpPauliRot"] = unitary(
    lambda w, x: qml.ops.qubit.special_unitary.TmpPauliRot(x, "XY", w), rotation("XY", 1e-6), 1e-6
)


def _monte_carlo(probabilities, values):
    """Phase estimation of the walk, from a state whose last wire holds the mean value."""
    start = np.kron(np.sqrt(probabilities), [1, 1]) * np.sqrt(
        np.ravel([[1 - v, v] for v in values])
    )
    walk = (2 * np.outer(start, start) - np.eye(4)) @ -pauli("IZ")
    state = _estimation(walk @ walk, 2) @ np.kron(np.eye(4)[0], start)
    return prepares(
        lambda w: qml.QuantumMonteCarlo(np.array(probabilities), values.__getitem__, w[2:], w[:2]),
        state,
    )


CASES["QuantumMonteCarlo"] = _monte_carlo([0.3, 0.7], [1e-6, 0.0])
