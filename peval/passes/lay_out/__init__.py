"""Shape each QNode's code for Catalyst: flat, with shared functions, or as loops over tables.

Every layout runs the same gates in the same order.
"""

from dataclasses import replace

import numpy as np

from peval.core.errors import Code, PevalError, Site
from peval.core.limits import Limits
from peval.ir.inline import inline
from peval.ir.nodes import Block, Body, Instruction, Kernel, Measure, Module, Wrapped
from peval.ir.sizes import inlined_size, repeated_bodies
from peval.ir.walk import map_blocks, nested, reachable, takes_allocated
from peval.passes import PassContext
from peval.passes.lay_out.table_layout import Tabulator

FLAT_SIZE = 200
"""Up to this many instructions, `auto` is flat: a table would take as long to compile."""
CAUTIOUS_FLAT_SIZE = 1000
"""The same where a pass may follow unseen, and would lose the gates that a table hides."""
MOST_INSTRUCTIONS = 1_000_000
"""Catalyst needs many minutes and gigabytes for this many."""


def run(module: Module, context: PassContext) -> Module:
    host, layout = context.host, context.options.layout
    if host and host.has_later_passes and layout == "auto":
        layout = "flat"
    is_workflow = any(isinstance(instruction, Kernel) for instruction in nested(module.main.code))
    # Otherwise a derivative or a pass of Catalyst's may follow unseen.
    sees_workflow = host is None or (host.is_outermost and is_workflow)
    flat_size = FLAT_SIZE if sees_workflow else CAUTIOUS_FLAT_SIZE
    # PennyLane cannot put an outcome into an array, and nor can a tape that is made of a plxpr.
    stores_outcomes = host is None or host.is_catalyst
    planner = _Planner(layout, context.options.limits, flat_size, stores_outcomes)
    has_floats = any(
        np.dtype(v.aval.dtype).kind not in "biu"
        for v in module.main.inputs
        if isinstance(v.aval.dtype, np.dtype)
    )
    derivative = "it could be differentiated" if has_floats and not sees_workflow else ""
    if is_workflow:
        main = planner.workflow(module.main, derivative)
    else:
        main = planner.circuit(module.name, module.main, (), derivative, None)
    context.layouts += planner.sentences
    return replace(module, main=main)


class _Planner:
    """`derivative` is the reason why some code may have no functions, or is empty."""

    def __init__(self, layout: str, limits: Limits, flat_size: int, stores_outcomes: bool) -> None:
        self._layout = layout
        self._limits = limits
        self._flat_size = flat_size
        self._stores_outcomes = stores_outcomes
        self.sentences: list[str] = []

    def workflow(self, block: Block, derivative: str) -> Block:
        return replace(block, code=[self._step(step, derivative) for step in block.code])

    def _step(self, step: Instruction, derivative: str) -> Instruction:
        if isinstance(step, Kernel):
            block = self.circuit(step.name, step.block, step.passes, derivative, step.site)
            return replace(step, block=block)
        if isinstance(step, Wrapped) and step.differentiates:
            derivative = "it is differentiated"
        return map_blocks(step, lambda block: self.workflow(block, derivative))

    def circuit(
        self, name: str, block: Block, passes: tuple[str, ...], derivative: str, site: Site | None
    ) -> Block:
        layout, reason = self._choose(block, passes)
        functions: set[Body] = set()
        if layout != "flat" and derivative:
            reason += f"; it has no functions, because {derivative}"
        elif layout != "flat":
            functions = repeated_bodies(block.code)
        tables = None
        if layout == "table":
            # Catalyst differentiates no circuit that measures, so no derivative meets those steps.
            has_steps = self._stores_outcomes and (not derivative or _measures(block))
            tables = Tabulator(block.code, functions, self._limits, has_steps=has_steps)
        if (
            size := inlined_size(block.code, tables.kept if tables else functions)
        ) > MOST_INSTRUCTIONS:
            raise PevalError(
                Code.LIMIT,
                f"{name} would have {size:,} instructions in the {layout} layout ({reason}), "
                f"and the most is {MOST_INSTRUCTIONS:,}.",
                fix='Use layout="table", or write what repeats as a qml.for_loop.',
                site=site,
            )
        self.sentences.append(f"{name} has the {layout} layout, {reason}.")
        if tables:
            return tables.block(block)
        return inline(block, lambda c: c.body in functions and not takes_allocated(c), self._limits)

    def _choose(self, block: Block, passes: tuple[str, ...]) -> tuple[str, str]:
        if self._layout != "auto":
            return self._layout, "as asked"
        if passes:
            return "flat", f"so that {', '.join(passes)} can see every gate"
        size = inlined_size(block.code)
        if size <= self._flat_size:
            return "flat", f"as it has at most {self._flat_size:,} instructions"
        return "table", f"as flat would take {size:,} instructions"


def _measures(block: Block) -> bool:
    return Measure in map(type, reachable(block.code))
