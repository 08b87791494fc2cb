"""Faster forms of the PennyLane helpers that rules call for each gate. The answers are the same."""

import inspect
from collections.abc import Callable, Sequence
from itertools import chain
from types import SimpleNamespace
from typing import Any

import numpy as np
from pennylane.wires import Wires

from peval.frontend import _pennylane as private
from peval.frontend.labels import Placeholder, Slot

_INTEGERS = (int, np.int64)
_PLACEHOLDERS = frozenset({Placeholder, Slot})
_sources: dict[Any, str] = {}


def allclose(original: Callable[..., Any]) -> Callable[..., Any]:
    """Rules ask it of single bits, and numpy takes a hundred times as long as the comparison."""

    def close(a: Any, b: Any, *args: Any, **kwargs: Any) -> Any:
        if type(a) in _INTEGERS and type(b) is int and abs(b) < 2 and not (args or kwargs):
            return bool(a == b)
        return original(a, b, *args, **kwargs)

    return close


def quick_all_wires(original: Callable[..., Any]) -> Any:
    def all_wires(list_of_wires: Any, sort: bool = False) -> Any:
        labels = None if sort else _placeholders(list_of_wires)
        if labels is None:
            return original(list_of_wires, sort)
        unique = dict(zip(map(id, labels), labels, strict=True))
        return private.unchecked_wires(tuple(unique.values()))

    return staticmethod(all_wires)


def shared_wires(original: Callable[..., Any]) -> Any:
    def intersection(list_of_wires: Any) -> Any:
        labels = _placeholders(list_of_wires)
        if labels and len(list_of_wires) > 1 and len(set(map(id, labels))) == len(labels):
            return private.unchecked_wires(())
        return original(list_of_wires)

    return staticmethod(intersection)


def _placeholders(registers: Sequence[Any]) -> list[Any] | None:
    """All the labels, if their addresses can stand in for their slow hashes."""
    if type(registers) not in (list, tuple) or any(type(r) is not Wires for r in registers):
        return None
    labels = list(chain.from_iterable([register.labels for register in registers]))
    return labels if _PLACEHOLDERS.issuperset(map(type, labels)) else None


def _source(function: Any) -> str:
    code = getattr(function, "__code__", None)
    if code is None or code not in _sources:
        _sources[code] = inspect.getsource(function)
    return _sources[code]


INSPECT = SimpleNamespace(**{**vars(inspect), "getsource": _source})
"""Without it, each adjoint or controlled rule would tokenise its own source file."""
