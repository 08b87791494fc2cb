"""Warns of a program whose declared errors add up to so much that they promise nothing."""

import math
import warnings
from collections import Counter
from typing import Any

from peval.core.errors import PevalWarning, at_site
from peval.counting.gates import GateCounter
from peval.counting.symbolic import tidy, unbounded
from peval.ir.nodes import Body, Call, Module
from peval.ir.walk import bodies


def warn_of_large_error(module: Module, bound: Any = None, stacklevel: int = 2) -> None:
    """Warn if the error bound is 1 or more. Without `bound`, it is counted if a rule has one."""
    if bound is None:
        if not any(body.decision and body.decision.error for body in bodies(module.main.code)):
            return
        with warnings.catch_warnings(action="ignore"):  # No one asked for exact counts.
            bound = tidy(GateCounter().program(module).upper.get("error", 0.0))
    if isinstance(bound, int | float):
        if bound < 1:
            return
        amount = f"is {_text(bound)}"
    elif bound.has(unbounded()):
        amount = "is unbounded"
    elif _size(bound) >= 1:
        amount = f"is {bound}"
    else:
        return
    with warnings.catch_warnings(action="ignore"):
        source = _largest_source(module)
    fix = "Make that rule more precise, or leave it out and give epsilon= for the whole program."
    if amount == "is unbounded":
        fix = "Give the loop around it a known number of steps, or fewer."
    message = (
        f"The error_bound {amount}, so the circuit may be nothing like the program. {source} {fix}"
    )
    warnings.warn(message, PevalWarning, stacklevel=stacklevel + 1)


def _largest_source(module: Module) -> str:
    """A sentence on the user's operator and the rule that together declare the most error."""
    counter = GateCounter()
    by_rule: dict[Body, Counter[str]] = {}

    def calls_with_errors(code: Any) -> list[tuple[Call, str, float]]:
        return [
            (step, rule, error * max(_size(times), 1))
            for step, times in counter.executions(code).items()
            if type(step) is Call and times != 0
            for rule, error in by_rule[step.body].items()
        ]

    for body in bodies(module.main.code):
        own: Any = Counter()
        if body.decision and body.decision.error:
            own[body.decision.rule] = body.decision.error
        for _, rule, error in calls_with_errors(body.code):
            own[rule] += error
        by_rule[body] = own
    totals: Any = Counter()
    for call, rule, error in calls_with_errors(module.main.code):
        name = call.origin.operator if call.origin else call.body.name
        totals[f"the rule {rule}, in {name}{at_site(call.site)}"] += error
    return f"The largest source is {max(totals, key=totals.get, default='not known')}."


def _size(count: Any) -> float:
    """A count as a number, where each argument that it depends on is 0."""
    if isinstance(count, int):
        return float(min(count, 1e300))
    if count.has(unbounded()):
        return math.inf
    value = count.subs(dict.fromkeys(count.free_symbols, 0))
    return float(value) if value.is_Number else 0.0


def _text(bound: float) -> str:
    return f"{bound:,.0f}" if 100 <= bound < 1e9 else f"{bound:.3g}"
