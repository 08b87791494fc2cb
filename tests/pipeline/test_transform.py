"""`peval.decompose` works wherever a PennyLane transform does."""

import copy
import pickle
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import cloudpickle
import jax
import numpy as np
import pennylane as qml
import pytest
from pennylane.tape import QuantumScript

import peval
from tests.plxpr.helpers import run_stock
from tests.support import (
    CLIFFORD_T,
    PROGRAMS,
    ROTATIONS,
    assert_close,
    executed_gates,
    expected,
    load,
    qnode,
    simulate,
    spread,
)

GATES = {"RZ", "CNOT", "Hadamard"}
WRITTEN = ["Hadamard", "Hadamard", "CRZ"]
DECOMPOSED = ["RZ", "CNOT", "RZ", "CNOT"]
decompose = peval.decompose(gate_set=GATES)
cancel = qml.transforms.cancel_inverses


def circuit(x=0.3):
    qml.H(0), qml.H(0), qml.CRZ(x, [0, 1])
    return qml.probs()


def tape_of(function, *args):
    with jax.experimental.enable_x64():
        return qml.tape.make_qscript(function)(*args)


def names(tape):
    return [op.name for op in tape.operations]


@pytest.mark.parametrize("name", PROGRAMS)
def test_example_program_as_a_tape(name):
    p = load(name)
    tape = tape_of(p.circuit, *p.ARGS)
    (decomposed,), _ = peval.decompose(tape, **p.OPTIONS)
    assert_close(simulate(decomposed, p.WIRES), expected(name))
    assert_close(simulate(peval.specialize(tape, **p.OPTIONS).tape(), p.WIRES), expected(name))


def test_batch_with_shots_and_its_post_processing():
    tapes = [QuantumScript([qml.X(0), qml.SWAP([0, k])], [qml.sample(wires=k)], 3) for k in (1, 2)]
    batch, finish = peval.decompose(tapes, gate_set={"X", "CNOT"})
    assert [names(tape) for tape in batch] == [["PauliX", "CNOT", "CNOT", "CNOT"]] * 2
    assert np.array(finish(qml.execute(batch, qml.device("default.qubit")))).sum() == 6


def test_tape_in_the_gate_set_is_given_back():
    tape = QuantumScript([qml.H(0), qml.RZ(0.1, 0)], [qml.state()], trainable_params=[])
    assert decompose(tape)[0][0] is tape


def appended(pipeline):
    pipeline.append(decompose)
    return pipeline


def added(pipeline):
    pipeline.add_transform(peval.decompose, gate_set=GATES)
    return pipeline


PIPELINES = {
    "listed": lambda: qml.CompilePipeline(cancel, decompose),
    "sum": lambda: cancel + decompose,
    "applied": lambda: decompose(qml.CompilePipeline(cancel)),
    "appended": lambda: appended(qml.CompilePipeline(cancel)),
    "added": lambda: added(qml.CompilePipeline(cancel)),
    "repeated": lambda: 2 * (cancel + decompose),
    "of a qnode": lambda: decompose(cancel(qnode(circuit, 2))).compile_pipeline,
}


@pytest.mark.parametrize("name", PIPELINES)
def test_pipeline_on_a_tape_a_qnode_and_under_qjit(name):
    pipeline = PIPELINES[name]()
    assert peval.decompose in pipeline
    assert names(pipeline([tape_of(circuit)])[0][0]) == DECOMPOSED
    function = pipeline(qnode(circuit, 2))
    assert names(qml.workflow.construct_tape(function)()) == DECOMPOSED
    assert names(peval.specialize(function).tape()) == DECOMPOSED
    assert executed_gates(qml.qjit(function, capture=True)) == {"RZ": 2, "CNOT": 2}


def test_pipeline_that_is_edited_on_the_qnode():
    function = cancel(qnode(lambda: circuit(), 2))
    function.compile_pipeline.add_transform(peval.decompose, gate_set=GATES)
    assert executed_gates(qml.qjit(function, capture=True)) == {"RZ": 2, "CNOT": 2}
    function.compile_pipeline.remove(peval.decompose)
    assert executed_gates(qml.qjit(function, capture=True)) == {"CRZ": 1}


def test_device():
    device = decompose(qml.device("default.qubit", wires=2))
    tape = qml.workflow.construct_tape(qml.QNode(circuit, device), level="device")()
    assert names(tape) == ["Hadamard", "Hadamard", *DECOMPOSED]


def marked(decorate):
    function = qml.marker("written")(qnode(lambda: circuit(), 2))
    return qml.marker("done")(decorate(qml.marker("cancelled")(cancel(function))))


@pytest.mark.parametrize(
    ("level", "gates"),
    [
        (0, WRITTEN),
        ("written", WRITTEN),
        (1, ["CRZ"]),
        ("cancelled", ["CRZ"]),
        ("done", DECOMPOSED),
    ],
)
def test_levels_and_markers(level, gates):
    function = marked(decompose)
    tape = qml.workflow.construct_tape(function, level=level)()
    assert names(tape) == gates
    assert qml.draw(function, level=level)().count("RZ") == sum("RZ" in gate for gate in gates)
    stock = marked(partial(qml.transforms.decompose, gate_set=GATES))
    for subject in function, qml.qjit(function, capture=True), peval.qjit(stock):
        assert qml.specs(subject, level=level)().resources.num_gates == len(gates)


def test_qnode_with_an_executor_can_be_copied():
    with ThreadPoolExecutor(1) as executor:
        function = copy.deepcopy(decompose(qnode(circuit, 2), executor=executor))
        assert_close(function(), np.eye(4)[0])


def test_it_is_pickled_by_name():
    assert pickle.loads(pickle.dumps(peval.decompose)) is peval.decompose
    function = cloudpickle.loads(cloudpickle.dumps(decompose(qnode(circuit, 2, "default.qubit"))))
    assert names(qml.workflow.construct_tape(function)())[2:] == DECOMPOSED


def test_qnode_that_is_called_twice_is_compiled_once():
    function = decompose(qnode(circuit, 2))
    compiled = qml.qjit(lambda x: function(x) + function(2 * x), capture=True)
    compiled(0.3)
    assert compiled.mlir.count("quantum.device shots") == 1


@pytest.mark.parametrize("method", ["backprop", "parameter-shift"])
def test_derivative_on_tapes(method):
    def turned(x):
        qml.H(0), qml.H(1), qml.CRZ(x, [0, 1])
        return qml.expval(qml.X(1))

    function = decompose(qnode(turned, 2, "default.qubit", diff_method=method))
    assert qml.grad(function)(qml.numpy.array(0.3)) == pytest.approx(-np.sin(0.3) / 2)


MEASURING = {*CLIFFORD_T, "MidMeasure"}


def test_measurements_that_rules_add_are_told_apart():
    def pairs():
        spread(2)
        for _ in range(2):
            qml.TemporaryAND([0, 1, 2]), qml.S(2), qml.adjoint(qml.TemporaryAND([0, 1, 2]))
            qml.measure(3)
        qml.H(0), qml.H(1)
        return qml.probs(wires=[0, 1, 2])

    (tape,), _ = peval.decompose(tape_of(pairs), gate_set={*MEASURING, "RX", "RY"})
    assert len({op for op in tape.operations if isinstance(op, qml.ops.MidMeasure)}) == 4


@pytest.mark.parametrize("bit", [0, 1])
def test_conditional_operator_gets_a_rule_that_does_not_measure(bit):
    def conditional():
        qml.BasisState(np.array([1, 1, 1, bit]), range(4))
        qml.cond(qml.measure(3), qml.adjoint(qml.TemporaryAND))([0, 1, 2])
        return qml.probs(wires=2)

    (tape,), _ = peval.decompose(tape_of(conditional), gate_set=MEASURING)
    assert_close(simulate(tape, 4), np.eye(2)[1 - bit])


def test_rule_that_uses_an_earlier_measurement():
    def corrected():
        qml.RY(1.1, 0)
        outcome = qml.measure(0)

        class Correct(qml.operation.Operation):
            def decomposition(self):
                return [qml.ops.Conditional(outcome, qml.X(self.wires))]

        qml.H(1), Correct(wires=0)
        return qml.probs(wires=0)

    (tape,), _ = peval.decompose(tape_of(corrected), gate_set=ROTATIONS)
    assert "Hadamard" not in names(tape)
    assert_close(simulate(tape, 2), np.array([1, 0]))


def test_specialize_takes_an_operator_and_draws_it():
    program = peval.specialize(qml.CRZ(0.3, ["a", "b"]), gate_set=GATES)
    assert program.verify()
    assert sorted(program.draw().splitlines()) == [
        "a: ───────────╰●────────────╰●─┤  ",
        "b: ──RZ(0.15)─╭X──RZ(-0.15)─╭X─┤  ",
    ]


def test_specialize_takes_a_tape_with_shots_and_an_operator_twice():
    flip = qml.X(0)
    tape = QuantumScript([flip, flip, flip], [qml.sample(wires=0)], shots=4)
    program = peval.specialize(tape)
    assert program.resources().gates == {"PauliX": 3}
    assert program.tape().shots == tape.shots
    assert np.asarray(program.run()).tolist() == [[1]] * 4


@pytest.mark.parametrize("labels", [(2, 0), (1, 0), ("b", "a")])
def test_tape_is_measured_on_its_own_wires(labels):
    tape = QuantumScript([qml.X(labels[0]), qml.RY(0.3, labels[1])], [qml.probs()])
    program = peval.specialize(tape)
    (wanted,) = qml.execute([tape], qml.device("default.qubit"))
    assert_close(program.run(), wanted)
    assert_close(run_stock(program.plxpr), wanted)


@pytest.mark.parametrize("subject", [3, "RZ", [qml.X(0)], {"RZ"}])
@pytest.mark.parametrize("function", [peval.decompose, peval.specialize])
def test_anything_else_is_refused(function, subject):
    with pytest.raises(peval.PevalError, match="takes a QNode, a function, a plxpr"):
        function(subject)
