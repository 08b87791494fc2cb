"""Walking and rewriting instructions, with each shared body visited once."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple
from weakref import WeakKeyDictionary

from peval.core.errors import Site
from peval.core.values import Cause, Compute, Source, Unknown
from peval.ir.nodes import (
    Allocate,
    Block,
    Body,
    Branch,
    Call,
    Fanout,
    Gate,
    Instruction,
    Kernel,
    Kind,
    Loop,
    Measure,
    Module,
    Readout,
    Release,
    While,
    Wrapped,
)


def operands(instruction: Instruction) -> tuple[object, ...]:
    """The values and wires that an instruction reads itself, without those of its blocks."""
    match instruction:
        case Gate() | Call() | Readout() | Measure() | Fanout():
            return instruction.params + instruction.wires
        case Compute():
            return instruction.inputs
        case Release():
            return instruction.wires
        case Loop():
            return (instruction.start, instruction.stop, instruction.step, *instruction.carries)
        case While():
            return instruction.carries
        case Branch():
            return (instruction.selector,)
        case Kernel():
            return () if instruction.shots is None else (instruction.shots,)
        case Wrapped():
            return instruction.arguments + instruction.extras
        case Allocate():
            return ()


def outputs(instruction: Instruction) -> tuple[Unknown, ...]:
    """The variables that an instruction defines."""
    return getattr(instruction, "outputs", ())


def blocks(instruction: Instruction) -> tuple[Block, ...]:
    """The blocks that an instruction holds. A call's body is not one."""
    match instruction:
        case Gate() | Call() | Compute():
            return ()
        case Loop() | Kernel() | Wrapped() | Fanout():
            return (instruction.block,)
        case While():
            return (instruction.test, instruction.block)
        case Branch():
            return instruction.arms
        case _:
            return ()


def map_blocks(instruction: Instruction, change: Callable[[Block], Block]) -> Instruction:
    """The instruction with each of its own blocks changed."""
    match instruction:
        case Loop() | Kernel() | Wrapped() | Fanout():
            return replace(instruction, block=change(instruction.block))
        case While():
            test = change(instruction.test)
            return replace(instruction, test=test, block=change(instruction.block))
        case Branch():
            return replace(instruction, arms=tuple(map(change, instruction.arms)))
        case _:
            return instruction


def rewrite_blocks(module: Module, change: Callable[[Block], Block]) -> Module:
    """The module with `change` applied to each of its blocks, inner ones first.

    The code of a body is a block too. It is changed once, and stays shared by all its calls.
    """
    changed: dict[Body, Body] = {}

    def step(instruction: Instruction) -> Instruction:
        if type(instruction) is Call:
            return replace(instruction, body=changed[instruction.body])
        return map_blocks(instruction, rewrite)

    def rewrite(block: Block) -> Block:
        return change(replace(block, code=list(map(step, block.code))))

    for body in bodies(module.main.code):
        changed[body] = replace(body, code=rewrite(body.as_block()).code)
    return replace(module, main=rewrite(module.main))


def nested(code: Iterable[Instruction]) -> Iterator[Instruction]:
    """Every instruction, inside blocks too, but not inside the bodies that are called."""
    # With a generator for each level, an instruction would take time in proportion to its depth.
    levels = [iter(code)]
    while levels:
        for instruction in levels[-1]:
            yield instruction
            if type(instruction) not in (Gate, Call) and (inner := blocks(instruction)):
                levels += [iter(block.code) for block in reversed(inner)]
                break
        else:
            levels.pop()


def is_allocated(wire: object) -> bool:
    """Whether a wire comes from an `Allocate`, and is not one of the device's."""
    producer = wire.producer if isinstance(wire, Unknown) else None
    return isinstance(producer, Cause) and producer.source is Source.ALLOCATION


def takes_allocated(call: Call) -> bool:
    """Whether a call passes an allocated wire, which Catalyst cannot pass to a function."""
    return any(map(is_allocated, call.wires))


def calls(code: Sequence[Instruction]) -> list[Call]:
    """The calls in the code and its blocks, but not those inside bodies."""
    return [instruction for instruction in nested(code) if type(instruction) is Call]


def bodies(code: Iterable[Instruction]) -> list[Body]:
    """Every body that the code reaches, once each, callees before their callers."""
    found: dict[Body, None] = {}

    def visit(code: Iterable[Instruction]) -> None:
        for instruction in nested(code):
            if type(instruction) is Call and instruction.body not in found:
                visit(instruction.body.code)
                found[instruction.body] = None

    visit(code)
    return list(found)


def reachable(code: Sequence[Instruction]) -> Iterator[Instruction]:
    """Every instruction of the code and of each body that it reaches, once."""
    yield from nested(code)
    for body in bodies(code):
        yield from nested(body.code)


class Census(NamedTuple):
    """What a module holds, its bodies included."""

    kinds: dict[Kind, Site | None]
    """Each kind of gate, with a line that applies it."""
    others: list[Instruction]
    """The instructions that are not gates."""


_censuses: WeakKeyDictionary[Module, Census] = WeakKeyDictionary()


def census(module: Module) -> Census:
    """Taken once for each module, so a pass that finds nothing to do costs no walk."""
    if module not in _censuses:
        every = list(reachable(module.main.code))
        origins = {gate.kind: gate.origin for gate in every if type(gate) is Gate}
        kinds = {kind: origin.site if origin else None for kind, origin in origins.items()}
        _censuses[module] = Census(kinds, [i for i in every if type(i) is not Gate])
    return _censuses[module]


def free_variables(block: Block) -> list[Unknown]:
    """The variables that a block reads from around it, in order of first use."""
    defined = set(block.inputs)
    free: dict[Unknown, None] = {}

    def read(values: Iterable[object]) -> None:
        free.update((v, None) for v in values if isinstance(v, Unknown) and v not in defined)

    for instruction in block.code:
        read(operands(instruction))
        for inner in blocks(instruction):
            read(free_variables(inner))
        defined.update(outputs(instruction))
    read(block.results)
    return list(free)


def has_effect(instruction: Instruction) -> bool:
    """Whether an instruction must run even if nothing reads its outputs."""
    match instruction:
        case Compute():
            return not instruction.pure
        case Loop() | While() | Branch():
            inner = (i for i in nested([instruction]) if type(i) not in (Loop, While, Branch))
            return any(map(has_effect, inner))
        case _:
            return True


def prune(code: Sequence[Instruction], needed: Iterable[object] = ()) -> list[Instruction]:
    """The code without the pure instructions that neither an effect nor `needed` depends on."""
    if all(type(instruction) in (Gate, Call, Allocate, Release) for instruction in code):
        return list(code)
    live = {value for value in needed if isinstance(value, Unknown)}
    kept = []
    for instruction in reversed(code):
        if has_effect(instruction) or not live.isdisjoint(outputs(instruction)):
            kept.append(instruction)
            live.update(v for v in operands(instruction) if isinstance(v, Unknown))
            for block in blocks(instruction):
                live.update(free_variables(block))
    return kept[::-1]
