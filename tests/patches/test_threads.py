"""A thread that runs plain PennyLane and one that runs peval see nothing of each other."""

import gc
import threading
from concurrent.futures import Future, ThreadPoolExecutor

import catalyst  # noqa: F401  # Its names are patched once it is imported.
import jax
import jax.numpy as jnp
import numpy as np
import pennylane as qml
import pytest

import peval
from peval.patches.install import in_this_thread
from peval.patches.registry import Patch
from peval.patches.targets import locate
from tests.support import ROTATIONS, qnode

PATIENCE = 60


def started(function):
    """The future of a call in a thread that cannot keep Python from ending."""
    future = Future()

    def run():
        try:
            future.set_result(function())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future


def beside_a_trace(function):
    """What a function gives in another thread, while peval is between two gates."""
    results = []

    def circuit():
        qml.Hadamard(0)
        results.append(started(function).result(PATIENCE))
        qml.ctrl(lambda: qml.X(1), 0)()
        qml.X(qml.measure(0))

    program = peval.specialize(circuit, gate_set={"H", "CNOT", "X"})
    assert program.resources().gates == {
        "Hadamard": 1,
        "CNOT": 1,
        "MidCircuitMeasure": 1,
        "PauliX": 1,
    }
    return results[0]


def names(tape):
    return [op.name for op in tape.operations]


def test_plain_qnode_runs_during_a_trace():
    def plain(x):
        qml.for_loop(2)(lambda i: qml.RX(x, i) and None)()
        qml.adjoint(lambda: qml.RX(x, 0))()
        qml.cond(qml.measure(0), qml.X)(1)
        return qml.expval(qml.Z(1))

    def run():
        qml.Y(0)  # Nothing records in this thread.
        circuit = qnode(plain, 3, "default.qubit")
        return circuit(0.7), qml.grad(circuit)(qml.numpy.array(0.7))

    np.testing.assert_allclose(beside_a_trace(run), [np.cos(0.7), -np.sin(0.7)], atol=1e-6)


def test_every_replaced_name_is_the_original_for_other_threads():
    targets = filter(None, [locate(patch.value) for patch in Patch])
    # A function's code is swapped for all threads, and forwards to each one's own.
    places = [(owner, name) for owner, name in targets if name != "__code__"]

    def look():
        return [in_this_thread(getattr(owner, name)) for owner, name in places]

    before, stored = look(), [vars(owner).get(name) for owner, name in places]
    assert beside_a_trace(look) == before
    assert all(vars(o).get(n) is old for (o, n), old in zip(places, stored, strict=True))


@pytest.mark.parametrize("captures", [False, True])
def test_other_thread_keeps_its_settings(captures):
    def settings():
        switches = qml.capture.enabled(), qml.decomposition.enabled_graph()
        return *switches, qml.QueuingManager.recording(), jnp.ones(1).dtype

    if captures:
        qml.capture.enable()
    assert beside_a_trace(settings) == started(settings).result()
    assert qml.capture.enabled() is captures


def test_other_thread_captures_and_its_switch_stays():
    def capture():
        qml.capture.enable()
        return [eqn.primitive.name for eqn in jax.make_jaxpr(lambda: qml.RX(0.5, 0))().eqns]

    assert len(beside_a_trace(capture)) == 1
    assert qml.capture.enabled()


def test_other_threads_collection_thresholds_stay():
    thresholds = gc.get_threshold()
    try:
        beside_a_trace(lambda: gc.set_threshold(701))
        assert gc.get_threshold()[0] == 701
    finally:
        gc.set_threshold(*thresholds)


@pytest.mark.parametrize("route", ["specialize", "eager", "qjit"])
def test_tape_that_is_half_recorded_keeps_its_gates(route):
    recording, tracing, applied = (threading.Event() for _ in range(3))

    def plain():
        qml.S(0)
        recording.set()
        assert tracing.wait(PATIENCE)
        qml.T(0)
        applied.set()

    @qml.QueuingManager.stop_recording()
    def unrecorded():
        qml.X(0)
        tracing.set()
        assert applied.wait(PATIENCE)

    def circuit():
        qml.RY(0.7, 0)
        unrecorded()
        qml.adjoint(lambda: qml.RY(0.2, 0))()
        return qml.expval(qml.Z(0))

    future = started(qml.tape.make_qscript(plain))
    assert recording.wait(PATIENCE)
    ours = qnode(circuit, 1)
    run = {
        "specialize": lambda: peval.specialize(ours, gate_set=ROTATIONS).run(),
        "eager": peval.decompose(lambda: ours(), gate_set=ROTATIONS),
        "qjit": lambda: peval.qjit(peval.decompose(ours, gate_set=ROTATIONS))(),
    }[route]
    np.testing.assert_allclose(run(), np.cos(0.5))
    assert names(future.result(PATIENCE)) == ["S", "T"]


def test_thread_that_records_can_wait_for_one_that_traces():
    tracing, recording = threading.Event(), threading.Event()

    def first():
        tracing.set()
        assert recording.wait(PATIENCE)
        qml.adjoint(lambda: qml.RX(0.5, 0))()

    def second():
        recording.set()
        peval.decompose(lambda: qml.CZ([0, 1]), gate_set={"H", "CNOT"})()

    traced = started(lambda: peval.specialize(first, gate_set={"RX"}).tape())
    assert tracing.wait(PATIENCE)
    recorded = started(qml.tape.make_qscript(second))
    assert names(traced.result(PATIENCE)) == ["RX"]
    assert names(recorded.result(PATIENCE)) == ["Hadamard", "CNOT", "Hadamard"]


def test_workflows_that_overlap_leave_qnodes_alone():
    before, both_in, first_out = qml.QNode.__call__, threading.Barrier(2), threading.Event()

    @peval.decompose(gate_set=ROTATIONS)
    def workflow(is_first):
        both_in.wait(PATIENCE)
        assert is_first or first_out.wait(PATIENCE)
        return started(lambda: qml.QNode.__call__).result(PATIENCE)

    with ThreadPoolExecutor(2) as pool:
        first, second = pool.submit(workflow, True), pool.submit(workflow, False)
        assert first.result(PATIENCE) is before
        first_out.set()
        assert second.result(PATIENCE) is before
    assert vars(qml.QNode)["__call__"] is before
