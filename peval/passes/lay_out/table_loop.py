"""From rows of numbers to IR: a loop that reads each row and branches on its opcode."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from jax import lax

from peval.core.evaluator import Evaluator
from peval.core.scalar_packing import pool
from peval.core.values import Array, Cause, Known, Source, Unknown, Value
from peval.ir.classical_code import INDEX, index
from peval.ir.nodes import Block, Body, Branch, Call, Gate, Instruction, Loop, Measure, Origin
from peval.ir.walk import prune
from peval.passes.lay_out.table_rows import Encoder, Opcode, Piece, Segment, Template


class Table:
    """Some runs of rows, of which a selector picks one.

    Without templates it is one loop over the rows. With them, an outer loop goes over segments:
    ranges of rows, each with an offset into the frames, through which its operands are read.
    """

    def __init__(self, encoder: Encoder, runs: Sequence[Sequence[Piece]]) -> None:
        self._encoder = encoder
        self._runs = runs
        pieces = [piece for run in runs for piece in run]
        self._literals = [piece for piece in pieces if not isinstance(piece, Segment)]
        self._segments = [piece for piece in pieces if isinstance(piece, Segment)]
        self._templates = list(dict.fromkeys(segment.template for segment in self._segments))
        self._rows = np.concatenate([*self._literals, *(t.rows for t in self._templates)])
        numbers, self._codes = np.unique(self._rows[:, 0], return_inverse=True)
        known = list(encoder.opcodes)
        self.opcodes = [known[number] for number in numbers]

    def runner(
        self,
        evaluator: Evaluator,
        lay_out: Callable[[Instruction], Sequence[Instruction]],
        origin: Origin | None,
    ) -> Callable[[Value], None]:
        """Emit the operands, and give a function that emits the loop for a selector.

        `lay_out` gives the code for what an opcode runs.
        """
        self._evaluator, self._lay_out, self._origin = evaluator, lay_out, origin
        literal = sum(map(len, self._literals))
        frames = {segment.frame.tobytes(): segment.frame for segment in self._segments}
        numbers = np.concatenate([self._rows[:literal, 1:].ravel(), *frames.values()])
        places = self._make_pools(numbers)
        self._columns = self._rows[:, 1:].copy()
        unshared = self._columns[:literal]
        unshared[...] = places[: unshared.size].reshape(unshared.shape)

        if not self._segments:
            return partial(self._over, [sum(map(len, run)) for run in self._runs], self._row)
        # Rows that are not shared read their operands through a frame that changes nothing.
        identity = np.arange(unshared.max(initial=0) + 1)
        entries = np.concatenate([identity, places[unshared.size :]])
        offsets = np.cumsum([len(identity), *map(len, frames.values())]).tolist()
        starts = np.cumsum([literal, *(len(t.rows) for t in self._templates)]).tolist()
        segments = self._ranges(
            dict(zip(self._templates, starts, strict=False)),
            dict(zip(frames, offsets, strict=False)),
        )

        def segment(number: Value) -> None:
            start, stop, offset = (self._read(column, number) for column in segments.T)

            def framed(place: Value) -> Value:
                return self._read(entries, evaluator.trace(lax.add, offset, place))

            self._loop(start, stop, lambda row: self._row(row, framed))

        return partial(self._over, [len(run) for run in self._runs], segment)

    def _ranges(self, starts: dict[Template, int], offsets: dict[bytes, int]) -> Array:
        """For each piece, its first row, the row after its last, and the offset of its frame."""
        ranges, position = [], 0
        for piece in (piece for run in self._runs for piece in run):
            if isinstance(piece, Segment):
                start = starts[piece.template]
                ranges.append(
                    (start, start + len(piece.template.rows), offsets[piece.frame.tobytes()])
                )
            else:
                ranges.append((position, position + len(piece), 0))
                position += len(piece)
        return np.array(ranges)

    def _make_pools(self, numbers: Array) -> Array:
        """Put the operands into a vector of wires and one of parameters, and give their places."""
        used, inverse = np.unique(numbers, return_inverse=True)
        known = list(self._encoder.values)
        are_wires = np.array([known[number][0] for number in used], bool)
        wires: list[Any] = [known[number][1] for number in used[are_wires]]
        params: list[Any] = [known[number][1] for number in used[~are_wires]]
        places = np.zeros(len(used), np.int64)
        self._wires: Value | None = None
        if any(isinstance(wire, Unknown) for wire in wires):
            values = [wire if isinstance(wire, Unknown) else index(wire) for wire in wires]
            self._wires, places[are_wires] = pool(self._evaluator, values, np.int64)
        else:
            places[are_wires] = wires
        if params:
            self._params, places[~are_wires] = pool(self._evaluator, params, np.float64)
        return places[inverse]

    def _over(self, lengths: list[int], step: Callable[[Value], None], selector: Value) -> None:
        ends = np.cumsum([0, *lengths])
        self._loop(self._read(ends[:-1], selector), self._read(ends[1:], selector), step)

    def _loop(self, start: Value, stop: Value, step: Callable[[Value], None]) -> None:
        counter = Unknown(INDEX, Cause(Source.LOOP_INDEX, inputs=(start, stop)))
        with self._evaluator.scope() as code:
            step(counter)
        block = Block((counter,), prune(code))
        self._evaluator.code.append(Loop(start, stop, index(1), (), block, ()))

    def _read(self, column: Array, position: Value) -> Value:
        return entry(self._evaluator, column, position)

    def _row(self, row: Value, framed: Callable[[Value], Value] = lambda place: place) -> None:
        trace, wire_columns = self._evaluator.trace, self._encoder.wire_columns
        count = max(opcode.wires.count(None) for opcode in self.opcodes)
        wires = [framed(self._read(column, row)) for column in self._columns.T[:count]]
        if self._wires is not None:
            wires = [trace(_at, self._wires, place) for place in wires]

        def arm(opcode: Opcode) -> Block:
            with self._evaluator.scope() as code:
                columns = self._columns.T[wire_columns:][: opcode.params.count(None)]
                params = [trace(_at, self._params, framed(self._read(c, row))) for c in columns]
                code += self._lay_out(_instruction(opcode, params, wires, self._origin))
            return Block((), code)

        arms = tuple(map(arm, self.opcodes))
        if len(arms) == 1:
            self._evaluator.code.extend(arms[0].code)
        else:
            self._evaluator.code.append(Branch(self._read(self._codes, row), arms))


def entry(evaluator: Evaluator, column: Array, position: Value) -> Value:
    """`column[position]`, of a constant column with no negative number."""
    if column.min() == column.max():
        return Known(np.array(column[0], np.int64))
    narrow = column.astype(np.min_scalar_type(-1 - int(column.max())))
    return evaluator.trace(_integer_at, Known(narrow), position)


def origin_of(runs: Sequence[Sequence[object]]) -> Origin | None:
    """A gate in a table stands for many rows, so it has a line only if they all have that one."""
    found = {step.origin for run in runs for step in run if isinstance(step, Gate | Call | Measure)}
    origins = {origin and Origin(origin.operator, origin.site) for origin in found}
    return origins.pop() if len(origins) == 1 else Origin("table", None)


def _instruction(
    opcode: Opcode, params: Sequence[Value], wires: Sequence[Value], origin: Origin | None
) -> Instruction:
    def filled(fixed: Sequence[Any], operands: Sequence[Any]) -> tuple[Any, ...]:
        given = iter(operands)
        return tuple(next(given) if operand is None else operand for operand in fixed)

    action = opcode.action
    if isinstance(action, Instruction):
        return action
    labels = [int(wire.value) if isinstance(wire, Known) else wire for wire in wires]
    operands = filled(opcode.params, params), filled(opcode.wires, labels), origin
    return Call(action, *operands) if isinstance(action, Body) else Gate(action, *operands)


def _at(vector: Any, position: Any) -> Any:
    position = lax.convert_element_type(position, np.int64)
    return lax.dynamic_index_in_dim(vector, position, keepdims=False, allow_negative_indices=False)


def _integer_at(vector: Any, position: Any) -> Any:
    return lax.convert_element_type(_at(vector, position), np.int64)
