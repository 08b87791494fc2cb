"""From steps to IR: one loop that carries the outcomes, however many there are."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from jax import lax
from jax.core import ShapedArray

from peval.core.evaluator import Evaluator
from peval.core.values import Cause, Known, Source, Unknown, Value
from peval.ir.classical_code import INDEX, index
from peval.ir.nodes import Block, Branch, Call, Gate, Instruction, Loop, Measure, Readout
from peval.ir.walk import free_variables, is_allocated, prune
from peval.passes.lay_out.step_events import Event
from peval.passes.lay_out.step_memory import Memory, Vectors, is_storable
from peval.passes.lay_out.steps import ALWAYS, Step
from peval.passes.lay_out.table_loop import Table, entry, origin_of
from peval.passes.lay_out.table_rows import Encoder

_FEWEST_IN_BULK = 16


class StepLoop:
    """Each turn runs a step's rows, branches on its event, and stores what that gives."""

    def __init__(self, steps: Sequence[Step]) -> None:
        self._steps = steps
        self._stored = {v for step in steps if step.event for v in step.event.outputs}
        self.opcodes: dict[Hashable, list[Event]] = {}
        """The events that share each piece of code."""
        numbers: dict[Hashable, int] = {}
        self._codes = [0] * len(steps)
        for place, (_, _, event) in enumerate(steps):
            if event:
                key = event.action, *(self._operand_key(event, v) for v in event.operands)
                self.opcodes.setdefault(key, []).append(event)
                self._codes[place] = numbers.setdefault(key, len(numbers) + 1)

    def _is_loaded(self, event: Event, operand: Value) -> bool:
        """Whether an operand is read from the memory. Any other is a part of the opcode."""
        if isinstance(operand, Known):
            takes_arrays = not isinstance(event.source, Gate | Call | Measure)
            return is_storable(operand) and (takes_arrays or not operand.value.shape)
        is_scalar = is_storable(operand) and not operand.aval.shape
        return operand in self._stored or (is_scalar and not is_allocated(operand))

    def _operand_key(self, event: Event, operand: Value) -> Hashable:
        if not self._is_loaded(event, operand):
            return operand
        held = operand.value if isinstance(operand, Known) else operand.aval
        return held.dtype, held.shape

    def emit(
        self,
        evaluator: Evaluator,
        encoder: Encoder,
        lay_out: Callable[[Instruction], Sequence[Instruction]],
    ) -> None:
        """`lay_out` gives the code for an instruction. See `definitions` for the outputs."""
        self._evaluator, self._lay_out = evaluator, lay_out
        events = [step.event for step in self._steps]
        loaded = [[v for v in e.operands if self._is_loaded(e, v)] if e else [] for e in events]
        operands = [operand for own in loaded for operand in own]
        selectors = [step.guard.selector for step in self._steps]
        written = [event.outputs if event else () for event in events]
        self._memory = memory = Memory(evaluator, written, [*operands, *selectors])
        self._operands = [memory.places[operand] for operand in operands]
        self._firsts = np.cumsum([0, *map(len, loaded[:-1])]).tolist()

        runs = [step.rows for step in self._steps if step.rows]
        table = Table(encoder, [[], *map(encoder.pieces, runs)]) if runs else None
        rows = table.runner(evaluator, lay_out, origin_of(runs)) if table else None
        counter = Unknown(INDEX, Cause(Source.LOOP_INDEX))
        carried = {bank: _variable(memory.first[bank]) for bank in memory.starts}
        with evaluator.scope() as code:
            results = self._turn(counter, {**memory.first, **carried}, rows)
        block = Block((counter, *carried.values()), prune(code, results), results)
        last = {bank: _variable(vector) for bank, vector in carried.items()}
        first = tuple(memory.first[bank] for bank in carried)
        stop = index(len(self._steps))
        evaluator.code.append(Loop(index(0), stop, index(1), first, block, tuple(last.values())))
        self._last: Vectors = dict(last)

    def definitions(self, variables: Iterable[Unknown]) -> list[Instruction]:
        """Code for after the loop, which defines those of the variables that events gave."""
        return self._memory.definitions(self._last, variables)

    def readout(self, readout: Readout) -> Readout:
        """After the loop, a readout that reads its outcomes from the memory in bulk."""
        outcomes = readout.params
        are_stored = all(v in self._stored and not v.aval.shape for v in outcomes)
        if len(readout.statistic.outcomes) < _FEWEST_IN_BULK or not are_stored:
            return readout
        readout.check_compilable()  # Any bool would pass for an outcome.
        return replace(readout, params=tuple(self._memory.bits(self._last, outcomes)))

    def _turn(
        self, counter: Unknown, vectors: Vectors, rows: Callable[[Value], None] | None
    ) -> tuple[Value, ...]:
        evaluator, memory, steps = self._evaluator, self._memory, self._steps

        def read(column: Any) -> Value:
            return entry(evaluator, np.array(column), counter)

        has_rows = [bool(step.rows) for step in steps]
        run, opcode = read(np.cumsum(has_rows) * has_rows), read(self._codes)
        if any(step.guard is not ALWAYS for step in steps):
            place = read([memory.places[step.guard.selector] for step in steps])
            found = memory.load(vectors, index(0), place)
            wanted = read([step.guard.value for step in steps])
            # Run 0 is empty, and opcode 0 does nothing.
            run, opcode = (evaluator.trace(_if_equal, found, wanted, v) for v in (run, opcode))
        first, starts = read(self._firsts), list(map(read, memory.starts.values()))
        if rows:
            rows(run)
        if not self.opcodes:
            return ()
        arms = [self._arm(events, first, vectors) for events in self.opcodes.values()]
        nothing = memory.packed([])
        given = tuple(map(_variable, nothing))
        evaluator.code.append(Branch(opcode, (Block((), [], nothing), *arms), given))
        return tuple(map(memory.store, (vectors[bank] for bank in memory.starts), given, starts))

    def _arm(self, events: Sequence[Event], first: Value, vectors: Vectors) -> Block:
        evaluator, memory, event = self._evaluator, self._memory, events[0]
        if isinstance(event.source, Gate | Call | Measure):
            origin = origin_of([[other.source for other in events]])
            event = event._replace(source=replace(event.source, origin=origin))
        operands, column = list(event.operands), np.array(self._operands)
        loaded = [k for k, operand in enumerate(operands) if self._is_loaded(event, operand)]
        with evaluator.scope() as code:
            for offset, k in enumerate(loaded):
                place = entry(evaluator, column, evaluator.trace(lax.add, first, index(offset)))
                operands[k] = memory.load(vectors, operands[k], place)
            results = memory.packed(event.emit(evaluator, operands, self._lay_out))
        arm = Block((), prune(code, results), results)
        return replace(arm, code=[*memory.definitions(vectors, free_variables(arm)), *arm.code])


def _variable(like: Value) -> Unknown:
    return Unknown(ShapedArray(like.aval.shape, like.aval.dtype), Cause(Source.MEASUREMENT))


def _if_equal(found: Any, wanted: Any, number: Any) -> Any:
    return lax.select(found == wanted, number, lax.full_like(number, 0))
