"""Rules that do not read their angles, traced once and then filled in for each new value.

A stencil is a rule's gates with run-time angles, and the arithmetic that gives those. It is kept
only if it gives, bit for bit, what the rule gives for a known value.
"""

import operator
from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np

from peval.core.evaluator import Evaluator
from peval.core.values import Cause, Compute, Known, Source, Unknown
from peval.decomposition.retrace import Retrace
from peval.decomposition.routes import Route
from peval.decomposition.rule_runs import plain_run
from peval.decomposition.special_angles import OwnRule
from peval.ir.nodes import Block, Gate

_RUNS_BEFORE_TRACING = 8
"""Tracing a rule takes about as long as this many runs with known values."""

_EXACT: dict[str, Callable[..., Any]] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "div": operator.truediv,
    "neg": operator.neg,
    "convert_element_type": float,
}
"""The primitives that round in Python as they do in numpy."""


class Stencils:
    """The stencils of one compilation, by kind, rule and weak types."""

    def __init__(self, evaluator: Evaluator) -> None:
        self._evaluator = evaluator
        self._runs: Counter[Hashable] = Counter()
        self._blocks: dict[Hashable, Block | None] = {}

    def apply(self, route: Route, request: Any, wires: Sequence[Hashable]) -> list[Gate] | None:
        """The rule's gates for the request's known angles, if the rule has a stencil."""
        if not request.params:
            return None
        key = request.kind, route.rule, *[value.weak for value in request.params]
        if key not in self._blocks:
            self._runs[key] += 1
            if self._runs[key] <= _RUNS_BEFORE_TRACING:
                return None
            self._blocks[key] = self._traced(route, request)
        block = self._blocks[key]
        return _filled(block, request.params, wires) if block else None

    def _traced(self, route: Route, request: Any) -> Block | None:
        kind = request.kind
        are_angles = all(dtype == np.float64 and not shape for dtype, shape in kind.signature)
        is_gate = kind.base_class.__module__.startswith("pennylane.ops.") and not kind.has_parts
        if not (are_angles and is_gate) or isinstance(route.rule, OwnRule) or kind.reads_values:
            return None
        unknown = [Unknown(value.aval, Cause(Source.RULE_PARAMETER)) for value in request.params]
        alone = request._replace(allowance=request.allowance._replace(idle=None))
        generic = plain_run(self._evaluator, route, alone._replace(params=tuple(unknown)))
        if generic is None or not _is_stencil(generic):
            return None
        known = plain_run(self._evaluator, route, alone)
        if known is None or not all(type(step) is Gate for step in known.block.code):
            return None
        filled = _filled(generic.block, request.params, known.block.inputs)
        return generic.block if _contents(filled) == _contents(known.block.code) else None


def _is_stencil(run: Retrace) -> bool:
    is_simple = all(type(step) is Gate or _is_exact(step) for step in run.block.code)
    return is_simple and not run.tests_abstract


def _is_exact(step: Any) -> bool:
    if type(step) is not Compute or step.primitive.name not in _EXACT:
        return False
    if step.primitive.name == "div" and not (
        type(step.inputs[1]) is Known and step.inputs[1].value
    ):
        return False
    types = [value.aval for value in (*step.inputs, *step.outputs)]
    return all(aval.dtype == np.float64 and not aval.shape for aval in types)


def _filled(block: Block, params: Sequence[Known], wires: Sequence[Hashable]) -> list[Gate]:
    env: dict[Any, Any] = dict(zip(block.inputs, (*params, *wires), strict=False))
    gates = []
    step: Any
    for step in block.code:
        if type(step) is Gate:
            angles = tuple([v if type(v) is Known else env[v] for v in step.params])
            gates.append(Gate(step.kind, angles, tuple([env.get(w, w) for w in step.wires])))
        else:
            numbers = [(v if type(v) is Known else env[v]).value.item() for v in step.inputs]
            (output,) = step.outputs
            result = _EXACT[step.primitive.name](*numbers)
            env[output] = Known(np.array(result), output.aval.weak_type)
    return gates


def _contents(gates: Sequence[Any]) -> list[Any]:
    return [(gate.kind, gate.params, gate.wires) for gate in gates]
