"""A library of format 1, which the release 3bced8a wrote by compiling `circuit`."""

import shutil
from pathlib import Path

import numpy as np
import pennylane as qml
import pytest
from scipy.linalg import expm

import peval
from peval.cache.json_values import JsonValues
from peval.introspection.versioned_code import versions
from peval.operators.skeletons import plain_arity
from peval.session import session
from tests.audit.oracles import pauli
from tests.store.helpers import FILE, sql
from tests.store.test_commands import rules

GATE_SET = {"Hadamard", "RZ", "CNOT", "GlobalPhase"}


def evolution():
    qml.evolve(qml.Hamiltonian([0.5], [qml.X(0) @ qml.Z(1)]), 0.8)


def circuit(angle):
    evolution()
    qml.Toffoli([0, 1, 2])
    qml.adjoint(qml.QFT(range(3)))
    qml.ctrl(qml.RY(angle, 1), [0, 2], [0, 1])


@pytest.fixture
def library(tmp_path):
    """As if it had been made on this machine, with only peval upgraded since."""
    shutil.copy(Path(__file__).with_name("format_1.sqlite3"), tmp_path / FILE)
    ((then,),) = sql(tmp_path, "SELECT versions FROM scopes")
    upgraded = f"{then.partition(', ')[0]}, {versions().partition(', ')[2]}"
    sql(tmp_path, "UPDATE scopes SET versions = ?", upgraded)
    return tmp_path


def test_every_rule_is_listed_sound_and_exported(library):
    assert "holds 40 specialised rules" in rules(library, "list")
    assert "40 entries sound, 0 not" in rules(library, "check")
    text = rules(library, "export")
    assert text.count("func.func") == 40
    assert "made by peval " in text
    assert "Left out" not in text


def test_a_basis_state_as_the_release_spelt_it_is_read():
    text = (
        '["tuple",["tuple","plain",["class","pennylane.ops.qubit.state_preparation","BasisState"],'
        '["tuple",["tuple","param",0]],["tuple",0,1]],'
        '["tuple",["tuple",["dtype","<i8"],["tuple",2]]],2]'
    )
    plain_arity.cache_clear()
    with session():
        op = JsonValues(None).read_kind(text).build([np.array([1, 0])], ["a", "b"])
    qml.assert_equal(op, qml.BasisState(np.array([1, 0]), ["a", "b"]))


def test_its_wrong_rule_is_not_used_and_no_entry_is_lost(library):
    stored = set(sql(library, "SELECT data FROM entries"))
    tape = peval.specialize(evolution, gate_set=GATE_SET, cache=library).tape()
    np.testing.assert_allclose(qml.matrix(tape, [0, 1]), expm(-0.4j * pauli("XZ")), atol=1e-12)
    assert stored < set(sql(library, "SELECT data FROM entries"))


def test_rules_of_this_version_are_exported_in_its_place(library):
    peval.specialize(evolution, gate_set=GATE_SET, cache=library)
    text = rules(library, "export")
    assert "Left out 40 rules of other versions" in text
    assert "Toffoli" not in text
