"""Binding a plxpr's classical equations, whose operands may not be numbers outside of capture.

There an allocated wire is a `DynamicWire`, and on a tape an outcome is a `MeasurementValue`.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import pennylane as qml
from jax.extend.core import JaxprEqn
from pennylane.wires import DynamicWire

from peval.core.errors import Code, PevalError
from peval.core.primitives import MOVES, only_moves


def compute(eqn: JaxprEqn, operands: Sequence[Any]) -> list[Any]:
    """The results of an equation that is not PennyLane's, in whatever trace is current."""
    if any(map(holds_allocated, operands)):
        return _move_wires(eqn, operands)
    if any(isinstance(operand, qml.ops.MeasurementValue) for operand in operands):
        return _on_outcomes(eqn, operands)
    pairs = zip(operands, eqn.invars, strict=True)
    return _bind(eqn, [_typed(operand, atom.aval) for operand, atom in pairs])


def holds_allocated(operand: Any) -> bool:
    """Whether an operand is an allocated wire, or an array that has one among its items."""
    is_array = type(operand) is np.ndarray and operand.dtype == object
    return is_array or isinstance(operand, DynamicWire)


def _bind(eqn: JaxprEqn, operands: Sequence[Any]) -> list[Any]:
    functions, params = eqn.primitive.get_bind_params(eqn.params)
    results = eqn.primitive.bind(*functions, *operands, **params)
    return list(results) if eqn.primitive.multiple_results else [results]


def _typed(operand: Any, aval: Any) -> Any:
    """peval's indices, outcomes and Python numbers have 64 bits, and a plxpr's may have 32."""
    if not isinstance(getattr(aval, "dtype", None), np.dtype):
        return operand
    if jnp.result_type(operand) == aval.dtype:
        return operand
    is_traced = isinstance(operand, jax.core.Tracer)
    return operand.astype(aval.dtype) if is_traced else np.asarray(operand, aval.dtype)


def _move_wires(eqn: JaxprEqn, operands: Sequence[Any]) -> list[Any]:
    """Stack, slice or index wires, by doing so to their positions in a list."""
    if eqn.primitive.name in ("convert_element_type", "copy"):
        return list(operands)
    is_move = only_moves(eqn.primitive, eqn.params)
    moved = range(len(operands))[MOVES[eqn.primitive]] if is_move else ()
    indices = [operand for k, operand in enumerate(operands) if k not in moved]
    if any(holds_allocated(x) or isinstance(x, jax.core.Tracer) for x in indices):
        message = "An allocated wire is chosen at run time, or is used as a number."
        fix = "Index allocated wires with constants, and pass them on to operators."
        raise PevalError(Code.NEEDS_VALUE, message, fix)
    wires: list[Any] = []
    numbered = list(operands)
    for k in moved:
        aval: Any = eqn.invars[k].aval
        numbered[k] = len(wires) + np.arange(aval.size, dtype=aval.dtype).reshape(aval.shape)
        wires += list(operands[k].reshape(-1)) if aval.shape else [operands[k]]
    table = np.fromiter(wires, object, len(wires))
    results = [table[np.asarray(positions)] for positions in compute(eqn, numbered)]
    return [_as_numbers(result) if type(result) is np.ndarray else result for result in results]


def _as_numbers(wires: Any) -> Any:
    return wires if any(map(holds_allocated, wires.flat)) else jnp.array(wires.tolist())


def _on_outcomes(eqn: JaxprEqn, operands: Sequence[Any]) -> list[Any]:
    values = [x for x in operands if isinstance(x, qml.ops.MeasurementValue)]
    measurements = list(dict.fromkeys(op for value in values for op in value.measurements))

    def result(position: int, *bits: Any) -> Any:
        outcomes = dict(zip(measurements, bits, strict=True))
        known = [x.concretize(outcomes) if any(x is v for v in values) else x for x in operands]
        return np.asarray(compute(eqn, known)[position])[()]

    positions = range(len(eqn.outvars))
    return [qml.ops.MeasurementValue(measurements, partial(result, k)) for k in positions]
