"""Names with indices: the qubits, bits and elements that they pick, to read or to assign to."""

from typing import Any

import numpy as np
from openqasm3 import ast

from peval.qasm_reader.classical.casts import stored, timing_error
from peval.qasm_reader.classical.data import equals, is_known, select
from peval.qasm_reader.classical.indexing import (
    Selection,
    bits_for,
    part_of,
    reachable,
    sizes_of,
    with_part,
)
from peval.qasm_reader.classical.values import (
    BIT,
    INT,
    Cell,
    Kind,
    Register,
    Value,
    bits,
    cells_of,
    variable,
)
from peval.qasm_reader.errors import invalid, needs_value, too_large
from peval.qasm_reader.interpreter.expressions import check_measured
from peval.qasm_reader.interpreter.indices import Indices
from peval.qasm_reader.interpreter.state import Entity, cost_of_copying
from peval.qasm_reader.limits import MOST_QUBITS
from peval.qasm_reader.quantum.qubits import Qubits, Stretch, has_repeats, listed, single
from peval.qasm_reader.text.nodes import joined, literal_index, unindexed


class Places(Indices):
    """Reads and assigns."""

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
            (selection,) = self.selections(index, [held.size], repr(base.name))
            held = held.part(selection, self._is_alone(held))
        return held

    def operand(self, node: Any) -> Qubits | Stretch:
        """The qubits of a gate or a reset, whose number need not be known."""
        base, indices = unindexed(node)
        held = self.lookup(base.name)
        match indices:
            case [[ast.RangeDefinition() as index]] if (
                isinstance(held, Qubits) and not held.is_single
            ):
                first, count, step, is_in_range = self.stretch(index, held.size, repr(base.name))
                if not is_known(count.data):
                    return Stretch(held, first, count, step, is_in_range)
                selection = Selection(first, count.data, step, is_in_range=is_in_range)
                return held.part(selection, self._is_alone(held))
        return self.qubits(node)

    def _is_alone(self, register: Qubits) -> bool:
        return register.size == self.width and not register.listed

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
            (selection,) = self.selections(index, [len(held.cells)], repr(base.name))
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
                (selection,) = self.selections(indices[0], [len(held.cells)], name)
                value, indices = _bits_of(held, selection), indices[1:]
            else:
                value = held.value
        if value.type.kind is Kind.DURATION:
            raise timing_error()
        for index in indices:
            value = part_of(value, self.selections(index, sizes_of(value), name))
        return value

    def store(self, node: Any, value: Value, is_measured: bool = False) -> None:
        """Assign to a variable, or to a part of one."""
        base, indices = unindexed(node)
        held, name = self.lookup(base.name), repr(base.name)
        assert not isinstance(held, Qubits)
        if not (isinstance(held, Register) and indices):
            self.machine.note_work(cost_of_copying(held))
        if isinstance(held, Register) and len(indices) <= 1:
            whole = Selection(Value(INT, 0), len(held.cells))
            (selection,) = self.selections(indices[0], [whole.size], name) if indices else [whole]
            check_measured(value, selection.size if is_measured else None)
            _store_bits(held, selection, value)
            return
        if is_measured and not indices and held.value.type.is_truth:
            check_measured(value, 1)
        new = self._replaced(held.value, indices, value, name)
        if isinstance(held, Register):
            _store_bits(held, Selection(Value(INT, 0), len(held.cells)), new)
        else:
            held.value = new

    def _replaced(self, old: Value, indices: list[Any], new: Value, name: str) -> Value:
        if not indices:
            return stored(new, old.type)
        selections = self.selections(indices[0], sizes_of(old), name)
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
        if type(position.data) is int and 0 <= position.data < len(register.cells):
            register.cells[position.data].value = Value(BIT, bit)
            continue
        for place in reachable(position, len(register.cells)):
            cell = register.cells[place]
            chosen = select(equals(position.data, place), bit, cell.value.data, np.bool_)
            cell.value = Value(BIT, chosen)
