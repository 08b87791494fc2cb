"""What a gate or a call does, in the terms that the optimiser reasons in.

A call is taken to do what its operator means. So a Toffoli is still whole once it has a body of T
gates, and a rotation once it has been synthesised.
"""

from collections.abc import Collection, Hashable
from contextlib import suppress
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple, TypeAlias

import numpy as np
import pennylane as qml

from peval.core.values import Unknown, Value
from peval.decomposition.special_angles import is_near_miss
from peval.ir.footprints import Footprints, Span
from peval.ir.gate_table import GateMeaning, meaning_of
from peval.ir.nodes import Body, Call, Gate, Kind, Wire
from peval.operators.kinds import split
from peval.optimizer.angles import Angle, angle_of
from peval.optimizer.frame import LETTERS, CliffordUpdate, X, Z, clifford_update

Word: TypeAlias = tuple[tuple[int, int], ...]
"""A product of Paulis, each as the position of an operator's wire and a letter."""


class Role(Enum):
    """Which gates one can merge with."""

    PHASE = auto()
    """A global phase or an identity, which is in the way of nothing."""
    ROTATION = auto()
    CONTROLLED_PHASE = auto()
    """A phase where several Paulis are all -1, as a Toffoli is. None of them is the target."""
    CONTROLLED_ROTATION = auto()
    OTHER = auto()
    """It only cancels with its inverse."""


@dataclass(frozen=True, eq=False, slots=True)
class Traits:
    """What all the gates of one kind share."""

    kind: Kind
    meaning: GateMeaning | None
    role: Role
    words: tuple[Word, ...]
    """A Pauli that commutes with all of these commutes with the gate. The controls come first."""
    clifford: CliffordUpdate | None = None
    angle: Angle | None = None
    """That of a rotation with no parameter."""
    is_involution: bool = False
    is_batched: bool = False
    """Then it must stay, or the results could lose their batch axis."""


class Action(NamedTuple):
    """One gate or call."""

    traits: Traits
    params: tuple[Value, ...]
    wires: tuple[Wire, ...]
    """The operator's, with its work wires and without any that are borrowed."""
    closed_over: tuple[Hashable, ...] = ()
    """Other wires that its rule needs in some state, such as a phase gradient."""


class Actions:
    """Reads instructions. `inputs` are the variables from outside the code that is optimised.

    If it `counts_errors`, an angle that is only nearly a multiple of π/4 is not taken for one.
    """

    def __init__(self, inputs: Collection[Unknown], counts_errors: bool = False) -> None:
        self._counts_errors = counts_errors
        self.footprints = Footprints()
        self._inputs = frozenset(inputs)
        self._traits: dict[Kind, Traits] = {}
        self._closed_over: dict[Body, tuple[Hashable, ...] | None] = {}
        self._adjoints: dict[Kind, Kind | None] = {}

    def traits(self, kind: Kind) -> Traits:
        if kind not in self._traits:
            self._traits[kind] = _traits(kind)
        return self._traits[kind]

    def of(self, step: Gate | Call) -> Action | None:
        """`None` for a batch, and for a call that does not stand for exactly one operator."""
        if type(step) is Gate:
            traits = self._traits.get(step.kind) or self.traits(step.kind)
            return None if traits.is_batched else Action(traits, step.params, step.wires)
        assert type(step) is Call
        decision, operands = step.body.decision, step.operands()
        if decision is None or decision.lifted_phase or operands is None:
            return None
        traits = self.traits(decision.kind)
        closed_over = self.closed_over(step.body) if traits.meaning else ()
        if closed_over is None or traits.is_batched:
            return None
        return Action(traits, *operands, closed_over)

    def meaning(self, call: Call) -> GateMeaning | None:
        """What a call does, if its operator is in the gate table."""
        action = self.of(call)
        return action.traits.meaning if action else None

    def closed_over(self, body: Body) -> tuple[Hashable, ...] | None:
        """The labels that a body uses beside its operator's, or `None` if a loop picks some."""
        if body not in self._closed_over:
            footprint = self.footprints.of_body(body)
            own = {label for _, label in body.decision.labels} if body.decision else set()
            labels = tuple(label for label in footprint.labels if label not in own)
            is_listed = not any(type(wire) is Span for wire in footprint.wires)
            self._closed_over[body] = labels if is_listed else None
        return self._closed_over[body]

    def angle(self, action: Action) -> Angle | None:
        """The θ of an action's meaning, or `None` if the gate must be left as it is."""
        traits = action.traits
        if traits.angle is not None or traits.meaning is None or not action.params:
            return traits.angle
        angle = angle_of(action.params[0], self._inputs)
        if (
            angle
            and self._counts_errors
            and angle.eighths is not None
            and is_near_miss(angle.constant)
        ):
            return None
        return angle.scaled(-1) if angle and traits.meaning.sign < 0 else angle

    def adjoint(self, kind: Kind) -> Kind | None:
        """The kind that `qml.adjoint` makes of this one, on the same wires."""
        if kind not in self._adjoints:
            self._adjoints[kind] = None
            # A user's operator may refuse the zeros that an example has for parameters.
            with suppress(Exception), qml.QueuingManager.stop_recording():
                inverse, _, wires = split(qml.adjoint(kind.example()))  # type: ignore[attr-defined]
                if wires == tuple(range(kind.wire_count)):
                    self._adjoints[kind] = inverse
        return self._adjoints[kind]


def _traits(kind: Kind) -> Traits:
    meaning = meaning_of(kind)
    controls = len(meaning.controls if meaning else kind.control_values)
    words: list[Word] = [((position, Z),) for position in range(controls)]
    if meaning is None or meaning.unitary is not None or meaning.is_and:
        role, angle = Role.OTHER, None
        words += [((p, letter),) for p in range(controls, kind.num_wires) for letter in (X, Z)]
    else:
        letters = enumerate(meaning.axis, controls)
        axis = tuple((position, LETTERS[letter]) for position, letter in letters if letter != "I")
        words += [axis] if axis else []
        role = _role(meaning, bool(axis))
        angle = None if meaning.angle is None else Angle(meaning.angle)
    if meaning is None or not meaning.is_fixed or role is Role.PHASE:
        return Traits(kind, meaning, role, tuple(words), None, angle, False, _is_batched(kind))
    target = meaning.target_matrix()
    is_involution = not meaning.is_and and np.allclose(target, target.conj().T)
    return Traits(kind, meaning, role, tuple(words), clifford_update(meaning), angle, is_involution)


def _is_batched(kind: Kind) -> bool:
    if any(shape for _, shape in kind.signature):
        with suppress(Exception), qml.QueuingManager.stop_recording():  # As in `adjoint`.
            return kind.example().batch_size is not None  # type: ignore[attr-defined]
    return False


def _role(meaning: GateMeaning, has_axis: bool) -> Role:
    if not meaning.controls:
        return Role.ROTATION if has_axis else Role.PHASE
    if not has_axis:
        return Role.OTHER
    return Role.CONTROLLED_PHASE if meaning.phase else Role.CONTROLLED_ROTATION
