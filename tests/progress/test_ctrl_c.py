"""Ctrl-C, as a real signal to real processes."""

import signal
import sqlite3
import sys
import threading
import time
from contextlib import closing, suppress

import pytest

import peval
from peval.progress.stages import stage
from peval.store import database
from peval.store.inventory import take_inventory
from tests.cli.commands import peval as command
from tests.progress.terminal import PROGRAMS, Session, on_terminal
from tests.store.helpers import FILE, OPTIONS, compiled, rotations

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="The helper reads /proc.")
either_way = pytest.mark.parametrize("press", [Session.ctrl_c, Session.signal_parent])


@pytest.fixture(autouse=True)
def _pythons_handler():
    """A job that a shell starts in the background ignores SIGINT."""
    usual = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    left = signal.signal(signal.SIGINT, usual)
    assert left is signal.default_int_handler


def press_here():
    signal.raise_signal(signal.SIGINT)


def test_one_that_is_swallowed_is_raised_again():
    steps = 0
    with pytest.raises(KeyboardInterrupt), stage("long"):
        with suppress(KeyboardInterrupt):
            press_here()
        while (steps := steps + 1) < 3000:
            time.sleep(0.01)
    assert steps < 3000


def test_one_that_becomes_another_error_is_still_an_interrupt():
    with pytest.raises(KeyboardInterrupt), stage("long"):
        try:
            press_here()
        except KeyboardInterrupt:
            raise ValueError from None


def test_a_second_press_lets_the_clean_up_finish():
    done = []
    with pytest.raises(KeyboardInterrupt), stage("long"):
        try:
            press_here()
        finally:
            press_here()
            done.append(True)
    assert done


def test_a_handler_of_the_users_stays():
    seen = []
    signal.signal(signal.SIGINT, lambda *_: seen.append(True))
    with stage("long"):
        press_here()
    press_here()
    signal.signal(signal.SIGINT, signal.default_int_handler)
    assert len(seen) == 2


def test_only_the_rules_that_ended_before_it_are_stored(tmp_path):
    def interrupt_third(frame, event, _):
        if event == "call" and frame.f_code.co_name == "through_rx":
            calls.append(frame.f_locals["phi"])
            if len(calls) == 3:
                with suppress(KeyboardInterrupt):  # As a bare `except` in the rule would.
                    press_here()

    calls = []
    sys.setprofile(interrupt_third)
    try:
        with pytest.raises(KeyboardInterrupt):
            peval.specialize(rotations(range(1, 4)), **OPTIONS, cache=tmp_path)
    finally:
        sys.setprofile(None)
    assert compiled(tmp_path) == (1, [])


def test_in_the_middle_of_a_save(tmp_path, monkeypatch):
    compiled(tmp_path)
    before = take_inventory(tmp_path)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(database, "_evict", lambda *_: press_here())
        compiled(tmp_path, range(1, 6))
    assert take_inventory(tmp_path) == before
    assert compiled(tmp_path, range(1, 6)) == (2, [])


def test_while_the_library_is_locked(tmp_path, monkeypatch):
    compiled(tmp_path)
    monkeypatch.setattr(database, "_PATIENCE", 600.0)
    main = threading.get_ident()
    with closing(sqlite3.connect(tmp_path / FILE, isolation_level=None)) as other:
        other.execute("BEGIN EXCLUSIVE")
        start = time.monotonic()
        with pytest.raises(KeyboardInterrupt), stage("long"):
            threading.Timer(0.3, signal.pthread_kill, (main, signal.SIGINT)).start()
            compiled(tmp_path)
    assert time.monotonic() - start < 300
    assert compiled(tmp_path) == (0, [])


def test_the_command_ends_although_its_target_will_not():
    script = """
import subprocess, sys, time
from peval.cli.ctrl_c import ending_on_ctrl_c
with ending_on_ctrl_c():
    subprocess.Popen(["sh", "-c", "trap '' HUP; sleep 3600; true"])
    print("ready", flush=True)
    while True:
        try:
            time.sleep(3600)
        except BaseException:
            print("caught", flush=True)
"""
    with on_terminal("-c", script) as session:
        session.wait_for("ready\r\n")
        session.until(lambda: "sleep" in session.commands())
        session.signal_parent()
        assert (session.finish(), session.screen) == (130, ["ready"])


@pytest.mark.sweep
@either_way
@pytest.mark.parametrize(
    ("words", "sign"),
    [
        ("resources {0}:stubborn", "ready"),
        ("resources {0}:rotations --options {0}:WITH_WORKERS", "(?s)ready.*waiting for workers"),
        ("run {0}:many_gates --gate-set RX,CNOT --layout flat", "Catalyst's compiler"),
        ("run {0}:endless --gate-set RX,CNOT", "(?s)(run  running.*){8}"),
    ],
    ids=["capture", "workers", "compiler", "run"],
)
def test_the_command_in_each_stage(words, sign, press, tmp_path):
    with on_terminal("-m", "peval", *words.format(PROGRAMS).split(), TMPDIR=tmp_path) as session:
        session.wait_for(sign)
        press(session), press(session)
        assert session.finish() == 130
    assert set(session.screen) <= {"ready"}
    assert not list(tmp_path.iterdir())


@pytest.mark.sweep
def test_building_the_library(tmp_path):
    words = f"rules build --gate-set RX,RY,RZ,CNOT --cache {tmp_path}"
    with on_terminal("-m", "peval", *words.split()) as session:
        session.wait_for(r" [1-9]\d+/\d+ ")
        session.ctrl_c(), session.ctrl_c()
        assert (session.finish(), session.screen) == (130, [])
    inventory = take_inventory(tmp_path)
    assert inventory.items and not inventory.damaged
    assert command(f"{words} --op Toffoli").code == 0


@pytest.mark.sweep
@either_way
@pytest.mark.parametrize("route", ["workers", "after_a_run", "catalysts_compiler"])
def test_python_gets_a_keyboard_interrupt(route, press):
    with on_terminal(PROGRAMS, route) as session:
        if route == "catalysts_compiler":
            session.until(lambda: "catalyst" in session.commands())
            assert "Catalyst's compiler" in session.written
        else:
            session.wait_for("ready")
        press(session)
        assert session.finish() == 0
    assert "interrupted" in session.screen
    assert not any("rules run" in line for line in session.screen)
