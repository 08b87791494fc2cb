"""`Program.verify` checks reversible circuits of any width against their integer meaning."""

import random

import numpy as np
import pennylane as qml
import pytest

import peval
from tests.support import ROTATIONS, TOFFOLI

ANDS = TOFFOLI | {"TemporaryAND", "Adjoint(TemporaryAND)"}
CLIFFORD_T = {"Hadamard", "S", "T", "Adjoint(S)", "Adjoint(T)", "CNOT", "CZ", "PauliX"}
MODIFIERS = {
    "plain": lambda op: op,
    "adjoint": qml.adjoint,
    "controlled": lambda op: qml.ctrl(op, "control"),
}


def semi_adder(width):
    return qml.SemiAdder(range(width), range(width, 2 * width), range(2 * width, 3 * width - 1))


def constant_adder(width):
    return qml.Adder(random.Random(width).getrandbits(width) | 1, range(width))


def ripple(k, bits, carries, skipped=None, uncomputes=True):
    """Add k to the bits, least significant first. The carry into bit i + 1 is on carries[i]."""

    def carry(i, gate):
        bit = k >> i & 1
        if i == 0:
            if bit:
                qml.CNOT([bits[0], carries[0]])
        elif i != skipped:
            gate(qml.TemporaryAND([bits[i], carries[i - 1], carries[i]], (1 - bit, 1 - bit)))

    def complement(i):
        if i and k >> i & 1:
            qml.X(carries[i])

    for i in range(len(bits) - 1):
        carry(i, lambda op: op)
        complement(i)
    for i in reversed(range(len(bits))):
        if i < len(bits) - 1 and (uncomputes or i != 1):
            complement(i)
            carry(i, qml.adjoint)
        if i:
            qml.CNOT([carries[i - 1], bits[i]])
        if k >> i & 1:
            qml.X(bits[i])


def ripple_rule(width, order=-1, carries=None, **slips):
    resources = {qml.TemporaryAND: width, qml.CNOT: width, qml.X: width}
    resources[qml.decomposition.adjoint_resource_rep(qml.TemporaryAND)] = width
    work = {} if carries else {"work_wires": {"zeroed": width - 1}}

    @qml.register_resources(resources, exact=False, **work)
    def my_adder(k, x_wires, **_):
        bits = list(x_wires)[::order]
        if carries:
            ripple(k, bits, carries, **slips)
            return
        with qml.allocate(width - 1, state="zero", restored=True) as allocated:
            ripple(k, bits, list(allocated), **slips)

    return my_adder


def verified(circuit, gate_set=ANDS, **rules):
    options = {"gate_set": gate_set, "fixed_decomps": rules, "num_work_wires": None}
    return peval.specialize(circuit, **options).verify()


def widths(modifiers):
    for modifier in modifiers:
        yield pytest.param(70, modifier)
        yield pytest.param(2048, modifier, marks=() if modifier == "plain" else pytest.mark.sweep)


@pytest.mark.parametrize(("width", "modifier"), list(widths(MODIFIERS)))
def test_pennylanes_adder_passes(width, modifier):
    verification = verified(lambda: MODIFIERS[modifier](semi_adder(width)) and None)
    assert verification and "sampled basis states" in verification.summary, verification


@pytest.mark.parametrize(("width", "modifier"), list(widths(MODIFIERS)))
@pytest.mark.parametrize("order", [-1, 1], ids=["right", "reversed"])
def test_a_users_adder_passes_unless_its_bits_are_reversed(width, modifier, order):
    def circuit():
        MODIFIERS[modifier](constant_adder(width))

    verification = verified(circuit, Adder=ripple_rule(width, order))
    if order == -1:
        assert verification, verification
    else:
        assert verification.failed and "my_adder" in verification.fault.rule, verification


@pytest.mark.parametrize("slip", [{}, {"skipped": 61}, {"uncomputes": False}], ids=str)
@pytest.mark.parametrize("carries", [None, range(100, 169)], ids=["allocated", "closed over"])
def test_a_lost_carry_and_a_dirty_work_wire_fail(slip, carries):
    def circuit():
        qml.Adder(1, range(70))  # Only one input in 2**62 carries that far.

    verification = verified(circuit, Adder=ripple_rule(70, carries=carries, **slip))
    assert verification.failed == bool(slip) != bool(verification), verification


def measured_uncomputation(fixes_phase):
    @qml.register_resources({qml.Hadamard: 1, qml.CZ: 1}, exact=False)
    def by_measurement(wires, base, **_):
        zeros = [w for w, v in zip(wires, base.hyperparameters["control_values"]) if not v]  # noqa: B905
        qml.Hadamard(wires[2])
        outcome = qml.measure(wires[2], reset=True)
        for wire in zeros:
            qml.X(wire)
        if fixes_phase:
            qml.cond(outcome, qml.CZ)(wires[:2])
        for wire in zeros:
            qml.X(wire)

    return {"Adjoint(TemporaryAND)": by_measurement}


@pytest.mark.parametrize("width", [70, pytest.param(2048, marks=pytest.mark.sweep)])
@pytest.mark.parametrize("fixes_phase", [True, False])
def test_ands_are_checked_where_they_are_lowered(width, fixes_phase):
    rules = measured_uncomputation(fixes_phase)
    verification = verified(lambda: semi_adder(width) and None, CLIFFORD_T, **rules)
    assert bool(verification) == fixes_phase, verification
    assert fixes_phase or verification.fault.rule == "by_measurement"


def ladder_rule(uncompute):
    @qml.register_resources({qml.TemporaryAND: 1, qml.CNOT: 1}, exact=False)
    def ladder(wires, work_wires, **_):
        above = [wires[0], *work_wires]
        rungs = [[above[i], wires[i + 1], above[i + 1]] for i in range(len(wires) - 2)]
        for rung in rungs:
            qml.TemporaryAND(rung)
        qml.CNOT([rungs[-1][2], wires[-1]])
        for rung in reversed(rungs):
            uncompute(rung)

    return ladder


def measured(rung, fixes_phase=True):
    qml.Hadamard(rung[2])
    outcome = qml.measure(rung[2], reset=True)
    if fixes_phase or rung[2] != 117:
        qml.cond(outcome, qml.CZ)(rung[:2])


@pytest.mark.parametrize(
    ("uncompute", "is_right"),
    [
        (lambda rung: qml.adjoint(qml.TemporaryAND(rung)), True),
        (qml.TemporaryAND, False),  # As a Toffoli it would be right.
        (measured, True),
        (lambda rung: measured(rung, fixes_phase=False), False),
    ],
    ids=["adjoint", "AND again", "measured", "one phase not fixed"],
)
@pytest.mark.parametrize("gate_set", [ANDS | CLIFFORD_T, CLIFFORD_T], ids=["kept", "lowered"])
def test_a_ladder_of_ands_must_be_uncomputed(uncompute, is_right, gate_set):
    def circuit():
        qml.MultiControlledX(range(41), work_wires=range(100, 139), work_wire_type="zeroed")

    verification = verified(circuit, gate_set, MultiControlledX=ladder_rule(uncompute))
    assert bool(verification) == is_right, verification
    assert is_right or verification.fault.rule == "ladder"


def test_each_of_many_controls_matters():
    @qml.register_resources({qml.Toffoli: 1}, exact=False)
    def forgetful(wires, work_wires, **_):
        ladder_rule(qml.Toffoli)(wires=[*wires[:150], *wires[151:]], work_wires=work_wires)

    def circuit():
        qml.MultiControlledX(range(300), work_wires=range(300, 600), work_wire_type="zeroed")

    assert verified(circuit, MultiControlledX=forgetful).fault.rule == "forgetful"


@pytest.mark.parametrize("is_exact", [True, False])
def test_a_wide_diagonal_circuit_keeps_its_small_digits(is_exact):
    @qml.register_resources({qml.PhaseShift: 56})
    def turns(k, x_wires, **_):
        for j, wire in enumerate(x_wires):
            qml.PhaseShift(2 * np.pi * ((k % 2 ** (j + 1) if is_exact else k) / 2 ** (j + 1)), wire)

    def circuit():
        qml.PhaseAdder(2**56 * 2 // 3 | 1, range(56))

    verification = verified(circuit, {"PhaseShift"}, PhaseAdder=turns)
    assert bool(verification) == is_exact, verification
    assert is_exact or verification.fault.rule == "turns"


WIDE = {
    "Adder": lambda: qml.Adder(12345, range(24)),
    "modular Adder": lambda: qml.Adder(12345, range(23), 1_000_003, [23, 24]),
    "IntegerComparator": lambda: qml.IntegerComparator(
        0x2B5A5, wires=range(19), work_wires=range(19, 40)
    ),
    "QROM": lambda: qml.QROM(
        np.random.default_rng(0).integers(2, size=(13, 20)), range(4), range(4, 24), range(24, 27)
    ),
    "OutMultiplier": lambda: qml.OutMultiplier(range(8), range(8, 16), range(16, 26)),
    "Permute": lambda: qml.Permute([(7 * i + 3) % 30 for i in range(30)], range(30)),
    "GroverOperator": lambda: qml.GroverOperator(range(14), range(14, 26)),
    "QFT": lambda: qml.QFT(range(30)),
    "BasicEntanglerLayers": lambda: qml.BasicEntanglerLayers(np.full((2, 30), 0.3), range(30)),
    "PauliRot": lambda: qml.PauliRot(0.3, "ZI" * 15, range(30)),
}


@pytest.mark.parametrize("name", WIDE)
def test_wide_templates_pass(name):
    def circuit():
        WIDE[name]()

    verification = verified(circuit, TOFFOLI | ROTATIONS | {"Hadamard"})
    assert verification, verification


def test_a_wide_program_that_gives_an_adder_a_dirty_work_wire_fails():
    def circuit():
        qml.X(70)
        semi_adder(30)

    verification = verified(circuit)
    assert verification.failed and verification.fault is None, verification
    assert "work wires" in verification.summary
