"""Stand-ins for wire labels, so that one run of a rule serves every choice of wires."""

import sys
from collections.abc import Hashable
from dataclasses import dataclass, field
from numbers import Number
from types import FrameType
from typing import Any

from peval.core.values import Unknown
from peval.frontend.sites import is_library

# These only pass labels along. The other methods of `Wires` answer questions about them.
_NEUTRAL = frozenset({"__init__", "__getitem__", "__add__", "__radd__", "all_wires", "subset"})
_WIRES_MODULES = ("pennylane.wires", "peval.frontend.shortcuts")


class LabelRead(BaseException):
    """Code looked at a wire's label, so it must run again with the real ones.

    Not an `Exception`, so that a rule's own `except` cannot hide it.
    """


class Placeholder:
    """A wire whose label is not known. It equals only a placeholder of the same variable."""

    __slots__ = ("_hash", "variable")

    def __init__(self, variable: Unknown, position: int) -> None:
        self.variable = variable
        # Not the address, which would reorder sets from run to run.
        self._hash = (1 << 40) + position

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        return self is other

    def __repr__(self) -> str:
        return f"<wire {self._hash - (1 << 40)}>"

    def __copy__(self) -> "Placeholder":
        return self

    def __deepcopy__(self, memo: object) -> "Placeholder":
        return self


@dataclass
class Comparisons:
    """The labels that slots were found not to equal. Each call must check that this holds."""

    labels: set[Hashable] = field(default_factory=set)
    by_user: bool = False
    """Whether a user's code compared them, and so may have chosen its gates by the answer."""


class Slot(Placeholder):
    """A wire of the operator that a rule is run on. It notices when its label would matter."""

    __slots__ = ("_compared",)

    def __init__(self, variable: Unknown, position: int, compared: Comparisons) -> None:
        super().__init__(variable, position)
        self._compared = compared

    def __eq__(self, other: object) -> bool:
        if self is other:
            return True
        if not isinstance(other, Placeholder) and isinstance(other, str | Number | tuple):
            self._compared.labels.add(other)
            self._compared.by_user |= _asked_by_user(sys._getframe(1))
        return False

    def __hash__(self) -> int:
        _refuse_user(sys._getframe(1))
        return self._hash

    def __repr__(self) -> str:
        _refuse_user(sys._getframe(1))
        return super().__repr__()

    def __bool__(self) -> bool:
        raise LabelRead

    @property  # type: ignore[misc]
    def __class__(self) -> Any:  # `isinstance(wire, int)` asks for this.
        _refuse_user(sys._getframe(1))
        return Slot


LABEL_TYPES = frozenset({int, Placeholder, Slot})
"""Labels that need no conversion."""


def _refuse_user(frame: FrameType) -> None:
    if _asked_by_user(frame):
        raise LabelRead


def _asked_by_user(frame: FrameType) -> bool:
    asked = None
    while frame.f_globals.get("__name__") in _WIRES_MODULES and frame.f_back:
        asked, frame = frame.f_code.co_name, frame.f_back
    return asked not in _NEUTRAL and not is_library(frame)
