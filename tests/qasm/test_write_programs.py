"""The example programs as OpenQASM, against the undecomposed circuit on default.qubit."""

from functools import cache

import numpy as np
import pennylane as qml
import pytest

import peval
from tests.qasm.writing_oracles import (
    FLAT_FORMS,
    accepted_by_qdk,
    check_flat,
    density_in_qiskit,
    in_qiskit,
    on_device,
    read_back,
    width_of,
    written,
)
from tests.support import PROGRAMS, assert_close, expected, load, qnode, undecomposed
from tests.tiers import LONG, SWEEP, one_in

MEASURING = {"cond_measure"}
ALLOCATING = {"allocate_explicit"}


def without_readout(name, result):
    def circuit(*args):
        with qml.queuing.AnnotatedQueue() as queue:
            load(name).circuit(*args)
        for op in qml.tape.QuantumScript.from_queue(queue).operations:
            qml.apply(op)
        return result()

    return circuit


@cache
def state_of(name):
    p = load(name)
    wires = p.WIRES
    spare = 2 * (name in ALLOCATING)
    return on_device(undecomposed(without_readout(name, qml.state), wires + spare, *p.ARGS), wires)


def specialized(name, **options):
    p = load(name)
    return peval.specialize(qnode(p.circuit, p.WIRES), *p.ARGS, **p.OPTIONS, **options)


def measures(program):
    return "MidCircuitMeasure" in program.resources().gates


def check_in_qiskit(name, program):
    args = load(name).ARGS
    if not measures(program):
        check_flat(program, state_of(name), *args)
        return
    for form in FLAT_FORMS:
        circuit = in_qiskit(written(program, *args, **form))
        if name in MEASURING:
            assert_close(np.diag(density_in_qiskit(circuit, 3)).real, expected(name))
        else:
            state = state_of(name)
            density = density_in_qiskit(circuit, len(state).bit_length() - 1)
            assert_close(density, np.outer(state, state.conj()))


@pytest.mark.parametrize("name", one_in(8, PROGRAMS, SWEEP))
def test_qiskit_finds_the_state_in_both_versions(name):
    check_in_qiskit(name, specialized(name))


@pytest.mark.parametrize("name", [pytest.param(name, marks=LONG) for name in PROGRAMS])
def test_qiskit_finds_the_state_of_an_optimised_program(name):
    check_in_qiskit(name, specialized(name, optimize=True))


SHAPED = {"adjoint_triangular_loop", "cond_measure", "for_loop_table", "while_loop", "trotter"}
SHAPED |= {"entangling_layers", "allocate_explicit", "adjoint_function", "rz_phase_gradient"}


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=SWEEP if name in SHAPED else LONG) for name in PROGRAMS]
)
def test_the_rolled_text_is_read_back_and_runs(name):
    program, args = specialized(name), load(name).ARGS
    text = written(program)
    accepted_by_qdk(text)
    assert width_of(text) == program.resources().qubits
    if name in MEASURING:
        assert_close(read_back(text, *args, result=lambda: qml.probs(range(3))), expected(name))
    else:
        state = state_of(name)
        assert_close(on_device(read_back(text, *args), len(state).bit_length() - 1), state)
