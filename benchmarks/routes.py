"""One timed run of one route: `python -m benchmarks.routes ROUTE WORKLOAD SIZE` prints JSON.

The last line is the whole result. Each run has a process to itself, so that every cache is cold.
Imports are not timed.
"""

import gc
import json
import resource
import sys
from collections import Counter
from collections.abc import Callable
from importlib import import_module

import jax
import pennylane as qml
from pennylane.decomposition.utils import to_name

import peval
from benchmarks import algorithm_workloads, workloads
from benchmarks.workloads import Workload

Report = Callable[[], dict]
"""Describes a route's result, after the clock has stopped."""


def qnode(workload: Workload, circuit: Callable | None = None) -> qml.QNode:
    # Most workloads are too wide to simulate, and null.qubit can still count what runs.
    return qml.QNode(circuit or workload.circuit, qml.device("null.qubit", wires=workload.wires))


def decomposed_tape(workload: Workload, args: tuple) -> qml.tape.QuantumScript:
    tape = qml.tape.make_qscript(workload.circuit)(*args)
    with qml.decomposition.toggle_graph_ctx(True):
        return qml.transforms.decompose(tape, **workload.options)[0][0]


def tape(workload: Workload) -> Report:
    result = decomposed_tape(workload, workload.args)
    return lambda: {"gates": Counter(map(to_name, result.operations))}


def specialize(workload: Workload) -> Report:
    program = peval.specialize(qnode(workload), *workload.args, **workload.options)
    gates = program.resources().gates
    return lambda: {"gates": gates}


def _executable(function: Callable, args: tuple, *, capture: bool) -> Report:
    compiled = qml.qjit(function, capture=capture)  # Without arguments, this compiles it.
    if args:
        compiled.jit_compile(args)

    def report() -> dict:
        specs = qml.specs(compiled, level="device", compute_depth=False)(*args)
        return {"gates": specs.resources.gate_types, "code_bytes": len(compiled.mlir)}

    return report


def peval_qjit(workload: Workload) -> Report:
    decomposed = peval.decompose(qnode(workload), **workload.options)
    return _executable(decomposed, workload.args, capture=True)


def stock_capture(workload: Workload) -> Report:
    qml.decomposition.enable_graph()
    decomposed = qml.transforms.decompose(qnode(workload), **workload.options)
    return _executable(decomposed, workload.args, capture=True)


def stock_flat(workload: Workload) -> Report:
    """Run-time arguments become constants here, which can only favour this route."""
    flat = decomposed_tape(workload, workload.args)

    def circuit():
        return [qml.apply(item) for item in flat][-1]

    return _executable(qnode(workload, circuit), (), capture=False)


def _compiled_and_run(qjit: Callable, workload: Workload) -> Report:
    device = qml.device("lightning.qubit", wires=workload.wires)
    qjit(qml.QNode(workload.circuit, device))(*workload.args)
    return dict


def whole_qjit(workload: Workload) -> Report:
    return _compiled_and_run(peval.qjit, workload)


def stock_qjit(workload: Workload) -> Report:
    return _compiled_and_run(qml.qjit(capture=True), workload)


_DECOMPOSING = tape, specialize, peval_qjit, stock_capture, stock_flat
ROUTES = {route.__name__: route for route in (*_DECOMPOSING, whole_qjit, stock_qjit)}
PEERS = ("qiskit", "qualtran")


def cpu_seconds() -> float:
    """Of this process and of those it has waited for, such as Catalyst's compiler."""
    usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sum(usage.ru_utime + usage.ru_stime for usage in usages)


def start_clock() -> float:
    gc.collect()  # Imports leave a full collection due, which would cost some routes 0.2 s.
    return cpu_seconds()


def _peak_megabytes() -> int:
    usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return max(usage.ru_maxrss for usage in usages) >> (20 if sys.platform == "darwin" else 10)


def main(route: str, name: str, size: str) -> None:
    for module in ("catalyst", "peval.api", "pennylane_lightning.lightning_qubit"):
        import_module(module)
    jax.devices()
    if route in PEERS:
        function = getattr(import_module(f"benchmarks.{route}_circuits"), name)
        subject = int(size)
    else:
        build = getattr(workloads, name, None) or getattr(algorithm_workloads, name)
        function, subject = ROUTES[route], build(int(size))
    start = start_clock()
    report = function(subject)
    seconds = cpu_seconds() - start
    result = {"seconds": seconds, "megabytes": _peak_megabytes()}
    print(json.dumps(result), flush=True)  # The time stands even if counting is cut short.
    print(json.dumps(result | report()))


if __name__ == "__main__":
    main(*sys.argv[1:])
