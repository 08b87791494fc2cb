"""Warning of arithmetic that PennyLane's rules repeat 2ⁱ times, and do not scale."""

import warnings
from collections.abc import Sequence
from math import prod

from peval.arithmetic.modifiers import Modified
from peval.core.errors import PevalWarning
from peval.decomposition.routes import Route

_MOST_WASTE = 6
"""How many times more additions than it needs an operator may take before it warns."""

_DOUBLED = {
    "ModExp": ("x_wires", "output_wires"),
    "Multiplier": ("x_wires",),
    "OutAdder": ("x_wires",),
    "OutMultiplier": ("x_wires", "y_wires"),
}
"""The registers whose i-th wire controls 2ⁱ copies of something."""
_SCALED = ("Adder", "Incrementer", "OutPoly", "PhaseAdder", "SemiAdder", *_DOUBLED)


def needless_repeats(found: Modified | None) -> int:
    """How many additions PennyLane's usual rules take, if that is far more than needed, else 0."""
    if found is None or found.base.name not in _SCALED:
        return 0
    widths = [len(found.base.hyperparameters[name]) for name in _DOUBLED.get(found.base.name, ())]
    widths = [width for width in (*widths, len(found.times)) if width]
    repeats = prod(2**width - 1 for width in widths) * abs(found.power)
    return repeats if repeats > _MOST_WASTE * prod(widths) * abs(found.power).bit_length() else 0


def warn_of_repeats(found: Modified, routes: Sequence[Route]) -> None:
    """Warn, unless the first route declares too few gates to be one of those rules."""
    if routes and routes[0].children and routes[0].cost < min(needless_repeats(found), 1e100):
        return
    name = found.base.name
    subject = f"powers of {name}" if found.times or abs(found.power) > 1 else name
    message = (
        f"PennyLane's rules make {subject} exponentially dearer than need be: they repeat an "
        "operator where its constant could be scaled. Pass optimize=True, and "
        "num_work_wires=None if it may allocate wires."
    )
    warnings.warn(message, PevalWarning, stacklevel=2)
