"""The classical part of some code, and the index arithmetic of loops."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from jax import lax
from jax.core import ShapedArray

from peval.core.intervals import bounds
from peval.core.values import Compute, Known, Value
from peval.ir.nodes import Block, Branch, Instruction, Loop, While, Wrapped
from peval.ir.walk import map_blocks, prune

INDEX = ShapedArray((), np.int64, weak_type=True)


def index(number: int) -> Known:
    return Known(np.array(number, np.int64), weak=True)


def classical_code(code: Sequence[Instruction]) -> list[Instruction]:
    """The code without its quantum instructions. What they defined is left undefined."""
    return [
        map_blocks(instruction, classical)
        for instruction in code
        if isinstance(instruction, Compute | Loop | While | Branch)
        or (isinstance(instruction, Wrapped) and not instruction.differentiates)
    ]


def classical(block: Block) -> Block:
    return replace(block, code=prune(classical_code(block.code), block.results))


def known_range(*limits: Value) -> range | None:
    """The steps of a loop whose start, stop and step are all known."""
    numbers = [int(limit.value) for limit in limits if isinstance(limit, Known)]
    return range(*numbers) if len(numbers) == len(limits) else None


def index_domain(start: Value, stop: Value, step: Value) -> range | None:
    """A range that holds every value of a loop's index."""
    if (steps := known_range(start, stop, step)) is not None:
        return (steps if steps.step > 0 else steps[::-1]) or None
    if not isinstance(step, Known):
        return None
    every = range(-(2**63), 2**63 - 1)
    starts, stops = bounds(start) or every, bounds(stop) or every
    if step.value > 0:
        return range(starts[0], stops[-1]) or None
    return range(stops[0] + 1, starts[-1] + 1) or None


def last_index(start: Any, stop: Any, step: Any) -> Any:
    """The last value of `range(start, stop, step)`, or `start - step` if it is empty."""
    count = lax.max(lax.div(stop - start + step - lax.sign(step), step), lax.full_like(step, 0))
    return start + (count - 1) * step
