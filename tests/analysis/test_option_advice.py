"""What `explain` says of an option is what specialising with that option gives."""

import sqlite3
import warnings

import pennylane as qml
import pytest

import peval

CLIFFORD_T = {"H", "X", "Z", "S", "Adjoint(S)", "T", "Adjoint(T)", "CNOT", "CZ"}
OPTIMIZE, WIRES = "optimize=True", "num_work_wires=None"
MEASURE, ZERO = '"MidMeasure" in the gate set', "qubits_initially_zero=True"


def many_controls():
    for wire in range(6):
        qml.H(wire)
    qml.MultiControlledX(range(6))


def following(advice, gate_set):
    return {
        "gate_set": gate_set | {"MidMeasure"} if MEASURE in advice else gate_set,
        "optimize": OPTIMIZE in advice,
        "num_work_wires": None if WIRES in advice else 0,
        "qubits_initially_zero": ZERO in advice,
    }


def totals(counted):
    names = "t_count", "toffoli_equivalents", "rotation_count", "qubits"
    return [getattr(counted, name) for name in names]


def advice_on(function, *args, **options):
    return [s.options for s in peval.specialize(function, *args, **options).explain().options]


@pytest.mark.parametrize(
    "function",
    [many_controls, qml.Adder(5, range(4)), qml.SemiAdder(range(3), range(3, 6), range(6, 8))],
    ids=["controls", "constant", "register"],
)
@pytest.mark.parametrize("more", [{"RZ"}, {"RZ", "Toffoli"}], ids=["t", "toffoli"])
def test_following_the_advice_gives_its_figures(function, more):
    program = peval.specialize(function, gate_set=CLIFFORD_T | more)
    explanation = program.explain()
    assert explanation.options
    for saving in explanation.options:
        followed = peval.specialize(function, **following(saving.options, CLIFFORD_T | more))
        assert totals(saving.before) == totals(program.resources())
        assert totals(saving.after) == totals(followed.resources())
        assert saving.text in str(explanation)
        assert ("zero state" in saving.caveat) == (ZERO in saving.options)


def test_options_that_only_help_together():
    explanation = peval.specialize(many_controls, gate_set=CLIFFORD_T | {"RZ"}).explain()
    best = explanation.options[0]
    assert {WIRES, MEASURE} <= set(best.options)
    assert (best.after.t_count, best.after.rotation_count) == (4 * 4, 0)  # An AND for each pair.
    assert f"qubits 6 -> {best.after.qubits}" in str(explanation)


def test_an_option_that_saves_nothing_is_not_named():
    def twice():
        qml.H(0), qml.T(0), qml.T(0)

    assert advice_on(twice, gate_set=CLIFFORD_T) == [(OPTIMIZE,)]
    text = str(peval.specialize(twice, gate_set=CLIFFORD_T, optimize=True).explain())
    assert "other options" not in text


def test_decorators_inside_a_workflow_are_changed_too():
    @peval.decompose(gate_set=CLIFFORD_T | {"RZ"})
    @qml.qnode(qml.device("lightning.qubit", wires=6))
    def circuit():
        many_controls()
        return qml.expval(qml.Z(5))

    assert {WIRES, MEASURE} <= set(advice_on(lambda: 2 * circuit())[0])


def test_counts_that_depend_on_an_argument():
    def steps(n):
        @qml.for_loop(n)
        def step(_):
            qml.H(0), qml.T(0), qml.T(0)

        step()

    assert advice_on(steps, 3, gate_set=CLIFFORD_T) == [(OPTIMIZE,)]


def test_a_trial_that_raises_or_warns_is_survived():
    runs = []

    @qml.register_resources({qml.T: 2})
    def only_once(wires, **_):
        runs.append(wires)
        if len(runs) > allowed:
            warnings.warn("again", stacklevel=1)
            raise ValueError("again")
        qml.T(wires), qml.T(wires)

    allowed = 10
    program = peval.specialize(qml.S(0), gate_set={"T"}, fixed_decomps={qml.S: only_once})
    allowed = 0
    with warnings.catch_warnings(record=True, action="always") as caught:
        explanation = program.explain()
    assert not caught and not explanation.options
    assert "does not compile" in explanation.option_notes[0]


@pytest.mark.parametrize("by_variable", [False, True])
def test_trials_leave_the_rule_library_alone(by_variable, tmp_path, monkeypatch):
    def stored():
        with sqlite3.connect(tmp_path / "peval-rules.sqlite3") as database:
            return sum(line.startswith("INSERT") for line in database.iterdump())

    if by_variable:
        monkeypatch.setenv("PEVAL_CACHE_DIR", str(tmp_path))
    program = peval.specialize(
        qml.Toffoli([0, 1, 2]), gate_set=CLIFFORD_T, cache=None if by_variable else tmp_path
    )
    before = stored()
    assert program.explain().options and stored() == before


def test_a_large_program_is_not_tried(monkeypatch):
    monkeypatch.setattr("peval.analysis.explain.option_trials._MOST_WORK_FOR_ONE", 10)
    explanation = peval.specialize(qml.Toffoli([0, 1, 2]), gate_set=CLIFFORD_T).explain()
    assert not explanation.options
    assert f"Not tried, as the program is large: {OPTIMIZE}, {WIRES}" in str(explanation)


def test_epsilon_is_named_where_it_would_serve():
    def text(**options):
        return str(peval.specialize(qml.RZ(0.3, 0), **options).explain())

    rules = {qml.RZ: peval.rules.clifford_t(1e-3)}
    assert "epsilon= in place of the gate set" in text(gate_set={"RZ"})
    assert "epsilon= in place of clifford_t" in text(gate_set=CLIFFORD_T, fixed_decomps=rules)
    assert "epsilon=" not in text(epsilon=1e-3)


def test_under_epsilon_only_what_was_overridden_is_named():
    assert advice_on(many_controls, epsilon=1e-3) == []
    assert advice_on(many_controls, epsilon=1e-3, num_work_wires=0) == [(WIRES,)]
