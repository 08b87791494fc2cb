"""Gates merge across the steps of a loop and across branches, with nothing unrolled."""

import numpy as np
import pennylane as qml
import pytest
from scipy.linalg import expm

from benchmarks.optimizer_circuits import STEPS
from tests import support
from tests.fuzz import matrices
from tests.optimizer.oracle import WITH_RZ, checked, optimized, unitary, written


def _t_gates(tape):
    return sum(op.name in ("T", "Adjoint(T)") for op in tape.operations)


@pytest.mark.parametrize("name", STEPS)
def test_a_billion_steps_stay_rolled_and_within_their_bounds(name):
    step, steps = STEPS[name], 10**9
    program = optimized(lambda x: step.loop(x, steps), 0.7)
    found = program.resources()
    assert found.rotation_count == step.rotations(steps)
    assert found.t_count <= step.t_gates(steps)
    assert len(str(program.jaxpr)) < 50_000


@pytest.mark.parametrize("steps", [0, 1, 2, 5])
@pytest.mark.parametrize("name", STEPS)
def test_a_known_number_of_steps_is_right(name, steps):
    for x in (0.7, -0.4):
        found = checked(lambda x: STEPS[name].loop(x, steps), 4, x)
        assert found.rotation_count <= STEPS[name].rotations(steps)
        assert found.t_count <= STEPS[name].t_gates(steps)


@pytest.mark.parametrize("name", STEPS)
def test_a_run_time_number_of_steps_is_right(name):
    step = STEPS[name]
    program = optimized(step.loop, 0.7, 3)
    for x, steps in [(0.7, -2), (0.7, 0), (0.7, 1), (-0.4, 1), (-0.4, 2), (0.7, 7)]:
        tape = program.tape(x, steps)
        support.assert_close(unitary(tape, 4), written(step.loop, 4, x, steps))
        assert support.gate_counts(tape)["RZ"] <= step.rotations(max(steps, 0))
        assert _t_gates(tape) <= step.t_gates(max(steps, 0))


@pytest.mark.parametrize("name", STEPS)
def test_catalyst_runs_the_loops_for_any_number_of_steps(name):
    def circuit(x, steps):
        support.spread(4)
        STEPS[name].loop(x, steps)
        return qml.state()

    compiled = support.compiled(circuit, 4, gate_set=WITH_RZ, optimize=True)
    for steps in (0, 1, 4):
        support.assert_close(compiled(0.7, steps), written(circuit, 4, 0.7, steps)[:, 0])


@pytest.mark.parametrize("bounds", [(3, 11, 2), (9, 0, -3), (4, 4, 1)])
def test_a_rotated_loop_keeps_its_index_and_its_carry(bounds):
    def circuit(x, stop):
        @qml.for_loop(bounds[0], stop, bounds[2])
        def loop(i, angle):
            qml.RX(angle, 0)
            qml.CRZ(0.1 * i, [0, 1])
            qml.RX(x * i, 0)
            return angle + 0.3

        qml.RY(loop(x), 1)

    checked(circuit, 2, 0.7, bounds[1], gate_set=support.ROTATIONS)
    checked(lambda x: circuit(x, bounds[1]), 2, 0.7, gate_set=support.ROTATIONS)


def test_a_hoisted_angle_keeps_its_accuracy_over_many_steps():
    steps = 2**40 + 3

    def circuit():
        support.repeat(steps)(lambda i: qml.RZ(np.pi / 8, 0))()

    tape = optimized(circuit).tape()
    support.assert_close(unitary(tape, 1), matrices.rotation("Z", 3 * np.pi / 8), 1e-12)


@pytest.mark.parametrize("gate_set", [WITH_RZ, {"T", "CNOT", "Hadamard"}])
def test_a_t_gate_that_is_hoisted_from_a_run_time_loop_takes_the_bits_of_the_count(gate_set):
    def circuit(steps):
        support.repeat(steps)(lambda i: (qml.T(0), qml.CNOT([0, 1]), qml.H(1)))()

    program = optimized(circuit, 3, gate_set=gate_set)
    for steps in range(-1, 11):
        tape = program.tape(steps)
        support.assert_close(unitary(tape, 2), written(circuit, 2, steps))
        assert _t_gates(tape) == max(steps, 0) % (2 if "S" in gate_set else 8)
        assert program.resources().t_count.subs("steps", steps) == _t_gates(tape)


def test_a_rotation_crosses_a_loop_that_keeps_its_parity():
    def circuit(x, steps):
        qml.IsingZZ(x, [0, 1])
        support.repeat(steps)(lambda i: qml.SWAP([0, 1]))()
        qml.IsingZZ(-x, [0, 1])

    assert [checked(circuit, 2, 0.3, steps).rotation_count for steps in (0, 3)] == [0, 0]


def test_a_rotation_does_not_cross_a_branch_that_may_flip_its_wire():
    def circuit(x):
        qml.T(0)
        qml.cond(x > 0, qml.X)(0)
        qml.T(0)

    assert [checked(circuit, 1, x).t_count for x in (-1.0, 1.0)] == [2, 2]


COUNTERS = {
    "up": (lambda i, n: i < n, 0, 1),
    "up to and with the end": (lambda i, n: i <= 2 * n - 1, 1, 2),
    "down": (lambda i, n: 4 - n < i, 4, -1),
}


@pytest.mark.parametrize("counter", COUNTERS)
def test_a_while_loop_that_counts_is_rotated_too(counter):
    goes_on, first, change = COUNTERS[counter]

    def circuit(x, steps):
        @qml.while_loop(lambda i, angle: goes_on(i, steps))
        def loop(i, angle):
            STEPS["half steps"].gates(angle, i)
            return i + change, angle + 0.1 * i

        last, angle = loop(first, x)
        qml.RZ(angle * last, 0)

    for steps in (0, 1, 4):
        found = checked(circuit, 3, 0.7, steps)
        assert found.rotation_count.subs("steps", steps) == 2 * steps + 1 + (steps > 0)


def _layers(x, steps):
    fields = support.repeat(4)(lambda wire: qml.RX(x, wire))
    bonds = support.repeat(3)(lambda wire: qml.IsingZZ(0.3, [wire, wire + 1]))
    support.repeat(steps)(lambda i: (fields(), bonds(), fields()))()


def test_layers_that_are_loops_over_wires_merge_and_the_steps_stay_rolled():
    assert checked(lambda x: _layers(x, 3), 4, 0.7).rotation_count == 7 * 3 + 4
    checked(_layers, 4, 0.7, 2)
    assert optimized(lambda x: _layers(x, 10**9), 0.7).resources().rotation_count == 7 * 10**9 + 4


def test_a_layer_cancels_with_its_adjoint():
    layer = support.repeat(5)(lambda wire: qml.Toffoli([wire, wire + 1, wire + 2]))
    assert checked(lambda: (layer(), qml.adjoint(lambda: layer())()), 7).gates == {}


def test_an_unrolled_layer_hands_its_carry_on():
    def circuit(x):
        @qml.for_loop(3)
        def layer(wire, angle):
            qml.RZ(angle, wire)
            return 2 * angle

        qml.RX(layer(layer(x)), 0)

    assert checked(circuit, 3, 0.3).rotation_count == 4


def test_a_layer_stays_rolled_if_unrolling_saves_nothing():
    layer = support.repeat(50)(lambda wire: qml.RZ(0.3, wire))
    assert str(optimized(lambda: (layer(), qml.T(60), qml.T(60))).jaxpr).count("name=RZ") == 1


def test_a_rotation_crosses_a_while_loop():
    def circuit(x):
        @qml.while_loop(lambda y: y < 3)
        def loop(y):
            qml.CNOT([0, 1])
            qml.H(1)
            return y + 1

        qml.T(0)
        loop(x)
        qml.T(0)

    assert checked(circuit, 2, 0.5).t_count == 0


def _trotter(time, steps):
    terms = [0.5 * qml.X(0), 0.3 * qml.Z(0) @ qml.Z(1), 0.2 * qml.Y(1)]
    qml.TrotterProduct(qml.sum(*terms), time, n=steps, order=2)


@pytest.mark.parametrize("steps", [1, 2, 5])
def test_a_second_order_trotter_product_merges_its_half_steps(steps):
    factors = [(0.5, "XI"), (0.3, "ZZ"), (0.2, "IY")]
    a, b, c = (expm(0.45j / steps * weight * matrices.pauli(word)) for weight, word in factors)
    program = optimized(lambda time: _trotter(time, steps), 0.9)
    wanted = np.linalg.matrix_power(a @ b @ c @ c @ b @ a, steps)
    support.assert_close(unitary(program.tape(0.9), 2), wanted)
    assert program.resources().rotation_count == 4 * steps + 1


def test_a_long_trotter_product_merges_its_half_steps_too():
    found = optimized(lambda: _trotter(1e6, 10**9)).resources()
    assert found.rotation_count == 4 * 10**9 + 1
