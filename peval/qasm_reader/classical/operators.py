"""The unary and binary operators, for each mixture of types."""

import math
import operator
from collections.abc import Callable
from functools import reduce
from typing import Any

import jax.numpy as jnp
import numpy as np

from peval.qasm_reader.classical import integers
from peval.qasm_reader.classical.casts import as_integer, as_pattern, as_real, cast
from peval.qasm_reader.classical.data import (
    Data,
    both,
    compute,
    either,
    is_known,
    negation,
    truth,
)
from peval.qasm_reader.classical.integers import COMPARISONS, wrapped
from peval.qasm_reader.classical.values import (
    BIT,
    BOOL,
    COMPLEX,
    FLOAT,
    INT,
    Kind,
    Type,
    Value,
    bits,
)
from peval.qasm_reader.errors import invalid

_BITWISE = ("&", "|", "^")
_SHIFTS = ("<<", ">>")
_FLOATING = (Kind.FLOAT, Kind.COMPLEX)
_REAL: dict[str, Callable[[Any, Any], Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "**": operator.pow,
}


def unary(op: str, value: Value) -> Value:
    kind = value.type.kind
    if value.type.shape:
        raise _undefined(op, value)
    if op == "!" or (op == "~" and value.type.is_truth):
        return Value(BOOL, negation(cast(value, BOOL).data))
    if op == "-":
        if kind in _FLOATING:
            return Value(value.type, compute(operator.neg, operator.neg, value.data))
        return binary("-", cast(Value(INT, 0), value.type if kind is Kind.ANGLE else INT), value)
    if kind is Kind.BITS:
        return bits([_bit(negation(bit)) for bit in value.data])
    if value.type.is_real or kind is Kind.COMPLEX:
        raise _undefined(op, value)
    inverted = integers.arithmetic("-", Value(INT, -1), as_pattern(value))
    return inverted if kind is Kind.INT else wrapped(inverted, value.type)


def binary(op: str, a: Value, b: Value) -> Value:
    """Any operator but `&&` and `||`, which may skip their second operand."""
    kinds = a.type.kind, b.type.kind
    if a.type.shape or b.type.shape:
        raise _undefined(op, a, b)
    if Kind.ANGLE in kinds:
        return _of_angles(op, a, b)
    if kinds[0] in _FLOATING or kinds[1] in _FLOATING:
        return floating(op, a, b)
    if a.type.is_truth and b.type.is_truth and op in _BITWISE:
        return Value(BIT, _of_two_bits(op, a.data, b.data))
    if kinds[0] is Kind.BITS and (result := _of_register(op, a, b)):
        return result
    if kinds[1] is Kind.BITS and op in ("==", "!=") and (result := _of_register(op, b, a)):
        return result
    a, b = as_integer(a), as_integer(b)
    if op in COMPARISONS:
        return integers.compare(op, a, b)
    result = integers.arithmetic(op, a, b)
    # Bits are shifted off the end of an unsigned integer, which is not widened first.
    keeps_width = op in _SHIFTS or (op in _BITWISE and a.type == b.type)
    if keeps_width and a.type.kind is Kind.UINT and a.type.width:
        return wrapped(result, a.type)
    result.real = _without_overflow(op, a, b)
    return result


def _without_overflow(op: str, a: Value, b: Value) -> Callable[[], Data] | None:
    """So that `pi / 2**k` is right for a `k` that is negative or over 62, as in a wide QFT."""
    if op in ("**", "<<"):
        most = max(map(abs, a.span))
        size = most.bit_length() + b.span[1] if op == "<<" else (most - 1).bit_length() * b.span[1]
        if b.span[0] >= 0 and size < 63 and not a.real:
            return None
    elif op not in ("+", "-", "*") or not (a.real or b.real):
        return None

    def real() -> Data:
        if op == "<<":
            return floating("*", a, floating("**", Value(FLOAT, 2.0), b)).data
        return floating(op, a, b).data

    return real


def _undefined(op: str, *operands: Value) -> Exception:
    types = " and ".join(str(operand.type) for operand in operands)
    return invalid(f"The operator {op} is not defined for {types}.", "Use a cast.")


def _bit(data: Data) -> Data:
    return int(data) if is_known(data) else data


def _of_two_bits(op: str, a: Data, b: Data) -> Data:
    if op != "^":
        return _bit((both if op == "&" else either)(a, b))
    if is_known(a) or is_known(b):
        known, other = (a, b) if is_known(a) else (b, a)
        return _bit(negation(other) if known else other)
    return compute(lambda x, y: int(x != y), lambda x, y: truth(x) ^ truth(y), a, b)


def _of_register(op: str, a: Value, b: Value) -> Value | None:
    """What can be done bit by bit, so that known bits stay known and any width will do."""
    width = len(a.data)
    if op in _SHIFTS:
        count = as_integer(b)
        if not is_known(count.data) or count.data < 0:
            return cast(integers.arithmetic(op, as_integer(a), count), a.type)
        zeros = [0] * min(count.data, width)
        shifted = [*zeros, *a.data][:width] if op == "<<" else [*a.data, *zeros][len(zeros) :]
        return bits(shifted)
    if op in _BITWISE and b.type.kind is Kind.BITS:
        pairs = zip(a.data, cast(b, a.type).data, strict=True)
        return bits([_of_two_bits(op, x, y) for x, y in pairs])
    if op not in ("==", "!=") or not (b.type == a.type or b.is_known):
        return None
    if b.type != a.type:
        number = as_integer(b)
        if number.data < 0 or number.data.bit_length() > width:
            return Value(BOOL, op == "!=")
        b = cast(number, a.type)
    matches = [_same_bit(x, y) for x, y in zip(a.data, b.data, strict=True)]
    matches.sort(key=lambda match: not is_known(match))
    same = reduce(both, matches, True)
    return Value(BOOL, same if op == "==" else negation(same))


def _same_bit(a: Data, b: Data) -> Data:
    if is_known(b):
        return a if b else negation(a)
    return negation(_of_two_bits("^", a, b))


def floating(op: str, a: Value, b: Value) -> Value:
    """An operator on floats or complex numbers, to which any other operand is converted."""
    is_complex = Kind.COMPLEX in (a.type.kind, b.type.kind)
    x, y = (cast(v, COMPLEX).data if is_complex else as_real(v) for v in (a, b))
    if op in COMPARISONS and (not is_complex or op in ("==", "!=")):
        return Value(BOOL, compute(COMPARISONS[op], COMPARISONS[op], x, y))
    if op not in _REAL and (op != "%" or is_complex):
        raise _undefined(op, a, b)
    if op in ("/", "%") and is_known(y) and y == 0:
        raise invalid("There is a division by zero.")
    function = _REAL.get(op, np.fmod)

    def known(x: Any, y: Any) -> Any:
        with np.errstate(all="ignore"):
            return function(np.asarray(x)[()], y).item()

    data = compute(known, _REAL.get(op, jnp.fmod), x, y)
    if is_complex:
        return Value(COMPLEX, data)
    if op == "**" and is_known(data) and math.isnan(data):
        raise invalid(f"{x} ** {y} is not a real number.")
    widths = [v.type.width or 64 for v in (a, b) if v.type.kind is Kind.FLOAT]
    return cast(Value(FLOAT, data), Type(Kind.FLOAT, max(widths, default=64)))


def _of_angles(op: str, a: Value, b: Value) -> Value:
    """Angles wrap around, unless they meet a float in a product, a quotient or a power."""
    angles = [v for v in (a, b) if v.type.kind is Kind.ANGLE]
    widths = [angle.type.width or 0 for angle in angles]
    common = Type(Kind.ANGLE, max(widths) if all(widths) else None)
    has_float = any(v.type.kind in _FLOATING for v in (a, b))
    if op in ("*", "/", *_SHIFTS) and len(angles) == 1:
        if has_float or (op != "*" and angles[0] is b):
            return floating(op, a, b)
    elif op in ("+", "-", "/", *_BITWISE, *COMPARISONS):
        a, b = cast(a, common), cast(b, common)
    else:
        return floating(op, a, b)
    is_angle = op not in COMPARISONS and not (op == "/" and len(angles) == 2)
    if not common.width:
        result = floating(op, a, b)
        return cast(result, common) if is_angle else result
    if op in COMPARISONS:
        return integers.compare(op, as_pattern(a), as_pattern(b))
    result = integers.arithmetic(op, as_pattern(a), as_pattern(b))
    return wrapped(result, common if is_angle else Type(Kind.UINT, common.width))
