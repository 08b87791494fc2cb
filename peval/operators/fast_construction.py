"""Making the commonest gates by filling in a copy, at a tenth of the cost of their constructors.

A gate's class and arguments go in. What comes out has the attributes that the constructor would
set, or is `None` if the arguments need the constructor's checks.
"""

import sys
from collections.abc import Callable, Hashable, Sequence
from functools import cache
from typing import Any

import jax
import numpy as np
import pennylane as qml
from pennylane.wires import Wires

from peval.introspection.placeholders import LABEL_TYPES, assume_distinct
from peval.operators import _pennylane as private

_NAMES = """
    PauliX PauliY PauliZ Hadamard S T SX RX RY RZ PhaseShift SWAP
    CNOT CY CZ Toffoli CRX CRY CRZ ControlledPhaseShift
"""
"""Gates whose constructors only store their arguments, whatever the values and labels."""

GATES = frozenset(
    cls for name in _NAMES.split() if not private.is_operator2(cls := getattr(qml, name))
)

_CONTROLLED = frozenset(cls for cls in GATES if issubclass(cls, qml.ops.Controlled))
_ANGLES = frozenset({float, int, np.float64})
_CONSTANTS = (str, int, type(None))

Filler = Callable[[Sequence[Any], tuple[Hashable, ...]], Any]


def copied(cls: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """The gate, not yet queued, or `None` if the arguments need the constructor's checks."""
    if len(kwargs) > ("wires" in kwargs) or len(args) + len(kwargs) != cls.num_params + 1:
        return None
    params, wires = (args, kwargs["wires"]) if kwargs else (args[:-1], args[-1])
    kind = type(wires)
    labels = wires.labels if kind is Wires else tuple(wires) if kind in (list, tuple) else (wires,)
    return filled(cls, params, labels)


def filled(cls: Any, params: Sequence[Any], labels: tuple[Hashable, ...]) -> Any:
    """As `copied`, for one of `GATES` with all of its parameters and a tuple of labels."""
    if len(labels) != cls.num_wires or not LABEL_TYPES.issuperset(map(type, labels)):
        return None
    if len(labels) > 1 and len(set(labels)) < len(labels):
        return None
    are_angles = not params or all(
        type(p) in _ANGLES or isinstance(p, jax.core.Tracer) for p in params
    )
    fill = _filler(cls) if are_angles else None
    return fill and fill(params, labels)


def labels_of(gate: Any) -> tuple[Hashable, ...]:
    """`gate.wires`, without the search for repeats that a controlled gate makes each time."""
    if type(gate) in _CONTROLLED:
        labels = gate.control_wires.labels + gate.base.wires.labels
        if len(set(map(type, labels))) > 1:  # A placeholder beside a real label must be noted.
            assume_distinct(labels, sys._getframe())
        return labels  # type: ignore[no-any-return]
    return gate.wires.labels  # type: ignore[no-any-return]


@cache
def _filler(cls: Any) -> Filler | None:
    params = [0.25 + position for position in range(cls.num_params)]
    with qml.QueuingManager.stop_recording():
        prototype = type.__call__(cls, *params, wires=range(cls.num_wires))
    try:
        return _compile(prototype, params)
    except TypeError:  # This version of PennyLane keeps something new in it.
        return None


def _compile(item: Any, params: list[float]) -> Filler | None:
    """What makes a copy of a part of the prototype, or `None` if copies can share it."""
    if isinstance(item, _CONSTANTS) or (type(item) is tuple and not item):
        return None
    if type(item) is tuple and list(item) == params:
        return lambda given, _: tuple(given)
    if type(item) is Wires:
        start, stop = (item[0], item[-1] + 1) if item else (0, 0)
        if item.labels == tuple(range(start, stop)):
            return lambda _, labels: private.unchecked_wires(labels[start:stop])
    if type(item) is list and all(isinstance(element, _CONSTANTS) for element in item):
        return lambda *_: item.copy()
    if type(item) is dict:
        fillers = [(k, f) for k, value in item.items() if (f := _compile(value, params))]

        def fill_dict(given: Sequence[Any], labels: tuple[Hashable, ...]) -> Any:
            copy = item.copy()
            for key, fill in fillers:
                copy[key] = fill(given, labels)
            return copy

        return fill_dict
    if type(item) in GATES and (attributes := _compile(vars(item), params)):

        def fill_gate(given: Sequence[Any], labels: tuple[Hashable, ...]) -> Any:
            gate = object.__new__(type(item))
            gate.__dict__ = attributes(given, labels)
            return gate

        return fill_gate
    raise TypeError(type(item))
