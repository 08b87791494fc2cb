"""Loads the Python object that `FILE.py:NAME` or `module:NAME` names, or reads a `FILE.qasm`."""

import hashlib
import importlib
import importlib.util
import os
import re
import sys
from dataclasses import dataclass
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import ModuleType
from typing import Any

from peval.core.errors import Code, PevalError
from peval.core.spelling import suggestion

_DOTTED_NAME = re.compile(r"[^\W\d]\w*(\.[^\W\d]\w*)*")
_MOST_NAMES = 8


@dataclass(frozen=True)
class Reference:
    """A parsed `FILE.py:NAME` or `module:NAME`. No user code runs until `load`."""

    source: str
    """A file or a module, as the user wrote it."""
    name: str
    path: Path | None
    """The file, found before any code of the user's can change the working folder."""

    @staticmethod
    def parse(text: str) -> "Reference":
        source, _, name = text.rpartition(":")  # The last colon: a path may hold others.
        if not source or not _DOTTED_NAME.fullmatch(name):
            raise _error(f"{text!r} does not name an object.", "Write FILE.py:NAME or module:NAME.")
        if _DOTTED_NAME.fullmatch(source) and not source.endswith(".py"):
            return Reference(source, name, None)
        path = _readable(source, ".py")
        return Reference(os.fspath(path), name, path.resolve())

    def __str__(self) -> str:
        return f"{self.source}:{self.name}"

    def load(self) -> Any:
        # A script that reads its own command line must not see peval's.
        command_line, sys.argv = sys.argv, [self.source]
        try:
            found: Any = _run_file(self.path, self.source) if self.path else _import(self.source)
        finally:
            sys.argv = command_line
        for part in self.name.split("."):
            if not hasattr(found, part):
                raise _error(f"{self.source} has no {self.name!r}.", _names_in(found, part))
            found = getattr(found, part)
        return found


@dataclass(frozen=True)
class QasmFile:
    """A target that is an OpenQASM program. It is not read until `load`."""

    path: Path

    @property
    def name(self) -> str:
        return self.path.stem

    def __str__(self) -> str:
        return os.fspath(self.path)

    def load(self) -> Any:
        from peval.qasm_reader.function import from_qasm

        return from_qasm(self.path)


def parse_target(text: str) -> Reference | QasmFile:
    """What a command's TARGET names."""
    file, has_name, name = text.rpartition(":")
    # `circuits.py:demo.qasm` is an attribute, unless there is such a file.
    if text.lower().endswith(".qasm") and (not file.endswith(".py") or os.path.isfile(text)):
        return QasmFile(_readable(text, ".qasm"))
    if file.lower().endswith(".qasm") and os.path.isfile(file):
        raise _error(
            f"An OpenQASM file is a target as a whole, with no {name!r}.", f"Write {file}."
        )
    if not has_name and os.path.isfile(text) and not text.endswith(".py"):
        raise _error(f"{text!r} does not name an object.", "Give OpenQASM the ending .qasm.")
    return Reference.parse(text)


def _readable(source: str, ending: str) -> Path:
    path = Path(os.path.expanduser(source))
    if not os.path.isfile(path):
        siblings = os.listdir(path.parent) if os.path.isdir(path.parent) else []
        others = [sibling for sibling in siblings if sibling.lower().endswith(ending)]
        if os.path.exists(path):
            raise _error(f"{source!r} is not a regular file.", "Name a file.")
        raise _error(f"There is no file {source!r}.", suggestion(path.name, others))
    if not os.access(path, os.R_OK):
        raise _error(f"{source!r} cannot be read.", "Check its permissions.")
    return path


def _import(name: str) -> ModuleType:
    _search_first(Path.cwd())
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        if not f"{name}.".startswith(f"{error.name}."):
            raise  # The module is there, and one of its own imports is not.
        raise _error(f"There is no module {name!r}.", "For a file, write FILE.py:NAME.") from None


def _run_file(path: Path, shown_as: str) -> ModuleType:
    """Run a file once, as Python runs a script, but under a name other than `__main__`."""
    _search_first(path.parent)
    name = _module_name(path)
    if name in sys.modules:
        return sys.modules[name]
    loader = SourceFileLoader(name, os.fspath(path))
    spec = importlib.util.spec_from_loader(name, loader)
    assert spec is not None
    # Dataclasses and pickle look a class's module up by name.
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    try:
        exec(compile(path.read_bytes(), shown_as, "exec", dont_inherit=True), vars(module))
    except BaseException:
        del sys.modules[name]
        raise
    return module


def _module_name(path: Path) -> str:
    """The file's importable name, so that its neighbours share this copy, or else a unique one."""
    stem = path.stem
    if stem.isidentifier() and stem != "__main__" and stem not in sys.stdlib_module_names:
        spec = importlib.util.find_spec(stem)
        if spec and spec.origin and Path(spec.origin).resolve() == path:
            return stem
    return f"script_{hashlib.sha256(os.fsencode(path)).hexdigest()[:12]}"


def _search_first(folder: Path) -> None:
    if os.fspath(folder) not in sys.path[:1]:
        sys.path.insert(0, os.fspath(folder))


def _names_in(owner: Any, wanted: str) -> str:
    public = [name for name in dir(owner) if not name.startswith("_")]
    own = [
        name
        for name, value in getattr(owner, "__dict__", {}).items()
        if name in public and getattr(value, "__module__", "") == getattr(owner, "__name__", None)
    ]
    listing = f"It defines {', '.join(own[:_MOST_NAMES])}." if own else ""
    return suggestion(wanted, public) or listing


def _error(message: str, fix: str) -> PevalError:
    return PevalError(Code.BAD_ARGUMENT, message, fix or "Check the spelling.")
