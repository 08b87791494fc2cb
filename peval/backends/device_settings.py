"""A QNode's device and settings, in Catalyst's terms. Catalyst itself is not imported."""

import sys
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import pennylane as qml

from peval.capture.transforms import transform_name
from peval.core.errors import Code, PevalError
from peval.introspection.sites import is_framework_module
from peval.ir.nodes import DeviceSettings, Kernel, Measure, Readout
from peval.ir.walk import bodies, nested


def settings_of(kernel: Kernel) -> DeviceSettings:
    qnode = kernel.qnode
    device = qnode.device
    if (
        device.name == "default.qubit"
    ):  # Catalyst has no such runtime, and Lightning agrees with it.
        device = qml.device("lightning.qubit", wires=1)
    name, library = _interface(device, kernel)
    passes = [_as_pass(bound, kernel) for bound in qnode.compile_pipeline]
    if qnode.execute_kwargs.get("mcm_method") == "one-shot":
        passes.append(("dynamic-one-shot", {}))
    keywords = str(dict(getattr(device, "device_kwargs", {})))
    return DeviceSettings(library, name, keywords, diff_method(kernel), tuple(passes))


def diff_method(kernel: Kernel) -> str:
    method, device = str(kernel.qnode.diff_method), kernel.qnode.device.name
    if method != "best":
        return method
    readouts = [i for i in nested(kernel.block.code) if isinstance(i, Readout)]
    suits_adjoint = kernel.shots is None and all(r.statistic.name == "expval" for r in readouts)
    is_lightning = "lightning" in device or device == "default.qubit"
    return "adjoint" if suits_adjoint and is_lightning else "parameter-shift"


def check_mcm_settings(kernel: Kernel) -> None:
    """Refuse a QNode whose way with mid-circuit measurements compiled code would not follow."""
    settings = kernel.qnode.execute_kwargs
    method, mode = settings.get("mcm_method"), settings.get("postselect_mode")
    measures = _users_measurements(kernel) if method or mode else []
    postselects = [measure.postselect is not None for measure in measures]
    if method == "one-shot" and kernel.shots is None:
        message, fix = 'mcm_method="one-shot" needs shots.', "Give them with qml.set_shots."
    elif method not in (None, "one-shot", "single-branch-statistics") and not all(postselects):
        message = (
            f'mcm_method="{method}" averages over the outcomes of mid-circuit measurements, and '
            "compiled code follows one outcome."
        )
        fix = 'Use mcm_method="one-shot" with shots, or execute program.tape().'
    elif mode == "hw-like" and kernel.shots and any(postselects):
        message = 'postselect_mode="hw-like" discards shots, and compiled code keeps them all.'
        fix = 'Use postselect_mode="fill-shots".'
    else:
        return
    raise PevalError(Code.UNSUPPORTED, message, fix, kernel.site)


def _users_measurements(kernel: Kernel) -> list[Measure]:
    """A built-in operator is the same whatever its rule measures, so those are left out."""
    parts = [kernel.block.code]
    for body in bodies(kernel.block.code):
        kind: Any = body.decision and body.decision.kind
        if not (kind and is_framework_module(kind.base_class.__module__)):
            parts.append(body.code)
    return [step for code in parts for step in nested(code) if type(step) is Measure]


def _interface(device: Any, kernel: Kernel) -> tuple[str, str]:
    if hasattr(device, "get_c_interface"):
        name, library = device.get_c_interface()
        return name, str(library)
    if device.name == "null.qubit":
        catalyst = find_spec("catalyst")
        folder = Path(catalyst.origin).parent / "lib" if catalyst and catalyst.origin else Path()
        suffix = "dylib" if sys.platform == "darwin" else "so"
        return "NullQubit", str(folder / f"librtd_null_qubit.{suffix}")
    message = f"Catalyst has no runtime for the device {device.name}."
    raise PevalError(Code.UNSUPPORTED, message, "Use lightning.qubit or null.qubit.", kernel.site)


def _as_pass(bound: Any, kernel: Kernel) -> tuple[str, dict[str, Any]]:
    if not bound.pass_name:
        message = f"The transform {transform_name(bound)} has no MLIR pass."
        fix = "Apply it to program.tape(), or leave it out."
        raise PevalError(Code.UNSUPPORTED, message, fix, kernel.site)
    options = {**dict.fromkeys(map(str, bound.args), True), **bound.kwargs}
    return bound.pass_name, {name.replace("_", "-"): value for name, value in options.items()}
