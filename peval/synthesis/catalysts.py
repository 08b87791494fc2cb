"""The catalysts of one QNode: preparing and clearing them, and passing them to bodies."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

from peval.core.values import Cause, Source, Unknown
from peval.ir.classical_code import INDEX
from peval.ir.nodes import Allocate, Block, Body, Call, Gate, Instruction, Origin, Release, Wire
from peval.ir.walk import nested
from peval.operators.make_gate import error_marker, make_gate
from peval.optimizer.angles import Angle
from peval.optimizer.edits import Code, with_blocks, with_code
from peval.optimizer.lowering import table_kind
from peval.optimizer.workspace import Workspace
from peval.synthesis.families import DYADIC


class Catalyst(NamedTuple):
    """The state that serves one column of a family."""

    family: float
    column: int


class Wires(dict[Catalyst, Unknown]):
    """The catalysts that some code has asked for, each with its variable there."""

    def __init__(self, source: Source) -> None:
        self._cause = Cause(source)

    def __missing__(self, catalyst: Catalyst) -> Unknown:
        return self.setdefault(catalyst, Unknown(INDEX, self._cause))


Rewrite = Callable[[Code, Callable[[Instruction], Instruction], Wires], Code]
"""Takes a block's code, a function to apply to each instruction that stays, and the catalysts."""


def with_catalysts(block: Block, rewrite: Rewrite, workspace: Workspace) -> Block:
    """The block rewritten throughout. Each catalyst lives from its first use to its last."""
    wires = Wires(Source.ALLOCATION)
    block = _Threading(rewrite).block(block, wires)
    code = list(block.code)
    for family in dict.fromkeys(catalyst.family for catalyst in wires):
        register = {c.column: wire for c, wire in sorted(wires.items()) if c.family == family}
        own = set(register.values())
        users = {i: user for i, step in enumerate(code) if (user := _user_of(own, step))}
        if not users:  # The adders that asked for it had a gate with no route.
            continue
        first, last = min(users), max(users)
        origin = Origin(
            "PhaseGradient" if family == DYADIC else "RotationCatalyst", users[first].site
        )
        prepare, clear = _preparation(family, register, origin, workspace)
        code[last + 1 : last + 1] = clear
        code[first:first] = prepare
    return with_code(block, code)


def _user_of(wires: set[Unknown], step: Instruction) -> Gate | Call | None:
    operators = (inner for inner in nested([step]) if isinstance(inner, Gate | Call))
    return next((inner for inner in operators if not wires.isdisjoint(inner.wires)), None)


def _preparation(
    family: float, register: dict[int, Unknown], origin: Origin, workspace: Workspace
) -> tuple[Code, Code]:
    """Code that makes a register, and its inverse. Their global phases cancel."""
    wires = tuple(register.values())
    like = make_gate("Hadamard", wires[:1], origin)

    def gates(name: str, wire: Wire, angle: Angle | None = None) -> Sequence[Instruction]:
        made = workspace.lowering.gate(table_kind(name), angle, [wire], like)
        assert made is not None  # An AND has a route, and RZ is in the gate set.
        return made

    prepare: list[Instruction] = [Allocate(wires, "zero", True, origin.site)]
    clear: list[Instruction] = []
    for column, wire in register.items():
        angle = math.ldexp(family, column)
        prepare += [*gates("Hadamard", wire), *gates("RZ", wire, Angle(-angle))]
        clear += [*gates("RZ", wire, Angle(angle)), *gates("Hadamard", wire)]
    return prepare, [*clear, Release(wires)]


class _Threading:
    """A body reads only its own wires, so one that uses catalysts takes them as more wires."""

    def __init__(self, rewrite: Rewrite) -> None:
        self._rewrite = rewrite
        self._bodies: dict[Body, tuple[Body, Wires]] = {}

    def block(self, block: Block, wires: Wires) -> Block:
        return with_code(block, self._rewrite(block.code, lambda s: self._step(s, wires), wires))

    def _step(self, step: Instruction, wires: Wires) -> Instruction:
        if type(step) is Gate:
            return step
        if type(step) is not Call:
            return with_blocks(step, lambda block: self.block(block, wires))
        if step.body not in self._bodies:
            self._bodies[step.body] = self._body(step)
        body, needed = self._bodies[step.body]
        passed = (*step.wires, *(wires[catalyst] for catalyst in needed))
        return step if body is step.body else replace(step, body=body, wires=passed)

    def _body(self, call: Call) -> tuple[Body, Wires]:
        body, wires = call.body, Wires(Source.WIRE)
        before = body.as_block()
        after = self.block(before, wires)
        if not wires:
            return body if after is before else replace(body, code=after.code), wires
        # It has no decision, as it only does what its operator does while they are prepared.
        code = [*error_marker(replace(call, origin=None)), *after.code]
        return Body(body.name, body.params, (*body.wires, *wires.values()), code), wires
