"""Reads the `DeviceSettings` that MLIR needs from a kernel's QNode, without importing Catalyst."""

import sys
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import pennylane as qml

from peval.capture.transforms import transform_name
from peval.core.errors import Code, PevalError
from peval.ir.nodes import DeviceSettings, Kernel
from peval.operators.qnodes import diff_method, qnode_of


def settings_of(kernel: Kernel) -> DeviceSettings:
    """The device runtime, differentiation method and MLIR passes of a kernel's QNode."""
    qnode = qnode_of(kernel)
    device = qnode.device
    if device.name == "default.qubit":  # Catalyst has no such runtime, and Lightning agrees.
        device = qml.device("lightning.qubit", wires=1)
    name, shared_object = _interface(device, kernel)
    passes = [_as_mlir_pass(bound, kernel) for bound in qnode.compile_pipeline]
    if qnode.execute_kwargs.get("mcm_method") == "one-shot":
        passes.append(("dynamic-one-shot", {}))
    keywords = str(dict(getattr(device, "device_kwargs", {})))
    return DeviceSettings(shared_object, name, keywords, diff_method(kernel), tuple(passes))


def _interface(device: Any, kernel: Kernel) -> tuple[str, str]:
    if hasattr(device, "get_c_interface"):
        name, shared_object = device.get_c_interface()
        return name, str(shared_object)
    if device.name == "null.qubit":
        catalyst = find_spec("catalyst")
        folder = Path(catalyst.origin).parent / "lib" if catalyst and catalyst.origin else Path()
        suffix = "dylib" if sys.platform == "darwin" else "so"
        return "NullQubit", str(folder / f"librtd_null_qubit.{suffix}")
    message = f"Catalyst has no runtime for the device {device.name}."
    raise PevalError(Code.UNSUPPORTED, message, "Use lightning.qubit or null.qubit.", kernel.site)


def _as_mlir_pass(bound: Any, kernel: Kernel) -> tuple[str, dict[str, Any]]:
    if not bound.pass_name:
        message = f"The transform {transform_name(bound)} has no MLIR pass."
        fix = "Apply it to program.tape(), or leave it out."
        raise PevalError(Code.UNSUPPORTED, message, fix, kernel.site)
    options = {**dict.fromkeys(map(str, bound.args), True), **bound.kwargs}
    return bound.pass_name, {name.replace("_", "-"): value for name, value in options.items()}
