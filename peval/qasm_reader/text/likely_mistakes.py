"""Warnings for valid version 3 that seldom means what its author wanted."""

from typing import Any

from openqasm3 import ast

from peval.qasm_reader.errors import warn


def check_real(expression: Any) -> None:
    """Warn of a quotient such as `1 / 2`, in an expression that is used as a real number."""
    match expression:
        case ast.BinaryExpression(op, ast.IntegerLiteral(a), ast.IntegerLiteral(b)):
            if op.name == "/" and b and a % b:
                rest = (
                    f"is {a // b}, since OpenQASM 3 divides integers as C does. Write {a}.0 / {b}"
                )
                warn(f"{a} / {b}", f"{rest} for a fraction.")
        case ast.BinaryExpression(_, lhs, rhs):
            check_real(lhs)
            check_real(rhs)
        case ast.UnaryExpression(_, operand):
            check_real(operand)


def check_comparison(expression: Any) -> None:
    """Warn of a test such as `int[2](c) == 3`, whose signed side never gets that high."""
    match expression.lhs, expression.rhs:
        case ast.Cast(ast.IntType(ast.IntegerLiteral(width))), ast.IntegerLiteral(number):
            if expression.op.name == "==" and number.bit_length() == width > 1:
                rest = f"is signed, so it never equals {number}. Cast to uint[{width}]."
                warn(f"The int[{width}]", rest)
