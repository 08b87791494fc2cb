"""The line of progress, on a real terminal."""

import subprocess
import sys

import pytest

from tests.progress.terminal import PROGRAMS, environment, on_terminal

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="The helper reads /proc.")

PRELUDE = """
import logging, multiprocessing, os, sys, threading, time, types, warnings
from peval.progress import display
from peval.progress.stages import show_count, stage
display._DELAY = 0
"""
QUIET = """
with stage("long"):
    time.sleep(0.4)
print("rich" in sys.modules)
"""


def test_it_shows_stage_rules_and_time_and_leaves_only_the_users_output():
    script = """
logging.basicConfig(format="%(message)s")
print("begun", end="", flush=True)
with stage("title", is_title=True), stage("outer"):
    show_count(types.SimpleNamespace(retraces=1234))
    with stage("[bold]\\x1b]0;x\\x07", part=(1, 4)):
        show_count(types.SimpleNamespace(retraces=1))
        os.read(0, 1)
    print(" and ended\\none\\ntwo")
    os.read(0, 1)
    logging.error("three\\nfour")
    warnings.warn_explicit("five", UserWarning, "f", 1)
print(vars(sys.stderr.buffer).get("write") or vars(sys.stderr.buffer.raw).get("write"))
"""
    with on_terminal("-c", PRELUDE + script, PYTHONUNBUFFERED="") as session:
        session.wait_for(
            r"0:\d\d:\d\d  1,235 rules run  ━.* 1/4  \[bold\]\\x1b\]0;x\\x07 \(title\)"
        )
        session.type("\x04")
        session.wait_for(r"rules run  outer \(title\)")
        assert session.screen[:3] == ["begun and ended", "one", "two"]
        session.type("\x04")
        assert session.finish() == 0
    lines = ["begun and ended", "one", "two", "three", "four", "f:1: UserWarning: five", "None"]
    assert session.screen == lines


@pytest.mark.parametrize(
    ("change", "variables"),
    [
        ("", {"PEVAL_PROGRESS": "0"}),
        ("display._DELAY = 3600", {}),
        pytest.param("", {"TERM": "dumb"}, marks=pytest.mark.sweep),
    ],
)
def test_nothing_is_drawn_or_imported(change, variables):
    with on_terminal("-c", PRELUDE + change + QUIET, **variables) as session:
        assert (session.finish(), session.written) == (0, "False\r\n")


def test_nothing_is_written_to_a_pipe():
    command = [sys.executable, "-c", PRELUDE + QUIET]
    done = subprocess.run(command, capture_output=True, env=environment(FORCE_COLOR="1"))
    assert (done.stdout, done.stderr) == (b"False\n", b"")


@pytest.mark.sweep
def test_threads_share_one_line_and_a_child_draws_none():
    script = """
def work(name, wait):
    with stage(name):
        wait()
child = multiprocessing.get_context("fork").Process(
    target=work, args=("child", lambda: time.sleep(0.5))
)
joined = threading.Event()
first = threading.Thread(target=work, args=("first", lambda: (joined.wait(), os.read(0, 1))))
first.start()
while not display._screen:
    time.sleep(0.01)
child.start(), child.join(), joined.set()
work("second", lambda: (first.join(), os.read(0, 1)))
"""
    with on_terminal("-W", "ignore", "-c", PRELUDE + script) as session:
        for name in "first", "second":
            session.wait_for(f"run  {name}")
            session.type("\x04")
        assert (session.finish(), session.screen) == (0, [])
    assert "child" not in session.written


@pytest.mark.sweep
@pytest.mark.parametrize("route", ["specialize", "stock_qjit", "eager"])
def test_a_long_call_from_python(route):
    with on_terminal(PROGRAMS, route) as session:
        session.wait_for(r"peval 0:\d\d:\d\d  6 rules run  specialize")
        session.type("\n")
        assert session.finish() == 0
    assert not any(session.screen)


@pytest.mark.sweep
@pytest.mark.parametrize(
    "change",
    [
        "import tty; tty.setcbreak(0)",
        "if os.fork(): os._exit(os.wait()[1])\nos.setpgrp(); display._is_off = False",
    ],
    ids=["pager", "background"],
)
def test_nothing_is_drawn_while_another_program_has_the_terminal(change):
    script = """
with stage("long"):
    while not display._screen:
        time.sleep(0.01)
    time.sleep(0.3)
"""
    with on_terminal("-c", PRELUDE + change + script) as session:
        assert (session.finish(), session.written) == (0, "")
