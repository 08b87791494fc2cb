"""Marking the directives whose code is the first of a QNode, and so starts in the zero state."""

import warnings
from collections.abc import Iterable
from dataclasses import replace
from functools import partial

from peval.capture.directives import Directive, directive_p
from peval.core.errors import PevalWarning
from peval.core.values import Compute
from peval.ir.nodes import Block, Instruction, Kernel, Wrapped
from peval.ir.walk import map_blocks

IS_FIRST = "is_first"
"""The parameter of a directive that has the mark."""


def with_starts_marked(block: Block, is_start: bool) -> Block:
    """`is_start` says whether the block itself is all of a QNode's code."""
    code: list[Instruction] = []
    for step in block.code:
        starts = type(step) is Kernel
        if is_start and type(step) is Wrapped and step.primitive is directive_p:
            step, starts = replace(step, params={**step.params, IS_FIRST: True}), True
        code.append(map_blocks(step, partial(with_starts_marked, is_start=starts)))
        is_start &= type(step) is Compute
    return replace(block, code=code)


def warn_of_unknown_start(directives: Iterable[Directive]) -> None:
    """For a quantum function that is decomposed alone, which other gates may come before."""
    if any(directive.keywords.get("qubits_initially_zero") for directive in directives):
        message = (
            "qubits_initially_zero has no effect on a quantum function, since peval cannot see "
            "the gates before it. Put peval.decompose on the QNode."
        )
        warnings.warn(message, PevalWarning, stacklevel=2)
