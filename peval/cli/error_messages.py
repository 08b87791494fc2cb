"""Turns the exceptions and warnings of a command into messages and exit codes."""

import os
import sys
import traceback
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import typer

from peval.cli.exit_codes import Status
from peval.cli.terminal import write, write_diagnostic
from peval.core.errors import Code, PevalError
from peval.core.recursion import deep_recursion

_USAGE_CODES = (Code.BAD_ARGUMENT, Code.BAD_OPTION, Code.UNKNOWN_GATE)
_CLI_PACKAGES = ("typer", "click")


@contextmanager
def reported() -> Iterator[None]:
    """Run a command, and end any failure with a message and its exit code."""
    try:
        with warnings.catch_warnings(), deep_recursion():
            warnings.showwarning = _show_warning
            yield
    except BrokenPipeError:
        # Python flushes again as it exits, and would report the same pipe.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        raise typer.Exit(Status.BROKEN_PIPE) from None
    except (Exception, SystemExit) as error:
        # Finding the user's frames loads JAX, which a usage error should not wait for.
        is_users = not isinstance(error, PevalError) and bool(_user_frames(error))
        if type(error).__module__.startswith(_CLI_PACKAGES) and not is_users:
            raise
        raise typer.Exit(_report(error, is_users)) from None


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    write_diagnostic("warning", str(message))


def _report(error: BaseException, is_users: bool) -> Status:
    if isinstance(error, PevalError):
        if error.site and not set(_CLI_PACKAGES).isdisjoint(Path(error.site.file).parts[-3:]):
            error.site = None  # The mistake is on the command line, and in no file.
        if error.code in _USAGE_CODES:
            place = f"{error.site}: " if error.site else ""
            lines = f"{place}{error.message} {error.fix}".splitlines()
            write_diagnostic("error", " ".join(lines).strip())
            return Status.USAGE
        if error.code is Code.RULE_RAISED and error.__cause__ and _user_frames(error.__cause__):
            _show_traceback(error.__cause__)
        write_diagnostic("error", str(error))
        return Status.NOT_COMPILED
    if is_users or isinstance(error, SyntaxError):
        _show_traceback(error)
        if isinstance(error, SystemExit):
            message = 'The file exits. Put that under `if __name__ == "__main__":`.'
            write_diagnostic("error", message)
        return Status.USER_CODE
    write("".join(traceback.format_exception(error)), stream=sys.stderr)
    return Status.NOT_COMPILED


def _show_traceback(error: BaseException) -> None:
    """Print the user's frames, after those of the user's exceptions that led to this one."""
    parts: list[str] = []
    seen: list[BaseException] = []
    link: BaseException | None = error
    while link is not None and link not in seen:
        seen.append(link)
        frames = _user_frames(link)
        if frames or link is error:
            header = ["Traceback (most recent call last):\n"] if frames else []
            parts.append("".join(header + frames.format() + traceback.format_exception_only(link)))
        link = link.__cause__ or (None if link.__suppress_context__ else link.__context__)
    styles = {r'^  File ".*': "cyan", r"^\w[\w.]*(Error|Exception)\b": "bold red"}
    write("\nThat led to:\n\n".join(reversed(parts)), styles, sys.stderr)


def _user_frames(error: BaseException) -> traceback.StackSummary:
    from peval.introspection.source_lines import is_framework

    frames = [
        (frame, line)
        for frame, line in traceback.walk_tb(error.__traceback__)
        if not is_framework(frame)
        and frame.f_globals.get("__name__", "").partition(".")[0] not in _CLI_PACKAGES
    ]
    # Other installed packages are not the user's, unless the target is itself installed.
    local = [f for f in frames if "site-packages" not in Path(f[0].f_code.co_filename).parts]
    return traceback.StackSummary.extract(iter(local or frames))
