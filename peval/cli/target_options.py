"""Reads the options that say what to specialise, which most commands share, into a `Target`."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum
from functools import wraps
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from peval.cli import option_flags

_ORDER = "peval.order"


class Listing(StrEnum):
    """What `show` can print."""

    CAPTURED = "captured"
    RESIDUAL = "residual"
    PLXPR = "plxpr"
    MLIR = "mlir"
    DEVICE = "device"


@dataclass(frozen=True)
class Argument:
    """The unparsed value of one `--arg` or `--static`."""

    text: str
    is_static: bool


@dataclass(frozen=True)
class Target:
    """A function, its arguments and its options, as written on the command line."""

    function: str
    arguments: tuple[Argument, ...]
    options: str | None
    gate_set: str | None
    overrides: dict[str, Any]
    """Whichever of the flags for one option, such as `--optimize`, were given."""
    limits: dict[str, int]
    """The fields of `Limits` that `--limit` sets."""


def _read_target(
    context: typer.Context,
    target: Annotated[
        str,
        typer.Argument(
            metavar="TARGET",
            help="A function, plxpr or tape, as FILE.py:NAME or module:NAME, or a FILE.qasm.",
        ),
    ],
    arg: Annotated[
        list[str] | None,
        typer.Option(
            metavar="VALUE",
            help="The next argument, unknown until run time: a literal, a type such as f64[3], "
            "or a .npy file.",
        ),
    ] = None,
    static: Annotated[
        list[str] | None,
        typer.Option(metavar="VALUE", help="The next argument, known: a literal or a .npy file."),
    ] = None,
    gate_set: Annotated[
        str | None,
        typer.Option(metavar="A,B", help="The gates to decompose to. T=4 gives one a weight."),
    ] = None,
    options: Annotated[
        str | None,
        typer.Option(metavar="FILE.py:NAME", help="A dict of keywords for peval.decompose."),
    ] = None,
    epsilon: Annotated[
        float | None,
        typer.Option(
            metavar="ERROR",
            help="A bound on the whole program's error. Alone, it gives the cheapest Clifford+T "
            "circuit.",
        ),
    ] = None,
    optimize: Annotated[
        bool | None,
        typer.Option(
            help="Search for the cheapest rules, and cancel and merge gates.", show_default=False
        ),
    ] = None,
    qubits_initially_zero: Annotated[
        bool | None,
        typer.Option(help="Let --optimize use that all wires start as 0.", show_default=False),
    ] = None,
    num_work_wires: option_flags.NumWorkWires = None,
    minimize_work_wires: option_flags.MinimizeWorkWires = None,
    max_expansion: option_flags.MaxExpansion = None,
    strict: option_flags.Strict = None,
    limit: option_flags.Limit = None,
    layout: Annotated[
        str | None, typer.Option(metavar="NAME", help="How the gates are laid out for Catalyst.")
    ] = None,
    cache: Annotated[
        str | None, typer.Option(metavar="FOLDER", help="Keep specialised rules in this folder.")
    ] = None,
) -> Target:
    texts = {"arg": iter(arg or ()), "static": iter(static or ())}
    order = [name for name in context.meta[_ORDER] if name in texts]
    arguments = tuple(Argument(next(texts[name]), name == "static") for name in order)
    overrides = option_flags.given_options(
        epsilon=epsilon,
        optimize=optimize,
        qubits_initially_zero=qubits_initially_zero,
        num_work_wires=num_work_wires,
        minimize_work_wires=minimize_work_wires,
        max_expansion=max_expansion,
        strict=strict,
        layout=layout,
        cache=cache,
    )
    return Target(target, arguments, options, gate_set, overrides, option_flags.parse_limits(limit))


class _OrderedCommand(TyperCommand):
    """Records the order of `--arg` and `--static`, which Typer loses by listing each apart."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        _, _, order = self.make_parser(ctx).parse_args(list(args))
        ctx.meta[_ORDER] = [parameter.name for parameter in order]
        return super().parse_args(ctx, args)


def target_command(app: typer.Typer) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """A decorator that adds a command whose first parameter is a `Target`."""
    shared = inspect.signature(_read_target).parameters

    def add(command: Callable[..., None]) -> Callable[..., None]:
        @wraps(command)
        def run(**given: Any) -> None:
            target = _read_target(**{name: given.pop(name) for name in shared})
            command(target, **given)

        own = list(inspect.signature(command).parameters.values())[1:]
        parameters = [p.replace(kind=p.KEYWORD_ONLY) for p in (*own, *shared.values())]
        run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        run.__annotations__ = {p.name: p.annotation for p in parameters}
        return app.command(cls=_OrderedCommand)(run)

    return add
