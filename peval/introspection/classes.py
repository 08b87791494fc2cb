"""Where a class's code comes from, and where its objects keep their attributes."""

import sys
from functools import cache, lru_cache
from types import MemberDescriptorType

from peval.introspection.sites import is_framework_module
from peval.introspection.trust import is_installed


@cache
def is_installed_package(package: str) -> bool:
    return is_installed(getattr(sys.modules.get(package), "__file__", None) or "")


@lru_cache(maxsize=1024)
def is_derived(cls: type) -> bool:
    """Whether it inherits the methods of a class that is not the user's or Python's."""
    packages = {str(base.__module__).partition(".")[0] for base in cls.__mro__[1:]}
    packages -= {cls.__module__.partition(".")[0], "builtins", "abc", "typing"}
    return any(
        is_framework_module(package) or is_installed_package(package) for package in packages
    )


@lru_cache(maxsize=1024)
def slot_names(cls: type) -> tuple[str, ...]:
    members = [
        pair for base in cls.__mro__ if "__slots__" in vars(base) for pair in vars(base).items()
    ]
    return tuple(name for name, member in members if type(member) is MemberDescriptorType)
