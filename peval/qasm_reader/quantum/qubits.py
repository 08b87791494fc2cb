"""Registers of qubits, and their slices and aliases, as wire numbers."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from peval.qasm_reader.classical.data import Data, is_known, pick, select
from peval.qasm_reader.classical.indexing import Selection
from peval.qasm_reader.classical.integers import arithmetic
from peval.qasm_reader.classical.values import INT, Value

NO_WIRE = -1
"""What a run-time index gives when it is out of range, so that it is not another register's."""


@dataclass(frozen=True, slots=True)
class Qubits:
    """Wires in even steps from a first one or, failing that, listed."""

    first: Data
    size: int = 1
    step: int = 1
    listed: tuple[Data, ...] = ()
    is_single: bool = False
    """Whether it is a `qubit`, and not a register, which may have just one too."""

    def at(self, position: Value) -> Data:
        """The wire at a position that is in range."""
        if self.listed:
            return pick(self.listed, position.data)
        if type(position.data) is int and type(self.first) is int:
            return self.first + self.step * position.data
        offset = arithmetic("*", position, Value(INT, self.step))
        return arithmetic("+", offset, Value(INT, self.first)).data

    def wires(self) -> Sequence[Data]:
        if type(self.first) is int and not self.listed:
            return range(self.first, self.first + self.size * self.step, self.step)
        return self.listed or [self.at(Value(INT, k)) for k in range(self.size)]

    def part(self, selection: Selection, is_alone: bool) -> "Qubits":
        """What an index picks. `is_alone`: no wire lies outside this register."""
        is_safe = is_alone or is_known(selection.is_in_range)
        if selection.is_single or selection.listed or self.listed or not is_safe:
            wires = [self.at(position) for position in selection.positions()]
            if not is_safe:
                wires = [select(selection.is_in_range, w, NO_WIRE, np.int64) for w in wires]
            return single(wires[0]) if selection.is_single else listed(wires)
        return Qubits(self.at(selection.first), selection.size, self.step * selection.step)


@dataclass(frozen=True, slots=True)
class Stretch:
    """A slice of a register whose length is only known at run time."""

    register: Qubits
    start: Value
    length: Value
    step: int
    is_in_range: Data

    def at(self, position: Value) -> Data:
        place = arithmetic("+", self.start, arithmetic("*", position, Value(INT, self.step)))
        return select(self.is_in_range, self.register.at(place), NO_WIRE, np.int64)


def single(wire: Data) -> Qubits:
    return Qubits(wire, is_single=True)


def listed(wires: Sequence[Data]) -> Qubits:
    """A register of these wires. Even steps are kept as such, which needs no table at run time."""
    if len(wires) == 1:
        return Qubits(wires[0])
    step = all(type(wire) is int for wire in wires) and wires[1] - wires[0]
    if step and all(wire == wires[0] + k * step for k, wire in enumerate(wires)):
        return Qubits(wires[0], len(wires), step)
    return Qubits(wires[0], len(wires), listed=tuple(wires))


def has_repeats(wires: Sequence[Data]) -> bool:
    """Whether two known wires are the same."""
    known = [wire for wire in wires if type(wire) is int]
    return len(set(known)) < len(known)
