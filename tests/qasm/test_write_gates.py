"""Each kind of gate that a gate set can keep, against its matrix in numpy."""

import re
from functools import reduce

import numpy as np
import pennylane as qml
import pytest
import pyzx
from qiskit.quantum_info import Operator
from scipy.linalg import block_diag, expm

import peval
from tests.qasm.writing_oracles import (
    FLAT_FORMS,
    assert_same,
    in_qiskit,
    matrix_in_qiskit,
    written,
)
from tests.support import CLIFFORD_T, qnode
from tests.tiers import LONG, SWEEP

pytestmark = pytest.mark.filterwarnings("ignore:.*annotated:DeprecationWarning")  # Qiskit's own.

ONE, X, Z = np.eye(2), np.array([[0, 1], [1, 0]]), np.diag([1, -1])
Y, H, SWAP = 1j * X @ Z, (X + Z) / np.sqrt(2), np.eye(4)[[0, 2, 1, 3]]
A, B, C = 0.3, 7.1, -2.2  # One is past 2π, where a controlled rotation does not repeat.


def turn(angle, *paulis):
    return expm(-0.5j * angle * reduce(np.kron, paulis))


def shift(angle):
    return np.diag([1, np.exp(1j * angle)])


def under(matrix, *values):
    blocks = [np.eye(len(matrix))] * 2 ** len(values)
    blocks[int("".join(map(str, values)), 2)] = matrix
    return block_diag(*blocks)


MIXER = expm(1j * (0.3 * np.kron(X, Y) + 0.9 * np.kron(Z, ONE) + 0.2 * np.kron(Y, Y)))
GATES = {
    "X": (lambda w: qml.X(w), X),
    "Y": (lambda w: qml.Y(w), Y),
    "Z": (lambda w: qml.Z(w), Z),
    "H": (lambda w: qml.H(w), H),
    "S": (qml.S, shift(np.pi / 2)),
    "T": (qml.T, shift(np.pi / 4)),
    "SX": (qml.SX, H @ shift(np.pi / 2) @ H),
    "Identity": (qml.Identity, np.eye(4)),
    "GlobalPhase": (lambda w: qml.GlobalPhase(B, w), np.exp(-1j * B) * ONE),
    "SWAP": (qml.SWAP, SWAP),
    "ISWAP": (qml.ISWAP, SWAP @ np.diag([1, 1j, 1j, 1])),
    "CNOT": (qml.CNOT, under(X, 1)),
    "CY": (qml.CY, under(Y, 1)),
    "CZ": (qml.CZ, under(Z, 1)),
    "CH": (qml.CH, under(H, 1)),
    "CCZ": (qml.CCZ, under(Z, 1, 1)),
    "CSWAP": (qml.CSWAP, under(SWAP, 1)),
    "Toffoli": (qml.Toffoli, under(X, 1, 1)),
    "MultiControlledX": (lambda w: qml.MultiControlledX(w, [1, 0, 0]), under(X, 1, 0, 0)),
    "RX": (lambda w: qml.RX(B, w), turn(B, X)),
    "RY": (lambda w: qml.RY(B, w), turn(B, Y)),
    "RZ": (lambda w: qml.RZ(B, w), turn(B, Z)),
    "CRX": (lambda w: qml.CRX(B, w), under(turn(B, X), 1)),
    "CRY": (lambda w: qml.CRY(B, w), under(turn(B, Y), 1)),
    "CRZ": (lambda w: qml.CRZ(B, w), under(turn(B, Z), 1)),
    "PhaseShift": (lambda w: qml.PhaseShift(B, w), shift(B)),
    "CPhase": (lambda w: qml.ControlledPhaseShift(B, w), under(shift(B), 1)),
    "IsingXX": (lambda w: qml.IsingXX(B, w), turn(B, X, X)),
    "IsingXY": (lambda w: qml.IsingXY(B, w), turn(-B / 2, X, X) @ turn(-B / 2, Y, Y)),
    "MultiRZ": (lambda w: qml.MultiRZ(B, w), turn(B, Z, Z, Z)),
    "PauliRot": (lambda w: qml.PauliRot(B, "YIX", w), turn(B, Y, ONE, X)),
    "Rot": (lambda w: qml.Rot(A, B, C, w), turn(C, Z) @ turn(B, Y) @ turn(A, Z)),
    "U3": (lambda w: qml.U3(B, A, C, w), shift(A) @ turn(B, Y) @ shift(C)),
    "QubitUnitary": (lambda w: qml.QubitUnitary(MIXER, w), MIXER),
}
MODIFIERS = {
    "plain": (0, lambda op: op, lambda m: m),
    "adjoint": (0, qml.adjoint, lambda m: m.conj().T),
    "control": (1, lambda op: qml.ctrl(op, 0), lambda m: under(m, 1)),
    "mixed": (
        3,
        lambda op: qml.ctrl(qml.adjoint(op), [0, 1, 2], [0, 1, 1]),
        lambda m: under(m.conj().T, 0, 1, 1),
    ),
}


def tier(name, modifier):
    if name in ("SX", "GlobalPhase", "RZ"):
        return SWEEP if modifier == "mixed" else ()
    return {"plain": (), "adjoint": SWEEP}.get(modifier, LONG)


@pytest.mark.parametrize(
    ("name", "modifier"), [pytest.param(g, m, marks=tier(g, m)) for g in GATES for m in MODIFIERS]
)
def test_qiskit_finds_the_matrix(name, modifier):
    (make, matrix), (controls, modify, modify_matrix) = GATES[name], MODIFIERS[modifier]
    op = modify(make(range(controls, controls + len(matrix).bit_length() - 1)))
    program = peval.specialize(op, stopping_condition=lambda op: True)
    assert len(program.tape().operations) == 1
    for form in FLAT_FORMS:
        found = matrix_in_qiskit(in_qiskit(written(program, **form)))
        assert_same(found, modify_matrix(matrix), has_phase="unroll" in form)


def test_a_gate_of_the_gate_set_stays_one_gate():
    def circuit(x):
        qml.Rot(x, 0.2, 0.3, 0)
        qml.Rot(0.4, 0.5, 0.6, 1)
        qml.TemporaryAND([0, 1, 2], control_values=(0, 1))
        qml.adjoint(qml.TemporaryAND([0, 1, 2], control_values=(0, 1)))

    gate_set = {"Rot", "TemporaryAND", "Adjoint(TemporaryAND)"}
    program = peval.specialize(circuit, 0.1, gate_set=gate_set)
    loaded = in_qiskit(written(program, unroll=True))
    assert loaded.count_ops() == {"Rot": 2, "TemporaryAND": 1, "Adjoint_TemporaryAND": 1}
    assert_same(Operator(loaded.data[2].operation).data[:, 2], np.eye(8)[6], has_phase=True)
    assert in_qiskit(written(program, 0.1, version=2)).count_ops()["pl_Rot"] == 2


def test_no_gate_of_version_3_computes_with_an_angle_that_may_have_wrapped():
    def circuit(x):
        for wires in [0, 1], [1, 0]:
            qml.CRX(x, wires)
            qml.SingleExcitation(x, wires)

    program = peval.specialize(circuit, 0.1, gate_set={"RY", "RZ", "CNOT", "SingleExcitation"})
    for text in written(program), written(program, unroll=True):
        assert "gate " not in text
    assert "def CRX(float[64] a0, qubit w0, qubit w1)" in written(program)


ANGLES = [0.1 + 0.2, 1e-5, -1e22, 5e-324, np.nextafter(np.pi, 0), np.float32(0.1), 3]


@pytest.mark.parametrize("form", [*FLAT_FORMS, {}])
def test_angles_keep_every_bit(form):
    program = peval.specialize(qml.tape.QuantumScript([qml.RZ(a, 0) for a in ANGLES]))
    loaded = in_qiskit(written(program, **form))
    assert [step.params[0] for step in loaded.data] == list(map(float, ANGLES))


def test_pyzx_reads_clifford_and_t():
    def circuit():
        for name in "H", "S", "T", "X", "Y", "Z", "SX", "Identity":
            getattr(qml, name)(0)
            qml.adjoint(getattr(qml, name)(1))
            qml.CNOT([0, 1])
        qml.CZ([1, 2])
        qml.SWAP([0, 2])
        qml.CY([0, 1])
        qml.Toffoli([2, 0, 1])
        return qml.state()

    gate_set = {*CLIFFORD_T, "SX", "Adjoint(SX)", "SWAP", "CY", "Identity"}
    program = peval.specialize(qnode(circuit, 3), gate_set=gate_set)
    read = pyzx.Circuit.from_qasm(written(program, version=2))
    assert read.tcount() == program.resources().t_count == 9
    wanted = qml.matrix(circuit, wire_order=range(3))()
    assert_same(read.to_matrix(), wanted, has_phase=False)


class Tied(qml.operation.Operation):
    """Its rule names wire 1, whatever wires it is given."""

    def decomposition(self):
        return [qml.CNOT([self.wires[0], 1]), qml.T(self.wires[1])]


@pytest.mark.parametrize(
    ("op", "matrix"),
    [
        (qml.Permute([0, 1], wires=[1, 0]), SWAP),
        (Tied([0, 2]), np.kron(under(X, 1), shift(np.pi / 4))),
    ],
    ids=["Permute", "own"],
)
def test_a_gate_whose_rule_names_wires_gets_no_definition(op, matrix):
    def circuit():
        qml.apply(op)
        return qml.state()

    program = peval.specialize(qnode(circuit, len(matrix).bit_length() - 1), gate_set={op.name})
    for form in FLAT_FORMS:
        found = matrix_in_qiskit(in_qiskit(written(program, **form)))
        assert_same(found, matrix, has_phase="unroll" in form)


@pytest.mark.parametrize("angle", [-0.5, 7.1, -13.0])
def test_a_controlled_rotation_is_right_for_a_reader_that_wraps_angles(angle):
    text = written(peval.specialize(qml.CRY(angle, [0, 1])))
    wrapped = re.sub(r"cry\((.*)\)", lambda found: f"cry({float(found[1]) % (2 * np.pi)})", text)
    for reading in text, wrapped:
        assert_same(matrix_in_qiskit(in_qiskit(reading)), under(turn(angle, Y), 1), has_phase=True)


@pytest.mark.parametrize("form", [*FLAT_FORMS, {}])
def test_a_barrier_stays_one(form):
    ops = [qml.H(0), qml.Barrier([0, 1]), qml.H(2), qml.Barrier()]
    loaded = in_qiskit(written(peval.specialize(qml.tape.QuantumScript(ops)), **form))
    assert [len(step.qubits) for step in loaded.data if step.name == "barrier"] == [2, 3]
