"""Gates and modifiers have the matrices that Qiskit and numpy give them, phase included."""

import itertools
import random
import warnings
from collections import Counter

import numpy as np
import pennylane as qml
import pytest
from qiskit import QuantumCircuit, qasm2, qasm3
from qiskit.circuit.library import UGate, get_standard_gate_name_mapping
from qiskit.circuit.random import random_circuit
from qiskit.quantum_info import Operator
from scipy.linalg import block_diag

import peval
from tests.qasm.reading_support import V2, V3, assert_unitary, unitaries
from tests.tiers import SWEEP, one_in, seeds

ANGLES = [0.7, -2.9, 4.4, 1.3]
QELIB = [i for i in qasm2.LEGACY_CUSTOM_INSTRUCTIONS if i.name not in ("delay", "u0")]
STDGATES = (
    "p x y z h s sdg t tdg sx rx ry rz cx cy cz cp crx cry crz ch swap ccx cswap cu id u1 u2 u3"
)


def call(name, parameters, qubits):
    angles = f"({', '.join(map(str, parameters))})" if parameters else ""
    return f"{name}{angles} {', '.join(f'q[{qubit}]' for qubit in qubits)};"


def power(matrix, exponent):
    """The principal power, with -1 as the angle π."""
    values, vectors = np.linalg.eig(matrix)
    angles = np.where(abs(values + 1) < 1e-9, np.pi, np.angle(values))
    return vectors * np.exp(1j * exponent * angles) @ np.linalg.inv(vectors)


def controlled(matrix, value):
    """With the control as the most significant qubit."""
    blocks = np.eye(len(matrix)), matrix
    return block_diag(*blocks[:: 1 if value else -1])


@pytest.mark.parametrize("gate", QELIB, ids=lambda gate: gate.name)
def test_version_2_gates_are_qiskits(gate):
    width = gate.num_qubits
    text = f"{V2}qreg q[{width}];{call(gate.name, ANGLES[: gate.num_params], range(width)[::-1])}"
    assert_unitary(text, qasm2.loads(text, custom_instructions=qasm2.LEGACY_CUSTOM_INSTRUCTIONS))


def test_version_3_gates_are_qiskits():
    known = get_standard_gate_name_mapping()
    lines = [
        call(
            name,
            ANGLES[: len(known[name].params)],
            [(k + j) % 3 for j in range(known[name].num_qubits)],
        )
        for k, name in enumerate(STDGATES.split())
    ]
    lines += ["U(1, 2, 3) q[0]; CX q[0], q[2]; phase(1) q[1]; cphase(2) q[1], q[0]; gphase(0.4);"]
    text = f"{V3}qubit[3] q;{''.join(lines)}"
    assert_unitary(text, qasm3.loads(text))


def test_standard_gates_become_pennylanes_own():
    text = """qubit[4] q; t q[0]; tdg q[0]; inv @ sdg q[0]; pow(0.5) @ x q[0]; pow(0.25) @ z q[1];
        ccx q[0], q[1], q[2]; ctrl @ cx q[0], q[1], q[2]; ccz q[0], q[1], q[2]; barrier q;
        ctrl(2) @ negctrl @ x q[0], q[1], q[2], q[3]; ctrl @ ctrl @ gphase(1) q[0], q[1];"""
    tape = qml.tape.make_qscript(peval.from_qasm(text))()
    assert Counter(op.name for op in tape.operations) == {
        **{"T": 2, "Adjoint(T)": 1, "S": 1, "SX": 1, "Toffoli": 2, "CCZ": 1},
        **{"MultiControlledX": 1, "ControlledPhaseShift": 1},
    }


DEFINED = """
gate one(a) x { rz(a) x; }
gate two(a) x, y { h x; for int i in [0:2:5] { crx(a * i) x, y; t y; } gphase(a); inv @ one(1) y; }
"""


def two(a):
    circuit = QuantumCircuit(2, global_phase=a)
    circuit.h(0)
    for i in (0, 2, 4):
        circuit.crx(a * i, 0, 1)
        circuit.t(1)
    circuit.rz(-1, 1)
    return Operator(circuit).data


def standard(name, *angles):
    gate = get_standard_gate_name_mapping()[name]
    return Operator(gate.base_class(*angles)).data


BASES = {
    **{name: standard(name) for name in "x y z h s tdg sx swap cx rccx".split()},  # noqa: SIM905
    **{f"{name}({a})": standard(name, a) for name in ("rx", "p", "rzz") for a in (4.4, -7.0)},
    "ry(2 * pi)": -np.eye(2),
    "cu(1, 2, 3, 4)": standard("cu", 1, 2, 3, 4),
    "u(1, 2, 3)": standard("u", 1, 2, 3),
    "gphase(4)": np.exp(4j) * np.eye(1),
    "one(7)": standard("rz", 7),
    "two(0.3)": two(0.3),
}
MODIFIERS = {
    "inv": lambda m: m.conj().T,
    "ctrl": lambda m: controlled(m, 1),
    "negctrl": lambda m: controlled(m, 0),
    "pow(3)": lambda m: m @ m @ m,
    "pow(-2)": lambda m: np.linalg.inv(m @ m),
    "pow(0)": lambda m: np.eye(len(m)),
    "pow(0.5)": lambda m: power(m, 0.5),
    "pow(-1.3)": lambda m: power(m, -1.3),
    "pow(k)": lambda m: np.linalg.matrix_power(m, -3),
    "pow(f)": lambda m: power(m, 0.37),
}
PAIRS = list(itertools.product(BASES, itertools.product(MODIFIERS, repeat=2)))
random.Random(0).shuffle(PAIRS)


@pytest.mark.parametrize("case", one_in(6, PAIRS[:480], SWEEP), ids=str)
def test_modifiers(case):
    base, modifiers = case
    wanted = BASES[base]
    targets = len(wanted).bit_length() - 1
    for modifier in reversed(modifiers):
        wanted = MODIFIERS[modifier](wanted)
    width = len(wanted).bit_length() - 1
    qubits = ", ".join(f"q[{k}]" for k in [*range(width - 1, targets - 1, -1), *range(targets)])
    text = f"{DEFINED} input int k; input float f; qubit[{width or 1}] q;"
    text += f"{' @ '.join(modifiers)} @ {base} {qubits};"
    assert_unitary(text, wanted if width else wanted * np.eye(2), -3, 0.37)


@pytest.mark.parametrize("seed", seeds(2, 12))
@pytest.mark.parametrize("language", [qasm2, qasm3], ids=["2", "3"])
def test_what_qiskit_writes(language, seed):
    circuit = random_circuit(4, 5, max_operands=4, seed=seed)
    for found in unitaries(language.dumps(circuit), 4):
        assert Operator(found).equiv(circuit)  # Its writers leave out the global phase.


def test_registers_slices_aliases_and_broadcasts():
    text = """qubit[2] a; qubit b; qubit[3] c;
        h a; cx a, c[1:2]; cz b, c; t c[{2, 0}]; s c[-1]; ry(1) c[2:-2:0]; sx c[:1];
        let all = c[0:2:3] ++ b ++ a; let part = all[1:3]; cy part[0], part[-1];
        for int i in [0:3] crz(i + 1) all[i], all[i + 1];
        for int i in [0:1] { let pair = c[i:i + 1]; ch pair[1], pair[0]; }
        for int i in [-2:0] rx(i) c[i];
        for int i in [0:2] ry(0.2) c[0:i];"""
    circuit, order = QuantumCircuit(6), [3, 5, 2, 0, 1]
    circuit.h([0, 1])
    circuit.cx([0, 1], [4, 5])
    circuit.cz(2, [3, 4, 5])
    circuit.t([5, 3])
    circuit.s(5)
    circuit.ry(1, [5, 3])
    circuit.sx([3, 4])
    circuit.cy(5, 0)
    for i in range(4):
        circuit.crz(i + 1, order[i], order[i + 1])
    circuit.ch([4, 5], [3, 4])
    circuit.rx(-2, 4)
    circuit.rx(-1, 5)
    circuit.ry(0.2, [3, 3, 4, 3, 4, 5])
    with warnings.catch_warnings(action="error", category=peval.PevalWarning):
        assert_unitary(text, circuit)


def test_version_2_has_its_own_arithmetic_and_names():
    text = f"""{V2}qreg input[1]; qreg in[1]; creg bit[1]; opaque unused(x) a, b;
        gate ctrl(angle, pow) cal, pragma {{ rx(angle^pow) cal; CX cal, pragma; }}
        gate swap a, b {{ cy a, b; }}
        ctrl(2, 1/2) input, in; ry(-2^2 + 2^-1 * 3^2^0.5) in[0]; swap in, input;
        U(+ln(3), sqrt(2) * exp(1), tan(1)) in;"""
    assert_unitary(text, qasm2.loads(text))


def test_u_follows_the_specification_beside_a_gphase():
    text = "gate X a { U(π, 0, π) a; gphase(-π/2); } qubit[2] q; ctrl @ X q[1], q[0];"
    with pytest.warns(peval.PevalWarning, match=r"'X' at <qasm>:1 .* phase of U"):
        assert_unitary(text, controlled(standard("x"), 1))


@pytest.mark.parametrize("name", ["U", "u3"])
def test_a_disputed_phase_warns_only_where_it_is_physical(name):
    with pytest.warns(peval.PevalWarning, match="specification and Qiskit"):
        text = f"qubit[2] q; ctrl @ {name}(1, 2, 3) q[1], q[0];"
        assert_unitary(text, controlled(UGate(1, 2, 3).to_matrix(), 1))
    with warnings.catch_warnings(action="error"):
        peval.from_qasm(f"qubit[2] q; inv @ {name}(1, 2, 3) q[0]; ctrl @ U(0, 1, 2) q[0], q[1];")
