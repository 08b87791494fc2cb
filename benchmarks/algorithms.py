"""Compile time where jobs spend it, each beside a rival: `python -m benchmarks.algorithms`.

It prints the table that docs/benchmarks.md quotes, and fails if a target is missed.
"""

import sys
from pathlib import Path
from typing import NamedTuple

from benchmarks.release import NOISE, checked_out
from benchmarks.speed import Run, side_by_side
from benchmarks.tables import header, row

MOST_HUBBARD_SECONDS = 5
REPEATS = 9
"""Several of these times are near 0.1 s, where the median of three is not steady."""


class Race(NamedTuple):
    name: str
    ours: Run
    rival: str
    theirs: Run
    target: float
    """The least that their time may be, over ours."""
    has_same_gates: bool = False


def races(release: Path) -> list[Race]:
    def beside(case: str, run: Run, rival: str, target: float, **changes: object) -> Race:
        is_same = rival in ("tape mode", "the release")
        return Race(case, run, rival, run._replace(**changes), target, is_same)

    def job(name: str, workload: str, size: int) -> Race:
        return beside(name, Run("specialize", workload, size), "the release", 5, folder=release)

    def measuring(name: str, workload: str) -> Race:
        run = Run("peval_qjit", workload, 24_000)
        return beside(name, run, "none measured", 0.5, name="unmeasured")

    state = Run("whole_qjit", "state_prep", 10)
    return [
        beside("`qft(200)`", Run("specialize", "qft", 200), "Qiskit", 1, route="qiskit"),
        beside("`qrom(1024)`", Run("specialize", "qrom", 1024), "tape mode", 15, route="tape"),
        job("Ising, 11 × 11", "ising", 11),
        job("QROM state, 9 qubits, 12 bits", "state_by_lookups", 9),
        job("Hubbard QPE, 18 sites, 9 bits", "hubbard_qpe", 18),
        measuring("400 measurements among 24,000 gates", "measured"),
        measuring("The same with feed-forward", "fed_forward"),
        beside("A run-time `StatePrep`, 10 wires", state, "stock", 1 / NOISE, route="stock_qjit"),
    ]


def main() -> int:
    header("Case", "peval", "Beside", "Its time", "Ratio", "Target")
    misses = 0
    with checked_out() as release:
        for race in races(release):
            ours, theirs = side_by_side(race.ours, race.theirs, repeats=REPEATS)
            ratio = theirs["seconds"] / ours["seconds"]
            times = [f"{result['seconds']:.2f}" for result in (ours, theirs)]
            row(race.name, times[0], race.rival, times[1], f"{ratio:.1f}x", f"{race.target:.2g}x")
            misses += ratio < race.target
            if race.has_same_gates and ours["gates"] != theirs["gates"]:
                sys.exit(f"{race.name} does not have the gate counts of {race.rival}.")
    (hubbard,) = side_by_side(Run("specialize", "hubbard_trotter", 10))
    limit = f"{MOST_HUBBARD_SECONDS} s"
    row("Hubbard `TrotterProduct`, 10 × 10", f"{hubbard['seconds']:.2f}", "", "", "", limit)
    misses += hubbard["seconds"] > MOST_HUBBARD_SECONDS
    print(f"\n{misses} figures miss their targets.")
    return int(misses > 0)


if __name__ == "__main__":
    sys.exit(main())
