"""A QNode's first state is copied into the simulator where that is right, and only there."""

import jax
import jax.numpy as jnp
import numpy as np
import pennylane as qml
import pytest

import peval
from tests.support import ROTATIONS, assert_close, qnode, repeat
from tests.tiers import SWEEP, one_in

KEPT = {*ROTATIONS, "StatePrep", "AmplitudeEmbedding", "BasisState", "Hadamard", "PauliX"}
STATE = np.array([1, 2j, -3, 4 + 1j]) / np.sqrt(31)
REAL = np.array([0.1, 0.7, -0.5, 0.5])
ZERO, ONE, PLUS = np.array([1, 0]), np.array([0, 1]), np.array([1, 1]) / np.sqrt(2)


def product(*states):
    return states[0] if len(states) == 1 else np.kron(states[0], product(*states[1:]))


def on(wires, state):
    """A state of four wires, whose axes are those wires."""
    return state.reshape([2] * 4).transpose(np.argsort(wires)).ravel()


def prepare(state, wires=(0, 1)):
    return qml.StatePrep(state, wires)


def loop_first(state):
    repeat(2, 4)(qml.H)()
    prepare(state)


def measured_first(state):
    qml.X(3)
    prepare(jnp.where(qml.measure(3), state, 0.5))


FIRST = product(STATE, ZERO, ZERO)
DIRECT = {
    "some wires": (lambda s: prepare(s, [3, 1]), on([3, 1, 0, 2], FIRST)),
    "constant": (lambda s: prepare(STATE), FIRST),
    "real": (lambda s: prepare(jnp.asarray(REAL) + 0 * s.real), product(REAL, ZERO, ZERO)),
    "normalised": (lambda s: qml.StatePrep(3 * s, [0, 1], normalize=True), FIRST),
    "not normalised": (lambda s: prepare(3 * s), FIRST),
    "after other wires": (
        lambda s: [qml.H(2), qml.GlobalPhase(0.3), prepare(s), qml.X(3)],
        np.exp(-0.3j) * product(STATE, PLUS, ONE),
    ),
    "padded": (
        lambda s: qml.AmplitudeEmbedding(s[:3], [0, 1], pad_with=2.0),
        product(np.append(STATE[:3], 2) / np.linalg.norm([*STATE[:3], 2]), ZERO, ZERO),
    ),
    "two": (
        lambda s: [prepare(s, [2, 0]), qml.Z(2), prepare(REAL, [1, 3])],
        on([2, 0, 1, 3], product(STATE * [1, 1, -1, -1], REAL)),
    ),
    "after a loop": (loop_first, product(STATE, PLUS, PLUS)),
    "after bits": (
        lambda s: [qml.BasisState((s.real[1:3] < 0).astype(int), [2, 3]), prepare(s)],
        product(STATE, ZERO, ONE),
    ),
    "bits": (
        lambda s: [qml.H(1), qml.BasisState((s.real[1:] < 0).astype(int), [3, 0, 2])],
        product(ONE, PLUS, ZERO, ZERO),
    ),
    "and its adjoint": (
        lambda s: [prepare(s), qml.X(2), qml.adjoint(prepare(s))],
        product(ZERO, ZERO, ONE, ZERO),
    ),
}
BY_GATES = {
    "touched": (lambda s: [qml.X(0), qml.X(0), qml.H(2), prepare(s)], product(STATE, PLUS, ZERO)),
    "touched at run time": (
        lambda s: [qml.X((s[0].real > 0) * 2), prepare(s)],
        product(STATE, ONE, ZERO),
    ),
    "flipped bits": (
        lambda s: [qml.X(0), qml.BasisState((s.real[2:] < 0).astype(int), [0, 1])],
        product(ZERO, ZERO, ZERO, ZERO),
    ),
    "controlled": (
        lambda s: [qml.H(2), qml.ctrl(prepare(s), 2)],
        (product(ZERO, ZERO, ZERO, ZERO) + product(STATE, ONE, ZERO)) / np.sqrt(2),
    ),
    "in a branch": (
        lambda s: [qml.H(2), qml.cond(s[0].real > 0, lambda: prepare(s) and None)()],
        product(STATE, PLUS, ZERO),
    ),
    "in a loop": (
        lambda s: repeat(2)(lambda i: prepare(s, [2 * i, 2 * i + 1]))(),
        product(STATE, STATE),
    ),
    "of an outcome": (measured_first, product(STATE, ZERO, ONE)),
}
CASES = {**DIRECT, **BY_GATES}


def node_of(gates, wires=4, **keywords):
    def circuit(state):
        gates(state)
        return qml.state()

    return qnode(circuit, wires, **keywords)


def is_direct(text):
    return ".set_state(" in text or ".set_basis_state(" in text  # Of either dialect.


@pytest.mark.parametrize("name", one_in(5, list(CASES), SWEEP))
def test_state_under_qjit(name):
    gates, wanted = CASES[name]
    function = peval.qjit(node_of(gates))
    assert_close(function(STATE), wanted)
    assert is_direct(function.mlir) == (name in DIRECT)


@pytest.mark.parametrize("name", one_in(len(CASES), list(CASES), SWEEP))
def test_state_of_a_program(name):
    gates, wanted = CASES[name]
    program = peval.specialize(node_of(gates), STATE, gate_set=KEPT)
    assert_close(program.run(STATE), wanted)
    assert is_direct(program.mlir(for_device=True)) == (name in DIRECT)


def test_a_gate_set_without_it_is_honoured():
    program = peval.specialize(node_of(lambda s: prepare(STATE)), STATE, gate_set=ROTATIONS)
    assert not is_direct(program.mlir(for_device=True))


@pytest.mark.sweep
def test_labels_shots_and_a_table():
    def circuit(state):
        qml.StatePrep(state, ["c", "a"])
        for _ in range(600):
            qml.X("b")
            qml.CNOT(["b", "c"])
        qml.cond(qml.measure("a"), qml.X)("b")
        return qml.sample(wires=["a", "b", "c"])

    node = qnode(circuit, ["a", "b", "c"], shots=2, mcm_method="one-shot")
    function, state = peval.qjit(node), np.eye(4)[1]
    assert function(state).tolist() == [[1, 1, 0]] * 2 and is_direct(function.mlir)
    assert peval.specialize(node, state, gate_set=KEPT).run(state).tolist() == [[1, 1, 0]] * 2


@pytest.mark.sweep
def test_stock_qjit_with_it_in_the_gate_set():
    function = qml.qjit(peval.decompose(node_of(prepare), gate_set=KEPT), capture=True)
    assert_close(function(STATE), FIRST)
    assert is_direct(function.mlir)


@pytest.mark.sweep
def test_a_later_pass_gets_gates():
    function = peval.qjit(qml.transforms.merge_rotations(node_of(prepare)))
    assert_close(function(STATE), FIRST)
    assert not is_direct(function.mlir)


def rotated(method):
    """<Z> is cos(angle + x)."""

    def circuit(state, x):
        qml.StatePrep(state, [0])
        qml.RY(x, 0)
        return qml.expval(qml.Z(0))

    return qnode(circuit, 2, diff_method=method)


REAL_PAIR = np.array([np.cos(0.2), np.sin(0.2)])


@pytest.mark.sweep
@pytest.mark.filterwarnings("ignore:The following device-preprocessing")
@pytest.mark.parametrize("method", ["adjoint", "parameter-shift"])
@pytest.mark.parametrize("phase", [1, 1j])
def test_derivative_by_another_argument(method, phase):
    function = peval.qjit(lambda state, x: qml.grad(rotated(method), argnums=1)(state, x))
    assert_close(function(phase * REAL_PAIR, 0.3), -np.sin(0.7))
    assert is_direct(function.mlir)


@pytest.mark.sweep
@pytest.mark.filterwarnings("ignore:The following device-preprocessing")
@pytest.mark.parametrize("route", ["peval", "stock"])
@pytest.mark.parametrize("method", ["auto", "fd"])
def test_state_that_a_derivative_varies(route, method):
    """Catalyst's derivative through `set_state` is silently 0, but for finite differences."""
    node = peval.decompose(rotated("parameter-shift"), gate_set=KEPT)

    def cost(angle):
        return node(jnp.array([jnp.cos(angle / 2), jnp.sin(angle / 2)]), 0.3)

    qjit = peval.qjit if route == "peval" else qml.qjit(capture=True)

    @qjit
    def derivative(angle):
        return qml.grad(cost, method=method)(angle)

    with jax.experimental.enable_x64():
        jaxpr, *_ = derivative.capture((0.4,))
    assert ("state_prep" in str(jaxpr)) == ((route, method) == ("peval", "fd"))
    if method == "fd":
        assert_close(derivative(0.4), -np.sin(0.7), 1e-6)
