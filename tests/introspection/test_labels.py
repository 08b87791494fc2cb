"""Code that asks about a wire's label gets the answer that the real label gives, or a refusal."""

import copy
from collections import Counter
from numbers import Integral

import numpy as np
import pennylane as qml
import pytest
from pennylane.wires import Wires

import peval
from tests.support import ROTATIONS, assert_close, repeat, simulate, spread, undecomposed


def is_even(wire):
    try:
        return wire % 2 == 0
    except TypeError:
        return False


def shared(wires):
    return Wires.shared_wires([wires, Wires([2, 5])])


READS = {
    "is_commuting": lambda w: qml.is_commuting(qml.X(w), qml.Z(2)),
    "map_wires": lambda w: qml.X(w).map_wires({2: 7}).wires[0] == 7,
    "sum": lambda w: len(w + Wires(2)) == 1,
    "reflected sum": lambda w: len([2] + w) == 1,  # noqa: RUF005
    "union": lambda w: len(w | [2]) == 1,
    "shared": lambda w: len(shared(w)) == 1,
    "unique": lambda w: len(Wires.unique_wires([w, Wires(2)])) == 0,
    "sorted": lambda w: Wires.all_wires([w, Wires(2)], sort=True).index(w) == 0,
    "contains_wires": lambda w: Wires([1, 2]).contains_wires(w),
    "Counter": lambda w: Counter(w)[2] > 0,
    "copy": lambda w: copy.deepcopy(w)[0] == 2,
    "product": lambda w: len((qml.X(w) @ qml.Z(2)).wires) == 1,
    "simplify": lambda w: isinstance(qml.simplify(qml.X(w) @ qml.X(2)), qml.Identity),
    "equal": lambda w: qml.equal(qml.X(w), qml.X(2)),
    "hash of a gate": lambda w: qml.X(w) in {qml.X(2)},
    "Pauli word": lambda w: 2 in next(iter(qml.X(w).pauli_rep)),
    "array": lambda w: w[0] == np.array(2),
    "isin": lambda w: np.isin(w[0], [1, 2]),
    "caught error": lambda w: is_even(w[0]),
    "truth": lambda w: bool(w[0]),
    "text": lambda w: f"{w[0]}" == "2",
    "isinstance": lambda w: isinstance(w[0], int),
}
OF_TYPES = {
    "repr of a gate": lambda w: "2" in repr(qml.X(w)),
    "Integral": lambda w: isinstance(w[0], Integral),
    "isscalar": lambda w: np.isscalar(w[0]),
    "hasattr": lambda w: hasattr(w[0], "bit_length"),
}


def choose(read, wires):
    with qml.QueuingManager.stop_recording():
        answer = read(wires)
    (qml.X if answer else qml.Y)(wires)


def wanted(read):
    return qml.tape.make_qscript(lambda: [choose(read, Wires(w)) for w in range(4)])().operations


@pytest.mark.parametrize("rolled", [False, True])
@pytest.mark.parametrize("name", {**READS, **OF_TYPES})
def test_rule_reads_its_label(name, rolled):
    read = {**READS, **OF_TYPES}[name]
    rule = qml.register_resources({qml.X: 1}, lambda wires: choose(read, wires), exact=False)
    circuit = repeat(4)(qml.Z) if rolled else lambda: [qml.Z(wire) for wire in range(4)]
    program = peval.specialize(circuit, gate_set={"X", "Y"}, fixed_decomps={qml.Z: rule})
    assert program.tape().operations == wanted(read)


def test_rule_asks_for_the_type_of_its_label():
    @qml.register_resources({qml.X: 1}, exact=False)
    def rule(wires):
        (qml.X if type(wires[0]) is int else qml.Y)(wires)

    options = {"gate_set": {"X", "Y"}, "fixed_decomps": {qml.Z: rule}}
    program = peval.specialize(lambda: [qml.Z(0), qml.Z("a")], **options)
    assert program.tape().operations == [qml.X(0), qml.Y("a")]


def test_rule_that_only_passes_labels_on_runs_once():
    runs = []

    @qml.register_resources({qml.X: 1, qml.CNOT: 1}, exact=False)
    def rule(wires):
        runs.append(None)
        qml.apply(qml.adjoint(qml.X(wires[0]) @ qml.X(9)))
        qml.ctrl(qml.X, wires[:1])(qml.ctrl(qml.X(9), wires).wires[1])
        qml.CNOT(wires + Wires(9))
        qml.cond(qml.measure(wires[0]), qml.X)(wires)

    options = {"gate_set": {"X", "CNOT"}, "fixed_decomps": {qml.Z: rule}}
    peval.specialize(lambda: [qml.Z(wire) for wire in range(4)], **options)
    assert len(runs) == 1


@pytest.mark.parametrize("name", READS)
def test_loop_body_reads_its_wire(name):
    read = READS[name]
    circuit = repeat(4)(lambda i: choose(read, Wires([i])))
    assert peval.specialize(circuit, gate_set={"X", "Y"}).tape().operations == wanted(read)


@pytest.mark.parametrize("read", [lambda i: i in {1, 2}, lambda i: {2: True}.get(i)])
def test_loop_body_looks_its_index_up(read):
    circuit = repeat(4)(lambda i: (qml.X if read(i) else qml.Y)(i))
    found = peval.specialize(circuit, gate_set={"X", "Y"}).tape().operations
    assert found == wanted(lambda wires: read(wires[0]))


@pytest.mark.parametrize(
    "read",
    [
        lambda a, b: 2 in Wires([a]),
        lambda a, b: Wires([a]) == Wires([b]),
        lambda a, b: len(Wires([a]) + Wires([b])) == 1,
        lambda a, b: a in {0, 2},
    ],
)
def test_run_time_wires_are_not_compared(read):
    def circuit(a, b):
        qml.X(0 if read(a, b) else 1)

    with pytest.raises(peval.PevalError, match=r"needs-value.*argument a"):
        peval.specialize(circuit, 0, 1, gate_set={"X"})


def test_run_time_wires_that_must_differ_are_joined():
    def circuit(n):
        repeat(n)(lambda i: qml.CNOT(Wires([i % 3]) + Wires([7])))()
        repeat(n)(lambda i: qml.CNOT(Wires([i]) + Wires([i + 1])))()

    found = peval.specialize(circuit, 2, gate_set={"CNOT"}).tape(2).operations
    assert [op.wires.tolist() for op in found] == [[0, 7], [1, 7], [0, 1], [1, 2]]


@pytest.mark.parametrize(
    "gate", [qml.CNOT, lambda w: qml.ctrl(qml.S(w[0]), w[1]), lambda w: qml.CRX(0.5, w)]
)
def test_tape_refuses_wires_that_coincide(gate):
    circuit = repeat(3)(lambda i: gate([i, 2]))
    program = peval.specialize(circuit, gate_set={"CNOT", "C(S)", "RY", "RZ"})
    with pytest.raises(peval.PevalError, match=r"bad-wires.*\[2, 2\]"):
        program.tape()


@pytest.mark.parametrize("modifier", [qml.adjoint, lambda function: qml.ctrl(function, 2)])
def test_loop_under_a_modifier_uses_a_wire_that_is_allocated_there(modifier):
    def turns(count):
        with qml.allocate(1, restored=True) as (work,):
            qml.CNOT([0, work])
            repeat(count)(lambda i: qml.CRZ(0.1 * i, [work, 1]))()
            qml.CNOT([0, work])

    def prepared(action):
        def circuit(*args):
            spread(3)
            modifier(action)(*args)
            return qml.expval(qml.X(0) @ qml.Y(1) @ qml.X(2))

        return circuit

    tape = peval.specialize(prepared(turns), 3, gate_set=ROTATIONS).tape(3)
    assert_close(simulate(tape, None), undecomposed(prepared(lambda: qml.CRZ(0.3, [0, 1])), 3))
