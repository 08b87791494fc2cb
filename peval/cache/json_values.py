"""Constants, labels and kinds of operator as JSON data, and back.

Reading imports nothing and calls nothing that the data names. A class is looked up among those
that are loaded, and a user's class or function among those that the running program holds.
"""

import base64
import json
import struct
from enum import Enum
from typing import Any

import numpy as np
from pennylane.measurements import MeasurementProcess
from pennylane.operation import Operator
from pennylane.pauli import PauliSentence

from peval.cache.fingerprint import loaded
from peval.cache.keys import Digests
from peval.core.values import Array, Known
from peval.introspection.versioned_code import is_versioned
from peval.operators.held_objects import Held, Recipe
from peval.operators.kinds import OperatorKind, kind_of
from peval.operators.skeletons import Skeleton, plain_arity

_NUMERIC_KINDS = "biufc"
_COLLECTIONS = {"tuple": tuple, "list": list}


class NotStorable(Exception):
    """A value cannot be written as JSON data. The message names the value."""


class JsonValues:
    """Writes and reads values and kinds. Without `references`, a user's object is not storable."""

    def __init__(self, references: Digests | None) -> None:
        self._references = references
        self._texts: dict[OperatorKind, str] = {}
        self._kinds: dict[str, OperatorKind] = {}

    def write(self, item: Any) -> Any:
        """`item` as JSON data: itself if JSON has its type, or else a list with a tag first."""
        cls = type(item)
        if item is None or cls is bool or cls is str or (cls is int and item.bit_length() < 256):
            return item
        if cls is int:
            return ["int", hex(item)]
        if cls is tuple or cls is list:
            return [cls.__name__, *map(self.write, item)]
        if cls is float:
            return ["float", struct.pack(">d", item).hex()]
        if cls is Known:
            return ["known", item.weak, *write_array(item.value)]
        if isinstance(item, np.generic):
            return ["scalar", *write_array(np.asarray(item))]
        if isinstance(item, np.dtype):
            return ["dtype", write_dtype(item)]
        if cls is range:
            return ["range", item.start, item.stop, item.step]
        if cls is Recipe:
            raise NotStorable("an object that holds wires or run-time values")
        if cls is Held:
            if problem := item.problem():
                raise NotStorable(problem)
            return ["opaque", self.write(item.value)]
        if isinstance(item, type) and item in _NAMELESS:
            return ["nameless", _NAMELESS.index(item)]
        if isinstance(item, type) and _is_versioned_class(item):
            return ["class", item.__module__, item.__qualname__]
        if isinstance(item, Enum) and _is_versioned_class(cls):
            return ["member", self.write(cls), item.name]
        if isinstance(item, tuple) and hasattr(cls, "_fields") and _is_versioned_class(cls):
            return ["fields", self.write(cls), *map(self.write, item)]
        if self._references and (reference := self._references.reference(item)):
            return ["held", reference]
        raise NotStorable(f"a {cls.__name__}")

    def read(self, data: Any) -> Any:
        if type(data) is not list:
            return data
        match data:
            case ["known", weak, *array]:
                return Known(read_array(*array), bool(weak))
            case [("tuple" | "list") as tag, *items]:
                return _COLLECTIONS[tag](map(self.read, items))
            case ["int", digits]:
                return int(digits, 16)
            case ["float", bits]:
                return struct.unpack(">d", bytes.fromhex(bits))[0]
            case ["scalar", *array]:
                return read_array(*array)[()]
            case ["dtype", name]:
                return read_dtype(name)
            case ["range", start, stop, step]:
                return range(start, stop, step)
            case ["opaque", item]:
                return Held.of(self.read(item))
            case ["nameless", position]:
                return _NAMELESS[position]
            case ["class", module, name]:
                if not (isinstance(cls := loaded(module, name), type) and _is_versioned_class(cls)):
                    raise LookupError(f"{module}.{name}")
                return cls
            case ["member", cls, name]:
                return _subclass(self.read(cls), Enum).__members__[name]
            case ["fields", cls, *items]:
                return tuple.__new__(_subclass(self.read(cls), tuple), map(self.read, items))
            case ["held", reference]:
                if self._references is None:
                    raise LookupError(reference)
                return self._references.resolve(reference)
        raise ValueError("an unknown tag")

    def write_kind(self, kind: Any) -> str:
        if kind not in self._texts:
            data = self.write((kind.skeleton, kind.signature, kind.wire_count))
            self._texts[kind] = json.dumps(data, separators=(",", ":"))
        return self._texts[kind]

    def read_kind(self, text: str) -> OperatorKind:
        if text not in self._kinds:
            skeleton, signature, wire_count = self.read(json.loads(text))
            _check(skeleton)
            self._kinds[text] = kind_of(skeleton, signature, wire_count)
        return self._kinds[text]


def _check(part: Skeleton) -> None:
    """Refuse a skeleton that would have `rebuild` make anything but operators and containers."""
    inner: Any = ()
    match part:
        case ("plain", cls, inner, _):
            if plain_arity(_subclass(cls, Operator)) is None:
                raise TypeError("not a plain gate")
        case ("sequence", cls, inner) if cls is tuple or cls is list:
            pass
        case ("object", cls, attributes):
            _subclass(cls, (Operator, MeasurementProcess))
            inner = [value for _, value in attributes]
        case ("mapping", cls, pairs) if cls is dict or cls is PauliSentence:
            inner = [item for pair in pairs for item in pair]
        case ("bound", _, item) | ("objects" | "table", item):
            inner = [item]
        case ("atom" | "param" | "wires" | "wire" | "pauli" | "constant" | "jax" | "opaque", *_):
            pass
        case ("again", int()):
            pass
        case _:
            raise TypeError("not part of an operator")
    for item in inner:
        _check(item)


def _subclass(cls: Any, base: type | tuple[type, ...]) -> Any:
    if not (isinstance(cls, type) and issubclass(cls, base)):
        raise TypeError("a class of the wrong kind")
    return cls


_NAMELESS: list[type] = [type(None), type(kind_of), type(JsonValues(None).read)]


def _is_versioned_class(cls: type) -> bool:
    return is_versioned(cls.__module__) and loaded(cls.__module__, cls.__qualname__) is cls


def write_dtype(dtype: Any) -> str:
    """The name of a numeric dtype. Any other is not storable."""
    if not (isinstance(dtype, np.dtype) and dtype.kind in _NUMERIC_KINDS):
        raise NotStorable(f"a value of type {dtype}")
    return dtype.str


def read_dtype(name: str) -> np.dtype[Any]:
    """The inverse of `write_dtype`."""
    dtype = np.dtype(name)
    if dtype.kind not in _NUMERIC_KINDS:
        raise TypeError("not a numeric type")
    return dtype


def write_array(array: Array) -> list[Any]:
    """An array as its dtype, its shape and its bytes in base 64."""
    return [write_dtype(array.dtype), array.shape, base64.b64encode(array.tobytes()).decode()]


def read_array(dtype: str, shape: list[int], text: str) -> Array:
    """The inverse of `write_array`."""
    return np.frombuffer(base64.b64decode(text), read_dtype(dtype)).reshape(shape).copy()
