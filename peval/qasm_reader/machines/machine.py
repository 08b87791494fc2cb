"""What the interpreter asks of whatever carries out its gates, measurements and control flow."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Sequence
from typing import Any, TypeAlias

import pennylane as qml
from pennylane.exceptions import WireError

from peval.core.intervals import hull
from peval.qasm_reader.classical.data import Data, is_known, pick
from peval.qasm_reader.classical.values import Cell, Value
from peval.qasm_reader.errors import invalid, needs_value
from peval.qasm_reader.machines.operators import make

Action: TypeAlias = Callable[[], None]


def nothing() -> None:
    """The arm of a branch that has none."""


class Machine(ABC):
    """Each construct is given the `cells` that its code may assign to."""

    def __init__(self, labels: Sequence[Hashable] | None = None) -> None:
        self._labels = labels
        """The wire for each qubit, unless that is its number."""

    def gate(
        self,
        name: str,
        parameters: Sequence[Data],
        wires: Sequence[Data],
        values: Sequence[bool],
        is_adjoint: bool,
    ) -> None:
        """Apply one of PennyLane's operators, whose first wires control it with these values."""
        try:
            make(name, parameters, self._labelled(wires), values, is_adjoint)
        except WireError:
            raise invalid("A gate is given the same qubit twice.") from None

    def measure(self, wire: Data, reset: bool = False) -> Data:
        return qml.measure(self._labelled([wire])[0], reset=reset)

    def _labelled(self, wires: Sequence[Data]) -> Sequence[Any]:
        if self._labels is None:
            return wires
        return [self._labels[wire] if is_known(wire) else self._looked_up(wire) for wire in wires]

    def _looked_up(self, wire: Data) -> Data:
        assert self._labels is not None
        if not all(type(label) is int for label in self._labels):
            raise needs_value("With wires that are not integers, a qubit's index")
        return pick([-1, *self._labels, -1], wire + 1)

    def note_work(self, operations: int) -> None:  # noqa: B027
        """Hear of what is about to be done, counted in statements or gates."""

    def cases(self, data: list[Data], action: Callable[[list[Data]], None]) -> None:
        """Run an action that needs data as gates take it."""
        action(data)

    def branch(
        self, test: Data, then: Action, otherwise: Action = nothing, cells: Sequence[Cell] = ()
    ) -> None:
        if is_known(test):
            (then if test else otherwise)()
        else:
            self._run_time_branch(test, then, otherwise, cells)

    @abstractmethod
    def _run_time_branch(
        self, test: Data, then: Action, otherwise: Action, cells: Sequence[Cell]
    ) -> None: ...

    @abstractmethod
    def count(
        self,
        start: Data,
        stop: Data,
        step: Data,
        body: Callable[[Data], None],
        cells: Sequence[Cell],
    ) -> None:
        """Run a body for each number of a range, which is Python's."""

    @abstractmethod
    def repeat(self, test: Callable[[], Data], body: Action, cells: Sequence[Cell]) -> None:
        """Run a body while a test, which changes nothing, holds."""


def values_of(cells: Sequence[Cell]) -> list[Value]:
    return [cell.value for cell in cells]


def assign(cells: Sequence[Cell], values: Sequence[Value]) -> None:
    for cell, value in zip(cells, values, strict=True):
        cell.value = value


def outcome_of(arm: Action, cells: Sequence[Cell]) -> list[Value]:
    """Run one arm of a branch, and give the values that it left. The cells keep their old ones."""
    before = values_of(cells)
    try:
        arm()
        return values_of(cells)
    finally:
        assign(cells, before)


def are_same(a: Value, b: Value) -> bool:
    """Whether two values of one variable are sure to be equal."""
    are_numbers = {type(a.data), type(b.data)} <= {int, bool, float, complex}
    return a.data is b.data or (are_numbers and a.data == b.data)


def merged(a: Value, b: Value, data: Callable[[], Data]) -> Value:
    """A variable after a branch, whose arms left these values. `data` chooses between them."""
    if are_same(a, b):
        return a
    is_integer = a.type.dtype(0).dtype.kind in "iu" and not a.type.shape
    return Value(a.type, data(), hull(a.span, b.span) if is_integer else None)
