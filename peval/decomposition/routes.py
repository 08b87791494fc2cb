"""Ranking an operator's rules by the declared cost of reaching the gate set.

The rules and their costs are PennyLane's. The search is ours, because it has to grow on demand (a
specialised rule can emit operators that it never declared), and to rank all rules, not just find
the best. Each operator is solved once, and the answer does not depend on the rest of the program.
"""

from __future__ import annotations

import heapq
import math
import warnings
from collections import defaultdict, deque
from collections.abc import Hashable
from dataclasses import dataclass, field
from enum import IntEnum
from functools import cached_property
from typing import Any, NamedTuple

import pennylane as qml

from peval.core.errors import Code, PevalError, PevalWarning
from peval.corrections.power_exponents import with_whole_exponents
from peval.decomposition.costs import times
from peval.decomposition.declared_counts import declared_counts
from peval.introspection.source_lines import is_framework_module
from peval.operators import _pennylane as private
from peval.operators.fast_helpers import remembered_hash
from peval.operators.options import MEASUREMENTS, Options, base_name
from peval.patches.install import patched
from peval.patches.registry import Patch


class _Fallback(IntEnum):
    """The worst compromise that a route makes to reach the gate set."""

    NONE = 0
    UNASKED_MEASUREMENT = 1
    LEFT_AS_IT_IS = 2
    UNROUTED_ROTATION = 3
    """A rotation has no route. A rule that declares one may not emit it for a given value."""
    NO_ROUTE = 4


class _Cost(NamedTuple):
    fallback: _Fallback
    weight: float
    """Each fallback weighs far more than the one before, so that the route with fewest wins."""


_UNASKED_MEASUREMENT = _Cost(_Fallback.UNASKED_MEASUREMENT, 1e9)
_LEFT_AS_IT_IS = _Cost(_Fallback.LEFT_AS_IT_IS, 1e15)
_UNROUTED_ROTATION = _Cost(_Fallback.UNROUTED_ROTATION, 1e30)
_NO_ROUTE = _Cost(_Fallback.NO_ROUTE, math.inf)

_ROTATIONS = frozenset({"RZ", "RX", "RY", "PhaseShift"})
_FREE = frozenset({"Allocate", "Deallocate", "Barrier", "Snapshot"})
_MOST_OPERATORS = 20_000
_LONGEST_CHAIN = 1_000
"""Bounds on one search. Rules can declare new operators for ever, such as one with another size."""


class UserRuleError(PevalError):
    """A fault in a user's rule. It is reported, where a built-in rule gives way to the next."""


@dataclass(eq=False)
class Route:
    """One rule for one operator, with the operators that it declares and their counts."""

    rule: Any
    is_users: bool
    work_wires: int = 0
    children: list[tuple[_Node, int]] = field(default_factory=list)

    def wires_left(self, free: int | None) -> int | None:
        """How many of `free` work wires the operators that it emits may allocate."""
        return free and free - self.work_wires

    @cached_property
    def rank(self) -> _Cost:
        """It is only asked for once the costs of the operators that it declares are final."""
        fallback, weight = _Fallback.NONE, 0.0
        for child, count in self.children:
            fallback = max(fallback, child.cost.fallback)
            weight += times(child.cost.weight, count)
        return _NO_ROUTE if fallback is _Fallback.NO_ROUTE else _Cost(fallback, weight)

    @property
    def cost(self) -> float:
        return self.rank.weight

    @property
    def is_solved(self) -> bool:
        """Whether every operator that it declares has a route too."""
        return self.rank.fallback < _Fallback.UNROUTED_ROTATION

    @property
    def is_ordinary(self) -> bool:
        """Whether it reaches the gate set without a fallback, such as an unasked measurement."""
        return self.rank.fallback is _Fallback.NONE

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
    depth: int
    cost: _Cost = _NO_ROUTE
    routes: list[Route] | None = None
    best: Route | None = None
    is_exact: bool = True
    is_final: bool = False


def _leads_to(route: Route, target: _Node) -> bool:
    pending = [child for child, _ in route.children]
    seen = set(pending)
    while pending and target not in seen:
        best = pending.pop().best
        fresh = [child for child, _ in best.children if child not in seen] if best else []
        seen.update(fresh)
        pending += fresh
    return target in seen


class Router:
    """The graph of operators and rules for one set of options, grown and solved on demand."""

    def __init__(self, options: Options) -> None:
        self._options = options
        self._weights = options.gate_set or {}
        self._list_rules = private.rule_lister(options.fixed_decomps, options.alt_decomps)
        given = [*options.fixed_decomps.values()]
        given += [rule for rules in options.alt_decomps.values() for rule in rules]
        self._given = {private.innermost_rule(rule) for rule in given}
        self._endless: set[str] = set()
        self._nodes: dict[tuple[Hashable, int | None], _Node] = {}
        self._declared: dict[Hashable, list[tuple[Any, int, dict[Any, int]]]] = {}

    def routes(self, rep: Any, free: int | None) -> list[Route]:
        """The rules that apply with `free` work wires, cheapest first, and the user's in any case.

        Built-in rules that only lead back to the operator are left out.
        """
        fresh: list[_Node] = []
        try:
            with patched(Patch.SUM_HASH, remembered_hash):
                node = self._node(rep, free, None, fresh)
                self._discover(node, fresh)
        except BaseException:
            self._nodes = {key: old for key, old in self._nodes.items() if old.is_final}
            raise
        self._solve(fresh)
        useful = [
            route
            for route in node.routes or ()
            if route.is_users or (route.rank < _NO_ROUTE and not _leads_to(route, node))
        ]
        if node.cost.fallback is _Fallback.UNROUTED_ROTATION and node.best is None:
            useful = [route for route in useful if route.is_users]
        return sorted(useful, key=lambda route: (route.rank, route is not node.best))

    def _node(self, rep: Any, free: int | None, parent: _Node | None, fresh: list[_Node]) -> _Node:
        node = self._nodes.get((rep, free))
        if node is None:
            depth = parent.depth + 1 if parent else 0
            node = self._nodes[rep, free] = _Node(rep, free, parent, depth)
            fresh.append(node)
        return node

    def _discover(self, root: _Node, fresh: list[_Node]) -> None:
        pending, is_cut_short, root_name = deque(fresh or [root]), False, private.to_name(root.rep)
        # Each step of an endless recursion would search as far again.
        most = _MOST_OPERATORS // 100 if root_name in self._endless else _MOST_OPERATORS
        while pending:
            node = pending.popleft()
            name = private.to_name(node.rep)
            weight = self._weight(name)
            if weight is not None:
                node.cost = weight
            # A gate in the gate set has its rules listed only when `optimize` asks for them.
            is_leaf = weight is not None and node is not root
            if node.routes is not None or is_leaf or (node is not root and _diverges(node)):
                continue
            if len(fresh) > most or node.depth - root.depth > _LONGEST_CHAIN:
                is_cut_short = True
                continue
            before = len(fresh)
            node.routes = []
            for rule, work_wires, counts in self._declarations(node.rep):
                free = None if node.free is None else node.free - work_wires
                if free is None or free >= 0:
                    children = [(self._node(r, free, node, fresh), n) for r, n in counts.items()]
                    node.routes.append(Route(rule, self.is_users(rule), work_wires, children))
            if weight is None and not self._options.strict:
                node.cost = _NO_ROUTE if node.routes else _LEFT_AS_IT_IS
            elif weight is None and name in _ROTATIONS:
                node.cost = _UNROUTED_ROTATION
            pending.extend(fresh[before:])
        if is_cut_short and root_name not in self._endless:
            self._endless.add(root_name)
            warnings.warn(_cut_short(root_name), PevalWarning, stacklevel=2)

    def _weight(self, name: str) -> _Cost | None:
        if name in self._weights:
            return _Cost(_Fallback.NONE, self._weights[name])
        if name == "GlobalPhase" and name not in self._options.fixed_decomps:
            return _Cost(_Fallback.NONE, 1.0)
        if name in _FREE or base_name(name) == "Region":
            return _Cost(_Fallback.NONE, 0.0)
        return _UNASKED_MEASUREMENT if name in MEASUREMENTS else None

    def _declarations(self, rep: Any) -> list[tuple[Any, int, dict[Any, int]]]:
        if rep not in self._declared:
            found = []
            arguments = with_whole_exponents(private.resource_arguments(rep))
            try:
                rules = self._list_rules(rep)
            except ValueError as error:
                if "null_decomp" in str(error):  # Pow(Identity) to the 0 gets that rule twice.
                    return [(qml.decomposition.null_decomp, 0, {})]
                message = f"PennyLane refuses the rules for {private.to_name(rep)}: {error}"
                raise UserRuleError(Code.BAD_OPTION, message, "Rename one of them.") from error
            except Exception:  # It evaluates some rules' declarations, which may raise.
                rules = []
            for rule in rules:
                try:
                    if rule.is_applicable(**arguments):
                        counts = declared_counts(rule, arguments)
                        found.append((rule, private.work_wires(rule, arguments), counts))
                except Exception as error:
                    is_given = self.is_users(rule) and private.innermost_rule(rule) is rule
                    if is_given and not _is_stock_rule_of(rep, rule):
                        raise UserRuleError(
                            Code.RULE_RAISED,
                            f"The declared resources or conditions of the rule {rule.name} for "
                            f"{private.to_name(rep)} raised {type(error).__name__}: {error}",
                            fix=f"They are called with the keywords {sorted(arguments)}.",
                        ) from error
            self._declared[rep] = found
        return self._declared[rep]

    def is_users(self, rule: Any) -> bool:
        """Whether a rule is in the options, is defined outside the framework, or is peval's."""
        rule = private.innermost_rule(rule)
        module = getattr(private.rule_function(rule), "__module__", None) or ""
        return rule in self._given or not is_framework_module(module) or module.startswith("peval.")

    def _solve(self, fresh: list[_Node]) -> None:
        """Knuth's form of Dijkstra's search: a route is ready once all its operators are final."""
        heap: list[tuple[_Cost, int, int, _Node, Route | None]] = []
        waiting: dict[Route, int] = {}
        parents: dict[_Node, list[tuple[int, int, _Node, Route]]] = defaultdict(list)
        for position, node in enumerate(fresh):
            if node.cost < _NO_ROUTE:
                heap.append((node.cost, position, -1, node, None))
            if node.cost.fallback < _Fallback.LEFT_AS_IT_IS:
                continue
            for rank, route in enumerate(node.routes or ()):
                open_children = [child for child, _ in route.children if not child.is_final]
                waiting[route] = len(open_children)
                for child in open_children:
                    parents[child].append((position, rank, node, route))
                if not open_children:
                    heap.append((route.rank, position, rank, node, route))
        heapq.heapify(heap)
        while heap:
            cost, _, _, node, best = heapq.heappop(heap)
            if node.is_final or cost == _NO_ROUTE:
                continue
            node.cost, node.best, node.is_final = cost, best, True
            node.is_exact = best is None or best.is_exact
            for position, rank, parent, route in parents[node]:
                waiting[route] -= 1
                if not waiting[route]:
                    heapq.heappush(heap, (route.rank, position, rank, parent, route))
        for node in fresh:
            node.is_final = True


def _cut_short(name: str) -> str:
    return (
        f"The search among the rules for {name} stopped at {_MOST_OPERATORS:,} kinds of operator "
        f"or {_LONGEST_CHAIN:,} rules in a row, so a cheaper route may be missed. Give each rule "
        "that declares its own operator a condition which ends the recursion."
    )


def _diverges(node: _Node) -> bool:
    """Whether rules keep adding controls to one operator, or taking them, without end."""
    arguments = private.resource_arguments(node.rep)
    while "base_params" in arguments:
        if arguments.get("num_control_wires", 0) < 0:  # A rule took one where there was none.
            return True
        arguments = arguments["base_params"]
    base, controls = private.controlled_base(node.rep)
    seen, ancestor = 0, node.parent
    while controls and ancestor is not None:
        earlier, fewer = private.controlled_base(ancestor.rep)
        seen += 0 < fewer < controls and earlier == base
        ancestor = ancestor.parent
    return seen > 3


def _is_stock_rule_of(rep: Any, rule: Any) -> bool:
    """Whether PennyLane itself lists this rule for the operator. Its faults are not the user's."""
    return private.is_pennylanes(rule) and rule in list(qml.list_decomps(rep.name))
