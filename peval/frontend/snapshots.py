"""Saving the Python state that a function or object can reach, to see later what has changed.

It follows closures, defaults, the globals that code names, containers and the user's own objects.
The insides of a library's objects are the library's.
"""

import dis
import io
import random
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from functools import lru_cache, partial
from itertools import islice, pairwise
from queue import Queue
from types import (
    BuiltinMethodType,
    CodeType,
    FunctionType,
    MappingProxyType,
    MemberDescriptorType,
    MethodType,
    MethodWrapperType,
    ModuleType,
)
from typing import Any, NamedTuple

import jax
import numpy as np
from pennylane import QNode
from pennylane.operation import Operator
from pennylane.wires import DynamicWire, Wires

from peval.frontend import places
from peval.frontend.bytecode import reads_of
from peval.frontend.labels import Placeholder
from peval.frontend.places import UNSET, Place
from peval.frontend.sites import is_library_module
from peval.frontend.unsettled import Unsettled

_ATOMS = frozenset({type(None), bool, int, float, complex, str, bytes, np.float64, np.int64, range})
_OPEN_MODULES = ("types", "argparse", "collections", "scipy.sparse")
"""Their objects are plain holders of the user's data."""
_CONTROL_FLOW = ("pennylane.control_flow", "pennylane.ops.op_math.condition")
_LARGE = 256
_GLANCE = 8

_ADDERS = frozenset({"append", "extend", "add"})
_MUTATORS = _ADDERS | frozenset(
    """
    pop popleft popitem remove discard clear insert update setdefault sort reverse rotate appendleft
    fill put copyto shuffle out heappop heappush insort setattr setitem delitem
    """.split()  # noqa: SIM905
)
_ADVANCERS = frozenset({"next", "__next__", "send", "islice", "readline", "get_nowait"})
_RANDOM = frozenset({"random", "rvs"})
_ENTROPY = frozenset(
    {"default_rng", "RandomState", "Random", "SystemRandom", "urandom", "secrets", "uuid4"}
)


class Change(NamedTuple):
    place: Place
    old: list[Any]
    new: list[Any]


def same(first: list[Any], second: list[Any]) -> bool:
    if len(first) != len(second):
        return False
    return all(
        a is b or (type(a) is type(b) and type(a) in _ATOMS and _is_same_atom(a, b))
        for a, b in zip(first, second, strict=True)
    )


def _is_same_atom(a: Any, b: Any) -> bool:
    return repr(a) == repr(b) if isinstance(a, float | complex | range) else bool(a == b)


class Snapshot:
    def __init__(self, *roots: Any, is_thorough: bool = False) -> None:
        """Unless it `is_thorough`, large data is left out if no code could change it."""
        self.stand_ins: list[Any] = []
        """The traced values and stand-ins for wires that it met."""
        self.streams: list[Any] = []
        """The iterators and queues that it met, which cannot be put back."""
        self._is_thorough = self._may_change = is_thorough
        self._saved: list[tuple[Place, list[Any]]] = []
        self._seen: dict[Any, Any] = {}
        self._names: set[str] = set()
        self._read: set[str] = set()
        self._labels: dict[int, set[str]] = defaultdict(set)
        self._large: list[Any] = []
        self._pending = deque(roots)
        while self._pending or (self._large and self._may_change):
            if self._pending:
                self._visit(self._pending.popleft())
            else:
                self._save_data(self._large.pop())

    @property
    def advances_stream(self) -> bool:
        """Whether the code can be seen to take from an iterator."""
        return bool(self.streams) and not _ADVANCERS.isdisjoint(self._names)

    @property
    def draws_entropy(self) -> bool:
        """Whether the code may make a source of random numbers, which leaves no state to see."""
        return not _ENTROPY.isdisjoint(self._names)

    def is_read(self, place: Place) -> bool:
        """Whether the code does more with a container than add to it."""
        return not self._read.isdisjoint(self._labels.get(id(place.owner), ()))

    def changes(self) -> list[Change]:
        now = [Change(place, old, place.read()) for place, old in self._saved]
        return [change for change in now if not same(change.old, change.new)]

    def restore(self) -> list[Change]:
        """Put back what can be, and give what had changed."""
        changes = self.changes()
        for place, old, _ in changes:
            if place.write:
                place.write(old)
        return changes

    def _save(self, place: Place, name: str = "") -> None:
        contents = place.read()
        self._saved.append((place, contents))
        if name:
            self._labels[id(contents[0])].add(name)
        if not place.is_packed:
            self._follow(contents)

    def _follow(self, items: Iterable[Any]) -> None:
        self._pending.extend([item for item in items if type(item) not in _ATOMS])

    def _is_new(self, key: Any, item: Any) -> bool:
        is_new = key not in self._seen
        self._seen[key] = item
        return is_new

    def _visit(self, item: Any) -> None:
        cls = type(item)
        if cls in _ATOMS or cls is Unsettled or item is UNSET or not self._is_new(id(item), item):
            return
        if issubclass(cls, Placeholder | DynamicWire | jax.core.Tracer):
            self.stand_ins.append(item)
        elif cls is FunctionType:
            self._function(item)
        elif issubclass(cls, type):
            self._class(item)
        elif cls in (MethodType, BuiltinMethodType, MethodWrapperType):
            self._may_change |= item.__name__ in _MUTATORS
            self._names.add(item.__name__)
            self._follow([item.__self__, getattr(item, "__func__", None)])
        elif cls in (staticmethod, classmethod, property):
            self._follow([getattr(item, name, None) for name in ("__func__", "fget", "fset")])
        elif cls is not ModuleType:
            self._object(item)

    def _object(self, item: Any) -> None:
        cls, module = type(item), type(item).__module__ or ""
        is_users = not is_library_module(module)
        if issubclass(cls, _DATA):
            if self._may_change or _size(item) <= _LARGE:
                self._save_data(item)
            else:
                self._large.append(item)
                if not issubclass(cls, np.ndarray):
                    self._follow(islice(item.values() if cls is dict else item, _GLANCE))
        elif issubclass(cls, places.GENERATORS):
            self._save(places.generator(item))
        elif issubclass(cls, partial):
            self._follow([item.func, item.args, item.keywords])
        elif issubclass(cls, io.IOBase):
            self.streams += [item] if _is_input(item) else []
        elif not is_users and issubclass(cls, Iterator | Queue):
            self.streams.append(item)
            self._save(places.stream(item))
        elif issubclass(cls, QNode):
            self._follow([item.func])
        elif self._is_thorough and not is_users and issubclass(cls, Operator | Wires):
            self._follow(vars(item).values())
        elif callable(item) and not is_users:
            held = getattr(item, "__dict__", {})
            self._follow(held.values() if module.startswith(_CONTROL_FLOW) else ())
            self._follow([held.get(name) for name in _WRAPPED])
        if is_users or module.startswith(_OPEN_MODULES):
            self._attributes(item)

    def _save_data(self, item: Any) -> None:
        if isinstance(item, np.ndarray):
            self._save(places.array(item))
        elif place := places.container(item):
            self._save(place)
        else:
            self._follow(item.values() if type(item) is MappingProxyType else item)

    def _attributes(self, item: Any) -> None:
        cls: Any = type(item)
        self._follow([cls])
        for name in slot_names(cls):
            self._save(places.variable(item, name), name)
        if type(item).__dictoffset__:
            self._namespace(object.__getattribute__(item, "__dict__"))

    def _namespace(self, names: dict[str, Any]) -> None:
        if self._is_new(id(names), names):
            for name, value in names.items():
                self._labels[id(value)].add(name)
            self._save_data(names)

    def _class(self, cls: type) -> None:
        if is_library_module(cls.__module__ or ""):
            return
        self._follow(cls.__bases__)
        for name in list(vars(cls)):
            if not name.startswith("__") or isinstance(vars(cls)[name], FunctionType):
                self._save(places.variable(cls, name), name)

    def _function(self, function: FunctionType) -> None:
        code, names = function.__code__, function.__globals__
        cells = function.__closure__ or ()
        is_users = not is_library_module(names.get("__name__") or "")
        if not is_users:
            self._seen.update((id(cell), cell) for cell in _autograph_cells(cells))
        for name, cell in zip(code.co_freevars, cells, strict=True):
            if self._is_new(id(cell), cell) and is_users:
                self._save(places.cell(cell), name)
            elif not is_users:
                self._follow(places.cell(cell).read())
        self._follow([*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()])
        if not is_users:
            return
        self._namespace(vars(function))
        reads, uses = reads_of(code), _uses(code)
        self._names |= reads.names
        self._read |= uses.read
        self._may_change |= uses.stores or not _MUTATORS.isdisjoint(reads.names)
        if not _RANDOM.isdisjoint(reads.names):
            self._follow([np.random.random, random.random])
        for first, *attributes in reads.chains:
            self._global(names, first, attributes)
        for cell in cells:
            if _is_users_module(module := places.cell(cell).read()[0]):
                for name in reads.names & vars(module).keys():
                    self._global(vars(module), name, [])

    def _global(self, names: dict[str, Any], name: str, attributes: list[str]) -> None:
        if self._is_new((id(names), name), names):
            self._save(places.entry(names, name), name)
        if attributes and _is_users_module(module := names.get(name)):
            self._global(vars(module), attributes[0], attributes[1:])


_DATA = (list, dict, set, deque, bytearray, tuple, frozenset, MappingProxyType, np.ndarray)
_WRAPPED = ("__wrapped__", "func", "original_function", "_impl", "_definition")


def _size(data: Any) -> int:
    return data.size // 64 if isinstance(data, np.ndarray) else len(data)


def _is_input(file: Any) -> bool:
    return not file.closed and bool(file.readable()) and not file.writable()


def _is_users_module(item: Any) -> bool:
    return type(item) is ModuleType and not is_library_module(item.__name__)


@lru_cache(maxsize=1024)
def slot_names(cls: type) -> tuple[str, ...]:
    members = [
        pair for base in cls.__mro__ if "__slots__" in vars(base) for pair in vars(base).items()
    ]
    return tuple(name for name, member in members if type(member) is MemberDescriptorType)


def _autograph_cells(cells: Iterable[Any]) -> list[Any]:
    """The variables that autograph passes through its loop or branch as values."""
    held = [places.cell(cell).read()[0] for cell in cells]
    return [
        cell
        for function in held
        if type(function) is FunctionType and "__autograph" in function.__code__.co_filename
        if function.__name__.startswith("set_state")
        for cell in function.__closure__ or ()
    ]


class _Uses(NamedTuple):
    read: frozenset[str]
    """The variables and attributes that are loaded for more than adding an item."""
    stores: bool


@lru_cache(maxsize=1024)
def _uses(code: CodeType) -> _Uses:
    read, stores = set(), False
    instructions = [i for i in dis.get_instructions(code) if i.opname != "EXTENDED_ARG"]
    for this, following in pairwise(instructions):
        adds = isinstance(following.argval, str) and following.argval in _ADDERS
        if this.opname in ("LOAD_DEREF", "LOAD_GLOBAL", "LOAD_ATTR") and not adds:
            read.add(this.argval)
        stores |= this.opname.endswith(("_SUBSCR", "_SLICE")) and "BINARY" not in this.opname
        stores |= this.opname == "STORE_ATTR" or (
            this.opname == "BINARY_OP" and "=" in this.argrepr
        )
    inner = [_uses(part) for part in code.co_consts if isinstance(part, CodeType)]
    return _Uses(
        frozenset(read).union(*(uses.read for uses in inner)),
        stores or any(uses.stores for uses in inner),
    )
