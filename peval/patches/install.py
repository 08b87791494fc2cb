"""Installing a patch for one thread, while the others keep the original.

A registry entry and its replacement go in. The target's owner then holds a stand-in for as long as
any thread has a replacement, and gets the original back afterwards. The stand-in looks up what the
calling thread should get, and adds no frame, since some replacements look at who called them.
"""

import inspect
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from operator import attrgetter
from types import CodeType, FunctionType
from typing import Any

from peval.patches.registry import Patch
from peval.patches.targets import Replacer, locate

_installing = threading.Lock()


class _Global:
    """Stands in for a module's attribute."""

    __slots__ = ("_choice",)
    __call__ = property(attrgetter("_choice.value"))
    autograph_info__ = None  # Autograph stops here.

    def __init__(self, choice: Any) -> None:
        self._choice = choice

    def __getattr__(self, name: str) -> Any:
        return getattr(self._choice.value, name)

    def __reduce__(self) -> tuple[Any, ...]:
        return in_this_thread, (self._choice.value,)

    def __instancecheck__(self, item: object) -> bool:
        return isinstance(item, self._choice.value)


class _Member:
    """Stands in for a class's attribute."""

    __slots__ = ("_choice",)

    def __init__(self, choice: Any) -> None:
        self._choice = choice

    def __get__(self, instance: Any, owner: Any = None) -> Any:
        value = self._choice.value
        bind = getattr(value, "__get__", None)
        return value if bind is None else bind(instance, owner)


class _Property(_Member):
    def __set__(self, instance: Any, value: Any) -> None:
        self._choice.value.__set__(instance, value)


def in_this_thread(item: Any) -> Any:
    """What a stand-in means to the calling thread. Anything else is itself."""
    return item._choice.value if type(item) in (_Global, _Member, _Property) else item


class _Name:
    """One name, and what each thread has put in its place."""

    def __init__(self, owner: Any, name: str) -> None:
        self._owner, self._name = owner, name
        self._users = 0
        self._before: Any = None
        # A thread that has chosen nothing gets the class's `value`, which is the original.
        self.choice: Any = type("Choice", (threading.local,), {})()

    def __enter__(self) -> None:
        with _installing:
            if not self._users:
                original, stand_in = self._prepare()
                type(self.choice).value = staticmethod(original)
                setattr(self._owner, self._name, stand_in)
            self._users += 1

    def __exit__(self, *_: object) -> None:
        with _installing:
            self._users -= 1
            if self._users:
                return
            if self._before is None:
                delattr(self._owner, self._name)
            else:
                setattr(self._owner, self._name, self._before)

    def _prepare(self) -> tuple[Any, Any]:
        """The original, and the stand-in for it."""
        owner, name = self._owner, self._name
        if name == "__code__":
            code = self._before = owner.__code__
            copy = FunctionType(
                code, owner.__globals__, None, owner.__defaults__, owner.__closure__
            )
            return copy, _forwarding(code, self)
        original = self._before = vars(owner).get(name)
        if original is None:
            is_class = isinstance(owner, type)
            original = inspect.getattr_static(owner, name) if is_class else getattr(owner, name)
        if type(original) in (_Global, _Member, _Property):  # Imported or inherited while in place.
            original = type(original._choice).value
        if not isinstance(owner, type):
            return original, _Global(self.choice)
        return original, (_Property if isinstance(original, property) else _Member)(self.choice)


@cache
def _forwarding(code: CodeType, name: _Name) -> CodeType:
    """Code that calls the thread's choice. It needs no globals, and takes the same closure."""
    cells = ", ".join(code.co_freevars)
    call = f"[..., {cells}][0](*args, **kwargs)"
    body = f"(yield from {call})" if code.co_flags & inspect.CO_GENERATOR else call
    made: CodeType = eval(f"lambda {cells}: lambda *args, **kwargs: {body}")(
        *code.co_freevars
    ).__code__
    target = _Global(name.choice)
    return made.replace(co_consts=tuple(target if c is ... else c for c in made.co_consts))


_names: dict[Patch, _Name | None] = {}


@contextmanager
def patched(patch: Patch, replacer: Replacer) -> Iterator[None]:
    """For a while and in this thread only, let the target be `replacer` of what it is now.

    A module's attribute must be one that is called, or whose attributes are read.
    """
    try:
        name = _names[patch]
    except KeyError:
        found = locate(patch.value)
        name = _names.setdefault(patch, _Name(*found) if found else None)
    if name is None:
        yield
        return
    with name:
        chosen = vars(name.choice)
        outer = dict(chosen)
        chosen["value"] = replacer(name.choice.value)
        try:
            yield
        finally:
            chosen.clear()
            chosen.update(outer)


def always(replacement: Any) -> Replacer:
    """A replacer that has no use for the original."""
    return lambda _: replacement


class Overlay:
    """A module with some names replaced, to stand for it inside one other module."""

    def __init__(self, module: Any, **names: Any) -> None:
        vars(self).update(names, _module=module)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._module, name)
