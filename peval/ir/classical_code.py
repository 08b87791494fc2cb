"""The classical part of some code, and the index arithmetic of loops."""

import operator
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from jax import lax
from jax.core import ShapedArray

from peval.core.errors import Site
from peval.core.evaluator import Evaluator
from peval.core.intervals import bounds
from peval.core.limits import Limits
from peval.core.provenance import causes
from peval.core.values import Cause, Compute, Known, Source, Unknown, Value
from peval.ir.nodes import Block, Branch, Instruction, Loop, While, Wrapped
from peval.ir.walk import map_blocks, prune

INDEX = ShapedArray((), np.int64, weak_type=True)


def index(number: int) -> Known:
    """A constant of the type that loops count in."""
    return Known(np.array(number, np.int64), weak=True)


def classical_code(code: Sequence[Instruction]) -> list[Instruction]:
    """The code without its quantum instructions, whose outputs are then undefined."""
    return [
        map_blocks(instruction, classical)
        for instruction in code
        if isinstance(instruction, Compute | Loop | While | Branch)
        or (isinstance(instruction, Wrapped) and not instruction.differentiates)
    ]


def classical(block: Block) -> Block:
    """The block with only the classical code that its results need."""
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


def loop_counter(start: Value, stop: Value, step: Value, site: Site | None = None) -> Unknown:
    """A new index for a loop with these limits."""
    limits = start, stop, step
    return Unknown(INDEX, Cause(Source.LOOP_INDEX, "", site, limits, index_domain(*limits)))


def trip_count(start: Any, stop: Any, step: Any) -> Any:
    """The length of `range(start, stop, step)`."""
    return lax.max(lax.div(stop - start + step - lax.sign(step), step), lax.full_like(step, 0))


def last_index(start: Any, stop: Any, step: Any) -> Any:
    """The last value of `range(start, stop, step)`, or `start - step` if it is empty."""
    return start + (trip_count(start, stop, step) - 1) * step


def counted_while(loop: While, evaluator: Evaluator | None = None) -> Loop | None:
    """A `for` loop with the same steps and no outputs, if a carry counts to a fixed end.

    The code of `loop.test` may define its `stop`, and so may code that `evaluator` is given.
    """
    (more,) = loop.test.results
    test = more.producer if isinstance(more, Unknown) else None
    if not isinstance(test, Compute) or test.primitive.name not in ("lt", "gt", "le", "ge"):
        return None
    (tested, end), rises = test.inputs, test.primitive.name.startswith("l")
    if tested not in loop.test.inputs:
        tested, end, rises = end, tested, not rises
    if tested not in loop.test.inputs or not set(loop.test.inputs).isdisjoint(causes([end])):
        return None
    place = loop.test.inputs.index(tested)
    counter, following = loop.block.inputs[place], loop.block.results[place]
    change = following.producer if isinstance(following, Unknown) else None
    if not isinstance(change, Compute) or change.primitive.name not in ("add", "sub"):
        return None
    before, amount = change.inputs
    if before is not counter or not isinstance(amount, Known) or counter.aval.dtype != np.int64:
        return None
    step = int(amount.value) * (1 if change.primitive.name == "add" else -1)
    if not step or (step > 0) != rises:
        return None
    if test.primitive.name.endswith("e"):
        end = (evaluator or Evaluator(Limits())).trace(operator.add, end, index(1 if rises else -1))

    def others(items: Sequence[Any]) -> tuple[Any, ...]:
        return (*items[:place], *items[place + 1 :])

    body = loop.block
    block = Block((counter, *others(body.inputs)), body.code, others(body.results))
    return Loop(loop.carries[place], end, index(step), others(loop.carries), block, (), loop.site)
