"""Cancel each operator that is followed by its adjoint, before any call is opened."""

from peval.ir.nodes import Module
from peval.ir.walk import nested
from peval.optimizer.scan import inverse_pairs
from peval.optimizer.simplify import simplify
from peval.passes import PassContext


def run(module: Module, context: PassContext) -> Module:
    workspace = context.workspace(module)
    if not inverse_pairs(list(nested(module.main.code)), workspace.actions):
        return module  # The later passes cancel the gates of the table.
    return simplify(module, workspace, lambda call: True, literal=True)
