"""Marks a Python value that run-time control flow has changed, so that using it is an error."""

from collections.abc import Iterable
from numbers import Number
from typing import Any, NoReturn

from peval.core.errors import Code, PevalError
from peval.introspection.mutable_state import Place
from peval.introspection.source_lines import user_site

FIX = "Return the value from the loop or branch, or index a jnp array that is made before it."


class SideEffect(PevalError):
    """The gates may depend on a Python side effect, which happens as often as code is traced."""


class Unsettled:
    """A value that depends on how often some code runs. It can only be added to and printed."""

    __slots__ = ("value",)
    __array_ufunc__ = None

    def __init__(self, value: Any) -> None:
        self.value = settled(value)

    def __add__(self, step: Any) -> "Unsettled":
        if not isinstance(settled(step), Number):
            self.refuse()
        return Unsettled(self.value + settled(step))

    __radd__ = __add__

    def __sub__(self, step: Any) -> "Unsettled":
        return self.__add__(-settled(step))

    def __repr__(self) -> str:
        return repr(self.value)

    def __format__(self, spec: str) -> str:
        return format(self.value, spec)

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("__"):
            raise AttributeError(name)
        self.refuse()

    def refuse(self, *_: object, **__: object) -> NoReturn:
        message = "A Python value is used after a run-time loop or branch has changed it."
        raise SideEffect(Code.CAPTURE, message, FIX, user_site())


for _name in """
    bool hash eq ne lt le gt ge index int float complex neg abs round call len iter getitem array
    jax_array rsub mul rmul truediv rtruediv floordiv rfloordiv mod rmod pow rpow and rand or ror
    xor rxor lshift rlshift rshift rrshift
""".split():  # noqa: SIM905
    setattr(Unsettled, f"__{_name}__", Unsettled.refuse)


def settled(value: Any) -> Any:
    """The value inside an `Unsettled`. Any other is given back."""
    return value.value if type(value) is Unsettled else value


def settle(places: Iterable[Place]) -> None:
    """Unwrap each `Unsettled` in these places, once the function is traced."""
    for place in places:
        contents = place.read()
        if place.write and any(type(item) is Unsettled for item in contents):
            place.write(list(map(settled, contents)))
