"""What other tools write, including what the language does not quite allow."""

import numpy as np
import pennylane as qml
import pytest
from qiskit import ClassicalRegister, QuantumCircuit, QuantumRegister, qasm2, qasm3
from qiskit.circuit import Parameter
from qiskit.circuit import library as lib
from qiskit.quantum_info import Operator

import peval
from tests.qasm.reading_support import V2, V3, assert_unitary, matrix_of


def tape_of(text, *args):
    return qml.tape.make_qscript(peval.from_qasm(text))(*args)


def circuit_of(gate):
    circuit = QuantumCircuit(gate.num_qubits)
    circuit.append(gate, range(gate.num_qubits))
    return circuit


@pytest.mark.parametrize(
    ("writer", "gate"),
    [
        (qasm2, lib.DiagonalGate([1, 1j, -0.6 - 0.8j, 1])),
        (qasm2, lib.PauliGate("XY")),
        (qasm3, lib.PauliGate("XY")),
        (qasm3, lib.StatePreparation([0.6, 0.8j])),
    ],
)
def test_qiskit_passes_amplitudes_and_labels(writer, gate):
    found = matrix_of(tape_of(writer.dumps(circuit_of(gate))), gate.num_qubits)
    assert Operator(found).equiv(Operator(gate))


def test_qiskit_initialize():
    state = np.array([0.6, 0, 0, 0.8j])
    reset, other, *rest = tape_of(qasm2.dumps(circuit_of(lib.Initialize(state)))).operations
    assert reset.reset and other.reset and reset.wires + other.wires == qml.wires.Wires([0, 1])
    assert abs(np.vdot(state, matrix_of(qml.tape.QuantumScript(rest), 2)[:, 0])) == pytest.approx(1)


@pytest.mark.parametrize("writer", [qasm2, qasm3])
def test_qiskit_delays_and_empty_registers(writer):
    registers = QuantumRegister(0, "e"), QuantumRegister(2, "q"), ClassicalRegister(0, "c")
    circuit = QuantumCircuit(*registers)
    circuit.delay(10, 0)
    circuit.x(1)
    assert tape_of(writer.dumps(circuit)).operations == [qml.X(1)]


def test_qiskit_functions_of_parameters():
    circuit, a = QuantumCircuit(1), Parameter("a")
    circuit.rx(a.abs() + 2 * a.sign() + 3 * a.conjugate(), 0)
    assert_unitary(qasm3.dumps(circuit), circuit.assign_parameters([-0.3]), -0.3)


def test_a_loop_variable_with_no_type():
    tape = tape_of("qubit[2] q; for _ in [0:1] { x q[_]; } for k in {3, -2} { rx(k) q[0]; }")
    assert tape.operations == [qml.X(0), qml.X(1), qml.RX(3.0, 0), qml.RX(-2.0, 0)]


def test_a_semicolon_too_many():
    assert tape_of(f"{V2}gate g a {{ h a; }};\nqreg q[1];;\ng q;").operations == [qml.H(0)]


def test_a_caret_on_bits_in_version_2():
    text = f"{V2}qreg q[1]; creg a[2]; a = 3; a = a ^ 1; if (a ^ 2) x q; if (a == 2) rx(3^2) q;"
    assert tape_of(text).operations == [qml.RX(9.0, 0)]


@pytest.mark.parametrize("angle", ["i / 2", "pi * (-i / (i + 1))"])
def test_a_quotient_of_integer_variables_warns(angle):
    """Qiskit writes the first for half of its loop's parameter."""
    with pytest.warns(peval.PevalWarning, match="drops the remainder"):
        peval.from_qasm(f"qubit q; for int i in [0:2] rx({angle}) q;")


@pytest.mark.filterwarnings("error")
def test_other_quotients_do_not_warn():
    peval.from_qasm("qubit q; int i = 3; rx(pi * i / 2 + int(i / 2) + i / 2.0 + 2.0**(i / 2)) q;")


A, B, C = 0.3, 0.8, 1.3
_PHASE, _COS, _SIN = np.exp(1j * A), np.cos(C / 2), -1j * np.sin(C / 2)
_MS = _COS * np.eye(4) + _SIN * np.fliplr(
    np.diag(np.exp(1j * np.array([-A - B, A - B, B - A, A + B])))
)
BRAKET = {
    "i": lib.IGate(),
    "si": lib.SdgGate(),
    "ti": lib.TdgGate(),
    "v": lib.SXGate(),
    "vi": lib.SXdgGate(),
    "cv": lib.CSXGate(),
    "cnot": lib.CXGate(),
    "ccnot": lib.CCXGate(),
    "iswap": lib.iSwapGate(),
    "ecr": lib.ECRGate(),
    f"phaseshift({A})": lib.PhaseGate(A),
    f"cphaseshift({A})": lib.CPhaseGate(A),
    f"cphaseshift00({A})": np.diag([_PHASE, 1, 1, 1]),
    f"cphaseshift10({A})": np.diag([1, _PHASE, 1, 1]),
    f"cphaseshift01({A})": np.diag([1, 1, _PHASE, 1]),
    f"pswap({A})": np.diag([1, _PHASE, _PHASE, 1])[[0, 2, 1, 3]],
    f"xx({A})": lib.RXXGate(A),
    f"yy({A})": lib.RYYGate(A),
    f"zz({A})": lib.RZZGate(A),
    f"xy({A})": lib.XXPlusYYGate(-A),
    f"prx({A}, {B})": lib.RGate(A, B),
    f"gpi({A})": np.array([[0, 1 / _PHASE], [_PHASE, 0]]),
    f"gpi2({A})": lib.RGate(np.pi / 2, A),
    f"ms({A}, {B}, {C})": _MS,
}
"""With the first qubit as the least significant bit."""


@pytest.mark.parametrize("call", BRAKET)
def test_braket_gates(call):
    wanted = Operator(BRAKET[call])
    qubits = ", ".join(f"${k}" for k in range(wanted.num_qubits))
    for modifier, operator in (("", wanted), ("inv @", wanted.adjoint())):
        tape = tape_of(f"OPENQASM 3.0;\n{modifier} {call} {qubits};\n#pragma braket result sample")
        np.testing.assert_allclose(matrix_of(tape, wanted.num_qubits), operator.data, atol=1e-12)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("qubit q;\n#pragma braket unitary([[0, 1.0], [1.0, 0]]) q", "`braket unitary` acts"),
        ("qubit q;\n#pragma braket noise bit_flip(0.1) q", "`braket noise` acts"),
        (f"{V3}qubit q; v q;", "no gate 'v'"),
        ("defcal v $0 {} v $0;", "`defcal`"),
        ("qubit q; gate g(t) a { rx(t) a; } g(0.5j) q;", "must be a real number"),
        ("qubit q; gate g(t) a { x a; } g(thet) q;", "'thet' is not declared"),
        ("gate g a { reset a; }", "non-unitary"),
        ("qubit q; for t in {0.5} rx(t) q;", "has no type"),
        ("qubit[0] q; x q;", "is empty"),
    ],
)
def test_what_is_still_refused(text, cause):
    with pytest.raises(peval.PevalError, match=cause):
        peval.from_qasm(text)
