"""Corrections to PennyLane, where its rules do not do what their operator's manual says.

An operator goes in, and its class's correction comes out, if it has one. peval calls that in place
of each of PennyLane's rules for the class and of its `decomposition()`, also under adjoints and
controls. A fault in a constructor or a helper needs a patch instead: its replacement is in these
modules too, and its entry in `peval.patches.registry`. docs/corrections.md lists both kinds.
"""

from functools import cache
from typing import Any

import pennylane as qml

from peval.corrections import (
    arithmetic,
    basis_changes,
    evolutions,
    layers,
    lookups,
    orbitals,
    power_exponents,
    states,
    unitaries,
)
from peval.corrections.stock_rule import Correction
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
        return power_exponents.power if power_exponents.is_awkward(op) else None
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
