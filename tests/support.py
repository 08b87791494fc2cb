"""The example programs, oracles that do not involve peval, and checks against them."""

import importlib.util
from collections import Counter
from functools import cache
from pathlib import Path

import jax
import numpy as np
import pennylane as qml
from pennylane.decomposition.utils import to_name

import peval

FOLDER = Path(__file__).parent / "programs"
PROGRAMS = sorted(str(path.relative_to(FOLDER).with_suffix("")) for path in FOLDER.rglob("*.py"))

ROTATIONS = {"RX", "RY", "RZ", "CNOT", "GlobalPhase"}
TOFFOLI = {"Toffoli", "CNOT", "PauliX", "Hadamard", "GlobalPhase"}
CLIFFORD_T = {"Hadamard", "S", "T", "Adjoint(S)", "Adjoint(T)", "CNOT", "CZ", "GlobalPhase"} | {
    "PauliX",
    "PauliY",
    "PauliZ",
}
ALWAYS_ALLOWED = {"GlobalPhase", "MidMeasureMP", "Allocate", "Deallocate"}


@cache
def load(name):
    """An example program's module: `WIRES`, `ARGS`, `circuit` and `OPTIONS`."""
    spec = importlib.util.spec_from_file_location(Path(name).name, FOLDER / f"{name}.py")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def qnode(circuit, wires, device="lightning.qubit", **keywords):
    return qml.QNode(circuit, qml.device(device, wires=wires), **keywords)


def undecomposed(circuit, wires, *args):
    """The result of the circuit as it is written, on default.qubit."""
    with jax.experimental.enable_x64():
        return qnode(
            circuit,
            wires,
            "default.qubit",
            mcm_method="tree-traversal" if _measures(circuit, args) else None,
        )(*args)


def _measures(circuit, args):
    tape = qml.tape.make_qscript(circuit)(*args)
    return any(isinstance(op, qml.ops.MidMeasure) for op in tape.operations)


def expected(name):
    program = load(name)
    return undecomposed(program.circuit, program.WIRES, *program.ARGS)


def simulate(tape, wires):
    """The result of a tape on default.qubit."""

    def circuit():
        for op in tape.operations:
            qml.apply(op)
        results = [qml.apply(measurement) for measurement in tape.measurements]
        return results[0] if len(results) == 1 else results

    return undecomposed(circuit, wires)


def tape_mode(circuit, *args, **options):
    """The tape that PennyLane's own graph decomposition gives."""
    with jax.experimental.enable_x64(), qml.decomposition.toggle_graph_ctx(True):
        (tape,), _ = qml.transforms.decompose(qml.tape.make_qscript(circuit)(*args), **options)
    return tape


def gate_counts(tape):
    ops = (op.base if isinstance(op, qml.ops.Conditional) else op for op in tape.operations)
    return Counter(to_name(op) for op in ops)


def executed_gates(compiled, *args):
    """The gates that Catalyst's runtime executes, by name."""
    return Counter(qml.specs(compiled, level="device")(*args).resources.gate_types)


def assert_close(actual, wanted, tolerance=1e-9):
    for a, b in zip(jax.tree.leaves(actual), jax.tree.leaves(wanted), strict=True):
        np.testing.assert_allclose(a, b, atol=tolerance, rtol=0)


def compiled(circuit, wires, *, device="lightning.qubit", **options):
    """The circuit under stock qjit, decomposed by peval."""
    return qml.qjit(peval.decompose(qnode(circuit, wires, device), **options), capture=True)


def check_everywhere(circuit, wires, *args, layouts=("auto",), **options):
    """Assert that stock qjit, our MLIR and the tape all give the undecomposed result."""
    options.setdefault("gate_set", ROTATIONS)
    wanted = undecomposed(circuit, wires, *args)
    for layout in layouts:
        program = peval.specialize(qnode(circuit, wires), *args, layout=layout, **options)
        assert_close(program.run(*args), wanted)
        assert_close(compiled(circuit, wires, layout=layout, **options)(*args), wanted)
    assert_close(simulate(program.tape(*args), wires), wanted)
    assert set(program.resources().gates) <= {
        *options["gate_set"],
        "GlobalPhase",
        "MidCircuitMeasure",
    }
    return program


def spread(wires):
    """Prepare a state with no symmetry, in which a wrong gate shows."""
    for position, wire in enumerate(range(wires) if isinstance(wires, int) else wires):
        qml.RY(0.4 + 0.3 * position, wire)
        qml.RX(1.1 - 0.2 * position, wire)


def spy_rule(seen):
    """A rule for PhaseShift that lists each angle it gets, or `None` for a run-time one."""

    @qml.register_resources({qml.RZ: 1, qml.GlobalPhase: 1}, exact=False)
    def spy(angle, wires, **_):
        is_known = not qml.math.is_abstract(angle)
        seen.append(float(angle) if is_known else None)
        if not is_known or angle != 0:
            qml.RZ(angle, wires)
            qml.GlobalPhase(-angle / 2)

    return spy


def repeat(*bounds):
    """`qml.for_loop` for a lambda, which returns its operator where PennyLane wants `None`."""

    def decorate(body):
        def step(i):
            body(i)

        return qml.for_loop(*bounds)(step)

    return decorate
