"""A program that has been parsed and checked, with what it takes and gives."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from openqasm3 import ast

from peval.core.errors import Site
from peval.introspection.source_lines import standing_for
from peval.qasm_reader.classical.data import Opaque
from peval.qasm_reader.classical.values import Kind, Type, Value, variable, zero
from peval.qasm_reader.errors import NeedsValue, too_large
from peval.qasm_reader.interpreter.state import Findings
from peval.qasm_reader.interpreter.statements import Interpreter
from peval.qasm_reader.limits import MOST_BITS
from peval.qasm_reader.machines.checking import Checking
from peval.qasm_reader.machines.machine import Machine
from peval.qasm_reader.text.resolving import resolve
from peval.qasm_reader.text.sources import Source


@dataclass(eq=False)
class Circuit:
    """Durations are neither inputs nor outputs, since nothing that is kept can depend on them."""

    source: Source
    width: int
    inputs: dict[str, Type] = field(default_factory=dict)
    sites: dict[str, Site] = field(default_factory=dict)
    """Where each global variable is declared."""
    outputs: dict[str, Type] = field(default_factory=dict)
    findings: Findings = field(default_factory=Findings)
    """For any values of the inputs."""

    @staticmethod
    def of(source: Source) -> "Circuit":
        circuit = Circuit(source, resolve(source))
        circuit._read_declarations()
        circuit.findings = circuit.check({})
        return circuit

    def _read_declarations(self) -> None:
        """Go through the global declarations alone, which no `end` can skip."""
        reader = Interpreter(Checking(), self.source.version, 0, Findings())
        registers, total = {}, 0
        for node in self.source.statements:
            with standing_for(node.site):
                if isinstance(node, ast.QubitDeclaration | ast.ConstantDeclaration):
                    reader.declare(node)
                elif isinstance(node, ast.AliasStatement):
                    with suppress(NeedsValue):  # It is only here for a `sizeof` in a constant.
                        reader.declare(node)
                elif isinstance(node, ast.ClassicalDeclaration | ast.IODeclaration):
                    name, of = node.identifier.name, reader.type_of(node.type)
                    total += (of.width or 0) if of.kind is Kind.BITS else 0
                    if total > MOST_BITS:
                        raise too_large(f"The program's registers have over {MOST_BITS:,} bits.")
                    reader.globals[name], self.sites[name] = variable(_unknown(of)), node.site
                    if type(node) is ast.ClassicalDeclaration:
                        registers[name] = of
                    elif of.kind is not Kind.DURATION:
                        self._note(node, name, of)
        self.width += reader.declared_qubits
        bits = {name: of for name, of in registers.items() if of.kind in (Kind.BIT, Kind.BITS)}
        self.outputs = self.outputs or bits

    def _note(self, node: Any, name: str, of: Type) -> None:
        if node.io_identifier.name == "input":
            self.inputs[name] = of
        else:
            self.outputs[name] = of

    def check(self, known: Mapping[str, Value]) -> Findings:
        """Look for mistakes that show once these inputs are known."""
        machine, findings = Checking(), Findings()
        inputs = {name: known.get(name) or _unknown(of) for name, of in self.inputs.items()}
        try:
            self.run(machine, inputs, findings)
        except NeedsValue:
            if not inputs.keys() - known.keys():
                raise
        else:
            findings.is_complete = machine.is_complete
        findings.is_open = False
        return findings

    def run(
        self, machine: Machine, inputs: Mapping[str, Value], findings: Findings
    ) -> dict[str, Value]:
        interpreter = Interpreter(machine, self.source.version, self.width, findings)
        return interpreter.run(self.source.statements, inputs, self.outputs)


def _unknown(of: Type) -> Value:
    if of.kind is Kind.DURATION:
        return zero(of)
    return Value(
        of, (Opaque.UNKNOWN,) * (of.width or 0) if of.kind is Kind.BITS else Opaque.UNKNOWN
    )
