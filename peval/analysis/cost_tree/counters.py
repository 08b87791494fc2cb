"""Counts for each node of an outline, under keys `(node, what)`.

A node's key includes all that is below it, and goes through loops and branches as a key of its own.
So a branch gives each node the bound of its own costliest arm, and none exceeds its parent.
"""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from functools import partial
from typing import Any, TypeAlias

from peval.analysis.cost_tree.outline import Node, Outline, Path, path_of
from peval.counting.gates import Count, CountBounds, Counts, GateCounter
from peval.counting.loop_cases import Env
from peval.ir.nodes import Body, Call, Gate, Instruction

RUNS = "runs"
TOTALS = ("T", "Toffoli equivalent", "rotation")

_Parts: TypeAlias = list[tuple[CountBounds, Count]]


def is_cost(key: Hashable) -> bool:
    """Whether a key of `GateCounter` is one that the tree shows."""
    return key in TOTALS or (isinstance(key, tuple) and key[0] == "name")


class _NodeCounter(GateCounter):
    """Walks a body once for each node that it is under, if that node has children."""

    def __init__(self, outline: Outline) -> None:
        super().__init__()
        self._outline = outline
        self._under: dict[Hashable, CountBounds] = {}
        self._cases_at_first_walk: dict[Hashable, int] = {}

    def by_node(self, code: Sequence[Instruction]) -> CountBounds:
        return self._code(code, {}, partial(self._leaves, self._outline.root))

    def _leaves(self, top: Node, steps: Iterable[Any], env: Env) -> _Parts:
        raise NotImplementedError

    def _calls(self, node: Node, calls: Iterable[Call], env: Env) -> _Parts:
        """The counts of the bodies of these calls, which are under `node`."""
        keys: Counter[Hashable] = Counter()
        for call in calls:
            passed = self._passed(call, env) if self._controls.inputs_of(call.body) else {}
            key = call.body, node, self._is_rough, *passed.items()
            if key not in self._under:
                self._under[key] = self._walk(call.body, passed, node)
            keys[key] += 1
        return [(self._under[key], times) for key, times in keys.items()]

    def _walk(self, body: Body, env: Env, node: Node) -> CountBounds:
        """Only a body's first walk uses up cases, as it does when the total is counted."""
        left = self._cases_left
        self._cases_left = first = self._cases_at_first_walk.setdefault((body, *env.items()), left)
        try:
            return self._code(body.code, env, partial(self._leaves, node))
        finally:
            if first != left:
                self._cases_left = left


class CostCounter(_NodeCounter):
    """The gates of each node. Those of the whole code have no node in their keys."""

    def _leaves(self, top: Node, steps: Iterable[Any], env: Env) -> _Parts:
        groups: dict[tuple[Node, bool], list[Any]] = {}
        for path, group in _by_path(steps).items():
            node, is_reached = self._outline.follow(top, path)
            may_split = is_reached and bool(node.children)
            for step in group:
                # The optimiser's own calls stand for the operator that they replace.
                is_split = may_split and type(step) is Call and _is_whole(step, path)
                groups.setdefault((node, is_split), []).append(step)
        parts: _Parts = []
        for (node, is_split), group in groups.items():
            leaves = partial(self._calls, node) if is_split else self._merged
            counts = self._code(group, env, leaves)
            parts.append((counts.map(partial(_credited, node.up_to(top))), 1))
        return parts


class RunCounter(_NodeCounter):
    """How often each node runs, in code that has not been optimised."""

    def __init__(self, outline: Outline) -> None:
        super().__init__(outline)
        self.inlined: set[Node] = set()
        """The nodes with calls that a second decomposition has inlined, and so are not counted."""

    def _leaves(self, top: Node, steps: Iterable[Any], env: Env) -> _Parts:
        runs: Counts = Counter()
        parts: _Parts = []
        for path, group in _by_path(steps).items():
            above, _ = self._outline.follow(top, path[:-1])
            node, is_reached = self._outline.follow(top, path)
            whole = [step for step in group if path and _is_whole(step, path)]
            self.inlined.update((above if len(whole) == len(group) else node).up_to(top))
            if node is not above:
                runs[node, RUNS] += len(whole)
            if is_reached and node.children:
                parts += self._calls(node, (step for step in whole if type(step) is Call), env)
        return [*parts, (CountBounds(runs, runs), 1)]


def _by_path(steps: Iterable[Any]) -> dict[Path, list[Any]]:
    groups: dict[Path, list[Any]] = {}
    for step in steps:
        groups.setdefault(path_of(step), []).append(step)
    return groups


def _is_whole(step: Any, path: Path) -> bool:
    """Whether a step is the last operator of its path, and not just a part of it."""
    named = step.body if type(step) is Call else step.kind if type(step) is Gate else step
    return bool(named.name == path[-1])


def _credited(nodes: Sequence[Node], counts: Counts) -> Counts:
    costs = {key: count for key, count in counts.items() if is_cost(key)}
    below: Counts = {k: n for k, n in counts.items() if isinstance(k, tuple) and type(k[0]) is Node}
    return {**costs, **below, **{(node, key): n for node in nodes for key, n in costs.items()}}
