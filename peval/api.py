"""The public entry points `qjit` and `specialize`. `decompose` is in `pipeline/transform.py`."""

import warnings
from collections.abc import Callable, Iterable
from dataclasses import fields
from functools import partial
from typing import Any

from peval.core._jax import quantum_config
from peval.core.errors import Code, PevalError, PevalWarning
from peval.core.recursion import deep_recursion
from peval.counting.large_errors import warn_of_large_error
from peval.operators.options import Options, reusable
from peval.pipeline import decorate
from peval.pipeline.compilation import Subject, compile_subject
from peval.pipeline.transform import for_qjit
from peval.program import Program
from peval.progress.stages import stage
from peval.runtime.execute import require_catalyst, with_exact_boundary


def qjit(fn: Callable[..., Any] | None = None, /, **qjit_options: Any) -> Any:
    """Compile as `qml.qjit(capture=True)` does, with peval doing the decompositions.

        @peval.qjit
        @qml.transforms.decompose(gate_set={"RZ", "RY", "CNOT"})
        @qml.qnode(dev)
        def circuit(x): ...

    peval sees the whole workflow, so constants that are passed into a QNode are known too.
    """
    if fn is None:
        return partial(qjit, **qjit_options)
    if not callable(fn):
        message = f"peval.qjit takes a QNode or a function, and got {type(fn).__name__}."
        fix = "Pass the function itself, and give options by keyword."
        raise PevalError(Code.BAD_ARGUMENT, message, fix)
    require_catalyst("peval.qjit")
    if not qjit_options.pop("capture", True):
        message = "peval.qjit always captures, and got capture=False."
        raise PevalError(Code.BAD_OPTION, message, "Leave that option out.")
    if misplaced := [field.name for field in fields(Options) if field.name in qjit_options]:
        message = f"{misplaced[0]} is an option of peval.decompose, and not of peval.qjit."
        fix = f"Put @peval.decompose({misplaced[0]}=...) below @peval.qjit."
        raise PevalError(Code.BAD_OPTION, message, fix)
    if qjit_options.get("circuit_transform_pipeline"):
        message = (
            "Catalyst ignores circuit_transform_pipeline under capture, so its passes do not run. "
            "Put them on the QNode as decorators."
        )
        warnings.warn(message, PevalWarning, stacklevel=2)
    function = for_qjit(fn, has_own_pipelines=bool(qjit_options.get("pipelines")))
    return with_exact_boundary(decorate.qjit(function, qjit_options))


def specialize(
    fn: Any, *args: Any, static_argnums: int | Iterable[int] = (), **options: Any
) -> Program:
    """Specialise a QNode, a function, a plxpr, a tape or an operator, and return the `Program`.

        program = peval.specialize(circuit, 0.3, gate_set={"RZ", "RY", "CNOT"})
        print(program.resources())
        print(peval.specialize(algorithm, epsilon=1e-3).resources().t_count)

    `args` give the types of the run-time arguments. Those in `static_argnums` are known, and drop
    out of the program's signature. Options default to those of a decorator on `fn`.
    """
    with stage("capture"):
        compilation = compile_subject(Subject.of(fn, args, static_argnums, reusable(options)))
        with stage("counting"), quantum_config(), deep_recursion(compilation.options.limits):
            warn_of_large_error(compilation.module)
    return Program(compilation)
