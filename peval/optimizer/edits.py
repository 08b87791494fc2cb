"""Edits that give back the same object if nothing changes, so that caches of it still serve."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from operator import is_
from typing import TypeAlias

from peval.core.values import Value
from peval.ir.classical_code import index
from peval.ir.nodes import Block, Fanout, Instruction, Loop
from peval.ir.walk import blocks, map_blocks

Code: TypeAlias = Sequence[Instruction]
Rewrite: TypeAlias = Callable[[Code], Code]


def edited(code: Code, changes: Mapping[int, Code]) -> Code:
    """The code with other code in the place of the instructions at some positions."""
    if not changes:
        return code
    return [new for position, step in enumerate(code) for new in changes.get(position, (step,))]


def handed_on(loop: Loop, carries: Sequence[Value]) -> Code:
    """What is left of a loop that has run: one of no steps, which makes these its outputs."""
    block = Block(loop.block.inputs, [], loop.block.inputs[1:])
    left = replace(loop, start=index(0), stop=index(0), carries=tuple(carries), block=block)
    return [left] if loop.outputs else []


def with_code(block: Block, code: Code) -> Block:
    is_same = len(code) == len(block.code) and all(map(is_, code, block.code))
    return block if is_same else replace(block, code=code)


def with_blocks(step: Instruction, change: Callable[[Block], Block]) -> Instruction:
    """As `map_blocks`. The block of a `Fanout` is one CNOT, and is left alone."""
    old = () if type(step) is Fanout else blocks(step)
    new = list(map(change, old))
    if all(map(is_, old, new)):
        return step
    changed = iter(new)
    return map_blocks(step, lambda _: next(changed))
