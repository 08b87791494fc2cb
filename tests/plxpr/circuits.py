"""Circuits of an angle and an integer, which between them have every kind of equation."""

from functools import partial

import jax.numpy as jnp
import numpy as np
import pennylane as qml

from tests.support import spread

WIRES = 4
ARGS = (0.4, 3)
CIRCUITS = {}


def circuit(gates):
    def measured(x, n):
        spread(WIRES)
        gates(x, n)
        return qml.probs(wires=range(WIRES)), qml.expval(qml.X(0) @ qml.Y(1) + 0.5 * qml.Y(2))

    CIRCUITS[gates.__name__] = measured


@circuit
def arithmetic(x, n):
    qml.CRZ(jnp.sin(x) * n, [0, 1])
    qml.PhaseShift(jnp.array([0.5, x])[0], n - 1)


@circuit
def carries(x, n):
    @qml.for_loop(n)
    def step(i, angle, fixed):
        qml.CRY(angle * fixed, [i, i + 1])
        return angle + x, fixed

    angle, fixed = step(0.1, 2.0)
    qml.RX(angle + fixed, 0)


@circuit
def nested_loops(x, n):
    table = jnp.array([0.3, 0.0, 1.1])

    @qml.for_loop(3, 0, -1)
    def outer(i):
        @qml.for_loop(i)
        def inner(j):
            qml.IsingXX(table[j] * x, [j, i])

        inner()

    outer()


@circuit
def while_loop(x, n):
    @qml.while_loop(lambda k, _: k < n)
    def step(k, angle):
        qml.CRX(angle, [k, 3])
        return k + 1, angle / 2

    qml.RY(step(0, x)[1], 1)


@circuit
def branches(x, n):
    def turn(gate, factor):
        gate(x * factor, [0, 1])
        return x * factor

    elifs = [(n > 4, partial(turn, qml.CRY, 2.0)), (n > 2, partial(turn, qml.CRZ, 3.0))]
    angle = qml.cond(x > 1, partial(turn, qml.CRX, 1.0), partial(turn, qml.IsingZZ, 4.0), elifs)()
    qml.RX(angle, 2)


@circuit
def branch_of_operators(x, n):
    qml.cond(x > 0, qml.RX, qml.RY)(0.7, 0)
    qml.cond(n > 5, qml.T)(1)
    qml.CNOT([0, 1])


@circuit
def modifiers(x, n):
    def part(angle):
        qml.RX(angle, 1)

        @qml.for_loop(1, n)
        def link(i):
            qml.CRZ(angle * i, [i, i + 1])

        link()

    qml.adjoint(part)(x)
    qml.ctrl(qml.adjoint(part), 0, control_values=[0])(2 * x)
    qml.ctrl(qml.X(2), [0, 1])
    qml.adjoint(qml.ctrl(qml.RY(x, 3), 2))


@circuit
def subroutines(x, n):
    @qml.capture.subroutine
    def layer(angle, wire):
        qml.CRX(angle, [wire, wire + 1])
        return angle * 2

    qml.RZ(layer(x, 0) + layer(x, 0) + layer(0.2, n - 1), 0)


@circuit
def measurements(x, n):
    qml.CNOT([0, 3])
    outcome = qml.measure(3, postselect=1)
    qml.cond(outcome == 1, partial(qml.CRX, x))([0, 1])


@circuit
def allocation(x, n):
    with qml.allocate(1, restored=True) as spare:
        qml.Toffoli([0, 1, spare[0]])
        qml.CRY(x, [spare[0], 2])
        qml.Toffoli([0, 1, spare[0]])


def _compute():
    @qml.for_loop(1, 3)
    def link(i):
        qml.CNOT([i, i + 1])

    qml.Hadamard(1)
    link()


@circuit
def controlled_basis_changes(x, n):
    def inner():
        qml.change_op_basis(partial(qml.S, 3), partial(qml.RX, x, 3))

    def twice():
        qml.change_op_basis(_compute, partial(qml.RZ, x, 3))
        qml.change_op_basis(_compute, inner)

    qml.ctrl(twice, 0)()


@circuit
def templates(x, n):
    hamiltonian = 0.5 * qml.X(0) + 0.3 * (qml.Z(0) @ qml.Z(1)) + 0.2 * qml.Y(1)
    qml.TrotterProduct(hamiltonian, x, n=2, order=2)
    qml.QubitUnitary(np.array([[0, 1j], [1j, 0]]), 2)
    qml.QFT(wires=[1, 2, 3])


NOT_FOR_STOCK = {"templates", "modifiers", "controlled_basis_changes"}
"""Stock Catalyst cannot run these until they are decomposed."""
