"""Tells the user's code from framework code, to find the source line that an error names."""

import sys
import traceback
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from types import FrameType

from peval.core.errors import Site
from peval.core.provenance import causes
from peval.core.values import Cause, Unknown

_FRAMEWORKS = frozenset(
    {"peval", "pennylane", "catalyst", "jax", "jaxlib", "numpy", "scipy", "autoray", "malt"}
    | sys.stdlib_module_names
)
_LOGS = frozenset({"print", "write", "debug", "info", "warning"})


@cache
def is_framework_module(name: str) -> bool:
    """Whether a module is part of peval, PennyLane, JAX, their dependencies or Python."""
    return name.partition(".")[0] in _FRAMEWORKS


def is_autograph_module(name: str | None) -> bool:
    """Whether a module is one of those that run the code which autograph has rewritten."""
    return (name or "").startswith(("malt.", "pennylane.capture.autograph."))


def is_framework(frame: FrameType) -> bool:
    """Whether a frame runs framework code, and not the user's."""
    return is_framework_module(frame.f_globals.get("__name__", ""))


def prints(frame: FrameType) -> bool:
    """Whether text that the code makes is likely to be for a log, and not a label or a key."""
    return not _LOGS.isdisjoint(frame.f_code.co_names)


_standing_for: ContextVar[Site | None] = ContextVar("standing_for", default=None)


@contextmanager
def standing_for(site: Site | None) -> Iterator[None]:
    """Count what runs inside as this line, from which an equation was captured earlier."""
    token = _standing_for.set(site)
    try:
        yield
    finally:
        _standing_for.reset(token)


def user_site() -> Site | None:
    """The innermost line of the user's that is running."""
    if site := _standing_for.get():
        return site
    frame: FrameType | None = sys._getframe(1)
    while frame is not None and is_framework(frame):
        frame = frame.f_back
    return None if frame is None else _site(frame, frame.f_lineno)


def raising_site(error: BaseException) -> Site | None:
    """The innermost line of the user's that an exception passed through."""
    lines = [line for line in traceback.walk_tb(error.__traceback__) if not is_framework(line[0])]
    return _site(*lines[-1]) if lines else None


def _site(frame: FrameType, line: int) -> Site:
    file, caller = frame.f_code.co_filename, frame.f_back
    # Autograph runs a rewritten copy, and the frame that called it holds the map back.
    while caller is not None and "__autograph_generated_file" in file:
        source_map = getattr(caller.f_locals.get("converted_f"), "ag_source_map", None) or {}
        if origin := source_map.get((file, line)):
            return Site(origin.loc.filename, origin.loc.lineno)
        caller = caller.f_back
    return Site(file, line)


def describe_causes(operands: Iterable[object]) -> str:
    """A sentence that says where the unknown operands come from, with a space before it."""
    roots = [root.producer for root in causes([v for v in operands if isinstance(v, Unknown)])]
    named = dict.fromkeys(
        " ".join(filter(None, [f"the {root.source}", root.name, root.site and f"at {root.site}"]))
        for root in roots
        if isinstance(root, Cause)
    )
    return f" It comes from {' and '.join(named)}." if named else ""
