"""Ends the command on Ctrl-C: at once, in silence, with its children, and with the code 130.

Python's own handler would not do. It waits for compiled code to return, Catalyst replaces it with
one that aborts, and each worker prints a traceback. So SIGINT is blocked, which threads and child
processes inherit, and one thread waits for it.
"""

import atexit
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from peval.cli.child_processes import end_children
from peval.cli.exit_codes import Status
from peval.progress import display, interrupts

_GRACE = 0.5
"""Seconds for the command to store its finished rules, and again for temporary files to go."""

_is_watched = False


@contextmanager
def ending_on_ctrl_c() -> Iterator[None]:
    """Wrap the whole of a process's work, before it has other threads."""
    global _is_watched
    if sys.platform == "win32" or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        yield
        return
    pressed, unwound = threading.Event(), threading.Event()
    watcher = threading.Thread(target=_watch, args=(pressed, unwound), daemon=True)

    def unwind(number: int, frame: object) -> None:
        if not unwound.is_set():
            interrupts.interrupt(number, frame)

    _is_watched = True
    keep_blocked()
    signal.signal(signal.SIGUSR2, unwind)
    watcher.start()
    signal.signal(signal.SIGINT, lambda number, _: signal.pthread_kill(watcher.ident or 0, number))
    try:
        yield
    finally:
        unwound.set()
        if pressed.is_set():
            watcher.join()


def keep_blocked() -> None:
    """Block SIGINT again: `multiprocessing` unblocks it when the user's file makes a pool."""
    if _is_watched:
        signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})


def _watch(pressed: threading.Event, unwound: threading.Event) -> None:
    signal.sigwait({signal.SIGINT})
    try:
        pressed.set()
        _briefly(display.switch_off)
        nowhere = os.open(os.devnull, os.O_WRONLY)
        for descriptor in 1, 2:  # A pool reports the end of its workers as a fault.
            os.dup2(nowhere, descriptor)
        signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGUSR2)
        end_children()
        unwound.wait(_GRACE)
        _briefly(atexit._run_exitfuncs)
        end_children()
    finally:
        os._exit(Status.INTERRUPTED)


def _briefly(function: Callable[[], None]) -> None:
    thread = threading.Thread(target=function, daemon=True)
    with suppress(RuntimeError):  # Python is already shutting down.
        thread.start()
        thread.join(_GRACE)
