"""A digest of a Python object and all that it can read, which is the same in every process.

Framework code is hashed by name, since its version is in the cache key. Other code is hashed by its
bytecode, closure, defaults and the globals that it names, and so on through what they hold.
"""

import builtins
import hashlib
import sys
from collections.abc import Iterator
from contextlib import suppress
from enum import Enum
from functools import cached_property, lru_cache
from types import (
    BuiltinFunctionType,
    CodeType,
    FunctionType,
    GetSetDescriptorType,
    MappingProxyType,
    MemberDescriptorType,
    MethodType,
    ModuleType,
)
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import jax
import numpy as np
from pennylane.decomposition import DecompositionRule, list_decomps
from pennylane.operation import Operator
from pennylane.wires import Wires

from peval.core.values import Known
from peval.introspection.bytecode import reads_of
from peval.introspection.source_lines import is_framework_module
from peval.introspection.versioned_code import (
    impure_names,
    is_impure,
    is_versioned,
    remembered_results,
)
from peval.operators.held_objects import Held
from peval.patches.install import in_this_thread

_ATOMS = frozenset({type(None), bool, str, bytes, type(...), type(NotImplemented)})
_MEMOISERS = (type(lru_cache(len)), type(jax.jit(len)))
_REFLECTION = frozenset({"__globals__", "__subclasses__", "__builtins__", "f_globals", "f_locals"})
_BOOKKEEPING = frozenset(
    """
    __dict__ __weakref__ __module__ __annotations__ __annotate_func__ __annotations_cache__
    __firstlineno__ __slotnames__ __static_attributes__ __abstractmethods__ __dataclass_fields__
    __dataclass_params__ __orig_bases__ __parameters__ __signature__ _abc_impl
    """.split()  # noqa: SIM905
)
"""Attributes that Python derives from the others."""
_PENNYLANE_BOOKKEEPING = _BOOKKEEPING | {"_primitive", "_source", "_sig", "_hash", "tracer"}

_MOST_OBJECTS = 200_000
_MOST_FOR_ORDER = 16

_first_seen: WeakKeyDictionary[Any, str] = WeakKeyDictionary()


class Fingerprint(NamedTuple):
    """A digest, which may be used in a cache key only if it has no `problem`."""

    digest: str
    problem: str | None = None
    """Why equal digests would not prove equal behaviour, as in `uses time.time`."""


class Fingerprinter:
    """Takes one fingerprint. It goes on past a problem, so that the digests stay comparable."""

    def __init__(self, *, by_value: bool = False, is_probe: bool = False) -> None:
        """With `by_value`, an object that compares by identity is a problem."""
        self.seen: dict[int, tuple[int, Any]] = {}
        """The functions, classes and objects visited, by `id`."""
        self.modules: set[str] = set()
        """The modules of the user's code that was read."""
        self._by_value = by_value
        self._is_probe = is_probe
        self._hash = hashlib.sha256()
        self._problem: str | None = None
        self._most = _MOST_OBJECTS

    def take(self, item: Any) -> Fingerprint:
        try:
            self._visit(item)
        except RecursionError:
            self._refuse("reads data that is nested too deeply")
        return Fingerprint(self._hash.hexdigest()[:32], self._problem)

    def _put(self, *tokens: object) -> None:
        self._hash.update(ascii(tokens).encode())

    def _refuse(self, problem: str) -> None:
        self._problem = self._problem or problem

    def _visit(self, item: Any) -> None:
        item = in_this_thread(item)
        cls = type(item)
        if cls in _ATOMS:
            self._put(item)
        elif cls is int:
            self._put("int", hex(item))
        elif cls is tuple:
            self._all("tuple", item)
        elif cls is Held:
            if problem := item.problem():
                self._refuse(f"holds {problem}")
            else:
                self._visit(item.value)
        elif cls is Known:
            self._array("known", item.value, item.weak)
        elif cls in (float, complex) or isinstance(item, np.generic):
            self._array(cls.__name__, np.asarray(item))
        elif isinstance(item, np.dtype):
            self._put("dtype", item.name, item.descr)
        elif isinstance(item, type) and _is_exported(item):
            self._name(f"{item.__module__}.{item.__qualname__}")
        elif id(item) in self.seen:
            self._put("again", self.seen[id(item)][0])
        elif len(self.seen) > self._most:
            self._refuse(f"reads more than {_MOST_OBJECTS} objects")
        else:
            self.seen[id(item)] = len(self.seen), item
            self._first(item)

    def _all(self, tag: str, items: Any) -> None:
        self._put(tag, len(items))
        for item in items:
            self._visit(item)

    def _array(self, tag: str, array: np.ndarray[Any, Any], weak: bool = False) -> None:
        self._put(tag, str(array.dtype), array.shape, weak)
        if array.dtype.hasobject:
            self._visit(array.tolist())
        else:
            self._hash.update(array.tobytes())

    def _name(self, path: str) -> None:
        self._put("named", path)
        if is_impure(path):
            self._refuse(f"uses {path.removeprefix('builtins.')}")

    def _first(self, item: Any) -> None:
        cls = type(item)
        if cls is list:
            self._all("list", item)
        elif cls in (dict, MappingProxyType):
            self._all("dict", list(item.items()))
        elif cls in (set, frozenset):
            self._set(item)
        elif cls is Wires:  # It keeps its hash once that is taken.
            self._all("wires", item.labels)
        elif cls is np.ndarray:
            self._array("ndarray", item)
        elif isinstance(item, jax.core.Tracer):
            self._refuse("reads a traced value")
        elif isinstance(item, jax.Array) and isinstance(item.dtype, np.dtype):
            self._array("jax", np.asarray(item), item.weak_type)
        elif cls is FunctionType:
            self._function(item)
        elif cls is CodeType:
            self._code(item)
        elif cls is MethodType:
            self._all("method", (item.__func__, item.__self__))
        elif cls in (staticmethod, classmethod):
            self._all(cls.__name__, [item.__func__])
        elif cls is property:
            self._all("property", (item.fget, item.fset, item.fdel))
        elif cls is cached_property:
            self._all("cached_property", [item.func])
        elif cls in (MemberDescriptorType, GetSetDescriptorType):
            self._put("slot", item.__name__)
        elif isinstance(item, type):
            self._class(item)
        elif isinstance(item, ModuleType):
            self._module(item)
        elif _is_exported(item):
            self._name(f"{item.__module__}.{item.__name__}")
        elif isinstance(item, _MEMOISERS):
            self._memoised(item)
        else:
            self._instance(item)

    def _set(self, members: Any) -> None:
        # The order of numbers is repeatable, and a rule may depend on it.
        is_repeatable = all(type(member) in (int, float) for member in members)
        self._all(type(members).__name__, members if is_repeatable else sorted(members, key=_order))

    def _function(self, function: FunctionType) -> None:
        code, names = function.__code__, function.__globals__
        # Not `__module__`, which `functools.wraps` copies.
        module = names.get("__name__") or ""
        if is_versioned(module, names.get("__file__")):
            self._name(f"{module}.{code.co_qualname}")
            self._put(code.co_firstlineno)
            if _is_exported(function):
                return
        else:
            self.modules.add(module)
            self._put(function.__name__, is_framework_module(function.__module__ or ""))
            self._code(code)
            self._globals(function)
        self._all("closure", [_contents(cell) for cell in function.__closure__ or ()])
        self._all("defaults", (function.__defaults__, function.__kwdefaults__))
        self._attributes(vars(function))

    def _code(self, code: CodeType) -> None:
        counts = code.co_argcount, code.co_posonlyargcount, code.co_kwonlyargcount, code.co_flags
        names = code.co_names, code.co_varnames, code.co_freevars, code.co_cellvars
        self._put("code", code.co_code, code.co_exceptiontable, counts, names)
        self._all("constants", code.co_consts)

    def _globals(self, function: FunctionType) -> None:
        reads = reads_of(function.__code__)
        modules = [_contents(cell) for cell in function.__closure__ or ()]
        for first, *attributes in reads.chains:
            value = function.__globals__.get(first, vars(builtins).get(first, _ABSENT))
            modules.append(self._follow(value, attributes))
        packages = [m.__name__ for m in modules if isinstance(m, ModuleType)]
        for module in reads.imports:
            if is_versioned(module):
                self._name(module)
            else:
                self._refuse(f"imports {module} inside {function.__name__}")
        # A module that is held in a variable may be asked for any attribute that the code names.
        suspects = [impure_names(name.partition(".")[0]) for name in (*packages, *reads.imports)]
        for name in sorted(reads.names & _REFLECTION.union(*suspects)):
            self._refuse(f"uses {name}")

    def _follow(self, value: Any, attributes: list[str]) -> Any:
        """Visit what an expression such as `config.sizes.BITS` reads from modules, and give it."""
        path = None
        for attribute in attributes:
            if not isinstance(value, ModuleType):
                break
            path = f"{value.__name__}.{attribute}" if _is_vouched_module(value) else None
            if path is None:
                self.modules.add(value.__name__)
            else:
                self._name(path)
            try:
                value = in_this_thread(getattr(value, attribute))
            except Exception:  # The rule would raise too, if it came to this line.
                value = _ABSENT
        # The versions cover a module's attributes, unless the user may have replaced one.
        if path is None or isinstance(value, _REPLACEABLE):
            self._visit(value)
        return value

    def _module(self, module: ModuleType) -> None:
        if _is_vouched_module(module):
            self._name(module.__name__)
        else:
            self._refuse(f"holds the whole module {module.__name__} in a variable")

    def _class(self, cls: type) -> None:
        if not is_versioned(cls.__module__):
            self.modules.add(cls.__module__)
        if not cls.__flags__ & _HEAP_TYPE and not is_versioned(cls.__module__):
            self._refuse(f"uses the compiled class {cls.__module__}.{cls.__qualname__}")
        elif not cls.__flags__ & _HEAP_TYPE:
            self._name(f"{cls.__module__}.{cls.__qualname__}")
        else:
            self._put("class", cls.__name__, is_framework_module(cls.__module__))
            self._all("bases", (type(cls), *cls.__bases__))
            self._attributes(vars(cls), is_pennylanes=issubclass(cls, Operator))
            if issubclass(cls, Operator):  # Its `decomposition()` falls back on these.
                self._all("rules", list(list_decomps(cls.__name__)))

    def _attributes(self, attributes: Any, is_pennylanes: bool = False) -> None:
        names = attributes.keys() - (_PENNYLANE_BOOKKEEPING if is_pennylanes else _BOOKKEEPING)
        self._all("attributes", [(name, attributes[name]) for name in sorted(names)])

    def _memoised(self, wrapper: Any) -> None:
        """Visit a `functools.cache` or `jax.jit`. It is a problem if its results may be stale."""
        self._all(type(wrapper).__name__, [wrapper.__wrapped__])
        if not (self._is_probe or self._problem):
            now = Fingerprinter(is_probe=True).take(wrapper.__wrapped__).digest
            # What it read before peval first met it cannot be known.
            first = "" if wrapper not in _first_seen and _may_be_outdated(wrapper) else now
            if _first_seen.setdefault(wrapper, first) != now:
                self._refuse(f"calls {wrapper.__name__}, which may remember outdated results")

    def _instance(self, item: Any) -> None:
        cls = type(item)
        if cls is BuiltinFunctionType and isinstance(item.__self__, ModuleType | None):
            self._refuse(f"uses the compiled function {item.__module__}.{item.__name__}")
            return
        self._visit(cls)
        is_users = not is_versioned(cls.__module__)
        if isinstance(item, Enum):
            self._all("member", (item.name, item.value))
            if is_users:
                self._attributes(vars(item))
            return
        if self._by_value and (is_users or cls is object) and _compares_by_identity(cls):
            self._refuse(f"holds a {cls.__name__}, which is only equal to itself")
        if not is_users and is_impure(f"{cls.__module__}.{cls.__name__}"):
            return
        if cls.__module__ == "logging":
            return
        if isinstance(item, DecompositionRule | Operator):
            self._attributes(vars(item), is_pennylanes=True)
            return
        try:
            # What pickling would keep. A lock, a file or a generator has no such state.
            state = item.__reduce_ex__(4)
        except Exception:
            self._refuse(f"reads a {cls.__name__}, whose state cannot be seen")
            return
        if isinstance(state, str):
            self._put(state)
            if is_users:
                self._refuse(f"reads {state}, whose state cannot be seen")
        else:
            self._all("state", [list(p) if isinstance(p, Iterator) else p for p in state])
        if is_users:  # Its `__getstate__` may leave something out.
            self._visit(object.__getstate__(item))


class _Absent(Enum):
    ABSENT = 0


_ABSENT = _Absent.ABSENT
_HEAP_TYPE = 1 << 9
_REPLACEABLE = (FunctionType, type, DecompositionRule, int, float, complex, str, ModuleType)


def _contents(cell: Any) -> Any:
    with suppress(ValueError):
        return cell.cell_contents
    return _ABSENT


def _may_be_outdated(wrapper: Any) -> bool:
    """Whether a memoiser holds results, of a function that reads more than its arguments."""
    function = wrapper.__wrapped__
    if not remembered_results(wrapper) or _is_exported(function):
        return False
    if type(function) is not FunctionType:
        return True
    names = function.__globals__
    if is_versioned(names.get("__name__") or "", names.get("__file__")):
        return False
    read = [names[first] for first, *_ in reads_of(function.__code__).chains if first in names]
    return not all(
        item is wrapper
        or (_is_vouched_module(item) if isinstance(item, ModuleType) else _is_exported(item))
        for item in (*read, *map(_contents, function.__closure__ or ()))
    )


def _compares_by_identity(cls: type) -> bool:
    return not any("__eq__" in vars(base) for base in cls.__mro__[:-1])


class _ShallowFingerprinter(Fingerprinter):
    """A short digest to sort a set's members by. A tie can only cause a cache miss."""

    def __init__(self) -> None:
        super().__init__(is_probe=True)
        self._most = _MOST_FOR_ORDER

    def _set(self, members: Any) -> None:
        self._put(len(members))


def _order(member: Any) -> str:
    return _ShallowFingerprinter().take(member).digest


def _is_vouched_module(module: ModuleType) -> bool:
    return is_versioned(module.__name__, vars(module).get("__file__"))


def _is_exported(item: Any) -> bool:
    """Whether a framework module holds this very class or function under its own name."""
    module = getattr(item, "__module__", None) if callable(item) else None
    if not isinstance(module, str) or not is_versioned(module):
        return False
    name = getattr(item, "__qualname__", None) or getattr(item, "__name__", "")
    return loaded(module, name) is item


def loaded(module: str, qualified_name: str) -> Any:
    """What a module that is already imported holds under a name. This runs no code."""
    found: Any = sys.modules.get(module)
    for part in qualified_name.split("."):
        found = vars(found).get(part) if isinstance(found, ModuleType | type) else None
    return found
