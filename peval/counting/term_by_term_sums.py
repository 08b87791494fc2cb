"""Adding up a formula term by term, in exact arithmetic.

sympy's `lambdify` divides in floating point, overflows int64, and cannot take a sum in a sum.
"""

import operator
from collections.abc import Callable, Mapping
from fractions import Fraction
from functools import reduce
from math import gcd
from typing import Any, NamedTuple

import numpy as np

from peval.counting.work_limit import Effort, TooHard, formula_size

_MOST_TERMS = 2**22

_TERMS_PER_STEP = 100
_RELATIONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_RELATIONS |= {"==": operator.eq, "!=": operator.ne}


class _Ratio(NamedTuple):
    """A fraction at each point. Either part may be one number for all. `denom` is positive."""

    numer: Any
    denom: Any = 1


def enumerated(formula: Any, counter: Any, length: int, effort: Effort) -> Fraction:
    """The sum over `counter` in `range(length)` of a formula that has no other variable."""
    numer, denom = _Terms(effort).sums(formula, counter, np.array([length], object), {})
    return Fraction(int(numer[0]), denom)


class _Terms:
    def __init__(self, effort: Effort) -> None:
        self._effort = effort

    def sums(self, formula: Any, counter: Any, lengths: Any, given: Mapping[Any, Any]) -> _Ratio:
        """At each point, the sum of the first so many terms."""
        outer = {symbol: given[symbol] for symbol in formula.free_symbols - {counter}}
        # Terms that are the same at every point are worked out once.
        count = sum(lengths.tolist()) if outer else int(lengths.max(initial=0))
        steps = count * formula_size(formula).nodes // _TERMS_PER_STEP
        if count > _MOST_TERMS or not self._effort.affords(steps):
            raise TooHard
        lengths = lengths.astype(np.int64)
        starts = np.cumsum(lengths) - lengths if outer else np.zeros_like(lengths)
        points = {symbol: np.repeat(column, lengths) for symbol, column in outer.items()}
        points[counter] = np.arange(count) - (np.repeat(starts, lengths) if outer else 0)
        numer, denom = self._value(formula, points)
        if np.ndim(denom):
            if np.any(self._apply(np.mod, numer, denom)):
                raise TooHard
            numer, denom = self._apply(np.floor_divide, numer, denom), 1
        terms = _widened(np.broadcast_to(numer, count), _largest(numer) * count)
        running = np.concatenate([[0], np.cumsum(terms)])
        return _Ratio(running[starts + lengths] - running[starts], int(denom))

    def _value(self, formula: Any, given: Mapping[Any, Any]) -> _Ratio:
        if formula.is_Symbol:
            return _Ratio(given[formula])
        if formula.is_Number and formula.is_finite:
            if formula.is_Float:
                return _Ratio(*float(formula).as_integer_ratio())
            return _Ratio(formula.p, formula.q)
        name = type(formula).__name__
        if name == "Piecewise":
            return self._piecewise(formula.args, given)
        if name == "Sum":
            *inner, (counter, _, last) = formula.limits
            length = self._apply(np.floor_divide, *self._value(last + 1, given))
            lengths = np.broadcast_to(length, _points(given))
            term = formula.func(formula.function, *inner) if inner else formula.function
            return self.sums(term, counter, lengths, given)
        operands = [self._value(operand, given) for operand in formula.args]
        match name:
            case "Add" | "Max" | "Min" | "Mod":
                combine = {"Add": np.add, "Max": np.maximum, "Min": np.minimum, "Mod": np.mod}[name]
                return reduce(lambda a, b: self._aligned(combine, a, b), operands)
            case "Mul":
                return reduce(self._product, operands)
            case "Pow":
                return self._power(*operands)
            case "floor":
                return _Ratio(self._apply(np.floor_divide, *operands[0]))
            case "ceiling":
                return _Ratio(-self._apply(np.floor_divide, -operands[0].numer, operands[0].denom))
            case "Abs":
                return _Ratio(abs(operands[0].numer), operands[0].denom)
            case "sign":
                return _Ratio(np.sign(operands[0].numer))
        raise TooHard

    def _holds(self, condition: Any, given: Mapping[Any, Any]) -> Any:
        name = type(condition).__name__
        if name in ("BooleanTrue", "BooleanFalse"):
            return bool(condition)
        if condition.is_Relational:
            sides = (self._value(side, given) for side in condition.args)
            difference = self._aligned(np.subtract, *sides).numer
            return _RELATIONS[condition.rel_op](difference, 0)
        parts = [self._holds(part, given) for part in condition.args]
        match name:
            case "And" | "Or":
                return reduce(np.logical_and if name == "And" else np.logical_or, parts)
            case "Not":
                return np.logical_not(parts[0])
            case "ITE":
                return np.where(*parts)
        raise TooHard

    def _piecewise(self, pieces: Any, given: Mapping[Any, Any]) -> _Ratio:
        """Each piece only where it applies, because elsewhere it may divide by zero."""
        (formula, condition), *others = pieces
        if not others:
            return self._value(formula, given)
        holds = np.broadcast_to(self._holds(condition, given), _points(given))
        taken = self._value(formula, {symbol: v[holds] for symbol, v in given.items()})
        rest = self._piecewise(others, {symbol: v[~holds] for symbol, v in given.items()})

        def merged(first: Any, second: Any) -> Any:
            if not (np.ndim(first) or np.ndim(second)) and first == second:
                return first
            whole = _widened(np.zeros(len(holds), np.int64), max(map(_largest, (first, second))))
            whole[holds], whole[~holds] = first, second
            return whole

        if not (np.ndim(taken.denom) or np.ndim(rest.denom)):
            taken, rest = self._over_one_denominator(taken, rest)
        return _Ratio(*map(merged, taken, rest))

    def _aligned(self, combine: Callable[..., Any], a: _Ratio, b: _Ratio) -> _Ratio:
        a, b = self._over_one_denominator(a, b)
        return _Ratio(self._apply(combine, a.numer, b.numer), a.denom)

    def _over_one_denominator(self, a: _Ratio, b: _Ratio) -> tuple[_Ratio, _Ratio]:
        x, y = a.denom, b.denom
        if not (np.ndim(x) or np.ndim(y)):
            x, y = x // gcd(x, y), y // gcd(x, y)
        return self._product(a, _Ratio(y, y)), self._product(b, _Ratio(x, x))

    def _product(self, a: _Ratio, b: _Ratio) -> _Ratio:
        return _Ratio(*(self._apply(np.multiply, x, y) for x, y in zip(a, b, strict=True)))

    def _power(self, base: _Ratio, exponent: _Ratio) -> _Ratio:
        times = exponent.numer
        if _largest(times) > 64 or np.any(exponent.denom != 1):
            raise TooHard
        if np.any(times < 0):
            if np.ndim(times) or np.any(base.numer == 0):
                raise TooHard
            base, times = _Ratio(base.denom * np.sign(base.numer), abs(base.numer)), -times
        return _Ratio(*(self._apply(np.power, part, times) for part in base))

    def _apply(self, operation: Callable[..., Any], a: Any, b: Any) -> Any:
        """In int64 where the result must fit, and else in Python's integers."""
        if operation is np.mod and np.any(b == 0):
            raise TooHard
        if operation in (np.multiply, np.floor_divide, np.power) and not np.ndim(b) and b == 1:
            return a
        x, y = _largest(a), _largest(b)
        largest = x * y if operation is np.multiply else x**y if operation is np.power else x + y
        a, b = (_widened(part, max(largest, x, y)) for part in (a, b))
        terms = max(a.size, b.size)
        self._effort.spend(20 + terms // (5 if a.dtype == object else _TERMS_PER_STEP))
        result = operation(a, b)
        return result if np.ndim(result) else int(result)


def _points(given: Mapping[Any, Any]) -> int:
    return len(next(iter(given.values())))


def _largest(numbers: Any) -> int:
    if not np.ndim(numbers):
        return abs(int(numbers))
    return max(int(numbers.max(initial=0)), -int(numbers.min(initial=0)))


def _widened(numbers: Any, largest: int) -> Any:
    return np.asarray(numbers, np.int64 if largest < 2**63 else object)
