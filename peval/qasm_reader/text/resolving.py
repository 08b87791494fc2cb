"""Checking every statement's names before anything runs, also in code that never will.

It leaves on the tree what the interpreter needs: each call's `gate` or `subroutine`, the `effects`
of each loop and branch, a loop's `size` and what it `fills`, and for a statement that may leave its
block, the effects of the `rest`.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from openqasm3 import ast

from peval.core.spelling import suggestion
from peval.introspection.source_lines import standing_for
from peval.qasm_reader.errors import invalid, warn
from peval.qasm_reader.quantum.library import BRAKET_GATES, DISPUTED, SPECIFIED_U, STANDARD_GATES
from peval.qasm_reader.text import dialects
from peval.qasm_reader.text.nodes import DECLARATIONS, EXITS, joined, unindexed
from peval.qasm_reader.text.parsing import READ_AS_2
from peval.qasm_reader.text.scopes import Scopes, check_count
from peval.qasm_reader.text.sources import Source
from peval.qasm_reader.text.symbols import Definition, Exit, Role

_NOT_IN_GATES = (ast.WhileLoop, *EXITS)


def resolve(source: Source) -> int:
    """Check and annotate a program. Gives the number of its physical qubits."""
    resolver = _Resolver(source)
    source.statements = [node for node in source.statements if not resolver.drops(node)]
    resolver.statements(source.statements)
    return resolver.physical_qubits


class _Resolver(Scopes):
    def __init__(self, source: Source) -> None:
        super().__init__(source.version)
        self._may_be_braket = source.version == 3 and not source.includes_library
        self._gates: dict[str, Definition] = {}
        self._warned_of: set[str] = set()
        self._has_own_phase = False
        """Whether the gate being defined has a `gphase`, as those of the specification do."""

    def statements(self, statements: list[Any]) -> None:
        leaving = []
        for node in statements:
            with standing_for(node.site):
                if self.is_in_gate and isinstance(node, _NOT_IN_GATES):
                    raise invalid("A gate's body cannot have while, break, continue or end.")
                exits, node.rest = len(self.log.exits), None
                self.grow(1)
                self._statement(node)
                if len(self.log.exits) > exits:
                    leaving.append((node, self.log.mark()))
        for node, mark in leaving:
            node.rest = self.log.since(mark)

    def _block(self, statements: list[Any]) -> None:
        with self.scope():
            self.statements(statements)

    def _statement(self, node: Any) -> None:
        match node:
            case ast.QuantumGate():
                self._gate_call(node, node.name.name, node.arguments)
            case ast.QuantumPhase():
                self._gate_call(node, "gphase", [node.argument])
            case _ if isinstance(node, DECLARATIONS):
                self._declaration(node)
            case ast.QuantumMeasurementStatement(measure, target):
                self.expression(measure)
                if target is not None:
                    self.target(target)
            case ast.QuantumReset(operand):
                self.operand(operand)
            case ast.QuantumBarrier(operands) | ast.DelayInstruction(_, operands):
                self._idle(operands, getattr(node, "duration", None))
            case ast.ClassicalAssignment(target, _, value):
                self.whole_value(value)
                self.target(target)
            case ast.ExpressionStatement(ast.FunctionCall(ast.Identifier("gphase"), arguments)):
                # Version 2 has no such keyword, but some of its writers use it.
                node.modifiers, node.qubits, node.arguments = [], [], arguments
                self._gate_call(node, "gphase", arguments)
            case ast.ExpressionStatement(ast.Identifier(name)) if self._is_gate(name):
                raise invalid(f"The gate {name!r} is given no qubits.")
            case ast.ExpressionStatement(ast.FunctionCall(name)) if self._is_gate(name.name):
                raise invalid(f"The gate {name.name!r} is given no qubits.")
            case ast.ExpressionStatement(expression):
                self.whole_value(expression)
            case ast.QuantumGateDefinition():
                self._gate_definition(node)
            case ast.SubroutineDefinition():
                self._subroutine(node)
            case ast.CompoundStatement(body) | ast.Box(_, body):
                self._block(body)
            case ast.BranchingStatement() | ast.SwitchStatement():
                self._branch(node)
            case ast.ForInLoop() | ast.WhileLoop():
                self._loop(node)
            case _ if type(node) in EXITS:
                self._exit(node)
            case ast.ExternDeclaration(name):
                self.bodiless[name.name] = "extern"
            case ast.CalibrationDefinition(name):
                self.bodiless.setdefault(name.name, "defcal")
            case ast.CalibrationStatement() | ast.Pragma():
                dialects.check_directive(node)
            case _:
                self._idle(getattr(node, "operands", []), None)

    def _is_gate(self, name: str) -> bool:
        is_other = name in self.subroutines or any(name in scope for scope in self.scopes)
        return not is_other and (name in self._gates or name in STANDARD_GATES)

    def _idle(self, operands: list[Any], duration: Any) -> None:
        self.expression(duration)
        for operand in operands:
            self.operand(operand)

    def _declaration(self, node: Any) -> None:
        match node:
            case ast.QubitDeclaration(name, size):
                self.constant(size, "A register's size")
                self.declare(name.name, Role.QUBITS)
                self.has_registers = True
                self.check_one_kind_of_qubit()
            case ast.AliasStatement(name, value):
                self.expression(value)
                bases = [unindexed(part)[0] for part in joined(value)]
                if not all(type(base) is ast.Identifier for base in bases):
                    raise invalid("`let` can only name qubits or bits.", "Declare a variable.")
                targets = tuple(self.symbol(base.name) for base in bases)
                roles = {target.role for target in targets}
                if Role.QUBITS in roles and len(roles) > 1:
                    raise invalid("Qubits and bits cannot be joined with `++`.")
                role = roles.pop() if len(roles) == 1 else Role.READ_ONLY
                self.declare(name.name, role, targets)
            case _:
                self.constant(node.type, "A type's size")
                value = getattr(node, "init_expression", None)
                is_real = isinstance(node.type, ast.FloatType | ast.AngleType)
                self.whole_value(value, is_real)
                is_constant = type(node) is ast.ConstantDeclaration
                role = Role.CONSTANT if is_constant else Role.VARIABLE
                self.declare(node.identifier.name, role, of=node.type)

    def _exit(self, node: Any) -> None:
        if type(node) is ast.ReturnStatement and self.inside:
            self.whole_value(node.expression)
            if (node.expression is None) != (self.inside.node.return_type is None):
                what = "no value" if node.expression is None else "a value"
                name = self.inside.node.name.name
                raise invalid(f"`return` gives {what}, which the signature of {name!r} forbids.")
        self.log.exits.append(EXITS[type(node)])

    def _branch(self, node: Any) -> None:
        if type(node) is ast.BranchingStatement:
            tests, blocks = [node.condition], [node.if_block, node.else_block]
        else:
            tests = [node.target, *(label for labels, _ in node.cases for label in labels)]
            blocks = [block.statements for _, block in node.cases]
            blocks += [node.default.statements] if node.default else []
        for test in tests:
            self.expression(test)
        mark = self.log.mark()
        for block in blocks:
            self._block(block)
        node.effects = self.log.since(mark)

    def _loop(self, node: Any) -> None:
        is_for = type(node) is ast.ForInLoop
        if is_for:
            self.constant(node.type, "A type's size")
            self.expression(node.set_declaration)
        mark, size = self.log.mark(), self.size
        with self.scope():
            if is_for:
                self.declare(node.identifier.name, Role.VARIABLE, of=node.type)
            else:
                self.expression(node.while_condition)
            self._block(node.block)
            indexed = [s for counter in self.scopes[-1].values() for s in counter.indexes]
            node.fills = sorted(s.name for s in indexed if s.position < mark.declarations)
        node.effects, node.size = self.log.since(mark), self.size - size + 1
        self.log.exits[mark.exits :] = node.effects.exits - {Exit.BREAK, Exit.CONTINUE}

    @contextmanager
    def _defining(self, node: Any, table: dict[str, Definition]) -> Iterator[None]:
        name = node.name.name
        if name in self._gates or name in self.subroutines:
            raise invalid(f"{name!r} is defined twice.", "Rename one of them.")
        self.inside = table[name] = definition = Definition(node)
        mark, size, self.size = self.log.mark(), self.size, 0
        with self.scope():
            yield
        effects = self.log.since(mark)
        definition.is_quantum, definition.exits = effects.is_quantum, effects.exits & {Exit.END}
        definition.measures = effects.measures
        definition.size, self.size, self.inside = self.size, size, None
        del self.log.exits[mark.exits :]

    def _gate_definition(self, node: Any) -> None:
        if hasattr(node, "is_opaque"):
            self.bodiless[node.name.name] = "opaque"
            return
        self._has_own_phase = any(type(inner) is ast.QuantumPhase for inner in node.body)
        with self._defining(node, self._gates):
            for parameter in node.arguments:
                self.declare(parameter.name, Role.READ_ONLY)
            for qubit in node.qubits:
                self.declare(qubit.name, Role.QUBITS)
            mark = self.log.mark()
            self.statements(node.body)
            read = self.log.since(mark).reads
            unused = [k for k, p in enumerate(node.arguments) if p.name not in read]
            self._gates[node.name.name].unused = unused
        self._has_own_phase = False

    def _subroutine(self, node: Any) -> None:
        with self._defining(node, self.subroutines):
            self.constant(node.return_type, "A type's size")
            for parameter in node.arguments:
                if type(parameter) is ast.QuantumArgument:
                    self.constant(parameter.size, "A register's size")
                    role = Role.QUBITS
                    self.log.quantum += 1  # Known before the body, for a recursive call in it.
                else:
                    self.constant(parameter.type, "A type's size")
                    is_read_only = parameter.access is ast.AccessControl.readonly
                    role = Role.READ_ONLY if is_read_only else Role.VARIABLE
                self.declare(parameter.name.name, role, of=getattr(parameter, "type", None))
            assert self.inside
            self.inside.is_quantum = any(type(p) is ast.QuantumArgument for p in node.arguments)
            self.statements(node.body)

    def _gate_call(self, node: Any, name: str, parameters: list[Any]) -> None:
        node.subroutine = self.subroutines.get(name)
        if node.subroutine:
            self._subroutine_as_gate(node)
            return
        node.gate = gate = self._gate(name)
        if type(gate) is Definition:
            takes, width, disputed = len(gate.node.arguments), len(gate.node.qubits), gate.disputed
            self.write_out(gate)
            dialects.blank_labels(parameters, gate.unused, self.is_declared)
        else:
            takes, width = gate.parameters, gate.qubits
            disputed = [name] if self._is_disputed(name, parameters) else []
        check_count(name, takes, len(parameters), "parameter")
        if width and not node.modifiers:
            check_count(name, width, len(node.qubits), "qubit")
        for parameter in parameters:
            self.real(parameter)
        for modifier in node.modifiers:
            self.real(modifier.argument)
        for operand in node.qubits:
            self.operand(operand)
        self.log.quantum += 1
        if disputed:
            self._note_phase(name, disputed[0], node.modifiers)

    def _gate(self, name: str) -> Any:
        if gate := self._gates.get(name):
            if gate is self.inside:
                raise invalid(f"The gate {name!r} calls itself, so it would never end.")
            return gate
        if name == "U" and self._has_own_phase:
            return SPECIFIED_U
        if name in STANDARD_GATES:
            return STANDARD_GATES[name]
        self.refuse_bodiless(name)
        if self._may_be_braket and name in BRAKET_GATES:
            return BRAKET_GATES[name]
        if name in ("qubit", "bit"):
            raise invalid(f"There is no keyword {name!r}.", READ_AS_2)
        fix = suggestion(name, [*STANDARD_GATES, *self._gates]) or "Define it before this line."
        raise invalid(f"There is no gate {name!r}.", fix)

    def _is_disputed(self, name: str, parameters: list[Any]) -> bool:
        if self.version == 2 or name not in DISPUTED:
            return False
        return not (name == "U" and parameters and getattr(parameters[0], "value", None) == 0)

    def _note_phase(self, name: str, disputed: str, modifiers: list[Any]) -> None:
        kinds = {m.modifier.name for m in modifiers}
        is_fraction = any(
            m.modifier.name == "pow" and type(m.argument) is not ast.IntegerLiteral
            for m in modifiers
        )
        if is_fraction or kinds & {"ctrl", "negctrl"}:
            rest = (
                f"is under a modifier that shows the global phase of {disputed}, on which the "
                "specification and Qiskit disagree. peval takes Qiskit's, except for U in a gate "
                "that also has a gphase. Write it with rz, ry and gphase to be sure."
            )
            if name not in self._warned_of:
                warn(repr(name), rest)
            self._warned_of.add(name)
        elif self.inside and not self.inside.disputed:
            self.inside.disputed.append(disputed)

    def _subroutine_as_gate(self, node: Any) -> None:
        """Early versions of the language called subroutines as `name(numbers) qubits;`."""
        name, parameters = node.name.name, node.subroutine.node.arguments
        if node.modifiers:
            raise invalid(f"{name!r} is a subroutine, and only gates take modifiers.")
        are_qubits = [type(parameter) is ast.QuantumArgument for parameter in parameters]
        check_count(name, sum(are_qubits), len(node.qubits), "qubit argument")
        check_count(name, are_qubits.count(False), len(node.arguments), "classical argument")
        qubits, numbers = iter(node.qubits), iter(node.arguments)
        node.arguments = [next(qubits if is_qubits else numbers) for is_qubits in are_qubits]
        self.subroutine_call(node.subroutine, node.arguments)
