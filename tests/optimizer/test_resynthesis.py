"""Stretches with no Hadamard are made anew with fewer T gates, on the same wires."""

import itertools

import numpy as np
import pennylane as qml
import pytest

import peval
from benchmarks.optimizer_circuits import circuit_of
from tests import support
from tests.optimizer.oracle import checked, optimized
from tests.tiers import seeds

CHEAP_CLIFFORDS = dict.fromkeys(support.CLIFFORD_T, 1) | {"T": 1000, "Adjoint(T)": 1000}
NO_RESYNTHESIS = peval.Limits(resynthesis=1)


def all_parities():
    """A T gate on each of the 15 parities of four wires, which is the identity."""
    for size in range(1, 5):
        for *others, last in itertools.combinations(range(4), size):
            for wire in others:
                qml.CNOT([wire, last])
            qml.T(last)
            for wire in others:
                qml.CNOT([wire, last])


def test_it_finds_what_no_merging_can():
    assert checked(all_parities, 4, limits=NO_RESYNTHESIS).t_count == 15
    assert checked(all_parities, 4).t_count == 0


@pytest.mark.parametrize("wire", range(4))
@pytest.mark.parametrize("pauli", [qml.X, qml.Y, qml.Z])
def test_a_pauli_between_hadamards_does_not_end_a_stretch(pauli, wire):
    def circuit():
        qml.CNOT([0, 3])
        qml.H(3)
        qml.CZ([1, 3])
        pauli(wire)
        qml.CZ([2, 3])
        qml.H(3)
        all_parities()

    assert checked(circuit, 4).t_count == 0


def test_the_bound_on_its_work_is_named_when_it_is_met():
    (note,) = optimized(all_parities, limits=NO_RESYNTHESIS).explain().notes
    assert "peval.Limits(resynthesis=...)" in note
    assert not optimized(all_parities).explain().notes


@pytest.mark.parametrize("seed", seeds(4, 16, 100))
def test_many_cczs_take_fewer_t_gates_and_no_more_qubits(seed):
    rng = np.random.default_rng(seed)
    names = rng.choice(["CCZ", "CCZ", "CNOT", "PauliX", "PauliY", "T"], 100)
    widths = {"CCZ": 3, "CNOT": 2}
    circuit = circuit_of([(str(n), rng.permutation(7)[: widths.get(n, 1)].tolist()) for n in names])
    found = checked(circuit, 7, gate_set=CHEAP_CLIFFORDS)
    merged = optimized(circuit, gate_set=CHEAP_CLIFFORDS, limits=NO_RESYNTHESIS).resources()
    assert found.t_count < merged.t_count
    assert found.qubits == 7


@pytest.mark.parametrize("seed", seeds(4, 30, 1000))
def test_stretches_among_hadamards_keep_their_matrix(seed):
    rng = np.random.default_rng(seed)
    widths = {"CCZ": 3, "Toffoli": 3, "CNOT": 2, "CZ": 2, "SWAP": 2, "CY": 2}
    names = [*widths, "PauliX", "PauliY", "PauliZ", "S", "T", "Hadamard"]
    chosen = rng.choice(names, 50, p=rng.dirichlet([4] + [0.7] * (len(names) - 1)))
    gates = [(str(n), rng.permutation(5)[: widths.get(n, 1)].tolist()) for n in chosen]
    extra = dict.fromkeys(["SWAP", "CY"][: seed % 3], 1)
    checked(circuit_of(gates), 5, gate_set=CHEAP_CLIFFORDS | extra)


def test_it_works_inside_a_loop():
    def circuit(steps):
        support.repeat(steps)(lambda i: (all_parities(), *map(qml.H, range(4))))()

    assert checked(circuit, 4, 3).t_count == 0
