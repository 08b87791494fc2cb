"""Raises `NotSimulated` for what cannot be checked, so that it neither passes nor crashes."""

import contextlib
from collections.abc import Iterator
from typing import Any

from peval.core.errors import PevalError
from peval.simulation.meanings.steps import NotSimulated


def error_allowance(bound: Any) -> float:
    """A declared error as a float. Raises `NotSimulated` if it is symbolic, or 1 or more."""
    try:
        allowance = float(bound)
    except TypeError:
        raise NotSimulated("its declared error depends on a run-time value") from None
    if not allowance < 1:
        raise NotSimulated(f"its declared error, {allowance:.3g}, would allow almost any result")
    return allowance


@contextlib.contextmanager
def as_not_simulated(clause: str) -> Iterator[None]:
    """Turn any exception into `NotSimulated`, with `clause` and its first line as the reason."""
    try:
        yield
    except NotSimulated:
        raise
    except Exception as error:
        is_ours = isinstance(error, PevalError)
        text = getattr(error, "message", "") if is_ours else f"{type(error).__name__}: {error}"
        raise NotSimulated(f"{clause} ({text.splitlines()[0].rstrip('.')})") from error
