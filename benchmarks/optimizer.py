"""The optimiser on long loops, on random circuits beside PyZX, and on long flat circuits.

Run `python -m benchmarks.optimizer` from the repository's root. It prints the tables that
docs/benchmarks.md quotes, and fails if a target is missed.
"""

import sys

import peval
from benchmarks.optimizer_circuits import (
    CLIFFORD_T,
    STEPS,
    circuit_of,
    pyzx_t_count,
    random_gates,
)
from benchmarks.routes import cpu_seconds, start_clock
from benchmarks.tables import header, row

LOOP_STEPS, LOOP_SECONDS = 10**9, 5
RANDOM_SIZES, SEEDS, MOST_OVER_PYZX = [(4, 50), (6, 100), (8, 200), (12, 300)], 20, 1.03
FLAT_GATES, FLAT_WIRES, MOST_GROWTH = 200_000, 50, 15
FLAT_KINDS = [("Clifford and T", {"Toffoli"}, 30), ("With Toffolis", set(), 90)]
"""The gates that are left out, and the most seconds. Toffolis triple the gates when lowered."""


def timed(circuit, *args, gate_set=CLIFFORD_T, optimize=True) -> tuple[peval.Resources, float]:
    start = start_clock()
    program = peval.specialize(circuit, *args, gate_set=gate_set, optimize=optimize, cache=False)
    return program.resources(), cpu_seconds() - start


def loop_misses() -> int:
    header("Loop", "Rotations", "T gates", "CPU seconds")
    misses = 0
    for name, step in STEPS.items():
        found, seconds = timed(
            lambda x, step=step: step.loop(x, LOOP_STEPS), 0.7, gate_set=CLIFFORD_T | {"RZ"}
        )
        row(name, found.rotation_count, found.t_count, f"{seconds:.2f}")
        misses += found.rotation_count > step.rotations(LOOP_STEPS) or seconds > LOOP_SECONDS
        misses += found.t_count > step.t_gates(LOOP_STEPS)
    return misses


def random_misses() -> int:
    header("Wires", "Gates", "T gates before", "PyZX", "peval", "Worst ratio")
    misses = 0
    for wires, count in RANDOM_SIZES:
        circuits = [random_gates(seed, wires, count) for seed in range(SEEDS)]
        before = [timed(circuit_of(gates), optimize=False)[0].t_count for gates in circuits]
        theirs = [pyzx_t_count(gates, wires) for gates in circuits]
        ours = [timed(circuit_of(gates))[0].t_count for gates in circuits]
        worst = max(own / other for own, other in zip(ours, theirs, strict=True))
        row(wires, count, sum(before), sum(theirs), sum(ours), f"{worst:.2f}")
        misses += worst > MOST_OVER_PYZX
    return misses


def flat_misses() -> int:
    """The times include recording the circuit, which is one PennyLane object for each gate."""
    header("Flat gates", "Of the kinds", "T gates left", "CPU seconds")
    misses = 0
    for label, left_out, most_seconds in FLAT_KINDS:
        times = []
        for count in FLAT_GATES // 10, FLAT_GATES:
            gates = [g for g in random_gates(0, FLAT_WIRES, 2 * count) if g[0] not in left_out]
            found, seconds = timed(circuit_of(gates[:count]))
            row(count, label, found.t_count, f"{seconds:.1f}")
            times.append(seconds)
        misses += times[1] > min(most_seconds, MOST_GROWTH * times[0])
    return misses


def main() -> int:
    misses = 0
    for table in loop_misses, random_misses, flat_misses:
        misses += table()
        print()
    print(f"{misses} figures miss their targets.")
    return int(misses > 0)


if __name__ == "__main__":
    sys.exit(main())
