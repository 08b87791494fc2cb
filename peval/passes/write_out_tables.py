"""Work out the tables that rolled arithmetic looks up, and replace each fan-out by its gates.

The loops that index a table are unrolled. Catalyst cannot index allocated wires at run time.
"""

from collections.abc import Sequence
from dataclasses import replace

from peval.core.errors import Code, PevalError
from peval.core.evaluator import Evaluator
from peval.core.limits import Limits
from peval.core.values import Known, Value
from peval.ir.classical_code import index, known_range
from peval.ir.interpreter import Env, Interpreter
from peval.ir.nodes import Block, Fanout, Instruction, Loop, Module
from peval.ir.unrolling import Demand
from peval.ir.walk import blocks, census, nested, rewrite_blocks
from peval.passes import PassContext
from peval.passes.lay_out import MOST_INSTRUCTIONS


def run(module: Module, context: PassContext) -> Module:
    if not any(type(instruction) is Fanout for instruction in census(module).others):
        return module
    return rewrite_blocks(module, _Writer(context.options.limits).rewrite)


class _Writer(Interpreter):
    """It is given inner blocks first, so a fan-out is written out where its indices are bound."""

    def __init__(self, limits: Limits) -> None:
        super().__init__(Evaluator(limits), Demand(limits))

    def rewrite(self, block: Block) -> Block:
        ready = {instruction for instruction in block.code if _is_ready(instruction)}
        if (size := sum(map(_size, ready))) > MOST_INSTRUCTIONS:
            raise PevalError(
                Code.LIMIT,
                f"With its tables written out, the arithmetic would have about {size:,} "
                f"instructions, and the most is {MOST_INSTRUCTIONS:,}.",
                fix="Use resources() at this size, and compile a smaller one.",
            )
        with self.evaluator.scope(closed=True) as code:
            for instruction in block.code:
                if instruction in ready:
                    self.run(Block((), [instruction]), (), {})
                else:
                    code.append(instruction)
        return replace(block, code=code)

    def fanout(self, fanout: Fanout, env: Env) -> None:
        self.write_out(fanout, env)

    def loop(self, loop: Loop, env: Env, wanted: bool = True) -> Sequence[Value]:
        for step in _steps(loop):
            self.run(loop.block, (index(step),), env)
        return ()


def _is_ready(instruction: Instruction) -> bool:
    """Whether it is a fan-out with known indices, or the outermost loop that indexes one."""
    if type(instruction) is Fanout:
        return all(type(param) is Known for param in instruction.params)
    if type(instruction) is not Loop:
        return False
    inside = list(nested([instruction]))
    wanted = {p for i in inside if type(i) is Fanout for p in i.params if type(p) is not Known}
    return bool(wanted) and wanted <= {i.block.inputs[0] for i in inside if type(i) is Loop}


def _steps(loop: Loop) -> range:
    steps = known_range(loop.start, loop.stop, loop.step)
    assert steps is not None
    return steps


def _size(instruction: Instruction) -> int:
    inner = sum(_size(step) for block in blocks(instruction) for step in block.code)
    if type(instruction) is Fanout:
        return inner * instruction.most_runs // 2
    return inner * len(_steps(instruction)) if type(instruction) is Loop else 1
