"""What a group's rotations, and the adders that could replace them, cost in the gate set."""

import math
from collections.abc import Sequence
from functools import partial

from peval.arithmetic.circuit import AND, CNOT, UNAND
from peval.arithmetic.emit import gate_kind
from peval.core.values import Cause, Source, Unknown
from peval.ir.classical_code import INDEX
from peval.ir.nodes import Call, Gate, Instruction, Kind
from peval.ir.walk import reachable
from peval.optimizer.actions import Role
from peval.optimizer.angles import Angle
from peval.optimizer.lowering import table_kind
from peval.optimizer.prices import UNIT
from peval.optimizer.workspace import Workspace
from peval.rules._registers import Registers
from peval.synthesis.budget import is_rotation, t_count
from peval.synthesis.families import DYADIC, Families, Place
from peval.synthesis.groups import Member
from peval.synthesis.plans import Tariff
from peval.synthesis.stages import weight_for_each_t

_CNOTS_OF_AN_ADDER = 10
_T_COLUMN = -2


class Tariffs:
    """Costs are weights if the gate set has any, and else T gates.

    `share` is about the error that each rotation will get, if `epsilon` is yet to synthesise them.
    """

    def __init__(self, workspace: Workspace, share: float | None) -> None:
        self._workspace = workspace
        self._families = Families()
        options = workspace.options
        each_t = weight_for_each_t(options) if options.weighted else 1.0
        self._synthesis = share and each_t * t_count(share)
        self._adder: float | None = None
        self._spare = [Unknown(INDEX, Cause(Source.ALLOCATION)) for _ in range(3)]

    def place_of(self, step: Gate | Call) -> Place | None:
        """Where a rotation by a known angle belongs, if an adder could be cheaper than it."""
        decision = step.body.decision if type(step) is Call else None
        kind = step.kind if type(step) is Gate else decision.kind if decision else None
        actions = self._workspace.actions
        if kind is None or not kind.num_params or actions.traits(kind).role is not Role.ROTATION:
            return None
        action = actions.of(step)
        angle = action and actions.angle(action)
        place = self._families.place(angle.constant) if angle and not angle.terms else None
        return place if place and self.of_step(step) > self.adder(step) else None

    def of_step(self, step: Gate | Call) -> float:
        """Of a rotation. A price overstates an `RZ` that is yet to be synthesised."""
        if self._synthesis and any(map(is_rotation, reachable([step]))):
            return self._synthesis
        return self._of_code([step])

    def adder(self, like: Gate | Call) -> float:
        """An AND, its adjoint and the CNOTs around them."""
        if self._adder is None:
            cost = partial(self._of_gate, angle=None, like=like)
            pair = cost(gate_kind(AND, 3)) + cost(gate_kind(UNAND, 3))
            self._adder = pair + _CNOTS_OF_AN_ADDER * min(cost(gate_kind(CNOT, 2)), pair)
        return self._adder

    def of_group(self, members: Sequence[Member], gradient: Registers | None) -> Tariff:
        """With the user's gradient, its work wires are taken, so only exact gates can rotate."""
        like = self.dearest(members)
        approximate = math.inf if gradient else self.of_step(like)
        if members[0].place.family != DYADIC:
            return Tariff(self.adder(like), lambda column: approximate)
        angles = [Angle(math.ldexp(DYADIC, column)) for column in range(_T_COLUMN, 1)]
        exact = [self._of_gate(table_kind("RZ"), angle, like) for angle in angles]

        def rotation(column: int) -> float:
            return approximate if column < _T_COLUMN else exact[min(column, 0) - _T_COLUMN]

        return Tariff(self.adder(like), rotation)

    def dearest(self, members: Sequence[Member]) -> Gate | Call:
        """The member whose rule uses the most, which the gates that replace them may use too."""
        return max((member.step for member in reversed(members)), key=self.of_step)

    def _of_gate(self, kind: Kind, angle: Angle | None, like: Gate | Call) -> float:
        """Infinite if it has no route, or its rule needs wires that it closes over."""
        workspace = self._workspace
        code = workspace.lowering.gate(kind, angle, self._spare[: kind.wire_count], like)
        if code is None or workspace.actions.footprints.of_code(code).labels:
            return math.inf
        return self._of_code(code)

    def _of_code(self, code: Sequence[Instruction]) -> float:
        price = self._workspace.prices.of(code)
        return price.weight / UNIT if self._workspace.options.weighted else price.magic
