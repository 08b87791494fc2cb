"""`epsilon` alone on the jobs and the example programs, compiled and run by Catalyst."""

from functools import partial

import numpy as np
import pennylane as qml
import pytest

import peval
from benchmarks.jobs import (
    grover_arithmetic,
    ising_trotter,
    qrom_state_preparation,
    qubitized_qpe,
    shor,
)
from tests import support
from tests.tiers import LONG, SWEEP, one_in

SMALL_JOBS = {
    "ising loop": (partial(ising_trotter.build, 2, 10, 1.0, style="loop"), 4),
    "ising": (partial(ising_trotter.build, 2, 10, 1.0), 4),
    "qpe": (partial(qubitized_qpe.build, 3, 2), 9),
    "grover": (partial(grover_arithmetic.build, 3), 12),
    "qrom state": (partial(qrom_state_preparation.build, 2, 4), 8),
}


def assert_within(result, wanted, bound):
    """A state moves by at most the bound, and probabilities and Pauli expectations by twice it."""
    gap = np.ravel(result) - np.ravel(wanted)
    assert (
        np.linalg.norm(gap) if np.iscomplexobj(wanted) else np.abs(gap).sum() / 2
    ) <= bound + 1e-9


def check(circuit, wires, *args, epsilon=1e-3):
    node = support.qnode(circuit, wires)
    program = peval.specialize(node, *args, static_argnums=range(len(args)), epsilon=epsilon)
    resources = program.resources()
    assert resources.error_bound <= epsilon and resources.rotation_count == 0
    assert_within(program.run(), support.undecomposed(circuit, wires, *args), resources.error_bound)


@pytest.mark.parametrize("name", one_in(5, SMALL_JOBS, SWEEP))
def test_a_small_job_is_within_the_bound(name):
    build, wires = SMALL_JOBS[name]
    check(build(), wires)


@pytest.mark.sweep
def test_order_finding_gives_the_peaks_of_the_period():
    program = peval.specialize(shor.build(4, 4), epsilon=1e-3)
    peaks = np.array([1 / 4 * (outcome % 4 == 0) for outcome in range(16)])  # 7 has order 4 mod 15.
    assert_within(program.run(), peaks, program.resources().error_bound)


@pytest.mark.parametrize("name", one_in(12, support.PROGRAMS, SWEEP))
def test_an_example_program_is_within_the_bound(name):
    program = support.load(name)
    check(program.circuit, program.WIRES, *program.ARGS)


@pytest.mark.parametrize("compile_", ["stock", "peval"])
def test_a_coarse_circuit_runs_although_its_catalysts_are_not_quite_cleared(compile_):
    circuit = ising_trotter.build(2, 10, 1.0, style="loop")
    node = peval.decompose(support.qnode(circuit, 4), epsilon=0.2)
    compiled = qml.qjit(node, capture=True) if compile_ == "stock" else peval.qjit(node)
    assert "RotationCatalyst" in peval.specialize(node).resources().sources
    assert_within(compiled(), support.undecomposed(circuit, 4), 0.2)


@pytest.mark.parametrize("state", ["zero", "any"])
def test_the_users_own_allocated_wire_is_released_after_an_approximation(state):
    def circuit():
        qml.Hadamard(0)
        with qml.allocate(1, state=state, restored=True) as (spare,):
            qml.CNOT([0, spare])
            qml.RZ(0.3, spare)
            qml.CNOT([0, spare])
        return qml.state()

    program = peval.specialize(support.qnode(circuit, 1), epsilon=0.05)
    assert_within(program.run(), np.exp([-0.15j, 0.15j]) / np.sqrt(2), 0.05)


def test_verify_passes_a_qft():
    assert peval.specialize(qml.QFT(range(4)), epsilon=1e-3).verify()


@pytest.mark.parametrize(
    "style", [pytest.param("loop", marks=SWEEP), pytest.param("template", marks=LONG)]
)
def test_the_ising_job_takes_under_two_million_t_gates(style):
    circuit = ising_trotter.build(10, 1000, style=style)
    resources = peval.specialize(circuit, epsilon=1e-3).resources()
    assert resources.t_count < 2_000_000 and resources.error_bound <= 1e-3


def test_allocating_more_than_a_simulator_holds_warns():
    program = peval.specialize(lambda: [qml.RX(0.3, w) for w in range(20)] and None, epsilon=1e-3)
    with pytest.warns(peval.PevalWarning, match="allocates 17 wires .* num_work_wires"):
        program.mlir(for_device=True)
