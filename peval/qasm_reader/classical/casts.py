"""Conversions between the classical types, which assignments and casts share."""

import math
from functools import reduce
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from peval.qasm_reader.classical.data import Data, compute, is_known, truth, typed
from peval.qasm_reader.classical.integers import arithmetic, check_narrow, wrapped
from peval.qasm_reader.classical.values import BIT, INT, Kind, Type, Value, bits
from peval.qasm_reader.errors import invalid, unsupported

_NARROW_FLOATS: dict[int, Any] = {16: np.float16, 32: np.float32}


def timing_error() -> Exception:
    """The error for a duration that is used for more than a delay."""
    message = "A duration is used to compute something other than a delay, and peval has no timing."
    return unsupported(message, "Give that number as a float.")


def cast(value: Value, to: Type) -> Value:
    """The value as another type."""
    source = value.type
    if source == to:
        return Value(to, value.data, value.bounds) if value.real else value
    if Kind.DURATION in (source.kind, to.kind):
        raise timing_error()
    if source.shape or to.shape:
        return _array(value, to)
    if source.kind is Kind.COMPLEX and to.kind is not Kind.COMPLEX:
        raise _impossible(source, to, "Use real() or imag().")
    if to.is_truth:
        return Value(to, _as_truth(value, to))
    match to.kind:
        case Kind.BITS:
            return _as_bits(value, to)
        case Kind.FLOAT:
            return Value(to, _rounded(as_real(value), to.width))
        case Kind.COMPLEX:
            data = value.data if source.kind is Kind.COMPLEX else as_real(value)
            return Value(to, compute(complex, lambda x: x + 0j, data))
        case Kind.ANGLE:
            return _as_angle(value, to)
    if source.kind is Kind.ANGLE:
        raise _impossible(source, to, "Cast it to bits of the same width first.")
    if source.is_truth and to.limits[1] < 1:  # `true` is 1, also in an int[1].
        to = INT
    return wrapped(_truncated(value, to) if source.is_real else as_integer(value), to)


def stored(value: Value, to: Type) -> Value:
    """The value as a variable of a type holds it. Only there is a known `int` cut to 64 bits."""
    value = cast(value, to)
    if type(value.data) is int and to.kind in (Kind.INT, Kind.UINT):
        low, high = to.limits
        return Value(to, (value.data - low) % (high - low + 1) + low)
    if value.type == to:
        return value
    return wrapped(value, to)  # A bit in an int[1].


def _impossible(source: Type, to: Type, fix: str = "") -> Exception:
    return invalid(f"A value of type {source} cannot be converted to {to}.", fix)


def _as_truth(value: Value, to: Type) -> Data:
    data = value.data
    if value.type.kind is Kind.BITS:
        data = data[0] if len(data) == 1 else compute(_any, _any_traced, *data)
    elif not value.type.is_truth:
        data = truth(data)
    return (int if to.kind is Kind.BIT else bool)(data) if is_known(data) else data


def _any(*data: Data) -> bool:
    return any(data)


def _any_traced(*data: Data) -> Any:
    return any(d for d in data if is_known(d)) or reduce(
        jnp.logical_or, [truth(d) for d in data if not is_known(d)]
    )


def as_integer(value: Value, what: str = "An operand") -> Value:
    """Bits and truth values as unsigned integers, and integers as they are."""
    source = value.type
    if source.shape or source.kind not in (Kind.INT, Kind.UINT, Kind.BITS, Kind.BIT, Kind.BOOL):
        raise invalid(f"{what} must be an integer, and has type {source}.")
    if source.is_truth:
        return wrapped(value, INT)
    if source.kind is not Kind.BITS:
        return value
    whole = Type(Kind.UINT, source.width)
    fixed = sum(int(bit) << place for place, bit in enumerate(value.data) if is_known(bit))
    places = [place for place, bit in enumerate(value.data) if not is_known(bit)]
    span = fixed, fixed + sum(1 << place for place in places)

    def known(*data: Data) -> int:
        return fixed + sum(int(bit) << place for place, bit in zip(places, data, strict=True))

    def traced(*data: Data) -> Any:
        check_narrow(span, whole)
        pairs = zip(places, (typed(bit, whole.dtype) for bit in data), strict=True)
        terms = [bit << place if place else bit for place, bit in pairs]
        return reduce(jnp.add, [*terms, typed(fixed, whole.dtype)] if fixed else terms)

    return Value(whole, compute(known, traced, *(value.data[place] for place in places)), span)


def as_real(value: Value, what: str = "An operand") -> Data:
    """The data of any real scalar as a float. That of an angle is in radians."""
    source = value.type
    if source.shape or source.kind is Kind.COMPLEX:
        raise invalid(f"{what} must be a real number, and has type {source}.")
    if source.is_real:
        return value.data
    if value.real:
        return value.real()
    if source.kind is Kind.ANGLE:
        turn = 2 ** (source.width or 0)
        return compute(
            lambda k: k / turn * math.tau,
            lambda k: typed(k, np.float64) * (math.tau / turn),
            value.data,
        )
    return compute(_float, lambda x: typed(x, np.float64), as_integer(value).data)


def _float(number: int) -> float:
    if int(number).bit_length() >= 1024:
        return math.inf if number > 0 else -math.inf
    return float(number)


def _rounded(data: Data, width: int | None) -> Data:
    if not (narrow := _NARROW_FLOATS.get(width or 0)):
        return data

    def known(x: Any) -> Any:
        with np.errstate(over="ignore"):
            return narrow(x).astype(np.float64) if np.ndim(x) else float(narrow(x))

    def traced(x: Any) -> Any:
        return typed(typed(x, narrow), np.float64) if isinstance(x, jax.Array) else x

    return compute(known, traced, data)


def _check_finite(data: Data, to: Type) -> None:
    if is_known(data) and not math.isfinite(data):
        raise invalid(f"{data} cannot be converted to {to}.")


def _truncated(value: Value, to: Type) -> Value:
    _check_finite(value.data, to)
    whole = to if to.dtype is np.uint64 else INT
    data = compute(
        lambda x: int(x) if math.isfinite(x) else 0, lambda x: typed(x, whole.dtype), value.data
    )
    return Value(whole, data)


def as_pattern(value: Value) -> Value:
    """An angle's bits as an unsigned integer, and any other value as an integer."""
    if value.type.kind is Kind.ANGLE and value.type.width and not value.type.shape:
        return Value(Type(Kind.UINT, value.type.width), value.data, value.bounds)
    return as_integer(value)


def bit_at(pattern: Value, place: Value) -> Data:
    """One bit of an integer."""
    data = arithmetic("&", arithmetic(">>", pattern, place), Value(INT, 1)).data
    return data if is_known(data) else compute(int, lambda x: typed(x, np.int64), data)


def _as_bits(value: Value, to: Type) -> Value:
    source, width = value.type, to.width or 0
    if source.is_truth:
        return bits([cast(value, BIT).data, *[0] * (width - 1)])
    if source.kind is Kind.BITS or (source.kind is Kind.ANGLE and source.width != width):
        raise _impossible(source, to, "Give both the same width, with a slice if need be.")
    if source.is_real:
        raise _impossible(source, to)
    pattern = as_pattern(value)
    if is_known(pattern.data):
        return bits(list(map(int, reversed(f"{pattern.data % 2**width:0{width}b}"))))
    low, high = pattern.span
    used = min(width, high.bit_length()) if low >= 0 else width
    return bits([bit_at(pattern, Value(INT, k)) if k < used else 0 for k in range(width)])


def _as_angle(value: Value, to: Type) -> Value:
    source = value.type
    if not to.width:
        return Value(to, compute(_in_one_turn, _in_one_turn, as_real(value)))
    if source.kind is Kind.BITS:
        if source.width != to.width:
            raise _impossible(source, to, "Give both the same width.")
        return wrapped(as_integer(value), to)
    if source.kind is Kind.ANGLE and source.width:  # Narrowing truncates, as is allowed.
        pattern, gap = as_pattern(value), to.width - source.width
        pattern = wrapped(pattern, Type(Kind.UINT, max(to.width, source.width)))
        return wrapped(arithmetic("<<" if gap > 0 else ">>", pattern, Value(INT, abs(gap))), to)
    radians, width = as_real(value), to.width
    _check_finite(radians, to)

    def known(x: float) -> int:
        if not math.isfinite(x):
            return 0
        numerator, denominator = (x / math.tau % 1).as_integer_ratio()
        whole, rest = divmod(numerator << width, denominator)
        return int((whole + (2 * rest + whole % 2 > denominator)) % 2**width)  # Ties go to even.

    def traced(x: Any) -> Any:
        check_narrow(to.limits, to)
        return typed(jnp.round(x / math.tau % 1 * 2.0**width) % 2.0**width, to.dtype)

    return Value(to, compute(known, traced, radians))


def _in_one_turn(radians: Any) -> Any:
    return radians % math.tau


def _array(value: Value, to: Type) -> Value:
    source = value.type
    if source.shape != to.shape:
        raise _impossible(source, to, "Give both the same shape.")
    if to.kind is Kind.FLOAT and source.kind is Kind.FLOAT:
        return Value(to, _rounded(value.data, to.width))

    def known(array: Any) -> Any:
        elements = [
            stored(Value(source.element, x), to.element).data for x in array.ravel().tolist()
        ]
        return np.array(elements, to.dtype).reshape(to.shape)

    def traced(array: Any) -> Any:  # Each conversion of a tracer works element by element.
        return cast(Value(source.element, array), to.element).data

    return Value(to, compute(known, traced, value.data))
