"""`Program.verify` passes right programs, and names the rule behind a wrong one."""

import dataclasses

import jax.numpy as jnp
import numpy as np
import pennylane as qml
import pytest

import peval
from tests.support import PROGRAMS, ROTATIONS, TOFFOLI, load, qnode

GATES = ROTATIONS | {"Hadamard"}


def crz_rule(slip=lambda angle, wires: None, sign=-1):
    @qml.register_resources({qml.RZ: 2, qml.CNOT: 2}, exact=False)
    def my_crz(angle, wires, **_):
        qml.RZ(angle / 2, wires[1])
        qml.CNOT(wires)
        qml.RZ(sign * angle / 2, wires[1])
        qml.CNOT(wires)
        slip(angle, wires)

    return my_crz


def with_rule(circuit, rule, *args):
    program = peval.specialize(circuit, *args, gate_set=GATES, fixed_decomps={qml.CRZ: rule})
    return program.verify(*args)


def narrow(x=0.8):
    qml.Hadamard(0)
    qml.Hadamard(1)
    qml.CRZ(x, [0, 1])
    return qml.expval(qml.Z(0))


def widened(circuit):
    """The circuit with more wires than can be simulated."""

    def wide(*args):
        for wire in range(40, 70, 2):
            qml.CNOT([wire, wire + 1])
        return circuit(*args)

    return wide


@pytest.mark.parametrize("name", PROGRAMS)
def test_each_program_passes_as_a_whole(name):
    source = load(name)
    circuit = qnode(source.circuit, source.WIRES)
    verification = peval.specialize(circuit, *source.ARGS, **source.OPTIONS).verify(*source.ARGS)
    assert verification and verification.whole, verification
    assert verification.difference < 1e-9


@pytest.mark.parametrize("name", PROGRAMS)
def test_each_program_passes_rule_by_rule(name):
    source = load(name)
    program = peval.specialize(widened(source.circuit), *source.ARGS, **source.OPTIONS)
    verification = program.verify(*source.ARGS)
    assert verification and not verification.whole, verification


SLIPS = {
    "sign": crz_rule(sign=1),
    "global phase": crz_rule(lambda angle, wires: qml.GlobalPhase(0.01)),
    "small rotation": crz_rule(lambda angle, wires: qml.RY(1e-5, wires[0])),
    "not a number": crz_rule(lambda angle, wires: qml.RZ(np.nan, wires[0])),
    "more than declared": crz_rule(
        lambda angle, wires: (qml.RY(0.1, wires[0]), peval.rules.declare_error(0.01))
    ),
}


@pytest.mark.parametrize("slip", SLIPS)
@pytest.mark.parametrize("args", [(), (0.8,)], ids=["known", "run time"])
@pytest.mark.parametrize("is_whole", [True, False], ids=["narrow", "wide"])
def test_a_wrong_rule_is_named(slip, args, is_whole):
    verification = with_rule(narrow if is_whole else widened(narrow), SLIPS[slip], *args)
    assert not verification and verification.failed
    assert verification.whole == is_whole
    assert verification.fault.rule == "my_crz"
    assert verification.fault.site == (__file__, narrow.__code__.co_firstlineno + 3)
    assert "The first rule at fault is my_crz, for CRZ" in str(verification)


def test_the_innermost_wrong_rule_is_named_with_the_way_to_it():
    @qml.register_resources({qml.Hadamard: 2, qml.CRZ: 1})
    def my_crx(angle, wires, **_):
        qml.Hadamard(wires[1])
        qml.CRZ(angle, wires)
        qml.Hadamard(wires[1])

    def circuit():
        qml.Hadamard(0)
        qml.CRX(0.8, [0, 1])

    rules = {qml.CRX: my_crx, qml.CRZ: SLIPS["sign"]}
    fault = peval.specialize(circuit, gate_set=GATES, fixed_decomps=rules).verify().fault
    assert (fault.operator, fault.chain) == ("CRZ(0.8)", ("CRX (my_crx)", "CRZ (my_crz)"))


@pytest.mark.parametrize("wrap", [lambda f: f, widened], ids=["narrow", "wide"])
def test_a_rule_that_is_wrong_for_one_value_is_named_with_it(wrap):
    def slip(angle, wires):
        if not qml.math.is_abstract(angle) and angle == 0.5:
            qml.RY(0.1, wires[0])

    def circuit():
        qml.Hadamard(0)
        for angle in (0.25, 0.5, 0.75):
            qml.CRZ(angle, [0, 1])

    assert with_rule(wrap(circuit), crz_rule(slip)).fault.operator == "CRZ(0.5)"


@pytest.mark.parametrize("wrap", [lambda f: f, widened], ids=["narrow", "wide"])
def test_a_declared_error_is_allowed(wrap):
    rule = crz_rule(lambda angle, wires: (qml.RY(0.1, wires[0]), peval.rules.declare_error(0.05)))
    verification = with_rule(wrap(narrow), rule)
    assert verification
    assert verification.difference == pytest.approx(2 * np.sin(0.025))
    assert verification.allowed == pytest.approx(0.05 + 1e-7, abs=1e-12)


def test_an_error_that_allows_anything_is_no_pass():
    verification = with_rule(narrow, crz_rule(lambda *_: peval.rules.declare_error(2), sign=1))
    assert not verification and not verification.failed
    assert "would allow almost any result" in verification.unchecked[0]


@pytest.mark.parametrize(
    "decorator", [peval.decompose, qml.transforms.decompose], ids=["peval", "stock"]
)
@pytest.mark.parametrize("is_workflow", [False, True], ids=["QNode", "workflow"])
def test_the_original_does_not_go_through_the_decorators_rule(decorator, is_workflow):
    with qml.decomposition.toggle_graph_ctx(True):
        rules = {qml.CRZ: SLIPS["sign"]}
        circuit = decorator(qnode(narrow, 2), gate_set=GATES, fixed_decomps=rules)
    function = (lambda x: circuit(x) + circuit(0.1)) if is_workflow else circuit
    assert peval.specialize(function, 0.8).verify(0.8).fault.rule == "my_crz"


def test_an_operators_own_wrong_decomposition_is_caught():
    class Flip(qml.operation.Operation):
        num_wires = 1

        @staticmethod
        def compute_matrix():
            return np.array([[0, 1], [1, 0]])

        @staticmethod
        def compute_decomposition(wires):
            return [qml.Hadamard(wires)]

    def circuit():
        Flip(0)

    assert peval.specialize(circuit, gate_set=GATES).verify().fault.operator == "Flip"


def test_the_arguments_of_verify_are_those_that_are_simulated():
    program = peval.specialize(narrow, 0.8, gate_set=GATES, fixed_decomps={qml.CRZ: SLIPS["sign"]})
    assert program.verify(0.0)
    assert not program.verify(0.3)
    with pytest.raises(peval.PevalError, match="do not match"):
        program.verify()


@pytest.mark.parametrize("wrap", [lambda f: f, widened], ids=["narrow", "wide"])
@pytest.mark.parametrize("is_prepared", [True, False], ids=["prepared", "unprepared"])
def test_fixed_wires_are_taken_as_the_program_prepares_them(wrap, is_prepared):
    def circuit():
        if is_prepared:
            peval.rules.prepare_phase_gradient([4, 5, 6])
        qml.Hadamard(0)
        qml.RZ(3 * np.pi / 4, 0)

    rules = {qml.RZ: peval.rules.phase_gradient([1, 2, 3], [4, 5, 6], [7, 8])}
    gates = TOFFOLI | {"PauliZ", "Adjoint(S)", "Adjoint(T)"}
    verification = peval.specialize(wrap(circuit), gate_set=gates, fixed_decomps=rules).verify()
    assert bool(verification) == is_prepared
    assert ("prepares them as the rule expects" in str(verification)) != is_prepared


def test_a_dirty_work_wire_is_not_blamed_on_a_rule():
    def circuit():
        for wire in (0, 1, 2, 3, 5, 6):
            qml.Hadamard(wire)
            qml.T(wire)
        qml.MultiControlledX(range(5), work_wires=[5, 6], work_wire_type="zeroed")

    verification = peval.specialize(circuit, gate_set=TOFFOLI | {"T"}).verify()
    assert verification.failed and verification.fault is None
    assert "work wires" in verification.summary


@pytest.mark.parametrize("sign", [-1, 1])
def test_a_parameter_from_a_measurement(sign):
    def circuit():
        for wire in range(3):
            qml.Hadamard(wire)
        qml.CRZ(0.8 * qml.measure(2), [0, 1])
        return qml.probs(wires=[0, 1])

    verification = with_rule(circuit, crz_rule(sign=sign))
    assert verification.whole
    assert bool(verification) == (sign == -1)


def test_a_workflow_is_compared_run_by_run():
    circuit = qnode(narrow, 2)
    verification = with_rule(lambda x: circuit(circuit(x) + 1) * 2, crz_rule(), 0.3)
    assert verification and "2 runs" in verification.summary


def test_a_plain_jax_function():
    def function(x, n):
        return jnp.sin(x) * jnp.arange(n).sum()

    verification = peval.specialize(function, 0.3, 4, static_argnums=1).verify(0.7)
    assert verification and verification.whole


def test_a_derivative_is_checked_rule_by_rule():
    verification = with_rule(lambda x: qml.grad(qnode(narrow, 2))(x), crz_rule(), 0.3)
    assert verification and not verification.whole
    assert "takes a derivative" in verification.summary


def test_a_million_gates_are_checked_rule_by_rule():
    def circuit():
        qml.for_loop(250_000)(lambda _: qml.CRZ(0.3, [0, 1]))()

    verification = with_rule(circuit, crz_rule())
    assert verification and "1,000,000 gates" in verification.summary


def test_what_is_too_wide_alone_is_listed_and_is_no_pass():
    def circuit():
        qml.CosineWindow(range(29))

    verification = peval.specialize(circuit, gate_set=GATES).verify()
    assert not verification and not verification.failed
    (reason,) = verification.unchecked
    assert reason.startswith("CosineWindow (") and "a state of more than 22 wires" in reason
    assert str(verification).startswith("Incomplete: ")


def test_the_result_is_frozen_and_prints_as_text():
    verification = with_rule(narrow, crz_rule())
    assert repr(verification) == str(verification)
    assert str(verification).startswith("Passed: the final state of 2 wires")
    with pytest.raises(dataclasses.FrozenInstanceError):
        verification.passed = False


def test_pennylanes_switches_are_left_as_they_were():
    qml.capture.enable()
    qml.decomposition.enable_graph()
    assert with_rule(narrow, crz_rule())
    assert qml.capture.enabled() and qml.decomposition.enabled_graph()
