"""The wires that a gate leaves idle, which its rules may borrow in any state and must restore."""

from collections.abc import Collection, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

from peval.core.values import Cause, Source, Unknown
from peval.ir.nodes import Block, Gate, Instruction, Measure, Readout, Wire
from peval.ir.walk import is_allocated, nested, operands
from peval.ir.wire_aliasing import may_coincide


@dataclass(frozen=True)
class IdleWires:
    """The wires that some code has at hand. They are all different qubits."""

    wires: Sequence[Wire] = ()
    is_device: bool = False
    """Whether they are all the wires of a device, so that any code that runs on it has them."""

    @staticmethod
    def named_in(block: Block) -> "IdleWires":
        """The labels that a block acts on. A control around the block is never among them."""
        named = (wire for instruction in nested(block.code) for wire in _acted_on(instruction))
        return IdleWires([wire for wire in dict.fromkeys(named) if not isinstance(wire, Unknown)])

    @staticmethod
    def of_body(block: Block) -> "IdleWires":
        """The placeholder wires of a rule's code."""
        inputs = [v for v in block.inputs if isinstance(v.producer, Cause)]
        return IdleWires([v for v in inputs if v.producer.source is Source.WIRE])  # type: ignore[union-attr]

    def beside(self, gate: Any, most: int, avoid: Collection[Hashable] = ()) -> list[Wire] | None:
        """Up to `most` wires that are none of the gate's, or `None` if two of those may be one."""
        own = set(gate.wires)
        variables = {w for w in own if isinstance(w, Unknown) and not is_allocated(w)}
        chosen = variables.difference(self.wires) if variables else variables
        if chosen and gate.kind.has_parts:
            return None

        def is_idle(wire: Wire) -> bool:
            if wire in own or wire in avoid:
                return False
            return not chosen or (
                type(wire) is int and not any(may_coincide(v, wire) for v in chosen)
            )

        return list(islice(filter(is_idle, self.wires), most))


def _acted_on(instruction: Instruction) -> Iterable[Wire]:
    if type(instruction) is Gate and instruction.kind.base != "GlobalPhase":
        return instruction.wires[: instruction.kind.num_wires]
    return instruction.wires if isinstance(instruction, Measure | Readout) else ()


def used(wires: Sequence[Unknown], code: Sequence[Instruction]) -> Iterator[Unknown]:
    """Those of the wires that the code reads."""
    read = {v for i in nested(code) for v in operands(i) if type(v) is Unknown} if wires else set()
    return (wire for wire in wires if wire in read)
