"""Merging the gates of one block that turn about the same axes, and cancelling inverse pairs.

The earlier gate of a pair goes, and the later one takes both angles. So no other gate moves, and a
run-time angle is always at hand where it is needed.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

from peval.ir.nodes import Instruction
from peval.optimizer.actions import Role
from peval.optimizer.angles import ZERO, Angle
from peval.optimizer.edits import edited
from peval.optimizer.prices import Price
from peval.optimizer.scan import Candidate
from peval.optimizer.workspace import Workspace


@dataclass(slots=True)
class _Sum:
    """Several gates that have become one."""

    phase: Angle
    price: Price
    code: list[Instruction] | None
    """`None` until it is certain that no more will join, as synthesis is slow."""
    positions: list[int] = field(default_factory=list)
    """Of the gates."""


def merged(
    code: Sequence[Instruction], workspace: Workspace, literal: bool
) -> Sequence[Instruction]:
    """The code with its gates merged, or the same object if there are none to merge."""
    scan = workspace.scan(code, literal)
    changes: dict[int, list[Instruction]] = {}
    sums: dict[Candidate, _Sum] = {}
    for position, step in enumerate(code):
        later = scan.meet(position, step)
        if later is None:
            continue
        earlier = later.partner
        total = earlier and _sum(earlier, later, sums.get(earlier), workspace)
        if not (earlier and total):
            scan.place(later)
            continue
        scan.remove_partner(later)
        total.positions = sums.pop(earlier).positions if earlier in sums else [earlier.position]
        total.positions.append(position)
        changes[earlier.position], changes[position] = [], total.code or []
        if later.angle is not None and not _vanishes(later) and not scan.absorb(later, later.angle):
            scan.place(later)
            sums[later] = total
    for last, total in sums.items():
        if total.code is None and last.angle is not None:
            made = workspace.lowering.rotation(last.action, last.angle, total.phase, last.step)
            changes[last.position] = made or []
            price = workspace.prices.of
            if made is None or price(made) > price(code[i] for i in total.positions):
                for position in total.positions:  # All between them still commutes with them.
                    del changes[position]
    return edited(code, changes)


def own_phase(candidate: Candidate) -> Angle:
    """The global phase that a gate has beside its rotation."""
    meaning = candidate.action.traits.meaning
    return candidate.angle.scaled(meaning.phase) if meaning and candidate.angle else ZERO


def _vanishes(candidate: Candidate) -> bool:
    eighths = candidate.angle and candidate.angle.eighths
    is_controlled = candidate.action.traits.role is Role.CONTROLLED_ROTATION
    return eighths == 0 or (eighths == 8 and not is_controlled)


def _sum(
    earlier: Candidate, later: Candidate, before: _Sum | None, workspace: Workspace
) -> _Sum | None:
    """What the two become, if that is no dearer. Then `later` gets the angle of both."""
    is_opposite = earlier.orientation != later.orientation
    if earlier.angle is None or later.angle is None:
        return _Sum(ZERO, Price(), []) if is_opposite else None
    prices, lowering = workspace.prices, workspace.lowering
    angle = later.angle.plus(earlier.angle, -1 if is_opposite else 1)
    phase = own_phase(later).plus(before.phase if before else own_phase(earlier))
    own = prices.of([later.step])
    old = own.plus(before.price if before else prices.of([earlier.step]))
    is_general = angle.eighths is None and later.angle.eighths is None
    can_wait = bool(angle.terms) or (is_general and not later.angle.terms)
    if can_wait and not any(
        c.action.closed_over or lowering.allocates(c.step) for c in (earlier, later)
    ):
        total = _Sum(phase, max(own, old.plus(own, -1)), None)
    else:
        code = lowering.rotation(later.action, angle, phase, later.step)
        if code is None:
            return None
        total = _Sum(phase, prices.of(code), code)
        if total.price > old:
            return None
    later.angle = angle
    return total
