"""Comparing an optimised program with the gates as written, by matrices from their definitions."""

import numpy as np
import pennylane as qml

import peval
from tests import support
from tests.fuzz import matrices
from tests.fuzz.state import Step, inverse, matrix_of, under_control

WITH_RZ = support.CLIFFORD_T | {"RZ"}


def steps_of(op):
    if op.name in matrices.GATES:
        return [Step(matrices.GATES[op.name][2](*map(float, op.data)), tuple(op.wires))]
    if op.name == "GlobalPhase":
        return [Step(np.exp(-1j * float(op.data[0])) * np.eye(1), ())]
    if op.name in ("PauliRot", "MultiRZ"):
        word = op.hyperparameters.get("pauli_word", "Z" * len(op.wires))
        return [Step(matrices.rotation(word, float(op.data[0])), tuple(op.wires))]
    if op.name == "QFT":
        return [Step(matrices.fourier(len(op.wires)), tuple(op.wires))]
    if op.name.startswith("Adjoint("):
        return inverse(steps_of(op.base))
    return under_control(steps_of(op.base), op.control_wires, op.control_values)


def unitary(tape, wires):
    return matrix_of([step for op in tape.operations for step in steps_of(op)], range(wires))


def written(circuit, wires, *args):
    return unitary(qml.tape.make_qscript(circuit)(*args), wires)


def optimized(circuit, *args, gate_set=WITH_RZ, **options):
    return peval.specialize(circuit, *args, gate_set=gate_set, optimize=True, **options)


def checked(circuit, wires, *args, gate_set=WITH_RZ, **options):
    """The optimised program's resources, once it has the right matrix and is in the gate set."""
    program = optimized(circuit, *args, gate_set=gate_set, **options)
    support.assert_close(unitary(program.tape(*args), wires), written(circuit, wires, *args))
    assert set(program.resources().gates) <= {*gate_set, "GlobalPhase"}
    return program.resources()


def without_phase(resources):
    return {name: count for name, count in resources.gates.items() if name != "GlobalPhase"}
