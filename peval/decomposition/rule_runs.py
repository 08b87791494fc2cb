"""Running a rule, or any other code that looks at an operator, and reporting what it raises."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from peval.core._jax import NEEDS_VALUE
from peval.core.errors import Code, PevalError
from peval.core.evaluator import Evaluator
from peval.core.values import Known, Unknown, Value
from peval.decomposition.requests import Request
from peval.decomposition.retrace import Hidden, Retrace, retrace
from peval.decomposition.routes import Route, UserRuleError
from peval.decomposition.rule_calls import apply_builtin_rule, apply_given_rule, is_called_as_it_is
from peval.introspection.placeholders import Comparisons, LabelRead
from peval.introspection.source_lines import raising_site
from peval.operators.kinds import OperatorKind

_ROLLED_SIZE = 48
"""From this many run-time numbers on, a template's loops are traced, and not unrolled."""


def is_rolled(kind: OperatorKind, params: Sequence[Value]) -> bool:
    """Whether this is a built-in template whose loops should stay loops."""
    unknown = sum([value.aval.size for value in params if isinstance(value, Unknown)])
    return unknown >= _ROLLED_SIZE and kind.base_class.__module__.startswith("pennylane.templ")


def run_rule(evaluator: Evaluator, route: Route, request: Request) -> Retrace:
    """Capture what the route's rule applies for the request's operator."""
    apply = partial(apply_given_rule if route.is_users else apply_builtin_rule, route.rule)
    idle = request.allowance.idle or 0
    return run_on_operator(evaluator, apply, route.is_users, route.rule.name, request, idle)


def plain_run(evaluator: Evaluator, route: Route, request: Request) -> Retrace | None:
    """A run that may stand for others: it has no correction, error, failure or compared label."""
    if not is_called_as_it_is(request.kind.example()):
        return None
    try:
        run = run_rule(evaluator, route, request)
    except (PevalError, LabelRead):
        return None
    return None if run.error or run.compared.labels else run


def run_on_operator(
    evaluator: Evaluator,
    action: Callable[[Any], Any],
    is_users: bool,
    name: str,
    request: Request,
    idle: int = 0,
) -> Retrace:
    """Capture `action` on the request's operator. An error blames the code called `name`."""
    kind, params, view, _ = request
    attempt = partial(retrace, evaluator, action, kind, params, idle=idle)
    rolls = not is_users and is_rolled(kind, params) and Hidden.SLOT not in view
    if rolls and (run := _succeeds(partial(attempt, view, keeps_loops=True))):
        return run
    compared = Comparisons()
    try:
        return attempt(view, compared=compared)
    except Exception as error:
        if Hidden.SLOT in view and not isinstance(error, (*NEEDS_VALUE, PevalError)):
            # The error may come from a placeholder wire, as in `wires[0] + 1`.
            labels = tuple(2**30 + i if w is Hidden.SLOT else w for i, w in enumerate(view))
            if is_users or compared.labels or _succeeds(partial(attempt, labels)):
                raise LabelRead from error
        has_arrays = any(isinstance(v, Known) and np.ndim(v.value) for v in params)
        wants_jax = is_users and has_arrays and isinstance(error, AttributeError)
        if wants_jax and (run := _succeeds(partial(attempt, view, jax_arrays=True))):
            return run
        raise rule_error(error, is_users, name, kind) from error


def _succeeds(attempt: Callable[[], Retrace]) -> Retrace | None:
    try:
        return attempt()
    except Exception:
        return None


def rule_error(error: Exception, is_users: bool, name: str, kind: OperatorKind) -> PevalError:
    """The error to report for an exception that the rule called `name` raised."""
    if isinstance(error, PevalError):
        return UserRuleError(error.code, error.message, error.fix) if is_users else replace(error)
    make = UserRuleError if is_users else PevalError
    site = raising_site(error)
    where = f" at {site}" if site else ""
    if isinstance(error, NEEDS_VALUE):
        return make(
            Code.NEEDS_VALUE,
            f"{name}{where} needs a value of {kind.name} that is only known at run time.",
            fix="Make the value a constant, with static_argnums for example, or guard its use in "
            "the rule with qml.math.is_abstract.",
        )
    return make(
        Code.RULE_RAISED,
        f"{name}{where} raised {type(error).__name__} for {kind.name}: {error}",
        fix="Correct the rule." if is_users else "Give it another rule with fixed_decomps.",
    )
