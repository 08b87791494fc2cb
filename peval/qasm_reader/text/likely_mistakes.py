"""Warnings for valid version 3 that seldom means what its author wanted."""

from collections.abc import Callable
from typing import Any

from openqasm3 import ast, dumps

from peval.qasm_reader.errors import warn


def check_real(expression: Any, is_integer: Callable[[str], bool], is_term: bool = True) -> None:
    """Warn of a quotient such as `1 / 2`, in an expression that is used as a real number."""
    match expression:
        case ast.BinaryExpression(op, ast.IntegerLiteral(a), ast.IntegerLiteral(b)):
            if op.name == "/" and b and a % b:
                rest = (
                    f"is {a // b}, since OpenQASM 3 divides integers as C does. Write {a}.0 / {b}"
                )
                warn(f"{a} / {b}", f"{rest} for a fraction.")
        case ast.BinaryExpression(op, lhs, rhs):
            if is_term and op.name == "/" and _is_whole(expression, is_integer):
                rest = (
                    "drops the remainder, since OpenQASM 3 divides integers as C does. Cast one "
                    "side to float for a fraction, or the quotient to int if that is meant."
                )
                warn(dumps(expression), rest)
                return
            for side in (lhs, rhs):
                check_real(side, is_integer, is_term and op.name in ("+", "-", "*", "/"))
        case ast.UnaryExpression(_, operand):
            check_real(operand, is_integer, is_term)


def _is_whole(expression: Any, is_integer: Callable[[str], bool]) -> bool:
    match expression:
        case ast.BinaryExpression(_, lhs, rhs):
            return _is_whole(rhs, is_integer) and _is_whole(lhs, is_integer)
        case ast.UnaryExpression(_, operand):
            return _is_whole(operand, is_integer)
        case ast.Identifier(name):
            return is_integer(name)
    return type(expression) is ast.IntegerLiteral


def check_comparison(expression: Any) -> None:
    """Warn of a test such as `int[2](c) == 3`, whose signed side never gets that high."""
    match expression.lhs, expression.rhs:
        case ast.Cast(ast.IntType(ast.IntegerLiteral(width))), ast.IntegerLiteral(number):
            if expression.op.name == "==" and number.bit_length() == width > 1:
                rest = f"is signed, so it never equals {number}. Cast to uint[{width}]."
                warn(f"The int[{width}]", rest)
