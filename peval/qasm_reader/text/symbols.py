"""What the check of names learns: the symbols, and what each loop or branch does to them."""

from dataclasses import dataclass, field
from enum import IntEnum, StrEnum
from typing import Any, NamedTuple


class Role(StrEnum):
    """What a name stands for, in the words of an error."""

    CONSTANT = "a constant"
    READ_ONLY = "read-only"
    VARIABLE = "a variable"
    QUBITS = "a qubit or a register of qubits"


@dataclass(eq=False)
class Symbol:
    """One declaration of a variable, a constant, qubits or an alias."""

    name: str
    role: Role
    is_global: bool = False
    position: int = -1
    """How many declarations came before it, or -1 if it is built in."""
    aliased: tuple["Symbol", ...] = ()
    is_integer: bool = False
    indexes: set["Symbol"] = field(default_factory=set)
    """The variables that are assigned to at an index that is computed from this."""


class Exit(IntEnum):
    """Why statements are being skipped."""

    NONE = 0
    CONTINUE = 1
    BREAK = 2
    RETURN = 3
    END = 4


@dataclass(frozen=True)
class Effects:
    """What a statement may do to the scopes around it."""

    writes: tuple[tuple[str, int | None], ...] = ()
    """Names, each with its index if that is a literal."""
    reads: frozenset[str] = frozenset()
    exits: frozenset[Exit] = frozenset()
    is_quantum: bool = False
    measures: bool = False


@dataclass(eq=False)
class Definition:
    """A gate or a subroutine that the program defines."""

    node: Any
    size: int = 0
    """Its statements, once those that it calls are written out."""
    depth: int = 1
    """How many definitions deep its calls go."""
    is_quantum: bool = False
    measures: bool = False
    exits: frozenset[Exit] = frozenset()
    """`END`, if it may end the program."""
    is_recursive: bool = False
    disputed: list[str] = field(default_factory=list)
    """The gates in it whose global phase the specification and Qiskit disagree on."""
    unused: list[int] = field(default_factory=list)
    """The positions of the parameters that a gate's body never reads."""


class Mark(NamedTuple):
    """How far a `Log` had got."""

    writes: int
    reads: int
    exits: int
    quantum: int
    measurements: int
    declarations: int


@dataclass
class Log:
    """Everything that the statements so far have done, in order."""

    writes: list[tuple[Symbol, int | None]] = field(default_factory=list)
    reads: list[Symbol] = field(default_factory=list)
    exits: list[Exit] = field(default_factory=list)
    quantum: int = 0
    measurements: int = 0
    declarations: int = 0

    def mark(self) -> Mark:
        lengths = len(self.writes), len(self.reads), len(self.exits)
        return Mark(*lengths, self.quantum, self.measurements, self.declarations)

    def since(self, mark: Mark) -> Effects:
        """What has been done since the mark, to the symbols that were declared before it."""
        writes: dict[tuple[str, int | None], None] = {}
        pending, seen = self.writes[mark.writes :][::-1], set()
        while pending:
            symbol, index = pending.pop()
            if symbol.position < mark.declarations:
                writes[symbol.name, index] = None
            elif symbol not in seen:
                seen.add(symbol)
                pending += [(target, None) for target in symbol.aliased]
        reads = {s.name for s in self.reads[mark.reads :] if s.position < mark.declarations}
        exits = frozenset(self.exits[mark.exits :])
        is_quantum, measures = self.quantum > mark.quantum, self.measurements > mark.measurements
        return Effects(tuple(writes), frozenset(reads), exits, is_quantum, measures)
