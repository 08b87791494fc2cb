"""Open the gates on several wires, and merge rotations and T gates through Clifford gates.

A one-qubit rotation stays whole, so that angles are added up before any rule synthesises them.
"""

from functools import partial

from peval.ir.nodes import Module
from peval.optimizer.opening import is_elementary
from peval.optimizer.simplify import merge_through_cliffords
from peval.passes import PassContext


def run(module: Module, context: PassContext) -> Module:
    workspace = context.workspace(module)
    whole = partial(is_elementary, actions=workspace.actions)
    return merge_through_cliffords(module, workspace, whole)
