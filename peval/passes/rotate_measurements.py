"""Write each `qml.ftqc` measurement as a rotation and a plain measurement, for a simulator.

Catalyst's runtime measures in the computational basis whatever it is asked for. So such a
measurement only stays in code that is handed to `qjit` for a device that is not Lightning.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import jax.numpy as jnp

from peval.core.evaluator import Evaluator
from peval.ir.nodes import Block, Instruction, Kernel, Measure, Module
from peval.ir.walk import census, map_blocks, rewrite_blocks
from peval.operators.make_gate import make_gate
from peval.operators.qnodes import is_simulator, qnode_of
from peval.passes import PassContext

_ROTATIONS = {"XY": "PhaseShift", "ZX": "RY", "YZ": "RX"}


def run(module: Module, context: PassContext) -> Module:
    if not any(map(_is_in_plane, census(module).others)):
        return module
    evaluator = Evaluator(context.options.limits)

    def rotated(block: Block) -> Block:
        with evaluator.scope(closed=True) as code:
            for step in block.code:
                code += _rotated(evaluator, step) if _is_in_plane(step) else [step]
        return replace(block, code=code)

    def in_simulated_kernels(block: Block) -> Block:
        return replace(block, code=list(map(step, block.code)))

    def step(instruction: Instruction) -> Instruction:
        if isinstance(instruction, Kernel) and is_simulator(qnode_of(instruction).device):
            inner = rewrite_blocks(replace(module, main=instruction.block), rotated)
            return replace(instruction, block=inner.main)
        return map_blocks(instruction, in_simulated_kernels)

    if context.host is None or context.host.is_simulator:
        return rewrite_blocks(module, rotated)
    return replace(module, main=in_simulated_kernels(module.main))


def _is_in_plane(instruction: Instruction) -> bool:
    return type(instruction) is Measure and instruction.plane is not None


def _rotated(evaluator: Evaluator, measure: Any) -> Sequence[Instruction]:
    """As in PennyLane, the wire is left in the computational basis."""
    angle = evaluator.trace(_negated, *measure.params)
    gates = [make_gate(_ROTATIONS[measure.plane], measure.wires, measure.origin, angle)]
    gates += [make_gate("Hadamard", measure.wires, measure.origin)] * (measure.plane == "XY")
    return [*gates, replace(measure, plane=None, params=())]


def _negated(angle: Any) -> Any:
    return -jnp.asarray(angle, float)
