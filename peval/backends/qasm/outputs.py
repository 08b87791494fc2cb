"""Which of a circuit's outputs are registers of bits, and which outcomes go straight into them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from peval.backends.qasm.circuit import Circuit, Output
from peval.backends.qasm.flatten import KEEP_ROLLED, not_flat, outcome_behind
from peval.core.choices.batch_evaluation import evaluate
from peval.core.choices.one_of import is_bit
from peval.core.primitives import MOVES, only_moves
from peval.core.provenance import causes, definitions, history
from peval.core.values import Cause, Compute, Known, Source, Unknown, Value
from peval.ir.nodes import Block, Branch, Loop, While
from peval.ir.walk import nested


def is_zero(value: Value) -> bool:
    """Whether it is the 0 of a bit that nothing was measured into."""
    return isinstance(value, Known) and value.value.dtype.kind in "biu" and not value.value


def with_measured_outputs_only(circuit: Circuit) -> Circuit:
    """For a flat circuit: without the outputs that no outcome decides, unless they are all 0."""
    kept, remarks = [], list(circuit.remarks)
    for output, values in circuit.results():
        if any(map(_is_outcome, causes(values))) or all(map(is_zero, values)):
            kept.append((output, values))
        else:
            remarks.append(f"The output {output.name!r} is left out, as it is not measured.")
    return replace(circuit.with_outputs(kept), remarks=tuple(remarks))


def measured_bits(circuit: Circuit) -> Iterator[tuple[Output, Sequence[Unknown | None]]]:
    """For a flat circuit, the outcome that goes into each bit of each output, if any does."""
    for output, values in circuit.results():
        outcomes = outcomes_behind(values)
        if not all(outcome or is_zero(v) for v, outcome in zip(values, outcomes, strict=True)):
            what = f"the output {output.name!r}, which is computed and not only measured"
            raise not_flat(what, KEEP_ROLLED, None)
        yield output, outcomes


def outcomes_behind(values: Sequence[Value]) -> list[Unknown | None]:
    """The outcome that each scalar always equals, if any, also by way of an array of them."""
    found = list(map(outcome_behind, values))
    others = [value for value, outcome in zip(values, found, strict=True) if outcome is None]
    roots = causes(others)
    steps = definitions(history(others, lambda variable: isinstance(variable.producer, Compute)))
    if not (roots and all(map(_is_outcome, roots)) and all(map(_only_copies, steps))):
        return found
    # Each is a copy of one outcome or of a constant, so one run for each outcome tells which.
    runs = np.eye(len(roots), len(roots) + 1, dtype=np.int64)
    columns = evaluate(others, dict(zip(roots, runs, strict=True)))
    copied = {
        value: roots[int(column.argmax())]
        for value, column in zip(others, columns, strict=True)
        if column.any() and not column[-1]
    }
    return [outcome or copied.get(value) for value, outcome in zip(values, found, strict=True)]


def _is_outcome(variable: Unknown) -> bool:
    return isinstance(variable.producer, Cause) and variable.producer.source is Source.MEASUREMENT


def _only_copies(step: Compute) -> bool:
    if not only_moves(step.primitive, step.params):
        return step.primitive.name == "convert_element_type"
    moved = range(len(step.inputs))[MOVES[step.primitive]]
    return all(isinstance(value, Known) for i, value in enumerate(step.inputs) if i not in moved)


class BitFinder:
    """Finds the values that are always 0 or 1, through branches and loops."""

    def __init__(self, block: Block) -> None:
        self._sources: dict[Value, list[Value]] = {}
        for step in nested(block.code):
            if type(step) is Branch:
                for i, output in enumerate(step.outputs):
                    self._sources[output] = [arm.results[i] for arm in step.arms]
            elif isinstance(step, Loop | While):
                carries = step.block.inputs[isinstance(step, Loop) :]
                for i, (carry, output) in enumerate(zip(carries, step.outputs, strict=True)):
                    sources = [step.carries[i], step.block.results[i]]
                    self._sources[carry] = self._sources[output] = sources

    def is_bit(self, value: Value) -> bool:
        seen, pending = {value}, [value]
        while pending:
            current = pending.pop()
            if current.aval.dtype.kind not in "biu":
                return False
            if current in self._sources:
                fresh = [source for source in self._sources[current] if source not in seen]
                seen.update(fresh)
                pending += fresh
            elif not (outcome_behind(current) or is_bit(current)):
                return False
        return True
