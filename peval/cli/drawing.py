"""Circuit diagrams, by PennyLane's drawer."""

import io
import shutil
from importlib.util import find_spec
from typing import Any

from peval.core.errors import Code, PevalError

_DECIMALS = 2
_MOST_AS_TEXT = 20_000
_MOST_AS_PICTURE = 500
_NARROWEST = 60
_DOTS_PER_INCH = 100
_MOST_PIXELS = 2**15


def as_text(tape: Any) -> str:
    import pennylane as qml

    _check_size(tape, _MOST_AS_TEXT, "Use `peval show --stage residual`, which keeps loops.")
    width = max(shutil.get_terminal_size((100, 0)).columns, _NARROWEST)
    text = qml.drawer.tape_text(
        tape, _wire_order(tape), decimals=_DECIMALS, max_length=width, show_matrices=False
    )
    return str(text) or "The circuit is empty."


def as_png(tape: Any) -> bytes:
    if find_spec("matplotlib") is None:
        message = "A picture needs matplotlib, which is not installed."
        raise PevalError(Code.MISSING_DEPENDENCY, message, "Install it, or leave out -o.")
    import matplotlib
    import pennylane as qml
    from matplotlib.figure import Figure

    _check_size(tape, _MOST_AS_PICTURE, "Leave out -o, to draw it as text.")
    picture = io.BytesIO()
    with matplotlib.rc_context({"text.parse_math": False}):  # A `$` in a label stays one.
        figure, _ = qml.drawer.tape_mpl(tape, _wire_order(tape), decimals=_DECIMALS, fig=Figure())
        resolution = min(_DOTS_PER_INCH, _MOST_PIXELS / max(figure.get_size_inches()))
        figure.savefig(picture, format="png", dpi=resolution)
    return picture.getvalue()


def _wire_order(tape: Any) -> list[int]:
    """Numbered wires come first, in order. The drawer adds the others as they appear."""
    return sorted(label for label in tape.wires if isinstance(label, int))


def _check_size(tape: Any, most: int, fix: str) -> None:
    if len(tape.operations) > most:
        message = f"The circuit has {len(tape.operations):,} gates, and a drawing holds {most:,}."
        raise PevalError(Code.LIMIT, message, fix)
