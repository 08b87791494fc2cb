"""Partial evaluation of any jaxpr."""

import warnings
from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.core import ClosedJaxpr

from peval.core._jax import enable_x64
from peval.core.errors import Code, PevalError
from peval.core.evaluator import Evaluator
from peval.core.folding import is_wide
from peval.core.jaxprs import opened, to_jaxpr
from peval.core.limits import Limits
from peval.core.plxpr import unfixed_shapes
from peval.core.prng_keys import is_key
from peval.core.recursion import deep_recursion
from peval.core.values import Array, Cause, Source, Unknown, Value


@deep_recursion()
def partial_eval(closed_jaxpr: ClosedJaxpr, known: Mapping[int, Any]) -> ClosedJaxpr:
    """Specialise a jaxpr or a plxpr to the values of some of its arguments.

    >>> closed = jax.make_jaxpr(lambda a, x: (a + 1) * x)(0.0, 0.0)
    >>> [eqn.primitive.name for eqn in partial_eval(closed, {0: 2.0}).eqns]
    ['mul']

    `known` maps positions among the jaxpr's flat arguments to numbers, lists or arrays. The result
    takes the other arguments, in order, and has the same outputs, effects and derivatives.
    """
    _check(closed_jaxpr, known)
    jaxpr = closed_jaxpr.jaxpr
    evaluator = Evaluator(Limits())
    outer: dict[Unknown, Any] = {}

    def enter(data: Any, aval: Any) -> Value:
        if _is_concrete(data):
            return evaluator.constant(data, aval)
        # A tracer or a mutable reference has no value to fold, so the result closes over it.
        variable = Unknown(aval, Cause(Source.ARGUMENT, "a value traced outside the function"))
        outer[variable] = data
        return variable

    consts = [enter(c, v.aval) for c, v in zip(closed_jaxpr.consts, jaxpr.constvars, strict=True)]
    args = [
        enter(checked_argument(known[position], aval, position), aval)
        if position in known
        else Unknown(aval, Cause(Source.ARGUMENT, str(position), position=position))
        for position, aval in enumerate(closed_jaxpr.in_avals)
    ]
    whole = opened(jaxpr)
    wide = any(is_wide(getattr(aval, "dtype", None)) for aval in _avals(whole.invars))
    with enable_x64(wide or enable_x64.value):
        pairs = zip(evaluator.run(whole, [*consts, *args]), closed_jaxpr.out_avals, strict=True)
        results = [evaluator.conform(*pair) for pair in pairs]
        remaining = [arg for position, arg in enumerate(args) if position not in known]
        residual = to_jaxpr([*outer, *remaining], evaluator.code, results)

    # Constants come just before arguments, so effects that number their inputs stay right.
    inputs, count = residual.jaxpr.invars, len(outer)
    constvars = [*residual.jaxpr.constvars, *inputs[:count]]
    given = jaxpr.debug_info.safe_arg_names(len(args))
    names = jaxpr.debug_info._replace(
        arg_names=tuple(name for position, name in enumerate(given) if position not in known),
        result_paths=residual.jaxpr.debug_info.result_paths,
    )
    closed = residual.jaxpr.replace(constvars=constvars, invars=inputs[count:], debug_info=names)
    return ClosedJaxpr(closed, [*residual.consts, *outer.values()])


def _avals(variables: Any) -> list[Any]:
    return [variable.aval for variable in variables]


def _is_concrete(data: Any) -> bool:
    is_array = isinstance(data, jax.Array | np.ndarray | np.generic | int | float | complex)
    return is_array and not isinstance(data, jax.core.Tracer)


def _check(closed_jaxpr: Any, known: Any) -> None:
    if not isinstance(closed_jaxpr, ClosedJaxpr):
        message = f"partial_eval takes a ClosedJaxpr, not a {type(closed_jaxpr).__name__}."
        raise PevalError(Code.BAD_ARGUMENT, message, "Make one with jax.make_jaxpr(f)(*args).")
    if not isinstance(known, Mapping):
        message = f"`known` is a {type(known).__name__}."
        raise PevalError(Code.BAD_ARGUMENT, message, "Map positions to values, as in {0: 2.0}.")
    count = len(closed_jaxpr.in_avals)
    for position in known:
        is_integer = isinstance(position, int | np.integer) and not isinstance(position, bool)
        if not (is_integer and 0 <= position < count):
            message = f"`known` names argument {position!r}, but the jaxpr takes {count}."
            fix = "Use positions from 0 among the jaxpr's flattened arguments."
            raise PevalError(Code.BAD_ARGUMENT, message, fix)
    for aval, _ in unfixed_shapes(closed_jaxpr.jaxpr):
        message = f"The jaxpr has an array whose shape is not fixed: {aval}."
        raise PevalError(Code.UNSUPPORTED, message, "Trace it with fixed shapes.")


def checked_argument(data: Any, aval: Any, position: int) -> Any:
    """The value for an argument, in the argument's type."""

    def refusal(problem: str) -> PevalError:
        message = f"Argument {position} has type {aval.str_short()}, but its value {problem}."
        fix = "Give a value of that type, or trace the jaxpr with one like this."
        return PevalError(Code.BAD_ARGUMENT, message, fix)

    if not isinstance(aval, jax.core.ShapedArray):
        raise refusal("cannot be known, since only arrays can")
    if isinstance(data, jax.core.Tracer) or is_key(data) or is_key(aval):
        array = data
        if getattr(data, "dtype", None) != aval.dtype:
            raise refusal(f"has type {getattr(data, 'dtype', type(data).__name__)}")
    else:
        try:
            given = np.asarray(data)
        except (TypeError, ValueError) as error:
            raise refusal("is not an array of concrete numbers") from error
        if not (given.dtype == bool or jnp.issubdtype(given.dtype, np.number)):
            raise refusal("is not an array of numbers that fit it")
        # JAX itself rounds Python floats, and numpy's too in 32-bit mode.
        rounds = not (hasattr(data, "dtype") and enable_x64.value)
        array = _cast(given, aval.dtype, rounds)
        if array is None:
            raise refusal(f"of type {given.dtype} would change if it were converted")
    if array.shape != aval.shape:
        raise refusal(f"has shape {array.shape}")
    return array


def _cast(given: Array, dtype: Any, rounds: bool) -> Array | None:
    with warnings.catch_warnings(action="ignore"):
        cast = given.astype(dtype)
        if given.dtype == dtype:
            return cast
        if rounds and given.dtype.kind in "fc" and jnp.issubdtype(dtype, np.inexact):
            stays_real = cast.dtype.kind == "c" or not given.imag.any()
            kept = stays_real and (np.isfinite(cast) == np.isfinite(given)).all()
        else:
            same = (cast.astype(given.dtype) == given) & (cast == given)
            kept = (same | ((given != given) & (cast != cast))).all()
    return cast if kept else None
