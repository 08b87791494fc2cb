"""Open every call, cancel the Clifford gates that meet, and shorten their runs on one wire."""

from peval.ir.nodes import Module
from peval.optimizer.clifford_runs import CliffordRuns
from peval.optimizer.opening import is_measured_gate
from peval.optimizer.simplify import simplify
from peval.passes import PassContext


def run(module: Module, context: PassContext) -> Module:
    workspace = context.workspace(module)
    return simplify(
        module,
        workspace,
        lambda call: is_measured_gate(call, workspace.actions),
        literal=True,
        rewrite=CliffordRuns(workspace).tidied,
    )
