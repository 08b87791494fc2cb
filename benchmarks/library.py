"""How much the rule store and a second worker save. Run `python -m benchmarks.library`."""

import gc
import multiprocessing
import statistics
import tempfile
import time
from concurrent.futures import Executor, ProcessPoolExecutor

import numpy as np
import pennylane as qml

import peval
from benchmarks.workloads import phase_gradient

GATES, ANGLES, EPSILON, REPEATS = 1000, 200, 1e-10, 3

_SPAWN = multiprocessing.get_context("spawn")


def specialise(folder: str) -> tuple[float, int]:
    """The seconds and the retraces for `phase_gradient(GATES)`, without those for imports."""
    workload = phase_gradient(GATES)
    circuit = qml.QNode(workload.circuit, qml.device("null.qubit", wires=workload.wires))
    specialize = peval.specialize
    gc.collect()
    start = time.perf_counter()
    program = specialize(circuit, **workload.options, cache=folder)
    return time.perf_counter() - start, program.stats.retraces


def in_new_process(folder: str) -> tuple[float, int]:
    with ProcessPoolExecutor(1, _SPAWN) as pool:
        return pool.submit(specialise, folder).result()


def cold_and_warm() -> tuple[float, float]:
    with tempfile.TemporaryDirectory() as folder:
        (cold, _), (warm, retraces) = in_new_process(folder), in_new_process(folder)
    assert retraces == 0
    return cold, warm


def synthesise(executor: Executor, angles: np.ndarray) -> float:
    def circuit():
        for angle in angles:
            qml.RZ(angle, 0)
        return qml.expval(qml.Z(0))

    rules = {qml.RZ: peval.rules.clifford_t(EPSILON)}
    options = {"gate_set": {"Hadamard", "S", "T"}, "fixed_decomps": rules, "cache": False}
    start = time.perf_counter()
    peval.specialize(circuit, **options, executor=executor)
    return time.perf_counter() - start


def with_workers(count: int) -> float:
    """The seconds for `ANGLES` angles that no worker has seen, once the pool has started."""
    generator = np.random.default_rng(0)
    with ProcessPoolExecutor(count, _SPAWN) as pool:
        synthesise(pool, generator.uniform(-3, 3, 100))
        times = [synthesise(pool, generator.uniform(-3, 3, ANGLES)) for _ in range(REPEATS)]
    return statistics.median(times)


def main() -> None:
    runs = [cold_and_warm() for _ in range(REPEATS)]
    cold, warm = map(statistics.median, zip(*runs, strict=True))
    print(
        f"phase_gradient({GATES}), each in a new process: cold {cold:.2f} s, warm {warm:.2f} s, "
        f"{cold / warm:.1f} times faster (target 5)"
    )
    one, two = with_workers(1), with_workers(2)
    print(
        f"{ANGLES} angles to Clifford+T at {EPSILON:g}: one worker {one:.2f} s, two {two:.2f} s, "
        f"{one / two:.2f} times faster (target 1.6)"
    )


if __name__ == "__main__":
    main()
