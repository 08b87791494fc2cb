"""Questions about the syntax tree that need no values."""

from collections.abc import Iterator
from typing import Any

from openqasm3 import ast

from peval.qasm_reader.text.symbols import Exit

DECLARATIONS = (
    ast.QubitDeclaration,
    ast.ClassicalDeclaration,
    ast.ConstantDeclaration,
    ast.IODeclaration,
    ast.AliasStatement,
)
EXITS = {
    ast.BreakStatement: Exit.BREAK,
    ast.ContinueStatement: Exit.CONTINUE,
    ast.ReturnStatement: Exit.RETURN,
    ast.EndStatement: Exit.END,
}


def children(node: Any) -> Iterator[Any]:
    """The nodes directly inside an expression, an operand or a type."""
    pending = [value for value in reversed(vars(node).values()) if value is not None]
    while pending:
        item = pending.pop()
        if type(item) is list:
            pending += reversed(item)
        elif isinstance(item, ast.QASMNode):
            yield item


def descendants(node: Any) -> Iterator[Any]:
    """An expression and all the nodes inside it."""
    pending = [node]
    while pending:
        yield (node := pending.pop())
        pending += children(node)


def unindexed(node: Any) -> tuple[Any, list[Any]]:
    """What is indexed, and the contents of each pair of brackets after it."""
    if type(node) is ast.IndexedIdentifier:
        return node.name, node.indices
    indices = []
    while type(node) is ast.IndexExpression:
        indices.append(node.index)
        node = node.collection
    return node, indices[::-1]


def joined(node: Any) -> list[Any]:
    """The operands of a chain of `++`, or the node alone."""
    parts = []
    while type(node) is ast.Concatenation:
        parts.append(node.rhs)
        node = node.lhs
    return [node, *reversed(parts)]


def literal_index(indices: list[Any]) -> int | None:
    """The 3 of `c[3]`, and `None` for any other way to index."""
    if len(indices) == 1 and type(indices[0]) is list and len(indices[0]) == 1:
        (index,) = indices[0]
        return index.value if type(index) is ast.IntegerLiteral else None
    return None


def calls_subroutine(expression: Any) -> bool:
    """Whether evaluating an expression may do more than give a value."""
    return any(getattr(node, "subroutine", None) for node in descendants(expression))


def else_ifs(branch: Any) -> list[Any]:
    """An `if` and those that follow it as `else if`, while their conditions only give a value."""
    chain = [branch]
    while len(rest := chain[-1].else_block) == 1 and type(rest[0]) is ast.BranchingStatement:
        if calls_subroutine(rest[0].condition):
            break
        chain.append(rest[0])
    return chain
