"""What a construction is given: one operator, on the wires of a circuit."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from peval.arithmetic.circuit import Circuit, Register


@dataclass(frozen=True)
class Use:
    """One operator, with its wires as the circuit's numbers and each of its controls on 1."""

    circuit: Circuit
    base: Any
    power: int
    """At least 1. A negative power is the inverse of the circuit."""
    controls: Register
    times: Register
    numbers: Mapping[Hashable, int]

    def __getitem__(self, name: str) -> Any:
        return self.base.hyperparameters[name]

    def wires(self, labels: Iterable[Hashable]) -> list[int]:
        """PennyLane lists the most significant wire first."""
        return [self.numbers[label] for label in labels][::-1]

    def register(self, name: str) -> list[int]:
        return self.wires(self[name])

    @property
    def modulus(self) -> int:
        return int(self["mod"])
