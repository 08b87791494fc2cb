"""`partial_eval` folds inside PennyLane's equations, and keeps each gate that can run."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pennylane as qml
import pytest
from jax.extend.core import Literal

import peval
from tests.plxpr.circuits import ARGS, CIRCUITS, NOT_FOR_STOCK, WIRES
from tests.plxpr.helpers import as_function, captured, equations, names, operator_names, run_stock
from tests.plxpr.test_input import DERIVATIVES, tilted, tilted_value
from tests.support import assert_close, qnode, repeat, undecomposed
from tests.tiers import SWEEP, one_in


def split(positions):
    rest = [arg for position, arg in enumerate(ARGS) if position not in positions]
    return {position: ARGS[position] for position in positions}, rest


def angles(plxpr, name):
    """The first operand of each such gate, or `None` for one that is not a literal."""
    atoms = [eqn.invars[0] for eqn in equations(plxpr) if eqn.primitive.name == name]
    return [float(atom.val) if type(atom) is Literal else None for atom in atoms]


@pytest.mark.parametrize("positions", [(), (0,), (1,), (0, 1)])
@pytest.mark.parametrize("name", CIRCUITS)
def test_the_same_gates_run_in_the_same_order(name, positions):
    plxpr, (known, rest) = captured(qnode(CIRCUITS[name], WIRES), *ARGS), split(positions)
    # Capturing it again shows which operators PennyLane takes to be applied.
    folded = captured(as_function(peval.partial_eval(plxpr, known)), *rest)
    before, after = peval.specialize(plxpr).tape(*ARGS), peval.specialize(folded).tape(*rest)
    gates = [[(op.name, op.wires) for op in tape.operations] for tape in (before, after)]
    assert gates[0] == gates[1]
    assert_close(after.get_parameters(), before.get_parameters(), 1e-12)


@pytest.mark.parametrize("positions", one_in(3, [(0,), (1,), (0, 1)], SWEEP))
@pytest.mark.parametrize("name", [name for name in CIRCUITS if name not in NOT_FOR_STOCK])
def test_stock_catalyst_runs_the_result(name, positions):
    plxpr, (known, rest) = captured(qnode(CIRCUITS[name], WIRES), *ARGS), split(positions)
    wanted = undecomposed(CIRCUITS[name], WIRES + 1, *ARGS)
    assert_close(run_stock(peval.partial_eval(plxpr, known), *rest), wanted)


def until(count, body):
    def step(k):
        body()
        return k + 1

    qml.while_loop(lambda k: k < count)(step)(0)


AROUND = {
    "qnode": lambda gate, n: gate(),
    "for_loop": lambda gate, n: repeat(10**9)(lambda _: gate())(),
    "while_loop": lambda gate, n: until(n, gate),
    "cond": lambda gate, n: qml.cond(n > 0, gate)(),
    "adjoint_transform": lambda gate, n: qml.adjoint(gate)(),
    "ctrl_transform": lambda gate, n: qml.ctrl(gate, n)(),
    "quantum_subroutine_prim": lambda gate, n: qml.capture.subroutine(gate)(),
}


@pytest.mark.parametrize("primitive", [*AROUND, "transform"])
def test_constant_is_folded_inside(primitive):
    def circuit(x, n):
        def gate():
            qml.RX(jnp.sin(x) * 2, 0)

        AROUND.get(primitive, AROUND["qnode"])(gate, n)
        return qml.state()

    decorate = qml.transforms.cancel_inverses if primitive == "transform" else lambda f: f
    folded = peval.partial_eval(captured(decorate(qnode(circuit, 2)), 0.0, 1), {0: 0.4})
    assert angles(folded, "RX") == [pytest.approx(2 * np.sin(0.4))]
    assert names(folded).count(primitive) == 1
    assert "sin" not in names(folded)


@pytest.mark.parametrize(
    ("known", "gates"),
    [
        ({0: 2.0}, ["CRX"]),
        ({0: 0.4, 1: 3}, ["CRZ"]),
        ({0: 0.4, 1: 0}, ["IsingZZ"]),
        ({1: 3}, ["CRX", "CRZ"]),
        ({0: 0.4}, ["CRY", "CRZ", "IsingZZ"]),
    ],
)
def test_known_predicates_decide_a_branch(known, gates):
    folded = peval.partial_eval(captured(qnode(CIRCUITS["branches"], WIRES), *ARGS), known)
    assert [name for name in names(folded) if name.startswith(("CR", "Ising"))] == gates
    assert ("cond" in names(folded)) == (len(gates) > 1)


def test_loop_that_never_runs_goes_and_one_of_constants_is_run():
    def circuit(n):
        repeat(n)(lambda _: qml.X(0))()
        until(n, partial(qml.Y, 0))
        total = qml.for_loop(n, 4)(lambda i, total: total + i)(0)
        doubled = qml.while_loop(lambda k: k < 20)(lambda k: 2 * k)(total)
        qml.RZ(doubled * 1.0, 0)

    folded = peval.partial_eval(captured(circuit, 1), {0: 0})
    assert (names(folded), angles(folded, "RZ")) == (["RZ"], [24.0])


def test_operand_of_a_branch_that_is_not_taken_is_not_applied():
    def circuit(n):
        base = qml.adjoint(qml.S(1))

        def controlled():
            qml.ctrl(base, 0)

        qml.cond(n > 0, controlled)()
        qml.T(0)

    plxpr = captured(circuit, 1)
    assert operator_names(peval.partial_eval(plxpr, {0: 0})) == ["T"]
    assert operator_names(peval.partial_eval(plxpr, {0: 1})) == ["S", "Adjoint", "Controlled", "T"]


def test_equal_gates_are_not_merged():
    plxpr = captured(
        lambda x: [None for _ in [qml.RX(x, 0), qml.RX(x, 0), qml.H(0), qml.H(0)]], 0.1
    )
    assert names(peval.partial_eval(plxpr, {0: 0.1})) == ["RX", "RX", "Hadamard", "Hadamard"]


def test_two_calls_of_one_qnode_get_their_own_constants():
    circuit = qnode(tilted, 2)
    plxpr = captured(lambda a, b, y: (circuit(a, y), circuit(b, y)), 0.0, 0.0, 0.0)
    results = run_stock(peval.partial_eval(plxpr, {0: 0.3, 1: 1.2}), 0.8)
    assert_close(results, [tilted_value(0.3, 0.8), tilted_value(1.2, 0.8)])


def test_calls_with_the_same_constants_share_a_subroutine():
    folded = peval.partial_eval(captured(qnode(CIRCUITS["subroutines"], WIRES), *ARGS), {})
    calls = [e for e in equations(folded) if e.primitive.name == "quantum_subroutine_prim"]
    first, second, third = (call.params["jaxpr"] for call in calls)
    assert first is second is not third


@pytest.mark.parametrize("position", [0, 1])
@pytest.mark.parametrize("name", one_in(2, DERIVATIVES, SWEEP))
def test_derivative_stays_right_whichever_argument_is_known(name, position):
    args = (0.3, 0.8)
    plxpr = captured(partial(DERIVATIVES[name], qml, qnode(tilted, 2)), *args)
    folded = peval.partial_eval(plxpr, {position: args[position]})
    with jax.experimental.enable_x64():
        wanted = DERIVATIVES[name](jax, tilted_value, *args)
    assert_close(run_stock(folded, args[1 - position]), wanted)


@pytest.mark.parametrize("known", [{}, {0: np.array([0.3, 0.0])}, {2: 2.0}])
def test_derivative_of_a_qnode_gets_each_operand_in_its_place(known):
    def slope(table, y, scale):
        def circuit(table, y):
            qml.RY(y * scale, 0)
            repeat(2)(lambda i: qml.CRX(table[i], [0, 1]))()
            return qml.expval(qml.Z(1))

        function = qml.transforms.cancel_inverses(qnode(circuit, 2, diff_method="adjoint"))
        return qml.grad(function, argnums=1)(table, y)

    args = np.array([0.3, 0.0]), 0.4, 2.0
    folded = peval.partial_eval(captured(slope, *args), known)
    (result,) = run_stock(folded, *(arg for k, arg in enumerate(args) if k not in known))
    assert result == pytest.approx(np.sin(0.8) * (np.cos(0.3) - 1))
