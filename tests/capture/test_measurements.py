"""Measurements, shots, wires, and the shapes of arguments and results."""

import numpy as np
import pennylane as qml
import pytest

import peval
from tests.support import (
    ROTATIONS,
    assert_close,
    check_everywhere,
    executed_gates,
    qnode,
    simulate,
    spread,
    spy_rule,
    undecomposed,
)

HERMITIAN = np.array([[1.0, 2 - 1j], [2 + 1j, -3.0]])
READOUTS = {
    "expval": lambda x: qml.expval(qml.Y(1)),
    "var": lambda x: qml.var(qml.Z(0) @ qml.X(2)),
    "probs": lambda x: qml.probs(wires=[2, 0]),
    "all probs": lambda x: qml.probs(),
    "hamiltonian": lambda x: qml.expval(qml.Hamiltonian([x, 2], [qml.X(0) @ qml.Y(1), qml.H(2)])),
    "offset": lambda x: qml.expval(0.5 * qml.Z(0) + 2 * qml.I() - qml.X(1)),
    "run-time offset": lambda x: qml.expval(x * (qml.H(0) + qml.Z(1)) + qml.I(1)),
    "hermitian": lambda x: qml.expval(qml.Hermitian(HERMITIAN, 1) @ qml.Z(0)),
    "projector": lambda x: qml.expval(qml.Projector([0, 1], [0, 2])),
    "pytree": lambda x: {"a": [qml.expval(qml.Z(0)), qml.var(qml.X(0))], "b": qml.probs(1)},
}


def both_routes(node, *args, **options):
    decomposed = peval.decompose(node, **{"gate_set": ROTATIONS, **options})
    return peval.specialize(decomposed, *args).run, qml.qjit(decomposed, capture=True)


@pytest.mark.parametrize("name", READOUTS)
def test_terminal_measurement(name):
    def circuit(x):
        spread(3)
        qml.CRY(x, [0, 2])
        return READOUTS[name](x)

    for function in both_routes(qnode(circuit, 3), 0.3):
        assert_close(function(0.3), undecomposed(circuit, 3, 0.3))


@pytest.mark.parametrize(
    "readout",
    [
        lambda: qml.density_matrix([0]),
        lambda: qml.probs(op=qml.X(0)),
        lambda: qml.purity([0]),
        lambda: qml.vn_entropy([0]),
    ],
)
def test_measurement_that_catalyst_lacks_stays_on_the_tape_and_is_refused_by_name(readout):
    def circuit():
        spread(2)
        qml.CRY(0.3, [0, 1])
        return readout()

    program = peval.specialize(qnode(circuit, 2), gate_set=ROTATIONS)
    assert_close(simulate(program.tape(), 2), undecomposed(circuit, 2))
    with pytest.raises(peval.PevalError, match="Catalyst cannot return the measurement"):
        program.run()


def test_shots():
    def circuit():
        qml.X(0)
        qml.SWAP([0, 2])
        return (
            qml.sample(),
            qml.sample(wires=[2]),
            qml.counts(wires=[2, 1], all_outcomes=True),
            qml.expval(qml.Z(2)),
        )

    for function in both_routes(qml.set_shots(qnode(circuit, 3), 7)):
        samples, one, (keys, counts), mean = function()
        assert_close(samples, np.tile([0, 0, 1], (7, 1)))
        assert_close(
            [one, keys, counts, mean], [np.ones((7, 1)), np.arange(4), np.eye(4)[2] * 7, -1]
        )


def test_pytree_and_keyword_arguments():
    def circuit(params, scale=2.0):
        spread(2)
        qml.CRX(params["a"][1] * scale, [0, 1])
        qml.CRY(params["b"][0], [1, 0])
        return qml.state()

    params = {"a": np.array([0.1, 0.2]), "b": (0.3, 4)}
    check_everywhere(circuit, 2, params)
    compiled = both_routes(qnode(circuit, 2), params)[1]
    assert_close(compiled(params, scale=3.0), undecomposed(circuit, 2, params, 3.0))


def test_run_time_wires():
    def circuit(wires, target):
        spread(4)
        qml.Toffoli([wires[0], wires[1], target])
        qml.CRY(0.3, [1, 2])
        qml.QFT(wires)
        qml.SWAP([target, (target + 1) % 4])
        return qml.expval(qml.X(target)), qml.probs(wires=wires)

    for function in both_routes(qnode(circuit, 4), np.array([2, 0]), 1):
        for wires, target in ([2, 0], 1), ([1, 3], 2):
            assert_close(function(np.array(wires), target), undecomposed(circuit, 4, wires, target))


@pytest.mark.parametrize("labels", [["a", "b", "c"], [2, 0, 1], [10, "x", -1]])
def test_wire_labels(labels):
    def circuit():
        spread(labels)
        qml.Toffoli(labels[::-1])
        return qml.state(), qml.expval(qml.X(labels[0]))

    wanted = undecomposed(circuit, labels)
    program = peval.specialize(qnode(circuit, labels), gate_set=ROTATIONS)
    assert_close(simulate(program.tape(), labels), wanted)
    assert_close(program.run(), wanted)
    if all(isinstance(label, int) for label in labels):
        assert_close(both_routes(qnode(circuit, labels))[1](), wanted)


def test_teleportation_with_reset():
    def circuit(x):
        qml.RY(x, 0)
        qml.Hadamard(1)
        qml.CNOT([1, 2])
        qml.CNOT([0, 1])
        qml.Hadamard(0)
        first, second = qml.measure(0, reset=True), qml.measure(1, reset=True)
        qml.cond(second, qml.X)(2)
        qml.cond(~first, lambda: None, lambda: qml.Z(2))()
        return qml.probs(), qml.expval(qml.X(2))

    wanted = np.array([np.cos(0.35) ** 2, np.sin(0.35) ** 2, *[0] * 6]), np.sin(0.7)
    for function in both_routes(qnode(circuit, 3), 0.7):
        for _ in range(8):
            assert_close(function(0.7), wanted)


def test_postselection():
    def circuit():
        spread(2)
        qml.CRY(1.0, [0, 1])
        qml.measure(0, postselect=1)
        return qml.probs(wires=[1])

    check_everywhere(circuit, 2)


def test_angle_chosen_by_an_outcome_is_specialised():
    def circuit():
        qml.X(1)
        qml.Hadamard(0)
        qml.PhaseShift(0.5 * qml.measure(1), 0)
        return qml.expval(qml.Y(0))

    seen = []
    for function in both_routes(qnode(circuit, 2), fixed_decomps={"PhaseShift": spy_rule(seen)}):
        assert_close(function(), np.sin(0.5))
    assert set(seen) == {0.0, 0.5}


def test_repeat_until_success():
    def circuit():
        @qml.while_loop(lambda outcome: outcome == 0)
        def attempt(_):
            qml.Hadamard(0)
            return qml.measure(0)

        attempt(0)
        return qml.expval(qml.Z(0))

    for function in both_routes(qnode(circuit, 1)):
        assert_close(function(), -1)


def test_rule_that_measures():
    def circuit():
        spread(2)
        qml.TemporaryAND([0, 1, 2])
        qml.T(2)
        qml.adjoint(qml.TemporaryAND([0, 1, 2]))
        return qml.expval(qml.X(0) @ qml.Y(1)), qml.probs(wires=[2])

    gate_set = ROTATIONS | {"Hadamard", "CZ", "T", "TemporaryAND", "MidMeasure"}
    program = peval.specialize(qnode(circuit, 3), gate_set=gate_set)
    assert program.resources().gates["MidCircuitMeasure"] == 1
    for function in both_routes(qnode(circuit, 3), gate_set=gate_set):
        for _ in range(6):
            assert_close(function(), undecomposed(circuit, 3))


def test_statistics_of_outcomes():
    def circuit():
        qml.SX(0)
        qml.SX(0)
        return qml.expval(qml.measure(0))

    for function in both_routes(qml.set_shots(qnode(circuit, 1, mcm_method="one-shot"), 5)):
        assert_close(function(), 1)


def test_gates_that_the_device_lacks_are_lowered_only_for_execution():
    def circuit():
        spread(2)
        qml.SX(0)
        qml.TemporaryAND([0, 1, 2])
        return qml.state()

    gate_set = ROTATIONS | {"SX", "TemporaryAND"}
    program = check_everywhere(circuit, 3, gate_set=gate_set)
    assert {"SX", "TemporaryAND"} <= set(program.resources().gates)
    assert '"SX"' in program.mlir() and '"SX"' not in program.mlir(for_device=True)
    assert "SX" not in executed_gates(both_routes(qnode(circuit, 3), gate_set=gate_set)[1])


@pytest.mark.parametrize("layout", ["flat", "table"])
def test_rule_that_allocates_under_a_measurement_of_all_wires(layout):
    def circuit(x):
        spread(5)
        for k in range(2):
            qml.MultiControlledX([(k + j) % 5 for j in range(5)])
            qml.RX(x, k)
        return qml.probs()

    for function in both_routes(qnode(circuit, 5), 0.3, num_work_wires=2, layout=layout):
        assert_close(function(0.3), undecomposed(circuit, 5, 0.3))


def test_branch_with_results_and_an_allocated_wire_in_both_arms():
    def circuit(x):
        with qml.allocate(1) as (work,):
            angle = qml.cond(x > 0, lambda: (qml.X(work), x)[1], lambda: (qml.Z(work), -2 * x)[1])()
            qml.CRY(angle, [work, 0])
            qml.RY(angle, 1)
            qml.measure(work, reset=True)
        return qml.expval(qml.Z(0)), qml.expval(qml.Z(1))

    for function in both_routes(qnode(circuit, 2), 0.3):
        assert_close([function(0.3), function(-0.3)], [np.cos(0.3), np.cos(0.3), 1, np.cos(0.6)])


def test_run_time_complex_weight_of_a_product_on_one_wire():
    def circuit(x):
        qml.RY(0.8, 0)
        return qml.expval((1j * x) * (qml.X(0) @ qml.Y(0)))

    program = peval.specialize(qnode(circuit, 1), 0.5, gate_set={"RY"})
    np.testing.assert_allclose(program.run(0.5), -0.5 * np.cos(0.8))
