"""Applying gates: their modifiers, broadcasting over registers, and the bodies of definitions.

Modifiers are passed down to the standard gates, so `inv @ ctrl @ g` gives PennyLane's usual ones.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any, TypeGuard

import numpy as np
import pennylane as qml
from openqasm3 import ast

from peval.qasm_reader.classical.casts import as_integer, as_real, cast
from peval.qasm_reader.classical.data import Data, is_known
from peval.qasm_reader.classical.operators import unary
from peval.qasm_reader.classical.values import BIT, FLOAT, INT, INT64, Cell, Kind, Value, bits
from peval.qasm_reader.errors import counted, invalid, needs_value, too_large, unsupported
from peval.qasm_reader.interpreter.places import Places
from peval.qasm_reader.interpreter.state import Entity
from peval.qasm_reader.limits import MOST_MATRIX_QUBITS, MOST_QUBITS
from peval.qasm_reader.machines.checking import Checking
from peval.qasm_reader.machines.stepwise import Stepwise
from peval.qasm_reader.quantum.library import STEPS, Standard
from peval.qasm_reader.quantum.powers import (
    INVERSE,
    Gates,
    Modifiers,
    is_whole,
    whole_if_possible,
)
from peval.qasm_reader.quantum.qubits import Qubits, Stretch, has_repeats, single
from peval.qasm_reader.text.symbols import Definition

_LONGEST_FLAT = 4096
"""The most statements of a broadcast that are written out, where the optimiser does best."""

Gate = Standard | Definition


class GateCalls(Places):
    """Runs the quantum statements."""

    def measure(self, operand: Any) -> Value:
        qubits = self.qubits(operand)
        self.machine.note_work(qubits.size)
        outcomes = [self.machine.measure(wire) for wire in qubits.wires()]
        return Value(BIT, outcomes[0]) if qubits.is_single else bits(outcomes)

    def reset(self, operand: Any) -> None:
        self._broadcast(
            [self.operand(operand)], 1, lambda w: self.machine.measure(w[0], reset=True)
        )

    def call_gate(self, node: Any) -> None:
        gate = node.gate
        expressions = [node.argument] if type(node) is ast.QuantumPhase else node.arguments
        parameters = [_finite(self.value(e), "A gate's parameter") for e in expressions]
        outer, values = self._modifiers(node)
        width = len(gate.node.qubits) if type(gate) is Definition else gate.qubits
        wanted, given = width + len(values), len(node.qubits)
        if given != wanted and (width or given < wanted):  # `gphase` may name the qubits it is on.
            name = node.name.name if width else "gphase"
            message = f"With its modifiers, {name!r} takes {counted(wanted, 'qubit')}"
            raise invalid(f"{message}, and is given {given}.")
        operands = [self.operand(operand) for operand in node.qubits][:wanted]

        def apply(wires: list[Data]) -> None:
            if len(wires) > 1 and has_repeats(wires):
                raise invalid("A gate is given the same qubit twice.")
            modifiers = outer.controlled(wires[: len(values)], values) if values else outer
            self._apply(gate, parameters, wires[len(values) :], modifiers)

        self._broadcast(operands, gate.size if type(gate) is Definition else 1, apply)

    def _modifiers(self, node: Any) -> tuple[Modifiers, list[bool]]:
        """The modifiers in force with a call's powers added, and the values of its controls."""
        modifiers, values = self.modifiers, []
        for modifier in node.modifiers:
            kind, argument = modifier.modifier.name, modifier.argument
            if kind in ("inv", "pow"):
                modifiers = modifiers.around(self._exponent(argument) if argument else INVERSE)
            else:
                count = argument and self.constant(argument, "A number of controls", 1, MOST_QUBITS)
                values += [kind == "ctrl"] * (count or 1)
        return modifiers, values

    def _exponent(self, expression: Any) -> Value:
        value = self.value(expression)
        if value.type.kind in (Kind.FLOAT, Kind.ANGLE, Kind.COMPLEX):
            return whole_if_possible(Value(FLOAT, _finite(value, "An exponent")))
        number = as_integer(value, "An exponent")
        if number.real and is_known(number.data) and number.real() % 1:
            message = "An exponent has a negative power of an integer, which is 0."
            raise invalid(message, "For a fraction, write the base as a float, as in 2.0 ** -1.")
        return replace(cast(number, INT), real=number.real)

    def _broadcast(
        self, operands: Sequence[Qubits | Stretch], cost: int, apply: Callable[[list[Data]], object]
    ) -> None:
        def step(index: Data) -> None:
            position = Value(INT, index)
            apply([o.first if _is_single(o) else o.at(position) for o in operands])

        sizes = {o.size for o in operands if isinstance(o, Qubits) and not o.is_single}
        if len(sizes) > 1:
            listed = " and ".join(map(str, sorted(sizes)))
            raise invalid(f"A gate is given registers of {listed} qubits.", "Give them one size.")
        if stretches := [operand for operand in operands if isinstance(operand, Stretch)]:
            if sizes or len(stretches) > 1 or self.modifiers.is_inverse:
                raise needs_value("The length of a slice")  # To compare it with the others.
            self.machine.count(0, stretches[0].length.data, 1, step, ())
        elif not sizes:
            step(0)
        else:
            steps = range(sizes.pop())[:: -1 if self.modifiers.is_inverse else 1]
            if len(steps) * cost > _LONGEST_FLAT:
                self.machine.count(steps.start, steps.stop, steps.step, step, ())
                return
            self.machine.note_work(len(steps))
            is_repetitive = len(operands) == 1 and isinstance(self.machine, Checking)
            for index in steps[:1] if is_repetitive else steps:
                step(index)

    def _apply(
        self, gate: Gate, parameters: Sequence[Data], wires: Sequence[Data], modifiers: Modifiers
    ) -> None:
        if isinstance(gate, Definition):
            self._composite(gate, parameters, wires, modifiers)
        elif not isinstance(self.machine, Checking):
            powers, ends = modifiers.powers, (len(parameters), len(parameters) + len(wires))

            def settled(data: list[Data]) -> None:
                controls = data[ends[1] : len(data) - len(powers)]
                exponents = zip(powers, data[len(data) - len(powers) :], strict=True)
                known = [p if p.data is d else Value(p.type, d) for p, d in exponents]
                now = Modifiers(tuple(controls), modifiers.values, tuple(known))
                self._standard(gate, data[: ends[0]], data[ends[0] : ends[1]], now)

            data = [*parameters, *wires, *modifiers.controls, *(power.data for power in powers)]
            self.machine.cases(data, settled)

    def _standard(
        self, gate: Standard, parameters: list[Data], wires: list[Data], modifiers: Modifiers
    ) -> None:
        if gate.controls:
            modifiers = modifiers.controlled(wires[: gate.controls], [True] * gate.controls)
            gate, wires = replace(gate, controls=0), wires[gate.controls :]
        if gate.is_inverted:
            modifiers = modifiers.around(INVERSE)
        is_direct = gate.base != "U3" or not modifiers.powers or modifiers.is_inverse
        if isinstance(gate.base, str) and is_direct:
            Gates(self.machine, modifiers).apply(gate.base, parameters, wires)
        else:
            self._composite(gate, parameters, wires, modifiers)

    def _composite(
        self, gate: Gate, parameters: Sequence[Data], wires: Sequence[Data], modifiers: Modifiers
    ) -> None:
        """Apply a gate that is made of others, and so has no power of its own."""
        body = partial(self._body, gate, parameters)
        powers = modifiers.powers
        if not powers or modifiers.is_inverse or _is_one_gate(gate):
            body(wires, modifiers)
        elif len(powers) == 1 and is_whole(powers[0]):
            (power,) = powers
            if is_known(power.data) and abs(power.data) > INT64[1]:
                raise too_large("A defined gate's power has more than 64 bits.")
            if power.span[1] > 0:
                forwards = replace(modifiers, powers=())
                self.machine.count(0, power.data, 1, lambda _: body(wires, forwards), ())
            if power.span[0] < 0:
                backwards, times = replace(modifiers, powers=(INVERSE,)), unary("-", power).data
                self.machine.count(0, times, 1, lambda _: body(wires, backwards), ())
        elif len(wires) > MOST_MATRIX_QUBITS:
            message = f"A gate on more than {MOST_MATRIX_QUBITS} qubits has a fractional power."
            raise unsupported(message, "Define that power as a gate of its own.")
        elif isinstance(self.machine, Checking):
            body(wires, Modifiers())
        else:
            self._matrix_power(gate, parameters, wires, modifiers)

    def _matrix_power(
        self, gate: Gate, parameters: Sequence[Data], wires: Sequence[Data], modifiers: Modifiers
    ) -> None:
        def settled(data: list[Data]) -> None:
            given, rest = data[: len(parameters)], data[len(parameters) :]
            if not all(map(is_known, given)):
                raise needs_value("Under a fractional power, a defined gate's parameters")
            powers = [Value(p.type, d) for p, d in zip(modifiers.powers, rest, strict=False)]
            qubits, order = rest[len(powers) :], range(len(wires))
            machine, self.machine = self.machine, Stepwise()
            try:
                with qml.capture.pause(), qml.queuing.AnnotatedQueue() as queue:
                    self._body(gate, given, order, Modifiers())
                    qml.Identity(0)  # A tape with no operators has no matrix.
                    tape = qml.tape.QuantumScript(queue.queue)
                    matrix = np.asarray(qml.matrix(tape, wire_order=order))
            finally:
                self.machine = machine
            now = Modifiers(tuple(qubits[len(wires) :]), modifiers.values, tuple(powers))
            Gates(machine, now).apply_matrix(matrix, qubits[: len(wires)])

        exponents = [power.data for power in modifiers.powers]
        self.machine.cases([*parameters, *exponents, *wires, *modifiers.controls], settled)

    def _body(
        self, gate: Gate, parameters: Sequence[Data], wires: Sequence[Data], modifiers: Modifiers
    ) -> None:
        if isinstance(gate, Definition):
            names: dict[str, Entity] = {}
            for name, data in zip(gate.node.arguments, parameters, strict=True):
                names[name.name] = Cell(Value(FLOAT, data))
            for name, wire in zip(gate.node.qubits, wires, strict=True):
                names[name.name] = single(wire)
            with self.scope(names, is_call=True), self._under(modifiers):
                self.run_block(gate.node.body)
        elif isinstance(gate.base, str):
            self._apply(gate, parameters, wires, modifiers)
        else:
            steps = gate.base(*parameters)
            for step, given, positions in steps[:: -1 if modifiers.is_inverse else 1]:
                self._apply(STEPS[step], given, [wires[k] for k in positions], modifiers)

    @contextmanager
    def _under(self, modifiers: Modifiers) -> Iterator[None]:
        outer, self.modifiers = self.modifiers, modifiers
        try:
            yield
        finally:
            self.modifiers = outer


def _finite(value: Value, what: str) -> Data:
    data = as_real(value, what)
    if is_known(data) and not math.isfinite(data):
        raise invalid(f"{what} is {data}.")
    return data


def _is_single(operand: Qubits | Stretch) -> TypeGuard[Qubits]:
    return isinstance(operand, Qubits) and operand.is_single


def _is_one_gate(gate: Gate) -> bool:
    """Whether a definition's power is that of the one gate in it."""
    if not isinstance(gate, Definition):
        return False
    return len(gate.node.body) <= 1 and all(hasattr(node, "gate") for node in gate.node.body)
