"""Builds the generic circuit: the program decomposed with no parameter known to any rule.

The passes of `optimize` do not run on it, so that it has a call for each operator.
"""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from jax.extend.core import Primitive

from peval.capture.directives import Directive, under_directive
from peval.capture.operator_queue import Region
from peval.core.errors import PevalError
from peval.core.values import Compute, Unknown
from peval.ir.nodes import Block, Gate, Instruction, Kind, Module, Wrapped
from peval.ir.walk import free_variables, map_blocks
from peval.operators.kinds import OperatorKind
from peval.operators.skeletons import rebuild
from peval.passes import PassContext
from peval.pipeline.compilation import Compilation
from peval.pipeline.order import SYNTHESIS, Group
from peval.pipeline.pass_runner import TO_RESIDUAL, new_context, run_passes
from peval.session import session

run_time_p = Primitive("at_run_time")
"""The identity. The evaluator does not know that, so its result stays unknown."""
run_time_p.def_abstract_eval(lambda aval: aval)


@dataclass(frozen=True)
class GenericCircuit:
    """A program's generic circuit, and how its operators match those of the specialised one."""

    module: Module
    needs_values: frozenset[Kind]
    """Kinds that only decompose with known parameters, and so are specialised in `module` too."""
    renamed: Mapping[Kind, Kind]
    """The new kind of each operator that holds control flow, whose gates were made generic too."""
    lacks_synthesis: bool
    """Whether `epsilon` synthesised the program's rotations, which stay whole here."""

    def notes(self) -> list[str]:
        names = ", ".join(sorted({kind.name for kind in self.needs_values}))
        note = f"No generic rule reaches the gate set from {names}, so it counts as specialised."
        notes = [note] if names else []
        if self.lacks_synthesis:
            notes.append("The generic circuit is from before epsilon synthesises the rotations.")
        return notes


def generic_circuit(compilation: Compilation) -> GenericCircuit:
    """The generic circuit of a compilation. Raises `PevalError` if that does not compile."""
    with session(), warnings.catch_warnings(action="ignore"):  # This program will not run.
        hider = _ParameterHider(new_context(compilation.options, last="specialize"))
        captured = compilation.captured
        hidden = replace(captured, main=hider.block(captured.main, ()))
        module = run_passes(hidden, hider.context, TO_RESIDUAL)
    needs_values = frozenset(kind for (kind, _), works in hider.decomposes.items() if not works)
    lacks_synthesis = SYNTHESIS in compilation.optimized_by
    return GenericCircuit(module, needs_values, hider.renamed, lacks_synthesis)


class _ParameterHider:
    """Makes gates' parameters unknown. `directives` are the enclosing ones, innermost first."""

    def __init__(self, context: PassContext) -> None:
        self.context = context
        self.renamed: dict[Kind, Kind] = {}
        self.decomposes: dict[tuple[Kind, tuple[Directive, ...]], bool] = {}
        """Whether each kind reaches the gate set with unknown parameters."""

    def block(self, block: Block, directives: tuple[Directive, ...]) -> Block:
        code: list[Instruction] = []
        for instruction in block.code:
            if isinstance(instruction, Gate):
                code += self._gate(instruction, directives)
            elif isinstance(instruction, Wrapped) and "directive" in instruction.params:
                enclosing = (instruction.params["directive"], *directives)
                code.append(replace(instruction, block=self.block(instruction.block, enclosing)))
            else:
                code.append(map_blocks(instruction, lambda inner: self.block(inner, directives)))
        return replace(block, code=code)

    def _gate(self, gate: Any, directives: tuple[Directive, ...]) -> list[Instruction]:
        kind = gate.kind
        if kind.skeleton[0] != "plain":
            skeleton = self._in_regions(kind.skeleton, directives)
            if skeleton is not kind.skeleton:
                op = rebuild(skeleton, [0] * len(gate.params), range(len(gate.wires)))
                self.renamed[kind] = OperatorKind(skeleton, kind.signature, kind.wire_count, op)
                gate = replace(gate, kind=self.renamed[kind])
        if kind.base_class is Region or not gate.params or not self._can_hide(gate, directives):
            return [gate]
        return _hidden(gate)

    def _in_regions(self, part: Any, directives: tuple[Directive, ...]) -> Any:
        """A part of a skeleton, with the control flow that it holds made generic."""
        if isinstance(part, Block):
            return self.block(part, directives)
        if type(part) is not tuple:
            return part
        parts = tuple(self._in_regions(item, directives) for item in part)
        return part if all(a is b for a, b in zip(part, parts, strict=True)) else parts

    def _can_hide(self, gate: Gate, directives: tuple[Directive, ...]) -> bool:
        if (gate.kind, directives) not in self.decomposes:
            block = Block((), _hidden(gate))
            for directive in directives:
                block = Block((), under_directive(directive, block))
            block = replace(block, inputs=tuple(free_variables(block)))
            try:
                run_passes(Module(gate.kind.name, block), self.context, Group.SPECIALIZE)
            except PevalError:
                self.decomposes[gate.kind, directives] = False
        return self.decomposes.setdefault((gate.kind, directives), True)


def _hidden(gate: Gate) -> list[Instruction]:
    code = [Compute(run_time_p, {}, (value,), (), False, gate.site) for value in gate.params]
    for compute, value in zip(code, gate.params, strict=True):
        compute.outputs = (Unknown(value.aval, compute),)
    return [*code, replace(gate, params=tuple(compute.outputs[0] for compute in code))]
