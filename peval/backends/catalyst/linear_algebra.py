"""Substitutes for the linear algebra primitives that Catalyst lacks or gets wrong."""

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.extend.core import Primitive

CORE_RANKS = {"lu": 2, "lu_pivots_to_permutation": 1, "qr": 2, "svd": 2, "householder_product": 2}
"""Primitives that fail on a batch, with the rank of their first operand when it has none."""


def one_at_a_time(primitive: Primitive, *operands: Any, **params: Any) -> Any:
    """The results for a batch, from a loop over its members."""
    batch = operands[0].shape[: -CORE_RANKS[primitive.name]]
    members = [x.reshape(int(np.prod(batch)), *x.shape[len(batch) :]) for x in operands]
    results = lax.map(lambda member: primitive.bind(*member, **params), members)
    return jax.tree.map(lambda result: result.reshape(*batch, *result.shape[1:]), results)


def real_eigenvectors(primitive: Primitive, matrix: Any, **params: Any) -> list[Any]:
    """`eig` of a real matrix.

    LAPACK packs a conjugate pair of vectors into two real columns, and Catalyst 0.15 unpacks rows
    in their place. The vectors are repaired unless they are better as they come.
    """
    values, *found = primitive.bind(matrix, **params)
    left, right = (matrix.mT, values.conj()), (matrix, values)
    sides = [left] * params["compute_left_eigenvectors"] + [right]
    sign = jnp.sign(values.imag)[..., None, :]
    results = [values]
    for vectors, (operator, scales) in zip(found, sides, strict=False):
        packed = jnp.where(sign.mT < 0, -vectors.imag, vectors.real)
        first = packed + 1j * jnp.roll(packed, -1, -1)
        second = jnp.roll(packed, 1, -1) - 1j * packed
        repaired = jnp.where(sign > 0, first, jnp.where(sign < 0, second, packed))
        errors = [abs(operator @ v - v * scales[..., None, :]).sum() for v in (vectors, repaired)]
        results.append(jnp.where(errors[0] <= errors[1], vectors, repaired))
    return results


def dense_tridiagonal_solve(lower: Any, diagonal: Any, upper: Any, right: Any) -> Any:
    """`tridiagonal_solve`, whose LAPACK routine Catalyst lacks."""
    bands = zip((lower, diagonal, upper), (-1, 0, 1), strict=True)
    size = diagonal.shape[-1]
    matrix = sum(band[..., None] * jnp.eye(size, k=k, dtype=band.dtype) for band, k in bands)
    return jnp.linalg.solve(matrix, right)


def fourier_sums(x: Any, *, fft_type: lax.FftType, fft_lengths: Sequence[int]) -> Any:
    """`fft`, which Catalyst lacks, as a product with the transform's matrix along each axis."""
    is_inverse = fft_type in (lax.FftType.IFFT, lax.FftType.IRFFT)
    for axis, length in enumerate(fft_lengths, -len(fft_lengths)):
        is_halved = axis == -1 and fft_type == lax.FftType.RFFT
        taken, given = lax.iota(int, x.shape[axis]), lax.iota(int, length)
        angles = jnp.outer(taken, given[: length // 2 + 1] if is_halved else given) % length
        matrix = jnp.exp(-2j * np.pi / length * angles)
        if is_inverse:
            matrix = matrix.conj() / length
        if axis == -1 and fft_type == lax.FftType.IRFFT:  # Most terms stand for a conjugate pair.
            matrix *= jnp.where(2 * taken % length == 0, 1, 2)[:, None]
        matrix = matrix.astype(jnp.result_type(x, 1j))
        x = jnp.moveaxis(jnp.moveaxis(x, axis, -1) @ matrix, -1, axis)
    return x.real if fft_type == lax.FftType.IRFFT else x
