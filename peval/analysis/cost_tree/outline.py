"""The shape of a cost tree: which operators get a node. It is read from code that has its calls.

Shared bodies can make exponentially many paths, so the costliest nodes are split first, to a limit.
"""

from __future__ import annotations

import heapq
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import count
from typing import TypeAlias

from peval.analysis.cost_tree.names import Name, parsed
from peval.core.intervals import size
from peval.ir.classical_code import known_range
from peval.ir.nodes import Body, Call, Gate, Instruction, Loop, Measure, While
from peval.ir.walk import blocks, bodies, nested

MOST_NODES = 1000
_MOST_LEVELS = 64
_ROOM_FOR_ADDED = 8
"""Nodes that are held back for the parts that the optimiser adds."""
_GUESSED_STEPS = 1000

Path: TypeAlias = tuple[str, ...]
_Uses: TypeAlias = Counter[tuple[Path, Body | None]]
"""Roughly how often some code runs each call, and gates (`None`), by the path to them."""


def path_of(step: Gate | Call | Measure) -> Path:
    """The operators that a step is part of, from the program or the body that it is in."""
    if step.origin:
        return step.origin.names
    return (step.body.name,) if type(step) is Call else ()


@dataclass(eq=False)
class Node:
    """All the operators of one name under the node above."""

    name: Name
    parent: Node | None = None
    is_gate: bool = False
    children: dict[str, Node] = field(default_factory=dict)
    is_cut: bool = False
    is_added: bool = False
    """Whether the optimiser made it."""

    def up_to(self, top: Node | None) -> list[Node]:
        """This node and those above it, without `top` and what is above that."""
        found: list[Node] = []
        node: Node | None = self
        while node and node is not top:
            found.append(node)
            node = node.parent
        return found


class Outline:
    """The nodes for a program, and the node that any path leads to."""

    def __init__(self, name: str, code: Sequence[Instruction]) -> None:
        self.root = Node(Name(name, name))
        self._room = MOST_NODES - _ROOM_FOR_ADDED - 1
        main = Body(name, (), (), code)
        self._bodies = [*bodies(code), main]
        self._order = {body: position for position, body in enumerate(self._bodies)}
        kinds = (body.decision.kind for body in self._bodies if body.decision)
        self._users = {
            k.base for k in kinds if k.base_class.__module__.split(".")[0] != "pennylane"
        }
        """The user's operators, which may have the name of one of PennyLane's."""
        self._uses = {body: _uses_in(body.code, 1, Counter()) for body in self._bodies}
        self._sizes: dict[Body | None, int] = {None: 1}
        self._holders: set[str] = set()
        """The wrappers that hold a subroutine."""
        for body in self._bodies:
            uses = self._uses[body]
            self._sizes[body] = sum(self._sizes[callee] * n for (_, callee), n in uses.items())
            if any(self._has_subroutine(parsed(name)) for path, _ in uses for name in path):
                self._holders.add(parsed(body.name).shown)
        self._grow(main)

    def add_parts(self, code: Sequence[Instruction]) -> None:
        """Give a node to each part that the optimiser has added to this, the final code."""
        self._room += _ROOM_FOR_ADDED
        steps = (step for step in nested(code) if isinstance(step, Gate | Call | Measure))
        known = {path[0] for path, _ in self._uses[self._bodies[-1]] if path}
        for name in dict.fromkeys(step.origin.operator for step in steps if step.origin):
            is_new = name not in known and parsed(name).shown not in self.root.children
            if is_new and (node := self._child(self.root, parsed(name), may_grow=True)):
                node.is_added = node is not self.root

    def follow(self, node: Node, path: Path, may_grow: bool = False) -> tuple[Node, bool]:
        """The last node on a path from `node`, and whether the whole path led there."""
        for name in path:
            child = self._child(node, parsed(name), may_grow)
            if child is None:
                return node, False
            node = child
        return node, True

    def _child(self, node: Node, name: Name, may_grow: bool) -> Node | None:
        """It is `node` itself for an operator that only hands on to others."""
        if child := node.children.get(name.shown):
            if may_grow and name.is_modified:  # It may have a pair of adjoints.
                child.name = name
            return child
        if node.is_gate or name.shown == "GlobalPhase":
            return None
        is_users = name.base in self._users
        if name.is_wrapper and not is_users and (node.parent or name.shown in self._holders):
            return node
        if node.name.is_modified and name.base == node.name.base:
            return node  # A rule that only moves adjoints and controls.
        if not may_grow:
            return None
        if self._room <= 0 or len(node.up_to(None)) >= _MOST_LEVELS:
            node.is_cut = True
            return None
        self._room -= 1
        child = Node(name, node, not is_users and (name.is_gate or name.is_wrapper))
        node.children[name.shown] = child
        return child

    def _has_subroutine(self, name: Name) -> bool:
        if name.base in self._users:
            return True
        return name.shown in self._holders if name.is_wrapper else not name.is_gate

    def _grow(self, main: Body) -> None:
        called: dict[Node, Counter[Body]] = {self.root: Counter({main: 1})}
        ties = count()
        waiting = [(0, next(ties), self.root)]
        while waiting:
            node = heapq.heappop(waiting)[-1]
            for (path, body), times in self._below(node, called.pop(node, Counter())):
                end, is_reached = self.follow(node, path, may_grow=True)
                if body and is_reached and not end.is_gate:
                    called.setdefault(end, Counter())[body] += times
            for child in node.children.values():
                cost = sum(self._sizes[body] * n for body, n in called.get(child, {}).items())
                heapq.heappush(waiting, (-cost, next(ties), child))

    def _below(
        self, node: Node, called: Counter[Body]
    ) -> Iterable[tuple[tuple[Path, Body | None], int]]:
        """What these bodies use, through any wrappers, the costliest first."""
        found: _Uses = Counter()
        callers_first = sorted(-self._order[body] for body in called)
        while callers_first:
            caller = self._bodies[-heapq.heappop(callers_first)]
            for (path, body), times in self._uses[caller].items():
                if body and self.follow(node, path) == (node, True):
                    if body not in called:
                        heapq.heappush(callers_first, -self._order[body])
                    called[body] += times * called[caller]
                else:
                    found[path, body] += times * called[caller]
        return sorted(found.items(), key=lambda use: -self._sizes[use[0][1]] * use[1])


def _uses_in(code: Sequence[Instruction], times: int, uses: _Uses) -> _Uses:
    plain = 0
    for step in code:
        if type(step) is Gate and not step.origin:
            plain += 1
        elif isinstance(step, Gate | Call | Measure):
            uses[path_of(step), step.body if type(step) is Call else None] += times
        else:
            for block in blocks(step):
                _uses_in(block.code, times * _steps(step), uses)
    uses[(), None] += plain * times
    return uses


def _steps(step: Instruction) -> int:
    if type(step) is Loop and (steps := known_range(step.start, step.stop, step.step)) is not None:
        return size(steps)
    return _GUESSED_STEPS if isinstance(step, Loop | While) else 1
