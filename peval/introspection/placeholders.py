"""Placeholder wires, which raise or take note when user code depends on the real label."""

import sys
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache
from numbers import Number
from types import FrameType
from typing import Any, NoReturn

import numpy as np
from pennylane.wires import DynamicWire

from peval.core.errors import Code, PevalError
from peval.core.values import Unknown
from peval.introspection.source_lines import (
    describe_causes,
    is_framework,
    is_framework_module,
    prints,
    user_site,
)
from peval.ir.wire_aliasing import may_coincide

_PASS_LABELS_ON = frozenset({"wires", "is_abstract", "__getitem__", "subset"})
"""PennyLane's functions whose answers say nothing about a label. Nor do its constructors."""

_OF_LABELS = frozenset({*dir(int), *dir(str), *dir(tuple)})


class LabelRead(BaseException):
    """Code looked at a wire's label, so it must run again with the real ones.

    Not an `Exception`, so that a rule's own `except` cannot hide it.
    """


def _refusing(name: str) -> Callable[..., Any]:
    """An operator that integers have. The user's code may catch a `TypeError`, and go on."""

    def method(self: "Placeholder", *_: object) -> Any:
        if _asked_by_user(sys._getframe(1)):
            self.refuse()
        return NotImplemented

    method.__name__ = name
    return method


class Placeholder:
    """A wire that is chosen at run time. To PennyLane it equals only itself."""

    __slots__ = ("_hash", "variable")

    def __init__(self, variable: Unknown, position: int) -> None:
        self.variable = variable
        # Not the address, which would reorder sets from run to run.
        self._hash = (1 << 40) + position

    def refuse(self) -> NoReturn:
        """Stop code that needs the label. A loop around it is unrolled if it can be."""
        raise PevalError(
            Code.NEEDS_VALUE,
            "Python code compares or looks up a wire that is only known at run time."
            + describe_causes([self.variable]),
            fix="Test the index with qml.cond, or list it in static_argnums.",
            site=user_site(),
        )

    def __hash__(self) -> int:
        caller = sys._getframe(1)
        if _is_users(caller.f_globals.get("__name__")) is not False and _asked_by_user(caller):
            self.refuse()
        return self._hash

    def __eq__(self, other: object) -> bool:
        if self is not other and _asked_by_user(sys._getframe(1)) and _may_alias(self, other):
            self.refuse()
        return self is other

    def __bool__(self) -> bool:
        self.refuse()

    def __repr__(self) -> str:
        caller = sys._getframe(1)
        if not is_framework(caller) and not prints(caller):
            self.refuse()
        return f"<wire {self._hash - (1 << 40)}>"

    @property  # type: ignore[misc]
    def __class__(self) -> Any:  # `isinstance(wire, int)` asks for this.
        if not is_framework(sys._getframe(1)):
            self.refuse()
        return Placeholder

    def __copy__(self) -> "Placeholder":
        return self

    def __deepcopy__(self, memo: object) -> "Placeholder":
        return self


_BINARY = "add sub mul truediv floordiv mod pow and or xor lshift rshift".split()  # noqa: SIM905
for _name in ("lt", "le", "gt", "ge", *_BINARY, *(f"r{name}" for name in _BINARY)):
    setattr(Placeholder, f"__{_name}__", _refusing(_name))


@dataclass
class Comparisons:
    """The labels that slots were found not to equal. Each call must check that this holds."""

    labels: set[Hashable] = field(default_factory=set)
    by_user: bool = False
    """Whether a user's code compared them, and so may have chosen its gates by the answer."""
    is_over: bool = False
    """Whether the rule has returned."""


class Slot(Placeholder):
    """A placeholder for a wire of the operator being decomposed, so one body serves any wires."""

    __slots__ = ("_compared",)

    def __init__(self, variable: Unknown, position: int, compared: Comparisons) -> None:
        super().__init__(variable, position)
        self._compared = compared

    def refuse(self) -> NoReturn:
        raise LabelRead

    @property
    def is_in_use(self) -> bool:
        return not self._compared.is_over

    def differs_from(self, labels: Iterable[Hashable], by_user: bool) -> None:
        """Record that the rule took this wire to be none of these labels."""
        self._compared.labels.update(labels)
        self._compared.by_user |= by_user

    def __eq__(self, other: object) -> bool:
        if self is other:
            return True
        if type(other) is Slot or other is None:
            return False
        by_user = _asked_by_user(sys._getframe(1))
        if isinstance(other, str | Number | tuple):
            self.differs_from([other], by_user)
        elif by_user and not isinstance(other, DynamicWire):
            raise LabelRead
        return False

    __hash__ = Placeholder.__hash__

    def __repr__(self) -> str:
        if _asked_by_user(sys._getframe(1)):
            raise LabelRead
        return super().__repr__()

    def __getattr__(self, name: str) -> NoReturn:
        if name in _OF_LABELS and _asked_by_user(sys._getframe(1)):
            raise LabelRead
        raise AttributeError(name)

    @property  # type: ignore[misc]
    def __class__(self) -> Any:  # `isinstance(wire, int)` asks for this.
        if _asked_by_user(sys._getframe(1)):
            raise LabelRead
        return Slot


LABEL_TYPES = frozenset({int, Placeholder, Slot})
"""Labels that need no conversion."""


def assume_distinct(labels: Sequence[Any], caller: FrameType) -> None:
    """Record or refuse a set operation's assumption that these placeholders alias no label."""
    by_user = _asked_by_user(caller)
    slots = [label for label in labels if type(label) is Slot]
    if slots and (fixed := [w for w in labels if not isinstance(w, Placeholder | DynamicWire)]):
        slots[0].differs_from(fixed, by_user)
    for chosen in [label for label in labels if type(label) is Placeholder] if by_user else ():
        if any(other is not chosen and _may_alias(chosen, other) for other in labels):
            chosen.refuse()


def composite_wires(original: property) -> property:
    """Patch a sum's or product's `wires`, whose length reveals whether two wires coincide."""

    def wires(op: Any) -> Any:
        caller = sys._getframe(1)
        if caller.f_code.co_name == "__get__":  # The thread-local patch of the property.
            caller = caller.f_back or caller
        if not is_framework(caller):
            assume_distinct([label for part in op.operands for label in part.wires], caller)
        return original.__get__(op)

    return property(wires)


def _may_alias(placeholder: Placeholder, other: Any) -> bool:
    if type(other) is Placeholder:
        return may_coincide(placeholder.variable, other.variable)
    if type(other) is int or isinstance(other, np.integer):
        return may_coincide(placeholder.variable, int(other))
    return not (other is None or isinstance(other, str | tuple | DynamicWire))


def _asked_by_user(frame: FrameType | None) -> bool:
    """Whether the answer to a question that is asked in this frame can reach the user's code.

    It can through any depth of framework code, unless that only makes an operator or is peval's.
    """
    while frame is not None:
        is_users = _is_users(frame.f_globals.get("__name__"))
        if is_users is not None:
            return is_users
        if frame.f_code.co_name in _PASS_LABELS_ON:
            return False
        frame = frame.f_back
    return False


@cache
def _is_users(module: str | None) -> bool | None:
    """Whether a module is the user's, or `None` for a framework other than peval."""
    if not is_framework_module(module or ""):
        return True
    return False if str(module).partition(".")[0] == "peval" else None
