"""numpy's folds against XLA, on the values where they could differ."""

import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

from peval.core.evaluator import Evaluator
from peval.core.jaxprs import as_jax
from peval.core.limits import Limits
from peval.core.values import Known
from tests.core.helpers import same_bits

COMMON = [lax.add, lax.sub, lax.mul, lax.div, lax.rem, lax.max, lax.min, lax.lt, lax.ge, lax.eq]
BITS = [lax.shift_left, lax.shift_right_logical, lax.shift_right_arithmetic, lax.bitwise_xor]
UNARY = [lax.neg, lax.sign, lax.square, lambda x: x**5, lambda x: lax.clamp(x * x, x, -x)]
ROUNDING = [lax.floor, lax.ceil, lax.round, jnp.rint, lax.sqrt, lax.abs, lax.is_finite]
TARGETS = [bool, np.int8, np.uint8, np.int32, np.int64, np.uint64, np.float32, np.complex128]


def edges(dtype):
    if np.dtype(dtype).kind == "f":
        info = np.finfo(dtype)
        sizes = [0.0, 0.5, np.nextafter(dtype(0.5), dtype(0)), 1 / 3, 2.5, 255.5, 2.0**31, 2.0**63]
        sizes += [info.max, info.tiny, info.smallest_subnormal, np.inf, np.nan]
        return np.array([sign * size for size in sizes for sign in (1, -1)], dtype)
    info = np.iinfo(dtype)
    numbers = [info.min, info.min + 1, -7, -1, 0, 1, 2, 7, info.bits - 1, info.bits, info.max]
    return np.array([number for number in numbers if number >= info.min], dtype)


def assert_folds_as_xla(fn, points):
    closed, evaluator = jax.make_jaxpr(fn)(*points[0]), Evaluator(Limits())
    for point in points:
        (result,) = evaluator.run(closed, [Known.of(x) for x in point])
        assert same_bits(result.value, fn(*map(jnp.asarray, point))), (closed, point)


@pytest.mark.parametrize("dtype", [np.int8, np.int64, np.uint32, np.float32, np.float64])
def test_arithmetic(dtype):
    is_float = np.dtype(dtype).kind == "f"
    for fn in COMMON + ([] if is_float else BITS):
        assert_folds_as_xla(fn, list(itertools.product(edges(dtype), repeat=2)))
    for fn in UNARY + (ROUNDING if is_float else []):
        assert_folds_as_xla(fn, [(x,) for x in edges(dtype)])


@pytest.mark.parametrize("dtype", [np.int64, np.uint64, np.float32, np.float64])
def test_conversions(dtype):
    for target in TARGETS:
        assert_folds_as_xla(lambda x, t=target: x.astype(t), [(x,) for x in edges(dtype)])


@pytest.mark.parametrize(
    "fn",
    [
        lambda t, i: t[i],
        lambda t, i: t[jnp.array([i, 1]), 1:],
        lambda t, i: t[:, jnp.array([[i], [0]])],
        lambda t, i: jnp.take(t, jnp.array([i, 2]), axis=1),
        lambda t, i: jnp.take(t.astype(int), i),
        lambda t, i: jnp.take_along_axis(t, jnp.array([[i], [0], [2]]), 1, mode="clip"),
        lambda t, i: lax.dynamic_slice(t, (i, i), (2, 2)),
        lambda t, i: lax.dynamic_update_slice(t, -t[:2, :2], (i, i)),
        lambda t, i: jnp.split(t.T[::-1, ::2], [1])[1].reshape(-1, order="F") + jnp.arange(6),
    ],
)
def test_indexing_in_and_out_of_bounds(fn):
    table = np.arange(12.0).reshape(3, 4)
    assert_folds_as_xla(fn, [(table, np.int64(i)) for i in range(-14, 15)])


@pytest.mark.parametrize("fn", [lax.tanh, lax.exp, lax.sin, lambda x: jnp.sum(x * jnp.arange(9))])
def test_other_functions_fold_through_xla(fn):
    assert_folds_as_xla(fn, [(x,) for x in np.random.default_rng(0).normal(size=50)])


def test_folds_inside_a_trace_with_dynamic_shapes():
    closed = jax.make_jaxpr(lambda: jnp.linalg.inv(jnp.diag(jnp.cosh(jnp.zeros(2)) * 2)))()
    found = []

    def outer(x):
        (result,) = Evaluator(Limits()).run(closed, [])
        found.append(as_jax(result))
        return x

    jax.config.update("jax_dynamic_shapes", True)
    try:
        assert not jax.make_jaxpr(outer)(1.0).eqns
    finally:
        jax.config.update("jax_dynamic_shapes", False)
    assert same_bits(found[0], np.eye(2) / 2)


def test_keys_tell_apart_what_a_rule_could():
    values = [0.0, -0.0, 1, 1.0, True, np.float64(1), np.float32(1), [1.0], np.nan]
    assert len({Known.of(value) for value in values * 2}) == len(values)


def test_as_jax_keeps_the_weak_type():
    assert as_jax(Known.of(1.0)).weak_type
    assert not as_jax(Known.of(np.float64(1))).weak_type
