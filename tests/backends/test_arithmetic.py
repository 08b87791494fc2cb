"""Compiled classical code against JAX, on the values where Catalyst alone would differ."""

import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pennylane as qml
import pytest
from jax import lax

import peval
from tests.support import ROTATIONS, assert_close, qnode

RANDOM = np.random.default_rng(0)
TABLE, VECTOR, MATRICES = (RANDOM.normal(size=shape) for shape in [(3, 4), 6, (2, 4, 4)])
INDICES = np.array([-9, -4, -1, 0, 2, 2, 3, 4, 2**32 + 1, -(2**63)])
SIZES = [0.0, 1e-30, 1e-9, 0.007, 0.5, 2.5, 255.5, 2.0**31, 2.0**63, 2.0**64, np.inf, np.nan]
FLOATS = np.array([sign * size for size in SIZES for sign in (1, -1)])
NEAR_IDENTITY = [jnp.expm1, jnp.log1p, jnp.sinh, jnp.arcsinh, jnp.arctanh]
INTEGERS = [np.int8, np.uint8, np.int32, np.int64, np.uint64]


@pytest.fixture(autouse=True)
def wide_types():
    with jax.experimental.enable_x64():
        yield


def by_run(function, *args):
    return peval.specialize(function, *args, gate_set=ROTATIONS).run(*args)


def by_qjit(function, *args):
    return peval.qjit(function)(*args)


both_routes = pytest.mark.parametrize("route", [by_run, by_qjit])


def assert_as_jax(route, function, *args):
    found, wanted = route(function, *args), jax.jit(function)(*args)
    pairs = zip(jax.tree.leaves_with_path(found), jax.tree.leaves(wanted), strict=True)
    for (path, actual), expected in pairs:
        assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype), path
        if expected.dtype.kind in "biu":
            np.testing.assert_array_equal(actual, expected, str(path))
        else:
            np.testing.assert_allclose(actual, expected, 1e-10, 1e-12, err_msg=str(path))


@jax.custom_jvp
def marked(x):
    return jax.jit(lambda y: y.at[9].set(2.0))(x)


marked.defjvp(lambda primals, tangents: (marked(*primals), tangents[0]))


def scatters(table, vector, indices):
    low, high = indices[0], indices[7]
    return {
        "dropped": [table.at[0, high].set(9.0), table.at[:, low].add(9.0), table.at[0, 4].max(9.0)],
        "clipped": [table.at[high, 1:].set(9.0, mode="clip"), table.at[low].min(0.0, mode="clip")],
        "windows": [table.at[1:, 1:3].set(table[:2, :2]), table.at[:, ::2].multiply(3.0)],
        "repeated": [vector.at[indices].add(1.0), table.at[indices, indices[::-1]].subtract(1.0)],
        "batched": jax.vmap(lambda row, i: row.at[i].set(9.0))(table, indices[5:8]),
        "applied": vector.at[indices].apply(jnp.cos),
        "scalar": vector[0].at[()].add(1.0),
        "inside": [
            lax.fori_loop(0, high * 2, lambda i, v: v.at[i].add(1.0), vector),
            lax.cond(high > 0, lambda: table.at[0, high].set(9.0), lambda: table),
            marked(vector),
        ],
    }


@both_routes
def test_scatters(route):
    assert_as_jax(route, scatters, TABLE, VECTOR, INDICES)


def edge_values(floats, bytes_, huge, vector):
    return {
        "saturated": [x.astype(t) for x in (floats, floats.astype(np.float32)) for t in INTEGERS],
        "small": [f(floats) / floats for f in NEAR_IDENTITY],
        "root": jnp.sqrt(jnp.conj(vector + 0j)),
        "widened": lax.dot(bytes_, bytes_, preferred_element_type=np.int32),
        "huge": [
            vector[huge[0]],
            lax.dynamic_update_slice(vector, vector[:2], huge[:1]),
            lax.gather(
                vector, huge[:, None], lax.GatherDimensionNumbers((), (0,), (0,)), (1,), mode="clip"
            ),
        ],
        "barrier": lax.optimization_barrier(vector),
    }


@both_routes
def test_edge_values(route):
    huge = np.array([2**63 + 1, 2], np.uint64)
    assert_as_jax(route, edge_values, FLOATS, np.array([200, 3], np.uint8), huge, VECTOR)


def linear_algebra(matrices):
    square, wide = matrices[0], matrices[:, :2]
    return {
        "solve": [jnp.linalg.solve(square, square[0]), jnp.linalg.inv(matrices)],
        "eig": [lax.linalg.eig(square), jnp.linalg.eigvalsh(square)],
        "batches": [jnp.linalg.qr(matrices), jnp.linalg.svd(wide, full_matrices=False)],
        "banded": lax.linalg.tridiagonal_solve(
            square[0].at[0].set(0), square[1] + 5, square[2].at[-1].set(0), square
        ),
        "fft": [jnp.fft.ifft2(wide), jnp.fft.rfft(square[:, :3]), jnp.fft.irfft2(square + 1j)],
    }


@pytest.mark.parametrize("route", [by_run, pytest.param(by_qjit, marks=pytest.mark.sweep)])
def test_linear_algebra(route):
    assert np.iscomplex(np.linalg.eigvals(MATRICES[0])).any()
    assert_as_jax(route, linear_algebra, MATRICES)


def test_a_routine_that_catalyst_lacks_is_named():
    with pytest.raises(peval.PevalError, match="QR decomposition with pivoting"):
        by_run(lambda a: jax.scipy.linalg.qr(a, pivoting=True), MATRICES[0])


@pytest.mark.sweep
@pytest.mark.parametrize("dtype", [np.int8, np.int64, np.uint64])
def test_integers_need_no_guard(dtype):
    info = np.iinfo(dtype)
    numbers = [info.min, -7, -1, 0, 1, 2, 7, info.bits - 1, info.bits, info.max]
    pairs = itertools.product([number for number in numbers if number >= info.min], repeat=2)
    binary = [lax.div, lax.rem, jnp.floor_divide, jnp.mod, jnp.power, lax.max, lax.lt]
    binary += [lax.shift_left, lax.shift_right_logical, lax.shift_right_arithmetic]
    unary = [jnp.abs, lax.clz, jnp.argsort, jnp.argmax, jnp.cumsum, lambda x: x.astype(float)]

    def function(x, y, table):
        reads = [table.at[x].get(mode=mode) for mode in ("clip", "fill")]
        arms = [lax.switch(x[i], [jnp.sin, jnp.cos, jnp.exp], table) for i in (0, -1)]
        return [f(x, y) for f in binary], [f(y) for f in unary], reads, arms

    assert_as_jax(by_run, function, *np.array(list(pairs), dtype).T, VECTOR)


def views(strided, bytes_):
    doubled = 2 * strided
    return doubled[0], doubled, doubled.ravel(), strided[0, 0], bytes_ + 100, bytes_.view(np.int8)


@both_routes
def test_arguments_and_results_cross_the_boundary_whole(route):
    assert_as_jax(route, views, TABLE.T, np.array([100, 200], np.uint8))


def test_narrow_floats_keep_their_types():
    def function(x):
        return x.astype(jnp.bfloat16) * 3, x.astype(np.float16) * 3

    assert [(y.dtype.name, float(y)) for y in by_run(function, 0.75)] == [
        ("bfloat16", 2.25),
        ("float16", 2.25),
    ]


def test_functions_of_one_name_in_two_groups_of_equations():
    def circuit(x):
        qml.RX(marked(x)[0], 0)
        qml.RX(marked(x + qml.measure(1))[0], 0)
        return qml.expval(qml.Z(0))

    assert_close(by_run(qnode(circuit, 2), VECTOR), np.cos(2 * VECTOR[0]))


def test_derivatives_pass_through_the_guards():
    def circuit(x):
        angles = jnp.zeros(3).at[1].set(x[0]).at[5].set(x[0]).at[2].add(jnp.expm1(x[1]))
        qml.RX(angles.at[jnp.array([0, 1])].add(x[2:4], unique_indices=True).sum(), 0)
        return qml.expval(qml.Z(0))

    x = np.array([0.3, 0.0, 0.2, 0.1])
    found = by_qjit(lambda x: qml.grad(qnode(circuit, 1), argnums=0)(x), x)
    assert_close(found, np.full(4, -np.sin(0.6)))
