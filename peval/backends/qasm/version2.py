"""The declarations and statements of OpenQASM 2, from a flat circuit.

Its one test is `if (register == number)`. So the outcomes of a condition must be all that some
register holds at that time. Where none does, their qubits are measured into another one too: the
second measurement of a qubit repeats the first.
"""

from collections import defaultdict
from collections.abc import Sequence
from itertools import count

from peval.backends.qasm.circuit import Circuit
from peval.backends.qasm.flatten import not_flat
from peval.backends.qasm.outputs import measured_bits
from peval.backends.qasm.syntax import REGISTER
from peval.backends.qasm.writer import Text, Writer
from peval.core.values import Unknown, Value
from peval.ir.nodes import Branch, Gate, Instruction, Measure

_Register = tuple[str, Sequence[Value | None]]
"""A name, and the outcome that goes into each bit."""


def write_version_2(circuit: Circuit, text: Text) -> tuple[list[str], list[str]]:
    """The declarations and the statements."""
    writer = _Version2Writer(circuit, text)
    writer.code(circuit.module.main.code)
    qubits = text.width + writer.spare_count
    declarations = [f"qreg {REGISTER}[{qubits}];"] if qubits else []
    declarations += [f"creg {name}[{len(bits)}];" for name, bits in writer.registers]
    return declarations, writer.scope.lines


class _Version2Writer(Writer):
    def __init__(self, circuit: Circuit, text: Text) -> None:
        main = circuit.module.main
        super().__init__(text, main, is_flat=True)
        for variable in main.inputs:
            what = f"the run-time argument {variable.producer.name}"  # type: ignore[union-attr]
            self.values.define(variable, not_flat(what, "Give its value, or use version 3.", None))
        self.registers: list[_Register] = []
        self._slots: dict[Value | None, list[tuple[_Register, int]]] = defaultdict(list)
        self._path: dict[Value | None, int] = {}
        """The outcomes that the current statement depends on, and their values."""
        self._clock = count()
        self._measured_at: dict[Value | None, int] = {}
        self._last_tested: dict[frozenset[Value | None], int] = {}
        self._tested_in: dict[frozenset[Value | None], _Register] = {}
        for output, outcomes in measured_bits(circuit):
            self._add_register(text.names.claim(output.name), outcomes)
        self._survey(main.code, frozenset())
        for tested in sorted(self._last_tested, key=len, reverse=True):
            self._tested_in[tested] = self._register_for(tested)

    def _survey(self, code: Sequence[Instruction], tested: frozenset[Value | None]) -> None:
        for step in code:
            if type(step) is Branch:
                for arm in step.arms:
                    self._survey(arm.code, tested | {step.selector})
                continue
            if type(step) is Measure:
                self._measured_at.setdefault(step.outputs[0], next(self._clock))
            is_dropped = type(step) is Gate and self.text.spelling(step.kind).name in (
                "gphase",
                "barrier",
            )
            if tested and not is_dropped:
                self._last_tested[tested] = next(self._clock)

    def _register_for(self, tested: frozenset[Value | None]) -> _Register:
        outcomes = sorted(tested, key=self._measured_at.__getitem__)
        until = self._last_tested[tested]
        for register, _ in self._slots[outcomes[0]]:
            if {bit for bit in register[1] if self._measured_at.get(bit, until) < until} == tested:
                return register
        return self._add_register(self.text.names.numbered("m"), outcomes)

    def _add_register(self, name: str, outcomes: Sequence[Value | None]) -> _Register:
        register = name, outcomes
        self.registers.append(register)
        for position, outcome in enumerate(outcomes):
            self._slots[outcome].append((register, position))
        return register

    def is_read(self, outcome: Value) -> bool:
        return bool(self._slots[outcome]) or super().is_read(outcome)

    def statement(self, line: str) -> None:
        if self._path:
            name, bits = self._tested_in[frozenset(self._path)]
            number = sum(self._path.get(bit, 0) << place for place, bit in enumerate(bits))
            line = f"if ({name} == {number}) {line}"
        super().statement(line)

    def measure_into(self, outcome: Unknown, qubit: str) -> None:
        if not self._slots[outcome]:
            self._add_register(self.text.names.numbered("m"), [outcome])
        for (name, _), position in self._slots[outcome]:
            self.statement(f"measure {qubit} -> {name}[{position}]")

    def control_flow(self, step: Instruction) -> None:
        assert type(step) is Branch
        known = self._path.get(step.selector)
        for value, arm in enumerate(step.arms):
            if known in (None, value):
                self._path[step.selector] = value
                self.code(arm.code)
        if known is None:
            del self._path[step.selector]
