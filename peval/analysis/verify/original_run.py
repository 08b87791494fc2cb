"""Running the user's function as it is written, for verification to compare the program with.

A function and concrete arguments go in, and the tapes that it records come out. Nothing is
captured, and every decomposition and optimisation is switched off, peval's and PennyLane's.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from types import SimpleNamespace
from typing import Any

import jax
import pennylane as qml

from peval.capture.transforms import can_run_early
from peval.core._jax import quantum_config
from peval.corrections.power_exponents import without_pauli_products
from peval.patches.install import always, patched
from peval.patches.registry import Patch
from peval.patches.thread_isolation import capture_switched, own_queues
from peval.pipeline.without_capture import as_written

MOST_OPERATORS = 100_000


class _Stop(BaseException):
    """Ends the user's function, whatever it catches."""


class _BoundedQueue(qml.queuing.AnnotatedQueue):  # type: ignore[misc]
    def append(self, obj: Any, **keywords: Any) -> None:
        if len(self) >= MOST_OPERATORS:
            raise _Stop
        super().append(obj, **keywords)


@dataclass
class Original:
    """The tapes that a function recorded, and what it returned."""

    tapes: list[Any] = field(default_factory=list)
    """One for each QNode that ran."""
    results: list[Any] = field(default_factory=list)
    """What each of those QNodes gave, in a workflow."""
    returned: Any = None
    is_whole: bool = True
    """If not, the function was stopped, and its last tape may be only a beginning."""


def record_circuit(function: Any, args: Sequence[Any]) -> Original:
    """The tape of a QNode or a quantum function."""
    original = Original()
    with _undecomposed(original):
        _record(original, function.func if isinstance(function, qml.QNode) else function, args, {})
    return original


def record_workflow(function: Any, args: Sequence[Any], runs: bool) -> Original:
    """Call a function, with its QNodes on default.qubit. Unless it `runs`, stop at the first."""
    original, run = Original(), qml.QNode.__call__

    def call(qnode: Any, *args: Any, **kwargs: Any) -> Any:
        returned = _record(original, qnode.func, args, kwargs)
        if not runs or sum(map(len, original.tapes)) > MOST_OPERATORS:
            raise _Stop
        original.results.append(_execute(run, original.tapes[-1], returned, qnode))
        return original.results[-1]

    with _undecomposed(original), patched(Patch.QNODE, always(call)):
        original.returned = function(*args)
    return original


def _record(original: Original, function: Callable[..., Any], args: Any, kwargs: Any) -> Any:
    queue, returned = _BoundedQueue(), None
    try:
        with queue:
            returned = function(*args, **kwargs)
    finally:
        operators = [op for op in queue.queue if not _is_measurement(op)]
        leaves = jax.tree.leaves(returned, is_leaf=_is_measurement)
        original.tapes.append(qml.tape.QuantumScript(operators, filter(_is_measurement, leaves)))
    return returned


def _is_measurement(item: Any) -> bool:
    return isinstance(item, qml.measurements.MeasurementProcess)


def _execute(run: Callable[[Any], Any], tape: Any, returned: Any, qnode: Any) -> Any:
    def circuit() -> list[Any]:
        for op in tape.operations:
            qml.apply(op)
        return [qml.apply(measurement) for measurement in tape.measurements]

    measures = any(isinstance(op, qml.ops.MidMeasure) for op in tape.operations)
    allocates = any(isinstance(op, qml.allocation.Allocate) for op in tape.operations)
    device = qml.device("default.qubit", wires=None if allocates else qnode.device.wires, seed=0)
    method = "tree-traversal" if measures else None
    plain = qml.QNode(circuit, device, diff_method=None, mcm_method=method, shots=qnode.shots)
    results = iter(run(plain))
    return jax.tree.map(
        lambda leaf: jax.numpy.asarray(next(results)) if _is_measurement(leaf) else leaf,
        returned,
        is_leaf=_is_measurement,
    )


@contextmanager
def plain_pennylane() -> Iterator[None]:
    """PennyLane without capture or the decomposition graph, in 64-bit mode."""
    with ExitStack() as stack:
        stack.enter_context(quantum_config())
        stack.enter_context(capture_switched(False))
        stack.enter_context(qml.decomposition.toggle_graph_ctx(False))
        stack.enter_context(own_queues())
        yield


@contextmanager
def _undecomposed(original: Original) -> Iterator[None]:
    """Switch off every decomposition and optimisation, however deep in the user's code it is."""
    stock = qml.transforms.decompose

    def without_stock(getter: Any) -> property:
        def tape_transform(transform: Any) -> Any:
            function = getter.fget(transform)
            view = SimpleNamespace(tape_transform=function, pass_name=transform.pass_name)
            return _unchanged if transform is stock or can_run_early(view) else function

        return property(tape_transform)

    with ExitStack() as stack:
        stack.enter_context(plain_pennylane())
        stack.enter_context(jax.disable_jit())
        stack.callback(as_written.reset, as_written.set(True))
        stack.enter_context(patched(Patch.TAPE_TRANSFORM, without_stock))
        stack.enter_context(patched(Patch.POWER_PRODUCTS, without_pauli_products))
        try:
            yield
        except _Stop:
            original.is_whole = False


def _unchanged(tape: Any, *_: Any, **__: Any) -> Any:
    return [tape], lambda results: results[0]
