"""Lowering the gates that Catalyst's runtime lacks, and checking that a device can run the rest."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import pennylane as qml

from peval.backends.device_settings import check_mcm_settings
from peval.core.errors import Code, PevalError, Site
from peval.core.limits import Limits
from peval.core.values import Unknown
from peval.ir.nodes import (
    Allocate,
    Block,
    Call,
    Gate,
    Instruction,
    Kernel,
    Kind,
    Module,
    Readout,
    Wrapped,
)
from peval.ir.walk import map_blocks, nested, reachable
from peval.operators.options import Options
from peval.passes.avoid_runtime_faults import is_faulty_kind, is_faulty_measurement, without_faults
from peval.passes.gradients import runtime_name, unfit_gates
from peval.passes.guard_repeated_wires import may_repeat_wire, with_distinct_wires
from peval.passes.specialize import new_context, specialize_module

CONTROLLABLE = frozenset(
    {"PauliX", "PauliY", "PauliZ", "Hadamard", "S", "T", "SWAP", "QubitUnitary"}
    | {"RX", "RY", "RZ", "Rot", "PhaseShift", "MultiRZ", "PCPhase"}
    | {"IsingXX", "IsingXY", "IsingYY", "IsingZZ", "SingleExcitation", "DoubleExcitation"}
)
INVERTIBLE = CONTROLLABLE | (
    {"CNOT", "CY", "CZ", "CSWAP", "Toffoli", "Identity", "PauliRot", "PSWAP"}
    | {"CRX", "CRY", "CRZ", "CRot", "ControlledPhaseShift", "GlobalPhase"}
)
"""The gates that both Catalyst's runtime and Lightning have.

Catalyst loses track of the controls of a `GlobalPhase`, so a pass could move gates across it.
"""

_MATRIX_PARAMETERS = {"QubitUnitary": 2}


@dataclass(frozen=True, eq=False, kw_only=True)
class _DeviceOptions(Options):
    def accepts(self, kind: Kind) -> bool:
        is_builtin = kind.base_class is getattr(qml, kind.base, None)
        return is_builtin and runtime_name(kind) in (self.gate_set or ())


@cache
def _device_options(excluded: frozenset[str] = frozenset()) -> Options:
    @qml.register_resources({qml.PauliX: 1})  # type: ignore[untyped-decorator]
    def controlled_x(wires: Any, control_values: Any, **_: Any) -> None:
        qml.ops.Controlled(qml.X(wires[-1]), wires[:-1], list(control_values))

    names = list({*INVERTIBLE, *(f"C({name})" for name in CONTROLLABLE)} - excluded)
    names += [f"Adjoint({name})" for name in names]
    return _DeviceOptions(
        gate_set=dict.fromkeys(sorted(names), 1.0), fixed_decomps={"MultiControlledX": controlled_x}
    )


def lower_for_device(module: Module, limits: Limits) -> Module:
    """The module with only what the runtime has and gets right. Call it inside a session."""
    sites, others = _contents(module)
    if not all(map(_device_options().accepts, sites)):
        module = _lowered(module, limits, _device_options())
        sites, others = _contents(module)
    if any(type(i) is Wrapped for i in others) and (unfit := unfit_gates(module)):
        module = _lowered(module, limits, _device_options(unfit))
        sites, others = _contents(module)
    for kind, site in sites.items():
        _check_unbatched(kind, site)
    for kernel in others:
        if isinstance(kernel, Kernel):
            check_wires(kernel.block.code, kernel.labels)
            check_mcm_settings(kernel)
    if any(map(is_faulty_kind, sites)) or any(map(is_faulty_measurement, others)):
        module = replace(module, main=without_faults(module.main, limits))
    if any(map(may_repeat_wire, nested(module.main.code))):
        module = replace(module, main=with_distinct_wires(module.main, limits))
    if any(type(instruction) is Allocate for instruction in others):
        module = replace(module, main=with_named_wires(module.main, None))
    return module


def _lowered(module: Module, limits: Limits, options: Options) -> Module:
    try:
        return specialize_module(module, new_context(limits), options)
    except PevalError as error:
        error.message = f"The device cannot run a gate of the gate set. {error.message}"
        if error.code is Code.NO_ROUTE:
            error.fix = "Give it a rule with qml.add_decomps, or a decomposition() method."
        raise


def _contents(module: Module) -> tuple[dict[Kind, Site | None], list[Instruction]]:
    """Each kind of gate with a place where it is used, and the instructions that are not gates."""
    every = list(reachable(module.main.code))
    sites = {gate.kind: gate.site for gate in every if type(gate) is Gate}
    return sites, [instruction for instruction in every if type(instruction) is not Gate]


def _check_unbatched(kind: Any, site: Site | None) -> None:
    expected = _MATRIX_PARAMETERS.get(kind.base, 0)
    if any(len(shape) > expected for _, shape in kind.signature[: kind.num_params]):
        message = f"{kind.name} has a batch of parameters, which Catalyst cannot run."
        raise PevalError(Code.UNSUPPORTED, message, "Loop over the batch.", site)


def with_named_wires(block: Block, labels: Sequence[Any] | None) -> Block:
    """Once wires are allocated, Catalyst wants a measurement of all the others to list them."""
    allocates = labels and any(type(i) is Allocate for i in reachable(block.code))

    def named(instruction: Instruction) -> Instruction:
        if isinstance(instruction, Readout) and allocates and labels:
            statistic = instruction.statistic
            if not (instruction.wires or statistic.outcomes or statistic.name == "state"):
                return replace(instruction, wires=tuple(labels))
        inner = instruction.labels if isinstance(instruction, Kernel) else None
        return map_blocks(instruction, lambda block: with_named_wires(block, inner))

    return replace(block, code=list(map(named, block.code)))


def check_wires(code: Sequence[Instruction], labels: Sequence[Any]) -> None:
    """Refuse a wire that the device does not have."""
    present = set(labels)
    for instruction in reachable(code):
        for wire in getattr(instruction, "wires", ()):
            if wire not in present and not isinstance(wire, Unknown):
                name = instruction.body.name if isinstance(instruction, Call) else None
                name = instruction.kind.name if isinstance(instruction, Gate) else name
                raise PevalError(
                    Code.BAD_WIRES,
                    f"{name or 'A measurement'} uses the wire {wire!r}, which is not among the "
                    f"device's {len(present)} wires.",
                    fix="Give the device every wire that the circuit and its rules use.",
                    site=getattr(instruction, "site", None),
                )
