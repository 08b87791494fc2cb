"""Refuse what the device cannot run, with an error that names the line. It changes nothing."""

import warnings
from collections.abc import Sequence
from functools import cache
from typing import Any

from peval.core.errors import Code, PevalError, PevalWarning, Site
from peval.core.values import Unknown
from peval.counting.qubits import Allocations
from peval.introspection.source_lines import is_framework_module
from peval.ir.nodes import Allocate, Body, Call, Gate, Instruction, Kernel, Measure, Module, Wire
from peval.ir.walk import bodies, census, nested, operands, reachable
from peval.operators.qnodes import is_simulator, qnode_of
from peval.passes import PassContext

_ARRAY_RANKS = {"QubitUnitary": 2, "SetState": 1, "SetBasisState": 1}
_MOST_SIMULATED = 30
"""Qubits, whose state takes 16 GB."""


def run(module: Module, context: PassContext) -> Module:
    kinds, others = census(module)
    for kind, site in kinds.items():
        _check_unbatched(kind, site)
    allocates = Allocate in map(type, others)
    for kernel in others:
        if isinstance(kernel, Kernel):
            _check_wires(kernel.block.code, kernel.labels)
            _check_mcm_settings(kernel)
            if allocates and is_simulator(qnode_of(kernel).device):
                _warn_of_width(kernel.block.code, kernel.labels)
    if context.host and context.host.labels:
        _check_wires(module.main.code, context.host.labels)
        if allocates and context.host.is_simulator:
            _warn_of_width(module.main.code, context.host.labels)
    return module


def _warn_of_width(code: Sequence[Instruction], labels: Sequence[Any]) -> None:
    """Warn if it is the allocated wires that make a circuit too wide to simulate."""
    allocated = Allocations().peak(code)
    if len(labels) <= _MOST_SIMULATED < len(labels) + allocated:
        message = (
            f"The circuit allocates {allocated} wires beside the device's {len(labels)}, which is "
            "more than a simulator is likely to hold. To run it, lower num_work_wires."
        )
        warnings.warn(message, PevalWarning, stacklevel=2)


def _check_unbatched(kind: Any, site: Site | None) -> None:
    expected = _ARRAY_RANKS.get(kind.base, 0)
    if any(len(shape) > expected for _, shape in kind.signature[: kind.num_params]):
        message = f"{kind.name} has a batch of parameters, which Catalyst cannot run."
        raise PevalError(Code.UNSUPPORTED, message, "Loop over the batch.", site)


def _check_wires(code: Sequence[Instruction], labels: Sequence[Any]) -> None:
    """Refuse a wire that the device does not have."""
    present = set(labels)

    def acts_on(step: Instruction, wire: Wire) -> bool:
        """A global phase may name any wires, and so may a call that only passes them to one."""
        if isinstance(step, Call):
            pairs = zip(step.body.wires, step.wires, strict=True)
            return any(body_acts_on(step.body, inner) for inner, given in pairs if given == wire)
        if isinstance(step, Gate) and step.kind.base == "GlobalPhase":
            return wire in step.wires[: len(step.kind.control_values)]
        return wire in operands(step)

    @cache
    def body_acts_on(body: Body, wire: Wire) -> bool:
        return any(acts_on(step, wire) for step in nested(body.code))

    for instruction in reachable(code):
        for wire in getattr(instruction, "wires", ()):
            if wire not in present and not isinstance(wire, Unknown) and acts_on(instruction, wire):
                name = instruction.body.name if isinstance(instruction, Call) else None
                name = instruction.kind.name if isinstance(instruction, Gate) else name
                raise PevalError(
                    Code.BAD_WIRES,
                    f"{name or 'A measurement'} uses the wire {wire!r}, which is not among the "
                    f"device's {len(present)} wires.",
                    fix="Give the device every wire that the circuit and its rules use.",
                    site=getattr(instruction, "site", None),
                )


def _check_mcm_settings(kernel: Kernel) -> None:
    """Refuse a QNode whose way with mid-circuit measurements compiled code would not follow."""
    settings = qnode_of(kernel).execute_kwargs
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
