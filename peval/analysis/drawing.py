"""Draws a specialised program's tape as text or as a PNG, with PennyLane's drawer."""

import io
import shutil
from importlib.util import find_spec
from typing import Any

import pennylane as qml

from peval.analysis.resources import Resources
from peval.core.errors import Code, PevalError

_DECIMALS = 2
_MOST_AS_TEXT = 20_000
_MOST_AS_PICTURE = 500
_NARROWEST = 60
_DOTS_PER_INCH = 100
_MOST_PIXELS = 2**15
_SHOW_INSTEAD = "Use `peval show --stage residual` or Program.jaxpr, which keep loops."


def check_drawable(resources: Resources) -> None:
    """Refuse a program whose tape is sure to be too long, before the tape is built."""
    fewest = sum(resources.lower.gates.values())
    if isinstance(fewest, int):
        _check_size(fewest, _MOST_AS_TEXT, _SHOW_INSTEAD)


def as_text(tape: Any) -> str:
    """The tape as a text diagram, wrapped to the terminal's width."""
    _check_size(len(tape.operations), _MOST_AS_TEXT, _SHOW_INSTEAD)
    width = max(shutil.get_terminal_size((100, 0)).columns, _NARROWEST)
    text = qml.drawer.tape_text(
        tape, _wire_order(tape), decimals=_DECIMALS, max_length=width, show_matrices=False
    )
    return str(text) or "The circuit is empty."


def as_png(tape: Any) -> bytes:
    """The tape as a PNG image, which needs matplotlib."""
    if find_spec("matplotlib") is None:
        message = "A picture needs matplotlib, which is not installed."
        raise PevalError(Code.MISSING_DEPENDENCY, message, "Install it, or leave out -o.")
    import matplotlib
    from matplotlib.backends.backend_agg import FigureCanvasAgg
    from matplotlib.figure import Figure

    _check_size(len(tape.operations), _MOST_AS_PICTURE, "Leave out -o, to draw it as text.")
    picture, figure = io.BytesIO(), Figure()
    FigureCanvasAgg(figure)  # The drawer measures its labels on the figure's canvas.
    with matplotlib.rc_context({"text.parse_math": False}):  # A `$` in a label stays one.
        qml.drawer.tape_mpl(tape, _wire_order(tape), decimals=_DECIMALS, fig=figure)
        resolution = min(_DOTS_PER_INCH, _MOST_PIXELS / max(figure.get_size_inches()))
        figure.savefig(picture, format="png", dpi=resolution)
    return picture.getvalue()


def _wire_order(tape: Any) -> list[int]:
    """Numbered wires come first, in order. The drawer adds the others as they appear."""
    return sorted(label for label in tape.wires if isinstance(label, int))


def _check_size(gates: int, most: int, fix: str) -> None:
    if gates > most:
        message = f"The circuit has {gates:,} gates, and a drawing holds {most:,}."
        raise PevalError(Code.LIMIT, message, fix)
