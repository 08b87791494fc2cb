"""Gates cancel and merge within a block and across calls, and keep their matrix and its phase."""

import numpy as np
import pennylane as qml
import pytest
from scipy.linalg import expm

import peval
from benchmarks.optimizer_circuits import circuit_of, pyzx_t_count, random_gates
from tests import support
from tests.fuzz import matrices
from tests.optimizer.oracle import WITH_RZ, checked, optimized, unitary, without_phase
from tests.tiers import seeds

REVERSIBLE = {"Toffoli", "CNOT", "PauliX", "T", "Hadamard", "TemporaryAND", "Adjoint(TemporaryAND)"}


def test_toffolis_cancel_through_gates_that_commute_with_them():
    def circuit():
        qml.Toffoli([0, 1, 2])
        qml.T(0)
        qml.CNOT([3, 2])
        qml.CNOT([1, 3])
        qml.Toffoli([1, 0, 2])

    assert without_phase(checked(circuit, 4, gate_set=REVERSIBLE)) == {"CNOT": 2, "T": 1}
    assert checked(circuit, 4).t_count == 1


@pytest.mark.parametrize("between", [lambda: qml.H(0), lambda: qml.X(1), lambda: qml.CNOT([2, 3])])
def test_toffolis_stay_if_a_gate_between_them_does_not_commute(between):
    def circuit():
        qml.Toffoli([0, 1, 2])
        between()
        qml.Toffoli([0, 1, 2])

    assert checked(circuit, 4, gate_set=REVERSIBLE).toffoli_count == 2


def test_an_and_that_is_computed_again_is_kept_instead():
    def circuit():
        for target in (3, 4):
            qml.TemporaryAND([0, 1, 2])
            qml.CNOT([2, target])
            qml.adjoint(qml.TemporaryAND([0, 1, 2]))

    found = optimized(circuit, gate_set=REVERSIBLE).resources()
    assert without_phase(found) == {"TemporaryAND": 1, "Adjoint(TemporaryAND)": 1, "CNOT": 2}


def test_an_operator_cancels_with_its_adjoint_before_it_is_opened():
    def circuit(x):
        qml.DoubleExcitation(x, range(4))
        qml.H(4)
        qml.adjoint(qml.DoubleExcitation(x, range(4)))

    assert checked(circuit, 5, 0.3).gates == {"Hadamard": 1}


@pytest.mark.parametrize("static", [(), (0,)])
def test_rotations_about_one_axis_merge_through_clifford_gates(static):
    def circuit(x):
        qml.IsingZZ(x, [0, 1])
        qml.H(0)
        qml.SWAP([1, 2])
        qml.S(0)
        qml.PauliRot(0.2, "YZ", [0, 2])

    program = optimized(circuit, 0.4, static_argnums=static)
    tape = program.tape(*[0.4][len(static) :])
    support.assert_close(unitary(tape, 3), unitary(qml.tape.make_qscript(circuit)(0.4), 3))
    assert program.resources().rotation_count == 1


def test_run_time_angles_that_add_up_to_a_special_one_leave_no_rotation():
    def circuit(x):
        qml.RZ(2 * x, 0)
        qml.CNOT([0, 1])
        qml.PhaseShift(np.pi / 4 - x, 0)
        qml.RZ(-x, 0)

    assert without_phase(checked(circuit, 2, 0.9)) == {"CNOT": 1, "T": 1}


def test_controlled_rotations_merge_while_whole():
    def circuit(x):
        qml.CRX(x, [0, 1])
        qml.T(0)
        qml.CRX(0.2, [0, 1])

    assert without_phase(checked(circuit, 2, 0.9, gate_set={"CRX", "T"})) == {"CRX": 1, "T": 1}


def test_angles_are_added_before_they_are_synthesised():
    def circuit():
        qml.RZ(0.1, 0)
        qml.CNOT([0, 1])
        qml.RZ(0.2, 0)

    options = {"fixed_decomps": {qml.RZ: peval.rules.clifford_t(1e-6)}}
    program = optimized(circuit, gate_set=support.CLIFFORD_T, **options)
    found, wanted = program.resources(), unitary(qml.tape.make_qscript(circuit)(), 2)
    assert found.t_count < 70
    distance = np.linalg.norm(unitary(program.tape(), 2) - wanted, 2)
    assert distance - 1e-12 <= found.error_bound <= 1e-6


def test_angles_are_added_before_they_go_into_a_phase_gradient():
    rule = peval.rules.phase_gradient(range(2, 6), range(6, 10), range(10, 13))

    def circuit(*angles):
        peval.rules.prepare_phase_gradient(range(6, 10))
        qml.H(0)
        for angle in angles:
            qml.RZ(angle, 0)
            qml.CNOT([0, 1])
        return qml.state()

    options = {"gate_set": support.TOFFOLI | {"PhaseShift"}, "fixed_decomps": {qml.RZ: rule}}
    two, one = (
        optimized(support.qnode(circuit, 13), *angles, **options)
        for angles in [(np.pi / 8, np.pi / 4), (np.pi / 8,)]
    )
    assert two.resources().toffoli_count == one.resources().toffoli_count > 0
    wanted = support.undecomposed(circuit, 13, np.pi / 8, np.pi / 4)
    support.assert_close(support.simulate(two.tape(np.pi / 8, np.pi / 4), 13), wanted)


def test_gates_stay_apart_if_a_rule_makes_their_sum_dearer():
    @qml.register_resources({qml.CNOT: 2, qml.RZ: 1}, exact=False)
    def unless_tiny(angle, wires):
        if abs(angle) > 1e-3:
            qml.CNOT(wires)
            qml.RZ(angle, wires[1])
            qml.CNOT(wires)

    def circuit():
        for _ in range(2):
            qml.IsingZZ(6e-4, [0, 1])
            qml.RZ(0.3, 2)

    found = optimized(circuit, fixed_decomps={qml.IsingZZ: unless_tiny}).resources()
    assert found.gates == {"RZ": 1}


def test_many_run_time_angles_and_t_gates_become_one_rotation():
    def circuit(angles):
        for k in range(len(angles)):
            qml.RZ(angles[k], 0)
            qml.T(0)
            qml.CNOT([0, 1])

    assert checked(circuit, 2, np.linspace(0, 1, 9)).rotation_count == 1


def _shortest_words(letters):
    """For each one-qubit Clifford gate up to its phase, the length of its shortest word."""
    lengths, last, length = {_key(np.eye(2)): 0}, [np.eye(2)], 0
    while last:
        length += 1
        products = [letter @ matrix for matrix in last for letter in letters]
        last = [m for m in products if lengths.setdefault(_key(m), length) == length]
    return lengths


def _key(matrix):
    return tuple(np.kron(matrix, matrix.conj()).round(6).ravel())


@pytest.mark.parametrize("seed", seeds(6, 30))
def test_a_run_of_one_qubit_cliffords_takes_its_shortest_form(seed):
    gate_set = ["Hadamard", "S", "PauliX", "PauliZ"]
    names = np.random.default_rng(seed).choice([*gate_set, "SX", "PauliY"], 9)
    circuit = circuit_of([(str(name), [0]) for name in names])
    lengths = _shortest_words([matrices.GATES[name][2]() for name in gate_set])
    shortest = lengths[_key(unitary(qml.tape.make_qscript(circuit)(), 1))]
    assert sum(without_phase(checked(circuit, 1, gate_set=gate_set)).values()) == shortest


def test_a_rotation_of_the_gate_set_is_not_rebuilt_from_others():
    program = optimized(
        lambda: qml.TrotterProduct(qml.X(0) + qml.Y(0), 1.0, n=3, order=2),
        gate_set=support.ROTATIONS,
    )
    half = expm(1j / 6 * matrices.X)
    step = half @ expm(1j / 3 * matrices.Y) @ half
    support.assert_close(unitary(program.tape(), 1), np.linalg.matrix_power(step, 3))
    assert without_phase(program.resources()) == {"RX": 4, "RY": 3}


def test_gates_on_wires_that_may_coincide_do_not_merge():
    def circuit(wire):
        qml.T(0)
        qml.H(wire % 2)
        qml.T(0)
        qml.T(2)
        qml.H(wire % 2)
        qml.T(2)

    assert [checked(circuit, 3, wire).t_count for wire in (0, 1)] == [2, 2]


def test_gates_on_one_run_time_wire_merge():
    def circuit(a, b):
        qml.T(a)
        qml.S(b)
        qml.T(a)

    assert [checked(circuit, 2, *wires).t_count for wires in [(0, 0), (0, 1)]] == [0, 0]


@pytest.mark.parametrize(("reset", "t_count"), [(False, 0), (True, 2)])
def test_a_phase_crosses_a_measurement_but_not_a_reset(reset, t_count):
    def circuit():
        qml.H(0)
        qml.T(0)
        qml.measure(0, reset=reset)
        qml.cond(qml.measure(1), qml.X)(2)
        if reset:
            qml.H(0)
        qml.T(0)

    assert optimized(circuit).resources().t_count == t_count


@pytest.mark.parametrize("seed", seeds(4, 24, 200))
def test_random_circuits_take_no_more_t_gates_than_pyzx_leaves(seed):
    pytest.importorskip("pyzx")
    wires = 4 + seed % 4
    gates = random_gates(seed, wires, 20 * wires)
    found = checked(circuit_of(gates), wires, gate_set=support.CLIFFORD_T)
    assert found.t_count <= 1.03 * pyzx_t_count(gates, wires)


@pytest.mark.parametrize("seed", seeds(4, 20, 100))
def test_the_result_is_no_dearer_by_any_weights(seed):
    rng = np.random.default_rng(seed)
    weights = {name: int(rng.choice([1, 2, 10, 100])) for name in sorted(WITH_RZ)}
    circuit = circuit_of(random_gates(seed, 4, 30))
    plain = peval.specialize(circuit, gate_set=weights).resources()
    costs = [
        sum(weights[name] * count for name, count in found.gates.items())
        for found in (checked(circuit, 4, gate_set=weights), plain)
    ]
    assert costs[0] <= costs[1]
