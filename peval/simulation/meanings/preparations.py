"""The meanings of state preparations, which are defined only on the zero state."""

from collections.abc import Hashable, Iterable, Sequence
from functools import partial, reduce
from typing import Any

import numpy as np

from peval.simulation.meanings.lookups import integer
from peval.simulation.meanings.steps import (
    Definition,
    Matrix,
    NotSimulated,
    Reflect,
    Step,
    X,
    global_phase,
    work_wires,
    zero,
)

_WIDEST_STATE = 22
_NEARLY_NORMALISED = 1e-3


def from_zero(op: Any, wires: Iterable[Hashable]) -> Step:
    """The promise that these wires and the operator's work wires start at zero."""
    text = f"the wires of {op.name} do not start at zero"
    return zero(dict.fromkeys([*wires, *work_wires(op)]), text)


def _prepared(op: Any, wires: Sequence[Hashable], amplitudes: Any) -> list[Step]:
    dense = amplitudes.toarray() if hasattr(amplitudes, "toarray") else amplitudes
    state = np.array(dense, complex).reshape(-1)
    norm = float(np.linalg.norm(state))
    if not abs(norm - 1) < _NEARLY_NORMALISED:
        raise NotSimulated(f"the state of {op.name} has the norm {norm:.3g}")
    # Adding the zero state, and not subtracting it, keeps the mirror's digits when they are close.
    angle = np.angle(state[0])
    mirror = state * np.exp(-1j * angle) / norm
    mirror[0] += 1
    turn = Matrix(global_phase(angle + np.pi).matrix, (), slack=abs(norm - 1))
    return [from_zero(op, wires), Reflect(mirror / np.linalg.norm(mirror), tuple(wires)), turn]


def _zeros(op: Any, wires: Sequence[Hashable]) -> Any:
    if len(wires) > _WIDEST_STATE:
        raise NotSimulated(f"{op.name} prepares a state of more than {_WIDEST_STATE} wires")
    return np.zeros(2 ** len(wires), complex)


def _own_wires(op: Any) -> list[Hashable]:
    work = set(work_wires(op))
    return [wire for wire in op.wires if wire not in work]


def _basis_state(op: Any) -> list[Step]:
    bits = zip(op.wires, np.asarray(op.data[0]).tolist(), strict=True)
    return [from_zero(op, op.wires), *(Matrix(X, (wire,)) for wire, bit in bits if bit)]


def _given_state(op: Any) -> list[Step]:
    return _prepared(op, op.wires, op.data[0])


def _sparse_state(op: Any) -> list[Step]:
    wires = _own_wires(op)
    state = _zeros(op, wires)
    state[list(op.hyperparameters["indices"])] = op.data[0]
    return _prepared(op, wires, state)


def _superposition(op: Any) -> list[Step]:
    wires = op.hyperparameters["target_wires"]
    state = _zeros(op, wires)
    state[list(map(integer, op.hyperparameters["bases"]))] = op.data[0]
    return _prepared(op, wires, state)


def _matrix_product_state(op: Any) -> list[Step]:
    wires = op.hyperparameters["input_wires"]
    state = _zeros(op, wires)
    state[:] = reduce(partial(np.tensordot, axes=1), map(np.asarray, op.data)).reshape(-1)
    return _prepared(op, wires, state / np.linalg.norm(state))


def _cosine_window(op: Any) -> list[Step]:
    size = len(_zeros(op, op.wires))
    return _prepared(op, op.wires, np.sqrt(2 / size) * np.sin(np.pi * np.arange(size) / size))


MEANINGS: dict[str, Definition] = {
    "BasisState": _basis_state,
    "CosineWindow": _cosine_window,
    "MottonenStatePreparation": _given_state,
    "MPSPrep": _matrix_product_state,
    "MultiplexerStatePreparation": _given_state,
    "PartialUnaryStatePreparation": _sparse_state,
    "StatePrep": _given_state,
    "SumOfSlatersPrep": _sparse_state,
    "Superposition": _superposition,
}

BY_DECOMPOSITION = frozenset({"ArbitraryStatePreparation", "QROMStatePreparation"})
"""These start from zero too, and only their `decomposition()` says which state they make."""
