"""`CostTree`, which prints as a table and converts to JSON."""

from __future__ import annotations

import heapq
import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count
from typing import Any

from peval.analysis.cost_tree.shares import GATES, LARGEST, costs_of, magnitude, measures_of
from peval.analysis.wording import number, printable, table
from peval.counting.gates import Count

_MOST_SHOWN = 32


@dataclass(frozen=True, repr=False)
class CostTree:
    """A program or a subroutine, with what all its runs cost, and the subroutines in it.

    Its counts include those of its children. A count is an int or a sympy expression.
    """

    name: str
    runs: Count
    """How often it runs in the whole program, before optimising."""
    gates: dict[str, Count]
    """Counts by name."""
    t_count: Count
    toffoli_equivalents: Count
    rotation_count: Count
    children: tuple[CostTree, ...] = ()
    """The costliest first."""
    is_cut: bool = False
    """Whether some children are left out, as the tree would be too large. Their gates count."""

    def to_json(self) -> dict[str, Any]:
        """Data for `json.dumps`. An expression becomes a string that `sympy.sympify` reads."""
        return {
            "name": self.name,
            "runs": _as_json(self.runs),
            "gates": {name: _as_json(count) for name, count in self.gates.items()},
            "t_count": _as_json(self.t_count),
            "toffoli_equivalents": _as_json(self.toffoli_equivalents),
            "rotation_count": _as_json(self.rotation_count),
            "children": [child.to_json() for child in self.children],
            "is_cut": self.is_cut,
        }

    def __str__(self) -> str:
        labels = list(dict.fromkeys([*measures_of(self), GATES]))
        rows = [["Subroutine", "Runs", *labels], *_rows(self, 0, labels, _shown(self))]
        return "\n".join(table([list(map(printable, row)) for row in rows]))

    __repr__ = __str__


def _as_json(count: Count) -> Any:
    return count if isinstance(count, int | float) else str(count)


def _shown(root: CostTree) -> set[int]:
    """The identities of the nodes that get a row: those with the largest share of any cost."""
    totals, labels, ties = costs_of(root), measures_of(root), count()

    def priority(node: CostTree) -> float:
        costs = costs_of(node)
        return -max(_share(costs[label], totals[label]) for label in labels)

    shown: set[int] = set()
    waiting = [(-1.0, next(ties), root)]
    while waiting and len(shown) < _MOST_SHOWN:
        node = heapq.heappop(waiting)[-1]
        shown.add(id(node))
        for child in node.children:
            heapq.heappush(waiting, (priority(child), next(ties), child))
    return shown


def _share(part: Count, whole: Count) -> float:
    small, large = magnitude(part), magnitude(whole)
    if not small or small >= large:
        return float(small > 0)
    return min(small, LARGEST) / LARGEST if large == math.inf else int(small) / int(large)


def _rows(node: CostTree, level: int, labels: list[str], shown: set[int]) -> Iterator[list[str]]:
    costs, indent = costs_of(node), "  " * level
    yield [indent + node.name, number(node.runs), *(number(costs[label]) for label in labels)]
    folded = [child for child in node.children if id(child) not in shown]
    if len(folded) == 1 and not folded[0].children:
        folded = []  # Saying so would take a row too.
    hidden = set(map(id, folded))
    for child in node.children:
        if id(child) not in hidden:
            yield from _rows(child, level + 1, labels, shown)
    if folded:
        yield [f"{indent}  ({len(folded):,} smaller, folded)", "", *[""] * len(labels)]
    if node.is_cut:
        yield [f"{indent}  (cut: the tree is too large)", "", *[""] * len(labels)]
