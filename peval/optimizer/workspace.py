"""What one pass of the optimiser works with, and the check that its result is no dearer."""

from collections.abc import Sequence
from dataclasses import replace

from peval.decomposition.specializer import Context
from peval.ir.nodes import Block, Instruction, Module
from peval.operators.options import Options
from peval.optimizer.actions import Actions
from peval.optimizer.lowering import Lowering
from peval.optimizer.prices import Prices
from peval.optimizer.scan import Scan
from peval.optimizer.summaries import Summaries


class Workspace:
    """The caches of the passes on one directive's code, which is `start` before any has run."""

    def __init__(self, start: Module, context: Context, options: Options) -> None:
        self.start = start
        self.options = options
        self.limits = options.limits
        self.notes = context.notes
        self.costs = context.expander(options).costs
        self.prices = Prices(self.costs)
        self.actions = Actions(start.main.inputs, options.epsilon is not None)
        self.summaries = Summaries(self.actions)
        self.lowering = Lowering(context, options, self.actions)
        self._most_weight: int | None = None

    def scan(self, code: Sequence[Instruction], literal: bool) -> Scan:
        return Scan(code, self.actions, self.summaries.of, literal)

    def note_limit(self, name: str, consequence: str) -> None:
        note = (
            f"The limit {name}={getattr(self.limits, name)} {consequence}. "
            f"Pass limits=peval.Limits({name}=...) to raise it."
        )
        self.notes[note] = None

    def cheaper(self, module: Module, main: Block, or_equal: bool = False) -> Module:
        """The module with this code, if that is cheaper, and no dearer than `start` by weight.

        Without weights a pass may spend on T gates the Clifford gates that others have saved.
        """
        if main is module.main:
            return module
        old, new = self.prices.of(module.main.code), self.prices.of(main.code)
        if new > old or (new == old and not or_equal):
            return module
        if self._most_weight is None:
            self._most_weight = self.prices.with_phase(self.start.main.code).weight
        if self.prices.with_phase(main.code).weight > self._most_weight:
            return module
        return replace(module, main=main)
