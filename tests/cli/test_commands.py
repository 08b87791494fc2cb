"""What each command prints, for each kind of target and argument."""

import ast
import json

import numpy as np
import pytest

from peval.pipeline.order import PASS_NAMES
from tests.cli.commands import GATES, peval, succeeded

pytestmark = pytest.mark.usefixtures("folder")

ENTANGLE = f"examples/small.py:entangle {GATES}"
LAYERS = f"examples/small.py:layers {GATES}"
REFERENCE = "examples/reference.py:circuit"

TARGETS = """
import jax
import jax.numpy as jnp
import pennylane as qml
import peval

print("loading")
OPTIONS = {"gate_set": {"RX", "RY", "RZ", "CNOT"}}

def function(x):
    qml.X(0)
    qml.CRY(x, [0, 1])
    return qml.expval(qml.Z(1))

node = qml.QNode(function, qml.device("lightning.qubit", wires=2))
decorated = peval.decompose(node, **OPTIONS)
stock_jitted = qml.qjit(decorated, capture=True)
jitted = peval.qjit(qml.transforms.decompose(node, **OPTIONS))

def workflow(x):
    return decorated(x / 2 + x / 2)

qml.capture.enable()
with jax.experimental.enable_x64():
    plxpr = jax.make_jaxpr(node)(0.1)
qml.capture.disable()
tape = qml.tape.make_qscript(function)(0.3)

def plain(x, y):
    return jnp.sin(x) * y

def wide():
    qml.CosineWindow(range(29))
"""


@pytest.fixture
def targets(folder):
    (folder / "targets.py").write_text(TARGETS)


def counts(arguments):
    outcome = peval(f"resources {arguments} --json")
    assert outcome.code == 0, outcome.err
    return json.loads(outcome.out)


@pytest.mark.usefixtures("targets")
@pytest.mark.parametrize(
    "target",
    [
        f"targets.py:function {GATES}",
        "targets.py:node --options targets.py:OPTIONS",
        "targets:node --options targets:OPTIONS",
        "targets.py:decorated",
        "targets.py:stock_jitted",
        "targets.py:jitted",
        "targets.py:workflow",
    ],
)
def test_each_kind_of_target(target):
    gates = counts(f"{target} --arg f64")["gates"]
    assert gates == {"CNOT": 2, "GlobalPhase": 1, "RX": 1, "RY": 2}
    assert succeeded(peval(f"verify {target} --arg 0.3")).startswith("Passed: the final state")
    assert float(succeeded(peval(f"run {target} --arg 0.3"))) == pytest.approx(np.cos(0.3))


@pytest.mark.usefixtures("targets")
def test_plxpr_and_tape_as_targets():
    plxpr, tape = f"targets.py:plxpr {GATES}", f"targets.py:tape {GATES}"
    for target in plxpr, f"{plxpr} --arg f64", f"{plxpr} --static 0.3", tape:
        assert counts(target)["gates"] == {"CNOT": 2, "GlobalPhase": 1, "RX": 1, "RY": 2}
    assert succeeded(peval(f"verify {plxpr} --arg 0.3")).startswith("Passed: the final state")
    result = ast.literal_eval(succeeded(peval(f"run {plxpr} --arg 0.3")))
    assert result == [pytest.approx(np.cos(0.3))]
    assert "argument x is only a type" in peval(f"run {plxpr}").err
    text = succeeded(peval(f"show {plxpr} --stage plxpr"))
    assert (text.count("= CNOT["), "CRY" in text, "qnode[" in text) == (2, False, True)


@pytest.mark.usefixtures("targets")
def test_a_plain_jax_function_is_folded_and_its_prints_stay_out_of_the_output():
    shown = peval("show targets.py:plain --static 0.5 --arg f64 --stage residual")
    assert (shown.code, shown.err) == (0, "loading\n")
    assert "sin" not in shown.out and "mul 0.4794255386" in shown.out
    result = succeeded(peval("run targets.py:plain --static 0.5 --arg -2.0"))
    assert float(result) == pytest.approx(-2 * np.sin(0.5))


@pytest.mark.usefixtures("targets")
def test_a_gate_set_replaces_the_decorators():
    gates = counts("targets.py:decorated --arg f64 --gate-set PauliX,CRY")["gates"]
    assert gates == {"CRY": 1, "PauliX": 1}


def test_arguments_go_to_the_parameters_in_the_order_given():
    np.save("weights.npy", [0.1, 0.2])
    for weights in ("--arg f64[2]", "--arg [0.1,0.2]", "--arg weights.npy", "--static weights.npy"):
        assert counts(f"{LAYERS} {weights} --static 3")["gates"]["CNOT"] == 12
    assert counts(f"{LAYERS} --static [0.1,0.2] --arg 3")["gates"]["CNOT"] == "4*Max(0, depth)"


def test_optimize_and_layout_reach_the_compiler():
    target = "examples/small.py:entangle --static 0.0 --gate-set RY,RZ,CNOT,Hadamard"
    assert counts(target)["gates"]["CNOT"] == 4
    assert counts(f"{target} --optimize")["gates"]["CNOT"] == 2
    assert "has the table layout" in succeeded(peval(f"explain {target} --layout table"))


def test_no_gate_set_warns():
    outcome = peval("resources examples/small.py:entangle --arg f64")
    assert outcome.code == 0 and outcome.err.startswith("warning: No gate set is given")


@pytest.mark.parametrize(
    ("budgets", "complaints"),
    [
        ("--max Toffoli=18 --max qubits=18 --max gates=95 --max SWAP=0", []),
        ("--max Toffoli=17", ["Toffoli is 18, and the most allowed is 17."]),
        ("--max H=6", ["H is 7, and the most allowed is 6."]),
        (
            "--max t_count=0 --max CNOT=99 --max toffoli_count=1",
            [
                "t_count is 1, and the most allowed is 0.",
                "toffoli_count is 18, and the most allowed is 1.",
            ],
        ),
    ],
)
def test_budgets(budgets, complaints):
    outcome = peval(f"resources {REFERENCE} --json {budgets}")
    assert outcome.code == bool(complaints)
    lines = outcome.err.splitlines()
    if "t_count" in budgets:
        assert "leaves out the T gates in 18 Toffoli, 3 PhaseShift." in lines.pop(0)
    assert lines == [f"over budget: {text}" for text in complaints]
    assert json.loads(outcome.out)["gates"]["Toffoli"] == 18


def test_a_budget_holds_for_the_upper_bound_and_never_for_an_expression():
    outcome = peval("resources examples/reference.py:with_argument --arg f64 --max CNOT=94")
    assert outcome.code == 1 and "CNOT is up to 95" in outcome.err
    outcome = peval(f"resources {LAYERS} --arg f64[2] --arg 3 --max CNOT=1000")
    assert outcome.code == 1 and "--static" in outcome.err


def test_detailed_resources():
    assert "Toffoli{}{wires:3}{}" in succeeded(peval(f"resources {REFERENCE} --detailed"))


@pytest.mark.parametrize(
    ("stage", "present", "absent"),
    [
        ("captured", "unknown (argument x)", "name=CNOT"),
        ("residual", "gate[name=RZ] 0.785398", "gate[name=CRZ]"),
        ("mlir", 'quantum.custom "CNOT"', '"CRZ"'),
        ("device", 'quantum.custom "CNOT"', '"CRZ"'),
    ],
)
def test_show(stage, present, absent):
    text = succeeded(peval(f"show {ENTANGLE} --arg f64 --stage {stage}"))
    assert present in text and absent not in text


@pytest.mark.parametrize("name", PASS_NAMES)
def test_show_after_each_pass(name):
    text = succeeded(peval(f"show {ENTANGLE} --arg f64 --optimize --after {name}"))
    assert "gate[name=CNOT]" in text and "gate[name=CRY]" not in text
    reached = PASS_NAMES[: PASS_NAMES.index(name) + 1]
    assert ("qnode[" in text) == ("infer_device" in reached)
    assert ("call[" in text) != ("lay_out" in reached)


def test_show_after_stops_between_specialising_and_optimising(tmp_path):
    file = tmp_path / "phases.py"
    file.write_text("import pennylane as qml\ndef f(): qml.GlobalPhase(0.5), qml.GlobalPhase(0.25)")
    show = f"show {file}:f {GATES} --after"
    assert succeeded(peval(f"{show} specialize --optimize")).count("GlobalPhase") == 2
    merged = succeeded(peval(f"{show} merge-phases --optimize"))
    assert merged.count("GlobalPhase") == 1 and "0.75" in merged
    assert "Add --optimize" in peval(f"{show} merge_phases").err


def test_show_after_sees_an_inner_decorator_that_optimises(tmp_path):
    file = tmp_path / "inner.py"
    file.write_text(
        "import pennylane as qml, peval\n"
        "@peval.decompose(gate_set={'RZ'}, optimize=True)\n"
        "def inner(): qml.PhaseShift(0.5, 0), qml.PhaseShift(0.25, 0)\n"
        "def f(): inner()"
    )
    assert succeeded(peval(f"show {file}:f {GATES} --after merge_phases")).count("GlobalPhase") == 1


@pytest.mark.parametrize(
    ("flags", "said"),
    [("--after merge", "Use one of specialize, "), ("--after lay_out --stage mlir", "only one")],
)
def test_show_after_refuses(flags, said):
    outcome = peval(f"show {ENTANGLE} --arg f64 {flags}")
    assert outcome.code == 2 and said in outcome.err


def test_diff_gives_the_counts_and_then_the_ir():
    table, changes = succeeded(peval(f"diff {REFERENCE}")).split("\n\n", 1)
    assert ["Toffoli", "60", "18", "42"] in [line.split() for line in table.splitlines()]
    assert changes.startswith("--- generic\n+++ specialised\n")
    assert succeeded(peval(f"diff {REFERENCE} --counts")).strip() == table


def test_verify_has_an_exit_code_for_each_verdict(targets):
    assert peval(f"verify {REFERENCE}").code == 0
    wrong = peval("verify examples/wrong_rule.py:circuit")
    assert wrong.code == 1 and "The first rule at fault is hasty_crz" in wrong.out
    wide = peval("verify targets.py:wide --gate-set RX,RY,RZ,CNOT")
    assert wide.code == 5 and "Not checked:\n  CosineWindow" in wide.out


def test_run_prints_a_python_literal():
    result = ast.literal_eval(succeeded(peval(f"run {ENTANGLE} --arg 0.3")))
    assert result == pytest.approx([0.5, 0, np.cos(0.15) ** 2 / 2, np.sin(0.15) ** 2 / 2])


def test_draw_as_text_and_as_a_picture(folder):
    assert "RY(0.15)" in succeeded(peval(f"draw {ENTANGLE} --arg 0.3"))
    image = pytest.importorskip("matplotlib.image")
    assert succeeded(peval(f"draw {ENTANGLE} --arg 0.3 -o circuit.png")) == "Wrote circuit.png\n"
    assert image.imread(folder / "circuit.png").std() > 0.05


def test_a_circuit_too_long_to_draw_is_refused_without_being_built():
    outcome = peval(f"draw {LAYERS} --arg [0.1,0.2] --static 1000000000")
    assert outcome.code == 3 and "10,000,000,000 gates" in outcome.err


def test_the_rules_commands_are_mounted():
    assert "export" in succeeded(peval("rules --help"))
