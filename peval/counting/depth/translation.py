"""Translates a module into one map, which is never below its true effect, or never above it.

Loops stay rolled and bodies stay shared. Where nothing is left open, the map is exact.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from numbers import Real
from typing import Any

from peval.core.errors import Site
from peval.core.intervals import bounds
from peval.core.provenance import causes
from peval.core.values import Compute, Known, Source, Unknown, Value
from peval.counting import symbolic
from peval.counting.depth.branches import add_barrier, add_earliest, add_latest, are_alike, waiting
from peval.counting.depth.building import Builder, Name, Names, Piece
from peval.counting.depth.layers import Delays
from peval.counting.depth.loop_steps import Dependencies
from peval.counting.depth.maps import Budget, Grid, Map
from peval.counting.depth.running import Runner
from peval.counting.loop_cases import Env, known_value
from peval.counting.work_limit import Effort, TooHard
from peval.ir.nodes import (
    Allocate,
    Block,
    Branch,
    Call,
    Fanout,
    Gate,
    Instruction,
    Kernel,
    Loop,
    Measure,
    While,
    Wire,
    Wrapped,
)

_STEPS_PER_INSTRUCTION = 10
_STEPS_PER_BLOCK = 150
_STEPS_PER_VALUE = 500


@dataclass
class Scope:
    """What is known of the variables at some point in the code."""

    env: Env = field(default_factory=dict)
    wires: dict[Any, Names] = field(default_factory=dict)
    """The wires that each variable may stand for."""
    outcomes: dict[Any, Names] = field(default_factory=dict)
    """For a value that depends on measurements, the time at which it is known."""

    def waits(self, values: Iterable[object]) -> Names:
        """The times that the user of these values must wait for."""
        if not self.outcomes:
            return ()
        found = (self.outcomes.get(value, ()) for value in values if isinstance(value, Unknown))
        return tuple({name: None for names in found for name in names})


class Translator:
    """Translates all but loops, which a subclass adds."""

    def __init__(
        self, delays: Delays, is_upper: bool, follows_values: bool, budget: Budget
    ) -> None:
        self.delays = delays
        self.is_upper = is_upper
        self.follows_values = follows_values
        """Whether loops and bodies are translated again for each value that they depend on."""
        self.budget = budget
        self.dependencies = Dependencies()
        self.guesses: dict[Site | None, str] = {}
        """Where the map is only a bound, and why."""
        self.has_tables = False
        self.site: Site | None = None
        """That of the user's instruction that is being translated."""
        self.labels: Sequence[Hashable] | None = None
        self._bodies: dict[Hashable, Piece] = {}
        self._runner = Runner(budget)

    def program(self, main: Block) -> Map:
        builder = Builder()
        self.dependencies.look_at(main.code)
        self.code(main.code, Scope(), builder)
        builder.end_circuit()
        return builder.piece().map

    def loop(self, loop: Loop | While, scope: Scope, builder: Builder) -> None:
        raise NotImplementedError

    def guess(self, site: Site | None, reason: str) -> None:
        self.guesses.setdefault(site or self.site, reason)

    def code(self, code: Sequence[Instruction], scope: Scope, builder: Builder) -> None:
        self.budget.spend(_STEPS_PER_BLOCK + _STEPS_PER_INSTRUCTION * len(code))
        for instruction in code:
            if type(instruction) is Gate:
                delay, count = self.delays.of_gate(instruction)
                if count:
                    self._gate(instruction, instruction.wires[:count], delay, scope, builder)
                continue
            outer, self.site = self.site, getattr(instruction, "site", None) or self.site
            self._instruction(instruction, scope, builder)
            self.site = outer

    def block(
        self, block: Block, scope: Scope, outputs: Sequence[Name | None] = (), keeps: bool = False
    ) -> Piece:
        """A block that sets `outputs` to the times of its results, or with `keeps` raises them."""
        builder = Builder(self.site)
        self.code(block.code, scope, builder)
        held = {}
        for output, result in zip(outputs, block.results, strict=False):
            if output is not None:
                held[output] = builder.local()
                builder.join(scope.waits([result]), (held[output],))
        for output, name in held.items():
            builder.join((name, output) if keeps else (name,), (output,))
        return builder.piece()

    def known(self, value: Value, scope: Scope) -> Known | None:
        if isinstance(value, Known) or not scope.env:
            return value if isinstance(value, Known) else None
        if value not in scope.env:
            self.budget.spend(_STEPS_PER_VALUE + len(scope.env))
        return known_value(value, scope.env, None)

    def formula(self, value: Value, scope: Scope) -> Any:
        """The value in terms of the program's arguments, or `None`."""
        self.budget.spend(_STEPS_PER_VALUE)
        try:
            return symbolic.expression(value, scope.env, Effort())
        except TooHard:
            return None

    def _instruction(self, instruction: Instruction, scope: Scope, builder: Builder) -> None:
        match instruction:
            case Call():
                self._call(instruction, scope, builder)
            case Compute(inputs=inputs, outputs=outputs):
                if len(waits := scope.waits(inputs)) > 1:
                    builder.join(waits, waits := (builder.local(),))
                if scope.outcomes:
                    scope.outcomes.update(dict.fromkeys(outputs, waits))
            case Measure(wires, (outcome,)):
                names = self._gate(instruction, wires, self.delays.of_measurement, scope, builder)
                scope.outcomes[outcome] = (builder.local(),)
                builder.join(names[:1], scope.outcomes[outcome])
            case Allocate(outputs):
                scope.wires.update((wire, (builder.fresh_wire(),)) for wire in outputs)
            case Loop() | While():
                self.loop(instruction, scope, builder)
            case Branch():
                self._branch(instruction, scope, builder)
            case Fanout():
                self._fanout(instruction, scope, builder)
            case Kernel(labels=labels, block=block):
                outer, self.labels, circuit = self.labels, labels, Builder()
                self.code(block.code, replace(scope, wires={}, outcomes={}), circuit)
                circuit.end_circuit()
                builder.add(circuit.piece())
                self.labels = outer
            case Wrapped(block=block, arguments=arguments):
                env = dict(scope.env)
                for variable, argument in zip(block.inputs, arguments, strict=False):
                    if known := self.known(argument, scope):
                        env[variable] = known
                self.code(block.code, replace(scope, env=env), builder)

    def _gate(
        self, gate: Gate | Measure, wires: Names, delay: int, scope: Scope, builder: Builder
    ) -> Names:
        names: Names = ()
        for wire in wires:
            if isinstance(wire, Unknown):
                names += scope.wires.get(wire) or self._picked(wire, gate.site, scope, builder)
            else:
                names += (wire,)
        if len(names) > len(wires):
            self.budget.spend(len(names))
        waits = scope.waits(gate.params + wires) if scope.outcomes else ()
        builder.join(names + waits if waits else names, names, delay)
        return names

    def names(self, wire: Wire, scope: Scope, builder: Builder) -> Names:
        """The wires that a wire may be."""
        if not isinstance(wire, Unknown):
            return (wire,)
        return scope.wires.get(wire) or self._picked(wire, None, scope, builder)

    def _picked(self, wire: Unknown, site: Site | None, scope: Scope, builder: Builder) -> Names:
        if known := self.known(wire, scope):
            return (int(known.value),)
        self.guess(site, "a wire is chosen at run time")
        if not self.is_upper:  # On a wire of its own, a gate waits for no more than it does.
            sources = {root.producer.source for root in causes([wire])}  # type: ignore[union-attr]
            return (wire,) if sources == {Source.ARGUMENT} else (builder.fresh_wire(),)
        if self.labels is None:
            raise TooHard
        self.budget.spend(_STEPS_PER_VALUE + len(self.labels))
        span = bounds(wire)
        return tuple(x for x in self.labels if span is None or _is_in(x, span)) or (wire,)

    def _call(self, call: Call, scope: Scope, builder: Builder) -> None:
        body, env = call.body, {}
        for variable, value in self.dependencies.arguments(call):
            known = self.known(value, scope) if self.follows_values else None
            found = known or (self.formula(value, scope) if isinstance(value, Unknown) else None)
            if found is not None:
                env[variable] = found
        waits = {}
        if scope.outcomes:
            pairs = zip(body.params + body.wires, call.params + call.wires, strict=True)
            waits = {v: names for v, given in pairs if (names := scope.waits([given]))}
        wires = [self.names(wire, scope, builder) for wire in call.wires]
        if all(len(names) == 1 for names in wires):
            given: dict[Hashable, Name] = {v: w[0] for v, w in zip(body.wires, wires, strict=True)}
            given.update((("known", v), names[0]) for v, names in waits.items())
            own: dict[Any, Names] = {v: (("known", v),) for v in waits}
            piece = self._body(call, env, None, own).renamed(given)
            if len(set(piece.names)) == len(piece.names):
                builder.add(piece)
                return
        builder.add(self._body(call, env, tuple(wires), waits))

    def _body(
        self, call: Call, env: Env, wires: tuple[Names, ...] | None, waits: dict[Any, Names]
    ) -> Piece:
        """A body on its own variables, or on given wires if some of those may be the same."""
        body = call.body
        key = body, wires, id(self.labels), *env.items(), None, *waits.items()
        if key not in self._bodies:
            names = dict(zip(body.wires, wires or [(wire,) for wire in body.wires], strict=True))
            self._bodies[key] = self.block(body.as_block(), Scope(env, names, dict(waits)))
        return self._bodies[key]

    def _branch(self, branch: Branch, scope: Scope, builder: Builder) -> None:
        known = self.known(branch.selector, scope)
        possible = bounds(known or branch.selector)
        blocks = [arm for i, arm in enumerate(branch.arms) if possible is None or i in possible]
        waits = scope.waits([branch.selector])
        outputs = [builder.local() for _ in branch.outputs]
        scopes = [replace(scope, env=dict(scope.env)) for _ in blocks]
        arms = [self.block(*pair, outputs) for pair in zip(blocks, scopes, strict=True)]
        may_be_empty = any(arm.map.is_symbolic for arm in arms)
        if waits and may_be_empty:
            self.guess(branch.site, "a loop that may be empty waits for a measurement")
        if self.is_upper or not may_be_empty:
            arms = [waiting(arm, waits) for arm in arms]
        if are_alike(arms):
            builder.add(arms[0])
        else:
            self.guess(branch.site, "an arm of a branch is chosen at run time")
            if self.is_upper:
                add_latest(builder, arms)
            else:
                add_earliest(builder, arms, self._runner)
        for place, (variable, name) in enumerate(zip(branch.outputs, outputs, strict=True)):
            scope.outcomes.pop(variable, None)
            if waits or scope.waits(block.results[place] for block in blocks):
                builder.join((name, *waits), (name,))
                scope.outcomes[variable] = (name,)
            if len(blocks) == 1 and (result := self.known(blocks[0].results[place], scopes[0])):
                scope.env[variable] = result

    def _fanout(self, fanout: Fanout, scope: Scope, builder: Builder) -> None:
        self.has_tables = True
        self.guess(None, "a table is not worked out")
        if not self.is_upper or not fanout.most_runs:
            return
        ends = fanout.block.inputs
        scope.wires.update((wire, (wire,)) for wire in ends)
        cnot = self.block(fanout.block, scope)
        delay = max([0, *self._runner.run(cnot.map, [0] * cnot.map.width)])
        names = tuple(name for wire in fanout.wires for name in self.names(wire, scope, builder))
        others = tuple(name for name in cnot.names if name not in ends)
        width = len(fanout.wires)
        if others or not len(set(names)) == len(names) == width:
            written = tuple(name for name in cnot.written if name not in ends)
            add_barrier(builder, names + others, names + written, delay * fanout.most_runs)
        else:
            shape = width, frozenset(range(width)), frozenset[int](), delay > 0
            builder.add(Piece(Grid(*shape, width - len(fanout.masks), delay), names))


def _is_in(label: Hashable, span: range) -> bool:
    return isinstance(label, Real) and span[0] <= label <= span[-1]
