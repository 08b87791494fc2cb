"""Where an equation was captured, from the stack that JAX stored with it."""

import sys
from functools import cache
from itertools import takewhile
from typing import Any

from peval.core.errors import Site
from peval.introspection.source_lines import is_framework_module
from peval.operators import _pennylane as private


def site_of(source_info: Any) -> Site | None:
    """The innermost line of the user's in the stack that JAX stored with an equation."""
    traceback = source_info.traceback
    for code, offset in zip(*traceback.raw_frames(), strict=True) if traceback else ():
        if not _is_frameworks(code.co_filename):
            file, line = code.co_filename, traceback.code_addr2line(code, offset)
            return Site(*private.before_autograph(file, line))
    return None


def frameworks_functions(source_info: Any) -> list[str]:
    """The names of the functions between the user's line and the binding of an equation."""
    codes: Any = source_info.traceback.raw_frames()[0] if source_info.traceback else []
    return [code.co_name for code in takewhile(lambda c: _is_frameworks(c.co_filename), codes)]


@cache
def _is_frameworks(file: str) -> bool:
    return any(
        is_framework_module(name) and getattr(module, "__dict__", {}).get("__file__") == file
        for name, module in sys.modules.copy().items()
    )
