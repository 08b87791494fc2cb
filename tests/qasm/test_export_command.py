"""`peval export`, from Python and from OpenQASM."""

from pathlib import Path

import numpy as np
import pytest
from qiskit.quantum_info import Statevector

from tests.cli.commands import peval, succeeded, users_folder
from tests.qasm.writing_oracles import chances_in_qiskit, in_qiskit

CLIFFORD_T = "--gate-set H,S,T,CNOT,X"
LAYERS = "export examples/small.py:layers --gate-set RX,RY,RZ,CNOT"

TELEPORT = """OPENQASM 2.0;
include "qelib1.inc";
qreg message[1];
qreg pair[2];
qreg idle[2];
creg second[1];
creg first[1];
creg unused[2];
creg found[1];
h message[0]; t message[0]; h message[0];
h pair[0];
cx pair[0], pair[1];
cx message[0], pair[0];
h message[0];
measure message[0] -> first[0];
measure pair[0] -> second[0];
if (first == 1) z pair[1];
if (second == 1) x pair[1];
measure pair[1] -> found[0];
"""


@pytest.fixture(autouse=True)
def _folder(tmp_path):
    with users_folder(tmp_path.resolve()):
        yield


@pytest.mark.parametrize("flag", ["--unroll", "--version 2"])
def test_the_optimised_adder_still_adds(flag):
    line = f"export examples/adder.qasm {CLIFFORD_T} --optimize {flag} -o out.qasm"
    assert succeeded(peval(line)) == "Wrote out.qasm\n"
    circuit = in_qiskit(Path("out.qasm").read_text())
    assert set(circuit.count_ops()) <= {"h", "s", "t", "cx", "x"}
    assert circuit.count_ops()["t"] < 8 * 7
    amplitudes = np.random.default_rng(0).normal(size=64)
    start, wanted = np.zeros((2, 512))
    for a, b in np.ndindex(8, 8):
        total = a + b
        start[a + 8 * b] = wanted[a + 8 * (total % 8) + 256 * (total // 8)] = amplitudes[a + 8 * b]
    found = Statevector(start).evolve(circuit).data
    overlap = np.vdot(wanted, found) / (amplitudes @ amplitudes)
    assert (overlap if flag == "--unroll" else abs(overlap)) == pytest.approx(1)


@pytest.mark.parametrize("flag", ["", "--unroll", "--version 2"])
def test_a_file_keeps_its_width_and_its_bit_registers(flag):
    Path("in.qasm").write_text(TELEPORT)
    circuit = in_qiskit(succeeded(peval(f"export in.qasm {CLIFFORD_T} --optimize {flag}")))
    assert circuit.num_qubits == 5
    registers = [(register.name, register.size) for register in circuit.cregs]
    assert registers == [("second", 1), ("first", 1), ("unused", 2), ("found", 1)]
    assert circuit.count_ops()["measure"] == 3
    assert chances_in_qiskit(circuit, "found")[1,] == pytest.approx(np.sin(np.pi / 8) ** 2)


def test_a_type_is_an_input_and_a_value_is_written_in():
    text = succeeded(peval(f"{LAYERS} --arg f64[2] --arg 3"))
    assert [line for line in text.splitlines() if line.startswith("input")] == [
        "input array[float[64], 2] weights;"
    ]
    assert "in [0:2]" in text


def test_a_failure_leaves_the_older_file():
    Path("out.qasm").write_text("older")
    outcome = peval(f"{LAYERS} --arg f64[2] --arg 3 --version 2 -o out.qasm")
    assert (outcome.code, outcome.out) == (3, "")
    assert "cannot express the run-time argument weights" in outcome.err
    assert Path("out.qasm").read_text() == "older"


@pytest.mark.parametrize(
    ("flags", "words"),
    [("-o examples/small.py", "does not end in .qasm"), ("--version 4", "no OpenQASM version 4")],
)
def test_wrong_usage(flags, words):
    outcome = peval(f"{LAYERS} --arg f64[2] --arg 3 {flags}")
    assert outcome.code == 2
    assert words in outcome.err


def test_with_no_gate_set_a_file_keeps_its_gates():
    gates = "tdg q[0];\nt q[1];\nsdg q[0];\ninv @ sx q[1];\nccx q[0], q[1], q[2];\n"
    Path("in.qasm").write_text(f'OPENQASM 3.0;\ninclude "stdgates.inc";\nqubit[3] q;\n{gates}')
    outcome = peval("export in.qasm")
    assert outcome.out.endswith(f"q;\n\n{gates}")
    assert "No gate set is given" in outcome.err
