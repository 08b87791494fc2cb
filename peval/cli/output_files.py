"""Checks and writes the output files that `-o` names."""

import os
from pathlib import Path

from peval.cli.terminal import write
from peval.core.errors import Code, PevalError


def check_output(path: Path, suffixes: tuple[str, ...]) -> None:
    """Refuse a bad path before any work is done. The suffix check protects the user's scripts."""
    if path.suffix.lower() not in suffixes:
        raise _unwritable(path, f"its name does not end in {suffixes[0]}")
    if not os.path.isdir(path.parent):
        raise _unwritable(path, f"there is no folder {os.fspath(path.parent)!r}")
    if os.path.isdir(path):
        raise _unwritable(path, "it is a folder")


def save(path: Path, content: bytes) -> None:
    """Write a file atomically, so that a failure leaves the old one, and print its name."""
    destination = path.resolve()
    draft = destination.with_name(f".peval-{os.getpid()}.tmp")
    try:
        try:
            draft.write_bytes(content)
            draft.replace(destination)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise _unwritable(path, error.strerror or str(error)) from None
    write(f"Wrote {path}")


def _unwritable(path: Path, reason: str) -> PevalError:
    message = f"{os.fspath(path)!r} cannot be written: {reason}."
    return PevalError(Code.BAD_ARGUMENT, message, "Give another path with -o.")
