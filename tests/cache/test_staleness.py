"""Whatever a rule reads, a change to it gives the new circuit."""

import importlib
import os
import sys
from textwrap import dedent

import pennylane as qml
import pytest

import peval
from peval.introspection.versioned_code import versions
from tests.store.helpers import OPTIONS, compiled, gates, in_tape_mode, rotations, sql
from tests.support import TOFFOLI

PROGRAM = """
import dataclasses, enum, functools, os, pathlib, sys, types
import jax, jax.numpy as jnp, numpy as np, pennylane as qml
{source}
@qml.register_resources({{qml.RX: 1}})
def rule(wires):
    qml.RX(float({read}), wires)
"""
MEMOISED = "@functools.cache\ndef f(): return G\n"

# The source and the expression give the number that is put in place of `$`.
STORED = {
    "the body": ("", "$"),
    "a global": ("G = $", "G"),
    "a helper": ("def f(): return $", "f()"),
    "a helper's helper": ("def g(): return $\ndef f(): return g()", "f()"),
    "a helper's global": ("G = $\ndef f(): return [G for _ in 'a'][0]", "f()"),
    "a helper's default": ("def f(*, x=$): return x", "f()"),
    "a helper's attribute": ("def f(): return f.x\nf.x = $", "f()"),
    "a helper in a table": ("TABLE = {'a': [lambda: $]}", "TABLE['a'][0]()"),
    "a wrapped helper": ("@functools.wraps(np.sin)\ndef f(): return $", "f()"),
    "a memoised helper": (MEMOISED + "G = $", "f()"),
    "a memoised constant": ("@functools.cache\ndef f(): return np.abs($)\nf()", "f()"),
    "a jitted helper": ("G = $\nf = jax.jit(lambda: G)", "f()"),
    "a closure": ("f = (lambda x: lambda: x)($)", "f()"),
    "a partial": ("f = functools.partial(max, 0, $)", "f()"),
    "a bound method": ("f = {0: $}.get", "f(0)"),
    "a shadowed builtin": ("def len(_): return $", "len('')"),
    "the middle of a long array": ("A = np.zeros(9999)\nA[5000] = $", "A[5000]"),
    "a JAX array": ("A = jnp.array([$])", "A[0]"),
    "a PennyLane tensor": ("A = qml.numpy.array([$])", "A[0]"),
    "the order of a dict": ("D = dict.fromkeys([$, 3 - $])", "next(iter(D))"),
    "a set": ("S = {$}", "max(S)"),
    "PennyLane's numpy": ("from pennylane.numpy import abs", "abs($)"),
    "a set that holds its readers": (
        "def f(): return len(S) and $\ndef g(): return S\nS = {f, g}",
        "f()",
    ),
    "wires": ("W = qml.wires.Wires([$])", "{W: W[0]}[W]"),
    "an operator": ("OP = qml.RY($, 0)", "OP.data[0]"),
    "a namespace": ("C = types.SimpleNamespace(x=$)", "C.x"),
    "a dataclass": ("@dataclasses.dataclass\nclass C:\n x: int = $", "C().x"),
    "a property": ("class C:\n x = property(lambda _: $)\nc = C()", "c.x"),
    "a slot": ("class C:\n __slots__ = ['x']\nc = C()\nc.x = $", "c.x"),
    "a base class": ("class B:\n x = $\nclass C(B): pass", "C.x"),
    "a private class attribute": ("class C:\n _source = $", "C._source"),
    "a private function attribute": ("def f(): pass\nf._hash = $", "f._hash"),
    "unpickled state": ("class C:\n __getstate__ = lambda _: 0\nc = C()\nc.x = $", "c.x"),
    "an enum's value": ("class E(enum.Enum):\n A = $", "E.A.value"),
    "an enum's attribute": ("class E(enum.Enum):\n A = 0\nE.A.x = $", "E.A.x"),
    "another module's global": ("import users.math", "users.math.X"),
    "another module's function": ("from users.math import f", "f()"),
}
REFUSED = {
    "the environment": ("", "os.environ['ANGLE']", "uses os.environ"),
    "an imported getter": ("from os import getenv", "getenv('ANGLE')", "uses os.getenv"),
    "a file": ("", "pathlib.Path('angle').read_text()", "uses pathlib.Path"),
    "a file, by numpy": ("", "np.loadtxt('angle')", "uses numpy.loadtxt"),
    "a file, by JAX": ("np.save('angle', $)", "jnp.load('angle.npy')", "uses jax.numpy.load"),
    "a file, by PennyLane": ("", "qml.numpy.genfromtxt('angle')", "genfromtxt"),
    "a file, by getattr": ("", "getattr(np, 'loadtxt')('angle')", "uses loadtxt"),
    "a random number": ("from numpy.random import rand", "$ + 0 * rand()", "numpy.random"),
    "globals()": ("G = $", "globals()['G']", "uses globals"),
    "a whole module": ("from users import math", "getattr(math, 'X')", "whole module users.math"),
    "a late import": ("def f():\n from users.math import X\n return X", "f()", "imports users"),
    "a relative import": ("def f():\n from .math import X\n return X", "f()", "imports .math"),
    "a generator": ("G = (x for x in [$] * 9)", "next(G)", "state cannot be seen"),
    "a count of calls": ("CALLS = []", "CALLS.append(0) or $", "changed as the rules ran"),
    "a global that it sets": ("def f():\n global G\n G = $", "f() or $", "changed as the rules"),
    "an outdated memo": (MEMOISED + "G = $\nf()\nG = 2", "f()", "may remember outdated"),
}


@pytest.fixture
def load(tmp_path, monkeypatch):
    """Import a user's program afresh, with a number for each `$`."""
    package = tmp_path / "users"
    package.mkdir()
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def forget():
        for name in ("users", "users.math", "users.program"):
            sys.modules.pop(name, None)

    def load(source, number):
        files = {"program.py": source, "math.py": "X = $\ndef f(): return X", "../angle": "$"}
        for name, text in files.items():
            (package / name).write_text(text.replace("$", str(number)))
        monkeypatch.setenv("ANGLE", str(number))
        forget()
        importlib.invalidate_caches()
        return importlib.import_module("users.program")

    yield load
    forget()


def t_gate():
    qml.T(0)


def with_rule(rule, folder, number):
    program = peval.specialize(t_gate, gate_set={"RX"}, fixed_decomps={qml.T: rule}, cache=folder)
    assert gates(program.tape()) == [("RX", [0], [number])]
    return program


@pytest.mark.parametrize("case", STORED)
def test_a_change_gives_the_new_result_and_both_are_kept(case, load, tmp_path):
    source, read = STORED[case]
    for number, retraces in (1, 1), (2, 1), (1, 0), (2, 0):
        rule = load(PROGRAM.format(source=source, read=read), number).rule
        assert with_rule(rule, tmp_path, number).stats.retraces == retraces


@pytest.mark.parametrize("case", REFUSED)
def test_a_rule_without_a_sound_fingerprint_is_not_stored(case, load, tmp_path):
    source, read, reason = REFUSED[case]
    for number in 1, 2, 2:
        rule = load(PROGRAM.format(source=source, read=read), number).rule
        program = with_rule(rule, tmp_path, number)
        assert program.stats.retraces == 1
    (note,) = [note for note in program.explain().notes if "Not stored" in note]
    assert "the rule rule" in note
    assert reason in note


def test_changes_within_one_process(load, tmp_path):
    module = load(PROGRAM.format(source="G = [1]\ndef f(): return G[0]", read="f()"), 1)
    with_rule(module.rule, tmp_path, 1)
    module.G[0] = 2
    with_rule(module.rule, tmp_path, 2)
    module.f = lambda: 3
    with_rule(module.rule, tmp_path, 3)


def test_a_memo_that_outlives_its_global_does_not_reach_the_store(load, tmp_path):
    source = PROGRAM.format(source=MEMOISED + "G = $", read="f()")
    module = load(source, 1)
    with_rule(module.rule, tmp_path, 1)
    module.G = 2
    with_rule(module.rule, tmp_path, 1)
    with_rule(load(source, 2).rule, tmp_path, 2)


def test_a_closed_over_wire_list(tmp_path):
    targets = [1, 2]

    @qml.register_resources({qml.CNOT: 2})
    def fan_out(wires):
        for target in targets:
            qml.CNOT([wires[0], target])

    options = {"gate_set": {"CNOT"}, "fixed_decomps": {qml.T: fan_out}, "cache": tmp_path}
    for last, retraces in (2, 1), (3, 1), (2, 0):
        targets[1] = last
        program = peval.specialize(t_gate, **options)
        assert gates(program.tape()) == [("CNOT", [0, 1], []), ("CNOT", [0, last], [])]
        assert program.stats.retraces == retraces


def test_the_wires_of_a_shipped_rule(tmp_path):
    for start, is_warm in (1, False), (2, False), (1, True):
        registers = [range(start + 3 * i, start + 3 * i + 3) for i in range(3)]
        rule = peval.rules.phase_gradient(*registers)
        options = {"gate_set": TOFFOLI, "fixed_decomps": {qml.RZ: rule}}
        program = peval.specialize(rotations([50]), **options, cache=tmp_path)
        assert gates(program.tape()) == in_tape_mode(rotations([50]), **options)
        assert (program.stats.retraces == 0) == is_warm


def swap_as(*pairs):
    @qml.register_resources({qml.CNOT: len(pairs)})
    def swap(wires):
        for pair in pairs:
            qml.CNOT([wires[i] for i in pair])

    return swap


@pytest.mark.parametrize("way", ["fixed_decomps", "alt_decomps", "add_decomps"])
def test_a_rule_below(way, tmp_path):
    compiled(tmp_path)
    for rule in swap_as((0, 1)), swap_as((1, 0)):
        options = dict(OPTIONS)
        with qml.decomposition.local_decomps():
            if way == "add_decomps":
                qml.add_decomps(qml.SWAP, rule)
            else:
                given = rule if way == "fixed_decomps" else [rule]
                options[way] = {**options.get(way, {}), qml.SWAP: given}
            program = peval.specialize(rotations([1]), **options, cache=tmp_path)
            assert gates(program.tape()) == in_tape_mode(rotations([1]), **options)
            assert len(program.tape().operations) == 5
    assert compiled(tmp_path) == (0, [])


def test_a_rule_that_changes_only_the_ranking_above_it(tmp_path):
    """The operator under the losing rule is never emitted, until its own rule gets cheap."""

    def repeated(gate, count):
        def rule(wires):
            for _ in range(count):
                gate(wires)

        rule.__name__ = f"as_{gate.__name__}"
        return qml.register_resources({gate: count}, rule)

    choices = {qml.T: [repeated(qml.X, 3), repeated(qml.SX, 1)]}
    for count, wanted in (5, ["PauliX"] * 3), (1, ["PauliY"]):
        rules = {"alt_decomps": choices, "fixed_decomps": {qml.SX: repeated(qml.Y, count)}}
        program = peval.specialize(t_gate, gate_set={"X", "Y"}, **rules, cache=tmp_path)
        assert [op.name for op in program.tape().operations] == wanted


def test_a_users_operator(load, tmp_path):
    source = """
        import pennylane as qml

        class Inner(qml.operation.Operation):
            def decomposition(self):
                return [qml.RX($.0, self.wires)]

        class Outer(qml.operation.Operation):
            def decomposition(self):
                return [Inner(self.wires)]

        def circuit():
            Outer(0)
    """
    for number, retraces in (1, 2), (2, 2), (1, 0):
        circuit = load(dedent(source), number).circuit
        program = peval.specialize(circuit, gate_set={"RX"}, cache=tmp_path)
        assert gates(program.tape()) == [("RX", [0], [number])]
        assert program.stats.retraces == retraces


def test_values_that_python_calls_equal(tmp_path):
    @qml.register_resources({qml.RX: 1})
    def spelled(phi, wires):
        qml.RX(float(sum(str(phi).encode())), wires)

    for value in 0.0, -0.0, 0, False:
        options = {"gate_set": {"RX"}, "fixed_decomps": {qml.RZ: spelled}, "cache": tmp_path}
        program = peval.specialize(lambda value=value: qml.RZ(value, 0) and None, **options)
        assert gates(program.tape()) == [("RX", [0], [sum(str(value).encode())])]


def stop_at(name):
    return lambda op: op.name == name


def test_each_option(tmp_path):
    changes = [
        {},
        {"gate_set": {"Hadamard", "RX", "SWAP"}},
        {"max_expansion": 1},
        {"stopping_condition": stop_at("SWAP")},
        {"stopping_condition": stop_at("T")},
    ]
    for change in changes:
        options = OPTIONS | change
        program = peval.specialize(rotations([1]), **options, cache=tmp_path)
        assert gates(program.tape()) == in_tape_mode(rotations([1]), **options)
        assert program.stats.retraces > 0


def test_the_versions_are_in_the_key(tmp_path):
    compiled(tmp_path)
    assert sql(tmp_path, "SELECT versions FROM scopes") == [(versions(),)]
    for package in "peval", "pennylane", "jax", "pygridsynth":
        assert f"{package} {importlib.metadata.version(package)}" in versions().replace("-", ".")


def test_entries_of_another_version_are_neither_used_nor_lost(tmp_path, monkeypatch):
    cold, _ = compiled(tmp_path)
    with monkeypatch.context() as patch:
        patch.setattr(qml, "__version__", "9.9")
        versions.cache_clear()
        try:
            assert compiled(tmp_path) == (cold, [])
        finally:
            versions.cache_clear()
    assert compiled(tmp_path) == (0, [])
    assert os.listdir(tmp_path) == ["peval-rules.sqlite3"]


def test_a_stored_failure_gives_the_same_error_until_there_is_a_rule(tmp_path):
    messages = set()
    for cache in False, tmp_path, tmp_path:
        with pytest.raises(peval.PevalError, match="No rule takes") as caught:
            peval.specialize(t_gate, gate_set={"CNOT"}, cache=cache)
        messages.add(str(caught.value))
    assert len(messages) == 1
    nothing = qml.register_resources({}, lambda phi, wires: None)
    rules = {qml.PhaseShift: nothing}
    program = peval.specialize(t_gate, gate_set={"CNOT"}, fixed_decomps=rules, cache=tmp_path)
    assert gates(program.tape()) == []
