"""Replaces the groups of rotations in one QNode by adders, where that is cheaper."""

import math
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

from peval.arithmetic.emit import gate_kind
from peval.core.values import Cause, Source, Unknown
from peval.counting.qubits import Allocations
from peval.ir.classical_code import INDEX
from peval.ir.nodes import Allocate, Block, Body, Call, Gate, Instruction, Kind, Module, Release
from peval.ir.walk import blocks, bodies, census
from peval.operators.options import Options, has_all_gates
from peval.optimizer.angles import Angle
from peval.optimizer.edits import Code
from peval.optimizer.lowering import table_kind
from peval.optimizer.opening import is_elementary
from peval.optimizer.workspace import Workspace
from peval.rules._registers import Registers, gradients_of
from peval.synthesis.catalysts import Catalyst, Wires, with_catalysts
from peval.synthesis.families import DYADIC
from peval.synthesis.groups import Group, Member, groups_in
from peval.synthesis.phasing import Operation, phasing
from peval.synthesis.plans import Heights, Plan, cheapest_catalysts, cheapest_plan, heights_of
from peval.synthesis.runs import most_runs
from peval.synthesis.tariffs import Tariffs

_PLENTY = 2**40


class _Site(NamedTuple):
    """A group, and how many allocated wires may be held where it is."""

    group: Group
    held: int


def wires_allowed(options: Options) -> int:
    """How many wires may be allocated at once, for adders that only save gates."""
    has_every_gate = not options.weighted and has_all_gates(options)
    if options.minimize_work_wires or has_every_gate:  # Then no rotation is to be synthesised.
        return 0
    return _PLENTY if options.num_work_wires is None else options.num_work_wires


class Sharing:
    """The groups of one QNode's code, and their catalysts. It may allocate so many `wires`."""

    def __init__(self, block: Block, workspace: Workspace, tariffs: Tariffs, wires: int) -> None:
        self._block = block
        self._workspace = workspace
        self._tariffs = tariffs
        self._gradients = gradients_of(workspace.options)
        self._free = wires
        self._sites: dict[int, list[_Site]] = {}
        """By the identity of a block's code."""
        self._catalysts: dict[float, range] = {}

    def run(self) -> Block:
        held: dict[Body, int] = {}
        self._find(self._block.code, 0, held)
        for body in reversed(bodies(self._block.code)):
            if body in held:
                self._find(body.code, held[body], held)
        if not self._sites:
            return self._block
        if self._workspace.options.defers_rotations:
            self._choose_catalysts()
        return with_catalysts(self._block, self._rewrite, self._workspace)

    def _find(self, code: Code, held: int, in_bodies: dict[Body, int]) -> None:
        groups = {g.position: g for g in groups_in(code, self._workspace, self._tariffs.place_of)}
        sites: list[_Site] = []
        if groups:
            self._sites[id(code)] = sites
        for position, step in enumerate(code):
            if position in groups:
                sites.append(_Site(groups[position], held))
            match step:
                case Gate():
                    pass
                case Allocate(outputs):
                    held += len(outputs)
                case Release(wires):
                    held -= len(wires)
                case Call(body):
                    if body in in_bodies or not is_elementary(step, self._workspace.actions):
                        in_bodies[body] = max(in_bodies.get(body, 0), held)
                case _:
                    for block in blocks(step):
                        self._find(block.code, held, in_bodies)

    def _choose_catalysts(self) -> None:
        module = Module("circuit", self._block)
        if any(kind.base == "Snapshot" for kind in census(module).kinds):
            return  # It would show them.
        sites = list(chain(*self._sites.values()))
        runs = most_runs(module, {site.group.members[0].step for site in sites}.__contains__)
        by_family: defaultdict[float, Counter[Heights]] = defaultdict(Counter)
        examples: dict[float, Sequence[Member]] = {}
        for group, _ in sites:
            members = [member for member in group.members if member.axis]
            if members and (count := runs.get(group.members[0].step)):
                family = members[0].place.family
                examples[family] = members
                by_family[family][_heights(members)] += count  # type: ignore[assignment]
        peak = min(Allocations().peak(self._block.code), _PLENTY // 2)
        held = max(site.held for site in sites)
        width = len(self._workspace.actions.footprints.of_code(self._block.code).wires) + peak
        for family, counts in by_family.items():
            catalysts = self._catalysts[family] = cheapest_catalysts(
                counts,
                self._tariffs.of_group(examples[family], None),
                max(self._free - peak, 0),
                lambda plan, count: plan.ands + count + held <= self._free,
                math.inf if family == DYADIC else width + max(sum(n for _, n in h) for h in counts),
            )
            self._free -= len(catalysts)

    def _rewrite(
        self, code: Code, inside: Callable[[Instruction], Instruction], wires: Wires
    ) -> Code:
        moved: set[Member] = set()
        added: defaultdict[int, list[Instruction]] = defaultdict(list)
        for group, held in self._sites.get(id(code), ()):
            members = [m for m in group.members if m.axis and moved.issuperset(m.needs)]
            for part, made in self._parts(members, held, wires):
                moved.update(part)
                added[group.position] += made
        gone = {member.position for member in moved}
        return [
            new
            for position, step in enumerate(code)
            for new in chain(added.get(position, ()), () if position in gone else (inside(step),))
        ]

    def _parts(
        self, members: list[Member], held: int, wires: Wires
    ) -> Iterator[tuple[list[Member], Code]]:
        """The group in the largest parts that the wires allow, each with its cheaper code."""
        gradient = self._gradient_of(members)
        if gradient:
            catalysts, taken = range(1 - len(gradient.angle_wires), 1), gradient.labels
            members = [
                m for m in members if m.place.column in catalysts and taken.isdisjoint(m.axis)
            ]
            free = len(gradient.angle_wires) + len(gradient.work_wires)
        if not members:
            return
        if not gradient:
            catalysts = self._catalysts.get(members[0].place.family, range(0))
            free = self._free - held
        tariff = self._tariffs.of_group(members, gradient)
        members.sort(key=lambda member: -member.place.column)

        def plan_for(count: int) -> Plan:
            return cheapest_plan(_heights(members[:count]), tariff, catalysts)

        while members:
            size = len(members)
            if plan_for(size).ands > free:
                size = bisect_right(range(1, size), free, key=lambda n: plan_for(n).ands) or 1
                # One more bit in the weight is one more rotation, so a little less may be better.
                near = range(size, max(size - 2 * size.bit_length(), 0), -1)
                size = min(near, key=lambda n: plan_for(n).cost / n)
            plan, part, members = plan_for(size), members[:size], members[size:]
            old = math.fsum(self._tariffs.of_step(member.step) for member in part)
            is_better = 0 < plan.ands <= free and plan.cost < old
            if is_better and (made := self._code(part, plan, gradient, wires)) is not None:
                yield part, made

    def _gradient_of(self, members: Sequence[Member]) -> Registers | None:
        """The user's gradient that all the members are added into, if it can take their sum."""
        used = {label for member in members for label in member.action.closed_over}
        if not used or members[0].place.family != DYADIC:
            return None
        return next((g for g in self._gradients if used <= g.labels), None)

    def _code(
        self, members: list[Member], plan: Plan, gradient: Registers | None, wires: Wires
    ) -> Code | None:
        family, like = members[0].place.family, self._tariffs.dearest(members)
        cause = Cause(Source.ALLOCATION, site=like.site)
        new = () if gradient else tuple(Unknown(INDEX, cause) for _ in range(plan.ands))
        if gradient:
            clean = (*gradient.work_wires, *gradient.angle_wires)
            operations, phase = phasing(
                members, plan, clean, lambda c: gradient.phase_grad_wires[-c]
            )
        else:
            operations, phase = phasing(members, plan, new, lambda c: wires[Catalyst(family, c)])
        lowering, actions = self._workspace.lowering, self._workspace.actions
        for member in members:  # That of a gate such as PhaseShift, beside its rotation.
            meaning, angle = member.action.traits.meaning, actions.angle(member.action)
            phase += meaning.phase * angle.constant if meaning and angle else 0.0
        parts = [self._lowered(operation, like, gradient) for operation in operations]
        parts.append(lowering.phase(Angle(phase), like))
        if None in parts:
            return None
        code = [step for part in parts for step in part or ()]
        return [Allocate(new, "zero", True, like.site), *code, Release(new)] if new else code

    def _lowered(
        self, operation: Operation, like: Gate | Call, gradient: Registers | None
    ) -> Code | None:
        (_, wires, angle), kind = operation, _kind_of(operation)
        lowering = self._workspace.lowering
        if angle is None or not (gradient and wires[0] in gradient.labels):
            return lowering.gate(kind, None if angle is None else Angle(angle), wires, like)
        # The rule refuses its own wires, so the exact gates are found on another.
        spare = Unknown(INDEX, Cause(Source.ALLOCATION))
        made = lowering.gate(kind, Angle(angle), [spare], like)
        gates = [step for step in made or () if type(step) is Gate and {*step.wires} <= {spare}]
        is_exact = made is not None and len(gates) == len(made)
        return [replace(gate, wires=gate.wires and wires) for gate in gates] if is_exact else None


def _heights(members: Sequence[Member]) -> Heights:
    return heights_of([member.place.column for member in members])


def _kind_of(operation: Operation) -> Kind:
    name, wires, _ = operation
    if name == "Adjoint(S)":
        return table_kind("S", adjoint=True)
    return table_kind(name) if len(wires) < 3 else gate_kind(name, 3)
