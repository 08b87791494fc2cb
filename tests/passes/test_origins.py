"""An instruction keeps the user's operator and line that it came from, through every pass."""

import pennylane as qml
import pytest

import peval
from peval.ir.inline import inline as inline_calls
from peval.ir.nodes import Call, Gate, Measure
from peval.ir.walk import nested
from peval.pipeline.compilation import module_after
from peval.pipeline.order import PASS_NAMES
from tests.support import ROTATIONS, qnode


def circuit(x):
    qml.QFT(["a", "b"])
    qml.PauliRot(x, "XI", ["b", "c"])  # Catalyst's runtime needs it without the I.
    qml.pauli_measure("XY", ["a", "c"], postselect=0)  # And this as gates and a measurement.
    qml.OrbitalRotation(x, ["a", "b", "c", "d"])  # It lacks this one.
    return qml.probs()


def origins(module):
    first = circuit.__code__.co_firstlineno
    steps = [i for i in nested(module.main.code) if isinstance(i, Gate | Call | Measure)]
    return {(i.origin.operator, i.site and i.site.line - first) for i in steps}


@pytest.mark.parametrize("name", PASS_NAMES)
def test_origins_after_each_pass(name):
    gate_set = {*ROTATIONS, "PauliRot", "OrbitalRotation"}
    program = peval.specialize(qnode(circuit, list("abcd")), 0.3, gate_set=gate_set, layout="flat")
    wanted = {("QFT", 1), ("PauliRot", 2), ("PauliMeasure", 3), ("OrbitalRotation", 4)}
    assert origins(module_after(program._compilation, name)) == wanted


def test_a_table_of_one_operators_gates_has_its_origin():
    def wide():
        qml.QFT(range(12))

    program = peval.specialize(wide, gate_set=ROTATIONS, layout="table")
    module = module_after(program._compilation, "lay_out")
    gates = [i for i in nested(module.main.code) if isinstance(i, Gate)]
    assert len(gates) < 10 and {gate.origin.operator for gate in gates} == {"QFT"}


def test_sources_name_the_users_operator_after_a_transform_has_inlined_it():
    def inner():
        qml.SWAP([0, 1])
        qml.Hadamard(2), qml.Hadamard(2)

    gate_set = {"CNOT", "Hadamard"}
    cancelled = qml.transforms.cancel_inverses(peval.decompose(inner, gate_set=gate_set))
    program = peval.specialize(lambda: cancelled(), gate_set=gate_set)
    assert program.resources().sources == {"SWAP": {"CNOT": 3}}


def test_a_gate_in_a_controlled_loop_is_its_own_source():
    def controlled():
        qml.ctrl(qml.for_loop(5)(lambda _: qml.X(1) and None), 0)()

    assert peval.specialize(controlled, gate_set={"CNOT"}).resources().sources == {
        "CNOT": {"CNOT": 5}
    }


@pytest.mark.parametrize("inline", [2**17, 8])
def test_an_optimised_gate_has_the_operators_that_it_was_in(inline):
    def prepare():
        qml.ControlledSequence(qml.QFT(range(6)), control=[6])

    limits = peval.Limits(inline=inline)
    program = peval.specialize(prepare, gate_set=ROTATIONS, optimize=True, limits=limits)
    flat = inline_calls(program._compilation.module.main, lambda call: False, limits)
    gates = [i for i in nested(flat.code) if isinstance(i, Gate) and i.kind.name != "GlobalPhase"]
    assert gates and all(gate.origin.operator == "ControlledSequence" for gate in gates)
    assert all(gate.origin.path.count("C(QFT)") == 1 and gate.site for gate in gates)
