"""Project each wire onto 0 before it is released, where an approximation may have left it off 0.

Lightning refuses to release a wire that is entangled, even slightly. What is cut off here is part
of the declared error.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from peval.core.values import Cause, Source, Unknown
from peval.ir.classical_code import INDEX
from peval.ir.nodes import (
    Allocate,
    Block,
    Call,
    Instruction,
    Measure,
    Module,
    Origin,
    Release,
    Wire,
)
from peval.ir.walk import census, rewrite_blocks
from peval.passes import PassContext
from peval.synthesis.runs import most_runs

_UNNOTICED = 1e-4
"""An amplitude that passes Lightning's check."""
_START_AT_ZERO = ("zero", "any")
"""Catalyst gives a new wire, even where any would do."""


def run(module: Module, context: PassContext) -> Module:
    others = census(module).others
    decisions = (step.body.decision for step in others if type(step) is Call)
    if not (Allocate in map(type, others) and any(d and d.error for d in decisions)):
        return module
    has_floats = any(np.issubdtype(v.aval.dtype, np.inexact) for v in module.main.inputs)
    if has_floats and context.options.epsilon is None:
        return module  # A measurement would make it impossible to differentiate.
    return rewrite_blocks(module, lambda block: replace(block, code=list(_cleared(block.code))))


def _cleared(code: Sequence[Instruction]) -> Iterator[Instruction]:
    allocated_at: dict[Wire, int] = {}
    is_reset: dict[Wire, bool] = {}
    for position, step in enumerate(code):
        if type(step) is Allocate and step.state in _START_AT_ZERO and step.restored:
            allocated_at.update(dict.fromkeys(step.outputs, position))
        elif type(step) is Release:
            wires = [w for w in step.wires if w in allocated_at and not is_reset.get(w)]
            since = min(map(allocated_at.__getitem__, wires), default=position)
            if _error_of(code[since:position]) > _UNNOTICED:
                for wire in wires:
                    outcome = Unknown(INDEX, Cause(Source.MEASUREMENT))
                    yield Measure((wire,), (outcome,), False, 0, origin=Origin("Deallocate", None))
        is_reset.update(dict.fromkeys(getattr(step, "wires", ()), False))
        is_reset.update(dict.fromkeys(_reset_by(step), True))
        yield step


def _error_of(code: Sequence[Instruction]) -> float:
    return most_runs(Module("lifetime", Block((), code)), lambda step: False).get("error", 0.0)


def _reset_by(step: Instruction) -> Sequence[Wire]:
    """The wire of a measurement that resets it, or that of an AND which one uncomputes."""
    if type(step) is Measure and step.reset:
        return step.wires
    if (
        type(step) is not Call
        or not step.body.decision
        or step.body.decision.kind.base != "TemporaryAND"
    ):
        return ()
    given = dict(zip(step.body.wires, step.wires, strict=True))
    return [given.get(wire, wire) for inner in step.body.code for wire in _reset_by(inner)]  # type: ignore[call-overload]
