"""What a step does after its rows. Events that differ only in their operands share their code."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from jax import lax

from peval.core.evaluator import Evaluator
from peval.core.primitives import params_key
from peval.core.values import Cause, Compute, Source, Unknown, Value
from peval.ir.classical_code import index
from peval.ir.interpreter import select
from peval.ir.nodes import Call, Gate, Instruction, Measure
from peval.ir.walk import outputs


class Event(NamedTuple):
    action: Hashable
    """Equal for events that do the same to their operands."""
    operands: tuple[Value, ...]
    outputs: tuple[Unknown, ...]
    source: Instruction | Callable[..., Any]
    """The instruction, or else a JAX function of the operands."""

    def emit(
        self,
        evaluator: Evaluator,
        operands: Sequence[Value],
        lay_out: Callable[[Instruction], Sequence[Instruction]],
    ) -> Sequence[Value]:
        """Do the same to other operands, and give the results."""
        if callable(self.source):
            return [evaluator.trace(self.source, *operands)]
        made = self.source if self.source is self.action else _applied(self.source, operands)
        evaluator.code.extend(lay_out(made))
        return outputs(made)


def event_of(instruction: Instruction) -> Event:
    """A loop or a branch is an action of its own, with no operands."""
    action: Hashable
    match instruction:
        case Compute(primitive, params, inputs) if type(instruction) is Compute:
            return Event((primitive, params_key(params)), inputs, instruction.outputs, instruction)
        case Gate(kind):
            action = kind
        case Call(body):
            action = body
        case Measure(_, _, reset, postselect, word, _, plane):
            action = reset, postselect, word, plane
        case _:
            return Event(instruction, (), outputs(instruction), instruction)
    operands = (*instruction.params, *map(_as_value, instruction.wires))
    return Event(action, operands, outputs(instruction), instruction)


def arm_number(selector: Value, output: Unknown) -> Event:
    """Gives the number of the arm that a selector picks, counted from 1."""
    return Event(_from_one, (selector,), (output,), _from_one)


def chosen(selector: Value, options: Sequence[Value], output: Unknown) -> Event:
    """Gives the result of the arm that ran."""
    return Event(select, (selector, *options), (output,), select)


def _from_one(selector: Any) -> Any:
    return lax.convert_element_type(selector, np.int64) + 1


def _as_value(wire: Any) -> Value:
    return wire if isinstance(wire, Unknown) else index(wire)


def _applied(instruction: Any, operands: Sequence[Value]) -> Instruction:
    # What is known of the instruction's own outputs does not hold for the other events.
    made = tuple(Unknown(old.aval, Cause(Source.MEASUREMENT)) for old in outputs(instruction))
    if type(instruction) is Compute:
        return replace(instruction, inputs=tuple(operands), outputs=made)
    count = len(instruction.params)
    applied = replace(instruction, params=tuple(operands[:count]), wires=tuple(operands[count:]))
    return replace(applied, outputs=made) if made else applied  # type: ignore[no-any-return]
