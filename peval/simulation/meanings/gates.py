"""The meanings of gates that are given by a matrix or a formula."""

import itertools
from typing import Any

import numpy as np

from peval.simulation.meanings.arithmetic import near
from peval.simulation.meanings.evolutions import pauli_exponential
from peval.simulation.meanings.lookups import integer
from peval.simulation.meanings.steps import (
    SWAP,
    Definition,
    H,
    Matrix,
    Phase,
    Step,
    X,
    controlled,
    equal_to,
    global_phase,
    joined,
)

_NEARLY_UNITARY = 1e-4
MOST_MODES = 10


def _given_matrix(matrix: Any, wires: Any) -> list[Step]:
    """A user's matrix, with its distance from being unitary as slack."""
    matrix = np.asarray(matrix.toarray() if hasattr(matrix, "toarray") else matrix, complex)
    gap = float(np.linalg.norm(matrix.conj().T @ matrix - np.eye(len(matrix))))
    return [Matrix(matrix, tuple(wires), slack=gap if 1e-12 < gap < _NEARLY_UNITARY else 0.0)]


def _diagonal(op: Any) -> list[Step]:
    angles = np.angle(np.asarray(op.data[0], complex))
    return [Phase(tuple(op.wires), lambda value: float(angles[value]), range(len(angles)))]


def _projector_phase(op: Any) -> list[Step]:
    data, angle = op.hyperparameters, float(op.data[0])
    size = int(data["dim"] if "dim" in data else data["dimension"][0])
    edges = near(size, len(op.wires))
    return [Phase(tuple(op.wires), lambda value: angle if value < size else -angle, edges)]


def _flip_sign(op: Any) -> list[Step]:
    state = equal_to(tuple(op.wires), integer(op.hyperparameters["arr_bin"]))
    return controlled([global_phase(np.pi)], state)


def _grover(op: Any) -> list[Step]:
    turns = [Matrix(H, (wire,)) for wire in op.wires]
    sign = global_phase(np.pi)
    return [*turns, *controlled([sign], equal_to(tuple(op.wires), 0)), *turns, sign]


def _select_pauli_rotation(op: Any) -> list[Step]:
    data = op.hyperparameters
    word, control = {data["target_wire"][0]: data["rot_axis"]}, tuple(data["control_wires"])
    return joined(
        controlled(pauli_exponential(word, -0.5j * angle), equal_to(control, address))
        for address, angle in enumerate(np.asarray(op.data[0]).tolist())
    )


def basis_rotation(op: Any) -> list[Step]:
    """The amplitude from one set of occupied modes to another is a minor of the modes' matrix."""
    modes, wires = np.asarray(op.data[0], complex).T, tuple(op.wires)
    if np.allclose(modes.imag, 0):  # PennyLane's devices then give the modes these signs.
        signs = (-1.0) ** np.arange(len(wires))
        signs[0] = np.sign(np.linalg.det(modes.real))
        modes = modes * np.outer(signs, signs)
    matrix = np.zeros((2 ** len(wires),) * 2, complex)
    for count in range(len(wires) + 1):
        sets = np.array(list(itertools.combinations(range(len(wires)), count)), int)
        states = (1 << (len(wires) - 1 - sets)).sum(axis=1)
        minors = modes[sets[:, None, :, None], sets[None, :, None, :]]
        matrix[np.ix_(states, states)] = np.linalg.det(minors)
    return _given_matrix(matrix, wires)


def _instantaneous_polynomial(op: Any) -> list[Step]:
    data, wires = op.hyperparameters, op.wires
    word = dict(zip(wires, "Y" + "X" * (len(wires) - 1), strict=True))
    weights = data["weights"] if "weights" in data else op.data[0]
    turns = (
        pauli_exponential({wires[int(position)]: "X" for position in generator}, -1j * weight)
        for weight, generators in zip(np.asarray(weights).tolist(), data["pattern"], strict=True)
        for generator in generators
    )
    return joined([pauli_exponential(word, -0.25j * np.pi) if data["spin_sym"] else [], *turns])


def _nothing(_: Any) -> list[Step]:
    return []


MEANINGS: dict[str, Definition] = {
    "Barrier": _nothing,
    "BasisRotation": basis_rotation,
    "DiagonalQubitUnitary": _diagonal,
    "FlipSign": _flip_sign,
    "GlobalPhase": lambda op: [global_phase(-np.asarray(op.data[0]))],
    "GroverOperator": _grover,
    "Identity": _nothing,
    "IQP": _instantaneous_polynomial,
    "PauliX": lambda op: [Matrix(X, tuple(op.wires))],
    "PCPhase": _projector_phase,
    "QubitUnitary": lambda op: _given_matrix(op.data[0], op.wires),
    "SelectPauliRot": _select_pauli_rotation,
    "Snapshot": _nothing,
    "SWAP": lambda op: [Matrix(SWAP, tuple(op.wires))],
    "WireCut": _nothing,
}
