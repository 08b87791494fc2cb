"""The evaluator, one language construct at a time."""

import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax.extend.core import Primitive

from peval.core.errors import Code, PevalError, PevalWarning
from peval.core.partial_eval import partial_eval
from peval.core.provenance import causes
from peval.core.values import Known, Partial, Source
from tests.core.helpers import call, evaluated, names, variable


def residual(fn, *args, known=(0,)):
    """The residual jaxpr, after a check of its types and its results."""
    closed = jax.make_jaxpr(fn)(*args)
    result = partial_eval(closed, {k: args[k] for k in known})
    assert result.out_avals == closed.out_avals
    rest = [arg for k, arg in enumerate(args) if k not in known]
    for got, expected in zip(call(result, *rest), call(closed, *args), strict=True):
        np.testing.assert_allclose(got, expected, rtol=1e-6)
    return result


@pytest.mark.parametrize("x64", [False, True])
def test_calls_inline_and_constants_fold(x64):
    with jax.experimental.enable_x64(x64):
        result = residual(lambda a, x: jax.jit(lambda u, v: jnp.sin(u) * v)(a, x), 2.0, 3.0)
    assert names(result) == ["mul"]


def test_zero_times_unknown_is_kept():
    assert np.isnan(call(residual(lambda a, x: a * x, 0.0, 1.0), np.inf)[0])


def test_common_equations_are_shared_only_with_open_scopes():
    x = variable(float)
    evaluator, (outer,) = evaluated(lax.sin, x)
    with evaluator.scope():
        assert evaluator.trace(lax.sin, x) is outer
        inner = evaluator.trace(lax.cos, x)
    with evaluator.scope(closed=True):
        assert evaluator.trace(lax.sin, x) is not outer
    assert evaluator.trace(lax.cos, x) is not inner


@pytest.mark.parametrize(
    "fn",
    [
        lambda x: jnp.array([x, 0.5, 2.0]),
        lambda x: jnp.sin(jnp.array([x, 0.5]))[::-1] * 2,
        lambda x: jnp.ones((2, 2)).at[0, 1].set(x).T.ravel(),
        lambda x: jnp.ones(3).at[jnp.array([1, 1])].add(jnp.array([x, 2.0])),
        lambda x: jnp.pad(jnp.full(2, x), 1, constant_values=3.0),
        lambda x: jnp.take(jnp.array([x, 0.5]), jnp.array([0, 1, 7])),
        lambda x: jnp.where(jnp.array([True, False]), x, 4.0).astype(int),
        lambda x: jnp.split(jnp.array([1.0, 2.0, x, 3.0]), 2)[1],
        lambda x: lax.dynamic_update_slice(jnp.full(3, x), jnp.ones(2), (5,)),
    ],
)
def test_exactly_the_constant_elements_are_known(fn):
    _, (array, *elements) = evaluated(lambda x: (fn(x), *fn(x)), variable(float))
    first, second = np.array(fn(10.0)), np.array(fn(20.0))
    assert isinstance(array, Partial)
    for element, a, b in zip(elements, first, second, strict=True):
        assert isinstance(element, Known) == np.array_equal(a, b, equal_nan=True)
        if isinstance(element, Known):
            np.testing.assert_array_equal(element.value, a)


def test_known_branch_folds():
    assert names(residual(lambda i, x: lax.switch(i, [jnp.sin, jnp.cos], x), 9, 1.0)) == ["cos"]


def test_unknown_branch_is_specialised():
    def fn(a, x):
        return lax.cond(x > 0, lambda: (a + 1, jnp.exp(a) * x), lambda: (2 * a, x))

    result = residual(fn, 1.0, 3.0)
    assert result.jaxpr.outvars[0].val == 2.0
    assert [names(branch) for branch in result.eqns[-1].params["branches"]] == [[], ["mul"]]


def test_known_loops_fold():
    def fn(n):
        total = lax.while_loop(lambda c: c < n, lambda c: 2 * c + 1, 0)
        lanes = jax.vmap(lambda c: lax.while_loop(lambda c: c < n, lambda c: c + 3, c))
        scanned = lax.scan(lambda c, x: (c + x, c), total, jnp.arange(4), reverse=True)
        return scanned, lanes(jnp.array([0, 8, 20]))

    assert not residual(fn, 10).eqns


def test_a_carry_is_known_only_if_unchanged():
    def fn(a, x):
        return lax.while_loop(
            lambda c: c[3] < 9, lambda c: (c[0], -c[1], c[1], c[3] + 1), (a,) * 3 + (x,)
        )

    result = residual(fn, 0.0, 0.5)
    assert [hasattr(output, "val") for output in result.jaxpr.outvars] == [True] + [False] * 3


def test_custom_derivatives_survive():
    @jax.custom_jvp
    def step(x):
        return jnp.ones_like(x)

    step.defjvps(lambda t, _, x: 5 * t)
    clipped = jax.custom_vjp(lambda a, x: a * x)
    clipped.defvjp(lambda a, x: (a * x, None), lambda _, g: (g, 7 * g))

    def fn(a, x):
        return step(x) + clipped(a, x) + step(a) + jax.checkpoint(lambda u, v: u * u * v)(a, x)

    result = residual(fn, 2.0, 1.0)
    assert names(result).count("custom_jvp_call") == 1
    slopes = jax.jit(jax.vmap(jax.grad(lambda x: call(result, x)[0])))(jnp.ones(2))
    assert slopes.tolist() == [5 + 7 + 4] * 2


def test_a_traced_known_value_stays_differentiable():
    closed = jax.make_jaxpr(lambda a, x: a * a * x)(1.0, 1.0)
    assert jax.jit(jax.grad(lambda a: call(partial_eval(closed, {0: a}), 5.0)[0]))(3.0) == 30


def test_random_keys_fold_or_stay():
    def fn(key, x):
        key, draws = lax.scan(lambda k, _: tuple(jax.random.split(k)), key, length=2)
        return jax.random.uniform(draws[1]) + jax.random.uniform(key) + x

    assert names(residual(fn, jax.random.key(1), 1.0))[-1:] == ["add"]
    assert len(residual(fn, jax.random.key(1), 1.0).eqns) <= 2
    assert "scan" in names(residual(fn, jax.random.key(1), 1.0, known=(1,)))


def test_effects_keep_their_order():
    seen = []

    def note(value):
        jax.debug.callback(lambda v: seen.append(int(v)), value, ordered=True)

    def fn(a, x):
        note(a)
        lax.fori_loop(0, 2, lambda i, _: note(a + i + 1), None)
        lax.cond(x > 0, lambda: note(x), lambda: None)

    result = partial_eval(jax.make_jaxpr(fn)(1, 9), {0: 1})
    assert result.effects and not seen
    jax.jit(lambda x: call(result, x))(9)
    jax.effects_barrier()
    assert seen == [1, 2, 3, 9]


def test_mutable_references_are_kept():
    def fn(a, x):
        cell = jax.experimental.mutable_array(jnp.zeros(2))
        lax.fori_loop(0, 3, lambda i, _: cell.__setitem__(0, cell[0] + a * x), None)
        return cell[...]

    assert "scan" in names(residual(fn, 2.0, 3.0))


def test_unrecognised_primitives_are_kept_whatever_their_name():
    gate = Primitive("add")
    gate.def_abstract_eval(lambda x: x)

    def fn(a):
        gate.bind(a)
        jnp.sin(gate.bind(a))
        lax.fori_loop(0, 2, lambda i, _: (gate.bind(a), None)[1], None)

    result = partial_eval(jax.make_jaxpr(fn)(1.0), {0: 1.0})
    assert names(result) == ["add", "add", "scan"]
    assert [str(eqn.outvars[0]) == "_" for eqn in result.eqns[:2]] == [True, False]


def test_known_arrays_are_copied():
    table = np.ones(2)
    result = partial_eval(jax.make_jaxpr(jnp.multiply)(table, 1.0), {0: table})
    table[:] = 7
    assert call(result, 2.0)[0].tolist() == [2, 2]


@pytest.mark.parametrize(
    "known",
    [{3: 1}, {-1: 1}, {"a": 1}, [1], {0: 1.5}, {0: 2**40}, {0: 2**70}, {0: None}, {0: "1"}]
    + [{1: value} for value in (1.0, [1j, 1], [[1], [1, 2]], [1e300, 0], np.array([0.1, 0.2]))],
)
def test_bad_known_values(known):
    closed = jax.make_jaxpr(jnp.multiply)(np.int32(1), np.ones(2, np.float32))
    with pytest.raises(PevalError) as caught:
        partial_eval(closed, known)
    assert caught.value.code is Code.BAD_ARGUMENT


def test_numbers_and_lists_take_the_arguments_type():
    closed = jax.make_jaxpr(jnp.multiply)(np.int32(1), np.ones(2, np.float32))
    (result,) = call(partial_eval(closed, {0: 2.0, 1: [1, 0.1]}))
    assert result.tolist() == [2, np.float32(0.2)]


def endless(start):
    return lax.while_loop(lambda c: c >= 0, lambda c: (c + 1) % 5, start)


@pytest.mark.parametrize(
    ("fn", "limit"),
    [
        (lambda: endless(0), "unroll"),
        (lambda: lax.fori_loop(0, 90, lambda i, c: c + endless(i), 0), "unroll"),
        (lambda: lax.fori_loop(0, 10**12, lambda i, c: c + i, 0), "unroll"),
        (lambda: jnp.arange(10**12).sum(), "constant_size"),
        (lambda: lax.scan(lambda c, _: (c + 1, c), 0, length=10**12)[1], "constant_size"),
    ],
)
def test_limits_warn_and_are_named_as_the_cause(fn, limit):
    with pytest.warns(PevalWarning, match=limit):
        _, results = evaluated(fn, unroll=100)
    assert [(root.producer.source, root.producer.name) for root in causes(results)] == [
        (Source.LIMIT, limit)
    ]


def test_a_loop_past_the_limit_is_still_right():
    with pytest.warns(PevalWarning, match="unroll"):
        residual(lambda a: lax.fori_loop(0, 10**5, lambda i, c: c + i, a), 1)


def test_causes_of_a_long_chain():
    x, y = variable(), variable()
    evaluator, (value,) = evaluated(lax.add, x, y)
    for _ in range(5000):
        value = evaluator.trace(lax.neg, value)
    assert causes([value]) == [x, y]


def test_needs_neither_pennylane_nor_catalyst():
    script = (
        "import sys, jax, peval\n"
        "peval.partial_eval(jax.make_jaxpr(lambda a, x: a + x)(1, 2), {0: 1})\n"
        "print(sorted({'pennylane', 'catalyst'} & set(sys.modules)))"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout == "[]\n", done.stderr
