"""Open the gates on several wires, and merge rotations and T gates through Clifford gates.

A one-qubit rotation stays whole, so that angles are added up before any rule synthesises them.
"""

from peval.ir.nodes import Call, Module
from peval.optimizer.opening import is_measured_gate
from peval.optimizer.simplify import simplify
from peval.passes import PassContext


def run(module: Module, context: PassContext) -> Module:
    workspace = context.workspace(module)

    def is_elementary(call: Call) -> bool:
        action = workspace.actions.of(call)
        if action is None or action.traits.meaning is None:
            return False
        is_simple = action.traits.kind.num_wires <= 1 or action.traits.clifford is not None
        return is_simple or is_measured_gate(call, workspace.actions)

    return simplify(module, workspace, is_elementary, literal=False)
