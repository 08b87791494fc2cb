"""The settings of a QNode that PennyLane leaves for the compiler to resolve."""

from typing import Any

from peval.ir.nodes import Kernel, Readout
from peval.ir.walk import nested


def diff_method(kernel: Kernel) -> str:
    """The QNode's method of differentiation, with `best` resolved as Catalyst does.

    Catalyst has no backpropagation, and its best method gives the same derivative.
    """
    method = str(kernel.qnode.diff_method)
    if method not in ("best", "backprop"):
        return method
    readouts = [i for i in nested(kernel.block.code) if isinstance(i, Readout)]
    suits_adjoint = kernel.shots is None and all(r.statistic.name == "expval" for r in readouts)
    return "adjoint" if suits_adjoint and is_simulator(kernel.qnode.device) else "parameter-shift"


def is_simulator(device: Any) -> bool:
    """Whether compiled code for the device runs on one of Lightning's simulators."""
    return "lightning" in device.name or device.name == "default.qubit"
