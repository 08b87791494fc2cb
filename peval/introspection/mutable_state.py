"""One interface to read and write mutable Python state: variables, containers and the like."""

import array as arrays
import operator
import pickle
import random
from collections import OrderedDict, deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from enum import Enum
from functools import partial
from itertools import chain
from queue import Queue
from types import CellType, GeneratorType
from typing import Any, NamedTuple

import numpy as np


class _Unset(Enum):
    UNSET = 0


UNSET = _Unset.UNSET
"""The value of a variable that has none."""


class Place(NamedTuple):
    """A piece of mutable state, whose contents are read and written as a list."""

    owner: Any
    read: Callable[[], list[Any]]
    write: Callable[[list[Any]], object] | None
    """`None` if it cannot be put back."""
    is_packed: bool = False
    """Whether the contents only describe it, as bytes do an array."""
    is_foreign: bool = False
    """Whether it is inside an installed package's object, which must never hold a placeholder."""


def variable(owner: Any, name: str) -> Place:
    """A cell's contents, a slot, or an attribute of a class."""

    def read() -> list[Any]:
        if isinstance(owner, type):
            return [vars(owner).get(name, UNSET)]
        try:
            return [object.__getattribute__(owner, name)]
        except (AttributeError, ValueError):
            return [UNSET]

    def write(values: list[Any]) -> None:
        base: Any = type if isinstance(owner, type) else object
        if values[0] is UNSET:
            base.__delattr__(owner, name)
        else:
            base.__setattr__(owner, name, values[0])

    return Place(owner, read, write)


def cell(held: CellType) -> Place:
    """The variable in a closure's cell."""
    return variable(held, "cell_contents")


def entry(table: dict[str, Any], name: str) -> Place:
    """One global of a module, or one attribute of an object."""

    def write(values: list[Any]) -> None:
        table[name] = values[0]
        if values[0] is UNSET:
            del table[name]

    return Place(table, lambda: [table.get(name, UNSET)], write)


def container(item: Any) -> Place | None:
    """The items of a list, dict, set or deque. A subclass's own methods are not called."""
    if isinstance(item, arrays.array):
        refill = partial(item.__setitem__, slice(None))
        return Place(item, item.tolist, lambda values: refill(arrays.array(item.typecode, values)))
    base: Any = next((c for c in type(item).__mro__ if c in _CONTAINERS), None)
    if base is None:
        return None
    fill = base.extend if base in (list, deque, bytearray) else base.update

    def write(values: list[Any]) -> None:
        base.clear(item)
        if not issubclass(base, dict):
            fill(item, values)
            return
        for key, value in zip(values[::2], values[1::2], strict=True):
            base.__setitem__(item, key, value)

    if issubclass(base, dict):
        return Place(item, lambda: list(chain.from_iterable(base.items(item))), write)
    return Place(item, lambda: list(base.__iter__(item)), write)


_CONTAINERS = (list, OrderedDict, dict, set, deque, bytearray)


def array(item: np.ndarray[Any, Any]) -> Place:
    """The elements of a numpy array, as bytes unless they are objects."""
    plain = np.ndarray.view(item, np.ndarray)
    if plain.dtype.hasobject:
        return Place(item, lambda: list(plain.flat), lambda values: _fill(plain, values))

    def write(values: list[Any]) -> None:
        plain[...] = np.frombuffer(values[0], plain.dtype).reshape(plain.shape)

    return Place(item, lambda: [plain.tobytes()], write if plain.flags.writeable else None, True)


def _fill(objects: np.ndarray[Any, Any], values: list[Any]) -> None:
    for position, value in zip(np.ndindex(objects.shape), values, strict=True):
        objects[position] = value


GENERATORS = (np.random.Generator, np.random.BitGenerator, np.random.RandomState, random.Random)


def generator(item: Any) -> Place:
    """The state of a source of random numbers."""
    if isinstance(item, random.SystemRandom):
        return Place(item, lambda: [object()], None, True)
    get: Callable[[], Any]
    put: Callable[[Any], object]
    if isinstance(item, random.Random):
        get, put = item.getstate, item.setstate
    elif isinstance(item, np.random.RandomState):
        get, put = partial(item.get_state, legacy=False), item.set_state
    else:
        bits = getattr(item, "bit_generator", item)
        get, put = partial(getattr, bits, "state"), partial(setattr, bits, "state")
    # The pickles are made here, and are only a way to compare states that hold arrays.
    return Place(item, lambda: [pickle.dumps(get())], lambda v: put(pickle.loads(v[0])), True)


def stream(item: Iterator[Any] | Queue[Any]) -> Place:
    """The visible part of an iterator's position, which may miss a step and cannot be written."""

    def read() -> list[Any]:
        if isinstance(item, GeneratorType) and item.gi_frame:
            return [item.gi_frame.f_lasti, *item.gi_frame.f_locals.values()]
        with suppress(Exception):
            return [item.qsize() if isinstance(item, Queue) else operator.length_hint(item)]
        return []

    return Place(item, read, None, True)
