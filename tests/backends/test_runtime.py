"""Every gate and measurement that Catalyst's runtime is handed, against matrices in numpy."""

from functools import reduce

import numpy as np
import pennylane as qml
import pytest
from pennylane.wires import DynamicWire
from scipy.linalg import block_diag, expm
from scipy.stats import unitary_group

import peval
from peval.operators.op_id_of_operator import op_id
from peval.passes.lower_gates import INVERTIBLE
from tests.support import assert_close, compiled, qnode, simulate, spread, undecomposed

AS_WRITTEN = {"gate_set": {"RX"}, "max_expansion": 0}
WIRES, ANGLE = 6, 0.7
PAULIS = {
    "I": np.eye(2),
    "X": np.array([[0, 1], [1, 0]]),
    "Y": np.array([[0, -1j], [1j, 0]]),
    "Z": np.diag([1, -1]),
}
H, SWAP = np.array([[1, 1], [1, -1]]) / np.sqrt(2), np.eye(4)[[0, 2, 1, 3]]


def pauli(word):
    return reduce(np.kron, [PAULIS[letter] for letter in word])


def turn(word, angle=ANGLE):
    return expm(-0.5j * angle * pauli(word))


def controlled(matrix, values=(1,)):
    blocks = [np.eye(len(matrix))] * 2 ** len(values)
    blocks[int("".join(map(str, values)) or "0", 2)] = matrix
    return block_diag(*blocks)


def givens(size, first, second):
    matrix = np.eye(size, dtype=complex)
    matrix[np.ix_([first, second], [first, second])] = turn("Y")
    return matrix


PHASE, ROT = np.exp(1j * ANGLE), turn("Z", 3 * ANGLE) @ turn("Y", 2 * ANGLE) @ turn("Z")
MATRICES = {
    **{f"Pauli{p}": PAULIS[p] for p in "XYZ"},
    **{f"R{p}": turn(p) for p in "XYZ"},
    **{f"CR{p}": controlled(turn(p)) for p in "XYZ"},
    **{f"Ising{p}{p}": turn(p + p) for p in "XYZ"},
    **{name: controlled(PAULIS[p]) for name, p in [("CNOT", "X"), ("CY", "Y"), ("CZ", "Z")]},
    "Hadamard": H,
    "S": np.diag([1, 1j]),
    "T": np.diag([1, np.sqrt(1j)]),
    "SWAP": SWAP,
    "CSWAP": controlled(SWAP),
    "PSWAP": SWAP @ np.diag([1, PHASE, PHASE, 1]),
    "Toffoli": controlled(PAULIS["X"], (1, 1)),
    "Rot": ROT,
    "CRot": controlled(ROT),
    "PhaseShift": np.diag([1, PHASE]),
    "ControlledPhaseShift": np.diag([1, 1, 1, PHASE]),
    "IsingXY": turn("XX", -ANGLE / 2) @ turn("YY", -ANGLE / 2),
    "SingleExcitation": givens(4, 1, 2),
    "DoubleExcitation": givens(16, 3, 12),
}
UNITARY = unitary_group.rvs(4, random_state=0)


def plain(name):
    gate = getattr(qml, name)
    return lambda x, wires: gate(*[x * (k + 1) for k in range(gate.num_params)], wires=wires)


WORDS = ["XIY", "IZ", "II", "YZX"]
SPECIAL = [
    *((lambda x, wires, w=w: qml.PauliRot(x, w, wires), turn(w)) for w in WORDS),
    (lambda x, wires: qml.PauliRot(ANGLE + 0j, "IX", wires), turn("IX")),
    (qml.MultiRZ, turn("ZZZ")),
    (qml.GlobalPhase, np.eye(2) / PHASE),
    (lambda x, wires: qml.PCPhase(x, 3, wires), np.diag([PHASE] * 3 + [1 / PHASE])),
    (lambda _, wires: qml.QubitUnitary(UNITARY.T, wires), UNITARY.T),
    (lambda _, wires: qml.Identity(wires), np.eye(4)),
    (lambda _, wires: qml.Identity(wires), np.eye(1)),
]
EVERY = [*((plain(name), matrix) for name, matrix in MATRICES.items()), *SPECIAL]


def applied(matrix, wires, state):
    count = len(wires)
    moved = np.tensordot(matrix.reshape((2,) * 2 * count), state, (range(count, 2 * count), wires))
    return np.moveaxis(moved, range(count), wires)


def by_run(circuit, wires, *args, **options):
    return peval.specialize(qnode(circuit, wires), *args, **AS_WRITTEN, **options).run(*args)


def by_qjit(circuit, wires, *args, **options):
    return compiled(circuit, wires, **AS_WRITTEN, **options)(*args)


both_routes = pytest.mark.parametrize("route", [by_run, by_qjit])


def test_every_gate_of_the_runtime_is_audited():
    special = {"PauliRot", "MultiRZ", "GlobalPhase", "PCPhase", "QubitUnitary", "Identity"}
    assert {*MATRICES, *special} == INVERTIBLE


@both_routes
@pytest.mark.parametrize(
    ("gates", "layout"),
    [
        pytest.param(SPECIAL, "table", id="special"),
        pytest.param(EVERY, "flat", marks=pytest.mark.sweep, id="flat"),
        pytest.param(EVERY, "table", marks=pytest.mark.sweep, id="table"),
    ],
)
def test_gates_plain_inverted_and_controlled(route, gates, layout):
    random, steps = np.random.default_rng(1), []
    state = np.eye(2**WIRES)[0].reshape((2,) * WIRES)
    for wire in range(WIRES):
        state = applied(turn("X", 0.3 + wire), [wire], state)
    for make, matrix in gates:
        for adjoint, values in (False, ()), (True, ()), (False, (0,)), (True, (1, 0)):
            wires = random.permutation(WIRES)[: len(values) + len(matrix).bit_length() - 1].tolist()
            steps.append((make, adjoint, values, wires))
            state = applied(
                controlled(matrix.conj().T if adjoint else matrix, values), wires, state
            )

    def circuit(x):
        for wire in range(WIRES):
            qml.RX(0.3 + wire, wire)
        for make, adjoint, values, wires in steps:
            op = make(x, wires[len(values) :])
            op = qml.adjoint(op) if adjoint else op
            if values:
                qml.ops.Controlled(op, wires[: len(values)], values)
        return qml.state()

    assert_close(route(circuit, WIRES, ANGLE, layout=layout), state.ravel())


@both_routes
def test_faults_inside_a_shared_body_on_an_unsigned_wire(route):
    @qml.register_resources({qml.resource_rep(qml.PauliRot, pauli_word="IY"): 1})
    def rule(angle, wires, **_):
        qml.PauliRot(angle, "IY", wires)

    def circuit(x, wire):
        qml.IsingXX(x, [0, 1])
        qml.IsingXX(x, [0, 1])
        qml.RX(x, wire)
        return qml.state()

    options = {"gate_set": {"PauliRot", "RX"}, "fixed_decomps": {qml.IsingXX: rule}}
    args = ANGLE, np.uint8(0)
    if route is by_run:
        found = peval.specialize(qnode(circuit, 2), *args, layout="shared", **options).run(*args)
    else:
        found = compiled(circuit, 2, layout="shared", **options)(*args)
    assert_close(found, (turn("XI") @ turn("IY", 2 * ANGLE))[:, 0])


@pytest.mark.parametrize("method", ["adjoint", "parameter-shift"])
def test_derivatives_of_gates_that_the_method_cannot_take(method):
    def circuit(x):
        spread(3)
        qml.CRX(x, [0, 1])
        qml.PSWAP(x, [1, 2])
        qml.Rot(x, 2 * x, 0.3, 1)
        qml.ctrl(qml.adjoint(qml.IsingXY(x, [0, 1])), 2, [0])
        qml.PauliRot(x, "XIY", [2, 0, 1])
        qml.PCPhase(x, 1, [0, 2])
        qml.SingleExcitation(x, [2, 1])
        return qml.expval(qml.X(0) @ qml.Y(1))

    gradient = qml.grad(qnode(circuit, 3, diff_method=method), argnums=0)
    program = peval.specialize(lambda x: gradient(x), ANGLE, **AS_WRITTEN)
    above, below = (undecomposed(circuit, 3, ANGLE + step) for step in (1e-6, -1e-6))
    assert_close(program.run(ANGLE), (above - below) / 2e-6, 1e-7)


def test_a_complex_angle_is_refused():
    with pytest.raises(peval.PevalError, match="RX has a complex angle"):
        by_run(lambda: (qml.RX(1j, 0), qml.state())[1], 1)


@both_routes
def test_postselected_pauli_measurements(route):
    def circuit():
        qml.QubitUnitary(UNITARY, [0, 1])
        qml.RY(ANGLE, 2)
        qml.pauli_measure("YXZ", [2, 0, 1], postselect=1)
        qml.pauli_measure("Y", [0], postselect=0)
        return qml.state()

    state = np.kron(UNITARY[:, 0], turn("Y")[:, 0])
    state = (np.eye(8) + pauli("YII")) @ (np.eye(8) - pauli("XZY")) @ state
    assert_close(route(circuit, 3), state / np.linalg.norm(state))


@pytest.mark.parametrize("is_qjit", [False, True])
def test_the_sampled_variance_of_a_sum_has_its_covariances(is_qjit):
    def circuit(x):
        qml.H(0)
        qml.CNOT([0, 2])
        return qml.var(x * qml.Z(2) - qml.Z(1) @ qml.Z(0))  # Each term alone has variance 1.

    function = qml.set_shots(qnode(circuit, 3), 50)
    if is_qjit:
        found = qml.qjit(peval.decompose(function, **AS_WRITTEN), capture=True)(1.0)
    else:
        found = peval.specialize(function, 1.0, **AS_WRITTEN).run(1.0)
    assert_close(found, 0)


def allocating(state):
    def circuit():
        wire = DynamicWire()
        qml.allocation.Allocate([wire], state)  # `qml.allocate` takes only its version's states.
        qml.SWAP([wire, 0])
        qml.allocation.Deallocate([wire])
        return qml.expval(qml.X(0)), qml.expval(qml.Y(0))

    return circuit


def by_tape(circuit, wires):
    return simulate(peval.specialize(qnode(circuit, wires), **AS_WRITTEN).tape(), wires + 1)


@pytest.mark.parametrize("route", [by_run, by_qjit, by_tape])
def test_allocated_states_are_prepared_or_refused(route):
    assert_close(route(allocating("magic-T-adj"), 1), np.array([1, -1]).dot(0.5**0.5).tolist())
    with pytest.raises(peval.PevalError, match="allocated in the state 'plus'"):
        route(allocating("plus"), 1)


def test_probabilities_of_the_device_beside_a_wire_that_stays_allocated():
    def circuit():
        (wire,) = qml.allocate(1)
        qml.X(wire)
        qml.CNOT([wire, 1])
        return qml.probs()

    assert_close(by_run(circuit, 2), np.eye(4)[1])


def measuring(postselect=None, **settings):
    def circuit():
        qml.RY(1.0, 0)
        qml.cond(qml.measure(0, postselect=postselect), qml.X)(1)
        return qml.expval(qml.Z(1))

    return peval.specialize(qnode(circuit, 3, "default.qubit", **settings), gate_set={"RY", "X"})


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"mcm_method": "deferred"}, "averages over the outcomes"),
        ({"mcm_method": "tree-traversal", "shots": 10}, "averages over the outcomes"),
        ({"mcm_method": "one-shot"}, "needs shots"),
        ({"postselect": 1, "postselect_mode": "hw-like", "shots": 10}, "discards shots"),
    ],
)
def test_settings_that_compiled_code_would_not_follow_are_refused(settings, words):
    program = measuring(**settings)
    assert "quantum.measure" in program.mlir()
    with pytest.raises(peval.PevalError, match=words):
        program.run()


def test_a_postselected_outcome_needs_no_average():
    assert_close(measuring(postselect=1, mcm_method="deferred").run(), -1)


def test_statistics_of_outcomes_are_of_bits():
    def program(function):
        def circuit():
            qml.X(0)
            return qml.expval(function(qml.measure(0)))

        return peval.specialize(qnode(circuit, 1, mcm_method="one-shot", shots=3), **AS_WRITTEN)

    assert_close(program(lambda m: 1.0 - m).run(), 0)
    with pytest.raises(peval.PevalError, match="outcome that is 0 or 1"):
        program(lambda m: 2 * m + 1).run()


def test_run_time_wires_that_coincide_stop_the_program():
    def circuit(i, j):
        qml.PauliRot(ANGLE, "XYZ", [i, j, 2])
        return qml.state()

    program = peval.specialize(qnode(circuit, 3), 0, 1, **AS_WRITTEN)
    assert_close(program.run(1, 0), turn("YXZ")[:, 0])
    for wires in (1, 1), (0, 2):
        with pytest.raises(peval.PevalError, match="runtime stopped"):
            program.run(*wires)


def test_a_step_of_zero_has_no_tape():
    def circuit(step):
        qml.for_loop(0, 3, step)(lambda i: qml.RX(i, 0) and None)()

    with pytest.raises(peval.PevalError, match="step is 0"):
        peval.specialize(circuit, 1, **AS_WRITTEN).tape(0)


def test_control_work_wires_are_part_of_an_id():
    def circuit():
        qml.ctrl(qml.S(0), [1, 2])
        qml.ctrl(qml.S(0), [1, 2], work_wires=[3])
        qml.ctrl(qml.S(0), [1, 2], work_wires=[3, 4], work_wire_type="zeroed")

    program = peval.specialize(circuit, gate_set={"C(S)"})
    assert set(program.resources().detailed) == {
        "2C(S){}{wires:1}{}",
        '2C(S){}{ctrl_work_wires:1,wires:1}{ctrl_work_wire_type = "borrowed"}',
        '2C(S){}{ctrl_work_wires:2,wires:1}{ctrl_work_wire_type = "zeroed"}',
    }
    assert program.resources("coarse").detailed == {"2C(S)(3,0)": 3}


def test_an_id_of_shared_and_cyclic_data():
    class Holder(qml.operation.Operation):
        def __init__(self, held, wires):
            super().__init__(wires=wires)
            self.hyperparameters["held"] = held

    ids = set()
    for leaf in range(2):
        shared = {"leaf": leaf}
        shared["left"] = shared["right"] = shared["back"] = shared
        ids.add(op_id(Holder(shared, 0)))
    assert len(ids) == 2
