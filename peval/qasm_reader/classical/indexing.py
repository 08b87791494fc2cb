"""Reading and replacing the parts of arrays, bit registers and integers."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import lax

from peval.qasm_reader.classical.casts import as_pattern, bit_at, cast, stored
from peval.qasm_reader.classical.data import (
    Data,
    compute,
    equals,
    is_known,
    pick,
    plain,
    select,
    typed,
)
from peval.qasm_reader.classical.integers import add, wrapped
from peval.qasm_reader.classical.values import BIT, INT, Kind, Type, Value, bits
from peval.qasm_reader.errors import invalid


@dataclass(frozen=True, slots=True)
class Selection:
    """The positions that one index picks. They count from the start, and are integers."""

    first: Value
    size: int = 1
    step: int = 1
    listed: tuple[Value, ...] = ()
    """Those of an index set, which follow no pattern."""
    is_single: bool = False
    """Whether it is a plain index, which takes away a dimension."""
    is_in_range: Data = True
    """Whether all are, which may only be known at run time."""

    def positions(self) -> Sequence[Value]:
        if type(first := self.first.data) is int and not self.listed:
            return [Value(INT, first + k * self.step) for k in range(self.size)]
        return self.listed or [add(self.first, k * self.step) for k in range(self.size)]


def sizes_of(value: Value) -> tuple[int, ...]:
    """The length of each dimension that can be indexed."""
    of = value.type
    if of.shape:
        return of.shape
    if of.is_real or of.kind is Kind.COMPLEX or of.is_truth:
        raise invalid(f"A value of type {of} cannot be indexed.")
    return (of.width or 64,)


def part_of(value: Value, selections: Sequence[Selection]) -> Value:
    """What one pair of brackets reads."""
    if value.type.shape:
        return _read_array(value, selections)
    (selection,) = selections
    if value.type.kind is Kind.BITS:
        found = [_bit_of_register(value, position) for position in selection.positions()]
    else:
        found = [bit_at(as_pattern(value), position) for position in selection.positions()]
    return Value(BIT, found[0]) if selection.is_single else bits(found)


def _bit_of_register(register: Value, position: Value) -> Data:
    if is_known(position.data):
        return register.data[position.data]
    if len(register.data) < 63:  # As an integer it needs no array at run time.
        return bit_at(as_pattern(register), position)
    return pick(register.data, position.data)


def with_part(value: Value, selections: Sequence[Selection], part: Value) -> Value:
    """The value after an assignment to what one pair of brackets names."""
    if value.type.shape:
        return _write_array(value, selections, part)
    (selection,) = selections
    register = Type(Kind.BITS, sizes_of(value)[0])
    found = list(cast(value, register).data)
    for position, bit in zip(selection.positions(), bits_for(selection, part), strict=True):
        for place in reachable(position, len(found)):
            found[place] = select(equals(position.data, place), bit, found[place], np.int64)
    if value.type.kind is Kind.BITS:
        return bits(found)
    return wrapped(as_pattern(bits(found)), value.type)


def bits_for(selection: Selection, part: Value) -> Sequence[Data]:
    """The bits that are assigned to a selection."""
    if selection.is_single and part.type.kind is not Kind.BITS:
        return [cast(part, BIT).data]
    return tuple(cast(part, Type(Kind.BITS, selection.size)).data)


def reachable(position: Value, size: int) -> range:
    """The places in a register that a position may be."""
    low, high = position.span
    return range(max(low, 0), min(high + 1, size))


def _shape_after(of: Type, selections: Sequence[Selection]) -> tuple[int, ...]:
    return (*(s.size for s in selections if not s.is_single), *of.shape[len(selections) :])


def _key(selections: Sequence[Selection], firsts: Sequence[Data], shape: Sequence[int]) -> Any:
    """numpy's index for known positions, each kept within the array."""
    key: list[Any] = []
    for selection, first, size in zip(selections, firsts, shape, strict=False):
        reach = (selection.size - 1) * selection.step
        first = min(max(first, 0, -reach), size - 1, size - 1 - reach)
        stop = first + selection.size * selection.step
        run = slice(first, stop if stop >= 0 else None, selection.step)
        key.append(first if selection.is_single else run)
    return tuple(key)


def _window(selections: Sequence[Selection], shape: Sequence[int]) -> tuple[Any, Any, Any]:
    """The corner and the size of the block that holds a selection, and its index in that."""
    corner, sizes, key = [], list(shape), []
    for axis, selection in enumerate(selections):
        reach = (selection.size - 1) * selection.step
        corner.append(typed(add(selection.first, min(reach, 0)).data, np.int64))
        sizes[axis] = abs(reach) + 1
        key.append(0 if selection.is_single else slice(None, None, selection.step))
    return corner + [typed(0, np.int64)] * (len(shape) - len(corner)), sizes, tuple(key)


def _firsts(selections: Sequence[Selection]) -> list[Data]:
    if any(selection.listed for selection in selections):
        raise invalid("An array cannot be indexed by a set.", "Use an index or a range.")
    return [selection.first.data for selection in selections]


def _read_array(array: Value, selections: Sequence[Selection]) -> Value:
    of, shape = array.type, _shape_after(array.type, selections)

    def known(table: Any, *firsts: int) -> Data:
        return plain(table[_key(selections, firsts, of.shape)])

    def traced(table: Any, *firsts: Data) -> Data:
        if all(map(is_known, firsts)):
            return table[_key(selections, firsts, of.shape)]
        corner, sizes, key = _window(selections, of.shape)
        block = lax.dynamic_slice(table, corner, sizes, allow_negative_indices=False)
        return lax.reshape(block, shape) if all(s.step == 1 for s in selections) else block[key]

    data = compute(known, traced, array.data, *_firsts(selections))
    span = None
    if is_known(array.data) and not is_known(data) and array.data.dtype.kind in "iu":
        span = int(array.data.min()), int(array.data.max())
    return Value(of._replace(shape=shape), data, span)


def _write_array(array: Value, selections: Sequence[Selection], part: Value) -> Value:
    of = array.type
    part = stored(part, of._replace(shape=_shape_after(of, selections)))

    def known(table: Any, new: Data, *firsts: int) -> Data:
        table = table.copy()
        table[_key(selections, firsts, of.shape)] = new
        return table

    def traced(table: Any, new: Data, *firsts: Data) -> Data:
        table, new = typed(table, of.dtype), typed(new, of.dtype)
        corner, sizes, key = _window(selections, of.shape)
        if all(selection.step == 1 for selection in selections):
            block = lax.reshape(new, sizes)
        else:
            block = jnp.asarray(lax.dynamic_slice(table, corner, sizes)).at[key].set(new)
        return lax.dynamic_update_slice(table, block, corner, allow_negative_indices=False)

    return Value(of, compute(known, traced, array.data, part.data, *_firsts(selections)))


def stacked(rows: Sequence[Value], of: Type) -> Value:
    """The array of these elements or rows."""
    row = of._replace(shape=of.shape[1:])
    data = [stored(value, row).data for value in rows]

    def known(*items: Data) -> Data:
        return np.array(items, of.dtype).reshape(of.shape)

    def traced(*items: Data) -> Data:
        return jnp.stack([typed(item, of.dtype) for item in items])

    return Value(of, compute(known, traced, *data))


def concatenated(parts: Sequence[Value]) -> Value:
    """The value of `a ++ b`, for arrays or for bits."""
    first = parts[0].type
    if not first.shape and all(p.type.kind in (Kind.BITS, Kind.BIT) for p in parts):
        return bits([b for p in parts for b in (p.data if type(p.data) is tuple else [p.data])])
    if not all(p.type.shape and p.type.shape[1:] == first.shape[1:] for p in parts):
        raise invalid("`++` joins only qubits, bits, or arrays whose rows have one shape.")
    data = [cast(part, first._replace(shape=part.type.shape)).data for part in parts]
    shape = (sum(part.type.shape[0] for part in parts), *first.shape[1:])
    whole = compute(lambda *a: np.concatenate(a), lambda *a: jnp.concatenate(a), *data)
    return Value(first._replace(shape=shape), whole)
