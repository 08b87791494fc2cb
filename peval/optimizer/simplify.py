"""The rewrite that the merging passes share: merge a block's gates, and those of its loops."""

from collections.abc import Callable, Sequence

from peval.ir.nodes import Call, Instruction, Module
from peval.optimizer.edits import Rewrite
from peval.optimizer.loops import with_steps_merged
from peval.optimizer.merging import merged
from peval.optimizer.opening import Opening
from peval.optimizer.workspace import Workspace


def simplify(
    module: Module,
    workspace: Workspace,
    whole: Callable[[Call], bool],
    literal: bool,
    rewrite: Rewrite | None = None,
) -> Module:
    """Open the calls that are not `whole`, and merge in every block. `rewrite` merges one."""

    def merge(code: Sequence[Instruction]) -> Sequence[Instruction]:
        return rewrite(code) if rewrite else merged(code, workspace, literal)

    def merge_with_loops(code: Sequence[Instruction]) -> Sequence[Instruction]:
        code = merge(code)  # What can cross a whole loop does so before the loop is peeled.
        peeled = with_steps_merged(code, workspace, literal, merge)
        return code if peeled is code else merge(peeled)

    return workspace.cheaper(module, Opening(workspace, whole, merge_with_loops).run(module.main))
