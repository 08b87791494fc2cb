"""Collects the error bounds that an approximating rule declares while it runs."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_declared: ContextVar[list[float] | None] = ContextVar("declared_errors", default=None)


def declare_error(bound: float) -> None:
    """Say, inside a rule, that its circuit is within `bound` of the operator in operator norm.

    `Program.resources()` adds the bounds up, and `Program.verify()` allows for them. Outside
    peval the call does nothing.
    """
    errors = _declared.get()
    if errors is not None:
        errors.append(float(bound))


@contextmanager
def declared_errors() -> Iterator[list[float]]:
    """Collect the bounds that are declared while one rule runs."""
    errors: list[float] = []
    token = _declared.set(errors)
    try:
        yield errors
    finally:
        _declared.reset(token)
