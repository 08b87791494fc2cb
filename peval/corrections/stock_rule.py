"""What a correction is given: one of PennyLane's rules, which it may run, inspect or replace."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pennylane as qml


@dataclass(frozen=True)
class Stock:
    """A rule of PennyLane's, or an operator's `decomposition()`."""

    name: str
    apply: Callable[[Any], Any]

    @property
    def is_method(self) -> bool:
        return self.name.endswith(".decomposition")

    def gates(self, op: Any) -> list[Any] | None:
        """What it gives for the operator, with nothing applied. `None` if its arithmetic fails."""
        try:
            with qml.queuing.AnnotatedQueue() as queue, np.errstate(all="ignore"):
                self.apply(op)
        except (ArithmeticError, ValueError):  # `LinAlgError` is one.
            return None
        return list(queue.queue)


Correction = Callable[[Any, Stock], None]
"""Applies gates that do what the operator's manual says: the stock rule's, if they are right."""


def apply_all(gates: list[Any]) -> None:
    """Queue these very gates, in order."""
    for gate in gates:
        qml.QueuingManager.append(gate)  # A copy might not share a body with the gate's equals.
