"""Workers decide only how soon a result is there."""

import os
import threading
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import pennylane as qml
import pytest

import peval
from peval.rules._synthesis import synthesize
from tests.store.helpers import PROCESSES, gates, in_tape_mode, rotations

CIRCUIT = rotations([1, 2, 3, 1, 4, 5, 2, 6])


class Counted:
    """A real executor, with its futures kept."""

    def __init__(self, executor):
        self.executor, self.futures = executor, []

    def submit(self, *args):
        self.futures.append(self.executor.submit(*args))
        return self.futures[-1]


def closure_options(other, before=lambda phi: None):
    @qml.register_resources({qml.SWAP: 2, qml.RX: 1})
    def moved(phi, wires):
        before(phi)
        qml.SWAP([wires[0], other])
        qml.RX(2 * phi, other)
        qml.SWAP([wires[0], other])

    return {"gate_set": {"RX", "CNOT"}, "fixed_decomps": {qml.RZ: moved}}


@pytest.fixture(scope="module")
def pool():
    with ProcessPoolExecutor(2, PROCESSES) as pool:
        yield pool


def check_same_as_serial(executor, options):
    serial = peval.specialize(CIRCUIT, **options)
    counted = Counted(executor)
    spread = peval.specialize(CIRCUIT, **options, executor=counted)
    assert len(counted.futures) == 6
    assert all(future.result().prefetched for future in counted.futures)
    assert gates(spread.tape()) == in_tape_mode(CIRCUIT, **options)
    assert spread.mlir() == serial.mlir()
    assert spread.stats == serial.stats
    assert spread.resources().error_bound == serial.resources().error_bound


@pytest.mark.filterwarnings("error::peval.PevalWarning")
class TestSameOutput:
    def test_optimising(self, pool):
        options = {**closure_options(1), "optimize": True}
        serial = peval.specialize(CIRCUIT, **options)
        assert peval.specialize(CIRCUIT, **options, executor=pool).mlir() == serial.mlir()

    def test_a_transform_after_the_decomposition(self, pool):
        def tape(**executor):
            inner = peval.decompose(CIRCUIT, **closure_options(1), **executor)
            cancelled = qml.transforms.cancel_inverses(inner)
            return peval.specialize(lambda: cancelled(), gate_set={"RX", "CNOT"}).tape()

        assert gates(tape(executor=pool)) == gates(tape())
        names = [op.name for op in tape().operations]
        assert names.count("CNOT") == 6  # All but the outer swaps cancel.

    def test_closures_on_a_process_pool(self, pool):
        for other in 1, 2:
            check_same_as_serial(pool, closure_options(other))

    def test_clifford_t_on_a_process_pool(self, pool):
        rules = {qml.RZ: peval.rules.clifford_t(1e-3)}
        check_same_as_serial(
            pool, {"gate_set": {"Hadamard", "S", "T", "GlobalPhase"}, "fixed_decomps": rules}
        )

    @pytest.mark.sweep
    def test_closures_on_dask(self, tmp_path):
        distributed = pytest.importorskip("distributed")
        settings = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
        settings |= {"n_workers": 2, "threads_per_worker": 1, "local_directory": tmp_path}
        with distributed.LocalCluster(**settings) as cluster, distributed.Client(cluster) as client:
            for other in 1, 2:
                check_same_as_serial(client.get_executor(), closure_options(other))

    def test_workers_fill_the_store_and_then_rest(self, pool, tmp_path):
        for tasks, retraces in (6, 7), (0, 0):
            counted = Counted(pool)
            program = peval.specialize(
                CIRCUIT, **closure_options(1), executor=counted, cache=tmp_path
            )
            assert (len(counted.futures), program.stats.retraces) == (tasks, retraces)


def test_threads_leave_the_work_to_the_caller():
    with ThreadPoolExecutor(2) as threads, pytest.warns(peval.PevalWarning, match="threads"):
        program = peval.specialize(CIRCUIT, **closure_options(1), executor=threads)
    assert gates(program.tape()) == in_tape_mode(CIRCUIT, **closure_options(1))


def test_a_rule_that_cannot_be_sent_runs_here(pool):
    lock = threading.Lock()
    options = closure_options(1, lambda _: lock.locked())
    with pytest.warns(peval.PevalWarning, match="cannot be sent"):
        program = peval.specialize(CIRCUIT, **options, executor=pool)
    assert gates(program.tape()) == in_tape_mode(CIRCUIT, **options)


def test_a_rule_that_raises_gives_the_serial_error(pool):
    options, messages = closure_options(1, lambda phi: 1 / (float(phi) - 3 / 64)), []
    for executor in None, pool:
        with pytest.raises(peval.PevalError, match="ZeroDivisionError") as caught:
            peval.specialize(CIRCUIT, **options, executor=executor)
        messages.append(str(caught.value))
    assert messages[0] == messages[1]


def test_a_worker_that_dies_gives_a_clear_error():
    caller = os.getpid()
    options = closure_options(1, lambda _: os.getpid() == caller or os._exit(1))
    with (
        ProcessPoolExecutor(1, PROCESSES) as pool,
        pytest.raises(peval.PevalError, match=r"(?s)specialise RZ.*A worker may have died"),
    ):
        peval.specialize(CIRCUIT, **options, executor=pool)


def test_workers_synthesise_the_rotations_of_epsilon(pool):
    def circuit():
        for place in range(6):
            qml.RX(0.1 + 0.37 * place, 0)
            qml.T(0)

    serial = peval.specialize(circuit, epsilon=1e-3)
    synthesize.cache_clear()
    spread = peval.specialize(circuit, epsilon=1e-3, executor=pool)
    assert spread.tape().operations == serial.tape().operations
    assert synthesize.cache_info().misses == 0
