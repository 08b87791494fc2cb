"""Substitutes for the JAX equations that Catalyst computes wrongly or cannot compile.

Each guard says when it is needed, and gives JAX's result from equations that Catalyst gets right.
"""

from collections.abc import Callable, Sequence
from functools import partial, reduce
from math import factorial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.extend.core import ClosedJaxpr, Jaxpr, Primitive

from peval.backends.catalyst.linear_algebra import (
    CORE_RANKS,
    dense_tridiagonal_solve,
    fourier_sums,
    one_at_a_time,
    real_eigenvectors,
)
from peval.backends.catalyst.scatters import scatter_by_windows
from peval.core._jax import PRIMITIVES, quantum_config
from peval.core.errors import Code, PevalError
from peval.core.folding import eagerly
from peval.core.primitives import ACCUMULATING_SCATTERS, Params, params_key
from peval.core.values import Compute

INLINED_CALL = PRIMITIVES["jit"]
_CONVERT = PRIMITIVES["convert_element_type"]


class _Guard(NamedTuple):
    substitute: Callable[..., Any]
    """Takes the equation's operands and parameters."""
    is_needed: Callable[[Sequence[Any], Params], bool] = lambda avals, params: True


def guarded(compute: Compute) -> Compute:
    """The equation, or one with the same outputs that Catalyst computes as JAX does."""
    avals = [value.aval for value in compute.inputs]
    found = _replacement(compute.primitive, compute.params, avals, compute.outputs)
    if found is None:
        return compute
    return Compute(*found, compute.inputs, compute.outputs, compute.pure, compute.site)


def _replacement(
    primitive: Primitive, params: Params, avals: Sequence[Any], outputs: Sequence[Any]
) -> tuple[Primitive, Params] | None:
    if primitive.name == "geqp3" or (primitive.name == "qr" and params.get("pivoting")):
        message = "Catalyst has no QR decomposition with pivoting."
        raise PevalError(Code.UNSUPPORTED, message, "Leave the pivoting out.")
    guard = _GUARDS.get(primitive)
    if guard and guard.is_needed(avals, params):
        return INLINED_CALL, _inlined_call(primitive, params, avals, outputs)
    changed = {name: _guard_param(value) for name, value in params.items()}
    return None if all(changed[name] is params[name] for name in params) else (primitive, changed)


def _guard_param(item: Any, exempt: Primitive | None = None) -> Any:
    """A parameter with the jaxprs that it holds guarded. It is the same object if none changes."""
    if isinstance(item, ClosedJaxpr):
        jaxpr = _guard_param(item.jaxpr, exempt)
        return item if jaxpr is item.jaxpr else item.replace(jaxpr=jaxpr)
    if isinstance(item, Jaxpr):
        new = [eqn if eqn.primitive is exempt else _guard_equation(eqn) for eqn in item.eqns]
        return item if _are_same(new, item.eqns) else item.replace(eqns=new)
    if isinstance(item, tuple) and not _are_same(new := list(map(_guard_param, item)), item):
        return getattr(item, "_make", tuple)(new)
    return item


def _are_same(new: Sequence[Any], old: Sequence[Any]) -> bool:
    return all(a is b for a, b in zip(new, old, strict=True))


def _guard_equation(eqn: Any) -> Any:
    found = _replacement(eqn.primitive, eqn.params, [v.aval for v in eqn.invars], eqn.outvars)
    return eqn.replace(primitive=found[0], params=found[1]) if found else eqn


_CALLS: dict[Any, Params] = {}
_MOST_CALLS = 1024


def _inlined_call(
    primitive: Primitive, params: Params, avals: Sequence[Any], outputs: Sequence[Any]
) -> Params:
    """The parameters of a call that is inlined. In a loop, a real call would copy its arrays."""

    def function(*operands: Any) -> list[Any]:
        results = jax.tree.leaves(_GUARDS[primitive].substitute(*operands, **params))
        return [_typed(result, v.aval) for result, v in zip(results, outputs, strict=True)]

    key = primitive, params_key(params), *avals
    if (found := _CALLS.get(key)) is None:
        types = [jax.ShapeDtypeStruct(a.shape, a.dtype, weak_type=a.weak_type) for a in avals]
        with quantum_config(), eagerly():
            (call,) = jax.make_jaxpr(jax.jit(function))(*types).eqns
        if len(_CALLS) >= _MOST_CALLS:
            _CALLS.clear()
        closed = _guard_param(call.params["jaxpr"], exempt=primitive)
        found = _CALLS[key] = {**call.params, "jaxpr": closed, "inline": True}
    return found


def _typed(result: Any, aval: Any) -> Any:
    if (result.dtype, result.aval.weak_type) == (aval.dtype, aval.weak_type):
        return result
    return _CONVERT.bind(result, new_dtype=aval.dtype, weak_type=aval.weak_type, sharding=None)


def _rounds_to_integer(avals: Sequence[Any], params: Params) -> bool:
    is_inexact = jnp.issubdtype(avals[0].dtype, jnp.inexact)
    return is_inexact and jnp.issubdtype(params["new_dtype"], jnp.integer)


def _saturated(x: Any, *, new_dtype: Any, **_: Any) -> Any:
    """JAX gives the nearest integer of the type, and 0 for NaN. Catalyst's result is undefined."""
    x = lax.convert_element_type(lax.real(x) if x.dtype.kind == "c" else x, np.float64)
    info = jnp.iinfo(new_dtype)  # type: ignore[no-untyped-call]
    end = float(info.max + 1)  # A power of two, so it is exact.
    inside = lax.clamp(float(info.min), x, float(np.nextafter(end, 0)))
    whole = lax.convert_element_type(lax.select(x == x, inside, lax.full_like(x, 0)), new_dtype)
    return lax.select(x >= end, lax.full_like(whole, np.array(info.max, new_dtype)), whole)


def _has_huge_start(avals: Sequence[Any], _: Params) -> bool:
    return bool(avals[0].ndim and avals[-1].dtype == np.uint64)


def _signed(index: Any) -> Any:
    """Catalyst reads an index of 2**63 or more as negative."""
    return lax.convert_element_type(lax.min(index, np.uint64(2**63 - 1)), np.int64)


def _with_signed_starts(primitive: Primitive, *operands: Any, **params: Any) -> Any:
    arrays = len(operands) - operands[0].ndim
    return primitive.bind(*operands[:arrays], *map(_signed, operands[arrays:]), **params)


def _with_signed_indices(primitive: Primitive, table: Any, indices: Any, **params: Any) -> Any:
    return primitive.bind(table, _signed(indices), **params)


_SERIES = {
    "expm1": [1 / factorial(k) for k in range(1, 8)],
    "log1p": [-((-1) ** k) / k for k in range(1, 9)],
    "sinh": [1, 0, 1 / 6, 0, 1 / 120, 0, 1 / 5040],
    "asinh": [1, 0, -1 / 6, 0, 3 / 40, 0, -15 / 336],
    "atanh": [1, 0, 1 / 3, 0, 1 / 5, 0, 1 / 7],
}
"""Taylor coefficients from that of x on, enough for float64 within `_NEAR_ZERO`."""
_NEAR_ZERO = 2**-7


def _precise_near_zero(primitive: Primitive, x: Any, **params: Any) -> Any:
    """Catalyst computes these through 1 + x, and so loses the digits of a small x."""
    is_small = abs(x) < _NEAR_ZERO
    small = lax.select(is_small, x, lax.full_like(x, 0))
    series = reduce(lambda total, term: total * small + term, reversed(_SERIES[primitive.name]))
    return lax.select(is_small, small * series, primitive.bind(x, **params))


def _widens_unsigned(avals: Sequence[Any], params: Params) -> bool:
    wanted = params["preferred_element_type"]
    return wanted is not None and any(a.dtype.kind in "bu" and a.dtype != wanted for a in avals)


def _widened(primitive: Primitive, *operands: Any, **params: Any) -> Any:
    """Catalyst widens the factors of a product as if they were signed."""
    wanted = params["preferred_element_type"]
    return primitive.bind(*(lax.convert_element_type(x, wanted) for x in operands), **params)


def _root_above_cut(primitive: Primitive, z: Any, **params: Any) -> Any:
    """JAX's root of a negative number is positive imaginary, even if its imaginary part is -0.0."""
    imag = lax.imag(z)
    above = lax.complex(lax.real(z), lax.select(imag == 0, lax.abs(imag), imag))
    return primitive.bind(above, **params)


def _is_batch(rank: int, avals: Sequence[Any], _: Params) -> bool:
    return bool(avals[0].ndim > rank)


def _has_real_eigenvectors(avals: Sequence[Any], params: Params) -> bool:
    has_vectors = params["compute_left_eigenvectors"] or params["compute_right_eigenvectors"]
    return bool(has_vectors and avals[0].dtype.kind == "f")


def _wrapping(substitute: Any, is_needed: Any, *names: str) -> dict[Primitive, _Guard]:
    """Guards for the named primitives, whose substitute takes the primitive first."""
    return {PRIMITIVES[n]: _Guard(partial(substitute, PRIMITIVES[n]), is_needed) for n in names}


_GUARDS: dict[Primitive, _Guard] = {
    **dict.fromkeys([PRIMITIVES["scatter"], *ACCUMULATING_SCATTERS], _Guard(scatter_by_windows)),
    _CONVERT: _Guard(_saturated, _rounds_to_integer),
    PRIMITIVES["fft"]: _Guard(fourier_sums),
    PRIMITIVES["tridiagonal_solve"]: _Guard(dense_tridiagonal_solve),
    PRIMITIVES["optimization_barrier"]: _Guard(lambda *operands: list(map(jnp.copy, operands))),
    **_wrapping(_root_above_cut, lambda avals, _: avals[0].dtype.kind == "c", "sqrt"),
    **_wrapping(_with_signed_starts, _has_huge_start, "dynamic_slice", "dynamic_update_slice"),
    **_wrapping(_with_signed_indices, lambda avals, _: avals[1].dtype == np.uint64, "gather"),
    **_wrapping(_precise_near_zero, lambda avals, _: avals[0].dtype.kind == "f", *_SERIES),
    **_wrapping(_widened, _widens_unsigned, "dot_general", "conv_general_dilated"),
    **_wrapping(real_eigenvectors, _has_real_eigenvectors, "eig"),
}
for _name, _rank in CORE_RANKS.items():
    _GUARDS |= _wrapping(one_at_a_time, partial(_is_batch, _rank), _name)
