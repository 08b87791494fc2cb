"""Scalar expressions as text, with the folding that keeps index arithmetic short."""

import re
from math import inf, isfinite
from operator import add, mul, sub
from typing import Any, NamedTuple

import numpy as np

from peval.backends.qasm.syntax import inexpressible, real
from peval.core.intervals import Span, corners

BOOL, INT, UINT, FLOAT = "bool", "int[64]", "uint[64]", "float[64]"
GIVE_ARGUMENTS = "Give the values of the arguments that it depends on."

_CHAINS = {"+": ("+", "-"), "-": ("+", "-"), "*": ("*", "/"), "/": ("*", "/"), "&&": ("&&",)}
"""For an operator, those that its left operand may end with and need no brackets."""
_INT64 = -(2**63), 2**63 - 1
_SPANS = {"+": corners(add), "-": corners(sub), "*": corners(mul)}


class Scalar(NamedTuple):
    """An expression. The variables in it keep their values for as long as it is in use."""

    text: str
    type: str
    is_atom: bool = True
    """Whether it needs no brackets as an operand."""
    value: Any = None
    """The Python number or bool, if it is a constant."""
    span: Span | None = None
    truth: "Scalar | None" = None
    """The bool that this number is a cast of."""
    unsigned: "Scalar | None" = None
    """The `uint` that this `int` is a cast of."""
    operator: str = ""
    """The one that is applied last, if it stands between two operands."""
    depth: int = 0
    """How deep a parser recurses for it, where a pair of brackets counts as three operators."""
    opposite: "Scalar | None" = None
    """What this is the negative or the negation of."""

    @property
    def operand(self) -> str:
        return self.text if self.is_atom else f"({self.text})"

    @property
    def words(self) -> list[str]:
        """The variables that it reads, among other things."""
        return re.findall(r"\w+", self.text)

    def lies_in(self, low: int, high: int) -> bool:
        return self.span is not None and low <= self.span[0] and self.span[1] <= high


def type_of(dtype: Any) -> str:
    """The type that holds a dtype's values. Narrow floats and integers are widened."""
    if not isinstance(dtype, np.dtype) or dtype.kind not in "biuf":
        raise inexpressible(f"a run-time value of type {dtype}", GIVE_ARGUMENTS)
    return UINT if dtype == np.uint64 else {"b": BOOL, "f": FLOAT}.get(dtype.kind, INT)


def constant(value: Any, type_: str = INT) -> Scalar:
    if type_ == FLOAT:
        if not isfinite(value):  # JAX's functions have these for their special cases.
            return Scalar(f"{np.nan_to_num(np.sign(value))} / 0.0", FLOAT, False, float(value))
        text = real(value)
        return Scalar(text, FLOAT, text[0] != "-", float(value))
    if type_ == BOOL:
        return Scalar("true" if value else "false", BOOL, True, bool(value))
    number = int(value)
    return Scalar(str(number), type_, number >= 0, number, (number, number))


def call(function: str, type_: str, *arguments: Scalar) -> Scalar:
    return Scalar(f"{function}({', '.join(argument.text for argument in arguments)})", type_)


def infix(x: Scalar, symbol: str, y: Scalar, type_: str = "") -> Scalar:
    continues = x.operator in _CHAINS.get(symbol, ())
    text = f"{x.text if continues else x.operand} {symbol} {y.operand}"
    depth = max(x.depth + (1 if continues else 3), y.depth + 3)
    return Scalar(text, type_ or x.type, False, operator=symbol, depth=depth)


def cast(x: Scalar, type_: str) -> Scalar:
    """As C converts: a float is rounded towards 0, and an integer keeps its 64 bits."""
    if x.type == type_:
        return x
    if x.unsigned and type_ == UINT:
        return x.unsigned
    x = x.truth or x
    if type_ == BOOL:
        return x if x.type == BOOL else compare(x, "!=", constant(0, x.type))
    keeps_value = x.lies_in(0, _INT64[1])
    if x.value is not None and (keeps_value or x.type == BOOL or type_ == FLOAT):
        return constant(x.value, type_)
    if x.type == BOOL:
        return call(type_, type_, x)._replace(span=None if type_ == FLOAT else (0, 1), truth=x)
    if type_ == FLOAT:
        return call(FLOAT, FLOAT, x)
    span, unsigned = x.span if keeps_value else None, x if x.type == UINT else None
    return call(type_, type_, x)._replace(span=span, unsigned=unsigned)


def arithmetic(x: Scalar, symbol: str, y: Scalar) -> Scalar:
    """A sum, a difference or a product."""
    if x.type == FLOAT:
        return infix(x, symbol, y)
    neutral = int(symbol == "*")
    if y.value == neutral:
        return x
    if x.value == neutral and symbol != "-":
        return y
    if x.span and y.span:
        low, high = _SPANS[symbol](x.span, y.span)
        if (0 if x.type == UINT else _INT64[0]) <= low and high <= _INT64[1]:
            return with_span(infix(x, symbol, y), (low, high))
    return infix(x, symbol, y)


def with_span(x: Scalar, span: Span) -> Scalar:
    """The same scalar, which is known to lie in a span."""
    if span[0] == span[1]:
        return constant(span[0], x.type)
    if x.type == BOOL:
        return x
    return x._replace(span=(max(span[0], x.span[0]), min(span[1], x.span[1])) if x.span else span)


def negative(x: Scalar) -> Scalar:
    if x.type == FLOAT and x.value is not None:
        return constant(-x.value, FLOAT)
    return x.opposite or Scalar(f"-{x.operand}", x.type, False, opposite=x, depth=x.depth + 3)


def compare(x: Scalar, symbol: str, y: Scalar) -> Scalar:
    if symbol in (">", ">="):
        return compare(y, symbol.replace(">", "<"), x)
    if x.type == BOOL and (symbol[0] == "<" or x.value is not None or y.value is not None):
        x, y = cast(x, INT), cast(y, INT)
    if x.span and y.span and (known := _decided(x.span, symbol, y.span)) is not None:
        return constant(known, BOOL)
    if symbol in ("==", "!="):
        if x.type == FLOAT and sum(v.value in (inf, -inf) for v in (x, y)) == 1:
            return constant(symbol == "!=", BOOL)  # What an angle is made from is finite.
        x, y = (y, x) if y.truth else (x, y)
        if x.truth and y.value in (0, 1):
            return x.truth if y.value == (symbol == "==") else negation(x.truth)
    return infix(x, symbol, y, BOOL)


def _decided(x: Span, symbol: str, y: Span) -> bool | None:
    if symbol in ("==", "!="):
        if x[1] < y[0] or y[1] < x[0]:
            return symbol == "!="
        return symbol == "==" if x[0] == x[1] == y[0] == y[1] else None
    gap = int(symbol == "<")
    return True if x[1] + gap <= y[0] else False if x[0] + gap > y[1] else None


def negation(x: Scalar) -> Scalar:
    if x.value is not None:
        return constant(not x.value, BOOL)
    return x.opposite or Scalar(f"!{x.operand}", BOOL, False, opposite=x)


def logical(x: Scalar, symbol: str, y: Scalar) -> Scalar:
    """`x && y` or `x || y`."""
    for known, other in (x, y), (y, x):
        if known.value is not None:
            return other if known.value == (symbol == "&&") else known
    return infix(x, symbol, y)
