"""Primitives whose exact result numpy can give, without the cost of compiling them.

Each fold takes an equation's operands and parameters, and gives `None` to leave it to XLA.
"""

from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

import numpy as np
from jax import lax

from peval.core.values import Array

Fold = Callable[..., Any]


def _plain(function: Fold) -> Fold:
    return lambda *operands, **_: function(*operands)


def _real(function: Fold) -> Fold:
    return lambda x, *rest, **_: None if x.dtype.kind == "c" else function(x, *rest)


def _divide(x: Array, y: Array) -> Any:
    if x.dtype.kind == "f":
        return x / y
    # XLA rounds towards zero, and sets every bit when it divides by zero.
    return np.where(y == 0, ~np.zeros((), x.dtype), (x - np.fmod(x, y)) // y)


def _remainder(x: Array, y: Array) -> Any:
    return np.fmod(x, y) if x.dtype.kind == "f" else np.where(y == 0, x, np.fmod(x, y))


def _maximum(x: Array, y: Array) -> Any:
    if x.dtype.kind == "f":  # 0.0 is above -0.0.
        return np.where(x == y, np.where(np.signbit(x), y, x), np.maximum(x, y))
    return np.maximum(x, y)


def _minimum(x: Array, y: Array) -> Any:
    return -_maximum(-x, -y) if x.dtype.kind == "f" else np.minimum(x, y)


def _shift(function: Fold, kind: str) -> Fold:
    # Like XLA, numpy shifts every bit out when the count is negative or too large.
    def shift(x: Array, count: Array) -> Any:
        dtype = f"{kind}{x.dtype.itemsize}"
        return function(x.astype(dtype), count.astype(dtype)).astype(x.dtype)

    return shift


def _round(x: Array, *, rounding_method: lax.RoundingMethod) -> Any:
    if rounding_method == lax.RoundingMethod.TO_NEAREST_EVEN:
        return np.rint(x)
    whole = np.trunc(x)
    return np.where(np.abs(x - whole) >= 0.5, whole + np.sign(x), whole)


def _integer_pow(x: Array, *, y: int) -> Any:
    if x.dtype.kind == "c" or y < 0:
        return None
    result = np.ones_like(x)
    while y:  # The order in which JAX multiplies.
        if y & 1:
            result = np.multiply(result, x)
        x, y = np.multiply(x, x), y >> 1
    return result


def _convert(x: Array, *, new_dtype: Any, **_: Any) -> Any:
    if not is_standard(new_dtype) or (x.dtype.kind == "c" and new_dtype.kind != "c"):
        return None
    if x.dtype.kind == "f" and new_dtype.kind in "iu":
        info = np.iinfo(new_dtype)
        low, high = np.array(info.min, new_dtype), np.array(info.max, new_dtype)
        return np.where(x >= float(high), high, np.where(x <= float(low), low, x.astype(new_dtype)))
    return x.astype(new_dtype)


def _complex(real: Array, imag: Array) -> Any:
    result = np.empty(np.broadcast(real, imag).shape, np.result_type(real, np.complex64))
    result.real, result.imag = real, imag
    return result


def _reduction(function: Any, exact_for: str) -> Fold:
    def fold(x: Array, *, axes: Sequence[int], **_: Any) -> Any:
        exact = x.dtype.kind in exact_for and x.size
        return function.reduce(x, tuple(axes), x.dtype) if exact else None

    return fold


def is_standard(dtype: Any) -> bool:
    """Whether numpy and XLA agree on arithmetic in this type. They do not on the narrow floats."""
    return isinstance(dtype, np.dtype) and dtype.kind in "biufc" and dtype.char != "e"


ARITHMETIC: dict[str, Fold] = {
    "add": np.add,
    "add_any": np.add,
    "sub": np.subtract,
    "neg": np.negative,
    "mul": _real(np.multiply),
    "div": _real(_divide),
    "rem": _remainder,
    "abs": _real(np.abs),
    "sign": _real(lambda x: np.where(x == 0, x, np.sign(x))),
    "square": _real(np.square),
    "sqrt": _real(np.sqrt),
    "integer_pow": _integer_pow,
    "max": _real(_maximum),
    "min": _real(_minimum),
    "clamp": _real(lambda low, x, high: _minimum(_maximum(low, x), high)),
    "floor": np.floor,
    "ceil": np.ceil,
    "round": _round,
    "is_finite": np.isfinite,
    "eq": np.equal,
    "ne": np.not_equal,
    "lt": _real(np.less),
    "le": _real(np.less_equal),
    "gt": _real(np.greater),
    "ge": _real(np.greater_equal),
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
    "not": np.invert,
    "shift_left": _shift(np.left_shift, "u"),
    "shift_right_logical": _shift(np.right_shift, "u"),
    "shift_right_arithmetic": _shift(np.right_shift, "i"),
    "convert_element_type": _convert,
    "complex": _complex,
    "real": np.real,
    "imag": np.imag,
    "conj": lambda x, **_: np.conj(x) if x.dtype.kind == "c" else None,
    "reduce_sum": _reduction(np.add, "iu"),
    "reduce_prod": _reduction(np.multiply, "iu"),
    "reduce_max": _reduction(np.maximum, "biu"),
    "reduce_min": _reduction(np.minimum, "biu"),
    "reduce_and": _reduction(np.bitwise_and, "b"),
    "reduce_or": _reduction(np.bitwise_or, "biu"),
}
"""Right for standard types, as long as no NaN or subnormal number goes in or comes out."""


def _select(which: Array, *cases: Array) -> Any:
    return reduce(
        lambda chosen, k: np.where(which >= k, cases[k], chosen), range(1, len(cases)), cases[0]
    )


def _broadcast(x: Array, *, shape: Any, broadcast_dimensions: Sequence[int], **_: Any) -> Any:
    lengths = dict(zip(broadcast_dimensions, x.shape, strict=True))
    x = x.reshape([lengths.get(axis, 1) for axis in range(len(shape))])
    return x if x.shape == shape else np.broadcast_to(x, shape)


def _along(axis: int, rank: int, values: Array) -> Array:
    return values.reshape([len(values) if other == axis else 1 for other in range(rank)])


def _iota(*, dtype: Any, shape: Any, dimension: int, **_: Any) -> Any:
    if not is_standard(dtype):
        return None
    steps = np.arange(shape[dimension]).astype(dtype)
    return np.broadcast_to(_along(dimension, len(shape), steps), shape)


def _reshape(x: Array, *, new_sizes: Any, dimensions: Any, **_: Any) -> Any:
    return (x if dimensions is None else x.transpose(dimensions)).reshape(new_sizes)


def _slice(x: Array, *, start_indices: Any, limit_indices: Any, strides: Any) -> Any:
    window: Any = (*map(slice, start_indices, limit_indices, strides or [1] * x.ndim), ...)
    return x[window]


def _window(x: Array, starts: Sequence[Array], sizes: Sequence[int]) -> tuple[Any, ...]:
    """XLA moves a window until it fits."""
    firsts = [
        max(0, min(int(start), length - size))
        for start, length, size in zip(starts, x.shape, sizes, strict=True)
    ]
    return (*(slice(first, first + size) for first, size in zip(firsts, sizes, strict=True)), ...)


def _update_slice(x: Array, update: Array, *starts: Array) -> Any:
    result = x.copy()
    result[_window(x, starts, update.shape)] = update
    return result


def _gather(x: Array, indices: Array, **params: Any) -> Any:
    numbers, sizes = params["dimension_numbers"], params["slice_sizes"]
    if not (x.size and indices.size and all(sizes)) or indices.dtype == np.uint64:
        return None
    rank = indices.ndim - 1 + len(numbers.offset_dims)
    batch_axes = [axis for axis in range(rank) if axis not in numbers.offset_dims]
    dropped = (*numbers.collapsed_slice_dims, *numbers.operand_batching_dims)
    window_axes = [axis for axis in range(x.ndim) if axis not in dropped]

    # For each axis of `x`, the position that each element of the result reads.
    positions: list[Any] = [0] * x.ndim
    for axis, out in zip(window_axes, numbers.offset_dims, strict=True):
        positions[axis] = _along(out, rank, np.arange(sizes[axis]))
    paired = zip(numbers.operand_batching_dims, numbers.start_indices_batching_dims, strict=True)
    for axis, batch in paired:
        positions[axis] = _along(batch_axes[batch], rank, np.arange(x.shape[axis]))
    outside = np.False_
    for column, axis in enumerate(numbers.start_index_map):
        start = np.expand_dims(indices[..., column].astype(np.int64), numbers.offset_dims)
        clamped = np.clip(start, 0, x.shape[axis] - sizes[axis])
        outside = outside | (clamped != start)
        positions[axis] = positions[axis] + clamped
    result = x[tuple(positions)]
    if params["mode"] == lax.GatherScatterMode.FILL_OR_DROP and outside.any():
        return np.where(outside, np.array(params["fill_value"]).astype(x.dtype), result)
    return result


def _split(x: Array, *, sizes: Sequence[int], axis: int) -> Any:
    return np.split(x, np.cumsum(sizes[:-1], dtype=int), axis)


MOVEMENT: dict[str, Fold] = {
    "broadcast_in_dim": _broadcast,
    "concatenate": lambda *parts, dimension: np.concatenate(parts, dimension),
    "copy": _plain(np.asarray),
    "dynamic_slice": lambda x, *starts, slice_sizes: x[_window(x, starts, slice_sizes)],
    "dynamic_update_slice": _update_slice,
    "gather": _gather,
    "iota": _iota,
    "name": _plain(np.asarray),
    "reshape": _reshape,
    "rev": lambda x, *, dimensions: np.flip(x, tuple(dimensions)),
    "select_n": _select,
    "slice": _slice,
    "split": _split,
    "squeeze": lambda x, *, dimensions: x.squeeze(tuple(dimensions)),
    "stop_gradient": _plain(np.asarray),
    "transpose": lambda x, *, permutation: x.transpose(permutation),
}
"""Right for every type and value."""
