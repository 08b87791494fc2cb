"""Footprints: exact where the code is plain, and never wrong about what commutes."""

from itertools import combinations

import numpy as np
import pennylane as qml
import pytest

import peval
from peval.ir.footprints import Footprints
from peval.ir.nodes import Branch, Call, Gate, Loop
from tests.fuzz import matrices
from tests.support import repeat
from tests.tiers import seeds

GATES = {"CNOT", "Hadamard", "PauliX", "RZ", "RY", "RX", "T", "Adjoint(T)", "GlobalPhase"}


def footprints(circuit, *args, of=(Gate, Call, Loop, Branch), **options):
    program = peval.specialize(circuit, *args, gate_set=GATES, **options)
    (kernel,) = program._module.main.code
    found = Footprints()
    return [found.of(step) for step in kernel.block.code if isinstance(step, of)]


def test_a_shared_body_has_the_wires_of_each_call():
    def circuit():
        qml.CRY(0.3, [0, 1]), qml.CRY(0.3, [2, "a"])

    first, second = footprints(circuit)
    assert first.wires == {0: True, 1: False}
    assert second.wires == {2: True, "a": False}


def test_a_loop_touches_the_range_of_its_index():
    def circuit():
        repeat(10**9)(lambda i: qml.CNOT([0, 1 + i % 3]))()

    (loop,) = footprints(circuit)
    assert [loop.may_touch(wire) for wire in (0, 1, 3, 4, "a")] == [True, True, True, False, False]
    assert [loop.is_diagonal_on(wire) for wire in range(5)] == [True, False, False, False, True]


def test_a_branch_joins_its_arms():
    def circuit(x):
        qml.cond(x > 0, lambda: qml.CNOT([0, 1]) and None, lambda: qml.CNOT([2, 0]) and None)()

    (branch,) = footprints(circuit, 0.5)
    assert branch.wires == {0: False, 1: False, 2: True}


def test_run_time_wires_commute_only_if_they_cannot_coincide():
    def circuit(i, j):
        qml.X(i), qml.T(i + 1), qml.T(j)

    flip, beside, anywhere = footprints(circuit, 0, 1)
    assert flip.commutes_with(beside) and beside.commutes_with(anywhere)
    assert not flip.commutes_with(anywhere) and not anywhere.commutes_with(flip)


@pytest.mark.parametrize("other", [lambda i: 1.0, lambda i: i + np.uint8(255) + np.uint8(1)])
def test_a_wire_is_the_same_however_it_is_spelt(other):
    def circuit(i):
        qml.X(i), qml.T(other(i))

    flip, phase = footprints(circuit, np.uint8(1))
    assert not flip.commutes_with(phase)


@pytest.mark.parametrize(
    ("make", "commute"),
    [
        (lambda i, j: qml.prod(qml.X(i), qml.T(j)), False),
        (lambda i, j: qml.adjoint(qml.prod(qml.RX(0.5, i), qml.T(j))), False),
        (lambda i, j: qml.BasisState(np.array([1, 1]), [i, j]), True),
    ],
)
def test_a_bodys_wires_differ_unless_they_are_those_of_different_parts(make, commute):
    def circuit(i, j):
        make(i, j)

    (kernel,) = peval.specialize(circuit, 0, 1, gate_set=GATES)._module.main.code
    (call,) = kernel.block.code
    first, second = map(Footprints().of, call.body.code)
    assert first.commutes_with(second) == commute


def test_a_body_has_the_wires_that_it_closes_over_and_not_those_that_it_allocates():
    @qml.register_resources({qml.CNOT: 3}, work_wires={"zeroed": 1})
    def rule(wires):
        with qml.allocate(1, restored=True) as (work,):
            qml.CNOT([wires[0], work]), qml.CNOT([work, 7]), qml.CNOT([wires[0], work])

    (call,) = footprints(lambda: qml.S(2) and None, fixed_decomps={qml.S: rule}, num_work_wires=1)
    assert call.wires == {2: True, 7: False}


def test_a_measurement_is_diagonal_unless_it_resets_or_has_another_axis():
    def circuit():
        @qml.for_loop(3)
        def step(_):
            qml.measure(0), qml.measure(1, reset=True), qml.pauli_measure("ZX", [2, 3])

        step()

    (loop,) = footprints(circuit)
    assert loop.wires == {0: True, 1: False, 2: True, 3: False}


def on_four_wires(name, wires):
    _, angles, matrix = matrices.GATES[name]
    order = [*wires, *(wire for wire in range(4) if wire not in wires)]
    whole = np.kron(matrix(*[0.7] * angles), np.eye(2 ** (4 - len(wires)))).reshape((2,) * 8)
    axes = np.argsort(order)
    return whole.transpose(*axes, *axes + 4).reshape(16, 16)


@pytest.mark.parametrize("seed", seeds(3, 12))
def test_what_is_said_to_commute_does(seed):
    random = np.random.default_rng(seed)
    names = random.choice(["T", "RX", "CNOT", "CRZ", "CRY", "IsingZZ", "Toffoli", "SWAP"], 24)
    parts = [(n, random.permutation(3)[: matrices.GATES[n][0]].tolist()) for n in names]

    def circuit():
        for name, wires in parts:
            angles = [0.7] * matrices.GATES[name][1]
            gate = getattr(qml, name)
            repeat(2)(lambda i: gate(*angles, wires=[w + i for w in wires]))()  # noqa: B023

    wanted = [on_four_wires(n, [w + 1 for w in ws]) @ on_four_wires(n, ws) for n, ws in parts]
    loops = zip(footprints(circuit, of=Loop), wanted, strict=True)
    pairs = [(a, b) for (f, a), (g, b) in combinations(loops, 2) if f.commutes_with(g)]
    assert pairs
    for a, b in pairs:
        np.testing.assert_allclose(a @ b, b @ a, atol=1e-12)
