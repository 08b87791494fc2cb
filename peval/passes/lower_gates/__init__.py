"""Decompose the gates that Catalyst's runtime lacks, or that a derivative cannot go through."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import pennylane as qml

from peval.cache.caching_context import CachingContext
from peval.core.errors import Code, PevalError
from peval.ir.nodes import Kernel, Kind, Module, Wrapped
from peval.ir.walk import census
from peval.operators.options import Options
from peval.operators.set_state import is_setter
from peval.passes import PassContext
from peval.passes.lower_gates.gradients import runtime_name, unfit_gates
from peval.passes.specialize import specialize_module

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

_TAKEN_BY_PASS = {"convert_to_mbqc_formalism": frozenset({"RotXZX"})}
"""The gates that the runtime lacks, and that a pass of Catalyst's is there to replace."""


def run(module: Module, context: PassContext) -> Module:
    options = _device_options(taken=_taken_by_passes(module, context))
    if not all(map(options.accepts, census(module).kinds)):
        module = _lowered(module, context, options)
    if any(type(i) is Wrapped for i in census(module).others) and (unfit := unfit_gates(module)):
        module = _lowered(module, context, _device_options(unfit))
    return module


def _taken_by_passes(module: Module, context: PassContext) -> frozenset[str]:
    """The gates that a later pass of every QNode replaces."""
    pipelines = [step.passes for step in census(module).others if type(step) is Kernel]
    pipelines = pipelines or [context.host.passes if context.host else ()]
    used = [gates for name, gates in _TAKEN_BY_PASS.items() if all(name in p for p in pipelines)]
    return frozenset().union(*used)


def _lowered(module: Module, context: PassContext, options: Options) -> Module:
    afresh = CachingContext(context.options.limits, context.decomposition.run_directive)
    try:
        return specialize_module(module, afresh, options)
    except PevalError as error:
        error.message = f"The device cannot run a gate of the gate set. {error.message}"
        if error.code is Code.NO_ROUTE:
            error.fix = "Give it a rule with qml.add_decomps, or a decomposition() method."
        raise


@dataclass(frozen=True, eq=False, kw_only=True)
class _DeviceOptions(Options):
    taken: frozenset[str]

    def accepts(self, kind: Kind) -> bool:
        if kind.name in self.taken or is_setter(kind):
            return True
        is_builtin = kind.base_class is getattr(qml, kind.base, None)
        return is_builtin and runtime_name(kind) in (self.gate_set or ())


@cache
def _device_options(
    excluded: frozenset[str] = frozenset(), taken: frozenset[str] = frozenset()
) -> Options:
    @qml.register_resources({qml.PauliX: 1})  # type: ignore[untyped-decorator]
    def controlled_x(wires: Any, control_values: Any, **_: Any) -> None:
        qml.ops.Controlled(qml.X(wires[-1]), wires[:-1], list(control_values))

    names = list({*INVERTIBLE, *(f"C({name})" for name in CONTROLLABLE)} - excluded)
    names += [f"Adjoint({name})" for name in names]
    return _DeviceOptions(
        taken=taken,
        gate_set=dict.fromkeys(sorted({*names, *taken}), 1.0),
        fixed_decomps={"MultiControlledX": controlled_x},
    )
