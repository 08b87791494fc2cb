"""Keeps a hot call from straddling two chunks of CPython's frame stack.

CPython keeps frames in 16 KB chunks, and frees a chunk as soon as its first frame returns. A hot
loop that sits on a boundary maps and unmaps memory for each call, which can double a compile time.
"""

from collections.abc import Callable
from functools import wraps
from typing import ParamSpec, TypeVar

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")

_SLOTS = 2**15 + 1
"""Chunks come in powers of two, so a frame of this size leaves half of its chunk to its callees."""


def in_one_stack_chunk(function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    """Wrap a function so that it and its callees run in one large chunk of frames."""

    def call(*args: Parameters.args, **kwargs: Parameters.kwargs) -> Result:
        return function(*args, **kwargs)

    call.__code__ = call.__code__.replace(co_stacksize=_SLOTS)
    return wraps(function)(call)
