"""Collapses deeply nested adjoints, controls and integer powers, all of which commute.

PennyLane's rules take one level off at a time, and each level multiplies the routes to search.
"""

from math import prod
from numbers import Integral
from typing import Any

import pennylane as qml

from peval.operators import _pennylane as private

_TALLEST = 4
"""A tower up to this height stays as written, so a gate set or a rule can name it."""


def flattened(op: Any) -> Any:
    """An equal operator, with its powers and adjoints merged if it is nested deeply."""
    levels, base = [], op
    while _commutes(base):
        levels.append(base)
        base = base.base
    if len(levels) <= _TALLEST:
        return op
    exponent = prod(int(level.z) for level in levels if isinstance(level, private.POWERS))
    adjoints = sum(isinstance(level, private.ADJOINTS) for level in levels)
    with qml.QueuingManager.stop_recording():
        op = base if exponent == 1 else qml.pow(base, exponent)
        op = qml.adjoint(op) if adjoints % 2 else op
        for level in reversed(levels):
            if type(level) in private.GENERIC_CONTROLS:
                work = level.work_wires or None, level.work_wire_type
                op = qml.ctrl(op, level.control_wires, level.control_values, *work)
    return op


def _commutes(op: Any) -> bool:
    if type(op) in private.GENERIC_CONTROLS:
        return True
    if not hasattr(op, "base"):
        return False
    if isinstance(op, private.POWERS):
        return isinstance(op.z, Integral) or (isinstance(op.z, float) and op.z.is_integer())
    return isinstance(op, private.ADJOINTS)
