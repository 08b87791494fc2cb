"""The private names of Catalyst that peval uses. Importing this loads Catalyst."""

from collections.abc import Sequence
from typing import Any

from catalyst.compiled_functions import CompiledFunction
from catalyst.compiler import Compiler
from catalyst.pipelines import CompileOptions
from catalyst.tracing.type_signatures import filter_static_args
from catalyst.utils.exceptions import CompileError
from catalyst.utils.filesystem import WorkspaceManager

__all__ = [
    "CompileError",
    "CompileOptions",
    "CompiledFunction",
    "Compiler",
    "WorkspaceManager",
    "filter_static_args",
]


def execute(function: Any, arguments: Sequence[Any]) -> tuple[list[Any], list[Any], object]:
    """Catalyst's results, the memref descriptor of each, and the owner of their memory."""
    pointers, arrays = function.args_to_memref_descs(function.restype, arguments)
    owners = {array.ctypes.data: array for array in arrays}
    results = function._exec(function.shared_object, function.restype, None, owners, *pointers)
    memrefs = [getattr(pointers[0].contents, f"f{n}") for n in range(len(results))]
    return results, memrefs, owners
