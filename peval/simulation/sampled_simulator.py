"""Simulating steps on any number of wires, for many sampled inputs at once.

A wire that is 0 or 1 in every sample is one integer, with a bit for each sample, so a reversible
gate costs a few bitwise operations. Any other wire is in a small cluster, which it leaves as soon
as it is not entangled. Each sample keeps its amplitude, and all get the same measurement outcomes,
as the terms of one superposition do.
"""

from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from functools import lru_cache, reduce
from typing import Any

import numpy as np
import pennylane as qml

from peval.core.values import Array
from peval.simulation.base_simulator import LEAST_WORK, Stepper, Work, with_outcomes
from peval.simulation.entangled_clusters import NEGLIGIBLE, Cluster, squared
from peval.simulation.meanings import apply_steps, meaning
from peval.simulation.meanings.steps import (
    MEASUREMENTS,
    PAULIS,
    SWAP,
    Controls,
    Matrix,
    NotSimulated,
    Phase,
    Promise,
    Reflect,
    Register,
    Update,
    X,
)

_MOST_AMPLITUDES = 2**20
_MOST_LOST = 1e-7
_WIDEST_LOOK_UP = 4
_BIT_WORK = 2**11
"""What a gate on classical wires costs."""
_ENTANGLED = "it is too wide for a state vector, and too entangled for sampled basis states"


class Samples(Stepper):
    """A batch of `count` input states, simulated together as bits and small clusters."""

    def __init__(self, count: int, random: np.random.Generator, work: Work | None = None) -> None:
        """Each wire is zero until it is set."""
        super().__init__(work)
        self.count = count
        self.random = random
        self.amplitudes = np.ones(count, complex)
        self.lost = 0.0
        self.breakers = 0
        """A bit for each sample that broke a promise."""
        self.choose: Callable[[], int] = lambda: int(random.integers(2))
        """Gives the outcome that the next measurement has, if it can."""
        self._all = (1 << count) - 1
        self._bits: dict[Hashable, int] = {}
        self._clusters: dict[Hashable, Cluster] = {}
        self._allocated: dict[Hashable, int | None] = {}
        self._outcomes: dict[Any, int] = {}

    def taken(self, positions: Sequence[int] | None = None) -> "Samples":
        """A new simulation from a copy of the states at these positions, or of all."""
        chosen = np.arange(self.count) if positions is None else np.asarray(positions)
        copy = Samples(len(chosen), self.random, self.work)
        copy.amplitudes = self.amplitudes[chosen]
        copy._bits = dict(self._bits)
        if positions is not None:
            copy._bits = {w: pack(self.unpack(bits)[chosen]) for w, bits in self._bits.items()}
        for cluster in dict.fromkeys(self._clusters.values()):
            copy.place(Cluster(list(cluster.wires), cluster.tensor[..., chosen]))
        return copy

    def unpack(self, bits: int) -> Array:
        packed = np.frombuffer(bits.to_bytes(-(-self.count // 8), "little"), np.uint8)
        return np.unpackbits(packed, count=self.count, bitorder="little").view(bool)

    def place(self, cluster: Cluster) -> None:
        for wire in cluster.wires:
            self._bits.pop(wire, None)
            self._clusters[wire] = cluster

    def add(self, cluster: Cluster) -> None:
        """Give some wires a state."""
        self.place(cluster)
        self._separate(list(cluster.wires))

    def cluster_of(self, wire: Hashable) -> Cluster:
        found = self._clusters.get(wire)
        return found or Cluster.of_bits(wire, self.unpack(self._bits.get(wire, 0)))

    def set_bits(self, wire: Hashable, bits: int) -> None:
        self._bits[wire] = bits

    def scramble(self, wires: Iterable[Hashable]) -> None:
        """Put random bits on those wires that are not classical, and on their partners."""
        for wire in wires:
            for other in self._clusters[wire].wires if wire in self._clusters else ():
                del self._clusters[other]
                self._bits[other] = pack(self.random.integers(2, size=self.count))

    def read(self, register: Register) -> list[int]:
        """A register's value in each sample."""
        self._need_classical(register)
        self.work.spend(LEAST_WORK + self.count * (len(register) + 256) // 4)
        return _transposed([self._bits.get(wire, 0) for wire in reversed(register)], self.count)

    def write(self, register: Register, values: Sequence[int]) -> None:
        self._bits.update(zip(reversed(register), _transposed(values, len(register)), strict=True))

    def active(self, controls: Controls) -> int:
        """A bit for each sample in which the controls on classical wires are on."""
        active, bits, clusters = self._all, self._bits, self._clusters
        for wire, value in controls:
            if wire not in clusters:
                active &= bits.get(wire, 0) if value else ~bits.get(wire, 0)
        return active

    def distance(self, other: "Samples", ignored: Collection[Hashable] = ()) -> float:
        """The largest distance of a sample from the other's.

        After a measurement the phase is free, but it must be the same for every sample.
        """
        self._need_classical(ignored)
        loose = {**self._clusters, **other._clusters}
        for wire in {**self._bits, **other._bits}.keys() - loose.keys() - set(ignored):
            if self._bits.get(wire, 0) != other._bits.get(wire, 0):
                return float(np.sqrt(2))
        found, astray = self.amplitudes.copy(), np.zeros(self.count)
        while loose:
            wires = [next(iter(loose))]
            while True:
                ours = self._joined(wires)
                theirs = other._joined(ours.wires)
                if len(wires := theirs.wires) == len(ours.wires):
                    break
            one, wanted = ours.rows(wires)[:, 0], theirs.rows(wires)[:, 0]
            overlap = (wanted.conj() * one).sum(axis=0)
            astray += squared(found) * squared(one - overlap * wanted).sum(axis=0)
            found *= overlap
            for wire in wires:
                loose.pop(wire, None)
        if not (self.has_phase and other.has_phase):
            found *= np.exp(-1j * np.angle(np.vdot(other.amplitudes, found)))
        gap = float(np.sqrt((squared(found - other.amplitudes) + astray).max()))
        if gap < (lost := self.lost + other.lost) and lost > _MOST_LOST:
            raise NotSimulated("its rounding errors are too large for sampled basis states")
        return gap

    def release_all(self) -> None:
        for wire in list(self._allocated):
            self._allocated[wire] = None
            self._release(wire)

    def _need_classical(self, wires: Iterable[Hashable]) -> None:
        if self._clusters and not self._clusters.keys().isdisjoint(wires):
            raise NotSimulated(_ENTANGLED)

    def _apply(self, step: Matrix | Reflect | Update | Phase) -> None:
        self.work.spend(_BIT_WORK + 16 * len(step.controls))
        active = self.active(step.controls)
        if not active:
            return
        quantum = tuple(control for control in step.controls if control[0] in self._clusters)
        if isinstance(step, Update | Phase):
            self._need_classical(wire for wire, _ in quantum)
            self._look_up(step, self.unpack(active))
        elif isinstance(step, Reflect):
            self._entangle(Reflect(step.vector, step.wires, quantum), active)
        elif quantum or not self._permute(step, active):
            self._entangle(Matrix(step.matrix, step.wires, quantum), active)

    def _look_up(self, step: Update | Phase, active: Array) -> None:
        values, positions = self.read(step.wires), np.flatnonzero(active).tolist()
        if isinstance(step, Phase):
            self.amplitudes[active] *= np.exp([1j * step.angle(values[i]) for i in positions])
            return
        reads = list(map(self.read, step.reads))
        for i in positions:
            values[i] = step.forward(values[i], *(column[i] for column in reads))
        self.write(step.wires, values)

    def _permute(self, step: Matrix, active: int) -> bool:
        """Apply a gate that takes basis states to basis states, if its wires are classical."""
        wires, bits = step.wires, self._bits
        if any(wire in self._clusters for wire in wires):
            return step.matrix is SWAP and active == self._all and self._exchange(*wires)
        if step.matrix is X:
            bits[wires[0]] = bits.get(wires[0], 0) ^ active
            return True
        moves = _moves(step.matrix.tobytes(), len(wires)) if len(wires) <= _WIDEST_LOOK_UP else None
        if moves is None:
            return False
        before = [bits.get(wire, 0) for wire in reversed(wires)]
        for column, row, factor in moves:
            where = active
            for place, old in enumerate(before):
                where &= old if column >> place & 1 else ~old
            for place, wire in enumerate(reversed(wires)):
                if (column ^ row) >> place & 1:
                    bits[wire] = bits.get(wire, 0) ^ where
            if where and factor != 1:
                self.amplitudes[self.unpack(where)] *= factor
        return True

    def _exchange(self, one: Hashable, other: Hashable) -> bool:
        names = {one: other, other: one}
        bits = {names[w]: self._bits.pop(w, 0) for w in names if w not in self._clusters}
        for cluster in dict.fromkeys([self._clusters.pop(w) for w in names if w in self._clusters]):
            self.place(Cluster([names.get(wire, wire) for wire in cluster.wires], cluster.tensor))
        self._bits.update(bits)
        return True

    def _entangle(self, step: Matrix | Reflect, active: int) -> None:
        wires = [*step.wires, *(wire for wire, _ in step.controls)]
        cluster = self._joined(wires)
        self.work.spend(LEAST_WORK + 4 * cluster.tensor.size * len(wires))
        before = None if active == self._all else cluster.tensor.copy()
        apply_steps.apply(cluster.tensor, cluster.axes, step)
        if before is not None:
            cluster.tensor = np.where(self.unpack(active), cluster.tensor, before)
        # A gate on one wire cannot change what that wire is entangled with.
        if len(wires) > 1 or len(cluster.wires) == 1:
            self._separate(wires)

    def _joined(self, wires: Sequence[Hashable]) -> Cluster:
        parts = list(dict.fromkeys(map(self.cluster_of, wires)))
        if self.count << sum(len(part.wires) for part in parts) > _MOST_AMPLITUDES:
            raise NotSimulated(_ENTANGLED)
        cluster = reduce(Cluster.times, parts)
        self.place(cluster)
        return cluster

    def _separate(self, wires: Sequence[Hashable]) -> None:
        for wire in wires:
            cluster = self._clusters.get(wire)
            if cluster and len(cluster.wires) == 1:
                self._settle(cluster)
            elif cluster and (parts := cluster.without(wire)):
                self.lost += parts[2]
                for part in parts[:2]:
                    self.place(part)
                    if len(part.wires) == 1:
                        self._settle(part)

    def _settle(self, cluster: Cluster) -> None:
        """Make a lone wire classical, if it is."""
        sizes = np.abs(cluster.tensor)
        if (lost := sizes.min(axis=0).max()) < NEGLIGIBLE:
            bits = sizes[1] > sizes[0]
            self.amplitudes *= np.where(bits, cluster.tensor[1], cluster.tensor[0])
            self.lost += lost
            del self._clusters[cluster.wires[0]]
            self._bits[cluster.wires[0]] = pack(bits)

    def _breach(self, promise: Promise) -> float:
        self.work.spend(16 * len(promise.wires))
        self._need_classical(wire for wire, _ in promise.controls)
        active, norm = self.active(promise.controls), 0.0
        if promise.bound > 1:
            values = self.read(promise.wires)
            breakers = pack(np.array([value >= promise.bound for value in values]))
        else:
            breakers = reduce(int.__or__, (self._bits.get(wire, 0) for wire in promise.wires), 0)
            for wire in filter(self._clusters.__contains__, promise.wires):
                norms = np.sqrt(squared(self._clusters[wire].rows([wire])[1]).sum(axis=0))
                norm = max(norm, float((norms * self.unpack(active)).max()))
                self.breakers |= pack(norms > NEGLIGIBLE) & active
        self.breakers |= breakers & active
        return 1.0 if breakers & active else norm

    def _dynamic(self, op: Any) -> None:
        if isinstance(op, MEASUREMENTS):
            word = dict(zip(op.wires, getattr(op, "pauli_word", "Z"), strict=True))
            bit = self._outcomes[op] = self._measure(word, op.postselect)
            if bit and getattr(op, "reset", False):
                self._apply(Matrix(X, tuple(op.wires)))
        elif isinstance(op, qml.allocation.Allocate):
            for wire in op.wires:
                self._allocate(wire, str(op.state), op.restored)
        elif isinstance(op, qml.allocation.Deallocate):
            for wire in op.wires:
                self._release(wire)
        elif not isinstance(op, qml.ops.Conditional):
            self.apply_all(with_outcomes(op, self._outcomes))
        elif op.meas_val.concretize(self._outcomes):
            self.apply_all(meaning(op.base))

    def _measure(self, word: dict[Hashable, str], postselect: int | None = None) -> int:
        cluster = self._joined(list(word))
        self.work.spend(2 * LEAST_WORK + 4 * cluster.tensor.size * len(cluster.wires))
        turned = cluster.tensor.copy()
        for wire, letter in word.items():
            apply_steps.apply(turned, cluster.axes, Matrix(PAULIS[letter], (wire,)))
        first = self.choose()
        for bit in (first, 1 - first) if postselect is None else (postselect,):
            rows = (cluster.tensor + (-1) ** bit * turned).reshape(-1, self.count) / 2
            norms = np.sqrt(squared(rows).sum(axis=0))
            if (probability := squared(self.amplitudes * norms).mean()) > NEGLIGIBLE:
                break
        else:
            raise NotSimulated("a measurement has no possible outcome")
        self.has_phase = False
        self.amplitudes *= norms / np.sqrt(probability)
        # A sample that cannot give this outcome is left with no amplitude, and any state.
        is_gone = norms < NEGLIGIBLE
        rows[:, is_gone] = np.eye(len(rows), 1)
        cluster.tensor = (rows / np.where(is_gone, 1, norms)).reshape(turned.shape)
        self._separate(list(cluster.wires))
        return bit

    def _allocate(self, wire: Hashable, state: str, is_restored: bool) -> None:
        if state not in ("zero", "any"):
            raise NotSimulated(f"it allocates a wire in the state {state}")
        # What is thrown away may not tell the samples apart, so it must start the same in all.
        size = self.count if is_restored else 1
        bits = self.random.integers(2 if state == "any" else 1, size=size)
        self._bits[wire] = pack(np.broadcast_to(bits, self.count))
        self._allocated[wire] = self._bits[wire] if is_restored else None

    def _release(self, wire: Hashable) -> None:
        """Drop a wire. A sample in which it is not restored as promised loses its amplitude."""
        start = self._allocated.pop(wire)
        if start is None:
            self._measure({wire: "Z"})
        elif wire in self._clusters:
            cluster, bits = self._clusters[wire], self.unpack(start)
            rows = cluster.rows([wire])
            kept = np.where(bits, rows[1], rows[0])
            norms = np.sqrt(squared(kept).sum(axis=0))
            kept = np.where(norms > NEGLIGIBLE, kept, np.eye(len(kept), 1) * 2 * NEGLIGIBLE)
            kept /= np.sqrt(squared(kept).sum(axis=0))
            del self._clusters[wire]
            others = [other for other in cluster.wires if other != wire]
            self.amplitudes *= norms if others else norms * kept[0]
            self.place(Cluster.of_rows(others, kept))
            self._separate(others)
        else:
            self.amplitudes[self.unpack(self._bits[wire] ^ start)] = 0
        self._bits.pop(wire, None)


def pack(bits: Array) -> int:
    """One integer whose bit i is `bits[i]`."""
    return int.from_bytes(np.packbits(bits.astype(bool), bitorder="little").tobytes(), "little")


def _transposed(rows: Sequence[int], width: int) -> list[int]:
    """Bit i of result j is bit j of row i."""
    size = -(-width // 8)
    packed = np.frombuffer(b"".join([row.to_bytes(size, "little") for row in rows]), np.uint8)
    bits = np.unpackbits(packed.reshape(len(rows), size), axis=1, count=width, bitorder="little")
    columns = np.packbits(np.ascontiguousarray(bits.T), axis=1, bitorder="little")
    return [int.from_bytes(column.tobytes(), "little") for column in columns]


@lru_cache(1024)
def _moves(entries: bytes, width: int) -> list[tuple[int, int, complex]] | None:
    """The column, row and entry of each basis state that a matrix changes, if none is split."""
    matrix = np.frombuffer(entries, complex).reshape(2**width, 2**width)
    columns, rows = np.nonzero(~(np.abs(matrix.T) < 1e-15))
    if columns.tolist() != list(range(2**width)):
        return None
    moves = zip(columns.tolist(), rows.tolist(), matrix[rows, columns].tolist(), strict=True)
    return [(column, row, entry) for column, row, entry in moves if (row, entry) != (column, 1)]
