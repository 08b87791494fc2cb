"""Sorts a program's gates by what they cost in T gates, so that no total leaves one out unsaid."""

import math
from collections.abc import Iterator
from enum import Enum, auto
from typing import NamedTuple

from peval.analysis.wording import factor, size_of
from peval.core.values import Known
from peval.counting.gates import Count, CountBounds, Counts, GateCounter, gate_name, under_tag
from peval.ir.gate_table import meaning_of
from peval.ir.nodes import Allocate, Body, Gate, Kind, Measure, Module
from peval.ir.walk import census

_OTHER_CLIFFORDS = frozenset(
    {"Barrier", "BasisEmbedding", "BasisState", "ECR", "Permute", "Snapshot", "WireCut"}
)
"""PennyLane's operators that the gate table lacks, and that take no T gate."""


class _Class(Enum):
    CLIFFORD = auto()
    T = auto()
    TOFFOLI = auto()
    UNCOMPUTED_AND = auto()
    ROTATION = auto()
    OTHER = auto()


class NonClifford(NamedTuple):
    """What a program runs beside Clifford gates and `T`. The dicts have counts by name."""

    toffolis: dict[str, Count]
    """Toffolis between Clifford gates, and ANDs."""
    rotations: dict[str, Count]
    """Rotations about one Pauli word, each of which is one synthesis."""
    others: dict[str, Count]
    """Gates whose cost is not known until they are decomposed."""
    not_gates: tuple[str, ...]
    """Allocations and measurements that are not Clifford operations, in words."""
    measurements: Count
    """Mid-circuit measurements, and the one that uncomputes each AND that is left whole."""

    def unpriced(self) -> list[str]:
        """What is neither a T gate, a Toffoli nor one rotation, such as `3 QFT`."""
        return [*_in_words(self.others), *self.not_gates]

    def hiding_t_gates(self) -> list[str]:
        """All that takes T gates which `t_count` leaves out."""
        return [*_in_words(self.toffolis), *_in_words(self.rotations), *self.unpriced()]


def non_clifford_bounds(module: Module, counts: CountBounds) -> tuple[NonClifford, NonClifford]:
    """The least and the most that a module runs, given its counts."""
    kinds = {kind.id: (gate_name(kind), _class_of(kind)) for kind in census(module).kinds}
    not_gates = tuple(dict.fromkeys(_not_gates(module)))

    def side(counts: Counts) -> NonClifford:
        found: dict[_Class, dict[str, Count]] = {which: {} for which in _Class}
        measurements = 0
        for (identity,), count in under_tag("id", counts).items():
            if isinstance(identity, str):
                measurements += count
            else:
                name, which = kinds[identity]
                found[which][name] = found[which].get(name, 0) + count
        measurements += sum(found[_Class.UNCOMPUTED_AND].values())
        gates = found[_Class.TOFFOLI], found[_Class.ROTATION], found[_Class.OTHER]
        return NonClifford(*gates, not_gates, measurements)

    return side(counts.lower), side(counts.upper)


def _class_of(kind: Kind) -> _Class:
    meaning = meaning_of(kind)
    if meaning is None:
        is_pennylanes = kind.base_class.__module__.startswith("pennylane.")
        is_clifford = is_pennylanes and kind.base in _OTHER_CLIFFORDS and not kind.control_values
        return _Class.CLIFFORD if is_clifford else _Class.OTHER
    if meaning.is_and and kind.adjoint and not kind.control_values:
        return _Class.UNCOMPUTED_AND
    totals = GateCounter().body(Body(kind.name, (), (), [Gate(kind, (), ())])).upper
    if "T" in totals:
        return _Class.T
    if "Toffoli equivalent" in totals:
        return _Class.TOFFOLI
    if meaning.is_fixed:
        return _Class.CLIFFORD if kind.base == "Identity" or meaning.tableau else _Class.OTHER
    if kind.base == "GlobalPhase":  # With one control it is a phase shift of that wire.
        return (_Class.CLIFFORD, _Class.ROTATION, _Class.OTHER)[min(len(meaning.controls), 2)]
    return _Class.OTHER if meaning.controls else _Class.ROTATION


def _not_gates(module: Module) -> Iterator[str]:
    for step in census(module).others:
        if isinstance(step, Allocate) and step.state.startswith("magic"):
            yield "wires allocated in a magic state"
        elif isinstance(step, Measure) and not all(map(_is_right_angle, step.params)):
            yield "measurements at an angle"


def _is_right_angle(angle: object) -> bool:
    return isinstance(angle, Known) and abs(math.remainder(angle.value, math.pi / 2)) < 1e-12


def _in_words(gates: dict[str, Count]) -> list[str]:
    ranked = sorted(gates, key=lambda name: (-size_of(gates[name]), name))
    return [f"{factor(gates[name])} {name}" for name in ranked]
