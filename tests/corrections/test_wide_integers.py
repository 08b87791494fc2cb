"""Operators whose integers do not fit a float or 64 bits, against Python's integers."""

import cmath
from fractions import Fraction

import numpy as np
import pennylane as qml
import pytest

import peval

PHASES = {"PauliX", "PhaseShift", "ControlledPhaseShift", "C(PhaseShift)", "GlobalPhase"}
FLIPS = {"PauliX", "CNOT", "Toffoli", "MultiControlledX"}


def gates(make, gate_set):
    return peval.specialize(lambda: make() and None, gate_set=gate_set).tape().operations


def follow(ops, value, width):
    """The basis state and the phase that flips and phase gates give."""
    bits, angle = [value >> (width - 1 - wire) & 1 for wire in range(width)], 0.0
    for op in ops:
        is_controlled = isinstance(op, qml.ops.Controlled)
        controls = zip(op.control_wires, op.control_values, strict=True) if is_controlled else ()
        if not all(bits[wire] == wanted for wire, wanted in controls):
            continue
        if op.name == "GlobalPhase":
            angle -= op.data[0]
        elif op.data:
            angle += op.data[0] * bits[op.wires[-1]]
        else:
            bits[op.wires[-1]] ^= 1
    return int("".join(map(str, bits)), 2), cmath.exp(1j * angle)


def turn(numerator, denominator):
    return cmath.exp(2j * cmath.pi * (Fraction(numerator, denominator) % 1))


@pytest.mark.parametrize("width", [40, 56, 64, 70, 1100])
@pytest.mark.parametrize("form", ["plain", "adjoint", "controlled", "power"])
def test_phase_adder_turns_each_fourier_state(width, form):
    k, x = 2**width * 2 // 3 | 1, 2**width * 5 // 7
    factor = {"adjoint": -1, "power": 3**50}.get(form, 1)

    def make():
        op = qml.PhaseAdder(k, range(1, width + 1))
        if form == "controlled":
            return qml.ctrl(op, 0, [0])
        return {"adjoint": qml.adjoint, "power": lambda op: op**factor}.get(form, lambda op: op)(op)

    value, phase = follow(gates(make, PHASES), x, width + 1)
    assert value == x
    assert abs(phase - turn(factor * k * x, 2**width)) < 1e-10


@pytest.mark.parametrize("mod", [2**16 + 1, 2**17 - 1])
@pytest.mark.sweep
def test_modular_adder_past_the_modulus_where_angles_are_reduced(mod):
    k, x = 100_003 % mod, mod - 5

    def circuit():
        qml.BasisState(x, range(17))
        qml.Adder(k, range(17), mod, [17, 18])

    gate_set = {"PauliX", "Hadamard", "CNOT", "SWAP", "PhaseShift", "ControlledPhaseShift"}
    tape = peval.specialize(circuit, gate_set=gate_set).tape().copy(measurements=[qml.state()])
    (state,) = qml.execute([tape], qml.device("lightning.qubit", wires=19))
    assert abs(state[(x + k) % mod << 2] - 1) < 1e-11


@pytest.mark.parametrize("value", [2**53 + 1, 2**63, 2**64 - 1, np.uint64(2**63 + 5), 2**69 + 5])
@pytest.mark.parametrize("cls", [qml.BasisState, qml.BasisEmbedding])
def test_basis_state(cls, value):
    assert follow(gates(lambda: cls(value, wires=range(70)), FLIPS), 0, 70) == (int(value), 1)


def test_basis_state_still_refuses_a_number_that_does_not_fit():
    with pytest.raises(ValueError, match="Integer state must be"):
        gates(lambda: qml.BasisState(2**70, range(70)), FLIPS)


def test_sparse_state_loads_indices_on_both_sides_of_63_bits():
    indices = (2**63 + 1, 5, 2**63 + 2)

    def circuit():
        qml.SumOfSlatersPrep(np.array([0.6, 0.48, 0.64]), range(64), indices)

    gate_set = {"QROM", "StatePrep", "MultiplexerStatePreparation", *FLIPS}
    tape = peval.specialize(circuit, gate_set=gate_set, num_work_wires=None).tape()
    (rows,) = (op.data[0] for op in tape.operations if op.name == "QROM")
    assert tuple(int("".join(map(str, row)), 2) for row in rows) == indices


@pytest.mark.parametrize("dim", [3, 2**53 + 1, 2**63 + 2**62 - 5, 2**65 + 2**20, 2**66 - 1, 2**66])
def test_projector_phase_changes_sign_at_its_dimension(dim):
    ops = gates(lambda: qml.PCPhase(0.3, dim, range(66)), PHASES)
    assert len(ops) < 20
    for x in {0, dim - 2, dim - 1, dim % 2**66, (dim + 1) % 2**66, dim // 3, 2**66 - 1}:
        value, phase = follow(ops, x, 66)
        assert value == x
        assert abs(phase - cmath.exp(0.3j if x < dim else -0.3j)) < 1e-12


@pytest.mark.parametrize("geq", [True, False])
def test_comparator(geq):
    value = 2**64 + 2**53 + 1
    ops = gates(lambda: qml.IntegerComparator(value, range(67), geq), FLIPS)
    for x in (0, value - 1, value, value + 1, 2**66 - 1):
        assert follow(ops, x << 1, 67)[0] == x << 1 | ((x >= value) == geq)


@pytest.mark.parametrize("mod", [2**63 + 29, 2**70])
def test_polynomial_keeps_every_digit_of_its_coefficients(mod):
    constant, slope = 2**62 + 1, 2**63 + 3

    def make():
        return qml.OutPoly(lambda x: slope * x + constant, [[0]], range(1, 71), mod, [71, 72])

    ops = gates(make, {"QFT", "Adjoint(QFT)", "PhaseAdder", "C(PhaseAdder)"})
    adders = [getattr(op, "base", op).hyperparameters for op in ops[1:-1]]
    assert [(data["k"], data["mod"]) for data in adders] == [(constant, mod), (slope, mod)]


@pytest.mark.parametrize("mod", [2**63 + 29, 2**64, 2**70 - 35])
def test_modular_exponentiation_repeats_its_multiplier_for_each_unit(mod):
    width = (mod - 1).bit_length()

    def circuit():
        wires = range(1100, 1102 + 2 * width)
        qml.ModExp(range(exponent_bits), wires[:width], 2**62 + 3, mod, wires[width:])

    exponent_bits = 70
    counts = peval.specialize(circuit, gate_set={"C(Multiplier)"}).resources().gates
    assert counts == {"C(Multiplier)": 2**exponent_bits - 1}


@pytest.mark.parametrize("z", [2**62 + 1, 2**63, -(2**70) - 3, 2**1100 + 1])
def test_a_power_past_64_bits_is_counted(z):
    def circuit():
        qml.pow(qml.X(0) @ qml.Y(1), z)

    counts = peval.specialize(circuit, gate_set={"X", "Y"}).resources().gates
    assert counts == {"PauliX": abs(z), "PauliY": abs(z)}


def test_a_cost_of_many_gates_is_not_taken_for_a_last_resort():
    """The adjoint of an AND measures only if the gate set says so, however many there are."""

    def circuit():
        qml.pow(qml.change_op_basis(qml.TemporaryAND([0, 1, 2]), qml.Z(2)), 2**110)

    counts = peval.specialize(circuit, gate_set={"Toffoli", "X", "Z", "H", "CZ"}).resources().gates
    assert counts == {"Toffoli": 2**111, "PauliZ": 2**110}


def test_a_power_of_a_modified_gate_is_not_that_gate():
    def circuit():
        qml.pow(qml.adjoint(qml.T(0)), 3)

    assert peval.specialize(circuit, gate_set={"Adjoint(T)", "T"}).resources().gates == {
        "Adjoint(T)": 3
    }
