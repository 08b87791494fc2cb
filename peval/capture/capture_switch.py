"""Making code act as under PennyLane's capture, which is really off while peval traces.

Each function here is a replacement for an entry of `peval.patches.registry`, or makes one.
"""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from types import FrameType
from typing import Any

import jax
import pennylane as qml

from peval.capture.modifier_queue import ModifierQueue
from peval.capture.operator_queue import Capture, active
from peval.introspection.source_lines import is_autograph_module, is_framework_module
from peval.operators import _pennylane as private
from peval.patches.install import Overlay

_is_paused = ContextVar("is_paused", default=False)


def looks_enabled() -> bool:
    """`qml.capture.enabled()` is true for the user, and where peval wants the capture route."""
    capture = active.get()
    if capture is None:
        return False
    caller = sys._getframe(1).f_globals.get("__name__", "")
    if caller.startswith("pennylane.templates.") and caller != "pennylane.templates.core":
        return capture.is_rule and capture.keeps_loops  # Templates then index arrays, not lists.
    if caller == private.transform_module().__name__:
        return _holds_regions(capture)
    return caller.startswith(("pennylane._grad.", "catalyst.")) or _is_on_for(sys._getframe(1))


def enabled_for_user(original: Callable[[], bool]) -> Callable[[], bool]:
    """The same answer for a user who imported `enabled` by name. Its own frame comes between."""
    return lambda: original() or _is_on_for(sys._getframe(2))


def _holds_regions(capture: Capture) -> bool:
    queue = qml.QueuingManager.active_context()
    return not capture.is_rule and (queue is capture or isinstance(queue, ModifierQueue))


def _is_on_for(frame: FrameType) -> bool:
    """Whether the frame is the user's, in a function that is captured. A rule runs as on a tape."""
    capture = active.get()
    if capture is None or capture.is_rule or _is_paused.get():
        return False
    while frame.f_back and is_autograph_module(frame.f_globals.get("__name__")):
        frame = frame.f_back
    return not is_framework_module(frame.f_globals.get("__name__", ""))


def pause(original: Callable[[], Any]) -> Callable[[], Any]:
    """In the user's `qml.capture.pause()`, operators are made and not applied."""
    return lambda: _paused() if _is_on_for(sys._getframe(1)) else original()


@contextmanager
def _paused() -> Iterator[None]:
    token = _is_paused.set(True)
    try:
        with qml.QueuingManager.stop_recording():
            yield
    finally:
        _is_paused.reset(token)


def with_arrays_as_tracers(pennylane: Any) -> Overlay:
    """PennyLane for autograph, to which an array that peval has folded must look traced."""
    math = Overlay(pennylane.math, is_abstract=_is_jax_value)
    return Overlay(pennylane, math=math)


def _is_jax_value(item: Any) -> bool:
    return isinstance(item, jax.Array | jax.core.Tracer)
