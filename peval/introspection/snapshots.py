"""Saves the Python state that a function or object can reach, to detect and undo changes.

It follows closures, defaults, containers, and the globals and attributes that code names. Of an
installed package it follows the data and not the code. A framework's own state is left out.
"""

import array
import io
import random
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from functools import cached_property, partial
from queue import Queue
from types import (
    BuiltinMethodType,
    FunctionType,
    MappingProxyType,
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

from peval.introspection import mutable_state
from peval.introspection.bytecode import reads_of, uses_of
from peval.introspection.classes import (
    descends_from,
    has_foreign_base,
    is_installed_package,
    slot_names,
)
from peval.introspection.mutable_state import UNSET, Place
from peval.introspection.placeholders import Placeholder
from peval.introspection.source_lines import is_framework_module
from peval.introspection.unsettled_state import Unsettled

_ATOMS = frozenset({type(None), bool, int, float, complex, str, bytes, np.float64, np.int64, range})
_OPEN_MODULES = ("types", "argparse", "collections", "scipy.sparse")
"""Their objects are plain holders of the user's data."""
_WATCHED_MODULES = ("scipy.stats",)
"""Their objects hold sources of random numbers."""
_CONTROL_FLOW = ("pennylane.control_flow", "pennylane.ops.op_math.condition")
_LARGE = 256
_FIRST_ITEMS = 8

_MUTATORS = frozenset(
    """
    append extend add
    pop popleft popitem remove discard clear insert update setdefault sort reverse rotate appendleft
    fill put copyto shuffle out heappop heappush insort setattr setitem delitem
    """.split()  # noqa: SIM905
)
_ADVANCERS = frozenset({"next", "__next__", "send", "islice", "readline", "get_nowait"})
_FILE_READERS = frozenset({"next", "read", "readline", "readlines"})
_REFLECTIVE = frozenset(
    """
    getattr setattr delattr vars __dict__ __getattribute__ __setattr__ attrgetter methodcaller
    asdict astuple replace eval exec
    """.split()  # noqa: SIM905
)
"""Code that names one of these can reach an attribute that it does not name."""
_CONSTRUCTORS = frozenset({"__new__", "__init__", "__post_init__", "__setstate__"})
_ENTROPY = frozenset(
    {"default_rng", "RandomState", "Random", "SystemRandom", "urandom", "secrets", "uuid4"}
)


class Change(NamedTuple):
    """A place whose contents differ from those in the snapshot."""

    place: Place
    old: list[Any]
    new: list[Any]


def same(first: list[Any], second: list[Any]) -> bool:
    """Whether two lists hold the same objects, or equal numbers and text of the same types."""
    if len(first) != len(second):
        return False
    return all(
        a is b or (type(a) is type(b) and type(a) in _ATOMS and _is_same_atom(a, b))
        for a, b in zip(first, second, strict=True)
    )


def _is_same_atom(a: Any, b: Any) -> bool:
    return repr(a) == repr(b) if isinstance(a, float | complex | range) else bool(a == b)


class Snapshot:
    """The contents of every `Place` that some roots reach, at one moment."""

    def __init__(self, *roots: Any, is_thorough: bool = False) -> None:
        """Unless `is_thorough`, skip attributes that no code names, and large unwritten data."""
        self.placeholders: list[Any] = []
        """The tracers, placeholder wires and allocated wires that the roots reach."""
        self.streams: list[Any] = []
        """The iterators and queues that the roots reach, which cannot be restored."""
        self._is_thorough = self._may_change = is_thorough
        self._saved: list[tuple[Place, list[Any]]] = []
        self._seen: dict[Any, Any] = {}
        self._names: set[str] = set()
        self._read: set[str] = set()
        self._labels: dict[int, set[str]] = defaultdict(set)
        self._large: list[Any] = []
        self._stored: set[str] = set()
        self._files: list[Any] = []
        self._holders: list[Any] = []
        """The user's objects and classes, whose attributes are saved as code names them."""
        self._operators: list[dict[str, Any]] = []
        """The attributes of PennyLane's operators, which are saved if code sets them."""
        self._packages: set[str] = set()
        """The installed packages whose code is followed, since the roots are theirs."""
        self._foreign: deque[Any] = deque()
        self._is_foreign = False
        self._pending = deque(roots)
        self._adopt(roots)
        self._walk()
        # Last, so that what the user's code also reaches counts as the user's.
        self._is_foreign, self._pending = True, self._foreign
        self._walk()
        if not _FILE_READERS.isdisjoint(self._names):
            self.streams += self._files

    def _adopt(self, roots: Iterable[Any]) -> None:
        for root in filter(callable, roots):
            function = root.func if isinstance(root, partial | QNode) else root
            self._packages.add(str(getattr(function, "__module__", "")).partition(".")[0])

    def _walk(self) -> None:
        known, done = (0, 0), 0
        while True:
            if known != (len(self._names), len(self._stored)):  # Each holder may have more to save.
                known, done = (len(self._names), len(self._stored)), 0
            if self._pending:
                self._visit(self._pending.popleft())
            elif done < len(self._holders):
                holders, done = self._holders[done:], len(self._holders)
                for holder in holders:
                    self._named_attributes(holder)
            elif self._large and self._may_change:
                self._save_data(self._large.pop())
            else:
                break
        stored = {*self._stored, *(f"_{name}" for name in self._stored)}
        for attributes in self._operators if stored else ():
            for name in stored & attributes.keys():
                self._save(mutable_state.entry(attributes, name), name)
        self._operators.clear()

    def _is_users(self, module: str | None) -> bool:
        package = (module or "").partition(".")[0]
        if is_framework_module(package):
            return False
        return package in self._packages or not is_installed_package(package)

    def _is_users_module(self, item: Any) -> bool:
        return type(item) is ModuleType and self._is_users(item.__name__)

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
        """Write back the saved contents of each writable place, and give what had changed."""
        changes = self.changes()
        for place, old, _ in changes:
            if place.write:
                place.write(old)
        return changes

    def _save(self, place: Place, name: str = "") -> None:
        contents = place.read()
        place = place._replace(is_foreign=True) if self._is_foreign else place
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
            self.placeholders.append(item)
        elif cls is Place:
            self._save(item)
        elif cls is FunctionType:
            self._function(item)
        elif issubclass(cls, type):
            self._class(item, is_called=True)
        elif cls in (MethodType, BuiltinMethodType, MethodWrapperType):
            self._may_change |= item.__name__ in _MUTATORS
            self._names.add(item.__name__)
            self._follow([item.__self__, getattr(item, "__func__", None)])
        elif cls is cached_property:
            self._stored.add(item.attrname)
            self._follow([item.func])
        elif cls in (staticmethod, classmethod, property):
            self._follow([getattr(item, name, None) for name in ("__func__", "fget", "fset")])
        elif cls is not ModuleType:
            self._object(item)

    def _object(self, item: Any) -> None:
        cls, module = type(item), type(item).__module__ or ""
        is_users = self._is_users(module)
        if issubclass(cls, _DATA):
            if self._may_change or _size(item) <= _LARGE:
                self._save_data(item)
            else:
                self._large.append(item)
                self._follow(_samples(item))
        elif issubclass(cls, mutable_state.GENERATORS):
            self._may_change = True  # Large data may hold more of them.
            self._save(mutable_state.generator(item))
        elif issubclass(cls, partial):
            self._follow([item.func, item.args, item.keywords])
        elif issubclass(cls, io.IOBase):
            if not item.closed and item.readable():
                (self._files if item.writable() else self.streams).append(item)
        elif not is_users and issubclass(cls, Iterator | Queue):
            self._may_change = True
            self.streams.append(item)
            self._save(mutable_state.stream(item))
        elif issubclass(cls, QNode):
            self._follow([item.func])
        elif self._is_thorough and not is_users and descends_from(cls, Operator, Wires):
            self._follow(vars(item).values())
        elif not is_users and descends_from(cls, Operator):
            self._operators.append(vars(item))
        elif callable(item) and not is_users:
            held = getattr(item, "__dict__", {})
            self._follow(held.values() if module.startswith(_CONTROL_FLOW) else ())
            self._follow([held.get(name) for name in _WRAPPED])
        if is_users or module.startswith(_OPEN_MODULES):
            self._attributes(item)
        elif not is_framework_module(module) or module.startswith(_WATCHED_MODULES):
            self._foreign_attributes(item)

    def _save_data(self, item: Any) -> None:
        if isinstance(item, np.ndarray):
            self._save(mutable_state.array(item))
        elif place := mutable_state.container(item):
            self._save(place)
        else:
            self._follow(item.values() if type(item) is MappingProxyType else item)

    def _attributes(self, item: Any) -> None:
        self._class(type(item), is_called=False)
        self._holders.append(item)

    def _named_attributes(self, holder: Any) -> None:
        is_class = isinstance(holder, type)
        cls: Any = holder if is_class else type(holder)
        # A foreign base class, or reflection, may use any of them.
        reflects = not _REFLECTIVE.isdisjoint(self._names)
        takes_all = self._is_thorough or reflects or has_foreign_base(cls)
        if is_class:
            names = [name for name in vars(holder) if not name.startswith("__")]
        else:
            names = list(slot_names(cls))
        for name in names if takes_all else self._names.intersection(names):
            if self._is_new((id(holder), name), holder):
                self._save(mutable_state.variable(holder, name), name)
        if is_class or not cls.__dictoffset__:
            return
        namespace = object.__getattribute__(holder, "__dict__")
        if takes_all:
            self._namespace(namespace)
        elif id(namespace) not in self._seen:
            for name in self._stored | (self._names & namespace.keys()):
                self._global(namespace, name, [])

    def _foreign_attributes(self, item: Any) -> None:
        """The data in an installed package's object. It may be the user's own package."""
        held = [object.__getattribute__(item, "__dict__")] if type(item).__dictoffset__ else []
        slots = [mutable_state.variable(item, name) for name in slot_names(type(item))]  # type: ignore[arg-type]
        self._foreign.extend([*held, *slots])

    def _namespace(self, names: dict[str, Any]) -> None:
        if self._is_new(id(names), names):
            for name, value in names.items():
                self._labels[id(value)].add(name)
            self._save_data(names)

    def _class(self, cls: type, is_called: bool) -> None:
        """Python calls the special methods unnamed. An instance's constructors have run."""
        is_called |= self._is_thorough
        if not self._is_new((id(cls), is_called), cls):
            return
        for base in [base for base in cls.__mro__ if self._is_users(base.__module__)]:
            self._holders.append(base)
            special = [name for name in vars(base) if name.startswith("__")]
            methods = [vars(base)[n] for n in special if is_called or n not in _CONSTRUCTORS]
            self._follow([method for method in methods if type(method) is FunctionType])

    def _function(self, function: FunctionType) -> None:
        code, names = function.__code__, function.__globals__
        cells = function.__closure__ or ()
        is_users = self._is_users(names.get("__name__"))
        if not is_users:
            self._seen.update((id(cell), cell) for cell in _autograph_cells(cells))
        for name, cell in zip(code.co_freevars, cells, strict=True):
            if self._is_new(id(cell), cell) and is_users:
                self._save(mutable_state.cell(cell), name)
            elif not is_users:
                self._follow(mutable_state.cell(cell).read())
        self._follow([*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()])
        if not is_users:
            return
        self._namespace(vars(function))
        reads, uses = reads_of(code), uses_of(code)
        self._names |= reads.names
        self._read |= uses.read
        self._stored |= uses.attributes
        self._may_change |= uses.stores or not _MUTATORS.isdisjoint(reads.names)
        if any("random" in name or name == "rvs" for name in reads.names):
            self._follow([np.random.random, random.random])
        for first, *attributes in reads.chains:
            self._global(names, first, attributes)
        for cell in cells:
            if self._is_users_module(module := mutable_state.cell(cell).read()[0]):
                for name in reads.names & vars(module).keys():
                    self._global(vars(module), name, [])

    def _global(self, names: dict[str, Any], name: str, attributes: list[str]) -> None:
        if self._is_new((id(names), name), names):
            self._save(mutable_state.entry(names, name), name)
        if attributes and self._is_users_module(module := names.get(name)):
            self._global(vars(module), attributes[0], attributes[1:])


_DATA = (
    *(list, dict, set, deque, bytearray, array.array),
    *(tuple, frozenset, MappingProxyType, np.ndarray),
)
_WRAPPED = ("__wrapped__", "func", "original_function", "_impl", "_definition")


def _size(data: Any) -> int:
    return data.size // 512 if isinstance(data, np.ndarray) else len(data)


def _samples(data: Any) -> list[Any]:
    """The first few items of a container, and one of each type."""
    if isinstance(data, np.ndarray):
        return []
    items = list(dict.values(data) if isinstance(data, dict) else data)
    return [*items[:_FIRST_ITEMS], *dict(zip(map(type, items), items, strict=True)).values()]


def _autograph_cells(cells: Iterable[Any]) -> list[Any]:
    """The variables that autograph passes through its loop or branch as values."""
    held = [mutable_state.cell(cell).read()[0] for cell in cells]
    return [
        cell
        for function in held
        if type(function) is FunctionType and "__autograph" in function.__code__.co_filename
        if function.__name__.startswith("set_state")
        for cell in function.__closure__ or ()
    ]
