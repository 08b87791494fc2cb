"""Keeps Ctrl-C from being lost while peval works.

A `KeyboardInterrupt` is dropped if it lands in a bare `except`, a `__del__` or JAX's callback for
the garbage collector, and compiled code may turn it into another error. So it is noted, and raised
again until the work has ended.
"""

import _thread
import signal
import sys
import threading
import time
from importlib import import_module

_raw = import_module("_signal")
"""`signal` looks each handler up in an enum, which would slow each call of compiled code by 5%."""

_REPEAT = 0.1
_CLEAN_UP = 2.0
"""Seconds for which a further press leaves `finally` blocks to undo patches and close files."""

_pressed_at: float | None = None


def arm() -> bool:
    """Take over from Python's handler, but from no other, and say whether that was done."""
    global _pressed_at
    # `interrupt` is still there if a press fell on `disarm`.
    usual = signal.default_int_handler, interrupt
    if not _is_main() or _raw.getsignal(signal.SIGINT) not in usual:
        return False
    _pressed_at = None
    _raw.signal(signal.SIGINT, interrupt)
    return True


def disarm() -> None:
    global _pressed_at
    try:
        if _raw.getsignal(signal.SIGINT) is interrupt:
            _raw.signal(signal.SIGINT, signal.default_int_handler)
    finally:
        _pressed_at = None


def interrupt(number: int, frame: object) -> None:
    """The signal handler."""
    global _pressed_at
    if _pressed_at is None:
        _pressed_at = time.monotonic()
        _thread.start_new_thread(_repeat, (number, _pressed_at))  # `threading` takes locks.
    elif _is_unwinding() and time.monotonic() < _pressed_at + _CLEAN_UP:
        return
    raise KeyboardInterrupt


def is_interrupted() -> bool:
    """Whether Ctrl-C has been pressed, so that what is computed now cannot be trusted."""
    return _pressed_at is not None


def raise_if_lost() -> None:
    """For a place that the `KeyboardInterrupt` would not have reached if it were on its way."""
    if _pressed_at is not None and _is_main():
        raise KeyboardInterrupt


def reinstall_handler() -> None:
    """Put Python's handler back, after compiled code has replaced it unknown to Python."""
    if _is_main() and (handler := _raw.getsignal(signal.SIGINT)) is not None:
        _raw.signal(signal.SIGINT, handler)


def _repeat(number: int, pressed_at: float) -> None:
    while time.monotonic() < pressed_at + _CLEAN_UP - 2 * _REPEAT:
        time.sleep(_REPEAT)
        if _pressed_at is not pressed_at:
            return
        _thread.interrupt_main(signal.Signals(number))


def _is_unwinding() -> bool:
    error = sys.exception()
    while error is not None and not isinstance(error, KeyboardInterrupt):
        error = error.__context__
    return error is not None


def _is_main() -> bool:
    return threading.current_thread() is threading.main_thread()
