"""Put a bare quantum function in a `Kernel`, and give wires to a device that names none."""

from collections.abc import Hashable
from dataclasses import replace

from peval.capture.readouts import resize_readout
from peval.core.intervals import bounds, size
from peval.core.values import Cause, Source, Unknown
from peval.ir.classical_code import INDEX
from peval.ir.nodes import (
    Block,
    Body,
    Branch,
    Call,
    Gate,
    Instruction,
    Kernel,
    Measure,
    Module,
    Origin,
    Readout,
)
from peval.ir.walk import blocks, map_blocks, nested, reachable
from peval.passes import PassContext

_MAX_INFERRED_WIRES = 2**20
_WIRE_LIST = "wires"


def run(module: Module, context: PassContext) -> Module:
    inferred = module if context.host else _inferred(module)  # A host's QNode has the device.
    if not any(map(_is_wire_list, nested(inferred.main.code))):
        return inferred
    return replace(inferred, main=_without_wire_lists(inferred.main))


def with_wires_of(before: Block, after: Block, has_device: bool) -> Block:
    """The optimised code, made to name the wires that it had, where a device is inferred from it.

    Otherwise a state would lose each wire whose gates all cancel. They are listed by a call that
    runs nothing, which this pass takes out again.
    """
    kernels = [step for step in nested(before.code) if type(step) is Kernel]
    if has_device or (kernels and all(kernel.labels for kernel in kernels)):
        return after
    if not kernels:
        wires = _named_wires(before)
        variables = tuple(Unknown(INDEX, Cause(Source.WIRE)) for _ in wires)
        listing = Call(Body(_WIRE_LIST, (), variables, []), (), wires, Origin(_WIRE_LIST, None))
        return replace(after, code=[listing, *after.code]) if wires else after
    originals = {kernel.qnode: kernel for kernel in kernels}

    def rewrite(block: Block) -> Block:
        return replace(block, code=list(map(named, block.code)))

    def named(step: Instruction) -> Instruction:
        if type(step) is not Kernel:
            return map_blocks(step, rewrite)
        original = originals[step.qnode]
        return replace(step, block=with_wires_of(original.block, step.block, bool(step.labels)))

    return rewrite(after)


def _is_wire_list(step: Instruction) -> bool:
    return type(step) is Call and step.body.name == _WIRE_LIST and step.body.decision is None


def _without_wire_lists(block: Block) -> Block:
    kept = (step for step in block.code if not _is_wire_list(step))
    return replace(block, code=[map_blocks(step, _without_wire_lists) for step in kept])


def _inferred(module: Module) -> Module:
    main = module.main
    inside = list(reachable(main.code))
    if not any(isinstance(instruction, Kernel) for instruction in inside):
        if not any(isinstance(i, Gate | Measure | Readout) or _is_wire_list(i) for i in inside):
            return module
        main = on_device(module, ()).main
    return replace(module, main=_with_wires(main))


def on_device(module: Module, labels: tuple[Hashable, ...]) -> Module:
    """A bare quantum function in a kernel, whose wires are left to be inferred if none is given."""
    main = module.main
    outputs = tuple(Unknown(value.aval, Cause(Source.MEASUREMENT)) for value in main.results)
    kernel = Kernel(module.name, None, labels, None, (), replace(main, inputs=()), outputs)
    return replace(module, main=Block(main.inputs, [kernel], outputs))


def _with_wires(block: Block) -> Block:
    return replace(
        block,
        code=[
            _wired(i) if isinstance(i, Kernel) else map_blocks(i, _with_wires) for i in block.code
        ],
    )


def _wired(kernel: Kernel) -> Kernel:
    if kernel.labels:
        return kernel
    labels = _used_wires(kernel.block)
    for step in reversed(list(nested([kernel]))):  # Inner instructions first.
        if isinstance(step, Readout):
            resize_readout(step, len(labels))
        elif isinstance(step, Branch | Kernel):
            for output, result in zip(step.outputs, blocks(step)[0].results, strict=True):
                output.aval = output.aval.update(shape=result.aval.shape)
    return replace(kernel, labels=labels)


def _named_wires(block: Block) -> tuple[Hashable, ...]:
    """The wires that the user names, and then those that only rules close over."""
    named: dict[Hashable, None] = {}
    for instruction in reachable(block.code):  # A footprint would give them in another order.
        wires = getattr(instruction, "wires", ())
        if type(instruction) is Call:
            wires = wires[: len(wires) - instruction.body.borrowed]
        for wire in wires:
            named[wire] = None
    labels: dict[Hashable, None] = {}
    for wire in named:
        if not isinstance(wire, Unknown):
            labels[wire] = None
        elif _is_a_bodys(wire):
            continue
        elif (possible := bounds(wire)) and size(possible) <= _MAX_INFERRED_WIRES:
            labels[possible[-1]] = None
    return tuple(labels)


def _is_a_bodys(wire: Unknown) -> bool:
    return type(wire.producer) is Cause and wire.producer.source is Source.WIRE


def _used_wires(block: Block) -> tuple[Hashable, ...]:
    labels = _named_wires(block)
    numbers = [label for label in labels if type(label) is int and label >= 0]
    if len(numbers) == len(labels) and max(numbers, default=0) < _MAX_INFERRED_WIRES:
        return tuple(range(max(numbers, default=0) + 1))
    return labels
