"""`Program`: a specialised program, with methods to inspect, count, verify, export and run it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from jax.extend.core import ClosedJaxpr

from peval.analysis.drawing import as_text, check_drawable
from peval.analysis.explain.build import explain
from peval.analysis.explain.explanation import Explanation
from peval.analysis.resources import Resources, count_resources, program_resources
from peval.analysis.verify.verification import Verification, verify
from peval.backends.device_settings import settings_of
from peval.backends.mlir.module import entry_point, to_mlir
from peval.backends.packed_results import with_packed_results
from peval.backends.plxpr import on_catalysts_devices, to_plxpr
from peval.backends.tape import check_tape_size, to_tape
from peval.core._jax import quantum_config
from peval.core.errors import PevalError
from peval.core.recursion import deep_recursion
from peval.ir.nodes import Module
from peval.ir.printer import as_jaxpr
from peval.ir.sizes import fewest_steps
from peval.passes import Host
from peval.pipeline.compilation import Compilation, flat_arguments
from peval.pipeline.order import Group
from peval.pipeline.pass_runner import TO_CATALYST, new_context, run_passes
from peval.progress.stages import stage
from peval.runtime.execute import compile_text
from peval.session import session


@dataclass(frozen=True)
class Stats:
    """How much work specialising the rules took."""

    retraces: int
    """How often a rule was run."""
    hits: int
    """How often a specialised rule was used again."""


class _PrintableJaxpr(ClosedJaxpr):
    """JAX prints by recursion, with ten calls for each level of control flow."""

    def __str__(self) -> str:
        with deep_recursion():
            return str(self.jaxpr)

    __repr__ = __str__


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
        counts = self._compilation.counts
        return Stats(counts.retraces, counts.hits)

    @cached_property
    def jaxpr(self) -> ClosedJaxpr:
        """The residual program. Its quantum primitives are for reading, and may change."""
        with self._working("writing the jaxpr"):
            closed = as_jaxpr(self._module)
        return _PrintableJaxpr(closed.jaxpr, closed.consts)

    @cached_property
    def plxpr(self) -> ClosedJaxpr:
        """The program in PennyLane's own primitives, which `qml.qjit(capture=True)` can run."""
        with self._working("writing the plxpr"):
            with session():
                module = run_passes(self._module, new_context(self._options, Host()), TO_CATALYST)
            return to_plxpr(on_catalysts_devices(module))

    def tape(self, *args: Any) -> Any:
        """The gates that run for these arguments, as a PennyLane tape."""
        with self._working("writing the tape"), session():
            arguments = flat_arguments(self._module, args)
            check_tape_size(fewest_steps(self._module.main.code))
            return to_tape(self._module.main, arguments, self._options.limits)

    def draw(self, *args: Any) -> str:
        """The gates that run for these arguments, as a text diagram."""
        with self._working("drawing"):
            check_drawable(count_resources(self._module))
        with stage("drawing"):
            return as_text(self.tape(*args))

    def resources(self, id_style: str = "named") -> Resources:
        """Gate and qubit counts. `id_style` is `"named"`, `"positional"` or `"coarse"`."""
        with self._working("counting"):
            return program_resources(self._compilation, id_style)

    def explain(self) -> Explanation:
        """Which rule each operator got, what stayed unknown and why, and what to change."""
        with self._working("explaining"):
            try:
                _, layout = self._laid_out(for_device=False)
            except PevalError as error:
                layout = (f"{error.message} {error.fix}",)
            return explain(self._compilation, layout)

    def verify(self, *args: Any) -> Verification:
        """Check by simulation that the program, and each rule alone, matches the original."""
        with stage("verifying"), deep_recursion(self._options.limits):
            return verify(self._compilation, args)

    def mlir(self, for_device: bool = False) -> str:
        """MLIR text. With `for_device`, gates that the device lacks are lowered further."""
        with self._working("writing MLIR"):
            return to_mlir(self._laid_out(for_device)[0], settings_of)

    def qasm(self, *args: Any, version: int = 3, unroll: bool = False) -> str:
        """OpenQASM text. Arguments that are left out at the end become its `input` variables.

        Version 3 keeps loops, branches and shared bodies, unless `unroll` asks for the flat form
        that Qiskit reads. Version 2 is always flat, and has no global phase.
        """
        from peval.pipeline.qasm_output import to_qasm  # It is slow to import.

        with self._working("writing OpenQASM"), session():
            return to_qasm(self._compilation, args, version, unroll)

    def run(self, *args: Any) -> Any:
        """Compile the MLIR text with Catalyst, once, and run it on the program's device."""
        with self._working("running"):
            arguments = [known.value for known in flat_arguments(self._module, args)]
            return self._module.out_tree.unflatten(self._executable(*arguments))

    @contextmanager
    def _working(self, activity: str) -> Iterator[None]:
        with stage(activity), quantum_config(), deep_recursion(self._options.limits):
            yield

    @cached_property
    def _executable(self) -> Callable[..., Any]:
        module, unpack = with_packed_results(self._module, self._options.limits)
        with session():
            module = run_passes(module, new_context(self._options), TO_CATALYST)
        with stage("writing MLIR"):
            text = to_mlir(module, settings_of)
        with stage("Catalyst's compiler"):
            function = compile_text(text, *entry_point(module))
        return lambda *arguments: unpack(function(*arguments))

    def _laid_out(self, for_device: bool) -> tuple[Module, tuple[str, ...]]:
        context = new_context(self._options)
        with session() if for_device else nullcontext():
            module = run_passes(self._module, context, TO_CATALYST if for_device else Group.LAYOUT)
        return module, tuple(context.layouts)
