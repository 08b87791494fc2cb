"""Classical equations as StableHLO, lowered by JAX and then spliced into our text."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import jax
from jax.extend.core import jaxpr_as_fun

from peval.core._jax import use_shardy_partitioner
from peval.core.errors import Code, PevalError
from peval.core.jaxprs import captured, to_jaxpr
from peval.core.values import Compute, Unknown, Value

_NAME = re.compile(r'"[^"]*"|[%@][\w.]+')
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

        def rename(lines: Sequence[str], is_local: Callable[[str], bool]) -> list[str]:
            def new_name(found: re.Match[str]) -> str:
                name = found[0]
                if name[0] == '"' or (name[0] == "%" and not is_local(name)):
                    return name
                return given.get(name) or f"{name[0]}{prefix}_{name[1:]}"

            return [_NAME.sub(new_name, line) for line in lines]

        def always(_: str) -> bool:
            return True

        helpers = rename(self.helpers, lambda _: False)
        return rename(self.lines, always), rename(self.returned, always), helpers


def lower(code: Sequence[Compute]) -> Snippet:
    for compute in code:
        if not compute.pure:
            raise PevalError(
                Code.UNSUPPORTED,
                f"The JAX primitive {compute.primitive.name} has no MLIR of its own.",
                fix="Compile the function with peval.qjit, or leave callbacks and prints out.",
                site=compute.site,
            )
    outputs = [output for compute in code for output in compute.outputs]
    inputs = captured((), code, outputs)
    types = [jax.ShapeDtypeStruct(v.aval.shape, v.aval.dtype) for v in inputs]
    function: Any = jaxpr_as_fun(to_jaxpr(inputs, code, outputs))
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
