"""`Program.verify` compares each rule with what its operator means, and not with another rule."""

import numpy as np
import pennylane as qml
import pytest
from scipy.linalg import expm

import peval
from peval.transforms import run_on_block
from tests.catalogue import CASES
from tests.support import ROTATIONS, qnode

GATES = ROTATIONS | {"Hadamard", "PauliX", "Toffoli", "PhaseShift"}
XX = np.fliplr(np.eye(4))


def rule_of(function):
    return qml.register_resources({qml.CNOT: 1}, exact=False)(function)


def verified(make, *args, optimize=False, **rules):
    def circuit(*args):
        make(*args)

    options = {"gate_set": GATES, "fixed_decomps": rules, "optimize": optimize}
    return peval.specialize(circuit, *args, **options).verify(*args)


def drops_the_weight(*params, wires, **_):
    qml.PauliRot(2 * 0.8, "XZ", wires)


def drops_the_identity(*params, wires, **_):
    qml.RZ(2 * 0.9 * 0.4, wires)


def keeps_the_outer_parts(*params, wires, base, **_):
    after, middle, before = base.operands
    qml.apply(before)
    qml.adjoint(middle)
    qml.apply(after)


def controls_only_the_middle(*params, wires, base, **_):
    after, middle, before = base.operands
    qml.apply(before)
    qml.ctrl(middle, wires[0])
    qml.apply(after)


def rounds_away(*params, **_):
    pass


def loses_the_last_row(data, control_wires, target_wires, **_):
    qml.MultiControlledX([*control_wires, *target_wires], [0, 0])


def adds_without_the_modulus(input_registers, output_wires, work_wires, **_):
    for place, wire in enumerate(reversed(input_registers[0])):
        qml.ctrl(qml.Adder(2**place, output_wires, 5, work_wires), wire)
    qml.Adder(4, output_wires)


def swaps_the_wrong_way(wires, **_):
    qml.SWAP(wires[1:])
    qml.SWAP(wires[:2])


def first_order_reversed(*params, wires, **_):
    qml.RX(-2 * 0.5, wires)
    qml.RZ(-2 * 0.5, wires)


def prepares_the_conjugate(state, wires, **_):
    qml.MottonenStatePreparation(np.conj(state), wires)


def uneven(wire):
    return qml.change_op_basis(qml.H(wire), qml.RX(0.4, wire), qml.S(wire))


FAULTS = {
    drops_the_weight: (
        "Evolution",
        lambda: qml.evolve(qml.Hamiltonian([0.5], [qml.X(0) @ qml.Z(1)]), 0.8),
    ),
    drops_the_identity: (
        "ApproxTimeEvolution",
        lambda: qml.ApproxTimeEvolution(qml.Hamiltonian([0.7, 0.4], [qml.I(0), qml.Z(0)]), 0.9, 1),
    ),
    keeps_the_outer_parts: ("Adjoint(ChangeOpBasis)", lambda: qml.adjoint(uneven(0))),
    controls_only_the_middle: ("C(ChangeOpBasis)", lambda: qml.ctrl(uneven(1), 0)),
    rounds_away: (
        "QubitUnitary",
        lambda: qml.QubitUnitary(np.diag([1, 1, 1, np.exp(1j * np.pi / 4096)]), [0, 1]),
    ),
    loses_the_last_row: ("QROM", lambda: qml.QROM([[1], [0], [1]], [0, 1], [2], [3, 4, 5])),
    adds_without_the_modulus: (
        "OutPoly",
        lambda: qml.OutPoly(lambda v: v + 4, [[0, 1]], [2, 3, 4], 5, [5, 6]),
    ),
    swaps_the_wrong_way: ("Permute", lambda: qml.Permute([1, 2, 0], [0, 1, 2])),
    first_order_reversed: ("TrotterProduct", lambda: qml.TrotterProduct(qml.X(0) + qml.Z(0), 0.5)),
    prepares_the_conjugate: ("StatePrep", lambda: qml.StatePrep(np.array([0.6, 0.8j]), 0)),
}


@pytest.mark.parametrize("wrong", FAULTS, ids=lambda rule: rule.__name__)
def test_a_rule_that_is_not_its_operator_is_named(wrong):
    name, make = FAULTS[wrong]
    verification = verified(make, **{name: rule_of(wrong)})
    assert verification.failed and verification.fault.rule == wrong.__name__, verification


def test_a_fault_that_the_decomposition_shares_is_found(monkeypatch):
    def adds_two(k, x_wires, **_):
        return [qml.X(x_wires[0])]

    monkeypatch.setattr(qml.Adder, "compute_decomposition", staticmethod(adds_two))
    assert verified(lambda: qml.Adder(1, [0, 1]), Adder=rule_of(adds_two)).fault.rule == "adds_two"


def test_a_rule_that_is_wrong_only_on_states_never_reached_is_named():
    verification = verified(lambda: qml.CRZ(0.3, [0, 1]), CRZ=rule_of(rounds_away))
    assert verification.failed and verification.whole
    assert verification.fault.rule == "rounds_away"
    assert verification.difference > verification.allowed


@pytest.mark.parametrize("optimize", [False, True])
@pytest.mark.parametrize("args", [(), (0.3,)], ids=["known", "run time"])
def test_a_wrong_phase_is_named_even_after_a_measurement(optimize, args):
    def as_rotation(angle, wires, **_):
        qml.RZ(angle, wires)
        qml.GlobalPhase(angle / 2)

    def circuit(angle=0.3):
        qml.U1(angle, 0)
        qml.measure(0)

    fault = verified(circuit, *args, optimize=optimize, U1=rule_of(as_rotation)).fault
    assert fault.rule == "as_rotation"


def test_a_rule_in_an_arm_that_is_not_taken_is_checked():
    def circuit(flag, state):
        qml.H(1)
        qml.cond(flag, qml.StatePrep)(state, 0)

    def conjugate(state, wires, **_):
        qml.MottonenStatePreparation(state.conj(), wires)

    args = False, np.array([0.6, 0.8j])
    assert verified(circuit, *args)
    assert verified(circuit, *args, StatePrep=rule_of(conjugate)).fault.rule == "conjugate"


def test_a_whole_that_passes_is_no_pass_if_a_rule_cannot_be_checked():
    def circuit(flag):
        qml.H(0)
        qml.cond(flag, Undefined)(0)

    class Undefined(qml.operation.Operation):
        num_wires = 1

    verification = verified(circuit, False, Undefined=rule_of(rounds_away))
    assert verification.whole and not verification.passed and not verification.failed
    assert "neither a matrix nor a decomposition" in verification.unchecked[0]


def test_a_rule_may_do_anything_outside_the_documented_domain():
    def by_table(x_wires, **_):  # It adds 1 modulo 3, and gives 3 a sign.
        qml.QubitUnitary(np.eye(4)[[2, 0, 1, 3]] * [1, 1, 1, -1], x_wires)

    def circuit():
        qml.Adder(1, [0, 1], 3, [2, 3])

    assert verified(circuit, Adder=rule_of(by_table))
    assert verified(lambda: qml.Adder(1, [0, 1]), Adder=rule_of(by_table)).failed


@pytest.mark.parametrize("is_undone", [False, True])
def test_a_table_may_leave_its_work_wires_dirty_if_it_says_so(is_undone):
    def littering(data, control_wires, target_wires, work_wires, **_):
        qml.CNOT([*control_wires, *target_wires])
        qml.CNOT([*control_wires, *work_wires])

    def table(clean):
        qml.H(0)
        qml.QROM([[0], [1]], [0], [1], [2], clean=clean)
        if is_undone:
            qml.adjoint(qml.QROM([[0], [1]], [0], [1], [2], clean=clean))

    assert verified(lambda: table(False), QROM=rule_of(littering))
    assert verified(lambda: table(True), QROM=rule_of(littering)).failed


def test_a_matrix_is_allowed_the_digits_that_it_lacks():
    def exact(matrix, wires, **_):
        qml.IsingXX(-0.6, wires)

    def circuit():
        qml.QubitUnitary(np.round(expm(0.3j * XX), 5), [0, 1])

    verification = verified(circuit, QubitUnitary=rule_of(exact))
    assert verification and 1e-7 < verification.difference < verification.allowed < 1e-4


@pytest.mark.parametrize("is_qnode", [False, True], ids=["function", "QNode"])
def test_a_transform_that_changes_the_phase_is_named(is_qnode, monkeypatch):
    def layer():
        qml.H(0)
        qml.RX(0.3, 0)
        return qml.state() if is_qnode else None

    fused = qml.transforms.single_qubit_fusion(qnode(layer, 1) if is_qnode else layer)
    circuit = peval.decompose(fused, gate_set=GATES)
    verification = peval.specialize(circuit).verify()
    assert verification and "global phase" not in verification.summary

    def with_a_stray_phase(tape):
        phase = [qml.GlobalPhase(0.1)] if tape.operations else []
        return [tape.copy(operations=tape.operations + phase)], None

    monkeypatch.setattr(run_on_block, "own_version", lambda _: with_a_stray_phase)
    program = peval.specialize(circuit)
    monkeypatch.undo()
    assert program.verify().fault.rule == "single_qubit_fusion"


def test_a_rule_that_a_transform_has_inlined_is_checked():
    inner = peval.decompose(
        lambda: qml.CRZ(0.3, [0, 1]) and qml.H(0) and None,
        gate_set=GATES,
        fixed_decomps={qml.CRZ: rule_of(rounds_away)},
    )
    program = peval.specialize(qml.transforms.cancel_inverses(inner), gate_set=GATES)
    assert program.verify().fault.rule == "rounds_away"


def test_control_flow_and_allocation_inside_an_operator_have_their_meaning():
    def turns(count):
        with qml.allocate(1, restored=True) as (work,):
            qml.CNOT([0, work])
            qml.CRZ(0.1 * count, [work, 1])
            qml.CNOT([0, work])

    @qml.templates.Subroutine
    def routine(angle, wires):
        qml.for_loop(3)(lambda i: qml.CRZ(angle * i, wires) and None)()

    def circuit(count):
        qml.H(0)
        qml.adjoint(turns)(count)
        routine(0.3, [0, 1])
        qml.adjoint(routine.operator(0.2, wires=[1, 0]))

    verification = verified(circuit, 3)
    assert verification and verification.whole, verification
    assert verified(circuit, 3, CRZ=rule_of(rounds_away)).fault.rule == "rounds_away"


def test_a_controlled_modular_adder_is_checked_in_its_own_basis():
    assert verified(lambda: qml.ctrl(qml.Multiplier(2, [0, 1], 3, [2, 3, 4, 5]), 6))


def test_a_very_high_power_is_checked_at_once():
    assert verified(lambda: qml.pow(qml.T(0), 2**70 + 3))
    assert verified(lambda: qml.pow(qml.Adder(3, range(3)), 2**70 + 3))


def test_a_root_of_minus_one_is_no_false_alarm():
    assert verified(lambda: qml.pow(qml.PhaseShift(-np.pi, 0), 0.5))
    assert verified(lambda: qml.pow(qml.RZ(2 * np.pi, 0), 0.5))
    assert verified(lambda: qml.pow(qml.adjoint(qml.Z(0)), 0.5))


MODIFIERS = {
    "plain": lambda op: op,
    "controlled adjoint": lambda op: qml.ctrl(qml.adjoint(op), "control", False),
}


def variants():
    for name in CASES:
        yield pytest.param(name, "plain")
        yield pytest.param(name, "controlled adjoint", marks=pytest.mark.sweep)


@pytest.mark.parametrize(("name", "modifier"), list(variants()))
def test_no_operator_gives_a_false_alarm(name, modifier):
    case = CASES[name]

    def circuit():
        MODIFIERS[modifier](case.make(*case.params))

    program = peval.specialize(circuit, gate_set=GATES, num_work_wires=case.allocates)
    verification = program.verify()
    assert verification, verification
