"""Carry known qubits through the code, and simplify the gates that meet them.

A wire is known after `qml.allocate` or a reset, and at the start of a QNode under
`qubits_initially_zero`. Calls are opened and loops peeled only where that changes a gate.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from itertools import compress
from operator import xor

from peval.core.intervals import size
from peval.core.values import Compute, Known, Value
from peval.ir.classical_code import index, known_range
from peval.ir.inline import copier
from peval.ir.nodes import (
    Allocate,
    Block,
    Body,
    Branch,
    Call,
    Fanout,
    Gate,
    Instruction,
    Kernel,
    Loop,
    Measure,
    Module,
    Release,
    While,
    Wrapped,
)
from peval.ir.walk import nested, operands, prune, reachable
from peval.operators.make_gate import error_marker
from peval.optimizer.actions import Role
from peval.optimizer.edits import Code, edited, handed_on, with_blocks, with_code
from peval.optimizer.known_bits import KnownBits
from peval.optimizer.known_gates import KnownGate, open_controls
from peval.optimizer.opening import InlinedSizes
from peval.optimizer.workspace import Workspace
from peval.passes import PassContext

_PEELED_FROM_LONG_LOOP = 2
_SMALL_STEP = 16
"""Steps are peeled from a long loop only if the limit has room for this many of them."""


def run(module: Module, context: PassContext) -> Module:
    from_zero = context.options.qubits_initially_zero
    if not (from_zero or any(map(_makes_known, reachable(module.main.code)))):
        return module
    workspace = context.workspace(module)
    bits = KnownBits(0 if from_zero and context.starts_in_zero else None)
    main = _Propagation(workspace).block(module.main, bits)
    return workspace.cheaper(module, main, or_equal=True)


def _makes_known(step: Instruction) -> bool:
    return (type(step) is Allocate and step.state == "zero") or (
        type(step) is Measure and step.reset
    )


class _Propagation:
    """Each method takes `bits` from before its code to after it. `None` means no change."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._actions = workspace.actions
        self._footprints = workspace.actions.footprints
        self._prices = workspace.prices
        self._copier = copier(workspace.limits)
        self._sizes = InlinedSizes(lambda call: self._actions.meaning(call) is not None)
        self._left = self._sizes.allowed(workspace.start.main.code, workspace.limits)
        """How many more instructions may be opened or peeled."""
        self._bodies: dict[Body, Body] = {}

    def block(self, block: Block, bits: KnownBits) -> Block:
        code = self._code(block.code, bits)
        return block if code is None else with_code(block, _pruned(code, block.results))

    def _code(self, code: Code, bits: KnownBits) -> Code | None:
        made = ((position, self._step(step, bits)) for position, step in enumerate(code))
        changes = {position: new for position, new in made if new is not None}
        return edited(code, changes) if changes else None

    def _step(self, step: Instruction, bits: KnownBits) -> Code | None:
        match step:
            case Compute():
                return None
            case Gate():
                return self._operator(step, bits) if bits else None
            case Call():
                return self._operator(step, bits)
            case Loop() | While():
                return self._loop(step, bits)
            case Branch():
                return self._branch(step, bits)
            case Kernel() | Wrapped():
                is_zero = type(step) is Kernel and self._workspace.options.qubits_initially_zero
                return self._inside(step, KnownBits(0 if is_zero else None))
            case Fanout() if (flips := self._looked_up(step, bits)) is not None:
                return flips
            case Allocate(outputs, state="zero"):
                bits.allocated.update(dict.fromkeys(outputs, 0))
            case Measure((wire,), reset=True):
                bits.set(wire, 0)
            case _:
                bits.cross(self._footprints.of(step))
        return None

    def _inside(self, step: Instruction, bits: KnownBits) -> Code | None:
        changed = with_blocks(step, lambda block: self.block(block, bits))
        return None if changed is step else [changed]

    def _operator(self, step: Gate | Call, bits: KnownBits) -> Code | None:
        action = self._actions.of(step)
        if action is None or action.traits.meaning is None:
            if action and bits and open_controls(action, bits) is None:
                return []
            if type(step) is Call:
                return self._call(step, bits)
            self._opaque(step, bits)
            return None
        if action.traits.role is Role.PHASE or not bits:
            return None
        controls, angle = open_controls(action, bits), self._actions.angle(action)
        if controls is None:
            return []
        if angle is None and not action.traits.meaning.is_fixed:
            self._opaque(step, bits)
            return None
        gate = KnownGate(action, angle, controls, bits)
        choices: list[Code | None] = [gate.simpler(self._workspace.lowering, step)]
        if type(step) is Call and 2 < len(controls.wires) < len(action.traits.meaning.controls):
            choices.append(self._call(step, bits.copy()))  # Its rule may have used spare wires.
        gate.advance(bits)
        best = min((c for c in choices if c is not None), key=self._prices.of, default=None)
        return None if best is None or self._prices.of(best) > self._prices.of([step]) else best

    def _opaque(self, step: Instruction, bits: KnownBits) -> None:
        if type(step) is Gate and step.kind.name == "BasisState" and len(step.params) == 1:
            (state,) = step.params
            is_listed = isinstance(state, Known) and state.value.shape == (len(step.wires),)
            if is_listed and all(bits.get(wire) == 0 for wire in step.wires):
                for wire, bit in zip(step.wires, state.value.tolist(), strict=True):  # type: ignore[union-attr]
                    bits.set(wire, int(bit))
                return
        bits.cross(self._footprints.of(step))

    def _call(self, call: Call, bits: KnownBits) -> Code | None:
        body, footprint = call.body, self._footprints.of(call)
        if bits.bears_on(footprint):
            if self._sizes.of_body(body) <= self._left:
                self._left -= len(body.code)
                with self._copier.evaluator.scope(closed=True) as code:
                    self._copier.inline(call)
                opened = self._code(code, bits)
                return None if opened is None else [*error_marker(call), *opened]
            self._note_limit()
            lent = {w: bits.get(w) for w in call.wires[len(call.wires) - body.borrowed :]}
            bits.cross(footprint)
            for wire, bit in lent.items():
                bits.set(wire, bit)
        if body not in self._bodies:
            block = changed = body.as_block()
            if len(body.code) <= self._left:
                self._left -= len(body.code)
                changed = self.block(block, KnownBits())
            self._bodies[body] = body if changed is block else replace(body, code=changed.code)
        return None if self._bodies[body] is body else [replace(call, body=self._bodies[body])]

    def _note_limit(self) -> None:
        self._workspace.note_limit("inline", "kept optimize from following known qubits further")

    def _branch(self, branch: Branch, bits: KnownBits) -> Code | None:
        if not bits.bears_on(self._footprints.of(branch)):
            return self._alone(branch)
        ends: list[KnownBits] = []

        def arm(block: Block) -> Block:
            ends.append(bits.copy())
            return self.block(block, ends[-1])

        changed = with_blocks(branch, arm)
        joined, *others = ends
        for other in others:
            joined = joined.joined(other)
        bits.become(joined)
        return None if changed is branch else [changed]

    def _alone(self, step: Instruction) -> Code | None:
        """An instruction that meets no known qubit. It may make some of its own."""
        changed = with_blocks(step, lambda block: self.block(block, KnownBits()))
        return None if changed is step else [changed]

    def _loop(self, loop: Loop | While, bits: KnownBits) -> Code | None:
        if not bits.bears_on(self._footprints.of(loop)):
            return self._alone(loop)
        steps = known_range(loop.start, loop.stop, loop.step) if type(loop) is Loop else None
        if self._left > 0:
            after = bits.copy()
            block = self._charged(loop.block, after)
            if after.joined(bits) == bits:
                return None if block is loop.block else [replace(loop, block=block)]
            if steps and type(loop) is Loop:
                return self._peeled(loop, steps, bits)
        return self._rolled(loop, bits)

    def _charged(self, block: Block, bits: KnownBits) -> Block:
        self._left -= len(block.code)
        return self.block(block, bits)

    def _rolled(self, loop: Loop | While, bits: KnownBits) -> Code | None:
        """The loop, knowing only the bits that a step keeps."""
        while True:
            if self._left <= 0:
                bits.cross(self._footprints.of(loop))
            after = bits.copy()
            block = self._charged(loop.block, after)
            kept = after.joined(bits)
            if kept == bits:
                return None if block is loop.block else [replace(loop, block=block)]
            bits.become(kept)

    def _peeled(self, loop: Loop, steps: range, bits: KnownBits) -> Code | None:
        """The first steps, for as long as they meet known qubits, and then the rest of the loop."""
        each, footprint = self._sizes.of(loop.block.code), self._footprints.of(loop)
        fits = size(steps) * each <= self._left and size(steps) <= self._workspace.limits.unroll
        most = size(steps) if fits else _PEELED_FROM_LONG_LOOP * (each * _SMALL_STEP <= self._left)
        peeled: list[Instruction] = []
        carries: Sequence[Value] = loop.carries
        rest, changed = loop, 0
        for position in steps[:most]:
            if not bits.bears_on(footprint):
                break
            self._left -= len(loop.block.code)
            with self._copier.evaluator.scope(closed=True) as code:
                carries = self._copier.run(loop.block, (index(position), *carries), {})
            simpler, steps = self._code(code, bits), steps[1:]
            peeled += code if simpler is None else simpler
            if simpler is not None:  # Steps after the last that changes stay in the loop.
                changed = len(peeled)
                rest = replace(loop, start=index(steps.start), carries=tuple(carries))
        if steps:
            left = replace(loop, start=index(steps.start), carries=tuple(carries))
            if (simpler := self._rolled(left, bits)) is not None:
                return [*peeled, *simpler] if rest is not loop or peeled else simpler
        if rest is loop:
            return None
        is_over = not known_range(rest.start, rest.stop, rest.step)
        return [*peeled[:changed], *(handed_on(loop, rest.carries) if is_over else [rest])]

    def _looked_up(self, fanout: Fanout, bits: KnownBits) -> Code | None:
        """The flips of a table's row, if its sources are known."""
        count = len(fanout.wires) - len(fanout.masks)
        sources = [bits.get(wire) for wire in fanout.wires[:count]]
        if None in sources or (any(sources) and not all(type(p) is Known for p in fanout.params)):
            return None
        if not any(sources):
            return []
        if len(fanout.masks) > self._left:
            return None
        self._left -= len(fanout.masks)
        rows = fanout.table.rows(*(int(p.value) for p in fanout.params if type(p) is Known))
        row = reduce(xor, compress(rows, sources))
        source = fanout.wires[sources.index(1)]
        with self._copier.evaluator.scope(closed=True) as code:
            for target, mask in zip(fanout.wires[count:], fanout.masks, strict=True):
                if (row & mask).bit_count() & 1:
                    self._copier.run(fanout.block, (source, target), {})
        simpler = self._code(code, bits)
        return code if simpler is None else simpler


def _pruned(code: Code, results: Sequence[Value]) -> Code:
    """The code without the arithmetic and the allocations that nothing uses any more."""
    code = prune(code, results)
    used = {w for step in nested(code) if type(step) is not Release for w in operands(step)}
    kept: list[Instruction] = []
    for step in code:
        if type(step) is Allocate and not used.issuperset(step.outputs):
            step = replace(step, outputs=tuple(w for w in step.outputs if w in used))
            kept += [step] if step.outputs else []
        elif type(step) is Release and not used.issuperset(step.wires):
            step = Release(tuple(w for w in step.wires if w in used))
            kept += [step] if step.wires else []
        else:
            kept.append(step)
    return kept
