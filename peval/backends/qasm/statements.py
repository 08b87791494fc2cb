"""The loops, branches, calls and definitions of OpenQASM 3."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from peval.backends.qasm import elementwise, scalars
from peval.backends.qasm.bodies import WireUse
from peval.backends.qasm.scalars import BOOL, FLOAT, INT, Scalar, constant
from peval.backends.qasm.scope import condition_text
from peval.backends.qasm.syntax import REGISTER, inexpressible
from peval.backends.qasm.writer import Text, Writer, application
from peval.core.errors import Site
from peval.core.values import Unknown, Value
from peval.ir.nodes import Block, Body, Branch, Call, Instruction, Loop, While


class Subroutine(NamedTuple):
    """A body that has been written as a `gate` or a `def`."""

    name: str
    is_gate: bool
    use: WireUse
    spare_count: int
    """The qubits, each 0, that it takes after its wires for those that it allocates."""
    tables: tuple[str, ...]


class StatementWriter(Writer):
    """Writes rolled code. In flat code it only meets branches on one outcome."""

    def __init__(
        self, text: Text, block: Block, is_flat: bool, subroutines: Mapping[Body, Subroutine]
    ) -> None:
        super().__init__(text, block, is_flat)
        self._subroutines = subroutines

    def measure_into(self, outcome: Unknown, qubit: str) -> None:
        bit = self.text.names.numbered("m")
        self.scope.write(f"bit {bit};")
        self.statement(f"{bit} = measure {qubit}")
        self.define_outcome(outcome, bit)

    def control_flow(self, step: Instruction) -> None:
        match step:
            case Call():
                self._call(step)
            case Branch():
                self._branch(step)
            case Loop():
                self._loop(step)
            case _:
                assert isinstance(step, While)
                self._while(step)

    def _call(self, call: Call) -> None:
        callee = self._subroutines[call.body]
        pairs = zip(call.params, call.body.params, strict=True)
        types = [(value, scalars.type_of(formal.aval.dtype)) for value, formal in pairs]
        numbers = [scalars.cast(self.values.scalar(value), type_).text for value, type_ in types]
        wires = [call.wires[position] for position in callee.use.positions]
        spares = self.free_spares(callee.spare_count)
        if callee.use.by_index:
            operands = [REGISTER, *(self.index(wire, call.site) for wire in wires)]
            operands += [self.spare(number).text for number in spares]
        else:
            operands = [self.qubit(wire, call.site) for wire in wires]
            operands += map(self.spare_qubit, spares)
        if callee.is_gate:
            self.statement(application(callee.name, numbers, operands))
        else:
            self.scope.fits_a_gate = False
            self.scope.tables.update(dict.fromkeys(callee.tables))
            self.statement(f"{callee.name}({', '.join([*numbers, *operands, *callee.tables])})")

    def spare_qubit(self, number: int) -> str:
        return f"{REGISTER}[{self.spare(number).text}]"

    def _branch(self, branch: Branch) -> None:
        selector = self.values.scalar(branch.selector)
        zeros = [[constant(0, scalars.type_of(v.aval.dtype))] * v.aval.size for v in branch.outputs]
        variables = self._variables(branch.outputs, zeros)
        if len(branch.arms) == 2:
            truth = scalars.cast(selector, BOOL)
            conditions = [scalars.negation(truth), truth]
        else:
            numbers = [constant(number, selector.type) for number in range(len(branch.arms))]
            conditions = [scalars.compare(selector, "==", number) for number in numbers]
        cases = [
            pair for pair in zip(conditions, branch.arms, strict=True) if pair[1].code or variables
        ]
        has_else = len(cases) == len(branch.arms) == 2
        for position, (condition, arm) in enumerate(cases[::-1] if has_else else cases):
            is_else = has_else and position
            with self.scope.block("else" if is_else else f"if ({condition_text(condition)})"):
                self.code(arm.code)
                self._assign(variables, arm.results)

    def _loop(self, loop: Loop) -> None:
        start, stop, step = map(self.values.integer, (loop.start, loop.stop, loop.step))
        # A range of OpenQASM includes its end.
        unit = elementwise.clamp(self.scope, constant(-1), step, constant(1))
        limits = [start, *[step] * (step.value != 1), scalars.arithmetic(stop, "-", unit)]
        counter, *carries = loop.block.inputs
        variables = self._carries(loop, carries)
        name = self.text.names.numbered("i")
        steps = getattr(counter.producer, "domain", None)
        span = (min(steps[0], steps[-1]), max(steps[0], steps[-1])) if steps else None
        self.values.define_elements(counter, [Scalar(name, INT, span=span)])
        with self.scope.block(f"for {INT} {name} in [{':'.join(x.text for x in limits)}]"):
            self._step(loop.block, variables, loop.site)

    def _while(self, loop: While) -> None:
        variables = self._carries(loop, loop.block.inputs)
        for variable, elements in zip(loop.test.inputs, variables, strict=True):
            self.values.define_elements(variable, elements)
        written = len(self.scope.lines)
        more = self._test(loop)
        needs_statements = len(self.scope.lines) > written
        more = self.scope.variable(more) if needs_statements else more
        with self.scope.block(f"while ({condition_text(more)})"):
            self._step(loop.block, variables, loop.site)
            if needs_statements:
                self.scope.write(f"{more.text} = {self._test(loop).text};")

    def _test(self, loop: While) -> Scalar:
        with self.scope.forgetting():
            self.code(loop.test.code)
            return self.values.scalar(loop.test.results[0])

    def _carries(self, loop: Loop | While, inputs: Sequence[Unknown]) -> list[list[Scalar]]:
        variables = self._variables(inputs, [self.values.elements(v) for v in loop.carries])
        for output, elements in zip(loop.outputs, variables, strict=False):
            self.values.define_elements(output, elements)
        return variables

    def _step(self, block: Block, variables: Sequence[Sequence[Scalar]], site: Site | None) -> None:
        held = self.held_count
        with self.scope.forgetting():
            self.code(block.code)
            self._assign(variables, block.results)
        if self.held_count > held:
            what = "a loop that allocates wires and does not release them"
            raise inexpressible(what, "Release them in the same step, or unroll.", site)

    def _variables(
        self, values: Sequence[Unknown], firsts: Sequence[Sequence[Scalar]]
    ) -> list[list[Scalar]]:
        """A variable for each element of each value."""
        variables = []
        for value, first in zip(values, firsts, strict=True):
            type_ = scalars.type_of(value.aval.dtype)
            variables.append([self.scope.variable(scalars.cast(x, type_)) for x in first])
            self.values.define_elements(value, variables[-1])
        return variables

    def _assign(self, variables: Sequence[Sequence[Scalar]], values: Sequence[Value]) -> None:
        """Assign all at once: an expression that reads an earlier variable is copied first."""
        pairs = [
            (variable, scalars.cast(new, variable.type))
            for elements, value in zip(variables, values, strict=True)
            for variable, new in zip(elements, self.values.elements(value), strict=True)
            if new.text != variable.text
        ]
        earlier: set[str] = set()
        lines = []
        for variable, new in pairs:
            new = new if earlier.isdisjoint(new.words) else self.scope.variable(new)
            lines.append(f"{variable.text} = {new.text};")
            earlier.add(variable.text)
        for line in lines:
            self.scope.write(line)


class BodyWriter(StatementWriter):
    """Writes one shared body, whose callees are written already."""

    def __init__(
        self, text: Text, body: Body, use: WireUse, subroutines: Mapping[Body, Subroutine]
    ) -> None:
        super().__init__(text, body.as_block(), False, subroutines)
        self._body, self._use = body, use

    def spare(self, number: int) -> Scalar:
        return Scalar(self.text.names.formal("spare", number), INT)

    def spare_qubit(self, number: int) -> str:
        return super().spare_qubit(number) if self._use.by_index else self.spare(number).text

    def hold(self, variable: Unknown, number: int) -> None:
        super().hold(variable, number)
        self.qubits[variable] = self.spare_qubit(number)

    def define(self, width: str) -> Subroutine:
        """Add the definition to the text. `width` is the name of the register's size."""
        body, use, names = self._body, self._use, self.text.names
        numbers = [
            Scalar(names.formal("a", i), scalars.type_of(variable.aval.dtype))
            for i, variable in enumerate(body.params)
        ]
        for variable, number in zip(body.params, numbers, strict=True):
            self.values.define_elements(variable, [number])
        wires = [names.formal("w", i) for i in range(len(use.positions))]
        for position, name in zip(use.positions, wires, strict=True):
            if use.by_index:
                self.values.define_elements(body.wires[position], [Scalar(name, INT)])
            else:
                self.qubits[body.wires[position]] = name
        self.code(body.code)
        wires += [self.spare(number).text for number in range(self.spare_count)]
        takes_angles = all(number.type == FLOAT for number in numbers)
        is_gate = self.scope.fits_a_gate and takes_angles and bool(wires) and not use.by_index
        name, tables = names.claim(body.name), tuple(self.scope.tables)
        if is_gate:
            header = f"gate {application(name, [number.text for number in numbers], wires)}"
        else:
            formals = [f"{number.type} {number.text}" for number in numbers]
            formals += [f"qubit[{width}] {REGISTER}"] * use.by_index
            formals += [f"{INT if use.by_index else 'qubit'} {wire}" for wire in wires]
            formals += [f"readonly {self.text.tables.types[table]} {table}" for table in tables]
            header = f"def {name}({', '.join(formals)})"
        self.text.add_definition(header, self.scope.lines)
        return Subroutine(name, is_gate, use, self.spare_count, tables)
