"""Holding operators back from the capture, because something else takes them as arguments."""

from typing import Any

import jax
from pennylane.operation import Operator
from pennylane.queuing import AnnotatedQueue, QueuingManager

from peval.introspection.classes import descends_from


class ModifierQueue(AnnotatedQueue):  # type: ignore[misc]
    """The queue of `adjoint` or `ctrl` of a function, which can hold a loop as one operator."""

    def __init__(self, unrolls: bool = False) -> None:
        super().__init__()
        self.unrolls = unrolls or getattr(QueuingManager.active_context(), "unrolls", False)
        """Whether loops of known length are unrolled in it, and in the queues inside it."""


def dequeue_operators(arguments: Any) -> None:
    """Take the operators in a pytree off the queue: as arguments, they are not applied."""
    for argument in filter(is_operator, jax.tree.leaves(arguments, is_operator)):
        QueuingManager.remove(argument)


def is_operator(item: Any) -> bool:
    """Whether an item is a PennyLane operator, which is a pytree too."""
    return descends_from(type(item), Operator)
