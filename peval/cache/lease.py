"""Stops a worker's task once nobody waits for it, which an `Executor` has no way to do.

The caller keeps a temporary file for as long as it waits, and its own child processes watch that.
"""

import multiprocessing
import os
import signal
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import NamedTuple

_POLL = 0.1


class Abandoned(BaseException):
    """The caller has stopped waiting. A rule's `except Exception` does not catch this."""


class Lease(NamedTuple):
    """The caller's process, and the file that it keeps."""

    process: int
    path: str

    def check(self) -> None:
        """Raise `Abandoned` if the lease has ended."""
        if self._has_ended():
            raise Abandoned

    @contextmanager
    def enforced(self) -> Iterator[None]:
        """Also raise it in the middle of a rule, where the task has its process's main thread."""
        is_main = threading.current_thread() is threading.main_thread()
        if not (is_main and self._is_visible() and hasattr(signal, "pthread_kill")):
            yield
            return
        done, worker = threading.Event(), threading.get_ident()

        def watch() -> None:
            while not done.wait(_POLL):
                if self._has_ended():
                    signal.pthread_kill(worker, signal.SIGUSR2)
                    return

        usual = signal.signal(signal.SIGUSR2, lambda *_: done.is_set() or self.check())
        watcher = threading.Thread(target=watch, daemon=True)
        watcher.start()
        try:
            yield
        finally:
            done.set()
            watcher.join()
            signal.signal(signal.SIGUSR2, usual or signal.SIG_DFL)

    def _is_visible(self) -> bool:
        """A worker of a cluster may have another file system."""
        parent = multiprocessing.parent_process()
        return bool(self.path) and parent is not None and parent.pid == self.process

    def _has_ended(self) -> bool:
        return self._is_visible() and not os.path.exists(self.path)


@contextmanager
def leased() -> Iterator[Lease]:
    """A lease that ends with the block. With no room for its file, tasks run to their end."""
    with ExitStack() as stack:
        path = ""
        with suppress(OSError):
            path = stack.enter_context(tempfile.NamedTemporaryFile(prefix="peval-")).name
        yield Lease(os.getpid(), path)
