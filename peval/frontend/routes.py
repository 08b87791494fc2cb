"""Ranking an operator's rules by the declared cost of reaching the gate set.

The rules and their costs are PennyLane's. The search is ours, because it has to grow on demand (a
specialised rule can emit operators that it never declared), and to rank all rules, not just find
the best. Each operator is solved once, and the answer does not depend on the rest of the program.
"""

from __future__ import annotations

import heapq
import math
from collections import defaultdict, deque
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any

from peval.core.errors import Code, PevalError
from peval.frontend import _pennylane as private
from peval.frontend.options import MEASUREMENTS, Options
from peval.frontend.sites import is_library_module

# Costs of last resort, each far above the one before.
_UNASKED_MEASUREMENT = 1e9
_LEFT_AS_IT_IS = 1e15
_WISHFUL = 1e30
"""For a basic gate with no route. A rule that declares one may not emit it for a given value."""

_BASIC = frozenset({"RZ", "RX", "RY", "PhaseShift"})
_FREE = frozenset({"Allocate", "Deallocate", "Barrier", "Snapshot"})
_MAX_NODES = 50_000


class UserRuleError(PevalError):
    """A fault in a rule of the user's, which another rule must not paper over."""


@dataclass(eq=False)
class Route:
    """One rule for one operator."""

    rule: Any
    is_users: bool
    work_wires: int = 0
    children: list[tuple[_Node, int]] = field(default_factory=list)

    @property
    def cost(self) -> float:
        return sum(child.cost * count for child, count in self.children)

    @property
    def is_solved(self) -> bool:
        return self.cost < _WISHFUL

    @property
    def is_ordinary(self) -> bool:
        """Whether it reaches the gate set with no last resort, such as a measurement."""
        return self.cost < _UNASKED_MEASUREMENT

    @property
    def is_exact(self) -> bool:
        """Whether the declared cost is the real one, whatever the values."""
        exact = self.rule.exact_resources and not self.is_users
        return exact and all(child.is_exact for child, _ in self.children)


@dataclass(eq=False)
class _Node:
    rep: Any
    free: int | None
    parent: _Node | None
    cost: float = math.inf
    routes: list[Route] | None = None
    best: Route | None = None
    is_exact: bool = True
    is_final: bool = False

    def leads_to(self, other: _Node) -> bool:
        pending, seen = [self], {self}
        while pending:
            node = pending.pop()
            if node is other:
                return True
            fresh = [c for c, _ in node.best.children if c not in seen] if node.best else []
            seen.update(fresh)
            pending += fresh
        return False


class Router:
    def __init__(self, options: Options) -> None:
        self._options = options
        self._weights = options.gate_set or {}
        self._list_rules = private.rule_lister(options.fixed_decomps, options.alt_decomps)
        given = [*options.fixed_decomps.values()]
        given += [rule for rules in options.alt_decomps.values() for rule in rules]
        self._given = {private.innermost_rule(rule) for rule in given}
        self._nodes: dict[tuple[Hashable, int | None], _Node] = {}
        self._declared: dict[Hashable, list[tuple[Any, int, dict[Any, int]]]] = {}

    def routes(self, rep: Any, free: int | None) -> list[Route]:
        """The rules that apply with `free` work wires, cheapest first, and the user's in any case.

        Built-in rules that only lead back to the operator are left out.
        """
        fresh: list[_Node] = []
        node = self._node(rep, free, None, fresh)
        try:
            self._discover(node, fresh)
        except BaseException:
            self._nodes = {key: old for key, old in self._nodes.items() if old.is_final}
            raise
        self._solve(fresh)
        useful = [
            route
            for route in node.routes or ()
            if route.is_users
            or (route.cost < math.inf and not any(c.leads_to(node) for c, _ in route.children))
        ]
        if _WISHFUL <= node.cost < math.inf and node.best is None:
            useful = [route for route in useful if route.is_users]
        return sorted(useful, key=lambda route: (route.cost, route is not node.best))

    def _node(self, rep: Any, free: int | None, parent: _Node | None, fresh: list[_Node]) -> _Node:
        node = self._nodes.get((rep, free))
        if node is None:
            node = self._nodes[rep, free] = _Node(rep, free, parent)
            fresh.append(node)
        return node

    def _discover(self, root: _Node, fresh: list[_Node]) -> None:
        pending = deque(fresh or [root])
        while pending:
            node = pending.popleft()
            name = private.to_name(node.rep)
            weight = self._weight(name)
            if weight is not None:
                node.cost = weight
            # A gate in the gate set has its rules listed only when `optimize` asks for them.
            is_leaf = weight is not None and node is not root
            if node.routes is not None or is_leaf or len(fresh) > _MAX_NODES or _diverges(node):
                continue
            before = len(fresh)
            node.routes = []
            for rule, work_wires, counts in self._declarations(node.rep):
                free = None if node.free is None else node.free - work_wires
                if free is None or free >= 0:
                    children = [(self._node(r, free, node, fresh), n) for r, n in counts.items()]
                    node.routes.append(Route(rule, self.is_users(rule), work_wires, children))
            if weight is None and not self._options.strict:
                node.cost = math.inf if node.routes else _LEFT_AS_IT_IS
            elif weight is None and name in _BASIC:
                node.cost = _WISHFUL
            pending.extend(fresh[before:])

    def _weight(self, name: str) -> float | None:
        if name in self._weights:
            return self._weights[name]
        if name == "GlobalPhase" and name not in self._options.fixed_decomps:
            return 1.0
        if name in _FREE or name.rstrip(")").rpartition("(")[2] == "Region":
            return 0.0
        return _UNASKED_MEASUREMENT if name in MEASUREMENTS else None

    def _declarations(self, rep: Any) -> list[tuple[Any, int, dict[Any, int]]]:
        if rep not in self._declared:
            found = []
            arguments = private.resource_arguments(rep)
            try:
                rules = self._list_rules(rep)
            except ValueError as error:
                message = f"PennyLane refuses the rules for {private.to_name(rep)}: {error}"
                raise UserRuleError(Code.BAD_OPTION, message, "Rename one of them.") from error
            except TypeError:  # It passes a modified rule's work-wire count the wrong keywords.
                rules = []
            for rule in rules:
                try:
                    if rule.is_applicable(**arguments):
                        counts = rule.compute_resources(**arguments).gate_counts
                        found.append((rule, private.work_wires(rule, arguments), counts))
                except Exception as error:
                    if self.is_users(rule) and private.innermost_rule(rule) is rule:
                        raise UserRuleError(
                            Code.RULE_RAISED,
                            f"The declared resources or conditions of the rule {rule.name} for "
                            f"{private.to_name(rep)} raised {type(error).__name__}: {error}",
                            fix=f"They are called with the keywords {sorted(arguments)}.",
                        ) from error
            self._declared[rep] = found
        return self._declared[rep]

    def is_users(self, rule: Any) -> bool:
        rule = private.innermost_rule(rule)
        module = getattr(private.rule_function(rule), "__module__", None) or ""
        return rule in self._given or not is_library_module(module) or module.startswith("peval.")

    def _solve(self, fresh: list[_Node]) -> None:
        """Knuth's form of Dijkstra's search: a route is ready once all its operators are final."""
        heap: list[tuple[float, int, int, _Node, Route | None]] = []
        waiting: dict[Route, int] = {}
        users: dict[_Node, list[tuple[int, int, _Node, Route]]] = defaultdict(list)
        for position, node in enumerate(fresh):
            if node.cost < math.inf:
                heap.append((node.cost, position, -1, node, None))
            if node.cost < _LEFT_AS_IT_IS:
                continue
            for rank, route in enumerate(node.routes or ()):
                open_children = [child for child, _ in route.children if not child.is_final]
                waiting[route] = len(open_children)
                for child in open_children:
                    users[child].append((position, rank, node, route))
                if not open_children:
                    heap.append((route.cost, position, rank, node, route))
        heapq.heapify(heap)
        while heap:
            cost, _, _, node, best = heapq.heappop(heap)
            if node.is_final or cost == math.inf:
                continue
            node.cost, node.best, node.is_final = cost, best, True
            node.is_exact = best is None or best.is_exact
            for position, rank, user, route in users[node]:
                waiting[route] -= 1
                if not waiting[route]:
                    heapq.heappush(heap, (route.cost, position, rank, user, route))
        for node in fresh:
            node.is_final = True


def _diverges(node: _Node) -> bool:
    """Whether rules keep adding controls to one operator, which would go on for ever."""
    base, controls = private.controlled_base(node.rep)
    seen, ancestor = 0, node.parent
    while controls and ancestor is not None:
        earlier, fewer = private.controlled_base(ancestor.rep)
        seen += 0 < fewer < controls and earlier == base
        ancestor = ancestor.parent
    return seen > 3
