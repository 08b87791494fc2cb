"""The installed executable, and every command on every example program."""

import ast
import json
import os
import shlex
import subprocess
import sys
from importlib.metadata import version

import numpy as np
import pytest

from tests.cli.commands import EXECUTABLE, installed, peval, succeeded
from tests.support import FOLDER, PROGRAMS, expected, load
from tests.tiers import LONG, SWEEP


def target(name):
    file = FOLDER / f"{name}.py"
    words = [f"{file}:circuit", "--options", f"{file}:OPTIONS"]
    for argument in load(name).ARGS:
        words += ["--arg", repr(np.asarray(argument).tolist())]
    return shlex.join(words)


def test_help_loads_no_heavy_library():
    command = [sys.executable, "-X", "importtime", EXECUTABLE, "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "typer" in loaded
    assert loaded.isdisjoint({"jax", "numpy", "pennylane", "catalyst", "sympy"})
    assert "Exit codes" in done.stdout and "...\n" not in done.stdout.partition("Commands:")[2]


def test_version():
    assert succeeded(installed("--version")) == f"peval {version('peval')}\n"


def test_the_demo_needs_no_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    out = succeeded(installed("demo"))
    assert "60 Toffolis at full width, 18 when specialised." in out
    assert out.splitlines()[-1].startswith("Passed: ")
    assert not list(tmp_path.iterdir())


def test_following_the_advice_of_explain_gives_18(folder):
    out = succeeded(installed("explain examples/reference.py:with_argument --arg 0.5"))
    advice = out.partition("Unknown until run time:")[2]
    assert "argument turns at examples/reference.py:24" in advice
    assert "10 Toffoli" in advice and "static_argnums=(0,)" in advice
    followed = installed("resources examples/reference.py:with_argument --static 0.5 --json")
    assert json.loads(succeeded(followed))["gates"]["Toffoli"] == 18


def test_a_wrong_gate_is_not_blamed_on_a_file(folder):
    outcome = installed("explain examples/small.py:entangle --arg 1.0 --gate-set CNOTT")
    assert outcome == (2, "", "error: There is no gate named 'CNOTT'. Did you mean 'CNOT'?\n")


@pytest.mark.skipif(sys.platform == "win32", reason="It has no pseudo-terminals.")
def test_colour_only_on_a_terminal(folder, monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.delenv("NO_COLOR", raising=False)
    assert "\x1b" not in installed("explain missing.py:f").err
    ours, theirs = os.openpty()
    with open(ours, "rb", buffering=0) as screen, open(theirs, "wb") as terminal:
        subprocess.run([EXECUTABLE, "explain", "missing.py:f"], stderr=terminal)
        assert screen.read(4096).startswith(b"\x1b[1;31merror:")


def some_quick(names, quick, swept=1):
    """Of the names that are not quick, one in `swept` is in CI's sweep."""
    return [
        pytest.param(name, marks=() if name in quick else LONG if i % swept else SWEEP)
        for i, name in enumerate(names)
    ]


@pytest.mark.parametrize("name", some_quick(PROGRAMS, ["qaoa"], swept=4))
def test_the_installed_command_verifies_each_program(name):
    assert succeeded(installed(f"verify {target(name)}")).startswith("Passed: ")


@pytest.mark.parametrize(
    "name", some_quick(PROGRAMS, ["cond_measure", "mcx_allocated", "unitary_2q", "while_loop"])
)
def test_every_command_takes_each_program(name, tmp_path):
    def out(command):
        return succeeded(peval(f"{command} {target(name)}"))

    assert out("explain").startswith("circuit runs ")
    assert json.loads(out("resources --json"))["gates"]
    assert "gate[name=" in out("show")
    assert "quantum.custom" in out("show --stage mlir")
    assert out("diff").startswith("Gate ")
    assert "┤" in out("draw")
    assert out(f"report -o {shlex.quote(str(tmp_path / 'report.html'))}").startswith("Wrote ")
    np.testing.assert_allclose(ast.literal_eval(out("run")), expected(name), atol=1e-9, rtol=0)
