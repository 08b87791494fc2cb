"""Makes the cost trees of a program. The gates are the final ones, found by their origins.

The optimiser opens calls, so the shape and the runs come from the code as it was before.
"""

import warnings
from collections import defaultdict
from dataclasses import replace
from typing import Any

from peval.analysis.cost_tree.counters import RUNS, TOTALS, CostCounter, RunCounter, is_cost
from peval.analysis.cost_tree.marked_calls import with_calls_marked
from peval.analysis.cost_tree.outline import Node, Outline
from peval.analysis.cost_tree.shares import rank
from peval.analysis.cost_tree.tree import CostTree
from peval.core.errors import PevalWarning
from peval.counting.gates import Count, CountBounds, Counts, GateCounter, under_tag
from peval.counting.symbolic import minimum, tidy
from peval.pipeline.compilation import Compilation, optimized_up_to


def cost_trees(compilation: Compilation) -> tuple[CostTree, CostTree]:
    """The trees of the lower and of the upper counts. They have the same nodes in one order."""
    module = compilation.module
    with warnings.catch_warnings(action="ignore", category=PevalWarning):  # `Resources` gave them.
        outline, runs = _outline_and_runs(compilation)
        outline.add_parts(module.main.code)
        totals = GateCounter().program(module)
        costs = CostCounter(outline).by_node(module.main.code)
    lower, upper = (_Side(outline.root, *side) for side in zip(totals, costs, runs, strict=True))
    return _trees(outline.root, lower, upper)


def _outline_and_runs(compilation: Compilation) -> tuple[Outline, CountBounds]:
    written = (compilation.unoptimized or optimized_up_to(compilation, "specialize").main).code
    outline = Outline(compilation.module.name, written)
    counter = RunCounter(outline)
    runs = counter.by_node(written)
    if not counter.inlined:
        return outline, runs
    # Marks keep a transform from merging some gates, so they only count for the inlined calls.
    marked = RunCounter(outline).by_node(with_calls_marked(compilation).main.code)
    keys = [(node, RUNS) for node in counter.inlined]
    sides = zip(runs, marked, strict=True)
    lower, upper = ({**own, **{key: other.get(key, 0) for key in keys}} for own, other in sides)
    return outline, CountBounds(lower, upper)


class _Side:
    """The lower or the upper counts of every node."""

    def __init__(self, root: Node, totals: Counts, costs: Counts, runs: Counts) -> None:
        self._runs = runs
        self._costs: defaultdict[Node, Counts] = defaultdict(dict)
        self._costs[root] = {key: count for key, count in totals.items() if is_cost(key)}
        key: Any
        for key, count in costs.items():
            if not is_cost(key):
                self._costs[key[0]][key[1]] = count
        # Splitting is more work, so it may have had to settle for bounds where the total did not.
        for key, total in self._costs[root].items():
            if costs.get(key, 0) != total:
                for node, counts in self._costs.items():
                    if key in counts and node is not root:
                        counts[key] = _at_most(counts[key], total)
        for counts in self._costs.values():
            for key in counts.keys() - self._costs[root].keys():
                del counts[key]

    def tree(self, node: Node) -> CostTree:
        """The node without its children."""
        counts = self._costs[node]
        runs = 1 if node.is_added or not node.parent else tidy(self._runs.get((node, RUNS), 0))
        t_count, toffolis, rotations = (tidy(counts.get(key, 0)) for key in TOTALS)
        return CostTree(
            name=node.name.shown,
            runs=runs,
            gates={name: count for (name,), count in sorted(under_tag("name", counts).items())},
            t_count=t_count,
            toffoli_equivalents=toffolis,
            rotation_count=rotations,
            is_cut=node.is_cut,
        )


def _at_most(count: Count, limit: Count) -> Count:
    return min(count, limit) if type(count) is type(limit) is int else minimum(count, limit)


def _trees(node: Node, lower: _Side, upper: _Side) -> tuple[CostTree, CostTree]:
    pairs = [(child, _trees(child, lower, upper)) for child in node.children.values()]
    kept = [pair for child, pair in pairs if _is_worth_a_node(child, pair[1])]
    kept.sort(key=lambda pair: rank(pair[1]))
    return (
        replace(lower.tree(node), children=tuple(least for least, _ in kept)),
        replace(upper.tree(node), children=tuple(most for _, most in kept)),
    )


def _is_worth_a_node(node: Node, most: CostTree) -> bool:
    """Inside a subroutine, a gate that became only Clifford gates is not."""
    if node.is_gate and node.parent and node.parent.parent:
        return any(n != 0 for n in (most.t_count, most.toffoli_equivalents, most.rotation_count))
    return bool(most.gates) or most.runs != 0
