"""Classical code as OpenQASM 3, run by an independent compiler and compared with JAX."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

import peval
from tests.qasm.writing_oracles import in_qdk, is_beyond_qdk, written
from tests.tiers import SWEEP

QUICK = {"division", "table", "gather", "set", "complex", "narrow"}
TABLE = np.arange(12.0).reshape(3, 4) ** 2 / 7
WHOLE = np.array([5, -3, 8, 0, 2])

OF_FLOATS = {
    "arithmetic": lambda x, y: (x + y) * (x - y) / -y,
    "powers": lambda x, y: [x**2, x**-3, x**7, jnp.abs(x) ** y, jnp.square(y), 2.0**x],
    "trigonometry": lambda x, y: [jnp.sin(x), jnp.cos(x), jnp.tan(y), jnp.arctan(x)],
    "inverses": lambda x, y: [jnp.arcsin(x / 9), jnp.arccos(y / 9), jnp.arctan2(x, y)],
    "axes": lambda x, y: [jnp.arctan2(x, 0 * y * y), jnp.arctan2(0.0, y)],
    "roots": lambda x, y: [jnp.sqrt(x * x), lax.rsqrt(y * y), jnp.cbrt(x), jnp.hypot(x, y)],
    "logarithms": lambda x, y: [jnp.exp(x), jnp.log(y * y), jnp.log1p(x * x), jnp.expm1(y)],
    "hyperbolic": lambda x, y: [jnp.sinh(x), jnp.cosh(x), jnp.tanh(y), jnp.arcsinh(y)],
    "areas": lambda x, y: [jnp.arccosh(1 + x * x), jnp.arctanh(y / 9), lax.logistic(x)],
    "rounding": lambda x, y: [jnp.floor(x), jnp.ceil(x), jnp.round(x), lax.round(y), jnp.trunc(x)],
    "remainders": lambda x, y: [x % y, jnp.fmod(x, y), x // y, x % (2 * np.pi)],
    "choices": lambda x, y: [jnp.maximum(x, y), jnp.minimum(x, y), jnp.clip(x, -1, 1), jnp.sign(y)],
    "conditions": lambda x, y: jnp.where((x > y) ^ (x <= 0) | (y == 2.5), x, y),
    "cond": lambda x, y: lax.cond(x < y, lambda: jnp.sin(x), lambda: y * x),
    "custom derivative": lambda x, y: jax.nn.relu(x - y),
    "to integer": lambda x, y: x.astype(int) * y,
    "complex": lambda x, y: [jnp.real(z := (x + 2j) * (1 - 1j * y) / (y + 1j)), jnp.imag(z**3)],
    "polar": lambda x, y: [jnp.abs(z := jnp.exp(x + 1j * y).conj() - 1), jnp.angle(z)],
    "complex arrays": lambda x, y: jnp.sum(jnp.array([x, 1j * y, 2 + 1j])[::-1] ** 2).imag,
}
OF_INTEGERS = {
    "arithmetic": lambda i, j: [i + j, i - j, i * j, -i, i**3, jnp.abs(i), jnp.sign(j)],
    "division": lambda i, j: [i // j, i % j, lax.div(i, j), lax.rem(i, j), i / j],
    "comparisons": lambda i, j: [i < j, i <= j, i == j, i != j, (i > 0) & (j >= 0), ~(i > j)],
    "bits": lambda i, j: [i & j, i | j, i ^ j, ~i],
    "guarded": lambda i, j: [jnp.where(i != 0, 12 // i, 0), lax.rem(j, i), lax.div(j, i)],
    "far shifts": lambda i, j: [
        j >> (20 * i),
        j << (20 * i),
        lax.shift_right_logical(jnp.abs(j), 9 * i + 1),
    ],
    "top bit": lambda i, j: [  # Microsoft's reader has no 64th bit in a uint, so peval's runs it.
        lax.population_count(i),
        lax.population_count(i.astype(np.int8)),
        lax.shift_right_logical(j, 9 * i + 1),
    ],
    "narrow": lambda i, j: [
        (i * 50).astype(np.int8) * j.astype(np.int8),
        i.astype(np.uint8) - 9,
        ~j.astype(np.uint16) >> 3,
        lax.shift_right_logical(i.astype(np.int32), np.int32(20)),
    ],
    "shifts": lambda i, j: [i << (j & 3), i >> (j & 3), 1 << (i & 7), (i >> 1) & 1],
    "table": lambda i, j: [jnp.asarray(TABLE)[i, j], jnp.asarray(WHOLE)[i % 5]],
    "row": lambda i, j: jnp.asarray(TABLE)[i % 3] * j,
    "columns": lambda i, j: lax.dynamic_slice(jnp.asarray(TABLE), (i, j), (2, 2)),
    "gather": lambda i, j: jnp.asarray(TABLE)[jnp.array([i, j, 1]) % 3, 1:3],
    "fill": lambda i, j: jnp.take(jnp.asarray(WHOLE), jnp.array([i, j]), fill_value=77),
    "along an axis": lambda i, j: jnp.take_along_axis(
        jnp.asarray(TABLE), jnp.array([[i], [j], [i + j]]) % 4, axis=1
    ),
    "switch": lambda i, j: lax.switch(i, [lambda: j + 1, lambda: j * 5, lambda: -j]),
    "no formula": lambda i, j: jax.scipy.special.erf(jnp.asarray(TABLE)[i % 3, j % 4] / 9) * i,
    "no complex formula": lambda i, j: jnp.log(1j + i % 5).imag,
}
OF_ARRAYS = {
    "element": lambda w, i: w[i % 2, i % 3],
    "reshape": lambda w, i: [w.reshape(3, 2)[i % 3], w.ravel()[i % 6], w.T.reshape(6)[i % 6]],
    "slices": lambda w, i: [w[:, ::2][i % 2], w[::-1, 1:][i % 2], jnp.split(w, [1], 1)[1][i % 2]],
    "joined": lambda w, i: jnp.concatenate([w[0], jnp.asarray(TABLE[0]), w[1] * 2])[i % 10],
    "padded": lambda w, i: lax.pad(w[0], 9.0, [(1, 2, 1)])[jnp.array([i % 8, 3, 4])],
    "broadcast": lambda w, i: (w[:, None, :] * jnp.arange(4.0)[:, None] + i)[1, i % 4],
    "sums": lambda w, i: [w.sum(), w.prod(0), w.max(1), w.min(), (w > 0).any(), (w > 0).all(1)],
    "running sums": lambda w, i: [jnp.cumsum(w, 1)[1, i % 3], lax.cumprod(w[0], reverse=True)],
    "products": lambda w, i: [w @ TABLE, jnp.einsum("ab,ab->a", w, w), (w.T @ w)[i % 3]],
    "places": lambda w, i: [jnp.argmax(w, 1), jnp.argmin(w.ravel())],
    "set": lambda w, i: [w.at[1, i].set(5.0), w.at[i % 2].set(w[0] * 3)],
    "add": lambda w, i: w.at[:, jnp.array([i % 3, 0, 0])].add(w),
    "update": lambda w, i: lax.dynamic_update_slice(w, jnp.ones((1, 2)), (i, i - 1)),
}
W = np.array([[0.5, -1.25, 2.0], [3.5, 0.75, -0.1]])
CASES = [
    (OF_FLOATS, [(0.7, -1.9), (-2.5, 2.5), (3.5, 0.5), (-0.3, -4.0)]),
    (OF_INTEGERS, [(7, 2), (-7, 3), (1, -2), (-1, -1), (0, 5)]),
    (OF_ARRAYS, [(W, 0), (W, 1), (-W, 5), (W, -2), (W, 8)]),
]


@pytest.mark.parametrize(
    ("function", "points"),
    [
        pytest.param(function, points, id=name, marks=() if name in QUICK else SWEEP)
        for cases, points in CASES
        for name, function in cases.items()
    ],
)
def test_an_expression_has_the_value_that_jax_gives(function, points):
    def as_floats(*args):
        leaves = jax.tree.leaves(function(*map(jnp.asarray, args)))
        return {"values": jnp.concatenate([jnp.ravel(leaf).astype(float) for leaf in leaves])}

    text = written(peval.specialize(as_floats, *points[0]))
    run = by_peval(text, points[0]) if is_beyond_qdk(text) else by_qdk(text)
    for point in points:
        with jax.experimental.enable_x64():
            wanted = as_floats(*point)["values"]
        np.testing.assert_allclose(run(*point), wanted, atol=1e-12, rtol=1e-12)


def by_qdk(text):
    function = in_qdk(text)
    return lambda *point: function(*(np.asarray(value).tolist() for value in point))


def by_peval(text, example):
    program = peval.specialize(peval.from_qasm(text), *example)
    return lambda *point: program.run(*point)["values"]
