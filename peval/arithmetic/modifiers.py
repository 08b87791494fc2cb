"""An operator as a base under controls and one whole power, where an adjoint is the power -1."""

from collections.abc import Hashable
from numbers import Integral
from typing import Any, NamedTuple

import pennylane as qml

from peval.capture.jax_trace import is_traced
from peval.corrections.power_exponents import whole
from peval.operators import _pennylane as private

_CONTROLLED_GATES = (
    qml.CNOT,
    qml.CY,
    qml.CZ,
    qml.CCZ,
    qml.CSWAP,
    qml.Toffoli,
    qml.MultiControlledX,
)


class Modified(NamedTuple):
    """The base is raised to the power, where each control has its value."""

    base: Any
    power: int = 1
    controls: tuple[tuple[Hashable, bool], ...] = ()
    clean: tuple[Hashable, ...] = ()
    """The work wires of the controls that start at zero."""
    times: tuple[Hashable, ...] = ()
    """The wires of a `ControlledSequence`, whose value multiplies the power."""


def peeled(op: Any) -> Modified:
    """The operator without the modifiers that are known at compile time."""
    found = Modified(op)
    while True:
        op = found.base
        if isinstance(op, private.ADJOINTS):
            found = found._replace(power=-found.power)
        elif isinstance(op, private.POWERS) and isinstance(whole(op.z), Integral):
            found = found._replace(power=found.power * int(whole(op.z)))
        elif _is_known_control(op):
            controls = zip(op.control_wires, map(bool, op.control_values), strict=True)
            clean = op.work_wires if op.work_wire_type == "zeroed" else ()
            found = found._replace(
                controls=(*found.controls, *controls), clean=(*found.clean, *clean)
            )
        elif type(op) is qml.ControlledSequence and not found.times:
            found = found._replace(times=tuple(op.hyperparameters["control_wires"]))
        else:
            return found
        found = found._replace(base=op.base)


def is_modifier(cls: type) -> bool:
    """Whether `peeled` may find another operator inside one of this class."""
    wrappers = *private.ADJOINTS, *private.POWERS, *private.GENERIC_CONTROLS, qml.ControlledSequence
    return not {*wrappers, *_CONTROLLED_GATES}.isdisjoint(cls.__mro__)


def _is_known_control(op: Any) -> bool:
    is_control = type(op) in (*private.GENERIC_CONTROLS, *_CONTROLLED_GATES)
    return is_control and not (is_traced(op.control_values) or is_traced(*op.control_values))
