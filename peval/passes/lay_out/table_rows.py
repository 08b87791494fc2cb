"""Straight-line code as rows of numbers, with the bodies that repeat stored once.

A row is an opcode, its wires and its parameters. An operand is the number of a value, or inside a
body `-1 - k` for the body's k-th input. 0 pads.
"""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from peval.core.errors import Code, PevalError
from peval.core.values import Array, Known, Unknown
from peval.ir.nodes import Body, Call, Gate, Instruction, Kind
from peval.ir.walk import bodies, calls, is_allocated, nested

_MOST_WIRES = 16
_MOST_PARAMS = 4
_SEGMENT_COST = 32
"""What one use of a template costs beside its frame, counted in table entries."""
_MOST_ENTRIES = 2**26


class Opcode(NamedTuple):
    """What a row runs. Its operands fill the places that are `None`, and the others are fixed."""

    action: Kind | Body | Instruction
    params: tuple[Any, ...] = ()
    wires: tuple[Any, ...] = ()


@dataclass(eq=False)
class Template:
    """The rows of a body. An operand is a place in the frame, which each use supplies."""

    rows: Array
    frame: Array


class Segment(NamedTuple):
    """One use of a template, with the operands for that use."""

    template: Template
    frame: Array


Piece: TypeAlias = Array | Segment


def _is_scalar(value: Any) -> bool:
    held = value.value if type(value) is Known else value.aval
    return not held.shape and held.dtype.kind in "fiu"


def _is_narrow(instruction: Gate | Call) -> bool:
    params = instruction.params
    fits = len(instruction.wires) <= _MOST_WIRES and len(params) <= _MOST_PARAMS
    return fits and all(map(_is_scalar, params))


class Encoder:
    """Turns gates and calls into rows, and numbers their opcodes and operands."""

    def __init__(self, code: Sequence[Instruction]) -> None:
        self.opcodes: dict[Opcode, int] = {}
        self.values: dict[tuple[bool, Hashable], int] = {(True, 0): 0}
        """The numbers of the operands, by whether they are wires and by value."""
        self.lengths: dict[Body, int] = {}
        """The bodies that become rows, with their numbers of rows."""
        self.whole: set[Body] = set()
        """The bodies that are opcodes."""
        self._uses = Counter(call.body for call in calls(code))
        self._pieces: dict[Body, list[Piece]] = {}
        self._plain: dict[tuple[Kind | Body, int, int], int] = {}
        reached = bodies(code)
        for body in reversed(reached):
            for call in calls(body.code):
                self._uses[call.body] += self._uses[body]
        for body in reached:
            self._classify(body)
        rows = [
            instruction
            for part in (code, *(body.code for body in reached))
            for instruction in nested(part)
            if type(instruction) is Gate
            or (type(instruction) is Call and instruction.body in self.whole)
        ]
        self.wire_columns = min(max((len(row.wires) for row in rows), default=0), _MOST_WIRES)
        param_columns = min(max((len(row.params) for row in rows), default=0), _MOST_PARAMS)
        self.width = 1 + self.wire_columns + param_columns

    def _classify(self, body: Body) -> None:
        length = 0
        for instruction in body.code:
            is_opcode = type(instruction) is Call and instruction.body in self.whole
            if is_opcode or (type(instruction) is Gate and _is_narrow(instruction)):
                length += 1
            elif type(instruction) is Call and instruction.body in self.lengths:
                length += self.lengths[instruction.body]
            else:
                # The table holds float64, which must not stand in for another type in arithmetic.
                takes_floats = all(param.aval.dtype == np.float64 for param in body.params)
                is_narrow = _is_narrow(Call(body, body.params, body.wires))
                if self._uses[body] > 1 and takes_floats and is_narrow:
                    self.whole.add(body)
                return
        if length * 4 <= _MOST_ENTRIES and all(map(_is_scalar, body.params)):
            self.lengths[body] = length

    def pieces(self, code: Iterable[Instruction], inputs: Sequence[Unknown] = ()) -> list[Piece]:
        """Any instruction that is not a gate or a call must have no outputs."""
        slots: dict[Any, int] = {variable: -1 - place for place, variable in enumerate(inputs)}
        pieces: list[Piece] = []
        rows: list[list[int]] = []
        for instruction in code:
            if type(instruction) is Call and instruction.body in self.lengths:
                params = self._numbers(False, instruction.params, slots)
                arguments = params + self._numbers(True, instruction.wires, slots)
                if rows:
                    pieces.append(np.array(rows, np.int32))
                    rows = []
                backwards = np.array([*reversed(arguments)] or [0], np.int32)
                pieces += [_passed(piece, backwards) for piece in self._of_body(instruction.body)]
            else:
                rows.append(self._row(instruction, slots))
        if rows:
            pieces.append(np.array(rows, np.int32))
        if _cost(pieces) > _MOST_ENTRIES:
            message = f"A table of gates would have more than {_MOST_ENTRIES:,} entries."
            raise PevalError(Code.LIMIT, message, "Write what repeats as a qml.for_loop.")
        return _merged(pieces)

    def _of_body(self, body: Body) -> list[Piece]:
        if body not in self._pieces:
            pieces = self.pieces(body.code, (*body.params, *body.wires))
            uses = self._uses[body]
            as_template = self.lengths[body] * self.width + uses * _SEGMENT_COST
            if as_template + uses * len(body.wires) < uses * _cost(pieces):
                rows = expanded(pieces)
                frame, places = np.unique(rows[:, 1:], return_inverse=True)
                rows[:, 1:] = places.reshape(len(rows), -1)
                if as_template + uses * len(frame) < uses * _cost(pieces):
                    pieces = [Segment(Template(rows, frame), frame)]
            self._pieces[body] = pieces
        return self._pieces[body]

    def _row(self, instruction: Any, slots: dict[Any, int]) -> list[int]:
        action: Kind | Body
        if type(instruction) is Gate:
            action = instruction.kind
        elif type(instruction) is Call and instruction.body in self.whole:
            action = instruction.body
        else:
            return [self._number_of(Opcode(instruction)), *[0] * (self.width - 1)]
        params, wires = instruction.params, instruction.wires
        if _is_narrow(instruction) and (slots or not any(map(is_allocated, wires))):
            shape = action, len(params), len(wires)
            if shape not in self._plain:
                opcode = Opcode(action, (None,) * len(params), (None,) * len(wires))
                self._plain[shape] = self._number_of(opcode)
            number = self._plain[shape]
        else:
            is_wide = len(wires) > _MOST_WIRES or len(params) > _MOST_PARAMS
            fixed_params = tuple(p if is_wide or not _is_scalar(p) else None for p in params)
            fixed_wires = tuple(w if is_wide or is_allocated(w) else None for w in wires)
            number = self._number_of(Opcode(action, fixed_params, fixed_wires))
            params = [p for p, fixed in zip(params, fixed_params, strict=True) if fixed is None]
            wires = [w for w, fixed in zip(wires, fixed_wires, strict=True) if fixed is None]
        row = [number, *self._numbers(True, wires, slots), *[0] * (self.wire_columns - len(wires))]
        if params:
            row += self._numbers(False, params, slots)
        return row + [0] * (self.width - len(row))

    def _number_of(self, opcode: Opcode) -> int:
        return self.opcodes.setdefault(opcode, len(self.opcodes))

    def _numbers(
        self, are_wires: bool, operands: Sequence[Any], slots: dict[Any, int]
    ) -> list[int]:
        values = self.values
        return [slots.get(v) or values.setdefault((are_wires, v), len(values)) for v in operands]


def _passed(piece: Piece, backwards: Array) -> Piece:
    """The piece with a call's arguments, which are given last first, in place of the inputs."""
    operands = piece.frame if isinstance(piece, Segment) else piece
    operands = np.where(operands < 0, backwards[np.minimum(operands, 0)], operands)
    return Segment(piece.template, operands) if isinstance(piece, Segment) else operands


def _cost(pieces: Iterable[Piece]) -> int:
    return sum(len(p.frame) + _SEGMENT_COST if isinstance(p, Segment) else p.size for p in pieces)


def _merged(pieces: Iterable[Piece]) -> list[Piece]:
    merged: list[Piece] = []
    run: list[Array] = []
    for piece in (*pieces, None):
        if isinstance(piece, np.ndarray):
            run.append(piece)
            continue
        merged += [np.concatenate(run)] if len(run) > 1 else run
        merged += [piece] if piece else []
        run = []
    return merged


def expanded(pieces: Iterable[Piece]) -> Array:
    """All the rows, with nothing shared."""
    return np.concatenate([_rows(piece) for piece in pieces])


def _rows(piece: Piece) -> Array:
    if not isinstance(piece, Segment):
        return piece
    rows = piece.template.rows
    return np.concatenate([rows[:, :1], piece.frame[rows[:, 1:]]], axis=1)
