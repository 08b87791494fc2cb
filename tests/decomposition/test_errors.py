"""Each failure names its operator, its rules, the user's line and a fix."""

import inspect
import warnings

import jax
import jax.numpy as jnp
import numpy as np
import pennylane as qml
import pytest

import peval
from tests.support import ROTATIONS, assert_close, compiled, qnode, repeat, spy_rule, undecomposed


def failure(circuit, *args, **options):
    with pytest.raises(peval.PevalError) as caught:
        peval.specialize(circuit, *args, **{"gate_set": ROTATIONS, **options})
    assert caught.value.fix
    return caught.value


def line_of(function, text):
    lines, first = inspect.getsourcelines(function)
    return f"{__file__}:{first + next(n for n, line in enumerate(lines) if text in line)}"


def test_no_route_names_the_chain_and_the_line():
    def circuit():
        qml.Hadamard(0)
        qml.CRZ(0.3, [0, 1])
        return qml.state()

    with pytest.raises(peval.PevalError) as caught:
        compiled(circuit, 2, gate_set={"Hadamard", "CNOT"})()
    text = str(caught.value)
    assert text.startswith("[no-route]")
    assert "CRZ (" in text and line_of(circuit, "CRZ") in text and "clifford_t" in text


@pytest.mark.parametrize(
    ("name", "nearest"), [("Tofoli", "Toffoli"), ("cnot", "CNOT"), ("Adjoint(Hadamrd)", "Hadamard")]
)
def test_unknown_gate_suggests_the_nearest(name, nearest):
    with pytest.raises(peval.PevalError, match=f"unknown-gate.*\n.*\n.*{nearest}"):
        peval.decompose(lambda: None, gate_set={name})


@pytest.mark.parametrize(
    "options",
    [
        {"gateset": {"RX"}},
        {"layout": "tables"},
        {"max_expansion": -1},
        {"gate_set": {"RX": -1}},
        {"fixed_decomps": {qml.RX: lambda *_: None}},
        {"limits": {"unroll": 3}},
    ],
)
def test_bad_option(options):
    assert failure(lambda: None, **options).code == "bad-option"


def test_rule_cycle():
    to_y = qml.register_resources({qml.RY: 1}, lambda phi, wires, **_: qml.RY(phi, wires))
    to_x = qml.register_resources({qml.RX: 1}, lambda phi, wires, **_: qml.RX(phi, wires))
    rules = {qml.RX: to_y, qml.RY: to_x}
    error = failure(lambda: qml.RX(0.1, 0), gate_set={"RZ"}, fixed_decomps=rules)
    assert error.code == "rule-cycle"
    assert [link.split()[0] for link in error.chain] == ["RX", "RY"]


def test_users_rule_that_raises_is_not_passed_over():
    @qml.register_resources({qml.RZ: 1})
    def broken(phi, wires, **_):
        raise KeyError("no such angle")

    error = failure(lambda: qml.CPhase(0.1, [0, 1]), fixed_decomps={qml.CPhase: broken})
    assert error.code == "rule-raised"
    assert "no such angle" in str(error) and line_of(broken._impl, "raise") in str(error)
    assert isinstance(error.__cause__, KeyError)


def test_rule_that_needs_a_run_time_value_names_the_argument():
    @qml.register_resources({qml.RZ: 1})
    def picky(phi, wires, **_):
        if phi > 0:
            qml.RZ(phi, wires)

    def circuit(theta):
        qml.PhaseShift(2 * theta, 0)

    error = failure(circuit, 0.3, fixed_decomps={qml.PhaseShift: picky})
    assert error.code == "needs-value"
    assert "argument theta" in str(error) and "static_argnums" in error.fix


def test_python_branch_on_a_run_time_value():
    def circuit(theta):
        if theta > 0:
            qml.X(0)

    error = failure(circuit, 0.3)
    assert (error.code, str(error.site)) == ("needs-value", line_of(circuit, "if theta"))


def test_measurement_has_no_adjoint():
    assert failure(lambda: qml.adjoint(lambda: qml.measure(0))()).code == "not-unitary"


def test_wire_that_the_device_lacks():
    def circuit():
        qml.CRX(0.1, [0, 5])
        return qml.state()

    with pytest.raises(peval.PevalError, match=r"bad-wires.*wire 5"):
        compiled(circuit, 2, gate_set=ROTATIONS)()


def test_target_among_a_rules_fixed_wires():
    rule = peval.rules.phase_gradient([1, 2], [3, 4], [5])
    gate_set = {"Toffoli", "CNOT", "X", "H"}
    error = failure(lambda: qml.RZ(np.pi / 2, 2), gate_set=gate_set, fixed_decomps={qml.RZ: rule})
    assert "wire" in error.message


@pytest.mark.parametrize("args", [(), (1.0, 2.0), ("text",)])
def test_wrong_example_arguments(args):
    assert failure(lambda x: qml.RX(x, 0), *args).code == "bad-argument"


@pytest.mark.parametrize("args", [(), (np.zeros(2),), (1j,)])
def test_wrong_run_time_arguments(args):
    program = peval.specialize(lambda x: qml.RX(x, 0), 0.1, gate_set=ROTATIONS)
    with pytest.raises(peval.PevalError, match="bad-argument"):
        program.tape(*args)


def test_loop_of_a_trillion_steps_stays_rolled():
    def circuit():
        repeat(10**12)(lambda i: qml.CRZ(0.1, [i % 3, 3]))()

    gates = peval.specialize(circuit, gate_set=ROTATIONS).resources().gates
    assert gates == {"CNOT": 2 * 10**12, "RZ": 2 * 10**12}


def test_past_the_unroll_limit_the_generic_circuit_comes_with_a_warning():
    seen = []

    def circuit(steps):
        qml.Hadamard(0)
        repeat(steps)(lambda i: qml.PhaseShift(0.001 * i, 0))()
        return qml.state()

    options = {"gate_set": ROTATIONS, "fixed_decomps": {qml.PhaseShift: spy_rule(seen)}}
    with pytest.warns(peval.PevalWarning, match="unroll=65536"):
        peval.specialize(circuit, 10**12, static_argnums=0, **options)
    with pytest.warns(peval.PevalWarning, match="unroll=10 "):
        limits = peval.Limits(unroll=10, variants=4)
        program = peval.specialize(circuit, 20, static_argnums=0, limits=limits, **options)
    assert seen == [None, None]
    assert_close(program.run(), undecomposed(circuit, 1, 20))


def test_past_the_variants_limit():
    seen = []

    def circuit(position):
        qml.PhaseShift(jnp.linspace(0, 1, 100)[position], 0)

    with pytest.warns(peval.PevalWarning, match="variants=64"):
        peval.specialize(
            circuit, 3, gate_set=ROTATIONS, fixed_decomps={"PhaseShift": spy_rule(seen)}
        )
    assert seen == [None]


def test_past_the_constant_size_limit():
    def circuit():
        qml.RX(jnp.sum(jnp.ones((10**6, 10**6))), 0)

    with pytest.warns(peval.PevalWarning, match="constant_size"):
        assert peval.specialize(circuit, gate_set=ROTATIONS).resources().gates == {"RX": 1}


def test_endless_while_loops():
    def stuck():
        qml.while_loop(lambda i: i < 1)(lambda i: (qml.X(0), i)[1])(0)

    def counting():
        qml.while_loop(lambda i: i >= 0)(lambda i: (qml.X(0), i + 1)[1])(0)

    assert "never ends" in failure(stuck).message
    with pytest.warns(peval.PevalWarning, match="unroll"):
        program = peval.specialize(counting, gate_set={"X"}, limits=peval.Limits(unroll=500))
    assert not program.resources().exact


@pytest.mark.parametrize("copies", [1, 2])
def test_rule_that_recurses_on_a_shrinking_value(copies):
    @qml.register_resources({qml.PhaseShift: 2})
    def halve(phi, wires, **_):
        for copy in range(copies):
            qml.PhaseShift(phi / (2 + copy), wires)

    error = failure(lambda: qml.PhaseShift(1.0, 0), fixed_decomps={qml.PhaseShift: halve})
    assert error.code == "limit" and "depth=200" in error.message
    assert len(str(error)) < 1000


@pytest.mark.parametrize("angle", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("optimize", [False, True])
def test_angle_that_is_not_finite(angle, optimize):
    def circuit():
        qml.CRZ(angle, [0, 1])
        return qml.state()

    with warnings.catch_warnings(action="error"):
        program = peval.specialize(qnode(circuit, 2), gate_set=ROTATIONS, optimize=optimize)
    assert np.isnan(program.run()).any()
    for rule in (peval.rules.phase_gradient([2], [3], []), peval.rules.clifford_t(1e-3)):
        gate_set = {"Toffoli", "CNOT", "X", "H", "T", "S"}
        assert "finite" in str(failure(circuit, gate_set=gate_set, fixed_decomps={qml.RZ: rule}))


def test_gate_under_vmap_is_refused():
    error = failure(lambda x: jax.vmap(lambda a: qml.RX(a, 0) and a)(x), np.ones(2))
    assert error.code == "unsupported"
