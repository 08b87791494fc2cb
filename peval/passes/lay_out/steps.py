"""Code that measures and feeds forward, as steps that one loop can run.

A step runs some rows of a table and then one event: a measurement, or whatever reads a value that
an earlier event gave. A branch is a guard on the steps of each of its arms.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from peval.core.values import Cause, Compute, Source, Unknown, Value
from peval.ir.classical_code import INDEX, index
from peval.ir.nodes import Block, Branch, Call, Gate, Instruction, Loop, Measure, While
from peval.ir.walk import free_variables, has_effect, outputs
from peval.operators.set_state import sets_state
from peval.passes.lay_out.step_events import Event, arm_number, chosen, event_of
from peval.passes.lay_out.step_memory import is_storable


class Guard(NamedTuple):
    """A step runs only if the selector has this value."""

    selector: Value
    value: int


ALWAYS = Guard(index(0), 0)


class Step(NamedTuple):
    guard: Guard
    rows: Sequence[Instruction]
    event: Event | None


@dataclass
class Passage:
    """Some consecutive instructions, and the same as `before`, `steps` and `after`."""

    code: list[Instruction] = field(default_factory=list)
    before: list[Instruction] = field(default_factory=list)
    """The arithmetic that needs no event."""
    steps: list[Step] = field(default_factory=list)
    after: list[Instruction] = field(default_factory=list)
    """The arithmetic on events' values that the loop's memory cannot hold."""


def passages(
    code: Sequence[Instruction], opened: Callable[[Call], Sequence[Instruction] | None]
) -> Iterator[Passage]:
    """The code, cut where no step can run it. `opened` gives the gates of a short call."""
    builder = _Builder(opened)
    for instruction in code:
        if builder.take(instruction):
            continue
        yield builder.finished()
        builder = _Builder(opened)
        if not builder.take(instruction):
            yield Passage([instruction])
    yield builder.finished()


def _can_be_step(instruction: Instruction) -> bool:
    if type(instruction) in (Gate, Call):
        return not sets_state(instruction)
    is_arithmetic = isinstance(instruction, Compute) and instruction.pure
    is_known = is_arithmetic or isinstance(instruction, Measure | Branch | Loop | While)
    return is_known and all(map(is_storable, outputs(instruction)))


def _reads(instruction: Instruction) -> Sequence[object]:
    if type(instruction) is Gate or type(instruction) is Call:
        return instruction.params + instruction.wires
    return free_variables(Block((), [instruction]))


class _Builder:
    def __init__(self, opened: Callable[[Call], Sequence[Instruction] | None]) -> None:
        self._opened = opened
        self._passage = Passage()
        self._stored: set[Unknown] = set()
        self._put_off: set[Unknown] = set()
        self._guard = ALWAYS
        self._rows: list[Instruction] = []

    def take(self, instruction: Instruction) -> bool:
        """Add an instruction to the passage, if it can be."""
        reads = _reads(instruction)
        waits = not self._put_off.isdisjoint(reads)
        is_early = not waits and self._stored.isdisjoint(reads)
        is_gate = type(instruction) in (Gate, Call)
        is_pure = not is_gate and not has_effect(instruction)
        if is_pure and is_early:
            self._passage.before.append(instruction)
        elif not waits and _can_be_step(instruction):
            # Most instructions are such rows, which `_add` would look through again.
            (self._rows.append if is_gate and is_early else self._add)(instruction)
        elif is_pure:
            self._passage.after.append(instruction)
            self._put_off.update(outputs(instruction))
        else:
            return False
        self._passage.code.append(instruction)
        return True

    def finished(self) -> Passage:
        self._end_step(None)
        return self._passage

    def _add(self, instruction: Instruction) -> None:
        if type(instruction) is Branch and _can_be_guards(instruction):
            self._branch(instruction)
        elif not outputs(instruction) and self._stored.isdisjoint(_reads(instruction)):
            self._rows.append(instruction)
        elif type(instruction) is Call and (code := self._opened(instruction)) is not None:
            for inner in code:
                self._add(inner)
        else:
            self._end_step(event_of(instruction))

    def _branch(self, branch: Branch) -> None:
        outer, selector, first = self._guard, branch.selector, 0
        if outer is not ALWAYS:
            # A step that is skipped gives 0, which must select no arm.
            number = Unknown(INDEX, Cause(Source.BRANCH_RESULT, inputs=(selector,)))
            self._end_step(arm_number(selector, number))
            selector, first = number, 1
        for value, arm in enumerate(branch.arms, first):
            self._end_step(None)
            self._guard = Guard(selector, value)
            for instruction in arm.code:
                self._add(instruction)
        self._end_step(None)
        self._guard = outer
        for place, output in enumerate(branch.outputs):
            options = [arm.results[place] for arm in branch.arms]
            self._end_step(chosen(branch.selector, options, output))

    def _end_step(self, event: Event | None) -> None:
        if event or self._rows:
            self._passage.steps.append(Step(self._guard, self._rows, event))
            self._rows = []
            self._stored.update(event.outputs if event else ())


def _can_be_guards(branch: Branch) -> bool:
    code = (instruction for arm in branch.arms for instruction in arm.code)
    return is_storable(branch.selector) and all(map(_can_be_step, code))
