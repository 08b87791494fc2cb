"""`Program.explain` says what was specialised, what was not, and what to change."""

import dataclasses
import linecache
import warnings
from collections import Counter

import jax
import jax.numpy as jnp
import numpy as np
import pennylane as qml
import pytest

import peval
from tests.support import PROGRAMS, ROTATIONS, TOFFOLI, load, qnode

TURNS = (1 / 2, 1 / 4, 3 / 4, 1 / 64, 7 / 8, 2**-7)


def specialize(circuit, *args, is_adaptive=True, **options):
    rule = peval.rules.phase_gradient(range(1, 7), range(7, 13), range(13, 18), is_adaptive)
    return peval.specialize(
        circuit, *args, gate_set=TOFFOLI, fixed_decomps={qml.RZ: rule}, **options
    )


def source(site):
    return linecache.getline(*site).strip()


def reference(first):
    qml.RZ(2 * np.pi * first, 0)
    for turns in TURNS[1:]:
        qml.RZ(2 * np.pi * turns, 0)


def test_an_argument_is_named_with_its_cost_and_the_advice_gives_18():
    explanation = specialize(reference, 0.5).explain()
    (unknown,) = explanation.unknowns
    assert (unknown.source, unknown.name) == ("argument", "first")
    assert source(unknown.site) == "def reference(first):"
    assert unknown.gates["Toffoli"] == unknown.avoidable["Toffoli"] == 10
    assert "static_argnums=(0,)" in unknown.fix
    assert (explanation.gates["Toffoli"], explanation.generic["Toffoli"]) == (28, 60)

    followed = specialize(reference, 0.5, static_argnums=(0,)).explain()
    assert followed.gates["Toffoli"] == 18
    assert followed.unknowns == ()


def test_each_operator_has_its_line_rule_and_saving():
    known, unknown = specialize(reference, 0.5).explain().operators
    assert source(known.site) == "qml.RZ(2 * np.pi * turns, 0)"
    assert (known.name, known.rule, known.count) == ("RZ", "phase_gradient_RZ", 5)
    assert (known.known, known.gates["Toffoli"], known.saved["Toffoli"]) == ((True,), 18, 32)
    assert source(unknown.site) == "qml.RZ(2 * np.pi * first, 0)"
    assert (unknown.known, unknown.saved) == ((False,), {})


def test_a_rule_that_ignores_the_value_saves_no_toffolis():
    explanation = specialize(reference, 0.5, static_argnums=0, is_adaptive=False).explain()
    assert explanation.gates["Toffoli"] == 60
    assert all("Toffoli" not in use.saved for use in explanation.operators)


def test_retraces_and_hits():
    def circuit():
        for i in range(400):
            qml.CRZ(0.1 * (1 + i % 4), [i % 6, 6])

    explanation = peval.specialize(circuit, gate_set=ROTATIONS).explain()
    (use,) = explanation.operators
    assert (use.count, use.retraces, use.hits) == (400, 4, 396)
    assert (explanation.retraces, explanation.hits) == (4, 396)


def test_a_rule_read_from_the_library_is_a_hit(tmp_path):
    def circuit():
        qml.CRZ(0.3, [0, 1])

    for wanted in [(1, 0), (0, 1)]:
        (use,) = peval.specialize(circuit, gate_set=ROTATIONS, cache=tmp_path).explain().operators
        assert (use.retraces, use.hits) == wanted


def test_a_value_from_a_callback():
    def circuit():
        angle = jax.pure_callback(lambda: np.float64(0.3), jax.ShapeDtypeStruct((), np.float64))
        qml.CRZ(angle, [0, 1])

    (unknown,) = peval.specialize(circuit, gate_set=ROTATIONS).explain().unknowns
    assert (unknown.source, unknown.name) == ("operation", "pure_callback")


def test_a_type_in_place_of_a_value_gives_the_cost_but_no_saving():
    (unknown,) = specialize(reference, jax.ShapeDtypeStruct((), np.float64)).explain().unknowns
    assert unknown.gates["Toffoli"] == 10
    assert unknown.avoidable is None


def test_the_advice_keeps_what_is_already_static_and_skips_harmless_arguments():
    def circuit(wire, phase, angles):
        qml.GlobalPhase(phase)
        qml.RZ(angles["z"][0], wire)

    program = specialize(circuit, 0, 0.1, {"z": np.array([np.pi])}, static_argnums=0)
    (unknown,) = program.explain().unknowns
    assert unknown.name == "angles"
    assert "static_argnums=(0, 2)" in unknown.fix


def test_arguments_that_only_help_together():
    def circuit(a, b):
        qml.RZ(a + b, 0)

    explanation = specialize(circuit, np.pi / 2, np.pi / 2).explain()
    assert [unknown.avoidable for unknown in explanation.unknowns] == [{}, {}]
    assert "Together, static_argnums=(0, 1) would save" in explanation.notes[0]
    assert "10 Toffoli" in explanation.notes[0]


def test_the_chain_goes_through_a_workflow():
    @qml.qnode(qml.device("lightning.qubit", wires=18))
    def circuit(angle):
        qml.RZ(angle, 0)
        return qml.expval(qml.Z(0))

    def workflow(x):
        doubled = 2 * x
        return circuit(doubled)

    (unknown,) = specialize(workflow, 0.3).explain().unknowns
    line = workflow.__code__.co_firstlineno
    assert (unknown.name, unknown.site.line) == ("x", line)
    assert unknown.chain[0].endswith(f"test_explain.py:{line + 1}")
    assert unknown.chain[-1].startswith("RZ at ")


def test_a_measurement():
    def circuit():
        angle = 0.0
        for wire in range(2, 10):
            outcome = qml.measure(wire)
            angle = angle + outcome / 2**wire
        qml.CRZ(angle, [0, 1])

    with warnings.catch_warnings(action="ignore", category=peval.PevalWarning):
        (unknown,) = peval.specialize(circuit, gate_set=ROTATIONS).explain().unknowns
    assert unknown.source == "measurement"
    assert source(unknown.site) == "outcome = qml.measure(wire)"


def test_a_loop_carry_that_no_rule_gains_from():
    def circuit():
        @qml.for_loop(5)
        def loop(_, angle):
            qml.CRZ(angle, [0, 1])
            return 2 * angle

        loop(0.1)

    (unknown,) = peval.specialize(circuit, gate_set=ROTATIONS).explain().unknowns
    assert (unknown.source, unknown.count) == ("loop carry", 5)
    assert unknown.fix.startswith("None is needed")


def test_a_limit_is_named_and_raising_it_gives_18():
    def circuit():
        angles = 2 * jnp.pi * jnp.array(TURNS)
        qml.for_loop(6)(lambda i: qml.RZ(angles[i], 0))()

    with pytest.warns(peval.PevalWarning):
        explanation = specialize(circuit, limits=peval.Limits(unroll=2, variants=2)).explain()
    (unknown,) = explanation.unknowns
    assert (unknown.source, unknown.gates["Toffoli"]) == ("limit", 60)
    assert f"Limits({unknown.name}=...)" in unknown.fix
    raised = peval.Limits(**{"unroll": 2, "variants": 2, unknown.name: 100})
    assert specialize(circuit, limits=raised).resources().toffoli_count == 18


def test_an_operator_with_no_generic_form_has_no_saving():
    program = load("rule_unguarded")
    explanation = peval.specialize(program.circuit, **program.OPTIONS).explain()
    assert [use.saved for use in explanation.operators if use.name == "PhaseShift"] == [None]
    assert "No generic rule reaches the gate set from PhaseShift" in str(explanation)


def test_an_unknown_parameter_shows_among_many_known_ones():
    program = load("trotter")
    text = str(peval.specialize(program.circuit, *program.ARGS, **program.OPTIONS).explain())
    assert "parameters: 4 of 5 known; unknown (argument time)" in text


def test_a_million_gates_from_many_operators_fit_on_a_screen():
    def circuit(x):
        @qml.for_loop(20_000)
        def layer(_):
            for op in (qml.CRX, qml.CRY, qml.CRZ, qml.IsingXX, qml.IsingYY, qml.IsingZZ):
                op(x, [0, 1])
                op(0.3, [1, 2])

        layer()

    explanation = peval.specialize(circuit, 0.1, gate_set=ROTATIONS).explain()
    assert sum(explanation.gates.values()) >= 10**6
    assert len(str(explanation).splitlines()) <= 40
    assert "and 7 more" in str(explanation)
    assert explanation.text(everything=True).count(" × 20,000 at ") == 12


def test_counts_that_depend_on_an_argument_are_expressions():
    def circuit(n):
        qml.for_loop(n)(lambda _: qml.CRZ(0.3, [0, 1]))()

    (use,) = peval.specialize(circuit, 3, gate_set=ROTATIONS).explain().operators
    (n,) = use.count.free_symbols
    assert (use.count.subs(n, 7), use.gates["CNOT"].subs(n, 7)) == (7, 14)


@pytest.mark.parametrize("name", PROGRAMS)
def test_the_parts_add_up_to_the_programs_counts(name):
    module = load(name)
    program = peval.specialize(qnode(module.circuit, module.WIRES), *module.ARGS, **module.OPTIONS)
    stats = program.stats
    explanation = program.explain()
    total = Counter(explanation.kept)
    for use in explanation.operators:
        total.update(use.gates)
        assert use.site.file == module.__file__
    assert dict(total) == explanation.gates == program.resources().gates
    assert program.stats == stats


def test_the_result_is_frozen_and_names_cannot_drive_a_terminal():
    def circuit():
        qml.CRZ(0.3, [0, 1])

    circuit.__name__ = "red\x1b[31m"
    explanation = peval.specialize(circuit, gate_set=ROTATIONS).explain()
    assert repr(explanation) == str(explanation)
    assert str(explanation).startswith("red\\x1b[31m runs 4 gates")
    with pytest.raises(dataclasses.FrozenInstanceError):
        explanation.name = ""
