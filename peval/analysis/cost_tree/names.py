"""What an operator's name says about its place in a cost tree. An origin keeps only names."""

import re
from functools import lru_cache
from typing import NamedTuple

import pennylane as qml

from peval.ir.gate_table import GATES

_MODIFIED = re.compile(r"(C|Adjoint)\((.*)\)", re.DOTALL)
_WRAPPERS = ("Prod", "SProd", "ChangeOpBasis", "Exp", "Evolution", "Region")


class Name(NamedTuple):
    """An operator's name, taken apart."""

    shown: str
    """With pairs of adjoints cancelled."""
    base: str
    """Without adjoints and controls."""
    is_modified: bool = False

    @property
    def is_wrapper(self) -> bool:
        """Whether it is a power, a product or the like, which only holds other operators."""
        return self.base in _WRAPPERS or "**" in self.base or self.base.startswith("Pow(")

    @property
    def is_gate(self) -> bool:
        """Whether it is in the gate table, or is another of PennyLane's gates of fixed width."""
        width = getattr(vars(qml.ops).get(self.base), "num_wires", None)
        return self.base in GATES or isinstance(width, int)


@lru_cache(maxsize=4096)
def parsed(name: str) -> Name:
    """The parts of a name such as `C(Adjoint(QFT))`."""
    base, modifiers = name, []
    while match := _MODIFIED.fullmatch(base):
        modifiers.append(match[1])
        base = match[2]
    if "C" in modifiers:
        return Name(name, base, True)
    return Name(f"Adjoint({base})" if len(modifiers) % 2 else base, base, bool(modifiers))
