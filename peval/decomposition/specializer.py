"""The IR walk that replaces each gate outside the gate set by a call of its body.

Adjoints and controls of regions are resolved on the way, so no `Region` comes out.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from typing import Any

from peval.capture.modifiers import measurement_under_modifier
from peval.capture.operator_queue import Region
from peval.core.errors import Code, PevalError
from peval.core.evaluator import Evaluator
from peval.core.intervals import bounds
from peval.core.limits import Limits
from peval.core.values import Known, Source, Unknown, Value
from peval.decomposition.expander import Expander, RetraceCounts
from peval.decomposition.idle_wires import IdleWires
from peval.decomposition.modified_gates import ModifiedGates, Modifier, open_region
from peval.decomposition.requests import Allowance, Assumptions, Expansion, Request
from peval.decomposition.retrace import Hidden, WireView
from peval.decomposition.rule_runs import is_rolled
from peval.decomposition.special_angles import is_special
from peval.decomposition.wire_views import (
    SLOT_VIEWS,
    TRACER_VIEWS,
    is_index,
    may_share_a_wire,
    slots,
    source_of,
)
from peval.introspection.placeholders import LabelRead
from peval.introspection.source_lines import describe_causes
from peval.ir.interpreter import Env, Interpreter, read, read_wires
from peval.ir.nodes import (
    Block,
    Body,
    Branch,
    Call,
    Gate,
    Instruction,
    Kernel,
    Measure,
    Origin,
    Wire,
    Wrapped,
)
from peval.ir.reverse import Reverser
from peval.ir.unrolling import Demand
from peval.ir.walk import prune
from peval.operators.held_objects import as_when_applied
from peval.operators.make_gate import error_marker
from peval.operators.options import Options

_FEWEST_TO_BORROW = 4
"""An operator on fewer wires has no use for a borrowed one."""


@dataclass
class Context:
    """What the directives of one compilation share."""

    limits: Limits
    run_directive: Callable[[Specializer, Wrapped, Env], Sequence[Value]]
    counts: RetraceCounts = field(default_factory=RetraceCounts)
    expanders: dict[Options, Expander] = field(default_factory=dict)
    redone: dict[tuple[Expander, Body, Allowance], Expansion | None] = field(default_factory=dict)
    notes: dict[str, None] = field(default_factory=dict)
    """For `explain`: the limits that held the optimiser back."""
    changed_by: set[str] = field(default_factory=set)
    """The passes that have changed any code."""
    unoptimized: list[Block] = field(default_factory=list)
    """The code of each directive as it was given to the optimiser."""
    leaves: Callable[[Call], Sequence[Instruction]] = error_marker
    """Gives the code to put before the body of a call that is inlined."""

    def __post_init__(self) -> None:
        self.evaluator = Evaluator(self.limits)
        self.demand = Demand(self.limits)
        self.modified_gates = ModifiedGates(self.evaluator)

    def expander(self, options: Options) -> Expander:
        if options not in self.expanders:
            self.expanders[options] = Expander(options, self.evaluator, self.counts, self.lower)
        return self.expanders[options]

    def lower(
        self, expander: Expander, block: Block, allowance: Allowance
    ) -> tuple[list[Instruction], Assumptions]:
        """Take the code that a rule emitted to the gate set, and give what that assumed."""
        demand = Demand(self.limits, stopped=self.demand.stopped)
        specializer = Specializer(self, expander, allowance._replace(idle=None), demand)
        if allowance.idle is not None:
            specializer.idle = IdleWires.of_body(block)
        with self.evaluator.scope(closed=True) as code:
            specializer.run(replace(block, inputs=()), (), {})
        return prune(code), specializer.assumptions


class Specializer(Interpreter):
    """Rewrites a block for one `Expander`, and collects the assumptions that the result makes."""

    def __init__(
        self,
        context: Context,
        expander: Expander,
        allowance: Allowance,
        demand: Demand,
        modifiers: tuple[Modifier, ...] = (),
        assumptions: Assumptions | None = None,
    ) -> None:
        super().__init__(context.evaluator, demand)
        self.context = context
        self.expander = expander
        self.allowance = allowance
        self.modifiers = modifiers
        """The adjoints and controls around the code, innermost first."""
        self.assumptions = assumptions or Assumptions()
        self.idle = IdleWires()
        self._on_any_wires: dict[Hashable, Expansion] = {}
        """By kind, known parameters and allowance, the expansions that need no check."""

    def gate(self, gate: Any) -> None:
        known = self._on_any_wires.get((gate.kind, gate.params, self.allowance))
        if known and len(set(gate.wires)) == len(gate.wires):
            self._apply(known, gate, gate.wires, ())
            return
        try:
            if gate.kind.base_class is Region and gate.kind.base == "Region":
                self._region(gate)
            elif self.modifiers or len(set(gate.wires)) < len(gate.wires):
                block, arguments = self.context.modified_gates.apply(gate, self.modifiers)
                for instruction in block.code:
                    _inherit_origin(gate, instruction)
                self._with(()).run(block, arguments, {})
            elif self._stays(gate):
                self._keep(gate)
            elif gate.kind.held:
                self._expand_holder(gate)
            else:
                self._expand(gate)
        except PevalError as error:
            if gate.site is not None and error.site is None:
                error.site = gate.site
                if error.code is Code.NEEDS_VALUE:
                    error.message += describe_causes([*gate.params, *gate.wires])
            raise

    def call(self, call: Call) -> None:
        """Decompose a body from an earlier directive: once where that is sound, else inline."""
        key = self.expander, call.body, self.allowance
        block = call.body.as_block()
        if not self.modifiers and key not in self.context.redone:
            try:
                code, assumptions = self.context.lower(self.expander, block, self.allowance)
                self.context.redone[key] = Expansion(replace(call.body, code=code), assumptions)
            except LabelRead:
                self.context.redone[key] = None
        redone = None if self.modifiers else self.context.redone[key]
        is_reusable = redone and self._suits(redone, call) and not redone.assumptions.sensitive
        if redone and redone.body and is_reusable:
            self.assumptions.add(redone.assumptions)
            self._keep(replace(call, body=redone.body))
        else:
            self.evaluator.code.extend(self.context.leaves(call))
            self.inline(call)

    def kernel(self, kernel: Kernel, env: Env) -> Sequence[Value]:
        outer = self.idle
        if kernel.labels:
            self.idle = IdleWires(kernel.labels, is_device=True)
        elif self.may_borrow:
            self.idle = IdleWires.named_in(kernel.block)
        try:
            return super().kernel(kernel, env)
        finally:
            self.idle = outer

    @property
    def may_borrow(self) -> bool:
        return self.expander.options.optimize and self.allowance.work_wires is not None

    def measure(self, measure: Measure) -> Sequence[Value]:
        if self.modifiers:
            raise measurement_under_modifier(measure.site)
        self._note_fixed(measure.wires)
        return super().measure(measure)

    def branch(self, branch: Branch, env: Env) -> Sequence[Value]:
        # A rule that branches on a parameter is smaller when the parameter is known.
        self.assumptions.sensitive |= isinstance(read(env, [branch.selector])[0], Unknown)
        return super().branch(branch, env)

    def wrapped(self, wrapped: Wrapped, env: Env) -> Sequence[Value]:
        if wrapped.differentiates:
            return super().wrapped(wrapped, env)
        return self.context.run_directive(self, wrapped, env)

    def _with(self, modifiers: tuple[Modifier, ...]) -> Specializer:
        context, expander, allowance = self.context, self.expander, self.allowance
        inner = Specializer(context, expander, allowance, self.demand, modifiers, self.assumptions)
        inner.idle = self.idle
        return inner

    @property
    def _wants_values(self) -> bool:
        """Whether even a gate of the gate set gains from having known parameters."""
        return self.expander.options.optimize or self.expander.options.defers_rotations

    def _stays(self, gate: Any) -> bool:
        if self.allowance.expansions == 0:
            return True
        if not self.expander.accepts(gate.kind):
            return False
        if not self._wants_values or gate.kind.name == "GlobalPhase":
            return True
        if not gate.params:
            return bool(gate.kind.base != "Identity")
        is_open = any(isinstance(value, Unknown) for value in gate.params)
        return not (is_open or is_special(gate.params))

    def _keep(self, instruction: Gate | Call) -> None:
        self._note_fixed(instruction.wires)
        self.emit(instruction)

    def _note_fixed(self, wires: Sequence[Wire]) -> None:
        for wire in wires:
            if not isinstance(wire, Unknown):
                self.assumptions.avoid.add(wire)

    def _region(self, gate: Gate) -> None:
        block, arguments, modifiers = open_region(gate)
        inner = self._with((*modifiers, *self.modifiers))
        if not gate.kind.adjoint:
            inner.run(block, arguments, {})
            return
        with self.evaluator.scope() as code:
            inner.run(block, arguments, {})
        Reverser(self.evaluator, self.demand).reverse(prune(code), {})

    def _expand_holder(self, gate: Any) -> None:
        """Expand a gate with the objects that it holds restored to how they were when applied."""
        if any(held.is_stateful for held in gate.kind.held):
            gate = replace(gate, kind=copy(gate.kind))  # No other gate has this kind.
        with as_when_applied(gate.kind.held):
            self._expand(gate)

    def _expand(self, gate: Any) -> None:
        unknown = [value for value in gate.params if isinstance(value, Unknown)]
        if unknown and self._is_sensitive(gate) and self._resolve(gate, unknown):
            return
        # Placeholder wires are distinct, but the parts of a product may share a wire at run time.
        may_share = gate.kind.changes_basis and may_share_a_wire(gate)
        expansion, view = self._expansion(gate, TRACER_VIEWS if may_share else SLOT_VIEWS)
        if expansion is None:
            if any(source_of(wire) is Source.WIRE for wire in gate.wires):
                raise LabelRead  # The rule above has hidden the label.
            if self._resolve(gate, [wire for wire in gate.wires if is_index(wire)]):
                return
            expansion, view = self._expansion(gate, TRACER_VIEWS)
        if expansion is None:
            message = f"A rule for {gate.kind.name} reads the label of an allocated wire."
            fix = "Pass wires on to operators without computing with them."
            raise PevalError(Code.NEEDS_VALUE, message, fix)
        self.assumptions.add(expansion.assumptions)
        wires = tuple([w for w, s in zip(gate.wires, view, strict=True) if type(s) is Hidden])
        if expansion.body and expansion.body.borrowed:
            wires += tuple(self._lent(gate, expansion))
            # A lent placeholder must differ from the labels here, even if a loop picks it.
            self.assumptions.compares |= bool(self.assumptions.avoid)
        elif not (unknown or expansion.assumptions.avoid) and self._ignores_wires(gate, view):
            self._on_any_wires[gate.kind, gate.params, self.allowance] = expansion
        self._apply(expansion, gate, wires, tuple(unknown))

    def _ignores_wires(self, gate: Any, view: WireView) -> bool:
        """Whether a gate like this one on any other distinct wires would make the same request."""
        kind = gate.kind
        is_plain = not (kind.held or kind.changes_basis or self._may_borrow_for(gate))
        return is_plain and view == slots(gate.wires)

    def _apply(
        self, expansion: Expansion, gate: Gate, wires: tuple[Wire, ...], params: tuple[Value, ...]
    ) -> None:
        self.expander.use(expansion)
        self._note_fixed(gate.wires)
        origin = gate.origin
        if origin and origin.names[-1] != gate.kind.name:  # An earlier directive's rule made it.
            origin = origin.below(gate.kind.name)
        self.emit(Call(expansion.body, params, wires, origin) if expansion.body else gate)

    def _expansion(
        self, gate: Any, views: Sequence[Callable[[Any], WireView]]
    ) -> tuple[Expansion | None, WireView]:
        """The expansion for the first view of the wires that is sound for this gate."""
        if is_rolled(gate.kind, gate.params):
            views = views[-1:]
        allowance = self._allowance_for(gate)
        for make_view in views:
            view = make_view(gate.wires)
            request = Request(gate.kind, gate.params, view, allowance)
            expansion = self.expander.expand(request)
            wanted = (
                expansion.body.borrowed if allowance.idle and expansion and expansion.body else 0
            )
            if wanted and len(self._lent(gate, expansion)) < wanted:
                alone = allowance._replace(idle=0)
                expansion = self.expander.expand(request._replace(allowance=alone))
            if expansion is not None and self._suits(expansion, gate, view):
                return expansion, view
        return None, ()

    def _may_borrow_for(self, gate: Gate) -> bool:
        return len(gate.wires) >= _FEWEST_TO_BORROW and self.may_borrow

    def _allowance_for(self, gate: Any) -> Allowance:
        """Arithmetic can use a borrowed wire for each of its own. One serves any other operator."""
        if not self._may_borrow_for(gate):
            return self.allowance
        idle = self.idle.beside(
            gate, len(gate.wires) if self.expander.arithmetic.shape(gate.kind) else 1
        )
        return self.allowance._replace(idle=None if idle is None else len(idle))

    def _lent(self, gate: Gate, expansion: Any) -> Sequence[Wire]:
        """The wires for a body to borrow, which must be none that its rules close over."""
        return self.idle.beside(gate, expansion.body.borrowed, expansion.assumptions.avoid) or ()

    def _suits(self, expansion: Expansion, gate: Any, view: WireView | None = None) -> bool:
        """Whether no wire behind a placeholder can have a label that the expansion must avoid."""
        avoid = expansion.assumptions.avoid
        if not avoid:
            return True
        for wire, seen in zip(gate.wires, view or slots(gate.wires), strict=True):
            if seen is not Hidden.SLOT:
                continue
            if wire in avoid:
                return False
            if expansion.assumptions.compares and is_index(wire):
                possible = bounds(wire)
                if possible is None or any(type(w) is int and w in possible for w in avoid):
                    return False
        return True

    def _is_sensitive(self, gate: Any) -> bool:
        """Whether knowing the gate's parameters could change what it becomes."""
        if self._wants_values or gate.kind.reads_values:
            return True
        routes = self.expander.ranking(Request(gate.kind, gate.params, (), self.allowance)).routes
        if routes and routes[0].is_users:
            return True
        try:
            expansion, _ = self._expansion(gate, SLOT_VIEWS)
        except PevalError:
            return True
        return expansion is None or expansion.assumptions.sensitive

    def _resolve(self, gate: Gate, wanted: list[Unknown]) -> bool:
        """Emit the gate once for each of the few values that some wanted operands can have."""
        self.assumptions.sensitive = True
        found = self.demand.resolve(wanted, gate.site)
        if found is None:
            return False
        variables, choice = found

        def emit(case: Sequence[Known]) -> None:
            env = dict(zip(variables, case, strict=True))
            params, wires = read(env, gate.params), read_wires(env, gate.wires)
            self.gate(Gate(gate.kind, params, wires, gate.origin))

        if choice.count == 1:
            emit(choice.cases[0])
            return True
        arms = []
        for case in choice.cases:
            with self.evaluator.scope() as code:
                emit(case)
            arms.append(Block((), code))
        self.emit(Branch(choice.select(self.evaluator), tuple(arms), site=gate.site))
        return True


def _inherit_origin(gate: Gate, modified: Any) -> None:
    """Give a modified gate its origin. The user's `RX` under a control counts as a `CRX`."""
    if type(modified) is not Gate:
        modified.site = gate.site
    elif gate.origin and gate.origin.operator == gate.kind.name:
        modified.origin = Origin(modified.kind.name, gate.site)
    else:
        modified.origin = gate.origin
