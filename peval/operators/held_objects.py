"""Compares the objects that an operator holds whole, such as functions and settings.

Two count as the same only if a rule cannot tell them apart. `==` does not show that: it may leave a
field out, and an object that is equal to itself may have changed since an operator last held it.
"""

from __future__ import annotations

import copy
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from enum import Enum
from types import BuiltinFunctionType, FunctionType, MethodType
from typing import Any
from weakref import WeakValueDictionary

import numpy as np

from peval.introspection.snapshots import Snapshot
from peval.introspection.source_lines import is_framework_module

_MOST_PARTS = 10_000
_DEEPEST = 64


class Held:
    """An object that an operator holds, with a snapshot of its state at that time."""

    def __init__(self, value: Any) -> None:
        self.value = value
        self._snapshot = Snapshot(value, is_thorough=True)
        self.placeholders = self._snapshot.placeholders
        self.is_stateful = bool(self._snapshot.streams)
        """Whether using it changes it, so that each operator needs a run of its rule."""
        self._content: Hashable = None
        self._hash = id(self)

    @staticmethod
    def of(value: Any) -> Held:
        held = _latest.get(id(value))
        if held is None or not held.is_unchanged():
            held = _latest[id(value)] = Held(value)
            if _is_value(value) and not held.placeholders:
                held._content = _Contents().of(value)
                held._hash = hash(held._content or id(held))
        return held

    def is_unchanged(self) -> bool:
        return not self.is_stateful and not self._snapshot.changes()

    def problem(self) -> str | None:
        """Why the object cannot go into a stored cache key, as a noun phrase, or `None`."""
        if type(self.value) in (list, tuple, dict):  # Others of these are taken apart.
            return "data that is nested too deeply"
        return None if self.is_unchanged() else f"a {type(self.value).__name__} that changes"

    @contextmanager
    def restored(self) -> Iterator[None]:
        later = [] if self.is_stateful else self._snapshot.restore()
        try:
            yield
        finally:
            self.is_stateful = self.is_stateful or (not later and not self.is_unchanged())
            for place, _, new in later:
                if place.write:
                    place.write(new)

    def __eq__(self, other: object) -> bool:
        if self is other or type(other) is not Held or self.is_stateful or other.is_stateful:
            return self is other
        return self._content is not None and self._content == other._content

    def __hash__(self) -> int:
        return self._hash

    def __reduce__(self) -> tuple[Any, ...]:
        return Held.of, (self.value,)


_latest: WeakValueDictionary[int, Held] = WeakValueDictionary()


@contextmanager
def as_when_applied(objects: Sequence[Held]) -> Iterator[None]:
    """Restore the objects to their snapshots for a while, and then undo that."""
    with ExitStack() as stack:
        for held in objects:
            stack.enter_context(held.restored())
        yield


def is_fixed(item: Any) -> bool:
    """Whether an object is bytes, or a framework's class, function or enum that never changes."""
    if isinstance(item, type):
        return is_framework_module(item.__module__)
    if type(item) is FunctionType:
        return not item.__closure__ and is_framework_module(item.__globals__.get("__name__") or "")
    return type(item) is bytes or (isinstance(item, Enum) and is_fixed(type(item)))


def _is_value(item: Any) -> bool:
    """Whether an object is hashable and has its own `==`, so that a copy can replace it."""
    cls: Any = type(item)
    by_identity = cls.__eq__ is object.__eq__ or cls is BuiltinFunctionType
    return not by_identity and cls.__hash__ is not None and not isinstance(item, Enum)


def reduced(item: Any) -> tuple[Any, ...] | None:
    """An object's pickle recipe (callable, arguments, state, items, pairs), if it has one."""
    try:
        recipe = item.__reduce_ex__(4)
    except Exception:
        return None
    if isinstance(recipe, str):
        return None
    make, arguments, state, items, pairs = (*recipe, None, None, None)[:5]
    return make, arguments, state, items and list(items), pairs and list(pairs)


@dataclass(frozen=True)
class Recipe:
    """Makes an object from the rest of what `reduced` gives."""

    make: Callable[..., Any]

    def build(self, *parts: Any) -> Any:
        return copy.copy(_Reduced((self.make, *parts)))


@dataclass
class _Reduced:
    recipe: tuple[Any, ...]

    def __reduce_ex__(self, _: object) -> tuple[Any, ...]:
        return self.recipe


class _UnlistableState(Exception):
    """An object's state cannot be listed."""


class _Contents:
    """All of an object's state, with the type of each part, as nested tuples."""

    def __init__(self) -> None:
        self._parts = 0

    def of(self, item: Any) -> Hashable:
        try:
            contents: Hashable = self._visit(item, 0)
        except _UnlistableState:
            return None
        return contents

    def _visit(self, item: Any, depth: int) -> Any:
        cls, self._parts = type(item), self._parts + 1
        if depth > _DEEPEST or self._parts > _MOST_PARTS:
            raise _UnlistableState
        if item is None or cls in (bool, int, str) or is_fixed(item):
            return cls, item
        if cls in (float, complex) or (cls is np.ndarray and not item.dtype.hasobject):
            array = np.asarray(item)
            return cls, array.dtype, array.shape, array.tobytes()
        if cls in (tuple, list, set, frozenset):
            parts = list(item)
        elif cls is dict:
            parts = list(item.items())
        elif cls is MethodType:
            parts = [item.__func__, item.__self__]
        elif not _is_value(item):
            return Held.of(item)
        elif recipe := reduced(item):
            # Its own `__reduce__` or `__getstate__` may leave something out.
            parts = [cls, *recipe[1:], object.__getstate__(item)]
        else:
            raise _UnlistableState
        return cls, *[self._visit(part, depth + 1) for part in parts]
