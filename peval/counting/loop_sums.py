"""Sums a gate count that depends on a loop's counter, in closed form where there is one."""

from collections.abc import Sequence
from contextlib import suppress
from math import prod
from typing import Any

import sympy

from peval.counting.symbolic import maximum, product
from peval.counting.term_by_term_sums import enumerated
from peval.counting.work_limit import Effort, TooHard

_HIGHEST_DEGREE = 24
_MOST_FACTORED = 100
"""A polynomial's terms times its degree. Factoring is only for the reader."""
_LONGEST_PERIOD = 64
_FEW_TERMS = 2**16
_STEPS_PER_TERM = 20
_STEPS_PER_FACTORED_TERM = 2000


class Summation:
    """Sums over `counter` in `range(trips)`. The counts of one loop are mostly multiples."""

    def __init__(self, counter: Any, trips: Any, effort: Effort) -> None:
        self._counter, self._trips, self._effort = counter, trips, effort
        self._length = maximum(0, trips)
        self._found: dict[Any, Any] = {}

    def of(self, count: Any) -> Any:
        if isinstance(count, int | float) or not count.has(self._counter):
            return product(count, self._length)
        if count.has(sympy.oo):
            return product(sympy.oo, self._length)
        factor, rest = count.as_coeff_Mul()
        if rest not in self._found:
            self._found[rest] = self._summed(rest)
        return product(factor, self._found[rest])

    def _summed(self, count: Any) -> Any:
        counter, length = self._counter, self._length
        self._effort.simplify(count, self._trips)
        count = count.replace(sympy.Max, lambda *options: self._resolved_max(options))
        if count.is_polynomial(counter):
            return self._of_polynomial(count, length)
        if length.is_Integer and count.free_symbols == {counter}:
            if length > _FEW_TERMS:
                with suppress(TooHard):
                    return self._by_residue(count)
            total = sympy.Rational(enumerated(count, counter, int(length), self._effort))
            return sympy.Float(total) if count.has(sympy.Float) else total
        if count.has(sympy.Piecewise):  # sympy would move its conditions out of the sum.
            raise TooHard
        if isinstance(count, sympy.Sum):  # `doit` gives up on two that sympy has made into one.
            count = sympy.Max(0, count, evaluate=False)
        return sympy.Sum(count, (counter, 0, length - 1))

    def _of_polynomial(self, count: Any, length: Any) -> Any:
        """By Faulhaber's formula. Whatever is not a sum, product or power counts as a variable."""
        end = sympy.Dummy(integer=True, nonnegative=True)
        others = sorted(_variables(count) - {self._counter}, key=sympy.default_sort_key)
        dummies = [sympy.Dummy() for _ in others]
        ring, *generators = sympy.ring([end, *dummies], sympy.QQ)
        meanings = dict(zip([self._counter, *others], generators, strict=True))
        polynomial, x = self._expanded(count, ring, meanings), generators[0]
        if polynomial.degree(x) > _HIGHEST_DEGREE:
            raise TooHard
        total = ring.zero
        for power in range(max(polynomial.degree(x), 0) + 1 if polynomial else 0):
            bernoulli = ring(sympy.bernoulli(power + 1, end))
            powers = (bernoulli - bernoulli.const()) / (power + 1)
            total += self._times(polynomial.coeff_wrt(x, power), powers)
        self._effort.spend(10 * _STEPS_PER_TERM * len(total) * len(generators))
        formula = total.as_expr()
        if len(total) * max(map(sum, total), default=0) <= _MOST_FACTORED:
            self._effort.spend(_STEPS_PER_FACTORED_TERM * len(total))
            formula = sympy.factor(formula)
        return formula.xreplace({end: length, **dict(zip(dummies, others, strict=True))})

    def _expanded(self, formula: Any, ring: Any, meanings: dict[Any, Any]) -> Any:
        if formula in meanings:
            return meanings[formula]
        if formula.is_Rational:
            return ring(formula)
        if formula.is_Pow:
            parts = [self._expanded(formula.base, ring, meanings)] * int(formula.exp)
        else:
            parts = [self._expanded(part, ring, meanings) for part in formula.args]
        total = parts[0]
        for part in parts[1:]:
            total = total + part if formula.is_Add else self._times(total, part)
        return total

    def _times(self, first: Any, second: Any) -> Any:
        self._effort.spend(_STEPS_PER_TERM * len(first) * len(second))
        return first * second

    def _by_residue(self, count: Any) -> Any:
        """Divisions by constants leave a polynomial, if only every P-th step is taken."""
        divisors = {int(mod.args[1]) for mod in count.atoms(sympy.Mod) if mod.args[1].is_Integer}
        for rounded in count.atoms(sympy.floor, sympy.ceiling):
            divisors |= {number.q for number in rounded.atoms(sympy.Rational)}
        period, counter, total = abs(prod(divisors)), self._counter, 0
        if not 1 < period <= _LONGEST_PERIOD or count.has(sympy.Sum):
            raise TooHard
        for place in range(period):
            self._effort.simplify(count)
            part = count.xreplace({counter: period * counter + place})
            if not part.is_polynomial(counter):
                raise TooHard
            total += self._of_polynomial(part, (self._length + period - 1 - place) // period)
        return total

    def _resolved_max(self, options: Sequence[Any]) -> Any:
        """The greater of two linear functions, if it is the same one at both ends of the loop."""
        counter, trips = self._counter, self._trips
        difference = options[-1] - options[0]
        if len(options) == 2 and difference.has(counter) and _slope(difference, counter):
            length = sympy.Dummy(integer=True, positive=True)  # An empty loop adds nothing anyway.
            steep = [s for s in sorted(trips.free_symbols, key=str) if _slope(trips, s) in (1, -1)]
            solved = {s: s + (length - trips) * _slope(trips, s) for s in steep[:1]}
            ends = [difference.xreplace({counter: end}) for end in (sympy.S.Zero, trips - 1)]
            ends = [end.xreplace(solved) for end in ends]
            if all(end.is_nonnegative for end in ends):
                return options[1]
            if all(end.is_nonpositive for end in ends):
                return options[0]
        return maximum(*options)


def _slope(formula: Any, symbol: Any) -> Any:
    """The number that multiplies a symbol, if the formula has it in no other way."""
    _, dependent = formula.as_independent(symbol, as_Add=True)
    slope, rest = dependent.as_coeff_Mul()
    return slope if rest == symbol else None


def _variables(formula: Any) -> set[Any]:
    if formula.is_Rational:
        return set()
    if formula.is_Add or formula.is_Mul:
        return set().union(*map(_variables, formula.args))
    is_power = formula.is_Pow and formula.exp.is_Integer and formula.exp > 0
    return _variables(formula.base) if is_power else {formula}
