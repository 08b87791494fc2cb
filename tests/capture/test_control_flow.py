"""Loops, branches and subroutines, and the values that stay known inside them."""

import linecache

import jax
import jax.numpy as jnp
import numpy as np
import pennylane as qml
import pytest

import peval
from benchmarks.workloads import angle_table
from tests.support import (
    ROTATIONS,
    assert_close,
    check_everywhere,
    qnode,
    repeat,
    spread,
    spy_rule,
    undecomposed,
)

TABLE = np.array([0.0, 0.5, 0.25])


def known_branch(x, n):
    qml.cond(jnp.sin(1.0) > 0, lambda: qml.PhaseShift(0.5, 0), lambda: qml.PhaseShift(x, 0))()


def run_time_loop(x, n):
    @qml.for_loop(n)
    def step(i):
        qml.PhaseShift(jnp.sqrt(0.25), i % 2)
        qml.CRX(x * i, [0, 1])

    step()


def partly_known_array(x, n):
    angles = jnp.array([0.5, x, 0.25]) * 2
    for position in range(3):
        qml.PhaseShift(angles[position], 0)
        qml.Hadamard(0)


def updated_array(x, n):
    qml.PhaseShift(jnp.full(3, x).at[1].set(0.5)[1], 0)


def table_in_run_time_loop(x, n):
    @qml.for_loop(n)
    def step(i):
        qml.PhaseShift(jnp.asarray(TABLE)[i % 3], 0)
        qml.Hadamard(0)

    step()


def table_at_run_time_index(x, n):
    qml.PhaseShift(jnp.asarray(TABLE)[n - 3], 0)


def choice(x, n):
    qml.PhaseShift(jnp.where(x > 0, 0.5, 0.25), 0)


def branch_result(x, n):
    qml.PhaseShift(qml.cond(x > 1, lambda: 0.5, lambda: 0.25)(), 0)


def unchanged_carry(x, n):
    @qml.for_loop(n)
    def step(i, angle, total):
        qml.PhaseShift(angle, 0)
        qml.RX(total, 0)
        return angle, total + x

    step(0.5, 0)


def known_while(x, n):
    @qml.while_loop(lambda angle: angle > 0.2)
    def step(angle):
        qml.PhaseShift(angle, 0)
        qml.RX(x, 0)
        return angle / 2

    qml.PhaseShift(step(1.0), 1)


def python_list_in_loop(x, n):
    angles = [0.5, 0.25]
    repeat(2)(lambda i: qml.PhaseShift(angles[i], i))()


def subroutine(x, n):
    @qml.capture.subroutine
    def turn(angle, wire):
        qml.PhaseShift(angle, wire)
        qml.RX(x, wire)

    turn(0.5, 0)
    turn(0.25, 1)


def jitted_helper(x, n):
    qml.PhaseShift(jax.jit(lambda a, b: (a / 2, b))(1.0, x)[0], 0)


def scanned(x, n):
    _, halves = jax.lax.scan(lambda a, _: (a / 2, a), 0.5, length=2)
    repeat(2)(lambda i: qml.PhaseShift(halves[i], i))()


def downward_loop(x, n):
    repeat(n, -1, -2)(lambda i: qml.CRY(x + i, [i % 2, 1 - i % 2]))()


def elif_chain(x, n):
    @qml.for_loop(n)
    def step(i):
        others = ((i == 1, lambda: qml.PhaseShift(0.5, 0)), (i == 2, lambda: qml.SX(1)))
        qml.cond(i == 0, lambda: qml.CH([0, 1]), lambda: qml.CRY(x, [1, 0]), others)()

    step()


SEEN = {
    known_branch: {0.5},
    run_time_loop: {0.5},
    partly_known_array: {1.0, None, 0.5},
    updated_array: {0.5},
    table_in_run_time_loop: {0.0, 0.5, 0.25},
    table_at_run_time_index: {0.0, 0.5, 0.25},
    choice: {0.5, 0.25},
    branch_result: {0.5, 0.25},
    unchanged_carry: {0.5},
    known_while: {1.0, 0.5, 0.25, 0.125},
    python_list_in_loop: {0.5, 0.25},
    subroutine: {0.5, 0.25},
    jitted_helper: {0.5},
    scanned: {0.5, 0.25},
    downward_loop: set(),
    elif_chain: {0.5},
}


@pytest.mark.parametrize("part", SEEN)
def test_rule_sees_what_is_known(part):
    def circuit(x, n):
        spread(2)
        part(x, n)
        return qml.state()

    seen = []
    gate_set = ROTATIONS | {"Hadamard", "SX", "CH"}
    rules = {qml.PhaseShift: spy_rule(seen)}
    check_everywhere(circuit, 2, 0.3, 5, gate_set=gate_set, fixed_decomps=rules)
    assert set(seen) == SEEN[part]


def branching(x, n):
    spread(2)
    for i in range(n):
        if x * i > 0.5:
            qml.PhaseShift(0.5, 0)
        else:
            qml.CRY(x, [0, 1])
    while x < 2:
        qml.CRX(x, [1, 0])
        x = x * 2
    return qml.state()


@pytest.mark.parametrize("route", ["stock", "peval", "specialize"])
def test_autograph(route):
    seen = []
    options = {"gate_set": ROTATIONS, "fixed_decomps": {qml.PhaseShift: spy_rule(seen)}}
    if route == "peval":
        function = peval.qjit(qml.decompose(qnode(branching, 2), **options), autograph=True)
    else:
        decomposed = peval.decompose(qnode(branching, 2), **options)
        function = qml.qjit(decomposed, capture=True, autograph=True)
    if route == "specialize":
        function = peval.specialize(function, 0.3, 4).run
    assert_close(function(0.3, 4), undecomposed(branching, 2, 0.3, 4))
    assert set(seen) == {0.5}


def test_autograph_keeps_the_users_lines():
    function = peval.qjit(qml.decompose(qnode(branching, 2), gate_set={"RX", "RY"}), autograph=True)
    with pytest.raises(peval.PevalError, match="no-route") as caught:
        function(0.3, 4)
    assert "qml.CRY" in linecache.getline(*caught.value.site)


def test_long_table_loop_is_no_larger_than_a_short_one():
    def specialized(steps):
        workload = angle_table(steps)
        return peval.specialize(qnode(workload.circuit, workload.wires), **workload.options)

    short, long, once = specialized(100), specialized(10**6), specialized(8)
    assert len(str(long.jaxpr).splitlines()) <= len(str(short.jaxpr).splitlines())
    toffolis = sum(op.name == "Toffoli" for op in once.tape().operations)
    assert toffolis < 8 * 2 * 19  # The full width would take this many.
    assert long.resources().toffoli_count == toffolis * 10**6 // 8
