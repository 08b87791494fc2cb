"""A budget is never met by accident, and is read as its writer meant it."""

import pytest

from tests.cli.commands import peval

SOURCE = """
import pennylane as qml

def circuit():
    qml.T(0)
    qml.adjoint(qml.T(0))
    qml.adjoint(qml.T(1))
    qml.ctrl(qml.S(0), [1, 2])
    qml.Hadamard(0)
    qml.CNOT([0, 1])
    qml.measure(0)

def factory():
    return circuit

def tape():
    return qml.tape.make_qscript(lambda: qml.T(0))()
"""


@pytest.fixture
def resources(folder):
    (folder / "mine.py").write_text(SOURCE)
    gates = "T,Adjoint(T),C(S),H,CNOT"
    return lambda budget, name="circuit": peval(
        f"resources mine.py:{name} --gate-set '{gates}' --max '{budget}'"
    )


@pytest.mark.parametrize(
    ("name", "count"),
    [
        ("cnot", 1),
        ("h", 1),
        ("HADAMARD", 1),
        ("T_COUNT", 3),
        ("Qubits", 3),
        ("adjoint(t)", 2),
        ("controlled(s)", 1),
        ("midcircuitmeasure", 1),
        ("MidMeasure", 1),
    ],
)
def test_names_in_any_case(name, count, resources):
    met, missed = resources(f"{name}={count}"), resources(f"{name}={count - 1}")
    assert (met.code, met.err) == (0, "")
    assert missed.code == 1 and f"{name} is {count}," in missed.err


@pytest.mark.parametrize(
    ("count", "code"),
    [("1e6", 0), ("0.7E+1", 0), ("1_000", 0), ("0.6e1", 1), ("6.5", 2), ("-1", 2), ("1e99999", 2)],
)
def test_counts(count, code, resources):
    assert resources(f"gates={count}").code == code


@pytest.mark.parametrize(("budget", "left_out"), [("T=2", "2 Adjoint(T)"), ("s=0", "1 C(S)")])
def test_other_forms_of_a_gate_are_named(budget, left_out, resources):
    code, _, err = resources(budget)
    assert code == 0 and err.startswith("warning:") and f"leaves out {left_out}" in err


@pytest.mark.parametrize("budget", ["T=3", "toffoli=0"])
def test_no_warning_if_the_budget_holds_for_every_form(budget, resources):
    assert resources(budget)[::2] == (0, "")


@pytest.mark.parametrize("name", ["factory", "tape"])
def test_a_target_that_only_builds_its_circuit(name, resources):
    assert f"warning: mine.py:{name} applies no gate" in resources("T=0", name).err


def test_ands_are_in_the_budget_of_toffoli_equivalents(folder):
    adder = "qml.SemiAdder(range(4), range(4, 8), range(8, 11))"
    (folder / "adder.py").write_text(f"import pennylane as qml\ndef circuit():\n    {adder}\n")
    command = "resources adder.py:circuit --gate-set 'CNOT,TemporaryAND,Adjoint(TemporaryAND)'"
    assert peval(f"{command} --max toffoli_count=0 --max toffoli_equivalents=3").code == 0
    outcome = peval(f"{command} --max toffoli_equivalents=2")
    assert outcome.code == 1
    assert "toffoli_equivalents is 3" in outcome.err
