"""Running the quantum instructions of a block in reverse order, for its adjoint."""

import operator
from collections.abc import Sequence
from dataclasses import replace

from peval.core.errors import Code, PevalError
from peval.core.values import Cause, Known, Source, Unknown, Value
from peval.ir.classical_code import (
    INDEX,
    classical,
    classical_code,
    index,
    index_domain,
    last_index,
)
from peval.ir.interpreter import Env, Interpreter, read
from peval.ir.nodes import (
    Allocate,
    Block,
    Branch,
    Call,
    Fanout,
    Gate,
    Instruction,
    Loop,
    Release,
    While,
)
from peval.ir.walk import nested, prune


class Reverser(Interpreter):
    """Emits gates last first, without inverting them. Classical code still runs forwards."""

    def reverse(self, code: Sequence[Instruction], env: Env) -> None:
        self.run(Block((), classical_code(code)), (), env)
        allocations = {i.outputs[0]: i for i in code if isinstance(i, Allocate)}
        for instruction in reversed(code):
            match instruction:
                case Gate() | Call():
                    self.run(Block((), [instruction]), (), env)
                case Fanout():
                    self.run(Block((), [self._with_block_reversed(instruction)]), (), env)
                case Release() if instruction.wires[0] in allocations:
                    allocation = allocations[instruction.wires[0]]
                    if allocation.restored and allocation.outputs == instruction.wires:
                        self.run(Block((), [allocation]), (), env)
                case Allocate() if instruction.outputs[0] in env:
                    self.emit(Release(read(env, instruction.outputs)))
                case Allocate() | Release():
                    raise unrestored_wires()
                case Branch() if _is_quantum(instruction):
                    self._branch(instruction, env)
                case Loop() if _is_quantum(instruction):
                    self._loop(instruction, env)
                case While() if _is_quantum(instruction):
                    self._loop(self._counted(instruction, env), env)

    def _with_block_reversed(self, fanout: Fanout) -> Fanout:
        """Its CNOTs commute, so they keep their order."""
        with self.evaluator.scope() as code:
            self.reverse(fanout.block.code, {})
        return replace(fanout, block=replace(fanout.block, code=code))

    def _branch(self, branch: Branch, env: Env) -> None:
        arms = []
        for arm in branch.arms:
            with self.evaluator.scope() as code:
                self.reverse(arm.code, dict(env))
            arms.append(Block((), prune(code)))
        (selector,) = read(env, [branch.selector])
        self.emit(Branch(selector, tuple(arms), site=branch.site))

    def _loop(self, loop: Loop, env: Env) -> None:
        start, stop, step = read(env, [loop.start, loop.stop, loop.step])
        trace = self.evaluator.trace
        if isinstance(step, Known) and abs(step.value) == 1:
            last = trace(operator.sub, stop, step)
        else:
            last = trace(last_index, start, stop, step)
        limits = (last, trace(operator.sub, start, step), trace(operator.neg, step))
        cause = Cause(Source.LOOP_INDEX, "", loop.site, limits, index_domain(start, stop, step))
        counter = Unknown(INDEX, cause)
        inner = dict(env)
        with self.evaluator.scope() as code:
            carries: Sequence[Value] = ()
            if loop.carries:
                # Each step finds its carries by running the earlier steps' classical part again.
                earlier = replace(loop, stop=counter, block=classical(loop.block))
                carries = self.loop(earlier, inner)
            inner.update(zip(loop.block.inputs, (counter, *carries), strict=True))
            self.reverse(loop.block.code, inner)
        self.emit(Loop(*limits, (), Block((counter,), prune(code)), (), loop.site))

    def _counted(self, loop: While, env: Env) -> Loop:
        """The same loop, with its number of steps worked out first."""
        count, tested, total = (Unknown(INDEX, Cause(Source.LOOP_CARRY)) for _ in range(3))
        with self.evaluator.scope() as increment:
            following = self.evaluator.trace(operator.add, count, index(1))
        body = classical(loop.block)
        counting = While(
            (*loop.carries, index(0)),
            replace(loop.test, inputs=(*loop.test.inputs, tested)),
            Block((*body.inputs, count), [*body.code, *increment], (*body.results, following)),
            (*loop.outputs, total),
            loop.site,
        )
        steps = self.while_loop(counting, dict(env))[-1]
        block = replace(loop.block, inputs=(count, *loop.block.inputs))
        return Loop(index(0), steps, index(1), loop.carries, block, (), loop.site)


def unrestored_wires() -> PevalError:
    """The error for the adjoint of code that leaves an allocated wire dirty or unreleased."""
    return PevalError(
        Code.NOT_UNITARY,
        "Code that does not restore and release its allocated wires has no adjoint.",
        fix="Allocate them in a `with qml.allocate(n, restored=True)` block.",
    )


def _is_quantum(instruction: Instruction) -> bool:
    return any(isinstance(inner, Gate | Call | Allocate) for inner in nested([instruction]))
