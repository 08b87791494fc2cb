"""Other tools' readers and simulators, for checking the text that peval writes."""

import os
import re

import numpy as np
import openqasm3
import pennylane as qml
from qiskit import qasm2, qasm3
from qiskit.quantum_info import Operator, Statevector

import peval
from tests.support import assert_close, qnode, undecomposed

os.environ["QDK_PYTHON_TELEMETRY"] = "none"
import qdk
import qdk.openqasm

FLAT_FORMS = [{"version": 2}, {"unroll": True}]


def written(program, *args, **form):
    """The program's text, which the reference parser accepts if it is of version 3."""
    text = program.qasm(*args, **form)
    if form.get("version", 3) == 3:
        openqasm3.parse(text)
    return text


def in_qiskit(text):
    is_old = text.startswith("OPENQASM 2.0;")
    return qasm2.loads(text, strict=True) if is_old else qasm3.loads(text)


def matrix_in_qiskit(circuit):
    """With wire 0 as the most significant bit, as in PennyLane."""
    return Operator(circuit).reverse_qargs().data


def assert_same(actual, wanted, has_phase, tolerance=1e-9):
    overlap = np.vdot(actual, wanted)
    phase = 1 if has_phase else overlap / abs(overlap)
    np.testing.assert_allclose(np.asarray(actual) * phase, wanted, atol=tolerance, rtol=0)


def runs_in_qiskit(circuit):
    """Each way that the measurements can fall: the bits, and the state times its amplitude."""
    zero = Statevector.from_int(0, 2**circuit.num_qubits)
    start = zero * np.exp(1j * float(circuit.global_phase))
    runs = _continued(circuit, circuit, [(dict.fromkeys(circuit.clbits, 0), start)])
    return [(bits, state.reverse_qargs().data) for bits, state in runs]


def _continued(top, circuit, runs):
    for step in circuit.data:
        qubits = [top.find_bit(qubit).index for qubit in step.qubits]
        runs = [new for run in runs for new in _after(top, step, qubits, *run)]
    return runs


def _after(top, step, qubits, bits, state):
    if step.name == "if_else":
        tested, wanted = step.operation.condition
        tested = tested if hasattr(tested, "size") else [tested]
        holds = sum(bits[bit] << i for i, bit in enumerate(tested)) == wanted
        arm = step.operation.params[not holds]
        if arm is None:
            return [(bits, state)]
        return _continued(top, arm, [(bits, state * np.exp(1j * float(arm.global_phase)))])
    if step.name not in ("measure", "reset"):
        return [(bits, state.evolve(step.operation, qubits))]
    runs = []
    for outcome in 0, 1:
        projector = np.zeros((2, 2))
        projector[outcome * (step.name == "measure"), outcome] = 1
        after = state.evolve(Operator(projector), qubits)
        if np.linalg.norm(after.data) > 1e-9:
            runs.append(({**bits, **dict.fromkeys(step.clbits, outcome)}, after))
    return runs


def density_in_qiskit(circuit, wires):
    """The state of the first wires, over all runs."""
    states = [state.reshape(2**wires, -1) for _, state in runs_in_qiskit(circuit)]
    return sum(state @ state.conj().T for state in states)


def chances_in_qiskit(circuit, register):
    """The chance of each tuple of a register's bits."""
    (found,) = [r for r in circuit.cregs if r.name == register]
    chances = {}
    for bits, state in runs_in_qiskit(circuit):
        key = tuple(bits[bit] for bit in found)
        chances[key] = chances.get(key, 0) + np.vdot(state, state).real
    return chances


def in_qdk(text):
    """A function from the inputs to the outputs, by Microsoft's compiler.

    It checks types and scopes as the specification does, but has `sin` and such for constants only.
    """
    qdk.init()
    qdk.openqasm.import_openqasm(text, name="Written", program_type=qdk.openqasm.ProgramType.File)
    return qdk.code.qasm_import.Written


def is_beyond_qdk(text):
    return re.search(r"(sin|cos|tan|exp|log|sqrt|floor|ceiling|popcount)\(", text)


def accepted_by_qdk(text):
    qdk.init()
    qdk.openqasm.import_openqasm(text, name="Written")


def read_back(text, *args, result=qml.state):
    """What peval's reader and Catalyst's runtime make of a text."""
    function = peval.from_qasm(text)

    def circuit(*values):
        function(*values)
        return result()

    return peval.specialize(qnode(circuit, width_of(text)), *args).run(*args)


def width_of(text):
    statements = openqasm3.parse(text).statements
    (size,) = [s.size for s in statements if isinstance(s, openqasm3.ast.QubitDeclaration)]
    if isinstance(size, openqasm3.ast.Identifier):
        size = next(s for s in statements if hasattr(s, "init_expression")).init_expression
    return size.value


def on_device(state, wires):
    """The amplitudes in which every allocated qubit is 0."""
    return np.asarray(state).reshape(2**wires, -1)[:, 0]


def check_flat(program, wanted, *args):
    """Qiskit finds the state in both versions, and its phase in version 3."""
    wires = len(wanted).bit_length() - 1
    for form in FLAT_FORMS:
        ((_, state),) = runs_in_qiskit(in_qiskit(written(program, *args, **form)))
        assert_same(on_device(state, wires), wanted, has_phase="unroll" in form)


def check_all_forms(circuit, wires, *args, **options):
    """For a circuit that returns its state. Gives the rolled text, which takes the arguments."""
    wanted = undecomposed(circuit, wires, *args)
    program = peval.specialize(qnode(circuit, wires), *args, **options)
    check_flat(program, wanted, *args)
    text = written(program)
    accepted_by_qdk(text)
    assert_close(on_device(read_back(text, *args), wires), wanted)
    return text
