"""What an expander is asked for, and what it answers: one operator, and its body."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import NamedTuple

from peval.core.values import Value
from peval.decomposition.retrace import WireView, value_key
from peval.decomposition.routes import Route
from peval.ir.nodes import Body
from peval.operators.kinds import OperatorKind


class Allowance(NamedTuple):
    """The work wires and expansion depth left for the rules below this point. `None`: no limit."""

    work_wires: int | None
    expansions: int | None
    searches: bool = True
    """False inside a rule that is only on trial, which keeps the search from multiplying."""
    idle: int | None = None
    """How many idle wires can be borrowed. With `None`, nor are the operator's own wires lent."""

    def after(self, route: Route, on_trial: bool = False) -> Allowance:
        """What is left inside a rule."""
        free, left, searches, idle = self
        searches = searches and not on_trial
        return Allowance(route.wires_left(free), left and left - 1, searches, idle and 0)


class Request(NamedTuple):
    """An operator to decompose, with all that its body depends on apart from the options."""

    kind: OperatorKind
    params: tuple[Value, ...]
    view: WireView
    allowance: Allowance

    def key(self) -> Hashable:
        return self.kind, tuple(map(value_key, self.params)), self.view, self.allowance


@dataclass
class Assumptions:
    """What a body assumes about its wires and values, which each use must check."""

    avoid: set[Hashable] = field(default_factory=set)
    """Labels that no placeholder wire may have: the fixed wires, and labels compared with one."""
    compares: bool = False
    """Whether a user's rule compared a placeholder wire with a label in `avoid`."""
    sensitive: bool = False
    """Whether knowing more of the parameters could change the code."""

    def add(self, other: Assumptions) -> None:
        self.avoid |= other.avoid
        self.compares |= other.compares
        self.sensitive |= other.sensitive


@dataclass
class Expansion:
    """The answer to a `Request`."""

    body: Body | None
    """`None` leaves the gate as it is."""
    assumptions: Assumptions
    uses: int = 0
