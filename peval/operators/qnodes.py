"""A kernel's QNode, and the settings that PennyLane leaves for the compiler to resolve."""

from collections.abc import Hashable
from functools import lru_cache
from typing import Any

import pennylane as qml

from peval.ir.nodes import Kernel, Readout
from peval.ir.walk import nested


def qnode_of(kernel: Kernel) -> Any:
    """Its own QNode, or else one on Lightning, which is slow to import and not needed to count."""
    return _on_lightning(kernel.labels) if kernel.qnode is None else kernel.qnode


@lru_cache(maxsize=16)
def _on_lightning(labels: tuple[Hashable, ...]) -> Any:
    return qml.QNode(lambda: None, qml.device("lightning.qubit", wires=labels))


def diff_method(kernel: Kernel) -> str:
    """The QNode's method of differentiation, with `best` resolved as Catalyst does.

    Catalyst has no backpropagation, and its best method gives the same derivative.
    """
    method = str(qnode_of(kernel).diff_method)
    if method not in ("best", "backprop"):
        return method
    readouts = [i for i in nested(kernel.block.code) if isinstance(i, Readout)]
    suits_adjoint = kernel.shots is None and all(r.statistic.name == "expval" for r in readouts)
    return (
        "adjoint" if suits_adjoint and is_simulator(qnode_of(kernel).device) else "parameter-shift"
    )


def is_simulator(device: Any) -> bool:
    """Whether compiled code for the device runs on one of Lightning's simulators."""
    return "lightning" in device.name or device.name == "default.qubit"


def sets_states(device: Any) -> bool:
    """Whether compiled code for the device can be given its first state as a vector."""
    return is_simulator(device) or device.name == "null.qubit"
