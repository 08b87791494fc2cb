"""`peval.qjit`, derivatives, and PennyLane's and Catalyst's other transforms."""

import catalyst
import jax
import jax.numpy as jnp
import numpy as np
import pennylane as qml
import pytest
from catalyst.jax_primitives import decomposition_rule
from catalyst.passes import graph_decomposition

import peval
from tests.support import (
    ROTATIONS,
    assert_close,
    executed_gates,
    qnode,
    repeat,
    spread,
    spy_rule,
    undecomposed,
)


def phased(angle, x):
    spread(2)
    qml.PhaseShift(angle, 0)
    qml.CRY(x, [0, 1])
    return qml.expval(qml.Y(0) @ qml.Z(1))


@pytest.mark.parametrize(
    "transform", [qml.transforms.decompose, graph_decomposition, peval.decompose]
)
@pytest.mark.parametrize("place", ["qnode", "workflow"])
def test_qjit_sees_constants_from_outside_the_qnode(transform, place):
    seen = []
    rule = spy = spy_rule(seen)
    if transform is graph_decomposition:  # It takes only the name.
        rule = spy.name = f"spy_{place}"
    decompose = transform(gate_set=ROTATIONS, fixed_decomps={qml.PhaseShift: rule})
    circuit = decompose(qnode(phased, 2)) if place == "qnode" else qnode(phased, 2)

    def workflow(x):
        return circuit(jnp.sqrt(0.25), x) + 2 * circuit(0.25, x / 2)

    function = peval.qjit(decompose(workflow) if place == "workflow" else workflow)
    assert isinstance(function, catalyst.QJIT)
    wanted = undecomposed(phased, 2, 0.5, 0.3) + 2 * undecomposed(phased, 2, 0.25, 0.15)
    assert_close(function(0.3), wanted)
    assert seen == [0.5, 0.25]


def test_catalysts_own_rules_see_constants():
    seen = []

    @decomposition_rule(op_type=qml.PauliX)
    def x_to_rx(wire):
        qml.RX(np.pi, wire)
        qml.GlobalPhase(-np.pi / 2)

    @decomposition_rule(is_qreg=True, op_type=qml.IsingZZ)
    def ladder(angle, wires):
        seen.append(angle)
        qml.CNOT([wires[1], wires[0]])
        qml.RZ(angle, wires[0])
        qml.CNOT([wires[1], wires[0]])

    def plain():
        spread(2)
        qml.X(0)
        qml.IsingZZ(0.25, [0, 1])
        return qml.state()

    def circuit():
        x_to_rx(int)
        ladder(float, jax.core.ShapedArray((2,), int))
        return plain()

    rules = {qml.PauliX: x_to_rx, qml.IsingZZ: ladder}
    function = peval.qjit(graph_decomposition(qnode(circuit, 2), ROTATIONS, fixed_decomps=rules))
    assert_close(function(), undecomposed(plain, 2))
    assert seen[-1] == 0.25
    unregistered = graph_decomposition(qnode(plain, 2), ROTATIONS, fixed_decomps={"X": "absent"})
    with pytest.raises(peval.PevalError, match="names the rule 'absent'"):
        peval.qjit(unregistered)()


def test_compiled_function_inside_a_workflow():
    inner = qml.qjit(peval.decompose(qnode(phased, 2), gate_set=ROTATIONS), capture=True)
    assert_close(peval.qjit(lambda x: inner(0.5, x))(0.3), undecomposed(phased, 2, 0.5, 0.3))


def test_stock_transform_on_a_quantum_function():
    part = qml.transforms.decompose(lambda x: qml.CRY(x, [0, 1]), gate_set=ROTATIONS)

    def circuit(x):
        qml.Hadamard(0)
        part(x)
        return qml.expval(qml.Z(1))

    function = peval.qjit(qnode(circuit, 2))
    assert executed_gates(function, 0.3) == {"Hadamard": 1, "RY": 2, "CNOT": 2}


@pytest.mark.parametrize("qjit", [peval.qjit, lambda f, **k: qml.qjit(f, capture=True, **k)])
def test_static_argnums(qjit):
    seen = []
    rules = {qml.PhaseShift: spy_rule(seen)}
    circuit = peval.decompose(qnode(phased, 2), gate_set=ROTATIONS, fixed_decomps=rules)
    function = qjit(circuit, static_argnums=0)
    for angle in (0.5, 0.25):
        assert_close(function(angle, 0.3), undecomposed(phased, 2, angle, 0.3))
    assert seen == [0.5, 0.25]


def test_qnode_in_a_loop_of_the_workflow():
    circuit = peval.decompose(qnode(phased, 2), gate_set=ROTATIONS)

    def workflow(x):
        return qml.for_loop(3)(lambda i, x: circuit(0.5 * i, x))(x)

    wanted = 0.3
    for i in range(3):
        wanted = undecomposed(phased, 2, 0.5 * i, wanted)
    assert_close(peval.qjit(workflow)(0.3), wanted)
    assert_close(qml.qjit(workflow, capture=True)(0.3), wanted)
    assert_close(peval.specialize(workflow, 0.3).run(0.3), wanted)


def layered(depth, readout):
    def circuit(x):
        spread(3)
        for layer in range(depth):
            qml.CRY(x[0] * (layer + 1), [layer % 3, (layer + 1) % 3])
            qml.Toffoli([0, 1, 2])
            qml.IsingXX(jnp.sin(x[1]), [0, 2])
        repeat(2)(lambda i: qml.CRX(x[i], [i, 2]))()
        return readout()

    return circuit


def routes(workflow, *args):
    yield peval.qjit(workflow)
    yield qml.qjit(workflow, capture=True)
    yield peval.specialize(workflow, *args).run


X = np.array([0.3, 0.8])


# At depth 40, Catalyst 0.16 takes minutes, so `make test-next` must leave it out.
@pytest.mark.parametrize("depth", [2, pytest.param(40, marks=pytest.mark.sweep)])
@pytest.mark.parametrize("method", ["best", "parameter-shift", "finite-diff"])
def test_gradient(method, depth):
    circuit = layered(depth, lambda: qml.expval(qml.Z(2)))
    decomposed = peval.decompose(qnode(circuit, 3, diff_method=method), gate_set=ROTATIONS)
    wanted = jax.grad(qnode(circuit, 3, "default.qubit"))(X)
    keywords = {"method": "fd"} if method == "finite-diff" else {}
    for function in routes(lambda x: qml.grad(decomposed, argnums=0, **keywords)(x), X):
        assert_close(function(X), wanted, 1e-2 if keywords else 1e-8)


def test_jacobian():
    circuit = layered(2, lambda: qml.probs(wires=[2]))
    decomposed = peval.decompose(qnode(circuit, 3), gate_set=ROTATIONS)
    for function in routes(lambda x: qml.jacobian(decomposed, argnums=0)(x), X):
        assert_close(function(X), jax.jacobian(qnode(circuit, 3, "default.qubit"))(X))


@pytest.mark.parametrize("name", ["value_and_grad", "jvp", "vjp"])
def test_other_derivatives(name):
    circuit = layered(1, lambda: qml.expval(qml.Z(2)))
    decomposed = peval.decompose(qnode(circuit, 3), gate_set=ROTATIONS)
    value, slope = jax.value_and_grad(qnode(circuit, 3, "default.qubit"))(X)
    workflow, wanted = {
        "value_and_grad": (lambda x: qml.value_and_grad(decomposed)(x), (value, slope)),
        "jvp": (lambda x: qml.jvp(decomposed, [x], [jnp.ones(2)]), (value, slope.sum())),
        "vjp": (lambda x: qml.vjp(decomposed, [x], 2.0), (value, 2 * slope)),
    }[name]
    for function in routes(workflow, X):
        assert_close(function(X), wanted)


def test_differentiated_constant_is_not_folded_away():
    rules = {qml.PhaseShift: spy_rule([])}
    circuit = peval.decompose(qnode(phased, 2), gate_set=ROTATIONS, fixed_decomps=rules)
    wanted = jax.grad(qnode(phased, 2, "default.qubit"))(0.0, 0.3)
    assert abs(wanted) > 0.01
    for function in routes(lambda: qml.grad(circuit, argnums=0)(0.0, 0.3)):
        assert_close(function(), wanted)


def redundant(repeats=1):
    def circuit(x):
        for _ in range(repeats):
            qml.SWAP([0, 1])
            qml.CNOT([0, 1])
        qml.PhaseShift(x, 0)
        qml.PhaseShift(0.2, 0)
        return qml.probs()

    return peval.decompose(qnode(circuit, 2), gate_set=ROTATIONS)


@pytest.mark.parametrize("qjit", [peval.qjit, lambda f: qml.qjit(f, capture=True)])
def test_passes_after_the_decomposition(qjit):
    function = qjit(qml.transforms.merge_rotations(qml.transforms.cancel_inverses(redundant())))
    executed = executed_gates(function, 0.3)
    assert (executed["CNOT"], executed["RZ"]) == (2, 1)


def test_qjit_hides_no_gate_from_a_pass():
    function = peval.qjit(qml.transforms.cancel_inverses(redundant(400)))
    assert executed_gates(function, 0.3)["CNOT"] == 800


def test_qjit_hides_no_gate_from_a_pass_in_its_pipelines():
    pipelines = catalyst.pipelines.default_pipeline()
    pipelines[0][1].append("cancel-inverses")
    function = peval.qjit(redundant(400), pipelines=pipelines)
    assert executed_gates(function, 0.3)["CNOT"] == 800


def test_qjit_warns_of_passes_that_catalyst_would_skip():
    with pytest.warns(peval.PevalWarning, match="ignores circuit_transform_pipeline"):
        peval.qjit(redundant(), circuit_transform_pipeline={"cancel_inverses": {}})


def test_own_mlir_runs_the_passes():
    program = peval.specialize(qml.transforms.cancel_inverses(redundant()), 0.3)
    assert 'apply_registered_pass "cancel-inverses"' in program.mlir()
    assert_close(program.run(0.3), np.eye(4)[0])


def test_to_ppr():
    def circuit():
        qml.CCZ([0, 1, 2])
        return qml.probs()

    gate_set = {"Hadamard", "T", "Adjoint(T)", "CNOT"}
    decomposed = peval.decompose(qnode(circuit, 3, "null.qubit"), gate_set=gate_set)
    function = peval.qjit(catalyst.passes.to_ppr(decomposed))
    gates = qml.specs(function, level="user")().resources.gate_types
    assert gates["PPR-pi/8-w1"] == 7


def test_earlier_transform_runs_before_the_decomposition():
    def circuit():
        qml.CRX(0.1, [0, 1])
        qml.CRX(0.2, [0, 1])
        return qml.probs()

    merged = qml.transforms.merge_rotations(qnode(circuit, 2))
    for function in (
        qml.qjit(peval.decompose(merged, gate_set=ROTATIONS), capture=True),
        peval.qjit(qml.transforms.decompose(merged, gate_set=ROTATIONS)),
    ):
        assert executed_gates(function)["CNOT"] == 2


def test_earlier_compiler_pass_is_refused_with_the_fix():
    with pytest.raises(peval.PevalError, match=r"transform-order(.|\n)*Put @to_ppr above"):
        peval.decompose(catalyst.passes.to_ppr(qnode(phased, 2)), gate_set=ROTATIONS)


def test_two_decompositions_run_in_order():
    def circuit():
        qml.CZ([0, 1])
        return qml.probs()

    inner = peval.decompose(qnode(circuit, 2), gate_set={"Hadamard", "CNOT"})
    outer = peval.decompose(inner, gate_set={"CZ", "CNOT", "RZ", "RX"})
    assert set(executed_gates(qml.qjit(outer, capture=True))) == {"CNOT", "RZ", "RX", "GlobalPhase"}


def test_draw_and_specs_of_an_ordinary_qnode():
    drawing = qml.draw(redundant())(0.3)
    assert "RZ(0.30)" in drawing and "SWAP" not in drawing
    assert qml.specs(redundant())(0.3).resources.gate_types["CNOT"] == 4


def test_callbacks_run_under_qjit(capfd):
    def circuit(x):
        catalyst.debug.print("angle {x}", x=x)
        qml.X(0)
        qml.CRY(catalyst.pure_callback(np.arccos, float)(x), [0, 1])
        return qml.expval(qml.Z(1))

    assert_close(peval.qjit(peval.decompose(qnode(circuit, 2), gate_set=ROTATIONS))(0.25), 0.25)
    assert "angle 0.25" in capfd.readouterr().out
