"""Choosing and running rules: a `Request` for one operator goes in, and its body comes out.

Requests with the same cache key share one result, so their rules run once.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

from peval.arithmetic.modifiers import Modified
from peval.core._jax import NEEDS_VALUE
from peval.core.errors import Code, PevalError
from peval.core.evaluator import Evaluator
from peval.core.values import Unknown
from peval.decomposition.arithmetic_routes import ArithmeticRoutes
from peval.decomposition.costs import Cost, Costs
from peval.decomposition.direct import DirectRules
from peval.decomposition.exponential_costs import needless_repeats, warn_of_repeats
from peval.decomposition.fourier import fourier_route
from peval.decomposition.idle_wires import used
from peval.decomposition.joined_controls import joining_routes
from peval.decomposition.native_rotations import native_routes
from peval.decomposition.requests import Allowance, Assumptions, Expansion, Request
from peval.decomposition.retrace import Hidden, value_key
from peval.decomposition.routes import Route, Router, UserRuleError
from peval.decomposition.rule_calls import (
    WITHOUT_CONTROLS,
    backup_routes,
)
from peval.decomposition.rule_runs import run_on_operator, run_rule
from peval.decomposition.special_angles import exact_routes, is_special
from peval.decomposition.unaffordable_rules import Shortfall, shortfall_of
from peval.introspection.placeholders import LabelRead
from peval.ir.gate_table import GATES
from peval.ir.nodes import Block, Body, Decision, Instruction
from peval.operators import _pennylane as private
from peval.operators.control_values import with_control_values
from peval.operators.kinds import OperatorKind
from peval.operators.options import Options

_TRY_OPTIMIZE = " Or pass optimize=True, which makes arithmetic and look-ups of Toffolis."

_MOST_COST_RATIO = 8
"""`optimize` does not try a rule whose declared cost is this many times the best one's."""


@dataclass
class RetraceCounts:
    """How often a compilation ran a rule, and how often it reused a body."""

    retraces: int = 0
    hits: int = 0


class Ranking(NamedTuple):
    """An operator's rules, in the order to try them."""

    rep: Any
    """The operator's resource representation in PennyLane's graph, or `None` if it has none."""
    routes: list[Route]
    shortfall: Shortfall | None = None
    """Set if its fixed rule is not among them for want of work wires."""


Lower = Callable[["Expander", Block, Allowance], tuple[list[Instruction], Assumptions]]
"""Takes the code that a rule emitted the rest of the way to the gate set."""


class Expander:
    """Makes and caches the bodies for one set of options."""

    def __init__(
        self, options: Options, evaluator: Evaluator, counts: RetraceCounts, lower: Lower
    ) -> None:
        self.options = options
        self.evaluator = evaluator
        self.counts = counts
        self.costs = Costs(options)
        self.router = Router(options)
        self.arithmetic = ArithmeticRoutes(options, self._cost_of_gate)
        self._direct = DirectRules(options, evaluator)
        self._lower = lower
        self._entries: dict[Hashable, Expansion | PevalError | None] = {}
        self._rankings: dict[tuple[Any, ...], Ranking] = {}
        self._accepted: dict[OperatorKind, bool] = {}
        self._open: dict[Hashable, OperatorKind] = {}
        self._recursions: Counter[OperatorKind] = Counter()

    def accepts(self, kind: OperatorKind) -> bool:
        """Whether the gate set has this kind of gate."""
        if kind not in self._accepted:
            self._accepted[kind] = self.options.accepts(kind)
        return self._accepted[kind]

    def expand(self, request: Request) -> Expansion | None:
        """The cached or new expansion, or `None` if a rule reads a label that the view hides."""
        key = request.key()
        if key not in self._entries:
            if (shape := self._unused_construction(request.kind)) and needless_repeats(shape):
                around = map(self.arithmetic.shape, self._open.values())
                if not any(map(needless_repeats, around)):
                    warn_of_repeats(shape, self.ranking(request).routes)
            self._enter(key, request.kind)
            try:
                self._entries[key] = self._build(request)
            except LabelRead:
                self._entries[key] = None
            except PevalError as error:
                if error.code is Code.RULE_CYCLE:  # It may succeed from another starting point.
                    raise
                self._entries[key] = error
            finally:
                del self._open[key]
        entry = self._entries[key]
        if isinstance(entry, PevalError):
            raise replace(entry) from entry.__cause__
        return entry

    def use(self, expansion: Expansion) -> None:
        """Count a use of an expansion. Each one after the first is a cache hit."""
        expansion.uses += 1
        if expansion.uses > 1 and expansion.body and expansion.body.decision:
            expansion.body.decision.hits += 1
            self.counts.hits += 1

    def ranking(self, request: Request) -> Ranking:
        kind, free = request.kind, request.allowance.work_wires
        key = kind, free, *map(value_key, request.params if kind.reads_values else ())
        if key not in self._rankings:
            self._rankings[key] = self._ranked(request, free)
        return self._rankings[key]

    def _ranked(self, request: Request, free: int | None) -> Ranking:
        kind = request.kind
        if not kind.reads_values:
            # Rules are ranked by the number of controls on zero, whichever those are.
            in_order = tuple(sorted(kind.control_values))
            alike = in_order != kind.control_values and with_control_values(kind, in_order)
            if alike and alike is not kind and not kind.held:
                allowance = request.allowance._replace(work_wires=free)
                return self.ranking(request._replace(kind=alike, allowance=allowance))
            return self.rank(kind.example(), free)
        labelled = request._replace(view=tuple(range(kind.wire_count)))
        rank = partial(self.rank, free=free)
        run = run_on_operator(self.evaluator, rank, False, "resource_params", labelled)
        return run.returned  # type: ignore[no-any-return]

    def rank(self, op: Any, free: int | None) -> Ranking:
        """Rank an operator's rules for `free` work wires, with `decomposition()` as a backup."""
        if type(op) in private.GENERIC_CONTROLS and not len(op.control_wires):
            return Ranking(None, [WITHOUT_CONTROLS])
        backups = backup_routes(op)
        try:
            rep = private.representation(op)
        except Exception as error:
            if isinstance(error, NEEDS_VALUE) and not backups:
                raise
            return Ranking(None, backups)
        routes = self.router.routes(rep, free)
        if private.to_name(op.name) in self.options.fixed_decomps:
            if routes:
                return Ranking(rep, routes)
            if free is not None and (wanted := self.router.routes(rep, None)):
                return Ranking(rep, backups, shortfall_of(op.name, wanted[0], free))
        solved = [route for route in routes if route.is_solved]
        users = [route for route in routes if not route.is_solved and route.is_users]
        unsolved = [route for route in routes if not route.is_solved and not route.is_users]
        return Ranking(rep, [*solved, *users, *backups, *unsolved[:1]])

    def _unused_construction(self, kind: OperatorKind) -> Modified | None:
        """The template, if `optimize` would give it a construction. Device lowering has no such."""
        if self.options.optimize or type(self.options) is not Options or kind.base in GATES:
            return None
        return None if kind.skeleton[0] == "plain" else self.arithmetic.shape(kind)

    def _cost_of_gate(self, kind: OperatorKind) -> Cost | None:
        """What a gate with no parameter costs with no spare wire, or `None` if it has no route."""
        if self.accepts(kind):
            return self.costs.of_gate(kind)
        request = Request(kind, (), (Hidden.SLOT,) * kind.wire_count, Allowance(0, None))
        try:
            expansion = self.expand(request)
        except PevalError:
            return None
        return self.costs.of_body(expansion.body) if expansion and expansion.body else None

    def _enter(self, key: Hashable, kind: OperatorKind) -> None:
        limits = self.options.limits
        if key in self._open:
            fix = f"Add {kind.name} to the gate set, or give it a rule that does not lead to it."
            raise PevalError(Code.RULE_CYCLE, f"The rules for {kind.name} lead back to it.", fix)
        self._recursions[kind] += kind in self._open.values()
        if len(self._open) >= limits.depth or self._recursions[kind] > limits.unroll:
            limit = "depth" if len(self._open) >= limits.depth else "unroll"
            raise PevalError(
                Code.LIMIT,
                f"The rules for {kind.name} keep recursing, past the limit {limit}="
                f"{getattr(limits, limit)}.",
                fix=f"Give the recursion a base case, or pass limits=peval.Limits({limit}=...).",
            )
        self._open[key] = kind

    def _build(self, request: Request) -> Expansion:
        kind, options = request.kind, self.options
        assumptions = Assumptions(sensitive=options.optimize or options.defers_rotations)
        may_stop = options.stopping_condition and not self.accepts(kind)
        if may_stop and self._stops(request, assumptions):
            return Expansion(None, assumptions)

        failures: list[PevalError] = []
        notes: list[str] = []

        def attempt(route: Route, optional: bool) -> Body | None:
            try:
                return self._follow(route, request, assumptions, optional)
            except PevalError as error:
                error.chain = (f"{kind.name} ({route.rule.name})", *error.chain)
                fatal = isinstance(error, UserRuleError) or error.code is Code.LIMIT
                if fatal and not optional:
                    raise
                if not optional:
                    failures.append(error)
                    notes.append(f"Passed over {route.rule.name}: {error.message}")
                assumptions.sensitive |= error.code is Code.NEEDS_VALUE
                return None

        def cost(choice: Body | OperatorKind) -> Cost:
            return (
                self.costs.of_body(choice)
                if isinstance(choice, Body)
                else self.costs.of_gate(choice)
            )

        best: Body | OperatorKind | None = kind if self.accepts(kind) else None
        construction = self.arithmetic.route(request) if options.optimize and not best else None
        ours = attempt(construction, False) if construction else None
        candidates = self._candidates(request, cost(ours) if ours else None, lambda: bool(best))
        for route, optional in candidates:
            found = attempt(route, optional)
            if found and (best is None or cost(found).beats(cost(best))):
                best = found
        if ours and (best is None or self.arithmetic.wins(cost(ours), cost(best))):
            best = ours
        failure = failures[0] if failures else None
        if shortfall := not (self.accepts(kind) or ours) and self.ranking(request).shortfall:
            notes.append(shortfall.note)
            if failure is None or failure.code is Code.NO_ROUTE:
                failure = shortfall.error()
        if best is None:
            if options.strict or (failure and failure.code is not Code.NO_ROUTE):
                failure = failure or self.no_route(request)
                if failure.code is Code.NO_ROUTE and self._unused_construction(kind):
                    failure.fix = f"{failure.fix.removesuffix(_TRY_OPTIMIZE)}{_TRY_OPTIMIZE}"
                raise failure
            return Expansion(None, assumptions)
        body = best if isinstance(best, Body) else None
        if body and body.decision:
            body.decision.notes += tuple(notes)
        return Expansion(body, assumptions)

    def _candidates(
        self, request: Request, ours: Cost | None, succeeded: Callable[[], bool]
    ) -> Iterator[tuple[Route, bool]]:
        """The rules to run, each with whether it is only tried in case it is cheaper.

        `ours` is the cost of peval's own construction, if the operator has one.
        """
        optimize = self.options.optimize
        if fourier := fourier_route(request.kind, self.options):
            yield fourier, False
            return
        if optimize:
            own = exact_routes(request.kind, request.params, self.costs)
            own += native_routes(request.kind, self.options)
            own += [] if ours else joining_routes(request, self.options)
            yield from ((route, True) for route in own)
        is_accepted = self.accepts(request.kind)
        if is_accepted and (request.kind.num_wires == 1 or not is_special(request.params)):
            return
        if ours and self.arithmetic.has_no_rival(request.kind):
            return
        routes = self.ranking(request).routes
        # Declared costs do not see where the user stops the decomposition.
        stops = self.options.stopping_condition or request.allowance.expansions is not None
        if ours and not (stops and not needless_repeats(self.arithmetic.shape(request.kind))):
            most = _MOST_COST_RATIO * (ours.weight if self.options.weighted else ours.gates)
            near = [r for r in routes if r.children and r.is_ordinary and r.cost <= most]
            routes = [route for route in routes if route.is_users or route in near]
        first = None
        for position, route in enumerate(routes):
            if first is None:
                if route.is_ordinary or not succeeded():
                    yield route, is_accepted or (ours is not None and not route.is_users)
                first = route if succeeded() else None
            elif route.children and route.is_ordinary:
                # Tape mode breaks ties its own way, so run each tied rule that may differ.
                tied = route.cost == first.cost and not (route.is_exact and first.is_exact)
                searched = request.allowance.searches and position < self.options.limits.search
                if tied or (optimize and searched and route.cost <= _MOST_COST_RATIO * first.cost):
                    yield route, True

    def _follow(self, route: Route, request: Request, assumed: Assumptions, on_trial: bool) -> Body:
        kind = request.kind
        self.counts.retraces += 1
        idle = request.allowance.idle or 0
        run = self._direct.write(route, request) or run_rule(self.evaluator, route, request)
        allowance = request.allowance.after(route, on_trial and self.options.optimize)
        code, below = self._lower(self, run.block, allowance)
        unknown = tuple(value for value in run.values if isinstance(value, Unknown))
        below.sensitive = bool(unknown) and (
            below.sensitive or route.is_users or run.tests_abstract
        )
        assumed.add(below)
        assumed.add(Assumptions(run.compared.labels, run.compared.by_user))
        labels = tuple((i, w) for i, w in enumerate(request.view) if not isinstance(w, Hidden))
        decision = Decision(kind, run.values, route.rule.name, run.error, labels=labels)
        wires = run.block.inputs[len(unknown) :]
        own, lent = wires[: len(wires) - idle], wires[len(wires) - idle :]
        return Body(kind.name, unknown, (*own, *used(lent, code)), code, decision)

    def _stops(self, request: Request, assumptions: Assumptions) -> bool:
        condition = self.options.stopping_condition
        assert condition is not None
        run = run_on_operator(
            self.evaluator, lambda op: bool(condition(op)), True, "stopping_condition", request
        )
        assumptions.add(Assumptions(run.compared.labels, run.compared.by_user, run.tests_abstract))
        return bool(run.returned)

    def no_route(self, request: Request) -> PevalError:
        kind = request.kind
        fix = f"Add {kind.name!r} to the gate set, or give it a rule with fixed_decomps."
        if kind.base in ("RZ", "RX", "RY", "PhaseShift"):
            fix += " peval.rules.clifford_t and peval.rules.phase_gradient make rules for RZ."
        elif request.allowance.work_wires is not None and any(
            route.children and route.is_solved for route in self._ranked(request, None).routes
        ):
            fix = "Raise num_work_wires: with more work wires it has a route."
        deferred = "RZ" if self.options.defers_rotations else None
        gates = ", ".join(name for name in self.options.gate_set or () if name != deferred)
        message = f"No rule takes {kind.name} to the gates {{{gates}}}."
        return PevalError(Code.NO_ROUTE, message, fix)
