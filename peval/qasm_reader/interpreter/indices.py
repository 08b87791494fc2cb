"""The positions that indices, slices and index sets pick, and whether they are in range."""

from collections import Counter
from collections.abc import Sequence
from functools import reduce
from typing import Any

import numpy as np
from openqasm3 import ast, dumps

from peval.qasm_reader.classical.data import Data, both, is_known, select
from peval.qasm_reader.classical.indexing import Selection
from peval.qasm_reader.classical.integers import add, arithmetic, compare
from peval.qasm_reader.classical.values import INT, Value, is_within
from peval.qasm_reader.errors import counted, invalid, needs_value
from peval.qasm_reader.interpreter.expressions import Expressions
from peval.qasm_reader.text.nodes import calls_subroutine


class Indices(Expressions):
    """Code that wraps or guards an index is left out where the check has shown it needless."""

    def selections(self, index: Any, sizes: Sequence[int], name: str) -> list[Selection]:
        """What one pair of brackets picks in each dimension."""
        items = index if type(index) is list else [index]
        if len(items) > len(sizes):
            message = f"{name} has {counted(len(sizes), 'dimension')}, and {len(items)} indices."
            raise invalid(message)
        return [self._selection(item, size, name) for item, size in zip(items, sizes, strict=False)]

    def _selection(self, node: Any, size: int, name: str) -> Selection:
        if type(node) is ast.RangeDefinition:
            first, count, step, is_in_range = self.stretch(node, size, name)
            if not is_known(count.data):
                raise needs_value("The length of a slice")
            return Selection(first, count.data, step, is_in_range=is_in_range)
        if type(node) is ast.DiscreteSet:
            found = [self._position(item, size, name) for item in node.values]
            positions, checks = zip(*found, strict=True)
            is_in_range = reduce(both, checks)
            return Selection(positions[0], len(found), listed=positions, is_in_range=is_in_range)
        position, is_in_range = self._position(node, size, name)
        return Selection(position, is_single=True, is_in_range=is_in_range)

    def _position(self, node: Any, size: int, name: str) -> tuple[Value, Data]:
        """An index as it counts from the start, and whether it is in range."""
        index = self.integer(node, "An index")
        if not is_known(index.data) and not size:
            raise invalid(f"{name} is empty, and cannot be indexed.")
        if is_known(index.data) and not -size <= index.data < size:
            raise _out_of_range(index.data, size, name)
        if self._is_inside(node, index, size):
            return Value(
                INT, index.data, (max(index.span[0], 0), min(index.span[1], size - 1))
            ), True
        index = _from_start(index, size)
        return index, _is_in_range(index, size)

    def _is_inside(self, node: Any, index: Value, size: int) -> bool:
        """Whether an index is sure to be in range without counting from the end."""
        if is_within(index.span, (0, size - 1)):
            return True
        return self.findings.clears(node) and not is_known(index.data)

    def stretch(self, node: Any, size: int, name: str) -> tuple[Value, Value, int, Data]:
        """A slice's first position, its length and its step, and whether all of it is in range."""
        step = self.integer(node.step, "A range's step").data if node.step else 1
        if not is_known(step):
            raise needs_value("The step of a slice")
        if not step:
            raise invalid("A range's step is 0.")
        first, end = (Value(INT, place) for place in (0, size - 1)[:: 1 if step > 0 else -1])
        starts_inside: Data = True
        if node.start:
            first, starts_inside = self._position(node.start, size, name)
        if node.end:  # It need not be in range itself, as in [0:2:3] of three.
            end = _from_start(self.integer(node.end, "An index"), size)
        distance = arithmetic("-", end, first)
        if not is_known(distance.data) and (fixed := self._fixed_distance(node)) is not None:
            distance = Value(INT, fixed)
        count = arithmetic("/", add(distance, step), Value(INT, step))
        if is_known(count.data) and count.data < 1:
            raise invalid(f"A slice of {name} is empty.", "To go backwards, give a step of -1.")
        last = arithmetic("+", first, arithmetic("*", add(count, -1), Value(INT, step)))
        if is_known(last.data) and not 0 <= last.data < size:
            raise _out_of_range(last.data - size * (last.data < 0), size, name)
        ends_inside = self._is_inside(node, last, size) or _is_in_range(last, size)
        return first, count, step, both(starts_inside, ends_inside)

    def _fixed_distance(self, node: Any) -> int | None:
        """How far a slice such as `[2*i : 2*i + 1]` reaches, if its variables cancel."""
        if not (node.start and node.end) or calls_subroutine(node):
            return None
        terms = self._terms(node.end)
        terms.subtract(self._terms(node.start))
        constant = terms.pop("", 0)
        return None if any(terms.values()) else constant

    def _terms(self, node: Any) -> Counter[str]:
        """An integer expression as multiples of its unknown parts, and under "" the rest."""
        if is_known(number := self.integer(node, "An index").data):
            return Counter({"": number})
        if type(node) is ast.BinaryExpression and node.op.name in ("+", "-", "*"):
            left, right = self._terms(node.lhs), self._terms(node.rhs)
            if node.op.name != "*":
                (left.update if node.op.name == "+" else left.subtract)(right)
                return left
            for factor, terms in ((left, right), (right, left)):
                if factor.keys() == {""}:
                    return Counter({part: factor[""] * times for part, times in terms.items()})
        return Counter({dumps(node): 1})


def _from_start(index: Value, size: int) -> Value:
    low, high = index.span
    if low >= 0:
        return index
    is_negative = compare("<", index, Value(INT, 0)).data
    data = select(is_negative, add(index, size).data, index.data, np.int64)
    return Value(INT, data, (min(low + size, 0), max(high, size - 1)))


def _is_in_range(index: Value, size: int) -> Data:
    above = index.span[0] >= 0 or compare(">=", index, Value(INT, 0)).data
    below = index.span[1] < size or compare("<", index, Value(INT, size)).data
    return both(above, below)


def _out_of_range(index: int, size: int, name: str) -> Exception:
    return invalid(f"The index {index} is out of range for {name}, whose size is {size:,}.")
