"""Small cases as states, with their phases: on tapes, and compiled by Catalyst."""

import random
from functools import reduce

import numpy as np
import pennylane as qml
import pytest
from scipy.linalg import block_diag

import peval
from benchmarks.jobs import shor
from tests import support, tiers
from tests.arithmetic import bits, cases

GATES = bits.GATES | {"Hadamard", "PauliY", "PauliZ", "S", "Adjoint(S)", "CY", "CZ"}
MEASURING = support.CLIFFORD_T | {"MidMeasure"}
PAULIS = {"I": np.eye(2), "X": [[0, 1], [1, 0]], "Y": [[0, -1j], [1j, 0]], "Z": np.diag([1, -1])}


def number(state, wires):
    return sum(state.get(wire, 0) << wires - 1 - wire for wire in range(wires))


def simulated(tape, wires):
    """The final state where the wires that the tape allocates are at zero."""
    return support.simulate(tape, wires + 7)[:: 2**7]


def before_and_after(rng, case):
    """A random superposition of the allowed inputs, and where Python's integers take it."""
    before, after = np.zeros((2, 2**case.width), complex)
    for values in set(map(tuple, cases.inputs(rng, case.bounds, ()))):
        amplitude = complex(rng.gauss(0, 1), rng.gauss(0, 1))
        ends = *values[:-1], case.result(1, *values)
        for state, spelled in ((before, values), (after, ends)):
            state[number(bits.spelled(zip(case.registers, spelled, strict=True)), case.width)] = (
                amplitude
            )
    return before / np.linalg.norm(before), after / np.linalg.norm(after)


SETTINGS = [
    (GATES, 2, 65_536),
    (MEASURING, 3, 65_536),
    (support.TOFFOLI, 1, 0),
    (GATES, None, 65_536),
]
USES = [(name, *settings) for settings in SETTINGS for name in cases.OPERATORS]


@pytest.mark.parametrize("use", tiers.one_in(3, USES, tiers.SWEEP))
def test_catalyst_gives_the_state(use):
    name, gate_set, free, unroll = use
    rng, n = random.Random(name), 2 if name.startswith(("Out", "Mod")) else 3
    while (case := cases.OPERATORS[name](rng, n, 2**n - 1)).width > 10:
        pass
    before, after = before_and_after(rng, case)

    @peval.decompose(
        gate_set=gate_set, optimize=True, num_work_wires=free, limits=peval.Limits(unroll=unroll)
    )
    def arithmetic():
        case.make()

    def circuit():
        qml.StatePrep(before, range(case.width))
        arithmetic()
        return qml.state()

    compiled = peval.qjit(support.qnode(circuit, case.width))
    support.assert_close(compiled(), after)


@pytest.mark.parametrize("free", [0, pytest.param(2, marks=tiers.SWEEP)])
def test_shor_finds_the_order_of_7_modulo_15(free):
    options = {"gate_set": GATES | {"PhaseShift"}, "optimize": True, "num_work_wires": free}
    probabilities = peval.specialize(shor.build(), **options).run()
    wanted = np.zeros(256)
    wanted[:: 256 // 4] = 1 / 4
    support.assert_close(probabilities, wanted)


def grover(rng, n):
    return lambda: qml.GroverOperator(range(n)), np.full((2**n, 2**n), 2 / 2**n) - np.eye(2**n)


def flip_sign(rng, n):
    marked = rng.randrange(2**n)
    return lambda: qml.FlipSign(marked, range(n)), np.diag(1 - 2 * (np.arange(2**n) == marked))


def select(rng, n):
    """Of Pauli words on the last two wires, some of which repeat, and at times of rotations."""
    address, letters = range(n), rng.choice(["IXYZ", "IXYZ", "IIIZ", "XYR"])
    words = [rng.choices(letters, k=2) for _ in range(rng.choice([2**n, rng.randint(1, 2**n)]))]
    matrices = PAULIS | {"R": np.diag(np.exp([-0.15j, 0.15j]))}
    whole = np.eye(4 << n, dtype=complex)
    for i, word in enumerate(words):
        whole[4 * i : 4 * i + 4, 4 * i : 4 * i + 4] = reduce(np.kron, (matrices[p] for p in word))

    def factor(letter, wire):
        return qml.RZ(0.3, wire) if letter == "R" else getattr(qml, letter)(wire)

    return lambda: qml.Select([factor(a, n) @ factor(b, n + 1) for a, b in words], address), whole


def controlled_gate(rng, n):
    name = rng.choice("XYZS")
    target = np.eye(4)[[0, 2, 1, 3]] if name == "S" else np.array(PAULIS[name])
    whole = np.eye(len(target) << n, dtype=complex)
    whole[-len(target) :, -len(target) :] = target
    make = (lambda: qml.SWAP([n, n + 1])) if name == "S" else lambda: getattr(qml, name)(n)
    return lambda: qml.ctrl(make(), range(n)), whole


@pytest.mark.parametrize("seed", tiers.seeds(8, 20, 300))
@pytest.mark.parametrize("kind", [grover, flip_sign, select, controlled_gate])
def test_signs_and_phases_are_the_matrixs(kind, seed):
    rng = random.Random(seed)
    make, matrix = kind(rng, rng.randint(2, 5))
    width, power = len(matrix).bit_length() - 1, rng.choice([1, 1, -1, 2, 3])
    controls, idle = [rng.randrange(2) for _ in range(rng.choice([0, 0, 1, 2]))], rng.randrange(2)
    wires = width + len(controls) + idle

    def circuit():
        op = make()
        op = op if power == 1 else qml.adjoint(op) if power == -1 else qml.pow(op, power)
        if controls:
            qml.ctrl(op, range(width, width + len(controls)), controls)
        return qml.state()

    options = {"gate_set": GATES | {"RZ", "T"}, "num_work_wires": rng.choice([0, 1, 2, None])}
    tape = peval.specialize(support.qnode(circuit, wires), optimize=True, **options).tape()
    before = np.random.default_rng(seed).normal(size=(2**width, 2 ** len(controls), 2**idle)) + 0j
    before /= np.linalg.norm(before)
    after, on = before.copy(), int("".join(map(str, controls)) or "0", 2)
    after[:, on] = np.linalg.matrix_power(matrix, power) @ before[:, on]
    prepared = tape.copy(operations=[qml.StatePrep(before.ravel(), range(wires)), *tape.operations])
    support.assert_close(simulated(prepared, wires), after.ravel())


@pytest.mark.parametrize("kind", [grover, flip_sign, select, controlled_gate])
def test_catalyst_gives_the_signs_and_phases(kind):
    make, matrix = kind(random.Random(1), 4)
    width = len(matrix).bit_length() - 1
    before = np.random.default_rng(0).normal(size=len(matrix)) + 0j
    before /= np.linalg.norm(before)

    @peval.decompose(gate_set=MEASURING | {"RZ"}, optimize=True, num_work_wires=None)
    def operator():
        make()

    def circuit():
        qml.StatePrep(before, range(width))
        operator()
        return qml.state()

    support.assert_close(peval.qjit(support.qnode(circuit, width))(), matrix @ before)


def test_words_that_anticommute_under_a_borrowed_wire():
    def circuit():
        qml.Select([(qml.X, qml.Z, qml.Y)[i * i % 7 % 3](6) for i in range(64)], range(6))
        return qml.state()

    tape = peval.specialize(support.qnode(circuit, 8), gate_set=GATES, optimize=True).tape()
    blocks = [np.kron(PAULIS["XZY"[i * i % 7 % 3]], np.eye(2)) for i in range(64)]
    assert 7 in tape.wires
    support.assert_close(qml.matrix(tape, range(8)), block_diag(*blocks))


def test_a_partial_select_takes_fewer_ands():
    def circuit():
        qml.StatePrep(np.array([1, 1, 1, 1, 1, 0, 0, 0]) / 5**0.5, range(3))
        qml.Select([qml.X(3 + i) for i in range(5)], range(3), partial=True)
        return qml.state()

    gates = GATES | {"StatePrep"}
    program = peval.specialize(circuit, gate_set=gates, optimize=True, num_work_wires=None)
    wanted = np.zeros(256)
    wanted[[32 * i + (16 >> i) for i in range(5)]] = 5**-0.5
    support.assert_close(simulated(program.tape(), 8), wanted)
    assert program.resources().toffoli_equivalents == 3


def test_a_table_that_is_only_known_at_run_time():
    def circuit(data):
        qml.BasisState(5, range(3))
        qml.QROM(data, range(3), range(3, 6), None)
        return qml.probs(wires=range(3, 6))

    data = np.array([[int(bit) for bit in f"{3 * row % 8:03b}"] for row in range(8)])
    program = peval.specialize(circuit, data, gate_set=GATES, optimize=True, num_work_wires=None)
    assert program.resources().toffoli_equivalents <= 8
    support.assert_close(program.run(data), np.eye(8)[7])


def test_phase_estimation_of_a_multiplier_squares_its_constant():
    def circuit():
        qml.X(2)
        qml.QuantumPhaseEstimation(
            qml.Multiplier(2, range(3), 5, range(3, 8)), estimation_wires=range(8, 12)
        )
        return qml.probs(wires=range(8, 12))

    program = peval.specialize(circuit, gate_set=GATES | {"PhaseShift"}, optimize=True)
    assert program.resources().toffoli_equivalents < 400
    support.assert_close(program.run(), np.kron(np.full(4, 1 / 4), np.eye(4)[0]))


def test_powers_of_a_phase_adder_scale_its_constant():
    def circuit():
        qml.BasisState(np.array([0, 0, 1, 0]), range(4))
        qml.BasisState(45, range(5, 11))
        qml.QFT(range(4))
        qml.ControlledSequence(qml.PhaseAdder(3, range(4), 7, [4]), range(5, 11))
        qml.pow(qml.PhaseAdder(3, range(4), 7, [4]), 10**30)
        qml.adjoint(qml.QFT)(range(4))
        return qml.probs(wires=range(4))

    program = peval.specialize(circuit, gate_set=GATES | {"PhaseShift"}, optimize=True)
    support.assert_close(program.run(), np.eye(16)[(2 + 3 * (45 + 10**30)) % 7])
