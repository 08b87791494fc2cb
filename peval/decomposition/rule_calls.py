"""Calling a rule on an operator, with a correction where PennyLane's is wrong or slow."""

from functools import partial
from typing import Any

import pennylane as qml
from pennylane.decomposition import DecompositionRule

from peval.capture import control_flow
from peval.capture.jax_trace import is_traced
from peval.capture.operator_queue import active
from peval.corrections import correction_for, hyperparameters, powers
from peval.corrections.stock_rule import Stock
from peval.corrections.unitaries import controlled_unitary
from peval.corrections.wide_integers import with_wide_integers
from peval.decomposition.routes import Route
from peval.decomposition.special_angles import OwnRule
from peval.introspection.source_lines import is_framework_module
from peval.operators import _pennylane as private

_PHASES = ("GlobalPhase", "Identity")

WITHOUT_CONTROLS = Route(OwnRule("its base", lambda op: qml.apply(op.base)), False)
"""For a control over no wires, which PennyLane's rules do not expect."""


def apply_rule(rule: Any, op: Any) -> None:
    """Queue a rule's operators for `op`, through its correction if it has one."""
    if isinstance(rule, OwnRule):
        rule.apply(op)
    elif (inner := _wrapped_rule(rule)) and _may_be_corrected(op.base):
        powers.under_modifier(partial(apply_rule, inner), op)
    elif (correction := correction_for(op)) and private.is_pennylanes(rule):
        correction(op, Stock(rule.name, partial(_call, rule)))
    else:
        _call(rule, op)


def _wrapped_rule(rule: Any) -> Any:
    """The base's rule, if PennyLane made this one by taking its adjoint or controlling it."""
    if rule.name.startswith(("adjoint(", "controlled(")) and private.is_pennylanes(rule):
        cells = (cell.cell_contents for cell in private.rule_function(rule).__closure__ or ())
        return next((item for item in cells if isinstance(item, DecompositionRule)), None)
    return None


def _may_be_corrected(op: Any) -> bool:
    """Whether a correction may apply to the operator, or to what it is an adjoint or control of."""
    if correction_for(op) or hyperparameters.are_left_out(op):
        return True
    return _is_modifier(op) and _may_be_corrected(op.base)


def is_called_as_it_is(op: Any) -> bool:
    """Whether peval adds nothing to this operator's rules, such as a correction or a check."""
    return not (_may_be_corrected(op) or powers.exponent(op) is not None)


def _is_modifier(op: Any) -> bool:
    return isinstance(op, private.ADJOINTS) or type(op) in private.GENERIC_CONTROLS


def _call(rule: Any, op: Any) -> None:
    if rule.name.rstrip(")").endswith("repeat_pow_base") and powers.is_high(op):
        powers.repeated(op)
    elif rule.name == "_trotter_product_decomposition" and active.get():
        _rolled_trotter(rule, op)
    elif hyperparameters.are_left_out(op):
        hyperparameters.call_with_them(rule, op)
    else:
        private.call_rule(rule, op)


def apply_given_rule(rule: Any, op: Any) -> None:
    """Apply a rule that the user wrote, or one of PennyLane's that the user chose."""
    if not isinstance(rule, OwnRule) and private.is_pennylanes(private.innermost_rule(rule)):
        op = with_wide_integers(op)
    apply_rule(rule, op)


def apply_builtin_rule(rule: Any, op: Any) -> None:
    """Apply a rule that peval chose. For a known root of a gate, the result is checked."""
    op = with_wide_integers(op)
    if powers.is_known_root(op):
        powers.apply_checked(partial(apply_rule, rule), op)
    else:
        apply_rule(rule, op)


def backup_routes(op: Any) -> list[Route]:
    """Routes outside the graph: the operator's `decomposition()`, and peval's rules for powers."""
    exponent = powers.exponent(op)
    rules = [] if exponent is None else powers.rules(op)
    ours = [Route(OwnRule(name, rule), False) for name, rule in rules]
    if powers.would_be_copied(op):
        return ours
    if not (is_traced(exponent) or _may_decompose(op)):
        return ours
    is_users = not is_framework_module(type(op).__module__)
    return [Route(OwnRule(f"{op.name}.decomposition", _decomposition), is_users), *ours]


def _may_decompose(op: Any) -> bool:
    """Whether `decomposition()` may work. `op` may be a kind's example, with zero parameters."""
    if op.name == "GlobalPhase":  # Its decomposition is empty.
        return False
    if type(private.peel_modifiers(op)[0]) is qml.ops.Exp:
        return True
    try:
        return bool(op.has_decomposition)
    except Exception:
        return True


def _decomposition(op: Any) -> None:
    stock = Stock(f"{op.name}.decomposition", _call_method)
    if _is_modifier(op) and _may_be_corrected(op.base) and not _has_own_adjoint(op):
        powers.under_modifier(_decomposition, op)  # The method would call that of the base.
    elif correction := correction_for(op):
        correction(op, stock)
    elif type(op) in private.GENERIC_CONTROLS and _is_one_wire_matrix(op.base):
        controlled_unitary(op, stock)
    else:
        _call_method(op)


def _has_own_adjoint(op: Any) -> bool:
    return isinstance(op, private.ADJOINTS) and bool(op.base.has_adjoint)


def _is_one_wire_matrix(op: Any) -> bool:
    is_known = not is_traced(*op.data)
    return is_known and len(op.wires) == 1 and op.has_matrix and op.name not in _PHASES


def _call_method(op: Any) -> None:
    with qml.QueuingManager.stop_recording():
        parts = op.decomposition()
    for part in parts:
        qml.apply(part)


def _rolled_trotter(rule: Any, op: Any) -> None:
    """Emit a Trotter product as a loop over one step, where PennyLane builds each step anew."""
    capture, steps = active.get(), op.hyperparameters["n"]
    *coefficients, time = op.data
    keywords = {**op.hyperparameters, "n": 1}
    step_time = time / steps
    assert capture is not None
    capture.keeps_loops = True
    loop = qml.for_loop(steps)(lambda _: rule(*coefficients, step_time, wires=op.wires, **keywords))
    control_flow.for_loop(capture, loop)
