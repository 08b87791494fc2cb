"""The vectors that a loop over steps carries: one of integers, and one of floats if it needs any.

Each holds the events' outputs in their order, then the constants and the earlier values that events
read. A step writes as many numbers as the widest does, and later steps overwrite the surplus.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import lax

from peval.core.evaluator import Evaluator
from peval.core.scalar_packing import pool
from peval.core.values import Known, Unknown, Value
from peval.ir.classical_code import index
from peval.ir.nodes import Instruction

_MOST_ELEMENTS = 64
_INTEGER, _FLOAT = np.dtype(np.int64), np.dtype(np.float64)
_BANKS = {
    **dict.fromkeys(map(np.dtype, ["?", "i1", "i2", "i4", "i8", "u1", "u2", "u4"]), _INTEGER),
    **dict.fromkeys(map(np.dtype, ["f4", "f8"]), _FLOAT),
}
"""The type of the vector that holds each type exactly."""

Vectors = dict[np.dtype[Any], Value]


def is_storable(value: Value) -> bool:
    """Whether the memory can hold a value."""
    held = value.value if isinstance(value, Known) else value.aval
    return held.dtype in _BANKS and 0 < held.size <= _MOST_ELEMENTS


def _bank(value: Value) -> np.dtype[Any]:
    return _BANKS[value.value.dtype if isinstance(value, Known) else value.aval.dtype]


class Memory:
    """Where each value is kept, and the code that reads and writes it."""

    def __init__(
        self, evaluator: Evaluator, written: Sequence[Sequence[Unknown]], read: Iterable[Value]
    ) -> None:
        """`written` has the outputs of each step. Any other variable that is `read` is a scalar."""
        self._evaluator = evaluator
        self.places: dict[Value, int] = {}
        self.stored = {variable for variables in written for variable in variables}
        given = [value for value in dict.fromkeys(read) if value not in self.stored]
        self.starts: dict[np.dtype[Any], list[int]] = {}
        """For each vector, where each step writes."""
        self.first: Vectors = {}
        """The vectors before the first step."""
        self._widths: dict[np.dtype[Any], int] = {}
        for bank in _INTEGER, _FLOAT:
            own = [[v for v in variables if _bank(v) == bank] for variables in written]
            size = self._place_outputs(bank, own) if any(own) else 0
            inputs = [value for value in given if _bank(value) == bank]
            if size or inputs:
                self.first[bank] = self._place_inputs(bank, size, inputs)

    def _place_outputs(self, bank: np.dtype[Any], written: Sequence[Sequence[Unknown]]) -> int:
        starts, size = [], 0
        for variables in written:
            starts.append(size)
            for variable in variables:
                self.places[variable] = size
                size += variable.aval.size
        self.starts[bank] = starts
        self._widths[bank] = int(np.diff([*starts, size]).max())
        return size + self._widths[bank]

    def _place_inputs(self, bank: np.dtype[Any], size: int, inputs: Sequence[Value]) -> Value:
        parts = [np.zeros(size, bank)]
        for value in inputs:
            if isinstance(value, Known):
                self.places[value] = size
                parts.append(value.value.astype(bank).ravel())
                size += value.value.size
        known = Known(np.concatenate(parts))
        scalars = [value for value in inputs if isinstance(value, Unknown)]
        if not scalars:
            return known
        vector, places = pool(self._evaluator, scalars, bank)
        self.places.update(zip(scalars, (size + places).tolist(), strict=True))
        return self._evaluator.trace(_joined, known, vector) if size else vector

    def load(self, vectors: Vectors, like: Value, place: Value) -> Value:
        """The value at a place, which has the type of `like`."""
        aval = like.aval
        value = self._evaluator.trace(_reader(aval.shape, aval.dtype), vectors[_bank(like)], place)
        return self._evaluator.conform(value, aval)

    def definitions(self, vectors: Vectors, variables: Iterable[Unknown]) -> list[Instruction]:
        """Code that defines again those of the variables that events gave."""
        found: list[Instruction] = []
        for variable in variables:
            if variable in self.stored:
                with self._evaluator.scope(closed=True) as code:
                    self.load(vectors, variable, index(self.places[variable]))
                found += [*code[:-1], replace(code[-1], outputs=(variable,))]
        return found

    def bits(self, vectors: Vectors, variables: Sequence[Value]) -> list[Value]:
        """Stored scalars that are 0 or 1, as bools.

        They are cut from short vectors: Catalyst's time grows with the square of the cuts from one.
        """
        trace, found = self._evaluator.trace, {}
        for bank, vector in vectors.items():
            own = [variable for variable in variables if _bank(variable) == bank]
            for start in range(0, len(own), _MOST_ELEMENTS):
                group = own[start : start + _MOST_ELEMENTS]
                part = trace(_bits_at, vector, Known(np.array([self.places[v] for v in group])))
                for place, variable in enumerate(group):
                    found[variable] = trace(_reader((), np.dtype(bool)), part, index(place))
        return [found[variable] for variable in variables]

    def packed(self, values: Sequence[Value]) -> tuple[Value, ...]:
        """What a step that gives these values writes into each vector of `starts`."""
        return tuple(
            self._evaluator.trace(_packer(bank, width), *(v for v in values if _bank(v) == bank))
            for bank, width in self._widths.items()
        )

    def store(self, vector: Value, packed: Value, start: Value) -> Value:
        return self._evaluator.trace(_updated, vector, packed, start)


def _joined(*vectors: Any) -> Any:
    return jnp.concatenate(vectors)


def _bits_at(vector: Any, places: Any) -> Any:
    return vector.at[places].get(mode="promise_in_bounds", wrap_negative_indices=False) != 0


def _updated(vector: Any, packed: Any, start: Any) -> Any:
    return lax.dynamic_update_slice(vector, packed.ravel(), [start], allow_negative_indices=False)


@cache
def _reader(shape: tuple[int, ...], dtype: np.dtype[Any]) -> Any:
    def read(vector: Any, place: Any) -> Any:
        size = int(np.prod(shape))
        part = lax.dynamic_slice(vector, [place], [size], allow_negative_indices=False)
        return lax.convert_element_type(part.reshape(shape), dtype)

    return read


@cache
def _packer(bank: np.dtype[Any], width: int) -> Any:
    def pack(*values: Any) -> Any:
        parts = [lax.convert_element_type(value, bank) for value in values]
        if width == 1:  # Catalyst keeps a scalar in a register, and allocates a vector.
            return parts[0].reshape(()) if parts else np.zeros((), bank)
        rest = np.zeros(width - sum(part.size for part in parts), bank)
        return jnp.concatenate([*(part.ravel() for part in parts), *[rest] * bool(rest.size)])

    return pack
