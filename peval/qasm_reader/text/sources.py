"""Reading a program's text and the files that it includes, within the limits on both."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path, PurePath
from typing import Any

from openqasm3 import ast

from peval.core.errors import Code, PevalError, Site
from peval.qasm_reader.errors import invalid, too_large
from peval.qasm_reader.limits import MOST_BYTES, MOST_INCLUDES, MOST_NESTED, MOST_STATEMENTS
from peval.qasm_reader.text.parsing import parse, parse_program

_STANDARD_LIBRARIES = ("stdgates.inc", "qelib1.inc")
_COMMENT = re.compile(r"//[^\r\n]*|/\*.*?(?:\*/|\Z)", re.DOTALL)
_BESIDE = "Put the file in the program's folder or below it, and name it from there."


@dataclass
class Source:
    """A parsed program, with the statements of each included file in place of its `include`."""

    name: str
    version: int = 3
    statements: list[Any] = field(default_factory=list)
    includes_library: bool = False


def load(source: str | os.PathLike[str]) -> Source:
    """Parse a program that is given as its text or as a path."""
    if not isinstance(source, str | os.PathLike):
        message = f"from_qasm takes text or a path, and got {type(source).__name__}."
        raise PevalError(Code.BAD_ARGUMENT, message, "Pass a str or a pathlib.Path.")
    if isinstance(source, str) and not _is_path(source):
        return _Loader(Source("qasm"), None).program(source, "<qasm>")
    path = Path(os.path.expanduser(source))
    if not os.path.isfile(path):
        problem = "is not a regular file" if os.path.exists(path) else "does not exist"
        raise PevalError(Code.BAD_ARGUMENT, f"{os.fspath(path)!r} {problem}.", "Check the path.")
    loader = _Loader(Source(path.stem), path.parent.resolve())
    loader.open_files.append(path.resolve())
    return loader.program(loader.read(path, None), os.fspath(path))


def _is_path(text: str) -> bool:
    is_code = "\n" in text or ";" in text or text.startswith("// ")
    return os.path.isfile(text) or (text.lower().endswith(".qasm") and not is_code)


class _Loader:
    def __init__(self, source: Source, folder: Path | None) -> None:
        self._source = source
        self._folder = folder
        self._bytes_left = MOST_BYTES
        self._files = self._statements = 0
        self.open_files: list[Path] = []

    def program(self, text: str, file: str) -> Source:
        if self._folder is None:
            self._count(len(text[: MOST_BYTES + 1].encode(errors="replace")), Site(file, 1))
        self._admit(text, Site(file, 1))
        self._source.version, statements = parse_program(text, file)
        self._source.statements += self._expanded(statements)
        return self._source

    def read(self, path: Path, site: Site | None) -> str:
        """A file's text. `site` is that of its `include`, if it has one."""
        try:
            with path.open("rb") as file:
                data = file.read(self._bytes_left + 1)
        except OSError as error:
            message = f"{os.fspath(path)!r} cannot be read: {error.strerror}."
            code = Code.BAD_QASM if site else Code.BAD_ARGUMENT
            raise PevalError(code, message, "Check its permissions.", site) from None
        self._count(len(data), site or Site(os.fspath(path), 1))
        try:
            return data.decode("utf-8")
        except UnicodeDecodeError as error:
            where = Site(os.fspath(path), data.count(b"\n", 0, error.start) + 1)
            message = f"The file is not UTF-8: it has the byte {data[error.start]:#04x}."
            raise invalid(message, "Save it as UTF-8.", where) from None

    def _count(self, size: int, site: Site) -> None:
        self._bytes_left -= size
        if self._bytes_left < 0:
            message = f"The program, with what it includes, has more than {MOST_BYTES:,} bytes."
            raise too_large(message, "Write what repeats as a loop or a gate.", site)

    def _admit(self, text: str, site: Site) -> None:
        """Count a text's statements first, since parsing too many would take minutes."""
        self._files += 1
        self._statements += _COMMENT.sub("", text).count(";")
        if self._statements > MOST_STATEMENTS:
            message = f"The program has more than {MOST_STATEMENTS:,} statements."
            raise too_large(message, "Write what repeats as a loop or a gate.", site)

    def _expanded(self, statements: list[Any]) -> Iterator[Any]:
        for statement in statements:
            if type(statement) is not ast.Include:
                yield statement
            elif statement.filename in _STANDARD_LIBRARIES:
                self._source.includes_library = True
            else:
                path = self._included(statement.filename, statement.site)
                text = self.read(path, statement.site)
                self._admit(text, statement.site)
                self.open_files.append(path.resolve())
                yield from self._expanded(parse(text, os.fspath(path), self._source.version))
                self.open_files.pop()

    def _included(self, name: str, site: Site) -> Path:
        """The path of an included file, which is looked for beside the file that names it."""
        if self._folder is None:
            message = f"Text that has no path can only include a standard library, not {name!r}."
            raise invalid(message, "Pass the program's path in place of its text.", site)
        if PurePath(name).is_absolute() or ".." in PurePath(name).parts or "\0" in name:
            raise invalid(f"The included file {name!r} is not beside the program.", _BESIDE, site)
        path = Path(site.file).parent / name
        real = Path(os.path.realpath(path))
        if not real.is_relative_to(self._folder):
            message = f"The included file {name!r} is a link that leads out of the folder."
            raise invalid(message, _BESIDE, site)
        if not os.path.isfile(real):
            problem = "is not a regular file" if os.path.exists(real) else "does not exist"
            raise invalid(f"The included file {name!r} {problem}.", _BESIDE, site)
        if real in self.open_files:
            raise invalid(f"The file {name!r} includes itself.", "Remove one include.", site)
        if len(self.open_files) > MOST_NESTED or self._files > MOST_INCLUDES:
            message = f"There are over {MOST_INCLUDES:,} includes, or they nest {MOST_NESTED} deep."
            raise too_large(message, "Join the files.", site)
        return path
