"""Turns blocks into steps to simulate, either gate by gate or as an outline.

In an outline, each call of a verified body is replaced by its operator, so the work follows the
size of the code and not the number of gates.
"""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import pennylane as qml

from peval.analysis.resources import count_resources
from peval.analysis.verify.not_simulated import as_not_simulated, error_allowance
from peval.backends.tape import to_tape
from peval.core.evaluator import Evaluator
from peval.core.limits import Limits
from peval.core.values import Known
from peval.ir.interpreter import Interpreter
from peval.ir.nodes import Block, Body, Call, Gate, Instruction, Module
from peval.ir.unrolling import Demand
from peval.ir.walk import map_blocks
from peval.operators.kinds import split
from peval.session import session
from peval.simulation.base_simulator import LEAST_WORK, Work
from peval.simulation.meanings import meaning
from peval.simulation.meanings.steps import NotSimulated, Step, joined


class Circuit(NamedTuple):
    """The steps that one run of a block applies."""

    steps: list[Step]
    error: float
    """The approximation error that its rules declared."""
    is_outline: bool


class Outlines:
    """Makes the circuits of blocks. An outline replaces calls of the bodies in `verified`."""

    def __init__(self, limits: Limits) -> None:
        self.verified: set[Body] = set()
        self._limits = limits
        self._bodies: dict[tuple[Body, bool], Body] = {}
        self._cheap_gate = Gate(split(qml.GlobalPhase(0.0))[0], (Known.of(0.0),), ())

    def circuit(
        self, block: Block, arguments: Sequence[Known], work: Work, is_outline: bool
    ) -> Circuit:
        """What a block runs for these arguments: its outline, or else every gate."""
        counted = self._rewritten(block, True) if is_outline else block
        resources = count_resources(with_arguments(counted, arguments))
        gates = sum(resources.gates.values())
        if isinstance(gates, int):
            if gates * LEAST_WORK > work.left:
                raise NotSimulated(f"{gates:,} gates would take too long")
            work.spend(gates * LEAST_WORK // 2)
        error = error_allowance(resources.error_bound)
        listed = self._rewritten(block, False) if is_outline else block
        with as_not_simulated("its gates cannot be listed"), session():
            tape = to_tape(listed, arguments, self._limits)
        return Circuit(joined(map(meaning, tape.operations)), error, is_outline)

    def _rewritten(self, block: Block, to_count: bool) -> Block:
        """The block's outline. With `to_count`, one cheap gate stands for each verified call."""
        return replace(block, code=[self._rewrite(i, to_count) for i in block.code])

    def _rewrite(self, instruction: Instruction, to_count: bool) -> Instruction:
        if not isinstance(instruction, Call):
            return map_blocks(instruction, lambda block: self._rewritten(block, to_count))
        body = instruction.body
        if body.decision and body in self.verified:
            if to_count:
                return self._cheap_gate
            return Gate(body.decision.kind, *operands(instruction))
        if (body, to_count) not in self._bodies:
            code = self._rewritten(body.as_block(), to_count).code
            self._bodies[body, to_count] = replace(body, code=code)
        return replace(instruction, body=self._bodies[body, to_count])


def operands(call: Call) -> tuple[tuple[Any, ...], tuple[Hashable, ...]]:
    """The parameters and wires of the operator that a call stands for."""
    found = call.operands()
    if found is None:
        raise NotSimulated("the labels that its rule read are not known")
    return found


def with_arguments(block: Block, arguments: Sequence[Known]) -> Module:
    """A block as a module with its arguments substituted, so that its loops have known lengths."""
    if arguments:
        limits = Limits()
        interpreter = Interpreter(Evaluator(limits), Demand(limits))
        block = replace(interpreter.nest(block, arguments, {}), inputs=())
    return Module("run", block)
