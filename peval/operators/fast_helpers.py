"""Faster replacements for the PennyLane helpers that rules call for each gate.

Each takes the original and returns a function with the same answers. The two for wires are also
needed for correctness: they note where placeholder wires were taken to differ from other wires.
"""

import inspect
import sys
from collections.abc import Callable, Sequence
from itertools import chain
from typing import Any

import numpy as np
from pennylane.wires import Wires

from peval.introspection.placeholders import Placeholder, Slot, assume_distinct
from peval.operators import _pennylane as private
from peval.patches.install import Overlay

_INTEGERS = (int, np.int64)
_PLACEHOLDERS = frozenset({Placeholder, Slot})
_NAMES = frozenset({str})
_PLAIN = frozenset({int, str, bool, float, tuple, type(None)})
_sources: dict[Any, str] = {}


def allclose(original: Callable[..., Any]) -> Callable[..., Any]:
    """`qml.math.allclose`, without numpy for a single bit, where it is a hundred times slower."""

    def close(a: Any, b: Any, *args: Any, **kwargs: Any) -> Any:
        if type(a) in _INTEGERS and type(b) is int and abs(b) < 2 and not (args or kwargs):
            return bool(a == b)
        return original(a, b, *args, **kwargs)

    return close


def quick_all_wires(original: Callable[..., Any]) -> Any:
    """`Wires.all_wires`, which joins placeholder wires without hashing them."""

    def all_wires(list_of_wires: Any, sort: bool = False) -> Any:
        registers = [w if type(w) is Wires else Wires(w) for w in list_of_wires]
        labels, types = _labels(registers)
        if sort and not _PLACEHOLDERS.isdisjoint(types):
            next(label for label in labels if type(label) in _PLACEHOLDERS).refuse()
        if not _PLACEHOLDERS.issuperset(types):
            return original(registers, sort)
        # Their addresses stand in for their slow hashes.
        unique = dict(zip(map(id, labels), labels, strict=True))
        return private.unchecked_wires(tuple(unique.values()))

    return staticmethod(all_wires)


def shared_wires(original: Callable[..., Any]) -> Any:
    """`Wires.shared_wires`, which sees without hashing that distinct placeholders share none."""

    def intersection(list_of_wires: Any) -> Any:
        registers = list(list_of_wires)
        if len(registers) > 1 and all(isinstance(register, Wires) for register in registers):
            labels, types = _labels(registers)
            if _PLACEHOLDERS.issuperset(types) and len(set(map(id, labels))) == len(labels):
                return private.unchecked_wires(())
        return original(registers)

    return staticmethod(intersection)


def _labels(registers: Sequence[Any]) -> tuple[list[Any], set[type]]:
    """The labels that are about to be compared with one another, and their types."""
    labels = list(chain.from_iterable([register.labels for register in registers]))
    types = set(map(type, labels))
    if Placeholder in types or (Slot in types and len(types) > 1):
        assume_distinct(labels, sys._getframe(2))  # Whoever called the method of `Wires`.
    return labels, types


def validated_once(original: Callable[[type, Any], None]) -> Callable[[type, Any], None]:
    """`_validate_resource_rep`, whose answer depends only on the class and the keywords' names."""
    valid: set[tuple[Any, ...]] = set()

    def validate(cls: type, params: Any) -> None:
        if (key := (cls, *params)) not in valid:
            original(cls, params)
            valid.add(key)

    return validate


def hashable(original: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """`_make_hashable`, which takes the plain values of a dict as they are."""

    def convert(item: Any) -> Any:
        if type(item) is not dict or not _NAMES.issuperset(map(type, item)):
            return original(item)
        return tuple(
            [(k, item[k] if type(item[k]) in _PLAIN else convert(item[k])) for k in sorted(item)]
        )

    return convert


def remembered_hash(original: Any) -> Any:
    """`Sum.hash`, worked out once for each sum. It is for a while in which none can change."""
    compute = getattr(original, "fget", original)
    known: dict[int, tuple[Any, int]] = {}

    def of(op: Any) -> int:
        if id(op) not in known:
            known[id(op)] = op, compute(op)
        return known[id(op)][1]

    return property(of) if isinstance(original, property) else of


def _source(function: Any) -> str:
    code = getattr(function, "__code__", None)
    if code is None or code not in _sources:
        _sources[code] = inspect.getsource(function)
    return _sources[code]


def with_cached_sources(original: Any) -> Overlay:
    """`inspect`, with a `getsource` that reads each function's source once."""
    return Overlay(original, getsource=_source)
