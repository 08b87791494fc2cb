"""The parts of PennyLane's `PrepSelPrep`, without the `ChangeOpBasis` that would hold them.

That operator would be taken apart and built again with the whole Hamiltonian in it.
"""

from collections.abc import Collection
from typing import Any

import pennylane as qml
from pennylane.pytrees import flatten, unflatten

from peval.core.evaluator import Evaluator
from peval.core.values import Known
from peval.decomposition.requests import Request
from peval.decomposition.retrace import Retrace
from peval.decomposition.routes import Route
from peval.decomposition.rule_calls import apply_builtin_rule
from peval.decomposition.rule_runs import run_on_operator
from peval.operators import _pennylane as private
from peval.operators.options import base_name


def controlled_parts(
    evaluator: Evaluator, chosen: Collection[str], route: Route, request: Request
) -> Retrace | None:
    """The preparation, the `Select` under the controls, and the inverse of the preparation."""
    is_known = all(type(value) is Known for value in request.params)
    if not (is_known and all(request.kind.control_values)) or "ChangeOpBasis" in map(
        base_name, chosen
    ):
        return None

    def outline(op: Any) -> None:
        with qml.queuing.AnnotatedQueue() as queue:
            apply_builtin_rule(private.innermost_rule(route.rule), op.base)
        (change,) = queue.queue
        unprepare, select, prepare = change.operands
        # PennyLane's rule makes these anew, which normalises the state once more.
        unflatten(*flatten(prepare))
        qml.ctrl(select, op.control_wires, None, op.work_wires, op.work_wire_type)
        unflatten(*flatten(unprepare))

    return run_on_operator(evaluator, outline, False, route.rule.name, request)
