"""What both versions write alike: gates, measurements and the qubits of allocated wires."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from heapq import heappop, heappush

from peval.backends.catalyst.allocations import preparation
from peval.backends.qasm import scalars
from peval.backends.qasm.gates import Spelling, standard_spelling, within_one_turn
from peval.backends.qasm.register import off_the_device
from peval.backends.qasm.scalars import BOOL, INT, Scalar
from peval.backends.qasm.scope import INDENT, Scope, Tables
from peval.backends.qasm.syntax import REGISTER, Inexpressible, Names, inexpressible, real
from peval.backends.qasm.values import Values
from peval.core.errors import Code, PevalError, Site
from peval.core.limits import Limits
from peval.core.values import Compute, Known, Unknown, Value
from peval.ir.nodes import Allocate, Block, Gate, Instruction, Kind, Measure, Readout, Release, Wire
from peval.ir.walk import blocks, nested, operands

_PREPARING = {("Hadamard", False): "h", ("T", False): "t", ("T", True): "tdg"}


@dataclass
class Text:
    """What all the scopes of one text share."""

    version: int
    limits: Limits
    width: int
    """The device's qubits."""
    defined: Mapping[Kind, Block]
    """For each gate that is not standard, flat code that takes its parameters, on wires from 0."""
    names: Names
    definitions: list[str] = field(default_factory=list)
    spellings: dict[Kind, Spelling] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.tables = Tables(self.names)

    def spelling(self, kind: Kind) -> Spelling:
        if kind not in self.spellings:
            self.spellings[kind] = standard_spelling(kind, self.version) or self._define(kind)
        return self.spellings[kind]

    def _define(self, kind: Kind) -> Spelling:
        block = self.defined[kind]
        writer = _DefinitionWriter(self, block, is_flat=True)
        angles = [self.names.formal("a", i) for i in range(len(block.inputs))]
        for variable, name in zip(block.inputs, angles, strict=True):
            writer.values.define_elements(variable, [Scalar(name, scalars.FLOAT)])
        writer.code(block.code)
        if self.version == 3 and not writer.scope.fits_a_gate:
            raise inexpressible("arithmetic on the angle of a gate", "")
        used = {wire for step in block.code for wire in getattr(step, "wires", ())}
        wires = tuple(i for i in range(kind.wire_count) if i < kind.num_wires or i in used)
        # Version 2 starts a name in lower case, and readers differ on which of those they have.
        wanted = "_".join([kind.name, str(kind.static.get("pauli_word", ""))]).rstrip("_")
        name = self.names.claim(f"pl_{wanted}" if self.version == 2 else wanted)
        qubits = [self.names.formal("w", i) for i in wires]
        self.add_definition(f"gate {application(name, angles, qubits)}", writer.scope.lines)
        return Spelling(name, wires)

    def add_definition(self, header: str, lines: Sequence[str]) -> None:
        self.definitions += [f"{header} {{", *(INDENT + line for line in lines), "}"]


def application(name: str, angles: Sequence[str], qubits: Sequence[str]) -> str:
    brackets = f"({', '.join(angles)})" if angles else ""
    return f"{name}{brackets} {', '.join(qubits)}".rstrip()


class Writer(ABC):
    """Writes the code of one scope. A subclass adds control flow, and says where outcomes go."""

    def __init__(self, text: Text, block: Block, is_flat: bool) -> None:
        self.text = text
        self.scope = Scope(text.names, text.tables, is_flat)
        self.values = Values(self.scope, text.limits, () if is_flat else block.code)
        self.qubits: dict[Wire, str] = {}
        """The wires that have a name, and not an index in the register."""
        self.spare_count = 0
        """How many qubits the allocated wires need."""
        self._free: list[int] = []
        self._held: dict[Wire, tuple[int, bool]] = {}
        """Each allocated wire's spare qubit, and whether that will be 0 when it is released."""
        self._read = {*block.results} | {
            value
            for step in nested(block.code)
            if type(step) is not Gate or not is_flat
            for value in (*operands(step), *(r for inner in blocks(step) for r in inner.results))
            if isinstance(value, Unknown)
        }

    def code(self, code: Sequence[Instruction]) -> None:
        for step in code:
            try:
                self._instruction(step)
            except Inexpressible as error:
                error.site = error.site or getattr(step, "site", None)
                raise

    def _instruction(self, step: Instruction) -> None:
        match step:
            case Gate():
                self._gate(step)
            case Compute():
                self.values.compute(step)
            case Measure():
                self._measure(step)
            case Allocate():
                self._allocate(step)
            case Release():
                self._release(step)
            case Readout():
                pass
            case _:
                self.control_flow(step)

    @abstractmethod
    def control_flow(self, step: Instruction) -> None: ...

    @abstractmethod
    def measure_into(self, outcome: Unknown, qubit: str) -> None: ...

    def statement(self, line: str) -> None:
        """Write one that acts on qubits."""
        self.scope.write(f"{line};")

    def is_read(self, outcome: Value) -> bool:
        return outcome in self._read

    def define_outcome(self, outcome: Unknown, bit: str) -> None:
        self.values.define_elements(outcome, [scalars.cast(Scalar(f"bool({bit})", BOOL), INT)])

    def qubit(self, wire: Wire, site: Site | None = None) -> str:
        if wire in self.qubits:
            return self.qubits[wire]
        return f"{REGISTER}[{self.index(wire, site)}]"

    def index(self, wire: Wire, site: Site | None = None) -> str:
        if isinstance(wire, Unknown):
            return self.values.integer(wire).text
        if wire not in range(self.text.width):
            raise off_the_device(wire, self.text.width, site)
        return str(int(wire))  # type: ignore[call-overload]

    def spare(self, number: int) -> Scalar:
        """The index in the register of a spare qubit."""
        return scalars.constant(self.text.width + number)

    def hold(self, variable: Unknown, number: int) -> None:
        """Have a wire stand for a spare qubit."""
        self.values.define_elements(variable, [self.spare(number)])

    def free_spares(self, count: int) -> list[int]:
        """Spare qubits that are 0, and that nothing holds."""
        while len(self._free) < count:
            heappush(self._free, self.spare_count)
            self.spare_count += 1
        return sorted(self._free)[:count]

    @property
    def held_count(self) -> int:
        return self.spare_count - len(self._free)

    def _gate(self, gate: Gate) -> None:
        name, positions, negates, needs_4_pi = self.text.spelling(gate.kind)
        if name == "gphase" and self.text.version == 2:
            return
        qubits = [self.qubit(gate.wires[position], gate.site) for position in positions]
        if len(set(qubits)) < len(qubits):
            message = f"{gate.kind.name} is applied to one qubit twice: {', '.join(qubits)}."
            raise PevalError(Code.BAD_WIRES, message, "Give it different wires.", gate.site)
        if name == "barrier":
            self.barrier(qubits)
            return
        angles = []
        for value in gate.params:
            if isinstance(value, Known):
                number = -float(value.value) if negates else float(value.value)
                name, number = within_one_turn(name, number) if needs_4_pi else (name, number)
                angles.append(real(number))
            else:
                self.scope.fits_a_gate &= not needs_4_pi
                angle = self.values.angle(value)
                angles.append((scalars.negative(angle) if negates else angle).text)
        for some in ([qubit] for qubit in qubits) if name == "id" else [qubits]:
            self.statement(application(name, angles, some))

    def barrier(self, qubits: Sequence[str]) -> None:
        """On all qubits, if none is given. It takes no condition, and cannot be in a `gate`."""
        self.scope.fits_a_gate = False
        everything = [REGISTER] if self.text.version == 2 else []
        self.scope.write(f"{application('barrier', (), qubits or everything)};")

    def _measure(self, measure: Measure) -> None:
        if measure.postselect is not None:
            fix = "Measure without postselect, and discard the runs with the other outcome."
            raise inexpressible("postselection", fix, measure.site)
        self.scope.fits_a_gate = False
        (outcome,), qubit = measure.outputs, self.qubit(measure.wires[0], measure.site)
        if self.is_read(outcome) or not measure.reset:
            self.measure_into(outcome, qubit)
        if measure.reset:
            self.statement(f"reset {qubit}")

    def _allocate(self, allocate: Allocate) -> None:
        gates = preparation(allocate.state, allocate.site)
        self.free_spares(len(allocate.outputs))
        for variable in allocate.outputs:
            number = heappop(self._free)
            self._held[variable] = number, allocate.restored and not gates
            self.hold(variable, number)
            for gate in gates:
                self.statement(f"{_PREPARING[gate]} {self.qubit(variable)}")

    def _release(self, release: Release) -> None:
        for wire in release.wires:
            number, is_zero = self._held.pop(wire)
            if not is_zero:
                self.scope.fits_a_gate = False
                self.statement(f"reset {self.qubit(wire)}")
            heappush(self._free, number)


class _DefinitionWriter(Writer):
    """For the definition of a gate that is not standard, which holds only gates."""

    def qubit(self, wire: Wire, site: Site | None = None) -> str:
        return self.text.names.formal("w", wire)  # type: ignore[arg-type]

    def control_flow(self, step: Instruction) -> None:
        raise inexpressible("control flow in a gate", "")

    def measure_into(self, outcome: Unknown, qubit: str) -> None:
        raise inexpressible("a measurement in a gate", "")
