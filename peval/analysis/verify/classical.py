"""Runs the classical part of a residual program with JAX, independently of peval's evaluator."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from peval.core.values import Compute, Known, Unknown, Value
from peval.ir.nodes import Block, Branch, Instruction, Kernel, Loop, While
from peval.ir.walk import free_variables, outputs
from peval.simulation.meanings.steps import NotSimulated

_MOST_STEPS = 200_000

RunKernel = Callable[[Block, Sequence[Known]], Sequence[Any]]
"""Gets a block that holds one kernel, and the block's arguments. Gives the kernel's results."""


class ClassicalInterpreter:
    """Runs blocks on concrete values, and hands each kernel to `run_kernel`."""

    def __init__(self, run_kernel: RunKernel) -> None:
        self._run_kernel = run_kernel
        self._values: dict[Unknown, Any] = {}
        self._steps = 0

    def run(self, block: Block, arguments: Sequence[Any]) -> list[Any]:
        self._values.update(zip(block.inputs, arguments, strict=True))
        self._steps += 1 + len(block.code)
        if self._steps > _MOST_STEPS:
            raise NotSimulated(f"its classical part takes more than {_MOST_STEPS:,} steps")
        for instruction in block.code:
            self._values.update(zip(outputs(instruction), self._step(instruction), strict=True))
        return self._read(block.results)

    def _read(self, values: Sequence[Value]) -> list[Any]:
        return [v.value if isinstance(v, Known) else self._values[v] for v in values]

    def _step(self, instruction: Instruction) -> Sequence[Any]:
        match instruction:
            case Compute(primitive, params, inputs):
                functions, keywords = primitive.get_bind_params(dict(params))
                result = primitive.bind(*functions, *self._read(inputs), **keywords)
                return result if primitive.multiple_results else [result]
            case Loop(start, stop, step, first, block):
                carries = self._read(first)
                for position in range(*map(int, self._read([start, stop, step]))):
                    carries = self.run(block, [np.int64(position), *carries])
                return carries
            case While(first, test, block):
                carries = self._read(first)
                while self.run(test, carries)[0]:
                    carries = self.run(block, carries)
                return carries
            case Branch(selector, arms):
                return self.run(arms[int(self._read([selector])[0])], ())
            case Kernel():
                free = free_variables(Block((), [instruction]))
                known = [Known(np.asarray(self._values[v]), v.aval.weak_type) for v in free]
                return self._run_kernel(Block(tuple(free), [instruction]), known)
            case _:
                raise NotSimulated("it takes a derivative")
