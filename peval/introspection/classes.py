"""Where a class's code comes from, and where its objects keep their attributes."""

import inspect
import sys
from collections.abc import Callable
from functools import cache, lru_cache
from types import MemberDescriptorType

from peval.introspection.source_lines import is_framework_module
from peval.introspection.versioned_code import is_installed


@cache
def is_installed_package(package: str) -> bool:
    """Whether an imported package comes from site-packages or dist-packages."""
    return is_installed(getattr(sys.modules.get(package), "__file__", None) or "")


@lru_cache(maxsize=1024)
def has_foreign_base(cls: type) -> bool:
    """Whether a class has a base from another package, which is a framework or installed."""
    packages = {str(base.__module__).partition(".")[0] for base in cls.__mro__[1:]}
    packages -= {cls.__module__.partition(".")[0], "builtins", "abc", "typing"}
    return any(is_framework_module(name) or is_installed_package(name) for name in packages)


@lru_cache(maxsize=1024)
def slot_names(cls: type) -> tuple[str, ...]:
    """The attributes that a class and its bases keep in `__slots__`."""
    slotted = [base for base in cls.__mro__ if "__slots__" in vars(base)]
    members = [pair for base in slotted for pair in vars(base).items()]
    return tuple(name for name, member in members if type(member) is MemberDescriptorType)


def _descends_from(cls: type, *bases: type) -> bool:
    """`issubclass`, which for an abstract base would ask each of its subclasses in turn.

    PennyLane has hundreds. Only a base with a hook can have subclasses that do not inherit from it.
    """
    hooked = tuple(base for base in bases if inspect.ismethod(base.__subclasshook__))
    return not set(bases).isdisjoint(cls.__mro__) or issubclass(cls, hooked)


descends_from: Callable[..., bool] = lru_cache(maxsize=4096)(_descends_from)
