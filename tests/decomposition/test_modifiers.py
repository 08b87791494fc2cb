"""`adjoint`, `ctrl` and `pow`, of operators and of functions, nested in any order."""

import itertools

import jax.numpy as jnp
import numpy as np
import pennylane as qml
import pytest

import peval
from tests.support import (
    ROTATIONS,
    assert_close,
    check_everywhere,
    gate_counts,
    qnode,
    repeat,
    simulate,
    spread,
    tape_mode,
    undecomposed,
)
from tests.tiers import SWEEP, one_in


def looping(x, n):
    qml.GlobalPhase(x)

    @qml.for_loop(1, n)
    def outer(i, angle):
        repeat(i)(lambda j: qml.CRY(angle + j, [j % 2, 1 - j % 2]))()
        qml.cond(i % 2 == 0, qml.T, qml.SX)(0)
        return angle / 2

    @qml.while_loop(lambda angle: angle < 1)
    def grow(angle):
        qml.PhaseShift(angle, 1)
        qml.Hadamard(1)
        return 4 * angle

    grow(outer(x))


MODIFIERS = {
    "adjoint": lambda inner, wire: qml.adjoint(inner),
    "ctrl": lambda inner, wire: qml.ctrl(inner, wire),
    "ctrl0": lambda inner, wire: qml.ctrl(inner, wire, control_values=[0]),
}


@pytest.mark.parametrize(
    "names", one_in(2, itertools.product(MODIFIERS, repeat=2), SWEEP), ids="-".join
)
def test_function_with_loops(names):
    def circuit(x, n):
        spread(4)
        function = looping
        for wire, name in enumerate(names, start=2):
            function = MODIFIERS[name](function, wire)
        function(x, n)
        return qml.state()

    check_everywhere(circuit, 4, 0.7, 4)


OF_OPERATORS = {**MODIFIERS, "pow": lambda inner, wire: qml.pow(inner, 3)}


@pytest.mark.parametrize(
    "names", one_in(3, itertools.product(OF_OPERATORS, repeat=3), SWEEP), ids="-".join
)
def test_operator(names):
    def circuit(x):
        spread(5)
        for make in (lambda: qml.IsingXY(x, [0, 1]), lambda: qml.S(0), lambda: qml.GlobalPhase(x)):
            op = make()
            for wire, name in enumerate(names, start=2):
                op = OF_OPERATORS[name](op, wire)
        return qml.state()

    tape = peval.specialize(circuit, 0.7, gate_set=ROTATIONS).tape(0.7)
    assert set(gate_counts(tape)) <= ROTATIONS
    assert_close(simulate(tape, 5), undecomposed(circuit, 5, 0.7))


@pytest.mark.parametrize("power", [0, 0.5, -1, 1.5, -0.25])
def test_powers_that_are_not_natural(power):
    def circuit():
        spread(2)
        for base in (qml.X, qml.Z, qml.S):
            qml.pow(base(0), power)
        qml.ctrl(qml.pow(qml.RX(0.3, 0), power), 1)
        return qml.state()

    tape = peval.specialize(circuit, gate_set=ROTATIONS).tape()
    assert_close(simulate(tape, 2), undecomposed(circuit, 2))


def test_run_time_control_values():
    def circuit(bits):
        spread(3)
        qml.ctrl(qml.RY(0.3, 2), [0, 1], control_values=[bits[0], bits[1]])
        return qml.state()

    program = peval.specialize(qnode(circuit, 3), jnp.array([0, 1]), gate_set=ROTATIONS)
    for bits in itertools.product([0, 1], repeat=2):
        assert_close(program.run(np.array(bits)), undecomposed(circuit, 3, bits))


@pytest.mark.parametrize("kind", ["zeroed", "borrowed"])
def test_work_wire_type_reaches_gates_inside_a_loop(kind):
    def controlled(target):
        return qml.ctrl(target, range(5), work_wires=[6, 7, 8], work_wire_type=kind)

    gate_set = {"Toffoli", "CNOT", "X"}
    once = gate_counts(tape_mode(lambda: controlled(qml.X(5)), gate_set=gate_set))
    loop = repeat(2)(lambda i: qml.X(5))
    program = peval.specialize(lambda: controlled(loop)(), gate_set=gate_set)
    assert program.resources().gates == once + once


def test_operator_with_its_own_controlled_and_adjoint_rules_uses_them():
    controlled = qml.register_resources({qml.CZ: 1}, lambda *_, wires, **__: qml.CZ(wires[:2]))
    inverse = qml.register_resources({qml.Y: 1}, lambda *_, wires, **__: qml.Y(wires[0]))

    def circuit():
        loop = repeat(3)(lambda i: qml.ISWAP([0, 1]))
        qml.ctrl(loop, 2)()
        qml.adjoint(loop)()

    rules = {"C(ISWAP)": controlled, "Adjoint(ISWAP)": inverse}
    program = peval.specialize(circuit, gate_set={"CZ", "Y"}, fixed_decomps=rules)
    assert program.resources().gates == {"CZ": 3, "PauliY": 3}


def test_adjoint_of_code_that_allocates():
    def kick():
        with qml.allocate(1, restored=True) as work:
            qml.CNOT([0, work[0]])
            qml.T(work[0])
            qml.CNOT([0, work[0]])

    def circuit():
        spread(2)
        qml.ctrl(qml.adjoint(repeat(3)(lambda i: kick())), 1)()
        return qml.expval(qml.X(0))

    def plain():
        spread(2)
        qml.CPhase(-3 * np.pi / 4, [1, 0])
        return qml.expval(qml.X(0))

    decomposed = peval.decompose(qnode(circuit, 2), gate_set=ROTATIONS)
    assert_close(peval.specialize(decomposed).run(), undecomposed(plain, 2))
    assert_close(qml.qjit(decomposed, capture=True)(), undecomposed(plain, 2))


def squarings(n):
    repeat(3)(lambda i: qml.ctrl(qml.pow(qml.T(3), 2**i), i))()
    repeat(3)(lambda i: qml.ctrl(qml.pow(qml.RX(0.3, 3) @ qml.S(3), 2**i), i))()


POWERS = {
    "of the loop index": squarings,
    "of a choice": lambda n: qml.pow(qml.S(0), jnp.where(n > 0, 1, 2)),
    "equal to the angle": lambda n: qml.RX(0.5, 0) ** 0.5,
    "run-time": lambda n: qml.pow(qml.ISWAP([0, 1]), n),
    "run-time, controlled": lambda n: qml.ctrl(qml.adjoint(qml.pow(qml.SX(0), n)), 1, [0]),
    "run-time, of a rotation": lambda n: qml.pow(qml.RY(0.4, 0), n / 4),
    "negative": lambda n: qml.pow(qml.QFT([0, 1]), -3),
    "high": lambda n: qml.ctrl(qml.pow(qml.CRY(0.1, [0, 1]) @ qml.T(1), 40), 2),
    "root of a square": lambda n: qml.pow(qml.pow(qml.Z(0), 2), 0.5),
    "root past a turn": lambda n: qml.ctrl(qml.pow(qml.RX(8.0, 0), 0.5), 1),
    "root of a product": lambda n: qml.pow(qml.RX(0.3, 0) @ qml.T(0), 0.25),
}


@pytest.mark.parametrize("name", POWERS)
def test_power(name):
    def circuit(n):
        spread(4)
        POWERS[name](n)
        return qml.state()

    program = peval.specialize(qnode(circuit, 4), 3, gate_set=ROTATIONS)
    for n in (3, 0, -1):
        assert_close(program.run(n), undecomposed(circuit, 4, n), 1e-7)


def test_powers_of_the_loop_index_have_tape_modes_gates():
    ours = peval.specialize(squarings, 0, gate_set=ROTATIONS).resources().gates
    assert sum(ours.values()) <= len(tape_mode(squarings, 0, gate_set=ROTATIONS).operations)


def test_high_powers_are_loops():
    def walk():
        return qml.Qubitization(qml.dot([0.3, -0.5], [qml.X(0) @ qml.Z(1), qml.Y(1)]), [2])

    def cnots(circuit):
        return peval.specialize(circuit, gate_set=ROTATIONS).resources().gates["CNOT"]

    assert cnots(lambda: qml.pow(walk(), 2**30)) == 2**30 * cnots(walk)
    one = cnots(lambda: qml.ctrl(walk(), 3))
    assert cnots(lambda: qml.ControlledSequence(walk(), range(3, 23))) == (2**20 - 1) * one
    estimation = cnots(lambda: qml.QuantumPhaseEstimation(walk(), estimation_wires=range(3, 23)))
    assert estimation == (2**20 - 1) * one + cnots(lambda: qml.adjoint(qml.QFT(range(20))))


@pytest.mark.parametrize(
    "make", one_in(2, [qml.X, lambda wire: qml.IsingXY(0.3, [wire, 20])], SWEEP)
)
def test_many_controls_take_no_more_gates_than_in_tape_mode(make):
    def circuit():
        qml.ctrl(make(0), range(1, 14))

    gate_set = ROTATIONS | {"Toffoli", "X", "H"}
    ours = peval.specialize(circuit, gate_set=gate_set).resources().gates
    assert sum(ours.values()) <= len(tape_mode(circuit, gate_set=gate_set).operations)
