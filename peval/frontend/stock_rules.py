"""Running PennyLane's own rules, with corrections where one is known to be wrong or slow."""

from functools import partial
from typing import Any

import numpy as np
import pennylane as qml

from peval.frontend import _pennylane as private
from peval.frontend import control_flow, powers
from peval.frontend.capture import active
from peval.frontend.exact import OwnRule
from peval.frontend.routes import Route
from peval.frontend.sites import is_library_module


def apply_rule(rule: Any, op: Any) -> None:
    if isinstance(rule, OwnRule):
        rule.apply(op)
    elif rule.name.rstrip(")").endswith("repeat_pow_base") and powers.is_high(op):
        powers.repeated(op)
    elif rule.name == "_trotter_product_decomposition" and active.get():
        _rolled_trotter(rule, op)
    elif rule.name == "controlled(_basis_state_decomp)" and _has_known_bits(op):
        # A QROM has one of these for each entry, and the general rule makes each gate twice.
        control, *targets = op.wires.labels
        for position in np.flatnonzero(op.data[0]).tolist():
            qml.CNOT((control, targets[position]))
    else:
        private.call_rule(rule, op)


def _has_known_bits(op: Any) -> bool:
    bits = op.data[0] if len(op.data) == 1 else None
    is_known = type(bits) is np.ndarray and bits.ndim == 1 and {0, 1}.issuperset(bits.tolist())
    return is_known and list(op.control_values) == [True]


def apply_builtin_rule(rule: Any, op: Any) -> None:
    if powers.is_known_root(op):
        powers.apply_checked(partial(apply_rule, rule), op)
    else:
        apply_rule(rule, op)


def backup_routes(op: Any) -> list[Route]:
    """The operator's `decomposition()`, which tape mode also falls back on, and ours for powers."""
    exponent = powers.exponent(op)
    rules = [] if exponent is None else powers.rules(op)
    ours = [Route(OwnRule(name, rule), False) for name, rule in rules]
    if powers.would_be_copied(op):
        return ours
    if not (control_flow.is_traced(exponent) or op.has_decomposition):
        return ours
    is_users = not is_library_module(type(op).__module__)
    return [Route(OwnRule(f"{op.name}.decomposition", _decomposition), is_users), *ours]


def _decomposition(op: Any) -> None:
    with qml.QueuingManager.stop_recording():
        parts = op.decomposition()
    for part in parts:
        qml.apply(part)


def _rolled_trotter(rule: Any, op: Any) -> None:
    """PennyLane builds every step's operators anew. The steps are equal, so this loops over one."""
    capture, steps = active.get(), op.hyperparameters["n"]
    *coefficients, time = op.data
    keywords = {**op.hyperparameters, "n": 1}
    step_time = time / steps
    assert capture is not None
    capture.keeps_loops = True
    loop = qml.for_loop(steps)(lambda _: rule(*coefficients, step_time, wires=op.wires, **keywords))
    control_flow.for_loop(capture, loop)
