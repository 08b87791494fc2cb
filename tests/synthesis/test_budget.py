"""`epsilon` bounds the whole program, yields to explicit options, and says why when it cannot."""

import inspect
import math

import jax.numpy as jnp
import numpy as np
import pennylane as qml
import pytest

import peval
from tests import support
from tests.support import repeat
from tests.synthesis.oracle import checked, distance, final_state

GATES = support.CLIFFORD_T | {"MidCircuitMeasure"}


def mixed():
    qml.Hadamard(0)
    qml.RX(0.3, 1)
    qml.Toffoli([0, 1, 2])
    qml.CRY(1.1, [2, 0])
    qml.IsingXX(-0.7, [1, 2])


def steps(count):
    repeat(count)(lambda _: (qml.RX(0.3, 0), qml.RZ(0.2, 0)))()


def refusal(circuit, *args, **options):
    with pytest.raises(peval.PevalError) as caught:
        peval.specialize(circuit, *args, **{"epsilon": 1e-3, **options})
    return caught.value


def line_of(function, text):
    lines, first = inspect.getsourcelines(function)
    return first + next(place for place, line in enumerate(lines) if text in line)


@pytest.mark.parametrize("epsilon", [0.5, 1e-3, np.float32(1e-7)])
def test_alone_it_gives_clifford_t_within_the_bound(epsilon):
    resources = checked(mixed, 3, epsilon=epsilon)
    assert resources.rotation_count == 0
    assert set(resources.gates) <= GATES
    assert resources.t_count <= 10 + 4 * (3 * math.log2(4 / epsilon) + 6)


def test_a_circuit_with_no_rotation_is_exact():
    resources = checked(lambda: (qml.Toffoli([0, 1, 2]), None)[1], 3, epsilon=1e-3)
    assert (resources.t_count, resources.error_bound) == (4, 0)


@pytest.mark.parametrize("count", [1, 10**3, 10**9, 10**15])
def test_the_budget_is_shared_by_how_often_rotations_run(count):
    resources = peval.specialize(steps, count, static_argnums=0, epsilon=1e-3).resources()
    assert 1e-4 < resources.error_bound <= 1e-3
    assert resources.t_count / (2 * count) == pytest.approx(3 * math.log2(2e3 * count), abs=7)


def test_a_share_below_the_precision_of_a_float_is_still_met():
    program = peval.specialize(lambda: (qml.RZ(0.3, 0), None)[1], epsilon=1e-20)
    assert program.resources().t_count > 3 * math.log2(1e19)
    assert distance(lambda: qml.RZ(0.3, 0), program, 1) < 1e-13


def test_rotations_are_counted_after_they_have_merged():
    def circuit():
        repeat(10**6)(lambda _: qml.RZ(1e-3, 0))()

    assert peval.specialize(circuit, epsilon=1e-3).resources().t_count < 40


def test_a_small_rotation_is_dropped_and_counts_in_the_bound():
    def circuit():
        qml.RX(1e-4, 0)
        qml.RZ(np.pi / 4 + 2e-4, 0)

    resources = checked(circuit, 1, epsilon=1e-3)
    assert resources.t_count == 1
    assert resources.error_bound == pytest.approx(1.5e-4)


def test_a_tiny_rotation_counts_in_every_step_of_a_long_loop():
    def circuit():
        repeat(10**9)(lambda _: (qml.RZ(5e-13, 0), qml.Hadamard(0), qml.T(0)))()

    assert peval.specialize(circuit, epsilon=1e-3).resources().error_bound == pytest.approx(2.5e-4)
    assert peval.specialize(circuit, epsilon=1e-5).resources().t_count > 100 * 10**9


def test_a_sum_that_nearly_cancels_counts_too():
    def circuit():
        repeat(10**8)(lambda _: (qml.RZ(0.3, 0), qml.CNOT([0, 1]), qml.RZ(9e-13 - 0.3, 0)))()

    assert peval.specialize(circuit, epsilon=1e-3).resources().error_bound >= 4.4e-5


def test_the_adjoint_of_a_decorated_function_does_not_measure():
    inverse = qml.adjoint(peval.decompose(mixed, epsilon=1e-3))
    assert distance(qml.adjoint(mixed), peval.specialize(lambda: inverse()), 3) <= 1e-3


@pytest.mark.parametrize("values", [(1, 1), (0, 1), (1, 0, 0)])
@pytest.mark.parametrize("is_adjoint", [False, True])
@pytest.mark.parametrize(
    "gate", [qml.T(0), qml.SX(0), qml.PhaseShift(0.3, 0), qml.ISWAP([0, 1])], ids=str
)
def test_each_further_control_takes_one_and(gate, is_adjoint, values):
    def under(values):
        base = qml.adjoint(gate) if is_adjoint else gate
        return lambda: (qml.ctrl(base, range(2, 2 + len(values)), values), None)[1]

    one = peval.specialize(under([1]), epsilon=1e-4).resources().t_count
    assert checked(under(values), 5, epsilon=1e-4).t_count <= one + 4 * (len(values) - 1)


def test_only_one_arm_of_a_branch_takes_the_budget():
    def circuit(n):
        qml.RZ(jnp.linspace(0.1, 0.7, 32)[n % 32], 0)

    resources = checked(circuit, 1, 5, epsilon=1e-3)
    assert resources.error_bound > 2e-4


@pytest.mark.parametrize("optimize", [True, False])
def test_angles_that_a_loop_picks_are_known(optimize):
    def circuit():
        repeat(3)(lambda i: (qml.RX(0.1 * i, 0), qml.Hadamard(0)))()

    assert checked(circuit, 1, epsilon=1e-3, optimize=optimize).rotation_count == 0


@pytest.mark.parametrize("n", [0, 1, 7])
def test_a_run_time_length_needs_only_a_bound(n):
    def circuit(n):
        repeat(n % 8)(lambda _: qml.RX(0.3, 0))()

    program = peval.specialize(circuit, 3, epsilon=1e-3)
    bound = program.resources().error_bound
    assert distance(circuit, program, 1, n) <= bound.subs(*bound.free_symbols, n) + 1e-12 <= 1e-3


def test_run_time_values_that_need_no_synthesis_are_allowed():
    def circuit(x, n):
        qml.RZ(x, 0)
        repeat(n)(lambda _: (qml.T(1), qml.Hadamard(1)))()
        qml.RZ(-x, 0)

    assert checked(circuit, 2, 0.3, 4, epsilon=1e-3).error_bound == 0


def test_the_qnodes_of_a_workflow_share_one_budget():
    def circuit():
        qml.RX(0.3, 0)
        return qml.expval(qml.Z(0))

    node = support.qnode(circuit, 1)

    def workflow():
        return qml.for_loop(1000)(lambda _, total: total + node())(0.0)

    program = peval.specialize(workflow, epsilon=1e-3)
    assert 1e-4 < program.resources().error_bound <= 1e-3
    assert program.run() == pytest.approx(1000 * np.cos(0.3), abs=2e-3)


class TestExplicitOptionsWin:
    @pytest.mark.parametrize(
        "gate_set",
        [
            {"Hadamard", "T", "CNOT"},
            {"Hadamard", "S", "T", "CNOT", "Toffoli"},
            {"Hadamard": 1, "S": 1, "T": 30, "CNOT": 2, "PauliX": 1},
        ],
    )
    def test_a_gate_set_of_fixed_gates(self, gate_set):
        resources = checked(mixed, 3, epsilon=1e-3, gate_set=gate_set)
        assert set(resources.gates) <= {*gate_set, "GlobalPhase"}

    @pytest.mark.parametrize("gate_set", [support.ROTATIONS, {"RX", "RY", "CNOT"}])
    def test_a_gate_set_with_rotations(self, gate_set):
        resources = checked(mixed, 3, epsilon=1e-3, gate_set=gate_set)
        assert resources.error_bound == resources.t_count == 0

    def test_work_wires(self):
        assert checked(mixed, 3, epsilon=1e-3, num_work_wires=0).qubits == 3

    def test_optimize(self):
        def twice():
            qml.RZ(0.3, 0)
            qml.RZ(-0.3, 0)

        assert checked(twice, 1, epsilon=1e-3).t_count == 0
        assert checked(twice, 1, epsilon=1e-3, optimize=False).t_count > 50

    def test_a_rule_for_rz(self):
        rules = {qml.RZ: peval.rules.clifford_t(1e-9)}
        assert checked(mixed, 3, epsilon=1e-3, fixed_decomps=rules).error_bound < 1e-8

    def test_those_of_a_decorator(self):
        node = peval.decompose(
            support.qnode(lambda: (mixed(), qml.state())[1], 3), num_work_wires=0
        )
        resources = peval.specialize(node, epsilon=1e-3).resources()
        assert (resources.qubits, resources.rotation_count) == (3, 0)

    def test_a_decorators_gate_set_that_keeps_rotations_warns(self):
        node = support.qnode(lambda: (mixed(), qml.state())[1], 3)
        node = qml.transforms.decompose(node, gate_set=support.ROTATIONS)
        with pytest.warns(peval.PevalWarning, match="keeps RX, RY, RZ.*gate_set=None"):
            assert peval.specialize(node, epsilon=1e-3).resources().rotation_count
        assert not peval.specialize(node, epsilon=1e-3, gate_set=None).resources().rotation_count

    def test_errors_that_rules_declare_come_out_of_the_budget(self):
        @qml.register_resources({}, exact=False)
        def dropped(phi, wires):
            peval.rules.declare_error(abs(phi) / 2)

        def circuit():
            qml.IsingXX(1.8e-3, [0, 1])
            qml.RZ(0.3, 0)

        resources = checked(circuit, 2, epsilon=1e-3, fixed_decomps={"IsingXX": dropped})
        assert resources.error_bound > 9e-4 and resources.t_count > 0
        error = refusal(circuit, epsilon=1e-4, fixed_decomps={"IsingXX": dropped})
        assert error.code == "bad-option" and "0.0009" in error.message


class TestRefusals:
    @pytest.mark.parametrize("optimize", [True, False])
    def test_a_run_time_angle(self, optimize):
        def circuit(theta):
            qml.Hadamard(0)
            qml.CRY(2 * theta, [0, 1])

        error = refusal(circuit, 0.3, optimize=optimize)
        assert (error.code, error.site.line) == ("needs-value", line_of(circuit, "CRY"))
        assert "CRY" in error.message and "theta" in error.message
        assert "static_argnums" in error.fix

    @pytest.mark.parametrize("dtype", [np.int32, np.int64])
    def test_a_loop_of_any_length(self, dtype):
        def circuit(count):
            @qml.for_loop(count)
            def step(_):
                qml.RX(0.3, 0)

            step()

        error = refusal(circuit, dtype(3))
        assert error.code == "needs-value" and error.site.file == __file__
        assert line_of(circuit, "for_loop") <= error.site.line <= line_of(circuit, "    step()")
        assert "count" in error.message and "static_argnums" in error.fix

    def test_a_loop_that_waits_for_an_outcome(self):
        def circuit():
            qml.while_loop(lambda m: m == 0)(lambda _: (qml.RX(0.3, 0), qml.measure(0))[1])(0)

        error = refusal(circuit)
        assert error.site.line == line_of(circuit, "while_loop") and "no bound" in error.message

    @pytest.mark.parametrize(
        ("angle", "code"), [(np.nan, "bad-argument"), (np.array([0.1, 0.2]), "unsupported")]
    )
    def test_what_is_no_angle(self, angle, code):
        def circuit():
            qml.RX(angle, 0)

        error = refusal(circuit)
        assert (error.code, error.site.line) == (code, line_of(circuit, "RX"))

    @pytest.mark.parametrize("epsilon", [0, 1, -1e-3, "1e-3", True, np.nan, [1e-3]])
    def test_what_is_no_error(self, epsilon):
        assert refusal(mixed, epsilon=epsilon).code == "bad-option"

    def test_a_share_past_the_limit(self):
        assert refusal(mixed, epsilon=1e-40).code == "limit"

    def test_a_gate_set_with_no_t(self):
        error = refusal(mixed, gate_set=support.TOFFOLI)
        assert error.code == "no-route" and "H, S and T" in error.fix


class TestWithoutCapture:
    @staticmethod
    def measured():
        for wire in range(3):
            qml.RY(0.4 + wire, wire)
            qml.cond(qml.measure(wire), qml.RX)(0.3, (wire + 1) % 3)
        qml.Toffoli([0, 1, 2])
        qml.RZ(0.7, 2)

    def test_the_stretches_between_measurements_share_the_budget(self):
        tape = qml.tape.make_qscript(self.measured)()
        (result,), _ = peval.decompose(tape, epsilon=1e-3)
        counts = support.gate_counts(result)
        assert set(counts) <= support.CLIFFORD_T | support.ALWAYS_ALLOWED
        assert counts["T"] + counts["Adjoint(T)"] >= 7 * (3 * math.log2(7e3) - 3)
        assert np.linalg.norm(final_state(result, 3) - final_state(tape, 3)) < 1e-3

    @pytest.mark.parametrize("wires", [4, None])
    @pytest.mark.parametrize("measurement", [qml.state, qml.probs])
    @pytest.mark.parametrize("on_function", [False, True])
    def test_a_qnode_runs_on_its_own_wires(self, wires, measurement, on_function):
        def circuit():
            for wire in range(4):
                qml.RX(0.3, wire)
            qml.Toffoli([0, 1, 2])
            return measurement()

        decorate = peval.decompose(epsilon=1e-3)
        node = support.qnode(decorate(circuit) if on_function else circuit, wires, "default.qubit")
        result = node() if on_function else decorate(node)()
        support.assert_close(result, support.undecomposed(circuit, 4), 1e-3)

    def test_a_tape_gets_work_wires_unless_its_results_would_show_them(self):
        def counts(measurement):
            tape = qml.tape.QuantumScript([qml.Toffoli([0, 1, 2])], [measurement])
            found = support.gate_counts(peval.decompose(tape, epsilon=1e-3)[0][0])
            return found["T"] + found["Adjoint(T)"], found["Allocate"]

        assert [counts(qml.probs(wires=2)), counts(qml.probs())] == [(4, 1), (7, 0)]

    def test_the_qnodes_of_a_workflow_share_the_budget(self):
        node = support.qnode(lambda: (qml.RX(0.015, 0), qml.expval(qml.Y(0)))[1], 1)
        workflow = peval.decompose(lambda: sum(node() for _ in range(10)), epsilon=1e-2)
        assert workflow() == pytest.approx(-10 * np.sin(0.015), abs=2e-2)

    def test_an_angle_that_is_being_trained_is_refused(self):
        @peval.decompose(epsilon=1e-3)
        @qml.qnode(qml.device("default.qubit"))
        def circuit(x):
            qml.RX(x, 0)
            return qml.expval(qml.Z(0))

        x = qml.numpy.array(0.3, requires_grad=True)
        assert circuit(x) == pytest.approx(np.cos(0.3), abs=2e-3)
        with pytest.raises(peval.PevalError, match="RX is being traced or trained"):
            qml.grad(circuit)(x)


def test_the_rule_library_keeps_each_epsilon_apart(tmp_path):
    def gates(epsilon, **options):
        program = peval.specialize(mixed, epsilon=epsilon, **options)
        return program.resources().gates, program.stats.retraces

    for epsilon in (1e-2, 1e-5):
        fresh, cold, warm = gates(epsilon), *(gates(epsilon, cache=tmp_path) for _ in range(2))
        assert fresh[0] == cold[0] == warm[0]
        assert warm[1] == 0
