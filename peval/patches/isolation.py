"""Giving one thread its own copy of the state that PennyLane keeps for the whole process."""

import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import pennylane as qml
from pennylane.capture.switches import disable, enable, enabled
from pennylane.queuing import AnnotatedQueue, QueuingManager

from peval.patches.thread_local import replaced

_STOP_RECORDING = QueuingManager.stop_recording.__wrapped__
"""PennyLane also uses it as a decorator, which holds on to this function."""


class _Own(threading.local):
    queues: "_Queues | None" = None
    captures: bool | None = None


_own = _Own()


class _Queues:
    """A stack of recording queues, with the methods of `QueuingManager`."""

    def __init__(self) -> None:
        self.stack: list[Any] = []

    def add_active_queue(self, queue: Any) -> None:
        self.stack.append(queue)

    def remove_active_queue(self) -> Any:
        return self.stack.pop()

    def recording(self) -> bool:
        return bool(self.stack)

    def active_context(self) -> Any:
        return self.stack[-1] if self.stack else None

    def append(self, obj: Any, **kwargs: Any) -> None:
        if self.stack:
            self.stack[-1].append(obj, **kwargs)

    def remove(self, obj: Any) -> None:
        if self.stack:
            self.stack[-1].remove(obj)

    def paused(self, _: object = None) -> Iterator[None]:
        outer, self.stack = self.stack, []
        try:
            yield
        finally:
            self.stack = outer


_METHODS = (
    *("add_active_queue", "remove_active_queue", "recording", "active_context"),
    *("append", "remove"),
)


def _always(value: Any) -> Callable[[Any], Any]:
    return lambda _: value


@contextmanager
def own_queues() -> Iterator[None]:
    """Start with nothing recording, on a stack of queues that no other thread sees or waits for."""
    if _own.queues is not None:
        yield from _own.queues.paused()
        return
    queues = _Queues()
    with ExitStack() as stack:
        for name in _METHODS:
            method = staticmethod(getattr(queues, name))
            stack.enter_context(replaced(QueuingManager, name, _always(method)))
        stack.enter_context(replaced(_STOP_RECORDING, "__code__", _always(queues.paused)))
        for recorder in (AnnotatedQueue, qml.tape.QuantumTape):
            stack.enter_context(replaced(recorder, "_lock", _always(threading.RLock())))
        stack.callback(setattr, _own, "queues", None)
        _own.queues = queues
        yield


_SWITCHES: dict[Any, Callable[[], Any]] = {
    enabled: lambda: _own.captures,
    enable: lambda: setattr(_own, "captures", True),
    disable: lambda: setattr(_own, "captures", False),
}


@contextmanager
def capture_switched(is_on: bool) -> Iterator[None]:
    """Set the capture switch for a while, in this thread only."""
    with ExitStack() as stack:
        if _own.captures is None:
            for function, own in _SWITCHES.items():
                stack.enter_context(replaced(function, "__code__", _always(own)))
        stack.callback(setattr, _own, "captures", _own.captures)
        _own.captures = is_on
        yield
