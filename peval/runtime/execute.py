"""Compiles MLIR text with Catalyst into a Python function of flat arrays."""

from collections.abc import Callable, Sequence
from functools import cache
from importlib.util import find_spec
from typing import Any

import numpy as np
from jax.extend.mlir import ir
from jax.interpreters.mlir import make_ir_context

from peval.core.errors import Code, PevalError
from peval.ir.op_id import type_text
from peval.patches.registry import Patch
from peval.patches.targets import patched_subclass

_LONGEST_DIAGNOSTIC = 2000


def require_catalyst(user: str) -> None:
    """Raise `missing-dependency` for the feature named `user`, if Catalyst is not installed."""
    if find_spec("catalyst") is None:
        message = f"{user} needs Catalyst, which is not installed."
        raise PevalError(Code.MISSING_DEPENDENCY, message, "Install pennylane-catalyst.")


def compile_text(text: str, entry: str, results: Sequence[Any]) -> Callable[..., list[Any]]:
    """A function of the flat arguments, which gives flat results of these abstract values."""
    require_catalyst("Program.run")
    from peval.runtime import _catalyst as catalyst
    from peval.runtime.marshalling import call

    options = catalyst.CompileOptions()
    workspace = catalyst.WorkspaceManager.get_or_create_workspace(entry, None)
    try:
        binary, _ = catalyst.Compiler(options).run_from_ir(text, entry, workspace)
        context = make_ir_context()
        types = [ir.Type.parse(_declared_type(aval), context) for aval in results]
        function = catalyst.CompiledFunction(binary, entry, types, None, options)
    except (catalyst.CompileError, OSError) as error:
        message = f"Catalyst could not compile the program:\n{str(error)[:_LONGEST_DIAGNOSTIC]}"
        fix = "Program.mlir(for_device=True) gives the text that it refers to."
        raise PevalError(Code.COMPILER, message, fix) from error
    function.workspace = workspace  # The folder is deleted with its last reference.

    def run(*arguments: Any) -> list[Any]:
        try:
            return call(function, arguments, [aval.dtype for aval in results])
        except RuntimeError as error:
            raise PevalError(Code.COMPILER, f"Catalyst's runtime stopped: {error}") from error

    return run


def _declared_type(aval: Any) -> str:
    """Catalyst returns no float of under 32 bits, so such a result passes for an integer."""
    is_narrow = aval.dtype.kind in "fV" and aval.dtype.itemsize < 4
    return type_text(np.dtype(f"i{aval.dtype.itemsize}") if is_narrow else aval.dtype, aval.shape)


def with_exact_boundary(compiled: Any) -> Any:
    """Make a `qml.qjit` object pass arguments and results as `Program.run` does."""
    compiled.__class__ = _with_boundary(type(compiled))  # type: ignore[arg-type]
    return compiled


@cache
def _with_boundary(cls: type) -> type:
    from peval.runtime.marshalling import exact_run

    return patched_subclass(cls, {Patch.QJIT_RUN: exact_run})
