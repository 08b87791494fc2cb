"""Merging the gates of one step of a loop with those of the next, without unrolling it.

Two steps are scanned side by side. A gate that meets itself is *hoisted*: it runs once, by the
angle of all the steps. For gates that meet others the loop is *rotated*: a step is cut in two, and
`(head tail)ⁿ` becomes `head (tail head)ⁿ⁻¹ tail`, whose seam is inside a block.
"""

import operator
from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate
from typing import Any, NamedTuple

from jax import lax

from peval.core.intervals import bounds, size
from peval.core.values import Cause, Compute, Known, Source, Unknown, Value
from peval.ir.classical_code import (
    INDEX,
    classical_code,
    counted_while,
    index,
    known_range,
    last_index,
    trip_count,
)
from peval.ir.inline import copier
from peval.ir.interpreter import Env, read
from peval.ir.nodes import Block, Call, Gate, Instruction, Kernel, Loop, Readout, While, Wrapped
from peval.ir.walk import blocks, free_variables, nested, prune
from peval.optimizer.actions import Action, Role
from peval.optimizer.angles import ZERO, Angle, product
from peval.optimizer.edits import Code, Rewrite, edited
from peval.optimizer.prices import Price
from peval.optimizer.workspace import Workspace

_MOST_DEPTH = 3
"""Peeling doubles a loop's code, so it is only done to the innermost loops of a nest."""


class _Meeting(NamedTuple):
    """A gate of one step and the gate of the next that it can merge with, by their positions."""

    earlier: int
    later: int
    is_opposite: bool
    has_same_angle: bool


def with_steps_merged(
    code: Sequence[Instruction], workspace: Workspace, literal: bool, simplify: Rewrite
) -> Sequence[Instruction]:
    """The code with each of its own loops hoisted from and rotated, where that makes it cheaper."""
    changes = {
        position: made
        for position, step in enumerate(code)
        if isinstance(step, Loop | While)
        if (made := _peeled(step, workspace, literal, simplify)) is not None
    }
    return edited(code, changes)


def _peeled(loop: Loop | While, workspace: Workspace, literal: bool, merge: Rewrite) -> Code | None:
    before, counted = ([], loop) if isinstance(loop, Loop) else _as_for_loop(loop, workspace)
    if counted is None or not _can_be_peeled(counted):
        return None
    made = _Peeling(counted, workspace).run(literal, merge)
    return None if made is None else prune([*before, *made], loop.outputs)


def _as_for_loop(loop: While, workspace: Workspace) -> tuple[Code, Loop | None]:
    """Code that finds where a `while` loop's counter ends, and the `for` loop that it then is."""
    copy = copier(workspace.limits)
    env: Env = {}
    with copy.evaluator.scope(closed=True) as ending:
        counted = counted_while(loop, copy.evaluator)
    if counted is None or not all(type(step) is Compute and step.pure for step in loop.test.code):
        return [], None
    with copy.evaluator.scope(closed=True) as code:
        copy.run(loop.test, loop.carries, env)
        (stop,) = copy.run(Block((), ending, (counted.stop,)), (), env)
    block = replace(
        loop.block, inputs=(Unknown(INDEX, Cause(Source.LOOP_INDEX)), *loop.block.inputs)
    )
    return code, replace(
        counted, stop=stop, carries=loop.carries, block=block, outputs=loop.outputs
    )


def _can_be_peeled(loop: Loop) -> bool:
    steps = known_range(loop.start, loop.stop, loop.step)
    if (steps is not None and size(steps) < 2) or _is_deeper(loop.block, _MOST_DEPTH - 1):
        return False
    if steps is None and _has_at_most_one_step(loop):
        return False
    return any(type(step) in (Gate, Call) for step in loop.block.code) and not any(
        isinstance(step, Kernel | Wrapped | Readout)
        or (isinstance(step, Compute) and not step.pure)
        for step in nested(loop.block.code)
    )


def _has_at_most_one_step(loop: Loop) -> bool:
    stops = bounds(loop.stop)
    return (loop.start, loop.step) == (index(0), index(1)) and stops is not None and stops[-1] <= 1


def _is_deeper(block: Block, loops: int) -> bool:
    """Whether it has a nest of more than this many loops."""
    return loops < 0 or any(
        _is_deeper(inner, loops - (type(step) is Loop))
        for step in block.code
        for inner in blocks(step)
    )


class _Peeling:
    def __init__(self, loop: Loop, workspace: Workspace) -> None:
        self._loop = loop
        self._block = loop.block
        self._workspace = workspace
        self._copier = copier(workspace.limits)
        self._evaluator = self._copier.evaluator
        self._trace = self._evaluator.trace

    def run(self, literal: bool, simplify: Rewrite) -> list[Instruction] | None:
        loop, code = self._loop, self._block.code
        meetings = self._meetings(literal)
        if not meetings:
            return None
        with self._evaluator.scope(closed=True) as result:
            count = self._count()
            hoisted = {
                meeting.later: made
                for meeting in meetings
                if meeting.earlier == meeting.later and meeting.has_same_angle
                if (made := self._for_all_steps(code[meeting.later], meeting, count)) is not None
            }
            cuts = _cuts([m for m in meetings if m.later < m.earlier], len(code))
            cut = next(filter(self._can_cut, cuts), 0)
            if not (hoisted or cut):
                return None
            steady = self._steady(*self._halves(cut, dict.fromkeys(hoisted, ())), simplify)
            prices = self._workspace.prices
            if not prices.of(steady.code) < prices.of(code):
                return None
            self._emit(count, steady, *self._halves(cut, hoisted))
        return prune(result, loop.outputs)

    def _meetings(self, literal: bool) -> list[_Meeting]:
        block = self._block
        places: list[tuple[int, int]] = []
        """For each instruction of the two steps: which step it is in, and its position there."""
        arguments: Sequence[Value] = block.inputs
        with self._evaluator.scope(closed=True) as both:
            for copy in range(2):
                env: Env = dict(zip(block.inputs, arguments, strict=True))
                for position, step in enumerate(block.code):
                    self._copier.run(Block((), [step]), (), env)
                    places += [(copy, position)] * (len(both) - len(places))
                arguments = (self._next_index(), *read(env, block.results))
        scan, meetings = self._workspace.scan(both, literal), []
        for position, step in enumerate(both[: len(places)]):
            if (later := scan.meet(position, step)) is None:
                continue
            earlier = later.partner
            if earlier and places[earlier.position][0] < places[position][0]:
                is_opposite = earlier.orientation != later.orientation
                if is_opposite or later.angle is not None:
                    pair = places[earlier.position][1], places[position][1]
                    meetings.append(_Meeting(*pair, is_opposite, earlier.angle == later.angle))
            scan.place(later)
        return meetings

    def _next_index(self) -> Value:
        return self._trace(operator.add, self._block.inputs[0], self._loop.step)

    def _count(self) -> Value | int:
        """How many steps there are. A run-time count is only right if it is positive."""
        loop = self._loop
        if (steps := known_range(loop.start, loop.stop, loop.step)) is not None:
            return size(steps)
        if loop.step != index(1):
            return self._trace(trip_count, loop.start, loop.stop, loop.step)
        if loop.start == index(0):
            return loop.stop
        return self._trace(operator.sub, loop.stop, loop.start)

    def _for_all_steps(
        self, step: Instruction, meeting: _Meeting, count: Value | int
    ) -> Sequence[Instruction] | None:
        """Code that does what all the runs of a gate that meets itself do."""
        actions = self._workspace.actions
        action = actions.of(step) if isinstance(step, Gate | Call) else None
        if action is None or action.closed_over or not isinstance(step, Gate | Call):
            return None  # The register that it closes over may be prepared inside the loop.
        meaning, angle = action.traits.meaning, actions.angle(action)
        if action.traits.role is Role.OTHER or angle is None or meaning is None:
            return self._by_bits([[step]], count) if action.traits.is_involution else None
        if action.traits.is_involution and not meeting.is_opposite:
            return self._by_bits([[step]], count)
        if angle.eighths is not None and not isinstance(count, int):
            if meeting.is_opposite:
                return None
            return self._by_bits(self._squares(step, action, angle), count)
        with self._evaluator.scope() as code:
            total = self._times(angle, count)
            phase = total.scaled(meaning.phase)
            if meeting.is_opposite:  # All but the last of an odd number undo each other.
                odd = count % 2 if isinstance(count, int) else self._parity(count)
                total = self._times(angle, odd)
        made = self._workspace.lowering.rotation(action, total, phase, step)
        prices = self._workspace.prices
        runs = count if isinstance(count, int) else 1
        if made is None or prices.of(made) > Price().plus(prices.of([step]), runs):
            return None
        return [*code, *made]

    def _times(self, angle: Angle, count: Value | int) -> Angle:
        if isinstance(count, int):
            return angle.repeated(count)
        total = self._trace(product, angle.emit(self._evaluator), count)
        return Angle(0.0, {total: 1.0}) if isinstance(total, Unknown) else ZERO

    def _parity(self, count: Value) -> Value:
        return self._trace(lax.rem, count, index(2))

    def _squares(self, step: Gate | Call, action: Action, angle: Angle) -> list[Code]:
        """A rotation by a multiple of π/4, its square, and so on, until one is the identity."""
        assert action.traits.meaning and angle.eighths is not None
        phase = action.traits.meaning.phase
        turn, prices = 8 if phase else 16, self._workspace.prices
        squares: list[Code] = [[step]]
        while angle.eighths * 2 ** len(squares) % turn:
            total = angle.repeated(2 ** len(squares))
            made = self._workspace.lowering.rotation(action, total, total.scaled(phase), step)
            copies = [replace(step) for _ in range(2 ** len(squares))]
            squares.append(copies if made is None else min(copies, made, key=prices.with_phase))
        return squares

    def _by_bits(self, squares: Sequence[Code], count: Value | int) -> Code:
        """A gate `count` times, from its repeated squares. The next would be the identity."""
        if isinstance(count, int):
            return [step for bit, code in enumerate(squares) if count >> bit & 1 for step in code]
        with self._evaluator.scope() as code:
            for bit, square in enumerate(squares):
                stop = self._parity(self._trace(lax.div, count, index(2**bit)) if bit else count)
                block = Block((Unknown(INDEX, Cause(Source.LOOP_INDEX)),), square)
                code.append(Loop(index(0), stop, index(1), (), block, (), self._loop.site))
        return code

    def _halves(self, cut: int, changes: dict[int, Any]) -> tuple[Block, Block]:
        """The head and the tail of a step. The tail works out again the values that it needs."""
        block = self._block
        head, tail = (
            [new for position in half for new in changes.get(position, (block.code[position],))]
            for half in (range(cut), range(cut, len(block.code)))
        )
        code = prune([*classical_code(block.code[:cut]), *tail], block.results)
        return Block(block.inputs, prune(head)), replace(block, code=code)

    def _can_cut(self, cut: int) -> bool:
        """False if an allocated wire or a measurement's outcome would cross the cut."""
        _, tail = self._halves(cut, {})
        return set(free_variables(tail)) <= set(free_variables(self._block))

    def _steady(self, head: Block, tail: Block, simplify: Rewrite) -> Block:
        inputs = self._block.inputs
        with self._evaluator.scope(closed=True) as code:
            carries = self._copier.run(tail, inputs, {})
            self._copier.run(head, (self._next_index(), *carries), {})
        return Block(inputs, prune(simplify(code), carries), carries)

    def _emit(self, count: Value | int, steady: Block, head: Block, tail: Block) -> None:
        loop, copy = self._loop, self._copier
        last: Value
        if isinstance(count, int):
            assert isinstance(loop.start, Known) and isinstance(loop.step, Known)
            last = index(int(loop.start.value) + (count - 1) * int(loop.step.value))
        elif loop.step == index(1):
            last = self._trace(operator.sub, loop.stop, index(1))
        else:
            last = self._trace(last_index, loop.start, loop.stop, loop.step)

        def emit(carries: Sequence[Value]) -> tuple[Value, ...]:
            copy.run(head, (loop.start, *carries), {})
            middle = replace(loop, stop=last, carries=tuple(carries), block=steady)
            return copy.run(tail, (last, *copy.loop(middle, {})), {})

        if isinstance(count, int) and not loop.outputs:
            emit(loop.carries)
            return
        # A loop of at most one step, and not a branch, so that the counts stay exact.
        once = index(1) if isinstance(count, int) else self._trace(lax.min, count, index(1))
        cause = Cause(Source.LOOP_CARRY, "", loop.site, loop.carries)
        carries = [Unknown(carry.aval, cause) for carry in self._block.inputs[1:]]
        with self._evaluator.scope() as code:
            results = emit(carries)
        counter = Unknown(INDEX, Cause(Source.LOOP_INDEX, "", loop.site, (once,), range(1)))
        block = Block((counter, *carries), prune(code, results), results)
        copy.emit(replace(loop, start=index(0), stop=once, step=index(1), block=block))


def _cuts(meetings: Sequence[_Meeting], length: int) -> list[int]:
    """Where to cut a step so that most of the meetings have their later gate in the head.

    The middle of a stretch comes first, as gates nested inside the pairs may then cancel too.
    """
    changes = [0] * (length + 1)
    for meeting in meetings:
        changes[meeting.later + 1] += 1
        changes[meeting.earlier + 1] -= 1
    gains = list(accumulate(changes))
    most = max(gains)
    best = [cut for cut, gain in enumerate(gains) if gain == most > 0]
    return best and list(dict.fromkeys([best[len(best) // 2], best[0], best[-1]]))
