"""Writing to the terminal. Nothing that passes through here is read as markup or as an escape.

rich is imported where it is used, because it would take a large part of the time of `--help`.
"""

import re
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, redirect_stdout
from typing import TextIO

from peval.cli.ctrl_c import keep_blocked
from peval.progress.stages import stage

# Control characters but for tab and newline, those that reorder a line, and lone surrogates.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_LONGEST_COLOURED = 200_000


def printable(text: str) -> str:
    """The text with each character that could drive a terminal spelt out, such as `\\x1b`."""
    return _UNSAFE.sub(lambda match: ascii(match[0])[1:-1], text)


def write(text: str, styles: Mapping[str, str] = {}, stream: TextIO | None = None) -> None:
    """Print text. On a terminal, what matches each pattern of `styles` gets that style."""
    stream = stream or sys.stdout
    encoding = stream.encoding or "utf-8"
    text = printable(text.rstrip("\n")).encode(encoding, "backslashreplace").decode(encoding)
    if not (styles and stream.isatty() and len(text) <= _LONGEST_COLOURED):
        print(text, file=stream, flush=True)
        return
    from rich.console import Console
    from rich.text import Text

    styled = Text(text)
    for pattern, style in styles.items():
        styled.highlight_regex(f"(?m){pattern}", style)
    Console(file=stream, soft_wrap=True).print(styled)


def write_diagnostic(label: str, text: str) -> None:
    """Print `label: text` to standard error."""
    colour = "yellow" if label == "warning" else "red"
    write(f"{label}: {text}", {rf"\A{label}:": f"bold {colour}"}, sys.stderr)


@contextmanager
def working(activity: str, part: tuple[int, int] | None = None) -> Iterator[None]:
    """Name the activity in the line of progress, and keep the user's prints out of the output."""
    keep_blocked()
    with stage(activity, is_title=True, part=part), redirect_stdout(sys.stderr):
        yield
