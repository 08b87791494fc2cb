"""Corrections to powers whose exponent is a whole float, or too large to pass through a float."""

import copy
from collections.abc import Callable, Mapping
from functools import partial
from numbers import Integral
from typing import Any

import mpmath
import numpy as np
import pennylane as qml

from peval.corrections.stock_rule import Stock
from peval.operators import _pennylane as private

_ROUGH = 2**24
"""Multiplying an angle by this, or repeating its gate as often, multiplies its rounding too."""

_MOST_PRODUCTS = 32
_ORDER_EIGHT = frozenset({"PauliX", "PauliY", "PauliZ", "S", "T", "SX", "ISWAP", "SISWAP"})
"""Gates whose eighth power is the identity, and that have a rule which scales an angle."""


def whole(exponent: Any) -> Any:
    """A known whole number as an int, and anything else as it is."""
    is_whole = isinstance(exponent, float | np.floating) and float(exponent).is_integer()
    return int(exponent) if is_whole or isinstance(exponent, np.integer) else exponent


def with_whole_exponents(arguments: Mapping[str, Any]) -> Mapping[str, Any]:
    """The resource parameters of an operator, with `whole` applied to each exponent in them."""
    if "base_params" not in arguments:
        return arguments
    exponent = {"z": whole(arguments["z"])} if "z" in arguments else {}
    return {**arguments, **exponent, "base_params": with_whole_exponents(arguments["base_params"])}


def is_awkward(op: Any) -> bool:
    """Whether a power's exponent is a whole float or a large integer, and so needs `power`."""
    z = whole(op.z)
    return isinstance(z, int) and (z is not op.z or abs(z) > _MOST_PRODUCTS)


def power(op: Any, stock: Stock) -> None:
    """Apply a power with an integer exponent. A huge one is first reduced exactly."""
    z, gate = whole(op.z), _innermost(op.base)
    size = abs(z) if isinstance(z, int) else 0
    if gate.name in ("Adder", "PhaseAdder") and size * gate.hyperparameters["mod"] > _ROUGH:
        _instead(op.base, partial(_scaled_adder, z=z))
    elif size > _ROUGH and gate.name in _ORDER_EIGHT:
        qml.pow(op.base, z % 8)
    elif size > _ROUGH and _is_known_rotation(gate):
        _instead(op.base, partial(_scaled_rotation, z=z))
    elif z is op.z:
        stock.apply(op)
    else:
        op = copy.copy(op)
        _set_exponent(op, z)
        stock.apply(op)


def _innermost(op: Any) -> Any:
    is_modifier = isinstance(op, (qml.ops.Controlled, *private.ADJOINTS))
    return _innermost(op.base) if is_modifier else op


def _instead(op: Any, make: Callable[[Any], Any]) -> Any:
    """Apply the operator with `make(gate)` in place of the gate under its controls and adjoints."""
    if isinstance(op, private.ADJOINTS):
        return qml.adjoint(_instead(op.base, make))
    if isinstance(op, qml.ops.Controlled):
        settings = op.control_wires, op.control_values, op.work_wires, op.work_wire_type
        return qml.ctrl(_instead(op.base, make), *settings)
    return make(op)


def _scaled_adder(adder: Any, z: int) -> Any:
    data = adder.hyperparameters
    return type(adder)(**{**data, "k": data["k"] * z % data["mod"]})


def _is_known_rotation(gate: Any) -> bool:
    is_known = len(gate.data) == 1 and isinstance(gate.data[0], int | float | np.floating)
    rules = qml.list_decomps(f"Pow({gate.name})") if is_known else ()
    return any(rule.name.endswith("pow_rotation") for rule in rules) and np.isfinite(gate.data[0])


def _scaled_rotation(gate: Any, z: int) -> Any:
    with mpmath.workprec(z.bit_length() + 1100):  # A float has up to 1,024 bits before its point.
        angle = float(mpmath.fmod(mpmath.mpf(float(gate.data[0])) * z, 4 * mpmath.pi))
    with qml.QueuingManager.stop_recording():
        scaled = qml.ops.functions.bind_new_parameters(gate, [angle])
    return qml.apply(scaled)


def _set_exponent(op: Any, z: int) -> None:
    op._hyperparameters = {**op.hyperparameters, "z": z}
    op.scalar, op._name = z, f"{op.base.name}**{z}"


def without_pauli_products(original: Callable[..., None]) -> Callable[..., None]:
    """`Pow.__init__`, without one Pauli product for each unit of a high exponent."""

    def initialise(self: Any, base: Any = None, z: Any = 1, *args: Any, **kwargs: Any) -> None:
        is_high = isinstance(z, Integral) and int(z) > _MOST_PRODUCTS
        original(self, base, 0 if is_high else z, *args, **kwargs)
        if is_high:
            _set_exponent(self, int(z))

    return initialise
