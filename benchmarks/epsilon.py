"""T counts at one total error, beside `pennylane.estimator` and `qml.clifford_t_decomposition`.

Run `python -m benchmarks.epsilon` from the repository's root. It prints the table that
docs/benchmarks.md quotes, and fails if a target is missed. `python -m benchmarks.epsilon TOOL JOB`
makes a single run, where JOB is the number of a row.
"""

import json
import math
import resource
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import pennylane as qml
from pennylane import estimator

import peval
import peval.api  # Loaded here, so that it is not timed.
from benchmarks.jobs import (
    grover_arithmetic,
    ising_trotter,
    qrom_state_preparation,
    qubitized_qpe,
    shor,
)
from benchmarks.routes import cpu_seconds, start_clock
from benchmarks.tables import header, row

EPSILON = 1e-3
MOST_SECONDS, MOST_BYTES = 120, 8 << 30
_T_FOR_EACH_BIT = 1.149
"""Of precision, in the estimator's formula for a rotation."""


class Job(NamedTuple):
    name: str
    build: Callable
    most_t: float = math.inf
    most_seconds: float = MOST_SECONDS


def qft(wires: int) -> Callable:
    def circuit():
        qml.QFT(range(wires))

    return circuit


JOBS = [
    Job("Ising, 10 × 10, 1,000 steps", partial(ising_trotter.build, 10, 1000), 4e6, 15),
    Job("The same as a loop", partial(ising_trotter.build, 10, 1000, style="loop"), 4e6, 15),
    Job("Hubbard QPE, 20 sites, 10 bits", partial(qubitized_qpe.build, 20, 10, "hubbard")),
    Job("Grover, 30 bits", partial(grover_arithmetic.build, 30)),
    Job("QROM state, 8 qubits, 10 bits", partial(qrom_state_preparation.build, 8, 10)),
    Job("Shor, 2,048 bits", partial(shor.build, 2048, 3072)),
    Job("Ising, 4 × 4, 10 steps", partial(ising_trotter.build, 4, 10, 1.0, style="loop")),
    Job("Heisenberg QPE, 4 sites, 3 bits", partial(qubitized_qpe.build, 4, 3)),
    Job("Grover, 4 bits", partial(grover_arithmetic.build, 4)),
    Job("QROM state, 3 qubits, 5 bits", partial(qrom_state_preparation.build, 3, 5)),
    Job("Shor, 4 bits", partial(shor.build, 4, 3)),
    Job("QFT, 64 wires", partial(qft, 64)),
]


def by_peval(circuit: Callable) -> dict:
    found = peval.specialize(circuit, epsilon=EPSILON, cache=False).resources()
    assert found.error_bound <= EPSILON and not found.rotation_count
    return {"t": found.t_count, "qubits": found.qubits}


def by_estimator(circuit: Callable) -> dict:
    """It takes an error for each rotation. How its count grows with that gives their number."""

    def t_count(precision: float) -> int:
        config = estimator.ResourceConfig()
        config.set_single_qubit_rot_precision(precision)
        config.set_precision(estimator.SelectPauliRot, precision)
        gates = estimator.estimate(circuit, config=config)().gate_counts
        return gates.get("T", 0) + 4 * gates.get("Toffoli", 0)

    rotations = (t_count(2.0**-1000) - t_count(2.0**-20)) / (980 * _T_FOR_EACH_BIT)
    return {"t": t_count(EPSILON / max(round(rotations), 1))}


def by_transform(circuit: Callable) -> dict:
    (tape,), _ = qml.clifford_t_decomposition(qml.tape.make_qscript(circuit)(), epsilon=EPSILON)
    return {"t": sum(op.name in ("T", "Adjoint(T)") for op in tape.operations)}


TOOLS = {"peval": by_peval, "estimator": by_estimator, "transform": by_transform}


def run(tool: str, job: Job) -> None:
    resource.setrlimit(resource.RLIMIT_DATA, (MOST_BYTES, MOST_BYTES))
    circuit = job.build()
    start = start_clock()
    try:
        print(json.dumps(TOOLS[tool](circuit) | {"seconds": cpu_seconds() - start}))
    except Exception as error:
        print(json.dumps({"failed": f"`{type(error).__name__}`"}))


def measure(tool: str, number: int) -> dict:
    """In a new process, so that every cache is cold."""
    command = [sys.executable, "-m", "benchmarks.epsilon", tool, str(number)]
    try:
        done = subprocess.run(command, capture_output=True, text=True, timeout=MOST_SECONDS + 10)
    except subprocess.TimeoutExpired:
        return {"failed": f"over {MOST_SECONDS} s"}
    return {"failed": "crashed"} if done.returncode else json.loads(done.stdout.splitlines()[-1])


def main() -> int:
    peers = "`estimator`", "`clifford_t_decomposition`"
    header("Job", "peval's T gates", "Qubits", "CPU seconds", *peers)
    misses = 0
    for number, job in enumerate(JOBS):
        ours, *others = (measure(tool, number) for tool in TOOLS)
        cells = [result.get("failed") or result["t"] for result in (ours, *others)]
        seconds = ours.get("seconds", math.inf)
        row(job.name, cells[0], ours.get("qubits", ""), f"{seconds:.1f}", *cells[1:])
        misses += seconds > job.most_seconds or ours["t"] > job.most_t
    print(f"\n{misses} figures miss their targets.")
    return int(misses > 0)


if __name__ == "__main__":
    sys.exit(run(sys.argv[1], JOBS[int(sys.argv[2])]) if sys.argv[1:] else main())
