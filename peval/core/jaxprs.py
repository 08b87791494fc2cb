"""Converts residual code back to JAX: to a jaxpr, or to equations in the current trace."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import jax
import numpy as np
from jax.extend.core import ClosedJaxpr, Jaxpr, JaxprEqn, Literal, Primitive, Var
from jax.interpreters import mlir

from peval.core._jax import (
    DebugInfo,
    DropVar,
    batched_device_put,
    enable_x64,
    make_jaxpr_effects,
    new_jaxpr_eqn,
)
from peval.core.folding import is_wide
from peval.core.primitives import abstract_eval
from peval.core.values import Compute, Known, Unknown, Value

# Catalyst 0.15 cannot differentiate a function that closes over an array, so this holds it.
constant_p = Primitive("constant")
constant_p.def_impl(lambda known: as_jax(known))
constant_p.def_abstract_eval(lambda known: known.aval)
mlir.register_lowering(constant_p, lambda _, known: [mlir.ir_constant(known.value)])


@dataclass(eq=False, slots=True, kw_only=True)
class Foreign(Compute):
    """An equation that peval does not understand, to be given back exactly as it came."""

    equation: JaxprEqn


def opened(jaxpr: Jaxpr) -> Jaxpr:
    """The jaxpr with its constants as its first arguments."""
    whole: Jaxpr = jaxpr.replace(constvars=[], invars=[*jaxpr.constvars, *jaxpr.invars])
    return whole


def to_jaxpr(
    inputs: Sequence[Value], code: Sequence[Compute], results: Sequence[Value]
) -> ClosedJaxpr:
    """The code as a jaxpr, without its dead pure equations.

    An array constant that is listed in `inputs` is passed in and not closed over.
    """
    code = _live_code(code, results)
    invars = [Var(value.aval) for value in inputs]
    variables = dict(zip(inputs, invars, strict=True))
    constants: dict[Var, Any] = {}
    used = {v for v in _reads(code, results) if isinstance(v, Unknown)}

    def atom(value: Value) -> Var | Literal:
        if isinstance(value, Known):
            if not value.value.ndim:
                return Literal(_literal(value), value.aval)
            if value not in variables:
                variables[value] = Var(value.aval)
                constants[variables[value]] = as_jax(value) if value.weak else value.value
        return variables[value]

    equations = []
    for compute in code:
        operands = [atom(value) for value in compute.inputs]
        if isinstance(compute, Foreign):
            # PennyLane applies an operator only if its result is dropped.
            dropped = [isinstance(var, DropVar) for var in compute.equation.outvars]
        else:
            dropped = [output not in used for output in compute.outputs]
        outvars = [
            (DropVar if drop else Var)(output.aval)
            for output, drop in zip(compute.outputs, dropped, strict=True)
        ]
        variables.update(zip(compute.outputs, outvars, strict=True))
        equations.append(_equation(compute, operands, outvars))
    outputs = [atom(result) for result in results]
    effects = make_jaxpr_effects(constants, invars, outputs, equations)
    names = DebugInfo("peval", "residual", ("",) * len(invars), ("",) * len(outputs))
    jaxpr = Jaxpr(list(constants), invars, outputs, equations, effects, names)
    return ClosedJaxpr(jaxpr, list(constants.values()))


def _equation(compute: Compute, operands: list[Any], outvars: list[Var]) -> Any:
    if isinstance(compute, Foreign):
        return compute.equation.replace(invars=operands, outvars=outvars)
    primitive, params = compute.primitive, dict(compute.params)
    avals = [operand.aval for operand in operands]
    effects = frozenset() if compute.pure else abstract_eval(primitive, params, avals)[1]
    return new_jaxpr_eqn(operands, outvars, primitive, params, effects)


def _literal(known: Known) -> Any:
    """Only a Python number stays weakly typed when JAX evaluates the jaxpr."""
    dtype = known.value.dtype
    widest = {"i": np.int64, "f": np.float64, "c": np.complex128}.get(dtype.kind)
    is_default = widest is not None and dtype == jax.dtypes.canonicalize_dtype(widest)
    return known.value.item() if known.weak and is_default else known.value


def _reads(code: Iterable[Compute], results: Iterable[Value]) -> list[Value]:
    return [*(value for compute in code for value in compute.inputs), *results]


def _live_code(code: Sequence[Compute], results: Sequence[Value]) -> list[Compute]:
    live = {value for value in results if isinstance(value, Unknown)}
    kept = []
    for compute in reversed(code):
        if not compute.pure or not live.isdisjoint(compute.outputs):
            kept.append(compute)
            live.update(value for value in compute.inputs if isinstance(value, Unknown))
    return kept[::-1]


def captured(
    inputs: Sequence[Unknown], code: Sequence[Compute], results: Sequence[Value]
) -> list[Value]:
    """The outer variables and the array constants that some code reads, in order of first use."""
    code = _live_code(code, results)
    defined = {*inputs, *(output for compute in code for output in compute.outputs)}
    return [
        value
        for value in dict.fromkeys(_reads(code, results))
        if (value.value.ndim if isinstance(value, Known) else value not in defined)
    ]


def bind(compute: Compute, arguments: Sequence[Any]) -> list[Any]:
    """Apply an equation to JAX values, in whatever trace is current."""
    primitive = compute.primitive
    functions, params = primitive.get_bind_params(dict(compute.params))
    results = primitive.bind(*functions, *arguments, **params)
    return list(results) if primitive.multiple_results else [results]


def as_jax(known: Known) -> jax.Array:
    """A concrete array with the same weak type, even inside a trace. Nothing is compiled."""
    if not enable_x64.value and is_wide(known.value.dtype):
        with enable_x64(True):
            return as_jax(known)
    device, sharding = _placement()
    array: jax.Array = batched_device_put(known.aval, sharding, [known.value], [device], False)
    return array


@cache
def _placement() -> tuple[Any, Any]:
    device = jax.local_devices()[0]
    return device, jax.sharding.SingleDeviceSharding(device)
