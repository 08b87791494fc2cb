"""Turns too deep a nesting of control flow, or of Python calls, into a `limit` error."""

import sys
import threading
import traceback
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from types import FrameType

from peval.core.errors import Code, PevalError, Site
from peval.core.limits import Limits

MOST_NESTED = 256
"""Loops, branches, adjoints and controls of functions, one inside another."""

_FRAMES = 8000
"""Beyond Python's own limit. With more, endless recursion through C overflows a stack of 8 MB."""
_FRAMES_PER_RULE = 40
_MOST_FRAMES = 20_000
_NOT_USERS = frozenset({"peval", "pennylane", "catalyst", "jax", "sympy", *sys.stdlib_module_names})

_depth: ContextVar[int] = ContextVar("depth", default=0)
_lock = threading.Lock()  # Python has one limit for all threads.
_requests: list[int] = []
_usual = 0


class TooDeep(PevalError):
    """A program nests too deeply. Tracing the same code in another way would not help."""


@contextmanager
def one_level_deeper() -> Iterator[None]:
    """Enter the body of a loop, a branch or a modifier."""
    if _depth.get() >= MOST_NESTED:
        raise TooDeep(
            Code.LIMIT,
            f"Loops, branches, adjoints and controls are nested more than {MOST_NESTED} deep.",
            fix="End a recursion with a Python `if` on a static value: qml.cond traces both arms.",
            site=_most_repeated(traceback.walk_stack(sys._getframe())),
        )
    token = _depth.set(_depth.get() + 1)
    try:
        yield
    finally:
        _depth.reset(token)


@contextmanager
def deep_recursion(limits: Limits | None = None) -> Iterator[None]:
    """Raise Python's recursion limit for a while, and give a `limit` error past that."""
    frames = min(max(_FRAMES, _FRAMES_PER_RULE * (limits.depth if limits else 0)), _MOST_FRAMES)
    with _updating_limit():
        _requests.append(frames)
    try:
        yield
    except Exception as error:
        # PennyLane and JAX raise errors of their own from it.
        overflow = error if isinstance(error, RecursionError) else error.__cause__
        if isinstance(error, PevalError) or not isinstance(overflow, RecursionError):
            raise
        raise TooDeep(
            Code.LIMIT,
            "The program recurses deeper than Python's stack allows.",
            fix="Give the recursion a base case, or write what repeats as a loop.",
            site=_most_repeated(traceback.walk_tb(error.__traceback__)),
        ) from None
    finally:
        with _updating_limit():
            _requests.remove(frames)


@contextmanager
def _updating_limit() -> Iterator[None]:
    """Keep Python's recursion limit above the usual one by the largest request."""
    global _usual
    with _lock:
        if sys.getrecursionlimit() != _usual + max(_requests, default=0):
            _usual = sys.getrecursionlimit()  # The user has set it since.
        yield
        with suppress(RecursionError):  # This thread has gone deeper on another's request.
            sys.setrecursionlimit(_usual + max(_requests, default=0))


def _most_repeated(frames: Iterable[tuple[FrameType, int]]) -> Site | None:
    """The line of the user's that recurses, if there is one."""
    sites = Counter(
        Site(frame.f_code.co_filename, line)
        for frame, line in frames
        if frame.f_globals.get("__name__", "").partition(".")[0] not in _NOT_USERS
    )
    return next((site for site, count in sites.most_common(1) if count > 1), None)
