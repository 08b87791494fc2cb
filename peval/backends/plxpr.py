"""Writes a laid-out module as a plxpr that has only PennyLane's and JAX's own primitives."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import jax
import pennylane as qml
from jax.extend.core import ClosedJaxpr

from peval.backends.pennylane_capture import replay
from peval.capture.operator_queue import active
from peval.core._jax import quantum_config
from peval.core.errors import Code, PevalError
from peval.core.values import Known
from peval.introspection.source_lines import user_site
from peval.ir.nodes import Block, Instruction, Kernel, Module, Wrapped
from peval.ir.walk import map_blocks, nested
from peval.operators import _pennylane as private
from peval.operators.qnodes import diff_method, qnode_of
from peval.patches.thread_isolation import capture_switched, own_queues


def to_plxpr(module: Module, closed_over: Sequence[Any] = ()) -> ClosedJaxpr:
    """The plxpr of a module. `closed_over` are the tracers that stand for its last inputs."""
    if active.get() is not None:
        message = "A plxpr is made inside a function that peval is tracing."
        raise PevalError(Code.UNSUPPORTED, message, "Make it before that function.", user_site())
    main = _with_qnodes(module.main, _with_numbered_wires)
    differentiates = any(isinstance(step, Wrapped) for step in nested(main.code))

    def function(*args: Any) -> list[Any]:
        return replay(main, [*args, *closed_over], _in_a_call if differentiates else Known.concrete)

    function.__name__ = module.name
    avals = [variable.aval for variable in main.inputs[: len(main.inputs) - len(closed_over)]]
    types = [jax.ShapeDtypeStruct(a.shape, a.dtype, weak_type=a.weak_type) for a in avals]
    with quantum_config(), own_queues(), capture_switched(True), jax.disable_jit(False):
        return jax.make_jaxpr(function)(*types)


def _in_a_call(known: Known) -> Any:
    """Catalyst cannot differentiate a function that closes over an array, so a call holds it."""
    return jax.jit(known.concrete)()


def on_catalysts_devices(module: Module) -> Module:
    """The module with Lightning in place of `default.qubit`, as `Program.run` has it."""

    def on_lightning(kernel: Kernel) -> Any:
        qnode = qnode_of(kernel)
        if qnode.device.name != "default.qubit":
            return qnode
        device = qml.device("lightning.qubit", wires=len(kernel.labels))
        method = None if qnode.diff_method is None else diff_method(kernel)
        return qnode.update(device=device, diff_method=method)

    return replace(module, main=_with_qnodes(module.main, on_lightning))


def _with_numbered_wires(kernel: Kernel) -> Any:
    """The code's wires are positions by now, so the device is given those as its labels."""
    is_numbered = kernel.labels == tuple(range(len(kernel.labels)))
    qnode = qnode_of(kernel)
    return qnode if is_numbered else private.with_numbered_wires(qnode)


def _with_qnodes(block: Block, change: Callable[[Kernel], Any]) -> Block:
    def step(instruction: Instruction) -> Instruction:
        if isinstance(instruction, Kernel):
            return replace(instruction, qnode=change(instruction))
        return map_blocks(instruction, lambda inner: _with_qnodes(inner, change))

    return replace(block, code=list(map(step, block.code)))
