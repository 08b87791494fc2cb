"""Corrections to PennyLane, where its rules do not do what their operator's manual says.

A correction stands between peval and each of PennyLane's rules for one class of operator, and that
class's `decomposition()`. It also holds where PennyLane wraps the rule in adjoints and controls.
docs/corrections.md lists them.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import pennylane as qml

from peval.corrections import (
    arithmetic,
    basis_changes,
    controls,
    evolutions,
    exponents,
    integers,
    layers,
    lookups,
    orbitals,
    products,
    states,
    unitaries,
)
from peval.corrections.stock import Correction
from peval.operators import _pennylane as private

_BY_NAME: dict[str, Correction] = {
    "Adjoint(ChangeOpBasis)": basis_changes.adjoint,
    "ApproxTimeEvolution": evolutions.time_evolution,
    "BasisRotation": orbitals.basis_rotation,
    "C(ChangeOpBasis)": basis_changes.controlled,
    "C(Incrementer)": arithmetic.controlled_incrementer,
    "ControlledQubitUnitary": unitaries.controlled_unitary,
    "Exp": evolutions.exponential,
    "IQP": layers.iqp,
    "Incrementer": arithmetic.incrementer,
    "IntegerComparator": arithmetic.comparator,
    "MPSPrep": states.matrix_product_state,
    "ModExp": arithmetic.mod_exp,
    "MultiplexerStatePreparation": states.multiplexer,
    "OutPoly": arithmetic.out_poly,
    "PartialUnaryStatePreparation": states.sparse_state,
    "PhaseAdder": arithmetic.phase_adder,
    "QROM": lookups.qrom,
    "QubitUnitary": unitaries.qubit_unitary,
    "SignedOutMultiplier": arithmetic.signed_multiplier,
    "SpecialUnitary": unitaries.special_unitary,
    "StronglyEntanglingLayers": layers.strongly_entangling,
    "SumOfSlatersPrep": states.sparse_state,
}


def correction_for(op: Any) -> Correction | None:
    """The correction to the rules that are this operator's own, and not those of its base."""
    if isinstance(op, qml.ops.Pow):
        return exponents.power if exponents.is_awkward(op) else None
    if isinstance(op, private.ADJOINTS):
        return _BY_NAME.get(f"Adjoint({type(op.base).__name__})")
    if type(op) in private.GENERIC_CONTROLS:
        return _BY_NAME.get(f"C({type(op.base).__name__})")
    return _of_class(type(op))  # type: ignore[arg-type]


@cache
def _of_class(cls: type) -> Correction | None:
    """A subclass has its parent's correction, unless it says for itself what it does."""
    for parent in cls.__mro__:
        if parent.__name__ in _BY_NAME and parent.__module__.startswith("pennylane."):
            return _BY_NAME[parent.__name__]
        if {"decomposition", "compute_decomposition"} & vars(parent).keys():
            break
    return None


def patches() -> list[tuple[Any, str, Callable[[Any], Any]]]:
    """The corrections to constructors and helpers, which no rule can stand in for."""

    def template(name: str) -> Any:
        return private.module(f"templates.subroutines.{name}")

    def preparation(name: str) -> Any:
        return private.module(f"templates.state_preparations.{name}")

    return [
        (qml.BasisState, "__init__", integers.wide_basis_state),
        (qml.ops.Prod, "_build_pauli_rep", products.without_long_sums),
        (qml.ops.ChangeOpBasis, "_build_pauli_rep", products.without_long_sums),
        (qml.ops.Pow, "__init__", exponents.without_pauli_products),
        (
            private.module("ops.qubit.parametric_ops_multi_qubit"),
            "decomp_int_to_powers_of_two",
            integers.wide_signed_digits,
        ),
        (preparation("mottonen"), "_get_alpha_y", states.accurate_tilts),
        (private.module(states.MULTIPLEXER), "_get_alpha_y", states.accurate_tilts),
        (preparation("sum_of_slaters"), "np", integers.with_wide_arrays),
        (
            private.module("ops.op_math.decompositions.controlled_decompositions"),
            "_mcx_one_worker",
            controls.with_toggle_detection,
        ),
        (template("arithmetic.mod_exp"), "np", integers.with_wide_gcd),
        (template("arithmetic.multiplier"), "np", integers.with_wide_gcd),
        (template("arithmetic.out_poly"), "math", integers.with_exact_comparisons),
        (template("select"), "_select_decomp_unary_not_partial", lookups.corrected_unary_select),
    ]
