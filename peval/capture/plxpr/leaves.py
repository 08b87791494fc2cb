"""The PennyLane calls for the equations that hold no jaxpr: operators, measurements and wires."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import jax
import numpy as np
import pennylane as qml
from jax.extend.core import Primitive

from peval.capture.plxpr.sites import frameworks_functions
from peval.core.errors import Code, PevalError
from peval.core.values import Known
from peval.operators import _pennylane as private
from peval.operators import catalyst_rules

RULE = "decomposition_rule"
"""Catalyst's equation for a rule that `graph_decomposition` can name."""


def apply_leaf(
    primitive: Primitive, operands: Sequence[Any], params: Mapping[str, Any], source_info: Any
) -> Any:
    """Make the call that binds this equation under capture, and give its result."""
    check_settings(primitive.name, params)
    operands = list(map(_plain, operands))
    if primitive.name == "Sum" and "_add" in frameworks_functions(source_info):
        return _added(*operands)
    if call := _CALLS.get(primitive.name):
        return call(*operands, **params)
    if getattr(primitive, "prim_type", "") in ("operator", "measurement"):
        return private.build_from_equation(primitive, operands, params)
    message = f"peval cannot compile the equation {primitive.name}."
    raise PevalError(Code.UNSUPPORTED, message, "Write the program without it.")


def check_settings(name: str, params: Mapping[str, Any]) -> None:
    """Refuse a tracer among an equation's parameters. It is of a trace that has ended."""
    if any(map(_holds_tracer, params.values())):
        message = f"PennyLane's capture has lost a run-time value that was given to {name}."
        raise PevalError(Code.CAPTURE, message, "Give peval the function, and not its plxpr.")


def _holds_tracer(item: Any) -> bool:
    if isinstance(item, tuple | qml.wires.Wires):
        return any(map(_holds_tracer, item))
    if isinstance(item, qml.operation.Operator):
        return _holds_tracer((*item.data, item.wires))
    return isinstance(item, jax.core.Tracer)


def _plain(operand: Any) -> Any:
    """A constant as Python or numpy has it, which is how a function would have given it."""
    is_concrete = isinstance(operand, jax.Array) and not isinstance(operand, jax.core.Tracer)
    return Known.of(operand).concrete() if is_concrete else operand


def as_labels(wires: Sequence[Any]) -> list[Any]:
    """Wires, with each one that is a constant as a Python integer."""
    return [int(w) if isinstance(_plain(w), np.ndarray | np.generic | int) else w for w in wires]


def _measure_in_basis(angle: Any, wire: Any, **settings: Any) -> Any:
    from pennylane.ftqc import measure_arbitrary_basis  # It is slow to import.

    return measure_arbitrary_basis(as_labels([wire]), angle, **settings)


def _register_rule(func_jaxpr: Any, **params: Any) -> list[Any]:
    catalyst_rules.register(func_jaxpr=func_jaxpr.in_avals, **params)
    return []


def _deallocate(*wires: Any) -> list[Any]:
    qml.deallocate(wires)
    return []


def _controlled(base: Any, *control: Any, **settings: Any) -> Any:
    """Capture has one equation for every `qml.ctrl`, which on a tape may give a named gate."""
    return qml.ctrl(base, as_labels(control), **settings)


def _added(*terms: Any) -> Any:
    """On a tape `a + b + c` is one sum, and `TrotterProduct` reads a sum inside one otherwise."""
    return qml.sum(*terms, lazy=False)


def _counts_of_wires(*wires: Any, all_outcomes: bool = False) -> list[Any]:
    """The measurement stands for both results, its keys and its counts."""
    return [qml.counts(wires=as_labels(wires) or None, all_outcomes=all_outcomes), None]


def _counts_of_outcomes(*bits: Any, single_mcm: bool, all_outcomes: bool = False) -> list[Any]:
    return [qml.counts(bits[0] if single_mcm else list(bits), all_outcomes=all_outcomes), None]


_CALLS: dict[str, Callable[..., Any]] = {
    "measure": lambda wire, **settings: qml.measure(as_labels([wire]), **settings),
    "pauli_measure": lambda *wires, **settings: qml.pauli_measure(
        wires=as_labels(wires), **settings
    ),
    "measure_in_basis": _measure_in_basis,
    "allocate": lambda **settings: list(qml.allocate(**settings)),
    "deallocate": _deallocate,
    RULE: _register_rule,
    "Controlled": _controlled,
    "counts_wires": _counts_of_wires,
    "counts_mcm": _counts_of_outcomes,
}
