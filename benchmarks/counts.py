"""What the example programs cost in rotations, T gates and Toffolis, for tape mode and for peval.

Run `python -m benchmarks.counts` from the repository's root. It ends with the table that
docs/benchmarks.md quotes, and fails if `optimize=True` leaves too many rotation gates.
"""

import sys
import warnings
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np
import pennylane as qml
from pennylane.decomposition.utils import to_name

import peval
from tests import support

ROTATIONS = ("RX", "RY", "RZ", "PhaseShift")
TARGET = 0.55
"""The share of tape mode's rotation gates, at any angle, that must go from the totals."""

T_PER_TOFFOLI = 7

MODES = ("tape mode", "peval", "optimize=True")


class Counts(NamedTuple):
    synthesised: int
    """The rotations whose angle is not a multiple of π/4."""
    written_t: int
    """`T` and its adjoint."""
    rotated_t: int
    """The rotations by an odd multiple of π/4. Each is one T gate between Clifford gates."""
    toffoli: int
    rotations: int
    """At any angle."""

    @property
    def t(self) -> int:
        return self.written_t + self.rotated_t


FIGURES: dict[str, Callable[[Counts], int]] = {
    "Rotations that need synthesis": lambda counts: counts.synthesised,
    "T gates": lambda counts: counts.t,
    "Of those, written as rotations": lambda counts: counts.rotated_t,
    "Toffolis": lambda counts: counts.toffoli,
    f"T gates, with {T_PER_TOFFOLI} for each Toffoli": (
        lambda counts: counts.t + T_PER_TOFFOLI * counts.toffoli
    ),
    "Rotation gates at any angle": lambda counts: counts.rotations,
}


def count(tape: qml.tape.QuantumScript) -> Counts:
    ops = [op.base if isinstance(op, qml.ops.Conditional) else op for op in tape.operations]
    names = [to_name(op) for op in ops]
    angles = np.array([float(op.data[0]) for op in ops if op.name in ROTATIONS])
    is_special = np.abs(np.sin(4 * angles)) <= 1e-9
    is_odd = np.rint(angles / (np.pi / 4)) % 2 == 1
    return Counts(
        synthesised=int(np.sum(~is_special)),
        written_t=names.count("T") + names.count("Adjoint(T)"),
        rotated_t=int(np.sum(is_special & is_odd)),
        toffoli=names.count("Toffoli"),
        rotations=len(angles),
    )


def measure(name: str) -> list[Counts | None]:
    """A program's counts in each mode, with `None` where tape mode raises."""
    program = support.load(name)
    args, options = program.ARGS, program.OPTIONS
    try:
        with warnings.catch_warnings(action="ignore"):
            stock = count(support.tape_mode(program.circuit, *args, **options))
    except Exception as error:
        print(f"Tape mode raises {type(error).__name__} for {name}.", file=sys.stderr)
        stock = None
    circuit = support.qnode(program.circuit, program.WIRES)
    ours = [peval.specialize(circuit, *args, optimize=on, **options) for on in (False, True)]
    return [stock, *(count(specialized.tape(*args)) for specialized in ours)]


def totalled() -> list[str]:
    """The subfolders repeat programs or have no right answer in tape mode."""
    return [name for name in support.PROGRAMS if "/" not in name and not support.load(name).ARGS]


def total(rows: Iterable[list[Counts | None]]) -> list[Counts]:
    return [Counts(*mode) for mode in np.sum([row for row in rows if row[0]], axis=0).tolist()]


def table(totals: list[Counts]) -> str:
    """In Markdown, as docs/benchmarks.md has it."""
    lines = ["| | Tape mode | peval | `optimize=True` | Change |", "|---|---|---|---|---|"]
    for label, figure in FIGURES.items():
        values = [figure(counts) for counts in totals]
        cells = [label, *(f"{value:,}" for value in values), f"{values[-1] / values[0] - 1:+.0%}"]
        lines.append(f"| {' | '.join(cells)} |")
    return "\n".join(lines)


def line(label: str, groups: Iterable[Iterable]) -> str:
    return f"{label:<38}" + " |".join("".join(f"{cell:>8}" for cell in group) for group in groups)


def main() -> int:
    rows = {name: measure(name) for name in support.PROGRAMS}
    print(" " * 38 + " |".join(f"{mode:>32}" for mode in MODES))
    print(line("program", [("synth.", "T", "Toffoli", "rot.")] * len(MODES)))
    for name, row in rows.items():
        print(
            line(name, [(c.synthesised, c.t, c.toffoli, c.rotations) if c else "----" for c in row])
        )
    print(f"\nrot.: {', '.join(ROTATIONS)}. synth.: those whose angle is not a multiple of π/4.")
    print("T: T, its adjoint, and rotations by an odd multiple of π/4.")
    names = totalled()
    totals = total(rows[name] for name in names)
    print(f"\nThe {len(names)} programs at the top of the folder that take no arguments:\n")
    print(table(totals))
    print(f"\nThe target is {-TARGET:.0%} for rotation gates at any angle.")
    return int(1 - totals[-1].rotations / totals[0].rotations < TARGET)


if __name__ == "__main__":
    sys.exit(main())
