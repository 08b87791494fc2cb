"""Sorts angles into families, whose members differ by powers of two and so can share adders."""

import math
from bisect import bisect_left, insort
from typing import NamedTuple

from peval.decomposition.special_angles import rounding_of
from peval.optimizer.angles import EIGHTH

DYADIC = math.pi
"""The family of π/2, π/4, π/8 and so on, which a phase gradient serves."""


class Place(NamedTuple):
    """An angle as `sign * family * 2**column`, plus a multiple of π/4."""

    family: float
    column: int
    sign: int
    eighths: int


class Families:
    """A family is known by its first angle, scaled to lie between 2 and 4."""

    def __init__(self) -> None:
        self._known: list[float] = []
        self._places: dict[float, Place | None] = {}

    def place(self, angle: float) -> Place | None:
        """`None` for a multiple of π/4."""
        if angle not in self._places:
            self._places[angle] = self._find(angle)
        return self._places[angle]

    def _find(self, angle: float) -> Place | None:
        slack = rounding_of(angle)
        nearest, even = round(angle / EIGHTH), 2 * round(angle / EIGHTH / 2)
        if abs(angle - nearest * EIGHTH) <= slack:
            return None
        for eighths in (even, nearest):
            rest = angle - eighths * EIGHTH
            column = round(math.log2(abs(rest) / DYADIC))
            if abs(abs(rest) - math.ldexp(DYADIC, column)) <= slack:
                return Place(DYADIC, column, 1 if rest > 0 else -1, eighths)
        rest = angle - even * EIGHTH
        column = math.frexp(rest)[1] - 2
        family, slack = math.ldexp(abs(rest), -column), math.ldexp(slack, -column)
        at = bisect_left(self._known, family - slack)
        if at < len(self._known) and self._known[at] <= family + slack:
            family = self._known[at]
        else:
            insort(self._known, family)
        return Place(family, column, 1 if rest > 0 else -1, even)
