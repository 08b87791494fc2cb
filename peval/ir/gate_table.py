"""The one table of what each gate is, with its global phase.

A gate is some controls on a target, which is a rotation about a Pauli word or else a fixed matrix.
Its inverse, tableau, permutation and diagonal wires follow from that, so they cannot disagree.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property, reduce
from itertools import product
from weakref import WeakKeyDictionary

import numpy as np

from peval.core.values import Array
from peval.ir.nodes import Kind

PAULIS: dict[str, Array] = {
    "I": np.eye(2, dtype=complex),
    "X": np.array([[0, 1], [1, 0]], complex),
    "Y": np.array([[0, -1j], [1j, 0]]),
    "Z": np.array([[1, 0], [0, -1]], complex),
}
_WIDEST_CLIFFORD = 2
"""On more wires no gate of the table is a Clifford, but for the identity."""


@dataclass(frozen=True, eq=False)
class GateMeaning:
    """Where the controls have their values, exp(i θ `phase`) exp(-i θ `axis` / 2), or `unitary`.

    The control wires come first, and the first wire is the most significant bit.
    """

    axis: str = ""
    """A Pauli for each target wire."""
    angle: float | None = None
    """θ, or `None` if θ is `sign` times the gate's one parameter."""
    phase: float = 0.0
    unitary: Array | None = None
    """The target's matrix, if it is not a rotation."""
    controls: tuple[bool, ...] = ()
    sign: int = 1
    t_count: int = 0
    """The T gates in its usual circuit, without any controls beyond those in its name."""
    is_and: bool = False
    """Whether it is only defined where its target is 0 before it, or for its adjoint after it."""

    @property
    def is_fixed(self) -> bool:
        """Whether it has no parameter."""
        return self.angle is not None or self.unitary is not None

    @property
    def num_targets(self) -> int:
        return len(self.axis) if self.unitary is None else len(self.unitary).bit_length() - 1

    @property
    def diagonal(self) -> tuple[bool, ...]:
        """For each wire, whether the gate commutes with Z on it, whatever its parameter."""
        targets = [pauli in "IZ" for pauli in self.axis] or [False] * self.num_targets
        return (*[True] * len(self.controls), *targets)

    def inverse(self) -> GateMeaning:
        if self.unitary is not None:
            return replace(self, unitary=self.unitary.conj().T)
        if self.angle is None:
            return replace(self, sign=-self.sign)
        return replace(self, angle=-self.angle)

    def target_matrix(self, parameter: float = 0.0) -> Array:
        if self.unitary is not None:
            return self.unitary
        angle = self.sign * parameter if self.angle is None else self.angle
        # The eigenvalues on the two sides of the axis. Rounding keeps X, S and their like exact.
        plus, minus = np.exp(1j * angle * (self.phase + np.array([-0.5, 0.5])))
        if self.is_fixed:
            plus, minus = (
                np.round(z) if abs(z - np.round(z)) < 1e-15 else z for z in (plus, minus)
            )
        word = _word_matrix(self.axis)
        one = np.eye(len(word))
        return np.asarray(plus * (one + word) / 2 + minus * (one - word) / 2)

    def matrix(self, parameter: float = 0.0) -> Array:
        target = self.target_matrix(parameter)
        whole = np.eye(len(target) << len(self.controls), dtype=complex)
        start = len(target) * reduce(lambda number, bit: 2 * number + bit, self.controls, 0)
        whole[start : start + len(target), start : start + len(target)] = target
        return whole

    @cached_property
    def permutation(self) -> tuple[int, ...] | None:
        """Where each basis state of the target goes, if that is all that the gate does."""
        if not self.is_fixed or not np.isin(target := self.target_matrix(), (0, 1)).all():
            return None
        return tuple(np.argmax(target.real, axis=0).tolist())

    @cached_property
    def tableau(self) -> dict[str, str] | None:
        """For a Clifford gate U, U P U† for an X and a Z on each wire, as in `{"XI": "+XX"}`."""
        width = len(self.controls) + self.num_targets
        if not self.is_fixed or width > _WIDEST_CLIFFORD:
            return None
        gate, images = self.matrix(), {}
        signed = [(sign, "".join(word)) for sign in "+-" for word in product("IXYZ", repeat=width)]
        for wire, pauli in product(range(width), "XZ"):
            generator = ("I" * wire + pauli).ljust(width, "I")
            image = gate @ _word_matrix(generator) @ gate.conj().T
            for sign, word in signed:
                if np.allclose(image if sign == "+" else -image, _word_matrix(word)):
                    images[generator] = sign + word
        return images if len(images) == 2 * width else None


def _word_matrix(word: str) -> Array:
    return reduce(np.kron, (PAULIS[pauli] for pauli in word), np.ones((1, 1), complex))


def _root(pauli: str, exponent: float, t_count: int = 0) -> GateMeaning:
    """A power of a Pauli gate, which leaves its +1 eigenvector as it is."""
    return GateMeaning(pauli, np.pi * exponent, 0.5, t_count=t_count)


def _controlled(target: GateMeaning, controls: int = 1, t_count: int = 0) -> GateMeaning:
    return replace(target, controls=(True,) * controls, t_count=t_count)


_X, _Y, _Z = (_root(pauli, 1) for pauli in "XYZ")
_HADAMARD = GateMeaning(unitary=(PAULIS["X"] + PAULIS["Z"]) / np.sqrt(2))
_SWAP = GateMeaning(unitary=np.eye(4, dtype=complex)[[0, 2, 1, 3]])
_PHASE_SHIFT = GateMeaning("Z", phase=0.5)

GATES: dict[str, GateMeaning] = {
    "PauliX": _X,
    "PauliY": _Y,
    "PauliZ": _Z,
    "Hadamard": _HADAMARD,
    "S": _root("Z", 1 / 2),
    "T": _root("Z", 1 / 4, t_count=1),
    "SX": _root("X", 1 / 2),
    "SWAP": _SWAP,
    "ISWAP": GateMeaning(unitary=np.diag([1, 1j, 1j, 1])[[0, 2, 1, 3]]),
    "CNOT": _controlled(_X),
    "CY": _controlled(_Y),
    "CZ": _controlled(_Z),
    "CH": _controlled(_HADAMARD, t_count=2),
    "CSWAP": _controlled(_SWAP, t_count=7),
    "CCZ": _controlled(_Z, 2, t_count=7),
    "Toffoli": _controlled(_X, 2, t_count=7),
    **{f"R{pauli}": GateMeaning(pauli) for pauli in "XYZ"},
    **{f"CR{pauli}": _controlled(GateMeaning(pauli)) for pauli in "XYZ"},
    **{f"Ising{pauli * 2}": GateMeaning(pauli * 2) for pauli in "XYZ"},
    "PhaseShift": _PHASE_SHIFT,
    "U1": _PHASE_SHIFT,
    "ControlledPhaseShift": _controlled(_PHASE_SHIFT),
    # `meaning_of` gives the rest their width, Pauli word or control values.
    "Identity": GateMeaning("I", 0.0),
    "GlobalPhase": GateMeaning("I", phase=-0.5),
    "MultiRZ": GateMeaning("Z"),
    "PauliRot": GateMeaning(),
    "MultiControlledX": _controlled(_X),
    "TemporaryAND": replace(_controlled(_X, 2, t_count=4), is_and=True),
}
"""By PennyLane's name, without adjoint or generic control."""

_meanings: WeakKeyDictionary[Kind, GateMeaning | None] = WeakKeyDictionary()


def meaning_of(kind: Kind) -> GateMeaning | None:
    """What a kind of gate is, with its adjoint and controls, or `None` if the table cannot say.

    It cannot for a user's class of the same name, nor for a batch of angles or a complex one.
    """
    if kind not in _meanings:
        _meanings[kind] = _look_up(kind)
    return _meanings[kind]


def _look_up(kind: Kind) -> GateMeaning | None:
    meaning = GATES.get(kind.base)
    if meaning is None or not kind.base_class.__module__.startswith("pennylane."):
        return None
    angles = [dtype for dtype, shape in kind.signature if not shape and dtype.kind != "c"]
    if not len(angles) == len(kind.signature) == (0 if meaning.is_fixed else 1):
        return None
    width = kind.num_wires - len(kind.control_values)
    match kind.base:
        case "Identity" | "GlobalPhase" | "MultiRZ":
            meaning = replace(meaning, axis=meaning.axis * width)
        case "PauliRot":
            meaning = replace(meaning, axis=kind.static["pauli_word"])
        case "MultiControlledX" | "TemporaryAND":
            meaning = replace(
                meaning, controls=tuple(map(bool, kind.static.get("control_values", ())))
            )
    if len(meaning.controls) + meaning.num_targets != width:
        return None
    meaning = replace(meaning, controls=(*kind.control_values, *meaning.controls))
    return meaning.inverse() if kind.adjoint else meaning
