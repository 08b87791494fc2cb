"""A program without a device gets its wires in an order that results depend on."""

import numpy as np
import pennylane as qml

import peval


def test_wires_that_rules_close_over_come_last_and_innermost_first():
    @qml.register_resources({qml.X: 1, qml.T: 1})
    def outer(wires):
        qml.X("p"), qml.T(wires)

    @qml.register_resources({qml.CNOT: 1})
    def inner(wires):
        qml.CNOT([wires[0], "q"])

    def circuit():
        qml.S("w")
        return qml.probs()

    rules = {qml.S: outer, qml.T: inner}
    program = peval.specialize(circuit, gate_set={"X", "CNOT"}, fixed_decomps=rules)
    np.testing.assert_allclose(program.run(), np.eye(8)[0b001])  # The order is w, q, p.
