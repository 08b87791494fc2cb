"""Neither a lock nor a worker holds a compilation up for long, and neither costs it anything."""

import multiprocessing
import os
import sqlite3
import time
import warnings
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import jax.numpy as jnp
import numpy as np
import pennylane as qml
import pytest

import peval
from peval.store import database
from peval.store.entry import Address, Entry
from tests.store.helpers import FILE, PROCESSES, compiled, in_new_process, rotations, sql

ANGLES = [1, 2, 3]


@pytest.mark.parametrize("lock", ["BEGIN", "BEGIN IMMEDIATE", "BEGIN EXCLUSIVE"])
def test_one_wait_serves_all_statements(lock, tmp_path, monkeypatch):
    compiled(tmp_path)
    monkeypatch.setattr(database, "_PATIENCE", 0.5)
    library = database.Database(tmp_path)
    # More than SQLite's page cache holds, so it must write before the commit.
    text = np.random.default_rng(0).bytes(2**16).hex()
    entries = [Entry(Address("s", str(k), ""), "RZ", "", "", (), text) for k in range(60)]
    with closing(sqlite3.connect(tmp_path / FILE, isolation_level=None)) as other:
        other.execute(lock)
        other.execute("SELECT count(*) FROM entries").fetchall()
        with pytest.raises(database.StoreError, match="locked"):
            library.write([], entries, [], [], 2**30)
        assert library._patience < 0.1
        (warning,) = compiled(tmp_path, range(1, 6))[1]
    assert "locked" in warning
    assert compiled(tmp_path) == (0, [])


def test_a_uri_that_sqlite_refuses_loses_nothing(tmp_path, monkeypatch):
    compiled(tmp_path)
    before = (tmp_path / FILE).read_bytes()
    with monkeypatch.context() as patch:  # As for a path on a Windows share.
        patch.setattr(Path, "as_uri", lambda path: f"file://share{path}")
        (warning,) = compiled(tmp_path)[1]
    assert "invalid uri authority" in warning and "left as it is" in warning
    assert (tmp_path / FILE).read_bytes() == before


def test_only_a_wrong_schema_makes_a_failed_statement_damage(tmp_path):
    compiled(tmp_path)
    with pytest.raises(database.StoreError, match="no such function") as caught:
        database.Database(tmp_path)._select("SELECT of_a_later_sqlite()")
    assert not caught.value.rebuildable
    sql(tmp_path, "ALTER TABLE entries RENAME COLUMN used TO other")
    assert "being rebuilt" in compiled(tmp_path)[1][0]


def test_use_from_another_thread_is_no_damage(tmp_path):
    compiled(tmp_path)
    library = database.Database(tmp_path)
    library.rows()
    with ThreadPoolExecutor(1) as threads:
        error = threads.submit(library.rows).exception()
    library.close()
    assert not getattr(error, "rebuildable", False)


def angles_with(before, **options):
    @qml.register_resources({qml.RX: 1})
    def rule(phi, wires):
        before()
        qml.RX(jnp.arctan(phi), wires)

    options |= {"gate_set": {"RX"}, "fixed_decomps": {qml.RZ: rule}}
    angles = peval.specialize(rotations(ANGLES), **options).tape().get_parameters()
    assert np.allclose(angles, np.arctan(np.array(ANGLES) / 64))


def with_forked_workers():
    jnp.sin(1.0)
    os.environ["PEVAL_WORKER_TIMEOUT"] = "20"
    with ProcessPoolExecutor(2, multiprocessing.get_context("fork")) as pool:
        try:
            with pytest.warns(peval.PevalWarning, match='forked.*"spawn"'):
                angles_with(lambda: None, executor=pool)
        finally:
            for child in multiprocessing.active_children():
                child.kill()


def test_workers_that_were_forked_from_a_running_jax():
    in_new_process(with_forked_workers)


@pytest.fixture(scope="module")
def pool():
    with ProcessPoolExecutor(1, PROCESSES) as pool:
        yield pool


def wait_for(path):
    while not path.exists():
        time.sleep(0.05)


def test_workers_that_never_answer(pool, tmp_path, monkeypatch):
    monkeypatch.setenv("PEVAL_WORKER_TIMEOUT", "0.2")
    pool.submit(wait_for, tmp_path / "free")
    try:
        with pytest.warns(peval.PevalWarning, match="no worker has answered for 0.2 s"):
            angles_with(lambda: None, executor=pool)
    finally:
        (tmp_path / "free").touch()


@pytest.mark.parametrize("text", ["0", "nan", "soon"])
def test_a_bad_timeout(text, pool, monkeypatch):
    monkeypatch.setenv("PEVAL_WORKER_TIMEOUT", text)
    with pytest.raises(peval.PevalError, match="PEVAL_WORKER_TIMEOUT"):
        angles_with(lambda: None, executor=pool)


class Mine(UserWarning):
    pass


@pytest.mark.parametrize("category", [RuntimeWarning, DeprecationWarning, Mine])
def test_a_rules_warning_is_the_same_from_a_worker(category, pool):
    def warn():
        warnings.warn("careful", category, stacklevel=1)

    seen = []
    for executor in None, pool:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            angles_with(warn, executor=executor)
        seen.append([(w.category, str(w.message), w.lineno) for w in caught])
        with warnings.catch_warnings(), pytest.raises(peval.PevalError, match="rule-raised"):
            warnings.simplefilter("error", category)
            angles_with(warn, executor=executor)
    assert seen[0][0][:2] == (category, "careful")
    assert set(seen[0]) == set(seen[1])
