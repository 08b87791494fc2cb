"""Integer arithmetic as in C, where `int` has 64 bits, with bounds on what is not known.

The bounds save the code that wraps a value to its width, or counts an index from the end.
"""

import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from jax import lax

from peval.core.intervals import Span, and_span, corners, quotient, xor_span
from peval.qasm_reader.classical.data import Data, compute, is_known, is_traced, typed
from peval.qasm_reader.classical.values import BOOL, INT, INT64, Kind, Type, Value, is_within
from peval.qasm_reader.errors import invalid, needs_value, too_large
from peval.qasm_reader.limits import WIDEST_INTEGER

COMPARISONS: dict[str, Callable[[Any, Any], Any]] = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_UINT64 = Type(Kind.UINT, 64)


def _wrap(number: int, to: Type) -> int:
    """A known integer in a type. Without a width, only its sign is a concern."""
    if not to.width:
        return number % 2**63 if to.kind is Kind.UINT and number < 0 else int(number)
    low = to.limits[0]
    return int((number - low) % 2**to.width + low)


def wrapped(value: Value, to: Type) -> Value:
    """An integer as another integer type, of which it keeps the low bits."""
    if is_known(value.data):
        return Value(to, _wrap(value.data, to))
    if is_within(value.span, to.limits):
        if is_traced(value.data):
            check_narrow(value.span, to)
            return Value(to, typed(value.data, to.dtype), value.span)
        return Value(to, value.data, value.span)

    def traced(data: Data) -> Data:
        check_narrow(to.limits, to)
        data, (low, high) = typed(data, to.dtype), to.limits
        if to.width == 64 or to.limits == INT64:
            return data
        return ((data - low) & (high - low)) + low if low else data & high

    return Value(to, compute(partial(_wrap, to=to), traced, value.data))


def check_narrow(span: Span, of: Type) -> None:
    """Refuse an integer that JAX cannot hold."""
    if not is_within(span, _UINT64.limits if of.dtype is np.uint64 else INT64):
        raise needs_value("An integer of more than 64 bits")


def promoted(*values: Value) -> Type:
    """The type in which integers are combined."""
    width = max(value.type.width or 0 for value in values)
    if width >= 64:
        is_unsigned = any(v.type.width == width and v.type.kind is not Kind.INT for v in values)
        return Type(Kind.UINT if is_unsigned else Kind.INT, width)
    if any(is_traced(v.data) for v in values) and any(v.span[1] > INT64[1] for v in values):
        return _UINT64 if all(v.span[1] < 2**64 for v in values) else INT
    return Type(Kind.INT, 64) if width else INT


def _operand(value: Value, common: Type) -> Value:
    return value if is_known(value.data) and not common.width else wrapped(value, common)


def _for_lax(common: Type, *values: Value) -> list[Any]:
    for value in values:
        check_narrow(value.span, common)
    return [typed(value.data, common.dtype) for value in values]


def compare(op: str, a: Value, b: Value) -> Value:
    common, test = promoted(a, b), COMPARISONS[op]
    a, b = _operand(a, common), _operand(b, common)
    data = compute(test, lambda *_: test(*_for_lax(common, a, b)), a.data, b.data)
    return Value(BOOL, data)


def arithmetic(op: str, a: Value, b: Value) -> Value:
    """Any binary operator that gives an integer."""
    common = promoted(a) if op in ("<<", ">>") else promoted(a, b)
    known, traced, rule = _OPERATORS[op]
    a = _operand(a, common)
    b = b if op in ("<<", ">>", "**") else _operand(b, common)
    _check(op, a, b, common)
    if op == "**" and common.width:
        known = partial(_power, modulus=2**common.width)
    if is_known(a.data) and is_known(b.data):
        number = _wrap(known(a.data, b.data), common)
        if number.bit_length() > WIDEST_INTEGER:
            raise _too_wide()
        return Value(common, number)
    if same := _unchanged(op, a, b):
        return Value(common, same.data, same.span)
    span = rule(a.span, b.span)

    def on_tracers(*_: Data) -> Data:
        if (common.width or 0) > 64:
            check_narrow(span or common.limits, common)
        x, y = _for_lax(common, a, b)
        return _traced_power(x, y, a, b) if op == "**" else traced(x, y)

    data = compute(lambda x, y: _wrap(known(x, y), common), on_tracers, a.data, b.data)
    return Value(common, data, span if span and is_within(span, common.limits) else None)


def add(a: Value, number: int) -> Value:
    return arithmetic("+", a, Value(INT, number))


def _unchanged(op: str, a: Value, b: Value) -> Value | None:
    """The operand of `x + 0`, `1 * x` and the like."""
    neutral = {"+": 0, "-": 0, "*": 1, "/": 1, "<<": 0, ">>": 0, "|": 0}.get(op)
    if is_known(b.data) and b.data == neutral:
        return a
    return b if op in ("+", "*", "|") and is_known(a.data) and a.data == neutral else None


def _check(op: str, a: Value, b: Value, common: Type) -> None:
    if not is_known(b.data):
        return
    if (op in ("/", "%") and not b.data) or (op == "**" and b.data < 0 and a.span == (0, 0)):
        raise invalid("There is a division by zero.")
    if op in ("<<", ">>") and b.data < 0:
        raise invalid(f"A shift is by {b.data} places.", "Shift the other way.")
    if op in ("<<", "**") and is_known(a.data) and not common.width and a.data:
        growth = 1 if op == "<<" else abs(a.data).bit_length() - 1
        if growth * b.data > WIDEST_INTEGER:
            raise _too_wide()


def _too_wide() -> Exception:
    return too_large(f"An integer has more than {WIDEST_INTEGER:,} bits.", "Use a float.")


def _divide(a: int, b: int) -> int:
    return b and quotient(a, b)


def _power(base: int, exponent: int, modulus: int | None = None) -> int:
    if exponent < 0:
        return int(base ** (exponent % 2)) if abs(base) == 1 else 0
    if abs(base) > 1 and exponent > WIDEST_INTEGER:
        modulus = modulus or 2**64
    return int(pow(base, exponent, modulus))


def _traced_power(x: Any, y: Any, base: Value, exponent: Value) -> Any:
    """`jnp.power` reads only the six lowest bits of an exponent."""
    one = np.ones((), x.dtype)
    if is_known(exponent.data) and exponent.data >= 0:
        return lax.integer_pow(x, exponent.data)
    if base.span == (2, 2):
        return lax.shift_left(one, y)  # Which is 0 for a negative exponent too.
    if base.span == (-1, -1):
        return 1 - 2 * (y & 1)
    result: Any = one
    size, square = abs(y), x
    for place in range(min(max(map(abs, exponent.span)).bit_length(), 63)):
        result = lax.select((size >> place) & 1 == 1, lax.mul(result, square), result)
        square = lax.mul(square, square)
    if exponent.span[0] >= 0:
        return result
    return lax.select(lax.bitwise_and(y < 0, abs(x) != 1), np.zeros((), x.dtype), result)


def _shift_right(x: Any, y: Any) -> Any:
    return (lax.shift_right_arithmetic if x.dtype.kind == "i" else lax.shift_right_logical)(x, y)


def _quotient_span(x: Span, y: Span) -> Span:
    if y[0] > 0 or y[1] < 0:
        return corners(_divide)(x, y)
    most = max(map(abs, x))
    return (0, most) if min(x[0], y[0]) >= 0 else (-most, most)


def _remainder_span(x: Span, y: Span) -> Span:
    most = max(max(map(abs, y)) - 1, 0)
    return max(min(x[0], 0), -most), min(max(x[1], 0), most)


def _growing_span(function: Callable[[int, int], int], x: Span, y: Span) -> Span | None:
    if min(x[0], y[0]) < 0 or y[1] >= 64:
        return None
    return corners(function)(x, y)


def _shifted_right_span(x: Span, y: Span) -> Span:
    return min(x[0], 0), max(x[1] >> min(max(y[0], 0), WIDEST_INTEGER), 0)


def _places(count: int) -> int:
    return min(max(count, 0), 2 * WIDEST_INTEGER)


_OPERATORS: dict[str, tuple[Callable[..., int], Any, Callable[[Span, Span], Span | None]]] = {
    "+": (operator.add, lax.add, corners(operator.add)),
    "-": (operator.sub, lax.sub, corners(operator.sub)),
    "*": (operator.mul, lax.mul, corners(operator.mul)),
    "/": (_divide, lax.div, _quotient_span),
    "%": (lambda a, b: a - b * _divide(a, b), lax.rem, _remainder_span),
    "**": (_power, None, partial(_growing_span, pow)),
    "&": (operator.and_, lax.bitwise_and, and_span),
    "|": (operator.or_, lax.bitwise_or, xor_span),
    "^": (operator.xor, lax.bitwise_xor, xor_span),
    "<<": (lambda a, b: a << _places(b), lax.shift_left, partial(_growing_span, operator.lshift)),
    ">>": (lambda a, b: a >> _places(b), _shift_right, _shifted_right_span),
}
"""For each: the function on known integers, that on tracers, and the bounds of its result."""
