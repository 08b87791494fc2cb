"""Which elements of a result are known, when only some elements of the operands are."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from jax import lax
from jax.extend.core import Primitive

from peval.core.folding import eagerly, fold, is_wide
from peval.core.primitives import ELEMENTWISE, MOVES, Params, only_moves
from peval.core.values import Array, Known, Partial, Value


def known_elements(
    primitive: Primitive, params: Params, inputs: Sequence[Value]
) -> list[tuple[Array, Array]] | None:
    """Each output's values and the mask of those that are right, or `None` if none can be."""
    masks = _masks(primitive, params, inputs)
    if masks is None or not any(mask.any() for mask in masks):
        return None
    return list(zip(fold(primitive, params, [_values(v) for v in inputs]), masks, strict=True))


def _masks(primitive: Primitive, params: Params, inputs: Sequence[Value]) -> list[Array] | None:
    informative = [isinstance(value, Known | Partial) for value in inputs]
    are_numpy = (isinstance(v, Known) or isinstance(v.aval.dtype, np.dtype) for v in inputs)
    if not (any(informative) and all(are_numpy)):
        return None
    if primitive.name == "select_n" and informative[0]:
        which, *cases = inputs
        (chosen,) = fold(primitive, params, [_values(which), *map(_mask, cases)])
        return [chosen & _mask(which)]
    if primitive in ELEMENTWISE:
        if not all(informative):
            return None
        return [np.logical_and.reduce(np.broadcast_arrays(*map(_mask, inputs)))]
    if only_moves(primitive, params):
        data = range(len(inputs))[MOVES[primitive]]
        indices_known = all(isinstance(v, Known) for k, v in enumerate(inputs) if k not in data)
        if not indices_known or not any(informative[k] for k in data):
            return None
        if primitive.name == "gather":
            params = {**params, "fill_value": True}
        operands = [_mask(v) if k in data else _values(v) for k, v in enumerate(inputs)]
        return fold(primitive, params, operands)
    if "update_jaxpr" in params and informative[0] and isinstance(inputs[1], Known):
        return [_untouched(params, inputs[0], inputs[1].value, inputs[2])]
    return None


def _untouched(params: Params, operand: Value, indices: Array, updates: Value) -> Array:
    """The known elements to which a scatter adds nothing unknown."""
    numbers, mode = params["dimension_numbers"], params["mode"]
    with eagerly(wide=is_wide(indices.dtype)):
        mask = lax.scatter_min(_mask(operand), indices, _mask(updates), numbers, mode=mode)
    return np.asarray(mask)


def _mask(value: Value) -> Array:
    if isinstance(value, Partial):
        return value.mask
    return np.broadcast_to(isinstance(value, Known), value.aval.shape)


def _values(value: Value) -> Array:
    if isinstance(value, Known):
        return value.value
    # Ones stand for the unknown elements because, unlike zeros, they rarely lead to a NaN.
    one: Any = np.ones((), value.aval.dtype)
    if isinstance(value, Partial):
        return np.where(value.mask, value.values, one)
    return np.broadcast_to(one, value.aval.shape)
