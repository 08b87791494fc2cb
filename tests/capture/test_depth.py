"""A deep program works, and one past the bounds gets a `limit` error that names its line."""

import sys
from functools import partial

import jax
import numpy as np
import pennylane as qml
import pytest
import sympy

import peval
from tests.support import repeat

# From 3.12 on, Python has a fixed limit of its own for calls that pass through C.
DEEP = 200 if sys.version_info < (3, 12) else 40

LEVELS = {
    "loops": lambda inner, n: repeat(n)(lambda _: inner())(),
    "branches": lambda inner, n: qml.cond(n > 0, inner)(),
    "adjoints": lambda inner, n: qml.adjoint(inner)(),
    "while loops": lambda inner, n: qml.while_loop(lambda i: i < n)(lambda i: inner() or i + 1)(0),
}


def nest(level, depth, n):
    if depth:
        level(partial(nest, level, depth - 1, n), n)
    else:
        qml.T(0)


@pytest.mark.parametrize("kind", ["loops", "branches", "adjoints"])
def test_every_method_takes_a_deep_program(kind):
    before = sys.getrecursionlimit()
    depth = DEEP if kind == "loops" else DEEP // 2
    program = peval.specialize(lambda n: nest(LEVELS[kind], depth, n), 1, gate_set={"T"})
    assert [op.name for op in program.tape(1).operations] == ["T"]
    assert sympy.sympify(program.resources().t_count).subs("n", 1) == 1
    assert program.mlir().count('"T"') == 1
    assert str(program.jaxpr).count("name=T") == 1
    assert "T" in program.explain().gates
    assert sys.getrecursionlimit() == before


def test_a_tape_that_must_be_too_long_is_refused_before_it_is_made():
    program = peval.specialize(lambda: nest(LEVELS["loops"], DEEP, 2), gate_set={"T"})
    assert program.resources().t_count == 2**DEEP
    with pytest.raises(peval.PevalError, match=r"\[limit\] The tape"):
        program.tape()


@pytest.mark.parametrize("known", [False, True])
@pytest.mark.parametrize("kind", LEVELS)
def test_endless_nesting(kind, known):
    with pytest.raises(peval.PevalError, match=r"(?s)\[limit\].*test_depth\.py"):
        peval.specialize(lambda n: nest(LEVELS[kind], -1, 2 if known else n), 1, gate_set={"T"})


def plainly(x):
    plainly(x)


def through_c(x):
    list(map(through_c, [x]))


def through_jit(x):
    jax.jit(lambda y: through_jit(y))(x)


@pytest.mark.parametrize(
    "function", [plainly, through_c, pytest.param(through_jit, marks=pytest.mark.sweep)]
)
def test_endless_recursion(function):
    with pytest.raises(peval.PevalError, match=r"(?s)\[limit\].*recurses.*test_depth\.py"):
        peval.specialize(function, 1.0)


@pytest.mark.parametrize("seed", range(6))
def test_a_tall_tower_of_modifiers(seed):
    rng = np.random.default_rng(seed)
    steps = rng.permutation(["adjoint"] * (40 + seed) + [1] * 20 + ["on", -1, "off", 2, 3][:seed])
    matrix, wires = np.diag(np.exp([-0.05j, 0.05j])), 1
    for step in steps:
        if step in ("on", "off"):
            chosen = np.diag([step == "off", step == "on"]).astype(int)
            matrix = np.kron(chosen, matrix) + np.kron(np.eye(2) - chosen, np.eye(2**wires))
            wires += 1
        else:
            matrix = np.linalg.matrix_power(matrix, -1 if step == "adjoint" else int(step))

    def circuit():
        op = qml.RZ(0.1, 0)
        for step in steps:
            if step in ("on", "off"):
                op = qml.ctrl(op, len(op.wires), [step == "on"])
            else:
                op = qml.adjoint(op) if step == "adjoint" else qml.pow(op, int(step))

    tape = peval.specialize(circuit, gate_set={"RZ", "RY", "CNOT", "X"}).tape()
    assert np.allclose(qml.matrix(tape, wire_order=range(wires)[::-1]), matrix)


def test_operators_nested_too_deep():
    def circuit():
        op = qml.T(0)
        for _ in range(100):
            op = qml.change_op_basis(qml.X(0), op)

    with pytest.raises(peval.PevalError, match=r"\[limit\]"):
        peval.specialize(circuit, gate_set={"T", "X"})
