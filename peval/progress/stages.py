"""Naming the stage that a thread is in: `with stage("counting"): ...`.

The outermost stage is timed and shown, and answers for Ctrl-C. One inside it only adds its name.
"""

import os
import threading

from peval.progress import display, interrupts
from peval.progress.work import RuleCounts, Step, Work


class _Current(threading.local):
    work: Work | None = None


_current = _Current()


class stage:
    """A context manager. A stage with no name is timed, and not shown."""

    def __init__(
        self, name: str, is_title: bool = False, part: tuple[int, int] | None = None
    ) -> None:
        self._step = Step(name, is_title, part)

    def __enter__(self) -> None:
        work = self._work = _current.work or Work()
        self._depth = len(work.steps)
        self._is_armed = False
        try:
            work.steps.append(self._step)
            if not self._depth:
                _current.work = work
                self._is_armed = interrupts.arm()
                display.add(work)
        except BaseException:
            self._leave()
            raise

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        try:
            if not isinstance(error, KeyboardInterrupt):
                interrupts.raise_if_lost()
        finally:
            self._leave()

    def _leave(self) -> None:
        del self._work.steps[self._depth :]
        if not self._depth:
            _current.work = None
            try:
                display.remove(self._work)
            finally:
                if self._is_armed:
                    interrupts.disarm()


def show_count(counts: RuleCounts) -> None:
    """Add a compilation's rules to those that the line shows for this thread."""
    if _current.work is not None:
        _current.work.counts.append(counts)


def _forget_parent() -> None:
    """A pool may fork inside a stage, which its workers will never leave."""
    _current.work = None
    interrupts.disarm()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_parent)
