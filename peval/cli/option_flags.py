"""The flags for options that `peval rules build` shares with the commands that take a target."""

import re
from collections.abc import Sequence
from dataclasses import fields
from typing import Annotated, Any

import typer

from peval.core.errors import Code, PevalError
from peval.core.limits import Limits
from peval.core.spelling import suggestion

_LIMITS = [field.name for field in fields(Limits)]
_COUNT = r"[0-9]{1,30}(_[0-9]{1,30}){0,9}"

NumWorkWires = Annotated[
    str | None,
    typer.Option(
        "--num-work-wires",
        "--work-wires",
        metavar="N",
        help="How many wires the rules may allocate at once, or `any`.",
    ),
]
MinimizeWorkWires = Annotated[
    bool | None,
    typer.Option(help="Allocate as few wires as will do.", show_default=False),
]
MaxExpansion = Annotated[
    str | None,
    typer.Option(metavar="N", help="How many rules may apply one inside another, or `any`."),
]
Strict = Annotated[
    bool | None,
    typer.Option(help="Whether an operator with no rule is an error.", show_default=False),
]
Limit = Annotated[
    list[str] | None,
    typer.Option(metavar="NAME=N", help=f"Set a field of peval.Limits: {', '.join(_LIMITS)}."),
]


def given_options(
    num_work_wires: str | None, max_expansion: str | None, **others: Any
) -> dict[str, Any]:
    """The keywords of the flags that were given. Each of the others is `None`."""
    given = {name: value for name, value in others.items() if value is not None}
    for name, text in ("num_work_wires", num_work_wires), ("max_expansion", max_expansion):
        if text is not None:
            given[name] = _count_or_none(name, text)
    return given


def _count_or_none(name: str, text: str) -> int | None:
    if text.strip().lower() in ("none", "any"):
        return None
    if not re.fullmatch(_COUNT, text.strip()):
        message = f"--{name.replace('_', '-')} is {text!r}."
        raise PevalError(Code.BAD_OPTION, message, "Give a whole number, or `any` for no bound.")
    return int(text)


def parse_limits(texts: Sequence[str] | None) -> dict[str, int]:
    """Fields of `Limits`, from text such as `unroll=1000000`."""
    limits = {}
    for text in texts or ():
        match = re.fullmatch(rf"\s*([\w-]+)\s*=\s*({_COUNT})\s*", text)
        if match is None:
            fix = "Write a name and a whole number, as in unroll=1000000."
            raise PevalError(Code.BAD_OPTION, f"--limit is {text!r}.", fix)
        name = match[1].lower().replace("-", "_")
        if name not in _LIMITS:
            fix = suggestion(name, _LIMITS) or f"Use one of {', '.join(_LIMITS)}."
            raise PevalError(Code.BAD_OPTION, f"There is no limit {match[1]!r}.", fix)
        limits[name] = int(match[2])
    return limits
