"""Evaluates the equations behind some values for a whole batch of inputs at once."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache

import jax
import numpy as np
from jax.extend.core import ClosedJaxpr

from peval.core._jax import enable_x64
from peval.core.evaluator import Evaluator
from peval.core.folding import eagerly, fold, fold_with_numpy, is_wide
from peval.core.jaxprs import bind
from peval.core.limits import Limits
from peval.core.primitives import ELEMENTWISE, FIRST_ORDER, only_moves, params_key
from peval.core.provenance import definitions, history
from peval.core.values import Array, Compute, Known, Unknown, Value

_MOST_SINGLE_FOLDS = 2048
"""Up to this many distinct points, folding each is faster than compiling for their number."""

_NO_LIMITS = Limits(unroll=2**62, constant_size=2**62)


def evaluate(values: Sequence[Value], given: Mapping[Unknown, Array]) -> list[Array]:
    """The values at each point. Every given array and every result has one leading batch axis.

    Between the given variables and the values there may only be pure equations on numpy's types.
    """
    points = next((len(array) for array in given.values()), 1)
    arrays = {variable: np.asarray(array, variable.aval.dtype) for variable, array in given.items()}
    between = [v for v in history(values, lambda v: v not in given) if v not in given]
    for compute in definitions(between):
        operands = [v.value if isinstance(v, Known) else arrays[v] for v in compute.inputs]
        results = _apply(compute, operands, points)
        # An equation with several outputs may define one that is given.
        arrays.update(p for p in zip(compute.outputs, results, strict=True) if p[0] not in given)
    return [_spread(v.value, points) if isinstance(v, Known) else arrays[v] for v in values]


def distinct(arrays: Sequence[Array]) -> tuple[Array, Array]:
    """Where each distinct point first occurs, in order, and the rank there of every point.

    Points are compared by their raw bytes.
    """
    points = len(arrays[0])
    rows = [np.ascontiguousarray(a).reshape(points, -1).view(np.uint8) for a in arrays if a.size]
    packed = np.concatenate([*rows, np.zeros((points, 0), np.uint8)], axis=1)
    width = packed.shape[1]
    if width <= 8:  # Integers sort several times faster than strings of bytes.
        keys = np.pad(packed, ((0, 0), (0, 8 - width))).view(np.uint64)
    else:
        keys = packed.view(f"V{width}")
    _, firsts, ranks = np.unique(keys.reshape(points), return_index=True, return_inverse=True)
    order = np.argsort(firsts)
    return firsts[order], np.argsort(order)[ranks]


def _spread(array: Array, points: int) -> Array:
    return np.broadcast_to(array, (points, *array.shape))


def _apply(compute: Compute, operands: Sequence[Array], points: int) -> list[Array]:
    primitive, params = compute.primitive, compute.params
    batched = [isinstance(value, Unknown) for value in compute.inputs]
    if not points:
        return [np.empty((0, *v.aval.shape), v.aval.dtype) for v in compute.outputs]
    if primitive in ELEMENTWISE:
        aligned = _aligned(compute, operands, points)
        if results := fold_with_numpy(primitive, params, aligned):
            return results
    elif any(batched) and vectorises(compute):
        closed = _vectorised(_Signature.of(compute), points)
        return _arrays(Evaluator(_NO_LIMITS).run(closed, [Known(array) for array in operands]))

    varying = [array for array, flag in zip(operands, batched, strict=True) if flag]
    firsts, ranks = distinct(varying or [np.zeros(points)])
    if primitive in ELEMENTWISE and len(firsts) > _MOST_SINGLE_FOLDS:
        return fold(primitive, params, aligned)
    folded = [_fold_at(compute, operands, point) for point in firsts]
    return [np.stack(column)[ranks] for column in zip(*folded, strict=True)]


def _aligned(compute: Compute, operands: Sequence[Array], points: int) -> list[Array]:
    """An elementwise equation's operands, all in the shape of its batched result."""
    shape = compute.outputs[0].aval.shape
    arrays = [
        array.reshape(points, *(array.shape[1:] or (1,) * len(shape)))
        if isinstance(value, Unknown)
        else array
        for value, array in zip(compute.inputs, operands, strict=True)
    ]
    return [np.broadcast_to(array, (points, *shape)) for array in arrays]


def vectorises(compute: Compute) -> bool:
    """Whether batching an equation keeps its bits. A sum of floats may be reordered."""
    if compute.primitive in ELEMENTWISE:
        return True
    integral = all(v.aval.dtype.kind in "biu" for v in (*compute.inputs, *compute.outputs))
    moves = only_moves(compute.primitive, compute.params)
    return moves or (compute.primitive in FIRST_ORDER and integral)


def _arrays(values: Sequence[Value]) -> list[Array]:
    arrays = [value.value for value in values if isinstance(value, Known)]
    assert len(arrays) == len(values), "a pure equation on constants folds"
    return arrays


def _fold_at(compute: Compute, operands: Sequence[Array], point: int) -> list[Array]:
    inputs = [
        value if isinstance(value, Known) else Known(array[point, ...], value.aval.weak_type)
        for value, array in zip(compute.inputs, operands, strict=True)
    ]
    return _arrays(Evaluator(_NO_LIMITS).apply(compute.primitive, compute.params, inputs))


def _needs_x64(compute: Compute) -> bool:
    return any(is_wide(value.aval.dtype) for value in (*compute.inputs, *compute.outputs))


@dataclass(frozen=True)
class _Signature:
    """An equation, equal to any other that differs only in the values of its operands."""

    key: Hashable
    compute: Compute = field(compare=False)

    @staticmethod
    def of(compute: Compute) -> "_Signature":
        types = tuple((value.aval, isinstance(value, Unknown)) for value in compute.inputs)
        key = compute.primitive, params_key(compute.params), types, enable_x64.value
        return _Signature(key, compute)


@lru_cache(maxsize=256)
def _vectorised(signature: _Signature, points: int) -> ClosedJaxpr:
    """JAX's batching rule for an equation, as a jaxpr that numpy can fold."""
    compute = signature.compute
    axes = [0 if isinstance(value, Unknown) else None for value in compute.inputs]
    shapes = [
        jax.ShapeDtypeStruct((points,) * (axis == 0) + value.aval.shape, value.aval.dtype)
        for value, axis in zip(compute.inputs, axes, strict=True)
    ]
    with eagerly(wide=_needs_x64(compute)):
        return jax.make_jaxpr(jax.vmap(lambda *args: bind(compute, args), tuple(axes)))(*shapes)
