"""The lattice of qubits: each is known to be 0, known to be 1, or unknown."""

from __future__ import annotations

from collections.abc import Set as AbstractSet
from dataclasses import dataclass, field

from peval.core.intervals import bounds, size
from peval.core.values import Unknown
from peval.ir.footprints import Footprint, Span
from peval.ir.nodes import Wire
from peval.ir.walk import is_allocated

_MOST_LISTED = 4096
"""An index with more values than this is taken to reach every label."""


@dataclass
class KnownBits:
    """What is known at one point of the code. `None` is unknown."""

    default: int | None = None
    """The bit of each label that is not listed."""
    labels: dict[Wire, int | None] = field(default_factory=dict)
    allocated: dict[Wire, int] = field(default_factory=dict)

    def __bool__(self) -> bool:
        return bool(self.default is not None or self.labels or self.allocated)

    def copy(self) -> KnownBits:
        return KnownBits(self.default, dict(self.labels), dict(self.allocated))

    def become(self, other: KnownBits) -> None:
        self.default, self.labels, self.allocated = other.default, other.labels, other.allocated

    def get(self, wire: Wire) -> int | None:
        """The bit of a wire. One that is chosen at run time has it if all that it may be do."""
        if not isinstance(wire, Unknown):
            return self.labels.get(wire, self.default)
        if is_allocated(wire):
            return self.allocated.get(wire)
        bits = self._bits_among(wire)
        return next(iter(bits)) if len(bits) == 1 else None

    def set(self, wire: Wire | Span, bit: int | None) -> None:
        """Note what a wire has become. If it is chosen at run time, all that it may be are lost."""
        if not isinstance(wire, Unknown | Span):
            self.labels[wire] = bit
            if bit == self.default:
                del self.labels[wire]
        elif is_allocated(wire):
            self.allocated.pop(wire, None)
            self.allocated.update({} if bit is None else {wire: bit})
        elif self.default is not None or self.labels:
            possible = _possible(wire)
            if possible is None:
                self.default, self.labels = None, {}
            for label in possible or ():
                self.set(label, None)
        if wire == Span():
            self.allocated = {}

    def bears_on(self, footprint: Footprint) -> bool:
        """Whether some code may touch a known qubit."""
        return bool(self) and any(
            bool(self._bits_among(wire) - {None} or (wire == Span() and self.allocated))
            if isinstance(wire, Unknown | Span) and not is_allocated(wire)
            else self.get(wire) is not None
            for wire in footprint.wires
        )

    def cross(self, footprint: Footprint) -> None:
        """Forget what some code may change."""
        for wire, is_diagonal in footprint.wires.items():
            if not is_diagonal:
                self.set(wire, None)

    def joined(self, other: KnownBits) -> KnownBits:
        """What is known whichever of the two holds."""
        both = KnownBits(self.default if self.default == other.default else None)
        for wire in (*self.labels, *other.labels):
            both.set(wire, self.get(wire) if self.get(wire) == other.get(wire) else None)
        both.allocated = dict(self.allocated.items() & other.allocated.items())
        return both

    def _bits_among(self, wire: Unknown | Span) -> AbstractSet[int | None]:
        if self.default is None and not self.labels:
            return {None}
        possible = _possible(wire)
        if possible is None:
            return {self.default, *self.labels.values()}
        return {self.labels.get(label, self.default) for label in possible}


def _possible(wire: Unknown | Span) -> range | None:
    possible = wire.indices if isinstance(wire, Span) else bounds(wire)
    return possible if possible is not None and size(possible) <= _MOST_LISTED else None
