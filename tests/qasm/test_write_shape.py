"""Version 3 keeps loops, tables, shared bodies and inputs, and gives the same state with them."""

import re

import jax
import jax.numpy as jnp
import numpy as np
import pennylane as qml
import pytest

import peval
from benchmarks.workloads import angle_table
from tests.qasm.writing_oracles import (
    assert_same,
    check_all_forms,
    check_flat,
    density_in_qiskit,
    in_qiskit,
    read_back,
    runs_in_qiskit,
    width_of,
    written,
)
from tests.support import (
    CLIFFORD_T,
    ROTATIONS,
    TOFFOLI,
    assert_close,
    qnode,
    repeat,
    spread,
    undecomposed,
)

sweep = pytest.mark.sweep


def labels(*wires):
    """Elements of JAX arrays as wires, which the undecomposed circuit needs as integers."""
    return [wire if qml.math.is_abstract(wire) else int(wire) for wire in wires]


def test_the_text_follows_the_rolled_size():
    sizes = []
    for steps in 10**3, 10**6:
        workload = angle_table(steps)
        text = peval.specialize(workload.circuit, **workload.options).qasm()
        assert f"in [0:{steps - 1}]" in text
        sizes.append(len(text))
    assert sizes[1] == sizes[0] + 3 < 100_000


def test_a_table_is_declared_once_and_read_by_the_index():
    def circuit():
        spread(3)
        angles, wires = jnp.array([0.1, 0.7, -1.3, 2.9]), jnp.array([2, 0, 1])
        repeat(11)(lambda i: qml.CRX(angles[i % 4], labels(wires[i % 3], wires[(i + 1) % 3])))()
        return qml.state()

    text = check_all_forms(circuit, 3)
    assert re.findall(r"^array\[(.*)\] table", text, re.M) == ["float[64], 4", "int[64], 3"]
    assert text.count("crx") == 1


@sweep
def test_loops_take_their_limits_and_carries_from_inputs():
    def circuit(start, step, angles):
        spread(3)

        @qml.for_loop(start, -4, step)
        def outer(i, a, b, row):
            qml.CRY(a + row[i % 3], [i % 3, (i + 1) % 3])
            return b, a + b * i, row.at[i % 3].add(a)[::-1]

        a, b, row = outer(0.3, 0.5, jnp.asarray(angles[1]))
        qml.Rot(a, b, row.sum(), 0)
        return qml.state()

    angles = np.arange(6.0).reshape(2, 3) / 5
    text = check_all_forms(circuit, 3, 3, -2, angles, gate_set=ROTATIONS)
    assert "input int[64] start;\ninput int[64] step;\ninput array[float[64], 2, 3] angles;" in text
    for args in (-9, 2, angles), (0, 1, angles):  # Upwards, and no step at all.
        assert_close(read_back(text, *args), undecomposed(circuit, 3, *args))


@sweep
def test_branches_give_values_and_a_test_may_need_statements():
    def circuit(n):
        spread(2)

        @qml.while_loop(lambda k, x: jnp.where(k % 2, k, k // 2) > 1)
        def collatz(k, x):
            def halve():
                qml.CRX(x, [0, 1])
                return k // 2

            def triple():
                qml.CRY(x, [1, 0])
                return 3 * k + 1

            return qml.cond(k % 2 == 0, halve, triple)(), x + 0.1

        qml.RZ(collatz(n, 0.2)[1], 0)
        return qml.state()

    text = check_all_forms(circuit, 2, 3)
    assert "} else {" in text
    assert_close(read_back(text, 7), undecomposed(circuit, 2, 7))


class Ladder(qml.operation.Operation):
    """Its rule has a loop, a table, a fixed wire, and a wire of its own."""

    def decomposition(self):
        return qml.tape.make_qscript(ladder)(*self.data, self.wires).operations


@qml.register_resources({qml.CRY: 6, qml.Toffoli: 2, qml.PhaseShift: 1}, work_wires={"zeroed": 1})
def ladder(angle, wires, **_):
    scales = jnp.array([1.0, 0.5, -2.0])
    repeat(jnp.ceil(9 * angle).astype(int))(
        lambda i: qml.CRY(angle * scales[i % 3], [wires[0], 3])
    )()
    with qml.allocate(1, restored=True) as (spare,):
        qml.Toffoli([wires[0], wires[1], spare])
        qml.PhaseShift(angle, spare)
        qml.Toffoli([wires[0], wires[1], spare])


def test_a_subroutine_is_passed_the_register_its_tables_and_spare_qubits():
    def circuit(x):
        spread(5)
        Ladder(x, [0, 1])
        Ladder(2 * x, [2, 0])
        return qml.state()

    gate_set = {"RX", "RY", "CRY", "Toffoli", "PhaseShift"}
    options = {"gate_set": gate_set, "fixed_decomps": {Ladder: ladder}, "num_work_wires": 1}
    program = peval.specialize(qnode(circuit, 5), 0.4, **options)
    wanted = undecomposed(circuit, 6, 0.4)
    text = written(program)
    assert len(re.findall(r"^Ladder\(.*, q, \d, \d, 5, table0\);", text, re.M)) == 2
    assert_close(read_back(text, 0.4), wanted)
    check_flat(program, wanted, 0.4)


def test_a_body_that_is_used_again_is_one_gate():
    def circuit():
        spread(4)
        for wires in [0, 1, 2], [3, 1, 0], [2, 3, 1]:
            qml.Toffoli(wires)
        return qml.state()

    program = peval.specialize(qnode(circuit, 4), gate_set={*CLIFFORD_T, "RX", "RY"})
    loaded = in_qiskit(written(program))
    assert loaded.count_ops()["Toffoli"] == 3
    assert_same(runs_in_qiskit(loaded)[0][1], undecomposed(circuit, 4), has_phase=True)


@sweep
def test_a_body_that_may_get_one_wire_twice_takes_indices():
    def circuit(i, j):
        spread(2)
        for _ in range(2):
            qml.prod(qml.RY(0.3, i), qml.RX(0.4, j), qml.T(i), qml.H(j), qml.S(i))
        return qml.state()

    text = written(peval.specialize(qnode(circuit, 2), 0, 1, gate_set={"RX", "RY", "T", "S", "H"}))
    assert "qubit w" not in text
    for args in (0, 1), (1, 1):
        assert_close(read_back(text, *args), undecomposed(circuit, 2, *args))


def test_the_arguments_that_are_not_given_are_inputs():
    def circuit(x, weights, shift):
        qml.RX(x * weights["a"][1] - shift, 0)
        qml.evolve(qml.X(0) @ qml.Y(1), weights["b"] / 2)
        return qml.state()

    weights = {"a": np.array([0.2, 0.9]), "b": 1.1}
    program = peval.specialize(qnode(circuit, 2), 0.5, weights, 0.3, gate_set=ROTATIONS)
    inputs = re.compile(r"^input .* (\w+);", re.M)
    assert inputs.findall(written(program)) == ["x_", "weights_a", "weights_b", "shift"]
    assert inputs.findall(written(program, 0.5, weights)) == ["shift"]
    assert inputs.findall(written(program, jax.ShapeDtypeStruct((), float), weights, 0.3)) == ["x_"]
    loaded = in_qiskit(written(program, 0.5, unroll=True))
    bound = loaded.assign_parameters({"weights_a_1": 0.9, "weights_b": 1.1, "shift": 0.3})
    wanted = undecomposed(circuit, 2, 0.5, weights, 0.3)
    assert_same(runs_in_qiskit(bound)[0][1], wanted, has_phase=True)


def test_a_given_state_or_matrix_is_decomposed_by_its_value():
    def circuit(state, matrix):
        qml.StatePrep(state, [0, 1])
        qml.QubitUnitary(matrix, 1)
        return qml.state()

    args = np.array([0.1, 0.7j, -0.5, 0.5]), np.array([[0.6, 0.8j], [0.8, -0.6j]])
    program = peval.specialize(qnode(circuit, 2), *args, gate_set={*ROTATIONS, "QubitUnitary"})
    wanted = undecomposed(circuit, 2, *args)
    check_flat(program, wanted, *args)
    assert_same(runs_in_qiskit(in_qiskit(written(program, *args)))[0][1], wanted, has_phase=True)


@pytest.mark.parametrize(
    ("labels", "wire", "qubit", "width"),
    [([2, 0, 1], 2, 2, 3), ([5, 7], 5, 5, 8), (["b", "a", 0], "a", 1, 3), (["b", 0], 0, 1, 2)],
)
def test_a_numbered_wire_keeps_its_number_and_others_follow_the_device(labels, wire, qubit, width):
    def circuit():
        with qml.allocate(1, restored=True) as spare:
            qml.CZ([wire, spare[0]])
        return qml.probs(wires=[wire])

    program = peval.specialize(qnode(circuit, labels))
    for form in {}, {"unroll": True}, {"version": 2}:
        assert f"cz q[{qubit}], q[{width}];" in written(program, **form)
    assert width_of(written(program)) == width + 1


def test_a_released_qubit_is_used_again_and_reset_if_it_must_be():
    def circuit():
        qml.H(0)
        with qml.allocate(1, restored=False) as (spare,):
            qml.X(spare)
        with qml.allocate(1, restored=True) as (spare,):
            qml.CZ([spare, 0])
        return qml.state()

    loaded = in_qiskit(written(peval.specialize(qnode(circuit, 1)), version=2))
    assert loaded.num_qubits == 2
    assert_close(density_in_qiskit(loaded, 1), np.full((2, 2), 0.5))


@sweep
def test_arithmetic_with_tables_and_measured_uncomputation():
    def circuit():
        qml.BasisState(np.array([1, 0, 1, 0, 0, 0, 1]), range(7))
        qml.ModExp(range(3), range(3, 7), 7, 15, range(7, 13))

    gate_set = {*TOFFOLI, "CZ", "MidMeasureMP"}
    program = peval.specialize(circuit, gate_set=gate_set, optimize=True, num_work_wires=4)
    found = read_back(written(program), result=lambda: qml.probs(range(3, 7)))
    assert_close(found, np.eye(16)[pow(7, 5, 15)])


@pytest.mark.parametrize("form", [{}, {"unroll": True}, {"version": 2}])
def test_an_inferred_device_has_the_wires_that_a_given_argument_reaches(form):
    def circuit(n):
        with qml.allocate(1, restored=True) as (spare,):
            qml.CZ([0, spare])
        repeat(n)(qml.H)()

    text = written(peval.specialize(circuit, 1), 3, **form)
    assert "cz q[0], q[3];" in text
    assert re.search(r"qubit\[4\] q;|qreg q\[4\];", text)


def test_qiskit_reads_a_long_sum_of_inputs():
    values = np.linspace(0, 1, 230) ** 2
    program = peval.specialize(lambda w: qml.RX(jnp.sum(w), 0) and None, values)
    loaded = in_qiskit(program.qasm(unroll=True))
    bound = loaded.assign_parameters({f"w_{i}": value for i, value in enumerate(values)})
    assert bound.data[0].params[0] == pytest.approx(values.sum())
