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
    """The steps that counting may still take. Spending more raises `TooHard`."""

    def __init__(self) -> None:
        self._budget = self._left = _STEPS
        self._built: dict[tuple[Any, ...], Any] = {}

    def renew(self) -> None:
        """Start on another loop nest. If the last ran out of steps, the budget is halved."""
        if self._left < 0:
            self._budget = max(self._budget // 2, _FEWEST_STEPS)
        self._left = self._budget

    def affords(self, steps: int) -> bool:
        return steps <= self._left

    def spend(self, steps: int) -> None:
        self._left -= steps
        if self._left < 0:
            raise TooHard

    def build(self, rule: Callable[..., Any], *formulas: Any) -> Any:
        """`rule(*formulas)`, whose cost is spent only the first time."""
        key = rule, *formulas
        if key not in self._built:
            self.simplify(*formulas)
            self._built[key] = rule(*formulas)
        return self._built[key]

    def collect(self, counts: Sequence[Any]) -> None:
        """Spend the cost of adding up the counts of a loop or a branch, term by term."""
        formulas = [count for count in counts if not isinstance(count, int | float)]
        # Shared bodies can double a formula's text at each level, at no cost until it is read.
        if any(formula_size(formula).nodes > _LARGEST_COUNT for formula in formulas):
            raise TooHard
        self.spend(_STEPS_PER_TERM * (1 + sum(len(formula.args) for formula in formulas)))

    def simplify(self, *formulas: Any) -> None:
        """Spend what sympy takes to build something from these formulas."""
        if not are_small(*formulas):
            raise TooHard
        self.spend(_STEPS_PER_NODE * _total(formulas).weight)


class FormulaSize(NamedTuple):
    """The size of a sympy formula, written out as a tree."""

    nodes: int
    choices: int
    """sympy multiplies piecewise functions out, so each can double its work."""
    sums: int
    """How deep sums nest. sympy builds a sum's term again whenever it asks for its symbols."""

    @property
    def weight(self) -> int:
        return int(self.nodes * 2**self.choices * 3**self.sums)


@lru_cache(maxsize=4096)
def formula_size(formula: Any) -> FormulaSize:
    """The nodes, piecewise functions and depth of sums in a formula."""
    nodes, choices, sums = _total(getattr(formula, "args", ()))
    name = type(formula).__name__
    return FormulaSize(nodes + 1, choices + (name == "Piecewise"), sums + (name == "Sum"))


def are_small(*formulas: Any) -> bool:
    """Whether sympy can combine these formulas quickly."""
    whole = _total(formulas)
    return whole.weight <= _LARGEST_FORMULA and whole.choices <= _MOST_CHOICES


def _total(formulas: Any) -> FormulaSize:
    nodes, choices, sums = zip(FormulaSize(0, 0, 0), *map(formula_size, formulas), strict=True)
    return FormulaSize(sum(nodes), sum(choices), max(sums))
