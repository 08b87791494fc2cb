"""Powers of operators, plain or under adjoints and controls, where PennyLane's rules fall short."""

from collections.abc import Callable
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np
import pennylane as qml

from peval.capture.jax_trace import is_traced
from peval.capture.operator_queue import active
from peval.corrections.power_exponents import whole
from peval.operators import _pennylane as private

MOST_COPIES = 32
"""A higher power is a loop."""
LONGEST_LOOP = 2**62
"""A loop counts in 64 bits, so a higher power is loops inside one another."""
_WIDEST_ROOT = 8
_TOLERANCE = 1e-6
"""SciPy's fractional powers lose half their digits at a repeated eigenvalue."""

Rule = Callable[[Any], None]


def exponent(op: Any) -> Any:
    """The exponent under any adjoints and controls, or `None` if the operator is not a power."""
    base = private.peel_modifiers(op)[0]
    return whole(base.z) if isinstance(base, private.POWERS) else None


def is_high(op: Any) -> bool:
    """Whether the operator is a power that is too high to write out as copies of its base."""
    power = exponent(op)
    return isinstance(power, Integral) and abs(int(power)) > MOST_COPIES


def would_be_copied(op: Any) -> bool:
    """Whether `decomposition()` would list a high power's base once for each time."""
    if not is_high(op):
        return False
    try:
        with qml.QueuingManager.stop_recording():
            return len(private.peel_modifiers(op)[0].base.pow(2)) > 1
    except qml.exceptions.PowUndefinedError:
        return True


def without_copies(original: Callable[..., Any]) -> Callable[..., Any]:
    """`Operator.pow` lists its copies. If it declines, `qml.pow` makes a power operator."""

    def power(op: Any, z: Any) -> Any:
        if isinstance(z, int) and z > MOST_COPIES:
            raise qml.exceptions.PowUndefinedError
        return original(op, z)

    return power


def is_known_root(op: Any) -> bool:
    """Whether the operator is a fractional power whose matrix is known and small."""
    power = exponent(op)
    if power is None or is_traced(power, *private.parameters(op)) or np.ndim(power):
        return False
    return bool(power % 1 and op.has_matrix and len(op.wires) <= _WIDEST_ROOT)


def rules(op: Any) -> list[tuple[str, Rule]]:
    """peval's own rules for a power, with their names, for when PennyLane has none that works."""
    power = exponent(op)
    if isinstance(power, Integral) or (is_traced(power) and power.dtype.kind in "iu"):
        return [("a loop over the base", repeated)]
    return [("its matrix", _as_matrix)] if is_known_root(op) else []


def repeated(op: Any) -> None:
    """Apply an integer power as a loop over its base, or over the inverse if it is negative."""

    def loop(power: Any) -> None:
        z, step = whole(power.z), partial(qml.apply, power.base)
        _repeat(step, z)
        qml.adjoint(partial(_repeat, step, -z))()

    if capture := active.get():
        capture.keeps_loops = True
    _inside_modifiers(loop, op)


def _repeat(action: Callable[[], Any], times: Any) -> None:
    def step(_: Any) -> None:
        action()

    if is_traced(times) or 0 < times <= LONGEST_LOOP:
        qml.for_loop(times)(step)()
    elif times > 0:
        rounds, rest = divmod(times, LONGEST_LOOP)
        _repeat(partial(_repeat, action, LONGEST_LOOP), rounds)
        _repeat(action, rest)


def apply_checked(rule: Rule, op: Any) -> None:
    """Run a rule for a fractional power, and raise unless its gates give the operator's matrix.

    PennyLane's rules take (Z**2)**0.5 for Z, and RX(8)**0.5 for RX(4). Their matrices do not.
    """
    with qml.queuing.AnnotatedQueue() as queue:
        rule(op)
    with qml.QueuingManager.stop_recording():
        tape = qml.tape.QuantumScript(queue.queue)
        wires = op.wires + tape.wires
        difference = qml.matrix(tape, wires) - qml.matrix(op, wires)
    if np.abs(difference).max() > _TOLERANCE:
        raise ValueError("it gives another root than the operator's matrix.")
    for part in queue.queue:
        qml.apply(part)


def _as_matrix(op: Any) -> None:
    _inside_modifiers(lambda power: qml.QubitUnitary(power.matrix(), power.wires), op)


def _inside_modifiers(rule: Rule, op: Any) -> None:
    if isinstance(op, private.POWERS):
        rule(op)
    else:
        under_modifier(partial(_inside_modifiers, rule), op)


def under_modifier(rule: Rule, op: Any) -> None:
    """Run a rule on the base of an adjoint or a control, and modify what it applies likewise."""
    if isinstance(op, private.ADJOINTS):
        qml.adjoint(lambda: rule(op.base))()
    else:
        settings = op.control_wires, op.control_values, op.work_wires, op.work_wire_type
        qml.ctrl(lambda: rule(op.base), *settings)()
