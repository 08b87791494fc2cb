"""Reporting a rule in `fixed_decomps` that needs more work wires than are free.

The report is a note on the body that took the rule's place, so it is stored and reused with it.
"""

import warnings
from typing import NamedTuple

from peval.core.errors import Code, PevalError, PevalWarning
from peval.decomposition.routes import Route
from peval.ir.nodes import Block
from peval.ir.walk import bodies

_NOTE_START = "Its rule in fixed_decomps"
_FIX = "Raise num_work_wires."


class Shortfall(NamedTuple):
    """An operator whose fixed rule is not used, and the note that says why."""

    operator: str
    note: str

    def error(self) -> PevalError:
        message = f"No rule takes {self.operator} to the gate set. {self.note}"
        return PevalError(Code.NO_ROUTE, message, _FIX)

    def warn(self) -> None:
        message = f"{self.operator} gets another decomposition. {self.note} {_FIX}"
        warnings.warn(message, PevalWarning, stacklevel=2)


def shortfall_of(operator: str, route: Route, free: int) -> Shortfall:
    """The report for a fixed route that `free` work wires are too few for."""
    needed = f"{route.work_wires} work wire{'s' * (route.work_wires != 1)}"
    return Shortfall(operator, f"{_NOTE_START}, {route.rule.name}, needs {needed} and has {free}.")


def shortfalls_in(block: Block) -> list[Shortfall]:
    """The fixed rules that a specialised block does without, once each."""
    decisions = [body.decision for body in bodies(block.code) if body.decision]
    notes = dict.fromkeys(Shortfall(d.kind.name, note) for d in decisions for note in d.notes)
    return [found for found in notes if found.note.startswith(_NOTE_START)]
