"""The settings of a QNode that PennyLane leaves for the compiler to resolve."""

from peval.ir.nodes import Kernel, Readout
from peval.ir.walk import nested


def diff_method(kernel: Kernel) -> str:
    """The QNode's method of differentiation, with `best` resolved as Catalyst does."""
    method, device = str(kernel.qnode.diff_method), kernel.qnode.device.name
    if method != "best":
        return method
    readouts = [i for i in nested(kernel.block.code) if isinstance(i, Readout)]
    suits_adjoint = kernel.shots is None and all(r.statistic.name == "expval" for r in readouts)
    is_lightning = "lightning" in device or device == "default.qubit"
    return "adjoint" if suits_adjoint and is_lightning else "parameter-shift"
