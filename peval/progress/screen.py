"""Puts one transient line on the terminal, and takes it away before anything else is written.

The line goes below the cursor, which stays where it was and is never hidden. So a line that the
user has begun is left whole, and a process that is killed leaves no mode of the terminal set.
"""

import os
import stat
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from typing import Any, TextIO

_ERASE = b"\x1b[J"
# Down and up again scrolls if need be, which would move a position that had been saved.
_BELOW = b"\x1bD\x1b[A\x1b7\x1b[B\r"
_BACK = b"\x1b8"
_HUSH = 0.15
"""Seconds without the line after other output, which may still be on its way through a pipe."""


def terminal() -> TextIO | None:
    """Standard error, if progress may be drawn there."""
    stream = sys.stderr
    try:
        # A notebook's stream has the descriptor of its server's terminal.
        if not (stream.isatty() and os.isatty(stream.fileno())):
            return None
    except (AttributeError, OSError, ValueError):
        return None
    is_off = os.environ.get("PEVAL_PROGRESS") == "0"
    kind = os.environ.get("TERM") or os.environ.get("WT_SESSION")  # Windows Terminal has no TERM.
    is_dumb = kind in (None, "", "dumb", "unknown")
    return None if is_off or is_dumb else stream


class Screen:
    """The terminal, from when the line is first due until `close`."""

    def __init__(self, stream: TextIO) -> None:
        self.encoding = stream.encoding or "ascii"
        self._descriptor = stream.fileno()
        self._lock = threading.RLock()
        self._is_drawn = self._is_closed = False
        self._quiet_until = 0.0
        self._hooks = ExitStack()
        self._hooks.enter_context(_writes_through(self._write_for_user))

    @property
    def width(self) -> int:
        return os.get_terminal_size(self._descriptor).columns or 80

    def show(self, line: str) -> None:
        with self._lock:
            if not line or not _is_ours(self._descriptor):
                self._erase()
            elif not self._is_closed and time.monotonic() >= self._quiet_until:
                self._is_drawn = True
                text = line.encode(self.encoding, "replace")
                with suppress(BlockingIOError):
                    os.write(self._descriptor, _ERASE + _BELOW + text + _BACK)

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
            self._erase()
        self.release_streams()

    def release_streams(self) -> None:
        self._hooks.close()

    def _erase(self) -> None:
        if self._is_drawn:
            with suppress(OSError):
                os.write(self._descriptor, _ERASE)
            self._is_drawn = False

    def _write_for_user(self, write: Callable[[Any], Any], data: Any) -> Any:
        with self._lock:
            self._erase()
            self._quiet_until = time.monotonic() + _HUSH
        return write(data)  # Outside the lock, as a full pipe can hold it up.


@contextmanager
def clear_of_parents_line() -> Iterator[None]:
    """For a worker, whose prints would land on the line that another process draws."""
    stream = terminal()

    def erase_first(write: Callable[[Any], Any], data: Any) -> Any:
        assert stream is not None
        os.write(stream.fileno(), _ERASE)
        return write(data)

    with ExitStack() as stack:
        if stream is not None:
            stack.enter_context(_writes_through(erase_first))
        yield


@contextmanager
def _writes_through(hook: Callable[[Callable[[Any], Any], Any], Any]) -> Iterator[None]:
    """Hook the files under the standard streams. A logger would bypass a new `sys.stderr`."""
    hooked = []
    for stream in sys.stdout, sys.stderr, sys.__stdout__, sys.__stderr__:
        with suppress(AttributeError, OSError, TypeError, ValueError):
            buffer = stream.buffer  # type: ignore[union-attr]
            file = getattr(buffer, "raw", buffer)
            if "write" not in vars(file) and not stat.S_ISREG(os.fstat(file.fileno()).st_mode):
                vars(file)["write"] = partial(hook, file.write)
                hooked.append(file)
    try:
        yield
    finally:
        for file in hooked:
            vars(file).pop("write", None)


def _is_ours(descriptor: int) -> bool:
    """False in a background job, and while a pager or a debugger's prompt reads the keys."""
    if sys.platform == "win32":
        return True
    import termios

    with suppress(OSError):  # It may not be this process's controlling terminal.
        if os.tcgetpgrp(descriptor) != os.getpgrp():
            return False
    return bool(termios.tcgetattr(descriptor)[3] & termios.ICANON)
