"""Merge the global phases of each block into one, and lift those of bodies and known loops out."""

import cmath
import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial, reduce
from typing import Any

import jax.numpy as jnp
import numpy as np

from peval.core.errors import Site
from peval.core.evaluator import Evaluator
from peval.core.intervals import size
from peval.core.limits import Limits
from peval.core.values import Known, Unknown, Value
from peval.decomposition.special_angles import TOLERANCE
from peval.ir.classical_code import classical, known_range
from peval.ir.interpreter import Interpreter
from peval.ir.nodes import Block, Body, Call, Gate, Instruction, Loop, Module, Origin, Readout
from peval.ir.unrolling import Demand
from peval.ir.walk import free_variables, map_blocks, prune, reachable
from peval.operators.make_gate import make_gate
from peval.optimizer.angles import repeated_angle
from peval.passes import PassContext


def run(module: Module, context: PassContext) -> Module:
    merger = _Merger(context.options.limits, _takes_snapshot(module.main.code))
    return replace(module, main=merger.settled(module.main))


def _takes_snapshot(code: Sequence[Instruction]) -> bool:
    return any(type(step) is Gate and step.kind.base == "Snapshot" for step in reachable(code))


@dataclass
class _Phase:
    """A sum of global phases that have been taken out of the code."""

    known: list[float] = field(default_factory=list)
    unknown: list[Unknown] = field(default_factory=list)
    site: Site | None = None
    """The first line that added to it."""

    def add(self, value: Value, site: Site | None) -> None:
        self.site = self.site or site
        if isinstance(value, Known):
            self.known.append(float(value.value))
        else:
            self.unknown.append(value)

    def take_known(self) -> float:
        total, self.known = _sum_of_angles(self.known), []
        return total


def _sum_of_angles(angles: Sequence[float]) -> float:
    if not all(map(math.isfinite, angles)):
        return math.nan
    # Each is reduced first, or a large one would round the others away.
    total = _reduced(math.fsum(map(_reduced, angles)))
    return 0.0 if abs(total) <= TOLERANCE else total


def _reduced(angle: float) -> float:
    """Through exp, because subtracting multiples of a rounded 2π loses accuracy."""
    return angle if abs(angle) <= math.pi else cmath.phase(cmath.exp(1j * angle))


def _is_real_number(value: Value) -> bool:
    return not value.aval.shape and value.aval.dtype.kind != "c"


def _add(first: Any, second: Any) -> Any:
    """In float64, so that one float32 angle does not round the others."""
    return jnp.asarray(first, np.float64) + jnp.asarray(second, np.float64)


class _Merger:
    def __init__(self, limits: Limits, has_snapshots: bool) -> None:
        self._has_snapshots = has_snapshots
        self._evaluator = Evaluator(limits)
        self._interpreter = Interpreter(self._evaluator, Demand(limits))
        self._bodies: dict[Body, tuple[Body, Block | None]] = {}
        self._kind = make_gate("GlobalPhase", (), None, Known.of(0.0)).kind

    def settled(self, block: Block) -> Block:
        """The block with one phase, after its last gate."""
        with self._evaluator.scope() as code:
            self._settle(self._gather(block.code))
        return replace(block, code=prune(code, block.results))

    def _gather(self, code: Sequence[Instruction]) -> _Phase:
        """Emit the code without its phases, and give their sum."""
        phase = _Phase()
        emit = self._interpreter.emit
        for instruction in code:
            match instruction:
                case _ if type(instruction) is Readout or (
                    self._has_snapshots and _takes_snapshot([instruction])
                ):
                    self._settle(phase)
                    phase = _Phase()
                    emit(map_blocks(instruction, self.settled))
                case Gate(kind, (angle,)) if kind.name == "GlobalPhase" and _is_real_number(angle):
                    phase.add(angle, instruction.site)
                case Call():
                    body, lifted = self._lift(instruction.body)
                    if lifted is not None:
                        arguments = (*instruction.params, *instruction.wires)
                        phase.add(self._interpreter.run(lifted, arguments, {})[0], instruction.site)
                    emit(replace(instruction, body=body))
                case Loop(start, stop, step) if steps := known_range(start, stop, step):
                    with self._evaluator.scope() as inner:
                        each = self._gather(instruction.block.code)
                        known = each.take_known()
                        total = known if math.isnan(known) else repeated_angle(known, size(steps))
                        phase.add(Known.of(total), each.site)
                        self._settle(each)
                    emit(replace(instruction, block=replace(instruction.block, code=inner)))
                case _:
                    emit(map_blocks(instruction, self.settled))
        return phase

    def _total(self, phase: _Phase) -> Value | None:
        known = phase.take_known()
        terms: list[Any] = [*phase.unknown, *([Known.of(known)] if known else [])]
        return reduce(partial(self._evaluator.trace, _add), terms) if terms else None

    def _settle(self, phase: _Phase) -> None:
        if (total := self._total(phase)) is not None:
            origin = Origin("GlobalPhase", phase.site)
            self._interpreter.emit(Gate(self._kind, (total,), (), origin))

    def _lift(self, body: Body) -> tuple[Body, Block | None]:
        """The body without its phase, and classical code that gives the phase from its inputs."""
        if body not in self._bodies:
            with self._evaluator.scope(closed=True) as code:
                total = self._total(self._gather(body.code))
            lifted = classical(Block(body.as_block().inputs, code, (total,))) if total else None
            if total and lifted and free_variables(lifted):  # It depends on a measurement.
                code.append(Gate(self._kind, (total,), ()))
                lifted = None
            decision = body.decision
            if decision and lifted:
                decision = replace(decision, lifted_phase=True)
            self._bodies[body] = replace(body, code=prune(code), decision=decision), lifted
        return self._bodies[body]
