"""Random nests of loops with few kinds of gate, in which much is hoisted, rotated and unrolled."""

import random

import pennylane as qml
import pytest

import peval
from tests import support
from tests.optimizer.oracle import WITH_RZ, optimized, unitary, written
from tests.tiers import seeds

WIRES = 4
WIDTHS = {"T": 1, "S": 1, "H": 1, "X": 1, "RZ": 1, "RX": 1, "CNOT": 2, "CZ": 2, "SWAP": 2}
WIDTHS |= {"IsingZZ": 2, "CRZ": 2, "Toffoli": 3, "CCZ": 3}


def _gate(rng, palette, is_layer):
    name, shifts = rng.choice(palette), is_layer and rng.random() < 0.8
    wires, angle = rng.sample(range(WIRES), WIDTHS[name]), rng.randrange(4)
    gate = getattr(qml, name)

    def apply(x, steps, i):
        angles = [(x, -x, 0.3, 0.1 * i)[angle]][: gate.num_params]
        gate(*angles, wires=[(wire + i) % WIRES if shifts else wire for wire in wires])

    return apply


def _loop(rng, palette, depth):
    count, is_while = rng.choice([None, None, 2, 3, 4]), rng.random() < 0.3
    body = _block(rng, palette, depth - 1, is_layer=depth == 1 and rng.random() < 0.6)

    def apply(x, steps, _):
        end = steps if count is None else count
        if is_while:
            qml.while_loop(lambda i: i < end)(lambda i: (body(x, steps, i), i + 1)[1])(0)
        else:
            support.repeat(end)(lambda i: body(x, steps, i))()

    return apply


def _block(rng, palette, depth, is_layer=False):
    parts = [
        _loop(rng, palette, depth)
        if depth and rng.random() < 0.5
        else _gate(rng, palette, is_layer)
        for _ in range(rng.randint(1, 3))
    ]
    parts += parts[-2::-1] * (rng.random() < 0.5)
    return lambda *values: [part(*values) for part in parts]


def _dear_gates(tape):
    counts = support.gate_counts(tape)
    return counts["T"] + counts["Adjoint(T)"] + 1000 * counts["RZ"]


@pytest.mark.parametrize("seed", seeds(6, 30, 1000))
def test_they_keep_their_matrix_and_get_no_dearer(seed):
    rng = random.Random(seed)
    loop = _loop(rng, rng.sample(list(WIDTHS), rng.randint(1, 5)), 2)

    def circuit(x, steps):
        loop(x, steps, 0)

    program = optimized(circuit, 0.7, 2)
    plain = peval.specialize(circuit, 0.7, 2, gate_set=WITH_RZ)
    for steps in (0, 1, 2, 5):
        tape = program.tape(0.7, steps)
        support.assert_close(unitary(tape, WIRES), written(circuit, WIRES, 0.7, steps))
        assert _dear_gates(tape) <= _dear_gates(plain.tape(0.7, steps))
