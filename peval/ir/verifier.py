"""The IR verifier: it raises `InvalidIR` if a module breaks a rule that passes and backends trust.

It checks the form of a module, and not what its circuit does. That is `Program.verify`.
"""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from peval.core.values import Compute, Known, Unknown
from peval.ir.nodes import (
    Block,
    Branch,
    Call,
    Fanout,
    Gate,
    Instruction,
    Kernel,
    Loop,
    Measure,
    Module,
    Release,
    While,
    Wrapped,
)
from peval.ir.walk import blocks, bodies, is_allocated, nested, operands, outputs


class InvalidIR(AssertionError):
    """A fault of peval's own, and never of the user's program."""


def verify_pass(name: str, before: Module, after: Module) -> None:
    """Verify what a pass gave, and that it kept its input's signature and origins."""
    try:
        verify_module(after)
        _require(after.main.inputs == before.main.inputs, "The module's inputs are not the same.")
        _check_types("The module's results", after.main.results, before.main.results)
        if not _without_origin(before) and (lost := _without_origin(after)):
            raise InvalidIR(f"{_name(lost[0])} has no origin. Give it that of what it replaces.")
    except InvalidIR as error:
        raise InvalidIR(f"After the pass {name}: {error}") from None


def verify_module(module: Module) -> None:
    """Verify a specialised module, and each body that it reaches."""
    for body in bodies(module.main.code):
        try:
            _check_block(body.as_block(), set())
        except InvalidIR as error:
            raise InvalidIR(f"In the body of {body.name}: {error}") from None
    _check_block(module.main, set())


def _check_block(block: Block, visible: set[Unknown]) -> None:
    """`visible` has the variables of the blocks around it, and is left as it was found."""
    defined: list[Unknown] = []

    def define(variables: Iterable[Unknown], owner: object) -> None:
        for variable in variables:
            _require(variable not in visible, "{} defines a variable a second time.", owner)
            visible.add(variable)
            defined.append(variable)

    def read(values: Iterable[object], owner: object) -> None:
        is_defined = visible.issuperset([v for v in values if isinstance(v, Unknown)])
        _require(is_defined, "{} reads a variable that is not defined there, or is freed.", owner)

    define(block.inputs, block)
    for instruction in block.code:
        _require(isinstance(instruction, Instruction), "{} is not an instruction.", instruction)
        read(operands(instruction), instruction)
        _check_instruction(instruction)
        for inner in blocks(instruction):
            _check_block(inner, visible)
        define(outputs(instruction), instruction)
        if type(instruction) is Release:
            visible.difference_update(set(defined).intersection(instruction.wires))
    read(block.results, block)
    visible.difference_update(defined)


def _check_instruction(step: Instruction) -> None:
    for wire in getattr(step, "wires", ()):
        is_wire = _is_scalar(wire, "iu") if isinstance(wire, Unknown) else type(wire) is not Known
        _require(is_wire, "{} has a wire that is not a label or an integer variable.", step)
    match step:
        case Gate(kind, params, wires):
            _require(kind.base != "Region", "{} is control flow that was not opened.", step)
            are_values = all(isinstance(param, Known | Unknown) for param in params)
            _require(are_values, "{} has a parameter that is not `Known` or `Unknown`.", step)
            shapes = [np.shape(p.value) if isinstance(p, Known) else p.aval.shape for p in params]
            fits = shapes == [shape for _, shape in kind.signature]
            _require(fits, "{} has other parameters than its kind takes.", step)
            _require(len(wires) == kind.wire_count, "{} has a wrong number of wires.", step)
            own = [w for w in wires[: kind.num_wires] if not isinstance(w, Unknown)]
            _require(len(set(own)) == len(own), "{} uses one wire twice.", step)
        case Call(body, params, wires):
            _check_types(f"The arguments of {body.name}", params, body.params)
            _require(len(wires) == len(body.wires), "{} has a wrong number of wires.", step)
        case Measure(wires, pauli_word=word):
            _require(len(wires) == len(word or "Z"), "{} has a wrong number of wires.", step)
        case Release(wires):
            _require(all(map(is_allocated, wires)), "{} frees a wire of the device's.", step)
        case Loop(start, stop, stride, carries, block):
            counters = start, stop, stride, *block.inputs[:1]
            are_integers = len(counters) == 4 and all(_is_scalar(v, "i") for v in counters)
            _require(are_integers, "{} does not count in integers.", step)
            for passed in (block.inputs[1:], block.results, step.outputs):
                _check_types("A loop's carries", passed, carries)
        case While(carries, test, block):
            is_bool = len(test.results) == 1 and _is_scalar(test.results[0], "b")
            _require(is_bool, "{} has a test that does not give one bool.", step)
            for passed in (test.inputs, block.inputs, block.results, step.outputs):
                _check_types("A loop's carries", passed, carries)
        case Branch(selector, arms):
            _require(_is_scalar(selector, "biu"), "{} has a selector that is no integer.", step)
            for arm in arms:
                _check_types("The results of a branch's arm", arm.results, step.outputs)
        case Fanout(_, masks, params, wires, block):
            _require(all(_is_scalar(p, "i") for p in params), "{} has no integer index.", step)
            fits = len(wires) > len(masks) and len(block.inputs) == 2
            _require(fits, "{} has a wrong number of wires.", step)
        case Kernel():
            _check_types("A QNode's results", step.block.results, step.outputs)
        case Wrapped():
            _require(step.differentiates, "{} is a directive that was not carried out.", step)


def _check_types(subject: str, values: Sequence[Any], expected: Sequence[Any]) -> None:
    found, wanted = ([v.aval.dtype for v in side] for side in (values, expected))
    if found != wanted:
        raise InvalidIR(f"{subject} have the types {found}, and not {wanted}.")


def _is_scalar(value: Any, kinds: str) -> bool:
    return not value.aval.shape and value.aval.dtype.kind in kinds


def _without_origin(module: Module) -> list[Instruction]:
    outside_bodies = nested(module.main.code)
    return [i for i in outside_bodies if isinstance(i, Gate | Call | Measure) and not i.origin]


def _require(holds: bool, message: str, subject: object = None) -> None:
    if not holds:
        raise InvalidIR(message.format(_name(subject)))


def _name(item: object) -> str:
    match item:
        case Gate(kind):
            return f"The gate {kind.name}"
        case Call(body):
            return f"A call of {body.name}"
        case Compute(primitive):
            return f"The equation {primitive.name}"
    return f"A {type(item).__name__}"
