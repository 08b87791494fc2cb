"""What other tools write that the language gives no meaning to."""

import re
from collections.abc import Callable, Iterable
from typing import Any

from openqasm3 import ast

from peval.qasm_reader.errors import unsupported
from peval.qasm_reader.text.nodes import descendants

_PULSES = re.compile(r"\b(play|capture\w*|(set|shift)_\w+)\s*\(")
_ACTING_PRAGMA = re.compile(r"\s*braket\s+(unitary|noise)\b")
_LABEL = re.compile(r"[IXYZ]+|[lr]")


def check_directive(node: Any) -> None:
    """Refuse a `cal` or a pragma that acts on qubits, since the circuit would differ without it."""
    if type(node) is ast.CalibrationStatement:
        if _PULSES.search(node.body):
            message = "A `cal` block plays pulses or changes frames, which no circuit can hold."
            raise unsupported(message, "Write what it does as gates.")
    elif found := _ACTING_PRAGMA.match(node.command):
        message = f"The pragma `braket {found[1]}` acts on qubits, and peval does not read it."
        raise unsupported(message, "Write what it does as gates, or remove it.")


def blank_labels(
    arguments: list[Any], unused: Iterable[int], is_declared: Callable[[str], bool]
) -> None:
    """Make 0 of what Qiskit passes to a gate that ignores it: amplitudes, and labels like `XY`."""
    for position in unused:
        for node in arguments[position : position + 1]:
            name = node.name if type(node) is ast.Identifier else ""
            is_label = _LABEL.fullmatch(name) and not is_declared(name)
            if is_label or any(type(part) is ast.ImaginaryLiteral for part in descendants(node)):
                arguments[position] = ast.IntegerLiteral(0)


def empty_register(node: Any) -> str | None:
    """The name that a statement such as `creg c[0];` declares."""
    match node:
        case ast.QubitDeclaration(
            ast.Identifier(name), ast.IntegerLiteral(0)
        ) | ast.ClassicalDeclaration(
            ast.BitType(ast.IntegerLiteral(0)), ast.Identifier(name), None
        ):
            return str(name)
    return None
