"""Each operator's documented action, as simulator steps, for checking its rules against.

No meaning calls a decomposition rule. An operator that has none here means its own matrix, or
failing that the parts in its `decomposition()`.
"""

from collections.abc import Sequence
from functools import cache, partial
from typing import Any

import numpy as np
import pennylane as qml

from peval.capture.operator_queue import Region
from peval.introspection.source_lines import is_framework_module
from peval.simulation.meanings import (
    arithmetic,
    composites,
    control_flow,
    evolutions,
    gates,
    lookups,
    preparations,
)
from peval.simulation.meanings.steps import (
    ALLOCATIONS,
    MEASUREMENTS,
    Definition,
    Documented,
    Dynamic,
    Matrix,
    NotSimulated,
    Promise,
    Scratch,
    Step,
    clean,
    joined,
    work_wires,
)

_WIDEST_GATE = 6
_WIDEST_MATRIX = 12
_DEFINITIONS = frozenset({"matrix", "compute_matrix", "decomposition", "compute_decomposition"})


def meaning(op: Any) -> list[Step]:
    """The steps that an operator is documented to do. Raises `NotSimulated` if there are none."""
    if isinstance(op, MEASUREMENTS) and hasattr(op, "plane"):
        return [*circuit_meaning(op.diagonalizing_gates()), Dynamic(op)]
    if isinstance(op, (*MEASUREMENTS, *ALLOCATIONS)) or outcomes_read(op):
        return [Dynamic(op)]
    if op.data and op.batch_size is not None:
        raise NotSimulated(f"{op.name} has a batch of parameters")
    definition = _definition(op.__class__) or (_matrix if _has_own_matrix(op) else _decomposed)
    if definition is gates.basis_rotation and len(op.wires) > gates.MOST_MODES:
        definition = _decomposed
    if scratch := lookups.scratch_wires(op):
        return [*clean(op.name, scratch), *_decomposed(op), Scratch(scratch)]
    steps = definition(op)
    if getattr(definition, "func", None) is _prepared:
        return steps  # Its promise covers its work wires.
    return [*clean(op.name, work_wires(op)), *steps]


def circuit_meaning(ops: Sequence[Any]) -> list[Step]:
    """The steps of a sequence of operators, in order."""
    return joined(map(meaning, control_flow.with_allocations_inverted(ops)))


def is_composite(op: Any) -> bool:
    """Whether an operator's meaning is built from those of the operators that it holds."""
    return any(owner.__name__ in composites.MEANINGS for owner in type(op).__mro__)


def is_outcome(item: Any) -> bool:
    """Whether an object is a value computed from mid-circuit measurements."""
    return isinstance(item, qml.ops.MeasurementValue)


def outcomes_read(op: Any) -> list[Any]:
    """The measurement values in an operator's condition and parameters."""
    return list(filter(is_outcome, [getattr(op, "meas_val", None), *op.data]))


@cache
def _definition(cls: type) -> Definition | None:
    if cls is Region:
        return lambda region: circuit_meaning(control_flow.region_parts(region))
    for owner in cls.__mro__:
        name = owner.__name__
        if not is_framework_module(owner.__module__):
            if not _DEFINITIONS.isdisjoint(vars(owner)):
                return None
        elif name in composites.MEANINGS:
            return lambda op: composites.MEANINGS[name](op, meaning)
        elif name in preparations.MEANINGS:
            return partial(_prepared, preparations.MEANINGS[name])
        elif name in preparations.BY_DECOMPOSITION:
            return partial(_prepared, _decomposed_from_zero)
        elif name == "TemporaryAND":  # No circuit for it is right on the other inputs.
            return arithmetic.temporary_and
        elif found := arithmetic.MEANINGS.get(name) or lookups.MEANINGS.get(name):
            return partial(_documented, found)
        elif found := gates.MEANINGS.get(name) or evolutions.MEANINGS.get(name):
            return found
    return None


def _prepared(definition: Definition, op: Any) -> list[Step]:
    return [Documented(definition(op), partial(_decomposed, op), is_preparation=True)]


def _documented(definition: Definition, op: Any) -> list[Step]:
    steps = definition(op)
    if not any(isinstance(step, Promise) and not step.is_work for step in steps):
        return steps
    work: list[Step] = [step for step in steps if isinstance(step, Promise) and step.is_work]
    rest = [step for step in steps if step not in work]
    return [*work, Documented(rest, partial(_decomposed, op))]


def _has_own_matrix(op: Any) -> bool:
    if not op.has_matrix:
        return False
    # A user's decomposition() may be the very rule that is being checked.
    is_given = not is_framework_module(type(op).__module__) or not op.has_decomposition
    return len(op.wires) <= (_WIDEST_MATRIX if is_given else _WIDEST_GATE)


def _matrix(op: Any) -> list[Step]:
    return [Matrix(np.asarray(op.matrix(), complex), tuple(op.wires))]


def _decomposed(op: Any) -> list[Step]:
    if not op.has_decomposition:
        raise NotSimulated(f"{op.name} has neither a matrix nor a decomposition() of its own")
    return circuit_meaning(op.decomposition())


def _decomposed_from_zero(op: Any) -> list[Step]:
    return [preparations.from_zero(op, op.wires), *_decomposed(op)]
