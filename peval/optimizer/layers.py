"""Unrolling the short loops that pick wires by their index, so that their gates meet others.

Such a loop is a layer of gates, as a wide Trotter step has. The loops around it stay rolled.
"""

from functools import partial

from peval.core.intervals import size
from peval.ir.classical_code import index, known_range
from peval.ir.footprints import Span
from peval.ir.inline import copier
from peval.ir.nodes import Call, Gate, Instruction, Loop
from peval.ir.walk import nested, prune
from peval.optimizer.edits import Code, edited, handed_on
from peval.optimizer.opening import InlinedSizes, is_elementary
from peval.optimizer.workspace import Workspace

_SHARE = 8
"""One part in this many of `Limits.inline` is for layers. Rolled code compiles faster."""


class Layers:
    """Unrolls layers for one pass, until their share of the limit is used up."""

    def __init__(self, workspace: Workspace, share: int = _SHARE) -> None:
        self._workspace = workspace
        self._sizes = InlinedSizes(partial(is_elementary, actions=workspace.actions))
        self._copier = copier(workspace.limits)
        self._left = workspace.limits.inline // share

    def cost(self, step: Instruction) -> int:
        """The instructions that unrolling it makes, or 0 if it is no layer or does not fit."""
        if type(step) is not Loop or not (steps := known_range(step.start, step.stop, step.step)):
            return 0
        if size(steps) > min(self._left, self._workspace.limits.unroll):
            return 0
        cost = size(steps) * self._sizes.of(step.block.code)
        wires = self._workspace.actions.footprints.of(step).wires
        return cost if cost <= self._left and any(type(wire) is Span for wire in wires) else 0

    def unrolled(self, code: Code) -> Code:
        made = ((position, self._steps(step)) for position, step in enumerate(code))
        return edited(code, {position: new for position, new in made if new is not None})

    def _steps(self, loop: Instruction) -> Code | None:
        if type(loop) is not Loop or not (cost := self.cost(loop)):
            return None
        self._left -= cost
        with self._copier.evaluator.scope(closed=True) as code:
            carries = loop.carries
            for position in known_range(loop.start, loop.stop, loop.step) or ():
                carries = self._copier.run(loop.block, (index(position), *carries), {})
        operators = (step for step in nested(code) if isinstance(step, Gate | Call))
        if any(len(set(step.wires)) < len(step.wires) for step in operators):
            return None  # That is only a fault if the step runs.
        return [*prune(code, carries), *handed_on(loop, carries)]
