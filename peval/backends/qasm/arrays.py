"""Arrays as functions from an index to an expression, so that only the elements read cost text."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import prod
from typing import TypeAlias

import numpy as np

from peval.backends.qasm import elementwise, scalars
from peval.backends.qasm.scalars import BOOL, FLOAT, GIVE_ARGUMENTS, Scalar, arithmetic, constant
from peval.backends.qasm.scope import Scope
from peval.backends.qasm.syntax import inexpressible
from peval.core.values import Array

Index: TypeAlias = Sequence[Scalar]
Shape: TypeAlias = tuple[int, ...]

MOST_ELEMENTS = 2**14
"""Of an array that is written out element by element, such as one that is summed."""


@dataclass(eq=False)
class LazyArray:
    """An array whose elements are written when they are asked for, at indices that are in range."""

    scope: Scope
    shape: Shape
    _element: Callable[[Index], Scalar]

    def at(self, index: Index = ()) -> Scalar:
        index = [constant(0) if n == 1 else i for i, n in zip(index, self.shape, strict=True)]
        key = self, *(i.text for i in index)
        if key not in self.scope.known:
            self.scope.known[key] = self.scope.shortened(self._element(index))
        return self.scope.known[key]

    def elements(self) -> list[Scalar]:
        return [self.at(index) for index in indices(self.shape)]


def indices(shape: Shape) -> list[Index]:
    """Every index of a shape, in row-major order."""
    if prod(shape) > MOST_ELEMENTS:
        what = f"arithmetic on all {prod(shape):,} elements of an array, at most {MOST_ELEMENTS:,}"
        raise inexpressible(what, GIVE_ARGUMENTS)
    return [[constant(i) for i in index] for index in np.ndindex(shape)]


def position(index: Index, shape: Shape) -> Scalar:
    """The place of an index in row-major order."""
    flat = constant(0)
    for i, length in zip(index, shape, strict=True):
        flat = arithmetic(arithmetic(flat, "*", constant(length)), "+", i)
    return flat


def of_elements(scope: Scope, shape: Shape, elements: Sequence[Scalar]) -> LazyArray:
    def element(index: Index) -> Scalar:
        place = scope.shortened(position(index, shape))
        if place.value is not None:
            return elements[place.value]  # type: ignore[no-any-return]
        return elementwise.select(scope, place, *elements)

    return LazyArray(scope, shape, element)


def of_constant(scope: Scope, array: Array) -> LazyArray:
    """A constant array, which becomes a table if it is read at a run-time index."""
    type_ = scalars.type_of(array.dtype)

    def element(index: Index) -> Scalar:
        # Only the part that the fixed indices leave is needed.
        part = array[tuple(slice(None) if i.value is None else i.value for i in index)]
        if part.size == 1 or (part == part.flat[0]).all():
            return constant(part.flat[0], type_)
        span = None if type_ in (BOOL, FLOAT) else (int(part.min()), int(part.max()))
        return Scalar(
            f"{scope.table(array)}[{position(index, array.shape).text}]", type_, span=span
        )

    return LazyArray(scope, array.shape, element)


def of_variable(scope: Scope, name: str, shape: Shape, type_: str) -> LazyArray:
    def element(index: Index) -> Scalar:
        return Scalar(f"{name}[{', '.join(i.text for i in index)}]" if index else name, type_)

    return LazyArray(scope, shape, element)
