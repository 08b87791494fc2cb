"""Random programs with few angles, in which rotations move far and meet much on their way."""

import random

import numpy as np
import pennylane as qml
import pytest

import peval
from tests import support
from tests.synthesis.oracle import EXACT, distance, final_state
from tests.tiers import seeds

WIRES = 4
ROTATIONS = {"RZ": 1, "RX": 1, "RY": 1, "PhaseShift": 1, "IsingZZ": 2, "IsingXX": 2, "IsingYY": 2}
ROTATIONS |= {"CRZ": 2, "ControlledPhaseShift": 2, "MultiRZ": 3}
OTHERS = {"H": 1, "S": 1, "X": 1, "Y": 1, "T": 1, "CNOT": 2, "CZ": 2, "SWAP": 2, "Toffoli": 3}
ANGLES = [
    [0.3],
    [0.3, -0.3, 0.6, np.pi / 2 - 0.3, np.pi + 0.15],
    [0.3, 0.7],
    [np.pi / 8, -np.pi / 16, np.pi / 32, np.pi / 4 + np.pi / 16, 7 * np.pi / 8],
]


def _gate(rng, palette, angles):
    name = rng.choice(palette)
    width, gate = (ROTATIONS | OTHERS)[name], getattr(qml, name)
    params = [rng.choice(angles)][: gate.num_params]
    wires, is_shifted = rng.sample(range(WIRES), width), rng.random() < 0.06
    layer = range(rng.choice([1, 1, WIRES]))

    def apply(n):
        for place in layer:
            gate(*params, wires=[(w + place + (n if is_shifted else 0)) % WIRES for w in wires])

    return apply


def _statement(rng, palette, angles, depth, measures):
    kind = rng.choices(
        ["gate", "loop", "layer", "cond", "measure", "scratch"], [20, 2, 1, 1, 1, 1]
    )[0]
    if not depth or kind == "gate" or (kind == "measure" and not measures):
        return _gate(rng, palette, angles)
    body, count = _block(rng, palette, angles, depth - 1, False, 4), rng.randint(2, 6)
    wire, other, angle = *rng.sample(range(WIRES), 2), rng.choice(angles)

    def scratch(n):
        with qml.allocate(1, state="zero", restored=True) as (spare,):
            qml.CNOT([wire, spare])
            qml.IsingZZ(angle, [spare, other])
            qml.CNOT([wire, spare])

    return {
        "loop": lambda n: support.repeat(count)(lambda _: body(n))(),
        "layer": lambda n: support.repeat(WIRES)(lambda i: qml.RX(angle, i))(),
        "cond": lambda n: qml.cond(n % 2 == 1, body)(n),
        "measure": lambda n: qml.cond(qml.measure(wire), qml.RY)(angle, other),
        "scratch": scratch,
    }[kind]


def _block(rng, palette, angles, depth, measures, most):
    parts = [_statement(rng, palette, angles, depth, measures) for _ in range(rng.randint(2, most))]

    def apply(n):
        for part in parts:
            part(n)

    return apply


def random_circuit(seed, measures):
    rng = random.Random(seed)
    palette = [*rng.choices(list(ROTATIONS), k=3) * 2, *rng.sample(list(OTHERS), rng.randint(0, 4))]
    return _block(rng, palette, rng.choice(ANGLES), 2, measures, 14), rng


@pytest.mark.parametrize("seed", seeds(8, 40, 1000))
def test_sharing_keeps_the_state_and_adds_no_rotation(seed):
    circuit, rng = random_circuit(seed, measures=True)
    wires = rng.choice([1, 3, 7])
    program = peval.specialize(circuit, 1, **EXACT | {"num_work_wires": wires})
    alone = peval.specialize(circuit, 1, **EXACT | {"num_work_wires": 0})
    assert program.resources().qubits <= alone.resources().qubits + wires
    for n in (0, 1, 2):
        written = qml.tape.make_qscript(circuit)(n)
        if np.linalg.norm(final_state(written, WIRES)) > 0.5:  # Or the outcomes cannot happen.
            assert distance(circuit, program, WIRES, n) < 1e-8
        counts = [support.gate_counts(each.tape(n))["RZ"] for each in (program, alone)]
        assert counts[0] <= counts[1]


@pytest.mark.parametrize("seed", seeds(3, 12, 300))
def test_epsilon_keeps_the_state_within_the_bound(seed):
    circuit, rng = random_circuit(seed, measures=False)
    epsilon = rng.choice([1e-1, 1e-4])
    options = {"epsilon": epsilon, "num_work_wires": rng.choice([2, 5, 7])}
    program = peval.specialize(circuit, 1, **options)
    resources = program.resources()
    assert resources.rotation_count == 0
    assert distance(circuit, program, WIRES, 1) <= resources.error_bound + 1e-9 <= epsilon + 1e-9
