"""The declarations and statements of OpenQASM 3: its inputs, its outputs and the main program."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from peval.backends.qasm import arrays, scalars
from peval.backends.qasm.bodies import wire_uses
from peval.backends.qasm.circuit import Circuit
from peval.backends.qasm.flatten import KEEP_ROLLED, not_flat
from peval.backends.qasm.outputs import BitFinder, is_zero, measured_bits, outcomes_behind
from peval.backends.qasm.scalars import BOOL, FLOAT, GIVE_ARGUMENTS, Scalar
from peval.backends.qasm.statements import BodyWriter, StatementWriter, Subroutine
from peval.backends.qasm.syntax import REGISTER, Inexpressible
from peval.backends.qasm.writer import Text
from peval.core.values import Unknown, Value
from peval.ir.nodes import Body


def write_version_3(circuit: Circuit, text: Text, is_flat: bool) -> tuple[list[str], list[str]]:
    """The declarations and the statements."""
    main = circuit.module.main
    subroutines: dict[Body, Subroutine] = {}
    writer = _MainWriter(circuit, text, is_flat, subroutines)  # Users' names are claimed first.
    uses = wire_uses(main)
    width = text.names.claim("width") if any(use.by_index for use in uses.values()) else ""
    for body, use in uses.items():
        subroutines[body] = BodyWriter(text, body, use, subroutines).define(width)
    writer.code(main.code)
    writer.assign_outputs()
    qubits = text.width + writer.spare_count
    if width:
        text.definitions.insert(0, f"const uint {width} = {qubits};")
    register = [f"qubit[{width or qubits}] {REGISTER};"] if qubits else []
    return [*writer.inputs, *text.tables.declarations, *register, *writer.bits], writer.scope.lines


class _MainWriter(StatementWriter):
    def __init__(
        self, circuit: Circuit, text: Text, is_flat: bool, subroutines: dict[Body, Subroutine]
    ) -> None:
        super().__init__(text, circuit.module.main, is_flat, subroutines)
        self.inputs: list[str] = []
        self.bits: list[str] = []
        """The declarations of the outputs, and in flat code those of the other outcomes too."""
        self._slots: dict[Value | None, list[str]] = defaultdict(list)
        self._computed: list[tuple[str, str, Value]] = []
        """The place and type of each result that is not measured straight into its output."""
        for variable in circuit.module.main.inputs:
            try:
                (self._flat_input if is_flat else self._input)(variable)
            except Inexpressible as error:
                self.values.define(variable, error)
        (self._flat_outputs if is_flat else self._outputs)(circuit)

    def _input(self, variable: Unknown) -> None:
        shape, type_ = variable.aval.shape, scalars.type_of(variable.aval.dtype)
        if not variable.aval.size:
            return
        name = self.text.names.claim(variable.producer.name)  # type: ignore[union-attr]
        declared = f"array[{type_}, {', '.join(map(str, shape))}]" if shape else type_
        self.inputs.append(f"input {declared} {name};")
        self.values.define(variable, arrays.of_variable(self.scope, name, shape, type_))

    def _flat_input(self, variable: Unknown) -> None:
        """Qiskit takes only floats, and each alone."""
        name, shape = variable.producer.name, variable.aval.shape  # type: ignore[union-attr]
        if scalars.type_of(variable.aval.dtype) != FLOAT:
            what = f"the argument {name}, of type {variable.aval.dtype}"
            raise not_flat(what, f"{GIVE_ARGUMENTS} Or: {KEEP_ROLLED}", None)
        elements = [" ".join([name, *map(str, index)]) for index in np.ndindex(shape)]
        names = list(map(self.text.names.claim, elements))
        self.inputs += [f"input {FLOAT} {name};" for name in names]
        self.values.define_elements(variable, [Scalar(name, FLOAT) for name in names])

    def _declare(self, wanted: str, size: int | None, type_: str, prefix: str = "") -> list[str]:
        """Declare an output, and give the place of each of its elements."""
        name = self.text.names.claim(wanted)
        if size is not None:
            type_ = f"bit[{size}]" if type_ == "bit" else f"array[{type_}, {size}]"
        self.bits.append(f"{prefix}{type_} {name};")
        return [name] if size is None else [f"{name}[{i}]" for i in range(size)]

    def _flat_outputs(self, circuit: Circuit) -> None:
        for output, outcomes in measured_bits(circuit):
            for outcome, place in zip(outcomes, self._declare(*output, "bit"), strict=True):
                self._slots[outcome].append(place)

    def _outputs(self, circuit: Circuit) -> None:
        finder = BitFinder(circuit.module.main)
        typed = [(output, values, _type(values, finder)) for output, values in circuit.results()]
        # Without the keyword every variable is an output, and Qiskit does not read the keyword.
        prefix = "output " if any(type_ != "bit" for _, _, type_ in typed) else ""
        for output, values, type_ in typed:
            places = self._declare(*output, type_, prefix)
            for value, outcome, place in zip(values, outcomes_behind(values), places, strict=True):
                if type_ == "bit" and outcome is not None and not self._slots[outcome]:
                    self._slots[outcome].append(place)
                elif type_ != "bit" or not is_zero(value):
                    self._computed.append((place, type_, value))

    def assign_outputs(self) -> None:
        for place, type_, value in self._computed:
            scalar = scalars.cast(self.values.scalar(value), BOOL if type_ == "bit" else type_)
            self.scope.write(f"{place} = {scalar.text};")

    def is_read(self, outcome: Value) -> bool:
        return bool(self._slots[outcome]) or super().is_read(outcome)

    def measure_into(self, outcome: Unknown, qubit: str) -> None:
        places = self._slots[outcome]
        if not places and self.scope.is_flat:
            places.append(self.text.names.numbered("m"))
            self.bits.append(f"bit {places[0]};")
        if not places:
            super().measure_into(outcome, qubit)
        for place in places:
            self.statement(f"{place} = measure {qubit}")
            self.define_outcome(outcome, place)


def _type(values: Sequence[Value], finder: BitFinder) -> str:
    if all(map(finder.is_bit, values)):
        return "bit"
    return scalars.type_of(np.result_type(*(value.aval.dtype for value in values)))
