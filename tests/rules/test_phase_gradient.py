"""The phase-gradient rules against the matrices of the rounded rotations."""

import math
from fractions import Fraction

import cloudpickle
import jax
import mpmath
import numpy as np
import pennylane as qml
import pytest
from pennylane.devices.qubit import apply_operation

import peval
from peval.core.errors import Code
from peval.rules import phase_gradient, prepare_phase_gradient
from tests.support import TOFFOLI, assert_close, gate_counts, qnode, tape_mode, undecomposed

GATE_SET = TOFFOLI | {"S", "Adjoint(S)"}
ROTATIONS = ["RZ", "RX", "RY", "PhaseShift", "CRZ"]
MODES = ["known", "run-time", "tape"]
# In steps of the rule's precision: whole, between, ties either way, negative, and past 2π and 4π.
STEPS = [0, 1, 2, 4, 7, 8, 16, 0.4, 2.7, 0.5, 1.5, 2.5, 7.5, -0.5, -1.5, -3, -5.2, 9.5, 13, -22.5]


def registers(bits, first):
    wires = range(first, first + 3 * bits - 1)
    return wires[:bits], wires[bits : 2 * bits], wires[2 * bits :]


def options(name, bits, first, gate_set=GATE_SET, **keywords):
    rule = phase_gradient(*registers(bits, first), op=name, **keywords)
    return {"gate_set": gate_set, "fixed_decomps": {name: rule}}


def step(name, bits):
    return (4 if name in ("CRZ", "SelectPauliRot") else 2) * np.pi / 2**bits


def gradient_state(bits):
    return np.exp(-2j * np.pi * np.arange(2**bits) / 2**bits) / math.sqrt(2**bits)


def action(tape, wires, bits):
    """The tape's matrix on the first wires. It must leave the three registers as they were."""
    rest = np.kron(np.eye(2**bits)[0], np.kron(gradient_state(bits), np.eye(2 ** (bits - 1))[0]))
    state = np.kron(np.eye(2**wires), rest).reshape(-1, *(2,) * (wires + 3 * bits - 1))
    for op in tape.operations:
        state = apply_operation(op, state, is_state_batched=True)
    matrix = (state.reshape(2**wires, 2**wires, -1) @ rest.conj()).T
    assert_close(matrix @ matrix.conj().T, np.eye(2**wires))
    return matrix


def decomposer(make, mode, example, keywords):
    """A function from an angle to the tape of `make(angle)`."""
    if mode == "run-time":
        return peval.specialize(make, example, **keywords).tape
    if mode == "tape":
        return lambda angle: tape_mode(make, angle, **keywords)
    return lambda angle: peval.specialize(lambda: make(angle), **keywords).tape()


def rotation(name):
    return lambda angle: getattr(qml, name)(angle, [1, 0] if name == "CRZ" else 0)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("name", ROTATIONS)
def test_rule_gives_the_rounded_rotation(name, mode):
    make, size = rotation(name), step(name, 3)
    tape_for = decomposer(make, mode, 0.1, options(name, 3, 2))
    for steps in STEPS:
        tape = tape_for(steps * size)
        assert set(gate_counts(tape)) <= GATE_SET
        assert_close(action(tape, 2, 3), qml.matrix(make(round(steps) * size), [0, 1]))


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(("bits", "adaptive"), [(1, True), (2, True), (1, False), (2, False)])
@pytest.mark.parametrize("name", ["RY", "CRZ"])
def test_narrow_and_full_width_rules(name, bits, adaptive, mode):
    make, size = rotation(name), step(name, bits)
    tape_for = decomposer(make, mode, 0.1, options(name, bits, 2, adaptive_precision=adaptive))
    for steps in (0, 1, 1.5, -2.6):
        wanted = qml.matrix(make(round(steps) * size), [0, 1])
        assert_close(action(tape_for(steps * size), 2, bits), wanted)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(("axis", "controls"), [("Z", 1), ("X", 2), ("Y", 3)])
def test_select_gives_the_rounded_rotations(axis, controls, mode):
    def make(angles):
        return qml.SelectPauliRot(angles, range(1, controls + 1), 0, rot_axis=axis)

    size, count, wires = step("SelectPauliRot", 3), 2**controls, controls + 1
    tape_for = decomposer(make, mode, np.zeros(count), options("SelectPauliRot", 3, wires))
    rng = np.random.default_rng(controls)
    for steps in np.zeros(count), np.full(count, 4.0), *rng.choice(STEPS, (3, count)):
        blocks = [qml.matrix(getattr(qml, f"R{axis}")(round(s) * size, 0)) for s in steps]
        wanted = sum(np.kron(b, np.diag(e)) for b, e in zip(blocks, np.eye(count), strict=True))
        assert_close(action(tape_for(steps * size), wires, 3), wanted)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("name", ROTATIONS)
def test_adjoint_gives_the_inverse(name, mode):
    def make(angle):
        return qml.adjoint(rotation(name)(angle))

    tape_for, size = decomposer(make, mode, 0.1, options(name, 3, 2)), step(name, 3)
    for steps in (2.5, -3.2, 9.5):
        wanted = qml.matrix(make(round(steps) * size), [0, 1])
        assert_close(action(tape_for(steps * size), 2, 3), wanted)


# Tape mode's graph recurses for ever on a control at 0, as it does with PennyLane's own such rule.
@pytest.mark.parametrize(
    ("mode", "value"), [*((mode, 1) for mode in MODES), ("known", 0), ("run-time", 0)]
)
@pytest.mark.parametrize("name", ["RZ", "RY", "PhaseShift"])
def test_controlled_rotation_keeps_its_phase(name, value, mode):
    def make(angle):
        return qml.ctrl(rotation(name)(angle), 1, value)

    # PennyLane's rules halve the angle, so these are whole steps even then.
    tape_for = decomposer(make, mode, 0.1, options(name, 3, 2))
    for angle in np.array([2, -6, 10]) * step(name, 3):
        assert_close(action(tape_for(angle), 2, 3), qml.matrix(make(angle), [0, 1]))


@pytest.mark.parametrize("name", ROTATIONS)
def test_error_bound_holds(name):
    make, keywords = rotation(name), options(name, 3, 2)
    generic = peval.specialize(make, 0.1, **keywords)
    for steps in (0.3, 2.5, -9.4):
        angle = steps * step(name, 3)
        program = peval.specialize(make, angle, static_argnums=0, **keywords)
        actual = np.linalg.norm(action(program.tape(), 2, 3) - qml.matrix(make(angle), [0, 1]), 2)
        assert program.resources().error_bound == pytest.approx(actual, abs=1e-12)
        assert actual <= generic.resources().error_bound <= np.pi / 8


@pytest.mark.parametrize("bits", [6, 20, 40])
def test_large_angles_round_as_in_exact_arithmetic(bits):
    """The bits that are loaded into the angle register, for angles too fine to simulate."""
    keywords = options("PhaseShift", bits, 1, {"CNOT", "SemiAdder"})
    generic = peval.specialize(rotation("PhaseShift"), 0.1, **keywords)
    for angle in 0.3, -100.1, 12345.678, 1e9 + 0.1, -3e15, 1e22:
        with mpmath.workdps(60):
            wanted = int(mpmath.nint(angle / (2 * mpmath.pi) * 2**bits)) % 2**bits
        for tape in generic.tape(angle), tape_mode(rotation("PhaseShift"), angle, **keywords):
            loaded = {op.wires[1] for op in tape.operations if op.wires[0] == 0}
            assert sum(2 ** (bits - wire) for wire in loaded) == wanted


@pytest.mark.parametrize(("adaptive", "toffolis"), [(True, 18), (False, 60)])
def test_reference_case(adaptive, toffolis):
    def circuit():
        for turns in map(Fraction, ["1/2", "1/4", "3/4", "1/64", "7/8", "1/128"]):
            qml.RZ(2 * np.pi * float(turns), 0)

    keywords = options("RZ", 6, 1, TOFFOLI, adaptive_precision=adaptive)
    assert gate_counts(peval.specialize(circuit, **keywords).tape())["Toffoli"] == toffolis
    assert gate_counts(tape_mode(circuit, **keywords))["Toffoli"] == toffolis


def test_compiled_run_time_angles_round_like_known_ones():
    def circuit(angle):
        prepare_phase_gradient(registers(3, 1)[1])
        qml.RX(angle, 0)
        return qml.state()

    keywords = options("RX", 3, 1, GATE_SET | {"PauliZ", "Adjoint(T)"})
    program = peval.specialize(qnode(circuit, 9), 0.1, **keywords)
    for steps in STEPS:
        wanted = undecomposed(circuit, 9, round(steps) * step("RX", 3))
        assert_close(program.run(steps * step("RX", 3)), wanted)


@pytest.mark.parametrize("bits", [1, 3, 6])
def test_prepared_state_is_the_gradient(bits):
    def circuit():
        prepare_phase_gradient(range(bits))
        return qml.state()

    assert_close(undecomposed(circuit, bits), gradient_state(bits))
    tape = peval.specialize(circuit, gate_set={"Hadamard", "RZ"}).tape()
    assert_close(qml.matrix(tape, range(bits))[:, 0], gradient_state(bits))


def test_longer_gradient_register_and_string_labels():
    rule = phase_gradient(["a0", "a1"], ["g0", "g1", "g2"], "w")
    wires = ["t", "a0", "a1", "g0", "g1", "g2", "w"]

    def circuit():
        prepare_phase_gradient(wires[3:6])
        qml.Hadamard("t")
        qml.RZ(3 * np.pi / 2, "t")

    gate_set = GATE_SET | {"PauliZ", "Adjoint(T)"}
    copy = cloudpickle.loads(cloudpickle.dumps(rule))
    tape = peval.specialize(circuit, gate_set=gate_set, fixed_decomps={qml.RZ: copy}).tape()
    assert_close(qml.matrix(tape, wires)[:, 0], qml.matrix(circuit, wires)()[:, 0])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([], [], []), "0 angle_wires"),
        ((range(53), range(53, 106), range(106, 160)), "53 angle_wires"),
        (([1, 2], [3], [4]), "1 phase_grad_wires"),
        (([1, 2], [3, 4], None), "0 work_wires"),
        (([1, 2], [3, 4], [2]), "Wire 2 appears 2 times"),
        (({1, 2}, [3, 4], [5]), "is a set"),
        (([[1], [2]], [3, 4], [5]), "not a wire label"),
        (([1], [2], [], "yes"), "adaptive_precision is 'yes'"),
        (([1], [2], [], True, qml.CRX), "no phase-gradient rule for 'CRX'"),
    ],
)
def test_bad_arguments_are_refused(arguments, message):
    with pytest.raises(peval.PevalError, match=message):
        phase_gradient(*arguments)


@pytest.mark.parametrize(
    ("wire", "register"), [(1, "angle_wires"), (4, "phase_grad_wires"), (8, "work_wires")]
)
def test_rotation_of_a_register_wire_is_refused(wire, register):
    def circuit():
        qml.RZ(0.7, 0)  # Its specialisation must not be used again for the next.
        qml.RZ(0.7, wire)

    with pytest.raises(peval.PevalError, match=f"wire {wire}, .* {register}") as caught:
        peval.specialize(circuit, **options("RZ", 3, 1))
    assert caught.value.code is Code.BAD_WIRES


def test_select_with_too_few_work_wires_is_refused():
    def circuit():
        qml.SelectPauliRot(np.arange(8.0), [0, 1, 2], 3)

    with pytest.raises(peval.PevalError, match="at least 2 work_wires"):
        peval.specialize(circuit, **options("SelectPauliRot", 2, 4))


@pytest.mark.parametrize("angle", [math.nan, -math.inf])
def test_angle_that_is_not_finite_is_refused(angle):
    with pytest.raises(peval.PevalError, match="not a finite real number"):
        peval.specialize(lambda: qml.RZ(angle, 0), **options("RZ", 3, 1))


def test_float32_angle_rounds_by_its_own_value():
    angle = np.float32(2.6 * step("RZ", 3))
    program = peval.specialize(rotation("RZ"), jax.numpy.asarray(angle), **options("RZ", 3, 1))
    assert_close(action(program.tape(angle), 1, 3), qml.RZ(3 * step("RZ", 3), 0).matrix())
