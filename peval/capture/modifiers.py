"""`qml.adjoint` and `qml.ctrl` of a function: as in tape mode, but it may allocate wires."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import jax
import pennylane as qml
from pennylane.allocation import Allocate, Deallocate
from pennylane.measurements import MeasurementProcess

from peval.capture.modifier_queue import ModifierQueue, dequeue_operators
from peval.capture.operator_queue import Region
from peval.core.errors import Code, PevalError, Site
from peval.core.recursion import one_level_deeper
from peval.introspection.source_lines import user_site
from peval.ir.nodes import Measure, Readout
from peval.ir.reverse import unrestored_wires
from peval.ir.walk import nested


def adjoint_of(function: Callable[..., Any], lazy: bool = True) -> Callable[..., Any]:
    """A function that applies the inverses of `function`'s operators, in reverse order."""

    @wraps(function)
    def inverted(*args: Any, **kwargs: Any) -> Any:
        ops = _operators(function, args, kwargs)
        allocations = {op.wires: op for op in ops if isinstance(op, Allocate)}
        released = [op.wires for op in ops if isinstance(op, Deallocate)]
        if set(released) != set(allocations) or not all(op.restored for op in allocations.values()):
            raise unrestored_wires()
        inverses = []
        for op in reversed(ops):
            if isinstance(op, Deallocate):
                inverses.append(qml.apply(allocations[op.wires]))
            elif isinstance(op, Allocate):
                inverses.append(Deallocate(op.wires))
            else:
                inverses.append(qml.adjoint(op, lazy=lazy))
        return inverses[0] if len(inverses) == 1 else inverses

    return inverted


def control_of(
    function: Callable[..., Any], control: Any, values: Any, work_wires: Any, work_wire_type: str
) -> Callable[..., Any]:
    """A function that applies `function`'s operators under a control, allocations excepted."""
    control = qml.wires.Wires(control)
    values = [True] * len(control) if values is None else list(jax.tree.leaves(values))
    if len(values) == 1 and qml.math.ndim(values[0]):
        values = list(values[0])
    if len(values) != len(control):
        message = f"qml.ctrl has {len(control)} control wires, and {len(values)} control values."
        raise PevalError(Code.BAD_ARGUMENT, message, "Give one value for each wire.", user_site())

    @wraps(function)
    def controlled(*args: Any, **kwargs: Any) -> list[Any]:
        ops = _operators(function, args, kwargs)
        # Flipping zero-valued controls once is cheaper than doing so around each operator.
        flips = len(ops) > 1 or any(isinstance(op, Region) for op in ops)
        flips = flips or any(map(qml.math.is_abstract, values))

        def flip() -> None:
            for wire, value in zip(control, values, strict=True):
                qml.cond(flips and value == 0, qml.X)(wire)

        flip()
        for op in ops:
            if isinstance(op, Allocate | Deallocate):
                qml.apply(op)
            else:
                qml.ctrl(op, control, None if flips else values, work_wires, work_wire_type)
        flip()
        return []

    return controlled


def measurement_under_modifier(site: Site | None) -> PevalError:
    """The error for a measurement under an adjoint or a control."""
    message = "A measurement has no adjoint, and cannot be controlled."
    fix = "Move the measurement out of qml.adjoint or qml.ctrl."
    return PevalError(Code.NOT_UNITARY, message, fix, site)


def _operators(function: Callable[..., Any], args: Any, kwargs: Any) -> list[Any]:
    with one_level_deeper(), ModifierQueue() as queue:
        function(*args, **kwargs)
    dequeue_operators((args, kwargs))
    if any(map(_measures, queue.queue)):
        raise measurement_under_modifier(user_site())
    return list(queue.queue)


def _measures(op: Any) -> bool:
    if isinstance(op, Region):
        return any(
            isinstance(i, Measure | Readout) for i in nested(op.hyperparameters["block"].code)
        )
    return isinstance(op, qml.ops.MidMeasure | qml.ops.PauliMeasure | MeasurementProcess)
