"""`peval.decompose` of a plxpr and `Program.plxpr` give what stock Catalyst runs."""

import jax
import jax.numpy as jnp
import numpy as np
import pennylane as qml
import pytest
from jax.extend.core import ClosedJaxpr

import peval
from peval.core._jax import PRIMITIVES
from tests.plxpr.circuits import ARGS, CIRCUITS, WIRES
from tests.plxpr.helpers import captured, equations, names, operator_names, run_stock
from tests.support import PROGRAMS, ROTATIONS, assert_close, expected, load, qnode, undecomposed
from tests.tiers import SWEEP, one_in

CAPTURED = [name for name in PROGRAMS if not name.startswith("spellings")]


def is_stock(plxpr):
    own = {*PRIMITIVES.values(), qml.capture.primitives.quantum_subroutine_prim}
    return all(e.primitive in own or hasattr(e.primitive, "prim_type") for e in equations(plxpr))


@pytest.mark.parametrize("name", one_in(8, CAPTURED, SWEEP))
def test_example_program_goes_from_plxpr_to_stock_catalyst(name):
    p = load(name)
    plxpr = captured(qnode(p.circuit, p.WIRES), *p.ARGS)
    decomposed = peval.decompose(plxpr, **p.OPTIONS)
    assert type(decomposed) is ClosedJaxpr
    assert decomposed.in_avals == plxpr.in_avals
    assert is_stock(decomposed)
    assert_close(run_stock(decomposed, *p.ARGS), expected(name))


@pytest.mark.parametrize("name", CAPTURED)
def test_example_program_has_the_same_gates_from_its_plxpr(name):
    p = load(name)
    function = qnode(p.circuit, p.WIRES)
    counts = [
        peval.specialize(subject, *p.ARGS, **p.OPTIONS).resources().gates
        for subject in (function, captured(function, *p.ARGS))
    ]
    assert counts[0] == counts[1]


@pytest.mark.parametrize("name", one_in(3, CIRCUITS, SWEEP))
def test_each_kind_of_equation(name):
    decomposed = peval.decompose(captured(qnode(CIRCUITS[name], WIRES), *ARGS), gate_set=ROTATIONS)
    observables = {"PauliX", "PauliY", "Prod", "LinearCombination"}
    assert set(operator_names(decomposed)) <= ROTATIONS | observables
    assert_close(run_stock(decomposed, *ARGS), undecomposed(CIRCUITS[name], WIRES + 1, *ARGS))


def layers(x):
    for angle in np.linspace(0.1, 1, 12):
        qml.CRY(angle, [0, 1])
        qml.CRX(x, [1, 0])
        qml.Hadamard(0)
    return qml.expval(qml.Z(1))


@pytest.mark.parametrize("layout", ["flat", "shared", "table"])
def test_program_in_each_layout_runs_and_comes_back_in(layout):
    program = peval.specialize(qnode(layers, 2), 0.3, gate_set=ROTATIONS, layout=layout)
    wanted = undecomposed(layers, 2, 0.7)
    assert is_stock(program.plxpr)
    assert_close(run_stock(program.plxpr, 0.7), wanted)
    assert_close(peval.specialize(program.plxpr).run(0.7), wanted)


def test_derivative_of_a_table():
    def slope(x):
        return qml.grad(qnode(layers, 2, diff_method="adjoint"), argnums=0)(x)

    decomposed = peval.decompose(captured(slope, 0.3), gate_set=ROTATIONS, layout="table")
    ends = [undecomposed(layers, 2, 0.3 + step) for step in (1e-6, -1e-6)]
    assert is_stock(decomposed)
    assert_close(run_stock(decomposed, 0.3), (ends[0] - ends[1]) / 2e-6, 1e-7)


@pytest.mark.parametrize("labels", [[1, 0], [7, 3], ["a", "b"]])
def test_wires_mean_the_same_to_catalyst_and_to_peval(labels):
    def circuit():
        qml.X(labels[0])
        return qml.probs(wires=labels), qml.probs()

    function = qnode(circuit, labels)
    plxpr = peval.specialize(function).plxpr
    for results in run_stock(plxpr), peval.specialize(plxpr).run():
        assert_close(results, [np.eye(4)[2]] * 2)
    assert function.device.wires.tolist() == labels


def test_quantum_function_stays_one_and_a_program_gets_a_device():
    decomposed = peval.decompose(captured(layers, 0.3), gate_set=ROTATIONS)
    assert "qnode" not in names(decomposed)

    def circuit(x):
        return jax.core.eval_jaxpr(decomposed.jaxpr, decomposed.consts, x)

    wanted = undecomposed(layers, 2, 0.3)
    assert_close(qml.qjit(qnode(circuit, 2), capture=True)(0.3), wanted)
    assert_close(run_stock(peval.specialize(layers, 0.3).plxpr, 0.3), wanted)


def test_loop_stays_rolled_and_static_arguments_drop_out():
    def circuit(x, steps):
        @qml.for_loop(steps)
        def step(_):
            qml.CRZ(x, [0, 1])

        step()
        return qml.state()

    program = peval.specialize(qnode(circuit, 2), 0.3, 10**9, static_argnums=1, gate_set=ROTATIONS)
    assert len(program.plxpr.in_avals) == 1
    assert operator_names(program.plxpr) == ["RZ", "CNOT", "RZ", "CNOT"]


def test_plxpr_in_32_bits_keeps_its_arguments():
    plxpr = captured(qnode(layers, 2), 0.3, wide=False)
    decomposed = peval.decompose(plxpr, gate_set=ROTATIONS)
    assert decomposed.in_avals == plxpr.in_avals
    assert_close(run_stock(decomposed, jnp.float32(0.3)), undecomposed(layers, 2, 0.3), 1e-5)


def test_plxpr_that_closes_over_a_tracer():
    def flow(x):
        inner = peval.decompose(jax.make_jaxpr(lambda: qnode(layers, 2)(x))(), gate_set=ROTATIONS)
        return jax.core.eval_jaxpr(inner.jaxpr, inner.consts)

    assert_close(qml.qjit(flow, capture=True)(0.3), undecomposed(layers, 2, 0.3))


@pytest.mark.parametrize("is_on", [False, True])
def test_capture_switch_stays_as_it_was(is_on):
    plxpr = captured(qnode(layers, 2), 0.3)
    (qml.capture.enable if is_on else qml.capture.disable)()
    assert "CRY" not in names(peval.decompose(gate_set=ROTATIONS)(plxpr))
    assert qml.capture.enabled() == is_on
