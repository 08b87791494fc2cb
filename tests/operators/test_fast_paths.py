"""The fast paths give what PennyLane's own code does."""

import gc

import numpy as np
import pennylane as qml
import pytest
from pennylane.exceptions import WireError

import peval
from peval.operators import fast_construction
from peval.operators.skeletons import Walk
from peval.session import session
from tests.support import ROTATIONS, gate_counts, tape_mode


def described(op):
    return [(name, Walk(op.data, op.wires).visit(value)) for name, value in vars(op).items()]


@pytest.mark.parametrize(
    "cls", sorted(fast_construction.GATES, key=str), ids=lambda cls: cls.__name__
)
def test_copied_gate_equals_a_constructed_one(cls):
    params, wires = (-1.5,) * cls.num_params, [7, 2, 4][: cls.num_wires]
    made = cls(*params, wires=wires)
    for copy in (
        fast_construction.copied(cls, (*params, wires), {}),
        fast_construction.copied(cls, params, {"wires": qml.wires.Wires(wires)}),
    ):
        qml.assert_equal(copy, made)
        assert described(copy) == described(made)


@pytest.mark.parametrize(
    ("make", "error"),
    [
        (lambda: qml.CNOT([0, 0]), (WireError, ValueError)),
        (lambda: qml.CNOT([0]), (WireError, ValueError)),
        (lambda: qml.RX(0), (TypeError, ValueError)),
        (lambda: qml.X(0, colour=1), TypeError),
    ],
)
def test_wrong_arguments_get_pennylanes_error(make, error):
    with pytest.raises(error):
        peval.specialize(make, gate_set=ROTATIONS)


@pytest.mark.parametrize("values", [[1], [0], [1, 0]])
def test_controlled_basis_state_has_tape_modes_gates(values):
    def circuit():
        qml.ctrl(qml.BasisEmbedding(np.array([1, 0, 1]), [4, 2, 3]), range(len(values)), values)

    gate_set = {"X", "CNOT", "Toffoli"}
    ours = peval.specialize(circuit, gate_set=gate_set).tape()
    stock = tape_mode(circuit, gate_set=gate_set)
    assert gate_counts(ours) == gate_counts(stock)
    np.testing.assert_allclose(*(qml.matrix(tape, range(5)) for tape in (ours, stock)))


def test_nothing_stays_changed():
    before = gc.get_threshold(), dict(vars(qml.wires.Wires)), qml.math.allclose
    peval.specialize(lambda: qml.QFT([0, 1]), gate_set=ROTATIONS)
    assert (gc.get_threshold(), dict(vars(qml.wires.Wires)), qml.math.allclose) == before


PRODUCTS = [
    [qml.X(10), qml.Z(9), qml.Y("a"), qml.Z(1), qml.X("1")],
    [qml.X(2), qml.S(1), qml.Y(0)],
    [qml.X(2), qml.Z(1), qml.Y(2)],
    [qml.Z(3), qml.CNOT([2, 1]), qml.GlobalPhase(0.2), qml.X(0)],
]


@pytest.mark.parametrize("factors", PRODUCTS)
def test_products_have_pennylanes_answers(factors):
    def answers():
        product = qml.prod(*factors)
        return list(map(id, product._sort(factors))), product.is_verified_hermitian, hash(product)

    with session():
        patched = answers()
    assert patched == answers()


def test_declared_operators_have_pennylanes_keys():
    def reps():
        product = qml.X(0) @ qml.RZ(0.2, 1)
        ops = product, qml.ctrl(qml.adjoint(product), [2, 3], [0, 1]), qml.pow(qml.QFT([0, 1]), 2.0)
        return [qml.resource_rep(type(op), **op.resource_params) for op in ops]

    with session():
        patched = reps()
        with pytest.raises(TypeError, match="Unexpected keyword"):
            qml.resource_rep(qml.QFT, num_wires=2, size=2)
    assert patched == reps()
