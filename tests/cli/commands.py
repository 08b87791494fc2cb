"""Running the `peval` command, in this process or as the installed executable."""

import shlex
import shutil
import subprocess
import sys
from contextlib import chdir, contextmanager
from pathlib import Path
from typing import NamedTuple

from typer.testing import CliRunner

from peval.cli.main import app

ROOT = Path(__file__).parents[2]
EXECUTABLE = Path(sys.executable).with_name("peval")
GATES = "--gate-set RX,RY,RZ,CNOT"


class Outcome(NamedTuple):
    code: int
    out: str
    err: str


def peval(line):
    """Run a command here, which saves the seconds that importing PennyLane takes."""
    arguments = shlex.split(line, comments=True)
    result = CliRunner().invoke(app, arguments, prog_name="peval", catch_exceptions=False)
    return Outcome(result.exit_code, result.stdout, result.stderr)


def installed(line):
    done = subprocess.run([EXECUTABLE, *shlex.split(line)], capture_output=True, encoding="utf-8")
    return Outcome(done.returncode, done.stdout, done.stderr)


def succeeded(outcome):
    assert (outcome.code, outcome.err) == (0, ""), outcome.out + outcome.err
    return outcome.out


@contextmanager
def users_folder(folder):
    """Work in a folder that holds examples/, and forget what was imported from it."""
    shutil.copytree(ROOT / "examples", folder / "examples")
    search_path, before = list(sys.path), set(sys.modules)
    try:
        with chdir(folder):
            yield folder
    finally:
        sys.path[:] = search_path
        for name in set(sys.modules) - before:
            file = vars(sys.modules[name]).get("__file__") or ""
            if name == "examples" or Path(file).is_relative_to(folder):
                del sys.modules[name]
