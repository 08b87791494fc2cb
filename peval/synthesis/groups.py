"""Finds the rotations of one block that are of one family, and can be moved to one point.

A rotation moves through Clifford gates, which change its axis, and past whatever commutes with
it. It goes back to the earliest group that it can reach. If there is none, the last group comes
forward to it, provided that nothing has met that group's rotations since.
"""

from __future__ import annotations

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice
from operator import attrgetter

from peval.core.values import Unknown
from peval.ir.nodes import Call, Gate, Instruction, Wire
from peval.ir.walk import is_allocated, outputs
from peval.ir.wire_aliasing import is_placeholder
from peval.optimizer.actions import Action
from peval.optimizer.frame import Frame, Letters, Pauli, X, Z, multiply
from peval.optimizer.scan import Candidate, Scan
from peval.optimizer.workspace import Workspace
from peval.synthesis.families import DYADIC, Place

_MOST_PASSED = 32
"""How many rotations that have moved themselves another may overtake."""


@dataclass(eq=False, slots=True)
class Member:
    """A rotation of a group."""

    position: int
    step: Gate | Call
    action: Action
    place: Place
    pulled: Pauli
    needs: Sequence[Member] = ()
    """Those of earlier groups that are in its way unless they move too."""
    axis: Mapping[Wire, int] = field(default_factory=dict)
    """The letter on each wire at the group's position. Empty if it cannot be applied there."""
    is_negated: bool = False
    """Whether the axis is minus that product."""


@dataclass(eq=False, slots=True)
class Group:
    """Rotations that can all be applied just before the instruction at `position`."""

    position: int
    start: int
    """The number of the scan's first obstacle from that position on."""
    members: list[Member] = field(default_factory=list)
    bits: int = 0
    """The members as obstacles."""


def groups_in(
    code: Sequence[Instruction],
    workspace: Workspace,
    place_of: Callable[[Gate | Call], Place | None],
) -> list[Group]:
    """The groups in order of position. `place_of` gives `None` for what is to stay where it is."""
    places = {s: place for s in code if isinstance(s, Gate | Call) and (place := place_of(s))}
    sizes = Counter(place.family for place in places.values())
    places = {s: p for s, p in places.items() if p.family == DYADIC or sizes[p.family] > 1}
    if not places:
        return []
    scan = _started(code, workspace)
    gathering = _Gathering(scan.frame)
    scan.obstruct = gathering.obstruct
    for position, step in enumerate(code):
        if candidate := scan.meet(position, step):
            place = places.get(candidate.step)
            group = place and gathering.add(candidate, place)
            scan.place(candidate)
            if group:
                gathering.hold(group, candidate.obstacles)
    groups = sorted(gathering.groups, key=attrgetter("position"))
    groups = [g for g in groups if len(g.members) > 1 or g.members[0].place.family == DYADIC]
    _find_axes(code, workspace, groups)
    return groups


def _started(code: Sequence[Instruction], workspace: Workspace) -> Scan:
    """A scan that follows every fixed wire from the start, so that nothing passes one unseen."""
    scan, own = workspace.scan(code, literal=False), {v for step in code for v in outputs(step)}
    scan.introduce(
        wire
        for step in code
        if isinstance(step, Gate | Call)
        for wire in step.wires
        if not isinstance(wire, Unknown)
        or (wire not in own and (is_allocated(wire) or is_placeholder(wire)))
    )
    return scan


class _Gathering:
    """Follows a scan's obstacles, and puts each rotation that it is given in a group."""

    def __init__(self, frame: Frame) -> None:
        self.groups: list[Group] = []
        self._frame = frame
        self._restart(0)

    def _restart(self, first: int) -> None:
        """Bits now count from obstacle `first`, and nothing moves back past this point."""
        self._first, self._floor = first, self._frame.obstacles - 1
        self._by_family: defaultdict[Hashable, list[Group]] = defaultdict(list)
        self._moved: dict[int, tuple[Member, Group]] = {}
        self._advanced: dict[Group, None] = {}
        self._met = 0

    def _clashing(self, letters: Letters) -> int:
        bits, first = self._frame.clashing(letters)
        if first != self._first:
            self._restart(first)
        return bits

    def obstruct(self, letters: Letters) -> None:
        bits = self._clashing(letters)
        self._met |= bits
        self._frame.obstruct(letters)

    def hold(self, group: Group, obstacles: range) -> None:
        """Make these a group's own. They are a member, and its shadows on wires that it may be."""
        if obstacles.start >= self._first:
            group.bits |= ((1 << len(obstacles)) - 1) << (obstacles.start - self._first)

    def add(self, rotation: Candidate, place: Place) -> Group:
        (axis,), number = rotation.words, self._frame.obstacles
        barrier, passed = self._barrier(self._clashing(axis))
        member = Member(
            rotation.position, rotation.step, rotation.action, place, self._frame.pull(axis)
        )
        groups = self._by_family[place.family, bool(rotation.action.closed_over)]
        reached = bisect_right(groups, barrier, key=attrgetter("start"))
        if reached < len(groups):
            group = groups[reached]
            member.needs = [other for at, other in passed if at >= group.start]
        elif groups and not groups[-1].bits & (self._met | self._clashing(axis)):
            group = groups[-1]
            group.position, group.start = rotation.position, number
            self._advanced.pop(group, None)
            self._advanced[group] = None
        else:
            group = Group(rotation.position, number)
            groups.append(group)
            self.groups.append(group)
        group.members.append(member)
        self._moved[number] = member, group
        return group

    def _barrier(self, clashes: int) -> tuple[int, list[tuple[int, Member]]]:
        """Where the last obstacle in a rotation's way ends up, and the members that were later."""
        barrier = self._floor
        passed: list[tuple[int, Member]] = []
        for count, group in enumerate(reversed(self._advanced)):
            if group.bits & clashes or count == _MOST_PASSED:
                barrier = max(barrier, group.start)
                break
        for count, bit in enumerate(_from_the_top(clashes)):
            number = self._first + bit
            if number <= barrier or number not in self._moved or count == _MOST_PASSED:
                return max(barrier, number), passed
            member, group = self._moved[number]
            barrier = max(barrier, group.start)
            passed.append((number, member))
        return barrier, passed


def _from_the_top(bits: int) -> Iterator[int]:
    while bits:
        yield (top := bits.bit_length() - 1)
        bits ^= 1 << top


def _find_axes(code: Sequence[Instruction], workspace: Workspace, groups: list[Group]) -> None:
    """Scan again, and push each member's axis forward to its group's position."""
    at = {group.position: group for group in groups}
    scan = _started(code, workspace)
    for position, step in enumerate(islice(code, max(at, default=-1) + 1)):
        candidate = scan.meet(position, step)
        if group := at.get(position):
            wires = {qubit: wire for wire, qubit in scan.qubits.items()}
            for member in group.members:
                if found := _pushed(member.pulled, scan.frame, wires):
                    member.axis, member.is_negated = found
            support = {wire for member in group.members for wire in member.axis}
            if any(not support.isdisjoint(scan.aliases.of.get(wire, ())) for wire in support):
                for member in group.members:
                    member.axis = {}
        if candidate:
            scan.place(candidate)


def _pushed(
    pulled: Pauli, frame: Frame, wires: Mapping[int, Wire]
) -> tuple[dict[Wire, int], bool] | None:
    """The Pauli on these wires that the frame pulls back to `pulled`, and whether it is negated."""
    x, z, _ = pulled
    letters: dict[int, int] = {}
    # A frame is seldom far from the identity, so the search mostly ends among the first qubits.
    for qubit in chain(_from_the_top(x | z), wires):
        if qubit in wires and qubit not in letters:
            of_x, of_z = frame.rows[2 * qubit : 2 * qubit + 2]
            letter = X * _anticommutes(pulled, of_z) + Z * _anticommutes(pulled, of_x)
            if letter:
                letters[qubit] = letter
                x, z, _ = multiply((x, z, 0), frame.pull([(qubit, letter)]))
        if not x | z:
            is_negated = frame.pull(list(letters.items())) != pulled
            return {wires[qubit]: letter for qubit, letter in letters.items()}, is_negated
    return None


def _anticommutes(one: Pauli, other: Pauli) -> int:
    return ((one[0] & other[1]) ^ (one[1] & other[0])).bit_count() & 1
