"""Giving one thread its own stack of recording queues and its own capture switch.

PennyLane keeps both for the whole process. Inside these contexts a thread neither sees nor changes
those of any other thread.
"""

import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import pennylane as qml

from peval.patches.install import always, patched
from peval.patches.registry import Patch
from peval.patches.targets import applies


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


@contextmanager
def own_queues() -> Iterator[None]:
    """Start with nothing recording, on a stack of queues that no other thread sees or waits for."""
    if _own.queues is not None:
        yield from _own.queues.paused()
        return
    queues = _Queues()
    replacements = {
        Patch.QUEUE_PUSH: staticmethod(queues.add_active_queue),
        Patch.QUEUE_POP: staticmethod(queues.remove_active_queue),
        Patch.QUEUE_IS_RECORDING: staticmethod(queues.recording),
        Patch.QUEUE_TOP: staticmethod(queues.active_context),
        Patch.QUEUE_APPEND: staticmethod(queues.append),
        Patch.QUEUE_REMOVE: staticmethod(queues.remove),
        Patch.QUEUE_PAUSE: queues.paused,
        Patch.QUEUE_LOCK: threading.RLock(),
        Patch.TAPE_LOCK: threading.RLock(),
    }
    with ExitStack() as stack:
        for patch, replacement in replacements.items():
            stack.enter_context(patched(patch, always(replacement)))
        stack.callback(setattr, _own, "queues", None)
        _own.queues = queues
        yield


_SWITCHES: dict[Patch, Callable[[], Any]] = {
    Patch.SWITCH_STATE: lambda: _own.captures,
    Patch.SWITCH_ON: lambda: setattr(_own, "captures", True),
    Patch.SWITCH_OFF: lambda: setattr(_own, "captures", False),
}
_IS_SWITCH_SHARED = applies(Patch.SWITCH_STATE.value)


@contextmanager
def capture_switched(is_on: bool) -> Iterator[None]:
    """Set the capture switch for a while, in this thread only."""
    with ExitStack() as stack:
        if not _IS_SWITCH_SHARED:
            stack.enter_context(qml.capture.toggle_ctx(is_on))
        elif _own.captures is None:
            for patch, own in _SWITCHES.items():
                stack.enter_context(patched(patch, always(own)))
        stack.callback(setattr, _own, "captures", _own.captures)
        _own.captures = is_on
        yield
