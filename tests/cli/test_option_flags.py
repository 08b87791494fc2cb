"""Each option that is a number or a switch has a flag, which does what the keyword does."""

import json
from dataclasses import fields

import pytest

from peval import Limits
from peval.operators.options import Options
from tests.cli.commands import peval, succeeded

SOURCE = """
import pennylane as qml
import peval

def many_controls():
    qml.MultiControlledX(range(6))

@peval.decompose(gate_set={"Toffoli", "CNOT", "X", "H", "RZ", "RY"}, num_work_wires=0)
def decorated():
    qml.MultiControlledX(range(6))

@peval.decompose(gate_set={"H", "CNOT", "RZ"}, limits=peval.Limits(depth=1))
def shallow():
    qml.QFT(range(3))

def rotation():
    qml.RZ(0.3, 0)

def chain():
    qml.T(0)
    qml.T(1)
    qml.SWAP([0, 1])
    qml.T(1)
"""
GATES = "--gate-set Toffoli,CNOT,X,H,RZ,RY"


@pytest.fixture
def counts(folder):
    (folder / "mine.py").write_text(SOURCE)
    return lambda line: json.loads(succeeded(peval(f"resources mine.py:{line} --json")))


@pytest.mark.parametrize(
    "command", ["explain", "verify", "resources", "estimate", "show", "diff", "run", "draw"]
)
def test_no_option_lacks_a_flag(command):
    text = succeeded(peval(f"{command} --help"))
    plain = [f.name for f in fields(Options) if f.type in (bool, int | None, float | None)]
    assert "epsilon" in plain and "strict" in plain
    for name in set(plain) - {"weighted", "defers_rotations"}:
        assert f"--{name.replace('_', '-')}" in text
    assert all(field.name in text for field in fields(Limits))


@pytest.mark.parametrize("target", [f"many_controls {GATES}", "decorated"])
def test_work_wires(target, counts):
    widths = [counts(f"{target} --num-work-wires {n}")["qubits"] for n in (0, 1, "any", "None")]
    assert widths == [6, 7, 9, 9]
    assert counts(f"{target} --num-work-wires any --minimize-work-wires")["qubits"] == 6


def test_expansion_and_strictness(counts):
    assert counts(f"many_controls {GATES} --max-expansion 0")["gates"] == {"MultiControlledX": 1}
    assert peval("resources mine.py:rotation --gate-set CNOT").code == 3
    assert "RZ" in peval("resources mine.py:rotation --gate-set CNOT --no-strict").out


def test_a_limit_leaves_the_others_as_they_are(counts):
    assert peval("resources mine.py:shallow --limit unroll=10").code == 3
    assert counts("shallow --limit depth=20 --limit constant-size=1_000")["gates"]["Hadamard"] == 3


def test_epsilon_needs_no_gate_set(counts):
    found = counts("rotation --epsilon 1e-4")
    assert found["rotation_count"] == 0 and found["t_count"] > 0
    assert 0 < found["error_bound"] <= 1e-4


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--num-work-wires=-1", "--num-work-wires is '-1'."),
        ("--max-expansion 1.5", "--max-expansion is '1.5'."),
        ("--limit unrol=3", "There is no limit 'unrol'. Did you mean 'unroll'?"),
        ("--limit unroll", "--limit is 'unroll'."),
    ],
)
@pytest.mark.parametrize("command", ["resources mine.py:rotation", "rules build --gate-set H"])
def test_mistakes(command, flags, message, counts):
    code, _, err = peval(f"{command} {flags}")
    assert code == 2 and message in err


def test_rules_are_built_for_the_same_flags(counts):
    flags = f"{GATES} --num-work-wires any --limit variants=8 --cache rules"
    succeeded(peval(f"rules build --op MultiControlledX:6 {flags}"))
    built = succeeded(peval("rules list --cache rules"))
    counts(f"many_controls {flags}")
    assert succeeded(peval("rules list --cache rules")) == built


def test_depth_and_tree_are_shown_only_when_asked_for(counts):
    command = "resources mine.py:chain --gate-set T,CNOT"
    plain = succeeded(peval(command))
    assert "epth" not in plain and "SWAP" not in plain
    rows = [line.rsplit(maxsplit=1) for line in succeeded(peval(f"{command} --depth")).splitlines()]
    assert ["Depth", "5"] in rows and ["T depth", "2"] in rows
    assert "SWAP" in succeeded(peval(f"{command} --tree"))
    found = counts("chain --gate-set T,CNOT")
    assert (found["depth"], found["t_depth"]) == (5, 2) and "SWAP" in json.dumps(found["tree"])
