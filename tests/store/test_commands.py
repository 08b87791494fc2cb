"""`peval rules`, and programs that load what it built."""

import os
import pty
import re
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pennylane as qml
import pytest
from catalyst.utils.runtime_environment import get_cli_path
from typer.testing import CliRunner

import peval
from peval.cli.main import app
from tests.store.helpers import FILE, sql
from tests.support import CLIFFORD_T, PROGRAMS, assert_close, expected, load, qnode

GATES = ",".join(sorted(CLIFFORD_T))
ROOT = Path(__file__).parents[2]


def rules(folder, *words, status=0):
    result = CliRunner().invoke(app, ["rules", *map(str, words), "--cache", str(folder)])
    assert result.exit_code == status, result.output
    return result.output


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """The whole library, made by a process of its own on a terminal, and what that printed."""
    folder = tmp_path_factory.mktemp("built") / "library"
    command = [sys.executable, "-m", "peval", "rules", "build", "--gate-set", GATES]
    env = os.environ | {"PEVAL_CACHE_DIR": str(folder), "PYTHONHASHSEED": "1", "TERM": "xterm"}
    terminal, errors = pty.openpty()
    with open(folder.parent / "report", "w") as report:
        process = subprocess.Popen(command, env=env, cwd=ROOT, stdout=report, stderr=errors)
    os.close(errors)
    shown = b""
    with open(terminal, "rb", buffering=0) as screen, suppress(OSError):  # Linux ends it so.
        while part := screen.read(4096):
            shown += part
    assert process.wait() == 0, shown
    return folder, (folder.parent / "report").read_text(), shown.decode()


@pytest.fixture
def library(built, tmp_path):
    return shutil.copytree(built[0], tmp_path / "library")


def test_the_adder_compiles_and_runs_from_the_built_library(library):
    adder = load("semi_adder")
    program = peval.specialize(qnode(adder.circuit, adder.WIRES), **adder.OPTIONS, cache=library)
    assert program.stats.retraces == 0
    assert_close(program.run(), expected("semi_adder"))


def test_build_shows_progress_and_names_what_it_skips(built):
    _, report, screen = built
    assert re.search(r"━.*\d+/\d+", screen)
    assert re.search(r"Skipped RX \(.*_rx_to.*\): No rule takes R. to the gate set\.", report)
    assert re.search(r"Skipped CNOT \(.+\): the operator is in the gate set\.", report)
    assert re.search(r"Skipped QROM \(.+\): it needs more than a size", report)


def test_build_takes_operators_and_sizes(tmp_path):
    words = "build", "--gate-set", GATES, "--op", "SemiAdder:5,6", "--op", "CSWAP"
    assert "Built 3 of 3" in rules(tmp_path, *words)
    assert "with 0 runs" in rules(tmp_path, *words)
    assert re.search(r"SemiAdder +\w+ +2 ", rules(tmp_path, "list"))


@pytest.mark.parametrize(
    ("operator", "status", "said"),
    [
        ("Tofoli", 2, "Did you mean 'Toffoli'"),
        ("Toffoli:3", 2, "does not take a size"),
        ("QFT:0", 2, "not a list of sizes"),
        ("RX", 1, "Skipped RX"),
    ],
)
def test_build_fails_for_an_operator_that_it_cannot_make(operator, status, said, tmp_path):
    assert said in rules(tmp_path, "build", "--gate-set", GATES, "--op", operator, status=status)


def test_check_finds_damage_and_changes_nothing(library):
    assert "sound, 0 not" in rules(library, "check")
    sql(library, "UPDATE entries SET data = x'00' WHERE rowid = 3")
    before = (library / FILE).read_bytes()
    assert "fails its checksum" in rules(library, "check", status=1)
    assert (library / FILE).read_bytes() == before
    (library / FILE).write_bytes(before[:9000])
    assert "is truncated" in rules(library, "check", status=1)


def test_clear_deletes_only_its_own_file(library):
    (library / "other.sqlite3").write_text("mine")
    sql(library, "PRAGMA user_version = 2")
    assert "--force" in rules(library, "clear", status=1)
    rules(library, "clear", "--force")
    assert os.listdir(library) == ["other.sqlite3"]
    assert "There is no" in rules(library, "clear")
    assert "holds 0" in rules(library, "list")
    assert "no rules to export" in rules(library, "export", status=2)


@pytest.mark.parametrize("name", ["rules.mlir", "rules.mlirbc"])
def test_catalyst_parses_the_export(name, library, tmp_path):
    rules(library, "export", "-o", tmp_path / name)
    assert (tmp_path / name).read_bytes().startswith(b"ML\xefR") == name.endswith("bc")
    command = [get_cli_path(), "--tool=opt", "--catalyst-pipeline=p(symbol-dce)", name, "-o", "-"]
    text = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stdout
    functions = [line for line in text.splitlines() if "func.func" in line]
    assert "quantum.custom" in text
    assert all("target_gate = " in line and "resources = " in line for line in functions)
    assert sum('target_gate = "SemiAdder{' in line for line in functions) == 3
    (toffoli,) = [line for line in functions if 'target_gate = "Toffoli{' in line]
    assert '"CNOT{}{wires:2}{}" = 6 : i64' in toffoli


def test_a_rule_that_passes_an_allocated_wire_on_is_exported(tmp_path):
    def circuit():
        qml.MultiControlledX(range(5))

    options = {"gate_set": {"Hadamard", "T", "Adjoint(T)", "CNOT", "PauliX"}, "num_work_wires": 2}
    assert peval.specialize(circuit, **options, cache=tmp_path).resources().qubits > 5
    assert "Left out" not in rules(tmp_path, "export", "-o", tmp_path / "rules.mlirbc")
    text = rules(tmp_path, "export")
    assert 'target_gate = "MultiControlledX{' in text and "quantum.alloc" in text


QUICK = ("cond_measure", "custom_operator", "mcx_allocated_work", "qaoa", "rule_guarded_loop")


@pytest.mark.parametrize(
    "name",
    [
        pytest.param(name, marks=() if name in QUICK else pytest.mark.sweep)
        for name in PROGRAMS
        if not name.startswith("faulty_rules")
    ],
)
def test_a_loaded_program_has_the_same_text(name, tmp_path):
    example = load(name)
    circuit = qnode(example.circuit, example.WIRES)
    plain, cold, warm = (
        peval.specialize(circuit, *example.ARGS, **example.OPTIONS, cache=cache)
        for cache in (False, tmp_path, tmp_path)
    )
    assert plain.mlir() == cold.mlir() == warm.mlir()
    assert plain.stats == cold.stats
    assert (warm.stats.retraces, warm.stats.hits) == (0, plain.stats.hits)
