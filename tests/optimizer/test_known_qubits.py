"""Known qubits drop and free the gates that they control."""

import numpy as np
import pennylane as qml
import pytest

import peval
from tests import support
from tests.optimizer.oracle import WITH_RZ, optimized, unitary, without_phase, written


def from_zero(circuit, wires, *args, **options):
    """The optimised program's resources, once it gives the right state with its phase."""
    device = support.qnode(lambda *a: (circuit(*a), qml.state())[1], wires)
    program = optimized(device, *args, qubits_initially_zero=True, **options)
    found, wanted = unitary(program.tape(*args), wires), written(circuit, wires, *args)
    support.assert_close(found[:, 0], wanted[:, 0])
    return program.resources()


def test_a_control_at_zero_drops_its_gate():
    def circuit():
        qml.H(1)
        qml.Toffoli([0, 1, 2])

    assert from_zero(circuit, 3).gates == {"Hadamard": 1}


def test_a_control_at_one_frees_its_gate():
    def circuit(x):
        qml.X(0)
        qml.H(1)
        qml.Toffoli([0, 1, 2])
        qml.CRZ(x, [0, 1])

    assert from_zero(circuit, 3, 0.3).gates == {"PauliX": 1, "Hadamard": 1, "CNOT": 1, "RZ": 1}


def test_a_phase_on_a_known_wire_becomes_global():
    def circuit(x):
        qml.X(0)
        qml.T(0)
        qml.RZ(x, 1)
        qml.IsingZZ(0.4, [0, 1])

    assert from_zero(circuit, 2, 0.3).gates == {"PauliX": 1, "GlobalPhase": 1}


def test_the_wires_of_a_qnode_are_not_known_unless_it_is_said():
    def circuit():
        qml.Toffoli([0, 1, 2])
        return qml.state()

    assert optimized(support.qnode(circuit, 3)).resources().t_count == 7


@pytest.mark.parametrize("steps", [0, 1, 3])
def test_a_loop_and_a_branch_keep_only_what_holds_on_every_path(steps):
    def circuit(x, steps):
        qml.H(3)
        support.repeat(steps)(lambda i: (qml.Toffoli([0, 3, 2]), qml.X(1)))()
        qml.cond(x > 0, qml.X)(2)
        qml.ControlledPhaseShift(0.3, [1, 3])
        qml.ControlledPhaseShift(0.5, [2, 3])

    for x in (-1.0, 1.0):
        assert from_zero(circuit, 4, x, steps).t_count == 0


def test_a_wire_that_is_chosen_at_run_time_hides_all_that_it_may_be():
    def circuit(wire):
        qml.H(3)
        qml.X(wire % 2)
        for control in range(3):
            qml.CRZ(0.3, [control, 3])

    for wire in (0, 1):
        assert from_zero(circuit, 4, wire, gate_set={"CRZ", "PauliX", "Hadamard"}).gates["CRZ"] == 2


@pytest.mark.parametrize(("state", "toffolis"), [("zero", 0), ("any", 2)])
def test_an_allocated_wire_is_known_if_it_is_asked_for_at_zero(state, toffolis):
    def circuit():
        with qml.allocate(1, state=state, restored=True) as (wire,):
            qml.Toffoli([wire, 0, 1])
            qml.H(1)
            qml.Toffoli([wire, 0, 1])

    assert optimized(circuit, gate_set=support.TOFFOLI).resources().toffoli_count == toffolis


def test_a_wire_is_known_after_a_reset():
    def circuit():
        qml.H(0)
        qml.measure(0, reset=True)
        qml.Toffoli([0, 1, 2])

    assert optimized(circuit).resources().t_count == 0


ADDERS = {
    "Adder": (lambda x, y, work: qml.Adder(11, y), lambda a, b: b + 11),
    "Adder modulo N": (
        lambda x, y, work: qml.Adder(11, y, 13, work[:2]),
        lambda a, b: (b + 11) % 13,
    ),
    "SemiAdder": (lambda x, y, work: qml.SemiAdder(x, y, work), lambda a, b: a + b),
}


@pytest.mark.parametrize("work_wires", [0, None])
@pytest.mark.parametrize("bits", [4, 64])
@pytest.mark.parametrize("name", ADDERS)
def test_an_adder_on_a_basis_state_is_only_flips(name, bits, work_wires):
    (adder, result), a, b = ADDERS[name], 2**bits - 3, 9

    def digits(*numbers):
        return [int(digit) for number in numbers for digit in f"{number % 2**bits:0{bits}b}"]

    def circuit():
        qml.BasisState(np.array(digits(a, b)), range(2 * bits))
        adder(range(bits), range(bits, 2 * bits), range(2 * bits, 3 * bits - 1))
        return qml.sample()

    device = support.qnode(circuit, 3 * bits, "null.qubit", shots=1)
    program = optimized(device, qubits_initially_zero=True, num_work_wires=work_wires)
    assert set(without_phase(program.resources())) == {"PauliX"}
    flipped = [op.wires[0] for op in program.tape().operations if op.name == "PauliX"]
    found = [flipped.count(wire) % 2 for wire in range(3 * bits)]
    assert found == digits(a, result(a, b), 0)


def _flip_and_toffoli():
    qml.X(0)
    qml.Toffoli([0, 1, 2])


def test_a_quantum_function_may_follow_other_gates_so_it_warns_and_assumes_nothing():
    inner = peval.decompose(
        _flip_and_toffoli, gate_set=WITH_RZ, optimize=True, qubits_initially_zero=True
    )

    def circuit():
        qml.X(1)
        inner()
        return qml.probs([2])

    with pytest.warns(peval.PevalWarning, match="Put peval.decompose on the QNode"):
        support.assert_close(support.qnode(circuit, 3)(), np.array([0, 1]))
    support.assert_close(peval.specialize(support.qnode(circuit, 3)).run(), np.array([0, 1]))


def test_it_warns_without_optimize():
    with pytest.warns(peval.PevalWarning, match="optimize=True"):
        peval.specialize(_flip_and_toffoli, gate_set=WITH_RZ, qubits_initially_zero=True)
