"""A count that is hard to work out is exact, or else a sound bound with a warning."""

import json
import sys
from math import comb

import jax.numpy as jnp
import numpy as np
import pennylane as qml
import pytest
import sympy

import peval
from tests.support import repeat

pytestmark = pytest.mark.filterwarnings("error::peval.PevalWarning")

MILLION = 10**6


def counted(circuit, *args):
    return peval.specialize(circuit, *args, gate_set={"T"}).resources()


def gates(length):
    repeat(length)(lambda _: qml.T(0))()


def loosely(circuit, *args):
    with pytest.warns(peval.PevalWarning, match="test_hard_counts.py.* would take too long"):
        resources = counted(circuit, *args)
    assert not resources.exact
    return resources.lower.t_count, resources.t_count


def simplex(length, depth):
    if depth:
        qml.for_loop(length)(lambda i: simplex(i, depth - 1))()
    else:
        qml.T(0)


def test_a_sum_of_sums_of_quotients():
    resources = counted(repeat(MILLION)(lambda i: repeat(i)(lambda j: gates(j // 3))()))
    assert resources.t_count == sum(j // 3 * (MILLION - 1 - j) for j in range(MILLION))
    assert resources.exact and type(resources.t_count) is int


def test_quotients_along_a_huge_loop():
    laps = 10**12
    assert counted(repeat(3 * laps)(lambda i: gates(i // 3))).t_count == 3 * comb(laps, 2)


def wrapped(number, bits):
    return (number + 2 ** (bits - 1)) % 2**bits - 2 ** (bits - 1)


LENGTHS = {
    "past a float's digits": (lambda i: (i + 2**58) // 7, None),
    "past int64 in all": (lambda i: (i % 1000) * 2**52 + i // 2, None),
    "a remainder of a remainder": (lambda i: (2 * (i % 701)) % 997, None),
    "overflow": (lambda i: i * 3**39 % 1009, lambda i: wrapped(i * 3**39, 64) % 1009),
    "a narrow type": (lambda i: (i * 37).astype(np.int16), lambda i: wrapped(i * 37, 16)),
    "a guarded division": (
        lambda i: jnp.where(i > 0, MILLION // i, 3),
        lambda i: MILLION // i if i else 3,
    ),
    "a shift": (lambda i: (1 << (i % 40)) + i, None),
}


@pytest.mark.parametrize("case", LENGTHS)
def test_lengths_follow_integer_arithmetic(case):
    traced, plain = LENGTHS[case]
    resources = counted(repeat(3000)(lambda i: gates(traced(i))))
    assert resources.exact
    assert resources.t_count == sum(max(0, (plain or traced)(i)) for i in range(3000))


@pytest.mark.parametrize(
    ("length", "n", "expected"),
    [
        (lambda n: (2 * (n % 3)) % 5, 2, 4),
        (lambda n: n.astype(np.uint8), -1, 255),
        (lambda n: n.astype(np.int8), 300, 44),
        (lambda n: jnp.where(n > 0, 12 // n, 5), 0, 5),
    ],
)
def test_formulas_follow_integer_arithmetic(length, n, expected):
    assert counted(lambda n: gates(length(n)), 1).t_count.subs("n", n) == expected


def test_a_quotient_reads_as_one():
    assert str(counted(lambda n: gates(n // 3), 1).t_count) == "Max(0, floor(n/3))"


def test_a_long_chain_of_choices():
    def circuit(n):
        for _ in range(12):
            n = jnp.where(n % 2 == 0, n // 2, 3 * n + 1)
        gates(n)
        gates(jnp.clip(n, 2, 9))

    assert loosely(circuit, 27) == (2, sympy.oo)


def test_a_deep_triangle():
    assert counted(lambda n: simplex(n, 12), 1).t_count.subs("n", 40) == comb(40, 12)


def test_a_triangle_that_is_too_deep():
    least, most = loosely(lambda: simplex(MILLION, 40))
    assert least <= comb(MILLION, 40) <= most <= MILLION**40


def test_too_many_terms_leave_the_other_loops_exact():
    def circuit():
        repeat(10**9)(lambda i: gates(jnp.minimum(i * i // 1000, 5 * MILLION)))()
        simplex(MILLION, 2)

    least, most = loosely(circuit)
    assert (least, most) == (comb(MILLION, 2), comb(MILLION, 2) + 10**9 * 5 * MILLION)


def test_too_many_cases():
    def nest(n, depth):
        if depth:
            repeat(n)(lambda i: (qml.cond(i % 3 == 1, qml.T)(0), nest(n, depth - 1)))()

    assert loosely(lambda n: nest(n, 30), 1)[1] == sympy.oo


def test_loops_that_share_no_variable():
    def nest(lengths, outer):
        if len(lengths):
            repeat(lengths[0] + outer)(lambda i: nest(lengths[1:], outer + i))()
        else:
            qml.T(0)

    assert loosely(lambda lengths: nest(list(lengths), 0), np.ones(30, int)) == (0, sympy.oo)


def huge(depth, inner):
    return repeat(2**62)(lambda _: huge(depth - 1, inner)()) if depth else inner


def test_counts_past_the_largest_float():
    def circuit(n):
        huge(20, lambda: qml.RZ(0.3, 0))()
        repeat(n)(lambda _: qml.CZ([0, 1]))()

    rules = {qml.RZ: peval.rules.clifford_t(0.1)}
    options = {"gate_set": {"Hadamard", "S", "T", "CNOT"}, "fixed_decomps": rules}
    one = peval.specialize(lambda: qml.RZ(0.3, 0), **options).resources()
    with pytest.warns(peval.PevalWarning, match="error_bound is unbounded"):
        program = peval.specialize(circuit, 1, **options)
    with pytest.warns(peval.PevalWarning, match="error_bound is unbounded"):
        resources = program.resources()
    assert (resources.t_count, resources.error_bound) == (one.t_count * 2**1240, sympy.oo)
    assert json.loads(json.dumps(resources.to_json()))["t_count"] == resources.t_count
    assert f"{resources.t_count:,}" in str(program.explain())


@pytest.mark.skipif(sys.version_info >= (3, 12), reason="Python may refuse so deep a program")
def test_a_count_that_python_cannot_print():
    with pytest.raises(peval.PevalError, match=r"\[limit\].*2\*\*10000"):
        counted(huge(170, lambda: qml.T(0)))


def test_a_loop_over_all_of_int64():
    loop = repeat(-(2**63), 2**63 - 1)(lambda i: qml.cond(i % 2 == 0, qml.T)(0))
    resources = counted(loop)
    assert resources.lower.t_count <= 2**63 <= resources.t_count
