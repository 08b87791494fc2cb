"""The built-in constants and functions."""

import math
from functools import reduce
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import pennylane as qml
from jax import lax

from peval.qasm_reader.classical.casts import as_integer, as_pattern, as_real, cast
from peval.qasm_reader.classical.data import compute, is_known
from peval.qasm_reader.classical.integers import add, arithmetic, wrapped
from peval.qasm_reader.classical.operators import binary
from peval.qasm_reader.classical.values import BIT, COMPLEX, FLOAT, INT, Kind, Type, Value, bits
from peval.qasm_reader.errors import invalid

CONSTANTS = {
    **dict.fromkeys(("pi", "π"), Value(FLOAT, math.pi)),
    **dict.fromkeys(("tau", "τ"), Value(FLOAT, math.tau)),
    **dict.fromkeys(("euler", "ℇ"), Value(FLOAT, math.e)),
}
_NUMPY_NAMES = {
    **{name: name for name in ("sin", "cos", "tan", "exp", "log", "sqrt", "floor", "real", "imag")},
    **{
        f"{prefix}{name}": f"arc{name}" for prefix in ("a", "arc") for name in ("sin", "cos", "tan")
    },
    "ceiling": "ceil",
    "ln": "log",
    **{name: name for name in ("abs", "sign", "conj")},  # Qiskit writes them.
}
_COMPLEX = ("exp", "sqrt", "conj")
ARITIES = {**dict.fromkeys(_NUMPY_NAMES, 1), "popcount": 1, "mod": 2, "rotl": 2, "rotr": 2}


def call(name: str, arguments: list[Value]) -> Value:
    """The value of a built-in function."""
    if name == "mod":
        return binary("%", *arguments)
    if name == "popcount":
        return _popcount(arguments[0])
    if name in ("rotl", "rotr"):
        return _rotated(name, *arguments)
    (value,) = arguments
    is_complex = value.type.kind is Kind.COMPLEX and name in (*_COMPLEX, "real", "imag", "abs")
    given = value.data if is_complex else as_real(value, f"The argument of {name}")
    function = _NUMPY_NAMES[name]

    def known(x: Any) -> Any:
        with np.errstate(all="ignore"):
            return np.asarray(getattr(np, function)(x)).item()

    def traced(x: Any) -> Any:
        return getattr(jnp if isinstance(x, jax.Array) else qml.math, function)(x)

    data = compute(known, traced, given)
    if is_known(data) and not np.isfinite(data):
        raise invalid(f"{name}({given}) is not a finite real number.")
    return Value(COMPLEX if is_complex and name in _COMPLEX else FLOAT, data)


def _popcount(value: Value) -> Value:
    if value.type.kind is Kind.BITS:
        ones = [as_integer(Value(BIT, bit)) for bit in value.data]
        return reduce(lambda a, b: arithmetic("+", a, b), ones)
    pattern = as_pattern(value)
    width = pattern.type.width or 64
    if pattern.span[0] < 0:
        pattern = wrapped(pattern, Type(Kind.UINT, width))
    count = compute(int.bit_count, lax.population_count, pattern.data)
    return wrapped(Value(pattern.type, count, (0, width)), INT)


def _rotated(name: str, value: Value, distance: Value) -> Value:
    width = value.type.width
    if not width or value.type.is_real or value.type.shape:
        raise invalid(f"{name} needs bits or an integer with a width, and is given {value.type}.")
    count, size = wrapped(as_integer(distance), INT), Value(INT, width)
    if name == "rotr":
        count = arithmetic("-", Value(INT, 0), count)
    count = arithmetic("%", add(arithmetic("%", count, size), width), size)
    if value.type.kind is Kind.BITS and is_known(count.data):
        return bits([*value.data[width - count.data :], *value.data[: width - count.data]])
    pattern = wrapped(as_pattern(value), Type(Kind.UINT, width))
    left = binary("<<", pattern, count)
    rotated = binary("|", left, binary(">>", pattern, arithmetic("-", size, count)))
    return (
        cast(rotated, value.type) if value.type.kind is Kind.BITS else wrapped(rotated, value.type)
    )
