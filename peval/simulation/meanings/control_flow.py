"""Turns captured control flow and inverted allocations into operators that have a meaning."""

from collections.abc import Sequence
from typing import Any

from pennylane.allocation import Allocate, Deallocate
from pennylane.wires import DynamicWire

from peval.backends.tape import to_tape
from peval.capture.transforms import can_run_early
from peval.core.evaluator import Evaluator
from peval.core.limits import Limits
from peval.core.values import Known
from peval.ir.interpreter import Interpreter
from peval.ir.nodes import Wrapped
from peval.ir.unrolling import Demand
from peval.ir.walk import nested
from peval.operators import _pennylane as private
from peval.session import session
from peval.simulation.meanings.steps import NotSimulated


def region_parts(region: Any) -> list[Any]:
    """The operators that captured control flow runs, with none decomposed."""
    # A tape numbers its allocated wires from 1, so the region's own must be kept from the others.
    outer = {(region.name, i): w for i, w in enumerate(region.wires) if type(w) is DynamicWire}
    labels = {wire: label for label, wire in outer.items()}
    arguments: list[Any] = [*map(Known.of, region.data), *(labels.get(w, w) for w in region.wires)]
    block, limits = region.hyperparameters["block"], Limits()
    directives = [i.params.get("directive") for i in nested(block.code) if isinstance(i, Wrapped)]
    if any(d and d.transform and not can_run_early(d.transform) for d in directives):
        raise NotSimulated("its control flow holds a transform that may change what it does")
    with session():
        if directives:  # Interpreting the block leaves its directives out.
            block = Interpreter(Evaluator(limits), Demand(limits)).nest(block, block.inputs, {})
        ops = to_tape(block, arguments, limits).operations
    inner = {wire: DynamicWire() for op in ops if isinstance(op, Allocate) for wire in op.wires}
    return [op.map_wires(outer | inner) for op in ops] if outer or inner else list(ops)


def with_allocations_inverted(ops: Sequence[Any]) -> list[Any]:
    """The operators, with each adjoint of a release replaced by the matching allocation."""
    peeled = [private.peel_modifiers(op)[:2] for op in ops]
    allocations = {base.wires: base for base, _ in peeled if isinstance(base, Allocate)}
    return [
        allocations.get(base.wires, op) if is_adjoint and isinstance(base, Deallocate) else op
        for op, (base, is_adjoint) in zip(ops, peeled, strict=True)
    ]
