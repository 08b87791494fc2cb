"""Borrowed wires and deferred tables among the rest of peval: directives, loops, the library."""

import random

import numpy as np
import pennylane as qml
import pytest

import peval
from tests import support
from tests.arithmetic import bits
from tests.cli import commands

OPTIONS = {"gate_set": bits.GATES, "optimize": True}
ROLLED = OPTIONS | {"num_work_wires": 12, "limits": peval.Limits(unroll=1)}


def check(tape, width, function):
    """On random bits of the first wires, against a function that changes a list of them."""
    rng = random.Random(0)
    inputs = [[int(rng.random() < 0.8) for _ in range(width)] for _ in range(300)]
    found = bits.run(tape, [dict(enumerate(values)) for values in inputs])
    for values in inputs:
        function(values)
    assert found == [bits.ones(dict(enumerate(values))) for values in inputs]


def flip_fifth(values):
    values[4] ^= all(values[:4])


def many_controls():
    qml.MultiControlledX(range(5))


def test_a_wire_of_the_device_is_borrowed():
    def circuit():
        many_controls()
        return qml.probs(wires=[4])

    program = peval.specialize(support.qnode(circuit, 6), **OPTIONS)
    check(program.tape(), 6, flip_fifth)
    assert program.resources().qubits == 6
    assert program.verify()


def test_a_wire_of_the_device_is_borrowed_under_stock_qjit():
    @qml.qjit(capture=True)
    @peval.decompose(**OPTIONS)
    @qml.qnode(qml.device("lightning.qubit", wires=6))
    def circuit():
        for wire in range(4):
            qml.X(wire)
        many_controls()
        return qml.probs(wires=[4, 5])

    support.assert_close(circuit(), np.eye(4)[2])


def test_a_control_around_a_decorated_function_is_not_borrowed():
    @peval.decompose(**OPTIONS)
    def inner():
        many_controls()
        qml.X(6)

    def circuit():
        qml.ctrl(inner, 5)()
        return qml.probs(wires=[4])

    def wanted(values):
        values[4] ^= all(values[:4]) & values[5]
        values[6] ^= values[5]

    gates = bits.GATES | {"MultiControlledX"}
    check(peval.specialize(support.qnode(circuit, 7), gate_set=gates).tape(), 7, wanted)


def test_a_wire_that_a_loop_may_pick_is_not_borrowed():
    def circuit():
        qml.for_loop(3)(lambda i: qml.MultiControlledX([1, 2, 3, 4 + i]))()
        qml.for_loop(2)(lambda i: qml.MultiControlledX([i, 2, 3, 4]))()
        return qml.probs(wires=[4])

    def wanted(values):
        for first, target in ((1, 4), (1, 5), (1, 6), (0, 4), (1, 4)):
            values[target] ^= values[first] & values[2] & values[3]

    check(peval.specialize(support.qnode(circuit, 7), **OPTIONS).tape(), 7, wanted)


class Marks(qml.operation.Operation):
    """Its rule uses the wire 5 too."""

    resource_keys = frozenset()


@qml.register_resources({qml.CNOT: 2}, exact=False)
def marks(wires):
    qml.MultiControlledX([*wires, 5])


def test_a_wire_that_a_rule_closes_over_is_not_borrowed():
    def circuit():
        Marks(range(4))
        return qml.probs(wires=[5])

    def wanted(values):
        values[4 + 1] ^= all(values[:4])

    qnode = qml.QNode(circuit, qml.device("lightning.qubit", wires=[5, 0, 1, 2, 3, 4]))
    check(peval.specialize(qnode, fixed_decomps={Marks: marks}, **OPTIONS).tape(), 6, wanted)


def test_targets_of_a_select_that_coincide_at_run_time():
    def circuit(i):
        qml.Select([qml.X(3) @ qml.X(i), qml.X(4)] * 3 + [qml.X(i)], range(3))
        return qml.probs(wires=[4])

    program = peval.specialize(support.qnode(circuit, 6), 3, num_work_wires=1, **OPTIONS)
    for i in (3, 4):

        def wanted(values, i=i):
            address = 4 * values[0] + 2 * values[1] + values[2]
            for wire in [*[(3, i), (4,)] * 3, (i,), ()][address]:
                values[wire] ^= 1

        check(program.tape(i), 6, wanted)


def test_borrowing_keeps_the_order_of_an_inferred_device():
    def circuit():
        qml.MultiControlledX(["a", "b", "c", "d"])
        qml.X("e")
        qml.CNOT(["e", "f"])
        qml.Adder(3, ["a", "b", "c", "d", "f"])
        qml.X("g")
        return qml.probs()

    wanted = np.eye(128)[0b0010101]
    support.assert_close(peval.specialize(circuit, **OPTIONS).run(), wanted)


def exponentiation():
    qml.ModExp(range(5), range(5, 11), 23, 59, range(11, 19))


def check_exponentiation(tape, base, controls=()):
    pairs = [(e, x) for e in range(32) for x in (0, 1, 17, 58)]

    def state(e, x):
        return bits.spelled([(range(5), e), (range(5, 11), x)]) | dict.fromkeys(controls, 1)

    wanted = [bits.ones(state(e, x * pow(base, e, 59) % 59)) for e, x in pairs]
    assert bits.run(tape, [state(*pair) for pair in pairs]) == wanted


def test_deferred_tables_under_another_directive_and_modifiers():
    inner, gates = peval.decompose(exponentiation, **ROLLED), {"X", "CNOT", "Toffoli"}
    check_exponentiation(peval.specialize(lambda: inner(), gate_set=gates).tape(), 23)
    inverse = peval.specialize(lambda: qml.adjoint(inner)(), gate_set=gates)
    check_exponentiation(inverse.tape(), pow(23, -1, 59))
    unanded = peval.decompose(exponentiation, **ROLLED | {"gate_set": gates})
    controlled = peval.specialize(
        lambda: qml.ctrl(unanded, 19)(), gate_set={*gates, "MultiControlledX"}
    )
    check_exponentiation(controlled.tape(), 23, [19])
    check_exponentiation(controlled.tape(), 1)


def test_deferred_tables_are_stored_and_loaded(tmp_path):
    first, second = (peval.specialize(exponentiation, cache=tmp_path, **ROLLED) for _ in range(2))
    assert first.stats.retraces > second.stats.retraces == 0
    assert first.resources() == second.resources()
    check_exponentiation(second.tape(), 23)


def test_borrowing_bodies_are_stored_and_loaded(tmp_path):
    def circuit():
        many_controls()
        qml.Identity(5)

    first, second = (peval.specialize(circuit, cache=tmp_path, **OPTIONS) for _ in range(2))
    assert first.stats.retraces > second.stats.retraces == 0
    check(second.tape(), 6, flip_fifth)


def test_deferred_tables_count_in_the_gate_set_and_are_explained_and_verified():
    program = peval.specialize(exponentiation, **ROLLED | {"gate_set": {"H", "CZ", "X", "Toffoli"}})
    resources, made = program.resources(), support.gate_counts(program.tape())
    assert resources.lower.gates["CZ"] < made["CZ"] < resources.gates["CZ"]
    assert resources.sources == {"ModExp": resources.gates}
    assert "peval's arithmetic" in str(program.explain())
    assert peval.specialize(exponentiation, **ROLLED).verify()


def test_as_a_transform_of_tapes():
    (tape,), _ = peval.decompose(qml.tape.make_qscript(exponentiation)(), **ROLLED)
    check_exponentiation(tape, 23)


def test_arithmetic_inside_operators_that_have_no_route_of_their_own():
    def circuit():
        shifted = qml.change_op_basis(qml.Adder(3, range(4)), qml.IntegerComparator(9, range(5)))
        qml.ctrl(shifted, 5)

    def wanted(values):
        values[4] ^= values[5] & ((int("".join(map(str, values[:4])), 2) + 3) % 16 >= 9)

    check(peval.specialize(circuit, num_work_wires=None, **OPTIONS).tape(), 6, wanted)


def test_a_qrom_that_leaves_garbage_is_still_undone_by_its_adjoint():
    data = [f"{row * 5 % 4:02b}" for row in range(8)]

    def circuit():
        load = qml.QROM(data, range(3), [4, 5], range(6, 12), clean=False)
        qml.CNOT([5, 3])
        qml.adjoint(qml.QROM(data, **load.hyperparameters))

    def wanted(values):
        values[3] ^= values[2]

    check(peval.specialize(circuit, num_work_wires=None, **OPTIONS).tape(), 4, wanted)


def test_a_wide_polynomial_that_cannot_be_expanded_is_a_quick_error():
    def circuit():
        qml.OutPoly(lambda x: x // 2, [range(40)], range(40, 80))

    with pytest.raises(peval.PevalError, match="cannot be expanded"):
        peval.specialize(circuit, **OPTIONS)


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x * (x + 1) / 2,
        lambda x: 2.0 * x**2 - np.int64(3) * x,
        lambda x: x // 512 if x < 1024 else 9,
    ],
)
def test_polynomials_as_people_write_them(function):
    x, out = range(11), range(11, 15)
    program = peval.specialize(
        lambda: qml.OutPoly(function, [x], out), num_work_wires=None, **OPTIONS
    )
    wanted = [bits.spelled([(x, v), (out, int(function(v)) % 16)]) for v in range(2048)]
    found = bits.run(program.tape(), [bits.spelled([(x, v)]) for v in range(2048)])
    assert found == list(map(bits.ones, wanted))


def test_a_polynomial_that_indexes_an_array_is_called_on_every_input():
    table = np.repeat([0, 3, 1, 2], 512)
    program = peval.specialize(
        lambda: qml.OutPoly(lambda x: table[x], [range(11)], [11, 12]), **OPTIONS
    )
    (found,) = bits.run(program.tape(), [{1: 1, 7: 1}])
    assert found == {1, 7, 11, 12}


@pytest.mark.parametrize("free", [0, 1, None])
def test_a_work_wire_that_a_control_and_an_entry_share(free):
    def circuit():
        entry = qml.MultiControlledX(range(4), work_wires=[7], work_wire_type="zeroed")
        qml.ctrl(
            qml.Select([entry, qml.X(0)], [4]), [5, 6], work_wires=[7], work_wire_type="zeroed"
        )

    def wanted(values):
        if values[5] and values[6]:
            values[0 if values[4] else 3] ^= values[4] or all(values[:3])

    program = peval.specialize(circuit, num_work_wires=free, **OPTIONS)
    check(program.tape(), 7, wanted)
    assert "Passed over" not in str(program.explain())


@qml.register_resources({qml.CNOT: 2}, exact=False)
def flips_and_marks(wires):
    qml.X(wires[0])
    qml.MultiControlledX([*wires[1:], 5])


def test_a_run_time_wire_that_a_rule_also_closes_over_is_not_borrowed():
    def circuit(i):
        Marks([i, 0, 1, 2])
        return qml.probs(wires=[5])

    def wanted(values):
        values[5] ^= 1 ^ all(values[:3])

    options = OPTIONS | {"num_work_wires": 1}
    program = peval.specialize(
        support.qnode(circuit, 6), 5, fixed_decomps={Marks: flips_and_marks}, **options
    )
    check(program.tape(5), 6, wanted)


def test_what_the_user_keeps_or_fixes_inside_a_construction_stays():
    def gates(circuit, **options):
        return (
            peval.specialize(circuit, optimize=True, num_work_wires=1, **options).resources().gates
        )

    assert gates(lambda: qml.FlipSign(2**12 - 1, range(12))) == {
        "Hadamard": 2,
        "MultiControlledX": 1,
    }
    in_fourier = {"QFT": 1, "Adjoint(QFT)": 1, "PhaseAdder": 1}
    kept = {"gate_set": support.ROTATIONS, "stopping_condition": lambda op: op.name in in_fourier}
    assert gates(lambda: qml.Adder(5, range(8)), **kept) == in_fourier

    @qml.register_resources({qml.S: 1})
    def mine(wires, **_):
        qml.S(wires[-1])

    options = {"gate_set": support.CLIFFORD_T, "fixed_decomps": {qml.MultiControlledX: mine}}
    assert gates(lambda: qml.GroverOperator(range(6)), **options)["S"] == 1


def test_a_run_time_power_is_a_loop_over_the_construction():
    program = peval.specialize(
        lambda k: qml.pow(qml.Adder(3, range(4)), k), 1, num_work_wires=2, **OPTIONS
    )
    assert bits.run(program.tape(3), [{}]) == [{0, 3}]
    assert "arithmetic raised" not in str(program.explain())


def test_export_gives_no_borrowing_or_deferred_body_as_a_rule(tmp_path):
    peval.specialize(lambda: (many_controls(), qml.X(5))[:0], cache=tmp_path, **OPTIONS)
    peval.specialize(exponentiation, cache=tmp_path, **ROLLED)
    outcome = commands.peval(f"rules export --cache {tmp_path}")
    assert 'target_gate = "MultiControlledX"' in outcome.out
    assert "MultiControlledX{" not in outcome.out
    assert "ModExp" in outcome.err and "ModExp" not in outcome.out
