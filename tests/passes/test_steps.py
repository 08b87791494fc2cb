"""Many measurements and their feed-forward are one loop, which does what the program says."""

import jax
import jax.numpy as jnp
import numpy as np
import pennylane as qml
import pytest

import peval
from tests.support import assert_close, compiled, qnode, repeat
from tests.tiers import SWEEP, seeds

GATES = {"H", "X", "CNOT", "RX", "RY", "RZ", "GlobalPhase"}
DATA, COIN = 3, 3
"""Three wires hold a state with no symmetry. The fourth is set to a known bit, and measured."""


class Quantum:
    """Applies a program with PennyLane."""

    xp = jnp
    cond = staticmethod(qml.cond)

    def gate(self, name, wires, *angles):
        getattr(qml, name)(*angles, wires=wires)

    def measure(self, bit, how="reset"):
        if bit:
            qml.X(COIN)
        if how == "reset":
            return qml.measure(COIN, reset=True)
        if how == "postselect":
            qml.H(COIN)
        outcome = qml.measure(COIN, postselect=bit if how == "postselect" else None)
        qml.cond(outcome, qml.X)(COIN)
        if how == "postselect" and bit:
            qml.GlobalPhase(np.pi)  # Takes back the sign that H gives |1>.
        return outcome

    def loop(self, count, step):
        repeat(count)(step)()


class Oracle:
    """Applies a program to a vector in numpy, with Python's integers for the outcomes."""

    xp = np

    def __init__(self):
        self.state = np.eye(2**DATA, dtype=complex)[0]

    def gate(self, name, wires, *angles):
        wires = [int(wire) for wire in wires]
        op = getattr(qml, name)(*map(float, angles), wires=wires)
        self.state = op.matrix(wire_order=range(DATA)) @ self.state

    def measure(self, bit, how="reset"):
        return bit

    def cond(self, condition, taken, otherwise=lambda: None):
        return taken if condition else otherwise

    def loop(self, count, step):
        for i in range(int(count)):
            step(i)


def feed_forward(on, form, k, ms, x):
    """One use of the outcomes so far."""
    a, b, m, xp = k % DATA, (k + 1) % DATA, ms[-1], on.xp
    early = ms[len(ms) // 2]

    def one():
        on.gate("RY", [a], 0.1 + 0.01 * k)

    def several():
        on.gate("H", [b])
        on.gate("CRX", [b, a], 0.02 * k)
        on.gate("RZ", [a], x * k)

    def nested():
        one()
        on.cond(on.measure(k % 2), several, one)()
        on.gate("RX", [b], 0.3)

    def with_result():
        several()
        return on.measure(k // 2 % 2) + 2

    match form:
        case "one":
            on.cond(m, one)()
        case "else":
            on.cond(m, several, one)()
        case "several outcomes":
            on.cond((m + early + ms[0]) % 2 == 1, several)()
        case "late":
            on.cond(early, one)()
        case "angle":
            on.gate("Rot", [a], m * 0.01 * k + x, 0.03 * k, early * 0.5)
        case "wire":
            on.gate("RY", [m + early], 0.7)
        case "look-up":
            syndrome = xp.array([m, early, ms[0]]) @ np.array([1, 2, 4])
            on.gate("RX", [a], xp.array(np.arange(8) * 0.1 + 0.01 * k)[syndrome])
        case "nested":
            on.cond(m, nested, several)()
        case "result":
            on.gate("RY", [a], 0.2 * on.cond(m, with_result, lambda: early * 1)())
        case "argument":
            on.cond(x > 0.02 * k, several, one)()
        case "loop":
            on.loop(m + early, lambda i: on.gate("RX", [a], 0.2 + i))
        case "complex":
            on.gate("RY", [a], xp.real(xp.exp(1j * m)))


FORMS = ["one", "else", "several outcomes", "late", "angle", "wire", "look-up", "nested", "result"]
FORMS += ["argument"]
UNSHARED = ["loop", "complex"]


def program(on, x, forms, rounds, seed=0):
    random, ms = np.random.default_rng(seed), []
    for k in range(rounds):
        for wire in range(DATA):
            on.gate("RY", [wire], random.random())
            on.gate("CNOT", [wire, (wire + 1) % DATA])
        how = ("reset", "plain", "postselect")[k % 3]
        ms.append(on.measure(int(random.integers(2)), how))
        feed_forward(on, forms[k % len(forms)], k, ms, x)
    return ms


def circuit_of(forms, rounds, seed=0):
    def circuit(x):
        program(Quantum(), x, forms, rounds, seed)
        return qml.state()

    return circuit


def check(forms, rounds, seed=0, routes=("run", "qjit")):
    circuit, oracle = circuit_of(forms, rounds, seed), Oracle()
    program(oracle, 0.3, forms, rounds, seed)
    wanted = np.kron(oracle.state, [1, 0])
    if "run" in routes:
        specialized = peval.specialize(qnode(circuit, 4), 0.3, gate_set=GATES, layout="table")
        for _ in range(2):  # A run must leave nothing behind for the next.
            assert_close(specialized.run(0.3), wanted)
    if "qjit" in routes:
        assert_close(compiled(circuit, 4, gate_set=GATES, layout="table")(0.3), wanted)


@pytest.mark.parametrize("route", ["run", pytest.param("qjit", marks=SWEEP)])
def test_feed_forward(route):
    check(["else", "angle", "nested"], 18, routes=[route])


@pytest.mark.sweep
@pytest.mark.parametrize("form", FORMS + UNSHARED)
def test_each_form(form):
    check([form], 24)


@pytest.mark.parametrize("seed", seeds(0, 2, 10))
def test_mixed_forms(seed):
    forms = np.random.default_rng(seed).choice(FORMS * 3 + UNSHARED, 90).tolist()
    check(forms, 90, seed)


def lines(circuit, *args, **keywords):
    node = qnode(circuit, 4, **keywords)
    return peval.specialize(node, *args, gate_set=GATES, layout="table").mlir().splitlines()


@pytest.mark.parametrize(
    "form", [pytest.param(form, marks=() if form == "else" else SWEEP) for form in FORMS]
)
def test_code_does_not_grow_with_the_measurements(form):
    small, large = (len(lines(circuit_of([form], rounds), 0.3)) for rounds in (24, 72))
    assert large <= 1.1 * small


def test_stock_qjit_gets_one_measurement_for_all():
    def circuit():
        for k in range(20):
            qml.cond(qml.measure(k % 2), qml.X)(2)
        return qml.probs()

    function = compiled(circuit, 3, gate_set=GATES, layout="table")
    assert function()[0] == 1 and function.mlir.count(".measure ") == 1


BITS = np.random.default_rng(1).integers(2, size=150).tolist()


def outcomes():
    return [Quantum().measure(bit) for bit in BITS]


@pytest.mark.sweep
def test_returned_outcomes():
    def circuit():
        ms = outcomes()
        flags = [m == 0 for m in ms[:20]]
        return ms, qml.probs(COIN), flags, jnp.array(ms), sum(ms), ms[3], ms[5] * 0.5

    found = peval.specialize(qnode(circuit, 4), gate_set=GATES).run()
    flags = [bit == 0 for bit in BITS[:20]]
    wanted = BITS, np.eye(2)[0], flags, np.array(BITS), sum(BITS), BITS[3], BITS[5] * 0.5
    for a, b in zip(jax.tree.leaves(found), jax.tree.leaves(wanted), strict=True):
        assert np.array_equal(a, b) and a.dtype == np.asarray(b).dtype


@pytest.mark.sweep
def test_sampled_outcomes():
    def circuit():
        ms = outcomes()
        return qml.sample(ms[::-1]), qml.expval(ms[2]), qml.probs(op=ms[:2])

    node = qnode(circuit, 4, shots=3, mcm_method="one-shot")
    stock = qml.qjit(peval.decompose(node, gate_set=GATES, layout="table"), capture=True)
    wanted = np.array([BITS[::-1]] * 3), BITS[2], np.eye(4)[2 * BITS[0] + BITS[1]]
    for found in peval.specialize(node, gate_set=GATES).run(), stock():
        assert_close(found, wanted)
        assert found[0].dtype == np.int64


def test_sample_of_what_is_no_bit_is_refused():
    def circuit():
        ms = [qml.measure(k % 2) for k in range(20)]
        return qml.sample([*ms, ms[0] + ms[1]])

    with pytest.raises(peval.PevalError, match="outcome that is 0 or 1"):
        lines(circuit, shots=3, mcm_method="one-shot")


@pytest.mark.sweep
def test_allocated_wires_and_outcomes_that_cross_an_allocation():
    def circuit():
        before = [Quantum().measure(bit) for bit in BITS[:20]]
        with qml.allocate(1, restored=True) as (work,):
            for k, m in enumerate(before):
                qml.cond(m, qml.X, qml.Z)(work)
                qml.cond(qml.measure(work, reset=True), qml.RY)(0.01 * k, 0)
        for k, m in enumerate(before):
            qml.RY(0.02 * k * m, 0)
        return qml.expval(qml.Z(0))

    wanted = np.cos(0.03 * np.arange(20) @ BITS[:20])
    options = {"gate_set": GATES, "layout": "table"}
    assert_close(peval.specialize(qnode(circuit, 4), **options).run(), wanted)
    assert_close(compiled(circuit, 4, **options)(), wanted)


@pytest.mark.sweep
def test_steps_inside_a_loop():
    def circuit(count):
        @qml.for_loop(count)
        def rounds(i, total):
            for k, bit in enumerate(BITS[:12]):
                m = Quantum().measure(bit)
                qml.cond(m, qml.RY)(0.01 * k + 0.1 * i, 0)
                total = total + m
            return total

        qml.RY(0.05 * rounds(0), 0)
        return qml.expval(qml.Z(0))

    steps = [(i, k) for i in range(3) for k in range(12) if BITS[k]]
    wanted = np.cos(sum(0.01 * k + 0.1 * i + 0.05 for i, k in steps))
    options = {"gate_set": GATES, "layout": "table"}
    assert_close(peval.specialize(qnode(circuit, 4), 3, **options).run(3), wanted)
    assert_close(compiled(circuit, 4, **options)(3), wanted)


def test_a_plxpr_keeps_its_measurements():
    def circuit():
        for k in range(10):
            qml.cond(qml.measure(k % 2), qml.X)(2)
        return qml.probs()

    plxpr = peval.specialize(circuit, gate_set=GATES, layout="table").plxpr
    assert len(peval.specialize(plxpr).tape().operations) == 20
