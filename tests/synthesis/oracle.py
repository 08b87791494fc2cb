"""How far a program is from the gates as written, from a random state, by matrices in numpy."""

import random
from typing import NamedTuple

import numpy as np
import pennylane as qml

import peval
from tests import support
from tests.fuzz.checking import simulate

MEASURED = support.CLIFFORD_T | {"MidMeasure"}
EXACT = {"gate_set": MEASURED | {"RZ"}, "optimize": True, "num_work_wires": None}
"""Options under which rotations are shared, and nothing is approximated."""


class Start(NamedTuple):
    wires: tuple
    seed: int = 0

    def start(self):
        generator, size = np.random.default_rng(self.seed), 2 ** len(self.wires)
        amplitudes = generator.normal(size=size) + 1j * generator.normal(size=size)
        return amplitudes / np.linalg.norm(amplitudes)


def final_state(tape, wires, seed=0):
    """Measurements of these wires get seeded outcomes. Any other wire must end in |0>."""
    start = Start(tuple(range(wires)), seed)
    outcomes = random.Random(seed).choices((0, 1), k=100)
    return simulate(tape, start, outcomes).vector(start.wires)


def distance(circuit, program, wires, *args):
    written = qml.tape.make_qscript(circuit)(*args)
    return np.linalg.norm(final_state(program.tape(*args), wires) - final_state(written, wires))


def checked(circuit, wires, *args, **options):
    """The program's resources, once its state is within their bound, and that within epsilon."""
    program = peval.specialize(circuit, *args, **options)
    resources = program.resources()
    assert distance(circuit, program, wires, *args) <= resources.error_bound + 1e-9
    assert resources.error_bound <= options.get("epsilon", 1)
    return resources
