"""Programs as people write them, with parts made before peval starts to trace."""

import jax.numpy as jnp
import numpy as np
import pennylane as qml
import pytest

import peval
from tests.support import ROTATIONS, assert_close, qnode, repeat, spread, undecomposed


def turns(x, n):
    repeat(n)(lambda i: qml.CRY(x * (i + 1), [i % 2, 1 - i % 2]))()
    qml.T(0)


def conditional(x, n):
    qml.CRX(x, [1, 0])


def operator_from_outside():
    op = qml.CRY(0.3, [0, 1])
    return lambda x, n: qml.apply(op)


def subroutine_template():
    template = qml.templates.Subroutine(lambda angle, wires: (qml.CRX(angle, wires), None)[1])
    return lambda x, n: template(x, wires=[0, 1])


MADE_AHEAD = {
    "adjoint": lambda: qml.adjoint(turns),
    "ctrl": lambda: qml.ctrl(turns, 2, control_values=[0]),
    "ctrl of adjoint": lambda: qml.ctrl(qml.adjoint(turns), 2),
    "cond": lambda: qml.cond(True, conditional),
    "subroutine": lambda: qml.capture.subroutine(turns),
    "template": subroutine_template,
    "transform": lambda: qml.transforms.decompose(conditional, gate_set=ROTATIONS),
    "cancel_inverses": lambda: qml.transforms.cancel_inverses(conditional),
    "operator": operator_from_outside,
    "prod": lambda: qml.prod(conditional),
}


@pytest.mark.parametrize("capture", [False, True], ids=["capture off", "capture on"])
@pytest.mark.parametrize("name", MADE_AHEAD)
def test_part_made_ahead(name, capture):
    def make():
        part = MADE_AHEAD[name]()

        def circuit(x, n):
            spread(3)
            part(x, n)
            return qml.state()

        return circuit

    wanted = undecomposed(make(), 3, 0.3, 3)
    if capture:
        qml.capture.enable()
    decomposed = peval.decompose(qnode(make(), 3), gate_set=ROTATIONS)
    assert_close(qml.qjit(decomposed, capture=True)(0.3, 3), wanted)
    assert_close(peval.specialize(decomposed, 0.3, 3).run(0.3, 3), wanted)


HAMILTONIAN = qml.dot([0.3, -0.5], [qml.X(0) @ qml.Y(1), qml.Z(1)])
WEIGHTS = qml.numpy.array([[0.1, 0.2, 0.3]], requires_grad=True)

SPELLINGS = {
    "numpy wires": lambda x: qml.QFT(np.arange(3)),
    "registers": lambda x: qml.QFT(qml.registers({"a": 1, "b": 2})["b"]),
    "list parameter": lambda x: qml.AngleEmbedding([x, 0.2, 2 * x], range(3), rotation="Y"),
    "nested lists": lambda x: qml.StronglyEntanglingLayers([[[x, 1, 2], [3, x, 4]]], [0, 2]),
    "autograd tensor": lambda x: qml.BasicEntanglerLayers(WEIGHTS, range(3)),
    "integer angle": lambda x: qml.CRX(1, [0, 1]),
    "float32": lambda x: qml.CRX(np.float32(0.5), [0, 1]),
    "product": lambda x: qml.RX(x, 0) @ qml.CZ([0, 1]) @ qml.S(0),
    "power": lambda x: qml.T(0) ** 3,
    "evolution": lambda x: qml.evolve(qml.X(0) @ qml.Z(2), x),
    "outer hamiltonian": lambda x: qml.ApproxTimeEvolution(HAMILTONIAN, x, 2),
    "operator class": lambda x: qml.ctrl(qml.RY, control=[2, 1])(x, wires=0),
    "adjoint of a class": lambda x: qml.adjoint(qml.QFT)(wires=[2, 0]),
    "applied twice": lambda x: qml.apply(qml.CRY(x, [0, 1])),
    "list of operators": lambda x: qml.Select([qml.RX(x, 2), qml.Y(2)], [0]),
    "barrier": lambda x: qml.Barrier([0, 1]),
    "identity": lambda x: qml.Identity([0, 2]),
    "snapshot": lambda x: qml.Snapshot(),
    "layer": lambda x: qml.layer(lambda a: qml.CRZ(a, [0, 1]), 2, [x, 0.4]),
    "phase with wires": lambda x: qml.ctrl(qml.GlobalPhase(x, wires=1), 0),
    "mapped wires": lambda x: qml.map_wires(qml.CRY(x, [0, 1]), {0: 2}, queue=True, replace=True),
    "mapped function": lambda x: qml.map_wires(lambda: qml.CRX(x, [0, 1]), {0: 2})(),
    "simplified": lambda x: qml.simplify(qml.adjoint(qml.CRY(0.3, [0, 1]))),
    "qml.math": lambda x: qml.RX(qml.math.sum(qml.math.stack([x, x])), 0),
    "numpy on a jnp constant": lambda x: qml.RX(np.sin(jnp.array(0.3) * 2), 0),
    "python on a jnp constant": lambda x: [qml.T(w) for w in range(int(jnp.sqrt(4.0)))],
    "eager adjoint": lambda x: qml.adjoint(lambda: qml.CRX(x, [0, 1]), lazy=False)(),
}


@pytest.mark.parametrize("name", SPELLINGS)
def test_spelling(name):
    def circuit(x):
        spread(3)
        SPELLINGS[name](x)
        return qml.state()

    function = qml.qjit(peval.decompose(qnode(circuit, 3), gate_set=ROTATIONS), capture=True)
    assert_close(function(0.3), undecomposed(circuit, 3, 0.3), 1e-7)


def test_list_of_run_time_bits():
    def circuit(first, second):
        qml.BasisState([first, 1, second], range(3))
        return qml.probs()

    function = qml.qjit(peval.decompose(qnode(circuit, 3), gate_set={"X"}), capture=True)
    assert_close(function(1, 0), np.eye(8)[0b110])
