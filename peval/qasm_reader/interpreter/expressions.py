"""The values of expressions, and the types that declarations name."""

from abc import abstractmethod
from math import prod
from typing import Any

from openqasm3 import ast

from peval.qasm_reader.classical import functions
from peval.qasm_reader.classical.casts import as_integer, cast, stored, timing_error
from peval.qasm_reader.classical.data import Data, Opaque, both, either, is_known, negation
from peval.qasm_reader.classical.indexing import concatenated, stacked
from peval.qasm_reader.classical.operators import binary, floating, unary
from peval.qasm_reader.classical.values import BOOL, COMPLEX, FLOAT, INT, Cell, Kind, Type, Value
from peval.qasm_reader.errors import counted, invalid, too_large
from peval.qasm_reader.interpreter.state import Entity, State
from peval.qasm_reader.limits import MOST_BITS, MOST_DIMENSIONS, MOST_ELEMENTS, WIDEST_INTEGER
from peval.qasm_reader.quantum.qubits import Qubits
from peval.qasm_reader.text.nodes import calls_subroutine, descendants, joined
from peval.qasm_reader.text.symbols import Effects

_SIZED = {
    ast.IntType: Kind.INT,
    ast.UintType: Kind.UINT,
    ast.FloatType: Kind.FLOAT,
    ast.AngleType: Kind.ANGLE,
}


class Expressions(State):
    """Evaluates expressions, but leaves names and indices to a subclass."""

    @abstractmethod
    def read(self, node: Any) -> Value:
        """The value of a name, or of an indexed expression."""

    @abstractmethod
    def measure(self, operand: Any) -> Value: ...

    @abstractmethod
    def entity(self, node: Any) -> Entity:
        """The qubits or the variable that an expression stands for."""

    def value(self, node: Any) -> Value:
        match node:
            case ast.IntegerLiteral(number):
                return Value(INT, number)
            case ast.FloatLiteral(number):
                return Value(FLOAT, number)
            case ast.Identifier() | ast.IndexExpression() | ast.IndexedIdentifier():
                return self.read(node)
            case ast.BinaryExpression(op, lhs, rhs):
                if op.name in ("&&", "||"):
                    return Value(BOOL, self._logical(op.name, lhs, rhs))
                is_real = self.version == 2 and op.name in ("+", "-", "*", "/", "**")
                return (floating if is_real else binary)(op.name, self.value(lhs), self.value(rhs))
            case ast.UnaryExpression(op, operand):
                return unary(op.name, self.value(operand))
            case ast.Cast(to, operand):
                return self._cast(self.value(operand), to)
            case ast.FunctionCall(name, arguments):
                if not node.subroutine:
                    return functions.call(name.name, list(map(self.value, arguments)))
                if (result := self.call(node.subroutine, arguments)) is None:
                    raise invalid(f"{name.name!r} returns nothing, and its value is used.")
                return result
            case ast.QuantumMeasurement(operand):
                return self.measure(operand)
            case ast.BooleanLiteral(truth):
                return Value(BOOL, truth)
            case ast.BitstringLiteral(number, width):
                return cast(Value(INT, number), Type(Kind.BITS, width))
            case ast.ImaginaryLiteral(number):
                return Value(COMPLEX, complex(0, number))
            case ast.SizeOf(target, dimension):
                return Value(INT, self._size(self.entity(target), dimension))
            case ast.Concatenation():
                return concatenated(list(map(self.value, joined(node))))
            case ast.DurationLiteral() | ast.DurationOf():
                raise timing_error()
        raise invalid("A list in braces can only give an array its first value.")

    def value_as(self, node: Any, to: Type) -> Value:
        """The value that is assigned to something of this type."""
        if type(node) is ast.ArrayLiteral and to.shape:
            if len(node.values) != to.shape[0]:
                message = f"{to} is given {counted(len(node.values), 'item')}, not {to.shape[0]}."
                raise invalid(f"An {message}")
            row = to._replace(shape=to.shape[1:])
            return stacked([self.value_as(item, row) for item in node.values], to)
        value = self.value(node)
        if type(node) is ast.QuantumMeasurement:
            check_measured(value, to.width or 1 if to.kind is Kind.BITS or to.is_truth else None)
        return stored(value, to)

    def test(self, node: Any) -> Data:
        """The truth of a condition."""
        return cast(self.value(node), BOOL).data

    def integer(self, node: Any, what: str) -> Value:
        """An index or a bound of a range, as an `int`."""
        value = self.value(node)
        if self.version == 2 and type(value.data) is float and value.data.is_integer():
            return Value(INT, int(value.data))
        return value if value.type == INT else cast(as_integer(value, what), INT)

    def constant(self, node: Any, what: str, least: int, most: int) -> int:
        """A size, a width or a number of controls."""
        number = self.integer(node, what).data
        if not is_known(number):
            raise invalid(f"{what} must be constant.", "Compute it from literals and `const`s.")
        if number < least:
            raise invalid(f"{what} is {number}, and must be at least {least}.")
        if number > most:
            raise too_large(f"{what} is more than {most:,}.")
        return int(number)

    def type_of(self, node: Any) -> Type:
        if type(node) in _SIZED:
            width = node.size and self.constant(node.size, "A type's width", 1, WIDEST_INTEGER)
            return Type(_SIZED[type(node)], width)
        match node:
            case ast.BitType(None):
                return Type(Kind.BIT)
            case ast.BitType(size):
                return Type(Kind.BITS, self.constant(size, "A register's size", 1, MOST_BITS))
            case ast.BoolType():
                return BOOL
            case ast.ComplexType():
                return COMPLEX
            case ast.ArrayType(base, list(sizes)) | ast.ArrayReferenceType(base, list(sizes)):
                shape = [self.constant(n, "An array's length", 0, MOST_ELEMENTS) for n in sizes]
                return self.array_of(base, tuple(shape))
        return Type(Kind.DURATION)

    def array_of(self, base: Any, shape: tuple[int, ...]) -> Type:
        element = self.type_of(base)
        if element.kind is Kind.BITS:
            raise invalid("An array cannot hold bit registers.", "Use unsigned integers.")
        if prod(shape) > MOST_ELEMENTS or len(shape) > MOST_DIMENSIONS:
            message = (
                f"An array may have {MOST_ELEMENTS:,} elements in {MOST_DIMENSIONS} dimensions."
            )
            raise too_large(message)
        if (element.width or 0) > 64 and not element.is_real:
            raise too_large(f"An array's elements may have 64 bits, and these are {element}.")
        return element._replace(shape=shape)

    def _cast(self, value: Value, node: Any) -> Value:
        to = self.type_of(node)
        is_bare_angle = to == Type(Kind.ANGLE) and value.type.kind in (Kind.BITS, Kind.ANGLE)
        return cast(value, Type(Kind.ANGLE, value.type.width) if is_bare_angle else to)

    def _logical(self, op: str, lhs: Any, rhs: Any) -> Data:
        first, combine = self.test(lhs), both if op == "&&" else either
        # The second operand is only skipped at run time where evaluating it could be noticed.
        if not (is_known(first) or type(first) is Opaque or calls_subroutine(rhs)):
            return combine(first, self.test(rhs))
        second = Cell(Value(BOOL, op == "||"))

        def evaluate() -> None:
            second.value = Value(BOOL, self.test(rhs))

        needed = first if op == "&&" else negation(first)
        self.machine.branch(needed, evaluate, cells=self.cells_for(self._passed(rhs), [second]))
        return combine(first, second.value.data)

    def _passed(self, expression: Any) -> Effects:
        """The effects of the calls in an expression: at most, on each array that it names."""
        if not calls_subroutine(expression):
            return Effects()
        names = {node.name for node in descendants(expression) if type(node) is ast.Identifier}
        held = {name: self.names.get(name) for name in sorted(names)}
        arrays = [n for n, h in held.items() if isinstance(h, Cell) and h.value.type.shape]
        return Effects(tuple((name, None) for name in arrays))

    def _size(self, held: Entity, dimension: Any) -> int:
        if isinstance(held, Qubits):
            return held.size
        of = held.value.type
        shape = of.shape or ((of.width or 0,) if of.kind is Kind.BITS else ())
        if not shape:
            raise invalid(f"sizeof needs an array, and is given {of}.")
        axis = self.constant(dimension, "The dimension in sizeof", 0, 2**63) if dimension else 0
        if axis >= len(shape):
            raise invalid(f"sizeof asks for dimension {axis} of an {of}.")
        return shape[axis]


def check_measured(outcomes: Value, bits: int | None) -> None:
    """Refuse to store outcomes in another number of bits."""
    if bits is not None and bits != (qubits := outcomes.type.width or 1):
        message = f"{counted(qubits, 'qubit')} cannot be measured into {counted(bits, 'bit')}."
        raise invalid(message, "Give both the same size.")
