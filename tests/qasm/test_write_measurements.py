"""Measurements, what they decide and what they return, in each form of the text."""

import jax.numpy as jnp
import numpy as np
import pennylane as qml
import pytest

import peval
from tests.qasm.writing_oracles import (
    FLAT_FORMS,
    accepted_by_qdk,
    chances_in_qiskit,
    density_in_qiskit,
    in_qdk,
    in_qiskit,
    written,
)
from tests.support import assert_close, qnode, repeat, spread, undecomposed


def parity():
    a, b, c = map(qml.measure, range(3))
    qml.cond(a ^ b ^ c, qml.RY)(0.7, 3)
    qml.cond(b, qml.S)(3)
    qml.cond(a + 2 * b == 2, qml.H, qml.SX)(3)


def with_reset():
    a = qml.measure(0, reset=True)
    qml.measure(1, reset=True)
    qml.CRX(0.4, [2, 0])
    b = qml.measure(0)
    qml.cond(a & ~b, qml.CRY)(1.2, [2, 3])


@pytest.mark.parametrize("form", FLAT_FORMS)
@pytest.mark.parametrize("middle", [parity, with_reset])
def test_branches_on_outcomes(middle, form):
    def circuit():
        spread(4)
        middle()
        qml.RX(0.5, 3)
        return qml.probs(range(4))

    loaded = in_qiskit(written(peval.specialize(qnode(circuit, 4)), **form))
    assert_close(np.diag(density_in_qiskit(loaded, 4)).real, undecomposed(circuit, 4))


@pytest.mark.parametrize("form", FLAT_FORMS)
def test_an_angle_and_a_wire_from_outcomes(form):
    def circuit():
        qml.RY(1.0, 0)
        qml.RY(2.0, 1)
        a, b = qml.measure(0), qml.measure(1)
        qml.RX(0.4 + a + 0.5 * b, 2 + b)
        return {"c": [qml.measure(2), qml.measure(3)]}

    wanted = {}
    for a, b, flip in np.ndindex(2, 2, 2):
        angles = zip([1.0, 2.0, 0.4 + a + 0.5 * b], [a, b, flip], strict=True)
        chance = np.prod([(np.sin if bit else np.cos)(angle / 2) ** 2 for angle, bit in angles])
        key = (0, flip) if b else (flip, 0)
        wanted[key] = wanted.get(key, 0) + chance
    loaded = in_qiskit(written(peval.specialize(circuit), **form))
    assert chances_in_qiskit(loaded, "c") == pytest.approx(wanted)


@pytest.mark.parametrize("form", FLAT_FORMS)
def test_a_measurement_inside_a_branch_leaves_its_bit_0_otherwise(form):
    def circuit():
        qml.H(0)
        qml.H(1)
        first = qml.measure(0)

        def inner():
            outcome = qml.measure(1)
            qml.cond(outcome, qml.X)(2)
            return outcome

        second = qml.cond(first, inner, lambda: 0)()
        return {"c": (first, second, 0, qml.measure(2), first)}

    loaded = in_qiskit(written(peval.specialize(circuit), **form))
    wanted = {(0, 0, 0, 0, 0): 0.5, (1, 0, 0, 0, 1): 0.25, (1, 1, 0, 1, 1): 0.25}
    assert chances_in_qiskit(loaded, "c") == pytest.approx(wanted)


def test_version_2_tests_a_returned_register_without_measuring_twice():
    def circuit():
        qml.H(0)
        a = qml.measure(0)
        qml.cond(a, qml.H)(1)
        b = qml.measure(1)
        qml.cond(a + 2 * b == 3, qml.X)(2)
        return {"c": (a, b, qml.measure(2))}

    text = written(peval.specialize(circuit), version=2)
    assert "if (c == 1) h q[1];" in text
    assert "if (c == 3) x q[2];" in text
    assert (text.count("creg"), text.count("measure")) == (1, 3)


@pytest.mark.parametrize("form", [*FLAT_FORMS, {}])
def test_a_pauli_word_is_measured_and_the_rest_stays_coherent(form):
    def circuit():
        spread(3)
        qml.cond(qml.pauli_measure("YX", [0, 2]), qml.S)(1)
        return qml.state()

    def before():
        spread(3)
        return qml.state()

    x, y = np.array([[0, 1], [1, 0]]), np.array([[0, -1j], [1j, 0]])
    state, word = undecomposed(before, 3), np.kron(y, np.kron(np.eye(2), x))
    turned = np.kron(np.eye(2), np.kron(np.diag([1, 1j]), np.eye(2)))
    runs = [(state + word @ state) / 2, turned @ (state - word @ state) / 2]
    loaded = in_qiskit(written(peval.specialize(qnode(circuit, 3)), **form))
    assert_close(density_in_qiskit(loaded, 3), sum(np.outer(run, run.conj()) for run in runs))


@pytest.mark.parametrize("form", [*FLAT_FORMS, {}])
@pytest.mark.parametrize(
    ("readout", "wanted"),
    [(lambda: qml.sample(wires=[2, 0]), (1, 0)), (qml.counts, (0, 0, 1))],
)
def test_samples_become_measurements(readout, wanted, form):
    def circuit():
        qml.X(2)
        return readout()

    loaded = in_qiskit(written(peval.specialize(qnode(circuit, 3, shots=10)), **form))
    assert chances_in_qiskit(loaded, "samples") == pytest.approx({wanted: 1})


def test_a_loop_until_success_stays_a_loop():
    def circuit():
        @qml.while_loop(lambda done, tries: done == 0)
        def attempt(done, tries):
            qml.H(0)
            qml.X(1)
            return qml.measure(0, reset=True), tries + 1

        done, tries = attempt(0, 0)
        return {"done": done, "odd": qml.measure(1), "tries": tries}

    text = written(peval.specialize(circuit))
    assert "output bit done;\noutput bit odd;\noutput int[64] tries;" in text
    run = in_qdk(text)
    runs = [run() for _ in range(60)]
    assert all((str(d), str(odd)) == ("One", "One" if n % 2 else "Zero") for d, odd, n in runs)
    assert len({tries for _, _, tries in runs}) > 1


def test_outcomes_in_a_rolled_loop_fill_an_array():
    def circuit(number):
        repeat(5)(lambda i: qml.cond((number >> i) & 1, qml.X)(i))()
        collect = qml.for_loop(5)(lambda i, bits: bits.at[i].set(qml.measure(i)))
        return {"value": collect(jnp.zeros(5, int)) @ 2 ** jnp.arange(5)}

    text = written(peval.specialize(circuit, 3))
    accepted_by_qdk(text)
    assert text.count("measure") == 1
    assert list(map(in_qdk(text), [0, 19, 6])) == [0, 19, 6]


@pytest.mark.parametrize("form", FLAT_FORMS)
def test_an_array_of_outcomes_is_a_register(form):
    def circuit():
        qml.X(0)
        qml.H(2)
        collect = qml.for_loop(3)(lambda i, bits: bits.at[3 - i].set(qml.measure(i)))
        return {"c": collect(jnp.zeros(4, int)), "constant": 5}

    text = written(peval.specialize(circuit), **form)
    wanted = {(0, 0, 0, 1): 0.5, (0, 1, 0, 1): 0.5}
    assert chances_in_qiskit(in_qiskit(text), "c") == pytest.approx(wanted)
    assert "// The output 'constant' is left out" in text


@pytest.mark.parametrize("form", [*FLAT_FORMS, {}])
def test_samples_of_outcomes_keep_their_order(form):
    def circuit():
        qml.X(0)
        first, second = qml.measure(0, reset=True), qml.measure(0)
        return qml.sample([second, first])

    loaded = in_qiskit(written(peval.specialize(qnode(circuit, 1, shots=5)), **form))
    assert chances_in_qiskit(loaded, "samples") == pytest.approx({(0, 1): 1})


def test_a_test_of_a_wide_register_goes_from_version_2_to_version_2():
    text = "OPENQASM 2.0; qreg r[40]; creg c[40]; measure r -> c; if (c == 77) CX r[0], r[1];"
    found = written(peval.specialize(peval.from_qasm(text)), version=2)
    assert "if (c == 77) cx q[0], q[1];" in found
    assert found.count("measure") == 40
