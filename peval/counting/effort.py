"""A bound on the work of counting. It is in steps and not in seconds, so that results repeat."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

_STEPS = 4_000_000
"""For one nest of loops and branches. A step takes about a microsecond."""
_FEWEST_STEPS = _STEPS // 64
_STEPS_PER_NODE = 400
_STEPS_PER_TERM = 50
_LARGEST_FORMULA = 400
_MOST_CHOICES = 2
_LARGEST_COUNT = 20_000


class TooHard(Exception):
    """An exact count would take too long."""


class Effort:
    def __init__(self) -> None:
        self._allowance = self._left = _STEPS
        self._built: dict[tuple[Any, ...], Any] = {}

    def renew(self) -> None:
        """Start on another nest. One that used all its steps halves those of the rest."""
        if self._left < 0:
            self._allowance = max(self._allowance // 2, _FEWEST_STEPS)
        self._left = self._allowance

    def affords(self, steps: int) -> bool:
        return steps <= self._left

    def spend(self, steps: int) -> None:
        self._left -= steps
        if self._left < 0:
            raise TooHard

    def build(self, rule: Callable[..., Any], *formulas: Any) -> Any:
        """`rule(*formulas)`, which is paid for once."""
        key = rule, *formulas
        if key not in self._built:
            self.simplify(*formulas)
            self._built[key] = rule(*formulas)
        return self._built[key]

    def collect(self, counts: Sequence[Any]) -> None:
        """Pay for the counts of a loop or a branch, which were added up term by term."""
        formulas = [count for count in counts if not isinstance(count, int | float)]
        # Shared bodies can double a formula's text at each level, at no cost until it is read.
        if any(bulk(formula).nodes > _LARGEST_COUNT for formula in formulas):
            raise TooHard
        self.spend(_STEPS_PER_TERM * (1 + sum(len(formula.args) for formula in formulas)))

    def simplify(self, *formulas: Any) -> None:
        """Pay for sympy to build something from these formulas."""
        if not are_small(*formulas):
            raise TooHard
        self.spend(_STEPS_PER_NODE * _total(formulas).weight)


class Bulk(NamedTuple):
    """What a formula holds, written out as a tree."""

    nodes: int
    choices: int
    """sympy multiplies piecewise functions out, so each can double its work."""
    sums: int
    """How deep they nest. sympy builds a sum's term again whenever it asks for its symbols."""

    @property
    def weight(self) -> int:
        return int(self.nodes * 2**self.choices * 3**self.sums)


@lru_cache(maxsize=4096)
def bulk(formula: Any) -> Bulk:
    nodes, choices, sums = _total(getattr(formula, "args", ()))
    name = type(formula).__name__
    return Bulk(nodes + 1, choices + (name == "Piecewise"), sums + (name == "Sum"))


def are_small(*formulas: Any) -> bool:
    whole = _total(formulas)
    return whole.weight <= _LARGEST_FORMULA and whole.choices <= _MOST_CHOICES


def _total(formulas: Any) -> Bulk:
    nodes, choices, sums = zip(Bulk(0, 0, 0), *map(bulk, formulas), strict=True)
    return Bulk(sum(nodes), sum(choices), max(sums))
