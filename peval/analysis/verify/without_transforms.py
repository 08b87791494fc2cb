"""Specialises a program again without some of its transforms, to see what they changed."""

import warnings
from collections.abc import Collection
from dataclasses import replace
from typing import Any

from peval.capture.directives import ACCEPT_ALL, Directive
from peval.ir.nodes import Block, Wrapped
from peval.ir.walk import map_blocks
from peval.pipeline.compilation import Compilation
from peval.pipeline.pass_runner import TO_RESIDUAL, new_context, run_passes
from peval.session import session


def transform_of(instruction: Any) -> Any:
    """The PennyLane transform that an instruction's directive applies, or `None`."""
    directive = instruction.params.get("directive") if isinstance(instruction, Wrapped) else None
    return directive and directive.transform


def recompile_without(
    compilation: Compilation, skipped: Collection[Wrapped], last: str | None = None
) -> Compilation:
    """The compilation redone, with each skipped directive replaced by one that keeps all gates.

    The optimiser runs no pass that comes after `last`.
    """
    nothing = Directive({})
    nothing.options = ACCEPT_ALL

    def rewrite(block: Block) -> Block:
        return replace(block, code=[map_blocks(skip(i), rewrite) for i in block.code])

    def skip(instruction: Any) -> Any:
        if instruction not in skipped:
            return instruction
        return replace(instruction, params={**instruction.params, "directive": nothing})

    captured = replace(compilation.captured, main=rewrite(compilation.captured.main))
    with warnings.catch_warnings(action="ignore"), session():
        module = run_passes(captured, new_context(compilation.options, last=last), TO_RESIDUAL)
    return replace(compilation, captured=captured, module=module)
