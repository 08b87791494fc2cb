"""Writes gates and measurements in Catalyst's quantum dialect, where qubits are SSA values."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from peval.backends.mlir.syntax import BIT, OBSERVABLE, REGISTER, listed, quoted, tensor_type
from peval.backends.mlir.values import Writer
from peval.core.errors import Code, PevalError
from peval.core.values import Known, Unknown, Value
from peval.ir.nodes import Factor, Gate, Measure, Readout, Term, Wire
from peval.ir.op_id import type_text

_MOST_NUMBERS = 4096
"""The most scalars that one parameter of a `quantum.custom` gate may be spread into."""


class Qubits:
    """The registers in scope, and the qubits that are extracted from them.

    The device's register has the key `None`. Each allocated wire has a register to itself.
    """

    def __init__(self, writer: Writer) -> None:
        self._writer = writer
        self.registers: dict[Unknown | None, str] = {}
        self._out: dict[Wire, str] = {}
        self._has_variable = False

    def take(self, wires: Sequence[Wire]) -> list[str]:
        """The SSA name of each wire's qubit, which is extracted if it is in its register."""
        # A run-time index may name any qubit that is out, but not another of the same gate.
        indexed = [w for w in wires if w not in self.registers and w not in self._out]
        is_variable = any(isinstance(wire, Unknown) for wire in indexed)
        if is_variable or (indexed and self._has_variable):
            self.put_back([w for w in self._out if w not in wires and w not in self.registers])
        for wire in wires:
            if wire not in self._out:
                key, place = self._place(wire)
                text = f"quantum.extract {self.registers[key]}[{place}] : {REGISTER} -> {BIT}"
                self._out[wire] = self._writer.define(text, "q")
        if indexed and (is_variable or self._has_variable):
            self._has_variable = any(self._place(w)[1].startswith("%") for w in self._out)
        return [self._out[wire] for wire in wires]

    def put_back(self, wires: Sequence[Wire] | None = None) -> None:
        """Insert these extracted qubits, or all of them, into their registers."""
        for wire in list(self._out) if wires is None else wires:
            key, place = self._place(wire)
            text = f"quantum.insert {self.registers[key]}[{place}], {self._out.pop(wire)}"
            self.registers[key] = self._writer.define(f"{text} : {REGISTER}, {BIT}", "r")
        self._has_variable &= bool(self._out)

    def _place(self, wire: Any) -> tuple[Unknown | None, str]:
        if wire in self.registers:
            return wire, "0"
        return None, self._writer.scalar(wire, "i64") if isinstance(wire, Unknown) else str(wire)

    def allocate(self, key: Unknown | None, size: int) -> None:
        self.registers[key] = self._writer.define(f"quantum.alloc({size}) : {REGISTER}", "r")

    def prepare(self, wire: Unknown, gates: Sequence[tuple[str, bool]]) -> None:
        for name, adjoint in gates:
            (qubit,) = self.take([wire])
            text = f"quantum.custom {quoted(name)}() {qubit}{' adj' * adjoint} : {BIT}"
            self._out[wire] = self._writer.define(text, "q")

    def release(self, key: Any) -> None:
        self.put_back(None if key is None else [key] * (key in self._out))
        self._writer.line(f"quantum.dealloc {self.registers.pop(key)} : {REGISTER}")

    def gate(self, gate: Gate) -> None:
        kind, writer = gate.kind, self._writer
        if kind.base == "Identity" and not gate.wires:
            return  # The dialect has no gate on no wires.
        if name := getattr(kind.base_class, "setter_operation", None):
            self._set_state(name, gate)
            return
        split = len(kind.control_values)
        wires = gate.wires[: split if kind.base == "GlobalPhase" else kind.num_wires]
        operation, attributes = self._operation(gate)
        taken = self.take(wires)
        controls, targets = taken[:split], taken[split:]
        parts = operation, listed(targets), "adj" * kind.adjoint, attributes
        text = " ".join(filter(None, parts))
        types = listed([BIT] * len(targets))
        if controls:
            values = listed(writer.number(value, "i1") for value in kind.control_values)
            text += f" ctrls({listed(controls)}) ctrlvals({values})"
            types += f"{' ' * bool(targets)}ctrls {listed([BIT] * split)}"
        results = writer.define_many(len(wires), f"{text} : {types}" if types else text, "q")
        self._out.update(zip((*wires[split:], *wires[:split]), results, strict=True))

    def _set_state(self, name: str, gate: Gate) -> None:
        state, type_ = self._writer.tensor(gate.params[0]), tensor_type(gate.params[0].aval)
        taken, bits = listed(self.take(gate.wires)), listed([BIT] * len(gate.wires))
        text = f"quantum.{name}({state}) {taken} : ({type_}, {bits}) -> ({bits})"
        results = self._writer.define_many(len(gate.wires), text, "q")
        self._out.update(zip(gate.wires, results, strict=True))

    def _operation(self, gate: Gate) -> tuple[str, str]:
        """The operation with its parameters, and its attributes."""
        kind, writer = gate.kind, self._writer
        params = gate.params[: kind.num_params]
        if kind.base == "QubitUnitary" and len(params[0].aval.shape) == 2:
            return "quantum.unitary({} : {})".format(*writer.converted(params[0], complex)), ""
        numbers = listed(name for value in params for name in self._numbers(value, gate))
        static = dict(kind.static)
        if len(params) == 1 and not params[0].aval.shape:
            match kind.base:
                case "GlobalPhase":
                    return f"quantum.gphase({numbers})", ""
                case "MultiRZ":
                    return f"quantum.multirz({numbers})", ""
                case "PauliRot":
                    return f"quantum.paulirot {_word(static['pauli_word'])}({numbers})", ""
                case "PCPhase":
                    size = static["dim"] if "dim" in static else static["dimension"][0]
                    return f"quantum.pcphase({numbers}, {writer.number(size, 'f64')})", ""
        identity = kind.id
        is_plain = not identity.static and identity.uid is None and len(identity.wires) < 2
        attributes = "" if is_plain else f"{{op_id = {quoted(str(identity))}}}"
        return f"quantum.custom {quoted(kind.base)}({numbers})", attributes

    def _numbers(self, value: Value, gate: Gate) -> list[str]:
        """A parameter as f64 scalars, in row-major order."""
        writer, aval = self._writer, value.aval
        if not aval.shape and aval.dtype.kind != "c":
            return [writer.scalar(value, "f64")]
        if aval.size > _MOST_NUMBERS or (aval.dtype.kind == "c" and isinstance(value, Unknown)):
            message = f"The quantum dialect cannot give {gate.kind.name} a {aval.str_short()}."
            fix = "Leave it out of the gate set, or use mlir(for_device=True)."
            raise PevalError(Code.UNSUPPORTED, message, fix, gate.site)
        if isinstance(value, Known):
            flat = value.value.astype(complex if aval.dtype.kind == "c" else float).ravel()
            return [writer.number(number, "f64") for number in flat.view(float).tolist()]
        name, type_ = writer.converted(value, float)
        places = (listed(writer.number(i, "index") for i in at) for at in np.ndindex(aval.shape))
        return [writer.define(f"tensor.extract {name}[{place}] : {type_}") for place in places]

    def measure(self, measure: Measure) -> None:
        writer, wires = self._writer, measure.wires
        taken = listed(self.take(wires))
        if measure.pauli_word and measure.postselect is not None:
            message = "Catalyst cannot postselect a Pauli measurement."
            raise PevalError(Code.UNSUPPORTED, message, "Use qml.measure.", measure.site)
        if measure.pauli_word:
            text = f"pbc.ppm {_word(measure.pauli_word)} {taken}"
        else:
            kept = "" if measure.postselect is None else f" postselect {int(measure.postselect)}"
            angles = listed(writer.scalar(angle, "f64") for angle in measure.params)
            basis = f"mbqc.measure_in_basis [{measure.plane}, {angles}]"
            text = f"{basis if measure.plane else 'quantum.measure'} {taken}{kept}"
        types = listed(["i1", *[BIT] * len(wires)])
        bit, *qubits = writer.define_many(1 + len(wires), f"{text} : {types}", "q")
        if measure.reset:
            flipped = writer.fresh("q")
            flip = f'{flipped} = quantum.custom "PauliX"() {qubits[0]} : {BIT}'
            taken_arm = f"{{ {flip} scf.yield {flipped} : {BIT} }}"
            other_arm = f"{{ scf.yield {qubits[0]} : {BIT} }}"
            qubits = [writer.define(f"scf.if {bit} -> ({BIT}) {taken_arm} else {other_arm}", "q")]
        self._out.update(zip(wires, qubits, strict=True))
        writer.bind_scalar(measure.outputs[0], writer.define(f"arith.extui {bit} : i1 to i64"))

    def readout(self, readout: Readout) -> None:
        writer, name, outputs = self._writer, readout.statistic.name, readout.outputs
        readout.check_compilable()
        operation = f"quantum.{name} {self._observable(readout)}"
        if name in ("expval", "var"):
            writer.bind_scalar(outputs[0], writer.define(f"{operation} : f64"))
            return
        types = [tensor_type(output.aval) for output in outputs]
        given = list(types)
        if name in ("sample", "counts"):  # The runtime gives outcomes as floats.
            given[0] = type_text(np.dtype(float), outputs[0].aval.shape)
        names = writer.define_many(len(outputs), f"{operation} : {listed(given)}")
        if given != types:
            names[0] = writer.define(f"stablehlo.convert {names[0]} : ({given[0]}) -> {types[0]}")
        writer.bind(outputs, names)

    def _observable(self, readout: Readout) -> str:
        statistic, writer = readout.statistic, self._writer

        def define(text: str) -> str:
            return writer.define(f"quantum.{text} : {OBSERVABLE}", "o")

        def factor(part: Factor) -> str:
            qubits = listed(self.take([readout.wires[place] for place in part.wires]))
            if part.matrix is None:
                return define(f"namedobs {qubits}[{part.name}]")
            matrix, type_ = writer.converted(readout.params[part.matrix], complex)
            return define(f"hermitian({matrix} : {type_}) {qubits}")

        def product(term: Term) -> str:
            factors = [factor(part) for part in term.factors]
            return define(f"tensor {listed(factors)}") if len(factors) > 1 else factors[0]

        if statistic.outcomes:
            bits = (writer.scalar(readout.params[place], "i1") for place in statistic.outcomes)
            return define(f"mcmobs {listed(bits)}")
        if not statistic.terms and readout.wires:
            return define(f"compbasis qubits {listed(self.take(readout.wires))}")
        if not statistic.terms:
            self.put_back()
            return define(f"compbasis qreg {self.registers[None]}")
        products = [product(term) for term in statistic.terms]
        places = [term.coefficient for term in statistic.terms if term.coefficient is not None]
        if not places:
            return products[0]
        weights = listed(writer.scalar(readout.params[place], "f64") for place in places)
        type_ = f"tensor<{len(places)}xf64>"
        vector = writer.define(f"tensor.from_elements {weights} : {type_}")
        return define(f"hamiltonian({vector} : {type_}) {listed(products)}")


def _word(pauli_word: str) -> str:
    return f"[{listed(map(quoted, pauli_word))}]"
