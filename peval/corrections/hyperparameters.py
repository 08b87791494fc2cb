"""Giving the rules of a user's operator its hyperparameters, which PennyLane 0.45 can leave out.

That version takes an operator with no resource keys, or only `num_wires`, to be nothing but its
class, parameters and wires. Its rules, and the copies made for a power, then get default values.
"""

import inspect
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from typing import Any, ClassVar

import pennylane as qml

from peval.introspection.source_lines import is_framework_module
from peval.operators import _pennylane as private


def are_left_out(op: Any) -> bool:
    """Whether PennyLane would call this operator's rules without its hyperparameters."""
    gate = _innermost(op)
    if is_framework_module(type(gate).__module__) or not gate.hyperparameters:
        return False
    reconstruct = _reconstruction()
    if reconstruct is None or type(gate) in reconstruct._reconstructors:
        return False
    rep = private.representation(op)
    return bool(reconstruct.decomps_use_reconstructor(rep.op_type, rep.params))


@cache
def _reconstruction() -> Any:
    name = "decomposition.reconstruct"
    return find_spec(f"pennylane.{name}") and private.module(name)


def call_with_them(rule: Any, op: Any) -> None:
    """Run a rule on the operator, with the hyperparameters that PennyLane would leave out."""
    gate, keywords = _innermost(op), dict(private.representation(op).params)
    if gate is op:
        taken = inspect.signature(private.rule_function(rule)).parameters
        takes_any = any(argument.kind is argument.VAR_KEYWORD for argument in taken.values())
        keywords |= {k: v for k, v in op.hyperparameters.items() if takes_any or k in taken}
    elif private.is_pennylanes(rule):
        keywords = _with_class(keywords, _Copier(gate))
    rule(*op.data, wires=op.wires, **keywords)


def _innermost(op: Any) -> Any:
    is_modifier = isinstance(op, private.ADJOINTS + private.POWERS)
    return _innermost(op.base) if is_modifier else op


@dataclass
class _Copier:
    """Stands for the gate's class where PennyLane makes the gate anew."""

    gate: Any
    resource_keys: ClassVar[frozenset[str]] = frozenset()
    __hash__ = object.__hash__
    __bases__ = ()  # So that `issubclass` takes it.

    def __call__(self, *data: Any, wires: Any) -> Any:
        with qml.QueuingManager.stop_recording():
            copy = qml.ops.functions.bind_new_parameters(self.gate, data)
        return qml.apply(copy)


def _with_class(params: Mapping[str, Any], copier: _Copier) -> dict[str, Any]:
    if params["base_class"] is type(copier.gate):
        return {**params, "base_class": copier}
    return {**params, "base_params": _with_class(params["base_params"], copier)}
