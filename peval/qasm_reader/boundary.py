"""Python's arguments as a program's inputs, and its outputs as Python's results."""

from typing import Any

import jax
import numpy as np
import pennylane as qml

from peval.core.errors import Code, PevalError, Site
from peval.qasm_reader.classical.casts import as_real, cast
from peval.qasm_reader.classical.data import Data, Deferred, compute, is_known, plain, truth, typed
from peval.qasm_reader.classical.values import (
    BIT,
    BOOL,
    COMPLEX,
    FLOAT,
    INT,
    INT64,
    Kind,
    Type,
    Value,
    bits,
)
from peval.qasm_reader.errors import too_large

_ACCEPTED = {Kind.FLOAT: "biuf", Kind.ANGLE: "biuf", Kind.COMPLEX: "biufc"}
"""The kinds of numpy's types that an input takes. All others take `biu`."""


@jax.tree_util.register_pytree_node_class
class Outputs(dict[str, Any]):
    """A dict that keeps its order as a pytree, where JAX would sort a plain one's keys."""

    def tree_flatten(self) -> tuple[list[Any], tuple[str, ...]]:
        return list(self.values()), tuple(self)

    @classmethod
    def tree_unflatten(cls, names: tuple[str, ...], values: Any) -> "Outputs":
        return cls(zip(names, values, strict=True))


def argument_type(of: Type) -> jax.ShapeDtypeStruct:
    """The type of a run-time argument for an input."""
    if of.kind is Kind.BITS:
        return jax.ShapeDtypeStruct((of.width,), np.int64)
    dtype = np.float64 if of.kind is Kind.ANGLE else np.int64 if of.kind is Kind.BIT else of.dtype
    return jax.ShapeDtypeStruct(of.shape, dtype)


def as_input(name: str, of: Type, argument: Any, site: Site) -> Value:
    """An argument as the type that its input declares. Angles are given in radians."""
    data = _as_data(argument, of)
    shape, kind = _form(data)
    is_register = of.kind is Kind.BITS and shape == (of.width,)
    if kind not in _ACCEPTED.get(of.kind, "biu") or (shape != of.shape and not is_register):
        found = repr(argument) if not shape and is_known(data) else type(argument).__name__
        found += f" of shape {shape}" if shape else ""
        message = f"The input {name!r} is {of}, and is given {found}."
        raise PevalError(Code.BAD_ARGUMENT, message, "Give a value of that type.", site)
    if of.kind is Kind.BITS and type(data) is int and data >> (of.width or 0):
        message = f"The input {name!r} is {of}, and the number {data} does not fit in it."
        fix = "Give a list of bits, or write the number in binary, as in 0b0110."
        raise PevalError(Code.BAD_ARGUMENT, message, fix, site)
    if is_register:
        return bits([cast(Value(BOOL, truth(plain(data[k]))), BIT).data for k in range(shape[0])])
    given = {"b": BOOL, "i": INT, "u": Type(Kind.UINT, 64), "f": FLOAT, "c": COMPLEX}[kind]
    if isinstance(data, jax.Array | np.ndarray):
        data = typed(data, given.dtype)
    return cast(Value(given._replace(shape=shape), data), of)


def _as_data(argument: Any, of: Type) -> Data:
    if isinstance(argument, str) and of.kind is Kind.BITS and set(argument) <= {"0", "1"}:
        argument = [int(digit) for digit in reversed(argument)]
    if isinstance(argument, list | tuple):
        try:
            is_plain = all(is_known(plain(leaf)) for leaf in jax.tree.leaves(argument))
            return (
                np.array(argument)
                if is_plain
                else qml.math.stack([_as_data(a, of) for a in argument])
            )
        except (ValueError, TypeError):
            return None
    return plain(argument)


def _form(data: Data) -> tuple[tuple[int, ...], str]:
    """The shape, and numpy's letter for the kind of number."""
    if type(data) in (bool, int, float, complex):
        return (), type(data).__name__[0]
    if not hasattr(data, "dtype"):
        return (), "O"
    name = qml.math.get_dtype_name(data)
    return tuple(data.shape), np.dtype(name).kind if name in np.sctypeDict else "O"


def check_captured(name: str, value: Value) -> None:
    """Refuse an output that capture would round to a float."""
    if (
        type(value.data) is int
        and value.type.kind is not Kind.ANGLE
        and not INT64[0] <= value.data < 2**64
    ):
        message = f"The output {name!r} has more than 64 bits, which no compiled program returns."
        raise too_large(message, "Declare it as a register of bits.")


def as_result(value: Value) -> Any:
    """An output as the function returns it."""
    of = value.type
    if of.kind is Kind.BITS:
        return tuple(as_result(Value(BIT, bit)) for bit in value.data)
    data = value.data
    if of.kind is Kind.ANGLE:
        data = cast(value, FLOAT._replace(shape=of.shape)).data if of.shape else as_real(value)
    elif of.kind is Kind.BIT and not of.shape and getattr(data, "outcome", None) is None:
        data = compute(int, lambda bit: typed(bit, np.int64), data)
    elif of.kind is Kind.BOOL and not of.shape:
        data = compute(bool, truth, data)
    return data.measurement_value() if type(data) is Deferred else data
