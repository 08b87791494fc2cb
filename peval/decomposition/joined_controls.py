"""The rule of `epsilon` that makes two controls one, by an AND on a new wire.

PennyLane has such a rule only from three controls on, and with two it takes more rotations.
"""

from typing import Any

import pennylane as qml

from peval.arithmetic.modifiers import peeled
from peval.core.errors import Code, PevalError
from peval.decomposition.requests import Request
from peval.decomposition.routes import Route
from peval.decomposition.special_angles import OwnRule
from peval.operators import _pennylane as private
from peval.operators.options import Options

_MOST_CONTROLS = 8
"""Each control is one more rule inside the last."""


def joining_routes(request: Request, options: Options) -> list[Route]:
    """The route of an operator with several controls, if a wire is free."""
    kind, free = request.kind, request.allowance.work_wires
    if not (options.defers_rotations and 2 <= len(kind.control_values) <= _MOST_CONTROLS):
        return []
    if free == 0 or options.accepts(kind) or private.to_name(kind.name) in options.fixed_decomps:
        return []
    return [Route(OwnRule("joined controls", _joined), False, work_wires=1)]


def _joined(op: Any) -> None:
    base, power, controls, _, times = peeled(op)
    if len(controls) < 2 or abs(power) != 1 or times:
        raise PevalError(
            Code.NO_ROUTE, "It is not an operator or its adjoint under known controls."
        )
    wires, values = zip(*controls, strict=True)
    with qml.allocate(1, state="zero", restored=True) as (both,):
        qml.TemporaryAND([*wires[:2], both], control_values=values[:2])
        qml.ctrl(base if power > 0 else qml.adjoint(base), [both, *wires[2:]], [True, *values[2:]])
        qml.adjoint(qml.TemporaryAND([*wires[:2], both], control_values=values[:2]))
