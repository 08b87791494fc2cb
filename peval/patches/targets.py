"""Finding the name that a registry entry describes, in the installed PennyLane or Catalyst.

A patch that correctness needs is never skipped: if its target is not there, that is an error.
"""

import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from importlib import import_module
from typing import Any

from packaging.specifiers import SpecifierSet

from peval.core.errors import Code, PevalError
from peval.patches.registry import Entry, Patch, Purpose

Replacer = Callable[[Any], Any]
"""Makes the replacement from the original."""


def package_of(entry: Entry) -> str:
    """`pennylane` or `catalyst`."""
    return entry.target.partition(":")[0].partition(".")[0]


def applies(entry: Entry) -> bool:
    """Whether the installed version needs the patch. The package must have been imported."""
    versions = entry.versions
    return not versions or SpecifierSet(versions).contains(_version(entry), prereleases=True)


def _version(entry: Entry) -> str:
    return str(sys.modules[package_of(entry)].__version__)


def locate(entry: Entry) -> tuple[Any, str] | None:
    """The target's owner and name. `None` if the patch does not apply, or can be done without."""
    if not applies(entry):
        return None
    for target in filter(None, [entry.target, entry.moved_to]):
        module, _, path = target.partition(":")
        *parents, name = path.split(".")
        with suppress(ImportError, AttributeError):
            owner = import_module(module)
            for parent in parents:
                owner = getattr(owner, parent)
            if _has(owner, name):
                return owner, name
    if entry.purpose is Purpose.SPEED:
        return None
    package = package_of(entry)
    release = {"pennylane": "pennylane==0.45.1", "catalyst": "pennylane-catalyst==0.15.0"}[package]
    raise PevalError(
        Code.UNSUPPORTED,
        f"{package} {_version(entry)} has no {entry.target.replace(':', '.')}, which peval must "
        "patch to compile correctly.",
        f"Upgrade peval, or install a version that it is tested with, such as {release}.",
    )


def _has(owner: Any, name: str) -> bool:
    if not isinstance(owner, type):
        return hasattr(owner, name)
    # `hasattr` finds a `__call__` and an `__init__` on every class.
    return any(name in vars(cls) for cls in owner.__mro__ if cls not in (object, type))


def patched_subclass(cls: type, replacers: Mapping[Patch, Replacer]) -> type:
    """A subclass with some methods replaced. It keeps the name, by which PennyLane knows it."""
    methods = {}
    for patch, replacer in replacers.items():
        if found := locate(patch.value):
            methods[found[1]] = replacer(getattr(cls, found[1]))
    return type(cls.__name__, (cls,), methods)
