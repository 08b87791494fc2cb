"""Give a measurement of all wires the list of them. Catalyst needs it once wires are allocated."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from peval.ir.nodes import Allocate, Block, Instruction, Kernel, Module, Readout
from peval.ir.walk import census, map_blocks, reachable
from peval.passes import PassContext


def run(module: Module, context: PassContext) -> Module:
    if not any(type(instruction) is Allocate for instruction in census(module).others):
        return module
    labels = context.host.labels if context.host else None
    return replace(module, main=_with_listed_wires(module.main, labels))


def _with_listed_wires(block: Block, labels: Sequence[Any] | None) -> Block:
    allocates = labels and any(type(i) is Allocate for i in reachable(block.code))

    def named(instruction: Instruction) -> Instruction:
        if isinstance(instruction, Readout) and allocates and labels:
            statistic = instruction.statistic
            if not (instruction.wires or statistic.outcomes or statistic.name == "state"):
                return replace(instruction, wires=tuple(labels))
        inner = instruction.labels if isinstance(instruction, Kernel) else None
        return map_blocks(instruction, lambda block: _with_listed_wires(block, inner))

    return replace(block, code=list(map(named, block.code)))
