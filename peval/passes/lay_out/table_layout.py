"""The table layout: choosing the stretches of code that become loops over tables."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from peval.core.evaluator import Evaluator
from peval.core.limits import Limits
from peval.core.values import Value
from peval.ir.classical_code import index
from peval.ir.inline import inline
from peval.ir.nodes import Block, Body, Branch, Call, Gate, Instruction, Loop, Measure, Readout
from peval.ir.walk import free_variables, has_effect, map_blocks, nested, prune, takes_allocated
from peval.operators.set_state import sets_state
from peval.passes.lay_out.step_loop import StepLoop
from peval.passes.lay_out.steps import passages
from peval.passes.lay_out.table_loop import Table, origin_of
from peval.passes.lay_out.table_rows import Encoder

_TABLE_COST = 24
_OPCODE_COST = 3
"""What a table and each of its opcodes take to compile, counted in flat gates."""
_FEWEST_CUTS = 8
"""With fewer measurements and branches, a table between each two compiles as fast as steps do."""


class Tabulator:
    """Rewrites blocks so that each long stretch of gates and calls is a loop over a table."""

    def __init__(
        self,
        code: Sequence[Instruction],
        functions: Collection[Body],
        limits: Limits,
        *,
        has_steps: bool,
    ) -> None:
        """`functions` are the bodies that may stay functions where no table holds them.

        With `has_steps`, measurements and branches may be steps of a loop as well.
        """
        self._has_steps = has_steps
        self._encoder = Encoder(code)
        self._functions = {body for body in functions if body not in self._encoder.lengths}
        self._limits = limits
        self._evaluator = Evaluator(limits)
        self._laid_out: dict[Body, Body] = {}
        self._sizes: dict[Body, int] = {}
        self.kept = {*self._functions, *self._encoder.lengths, *self._encoder.whole}
        """The bodies that are not inlined at each call."""

    def block(self, block: Block) -> Block:
        def keeps(call: Call) -> bool:
            return call.body in self.kept and not takes_allocated(call)

        return self._rewrite(inline(block, keeps, self._limits, in_bodies=False))

    def _rewrite(self, block: Block) -> Block:
        stretch: list[Instruction] = []
        ends: dict[StepLoop, int] = {}
        with self._evaluator.scope(closed=True) as code:
            for instruction in self._with_step_loops(block.code):
                if isinstance(instruction, StepLoop):
                    self._stretch(stretch)
                    stretch = []
                    instruction.emit(self._evaluator, self._encoder, self._alone)
                    ends[instruction] = len(code)
                elif not has_effect(instruction):
                    code.append(instruction)  # Arithmetic moves ahead of the gates around it.
                elif _can_be_row(instruction):
                    stretch.append(instruction)
                else:
                    self._stretch(stretch)
                    stretch = []
                    if isinstance(instruction, Readout):
                        for loop in ends:
                            instruction = loop.readout(instruction)
                    code += self._alone(instruction)
            self._stretch(stretch)
        # Only now is it known which outcomes the code after each loop reads.
        missing = free_variables(replace(block, code=code)) if ends else []
        for loop, end in reversed(ends.items()):
            code[end:end] = loop.definitions(missing)
        return replace(block, code=prune(code, block.results))

    def _with_step_loops(self, code: Sequence[Instruction]) -> Iterator[Instruction | StepLoop]:
        """The code, with one loop for each passage that many measurements or branches would cut."""
        if not self._has_steps or _cuts(code) < _FEWEST_CUTS:
            yield from code
            return
        for passage in passages(code, self._opened):
            cuts = _cuts(passage.code)
            loop = StepLoop(passage.steps) if passage.steps and cuts >= _FEWEST_CUTS else None
            if loop and len(loop.opcodes) < len(passage.steps) / 2:
                yield from (*passage.before, loop, *passage.after)
            else:
                yield from passage.code

    def _opened(self, call: Call) -> Sequence[Instruction] | None:
        """Short bodies that differ only in constants share their code once they are gates."""
        is_short = self._encoder.lengths.get(call.body, _TABLE_COST) < _TABLE_COST
        return self._inlined(call).code if is_short else None

    def _inlined(self, call: Call) -> Block:
        block, body = Block((), [call]), call.body
        return inline(block, lambda c: c.body is not body, self._limits, in_bodies=False)

    def _stretch(self, code: Sequence[Instruction]) -> None:
        if not self._table([code], index(0)):
            for instruction in code:
                self._evaluator.code.extend(self._alone(instruction))

    def _alone(self, instruction: Instruction) -> Sequence[Instruction]:
        """The code for one instruction, outside any table or as an opcode of one."""
        if type(instruction) is Gate:
            return [instruction]
        if type(instruction) is Call:
            return self._call(instruction)
        if type(instruction) is Branch and not instruction.outputs:
            arms = [arm.code for arm in instruction.arms]
            if all(type(step) in (Gate, Call) for arm in arms for step in arm):
                with self._evaluator.scope(closed=True) as code:
                    if self._table(arms, instruction.selector):
                        return code
        return [map_blocks(instruction, self._rewrite)]

    def _call(self, call: Call) -> Sequence[Instruction]:
        body = call.body
        if body not in self._functions:
            return self.block(self._inlined(call)).code
        if body not in self._laid_out:
            self._laid_out[body] = replace(body, code=self.block(body.as_block()).code)
        return [replace(call, body=self._laid_out[body])]

    def _table(self, runs: Sequence[Sequence[Instruction]], selector: Value) -> bool:
        """Emit a table, if that makes the code smaller."""
        rows = sum(self._size(step) for run in runs for step in run)
        if rows <= _TABLE_COST:
            return False
        table = Table(self._encoder, [self._encoder.pieces(run) for run in runs])
        arms = sum(_OPCODE_COST + self._size(opcode.action) for opcode in table.opcodes)
        if rows <= _TABLE_COST + arms:
            return False
        table.runner(self._evaluator, self._alone, origin_of(runs))(selector)
        return True

    def _size(self, item: object) -> int:
        """How many instructions a call or a body stands for in the code. Anything else is one."""
        body = item.body if type(item) is Call else item
        if type(body) is not Body or body in self._functions:
            return 1
        if body not in self._sizes:
            self._sizes[body] = sum(map(self._size, nested(body.code)))
        return self._sizes[body]


def _cuts(code: Sequence[Instruction]) -> int:
    return sum(type(step) in (Measure, Branch) and has_effect(step) for step in code)


def _can_be_row(instruction: Instruction) -> bool:
    is_control_flow = isinstance(instruction, Loop | Branch) and not instruction.outputs
    return is_control_flow or (type(instruction) in (Gate, Call) and not sets_state(instruction))
