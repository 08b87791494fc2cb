"""`optimize=True`: exact, free of special angles, and never dearer."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pennylane as qml
import pytest
from pennylane.decomposition.utils import to_name

import peval
from tests import support
from tests.support import CLIFFORD_T, ROTATIONS, assert_close, gate_counts
from tests.tiers import seeds

WITH_RZ = CLIFFORD_T | {"RZ"}
WITH_ROTATIONS = WITH_RZ | {"RX", "RY", "PhaseShift"}
QUARTER = np.pi / 4


def optimized(circuit, *args, **options):
    return peval.specialize(circuit, *args, optimize=True, **options).tape(*args)


def operators(tape):
    return [op.base if isinstance(op, qml.ops.Conditional) else op for op in tape.operations]


def rotations(tape):
    return [op for op in operators(tape) if op.num_params and op.name != "GlobalPhase"]


def special_rzs(tape):
    return [op for op in rotations(tape) if op.name == "RZ" and abs(np.sin(4 * op.data[0])) < 1e-12]


def cost(tape, gate_set):
    """The cost as docs/rules.md defines it."""
    if isinstance(gate_set, dict):
        return sum(gate_set.get(to_name(op), 1) for op in operators(tape))
    return len(tape.operations) + sum(1000 * op.num_params - 1 for op in rotations(tape))


def assert_same_matrix(tape, circuit, *args, wires=3, tolerance=1e-11):
    def matrix(operations):
        return qml.matrix(qml.tape.QuantumScript([qml.I(0), *operations]), range(wires))

    original = qml.tape.make_qscript(circuit)(*args)
    assert_close(matrix(tape.operations), matrix(original.operations), tolerance)


@pytest.mark.parametrize("name", support.PROGRAMS)
def test_program_is_right_and_no_dearer(name):
    program = support.load(name)
    gate_set = program.OPTIONS["gate_set"]
    circuit = support.qnode(program.circuit, program.WIRES)
    tape = optimized(circuit, *program.ARGS, **program.OPTIONS)
    assert_close(support.simulate(tape, program.WIRES), support.expected(name))
    assert set(gate_counts(tape)) <= set(gate_set) | support.ALWAYS_ALLOWED
    plain = peval.specialize(circuit, *program.ARGS, **program.OPTIONS).tape(*program.ARGS)
    assert cost(tape, gate_set) <= cost(plain, gate_set)
    if {"T", "S", "GlobalPhase"} <= set(gate_set):
        assert special_rzs(tape) == []


@pytest.mark.parametrize("gate_set", [WITH_ROTATIONS, {"Hadamard", "S", "T"}], ids=["all", "HST"])
@pytest.mark.parametrize("gate", [qml.RZ, qml.RX, qml.RY, qml.PhaseShift, qml.U1])
def test_special_angle_becomes_clifford_t(gate, gate_set):
    for k in [*range(-8, 17), 401]:
        tape = optimized(lambda k=k: gate(k * QUARTER, 1), gate_set=gate_set)
        assert_same_matrix(tape, lambda k=k: gate(k * QUARTER, 1))
        counts = gate_counts(tape)
        assert rotations(tape) == []
        assert counts["T"] + counts["Adjoint(T)"] == k % 2


MANY_WIRES = {
    "CRZ": lambda a: qml.CRZ(2 * a, [0, 1]),
    "CRX": lambda a: qml.CRX(2 * a, [2, 0]),
    "CRY": lambda a: qml.CRY(2 * a, [1, 0]),
    "ControlledPhaseShift": lambda a: qml.ControlledPhaseShift(2 * a, [0, 1]),
    "C(GlobalPhase)": lambda a: qml.ctrl(qml.GlobalPhase(a), 1),
    "zero-controlled GlobalPhase": lambda a: qml.ctrl(qml.GlobalPhase(a), 1, 0),
    "zero-controlled RZ": lambda a: qml.ctrl(qml.RZ(2 * a, 0), 1, 0),
    "adjoint CRY": lambda a: qml.adjoint(qml.CRY(2 * a, [0, 1])),
    "2C(RZ)": lambda a: qml.ctrl(qml.RZ(2 * a, 0), [1, 2], [1, 0]),
    "2C(PhaseShift)": lambda a: qml.ctrl(qml.PhaseShift(4 * a, 0), [1, 2]),
    "IsingXX": lambda a: qml.IsingXX(a, [0, 2]),
    "MultiRZ": lambda a: qml.MultiRZ(a, [0, 1, 2]),
    "PauliRot": lambda a: qml.PauliRot(a, "XYZ", [0, 1, 2]),
    "Rot": lambda a: qml.Rot(a, -a, 3 * a, 0),
}


@pytest.mark.parametrize("stays", [False, True], ids=["outside the gate set", "in the gate set"])
@pytest.mark.parametrize("name", MANY_WIRES)
def test_controlled_special_angle_becomes_clifford_t(name, stays):
    make = MANY_WIRES[name]
    gate_set = WITH_RZ | ({to_name(make(0.1))} if stays else set())
    for k in (0, 1, 2, -3, 4, 8):
        tape = optimized(lambda k=k: make(k * QUARTER), gate_set=gate_set)
        assert_same_matrix(tape, make, k * QUARTER)
        assert rotations(tape) == []
        assert k or tape.operations == []


@pytest.mark.parametrize(
    ("make", "wanted"),
    [
        (lambda: qml.ControlledPhaseShift(np.pi, [0, 1]), {"CZ": 1}),
        (lambda: qml.CRZ(2 * np.pi, [0, 1]), {"PauliZ": 1}),
        (lambda: qml.CRX(4 * np.pi, [0, 1]), {}),
        (lambda: qml.PhaseShift(-QUARTER, 0), {"Adjoint(T)": 1}),
        (lambda: qml.RZ(2 * np.pi, 0), {"GlobalPhase": 1}),
        (lambda: qml.QubitUnitary(qml.Hadamard.compute_matrix(), 0), {"Hadamard": 1}),
        (lambda: qml.Identity([0, 1]), {}),
    ],
)
def test_shortest_replacement_is_found(make, wanted):
    tape = optimized(make, gate_set=WITH_RZ | {"Identity"})
    assert gate_counts(tape) == wanted
    assert_same_matrix(tape, make)


@pytest.mark.parametrize(("offset", "left"), [(1e-13, 0), (1e-11, 1), (np.nan, 1), (np.inf, 1)])
def test_tolerance(offset, left):
    tape = optimized(lambda: qml.RZ(QUARTER + offset, 0), gate_set=WITH_RZ)
    assert len(rotations(tape)) == left


def test_replacement_stays_in_the_gate_set():
    def circuit():
        for k in range(4):
            qml.RZ(k * QUARTER, k)

    assert gate_counts(optimized(circuit, gate_set=ROTATIONS)) == {"RZ": 3}
    assert gate_counts(optimized(circuit, gate_set={"RZ", "S"})) == {
        "RZ": 2,
        "S": 1,
        "GlobalPhase": 1,
    }


@pytest.mark.parametrize(
    ("weights", "wanted"),
    [
        ({"RZ": 50, "T": 5, "S": 1}, {"S": 1, "T": 1, "GlobalPhase": 1}),
        ({"RZ": 50, "T": 1, "S": 5}, {"T": 3, "GlobalPhase": 1}),
        ({"RZ": 2, "T": 5, "S": 1}, {"RZ": 1}),
        ({"RZ": 8, "T": 5, "S": 1, "GlobalPhase": 9}, {"RZ": 1}),
        ({"RZ": 1, "T": 1, "S": 1, "GlobalPhase": 0}, {"RZ": 1}),
        ({"RZ": 1, "T": 0, "S": 0, "GlobalPhase": 0}, {"S": 1, "T": 1, "GlobalPhase": 1}),
    ],
)
def test_weights_decide(weights, wanted):
    assert gate_counts(optimized(lambda: qml.RZ(3 * QUARTER, 0), gate_set=weights)) == wanted


@pytest.mark.parametrize(("gate_set", "wanted"), [(set, {"S": 3}), (dict, {"Adjoint(T)": 2})])
def test_only_weights_trade_cliffords_for_t_gates(gate_set, wanted):
    weights = {"PhaseShift": 50, "S": 1, "Adjoint(T)": 1}
    tape = optimized(lambda: qml.PhaseShift(-2 * QUARTER, 0), gate_set=gate_set(weights))
    assert gate_counts(tape) == wanted


class Shift(qml.operation.Operation):
    """Its rules take more or fewer gates by its value."""

    num_params = 1


class Tick(qml.operation.Operation):
    """A gate that cancels with no other."""


@qml.register_resources({Tick: 3}, exact=False)
def declared_cheap(bit, wires):
    for _ in range(2 + int(bit)):
        Tick(wires)


@qml.register_resources({Tick: 5}, exact=False)
def cheap_for_zero(bit, wires):
    for _ in range(5 * int(bit)):
        Tick(wires)


@pytest.mark.parametrize(
    ("options", "bit", "gates"),
    [
        ({}, 0, 2),
        ({"optimize": True}, 0, 0),
        ({"optimize": True}, 1, 3),
        ({"optimize": True, "limits": peval.Limits(search=1)}, 0, 2),
    ],
)
def test_rule_is_chosen_by_its_real_cost_within_the_budget(options, bit, gates):
    rules = {Shift: [declared_cheap, cheap_for_zero]}
    program = peval.specialize(lambda: Shift(bit, 0), gate_set={Tick}, alt_decomps=rules, **options)
    assert len(program.tape().operations) == gates


def test_fixed_rule_is_not_replaced_by_another():
    tape = optimized(
        lambda: Shift(0, 0),
        gate_set={Tick},
        fixed_decomps={Shift: declared_cheap},
        alt_decomps={Shift: [cheap_for_zero]},
    )
    assert gate_counts(tape) == {"Tick": 2}


def test_phases_merge_through_rules_and_loops():
    def circuit(x):
        qml.GlobalPhase(x)
        qml.PhaseShift(2 * x, 0)

        @qml.for_loop(5)
        def repeat(i):
            qml.Hadamard(0)
            qml.PhaseShift(0.3, 0)

        repeat()
        qml.GlobalPhase(0.2)

    tape = optimized(circuit, 0.7, gate_set={"RZ", "Hadamard"})
    assert gate_counts(tape)["GlobalPhase"] == 1
    assert_same_matrix(tape, circuit, 0.7)


def test_phases_that_cancel_are_dropped():
    def circuit():
        qml.GlobalPhase(0.3)
        qml.Hadamard(0)
        qml.GlobalPhase(2 * np.pi - 0.3)

    assert gate_counts(optimized(circuit, gate_set=WITH_RZ)) == {"Hadamard": 1}


def test_large_phase_does_not_swamp_a_small_one():
    def circuit():
        qml.GlobalPhase(1e12)
        qml.GlobalPhase(0.1)

    assert_same_matrix(optimized(circuit, gate_set=WITH_RZ), circuit)


def test_float32_phase_does_not_round_the_others():
    def circuit(x):
        qml.GlobalPhase(x)
        qml.GlobalPhase(0.1)

    (phase,) = optimized(circuit, np.float32(0.5), gate_set=WITH_RZ).operations
    assert float(phase.data[0]) == 0.6


@pytest.mark.parametrize("x", [0.2, 3.0])
def test_phases_under_run_time_control_flow_stay_there(x):
    def circuit(x):
        qml.cond(x > 1, lambda: qml.PhaseShift(0.4, 0), lambda: qml.RZ(QUARTER, 0))()

        def shift(i):
            qml.PhaseShift(0.1 * i + 0.2, 1)

        qml.for_loop(jnp.asarray(x, int))(shift)()
        qml.for_loop(0)(shift)()

    with jax.experimental.enable_x64():
        assert_same_matrix(optimized(circuit, x, gate_set=WITH_RZ), circuit, x, tolerance=1e-9)


def test_special_angles_in_a_loop_over_a_table():
    angles = np.array([0.0, QUARTER, 0.3, 2 * QUARTER, 0.4, -QUARTER])

    def circuit():
        @qml.for_loop(len(angles))
        def each(i):
            qml.Hadamard(0)
            qml.RZ(jnp.asarray(angles)[i], 0)

        each()

    tape = optimized(circuit, gate_set=WITH_RZ)
    assert [float(op.data[0]) for op in rotations(tape)] == [0.3, 0.4]
    with jax.experimental.enable_x64():
        assert_same_matrix(tape, circuit)


def test_optimized_function_under_control_keeps_its_phase():
    def inner():
        qml.RZ(QUARTER, 0)
        qml.RX(2 * np.pi, 1)

    def circuit():
        qml.ctrl(peval.decompose(inner, gate_set=WITH_RZ, optimize=True), 2)()

    assert_same_matrix(optimized(circuit, gate_set=WITH_RZ), lambda: qml.ctrl(inner, 2)())


POOL = [
    *("RX", "RY", "RZ", "PhaseShift", "Rot", "U2", "U3", "Hadamard", "S", "T", "SX", "PauliY"),
    *("CRX", "CRY", "CRZ", "CRot", "ControlledPhaseShift", "CPhaseShift01", "CY", "CH", "ISWAP"),
    *("IsingXX", "IsingXY", "IsingZZ", "SingleExcitation", "PSWAP", "Toffoli", "CSWAP"),
]
EXTRAS = ["RX", "RY", "PhaseShift", "S", "T", "Adjoint(S)", "Adjoint(T)", "PauliX", "PauliZ", "CZ"]
EXTRAS += ["SX", "Toffoli", "CRZ", "Rot", "ControlledPhaseShift"]


def random_case(seed):
    rng = np.random.default_rng(seed)
    steps = []
    for name in rng.choice(POOL, 5):
        gate = getattr(qml, name)
        angles = [
            rng.choice([rng.integers(-16, 17) * QUARTER, rng.normal(), np.nan], p=[0.7, 0.2, 0.1])
            for _ in range(gate.num_params)
        ]
        steps.append((gate, angles, rng.permutation(4).tolist(), *rng.integers(3, size=2)))

    def circuit(x):
        for gate, angles, wires, adjoint, control in steps:
            op = gate(*(x if np.isnan(a) else a for a in angles), wires[: gate.num_wires])
            op = qml.adjoint(op) if adjoint == 0 else op
            if control == 0:
                qml.ctrl(op, wires[-1], wires[0] % 2)

    names = ["RZ", "Hadamard", "CNOT", "GlobalPhase", *(n for n in EXTRAS if rng.random() < 0.6)]
    weights = {name: float(rng.choice([0, 0.5, 2, 3, 10, 100])) for name in names}
    return circuit, weights if seed % 2 else set(names)


@pytest.mark.parametrize("seed", seeds(12, 300))
def test_random_circuit_is_right_and_no_dearer(seed):
    circuit, gate_set = random_case(seed)
    circuit, args = (circuit, (0.37,)) if seed % 3 == 0 else (partial(circuit, 0.37), ())
    tape = optimized(circuit, *args, gate_set=gate_set)
    assert_same_matrix(tape, circuit, *args, wires=4, tolerance=1e-10)
    assert set(gate_counts(tape)) <= set(gate_set)
    plain = peval.specialize(circuit, *args, gate_set=gate_set).tape(*args)
    assert cost(tape, gate_set) <= cost(plain, gate_set)
    if not args:
        assert gate_counts(tape)["GlobalPhase"] <= 1
        if isinstance(gate_set, set) and {"T", "S"} <= gate_set:
            assert special_rzs(tape) == []


def test_modified_pauli_on_a_run_time_wire_borrows_idle_wires():
    def gates(target):
        @qml.qnode(qml.device("lightning.qubit", wires=12))
        def circuit(i):
            qml.ctrl(qml.adjoint(qml.X(target(i))), range(5))
            return qml.state()

        program = peval.specialize(circuit, 0, optimize=True, gate_set={"Toffoli", "CNOT", "X"})
        assert program.verify(0)
        return program.resources().toffoli_count

    assert gates(lambda i: 6 + i % 2) == gates(lambda _: 6)
