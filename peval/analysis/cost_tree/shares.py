"""Comparing the costs of subroutines, which may be formulas or unbounded."""

import math
from collections.abc import Mapping
from functools import lru_cache
from typing import Any, Protocol

from peval.counting.gates import Count
from peval.counting.symbolic import unbounded

SAMPLE = 100
"""Formulas are compared with this for each argument."""
GATES = "Gates"
LARGEST = 1e300


class Costly(Protocol):
    @property
    def name(self) -> str: ...
    @property
    def gates(self) -> Mapping[str, Count]: ...
    @property
    def t_count(self) -> Count: ...
    @property
    def toffoli_equivalents(self) -> Count: ...
    @property
    def rotation_count(self) -> Count: ...


def costs_of(node: Costly) -> dict[str, Count]:
    """A node's costs by their labels, the one that matters most first."""
    return {
        "T count": node.t_count,
        "Toffoli equivalents": node.toffoli_equivalents,
        "Rotations": node.rotation_count,
        GATES: sum(node.gates.values()),
    }


def measures_of(root: Costly) -> list[str]:
    """The labels of the costs that a program has. Gates only count if all are Clifford gates."""
    return [label for label, n in costs_of(root).items() if label != GATES and n != 0] or [GATES]


def rank(node: Costly) -> tuple[Any, ...]:
    """A sort key that puts the costliest first."""
    return (*(-magnitude(count) for count in costs_of(node).values()), node.name)


def magnitude(count: Count) -> float:
    """A count as a number to compare. That of a formula is only a guide."""
    return count if isinstance(count, int | float) else _sampled(count)


@lru_cache(maxsize=4096)
def _sampled(formula: Any) -> float:
    import sympy  # It is slow to import, and is loaded already if there is a formula.

    def by_last_term(term: Any, *ranges: Any) -> Any:
        for counter, first, last in ranges:
            term = term.xreplace({counter: last}) * (last - first + 1)
        return term

    if formula.has(unbounded()):
        return math.inf
    plain = formula.replace(sympy.Sum, by_last_term)  # Adding up nested sums may take hours.
    try:
        value = float(plain.xreplace(dict.fromkeys(plain.free_symbols, sympy.Integer(SAMPLE))))
    except (TypeError, ValueError, ArithmeticError):  # It divides by zero there.
        return 1.0
    return min(value, LARGEST) if value > 1 else 1.0
