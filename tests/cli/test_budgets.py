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
    assert met.code == 0
    assert ("T gates in 1 C(S)" in met.err) if name in ("T_COUNT", "adjoint(t)") else not met.err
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


@pytest.mark.parametrize("budget", ["s=1", "toffoli=0"])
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


def write_circuit(folder, *lines):
    body = "".join(f"    {line}\n" for line in lines)
    (folder / "mine.py").write_text(f"import pennylane as qml, peval\ndef circuit():\n{body}")


@pytest.mark.parametrize("budget", ["t_count=9", "T=9", "t_depth=9"])
@pytest.mark.parametrize(
    ("line", "name"),
    [
        ("qml.Toffoli([0, 1, 2])", "Toffoli"),
        ("qml.TemporaryAND([0, 1, 2])", "TemporaryAND"),
        ("qml.RZ(0.3, 0)", "RZ"),
        ("qml.CH([0, 1])", "CH"),
        ("qml.QFT([0, 1, 2])", "QFT"),
    ],
)
def test_a_t_budget_names_the_gates_that_hide_t_gates(line, name, budget, folder):
    write_circuit(folder, "qml.T(0)", line)
    code, _, err = peval(f"resources mine.py:circuit --gate-set T,{name} --max {budget}")
    assert code == 0 and err.count("warning:") == 1 and f"the T gates in 1 {name}." in err


def test_a_t_budget_is_silent_on_clifford_t(folder):
    lines = "qml.Toffoli([0, 1, 2])", "qml.SWAP([0, 1])", "qml.SX(0)", "qml.GlobalPhase(0.3)"
    write_circuit(folder, *lines, "qml.measure(0)")
    command = "resources mine.py:circuit --gate-set 'T,Adjoint(T),H,CNOT,SWAP,SX'"
    assert peval(f"{command} --max t_count=7 --max T=7")[::2] == (0, "")


@pytest.mark.parametrize(
    ("budget", "code"),
    [("depth=4", 0), ("depth=3", 1), ("T_depth=2", 0), ("t_depth=1", 1), ("depth=1e-3", 2)],
)
def test_depth_budgets(budget, code, folder):
    write_circuit(folder, "qml.T(0)", "qml.T(1)", "qml.CNOT([0, 1])", "qml.H(1)", "qml.T(1)")
    assert peval(f"resources mine.py:circuit --gate-set T,H,CNOT --max {budget}").code == code


@pytest.mark.parametrize(
    ("most", "code"),
    [("1e-3", 0), (".001", 0), ("1", 0), ("9.9e-4", 1), ("0", 1), ("-1", 2), ("nan", 2)],
)
def test_error_budgets(most, code, folder):
    (folder / "mine.py").write_text(
        "import pennylane as qml, peval\n"
        "@qml.register_resources({})\n"
        "def dropped(angle, wires, **_):\n"
        "    peval.rules.declare_error(1e-3)\n"
        "@peval.decompose(gate_set={'H'}, fixed_decomps={qml.RZ: dropped})\n"
        "def circuit():\n"
        "    qml.RZ(2e-3, 0)\n"
    )
    outcome = peval(f"resources mine.py:circuit --max Error_Bound={most}")
    assert outcome.code == code
    assert ("Error_Bound is 0.001, and the most allowed" in outcome.err) == (code == 1)
