"""Constant parameters reach decomposition rules under `qml.qjit(capture=True)`."""

import itertools
import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pennylane as qml
import pytest

import peval
from tests.support import (
    ROTATIONS,
    TOFFOLI,
    assert_close,
    compiled,
    executed_gates,
    gate_counts,
    qnode,
    repeat,
    spy_rule,
    tape_mode,
    undecomposed,
)

ANGLE, GRADIENT, WORK = range(1, 7), range(7, 13), range(13, 18)
TURNS = (1 / 2, 1 / 4, 3 / 4, 1 / 64, 7 / 8, 2**-7)


def options(adaptive=True):
    rule = peval.rules.phase_gradient(ANGLE, GRADIENT, WORK, adaptive_precision=adaptive)
    return {"gate_set": TOFFOLI, "fixed_decomps": {qml.RZ: rule}}


def literal():
    for turns in TURNS:
        qml.RZ(2 * np.pi * turns, 0)


def computed():
    numerators = jnp.array([64, 32, 96, 2, 112, 1])
    for position in range(6):
        qml.RZ(2 * jnp.pi * (numerators / jnp.power(2, 7))[position], 0)


def looped():
    repeat(6)(lambda i: qml.RZ(2 * np.pi * jnp.array(TURNS)[i], 0))()


def prepared(rotations):
    def circuit(*args):
        qml.Hadamard(0)
        for position, wire in enumerate(GRADIENT):
            qml.Hadamard(wire)
            qml.PhaseShift(-np.pi / 2**position, wire)
        rotations(*args)
        return qml.state()

    return circuit


def rounded(turns):
    def rotations():
        for turn in turns:
            qml.RZ(2 * np.pi * round(64 * turn) / 64, 0)

    return undecomposed(prepared(rotations), 18)


@pytest.mark.parametrize("rotations", [literal, computed, looped])
@pytest.mark.parametrize(("adaptive", "toffolis"), [(True, 18), (False, 60)])
def test_reference_case(rotations, adaptive, toffolis):
    def circuit():
        rotations()
        return qml.state()

    executed = executed_gates(compiled(circuit, 18, **options(adaptive)))
    assert executed["Toffoli"] == toffolis
    assert set(executed) <= TOFFOLI
    whole = qnode(prepared(peval.decompose(rotations, **options(adaptive))), 18)
    assert_close(qml.qjit(whole, capture=True)(), rounded(TURNS))


def test_run_time_angle_gets_the_full_width_beside_constants():
    @peval.decompose(**options())
    def rotations(angle):
        literal()
        qml.RZ(angle, 0)

    function = qml.qjit(qnode(prepared(rotations), 18), capture=True)
    assert executed_gates(function, 1.0)["Toffoli"] == 18 + 10
    for turns in (1 / 2, 0.3, -0.17):
        assert_close(function(2 * np.pi * turns), rounded([*TURNS, turns]))


def test_semi_adder_gives_all_sums():
    def circuit(bits):
        qml.BasisState(bits, range(4))
        qml.SemiAdder(x_wires=[0, 1], y_wires=[2, 3], work_wires=[4])
        return qml.probs()

    gate_set = {"CNOT", "Toffoli", "PauliX", "Hadamard", "PhaseShift"}
    function = compiled(circuit, 5, gate_set=gate_set)
    for x, y in itertools.product(range(4), repeat=2):
        bits = np.array([x >> 1, x & 1, y >> 1, y & 1])
        assert_close(function(bits), np.eye(32)[x << 3 | (x + y) % 4 << 1])
    assert set(executed_gates(function, bits)) <= gate_set | {"GlobalPhase"}


def test_rule_runs_once_for_each_value_whatever_the_wires():
    seen, values = [], [0.1, 0.2, 0.3, 0.4]

    def circuit():
        for position in range(400):
            qml.PhaseShift(values[position % 4], position % 7)
        return qml.state()

    keywords = {"gate_set": ROTATIONS, "fixed_decomps": {qml.PhaseShift: spy_rule(seen)}}
    compiled(circuit, 7, **keywords)()
    assert seen == values
    stats = peval.specialize(circuit, **keywords).stats
    assert (stats.retraces, stats.hits) == (4, 396)


def test_values_that_only_compare_equal_are_kept_apart():
    seen = []

    def circuit():
        for angle in (0.0, -0.0, 1, 1.0, np.nan, np.nan, np.inf):
            qml.PhaseShift(angle, 0)

    peval.specialize(circuit, gate_set=ROTATIONS, fixed_decomps={qml.PhaseShift: spy_rule(seen)})
    assert list(map(repr, seen)) == ["0.0", "-0.0", "1.0", "1.0", "nan", "inf"]


def test_array_changed_after_use_keeps_its_old_value():
    def circuit():
        bits = np.array([1, 0])
        qml.BasisState(bits, [0, 1])
        bits[1] = 1
        qml.BasisState(bits, [2, 3])

    tape = peval.specialize(circuit, gate_set={"X"}).tape()
    assert tape.operations == [qml.X(0), qml.X(2), qml.X(3)]


def test_weights_choose_among_alternative_rules():
    @qml.register_resources({qml.Hadamard: 2, qml.CZ: 1})
    def through_cz(wires, **_):
        qml.Hadamard(wires[1])
        qml.CZ(wires)
        qml.Hadamard(wires[1])

    @qml.register_resources({qml.RY: 2, qml.CY: 1, qml.S: 1})
    def through_cy(wires, **_):
        qml.RY(0.1, wires[1])
        qml.CY(wires)
        qml.S(wires[0])
        qml.RY(0.1, wires[1])

    for dear in ("CZ", "CY"):
        weights = dict.fromkeys(["Hadamard", "CZ", "RY", "CY", "S"], 1) | {dear: 50}
        keywords = {"gate_set": weights, "alt_decomps": {qml.CNOT: [through_cz, through_cy]}}
        gates = peval.specialize(lambda: qml.CNOT([0, 1]), **keywords).resources().gates
        assert dear not in gates
        assert gates == gate_counts(tape_mode(lambda: qml.CNOT([0, 1]), **keywords))


@pytest.mark.parametrize(
    "keywords",
    [
        {"gate_set": ROTATIONS, "max_expansion": 0},
        {"gate_set": ROTATIONS, "max_expansion": 1},
        {"gate_set": ROTATIONS, "stopping_condition": lambda op: op.name == "Hadamard"},
        {"gate_set": ROTATIONS, "stopping_condition": lambda op: op.wires.labels == (2, 1)},
        {"gate_set": [qml.RX, qml.RZ, qml.CZ, qml.GlobalPhase]},
        {"gate_set": ["X", "H", "CNOT", "RZ", "GlobalPhase"]},
    ],
)
def test_keywords_mean_what_they_do_in_tape_mode(keywords):
    def circuit():
        qml.QFT([0, 1, 2])
        qml.CRX(0.3, [2, 1])
        qml.CRX(0.3, [0, 1])

    tape = peval.specialize(circuit, **keywords).tape()
    assert gate_counts(tape) == gate_counts(tape_mode(circuit, **keywords))


def test_rule_that_reads_labels_is_not_shared():
    @qml.register_resources({qml.RX: 1})
    def by_label(wires, **_):
        qml.RX(0.1 * wires[0], wires)

    def circuit():
        qml.T(1)
        qml.T(2)

    tape = peval.specialize(circuit, gate_set={"RX"}, fixed_decomps={qml.T: by_label}).tape()
    assert tape.operations == [qml.RX(0.1, 1), qml.RX(0.2, 2)]


@pytest.mark.parametrize("capture", [False, True])
@pytest.mark.parametrize("graph", [False, True])
def test_switches_are_left_as_they_were(capture, graph):
    (qml.capture.enable if capture else qml.capture.disable)()
    (qml.decomposition.enable_graph if graph else qml.decomposition.disable_graph)()
    call, is_wide = qml.QNode.__call__, jax.config.jax_enable_x64
    peval.specialize(lambda: qml.CRX(0.3, [0, 1]), gate_set=ROTATIONS).tape()
    with pytest.raises(peval.PevalError):
        peval.specialize(lambda: qml.CRX(0.3, [0, 1]), gate_set={"CNOT"})
    assert (qml.capture.enabled(), qml.decomposition.enabled_graph()) == (capture, graph)
    assert (qml.QNode.__call__, jax.config.jax_enable_x64) == (call, is_wide)


def test_ordinary_qnode_gets_the_same_gates_and_its_gradient():
    def circuit(x):
        literal()
        qml.CRY(x, [0, 1])
        return qml.expval(qml.Z(1))

    def with_hadamard(x):
        qml.Hadamard(0)
        return circuit(x)

    plain = qnode(with_hadamard, 2, "default.qubit")
    decomposed = peval.decompose(plain, gate_set=ROTATIONS)
    tape = qml.workflow.construct_tape(decomposed)(0.3)
    program = peval.specialize(plain, 0.3, gate_set=ROTATIONS)
    assert gate_counts(tape) == program.resources().gates
    x = qml.numpy.array(0.3, requires_grad=True)
    assert_close(qml.grad(decomposed)(x), -np.sin(0.3) / 2)
    assert_close(jax.grad(decomposed)(0.3), -np.sin(0.3) / 2, 1e-6)


WITHOUT_CATALYST = """
import sys, peval, jax, jax.numpy as jnp
residual = peval.partial_eval(jax.make_jaxpr(lambda a, b: a * a + b)(1.0, 1.0), {0: 2.0})
assert len(residual.eqns) == 1 and "pennylane" not in sys.modules
import pennylane as qml
program = peval.specialize(lambda: qml.CRZ(jnp.array(0.1) * 3, [0, 1]), gate_set={"RZ", "CNOT"})
assert "quantum.custom" in program.mlir() and "catalyst" not in sys.modules
assert not jax.config.jax_enable_x64
print(float(program.tape().operations[0].data[0]))
"""


def test_tracing_is_in_64_bits_and_loads_only_what_it_needs():
    printed = subprocess.check_output([sys.executable, "-c", WITHOUT_CATALYST], text=True)
    assert float(printed) == 0.1 * 3 / 2


def test_rule_conditions_see_the_operators_own_values():
    class Turn(qml.operation.Operation):
        resource_keys = frozenset({"is_trivial"})

        @property
        def resource_params(self):
            return {
                "is_trivial": bool(not qml.math.is_abstract(self.data[0]) and self.data[0] == 0)
            }

    @qml.register_condition(lambda is_trivial: is_trivial)
    @qml.register_resources({})
    def nothing(*_, **__):
        pass

    @qml.register_resources({qml.RX: 1})
    def rotation(angle, wires, **_):
        qml.RX(angle, wires)

    def circuit(x):
        for angle in (0.0, 0.3, x):
            Turn(angle, 0)

    options = {"gate_set": {"RX"}, "alt_decomps": {Turn: [nothing, rotation]}}
    tape = peval.specialize(circuit, 0.0, **options).tape(0.5)
    assert tape.operations == [qml.RX(0.3, 0), qml.RX(0.5, 0)]


def test_rule_that_intersects_its_wires_with_fixed_ones():
    @qml.register_resources({qml.RX: 1})
    def doubled_on_one(wires, **_):
        qml.RX(1 + len(qml.wires.Wires.shared_wires([wires, qml.wires.Wires([1])])), wires)

    options = {"gate_set": (name for name in ["RX"]), "fixed_decomps": {qml.T: doubled_on_one}}
    tape = peval.specialize(lambda: [qml.T(0), qml.T(1)], **options).tape()
    assert tape.operations == [qml.RX(1, 0), qml.RX(2, 1)]
