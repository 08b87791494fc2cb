"""What one run of a program holds: its scopes, and what it has learnt of the program."""

from abc import ABC, abstractmethod
from collections import ChainMap
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from math import prod
from typing import Any, TypeAlias

from peval.qasm_reader.classical.functions import CONSTANTS
from peval.qasm_reader.classical.values import INT, Cell, Register, Value, cells_of
from peval.qasm_reader.machines.machine import Machine
from peval.qasm_reader.quantum.powers import Modifiers
from peval.qasm_reader.quantum.qubits import Qubits, single
from peval.qasm_reader.text.symbols import Definition, Effects, Exit

Entity: TypeAlias = Cell | Register | Qubits

RUNNING = Value(INT, int(Exit.NONE))
_BUILT_IN: dict[str, Entity] = {name: Cell(value) for name, value in CONSTANTS.items()}


@dataclass
class Findings:
    """What a checking run has seen of the program's indices."""

    doubtful: set[tuple[int, ...]] = field(default_factory=set)
    """Where in the text those are that may be negative or out of range."""
    is_open: bool = True
    """Whether the run is still going."""
    is_complete: bool = False
    """Whether it has met every index in all the ways that a real run can."""

    def clears(self, node: Any) -> bool:
        """Whether an index that is in doubt here is right in every real run."""
        place = tuple(vars(node.span).values())
        if self.is_open:
            self.doubtful.add(place)
        return self.is_complete and place not in self.doubtful


def cost_of_copying(held: Entity) -> int:
    """Roughly how many simple statements take as long as a new value for a variable."""
    if isinstance(held, Cell):
        return prod(held.value.type.shape) // 10_000
    return len(held.cells) // 20 if isinstance(held, Register) else 0


class State(ABC):
    """The base of the interpreter."""

    def __init__(self, machine: Machine, version: int, width: int, findings: Findings) -> None:
        self.machine = machine
        self.version = version
        self.width = width
        """The number of qubits in the whole program."""
        self.findings = findings
        self.globals: dict[str, Entity] = {}
        self.names: ChainMap[str, Entity] = ChainMap(self.globals)
        self.exit = Cell(RUNNING)
        """The `Exit` that is under way, which may only be known at run time."""
        self.result: Cell | Register | None = None
        """Where the running subroutine's `return` puts its value."""
        self.modifiers = Modifiers()
        """Those of the gates whose bodies are running."""

    def lookup(self, name: str) -> Entity:
        for scope in self.names.maps:
            if name in scope:
                return scope[name]
        return _BUILT_IN.get(name) or single(int(name[1:]))

    @contextmanager
    def scope(self, names: dict[str, Entity], is_call: bool = False) -> Iterator[None]:
        """Open a scope. That of a call is directly inside the global one."""
        outer = self.names
        self.names = ChainMap(names, self.globals) if is_call else outer.new_child(names)
        try:
            yield
        finally:
            self.names = outer

    def cells_for(self, effects: Effects, extra: Sequence[Cell] = ()) -> list[Cell]:
        """The cells that code with these effects may assign to."""
        cells = list(extra)
        for name, index in effects.writes:
            held = self.lookup(name)
            if isinstance(held, Register) and index is not None:
                cells += held.cells[index : index + 1]
            elif not isinstance(held, Qubits):
                cells += cells_of(held)
        if effects.exits:
            cells.append(self.exit)
        if Exit.RETURN in effects.exits and self.result:
            cells += cells_of(self.result)
        return list(dict.fromkeys(cells))

    @abstractmethod
    def run_block(self, statements: list[Any]) -> None:
        """Run statements in the current scope."""

    @abstractmethod
    def call(self, subroutine: Definition, arguments: list[Any]) -> Value | None:
        """Run a subroutine, and give what it returns."""

    def run_in_scope(self, statements: list[Any]) -> None:
        with self.scope({}):
            self.run_block(statements)
