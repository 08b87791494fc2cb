"""Carrying a warning from a worker to the caller, whose filters decide what becomes of it."""

import sys
import warnings
from contextlib import suppress
from typing import NamedTuple


class RelayedWarning(NamedTuple):
    """A warning as plain data, which can be pickled whatever its class."""

    text: str
    categories: tuple[tuple[str, str], ...]
    """The module and name of the warning's class, and then of its bases."""
    file: str
    line: int

    @staticmethod
    def of(caught: warnings.WarningMessage) -> "RelayedWarning":
        # By name, because the worker has only a copy of a class of the user's.
        names = tuple((base.__module__, base.__name__) for base in caught.category.__mro__)
        return RelayedWarning(str(caught.message), names, caught.filename, caught.lineno)

    def repeat(self) -> None:
        """Warn as the rule would have in this process."""
        known = {(cls.__module__, cls.__name__): cls for cls in _with_subclasses(Warning)}
        for category in (known[name] for name in self.categories if name in known):
            with suppress(Exception):  # A class that wants more than a text gives way to its base.
                warning = category(self.text)
                break
        namespaces = (getattr(module, "__dict__", {}) for module in list(sys.modules.values()))
        home = next((found for found in namespaces if found.get("__file__") == self.file), {})
        seen = home.setdefault("__warningregistry__", {})
        module = home.get("__name__", self.file)
        warnings.warn_explicit(warning, category, self.file, self.line, module, seen)


def _with_subclasses(base: type[Warning]) -> list[type[Warning]]:
    return [base, *(cls for child in base.__subclasses__() for cls in _with_subclasses(child))]
