"""Make compiled code stop where two wires of a gate turn out to be the same at run time.

Catalyst's runtime checks this itself, but not for the gates that take any number of wires.
"""

from dataclasses import replace
from itertools import combinations
from numbers import Integral
from typing import Any

import jax.numpy as jnp
import numpy as np

from peval.core.evaluator import Evaluator
from peval.core.intervals import bounds
from peval.core.limits import Limits
from peval.core.values import Unknown
from peval.ir.classical_code import index
from peval.ir.nodes import Block, Gate, Instruction, Measure, Module, Wire
from peval.ir.walk import is_allocated, map_blocks, nested, prune
from peval.passes import PassContext

_UNCHECKED = frozenset({"MultiRZ", "PauliRot", "PCPhase", "QubitUnitary"})
_MOST_COMPARED = 8
"""Up to this many wires, intervals are asked whether the check can be left out."""


def run(module: Module, context: PassContext) -> Module:
    if not any(map(_may_repeat_wire, nested(module.main.code))):
        return module
    return replace(module, main=_guarded(module.main, context.options.limits))


def _may_repeat_wire(instruction: Instruction) -> bool:
    if type(instruction) is not Measure and not (
        type(instruction) is Gate and instruction.kind.base in _UNCHECKED
    ):
        return False
    return len(instruction.wires) > 1 and any(map(_is_index, instruction.wires))


def _guarded(block: Block, limits: Limits) -> Block:
    """The block, without its bodies, with a repeated wire turned into one that no device has."""
    evaluator = Evaluator(limits)
    with evaluator.scope(closed=True) as code:
        for instruction in block.code:
            if _may_repeat_wire(instruction):
                instruction = _checked(evaluator, instruction)
            code.append(map_blocks(instruction, lambda inner: _guarded(inner, limits)))
    return replace(block, code=prune(code, block.results))


def _is_index(wire: Wire) -> bool:
    return isinstance(wire, Unknown) and not is_allocated(wire)


def _checked(evaluator: Evaluator, instruction: Any) -> Any:
    wires = list(instruction.wires)
    acted_on = wires[: instruction.kind.num_wires] if type(instruction) is Gate else wires
    place = next((k for k, wire in enumerate(acted_on) if _is_index(wire)), None)
    numbers = [
        wire if _is_index(wire) else index(wire)
        for wire in acted_on
        if _is_index(wire) or isinstance(wire, Integral)
    ]
    if place is None or len(numbers) < 2:
        return instruction
    if len(numbers) <= _MOST_COMPARED and all(
        bounds(evaluator.trace(jnp.equal, *pair)) == range(1) for pair in combinations(numbers, 2)
    ):
        return instruction
    wires[place] = evaluator.trace(_unless_repeated, wires[place], *numbers)
    return replace(instruction, wires=tuple(wires))


def _unless_repeated(wire: Any, *wires: Any) -> Any:
    vector = jnp.array(wires, int)
    is_distinct = (vector[:, None] == vector).sum() == len(wires)
    return jnp.where(is_distinct, jnp.asarray(wire, int), np.iinfo(np.int64).max)
