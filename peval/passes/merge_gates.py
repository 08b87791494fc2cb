"""Cancel and merge through Clifford gates while Toffolis, ANDs and other table gates are whole."""

from peval.ir.nodes import Call, Module
from peval.ir.walk import bodies
from peval.optimizer.simplify import merge_through_cliffords
from peval.passes import PassContext


def run(module: Module, context: PassContext) -> Module:
    workspace = context.workspace(module)
    actions = workspace.actions

    def is_table_gate(call: Call) -> bool:
        return actions.meaning(call) is not None

    called = (actions.traits(b.decision.kind) for b in bodies(module.main.code) if b.decision)
    if not any(t.meaning and t.kind.num_wires > 1 and t.clifford is None for t in called):
        return module  # Then `merge_rotations` sees the same gates.
    return merge_through_cliffords(module, workspace, is_table_gate)
