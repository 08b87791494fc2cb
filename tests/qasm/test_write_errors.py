"""What a version cannot express is an error that names it, and users' names stay text."""

import inspect

import jax
import jax.numpy as jnp
import numpy as np
import openqasm3
import pennylane as qml
import pytest

import peval
from tests.qasm.writing_oracles import accepted_by_qdk, in_qiskit, written
from tests.support import qnode, repeat

FLAT, OLD, ROLLED = {"unroll": True}, {"version": 2}, {}


def until_one():
    qml.while_loop(lambda m: m == 0)(lambda m: qml.measure(0))(0)


def leaking():
    repeat(3)(lambda i: qml.X(qml.allocate(1)[0]))()


def two_circuits():
    circuit = qnode(lambda: qml.expval(qml.Z(0)), 1)
    return circuit() + circuit()


def circuit_in_a_loop():
    circuit = qnode(lambda: qml.expval(qml.Z(0)), 1)
    return qml.for_loop(3)(lambda i, total: total + circuit())(0.0)


def derivative(x):
    return qml.grad(qnode(lambda x: qml.expval(qml.RX(x, 0) and qml.Z(0)), 1))(x)


def wide_condition():
    qml.cond(sum(qml.measure(wire) for wire in range(17)) == 3, qml.X)(0)


def accumulating(x):
    qml.RX(qml.for_loop(300)(lambda i, total: total + x)(x), 0)


relabelled = qml.map_wires(qnode(lambda: qml.expval(qml.X(0)), 2), {0: 1, 1: 0})


def just(apply):
    def circuit(n):
        apply(n)

    return circuit


@pytest.mark.parametrize(
    ("circuit", "args", "form", "words"),
    [
        (just(lambda x: qml.RX(x, 0)), [0.1], OLD, "the run-time argument n"),
        (just(lambda x: qml.RX(jnp.sin(x), 0)), [0.1], FLAT, "'sin' of a run-time argument"),
        (just(lambda n: qml.RX(n * 0.5, 0)), [2], FLAT, "the argument n, of type int64"),
        (just(lambda n: qml.X(n % 2)), [2], FLAT, "a wire that the argument n chooses"),
        (just(lambda n: repeat(n)(lambda i: qml.X(0))()), [2], FLAT, "depends on the argument n"),
        (just(lambda x: qml.cond(x > 0, qml.X)(0)), [0.1], OLD, "a branch on the argument n"),
        (just(lambda x: qml.RX(jax.lax.erf(x), 0)), [0.1], ROLLED, "JAX's 'erf'"),
        (just(lambda z: qml.RX(z.imag, 0)), [0.1j], ROLLED, "of type complex128"),
        (lambda: qml.measure(0, postselect=1), [], ROLLED, "postselection"),
        (lambda: {"sum": qml.measure(0) + qml.measure(1)}, [], OLD, "the output 'sum'"),
        (just(lambda x: qml.RX(np.inf, 0)), [0.1], FLAT, "the number inf"),
        (just(lambda n: qml.X(n)), [2], ROLLED, "nothing bounds the number of qubits"),
        (just(lambda x: qml.RX(np.array([0.1, 0.2]), 0)), [0.1], ROLLED, "a batch of angles"),
        (accumulating, [0.1], FLAT, "so long a formula"),
        (relabelled, [], ROLLED, "the transform map_wires"),
        (until_one, [], OLD, "a loop whose length depends on a measurement"),
        (leaking, [], ROLLED, "allocates wires and does not release them"),
        (wide_condition, [], FLAT, "depends on 17 outcomes"),
        (two_circuits, [], ROLLED, "more than one circuit"),
        (circuit_in_a_loop, [], ROLLED, "more than one circuit"),
        (derivative, [0.1], ROLLED, "a derivative"),
    ],
)
def test_what_cannot_be_expressed_is_named(circuit, args, form, words):
    program = peval.specialize(circuit, *args)
    with pytest.raises(peval.PevalError) as caught:
        program.qasm(**form)
    assert caught.value.code == "unsupported"
    assert words in caught.value.message
    assert caught.value.fix


def test_the_error_has_the_line():
    with pytest.raises(peval.PevalError) as caught:
        peval.specialize(until_one).qasm(version=2)
    assert caught.value.site == (__file__, inspect.getsourcelines(until_one)[1] + 1)


def test_a_loop_that_leaves_the_device_is_refused():
    def circuit():
        repeat(4)(lambda i: qml.CZ([i, (i + 1) % 3]))()
        return qml.state()

    for form in ROLLED, FLAT:
        with pytest.raises(peval.PevalError, match="The wire 3 is not among the device's 3"):
            peval.specialize(qnode(circuit, 3)).qasm(**form)


def test_a_pass_that_is_left_for_catalyst_is_named():
    circuit = qml.transforms.cancel_inverses(qnode(lambda: qml.expval(qml.X(0)), 1))
    with pytest.warns(peval.PevalWarning, match="before cancel_inverses"):
        peval.specialize(circuit).qasm()


def test_a_gate_with_no_decomposition_is_named():
    program = peval.specialize(qml.BitFlip(0.1, 0), gate_set={"BitFlip"})
    with pytest.raises(peval.PevalError, match="OpenQASM has no gate for BitFlip, and no rule"):
        program.qasm()


def test_what_the_circuit_does_not_need_is_no_error():
    def workflow(x, unused):
        def circuit():
            qml.RX(0.5, 0)
            jax.debug.print("{}", x)
            return qml.expval(qml.Z(0))

        return jax.lax.erf(qnode(circuit, 1)() * x)

    program = peval.specialize(workflow, 0.1, 1j)
    for form in ROLLED, FLAT, OLD:
        assert in_qiskit(written(program, **form)).count_ops() == {"rx": 1}


def test_a_flat_text_past_the_limit_is_refused_at_once():
    program = peval.specialize(lambda: repeat(10**12)(lambda i: qml.T(0))())
    with pytest.raises(peval.PevalError, match=r"\[limit\].*5,000,000 gates"):
        program.qasm(unroll=True)
    assert "[0:999999999999]" in written(program)


@pytest.mark.parametrize(
    ("args", "form", "code"),
    [
        ([], {"version": 4}, "option"),
        ([], {"version": "3"}, "option"),
        ([1, 2], {}, "argument"),
        ([np.ones(2)], {}, "argument"),
        (["text"], {}, "argument"),
    ],
)
def test_bad_arguments(args, form, code):
    program = peval.specialize(just(lambda x: qml.RX(x, 0)), 0.1)
    with pytest.raises(peval.PevalError, match=rf"\[bad-{code}\]"):
        program.qasm(*args, **form)


NAMES = [
    '"; x q[0]; //',
    "a\nx q[0];\r",
    "*/ x q[0]; /*",
    "gate",
    "h",
    "q",
    "pi",
    "θ",
    "门",
    "",
    "9",
]
NAMES += ["a\u2028x q[0];", "m0", "w0", "C", "a b", "a_b"]


@pytest.mark.parametrize("form", [ROLLED, FLAT, OLD])
def test_names_stay_text(form):
    def rule(self):
        return [qml.S(self.wires) for _ in range(5)]

    kinds = [type(name, (qml.operation.Operation,), {"decomposition": rule}) for name in NAMES[:9]]

    def circuit(angles):
        for name in NAMES:
            qml.RZ(angles[name], name)
        for kind in kinds * 2:
            kind(NAMES[0])
        return {name: qml.measure(name) for name in NAMES}

    angles = dict.fromkeys(NAMES, 0.25)
    program = peval.specialize(circuit, angles, gate_set={"RZ", "S"})
    text = written(program, *[angles] * (form is OLD), **form)
    loaded = in_qiskit(text)
    loaded = loaded.decompose(list(set(loaded.count_ops()) - {"s", "rz", "measure"}))
    assert loaded.count_ops() == {"s": 90, "rz": len(NAMES), "measure": len(NAMES)}
    assert loaded.num_qubits == loaded.num_clbits == len(NAMES)
    assert loaded.num_parameters == (0 if form is OLD else len(NAMES))
    if form is ROLLED:
        accepted_by_qdk(text)
        definitions = openqasm3.parse(text).statements
        assert sum(isinstance(s, openqasm3.ast.QuantumGateDefinition) for s in definitions) == 9
