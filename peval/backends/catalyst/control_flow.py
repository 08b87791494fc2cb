"""Rewrites any loop or branch into the normal form that backends need, with the same outputs."""

import operator
from dataclasses import replace
from typing import Any

import numpy as np
from jax import lax

from peval.core.evaluator import Evaluator
from peval.core.limits import Limits
from peval.core.values import Cause, Known, Source, Unknown, Value
from peval.ir.classical_code import INDEX, index, trip_count
from peval.ir.nodes import Block, Branch, Instruction, Loop


def is_normal(instruction: Loop | Branch) -> bool:
    """Whether a loop has a known positive step, or a branch has a bool selector and two arms."""
    if isinstance(instruction, Loop):
        return isinstance(instruction.step, Known) and bool(instruction.step.value > 0)
    return bool(instruction.selector.aval.dtype == bool) and len(instruction.arms) == 2


def normalised(instruction: Loop | Branch) -> list[Instruction]:
    """Code in normal form that defines the same outputs."""
    evaluator = Evaluator(Limits())
    if isinstance(instruction, Loop):
        _count_up(evaluator, instruction)
    else:
        _bisect(evaluator, instruction, 0, len(instruction.arms), instruction.outputs)
    return evaluator.code


def _count_up(evaluator: Evaluator, loop: Loop) -> None:
    count = evaluator.trace(trip_count, loop.start, loop.stop, loop.step)
    counter = Unknown(INDEX, Cause(Source.LOOP_INDEX))
    old, *carries = loop.block.inputs
    with evaluator.scope() as code:
        evaluator.trace(_index_at, loop.start, loop.step, counter)
    code[-1] = replace(code[-1], outputs=(old,))
    block = Block((counter, *carries), [*code, *loop.block.code], loop.block.results)
    evaluator.code.append(replace(loop, start=index(0), stop=count, step=index(1), block=block))


def _index_at(start: Any, step: Any, count: Any) -> Any:
    return lax.add(start, lax.mul(step, count))


def _bisect(
    evaluator: Evaluator, branch: Branch, first: int, end: int, outputs: tuple[Unknown, ...]
) -> None:
    """A tree of comparisons, so that neither nesting nor run time grows with the arms."""

    def arm(first: int, end: int) -> Block:
        if end - first == 1:
            return branch.arms[first]
        inner = tuple(Unknown(output.aval, output.producer) for output in outputs)
        with evaluator.scope() as code:
            _bisect(evaluator, branch, first, end, inner)
        return Block((), code, inner)

    middle = (first + end + 1) // 2
    threshold = Known(np.array(middle, branch.selector.aval.dtype))
    is_later: Value = evaluator.trace(operator.ge, branch.selector, threshold)
    arms = arm(first, middle), arm(min(middle, end - 1), end)
    evaluator.code.append(Branch(is_later, arms, outputs, branch.site))
