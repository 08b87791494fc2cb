"""Running one pure primitive at compile time.

Integer and basic IEEE operations give the same bits everywhere, so numpy does them. All others go
through XLA, one primitive at a time, so that a value never depends on where it was folded.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import jax
import numpy as np
from jax.extend.core import Primitive

from peval.core._jax import dynamic_shapes, enable_x64
from peval.core.numpy_folds import ARITHMETIC, MOVEMENT, is_standard
from peval.core.primitives import Params
from peval.core.values import Array

_SMALLEST_NORMAL = {code: float(np.finfo(code).smallest_normal) for code in "fd"}


def fold(primitive: Primitive, params: Params, operands: Sequence[Array]) -> list[Array]:
    """The results of a pure primitive on constants, from numpy where it is exact, or else XLA."""
    results = fold_with_numpy(primitive, params, operands)
    if results is None:
        results = [np.asarray(result) for result in fold_with_xla(primitive, params, operands)]
    return results


def fold_with_numpy(
    primitive: Primitive, params: Params, operands: Sequence[Array]
) -> list[Array] | None:
    """The results, or `None` where numpy's bits could differ from XLA's."""
    if function := ARITHMETIC.get(primitive.name):
        if not all(map(_is_ordinary, operands)):
            return None
        with np.errstate(all="ignore"):
            result = function(*operands, **params)
        if result is None or not _is_ordinary(result := np.asarray(result)):
            return None
        return [result]
    function = MOVEMENT.get(primitive.name)
    if function is None or (result := function(*operands, **params)) is None:
        return None
    return result if primitive.multiple_results else [np.asarray(result)]


def fold_with_xla(primitive: Primitive, params: Params, operands: Sequence[Any]) -> list[Any]:
    """The results of a primitive, run eagerly by XLA without narrowing 64-bit types."""
    types = [*(operand.dtype for operand in operands), *params.values()]
    with eagerly(wide=any(map(is_wide, types))):
        results = primitive.bind(*operands, **params)
    return list(results) if primitive.multiple_results else [results]


@contextmanager
def eagerly(*, wide: bool = False) -> Iterator[None]:
    """Step outside any JAX trace. With `wide`, allow 64-bit types whatever the current mode."""
    with (
        jax.core.eval_context(),
        dynamic_shapes(False),
        enable_x64(wide or enable_x64.value),
        jax.debug_nans(False),
        jax.debug_infs(False),
    ):
        yield


def is_wide(dtype: Any) -> bool:
    """Whether this is a type that JAX narrows in 32-bit mode."""
    return isinstance(dtype, np.dtype) and dtype.itemsize >= 8 and dtype != np.complex64


def _is_ordinary(x: Array) -> bool:
    """Whether `x` has no NaN, whose sign is XLA's choice, and no subnormal, which XLA flushes."""
    smallest = _SMALLEST_NORMAL.get(x.dtype.char)
    if smallest is None:
        if x.dtype.kind == "c":
            return _is_ordinary(x.real) and _is_ordinary(x.imag)
        return is_standard(x.dtype)
    if not x.ndim:
        number = abs(x.item())
        return bool(number >= smallest or number == 0)
    return bool(((np.abs(x) >= smallest) | (x == 0)).all())
