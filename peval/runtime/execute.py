"""Compiling our MLIR text with Catalyst, and calling the result."""

from collections.abc import Callable, Sequence
from importlib.util import find_spec
from typing import Any

import numpy as np
from jax.extend.mlir import ir
from jax.interpreters.mlir import make_ir_context

from peval.core.errors import Code, PevalError

_LONGEST_DIAGNOSTIC = 2000


def require_catalyst(user: str) -> None:
    if find_spec("catalyst") is None:
        message = f"{user} needs Catalyst, which is not installed."
        raise PevalError(Code.MISSING_DEPENDENCY, message, "Install pennylane-catalyst.")


def compile_text(text: str, entry: str, result_types: Sequence[str]) -> Callable[..., list[Any]]:
    """A function of the flat arguments, which gives the flat results."""
    require_catalyst("Program.run")
    from peval.runtime import _catalyst as catalyst

    options = catalyst.CompileOptions()
    workspace = catalyst.WorkspaceManager.get_or_create_workspace(entry, None)
    try:
        library, _ = catalyst.Compiler(options).run_from_ir(text, entry, workspace)
        context = make_ir_context()
        types = [ir.Type.parse(type_, context) for type_ in result_types]
        function = catalyst.CompiledFunction(library, entry, types, None, options)
    except (catalyst.CompileError, OSError) as error:
        message = f"Catalyst could not compile the program:\n{str(error)[:_LONGEST_DIAGNOSTIC]}"
        fix = "Program.mlir(for_device=True) gives the text that it refers to."
        raise PevalError(Code.COMPILER, message, fix) from error
    function.workspace = workspace  # The folder is deleted with its last reference.

    def run(*arguments: Any) -> list[Any]:
        try:
            return list(function(*(np.asarray(array, order="C") for array in arguments)))
        except RuntimeError as error:
            raise PevalError(Code.COMPILER, f"Catalyst's runtime stopped: {error}") from error

    return run
