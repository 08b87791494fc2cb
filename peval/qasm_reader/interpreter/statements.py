"""The whole interpreter: blocks, declarations, assignments and calls of subroutines."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
from openqasm3 import ast

from peval.core.errors import Code
from peval.introspection.source_lines import standing_for, user_site
from peval.qasm_reader.classical.casts import cast, stored
from peval.qasm_reader.classical.data import is_known, select
from peval.qasm_reader.classical.operators import binary
from peval.qasm_reader.classical.values import (
    INT,
    Cell,
    Kind,
    Register,
    Type,
    Value,
    cells_of,
    variable,
    zero,
)
from peval.qasm_reader.errors import NeedsValue, counted, invalid, too_large
from peval.qasm_reader.interpreter.control_flow import ControlFlow
from peval.qasm_reader.interpreter.state import Entity, Findings
from peval.qasm_reader.limits import (
    MOST_DIMENSIONS,
    MOST_NESTED,
    MOST_QUBITS,
    MOST_RECURSIVE_STATEMENTS,
)
from peval.qasm_reader.machines.machine import Machine, assign, values_of
from peval.qasm_reader.quantum.powers import Modifiers
from peval.qasm_reader.quantum.qubits import Qubits, has_repeats, single
from peval.qasm_reader.text.nodes import DECLARATIONS, EXITS, unindexed
from peval.qasm_reader.text.symbols import Definition, Exit


class Interpreter(ControlFlow):
    """One run of a program on one machine."""

    def __init__(self, machine: Machine, version: int, width: int, findings: Findings) -> None:
        super().__init__(machine, version, width, findings)
        self.declared_qubits = 0
        self._inputs: Mapping[str, Value] = {}
        self._outputs: dict[str, Cell | Register] = {}
        self._calls: list[Definition] = []
        self._recursed = 0

    def run(
        self, statements: list[Any], inputs: Mapping[str, Value], outputs: Mapping[str, Type]
    ) -> dict[str, Value]:
        """Run a program, and give the values of these global variables."""
        self._inputs = inputs
        # They exist from the start, since an `end` may come before their declarations.
        self._outputs = {name: variable(zero(of)) for name, of in outputs.items()}
        self.run_block(statements)
        return {name: held.value for name, held in self._outputs.items()}

    def run_block(self, statements: list[Any]) -> None:
        if self.modifiers.is_inverse:
            declarations = [node for node in statements if isinstance(node, DECLARATIONS)]
            others = [node for node in reversed(statements) if not isinstance(node, DECLARATIONS)]
            statements = declarations + others
        for position, node in enumerate(statements):
            with standing_for(node.site):
                self.execute(node)
                if node.rest is None or position + 1 == len(statements):
                    continue
                if is_known(running := self.is_running()) and running:
                    continue
                is_global = len(self.names.maps) == 1
                outputs = [
                    c for held in self._outputs.values() if is_global for c in cells_of(held)
                ]
                rest = partial(self._run_rest, statements[position + 1 :])
                self.unless_leaving(rest, self.cells_for(node.rest, outputs))
                return

    def _run_rest(self, statements: list[Any]) -> None:
        """Run the end of a block, whose declarations must not outlive the branch that it is in."""
        scope = self.names.maps[0]
        before = dict(scope)
        try:
            self.run_block(statements)
        finally:
            scope.clear()
            scope.update(before)

    def execute(self, node: Any) -> None:
        self.machine.note_work(1)
        if hasattr(node, "gate"):
            self.call_gate(node)
            return
        match node:
            case ast.QuantumMeasurementStatement(measurement, target):
                outcomes = self.value(measurement)
                if target is not None:
                    self.store(target, outcomes, is_measured=True)
            case ast.QuantumReset(operand):
                self.reset(operand)
            case ast.ClassicalAssignment():
                self._assign(node)
            case _ if isinstance(node, DECLARATIONS):
                self.declare(node)
            case ast.BranchingStatement():
                self.branch(node)
            case ast.SwitchStatement():
                self.switch(node)
            case ast.ForInLoop():
                self.for_loop(node)
            case ast.WhileLoop():
                self.while_loop(node)
            case ast.CompoundStatement(body) | ast.Box(_, body):
                self.run_in_scope(body)
            case ast.QuantumGate():
                self.call(node.subroutine, node.arguments)
            case ast.ExpressionStatement(ast.FunctionCall() as call) if call.subroutine:
                self.call(call.subroutine, call.arguments)
            case ast.ExpressionStatement(expression):
                self.entity(expression)
            case ast.QuantumBarrier(operands) | ast.DelayInstruction(_, operands):
                for operand in operands:
                    self.operand(operand)
            case ast.ReturnStatement(expression):
                self._return(expression)
            case _ if type(node) in EXITS:
                self.exit.value = Value(INT, EXITS[type(node)].value)

    def _return(self, expression: Any) -> None:
        if self.result is not None and self.result.value.type.kind is not Kind.DURATION:
            _fill(self.result, self.value_as(expression, self.result.value.type))
        # A subroutine in the expression may have begun an `end`.
        reason = select(self.is_running(), Exit.RETURN.value, Exit.END.value, np.int64)
        self.exit.value = Value(INT, reason)

    def _assign(self, node: Any) -> None:
        held = self.lookup(unindexed(node.lvalue)[0].name)
        if isinstance(held, Cell) and held.value.type.kind is Kind.DURATION:
            return
        value = self.value(node.rvalue)
        if node.op.name != "=":
            value = binary(node.op.name[:-1], self.read(node.lvalue), value)
        if node.rest is None:
            self.store(node.lvalue, value)
        else:  # The value is a subroutine's, which may have begun an `end`.
            assert not isinstance(held, Qubits)
            self.unless_leaving(partial(self.store, node.lvalue, value), list(cells_of(held)))

    def declare(self, node: Any) -> None:
        scope = self.names.maps[0]
        if type(node) is ast.QubitDeclaration:
            scope[node.qubit.name] = self._new_qubits(node.size)
            return
        if type(node) is ast.AliasStatement:
            scope[node.target.name] = held = self.alias(node.value)
            if not isinstance(held, Cell):
                self.machine.note_work(len(held.listed if isinstance(held, Qubits) else held.cells))
            return
        name, of = node.identifier.name, self.type_of(node.type)
        if of.kind is Kind.BITS and scope is not self.globals:
            self.machine.note_work(of.width or 0)
        expression = getattr(node, "init_expression", None)
        if type(node) is ast.IODeclaration and node.io_identifier.name == "input":
            value = self._inputs.get(name) or zero(of)
        elif expression is None or of.kind is Kind.DURATION:
            value = zero(of)
        else:
            value = self.value_as(expression, of)
        if type(node) is ast.ConstantDeclaration and scope is self.globals and not value.is_known:
            message = f"The constant {name!r} is computed from something that is not constant."
            raise invalid(message, "Leave out `const`.")
        if scope is self.globals and name in self._outputs:
            scope[name] = self._outputs[name]
            _fill(self._outputs[name], value)
        else:
            scope[name] = variable(value)

    def _new_qubits(self, size: Any) -> Qubits:
        count = self.constant(size, "A register's size", 1, MOST_QUBITS) if size else 1
        first, self.declared_qubits = self.declared_qubits, self.declared_qubits + count
        if self.declared_qubits > MOST_QUBITS:
            raise too_large(f"The program has more than {MOST_QUBITS:,} qubits.")
        return Qubits(first, count) if size else single(first)

    def call(self, subroutine: Definition, arguments: list[Any]) -> Value | None:
        node, name = subroutine.node, subroutine.node.name.name
        self._check_recursion(subroutine)
        given = [self._argument(*pair) for pair in zip(node.arguments, arguments, strict=True)]
        names: dict[str, Entity] = {}
        with self.scope(names, is_call=True):
            for parameter, argument in zip(node.arguments, given, strict=True):
                names[parameter.name.name] = self._bound(parameter, argument, name)
            registers = [held for held in names.values() if isinstance(held, Qubits)]
            if len(registers) > 1 and has_repeats([w for r in registers for w in r.wires()]):
                raise invalid(f"{name!r} is given the same qubit twice.")
            result = node.return_type and variable(zero(self.type_of(node.return_type)))
            outer = self.result, self.modifiers
            self.result, self.modifiers = result, Modifiers()
            self._calls.append(subroutine)
            try:
                self.run_block(node.body)
            finally:
                self.result, self.modifiers = outer
                self._calls.pop()
        self.arrive(Exit.RETURN, subroutine.exits | {Exit.RETURN})
        for parameter, argument in zip(node.arguments, arguments, strict=True):
            if getattr(parameter, "access", None) is ast.AccessControl.mutable:
                held = names[parameter.name.name]
                assert isinstance(held, Cell)
                self.store(argument, held.value)
        return result.value if result else None

    def _check_recursion(self, subroutine: Definition) -> None:
        if not any(running.is_recursive for running in self._calls):
            self._recursed = 0
        depth = self._calls.count(subroutine)
        self._recursed += depth and subroutine.size
        if depth >= MOST_NESTED or self._recursed > MOST_RECURSIVE_STATEMENTS:
            message = (
                f"{subroutine.node.name.name!r} calls itself more than {MOST_NESTED} deep, or for "
                f"more than {MOST_RECURSIVE_STATEMENTS:,} statements."
            )
            fix = "End the recursion by a value that is known at compile time, or write a loop."
            # A checking run may lack the value that ends it.
            raise NeedsValue(Code.LIMIT, message, fix, user_site())

    def _argument(self, parameter: Any, argument: Any) -> Qubits | Value:
        if type(parameter) is ast.QuantumArgument:
            return self.qubits(argument)
        base = getattr(parameter.type, "base_type", None) or parameter.type
        if isinstance(base, ast.DurationType | ast.StretchType):
            return zero(Type(Kind.DURATION))
        return self.value(argument)

    def _bound(self, parameter: Any, argument: Qubits | Value, callee: str) -> Entity:
        """An argument as its parameter's type, which is worked out in the subroutine's scope."""
        what = f"The argument {parameter.name.name!r} of {callee!r}"
        if isinstance(argument, Qubits):
            size = parameter.size and self.constant(
                parameter.size, "A register's size", 1, MOST_QUBITS
            )
            if (size or 1) != argument.size:
                raise invalid(f"{what} takes {counted(size or 1, 'qubit')}, not {argument.size}.")
            if size:
                return Qubits(argument.first) if argument.is_single else argument
            return single(argument.first)
        if argument.type.kind is Kind.DURATION:
            return Cell(argument)
        declared = parameter.type
        if type(declared) is ast.ArrayReferenceType and type(declared.dimensions) is not list:
            rank = self.constant(declared.dimensions, "A number of dimensions", 1, MOST_DIMENSIONS)
            if rank != len(argument.type.shape):
                raise invalid(f"{what} has {counted(rank, 'dimension')}, and is {argument.type}.")
            return Cell(cast(argument, self.array_of(declared.base_type, argument.type.shape)))
        return variable(stored(argument, self.type_of(declared)))


def _fill(held: Cell | Register, value: Value) -> None:
    assign(cells_of(held), values_of(cells_of(variable(value))))
