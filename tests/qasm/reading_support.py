"""Running programs that were read, and Qiskit's and numpy's answers to compare them with."""

import jax
import numpy as np
import pennylane as qml
from qiskit.quantum_info import Operator

import peval

V2 = 'OPENQASM 2.0;\ninclude "qelib1.inc";\n'
V3 = 'OPENQASM 3.0;\ninclude "stdgates.inc";\n'


def matrix_of(tape, width):
    """A tape's unitary, with wire 0 as the least significant bit, as Qiskit has it."""
    tape = qml.tape.QuantumScript([qml.Identity(0), *tape.operations])
    return qml.matrix(tape, wire_order=range(width)[::-1])


def unitaries(text, width, *args):
    """A program's unitary on a plain tape, and as peval captures it with run-time arguments."""
    function = peval.from_qasm(text)
    yield matrix_of(qml.tape.make_qscript(function)(*args), width)
    yield matrix_of(peval.specialize(function, *args).tape(*args), width)


def assert_unitary(text, wanted, *args):
    wanted = wanted if isinstance(wanted, np.ndarray) else Operator(wanted).data
    for found in unitaries(text, len(wanted).bit_length() - 1, *args):
        np.testing.assert_allclose(found, wanted, atol=1e-9)


def as_python(results):
    return jax.tree.map(lambda leaf: np.asarray(leaf).tolist(), dict(results))


def run(text, *args):
    """The outputs of a program that Catalyst has compiled."""
    return as_python(peval.specialize(peval.from_qasm(text), *args).run(*args))


def gates(text, *args, **options):
    return dict(peval.specialize(peval.from_qasm(text), *args, **options).resources().gates)
