"""Corrections to PennyLane, where its rules do not do what their operator's manual says.

A correction stands between peval and each of PennyLane's rules for one class of operator, and that
class's `decomposition()`. It also holds where PennyLane wraps the rule in adjoints and controls.
docs/corrections.md lists them.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import pennylane as qml

from peval.frontend import _pennylane as private
from peval.frontend.corrections import (
    arithmetic,
    basis_changes,
    evolutions,
    exponents,
    layers,
    lookups,
    orbitals,
    states,
    unitaries,
)
from peval.frontend.corrections.stock import Correction

_BY_CLASS: dict[type, Correction] = {
    qml.ApproxTimeEvolution: evolutions.time_evolution,
    qml.BasisRotation: orbitals.basis_rotation,
    qml.ControlledQubitUnitary: unitaries.controlled_unitary,
    qml.IQP: layers.iqp,
    qml.IntegerComparator: arithmetic.comparator,
    qml.MPSPrep: states.matrix_product_state,
    qml.ModExp: arithmetic.mod_exp,
    qml.MultiplexerStatePreparation: states.multiplexer,
    qml.OutPoly: arithmetic.out_poly,
    qml.PhaseAdder: arithmetic.phase_adder,
    qml.QROM: lookups.qrom,
    qml.QubitUnitary: unitaries.qubit_unitary,
    qml.StronglyEntanglingLayers: layers.strongly_entangling,
    qml.SumOfSlatersPrep: states.sum_of_slaters,
    qml.ops.Exp: evolutions.exponential,
}


def correction_for(op: Any) -> Correction | None:
    """The correction to the rules that are this operator's own, and not those of its base."""
    if isinstance(op, qml.ops.Pow):
        return exponents.power if exponents.is_awkward(op) else None
    if isinstance(getattr(op, "base", None), qml.ops.ChangeOpBasis):
        if isinstance(op, private.ADJOINTS):
            return basis_changes.adjoint
        if type(op) in private.GENERIC_CONTROLS:
            return basis_changes.controlled
    return _of_class(type(op))  # type: ignore[arg-type]


@cache
def _of_class(cls: type) -> Correction | None:
    """A subclass has its parent's correction, unless it says for itself what it does."""
    for parent in cls.__mro__:
        if parent in _BY_CLASS:
            return _BY_CLASS[parent]
        if {"decomposition", "compute_decomposition"} & vars(parent).keys():
            break
    return None


def patches() -> list[tuple[Any, str, Callable[[Any], Any]]]:
    """The corrections to constructors and helpers, which no rule can stand in for."""

    def template(name: str) -> Any:
        return private.module(f"templates.subroutines.{name}")

    return [
        (qml.BasisState, "__init__", arithmetic.wide_basis_state),
        (qml.ops.Pow, "__init__", exponents.without_pauli_products),
        (
            private.module("ops.qubit.parametric_ops_multi_qubit"),
            "decomp_int_to_powers_of_two",
            arithmetic.wide_signed_digits,
        ),
        (
            private.module("templates.state_preparations.mottonen"),
            "_get_alpha_y",
            states.accurate_tilts,
        ),
        (template("arithmetic.mod_exp"), "np", arithmetic.with_wide_gcd),
        (template("arithmetic.multiplier"), "np", arithmetic.with_wide_gcd),
        (template("arithmetic.out_poly"), "math", arithmetic.with_exact_comparisons),
        (template("select"), "_select_decomp_unary_not_partial", lookups.corrected_unary_select),
    ]
