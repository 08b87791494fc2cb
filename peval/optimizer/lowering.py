"""Making the gates that the optimiser adds, and taking them to the gate set."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import pennylane as qml

from peval.core.errors import PevalError
from peval.core.evaluator import Evaluator
from peval.core.values import Compute
from peval.counting.qubits import Allocations
from peval.decomposition.requests import Allowance
from peval.decomposition.special_angles import is_near_miss
from peval.decomposition.specializer import Context, Specializer
from peval.introspection.placeholders import LabelRead
from peval.ir.gate_table import GATES, meaning_of
from peval.ir.inline import inline
from peval.ir.nodes import Block, Call, Gate, Instruction, Kind, Origin, Wire
from peval.ir.unrolling import Demand
from peval.ir.walk import prune, reachable
from peval.operators.kinds import split
from peval.operators.make_gate import declaration, error_marker
from peval.operators.options import Options
from peval.optimizer.actions import Action, Actions, Role
from peval.optimizer.angles import EIGHTH, ZERO, Angle
from peval.rules._registers import gradients_of

Code = list[Instruction]


@cache
def table_kind(
    name: str, controls: tuple[bool, ...] = (), adjoint: bool = False, word: str = ""
) -> Kind:
    """The kind of a gate of the table under some controls, which take its first wires."""
    meaning, first = GATES[name], len(controls)
    width = len(word) or (len(meaning.diagonal) if name != "GlobalPhase" else 0)
    arguments: list[Any] = [*([] if meaning.is_fixed else [0.0]), *([word] if word else [])]
    with qml.QueuingManager.stop_recording():
        wires = {"wires": range(first, first + width)} if width else {}
        op = getattr(qml, name)(*arguments, **wires)
        op = qml.adjoint(op) if adjoint else op
        return split(qml.ctrl(op, range(first), list(controls)) if controls else op)[0]


def rotation_kind(word: str, controls: tuple[bool, ...] = ()) -> Kind:
    """The kind of a rotation about a Pauli word."""
    if len(word) == 1:
        return table_kind(f"R{word}", controls)
    return table_kind("PauliRot", controls, word=word)


class Lowering:
    """Makes code in the gate set. A method gives `None` where it cannot."""

    def __init__(self, context: Context, options: Options, actions: Actions) -> None:
        self._context = context
        self._options = options
        self._actions = actions
        self._expander = context.expander(options)
        self._evaluator = Evaluator(options.limits)
        self._allocations = Allocations()
        self._gradients = [registers.labels for registers in gradients_of(options)]
        self._made: dict[Hashable, Code | None] = {}
        self._float_kinds: dict[Kind, Kind] = {}

    def allocates(self, step: Gate | Call) -> Any:
        return self._allocations.peak([step])

    def gate(
        self, kind: Kind, angle: Angle | None, wires: Sequence[Wire], old: Gate | Call
    ) -> Code | None:
        """A gate in the place of `old`. It takes no wire that `old` did not, nor more qubits."""
        if angle is not None and angle.terms:
            if self._options.defers_rotations:
                return None  # It could not be synthesised.
            with self._evaluator.scope(closed=True) as code:
                gate = Gate(kind, (angle.emit(self._evaluator),), tuple(wires), old.origin)
            made = self._lowered(gate, old)
            return made and [*code, *made]
        key = kind, angle and angle.constant, *wires, old.body if type(old) is Call else None
        if (made := self._made.get(key)) is None:
            params = () if angle is None else (angle.emit(self._evaluator),)
            made = self._lowered(Gate(kind, params, tuple(wires), old.origin), old)
            if made and len(wires) == 1 and angle and angle.eighths is not None:
                limits = self._options.limits
                made = list(inline(Block((), made), _never, limits, leaves=error_marker).code)
            if made is None or not all(type(step) in (Gate, Call) for step in made):
                return made
            self._made[key] = made
        return [_copy(step, old.origin) for step in made]

    def phase(self, angle: Angle, old: Gate | Call) -> Code | None:
        """The global phase exp(i `angle`)."""
        eighths = angle.eighths
        if eighths is not None and not eighths % 8:
            return []
        return self.gate(table_kind("GlobalPhase"), angle.scaled(-1), (), old)

    def rotation(self, action: Action, angle: Angle, phase: Angle, old: Gate | Call) -> Code | None:
        """What `action` does, but by another angle. If it has no controls, with this phase."""
        code = self._rotation(action, angle, phase, old)
        is_rounded = self._options.epsilon and angle.eighths is not None
        if code is None or not (is_rounded and is_near_miss(angle.constant)):
            return code
        error = abs(math.remainder(angle.constant, EIGHTH))
        return [*code, declaration("RZ", "rounding", error, old.origin)]

    def _rotation(
        self, action: Action, angle: Angle, phase: Angle, old: Gate | Call
    ) -> Code | None:
        traits, eighths = action.traits, angle.eighths
        assert traits.meaning is not None
        if traits.role is not Role.ROTATION:
            phase = ZERO
        period = 16 if traits.role is Role.CONTROLLED_ROTATION else 8
        if eighths is not None and not eighths % period:  # A whole turn of a rotation is -1.
            turns = eighths * EIGHTH / 2 if traits.role is Role.ROTATION else 0.0
            return self.phase(phase.plus(Angle(turns)), old)
        if eighths is not None:
            angle = Angle(((eighths + 7) % 16 - 7) * EIGHTH)
        kind = self._with_angle(action, eighths is not None)
        meaning = kind and meaning_of(kind)
        if not (kind and meaning):
            return None
        if traits.role is Role.ROTATION:
            phase = phase.plus(angle, -meaning.phase)
        gates = self.gate(kind, angle.scaled(meaning.sign), action.wires[: kind.wire_count], old)
        rest = self.phase(phase, old)
        return None if gates is None or rest is None else gates + rest

    def _with_angle(self, action: Action, is_special: bool) -> Kind | None:
        """A kind that turns about the action's axis by a float64."""
        kind, meaning = action.traits.kind, action.traits.meaning
        assert meaning is not None
        if not meaning.is_fixed:
            if kind not in self._float_kinds:
                with qml.QueuingManager.stop_recording():
                    self._float_kinds[kind] = split(kind.build([0.0], range(kind.wire_count)))[0]
            return self._float_kinds[kind]
        if meaning.axis == "Z" and (is_special or meaning.controls):
            return table_kind("PhaseShift", meaning.controls)
        return None if meaning.controls else rotation_kind(meaning.axis)

    def _lowered(self, gate: Gate, old: Gate | Call) -> Code | None:
        options = self._options
        is_phase = gate.kind.name == "GlobalPhase" and options.accepts(gate.kind)
        if is_phase or (type(old) is Gate and gate.kind is old.kind and _is_open(gate)):
            return [gate]
        most = self.allocates(old)
        code = self._specialized(gate, options.num_work_wires)
        is_unlimited = options.num_work_wires is None and not options.minimize_work_wires
        if code and not is_unlimited and self._allocations.peak(code) > most:
            code = self._specialized(gate, most)
        if code is None:
            return None
        footprints = self._actions.footprints
        # A register that a rule closes over may only be prepared where `old` used it.
        labels = set(footprints.of_code(code).labels).difference(gate.wires)
        if labels and not labels <= self._prepared_at(old):
            return None
        if not options.strict:
            kept = {step.kind.name for step in reachable([old]) if type(step) is Gate}
            gates = (step for step in reachable(code) if type(step) is Gate)
            if not all(options.accepts(g.kind) or g.kind.name in kept for g in gates):
                return None
        return code

    def _prepared_at(self, old: Gate | Call) -> set[Hashable]:
        """The labels that it uses, and all those of a phase gradient if it uses some."""
        used = set(self._actions.footprints.of(old).labels)
        closed_over = used.difference(old.wires)
        return used.union(*(labels for labels in self._gradients if labels & closed_over))

    def _specialized(self, gate: Gate, work_wires: int | None) -> Code | None:
        context, allowance = self._context, Allowance(work_wires, None)
        specializer = Specializer(context, self._expander, allowance, Demand(context.limits))
        try:
            with context.evaluator.scope(closed=True) as code:
                specializer.gate(gate)
        except (PevalError, LabelRead):
            return None
        return prune(code)


def _is_open(gate: Gate) -> bool:
    """Whether a gate's angle is only known at run time, so that no rule can do better."""
    return bool(gate.params) and isinstance(getattr(gate.params[0], "producer", None), Compute)


def _never(call: Call) -> bool:
    return False


def _copy(step: Any, origin: Origin | None) -> Instruction:
    if type(step) is Gate:
        return Gate(step.kind, step.params, step.wires, origin)
    return replace(step, origin=origin)  # type: ignore[no-any-return]
