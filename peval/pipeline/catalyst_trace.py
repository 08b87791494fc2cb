"""Whether it is Catalyst that is capturing, which neither it nor PennyLane records anywhere."""

import sys
from traceback import walk_stack
from typing import Any


def function_being_compiled() -> Any:
    """The function of the innermost `qjit` that is capturing on this thread, or else `None`."""
    for frame, _ in walk_stack(sys._getframe()):
        if frame.f_code.co_name == "capture" and frame.f_globals.get("__name__") == "catalyst.jit":
            return getattr(frame.f_locals.get("self"), "original_function", None)
    return None
