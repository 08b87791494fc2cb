"""Corrections to the templates whose rules take a wire's position for its label."""

import math
from typing import Any

import pennylane as qml

from peval.capture.operator_queue import active
from peval.corrections.stock_rule import Stock


def strongly_entangling(op: Any, stock: Stock) -> None:
    """In its rolled loop, the rule entangles the wires 0, 1, 2 and so on."""
    capture = active.get()
    is_rolled = capture and capture.keeps_loops and not stock.is_method
    if not is_rolled or len(op.wires) == 1 or list(op.wires) == list(range(len(op.wires))):
        stock.apply(op)
        return
    weights, data = qml.math.asarray(op.data[0], like="jax"), op.hyperparameters
    wires, ranges = (qml.math.array(list(v), like="jax") for v in (op.wires, data["ranges"]))

    def layers(layer: Any) -> None:
        def rotate(i: Any) -> None:
            qml.Rot(*(weights[..., layer, i, axis] for axis in range(3)), wires=wires[i])

        def entangle(i: Any) -> None:
            data["imprimitive"](wires=[wires[i], wires[(i + ranges[layer]) % len(wires)]])

        qml.for_loop(len(wires))(rotate)()
        qml.for_loop(len(wires))(entangle)()

    qml.for_loop(weights.shape[-3])(layers)()


def iqp(op: Any, _: Stock) -> None:
    """In PennyLane 0.45 the rule ignores the wires that the operator has been mapped to."""
    data, wires = op.hyperparameters, op.wires
    if data["spin_sym"]:
        qml.PauliRot(math.pi / 2, "Y" + "X" * (len(wires) - 1), wires)
    for wire in wires:
        qml.Hadamard(wire)
    for weight, generators in zip(data["weights"], data["pattern"], strict=True):
        for generator in generators:
            qml.MultiRZ(2 * weight, [wires[int(position)] for position in generator])
    for wire in wires:
        qml.Hadamard(wire)
