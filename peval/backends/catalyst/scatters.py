"""A scatter as a loop of window updates.

Catalyst's own scatter writes outside the array where JAX drops an update, misplaces some windows,
and refuses indices that may repeat.
"""

from collections.abc import Sequence
from functools import partial
from math import prod
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax


def scatter_by_windows(operand: Any, indices: Any, updates: Any, **params: Any) -> Any:
    """What any of JAX's scatter primitives gives for these operands and parameters."""
    if not (operand.size and updates.size):
        return jnp.copy(operand)
    numbers = params["dimension_numbers"]
    lengths = (updates.shape[axis] for axis in numbers.update_window_dims)
    single = (*numbers.inserted_window_dims, *numbers.operand_batching_dims)
    window = tuple(1 if axis in single else next(lengths) for axis in range(operand.ndim))
    outer = [axis for axis in range(updates.ndim) if axis not in numbers.update_window_dims]
    count = prod(indices.shape[:-1])
    leading = () if count == 1 else (count,)
    windows = lax.reshape(updates, (*leading, *window), (*outer, *numbers.update_window_dims))
    starts = {axis: start.reshape(leading) for axis, start in _starts(indices, numbers).items()}

    def update(array: Any, at: dict[int, Any], new: Any) -> Any:
        corner = [at.get(axis, np.int64(0)) for axis in range(array.ndim)]
        old = array  # Catalyst cannot parse a slice of a scalar.
        if corner:
            old = lax.dynamic_slice(array, corner, window, allow_negative_indices=False)
        if params["update_jaxpr"] is not None:
            new = _combined(params["update_jaxpr"], params["update_consts"], old, new)
        if params["mode"] != lax.GatherScatterMode.CLIP:  # A dynamic slice clips by itself.
            for axis in numbers.scatter_dims_to_operand_dims:
                fits = (at[axis] >= 0) & (at[axis] <= array.shape[axis] - window[axis])
                new = lax.select(fits, new, old)
        if corner:
            new = lax.dynamic_update_slice(array, new, corner, allow_negative_indices=False)
        return new

    def step(carry: tuple[Any, Any]) -> tuple[Any, Any]:
        done, array = carry
        read = partial(lax.dynamic_index_in_dim, index=done, keepdims=False)
        return done + 1, update(array, *jax.tree.map(read, (starts, windows)))

    if count == 1:
        return update(operand, starts, windows)
    # The body of a scan would be a function, and each call of it would copy the array.
    return lax.while_loop(lambda carry: carry[0] < count, step, (np.int64(0), operand))[1]


def _starts(indices: Any, numbers: Any) -> dict[int, Any]:
    """For each axis of the operand that is indexed, where each window starts."""
    wide = lax.convert_element_type(indices, np.int64)
    starts = {
        axis: lax.index_in_dim(wide, column, wide.ndim - 1, keepdims=False)
        for column, axis in enumerate(numbers.scatter_dims_to_operand_dims)
    }
    paired = zip(numbers.operand_batching_dims, numbers.scatter_indices_batching_dims, strict=True)
    for axis, batch in paired:
        starts[axis] = lax.broadcasted_iota(np.int64, indices.shape[:-1], batch)
    return starts


def _combined(jaxpr: Any, constants: Sequence[Any], old: Any, new: Any) -> Any:
    combine: Any = jax.vmap(lambda *pair: jax.core.eval_jaxpr(jaxpr, constants, *pair)[0])
    return combine(old.ravel(), new.ravel()).reshape(old.shape)
