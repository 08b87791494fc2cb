"""Running a PennyLane transform on a block of IR, when the user puts one before a decomposition."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import pennylane as qml

from peval.capture.operator_queue import Capture
from peval.capture.transforms import is_on_fixed_wires
from peval.core.evaluator import Evaluator
from peval.core.values import Compute, Unknown
from peval.ir.inline import inline
from peval.ir.nodes import Block, Call, Gate, Instruction, Measure, Origin
from peval.ir.walk import map_blocks, nested
from peval.transforms import own_version


def apply_transform(
    bound: Any, block: Block, evaluator: Evaluator, leaves: Callable[[Call], Sequence[Instruction]]
) -> Block:
    """Apply a transform to each stretch of gates on fixed wires. `leaves` is that of `inline`."""
    transform = own_version(bound) or bound.tape_transform

    def rewrite_gates(gates: Sequence[Any]) -> list[Instruction]:
        capture = Capture(evaluator, is_rule=True)
        with capture.frame() as code:
            # One tracer for each run-time value, so that a transform can tell equal angles.
            tracer, wrap = cache(capture.tracing.wrap_numpy), capture.tracing.wrap_numpy
            ops = []
            for gate in gates:
                params = [tracer(p) if type(p) is Unknown else wrap(p) for p in gate.params]
                ops.append(gate.kind.build(params, gate.wires))
            with qml.QueuingManager.stop_recording():
                (tape,), _ = transform(qml.tape.QuantumScript(ops), *bound.args, **bound.kwargs)
            origins = {id(op): gate.origin for op, gate in zip(ops, gates, strict=True)}
            site = gates[0].site if gates else None
            for op in tape.operations:
                start = len(code)
                qml.apply(op)
                capture.flush()
                for made in nested(code[start:]):
                    if isinstance(made, Gate | Measure):
                        name = made.kind.name if isinstance(made, Gate) else made.name
                        made.origin = origins.get(id(op)) or Origin(name, site)
        for compute in code:
            if isinstance(compute, Compute):
                compute.site = site
        return code

    def rewrite(block: Block) -> Block:
        code: list[Instruction] = []
        stretch: list[Instruction] = []
        for instruction in block.code:
            if is_on_fixed_wires(instruction):
                stretch.append(instruction)
            elif isinstance(instruction, Compute):
                code.append(instruction)  # Arithmetic does not end a stretch.
            else:
                code += [*rewrite_gates(stretch), map_blocks(instruction, rewrite)]
                stretch = []
        return replace(block, code=code + rewrite_gates(stretch))

    return rewrite(inline(block, lambda call: False, evaluator.limits, leaves=leaves))
