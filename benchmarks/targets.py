"""Scale, run time, small programs and synthesis: `python -m benchmarks.targets`."""

import statistics
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
import pennylane as qml

import peval
from benchmarks import workloads
from benchmarks.routes import cpu_seconds, start_clock
from benchmarks.speed import measure
from tests import support


def scale() -> None:
    small, large = (measure("peval_qjit", "phase_gradient", n) for n in (1000, 10_000))
    print(
        f"phase_gradient(10,000), {sum(large['gates'].values()):,} gates, to an executable: "
        f"{large['seconds']:.1f} s (target 60), {large['megabytes']} MB (1,000), "
        f"{large['seconds'] / small['seconds']:.1f} times the time for 1,000 (11)"
    )
    table = measure("peval_qjit", "angle_table", 10**6)
    print(f"angle_table(10**6) to an executable: {table['seconds']:.2f} s (target 10)")


def counting() -> None:
    def circuit():
        row = support.repeat(10**4)(lambda k: qml.CNOT([0, 1]))
        support.repeat(10**4)(lambda i: support.repeat(10**4)(lambda j: row())())()

    start = start_clock()
    count = peval.specialize(circuit, gate_set={"CNOT"}).resources().gates["CNOT"]
    print(f"Counting {count:,} gates in nested loops: {cpu_seconds() - start:.3f} s (target 1)")


def run_time() -> None:
    workload, wires = workloads.qft(16), 16

    def circuit():
        for _ in range(4):
            qml.QFT(range(wires))
        return qml.expval(qml.Z(0))

    functions = [
        support.compiled(circuit, wires, layout=layout, **workload.options)
        for layout in ("flat", "table")
    ]
    times = np.zeros((15, 2))
    for attempt, layout in np.ndindex(times.shape):
        start = time.perf_counter()
        functions[layout]()
        times[attempt, layout] = time.perf_counter() - start
    flat, table = np.median(times, axis=0)
    print(
        f"Four QFTs on lightning.qubit at 16 wires: flat {flat:.3f} s, table {table:.3f} s, "
        f"{table / flat - 1:+.1%} (target +10%)"
    )


def _compile_seconds(name: str, is_stock: bool) -> float | None:
    program = support.load(name)
    qml.qjit(support.qnode(qml.state, 1), capture=True)  # Catalyst's own start-up is not timed.
    decompose = qml.transforms.decompose if is_stock else peval.decompose
    qml.decomposition.enable_graph()
    start = start_clock()
    circuit = decompose(support.qnode(program.circuit, program.WIRES), **program.OPTIONS)
    qml.qjit(circuit, capture=True).jit_compile(program.ARGS)
    return cpu_seconds() - start


def in_new_process(name: str, is_stock: bool) -> float | None:
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        outcome = pool.submit(_compile_seconds, name, is_stock)
        return None if is_stock and outcome.exception() else outcome.result()


def small_programs() -> None:
    stock = {name: in_new_process(name, True) for name in support.PROGRAMS}
    stock = {name: seconds for name, seconds in stock.items() if seconds}
    ours = statistics.median(in_new_process(name, False) for name in stock)
    print(
        f"The {len(stock)} example programs that stock Catalyst compiles, median to an executable: "
        f"stock {statistics.median(stock.values()):.2f} s, peval {ours:.2f} s (target: no more)"
    )


def synthesis() -> None:
    angles = np.random.default_rng(0).uniform(-2 * np.pi, 2 * np.pi, 200)

    def circuit():
        for angle in angles:
            qml.RZ(angle, 0)

    for epsilon in (1e-3, 1e-6, 1e-10, 1e-15):
        rules = {qml.RZ: peval.rules.clifford_t(epsilon)}
        start = start_clock()
        program = peval.specialize(
            circuit, gate_set={"H", "S", "T"}, fixed_decomps=rules, cache=False
        )
        seconds = cpu_seconds() - start
        print(
            f"clifford_t({epsilon:g}), mean of {len(angles)} angles: "
            f"{program.resources().t_count / len(angles):.1f} T gates, "
            f"{1000 * seconds / len(angles):.0f} ms"
        )


if __name__ == "__main__":
    for part in (scale, counting, run_time, small_programs, synthesis):
        part()
