"""Decides when the line of progress is shown, and keeps it fresh from a thread of its own."""

import atexit
import os
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from peval.progress.screen import Screen, terminal
from peval.progress.work import Work

_DELAY = 1.5
"""Seconds. Shorter work shows nothing, and does not import rich."""
_TICK = 0.1

_lock = threading.RLock()
_works: list[Work] = []
"""One for each thread that is in a stage, oldest first."""
_screen: Screen | None = None
_is_watched = False
_is_off = False


def add(work: Work) -> None:
    """Show this work if it lasts, and if standard error is a terminal."""
    global _is_watched
    if _is_off or terminal() is None or _is_child():
        return
    with _lock:
        _works.append(work)
        if not _is_watched:
            with suppress(RuntimeError):  # No thread can be had, and the work goes on unseen.
                threading.Thread(target=_watch, name="peval-progress", daemon=True).start()
                _is_watched = True


def remove(work: Work) -> None:
    """Stop showing this work. The line has gone when this returns."""
    if work in _works:
        with _lock:
            _works.remove(work)
            if not _works:
                _close()


def switch_off() -> None:
    """Erase the line, and draw no other in this process."""
    global _is_off
    _is_off = True
    with _lock:
        _close()


def _is_child() -> bool:
    processes = sys.modules.get("multiprocessing.process")
    return getattr(processes, "parent_process", lambda: None)() is not None


def _close() -> None:
    global _screen
    if _screen is not None:
        _screen.close()
        _screen = None


def _watch() -> None:
    """The thread outlives its work by a tick, so that a run of short calls needs only one."""
    global _is_watched
    while True:
        time.sleep(_TICK)
        with _lock:
            if _is_off or not _works:
                _is_watched = False
                return
            work = _works[0]
        if work.seconds >= _DELAY:
            try:
                _draw(work)
            except Exception:  # As when the terminal has gone. That must not cost the work.
                switch_off()


def _draw(work: Work) -> None:
    global _screen
    render = _renderer()
    with _lock:
        stream = terminal()
        if _is_off or work not in _works or stream is None:
            _close()
            return
        screen = _screen = _screen or Screen(stream)
    screen.show(render(work, screen))


def _renderer() -> Callable[[Work, Screen], str]:
    # After each file that it reads, an import waits a whole interval for the busy thread.
    usual = sys.getswitchinterval()
    is_first = "peval.progress.line" not in sys.modules
    if is_first:
        sys.setswitchinterval(usual / 50)
    try:
        from peval.progress.line import render
    finally:
        if is_first:
            sys.setswitchinterval(usual)
    return render


def _forget_parent() -> None:
    global _lock, _screen, _is_off
    _lock, _is_off = threading.RLock(), True
    if _screen is not None:
        _screen.release_streams()
        _screen = None


atexit.register(switch_off)  # A daemon thread may still be at work.
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_parent)
