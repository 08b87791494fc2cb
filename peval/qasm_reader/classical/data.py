"""What a classical value is made of, and how to compute with each kind of it.

Known data is a Python number or a numpy array. Under capture the rest are JAX's tracers, on a tape
they are `Deferred`, and while a program is only being checked they are `Opaque`.
"""

from collections.abc import Callable, Hashable, Mapping, Sequence
from enum import Enum
from functools import partial
from typing import Any, TypeAlias

import jax
import jax.numpy as jnp
import numpy as np
import pennylane as qml
from jax import lax

Data: TypeAlias = Any

_KNOWN = frozenset({int, bool, float, complex, np.ndarray})


class Opaque(Enum):
    """A value that the check of a program cannot know."""

    MEASURED = 0
    """It follows from measurements alone, so both arms of a branch on it are expected to run."""
    UNKNOWN = 1


class Deferred:
    """A function of the outcomes of a tape's measurements.

    PennyLane's own `MeasurementValue` nests closures, and so works out a shared operand many times.
    """

    __slots__ = ("function", "operands", "outcome")

    def __init__(self, function: Any, operands: Sequence[Data], outcome: Any = None) -> None:
        self.function = function
        self.operands = operands
        self.outcome = outcome
        """What `qml.measure` gave, if this is just that."""

    def steps(self) -> list["Deferred"]:
        """All that this is computed from, each after its operands."""
        done: dict[Deferred, None] = {}
        pending = [self]
        while pending:
            missing = [o for o in pending[-1].operands if type(o) is Deferred and o not in done]
            if not missing:
                done[pending.pop()] = None
            pending += missing
        return list(done)

    def measurement_value(self) -> Any:
        """The same function, for `qml.cond` and for PennyLane's statistics."""
        if self.outcome is not None:
            return self.outcome
        steps = self.steps()
        leaves = [step for step in steps if step.outcome is not None]
        leaves.sort(key=lambda leaf: _identity(leaf.outcome))  # As PennyLane joins them.

        def one_shot(*bits: Any) -> Data:
            return evaluate(steps, dict(zip(leaves, map(int, bits), strict=True)))

        def function(*bits: Any) -> Data:
            return (np.vectorize(one_shot) if any(map(np.ndim, bits)) else one_shot)(*bits)

        measurements = [leaf.outcome.measurements[0] for leaf in leaves]
        return qml.ops.MeasurementValue(measurements, function)


def _identity(outcome: Any) -> str:
    (measurement,) = outcome.measurements
    return str(getattr(measurement, "meas_uid", None) or measurement.id)


def evaluate(steps: Sequence[Deferred], outcomes: Mapping[Deferred, int]) -> Data:
    """The value of the last step, for these outcomes."""
    values: dict[Hashable, Data] = dict(outcomes.items())
    for step in steps:
        if step.outcome is None:
            values[step] = step.function(
                *(values[o] if type(o) is Deferred else o for o in step.operands)
            )
    return values[steps[-1]]


def is_known(data: Data) -> bool:
    return type(data) in _KNOWN


def is_traced(data: Data) -> bool:
    """Whether data is JAX's, or another library's that is being differentiated."""
    return type(data) not in _KNOWN and type(data) not in (Deferred, Opaque)


def plain(data: Data) -> Data:
    """Data from JAX or from a caller, as Python's numbers and numpy's arrays if it is known."""
    if isinstance(data, np.ndarray | np.generic | jax.Array) and not isinstance(
        data, jax.core.Tracer
    ):
        array = np.asarray(data)
        return array if array.ndim else array.item()
    return data


def compute(known: Callable[..., Data], traced: Callable[..., Data], *operands: Data) -> Data:
    """Apply whichever of two equivalent functions suits the operands.

    `known` must not raise: on a tape it also runs for outcomes that a branch rules out.
    """
    kinds = set(map(type, operands))
    if kinds <= _KNOWN:
        return known(*operands)
    if Opaque in kinds:
        is_measured = all(o is Opaque.MEASURED or _is_bit(o) for o in operands)
        return Opaque.MEASURED if is_measured else Opaque.UNKNOWN
    if Deferred in kinds:
        return Deferred(partial(compute, known, traced), operands)
    return plain(traced(*operands))


def _is_bit(data: Data) -> bool:
    return type(data) in (int, bool) and data in (0, 1)


def typed(data: Data, dtype: Any) -> Any:
    """Known or traced data as an operand for `jax.lax`. An integer keeps its low bits."""
    dtype = jax.dtypes.canonicalize_dtype(dtype)
    if type(data) is int and dtype.kind in "iu":
        return np.array(data % 2**64, np.uint64).astype(dtype)
    if is_known(data):
        return np.asarray(data, dtype)
    return data if data.dtype == dtype else lax.convert_element_type(data, dtype)


def truth(data: Data) -> Data:
    """Whether a number is not zero."""
    if getattr(data, "dtype", None) == np.bool_ or getattr(data, "outcome", None) is not None:
        return data
    return compute(bool, lambda x: x != 0, data)


def negation(data: Data) -> Data:
    return compute(lambda x: not x, lambda x: jnp.logical_not(truth(x)), data)


def both(a: Data, b: Data) -> Data:
    if is_known(a) or is_known(b):
        known, other = (a, b) if is_known(a) else (b, a)
        return truth(other) if known else False
    return compute(lambda x, y: bool(x and y), lambda x, y: truth(x) & truth(y), a, b)


def either(a: Data, b: Data) -> Data:
    if is_known(a) or is_known(b):
        known, other = (a, b) if is_known(a) else (b, a)
        return True if known else truth(other)
    return compute(lambda x, y: bool(x or y), lambda x, y: truth(x) | truth(y), a, b)


def select(condition: Data, then: Data, otherwise: Data, dtype: Any) -> Data:
    """One of two values of the same type."""
    if is_known(condition):
        return then if condition else otherwise
    if then is otherwise:
        return then

    def traced(c: Data, a: Data, b: Data) -> Data:
        if is_known(c):
            return a if c else b
        return lax.select(truth(c), typed(a, dtype), typed(b, dtype))

    return compute(lambda c, a, b: a if c else b, traced, condition, then, otherwise)


def equals(data: Data, number: int) -> Data:
    return compute(lambda x: x == number, lambda x: x == number, data)


def pick(items: Sequence[Data], position: Data) -> Data:
    """One of some integers. A position past either end gives that end's."""
    if is_known(position):
        return items[position]

    def known(at: int, *options: Data) -> Data:
        return options[min(max(at, 0), len(options) - 1)]

    def traced(at: Data, *options: Data) -> Data:
        if all(map(is_known, options)):
            table: Any = np.array(options, np.int64)
        else:
            table = lax.concatenate([lax.reshape(typed(o, np.int64), (1,)) for o in options], 0)
        return lax.dynamic_index_in_dim(table, at, keepdims=False, allow_negative_indices=False)

    return compute(known, traced, position, *items)
