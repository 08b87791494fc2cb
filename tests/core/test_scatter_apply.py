"""A scatter that applies a function computes its elements, and does not just move them."""

import jax
import jax.numpy as jnp
import numpy as np

import peval
from peval.core.evaluator import Evaluator
from peval.core.intervals import bounds
from peval.core.limits import Limits
from peval.core.values import Cause, Source, Unknown


def test_known_and_run_time_elements():
    def function(x):
        applied = jnp.array([x, 1.0, 2.0]).at[jnp.array([0, 1, 1])].apply(jnp.cos)
        return applied, applied[1]

    residual = peval.partial_eval(jax.make_jaxpr(function)(0.5), {})
    whole, element = jax.core.eval_jaxpr(residual.jaxpr, residual.consts, 0.5)
    np.testing.assert_allclose(whole, [np.cos(0.5), np.cos(np.cos(1.0)), 2.0], rtol=1e-6)
    assert element == whole[1]


def test_bounds_hold_what_the_function_gives():
    def function(i):
        return jnp.array([1, 2]).at[i].apply(lambda x: x + 100)[0]

    position = Unknown(jax.core.ShapedArray((), np.int32), Cause(Source.ARGUMENT, domain=range(2)))
    possible = bounds(Evaluator(Limits()).trace(function, position))
    assert possible is None or (1 in possible and 101 in possible)
