"""The search for routes ends, whatever the rules declare."""

import pennylane as qml
import pytest

import peval
from peval.decomposition.declared_counts import declared_counts


class Sized(qml.operation.Operation):
    resource_keys = frozenset({"size"})

    def __init__(self, size, wires):
        super().__init__(wires=wires)
        self.hyperparameters["size"] = size

    @property
    def resource_params(self):
        return {"size": self.hyperparameters["size"]}


@qml.register_resources(lambda size: {qml.X: 2})
def direct(wires, size):
    qml.X(wires)
    qml.X(wires)


def recursive(sizes):
    @qml.register_resources(lambda size: {qml.resource_rep(Sized, size=s): 1 for s in sizes(size)})
    def rule(wires, size):
        for other in sizes(size):
            Sized(other, wires)

    return rule


ENDLESS = {
    "rising": lambda size: [size + 1],
    "falling": lambda size: [size - 1],
    "branching": lambda size: [2 * size, 2 * size + 1],
}


@pytest.mark.parametrize("sizes", ENDLESS.values(), ids=ENDLESS)
def test_an_endless_family_of_operators_gives_a_warning_and_the_route_that_exists(sizes):
    options = {"gate_set": {"X"}, "alt_decomps": {Sized: [recursive(sizes), direct]}}
    with pytest.warns(peval.PevalWarning, match="search among the rules for Sized stopped"):
        program = peval.specialize(lambda: Sized(1, 0) and None, **options)
    assert program.resources().gates == {"PauliX": 2}


@pytest.mark.filterwarnings("ignore::peval.PevalWarning")
@pytest.mark.parametrize("sizes", ENDLESS.values(), ids=ENDLESS)
def test_an_endless_family_with_no_way_out_is_an_error(sizes):
    options = {"gate_set": {"X"}, "fixed_decomps": {Sized: recursive(sizes)}}
    with pytest.raises(peval.PevalError, match="keep recursing") as caught:
        peval.specialize(lambda: Sized(1, 0) and None, **options)
    assert caught.value.code == "limit"


@pytest.mark.parametrize("order", [1, 2, 4])
def test_a_trotter_product_declares_what_pennylane_says_it_does(order):
    terms = [qml.X(0), qml.Z(0) @ qml.Z(1), qml.Z(0), qml.X(0), qml.Z(1) @ qml.Z(0), qml.Y(2)]
    op = qml.TrotterProduct(qml.dot([0.5] * len(terms), terms), 1.0, n=3, order=order)
    (rule,) = qml.list_decomps(qml.TrotterProduct)
    wanted = rule.compute_resources(**op.resource_params).gate_counts
    assert declared_counts(rule, op.resource_params) == wanted
