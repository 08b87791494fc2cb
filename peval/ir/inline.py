"""Putting bodies in the place of their calls, and measuring the code that this would give."""

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace

from peval.core.evaluator import Evaluator
from peval.core.intervals import size
from peval.core.limits import Limits
from peval.core.values import Cause, Source, Unknown, Value
from peval.ir.classical import known_range
from peval.ir.demand import Demand
from peval.ir.interpreter import Env, Interpreter, read
from peval.ir.nodes import Block, Body, Call, Gate, Instruction, Loop, While
from peval.ir.walk import blocks, bodies, nested


def is_allocated(wire: object) -> bool:
    producer = wire.producer if isinstance(wire, Unknown) else None
    return isinstance(producer, Cause) and producer.source is Source.ALLOCATION


def takes_allocated(call: Call) -> bool:
    return any(map(is_allocated, call.wires))


def calls(code: Sequence[Instruction]) -> list[Call]:
    return [instruction for instruction in nested(code) if type(instruction) is Call]


def repeated_bodies(code: Sequence[Instruction]) -> set[Body]:
    """The bodies that are called from more than one place."""
    everywhere = [code, *(body.code for body in bodies(code))]
    uses = Counter(call.body for part in everywhere for call in calls(part))
    return {body for body, count in uses.items() if count > 1}


def inlined_size(code: Sequence[Instruction], functions: Collection[Body] = ()) -> int:
    """How many instructions `inline` gives at most. Nothing is expanded to find out."""
    whole: dict[Body, int] = {}
    partly: dict[Body, int] = {}

    def measure(code: Sequence[Instruction]) -> tuple[int, int]:
        found = list(nested(code))
        made = [call for call in found if type(call) is Call]
        own = len(found) - len(made)
        inlined = own + sum(whole[call.body] for call in made)
        if not functions:
            return inlined, inlined
        return inlined, own + sum(map(remaining, made))

    def remaining(call: Call) -> int:
        if takes_allocated(call):
            return whole[call.body]
        return 1 if call.body in functions else partly[call.body]

    for body in bodies(code):
        whole[body], partly[body] = measure(body.code)
    return measure(code)[1] + sum(partly[body] for body in functions)


def fewest_steps(code: Sequence[Instruction]) -> int:
    """How many gates and loop steps the code runs at least. Nothing is expanded to find out."""
    of_body: dict[Body, int] = {}

    def steps(instruction: Instruction) -> int:
        match instruction:
            case Gate():
                return 1
            case Call(body):
                return of_body[body]
            case Loop(start, stop, step, _, block):
                return size(known_range(start, stop, step) or range(0)) * (1 + total(block.code))
        return min((total(block.code) for block in blocks(instruction)), default=0)

    def total(code: Sequence[Instruction]) -> int:
        return sum(map(steps, code))

    for body in bodies(code):
        of_body[body] = total(body.code)
    return total(code)


def inline(block: Block, keeps: Callable[[Call], bool], limits: Limits) -> Block:
    """The block with only the calls that `keeps` accepts, inside the bodies that stay too."""
    if not calls(block.code):
        return block
    return _Inliner(keeps, limits).nest(block, block.inputs, {})


def inline_outside_bodies(block: Block, keeps: Callable[[Call], bool], limits: Limits) -> Block:
    """As `inline`, but the bodies that stay are left as they are."""
    if all(map(keeps, calls(block.code))):
        return block
    return _Inliner(keeps, limits, is_deep=False).nest(block, block.inputs, {})


class _Inliner(Interpreter):
    def __init__(self, keeps: Callable[[Call], bool], limits: Limits, is_deep: bool = True) -> None:
        super().__init__(Evaluator(limits), Demand(limits))
        self._keeps = keeps
        self._is_deep = is_deep
        self._functions: dict[Body, Body] = {}

    def call(self, call: Call) -> None:
        if self._keeps(call):
            self.emit(replace(call, body=self._function(call.body)) if self._is_deep else call)
        else:
            self.run(call.body.as_block(), (*call.params, *call.wires), {})

    def _function(self, body: Body) -> Body:
        if body not in self._functions:
            code = body.code
            if not all(self._stays(call) for call in calls(code)):
                with self.evaluator.scope(closed=True):
                    code = self.nest(Block((), code), (), {}).code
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
