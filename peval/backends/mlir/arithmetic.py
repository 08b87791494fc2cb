"""Lowers classical equations to StableHLO text with JAX, to be spliced into a function."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import jax
from jax.extend.core import jaxpr_as_fun

from peval.backends.catalyst.substitutes import guarded
from peval.backends.mlir.syntax import identifier
from peval.core._jax import use_shardy_partitioner
from peval.core.errors import Code, PevalError
from peval.core.jaxprs import captured, to_jaxpr
from peval.core.values import Compute, Unknown, Value

_STRING = r'"(?:[^"\\]|\\.)*"'
_SYMBOL = rf"@(?:{_STRING}|[\w.$]+)"
_NAME = re.compile(rf"{_SYMBOL}|{_STRING}|%[\w.]+")
_DEFINITION = re.compile(rf"^func\.func \w+ ({_SYMBOL})", re.MULTILINE)
_INDENT = "    "


@dataclass
class Snippet:
    """JAX's text for some equations, in JAX's own names."""

    inputs: list[Value]
    outputs: list[Unknown]
    lines: list[str]
    returned: list[str]
    helpers: list[str]
    """The lines of the functions that it calls."""

    def renamed(
        self, prefix: str, arguments: Sequence[str]
    ) -> tuple[list[str], list[str], list[str]]:
        """The lines, the outputs' names and the helpers, with names that clash with no others."""
        given = {f"%arg{position}": name for position, name in enumerate(arguments)}
        # Any other symbol, such as a LAPACK routine, is the name of something outside.
        functions = {
            symbol: f"@{prefix}_{identifier(symbol)}_{number}"
            for number, symbol in enumerate(_DEFINITION.findall("\n".join(self.helpers)))
        }

        def in_helper(found: re.Match[str]) -> str:
            return functions.get(found[0], found[0])

        def in_body(found: re.Match[str]) -> str:
            if found[0][0] != "%":
                return in_helper(found)
            return given.get(found[0]) or f"%{prefix}_{found[0][1:]}"

        return (
            [_NAME.sub(in_body, line) for line in self.lines],
            [_NAME.sub(in_body, name) for name in self.returned],
            [_NAME.sub(in_helper, line) for line in self.helpers],
        )


def lower(code: Sequence[Compute]) -> Snippet:
    """The StableHLO for a run of pure equations. An impure one is an `unsupported` error."""
    for compute in code:
        if not compute.pure:
            message = f"The JAX primitive {compute.primitive.name} has no MLIR of its own."
            fix = "Compile the function with peval.qjit, or leave callbacks and prints out."
            raise PevalError(Code.UNSUPPORTED, message, fix, compute.site)
    outputs = [output for compute in code for output in compute.outputs]
    inputs = captured((), code, outputs)
    types = [jax.ShapeDtypeStruct(v.aval.shape, v.aval.dtype) for v in inputs]
    function: Any = jaxpr_as_fun(to_jaxpr(inputs, [guarded(c) for c in code], outputs))
    with jax.core.eval_context(), use_shardy_partitioner(False):  # Catalyst lacks its dialect.
        text = jax.jit(function, keep_unused=True).lower(*types).as_text()

    lines = text.splitlines()[:-1]
    start = next(n for n, line in enumerate(lines) if line.startswith("  func.func public @main"))
    end = lines.index("  }", start)
    returned = re.findall(r"%[\w#.]+", lines[end - 1])
    body = [_qualified(line.removeprefix(_INDENT)) for line in lines[start + 1 : end - 1]]
    helpers = [line[2:] for line in lines[end + 1 :]]
    return Snippet(inputs, outputs, body, returned, helpers)


def _qualified(line: str) -> str:
    # Only directly inside a function may `func.` be left out.
    return line.replace("= call @", "= func.call @", 1)
