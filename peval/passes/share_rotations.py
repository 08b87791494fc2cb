"""Let equal angles share one synthesis, and add fans of rotations into a phase gradient."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from peval.core.intervals import size
from peval.counting.qubits import Allocations
from peval.ir.classical_code import known_range
from peval.ir.footprints import Span
from peval.ir.nodes import Block, Call, Gate, Instruction, Kernel, Loop, Module
from peval.ir.walk import nested, reachable
from peval.optimizer.edits import Code, with_blocks, with_code
from peval.optimizer.layers import Layers
from peval.optimizer.opening import Opening, is_elementary
from peval.optimizer.workspace import Workspace
from peval.passes import PassContext
from peval.rules._registers import gradients_of
from peval.synthesis.budget import Demands, rounded
from peval.synthesis.sharing import Sharing, wires_allowed
from peval.synthesis.tariffs import Tariffs


def run(module: Module, context: PassContext) -> Module:
    options, share = context.options, None
    workspace = context.workspace(module)
    if options.defers_rotations and context.epsilon is not None:
        most_dropped, share = Demands.of(module, synthesises=True).shared(context.epsilon)
        module = rounded(module, most_dropped, workspace)
    wires = wires_allowed(options)
    if not (wires or gradients_of(options)):
        return module
    tariffs = Tariffs(workspace, share)
    if not _has_rotations(module.main.code, tariffs):
        return module
    whole = partial(is_elementary, actions=workspace.actions)
    layers = _LayersOfRotations(workspace, tariffs)
    opened = Opening(workspace, whole, layers.unrolled, always=True).run(module.main)
    share_in = partial(Sharing, workspace=workspace, tariffs=tariffs)
    main = _in_each_qnode(opened, partial(share_in, wires=wires))
    if wires and context.keeps_wires and main is not opened:
        note = f"Rotations could share their synthesis on more wires, but {context.keeps_wires}."
        workspace.notes[note] = None
        main = _in_each_qnode(opened, partial(share_in, wires=0))
    if main is opened:
        return module
    before, after = (Allocations().peak(block.code) for block in (opened, main))
    if options.num_work_wires is not None and after > max(before, options.num_work_wires):
        return module  # The user's rule for a rotation allocates too.
    return replace(module, main=main) if share else workspace.cheaper(module, main)


def _has_rotations(code: Code, tariffs: Tariffs) -> bool:
    return any(isinstance(s, Gate | Call) and tariffs.place_of(s) for s in reachable(code))


def _in_each_qnode(block: Block, sharing: Callable[[Block], Sharing]) -> Block:
    if not any(type(step) is Kernel for step in nested(block.code)):
        return sharing(block).run()
    inside = partial(_in_each_qnode, sharing=sharing)
    return with_code(block, [with_blocks(step, inside) for step in block.code])


class _LayersOfRotations(Layers):
    """Only those with a rotation, for which all of `Limits.inline` may be spent."""

    def __init__(self, workspace: Workspace, tariffs: Tariffs) -> None:
        super().__init__(workspace, share=1)
        self._tariffs = tariffs

    def cost(self, step: Instruction) -> int:
        if type(step) is not Loop or not _has_rotations([step], self._tariffs):
            return 0
        if not (cost := super().cost(step)) and self._is_layer(step):
            consequence = "kept a layer of rotations rolled, so they do not share their synthesis"
            self._workspace.note_limit("inline", consequence)
        return cost

    def _is_layer(self, loop: Loop) -> bool:
        """Whether it has a wire for each of its steps."""
        steps = known_range(loop.start, loop.stop, loop.step)
        spans = (w for w in self._workspace.actions.footprints.of(loop).wires if type(w) is Span)
        return bool(steps and any(s.indices and size(s.indices) >= size(steps) for s in spans))
