"""Checking the names in expressions against the scopes that are open."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from openqasm3 import ast

from peval.core.spelling import suggestion
from peval.qasm_reader.classical.functions import ARITIES, CONSTANTS
from peval.qasm_reader.errors import counted, invalid, too_large, unsupported
from peval.qasm_reader.limits import MOST_NESTED, MOST_QUBITS, MOST_STATEMENTS
from peval.qasm_reader.text import dialects, likely_mistakes
from peval.qasm_reader.text.nodes import children, literal_index, unindexed
from peval.qasm_reader.text.symbols import Definition, Log, Role, Symbol

_LITERALS = (ast.IntegerLiteral, ast.FloatLiteral, ast.DurationOf)


class Scopes:
    """The declarations that are visible, and a log of their uses."""

    def __init__(self, version: int) -> None:
        self.version = version
        self.log = Log()
        self.scopes: list[dict[str, Symbol]] = [{}]
        self.subroutines: dict[str, Definition] = {}
        self.bodiless: dict[str, str] = {}
        """What can be called but has no circuit, with the keyword that declared it."""
        self.inside: Definition | None = None
        self.size = 0
        self.physical_qubits = 0
        self.has_registers = False
        self._empty: set[str] = set()
        self._built_in: set[str] = set()
        """The built-in constants that a gate or a subroutine uses."""
        self._whole: Any = None
        """The expression that is all of a statement's value."""

    @property
    def is_in_gate(self) -> bool:
        return self.inside is not None and type(self.inside.node) is ast.QuantumGateDefinition

    @contextmanager
    def scope(self) -> Iterator[None]:
        self.scopes.append({})
        yield
        self.scopes.pop()

    def drops(self, node: Any) -> bool:
        """Whether a global statement declares an empty register, which is then left out."""
        if name := dialects.empty_register(node):
            self._empty.add(name)
        return bool(name)

    def declare(
        self, name: str, role: Role, aliased: tuple[Symbol, ...] = (), of: Any = None
    ) -> None:
        # A gate's declarations run first when it is inverted, so they must hide nothing.
        hides = self.is_in_gate and len(self.scopes) > 2 and self._find(name) is not None
        if name in self.scopes[-1] or (hides and (aliased or role is Role.CONSTANT)):
            raise invalid(f"{name!r} is declared twice.", "Rename one of them.")
        is_global = len(self.scopes) == 1
        if is_global and name in self._built_in:
            message = f"{name!r} is declared after a definition has used the built-in {name}."
            raise invalid(message, "Rename it.")
        is_integer, position = isinstance(of, ast.IntType | ast.UintType), self.log.declarations
        self.scopes[-1][name] = Symbol(name, role, is_global, position, aliased, is_integer)
        self.log.declarations += 1

    def is_declared(self, name: str) -> bool:
        return self._find(name) is not None

    def _is_integer(self, name: str) -> bool:
        return (symbol := self._find(name)) is not None and symbol.is_integer

    def _find(self, name: str) -> Symbol | None:
        for scope in reversed(self.scopes):
            if name in scope:
                return scope[name]
        return None

    def symbol(self, name: str) -> Symbol:
        """The declaration that a use of a name refers to."""
        symbol = self._find(name)
        if symbol is None:
            if name.startswith("$"):
                return self._physical(name)
            if name in CONSTANTS:
                if self.inside:
                    self._built_in.add(name)
                return Symbol(name, Role.CONSTANT)
            if name in self._empty:
                raise invalid(f"The register {name!r} is empty, and cannot be used.")
            visible = [*CONSTANTS, *(name for scope in self.scopes for name in scope)]
            fix = suggestion(name, visible) or "Declare it before this line."
            raise invalid(f"{name!r} is not declared.", fix)
        is_hidden = self.inside and symbol.is_global and symbol.role is not Role.CONSTANT
        if is_hidden and (self.is_in_gate or symbol.role is not Role.QUBITS):
            message = f"The global {name!r} is not visible inside a gate or a subroutine."
            raise invalid(message, "Pass it as an argument, or make it const.")
        if symbol.role is not Role.QUBITS:
            self.log.reads.append(symbol)
        return symbol

    def _physical(self, name: str) -> Symbol:
        if self.is_in_gate:
            raise invalid(f"A gate's body cannot use the physical qubit {name}.")
        if len(name) > len(str(MOST_QUBITS)) + 1 or int(name[1:]) >= MOST_QUBITS:
            raise too_large(f"A program may have {MOST_QUBITS:,} qubits, and this uses {name}.")
        self.physical_qubits = max(self.physical_qubits, int(name[1:]) + 1)
        self.check_one_kind_of_qubit()
        return Symbol(name, Role.QUBITS)

    def check_one_kind_of_qubit(self) -> None:
        if self.has_registers and self.physical_qubits:
            message = "The program has both declared qubits and physical ones, such as $0."
            raise unsupported(message, "Use one kind, since both are numbered from wire 0.")

    def expression(self, node: Any) -> None:
        """Check an expression, a type, an index or an operand."""
        kind = type(node)
        if kind is ast.Identifier:
            self.symbol(node.name)
        elif kind is ast.FunctionCall:
            self._call(node)
        elif kind is ast.QuantumMeasurement:
            self.operand(node.qubit)
            self.log.measurements += 1
        elif kind is ast.QuantumCallExpression:
            self.refuse_bodiless(node.name.name)
            raise invalid(f"{node.name.name!r} gives no value when it is called like a gate.")
        elif node is not None and kind not in _LITERALS:
            if kind is ast.BinaryExpression:
                likely_mistakes.check_comparison(node)
            for child in children(node):
                self.expression(child)

    def real(self, node: Any) -> None:
        """Check an expression that is used as a real number."""
        self.expression(node)
        if self.version == 3:
            likely_mistakes.check_real(node, self._is_integer)

    def whole_value(self, node: Any, is_real: bool = False) -> None:
        """Check what a statement stores, returns or discards."""
        self._whole = node
        (self.real if is_real else self.expression)(node)

    def constant(self, node: Any, what: str) -> None:
        """Check an expression or a type that may only use constants."""
        before = self.log.quantum
        self.expression(node)
        if self.log.quantum > before:
            raise invalid(f"{what} must be constant, and depends on qubits.")

    def operand(self, node: Any) -> None:
        """Check the qubits of a gate or a measurement."""
        base, indices = unindexed(node)
        if (role := self.symbol(base.name).role) is not Role.QUBITS:
            raise invalid(f"{base.name!r} is {role}, and is used as a qubit.")
        self.log.quantum += 1
        if indices and literal_index(indices) is None:
            self.expression(node)

    def target(self, node: Any) -> None:
        """Check what is assigned to."""
        base, indices = unindexed(node)
        if type(base) is not ast.Identifier:
            raise invalid("Only a variable can be passed as a mutable array.")
        symbol = self.symbol(base.name)
        if symbol.role is not Role.VARIABLE:
            raise invalid(f"{base.name!r} is {symbol.role}, and cannot be assigned to.")
        reads = len(self.log.reads)
        self.expression(node)
        for read in self.log.reads[reads:]:
            if read is not symbol:
                read.indexes.add(symbol)
        self.log.writes.append((symbol, literal_index(indices)))

    def refuse_bodiless(self, name: str) -> None:
        if keyword := self.bodiless.get(name):
            message = f"{name!r} is called, and its `{keyword}` gives no circuit or code for it."
            raise unsupported(
                message, f"Define it with `{'def' if keyword == 'extern' else 'gate'}`."
            )

    def _call(self, node: Any) -> None:
        name = node.name.name
        node.subroutine = self.subroutines.get(name)
        if node.subroutine:
            if node.subroutine.exits and node is not self._whole:
                message = f"{name!r} may `end` the program, and is called inside an expression."
                raise unsupported(message, "Assign its result to a variable first.")
            self.subroutine_call(node.subroutine, node.arguments)
            return
        self.refuse_bodiless(name)
        if name not in ARITIES:
            fix = suggestion(name, [*ARITIES, *self.subroutines]) or "Define it before this line."
            raise invalid(f"There is no function {name!r}.", fix)
        check_count(name, ARITIES[name], len(node.arguments), "argument")
        for argument in node.arguments:
            (self.real if ARITIES[name] == 1 else self.expression)(argument)

    def subroutine_call(self, called: Definition, arguments: list[Any]) -> None:
        name, parameters = called.node.name.name, called.node.arguments
        check_count(name, len(parameters), len(arguments), "argument")
        if self.is_in_gate and (called.is_quantum or called.exits):
            raise invalid(f"A gate's body cannot call the subroutine {name!r}.")
        for parameter, argument in zip(parameters, arguments, strict=True):
            is_mutable = getattr(parameter, "access", None) is ast.AccessControl.mutable
            (self.target if is_mutable else self.expression)(argument)
        called.is_recursive |= called is self.inside
        self.log.quantum += called.is_quantum
        self.log.measurements += called.measures
        self.log.exits += called.exits
        self.write_out(called)

    def write_out(self, called: Definition) -> None:
        """Count a call of a gate or a subroutine against the limits."""
        if self.inside and called is not self.inside:
            self.inside.depth = max(self.inside.depth, called.depth + 1)
        elif called.depth > MOST_NESTED:
            message = f"Gates or subroutines call each other more than {MOST_NESTED} deep."
            raise too_large(message, "Write some of them out.")
        self.grow(called.size)

    def grow(self, statements: int) -> None:
        """Count statements that will run. A definition is only too large once it is used."""
        self.size += statements
        if self.size > MOST_STATEMENTS and self.inside is None:
            message = (
                f"With its gates and subroutines written out, the program has more than "
                f"{MOST_STATEMENTS:,} statements."
            )
            raise too_large(message, "Write what repeats as a loop, or with pow(n) @.")


def check_count(name: str, wanted: int, given: int, noun: str) -> None:
    """Refuse a call with the wrong number of arguments, parameters or qubits."""
    if wanted != given:
        raise invalid(f"{name!r} takes {counted(wanted, noun)}, and is given {given:,}.")
