"""Put a bare quantum function in a `Kernel`, and give wires to a device that names none."""

from collections.abc import Hashable
from dataclasses import replace

import pennylane as qml

from peval.capture.readouts import resize_readout
from peval.core.intervals import bounds, size
from peval.core.values import Cause, Source, Unknown
from peval.ir.nodes import Block, Branch, Call, Gate, Kernel, Measure, Module, Readout
from peval.ir.walk import blocks, map_blocks, nested, reachable
from peval.passes import PassContext

_MAX_INFERRED_WIRES = 2**20


def run(module: Module, context: PassContext) -> Module:
    if context.host:  # Its QNode has the device.
        return module
    main = module.main
    inside = list(reachable(main.code))
    if not any(isinstance(instruction, Kernel) for instruction in inside):
        if not any(isinstance(instruction, Gate | Measure | Readout) for instruction in inside):
            return module
        outputs = tuple(Unknown(value.aval, Cause(Source.MEASUREMENT)) for value in main.results)
        kernel = Kernel(module.name, None, (), None, (), replace(main, inputs=()), outputs)
        main = Block(main.inputs, [kernel], outputs)
    return replace(module, main=_with_wires(main))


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
    device = qml.device("lightning.qubit", wires=labels)
    return replace(kernel, labels=labels, qnode=qml.QNode(lambda: None, device))


def _used_wires(block: Block) -> tuple[Hashable, ...]:
    """The wires that the user names, and then those that only rules close over."""
    named: dict[Hashable, None] = {}
    for instruction in reachable(block.code):  # A footprint would give them in another order.
        wires = getattr(instruction, "wires", ())
        borrowed = instruction.body.borrowed if type(instruction) is Call else 0
        named.update(dict.fromkeys(wires[: len(wires) - borrowed]))
    labels: dict[Hashable, None] = {}
    for wire in named:
        if not isinstance(wire, Unknown):
            labels[wire] = None
        elif (possible := bounds(wire)) and size(possible) <= _MAX_INFERRED_WIRES:
            labels[possible[-1]] = None
    numbers = [label for label in labels if type(label) is int and label >= 0]
    if len(numbers) == len(labels) and max(numbers, default=0) < _MAX_INFERRED_WIRES:
        return tuple(range(max(numbers, default=0) + 1))
    return tuple(labels)
