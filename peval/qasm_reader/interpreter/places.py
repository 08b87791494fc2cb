"""Names with indices: the qubits, bits and elements that they pick, to read or to assign to."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np
from openqasm3 import ast, dumps

from peval.qasm_reader.classical.casts import cast, timing_error
from peval.qasm_reader.classical.data import Data, both, equals, is_known, select
from peval.qasm_reader.classical.indexing import (
    Selection,
    bits_for,
    part_of,
    reachable,
    sizes_of,
    with_part,
)
from peval.qasm_reader.classical.integers import add, compare
from peval.qasm_reader.classical.values import (
    BIT,
    INT,
    Cell,
    Kind,
    Register,
    Value,
    bits,
    cells_of,
    is_within,
    variable,
)
from peval.qasm_reader.errors import counted, invalid, needs_value, too_large
from peval.qasm_reader.interpreter.expressions import Expressions, check_measured
from peval.qasm_reader.interpreter.state import Entity
from peval.qasm_reader.limits import MOST_QUBITS
from peval.qasm_reader.quantum.qubits import Qubits, has_repeats, listed, single
from peval.qasm_reader.text.nodes import calls_subroutine, joined, literal_index, unindexed


class Places(Expressions):
    """Resolves indices, slices and index sets."""

    def _selections(self, index: Any, sizes: Sequence[int], name: str) -> list[Selection]:
        """What one pair of brackets picks in each dimension."""
        items = index if type(index) is list else [index]
        if len(items) > len(sizes):
            message = f"{name} has {counted(len(sizes), 'dimension')}, and {len(items)} indices."
            raise invalid(message)
        return [self._selection(item, size, name) for item, size in zip(items, sizes, strict=False)]

    def _selection(self, node: Any, size: int, name: str) -> Selection:
        if type(node) is ast.RangeDefinition:
            return self._slice(node, size, name)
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
        if is_known(index.data):
            if not -size <= index.data < size:
                raise _out_of_range(index.data, size, name)
            if index.data < 0:
                self.findings.doubtful.add(id(node))
            return Value(INT, index.data % size), True
        if not size:
            raise invalid(f"{name} is empty, and cannot be indexed.")
        if is_within(index.span, (0, size - 1)):
            return index, True
        if self.findings.is_complete and id(node) not in self.findings.doubtful:
            return Value(INT, index.data, (0, size - 1)), True
        self.findings.doubtful.add(id(node))
        low, high = index.span
        if low < 0:
            is_negative = compare("<", index, Value(INT, 0)).data
            data = select(is_negative, add(index, size).data, index.data, np.int64)
            index = Value(INT, data, (min(low + size, 0), max(high, size - 1)))
        above = index.span[0] >= 0 or compare(">=", index, Value(INT, 0)).data
        below = index.span[1] < size or compare("<", index, Value(INT, size)).data
        return index, both(above, below)

    def _slice(self, node: Any, size: int, name: str) -> Selection:
        step = self.integer(node.step, "A range's step").data if node.step else 1
        if not is_known(step):
            raise needs_value("The step of a slice")
        if not step:
            raise invalid("A range's step is 0.")
        defaults = (0, size - 1) if step > 0 else (size - 1, 0)
        first, starts_inside = (
            self._position(node.start, size, name)
            if node.start
            else (Value(INT, defaults[0]), True)
        )
        end = self.integer(node.end, "An index") if node.end else Value(INT, defaults[1])
        if is_known(first.data) and is_known(end.data):
            # The end itself need not be in range, as in [0:2:12] of twelve.
            distance = end.data + size * (end.data < 0) - first.data
        elif (distance := self._distance(node)) is None:
            raise needs_value("The length of a slice")
        count = distance // step + 1
        if count < 1:
            raise invalid(f"A slice of {name} is empty.", "To go backwards, give a step of -1.")
        last = add(first, (count - 1) * step)
        if is_known(last.data) and not 0 <= last.data < size:
            raise _out_of_range(last.data - size * (last.data < 0), size, name)
        if not is_known(last.data) and not self.findings.is_complete:
            self.findings.doubtful.add(id(node))
        is_sure = is_within(last.span, (0, size - 1)) or (
            self.findings.is_complete and id(node) not in self.findings.doubtful
        )
        limit = ("<", Value(INT, size)) if step > 0 else (">=", Value(INT, 0))
        ends_inside = is_sure or compare(limit[0], last, limit[1]).data
        return Selection(first, count, step, is_in_range=both(starts_inside, ends_inside))

    def _distance(self, node: Any) -> int | None:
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

    def qubits(self, node: Any) -> Qubits:
        base, indices = unindexed(node)
        held = self.lookup(base.name) if type(base) is ast.Identifier else None
        if not isinstance(held, Qubits):
            raise invalid("A classical value is given where qubits are needed.")
        number = literal_index(indices)
        if number is not None and number < held.size and not held.is_single:
            return single(held.at(Value(INT, number)))
        for index in indices:
            if held.is_single:
                raise invalid(f"{base.name!r} is one qubit, and cannot be indexed.")
            (selection,) = self._selections(index, [held.size], repr(base.name))
            is_alone = held.size == self.width and not held.listed
            held = held.part(selection, is_alone)
        return held

    def entity(self, node: Any) -> Entity:
        base, _ = unindexed(node)
        if type(base) is ast.Identifier and isinstance(self.lookup(base.name), Qubits):
            return self.qubits(node)
        return variable(self.value(node))

    def alias(self, node: Any) -> Entity:
        """The qubits or bits that `let` names."""
        parts = joined(node)
        if not isinstance(self.lookup(unindexed(parts[0])[0].name), Qubits):
            held = list(map(self._aliased_bits, parts))
            cells = tuple(cell for part in held for cell in cells_of(part))
            return held[0] if len(held) == 1 else Register(cells)
        registers = list(map(self.qubits, parts))
        if len(registers) == 1:
            return registers[0]
        if sum(register.size for register in registers) > MOST_QUBITS:
            raise too_large(f"An alias has more than {MOST_QUBITS:,} qubits.")
        wires = [wire for register in registers for wire in register.wires()]
        if has_repeats(wires):
            raise invalid("`++` joins registers that share a qubit.")
        return listed(wires)

    def _aliased_bits(self, node: Any) -> Cell | Register:
        base, indices = unindexed(node)
        held = self.lookup(base.name)
        assert not isinstance(held, Qubits)
        for index in indices:
            if not isinstance(held, Register):
                break
            (selection,) = self._selections(index, [len(held.cells)], repr(base.name))
            if not all(is_known(position.data) for position in selection.positions()):
                raise needs_value("The index in an alias of bits")
            cells = tuple(held.cells[position.data] for position in selection.positions())
            held = cells[0] if selection.is_single else Register(cells)
        else:
            if isinstance(held, Register) or held.value.type == BIT:
                return held
        raise invalid("`let` can only name qubits or bits.", "Declare a variable.")

    def read(self, node: Any) -> Value:
        base, indices = unindexed(node)
        if type(base) is not ast.Identifier:
            value, name = self.value(base), "The value"
        else:
            held, name = self.lookup(base.name), repr(base.name)
            if isinstance(held, Qubits):
                raise invalid(f"{name} is made of qubits, and is used as a value.", "Measure it.")
            if isinstance(held, Register) and indices:  # Reading one bit must not visit them all.
                (selection,) = self._selections(indices[0], [len(held.cells)], name)
                value, indices = _bits_of(held, selection), indices[1:]
            else:
                value = held.value
        if value.type.kind is Kind.DURATION:
            raise timing_error()
        for index in indices:
            value = part_of(value, self._selections(index, sizes_of(value), name))
        return value

    def store(self, node: Any, value: Value, is_measured: bool = False) -> None:
        """Assign to a variable, or to a part of one."""
        base, indices = unindexed(node)
        held, name = self.lookup(base.name), repr(base.name)
        assert not isinstance(held, Qubits)
        if isinstance(held, Register) and len(indices) <= 1:
            whole = Selection(Value(INT, 0), len(held.cells))
            (selection,) = self._selections(indices[0], [whole.size], name) if indices else [whole]
            check_measured(value, selection.size if is_measured else None)
            _store_bits(held, selection, value)
            return
        if is_measured and not indices and held.value.type.is_truth:
            check_measured(value, 1)
        new = self._replaced(held.value, indices, value, name)
        if isinstance(held, Register):
            _store_bits(held, Selection(Value(INT, 0), len(held.cells)), new)
        else:
            held.value = replace(new, type=held.value.type)

    def _replaced(self, old: Value, indices: list[Any], new: Value, name: str) -> Value:
        if not indices:
            return cast(new, old.type)
        selections = self._selections(indices[0], sizes_of(old), name)
        if len(indices) > 1:
            new = self._replaced(part_of(old, selections), indices[1:], new, name)
        return with_part(old, selections, new)


def _bits_of(register: Register, selection: Selection) -> Value:
    if not all(is_known(position.data) for position in selection.positions()):
        return part_of(register.value, [selection])
    found = [register.cells[position.data].value for position in selection.positions()]
    return found[0] if selection.is_single else bits([bit.data for bit in found])


def _store_bits(register: Register, selection: Selection, value: Value) -> None:
    for position, bit in zip(selection.positions(), bits_for(selection, value), strict=True):
        for place in reachable(position, len(register.cells)):
            cell = register.cells[place]
            chosen = select(equals(position.data, place), bit, cell.value.data, np.bool_)
            cell.value = Value(BIT, chosen)


def _out_of_range(index: int, size: int, name: str) -> Exception:
    shown = index if index.bit_length() < 100 else "given"
    return invalid(f"The index {shown} is out of range for {name}, whose size is {size:,}.")
