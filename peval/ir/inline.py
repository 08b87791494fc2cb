"""The inliner: it puts bodies in the place of their calls, and leaves loops rolled."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from peval.core.evaluator import Evaluator
from peval.core.limits import Limits
from peval.core.values import Value
from peval.ir.interpreter import Env, Interpreter, read
from peval.ir.nodes import Block, Body, Call, Instruction, Loop, While
from peval.ir.unrolling import Demand
from peval.ir.walk import calls


def inline(
    block: Block,
    keeps: Callable[[Call], bool],
    limits: Limits,
    *,
    in_bodies: bool = True,
    leaves: Callable[[Call], Sequence[Instruction]] = lambda call: (),
) -> Block:
    """The block with only the calls that `keeps` accepts.

    `in_bodies` does the same inside the bodies that stay. `leaves` gives code to put before the
    body of each call that goes.
    """
    found = calls(block.code)
    if not found or (not in_bodies and all(map(keeps, found))):
        return block
    return _Inliner(keeps, limits, in_bodies, leaves).nest(block, block.inputs, {})


def copier(limits: Limits) -> Interpreter:
    """An interpreter that substitutes and folds, and keeps every call and every loop."""
    return _Inliner(lambda call: True, limits, False, lambda call: ())


class _Inliner(Interpreter):
    def __init__(
        self,
        keeps: Callable[[Call], bool],
        limits: Limits,
        in_bodies: bool,
        leaves: Callable[[Call], Sequence[Instruction]],
    ) -> None:
        super().__init__(Evaluator(limits), Demand(limits))
        self._keeps = keeps
        self._in_bodies = in_bodies
        self._leaves = leaves
        self._functions: dict[Body, Body] = {}

    def call(self, call: Call) -> None:
        if self._keeps(call):
            self.emit(replace(call, body=self._function(call.body)) if self._in_bodies else call)
        else:
            self.evaluator.code.extend(self._leaves(call))
            self.inline(call)

    def _function(self, body: Body) -> Body:
        if body not in self._functions:
            code = body.code
            if not all(self._stays(call) for call in calls(code)):
                outer, self.origin = self.origin, None
                with self.evaluator.scope(closed=True):
                    code = self.nest(Block((), code), (), {}).code
                self.origin = outer
            self._functions[body] = body if code is body.code else replace(body, code=code)
        return self._functions[body]

    def _stays(self, call: Call) -> bool:
        return self._keeps(call) and self._function(call.body) is call.body

    # Specialisation has already got all that it can from running loops at compile time.

    def loop(self, loop: Loop, env: Env, wanted: bool = True) -> Sequence[Value]:
        limits = read(env, [loop.start, loop.stop, loop.step])
        return self._roll(loop, limits, read(env, loop.carries), env)

    def _trip_count(self, loop: While, carries: Sequence[Value], env: Env) -> None:
        return None
