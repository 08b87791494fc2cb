"""T, Toffoli and rotation counts of the example programs, for tape mode and for peval.

Run `python -m benchmarks.counts` from the repository's root. It fails if `optimize=True` removes
too few rotations.
"""

import sys
import warnings
from typing import NamedTuple

import numpy as np
import pennylane as qml
from pennylane.decomposition.utils import to_name

import peval
from tests import support

ROTATIONS = ("RX", "RY", "RZ", "PhaseShift")
TARGET = 0.55
"""The share of tape mode's rotations that must go, in the folder's own argument-free programs."""

MODES = ("tape mode", "peval", "optimize=True")


class Counts(NamedTuple):
    t: int
    toffoli: int
    rotations: int
    arbitrary: int
    """The rotations whose angle is not a multiple of π/4."""


def count(tape: qml.tape.QuantumScript) -> Counts:
    ops = [op.base if isinstance(op, qml.ops.Conditional) else op for op in tape.operations]
    names = [to_name(op) for op in ops]
    angles = np.array([float(op.data[0]) for op in ops if op.name in ROTATIONS])
    return Counts(
        names.count("T") + names.count("Adjoint(T)"),
        names.count("Toffoli"),
        len(angles),
        int(np.sum(np.abs(np.sin(4 * angles)) > 1e-9)),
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


def line(label: str, groups: list) -> str:
    cells = ("".join(f"{cell:>8}" for cell in group or "----") for group in groups)
    return f"{label:<38}" + " |".join(cells)


def main() -> int:
    rows = {name: measure(name) for name in support.PROGRAMS}
    print(" " * 38 + " |".join(f"{mode:>32}" for mode in MODES))
    print(line("program", [("T", "Toffoli", "rot.", "arb.")] * len(MODES)))
    for name, row in rows.items():
        print(line(name, row))
    own = [r for name, r in rows.items() if "/" not in name and not support.load(name).ARGS]
    totals = [Counts(*mode) for mode in np.sum([row for row in own if row[0]], axis=0).tolist()]
    print(line("total, top level without arguments", totals))
    before, after = totals[0].rotations, totals[-1].rotations
    fall = 1 - after / before
    print(f"\nrot.: {', '.join(ROTATIONS)}. arb.: those whose angle is not a multiple of π/4.")
    print(f"Rotations fall from {before} to {after}, by {fall:.0%}. The target is {TARGET:.0%}.")
    return int(fall < TARGET)


if __name__ == "__main__":
    sys.exit(main())
