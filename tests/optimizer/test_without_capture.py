"""What a plain QNode gives does not change when its gates cancel."""

import numpy as np
import pennylane as qml
import pytest

import peval
from tests import support
from tests.optimizer.oracle import WITH_RZ

OPTIONS = {"gate_set": WITH_RZ | {"RX", "BasisState", "Snapshot"}, "optimize": True}

LOSING_WIRES = {
    "the first gate moves": lambda: (qml.T("a"), qml.X("b"), qml.T("a")),
    "all gates of a wire cancel": lambda: (qml.H(0), qml.H(0), qml.X(1)),
    "a phase is left": lambda: (qml.X(2), qml.Z(2), qml.X(2), qml.Z(2), qml.X(1)),
    "a preparation comes first": lambda: (qml.BasisState(np.array([1]), 5), qml.H(3), qml.H(3)),
    "a preparation is left first": lambda: (qml.H(3), qml.H(3), qml.BasisState(np.array([1]), 5)),
}


@pytest.mark.parametrize("on_qnode", [False, True])
@pytest.mark.parametrize("name", LOSING_WIRES)
def test_a_device_with_no_wires_keeps_them_all_in_order(name, on_qnode):
    def circuit():
        LOSING_WIRES[name]()
        return qml.state()

    device = qml.device("default.qubit")
    plain = qml.QNode(circuit, device)
    decomposed = peval.decompose(plain if on_qnode else circuit, **OPTIONS)
    support.assert_close((decomposed if on_qnode else qml.QNode(decomposed, device))(), plain())
    without = peval.specialize(plain, gate_set=OPTIONS["gate_set"])
    support.assert_close(peval.specialize(plain, **OPTIONS).run(), without.run())


@pytest.mark.parametrize(
    "gates",
    [
        lambda x: (qml.RX(x, 0), qml.adjoint(qml.RX(x, 0))),
        lambda x: qml.ctrl(qml.RX(x, 0), [1, 2]),
    ],
)
def test_a_batch_keeps_its_axis(gates):
    node = support.qnode(lambda x: (gates(x), qml.expval(qml.Z(0)))[1], 3, "default.qubit")
    options = OPTIONS | {"gate_set": {"RX", "Adjoint(RX)", "C(RX)"}, "qubits_initially_zero": True}
    assert peval.decompose(node, **options)(np.array([0.1, 0.2, 0.3])) == pytest.approx([1, 1, 1])


def test_a_snapshot_has_the_global_phase_so_far():
    def circuit():
        qml.RZ(1.0, 0)
        qml.Snapshot("turned")
        qml.X(0)
        qml.Z(0)
        qml.X(0)
        qml.Snapshot("negated")
        qml.RZ(0.4, 0)
        return qml.state()

    node = support.qnode(circuit, 1, "default.qubit")
    found = qml.snapshots(peval.decompose(node, qubits_initially_zero=True, **OPTIONS))()
    support.assert_close(found["turned"], np.exp(-0.5j) * np.array([1, 0]))
    support.assert_close(found["negated"], -found["turned"])
