"""The meanings of exponentials of operators, and of the product formulas for them."""

import itertools
from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import pennylane as qml
from scipy.linalg import expm

from peval.simulation.meanings.steps import (
    PAULIS,
    Definition,
    H,
    Matrix,
    NotSimulated,
    Step,
    X,
    Z,
    global_phase,
    inverse,
    joined,
    repeated,
)

_WIDEST_EXPONENTIAL = 10
_TO_Z = {"X": H, "Y": H @ np.diag([1, -1j])}

Word = Mapping[Hashable, str]


def pauli_exponential(word: Word, exponent: Any) -> list[Step]:
    """exp(exponent × word), on any number of wires."""
    letters = {wire: letter for wire, letter in word.items() if letter != "I"}
    exponent = complex(exponent)
    if not letters:
        return [global_phase(-1j * exponent)]
    *others, last = letters

    def exponential(pauli: Any) -> Matrix:
        return Matrix(np.cosh(exponent) * np.eye(2) + np.sinh(exponent) * pauli, (last,))

    if not others:
        return [exponential(PAULIS[letters[last]])]
    parity: list[Step] = [Matrix(_TO_Z[p], (wire,)) for wire, p in letters.items() if p != "Z"]
    parity += (Matrix(X, (last,), ((wire, True),)) for wire in others)
    return [*parity, exponential(Z), *inverse(parity)]


def _commute(one: Word, other: Word) -> bool:
    return sum(wire in other and other[wire] != letter for wire, letter in one.items()) % 2 == 0


def _exponential(base: Any, coefficient: Any) -> list[Step]:
    terms = base.pauli_rep
    if terms is not None and all(itertools.starmap(_commute, itertools.combinations(terms, 2))):
        return _product(terms, coefficient)
    if len(base.wires) > _WIDEST_EXPONENTIAL:
        raise NotSimulated(f"it has an exponential on more than {_WIDEST_EXPONENTIAL} wires")
    matrix = np.asarray(qml.matrix(base, wire_order=base.wires), complex)
    return [Matrix(expm(complex(coefficient) * matrix), tuple(base.wires))]


def _product(terms: Mapping[Word, Any], coefficient: Any) -> list[Step]:
    factor = complex(coefficient)
    return joined(pauli_exponential(word, factor * complex(c)) for word, c in terms.items())


def _approx_time_evolution(op: Any) -> list[Step]:
    count, terms = op.hyperparameters["n"], op.hyperparameters["hamiltonian"].pauli_rep
    return repeated(_product(terms, -1j * complex(op.data[-1]) / count), count)


def _commuting_evolution(op: Any) -> list[Step]:
    return _product(op.hyperparameters["hamiltonian"].pauli_rep, -1j * complex(op.data[0]))


def _trotter_product(op: Any) -> list[Step]:
    terms, count = op.hyperparameters["base"].operands, op.hyperparameters["n"]

    def formula(order: int, time: complex) -> list[Step]:
        if order <= 2:
            factors = [_exponential(term, 1j * time / order) for term in terms]
            # The manual's product is of matrices, so its last factor acts first.
            return joined([*(factors if order == 2 else ()), *reversed(factors)])
        share = 1 / (4 - 4 ** (1 / (order - 1)))
        outer = repeated(formula(order - 2, share * time), 2)
        return joined([outer, formula(order - 2, (1 - 4 * share) * time), outer])

    return repeated(formula(op.hyperparameters["order"], complex(op.data[-1]) / count), count)


def _pauli_rotation(op: Any) -> list[Step]:
    letters = op.hyperparameters.get("pauli_word") or "Z" * len(op.wires)
    return pauli_exponential(dict(zip(op.wires, letters, strict=True)), -0.5j * complex(op.data[0]))


MEANINGS: dict[str, Definition] = {
    "ApproxTimeEvolution": _approx_time_evolution,
    "CommutingEvolution": _commuting_evolution,
    "Exp": lambda op: _exponential(op.base, op.coeff),
    "MultiRZ": _pauli_rotation,
    "PauliRot": _pauli_rotation,
    "TmpPauliRot": _pauli_rotation,
    "TrotterProduct": _trotter_product,
}
