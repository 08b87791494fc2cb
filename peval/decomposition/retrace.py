"""Running one rule on one operator, with the known parameters concrete."""

import inspect
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

import numpy as np
from pennylane.decomposition import DecompositionRule

from peval.capture.operator_queue import Capture, check_closed
from peval.core.declared_errors import declared_errors
from peval.core.evaluator import Evaluator
from peval.core.values import Cause, Known, Partial, Source, Unknown, Value
from peval.introspection.bytecode import reads_of
from peval.introspection.placeholders import Comparisons, LabelRead, Slot
from peval.introspection.source_lines import is_framework_module
from peval.ir.classical_code import INDEX
from peval.ir.nodes import Block
from peval.ir.wire_aliasing import MAY_BE_SHARED
from peval.operators import _pennylane as private
from peval.operators.kinds import OperatorKind


class Hidden(Enum):
    """What a rule gets in place of a wire's label: a placeholder wire, or a JAX tracer."""

    SLOT = auto()
    TRACER = auto()

    __hash__ = object.__hash__  # Enum's own is in Python, and each wire of each request is hashed.


WireView = tuple[Hashable, ...]
"""For each wire of an operator, its label or a `Hidden`."""


@dataclass
class Retrace:
    """One run of a rule. The block's inputs are the unknown parameters, then the wires."""

    block: Block
    values: tuple[Value, ...]
    returned: Any
    error: float
    compared: Comparisons
    tests_abstract: bool
    """Whether the rule tested an unknown parameter with `is_abstract`."""


def retrace(
    evaluator: Evaluator,
    action: Callable[..., Any],
    kind: OperatorKind,
    params: Sequence[Value],
    view: WireView,
    *,
    compared: Comparisons | None = None,
    keeps_loops: bool = False,
    jax_arrays: bool = False,
    idle: int = 0,
) -> Retrace:
    """Build the operator from its kind, parameters and wire view, and capture `action` on it.

    The block takes the hidden wires, and then `idle` more that the action may borrow.
    """
    if Hidden.SLOT in view and _asks_for_types(action):
        raise LabelRead
    capture = Capture(evaluator, is_rule=True, keeps_loops=keeps_loops)
    values = tuple(map(_parameter, params))
    compared = compared or Comparisons()
    variables, wires = wire_variables(kind, view, idle)
    labels = []
    for position, (seen, wire) in enumerate(zip(view, wires, strict=True)):
        label = wire
        if seen is Hidden.SLOT:
            label = capture.placeholders[wire] = Slot(wire, position, compared)
        elif seen is Hidden.TRACER:
            label = capture.tracing.wrap(wire)
            # A product compares its factors' labels, which a tracer cannot answer.
            label = capture.label_of(label) if kind.changes_basis else label
        labels.append(label)
    lent = variables[len(variables) - idle :]
    capture.borrowed = [Slot(wire, len(view) + i, compared) for i, wire in enumerate(lent)]

    wrap = capture.tracing.wrap if jax_arrays else capture.tracing.wrap_numpy
    try:
        with evaluator.scope(closed=True), capture.frame() as code, declared_errors() as errors:
            returned = action(kind.build([wrap(value) for value in values], labels))
    finally:
        compared.is_over = True
    block = Block((*(v for v in values if isinstance(v, Unknown)), *variables), code)
    if capture.tracing.enclosing or capture.tracing.is_used or kind.held:
        check_closed(block)
    return Retrace(block, values, returned, sum(errors), compared, capture.tracing.tests_abstract)


def wire_variables(
    kind: OperatorKind, view: WireView, idle: int
) -> tuple[list[Unknown], list[Any]]:
    """The wires that a rule's block takes, and each wire of the operator as its code names it."""
    slot = Cause(Source.WIRE, MAY_BE_SHARED) if kind.has_parts else _WIRE
    wires = [
        Unknown(INDEX, slot if seen is Hidden.SLOT else _RUN_TIME_WIRE)
        if type(seen) is Hidden
        else seen
        for seen in view
    ]
    hidden = [wire for wire in wires if type(wire) is Unknown]
    return hidden + [Unknown(INDEX, _WIRE) for _ in range(idle)], wires


def _asks_for_types(action: Any) -> bool:
    """Whether a user's rule calls `type`, which a placeholder wire cannot detect."""
    for rule in getattr(action, "args", ()):
        if isinstance(rule, DecompositionRule):
            function = private.rule_function(private.innermost_rule(rule))
            if inspect.isfunction(function) and not is_framework_module(function.__module__ or ""):
                return ("type",) in reads_of(function.__code__).chains
    return False


_WIRE = Cause(Source.WIRE)
_PARAMETER = _RUN_TIME_WIRE = Cause(Source.RULE_PARAMETER)


def _parameter(value: Value) -> Value:
    if isinstance(value, Known):
        return value
    if isinstance(value, Partial):
        return Partial(value.aval, _PARAMETER, value.values, value.mask)
    return Unknown(value.aval, _PARAMETER)


def value_key(value: Value) -> Hashable:
    """A parameter's part of the cache key: equal for values that a rule cannot tell apart."""
    if isinstance(value, Known):
        return value.key
    if isinstance(value, Partial):
        return value.aval, value.values.tobytes(), np.packbits(value.mask).tobytes()
    return value.aval  # type: ignore[no-any-return]
