"""The rewrite that the merging passes share: merge a block's gates, and those of its loops."""

from collections.abc import Callable, Sequence

from peval.ir.nodes import Call, Instruction, Module
from peval.ir.walk import reachable
from peval.optimizer.edits import Rewrite
from peval.optimizer.layers import Layers
from peval.optimizer.loops import with_steps_merged
from peval.optimizer.merging import merged
from peval.optimizer.opening import Opening
from peval.optimizer.workspace import Workspace


def merge_through_cliffords(
    module: Module, workspace: Workspace, whole: Callable[[Call], bool]
) -> Module:
    """Simplify, and then again with the layers unrolled, which is kept only if it saves more."""
    module, layers = simplify(module, workspace, whole, literal=False), Layers(workspace)
    if not any(map(layers.cost, reachable(module.main.code))):
        return module
    return simplify(module, workspace, whole, literal=False, prepare=layers.unrolled)


def simplify(
    module: Module,
    workspace: Workspace,
    whole: Callable[[Call], bool],
    literal: bool,
    rewrite: Rewrite | None = None,
    prepare: Rewrite = lambda code: code,
) -> Module:
    """Open the calls that are not `whole`, and merge in every block.

    `prepare` is applied to a block first, and `rewrite` merges one in place of the usual way.
    """

    def merge(code: Sequence[Instruction]) -> Sequence[Instruction]:
        return rewrite(code) if rewrite else merged(code, workspace, literal)

    def merge_with_loops(code: Sequence[Instruction]) -> Sequence[Instruction]:
        code = merge(prepare(code))  # What can cross a whole loop does so before it is peeled.
        peeled = with_steps_merged(code, workspace, literal, merge)
        return code if peeled is code else merge(peeled)

    return workspace.cheaper(module, Opening(workspace, whole, merge_with_loops).run(module.main))
