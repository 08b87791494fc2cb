"""Copying IR with values substituted for variables, and folding the control flow that they decide.

The specialiser, the inliner and the tape backend are subclasses that say what becomes of a gate.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np
from jax import lax

from peval.core.errors import Code, PevalError, Site
from peval.core.evaluator import Evaluator
from peval.core.intervals import Facts, bounds, size
from peval.core.values import Cause, Compute, Known, Partial, Source, Unknown, Value
from peval.ir.classical_code import INDEX, classical, index, known_range, loop_counter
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
    Origin,
    Readout,
    Release,
    While,
    Wire,
    Wrapped,
)
from peval.ir.unrolling import Demand, RolledLoop, Unroll
from peval.ir.walk import blocks, nested, operands, prune

Env: TypeAlias = dict[Unknown, Any]
"""What each variable of the input stands for. One that is absent stands for itself."""


def read(env: Env, values: Sequence[Any]) -> tuple[Any, ...]:
    """The operands, with what `env` holds substituted for their variables."""
    return tuple([env.get(v, v) if isinstance(v, Unknown) else v for v in values])


def read_wires(env: Env, wires: Sequence[Wire]) -> tuple[Wire, ...]:
    """As `read`, but a wire that becomes a constant becomes a label."""
    return tuple([int(w.value) if type(w) is Known else w for w in read(env, wires)])


def select(selector: Any, *options: Any) -> Any:
    """`options[selector]`, for tracing with JAX."""
    return lax.select_n(lax.convert_element_type(selector, np.int32), *options)


class Interpreter:
    """Copies code into the evaluator's current block, folding what is known."""

    def __init__(self, evaluator: Evaluator, demand: Demand) -> None:
        self.evaluator = evaluator
        self.demand = demand
        self._used: dict[Block, set[object]] = {}
        self._facts: Facts = {}
        self.origin: Origin | None = None
        """That of the call that is being inlined."""

    def emit(self, instruction: Instruction) -> None:
        self.evaluator.code.append(instruction)

    def run(self, block: Block, arguments: Sequence[Any], env: Env) -> tuple[Value, ...]:
        """Evaluate a block in place, and give its results."""
        env.update(zip(block.inputs, arguments, strict=True))
        for instruction in block.code:
            if type(instruction) is Gate:
                self.gate(self._substituted(instruction, env))
            elif type(instruction) is Call:
                self.call(self._substituted(instruction, env))
            elif type(instruction) is Release:
                self.emit(Release(read_wires(env, instruction.wires)))
            elif type(instruction) is Fanout:
                params, wires = read(env, instruction.params), read_wires(env, instruction.wires)
                self.fanout(replace(instruction, params=params, wires=wires), env)
            else:
                results = self._evaluate(instruction, block, env)
                env.update(zip(instruction.outputs, results, strict=True))  # type: ignore[union-attr]
        return read(env, block.results)

    def nest(self, block: Block, inputs: Sequence[Any], env: Env) -> Block:
        """Evaluate a block into a new one. `inputs` that are new variables become its inputs."""
        with self.evaluator.scope() as code:
            results = self.run(block, inputs, env)
        return Block(tuple(inputs), prune(code, results), results)

    def inline(self, call: Call) -> None:
        """Evaluate a call's body in its place. The body's gates take the call's origin."""
        outer, self.origin = self.origin, call.origin or Origin(call.body.name, None)
        try:
            self.run(call.body.as_block(), (*call.params, *call.wires), {})
        finally:
            self.origin = outer

    def gate(self, gate: Gate) -> None:
        self.emit(gate)

    def call(self, call: Call) -> None:
        self.emit(call)

    def fanout(self, fanout: Fanout, env: Env) -> None:
        self.emit(replace(fanout, block=self.nest(fanout.block, fanout.block.inputs, env)))

    def write_out(self, fanout: Fanout, env: Env) -> None:
        """Work out a fan-out's table, whose indices are known, and evaluate its gates in place."""
        rows = fanout.table.rows(*(int(param.value) for param in fanout.params))  # type: ignore[union-attr]
        sources, targets = fanout.wires[: len(rows)], fanout.wires[len(rows) :]
        for source, row in zip(sources, rows, strict=True):
            for target, mask in zip(targets, fanout.masks, strict=True):
                if (row & mask).bit_count() & 1:
                    self.run(fanout.block, (source, target), env)

    def measure(self, measure: Measure) -> Sequence[Value]:
        cause = Cause(Source.MEASUREMENT, site=measure.site, domain=range(2))
        return self._define(measure, cause)

    def allocate(self, allocate: Allocate) -> Sequence[Value]:
        return self._define(allocate, Cause(Source.ALLOCATION, site=allocate.site))

    def readout(self, readout: Readout) -> Sequence[Value]:
        return self._define(readout, Cause(Source.MEASUREMENT, site=readout.site))

    def kernel(self, kernel: Kernel, env: Env) -> Sequence[Value]:
        shots = kernel.shots and read(env, [kernel.shots])[0]
        kernel = replace(kernel, shots=shots, block=self.nest(kernel.block, (), env))
        return self._define(kernel, Cause(Source.MEASUREMENT, kernel.name, kernel.site))

    def wrapped(self, wrapped: Wrapped, env: Env) -> Sequence[Value]:
        """A derivative. The arguments that it holds fixed reach the block as they are."""
        if not wrapped.differentiates:
            return self.run(wrapped.block, (), env)
        arguments = read(env, wrapped.arguments)
        inputs = tuple(Unknown(v.aval, v.producer) for v in wrapped.block.inputs)
        varied = wrapped.params["argnums"]
        seen = [inputs[i] if i in varied else argument for i, argument in enumerate(arguments)]
        block = replace(self.nest(wrapped.block, seen, env), inputs=inputs)
        extras = read(env, wrapped.extras)
        wrapped = replace(wrapped, arguments=arguments, extras=extras, block=block)
        return self._define(wrapped, Cause(Source.MEASUREMENT, "derivative", wrapped.site))

    def branch(self, branch: Branch, env: Env) -> Sequence[Value]:
        (selector,) = read(env, [branch.selector])
        possible = bounds(selector, self._facts)
        if possible is not None and size(possible) == 1:
            return self.run(branch.arms[possible[0]], (), env)
        arms = tuple(self.nest(arm, (), env) for arm in branch.arms)
        columns = list(zip(*(arm.results for arm in arms), strict=True))
        outputs = tuple(
            Unknown(old.aval, Cause(Source.BRANCH_RESULT, "", branch.site, (selector, *column)))
            for old, column in zip(branch.outputs, columns, strict=True)
        )
        self.emit(Branch(selector, arms, outputs, branch.site))
        return [self._join(selector, *pair) for pair in zip(outputs, columns, strict=True)]

    def _join(self, selector: Value, output: Unknown, options: tuple[Value, ...]) -> Value:
        if all(option == options[0] for option in options):
            return options[0]
        if all(isinstance(option, Known) for option in options):
            return self.evaluator.trace(select, selector, *options)
        return output

    def loop(self, loop: Loop, env: Env, wanted: bool = True) -> Sequence[Value]:
        limits = read(env, [loop.start, loop.stop, loop.step])
        carries = read(env, loop.carries)
        if isinstance(limits[2], Known) and not limits[2].value:
            raise PevalError(Code.BAD_ARGUMENT, "A loop's step is 0.", "Use another.", loop.site)
        steps = known_range(*limits)
        if steps is None:
            return self._roll(loop, limits, carries, env)
        while steps:
            watched: list[int] = []
            if size(steps) > 1:
                limits = (index(steps.start), index(steps.stop), index(steps.step))
                depth = len(self.demand.loops)
                try:
                    outputs = self._roll(loop, limits, carries, env)
                except Unroll as unroll:
                    if unroll.loop in self.demand.loops[:depth]:
                        raise
                    watched = unroll.carries
                else:
                    return self._final(loop, steps, carries, outputs, env) if wanted else outputs
            with self.demand.unrolling(size(steps)):
                while steps:
                    carries = self.run(loop.block, (index(steps[0]), *carries), env)
                    steps = steps[1:]
                    if watched and not any(_informs(carries[i]) for i in watched):
                        break
        return carries

    def _roll(
        self, loop: Loop, limits: tuple[Value, ...], carries: Sequence[Value], env: Env
    ) -> list[Value]:
        start, stop, step = limits
        counter = loop_counter(start, stop, step, loop.site)
        changing = _changing(loop.block.inputs[1:], loop.block, carries, limits, loop.site)
        inputs = (counter, *(changing.get(i, carry) for i, carry in enumerate(carries)))
        steps = known_range(*limits)
        if steps is None:
            block = self.nest(loop.block, inputs, env)
        else:
            positions = {carry: i for i, carry in changing.items()}
            with self.demand.rolling(RolledLoop(size(steps), counter, positions)):
                block = self.nest(loop.block, inputs, env)
        block, outputs = _close(block, (counter,), changing, loop.site)
        start, stop, step = limits
        first = tuple(carries[i] for i in changing)
        self.emit(Loop(start, stop, step, first, block, tuple(outputs.values()), loop.site))
        return [outputs.get(i, carry) for i, carry in enumerate(carries)]

    def _final(
        self, loop: Loop, steps: range, carries: Sequence[Value], outputs: list[Value], env: Env
    ) -> Sequence[Value]:
        """The results of a rolled loop, known where running its classical part gives them."""
        open_ = [i for i, c in enumerate(carries) if isinstance(c, Known) and c is not outputs[i]]
        if not self.demand.fits(size(steps)):
            for i in open_:
                _blame_limit(outputs[i], loop.site)
            return outputs
        block = classical(loop.block)
        for step in steps:
            if not any(isinstance(carries[i], Known) for i in open_):
                return outputs
            carries = self._rehearse(block, (index(step), *carries), env, size(steps))
        return [c if isinstance(c, Known) else o for c, o in zip(carries, outputs, strict=True)]

    def _rehearse(
        self, block: Block, arguments: Sequence[Value], env: Env, steps: int
    ) -> tuple[Value, ...]:
        """The results of a classical block, with nothing emitted."""
        with self.evaluator.scope(), self.demand.unrolling(steps):
            return self.run(block, arguments, env)

    def while_loop(self, loop: While, env: Env, wanted: bool = True) -> Sequence[Value]:
        carries = read(env, loop.carries)
        count = self._trip_count(loop, carries, env)
        if count is not None:
            inputs = (Unknown(INDEX, Cause(Source.LOOP_INDEX)), *loop.block.inputs)
            block = replace(loop.block, inputs=inputs)
            counted = Loop(index(0), index(count), index(1), loop.carries, block, (), loop.site)
            return self.loop(counted, env, wanted)

        def variables() -> tuple[dict[int, Unknown], list[Value]]:
            changing = _changing(loop.block.inputs, loop.block, carries, (), loop.site)
            return changing, [changing.get(i, carry) for i, carry in enumerate(carries)]

        tested, inputs_of_test = variables()
        test = replace(self.nest(loop.test, inputs_of_test, env), inputs=tuple(tested.values()))
        changing, inputs_of_body = variables()
        block, outputs = _close(self.nest(loop.block, inputs_of_body, env), (), changing, loop.site)
        for output in outputs.values():
            output.producer.inputs += test.results
        first = tuple(carries[i] for i in changing)
        self.emit(While(first, test, block, tuple(outputs.values()), loop.site))
        return [outputs.get(i, carry) for i, carry in enumerate(carries)]

    def _trip_count(self, loop: While, carries: Sequence[Value], env: Env) -> int | None:
        block = classical(loop.block)
        budget = self.demand.limits.unroll // self.demand.copies
        for count in range(budget + 1):
            (more,) = self._rehearse(loop.test, carries, env, count + 1)
            if not isinstance(more, Known):
                return None
            if not more.value:
                return count
            before, carries = carries, self._rehearse(block, carries, env, count + 1)
            if tuple(before) == carries:
                message = "This while_loop never ends: its state stops changing."
                raise PevalError(Code.LIMIT, message, "Correct its condition.", loop.site)
        self.demand.stopped["unroll", loop.site] = None
        return None

    def _evaluate(self, instruction: Instruction, block: Block, env: Env) -> Sequence[Value]:
        match instruction:
            case Compute(primitive, params, inputs):
                values = [_as_value(v) for v in read(env, inputs)]
                return self.evaluator.apply(primitive, params, values, instruction.site)
            case Loop():
                return self.loop(instruction, env, self._is_read(instruction, block))
            case While():
                return self.while_loop(instruction, env, self._is_read(instruction, block))
            case Branch():
                return self.branch(instruction, env)
            case Measure():
                angles, wires = read(env, instruction.params), read_wires(env, instruction.wires)
                origin = self._inlined(instruction.origin)
                return self.measure(replace(instruction, params=angles, wires=wires, origin=origin))
            case Allocate():
                return self.allocate(instruction)
            case Readout():
                given, wires = read(env, instruction.params), read_wires(env, instruction.wires)
                return self.readout(replace(instruction, params=given, wires=wires))
            case Kernel():
                return self.kernel(instruction, env)
            case _:
                assert isinstance(instruction, Wrapped)
                return self.wrapped(instruction, env)

    def _is_read(self, loop: Loop | While, block: Block) -> bool:
        if loop.outputs and block not in self._used:
            used = self._used[block] = set(block.results)
            for instruction in nested(block.code):
                used.update(v for v in operands(instruction) if isinstance(v, Unknown))
                for inner in blocks(instruction):
                    used.update(inner.results)
        return any(output in self._used[block] for output in loop.outputs)

    def _substituted(self, instruction: Any, env: Env) -> Any:
        if not (env or self.origin):
            return instruction
        params, wires = read(env, instruction.params), read_wires(env, instruction.wires)
        if type(instruction) is Gate:
            return Gate(instruction.kind, params, wires, self._inlined(instruction.origin))
        if self.origin and not instruction.origin:
            return Call(instruction.body, params, wires, self.origin.below(instruction.body.name))
        return Call(instruction.body, params, wires, self._inlined(instruction.origin))

    def _inlined(self, own: Origin | None) -> Origin | None:
        if own is None or self.origin is None:
            return self.origin or own
        return self.origin.below(own.operator, *own.path)

    def _define(self, instruction: Any, cause: Cause) -> tuple[Unknown, ...]:
        outputs = tuple(Unknown(old.aval, cause) for old in instruction.outputs)
        self.emit(replace(instruction, outputs=outputs))
        return outputs


def _as_value(operand: Any) -> Value:
    """A value, or a wire's label where arithmetic reads the wire."""
    return operand if isinstance(operand, Known | Unknown) else index(operand)


def _informs(value: Value) -> bool:
    return isinstance(value, Known | Partial)


def _changing(
    old: Sequence[Unknown],
    block: Block,
    first: Sequence[Value],
    limits: tuple[Value, ...],
    site: Site | None,
) -> dict[int, Unknown]:
    """A new variable for each carry that the block does not return as it is, by position."""
    return {
        i: Unknown(carry.aval, Cause(Source.LOOP_CARRY, "", site, (first[i], *limits)))
        for i, carry in enumerate(old)
        if block.results[i] is not carry
    }


def _close(
    block: Block, counter: tuple[Unknown, ...], changing: dict[int, Unknown], site: Site | None
) -> tuple[Block, dict[int, Unknown]]:
    """The block with only the carries that change, and the loop's outputs for them."""
    outputs = {}
    for i, carry in changing.items():
        carry.producer.inputs += (block.results[i],)
        outputs[i] = Unknown(carry.aval, Cause(Source.LOOP_RESULT, "", site, (carry,)))
    results = tuple(block.results[i] for i in changing)
    return Block((*counter, *changing.values()), block.code, results), outputs


def _blame_limit(output: Value, site: Site | None) -> None:
    assert isinstance(output, Unknown)
    output.producer = Cause(Source.LIMIT, "unroll", site, output.producer.inputs)
