"""Replace each wire's label by its position on the device, which is what Catalyst takes."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any

import jax.numpy as jnp
import numpy as np

from peval.core.errors import Code, PevalError, Site
from peval.core.evaluator import Evaluator
from peval.core.limits import Limits
from peval.core.values import Known, Unknown
from peval.ir.inline import inline
from peval.ir.nodes import (
    Block,
    Body,
    Call,
    Gate,
    Instruction,
    Kernel,
    Measure,
    Module,
    Readout,
    Release,
    Wire,
)
from peval.ir.walk import blocks, bodies, is_allocated, map_blocks, nested, operands
from peval.passes import PassContext

_ON_WIRES = (Gate, Call, Measure, Readout, Release)


def run(module: Module, context: PassContext) -> Module:
    main = _relabelled(module.main, context.host.labels if context.host else None)
    return replace(module, main=_in_kernels(main))


def _in_kernels(block: Block) -> Block:
    def step(instruction: Instruction) -> Instruction:
        if isinstance(instruction, Kernel):
            return replace(instruction, block=_relabelled(instruction.block, instruction.labels))
        return map_blocks(instruction, _in_kernels)

    return replace(block, code=list(map(step, block.code)))


def _relabelled(block: Block, labels: tuple[Hashable, ...] | None) -> Block:
    if not labels or labels == tuple(range(len(labels))):
        return block
    index = {label: position for position, label in enumerate(labels)}
    return replace(block, code=_Relabeller(block.code, index).code(block.code, ()))


def _label_readers(code: Sequence[Instruction]) -> set[Body]:
    """The bodies that use one of their wires as a number, themselves or through a call."""
    found: set[Body] = set()
    for body in bodies(code):
        numbers: list[object] = []
        for instruction in nested(body.code):
            reads = type(instruction) is Call and instruction.body in found
            if reads or not isinstance(instruction, _ON_WIRES):
                numbers += operands(instruction)
                numbers += [result for block in blocks(instruction) for result in block.results]
            else:
                numbers += getattr(instruction, "params", ())
        if not set(body.wires).isdisjoint(v for v in numbers if isinstance(v, Unknown)):
            found.add(body)
    return found


def _position(labels: Any, positions: Any, missing: Any, label: Any) -> Any:
    """A label that the device lacks goes past its last wire, which the runtime refuses."""
    return jnp.min(jnp.where(labels == label, positions, missing))


class _Relabeller:
    def __init__(self, code: Sequence[Instruction], index: Mapping[Hashable, int]) -> None:
        self._index = index
        self._readers = _label_readers(code)
        self._evaluator = Evaluator(Limits())
        self._bodies: dict[Body, Body] = {}

    def code(self, code: Sequence[Instruction], indices: Sequence[Unknown]) -> list[Instruction]:
        """`indices` are the variables that already hold positions: the wires of a body."""

        def block(inner: Block) -> Block:
            return replace(inner, code=self.code(inner.code, indices))

        with self._evaluator.scope(closed=True) as result:
            for instruction in code:
                if type(instruction) is Call and instruction.body in self._readers:
                    result += self._inlined(instruction, indices)
                elif isinstance(instruction, _ON_WIRES):
                    site = getattr(instruction, "site", None)
                    wires = tuple([self._wire(w, indices, site) for w in instruction.wires])
                    moved = replace(instruction, wires=wires)
                    if type(moved) is Call:
                        moved.body = self._body(moved.body)
                    result.append(moved)
                else:
                    result.append(map_blocks(instruction, block))
        return result

    def _inlined(self, call: Call, indices: Sequence[Unknown]) -> list[Instruction]:
        """A body that computes with its wires must see their labels, and not their positions."""
        if not all(isinstance(wire, Integral | Unknown) for wire in call.wires):
            raise _not_numbers(call.site)
        limits = self._evaluator.limits
        block = inline(Block((), [call]), lambda inner: inner.body not in self._readers, limits)
        return self.code(block.code, indices)

    def _body(self, body: Body) -> Body:
        if body not in self._bodies:
            self._bodies[body] = replace(body, code=self.code(body.code, body.wires))
        return self._bodies[body]

    def _wire(self, wire: Wire, indices: Sequence[Unknown], site: Site | None) -> Wire:
        if not isinstance(wire, Unknown):
            if wire not in self._index:
                message = f"The wire {wire!r} is not among the device's {len(self._index)} wires."
                raise PevalError(Code.BAD_WIRES, message, "Give the device that wire.", site)
            return self._index[wire]
        if wire in indices or is_allocated(wire):
            return wire
        numbered = {k: position for k, position in self._index.items() if isinstance(k, Integral)}
        if not numbered:
            raise _not_numbers(site)
        labels = Known(np.array(list(numbered), np.int64))
        positions = Known(np.array(list(numbered.values()), np.int64))
        missing = Known(np.array(len(self._index), np.int64))
        return self._evaluator.trace(_position, labels, positions, missing, wire)


def _not_numbers(site: Site | None) -> PevalError:
    return PevalError(
        Code.BAD_WIRES,
        "A wire is computed at run time, as a number, but the device's labels are not integers.",
        fix="Label the device's wires with integers, or choose the wire in Python.",
        site=site,
    )
