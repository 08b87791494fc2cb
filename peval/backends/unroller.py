"""Following one run of a program at known arguments, for the backends that have no loops."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

from peval.core.errors import Code, PevalError, Site
from peval.core.folding import fold_with_xla
from peval.core.intervals import size
from peval.core.values import Compute, Known, Value
from peval.ir.classical_code import index, known_range
from peval.ir.interpreter import Env, Interpreter, read
from peval.ir.nodes import Block, Call, Fanout, Instruction, Loop, While


class CallbackInterpreter(Interpreter):
    """Interprets one run, and so calls pure callbacks on known inputs, as specialising must not."""

    def _evaluate(self, instruction: Instruction, block: Block, env: Env) -> Sequence[Value]:
        if isinstance(instruction, Compute) and instruction.primitive.name == "pure_callback":
            inputs = read(env, instruction.inputs)
            if all(isinstance(value, Known) for value in inputs):
                arrays = [value.value for value in inputs]
                results = fold_with_xla(instruction.primitive, instruction.params, arrays)
                return [Known.of(result) for result in results]
        return super()._evaluate(instruction, block, env)


class Unroller(CallbackInterpreter, ABC):
    """Runs every step of each loop and the body of each call, within a limit on their number."""

    _steps = 0

    @abstractmethod
    def check_size(self, steps: int, site: Site | None) -> None:
        """Raise if this many operators and loop steps are too many."""

    @abstractmethod
    def unknown_length(self, limits: Sequence[Value], site: Site | None) -> PevalError:
        """The error for a loop whose limits, or whose test, only the run decides."""

    def count(self, steps: int, site: Site | None) -> None:
        self._steps += steps
        self.check_size(self._steps, site)

    def call(self, call: Call) -> None:
        self.inline(call)

    def fanout(self, fanout: Fanout, env: Env) -> None:
        self.write_out(fanout, env)

    def loop(self, loop: Loop, env: Env, wanted: bool = True) -> Sequence[Value]:
        start, stop, stride = read(env, [loop.start, loop.stop, loop.step])
        if isinstance(stride, Known) and not stride.value:
            raise PevalError(Code.BAD_ARGUMENT, "A loop's step is 0.", "Use another.", loop.site)
        steps = known_range(start, stop, stride)
        if steps is None:
            raise self.unknown_length([start, stop, stride], loop.site)
        self.count(size(steps), loop.site)
        carries = read(env, loop.carries)
        for step in steps:
            carries = self.run(loop.block, (index(step), *carries), env)
        return carries

    def while_loop(self, loop: While, env: Env, wanted: bool = True) -> Sequence[Value]:
        carries = read(env, loop.carries)
        while True:
            (more,) = self.run(loop.test, carries, env)
            if not isinstance(more, Known):
                raise self.unknown_length([more], loop.site)
            if not more.value:
                return carries
            self.count(10, loop.site)  # Its length is not known ahead, so give up sooner.
            carries = self.run(loop.block, carries, env)
