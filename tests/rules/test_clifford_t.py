"""`clifford_t` against the rotation's matrix, in 60 digits where float64 is not enough."""

import math
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import cloudpickle
import jax.numpy as jnp
import mpmath
import numpy as np
import pennylane as qml
import pytest

import peval
from peval.core.errors import Code
from peval.rules import _synthesis, clifford_t
from tests.support import CLIFFORD_T, gate_counts, tape_mode

HST = {"Hadamard", "S", "T", "GlobalPhase"}


def options(epsilon, gate_set=HST):
    return {"gate_set": gate_set, "fixed_decomps": {qml.RZ: clifford_t(epsilon)}}


def gates(angle, epsilon):
    return qml.tape.make_qscript(clifford_t(epsilon))(angle, wires=[0])


def distance(tape, angle):
    with mpmath.workdps(60):
        matrices = {
            "Hadamard": mpmath.matrix([[1, 1], [1, -1]]) / mpmath.sqrt(2),
            "S": mpmath.diag([1, 1j]),
            "T": mpmath.diag([1, mpmath.expjpi(0.25)]),
        }
        product = mpmath.eye(2)
        for op in tape.operations:
            factor = mpmath.expj(-float(op.data[0])) if op.data else matrices[op.name]
            product = factor * product
        wanted = mpmath.diag([mpmath.expj(-angle / 2), mpmath.expj(angle / 2)])
        return np.linalg.norm(np.array((product - wanted).tolist(), complex), 2)


def test_random_angles_meet_epsilon_with_few_t_gates():
    counts = []
    for angle in np.random.default_rng(0).uniform(-4 * np.pi, 4 * np.pi, 25):
        tape = gates(angle, 1e-10)
        assert distance(tape, angle) <= 1e-10
        counts.append(gate_counts(tape)["T"])
    assert np.mean(counts) <= 102


@pytest.mark.parametrize("epsilon", [0.99, 0.3, 1e-3, 1e-9, 1e-15])
@pytest.mark.parametrize("angle", [0.3, -5.9, 1e-8, np.pi / 4 + 3e-9, np.pi / 8, 1e10, -1e300])
def test_awkward_angles_meet_epsilon(angle, epsilon):
    assert distance(gates(angle, epsilon), angle) <= epsilon


@pytest.mark.parametrize("k", [*range(-9, 18), 1001])
def test_multiples_of_a_quarter_pi_are_exact(k):
    angle = k * np.pi / 4
    program = peval.specialize(lambda: qml.RZ(angle, 0), **options(1e-3))
    counts = gate_counts(program.tape())
    assert (counts["T"], counts["Hadamard"]) == (k % 2, 0)
    assert distance(program.tape(), angle) < 1e-13
    assert program.resources().error_bound == 0


@pytest.mark.parametrize("gate_set", [HST | {"CNOT"}, CLIFFORD_T], ids=["least", "full"])
@pytest.mark.parametrize(
    "make",
    [
        lambda: qml.RX(0.4, 1),
        lambda: qml.RY(-2.2, 0),
        lambda: qml.PhaseShift(7.0, 1),
        lambda: qml.Rot(0.1, 0.2, 0.3, 0),
        lambda: qml.adjoint(qml.RZ(0.4, 0)),
        lambda: qml.ctrl(qml.RZ(0.4, 0), 1, 0),
        lambda: qml.IsingXX(0.9, [0, 1]),
        lambda: qml.ControlledPhaseShift(0.9, [0, 1]),
    ],
)
def test_other_rotations_stay_within_the_error_bound(make, gate_set):
    program = peval.specialize(make, **options(1e-4, gate_set))
    tape = program.tape()
    assert set(gate_counts(tape)) <= gate_set
    actual = np.linalg.norm(qml.matrix(tape, [0, 1]) - qml.matrix(make(), [0, 1]), 2)
    assert 0 < actual <= program.resources().error_bound <= 3e-4


def test_tape_mode_gives_the_same_gates():
    def circuit():
        qml.RZ(0.3, "a")
        qml.RZ(qml.numpy.array(-1.7), "b")

    ours = peval.specialize(circuit, **options(1e-10)).tape()
    theirs = tape_mode(circuit, **options(1e-10))
    assert [(op.name, op.data) for op in ours] == [(op.name, op.data) for op in theirs]
    assert gate_counts(ours)["T"] > 180


def test_each_distinct_angle_is_synthesised_once():
    angles = jnp.array([0.25, 0.5, 0.25, 0.75, 0.5, 0.25])

    def circuit():
        qml.for_loop(6)(lambda i: qml.RZ(angles[i], i % 2))()

    _synthesis.synthesize.cache_clear()
    program = peval.specialize(circuit, **options(1e-5))
    assert _synthesis.synthesize.cache_info().misses == 3
    wanted = sum(gate_counts(gates(float(angle), 1e-5))["T"] for angle in angles)
    assert program.resources().t_count == wanted


def test_gates_do_not_depend_on_order_thread_or_process():
    angles = [0.1 * k for k in range(1, 9)]
    script = (
        "import pickle, sys, pennylane as qml\n"
        "rule = pickle.load(sys.stdin.buffer)\n"
        f"for angle in {angles[::-1]}:\n"
        "    print(qml.tape.make_qscript(rule)(angle, wires=[0]).operations)"
    )
    pickled = cloudpickle.dumps(clifford_t(1e-10))
    child = subprocess.run([sys.executable, "-c", script], input=pickled, capture_output=True)
    _synthesis.synthesize.cache_clear()
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(_synthesis.synthesize, angles, [1e-10] * len(angles)))
    wanted = [str(gates(angle, 1e-10).operations) for angle in angles[::-1]]
    assert child.stdout.decode().splitlines() == wanted, child.stderr


def test_rule_closes_over_plain_data():
    cells = clifford_t(np.float32(0.5))._impl.__closure__
    assert [(type(cell.cell_contents), cell.cell_contents) for cell in cells] == [(float, 0.5)]


def test_a_circuit_that_misses_epsilon_is_refused(monkeypatch):
    real = _synthesis.gridsynth_gates
    monkeypatch.setattr(_synthesis, "gridsynth_gates", lambda a, e, **k: real(a, 100 * e, **k))
    with pytest.raises(peval.PevalError, match=r"missed epsilon=1e-06 for RZ\(0.4321\)"):
        gates(0.4321, 1e-6)


@pytest.mark.parametrize("epsilon", [0, -1e-3, 1, True, 1e-16, math.nan, math.inf, "1e-3", None])
def test_bad_epsilon_is_refused(epsilon):
    with pytest.raises(peval.PevalError, match="epsilon is") as caught:
        clifford_t(epsilon)
    assert caught.value.code is Code.BAD_OPTION


@pytest.mark.parametrize(
    ("angle", "message"),
    [(math.nan, "not a finite"), (math.inf, "not a finite"), (np.ones(2), "batch of angles")],
)
def test_bad_angle_is_refused(angle, message):
    with pytest.raises(peval.PevalError, match=message):
        peval.specialize(lambda: qml.RZ(angle, 0), **options(1e-3))


@pytest.mark.parametrize("gate", [qml.RZ, qml.RX])
def test_run_time_angle_error_names_the_argument(gate):
    def circuit(fixed, theta):
        gate(fixed, 0)
        gate(2 * theta + fixed, 0)

    with pytest.raises(peval.PevalError, match=r"It comes from the argument.*theta") as caught:
        peval.specialize(circuit, 0.1, 0.2, static_argnums=0, **options(1e-3))
    assert caught.value.code is Code.NEEDS_VALUE
    assert caught.value.site == (__file__, circuit.__code__.co_firstlineno + 2)
