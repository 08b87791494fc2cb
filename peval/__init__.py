"""A partial-evaluation compiler that lets PennyLane's decomposition rules see constants."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from peval.core.errors import PevalError, PevalWarning
from peval.core.limits import Limits

if TYPE_CHECKING:
    from peval import rules
    from peval.analysis.resources import Resources
    from peval.api import qjit, specialize
    from peval.core.partial_eval import partial_eval
    from peval.pipeline.transform import decompose
    from peval.program import Program
    from peval.qasm_reader.function import from_qasm

__all__ = [
    "Limits",
    "PevalError",
    "PevalWarning",
    "Program",
    "Resources",
    "decompose",
    "from_qasm",
    "partial_eval",
    "qjit",
    "rules",
    "specialize",
]

# Loaded on first use, because JAX and PennyLane take seconds to import.
_MODULES = {
    "Program": "program",
    "Resources": "analysis.resources",
    "decompose": "pipeline.transform",
    "from_qasm": "qasm_reader.function",
    "partial_eval": "core.partial_eval",
    "qjit": "api",
    "specialize": "api",
}


def __getattr__(name: str) -> Any:
    if name == "rules":
        return import_module("peval.rules")
    if name not in _MODULES:
        raise AttributeError(f"module 'peval' has no attribute {name!r}")
    return getattr(import_module(f"peval.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
