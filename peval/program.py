"""A specialised program, and the ways to look at it and run it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from jax.extend.core import ClosedJaxpr

from peval.analysis.explaining import explain
from peval.analysis.explanation import Explanation
from peval.analysis.resources import Resources, count_resources
from peval.analysis.verification import Verification, verify
from peval.core._jax import quantum_config
from peval.core.errors import PevalError
from peval.frontend.backend import backend_of
from peval.frontend.compilation import Compilation, flat_arguments
from peval.frontend.device import lower_for_device
from peval.frontend.repairs import session
from peval.frontend.tapes import to_tape
from peval.ir.jaxpr import as_jaxpr
from peval.ir.layout import lay_out
from peval.ir.nodes import Module
from peval.mlir.module import entry_point, to_mlir
from peval.runtime.execute import compile_text


@dataclass(frozen=True)
class Stats:
    retraces: int
    """How often a rule was run."""
    hits: int
    """How often a specialised rule was used again."""


class Program:
    """What `peval.specialize` gives. Methods take the run-time arguments, without static ones."""

    def __init__(self, compilation: Compilation) -> None:
        self._compilation = compilation
        self._module = compilation.module
        self._options = compilation.options

    def __repr__(self) -> str:
        return f"<peval.Program {self._module.name}>"

    @property
    def stats(self) -> Stats:
        tally = self._compilation.tally
        return Stats(tally.retraces, tally.hits)

    @cached_property
    def jaxpr(self) -> ClosedJaxpr:
        """The residual program. Its quantum primitives are for reading, and may change."""
        with quantum_config():
            return as_jaxpr(self._module)

    def tape(self, *args: Any) -> Any:
        """The gates that run for these arguments, as a PennyLane tape."""
        with session():
            arguments = flat_arguments(self._module, args)
            return to_tape(self._module.main, arguments, self._options.limits)

    def resources(self, id_style: str = "named") -> Resources:
        """Gate and qubit counts. `id_style` is `"named"`, `"positional"` or `"coarse"`."""
        with quantum_config():
            return count_resources(self._module, id_style)

    def explain(self) -> Explanation:
        """Which rule each operator got, what stayed unknown and why, and what to change."""
        with quantum_config():
            try:
                _, layout = self._laid_out(for_device=False)
            except PevalError as error:
                layout = (f"{error.message} {error.fix}",)
            return explain(self._compilation, layout)

    def verify(self, *args: Any) -> Verification:
        """Simulate the program beside the undecomposed function, or else each rule alone."""
        return verify(self._compilation, args)

    def mlir(self, for_device: bool = False) -> str:
        """MLIR text. With `for_device`, gates that the device lacks are lowered further."""
        with quantum_config():
            return to_mlir(self._laid_out(for_device)[0], backend_of)

    def run(self, *args: Any) -> Any:
        """Compile the MLIR text with Catalyst, once, and run it on the program's device."""
        with quantum_config():
            arguments = [known.value for known in flat_arguments(self._module, args)]
            return self._module.out_tree.unflatten(self._executable(*arguments))

    @cached_property
    def _executable(self) -> Callable[..., Any]:
        module, _ = self._laid_out(for_device=True)
        return compile_text(to_mlir(module, backend_of), *entry_point(module))

    def _laid_out(self, for_device: bool) -> tuple[Module, tuple[str, ...]]:
        module, options = self._module, self._options
        if for_device:
            with session():
                module = lower_for_device(module, options.limits)
        return lay_out(module, options.layout, options.limits, sees_workflow=True)
