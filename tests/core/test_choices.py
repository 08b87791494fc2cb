"""Bounds, batches and `OneOf` against brute force."""

import itertools
import random

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

from peval.core.choices.batch_evaluation import evaluate
from peval.core.choices.one_of import one_of
from peval.core.describe_value import describe
from peval.core.intervals import bounds, size
from peval.core.jaxprs import to_jaxpr
from peval.core.limits import Limits
from peval.core.values import Known
from tests.core.helpers import call, evaluated, same_bits, variable

TABLE = np.array([0.5, 0.25, 0.5, 0.0, -0.0, 2.0, 3.0, 0.25])
HUGE = range(10**12)


def table():
    return jnp.asarray(TABLE)


@pytest.mark.parametrize(
    ("fn", "domain", "expected"),
    [
        (lambda i: i % 8, range(2**63 - 1), range(8)),
        (lambda i: i % 8, None, range(8)),
        (lambda i: i // 10, HUGE, range(10**11)),
        (lambda i: (i >> 3) & 1, None, range(2)),
        (lambda i: i + 1, range(2**63), None),
        (lambda i: i * 2, None, None),
        (lambda i: i < 0, HUGE, range(1)),
        (lambda i: jnp.array([4, 9, 6])[i], None, range(4, 10)),
        (lambda i: 2**i, range(5), range(1, 17)),
    ],
)
def test_bounds(fn, domain, expected):
    assert bounds(evaluated(fn, variable(domain=domain))[1][0]) == expected


def test_size():
    assert [size(r) for r in (range(2**70), range(9, 0, -2), range(0))] == [2**70, 5, 0]


OPERATIONS = [
    *(lax.add, lax.sub, lax.mul, lax.div, lax.rem, lax.min, lax.max, jnp.mod, jnp.floor_divide),
    *(lax.bitwise_and, lax.bitwise_or, lax.bitwise_xor, lax.shift_left, lax.shift_right_logical),
    lax.shift_right_arithmetic,
    lambda a, b: jnp.where(a < b, -a, ~b),
    lambda a, b: jnp.where((a != b) & ~(a >= 3), abs(a), lax.sign(b)),
    lambda a, b: lax.clamp(a, b, a**2),
    lambda a, b: jnp.take(jnp.array([3, -2, 7], a.dtype), a) + jnp.array([a, b]).sum(dtype=a.dtype),
]


@pytest.mark.parametrize("dtype", [np.int8, np.uint8])
def test_bounds_hold_every_value(dtype):
    rng, info = random.Random(0), np.iinfo(dtype)
    everything = np.arange(info.min, info.max + 1).astype(dtype)
    for fn in OPERATIONS[: None if info.min else -1]:
        truth = np.array(jax.jit(jax.vmap(jax.vmap(fn, (None, 0)), (0, None)))(*[everything] * 2))
        for _ in range(40):
            starts = [max(info.min, rng.choice([-128, -9, -1, 0, 1, 5, 100])) for _ in "ab"]
            a, b = (range(start, start + rng.choice([1, 3, 12, 28])) for start in starts)
            evaluator, _ = evaluated(tuple)
            found = bounds(evaluator.trace(fn, variable(dtype, a), variable(dtype, b)))
            seen = truth[np.ix_(np.array(a) - info.min, np.array(b) - info.min)]
            assert found is None or (found[0] <= seen.min() and seen.max() <= found[-1]), (fn, a, b)


@pytest.mark.parametrize(
    "fn",
    [
        lambda i: table()[i % 8] * i,
        lambda i: jnp.tanh(i / 999) + jnp.exp(i / 777) * jnp.sin(i),
        lambda i: jnp.take(table().reshape(4, 2), i % 6, axis=0) / (i - 3),
        lambda i: jnp.sum(jnp.array([i / 7, 0.1, 1e9]) * 0.3),
        lambda i: lax.cond(i % 2, lambda: i * 0.5, lambda: jax.nn.relu(9.0 - i)),
    ],
)
@pytest.mark.parametrize("points", [20, 3000])
def test_a_batch_has_the_bits_of_single_folds(fn, points):
    i = variable()
    evaluator, values = evaluated(fn, i)
    (results,) = evaluate(values, {i: np.arange(points)})
    for point in range(0, points, 1 + points // 200):
        assert same_bits(results[point], evaluator.trace(fn, Known.of(np.int64(point))).value)


def nested_choice(x):
    return lax.cond(x > 0, lambda: lax.cond(x > 5, lambda: 0.1, lambda: 0.2), lambda: 0.3)


@pytest.mark.parametrize(
    ("fn", "domains"),
    [
        (lambda i: table()[i % 8], [HUGE]),
        (lambda i: (table()[i % 8], table()[(i % 8) // 2] * 2), [HUGE]),
        (lambda i: table()[i % 8], [range(0, 100, 4)]),
        (lambda i: np.pi / 2**i, [range(5)]),
        (lambda i: (i * 3 % 7, i * 5 % 11), [range(18, -2, -3)]),
        (lambda i: (i < 3, i < 6), [range(10)]),
        (lambda i, j: (i - j) * 0.5, [range(3), range(-2, 2)]),
        (lambda x: jnp.where(x * 0.5 > 0, 0.1, 0.2), [None]),
        (nested_choice, [None]),
        (lambda n: lax.switch(n, [lambda: 1.0, lambda: 2.0, lambda: 1.0]), [None]),
        (lambda n: table()[n], [None]),
        (lambda n: jnp.take(table(), n), [None]),
        (lambda n: table().reshape(4, 2)[n], [None]),
        (lambda m, n: table().reshape(2, 4).at[m, n].get(mode="fill"), [None, None]),
    ],
)
def test_one_of_lists_what_occurs_and_selects_it(fn, domains):
    inputs = [variable(domain=domain) for domain in domains]
    evaluator, values = evaluated(fn, *inputs)
    choice = one_of(values, Limits())
    results = [choice.select(evaluator)]
    selector = jax.jit(lambda *p: call(to_jaxpr(inputs, evaluator.code, results), *p)[0])
    original, taken = jax.jit(fn), set()
    for point in itertools.product(*((domain or range(-11, 12))[:40] for domain in domains)):
        case = selector(*point)
        assert case.dtype == np.int64
        expected = jax.tree.leaves(original(*point))
        assert all(same_bits(a.value, b) for a, b in zip(choice.cases[case], expected, strict=True))
        taken.add(int(case))
    assert taken == set(range(choice.count))
    assert len(set(choice.cases)) == choice.count


@pytest.mark.parametrize(
    ("fn", "domain"),
    [
        (lambda i: i * 0.5, HUGE),
        (lambda i: i * 0.5, None),
        (lambda i: lax.while_loop(lambda c: c != 0, lambda c: c - 2, i), range(2)),
        (lambda i: jax.pure_callback(abs, i, i), range(2)),
    ],
)
def test_no_finite_cut(fn, domain):
    assert one_of(evaluated(fn, variable(domain=domain))[1], Limits()) is None


def test_describe():
    def fn(x):
        return 0.5, jnp.array([x, 1, 2]), jnp.where(x > 0, 1, 2), x + 1

    assert [describe(value, Limits()) for value in evaluated(fn, variable(float))[1]] == [
        "known 0.5",
        "partial (2 of 3 known)",
        "one of 2",
        "unknown (argument x)",
    ]
