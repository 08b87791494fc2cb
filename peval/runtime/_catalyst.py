"""The private names of Catalyst that peval uses. Importing this loads Catalyst."""

from catalyst.compiled_functions import CompiledFunction
from catalyst.compiler import Compiler
from catalyst.pipelines import CompileOptions
from catalyst.utils.exceptions import CompileError
from catalyst.utils.filesystem import WorkspaceManager

__all__ = ["CompileError", "CompileOptions", "CompiledFunction", "Compiler", "WorkspaceManager"]
