"""Which of a circuit's outputs are registers of bits, and which outcomes go straight into them."""

from collections.abc import Iterator, Sequence

from peval.backends.qasm.circuit import Circuit, Output
from peval.backends.qasm.flatten import KEEP_ROLLED, not_flat, outcome_behind
from peval.core.choices.one_of import is_bit
from peval.core.values import Known, Unknown, Value
from peval.ir.nodes import Block, Branch, Loop, While
from peval.ir.walk import nested


def is_zero(value: Value) -> bool:
    """Whether it is the 0 of a bit that nothing was measured into."""
    return isinstance(value, Known) and value.value.dtype.kind in "biu" and not value.value


def measured_bits(circuit: Circuit) -> Iterator[tuple[Output, Sequence[Unknown | None]]]:
    """For a flat circuit, the outcome that goes into each bit of each output, if any does."""
    for output, values in circuit.results():
        outcomes = [outcome_behind(value) for value in values]
        others = [v for v, o in zip(values, outcomes, strict=True) if o is None and not is_zero(v)]
        if not others:
            yield output, outcomes
        elif not all(isinstance(value, Known) for value in values):
            what = f"the output {output.name!r}, which is computed and not only measured"
            raise not_flat(what, KEEP_ROLLED, None)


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
