"""A bound on the sum of Pauli words that PennyLane keeps beside a product of operators."""

import math
from collections.abc import Callable
from typing import Any

import pennylane as qml

_MOST_TERMS = 256


def without_long_sums(original: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """For n gates such as SWAP the sum has up to 4ⁿ terms, and a `Multiplier` has that product.

    The sum is optional, so it is left out. Factors that are sums themselves are multiplied out as
    before, as a Hamiltonian needs its terms.
    """

    def pauli_rep(product: Any) -> Any:
        gates = [op for op in product.operands if not isinstance(op, qml.ops.Sum | qml.ops.SProd)]
        terms = math.prod(len(gate.pauli_rep or ()) for gate in gates)
        return original(product) if terms <= _MOST_TERMS else None

    return pauli_rep
