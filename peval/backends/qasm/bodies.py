"""Which shared bodies become definitions in version 3, and how each takes its wires."""

from collections.abc import Iterator
from dataclasses import dataclass

from peval.backends.qasm.values import is_writable
from peval.backends.tape import MAX_OPERATORS
from peval.core.errors import Code, PevalError
from peval.core.limits import Limits
from peval.core.values import Cause, Compute, Unknown
from peval.ir.inline import inline
from peval.ir.nodes import Allocate, Block, Body, Call, Gate, Instruction, Measure, Release
from peval.ir.sizes import repeated_bodies
from peval.ir.walk import blocks, bodies, is_allocated, nested, operands
from peval.ir.wire_aliasing import MAY_BE_SHARED, is_placeholder

_MOST_INLINED = 4
"""Instructions in a body that is written in place, however often it is called."""


def with_definable_bodies(block: Block, limits: Limits) -> Block:
    """The block without calls of the bodies that no definition could hold.

    In place, an array or a complex number may be a constant, and so may what is computed from it.
    """
    undefinable: set[Body] = set()
    sizes: dict[Body, int] = {}
    for body in bodies(block.code):
        steps = list(nested(body.code))
        takes_reals = all(not v.aval.shape and v.aval.dtype.kind in "biuf" for v in body.params)
        held = sum(len(step.outputs) for step in steps if type(step) is Allocate)
        held -= sum(len(step.wires) for step in steps if type(step) is Release)
        computes = all(is_writable(step) for step in steps if isinstance(step, Compute))
        is_passed_on = bool(body.params) and any(
            type(step) is Call and step.body in undefinable for step in steps
        )
        if held or is_passed_on or not (takes_reals and computes):
            undefinable.add(body)
            sizes[body] = _size(steps, sizes)
    if not undefinable:
        return block
    if _size(list(nested(block.code)), sizes) > MAX_OPERATORS:
        message = f"The OpenQASM text would take more than {MAX_OPERATORS:,} statements."
        raise PevalError(Code.LIMIT, message, "List its array arguments in static_argnums.")
    return inline(block, lambda call: call.body not in undefinable, limits)


def with_shared_bodies_only(block: Block, limits: Limits) -> Block:
    """The block without calls of the bodies that are used once, or are no longer than a call."""
    repeated = repeated_bodies(block.code)
    sizes: dict[Body, int] = {}
    for body in bodies(block.code):
        size = _size(list(nested(body.code)), sizes)
        if body not in repeated or size <= _MOST_INLINED:
            sizes[body] = size
    return inline(block, lambda call: call.body not in sizes, limits)


def _size(steps: list[Instruction], inlined: dict[Body, int]) -> int:
    return sum(inlined.get(step.body, 1) if type(step) is Call else 1 for step in steps)


@dataclass(frozen=True)
class WireUse:
    """How a body uses its wires."""

    positions: tuple[int, ...]
    """Those that it uses at all."""
    by_index: bool
    """Whether it takes the register and integers, and not qubits.

    It must if it computes with a wire, names a fixed one, or may be given one qubit twice.
    """


def wire_uses(block: Block) -> dict[Body, WireUse]:
    """For each body that a block reaches, callees first."""
    found = bodies(block.code)
    repeats = {
        step.body
        for code in (block.code, *(body.code for body in found))
        for step in nested(code)
        if type(step) is Call and _may_repeat(step)
    }
    uses: dict[Body, WireUse] = {}
    for body in found:
        own, steps = set(body.wires), list(nested(body.code))
        qubits = {wire for step in steps for wire in _qubits(step, uses)}
        numbers = {
            value for step in steps for value in _numbers(step) if isinstance(value, Unknown)
        }
        by_index = (
            body in repeats
            or any(wire not in own and not is_allocated(wire) for wire in qubits)
            or any(value in own or is_allocated(value) for value in numbers)
            or any(type(step) is Call and uses[step.body].by_index for step in steps)
        )
        positions = tuple(i for i, w in enumerate(body.wires) if w in qubits or w in numbers)
        uses[body] = WireUse(positions, by_index)
    return uses


def _qubits(step: Instruction, uses: dict[Body, WireUse]) -> Iterator[object]:
    if type(step) is Call:
        yield from (step.wires[position] for position in uses[step.body].positions)
    elif isinstance(step, Gate | Measure):
        yield from step.wires


def _numbers(step: Instruction) -> Iterator[object]:
    if isinstance(step, Gate | Call | Measure):
        yield from step.params
    elif type(step) is not Release:
        yield from operands(step)
        yield from (result for inner in blocks(step) for result in inner.results)


def _may_repeat(call: Call) -> bool:
    if len(set(call.wires)) < len(call.wires):
        return True
    return any(map(_may_be_shared, call.body.wires)) and any(
        isinstance(wire, Unknown) and not is_allocated(wire) and not is_placeholder(wire)
        for wire in call.wires
    )


def _may_be_shared(wire: Unknown) -> bool:
    return isinstance(wire.producer, Cause) and wire.producer.name == MAY_BE_SHARED
