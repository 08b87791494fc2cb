"""What stock `qjit(capture=True)` compiles, peval compiles, with results from numpy."""

from functools import partial

import jax.numpy as jnp
import numpy as np
import pennylane as qml
import pytest
from catalyst.ftqc import mbqc_pipeline
from catalyst.jax_primitives import decomposition_rule
from catalyst.passes import graph_decomposition
from pennylane import ftqc
from pennylane.capture import enabled

import peval
from tests.plxpr.helpers import captured
from tests.support import ROTATIONS, assert_close, qnode, repeat, simulate


def names(function, *args, **options):
    return [op.name for op in peval.specialize(function, *args, **options).tape(*args).operations]


def test_autograph_assigns_to_items_and_joins_arrays():
    def sums(values):
        found = jnp.zeros(3)
        found[0] = values[0]
        for i in range(1, 3):
            found[i] = found[i - 1]
            found[i] += values[i]
        return found, jnp.array([True, False]) and jnp.array([True, True])

    found, both = peval.qjit(sums, autograph=True)(jnp.array([0.5, 1.0, 2.0]))
    assert (found.tolist(), both.tolist()) == ([0.5, 1.5, 3.5], [True, False])


@pytest.mark.parametrize("steps", [0, 1, 3])
@pytest.mark.parametrize("static", [(), (1,)])
def test_autograph_loop_with_one_variable(steps, static):
    def halved(x, count):
        for _ in range(count):
            x = x / 2
        return x

    function = qml.capture.run_autograph(halved)
    program = peval.specialize(function, 0.8, steps, static_argnums=static)
    assert program.run(*[0.8, steps][: 2 - len(static)]) == 0.8 / 2**steps


def test_one_carry_may_be_returned_in_a_tuple():
    def circuit(x):
        (x,) = qml.for_loop(3)(lambda _, x: (x / 2,))(x)
        (k,) = qml.while_loop(lambda k: k < 3)(lambda k: (k + 2,))(0)
        qml.RX(x * k, 0)

    assert peval.specialize(circuit, 0.8).tape(0.8).get_parameters() == [pytest.approx(0.4)]


def test_lists_and_tuples_are_alike_in_control_flow():
    def circuit(x):
        ((a, b),) = qml.for_loop(2)(lambda _, pair: ((pair[1], 2 * pair[0]),))((x, 0.5))
        a, b = qml.while_loop(lambda pair: pair[0] < 1)(lambda pair: (2 * pair[0], pair[1]))([a, b])
        a, b = qml.cond(x > 0, lambda: [a, b], lambda: (b, a))()
        qml.RX(a, 0), qml.RY(b, 0)

    assert peval.specialize(circuit, 0.2).tape(0.2).get_parameters() == [1.6, 1.0]


@pytest.mark.parametrize("convert", [lambda f: f, qml.capture.run_autograph])
def test_capture_looks_enabled_except_in_a_pause(convert):
    def circuit():
        if qml.capture.enabled():
            qml.X(0)
        with qml.capture.pause():
            made = qml.RY(0.1 + qml.capture.enabled(), 0)
        qml.RZ(made.data[0], 0)

    tape = peval.specialize(convert(circuit)).tape()
    assert tape.operations == [qml.X(0), qml.RZ(0.1, 0)]


def test_capture_looks_enabled_to_code_that_imported_the_name():
    assert names(lambda: qml.X(0) if enabled() else qml.Y(0)) == ["PauliX"]


def test_counts_of_outcomes():
    def circuit():
        qml.X(0)
        return qml.counts([qml.measure(0), qml.measure(1)])

    function = qnode(circuit, 2, shots=20, mcm_method="one-shot")
    assert peval.qjit(function)()[1].tolist() == [0, 0, 20, 0]


@pytest.mark.parametrize(
    "function", [lambda n: jnp.ones(n), lambda n: jnp.arange(n), lambda n: jnp.ones(4)[:n]]
)
def test_run_time_shape_names_the_line_and_the_fix(function):
    with pytest.raises(peval.PevalError, match="static_argnums") as caught:
        peval.qjit(function)(3)
    assert caught.value.site.file == __file__


def chosen(use_x):
    qml.RY(0.4, 0)
    return qml.cond(use_x, lambda: qml.expval(qml.X(0)), lambda: qml.expval(qml.Z(0)))()


@pytest.mark.parametrize("route", ["qjit", "run", "plxpr", "tape"])
def test_branches_return_different_measurements(route):
    function = qnode(chosen, 1)
    program = peval.specialize(captured(function, True) if route == "plxpr" else function, True)
    routes = {"qjit": peval.qjit(function), "tape": lambda b: simulate(program.tape(b), 1)}
    run = routes.get(route, program.run)
    assert_close([run(True), run(False)], [np.sin(0.4), np.cos(0.4)])


def test_gate_after_a_measurement_in_a_branch_is_refused():
    def circuit(use_x):
        result = chosen(use_x)
        qml.X(0)
        return result

    with pytest.raises(peval.PevalError, match="follows a terminal measurement"):
        peval.specialize(circuit, True)


@pytest.mark.parametrize("method", ["parameter-shift", "adjoint"])
def test_derivative_through_a_loop_of_run_time_length(method):
    def circuit(x, n):
        repeat(n)(lambda i: qml.RX(x * i * 0.5, 0))()
        return qml.expval(qml.Z(0))

    def slope(x, n):
        return qml.grad(qnode(circuit, 1, diff_method=method), argnums=0)(x, n)

    for run in peval.qjit(slope), peval.specialize(slope, 0.2, 3).run:
        assert run(0.2, 3) == pytest.approx(-1.5 * np.sin(0.3))


def test_backprop_qnode_runs_with_its_derivative():
    function = qnode(
        lambda x: [qml.RX(x, 0), qml.expval(qml.Z(0))][1],
        1,
        "default.qubit",
        diff_method="backprop",
    )
    program = peval.specialize(lambda x: qml.value_and_grad(function, argnums=0)(x), 0.3)
    assert_close(program.run(0.3), [np.cos(0.3), -np.sin(0.3)])


def test_qnode_with_no_measurement():
    function = qnode(lambda: qml.CNOT([0, 1]) and None, 2, "null.qubit")
    assert '"CNOT"' in peval.qjit(lambda: function(), target="mlir").mlir
    assert peval.specialize(function).run() is None


def test_result_that_is_not_a_number_comes_back():
    class Context:
        def __getattr__(self, name):
            raise KeyError(name)

    context = Context()
    program = peval.specialize(lambda x: (context, "text", 2 * x), 0.5)
    assert program.run(0.5) == (context, "text", 1.0)


def test_global_phase_may_name_wires_that_the_device_lacks():
    def circuit():
        qml.H(0)
        qml.ctrl(qml.GlobalPhase(0.3, wires=[1, 2]), 0)
        qml.GlobalPhase(0.2, wires=5)
        return qml.state()

    function = peval.qjit(peval.decompose(qnode(circuit, 1), gate_set=ROTATIONS))
    assert_close(function(), np.exp([-0.2j, -0.5j]) / np.sqrt(2))


def test_qnode_with_a_pass_and_no_decomposition():
    function = qml.transforms.cancel_inverses(qnode(partial(chosen, True), 1))
    program = peval.specialize(function)
    assert '"cancel-inverses"' in program.mlir()
    assert program.run() == pytest.approx(np.sin(0.4))


def test_catalyst_rule_may_have_the_name_of_one_of_pennylanes():
    def by_rotations(wire):
        qml.RY(np.pi / 2, wire)
        qml.X(wire)

    by_rotations.__name__ = qml.list_decomps("Hadamard")[0].name
    rule = decomposition_rule(by_rotations, op_type="Hadamard")

    def circuit():
        rule(int)
        qml.Hadamard(0)
        return qml.state()

    decorate = graph_decomposition(gate_set={"RY", "PauliX"}, alt_decomps={qml.Hadamard: [rule]})
    assert names(decorate(qnode(circuit, 1))) == ["RY", "PauliX"]


AXES = {
    "XY": lambda a: [1, np.exp(1j * a)] / np.sqrt(2),
    "ZX": lambda a: np.array([np.cos(a / 2), np.sin(a / 2)]),
    "YZ": lambda a: np.array([np.cos(a / 2), -1j * np.sin(a / 2)]),
}
"""The state that gives the outcome 0, at each angle in a plane."""


@pytest.mark.parametrize("plane", AXES)
def test_measurement_in_a_plane_on_a_simulator(plane):
    def circuit(angle):
        qml.H(0), qml.CNOT([0, 1])
        outcome = ftqc.measure_arbitrary_basis(0, 2 * angle, plane, postselect=0)
        qml.RX(outcome * 1.0, 1)
        return qml.expval(qml.X(1)), qml.expval(qml.Y(1)), qml.expval(qml.Z(1))

    left = AXES[plane](0.8).conj()
    wanted = [(left.conj() @ gate.compute_matrix() @ left).real for gate in (qml.X, qml.Y, qml.Z)]
    function = qnode(circuit, 2)
    program = peval.specialize(captured(function, 0.4), 0.4)
    assert_close(program.run(0.4), wanted)
    assert_close(peval.qjit(function)(0.4), wanted)
    assert program.tape(0.4).operations[2].angle == 0.8


def test_measurement_in_a_plane_stays_for_other_devices():
    def circuit():
        qml.H(0), qml.CZ([0, 1])
        first = ftqc.measure_x(0, reset=True)
        second = ftqc.cond_measure(first, ftqc.measure_x, ftqc.measure_y)(1)
        qml.cond(first ^ second, qml.X)(2)
        return qml.expval(qml.Z(2))

    function = qnode(circuit, 3, "null.qubit")
    compiled = peval.qjit(function, pipelines=mbqc_pipeline())
    compiled()
    program = peval.specialize(function)
    assert [text.count("measure_in_basis") for text in (compiled.mlir, program.mlir())] == [
        3,
        3,
    ]
    assert program.resources().gates["MidCircuitMeasure"] == 2


@pytest.mark.parametrize("route", ["qnode", "workflow", "stock qjit"])
def test_gate_that_a_later_pass_replaces_is_left_for_it(route):
    def circuit():
        ftqc.RotXZX(0.1, 0.2, 0.3, wires=0)
        return qml.expval(qml.Z(0))

    function = qnode(circuit, 1, "null.qubit")
    if route == "stock qjit":
        function = peval.decompose(function, gate_set=qml.gate_sets.MBQC_GATES)
    converted = qml.transform(pass_name="convert-to-mbqc-formalism")(function)
    qjit = partial(qml.qjit, capture=True) if route == "stock qjit" else peval.qjit
    compiled = qjit((lambda: converted()) if route == "workflow" else converted, target="mlir")
    assert '"RotXZX"' in compiled.mlir
    assert '"RotXZX"' not in qjit(function, target="mlir").mlir


def test_verify_knows_the_plane():
    @qml.register_resources({qml.Z: 1})
    def wrong(wires, **_):
        qml.Z(wires)

    def circuit():
        qml.H(0), qml.S(0)
        qml.cond(ftqc.measure_y(0), qml.X)(1)
        return qml.probs(wires=1)

    assert peval.specialize(circuit, gate_set=ROTATIONS).verify()
    options = {"gate_set": {"H", "X", "Z"}, "fixed_decomps": {qml.S: wrong}}
    assert peval.specialize(circuit, **options).verify().difference > 0.1


@pytest.mark.parametrize(
    ("pick", "wires"),
    [
        (lambda w: w[w.shape[0] - 1], [2]),
        (lambda w: w[1:][::-1], [2, 0]),
        (lambda w: w[0] + 1, [4]),
        (lambda w: jnp.sum(w), [5]),
        (lambda w: 2 * w, [6, 0, 4]),
        (lambda w: jnp.where(w > 0, w**2, -w), [9, 0, 4]),
        (lambda w: w[jnp.array([2, 0])], [2, 3]),
        (lambda w: w.reshape(1, 3)[0, 1], [0]),
        (lambda w: jnp.roll(w, 1), [2, 3, 0]),
        (lambda w: w + qml.wires.Wires([7]), [3, 0, 2, 7]),
        (lambda w: w.labels, [3, 0, 2]),
    ],
)
@pytest.mark.parametrize("first", ["known", "run-time"])
def test_subroutine_gets_wires_that_are_an_array_too(pick, wires, first):
    @qml.templates.Subroutine
    def turn(wires):
        qml.MultiRZ(0.1, pick(wires))

    def circuit(wire):
        turn([3 if first == "known" else wire, 0, 2])

    (op,) = peval.specialize(circuit, 3).tape(3).operations
    assert op.wires.tolist() == wires


@pytest.mark.parametrize(
    ("pick", "as_array", "as_set"),
    [
        (lambda w: w + 1, [1, 3], [0, 1, 2]),
        (lambda w: w ^ 3, [1, 3], [0, 2, 3]),
        (lambda w: jnp.where(w != 0, w, 1) + jnp.asarray(w - 0) * 0, [1, 2], None),
    ],
)
def test_subroutines_wires_with_a_number_are_as_under_stock(pick, as_array, as_set):
    @qml.templates.Subroutine
    def flip(wires):
        for wire in pick(wires):
            qml.X(wire)

    def circuit():
        flip([0, 2])
        return [qml.expval(qml.Z(wire)) for wire in range(4)]

    assert np.flatnonzero(np.array(peval.qjit(qnode(circuit, 4))()) < 0).tolist() == as_array
    if as_set:
        with pytest.warns(peval.PevalWarning, match="set operation"):
            tape = peval.specialize(circuit).tape()
        assert sorted(op.wires[0] for op in tape.operations) == as_set


def test_subroutine_returns_what_it_measured():
    calls = []

    @qml.templates.Subroutine
    def parity(wires):
        calls.append(len(calls))
        return jnp.sum(jnp.array([qml.measure(wire) for wire in wires])) % 2

    def circuit():
        qml.X(0)
        qml.cond(parity([0, 1]), qml.X)(2)
        return qml.expval(qml.Z(2))

    assert peval.specialize(circuit).run() == -1
    assert calls == [0]
