"""Random JAX programs give the same results and gradients after partial evaluation."""

import random

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

from peval.core.partial_eval import partial_eval
from tests.core.helpers import call
from tests.tiers import seeds


@jax.custom_jvp
def straight_through(x):
    return jnp.floor(x + 0.123)


straight_through.defjvps(lambda t, _, x: 3 * t)
doubled_gradient = jax.custom_vjp(jnp.multiply)
doubled_gradient.defvjp(lambda a, b: (a * b, (a, b)), lambda r, g: (2 * g * r[1], 2 * g * r[0]))


def expression(seed, depth, pool):
    """A float made from those in the pool. The same seed gives the same one at every trace."""
    rng = random.Random(seed)
    if not depth:
        return rng.choice([*pool, jnp.float64(rng.choice([0.0, 0.7, -1.3]))])

    def later():
        inner = rng.random()
        return lambda *more: expression(inner, depth - 1, [*pool, *more, *more])

    f, g, h = later(), later(), later()

    def index():
        return (h() * 2.17).astype(int)

    def scan():
        def body(carry, x):
            return (carry[0], jnp.sin(g(*carry, x))), h(*carry)

        rows = jnp.array([pool[0], 0.5, 2.0][: rng.randrange(4)])
        carry, ys = lax.scan(body, (pool[-1], f()), rows, reverse=rng.random() < 0.5)
        return carry[0] + carry[1] + (ys * jnp.arange(len(ys))).sum()

    def while_loop():
        steps, inputs = index() % 3, lax.stop_gradient(pool)  # It has no reverse derivative.
        inner = rng.random()

        def body(carry):
            return (
                carry[0] + 1,
                carry[1],
                jnp.cos(expression(inner, depth - 1, [*inputs, carry[2]])),
            )

        return sum(lax.while_loop(lambda c: c[0] < steps, body, (0, inputs[0], inputs[-1])))

    return rng.choice(
        [
            lambda: f() + g() * h(),
            lambda: jnp.tanh(f()) - g(),
            lambda: jnp.where(f() > 0.11, g(), h()),
            lambda: jax.jit(f)(g()),
            lambda: jax.checkpoint(f)(g()),
            lambda: lax.cond(h() > 0.11, f, g),
            lambda: lax.switch(index(), [f, g, lambda x: x], pool[0]),
            lambda: straight_through(f()),
            lambda: doubled_gradient(f(), g()),
            lambda: jnp.array([f(), 0.25, g()])[index() % 3],
            lambda: (jnp.arange(3.0).at[rng.randrange(3)].set(f()) * 2)[rng.randrange(3)],
            scan,
            while_loop,
        ]
    )()


@pytest.mark.parametrize("seed", seeds(15, 200, 400))
def test_residual_agrees(seed):
    rng = np.random.default_rng(seed)
    args = list(rng.normal(size=3))
    closed = jax.make_jaxpr(lambda *pool: expression(seed, 3, pool))(*args)
    value, gradient = jax.jit(jax.value_and_grad(lambda xs: call(closed, *xs)[0]))(args)

    for count in (rng.integers(3), 3):
        known = {int(k): args[k] for k in rng.permutation(3)[:count]}
        rest = [k for k in range(3) if k not in known]
        with jax.enable_checks(True):
            residual = partial_eval(closed, known)
        assert residual.out_avals == closed.out_avals
        assert rest or not residual.eqns
        both = jax.jit(jax.value_and_grad(lambda xs, r=residual: call(r, *xs)[0]))
        got, slopes = both([args[k] for k in rest])
        np.testing.assert_allclose([got, *slopes], [value, *(gradient[k] for k in rest)], atol=1e-9)
