"""Derivatives, `verify`, `explain` and `sources` hold for the optimised program."""

from collections import Counter

import pennylane as qml
import pytest

import peval
from benchmarks.optimizer_circuits import STEPS
from peval.optimizer import merging
from tests import support
from tests.optimizer.oracle import WITH_RZ, checked, optimized, written


def merging_circuit(x):
    qml.H(0)
    qml.RZ(x, 0)
    qml.CNOT([0, 1])
    qml.PhaseShift(2 * x, 0)
    support.repeat(3)(lambda i: (qml.RX(x, 1), qml.IsingZZ(0.3, [0, 1]), qml.RX(x**2, 1)))()
    support.repeat(4)(lambda i: (qml.RY(x, 0), qml.T(1), qml.H(1)))()


def cancelling_circuit(x):
    qml.RX(x, 0)
    qml.CNOT([1, 0])
    qml.RX(-x, 0)


def _measured(circuit):
    return lambda x: (circuit(x), qml.expval(qml.Z(0)))[1]


def _slope(circuit, x, step=1e-5):
    states = (written(circuit, 2, at)[:, 0] for at in (x + step, x - step))
    above, below = (abs(state) ** 2 @ [1, 1, -1, -1] for state in states)
    return (above - below) / (2 * step)


@pytest.mark.parametrize("method", ["parameter-shift", "adjoint"])
@pytest.mark.parametrize("circuit", [merging_circuit, cancelling_circuit])
def test_compiled_derivatives_are_right(circuit, method):
    node = support.qnode(_measured(circuit), 2, diff_method=method)
    node = peval.decompose(node, gate_set=WITH_RZ, optimize=True)
    for qjit in (peval.qjit, lambda function: qml.qjit(function, capture=True)):
        support.assert_close(qjit(qml.grad(node))(0.4), _slope(circuit, 0.4), 1e-7)


@pytest.mark.parametrize("circuit", [merging_circuit, cancelling_circuit])
def test_derivatives_are_right_without_qjit(circuit):
    node = support.qnode(_measured(circuit), 2, "default.qubit")
    node = peval.decompose(node, gate_set=WITH_RZ, optimize=True)
    support.assert_close(qml.grad(node)(qml.numpy.array(0.4)), _slope(circuit, 0.4), 1e-7)


def toffolis():
    qml.H(0)
    qml.H(1)
    qml.Toffoli([0, 1, 2])
    qml.Toffoli([0, 1, 3])
    qml.CCZ([1, 2, 3])
    qml.CCZ([1, 2, 3])
    qml.T(0)
    qml.T(0)


def test_verify_passes_the_optimised_program():
    verification = optimized(merging_circuit, 0.4).verify(0.4)
    assert verification.passed
    assert verification.whole


@pytest.mark.parametrize("wires", [4, 40])
def test_verify_finds_a_fault_in_a_pass(monkeypatch, wires):
    def circuit():
        for wire in range(wires):
            qml.X(wire)
        qml.T(0)
        qml.CNOT([0, 1])
        qml.T(0)

    monkeypatch.setattr(merging, "own_phase", lambda candidate: merging.ZERO)
    verification = optimized(circuit).verify()
    assert verification.failed
    assert ("until the pass merge_rotations" in verification.summary) == verification.whole


@pytest.mark.parametrize(("from_zero", "start"), [(False, "sampled"), (True, "the zero state")])
def test_verify_runs_a_wide_program_from_the_inputs_that_it_is_right_for(from_zero, start):
    def circuit():
        qml.X(0)
        qml.X(1)
        for wire in range(30):
            qml.Toffoli([wire, wire + 1, wire + 2])
            qml.Toffoli([wire, wire + 1, 40])

    verification = optimized(circuit, qubits_initially_zero=from_zero).verify()
    assert verification.passed
    assert f"Run from {start}" in verification.summary


def test_verify_says_so_if_it_cannot_run_what_was_merged():
    verification = optimized(lambda x: STEPS["half steps"].loop(x, 10**9), 0.3).verify(0.3)
    assert "What optimize did across operators was not checked" in verification.summary


def test_explain_says_what_each_pass_saved():
    explanation = optimized(toffolis).explain()
    saved = {saving.name: saving.saved for saving in explanation.passes}
    t_gates = {
        name: sum(gates.get(t, 0) for t in ("T", "Adjoint(T)")) for name, gates in saved.items()
    }
    assert (t_gates["merge_gates"], t_gates["merge_rotations"]) == (16, 6)
    total = Counter(explanation.gates)
    for gates in saved.values():
        total.update(gates)
    before = Counter(explanation.kept)
    for use in explanation.operators:
        before.update(use.gates)
    assert +total == before
    assert "merge_rotations: " in str(explanation)


@pytest.mark.parametrize("circuit", [lambda x: toffolis(), merging_circuit])
def test_the_sources_add_up(circuit):
    found = optimized(circuit, 0.4).resources()
    total = Counter()
    for gates in found.sources.values():
        total.update(gates)
    assert total == Counter(found.gates)


def test_calls_past_the_limit_stay_shared_and_the_limit_is_named():
    def circuit():
        for first in range(3):
            qml.QFT(range(first, first + 4))

    limits = peval.Limits(inline=1)
    assert checked(circuit, 6, limits=limits).rotation_count >= checked(circuit, 6).rotation_count
    notes = optimized(circuit, limits=limits).explain().notes
    assert any("peval.Limits(inline=...)" in note for note in notes)
