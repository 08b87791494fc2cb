"""The circuit optimisations that peval runs keep the matrix, and find what PennyLane's find."""

import random
from collections import Counter
from functools import partial

import catalyst
import jax
import jax.numpy as jnp
import numpy as np
import pennylane as qml
import pytest
from pennylane.transforms import (
    cancel_inverses,
    combine_global_phases,
    commute_controlled,
    merge_rotations,
    remove_barrier,
    single_qubit_fusion,
    unitary_to_rot,
)
from scipy.linalg import expm
from scipy.stats import unitary_group

import peval
from tests.fuzz.checking import steps_of
from tests.fuzz.matrices import GATES, pauli, rotation
from tests.fuzz.state import matrix_of, under_control
from tests.support import ROTATIONS, assert_close, qnode, repeat

WIRES = (0, 1, 2, 3)
EVERY_GATE = {*GATES, *(f"Adjoint({name})" for name in GATES), "QubitUnitary", "MultiControlledX"}
ROUTES = ["function", "qnode", "eager qnode", "eager function"]
every_route = pytest.mark.parametrize("route", ROUTES)
both_switches = pytest.mark.parametrize("route", ["function", "eager function"])


def steps(ops):
    return [step for op in ops for step in steps_of(op)]


def written(circuit, *args):
    with jax.experimental.enable_x64():
        return qml.tape.make_qscript(circuit)(*args).operations


def transformed(transform, circuit, *args, route="function", gate_set=EVERY_GATE):
    def measured(*args):
        circuit(*args)
        return qml.state()

    subject = transform(qnode(measured, len(WIRES)) if "qnode" in route else circuit)
    decomposed = peval.decompose(subject, gate_set=gate_set)
    if "eager" not in route:
        return peval.specialize(decomposed, *args).tape(*args).operations
    if "qnode" not in route:
        return written(decomposed, *args)
    with jax.experimental.enable_x64():
        return qml.workflow.construct_tape(decomposed, level="user")(*args).operations


def check(transform, circuit, *args, tolerance=1e-12, **settings):
    """Assert that the matrix stays, and give the names of the gates but for global phases."""
    ops = transformed(transform, circuit, *args, **settings)
    wanted = matrix_of(steps(written(circuit, *args)), WIRES)
    assert_close(matrix_of(steps(ops), WIRES), wanted, tolerance)
    return [op.name for op in ops if op.name != "GlobalPhase"]


@every_route
@pytest.mark.parametrize(
    "angles",
    [(1, 0.5), (0.5, 1), (2, 3), (np.float32(0.5), 0.1), (np.int8(100), np.int8(100)), (1e17, 0.5)],
)
def test_merged_angles_of_any_type(angles, route):
    assert check(merge_rotations, lambda: [qml.RX(a, 0) for a in angles], route=route) == ["RX"]


@pytest.mark.parametrize("value", [0.5, 3, np.float32(0.3), np.uint8(200)])
@pytest.mark.parametrize("gate", [qml.RX, qml.CRY, qml.IsingXY, qml.Rot], ids=lambda g: g.__name__)
def test_known_and_run_time_angles_merge(gate, value):
    def circuit(x):
        wires = range(gate.num_wires)
        gate(*[0.1] * gate.num_params, wires)
        gate(*[x] * gate.num_params, wires)
        qml.adjoint(gate(*[x, 2, 0.7][: gate.num_params], wires))
        gate(*[1] * gate.num_params, wires)

    assert check(merge_rotations, circuit, value) == [gate.__name__]


SINGULAR = [
    [(0.3, 1e-7, 0.2), (0.5, 2e-7, 0.1)],
    [(0.3, 0.8, 0.2), (np.pi - 0.2, 0.8, 0.4)],
    [(0.3, 0.8, 0.2), (np.pi - 0.2 + 1e-8, 0.8, 0.4)],
    [(0.3, 1.0, np.pi), (np.pi, np.pi - 1.0, 0.4)],
    [(np.pi, 0.0, 0.0), (0.0, 0.0, np.pi)],
    [(0.0, np.pi, 0.1), (0.2, np.pi, 0.0)],
    [(0.3, 7.0, 9e-9), (0.0, -20.0, 0.4)],
]


@pytest.mark.parametrize("transform", [merge_rotations, single_qubit_fusion], ids=repr)
@pytest.mark.parametrize("rows", SINGULAR)
def test_fusing_near_singular_points(transform, rows):
    def circuit(rows):
        for row in rows:
            qml.Rot(*row, 0)

    assert check(transform, partial(circuit, rows)) == ["Rot"]
    assert check(transform, circuit, np.array(rows)) == ["Rot"]


@both_switches
@pytest.mark.parametrize("name", [name for name, (wires, *_) in GATES.items() if wires == 1])
def test_fusion_keeps_the_phase(name, route):
    def circuit(x):
        gate = partial(getattr(qml, name), *[x, 5, -0.4][: GATES[name][1]])
        gate(0)  # Alone, to the end.
        gate(1), qml.CNOT([1, 2])
        qml.adjoint(gate(2)), qml.H(2)
        qml.T(3), gate(3)

    check(single_qubit_fusion, circuit, 7.3, route=route)


@pytest.mark.parametrize(
    "transform", [single_qubit_fusion, combine_global_phases, unitary_to_rot], ids=repr
)
def test_under_control_and_adjoint_and_around_a_loop(transform):
    def layer(x):
        qml.H(1), qml.GlobalPhase(1), qml.S(2), qml.QubitUnitary(pauli("Y"), 2), qml.GlobalPhase(x)
        repeat(2)(lambda i: (qml.X(1), qml.PhaseShift(x * i, 1), qml.GlobalPhase(0.5), qml.T(2)))()
        qml.SX(1)

    def circuit(x):
        qml.ctrl(qml.adjoint(transform(layer)), 0, [0])(x)

    ops = peval.specialize(circuit, 0.3, gate_set=ROTATIONS).tape(0.3).operations
    wanted = matrix_of(under_control(steps(written(layer, 0.3)), [0], [0]), WIRES).conj().T
    assert_close(matrix_of(steps(ops), WIRES), wanted)


@every_route
def test_keywords(route):
    def turns():
        qml.RX(0.04, 0), qml.RX(0.04, 0), qml.RY(0.1, 1), qml.RY(0.2, 1)

    def nest():
        qml.H(0), qml.X(0), qml.X(0), qml.H(0)

    def around():
        qml.S(0), qml.CZ([0, 1]), qml.T(1)

    def names(transform, circuit, **keywords):
        ops = transformed(partial(transform, **keywords), circuit, route=route)
        return [op.name for op in ops]

    assert names(merge_rotations, turns, atol=0.1) == ["RY"]
    assert names(merge_rotations, turns, include_gates=["RY"]) == ["RX", "RX", "RY"]
    assert names(single_qubit_fusion, turns, atol=0.1) == ["Rot"]
    assert names(single_qubit_fusion, turns, exclude_gates=["RX"]) == ["RX", "RX", "Rot"]
    assert names(cancel_inverses, nest) == []
    assert names(cancel_inverses, nest, recursive=False) == ["Hadamard"] * 2
    assert names(commute_controlled, around) == ["CZ", "S", "T"]
    assert names(commute_controlled, around, direction="left") == ["S", "T", "CZ"]
    for transform, keywords in (
        (commute_controlled, {"direction": "up"}),
        (remove_barrier, {"a": 1}),
    ):
        with pytest.raises(peval.PevalError, match="bad-option"):
            names(transform, around, **keywords)


MATRIX = unitary_group.rvs(2, random_state=1)
INVERSES = {
    "run-time angle": lambda x: (qml.RX(x, 0), qml.adjoint(qml.RX(x, 0))),
    "matrix": lambda x: (qml.adjoint(qml.QubitUnitary(MATRIX, 0)), qml.QubitUnitary(+MATRIX, 0)),
    "integer": lambda x: (qml.Rot(1, 1, 2, 0), qml.adjoint(qml.Rot(1.0, 1, 2, 0))),
    "symmetric": lambda x: (qml.CZ([0, 1]), qml.CZ([1, 0])),
    "controls": lambda x: (qml.Toffoli([0, 1, 2]), qml.Toffoli([1, 0, 2])),
    "template": lambda x: (qml.QFT([0, 1]), qml.adjoint(qml.QFT([0, 1]))),
    "product": lambda x: (qml.S(0) @ qml.RX(x, 1), qml.adjoint(qml.S(0) @ qml.RX(x, 1))),
}
LOOK_ALIKES = {
    "wires": lambda: (qml.CNOT([0, 1]), qml.CNOT([1, 0])),
    "target": lambda: (qml.Toffoli([0, 1, 2]), qml.Toffoli([0, 2, 1])),
    "width": lambda: (qml.MultiRZ(0.3, [0, 1]), qml.adjoint(qml.MultiRZ(0.3, [0, 1, 2]))),
    "factors": lambda: (qml.S(0) @ qml.H(1), qml.adjoint(qml.T(0) @ qml.X(1))),
    "values": lambda: (qml.ctrl(qml.S(1), 0, [0]), qml.adjoint(qml.ctrl(qml.S(1), 0, [1]))),
    "words": lambda: (qml.PauliRot(1, "XY", [0, 1]), qml.adjoint(qml.PauliRot(1, "YX", [0, 1]))),
    "bases": lambda: (
        qml.Rot(1, 2, 3, 1),
        qml.CRot(3, 2, 1, [0, 1]),
        qml.H(1),
        qml.CSWAP([0, 1, 2]),
    ),
    "swapped": lambda: (qml.CRX(0.3, [0, 1]), qml.CRX(0.4, [1, 0])),
    "adjoints": lambda: (qml.adjoint(qml.adjoint(qml.S(0) @ qml.H(0))), qml.H(0)),
    "no controls": lambda: (qml.Z(0), qml.change_op_basis(qml.CH([1, 0]), qml.T(0)), qml.Z(0)),
}


@both_switches
@pytest.mark.parametrize("name", INVERSES)
def test_inverses_cancel(name, route):
    assert transformed(cancel_inverses, INVERSES[name], 0.3, route=route) == []


@pytest.mark.parametrize(
    "transform", [cancel_inverses, commute_controlled, merge_rotations], ids=repr
)
@pytest.mark.parametrize("name", LOOK_ALIKES)
def test_look_alikes_stay(name, transform):
    wanted = qml.matrix(qml.tape.make_qscript(LOOK_ALIKES[name])(), WIRES)
    ops = transformed(transform, LOOK_ALIKES[name], gate_set=ROTATIONS)
    assert_close(matrix_of(steps(ops), WIRES), wanted)


@pytest.mark.parametrize("transform", [cancel_inverses, single_qubit_fusion], ids=repr)
def test_gates_do_not_meet_across_the_use_of_a_work_wire(transform):
    def circuit():
        qml.X(4)
        qml.MultiControlledX(WIRES, work_wires=[4], work_wire_type="zeroed")
        qml.X(4)

    ops = transformed(transform, circuit, gate_set={"Toffoli", "PauliX", "Rot"})
    where_one = np.ix_(range(1, 32, 2), range(1, 32, 2))
    assert_close(matrix_of(steps(ops), range(5))[where_one], np.eye(16)[[*range(14), 15, 14]])


@both_switches
@pytest.mark.parametrize(
    "matrix",
    [
        pauli("X"),
        1j * np.eye(2),
        rotation("X", 1e-8),
        np.eye(4)[[0, 2, 1, 3]],
        expm(1e-4j * pauli("XX")),
        expm(1j * (0.3 * pauli("XX") + 0.2 * pauli("YY") + 1e-5 * pauli("ZZ"))),
        unitary_group.rvs(4, random_state=2),
    ],
)
def test_matrices_become_rotations(matrix, route):
    def circuit(matrix):
        qml.QubitUnitary(matrix, [2, 0][: len(matrix) // 2])

    settings = {"route": route, "tolerance": 1e-9}
    assert set(check(unitary_to_rot, partial(circuit, matrix), **settings)) <= ROTATIONS
    if route == "function":
        assert set(check(unitary_to_rot, circuit, matrix, **settings)) <= ROTATIONS


def _random_circuit(seed):
    choose, gates = random.Random(seed), []
    names = ["RX", "RZ", "Rot", "PhaseShift", "Hadamard", "PauliX", "T", "SX", "CNOT", "CZ", "CRX"]
    for name in choose.choices(choose.sample(names, 4), k=25):
        wires, angles, _ = GATES[name]
        values = choose.choices([0.0, 0.4, -0.4, np.pi], k=angles)
        gate = partial(getattr(qml, name), *values, wires=choose.sample(range(2), wires))
        gates.append(qml.adjoint(gate) if choose.random() < 0.3 else gate)
    return lambda: [gate() for gate in gates]


@pytest.mark.parametrize(
    "transform", [cancel_inverses, merge_rotations, single_qubit_fusion], ids=repr
)
@pytest.mark.sweep
def test_no_more_gates_than_on_a_tape(transform):
    for seed in range(20):
        circuit = _random_circuit(seed)
        stock = [op for op in written(transform(circuit)) if op.name != "GlobalPhase"]
        assert len(check(transform, circuit, tolerance=1e-9)) <= len(stock), seed


@pytest.mark.parametrize("direction", ["left", "right"])
def test_gates_commute_as_on_a_tape(direction):
    def circuit(x):
        qml.X(2), qml.S(0), qml.RZ(x, 1), qml.CNOT([0, 2]), qml.CRY(x, [1, 3]), qml.RY(x, 3)
        qml.Toffoli([0, 1, 2]), qml.T(0), qml.RX(x, 2), qml.H(1), qml.CZ([0, 1]), qml.Z(1)

    transform = partial(commute_controlled, direction=direction)
    assert check(transform, circuit, 0.3) == [op.name for op in written(transform(circuit), 0.3)]


def whole_then_half():
    qml.RX(1, 0)
    qml.RX(0.5, 0)


@both_switches
@pytest.mark.parametrize(
    "transform", [qml.compile, lambda f: qml.prod(merge_rotations(f))], ids=["compile", "prod"]
)
def test_where_pennylane_applies_the_transform(transform, route):
    assert check(transform, whole_then_half, route=route) == ["RX"]


def test_beside_a_transform_that_needs_a_tape():
    def circuit():
        whole_then_half()
        return qml.expval(qml.Z(0))

    stacked = qml.transforms.undo_swaps(merge_rotations(qnode(circuit, 1, "default.qubit")))
    assert peval.decompose(stacked, gate_set=ROTATIONS)() == pytest.approx(np.cos(1.5))


def test_catalysts_name_for_the_pass():
    assert check(catalyst.passes.merge_rotations, whole_then_half, route="qnode") == ["RX"]


def test_a_users_transform_of_the_same_name_is_theirs():
    @qml.transform
    def merge_rotations(tape):
        return [tape.copy(operations=tape.operations * 2)], lambda results: results[0]

    assert Counter(op.name for op in transformed(merge_rotations, whole_then_half)) == {"RX": 4}


@pytest.mark.parametrize("framework", ["autograd", "jax", "catalyst"])
@pytest.mark.parametrize("transform", [merge_rotations, single_qubit_fusion, cancel_inverses])
def test_derivatives_where_the_angles_cancel(transform, framework):
    def circuit(x, y):
        qml.RY(1, 0), qml.RY(x, 0), qml.adjoint(qml.RY(y, 0))
        return qml.expval(qml.Z(0))

    device = "lightning.qubit" if framework == "catalyst" else "default.qubit"
    function = peval.decompose(transform(qnode(circuit, 1, device)), gate_set=ROTATIONS)
    with jax.experimental.enable_x64():
        if framework == "autograd":
            slopes = qml.grad(function)(qml.numpy.array(0.4), qml.numpy.array(0.4))
        elif framework == "jax":
            slopes = jax.grad(function, (0, 1))(jnp.array(0.4), jnp.array(0.4))
        else:
            slopes = peval.qjit(lambda x, y: qml.grad(function, argnums=(0, 1))(x, y))(0.4, 0.4)
    assert_close(slopes, (-np.sin(1), np.sin(1)))


def test_compiled_fusion_of_run_time_angles():
    def circuit(x, n):
        qml.H(0), qml.RX(x, 0), qml.PhaseShift(n, 0), qml.RY(x, 0)
        return qml.state()

    function = peval.qjit(
        peval.decompose(single_qubit_fusion(qnode(circuit, 1)), gate_set=ROTATIONS)
    )
    for args in (0.3, 2), (0.0, 0), (np.pi / 2, 0):
        assert_close(function(*args), matrix_of(steps(written(circuit, *args)), [0])[:, 0])
