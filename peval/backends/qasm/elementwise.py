"""JAX's elementwise primitives on scalars, as OpenQASM 3 expressions."""

from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any

import numpy as np

from peval.backends.qasm import scalars
from peval.backends.qasm.scalars import BOOL, FLOAT, INT, UINT, Scalar, cast, compare, constant
from peval.backends.qasm.scope import Scope
from peval.core.primitives import Params

_SYMBOLS = {"add": "+", "add_any": "+", "sub": "-", "mul": "*"}
_COMPARISONS = {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "==", "ne": "!="}
_FUNCTIONS = {
    **{name: name for name in ("sin", "cos", "tan", "exp", "log", "sqrt", "floor")},
    **{"asin": "arcsin", "acos": "arccos", "atan": "arctan", "ceil": "ceiling"},
}
_COPIES = ("copy", "name", "stop_gradient")
_ARITHMETIC = {*_SYMBOLS, *_COPIES, "neg", "div", "square", "integer_pow", "convert_element_type"}
"""What a flat text may do with floats."""
_MOST_FACTORS = 4


def apply(
    scope: Scope, name: str, params: Params, dtype: np.dtype[Any], operands: Sequence[Scalar]
) -> Scalar:
    """One element of a primitive's result. `dtype` is that of its last operand."""
    if name not in _ARITHMETIC or any(x.type != FLOAT for x in operands):
        scope.require(f"the operation {name!r}")
    if name not in ("neg", "convert_element_type", *_COPIES):
        scope.fits_a_gate = False
    if name == "convert_element_type":
        (x,), dtype = operands, params["new_dtype"]
        if (type_ := scalars.type_of(dtype)) != FLOAT:
            scope.require("rounding")
        if x.type == FLOAT and type_ in (INT, UINT):
            # Microsoft's reader drops a cast that is directly inside another.
            return _wrapped(scope, scope.variable(cast(x, type_)), dtype)
        return _wrapped(scope, cast(x, type_), dtype)
    if name == "integer_pow":
        return _wrapped(scope, _integer_power(scope, operands[0], params["y"]), dtype)
    if name in ("shift_right_logical", "population_count") and dtype.itemsize < 8:
        operands = [_wrapped(scope, operands[0], np.dtype(f"u{dtype.itemsize}")), *operands[1:]]
    return _wrapped(scope, _RULES[name](scope, *operands), dtype)


def _wrapped(scope: Scope, x: Scalar, dtype: np.dtype[Any]) -> Scalar:
    """The value that a narrow integer keeps of one that was worked out in 64 bits."""
    if x.type != INT or dtype.kind not in "iu" or dtype.itemsize == 8:
        return x
    low, high = int(np.iinfo(dtype).min), int(np.iinfo(dtype).max)
    if x.lies_in(low, high):
        return x
    # What a cast to a narrower type does is up to each reader.
    kept = _bitwise("&", scope, scalars.arithmetic(x, "-", constant(low)), constant(high - low))
    return scalars.arithmetic(scalars.with_span(kept, (0, high - low)), "+", constant(low))


def _integer_power(scope: Scope, x: Scalar, exponent: int) -> Scalar:
    if abs(exponent) > _MOST_FACTORS:
        scope.require("a power")
        return scalars.infix(x, "**", constant(exponent, x.type))
    one = constant(1, x.type)
    power = reduce(lambda a, b: scalars.arithmetic(a, "*", b), [x] * abs(exponent) or [one])
    return scalars.infix(one, "/", power) if exponent < 0 else power


def select(scope: Scope, which: Scalar, *options: Scalar) -> Scalar:
    if which.type == BOOL:
        return scope.choose(options[0], [(which, options[-1])])
    numbers = [constant(position, which.type) for position in range(len(options))]
    cases = [(compare(which, "==", n), option) for n, option in zip(numbers, options, strict=True)]
    return scope.choose(options[0], cases[1:])


def clamp(scope: Scope, low: Scalar, x: Scalar, high: Scalar) -> Scalar:
    return _extreme("<", scope, _extreme(">", scope, x, low), high)


def _extreme(symbol: str, scope: Scope, x: Scalar, y: Scalar) -> Scalar:
    chosen = scope.choose(x, [(compare(y, symbol, x), y)])
    if not (x.span and y.span):
        return chosen
    low, high = map(min if symbol == "<" else max, x.span, y.span)
    return scalars.with_span(chosen, (low, high))


def _sign(scope: Scope, x: Scalar) -> Scalar:
    zero = constant(0, x.type)
    cases = [(compare(x, ">", zero), constant(1, x.type))]
    if x.type != UINT:
        cases.append((compare(x, "<", zero), constant(-1, x.type)))
    return scope.choose(zero, cases)


def _absolute(scope: Scope, x: Scalar) -> Scalar:
    return scope.choose(x, [(compare(x, "<", constant(0, x.type)), scalars.negative(x))])


def _bitwise(symbol: str, scope: Scope, x: Scalar, y: Scalar) -> Scalar:
    """The specification has these operators for `uint`, and not for `int`."""
    if all(v.type == BOOL or v.truth or v.value in (0, 1) for v in (x, y)):
        a, b = cast(x, BOOL), cast(y, BOOL)
        truth = compare(a, "!=", b) if symbol == "^" else scalars.logical(a, 2 * symbol, b)
        return cast(truth, x.type)
    return cast(scalars.infix(_unsigned(x), symbol, _unsigned(y)), x.type)


def _shift(symbol: str, scope: Scope, x: Scalar, count: Scalar) -> Scalar:
    """Microsoft's reader refuses to shift a constant, or by 64 places or more."""
    places = cast(count, INT)
    tests = compare(places, "<", constant(0)), compare(places, ">", constant(63))
    is_too_far = scalars.logical(tests[0], "||", tests[1])
    left = _unsigned(x) if x.value is None else scope.variable(_unsigned(x))
    right = _unsigned(scope.choose(places, [(is_too_far, constant(0))]))
    shifted = cast(scalars.infix(left, symbol, right), x.type)
    return scope.choose(shifted, [(is_too_far, constant(0, x.type))])


def _unsigned(x: Scalar) -> Scalar:
    return scalars.call(UINT, UINT, x) if x.value is not None else cast(x, UINT)


def _complement(scope: Scope, x: Scalar) -> Scalar:
    if x.type == BOOL:
        return scalars.negation(x)
    if x.type == UINT:
        return Scalar(f"~{x.operand}", UINT, False)
    return scalars.arithmetic(constant(-1), "-", x)


def _shift_with_sign(scope: Scope, x: Scalar, count: Scalar) -> Scalar:
    signed, places = cast(x, INT), cast(count, INT)
    is_negative = compare(signed, "<", constant(0))
    below = _complement(scope, _shift(">>", scope, _complement(scope, signed), places))
    return cast(scope.choose(_shift(">>", scope, signed, places), [(is_negative, below)]), x.type)


def _quotient(symbol: str, scope: Scope, x: Scalar, y: Scalar) -> Scalar:
    """As in C and in XLA, integers are divided towards 0. Only XLA has a result for `x / 0`."""
    is_zero = compare(y, "==", constant(0, y.type))
    if x.type != FLOAT and is_zero.value is not False:
        safe = scalars.infix(x, symbol, scope.choose(y, [(is_zero, constant(1, y.type))]))
        return scope.choose(safe, [(is_zero, x if symbol == "%" else cast(constant(-1), x.type))])
    result = scalars.infix(x, symbol, y)
    if x.span and x.span[0] >= 0 and y.span and y.span[0] > 0:
        most = min(x.span[1], y.span[1] - 1) if symbol == "%" else x.span[1] // y.span[0]
        return scalars.with_span(result, (0, most))
    return result


def _operator(rule: Callable[[Scalar, str, Scalar], Scalar], symbol: str) -> Callable[..., Scalar]:
    return lambda scope, x, y: rule(x, symbol, y)


def _function(name: str) -> Callable[..., Scalar]:
    return lambda scope, x: scalars.call(name, FLOAT, x)


_RULES: dict[str, Callable[..., Scalar]] = {
    **{name: _operator(scalars.arithmetic, symbol) for name, symbol in _SYMBOLS.items()},
    **{name: _operator(compare, symbol) for name, symbol in _COMPARISONS.items()},
    **{name: _function(function) for name, function in _FUNCTIONS.items()},
    **dict.fromkeys(_COPIES, lambda scope, x: x),
    "neg": lambda scope, x: scalars.negative(x),
    "square": lambda scope, x: scalars.arithmetic(x, "*", x),
    "pow": lambda scope, x, y: scalars.infix(x, "**", cast(y, x.type)),
    "div": partial(_quotient, "/"),
    "rem": partial(_quotient, "%"),
    "min": partial(_extreme, "<"),
    "max": partial(_extreme, ">"),
    "abs": _absolute,
    "sign": _sign,
    "clamp": clamp,
    "select_n": select,
    "and": partial(_bitwise, "&"),
    "or": partial(_bitwise, "|"),
    "xor": partial(_bitwise, "^"),
    "not": _complement,
    "shift_left": partial(_shift, "<<"),
    "shift_right_logical": partial(_shift, ">>"),
    "shift_right_arithmetic": _shift_with_sign,
    "population_count": lambda scope, x: cast(scalars.call("popcount", UINT, _unsigned(x)), x.type),
}
NAMES = frozenset({*_RULES, "convert_element_type", "integer_pow"})
