"""T counts of a folder of OpenQASM 2 circuits, for peval, tzap, PyZX and Qiskit.

Run `python -m benchmarks.tcount FOLDER` from the repository's root. It fails if peval leaves more
T gates than tzap on a circuit, or changes what a narrow circuit does.
"""

import argparse
import csv
import sys
from collections.abc import Callable
from multiprocessing import TimeoutError, get_context
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyzx
import tzap
from qiskit import QuantumCircuit, qasm2, qasm3, transpile
from qiskit.quantum_info import random_statevector

import peval
from benchmarks.optimizer_circuits import CLIFFORD_T
from benchmarks.routes import cpu_seconds, start_clock
from benchmarks.tables import header, row

QISKIT_GATES = ["h", "x", "z", "s", "t", "sdg", "tdg", "cx"]
MOST_SIMULATED = 16
PEER_SECONDS = 20
STANDARD_TARGET, SECONDS_TARGET = 5_200, 120


class Result(NamedTuple):
    t_count: int
    seconds: float


def t_count(circuit: QuantumCircuit) -> int:
    counts = circuit.count_ops()
    return counts.get("t", 0) + counts.get("tdg", 0) + 7 * counts.get("ccx", 0)


def by_tzap(text: str) -> int:
    return t_count(qasm2.loads(tzap.optimize_qasm(text, decompose_ccx=True).qasm))


def by_pyzx(text: str) -> int:
    graph = pyzx.Circuit.from_qasm(text).to_basic_gates().to_graph()
    pyzx.full_reduce(graph)
    return pyzx.tcount(graph)


def by_qiskit(text: str) -> int:
    return t_count(transpile(qasm2.loads(text), basis_gates=QISKIT_GATES, optimization_level=3))


PEERS = {"tzap": by_tzap, "PyZX": by_pyzx, "Qiskit": by_qiskit}


def _timed(tool: Callable[[str], int], text: str) -> Result:
    start = start_clock()
    return Result(tool(text), cpu_seconds() - start)


def peer_results(tool: Callable[[str], int], texts: list[str]) -> list[Result | None]:
    """In another process, so that a run can be stopped. That gives `None`."""
    results: list[Result | None] = []
    while len(results) < len(texts):
        with get_context("spawn").Pool(1) as pool:
            pool.apply(t_count, [QuantumCircuit()])  # It has now done its imports.
            try:
                for text in texts[len(results) :]:
                    results.append(pool.apply_async(_timed, [tool, text]).get(PEER_SECONDS))
            except TimeoutError:
                results.append(None)
    return results


def optimized(text: str) -> tuple[peval.Program, Result]:
    start = start_clock()
    function = peval.from_qasm(text)
    program = peval.specialize(function, gate_set=CLIFFORD_T, optimize=True, cache=False)
    return program, Result(program.resources().t_count, cpu_seconds() - start)


def is_same(circuit: QuantumCircuit, program: peval.Program) -> bool:
    """Whether Qiskit's simulator takes a random state to the same one, global phase included."""
    ours = qasm3.loads(program.qasm(unroll=True))
    state = random_statevector(2**circuit.num_qubits, seed=0)
    return bool(np.linalg.norm(state.evolve(circuit).data - state.evolve(ours).data) < 1e-9)


def standard_names(folder: Path) -> set[str]:
    """The circuits that the folder's `figures.csv`, if it has one, puts in the standard group."""
    figures = folder / "figures.csv"
    rows = csv.DictReader(figures.read_text().splitlines()) if figures.exists() else ()
    return {entry["circuit"] for entry in rows if entry["group"] == "standard"}


def total(results: list[Result | None], field: str) -> str:
    figure = f"{round(sum(getattr(result, field) for result in results if result)):,}"
    return f"{figure}, with {results.count(None)} stopped" if None in results else figure


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.tcount", description=__doc__)
    parser.add_argument("folder", type=Path, help="where the .qasm files are")
    folder = parser.parse_args().folder
    paths = sorted(folder.glob("*.qasm"))
    if not paths:
        parser.error(f"{folder} has no .qasm file")
    texts = [path.read_text() for path in paths]
    columns = {name: peer_results(tool, texts) for name, tool in PEERS.items()}
    inputs, ours, misses = [], [], 0
    header("Circuit", "Qubits", "Input", *PEERS, "peval", "Same state")
    for path, text, *peers in zip(paths, texts, *columns.values(), strict=True):
        circuit = qasm2.loads(text)
        program, own = optimized(text)
        same = is_same(circuit, program) if circuit.num_qubits <= MOST_SIMULATED else "too wide"
        counts = [result.t_count if result else "stopped" for result in (*peers, own)]
        row(path.stem, circuit.num_qubits, t_count(circuit), *counts, str(same))
        misses += not same or own.t_count > (peers[0] or own).t_count
        inputs.append(Result(t_count(circuit), 0))
        ours.append(own)
    standard = [path.stem in standard_names(folder) for path in paths]
    table = [inputs, *columns.values(), ours]
    if any(standard):
        chosen = [[r for r, is_in in zip(c, standard, strict=True) if is_in] for c in table]
        row(f"The {sum(standard)} standard", "", *(total(c, "t_count") for c in chosen), "")
        misses += sum(own.t_count for own in chosen[-1]) > STANDARD_TARGET
    row(f"All {len(paths)}", "", *(total(column, "t_count") for column in table), "")
    row("CPU seconds", "", "", *(total(column, "seconds") for column in table[1:]), "")
    misses += sum(own.seconds for own in ours) > SECONDS_TARGET
    print(f"\nA peer is stopped after {PEER_SECONDS} s. {misses} figures miss their targets.")
    return int(misses > 0)


if __name__ == "__main__":
    sys.exit(main())
