"""Corrections to the operators that exponentiate a Hamiltonian."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import pennylane as qml
import scipy.linalg

from peval.core.errors import Code, PevalError
from peval.corrections.stock_rule import Stock, apply_all
from peval.corrections.synthesis_checks import TOLERANCE, is_run_time, product, to_numpy


def exponential(op: Any, stock: Stock) -> None:
    """For `Exp` and `Evolution`.

    PennyLane finds the Pauli word with `simplify`, which drops a small weight, and then takes the
    weight only out of an `SProd`. Otherwise it looks for a gate whose generator is nearly the same.
    """
    terms = op.base.pauli_rep
    if terms is not None:
        terms = {word: weight for word, weight in terms.items() if not _is_zero(weight)}
    if terms is not None and len(terms) <= 1:
        for word, weight in terms.items():
            _rotate(word, _real(2j * op.coeff * weight), op.wires)
    elif stock.is_method and op.has_decomposition:
        _by_generator(op, stock)
    else:
        message = f"No rule takes {op.name} apart: its exponent is not one Pauli word."
        raise PevalError(Code.NO_ROUTE, message, "Use qml.TrotterProduct or qml.QubitUnitary.")


def _is_zero(weight: Any) -> bool:
    return isinstance(weight, int | float | complex | np.number) and weight == 0


def _real(angle: Any) -> Any:
    if type(angle) is complex and not angle.imag:
        return angle.real
    if not is_run_time(angle) and (np.abs(to_numpy(angle).imag) > TOLERANCE).any():
        raise ValueError("it is not unitary, as its exponent has a real part.")
    return qml.math.real(angle)


def _rotate(word: Mapping[Hashable, str], angle: Any, wires: Any) -> None:
    if word:
        qml.PauliRot(angle, "".join(word.values()), list(word))
    elif len(wires):
        qml.PauliRot(angle, "I" * len(wires), wires)
    else:
        qml.GlobalPhase(angle / 2)


def _by_generator(op: Any, stock: Stock) -> None:
    """Hold the generator of the gate that PennyLane finds against the exponent."""
    gates, wires = stock.gates(op), list(op.wires)
    with qml.QueuingManager.stop_recording():
        generator = op.base.matrix(wires)
        if is_run_time(generator):
            raise ValueError("its exponent is not one Pauli word, and is not known.")
        if is_run_time(op.coeff) or qml.math.requires_grad(op.coeff):
            # One time stands for all: the gate's angle is a multiple of it.
            coefficient, sample = -1j, stock.gates(qml.ops.Evolution(op.base, 1.0))
        else:
            coefficient, sample = op.coeff, gates
        matrix = scipy.linalg.expm(to_numpy(coefficient) * to_numpy(generator))
        is_right = sample is not None and np.abs(product(sample, wires) - matrix).max() < TOLERANCE
    if gates is not None and is_right:
        apply_all(gates)
    elif sample is gates:
        qml.QubitUnitary(matrix, wires)
    else:
        raise ValueError("no gate has its exponent as a generator.")


def time_evolution(op: Any, stock: Stock) -> None:
    """PennyLane drops the identity term of `ApproxTimeEvolution`, which shows under control."""
    stock.apply(op)
    constant = op.hyperparameters["hamiltonian"].pauli_rep.get(qml.pauli.PauliWord({}), 0)
    if not _is_zero(constant):
        qml.GlobalPhase(_real(op.data[-1] * constant))
