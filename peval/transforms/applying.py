"""PennyLane's circuit optimisations, for when the user stacks one before a decomposition."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import pennylane as qml

from peval.capture.recorder import Capture
from peval.capture.transforms import is_on_fixed_wires
from peval.core.evaluator import Evaluator
from peval.core.values import Compute, Unknown
from peval.ir.demand import Demand
from peval.ir.interpreter import Inliner
from peval.ir.nodes import Block, Call, Instruction
from peval.ir.walk import map_blocks
from peval.passes.merge_phases import error_of
from peval.transforms import own_version


def apply_transform(bound: Any, block: Block, evaluator: Evaluator, demand: Demand) -> Block:
    """Apply a transform to each stretch of gates on fixed wires."""
    transform = own_version(bound) or bound.tape_transform

    def rewrite_gates(gates: Sequence[Any]) -> list[Instruction]:
        capture = Capture(evaluator, is_rule=True)
        with capture.frame() as code:
            # One tracer for each run-time value, so that a transform can tell equal angles.
            tracer, show = cache(capture.tracing.show), capture.tracing.show
            ops = [
                g.kind.build(
                    [(tracer if type(p) is Unknown else show)(p) for p in g.params], g.wires
                )
                for g in gates
            ]
            with qml.QueuingManager.stop_recording():
                (tape,), _ = transform(qml.tape.QuantumScript(ops), *bound.args, **bound.kwargs)
            for op in tape.operations:
                qml.apply(op)
        for instruction in code:
            instruction.site = gates[0].site  # type: ignore[union-attr]
        return code

    def rewrite(block: Block) -> Block:
        code: list[Instruction] = []
        stretch: list[Instruction] = []
        for instruction in block.code:
            if is_on_fixed_wires(instruction):
                stretch.append(instruction)
            elif isinstance(instruction, Compute):
                code.append(instruction)  # Arithmetic does not part the gates around it.
            else:
                code += [*rewrite_gates(stretch), map_blocks(instruction, rewrite)]
                stretch = []
        return replace(block, code=code + rewrite_gates(stretch))

    return rewrite(_Inliner(evaluator, demand).nest(block, (), {}))


class _Inliner(Inliner):
    def call(self, call: Call) -> None:
        self.evaluator.code.extend(error_of(call))
        super().call(call)
