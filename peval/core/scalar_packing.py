"""Traces scalars back to the arrays that they index, and packs scalars into one vector."""

from collections.abc import Hashable, Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import lax

from peval.core.evaluator import Evaluator
from peval.core.folding import fold
from peval.core.primitives import ELEMENTWISE, named, params_key
from peval.core.values import Array, Compute, Known, Unknown, Value

_VIEWS = named("slice dynamic_slice squeeze reshape transpose rev")
_SMALLEST_GROUP = 4
_DEEPEST = 16


class Elements:
    """Traces a scalar back through constant indexing."""

    def __init__(self) -> None:
        self._views: dict[Unknown, tuple[Unknown, Array]] = {}

    def locate(self, scalar: Unknown) -> tuple[Unknown, int]:
        """The array that a scalar was indexed from, or else itself, and its row-major index."""
        array, places = self._view(scalar)
        return array, int(places)

    def _view(self, value: Unknown) -> tuple[Unknown, Array]:
        if value not in self._views:
            producer = value.producer
            source, *rest = producer.inputs or (None,)
            indices = [index.value for index in rest if isinstance(index, Known)]
            is_view = isinstance(source, Unknown) and len(indices) == len(rest)
            if isinstance(producer, Compute) and producer.primitive in _VIEWS and is_view:
                array, places = self._view(source)  # type: ignore[arg-type]
                (places,) = fold(producer.primitive, producer.params, [places, *indices])
            else:
                array, places = value, np.arange(value.aval.size).reshape(value.aval.shape)
            self._views[value] = array, places
        return self._views[value]


def pool(evaluator: Evaluator, scalars: Sequence[Value], dtype: Any) -> tuple[Value, Array]:
    """A vector that holds the scalars, and the place of each.

    Scalars that are computed alike are computed together, so the code does not grow with them.
    """
    return _Pooling(evaluator).pool(scalars, np.dtype(dtype), _DEEPEST)


class _Pooling:
    def __init__(self, evaluator: Evaluator) -> None:
        self._evaluator = evaluator
        self._elements = Elements()

    def pool(
        self, scalars: Sequence[Value], dtype: np.dtype[Any], depth: int
    ) -> tuple[Value, Array]:
        groups: dict[Hashable, list[Any]] = {}
        for scalar in dict.fromkeys(scalars):
            groups.setdefault(self._group_key(scalar), []).append(scalar)
        constants = groups.pop(None, [])
        parts, length = [], 0
        places: dict[Value, int] = {}
        for group in groups.values():
            for part, members, offsets in self._vectors(group, depth):
                places.update(zip(members, (length + offset for offset in offsets), strict=True))
                length += part.aval.size
                parts.append(self._evaluator.trace(_as_vector, part, Known(np.zeros((), dtype))))
        places.update({constant: length + place for place, constant in enumerate(constants)})
        known = Known(np.array([*[0] * length, *(c.value for c in constants)], dtype))
        joined = self._evaluator.trace(_join, *parts) if parts else known
        if parts and constants:
            # Catalyst's derivative of a concatenation writes into a constant part, and crashes.
            every = np.arange(known.value.size)
            padded = self._evaluator.trace(_take, joined, Known(np.minimum(every, length - 1)))
            joined = self._evaluator.trace(lax.select, Known(every < length), padded, known)
        return joined, np.array([places[scalar] for scalar in scalars])

    def _group_key(self, scalar: Value) -> Hashable:
        if isinstance(scalar, Known):
            return None
        producer = scalar.producer
        if isinstance(producer, Compute) and producer.primitive in ELEMENTWISE:
            types = tuple(value.aval.dtype for value in producer.inputs)
            return producer.primitive, params_key(producer.params), types
        return self._elements.locate(scalar)[0]

    def _vectors(
        self, group: list[Any], depth: int
    ) -> list[tuple[Value, list[Value], Sequence[int]]]:
        """Arrays that hold a group, each with its members and their places."""
        first = group[0]
        if len(group) < _SMALLEST_GROUP or not depth:
            return [(scalar, [scalar], [0]) for scalar in group]
        array, _ = self._elements.locate(first)
        if array is not first:
            return [(array, group, [self._elements.locate(scalar)[1] for scalar in group])]
        # An operand such as x + 1 of x + 2 may be in the group, so the depth must be bounded.
        columns = zip(*(scalar.producer.inputs for scalar in group), strict=True)
        operands = [self._vector(column, depth - 1) for column in columns]
        producer = group[0].producer
        (vector,) = self._evaluator.apply(producer.primitive, producer.params, operands)
        return [(vector, group, range(len(group)))]

    def _vector(self, scalars: Sequence[Value], depth: int) -> Value:
        joined, places = self.pool(scalars, scalars[0].aval.dtype, depth)
        if np.array_equal(places, np.arange(joined.aval.size)):
            return joined
        return self._evaluator.trace(_take, joined, Known(places))


def _as_vector(array: Any, like: Any) -> Any:
    return lax.convert_element_type(jnp.ravel(array), like.dtype)


def _join(*vectors: Any) -> Any:
    return jnp.concatenate(vectors)


def _take(vector: Any, places: Any) -> Any:
    if len(vector) == 1:
        return jnp.broadcast_to(vector, places.shape)
    return vector.at[places].get(mode="promise_in_bounds", wrap_negative_indices=False)
