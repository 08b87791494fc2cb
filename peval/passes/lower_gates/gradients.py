"""The gates of the runtime that a way of differentiating gets wrong or rejects."""

from peval.core.values import Unknown
from peval.ir.nodes import Gate, Kernel, Kind, Module, Wrapped
from peval.ir.walk import nested, reachable
from peval.operators.qnodes import diff_method

_WITHOUT_TWO_TERM_RULE = {"IsingXY", "SingleExcitation", "DoubleExcitation", "PCPhase"}
_ROTATIONS = {"RX", "RY", "RZ", "Rot", "MultiRZ", "IsingXX", "IsingYY", "IsingZZ"}

_UNFIT = {
    # Catalyst shifts every parameter by the two-term rule.
    "parameter-shift": frozenset(
        {*_WITHOUT_TWO_TERM_RULE, "CRX", "CRY", "CRZ", "CRot"}
        | {f"C({name})" for name in _WITHOUT_TWO_TERM_RULE | _ROTATIONS}
    ),
    # Lightning's derivative of PSWAP is wrong, and it has none of the others.
    "adjoint": frozenset({"PSWAP", "Rot", "C(Rot)", "CRot", "PauliRot", "PCPhase", "C(PCPhase)"}),
}


def runtime_name(kind: Kind) -> str:
    """A gate's name without any adjoint, and with one `C` for all its generic controls."""
    return f"C({kind.base})" if kind.control_values else kind.base


def unfit_gates(module: Module) -> frozenset[str]:
    """The gates to do without, if a differentiated QNode has one that its method cannot take."""
    found: frozenset[str] = frozenset()
    for wrapped in nested(module.main.code):
        if isinstance(wrapped, Wrapped) and wrapped.params.get("method") != "fd":
            for kernel in nested(wrapped.block.code):
                if isinstance(kernel, Kernel):
                    found |= _unfit_in(kernel)
    return found


def _unfit_in(kernel: Kernel) -> frozenset[str]:
    method = diff_method(kernel)
    names = _UNFIT.get(method, frozenset())
    for gate in reachable(kernel.block.code):
        if type(gate) is Gate and runtime_name(gate.kind) in names:
            is_varied = any(isinstance(value, Unknown) for value in gate.params)
            if is_varied or method == "adjoint":
                return names
    return frozenset()
