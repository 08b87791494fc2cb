"""The Clifford frame: what each Pauli on a wire is, pulled back to the start of the code.

Two rotations are about one axis if their pulled-back Paulis are equal (Zhang and Chen,
arXiv:1903.12456). What stands between them is kept as *obstacles*: Paulis that a rotation must
commute with. Each row has a bit for each obstacle that it anticommutes with, and Clifford gates
update those bits as they do the row. So no question about commuting needs a search.
"""

from collections.abc import Iterable, Sequence
from typing import TypeAlias

from peval.ir.gate_table import GateMeaning

X, Z, Y = 1, 2, 3
LETTERS = {"X": X, "Y": Y, "Z": Z}

Pauli: TypeAlias = tuple[int, int, int]
"""iᵏ Xˣ Zᶻ as `(x, z, k)`, with a bit of `x` and of `z` for each qubit."""
Letters: TypeAlias = Sequence[tuple[int, int]]
"""A product of Paulis at the present point of the code, each as a qubit and a letter."""
CliffordUpdate: TypeAlias = tuple[tuple[int, int, tuple[tuple[int, int], ...], int], ...]
"""For each row that a gate changes: its wire and side, the rows that make it, and a power of i."""

_REACH = 2**15
"""How many obstacles back a gate can still be merged with. It keeps the work linear."""


def clifford_update(meaning: GateMeaning) -> CliffordUpdate | None:
    """How a gate U changes a frame, from U† P U. `None` if it is not a Clifford gate."""
    images = meaning.inverse().tableau
    if images is None:
        return None
    changes = []
    for generator, image in images.items():
        if image != "+" + generator:
            (row,) = _rows(generator)
            power = image.count("Y") + 2 * (image[0] == "-")
            changes.append((*row, _rows(image[1:]), power))
    return tuple(changes)


def _rows(word: str) -> tuple[tuple[int, int], ...]:
    codes = [LETTERS.get(letter, 0) for letter in word]
    return tuple((i, side) for i, code in enumerate(codes) for side in (0, 1) if code >> side & 1)


def multiply(first: Pauli, second: Pauli) -> Pauli:
    x, z, k = first
    return x ^ second[0], z ^ second[1], (k + second[2] + 2 * (z & second[0]).bit_count()) & 3


class Frame:
    """Row `2q` is the X of qubit `q`, and row `2q + 1` its Z."""

    def __init__(self) -> None:
        self.rows: list[Pauli] = []
        self.obstacles = 0
        """How many there have been. Each is known by its number."""
        self._clashes: list[int] = []
        self._removed = 0
        self._forgotten = 0
        """The number of the obstacle that bit 0 stands for."""

    def add_qubit(self) -> int:
        qubit = len(self.rows) // 2
        self.rows += [(1 << qubit, 0, 0), (0, 1 << qubit, 0)]
        self._clashes += [0, 0]
        return qubit

    def apply(self, update: CliffordUpdate, qubits: Sequence[int]) -> None:
        rows, clashes = self.rows, self._clashes
        changed = []
        for position, side, factors, power in update:
            x = z = bits = 0
            for source, its_side in factors:
                row = 2 * qubits[source] + its_side
                other_x, other_z, other_power = rows[row]
                power += other_power + 2 * (z & other_x).bit_count()
                x, z, bits = x ^ other_x, z ^ other_z, bits ^ clashes[row] if bits else clashes[row]
            changed.append((2 * qubits[position] + side, (x, z, power & 3), bits))
        for row, pauli, bits in changed:
            rows[row], clashes[row] = pauli, bits

    def rotate(self, axis: Letters, quarters: int) -> None:
        """Apply a rotation by a multiple of π/2."""
        factor: Pauli = (0, 0, quarters & 2)
        bits = 0
        if quarters & 1:
            factor, bits = multiply(self.pull(axis), (0, 0, -quarters)), self._clashes_of(axis)
        for qubit, letter in axis:
            for row in _anticommuting(qubit, letter):
                self.rows[row] = multiply(self.rows[row], factor)
                self._clashes[row] ^= bits

    def pull(self, letters: Letters) -> Pauli:
        rows = self.rows
        found = None
        for qubit, letter in letters:
            if letter == Y:
                pauli = multiply(multiply(rows[2 * qubit], rows[2 * qubit + 1]), (0, 0, 1))
            else:
                pauli = rows[2 * qubit + letter - 1]
            found = multiply(found, pauli) if found else pauli
        assert found is not None
        return found

    def obstruct(self, letters: Letters) -> None:
        if self.obstacles - self._forgotten == 2 * _REACH:
            self._clashes = [bits >> _REACH for bits in self._clashes]
            self._removed >>= _REACH
            self._forgotten += _REACH
        bit = 1 << (self.obstacles - self._forgotten)
        self.obstacles += 1
        for qubit, letter in letters:
            if letter & Z:
                self._clashes[2 * qubit] ^= bit
            if letter & X:
                self._clashes[2 * qubit + 1] ^= bit

    def remove(self, numbers: range) -> None:
        if numbers.start >= self._forgotten:
            self._removed |= ((1 << len(numbers)) - 1) << (numbers.start - self._forgotten)

    def is_clear(self, words: Iterable[Letters], since: int) -> bool:
        """Whether the words commute with every obstacle from number `since` on."""
        shift = since - self._forgotten
        if shift < 0:
            return False
        for letters in words:
            clashes = self._clashes_of(letters) >> shift
            if clashes and clashes & ~(self._removed >> shift):
                return False
        return True

    def clashing(self, letters: Letters) -> tuple[int, int]:
        """A bit for each obstacle that a Pauli anticommutes with, and the number of the first."""
        return self._clashes_of(letters), self._forgotten

    def _clashes_of(self, letters: Letters) -> int:
        bits = 0
        for qubit, letter in letters:
            for row in range(2 * qubit + (letter == Z), 2 * qubit + 1 + (letter != X)):
                bits = bits ^ self._clashes[row] if bits else self._clashes[row]
        return bits


def _anticommuting(qubit: int, letter: int) -> list[int]:
    return [2 * qubit + side for side in (0, 1) if letter & (Z, X)[side]]
