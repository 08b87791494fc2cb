"""Expanding the function of an `OutPoly` in its bits, where PennyLane calls it on every input."""

import operator
from collections import defaultdict
from collections.abc import Callable, Sequence
from fractions import Fraction
from numbers import Integral, Real
from typing import Any, NoReturn

from peval.core.errors import Code, PevalError
from peval.introspection.source_lines import user_site

_FEW_BITS = 10
_MOST_TRIED_BITS = 20
"""A function that is not a polynomial is called on every input, up to this many bits."""
_MOST_PRODUCTS = 2_000_000
_POWER_BITS = 64


def with_expansion(original: Callable[..., Any]) -> Callable[..., Any]:
    """For the constructor: the coefficient, modulo `mod`, of each product of input bits."""

    def coefficients(function: Callable[..., Any], mod: int, *sizes: int) -> Any:
        if sum(sizes) <= _FEW_BITS:
            return original(function, mod, *sizes)
        try:
            return terms_in_bits(function, mod, sizes)
        except Exception as error:  # It is the user's function, on inputs that are not numbers.
            if sum(sizes) <= _MOST_TRIED_BITS:
                return original(function, mod, *sizes)
            message = f"OutPoly's function of {sum(sizes)} bits cannot be expanded: {error}"
            fix = "Write it with +, -, * and whole powers alone. OutPoly reduces it modulo `mod`."
            raise PevalError(Code.LIMIT, message, fix, user_site()) from error

    return coefficients


def terms_in_bits(
    function: Callable[..., Any], mod: int, sizes: Sequence[int]
) -> dict[tuple[int, ...], Any]:
    """The non-zero coefficients modulo `mod`, each by which of the inputs' bits it multiplies."""
    starts = [sum(sizes[i + 1 :]) for i in range(len(sizes))]
    inputs = [
        _Polynomial({1 << start + place: 1 << place for place in range(size)}, operator.or_)
        for start, size in zip(starts, sizes, strict=True)
    ]
    terms = _Polynomial({}, operator.or_).like(function(*inputs)).terms
    reduced = ((bits, terms[bits] % mod) for bits in sorted(terms))
    return {
        tuple(map(int, f"{bits:0{sum(sizes)}b}")): float(value) if value % 1 else int(value)
        for bits, value in reduced
        if value
    }


def powers_of_inputs(function: Callable[..., Any], count: int) -> dict[tuple[int, ...], int]:
    """The coefficients, each by the power of every input. A fraction raises `TypeError`."""
    inputs = [_Polynomial({1 << _POWER_BITS * i: 1}, operator.add) for i in range(count)]
    terms = _Polynomial({}, operator.add).like(function(*inputs)).terms
    return {
        tuple((key >> _POWER_BITS * i) % 2**_POWER_BITS for i in range(count)): operator.index(
            value
        )
        for key, value in terms.items()
    }


class _Polynomial:
    """Coefficients by an integer that stands for a monomial. `times` multiplies two of those."""

    __array_ufunc__ = None

    def __init__(self, terms: dict[int, Any], times: Callable[[int, int], int]) -> None:
        self._times = times
        self.terms: dict[int, Any] = {key: _exact(value) for key, value in terms.items() if value}

    def like(self, value: Any) -> "_Polynomial":
        return (
            value
            if isinstance(value, _Polynomial)
            else _Polynomial({0: _exact(value)}, self._times)
        )

    def __add__(self, other: Any) -> "_Polynomial":
        total = dict(self.terms)
        for key, value in self.like(other).terms.items():
            total[key] = total.get(key, 0) + value
        return _Polynomial(total, self._times)

    def __mul__(self, other: Any) -> "_Polynomial":
        others = self.like(other).terms
        if len(self.terms) * len(others) > _MOST_PRODUCTS:
            raise TypeError(f"it multiplies more than {_MOST_PRODUCTS:,} pairs of terms.")
        total: defaultdict[int, Any] = defaultdict(int)
        for key, value in self.terms.items():
            for more, factor in others.items():
                total[self._times(key, more)] += value * factor
        return _Polynomial(total, self._times)

    def __pow__(self, exponent: Any) -> "_Polynomial":
        if not isinstance(exponent := _exact(exponent), int) or not 0 <= exponent < 2**16:
            raise TypeError(f"it takes the power {exponent}.")
        power = self.like(1)
        for digit in f"{exponent:b}":
            power = power * power * self if digit == "1" else power * power
        return power

    def __truediv__(self, other: Any) -> "_Polynomial":
        return self.__mul__(Fraction(1, _exact(other)))

    def __neg__(self) -> "_Polynomial":
        return self.__mul__(-1)

    def __sub__(self, other: Any) -> "_Polynomial":
        return self.__add__(-self.like(other))

    def __rsub__(self, other: Any) -> "_Polynomial":
        return self.like(other).__add__(-self)

    __radd__, __rmul__ = __add__, __mul__

    def __bool__(self, *_: Any) -> NoReturn:
        raise TypeError("it tests the value of an input.")

    __eq__ = __bool__


def _exact(number: Any) -> int | Fraction:
    if type(number) is int:
        return number
    if not isinstance(number, Real):
        raise TypeError(f"it computes with a {type(number).__name__.strip('_').lower()}.")
    value = Fraction(int(number) if isinstance(number, Integral) else number)  # type: ignore[arg-type]
    return value.numerator if value.denominator == 1 else value
