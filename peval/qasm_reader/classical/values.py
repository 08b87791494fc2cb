"""OpenQASM's classical types, values of them, and the variables that hold those."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, NamedTuple

import numpy as np

from peval.core.intervals import Span
from peval.qasm_reader.classical.data import Data, is_known

INT64: Span = (-(2**63), 2**63 - 1)


class Kind(StrEnum):
    BOOL = "bool"
    BIT = "bit"
    BITS = "bit register"
    INT = "int"
    UINT = "uint"
    FLOAT = "float"
    COMPLEX = "complex"
    ANGLE = "angle"
    DURATION = "duration"


class Type(NamedTuple):
    """A scalar type or, with a shape, an array of it."""

    kind: Kind
    width: int | None = None
    shape: tuple[int, ...] = ()

    def __str__(self) -> str:
        name = "bit" if self.kind is Kind.BITS else self.kind.value
        scalar = f"{name}[{self.width}]" if self.width else name
        return f"array[{scalar}, {', '.join(map(str, self.shape))}]" if self.shape else scalar

    @property
    def element(self) -> "Type":
        return Type(self.kind, self.width)

    @property
    def is_truth(self) -> bool:
        return self.kind in (Kind.BOOL, Kind.BIT)

    @property
    def is_real(self) -> bool:
        """Whether its data is a float. That of an angle with a width is its bits, as an integer."""
        return self.kind is Kind.FLOAT or (self.kind is Kind.ANGLE and not self.width)

    @property
    def limits(self) -> Span:
        """For a type whose data is an integer. Without a width, they are those at run time."""
        if self.is_truth:
            return 0, 1
        if not self.width:
            return INT64 if self.kind is Kind.INT else (0, INT64[1])
        if self.kind is Kind.INT:
            return -(2 ** (self.width - 1)), 2 ** (self.width - 1) - 1
        return 0, 2**self.width - 1

    @property
    def dtype(self) -> Any:
        """That of its data at run time. A bit may also be an int64, as a measurement gives it."""
        if self.is_truth:
            return np.bool_
        if self.is_real or self.kind is Kind.COMPLEX:
            return np.float64 if self.is_real else np.complex128
        return np.uint64 if self.width == 64 and self.kind is not Kind.INT else np.int64


BOOL, BIT, INT, FLOAT = Type(Kind.BOOL), Type(Kind.BIT), Type(Kind.INT), Type(Kind.FLOAT)
COMPLEX = Type(Kind.COMPLEX)


@dataclass(slots=True, eq=False)
class Value:
    """A value, which is never changed. A bit register's data is a tuple, with index 0 first."""

    type: Type
    data: Data
    bounds: Span | None = None
    """For an integer that is not known, if more is known than its type says."""
    real: Callable[[], Data] | None = None
    """For an integer such as `2**k`, the float that it would be without overflow or rounding."""

    @property
    def span(self) -> Span:
        data = self.data
        if type(data) in (int, bool):
            return int(data), int(data)
        return self.bounds or self.type.limits

    @property
    def is_known(self) -> bool:
        return all(map(is_known, self.data)) if type(self.data) is tuple else is_known(self.data)


def zero(of: Type) -> Value:
    """The value of a variable that has not been assigned to."""
    if of.kind is Kind.BITS:
        return Value(of, (0,) * (of.width or 0))
    if of.shape:
        return Value(of, np.zeros(of.shape, of.dtype))
    return Value(of, False if of.kind is Kind.BOOL else np.zeros((), of.dtype).item() + 0)


def is_within(span: Span, limits: Span) -> bool:
    return limits[0] <= span[0] and span[1] <= limits[1]


@dataclass(slots=True, eq=False)
class Cell:
    """A variable, or one bit of a register."""

    value: Value


@dataclass(slots=True, eq=False)
class Register:
    """A bit register, or an alias of bits. A branch or a loop carries only those that it sets."""

    cells: tuple[Cell, ...]

    @property
    def value(self) -> Value:
        return bits([cell.value.data for cell in self.cells])


def bits(data: list[Data]) -> Value:
    return Value(Type(Kind.BITS, len(data)), tuple(data))


def variable(value: Value) -> Cell | Register:
    """A new variable that holds this value."""
    if value.type.kind is Kind.BITS:
        return Register(tuple(Cell(Value(BIT, bit)) for bit in value.data))
    return Cell(value)


def cells_of(held: Cell | Register) -> tuple[Cell, ...]:
    return held.cells if isinstance(held, Register) else (held,)
