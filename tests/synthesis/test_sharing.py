"""Equal angles share their synthesis, and a fan of phases is one addition."""

import math

import numpy as np
import pennylane as qml
import pytest

import peval
from tests import support
from tests.fuzz import matrices
from tests.support import repeat
from tests.synthesis.oracle import EXACT, MEASURED, Start, checked, final_state

WITH_ANDS = support.CLIFFORD_T | {"TemporaryAND", "Adjoint(TemporaryAND)", "SWAP"}


def layer(count, angle=0.3):
    def circuit():
        for wire in range(count):
            qml.RX(angle, wire)

    return circuit


def counted(circuit, **options):
    return peval.specialize(circuit, **options).resources()


@pytest.mark.parametrize("count", [3, 7, 15, 100])
def test_a_layer_takes_a_rotation_for_each_bit_of_its_weight(count):
    resources = counted(layer(count), **EXACT)
    assert resources.rotation_count == count.bit_length()
    assert resources.t_count <= 4 * (count - count.bit_count())
    assert resources.qubits <= 2 * count - count.bit_count()


def ring():
    for wire in range(5):
        qml.IsingZZ(0.3, [wire, (wire + 1) % 5])
    qml.IsingZZ(-0.3, [0, 2])
    qml.RZ(0.3, 4)


def mixed_axes():
    for pair in ([0, 1], [2, 3]):
        for gate in (qml.IsingXX, qml.IsingYY, qml.IsingZZ):
            gate(0.3, pair)
    qml.RY(np.pi / 2 - 0.3, 4)


def by_index():
    repeat(7)(lambda i: qml.RY(0.3, i))()


def wire_by_wire():
    for wire in range(3):
        qml.RY(0.3, wire)
        qml.RZ(0.5, wire)
        qml.RY(0.7, wire)


def behind_other_gates():
    for wire in range(7):
        qml.T(wire)
        qml.RX(0.3, wire)


@pytest.mark.parametrize(
    ("circuit", "wires", "rotations"),
    [
        (ring, 5, 3),
        (mixed_axes, 5, 3),
        (by_index, 7, 3),
        (wire_by_wire, 3, 6),
        (behind_other_gates, 7, 3),
    ],
)
def test_rotations_are_found_however_they_are_written(circuit, wires, rotations):
    assert checked(circuit, wires, **EXACT).rotation_count <= rotations


def test_rotations_that_do_not_commute_stay_apart():
    def circuit():
        for gate in (qml.RX, qml.RZ) * 3:
            gate(0.3, 0)

    resources = checked(circuit, 1, **EXACT)
    assert (resources.rotation_count, resources.qubits) == (6, 1)


@pytest.mark.parametrize("n", [0, 1, 2, 3])
def test_a_wire_that_is_picked_at_run_time_may_be_any_other(n):
    def circuit(n):
        for wire in range(3):
            qml.RZ(0.3, wire)
        qml.Hadamard(n % 4)
        qml.RZ(0.3, 3)
        qml.RZ(0.3, (n + 1) % 4)

    checked(circuit, 4, n, **EXACT)


def test_the_wires_that_are_allowed_set_the_size_of_a_batch():
    options = [EXACT | {"num_work_wires": wires} for wires in (0, 1, 4, 11)]
    found = [counted(layer(15), **each) for each in options]
    assert [resources.qubits for resources in found] == [15, 16, 19, 26]
    assert [resources.rotation_count for resources in found] == [15, 10, 7, 4]
    assert counted(layer(15), **EXACT, minimize_work_wires=True).qubits == 15


@pytest.mark.parametrize("gate_set", [support.ROTATIONS, dict.fromkeys(MEASURED, 5) | {"RZ": 6}])
def test_it_is_not_done_where_an_and_is_dearer_than_a_rotation(gate_set):
    assert counted(layer(7), **EXACT | {"gate_set": gate_set}).qubits == 7


def test_a_rotation_counts_the_same_under_any_name():
    def circuit():
        layer(14)()
        qml.PhaseShift(0.3, 14)

    assert counted(circuit, epsilon=1e-4).t_count < 4 * 11 + 4 * 55


def test_without_epsilon_the_default_gate_set_keeps_its_rotations():
    assert counted(layer(16), optimize=True, num_work_wires=None).gates == {"RX": 16}


def test_without_epsilon_a_circuit_can_still_be_differentiated_and_run_without_qjit():
    def circuit(x):
        qml.RY(x, 0)
        layer(4)()
        return qml.expval(qml.Z(0))

    options = {"gate_set": support.ROTATIONS | {"H", "S", "T"}, "optimize": True}
    node = peval.decompose(support.qnode(circuit, 4), num_work_wires=2, **options)
    assert node(0.4) == pytest.approx(np.cos(0.4) * np.cos(0.3))
    assert qml.qjit(lambda x: qml.grad(node)(x), capture=True)(0.4) == pytest.approx(
        -np.sin(0.4) * np.cos(0.3)
    )
    assert "could share their synthesis" in str(peval.specialize(node, 0.4).explain())


def test_a_layer_that_is_too_wide_to_unroll_has_a_note():
    program = peval.specialize(by_index, epsilon=1e-3, limits=peval.Limits(inline=4))
    assert any("kept a layer of rotations rolled" in note for note in program.explain().notes)


def test_it_serves_the_users_own_synthesis():
    rules = {qml.RZ: peval.rules.clifford_t(1e-6)}
    resources = checked(layer(7), 7, **EXACT | {"gate_set": MEASURED}, fixed_decomps=rules)
    assert resources.t_count < 4 * 4 + 3 * 65


def test_in_a_loop_a_catalyst_leaves_one_rotation_for_each_layer():
    def circuit(steps):
        def step(_):
            layer(4)()
            for wire in range(4):
                qml.RZ(0.5, wire)

        return lambda: repeat(steps)(step)()

    assert "RotationCatalyst" not in checked(circuit(2), 4, epsilon=1e-3).sources
    assert "RotationCatalyst" in checked(circuit(16), 4, epsilon=1e-3).sources
    each_layer = counted(circuit(10**9), epsilon=1e-3).t_count / (2 * 10**9)
    assert each_layer < 4 * 4 + 3 * math.log2(2e12) + 6


def qft(count, is_adjoint=False):
    return lambda: ((qml.adjoint(qml.QFT) if is_adjoint else qml.QFT)(range(count)), None)[1]


def by_hand(count):
    def circuit():
        for target in range(count):
            qml.Hadamard(target)
            for control in range(target + 1, count):
                qml.ControlledPhaseShift(np.pi / 2 ** (control - target), [control, target])

    return circuit


@pytest.mark.parametrize("is_adjoint", [False, True])
@pytest.mark.parametrize("count", [1, 2, 3, 6])
def test_a_qft_is_the_fourier_matrix(count, is_adjoint):
    program = peval.specialize(qft(count, is_adjoint), epsilon=1e-5)
    matrix = matrices.fourier(count)
    wanted = (matrix.conj().T if is_adjoint else matrix) @ Start(range(count)).start()
    bound = program.resources().error_bound
    assert np.linalg.norm(final_state(program.tape(), count) - wanted) <= bound + 1e-9 <= 1e-5


@pytest.mark.parametrize("circuit", [qft(24), by_hand(24)])
def test_a_fan_takes_about_one_and_for_each_phase(circuit):
    resources, bits = counted(circuit, epsilon=1e-3), 17
    assert resources.error_bound <= 1e-3
    assert resources.t_count < 4 * 24 * 12 + 2 * bits * 50


def test_a_gradient_reaches_the_calls_that_stay_shared():
    def circuit():
        for _ in range(3):
            qml.QFT(range(5))
            qml.T(0)

    limits = peval.Limits(inline=0)
    shared = peval.specialize(circuit, epsilon=1e-4, limits=limits)
    wanted = Start(range(5)).start()
    for _ in range(3):
        wanted = (
            np.kron(np.diag([1, np.exp(1j * np.pi / 4)]), np.eye(16)) @ matrices.fourier(5) @ wanted
        )
    assert np.linalg.norm(final_state(shared.tape(), 5) - wanted) <= 1e-4
    assert shared.resources().t_count < counted(circuit, epsilon=1e-4, num_work_wires=0).t_count / 2


def test_a_wide_qft_drops_what_is_too_small_to_make():
    resources = counted(qft(80), epsilon=1e-3, limits=peval.Limits(inline=0))
    assert resources.error_bound <= 1e-3
    assert resources.t_count < 4 * 80 * 20 + 2 * 20 * 60


class TestTheUsersGradient:
    @staticmethod
    def rule(start, bits, op=qml.RZ):
        angle, gradient = range(start, start + bits), range(start + bits, start + 2 * bits)
        work = range(gradient.stop, gradient.stop + bits - 1)
        return gradient, {op: peval.rules.phase_gradient(angle, gradient, work, op=op)}

    @pytest.mark.parametrize("op", [qml.RZ, qml.PhaseShift])
    def test_a_qft_takes_one_adder_for_each_wire(self, op):
        _, rules = self.rule(16, 12, op)
        resources = counted(qft(16), gate_set=WITH_ANDS, optimize=True, fixed_decomps=rules)
        assert resources.toffoli_equivalents < 16 * 12

    @pytest.mark.parametrize("gate_set", [WITH_ANDS, support.TOFFOLI, MEASURED])
    def test_the_result_is_right_and_the_registers_are_restored(self, gate_set):
        gradient, rules = self.rule(4, 5)
        options = {"gate_set": gate_set, "fixed_decomps": rules}
        program = peval.specialize(by_hand(4), optimize=True, **options)
        prepare = qml.tape.make_qscript(peval.rules.prepare_phase_gradient)(gradient).operations
        clear = [qml.adjoint(op) for op in reversed(prepare)]
        whole = qml.tape.QuantumScript([*prepare, *program.tape().operations, *clear])
        support.assert_close(
            final_state(whole, 4), final_state(qml.tape.make_qscript(by_hand(4))(), 4)
        )
        ours, plain = program.resources(), counted(by_hand(4), **options)
        assert (
            ours.t_count + 4 * ours.toffoli_equivalents
            < plain.t_count + 4 * plain.toffoli_equivalents
        )
