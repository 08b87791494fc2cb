"""A store in any state costs only time: one warning that names the cause, and the same gates."""

import hashlib
import json
import os
import random
import resource
import signal
import tempfile
import zlib
from contextlib import contextmanager
from pathlib import Path

import pytest

import peval
from peval.store.entry import Address, pack, unpack
from peval.store.inventory import take_inventory
from tests.store.helpers import FILE, PROCESSES, compiled, in_new_process, sql

COLD = 4
"""Three angles, and the SWAP that they share."""


def rewrite(folder, change):
    (folder / FILE).write_bytes(change((folder / FILE).read_bytes()))


DAMAGE = {
    "half the file": (lambda f: rewrite(f, lambda b: b[: len(b) // 2]), "is truncated"),
    "half the header": (lambda f: rewrite(f, lambda b: b[:50]), "is truncated"),
    "other bytes": (lambda f: rewrite(f, lambda b: b[::-1]), "is corrupt"),
    "zeroed pages": (lambda f: rewrite(f, lambda b: b[:4096].ljust(len(b), b"\0")), "is corrupt"),
    "a lost table": (lambda f: sql(f, "DROP TABLE entries"), "is corrupt"),
    "cut entries": (lambda f: sql(f, "UPDATE entries SET data = substr(data, 1, 99)"), "checksum"),
    "exchanged entries": (
        lambda f: sql(f, "UPDATE entries SET data = (SELECT data FROM entries LIMIT 1)"),
        "checksum",
    ),
    "an older format": (lambda f: sql(f, "PRAGMA user_version = 0"), "older format"),
    "another database": (lambda f: sql(f, "PRAGMA application_id = 7"), "another kind"),
}


@pytest.mark.parametrize("case", DAMAGE)
def test_damage_gives_one_warning_and_a_rebuilt_store(case, tmp_path):
    damage, cause = DAMAGE[case]
    (tmp_path / "notes.txt").write_text("mine")
    compiled(tmp_path)
    damage(tmp_path)
    retraces, (warning,) = compiled(tmp_path)
    assert retraces > 0
    assert cause in warning
    assert str(tmp_path / FILE) in warning
    assert compiled(tmp_path) == (0, [])
    assert sorted(os.listdir(tmp_path)) == ["notes.txt", FILE]
    assert (tmp_path / "notes.txt").read_text() == "mine"


@pytest.mark.parametrize("count", [30, pytest.param(1500, marks=pytest.mark.sweep)])
def test_a_flipped_bit_never_changes_the_gates(count, tmp_path):
    compiled(tmp_path)
    sound = (tmp_path / FILE).read_bytes()
    generator = random.Random(count)
    for position in generator.sample([i for i, byte in enumerate(sound) if byte], count):
        damaged = bytearray(sound)
        damaged[position] ^= 1 << generator.randrange(8)
        (tmp_path / FILE).write_bytes(damaged)
        assert len(compiled(tmp_path)[1]) <= 1


def test_a_missing_or_empty_store_is_built_in_silence(tmp_path):
    folder = tmp_path / "a b?" / "é#%"
    assert [compiled(folder), compiled(folder)] == [(COLD, []), (0, [])]
    (folder / FILE).write_bytes(b"")
    assert [compiled(folder), compiled(folder)] == [(COLD, []), (0, [])]


@pytest.mark.parametrize("kept", [None, 5000])
def test_a_newer_format_is_left_whole(kept, tmp_path):
    compiled(tmp_path)
    sql(tmp_path, "PRAGMA user_version = 2")
    rewrite(tmp_path, lambda data: data[:kept])
    before = (tmp_path / FILE).read_bytes()
    retraces, (warning,) = compiled(tmp_path)
    assert retraces == COLD
    assert "newer format" in warning
    assert (tmp_path / FILE).read_bytes() == before


@contextmanager
def unprivileged():
    """File modes do not bind the superuser."""
    before = os.geteuid()
    os.seteuid(before or 65534)
    try:
        yield
    finally:
        os.seteuid(before)


def test_a_read_only_store_serves_what_it_has():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        compiled(folder)
        (folder / FILE).chmod(0o444)
        folder.chmod(0o555)
        with unprivileged():
            assert compiled(folder) == (0, [])
            retraces, (warning,) = compiled(folder, range(1, 6))
            _, (unmade,) = compiled(folder / "inner")
    assert retraces == 2
    assert "read-only" in warning
    assert "read-only" in unmade


def test_a_file_in_place_of_the_folder(tmp_path):
    (tmp_path / "file").write_text("mine")
    _, (warning,) = compiled(tmp_path / "file")
    assert "cannot be used" in warning
    assert (tmp_path / "file").read_text() == "mine"


def with_no_room(folder, is_fatal):
    """Compile where the file cannot grow. The kernel refuses the write, or ends the writer."""
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL if is_fatal else signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_FSIZE, ((folder / FILE).stat().st_size + 6000,) * 2)
    return compiled(folder, range(1, 80))


def test_a_full_disk(tmp_path):
    compiled(tmp_path)
    _, (warning,) = in_new_process(with_no_room, tmp_path, False)
    assert "full" in warning
    assert compiled(tmp_path) == (0, [])


def test_a_writer_killed_in_mid_write(tmp_path):
    compiled(tmp_path)
    before = (tmp_path / FILE).read_bytes()
    writer = PROCESSES.Process(target=with_no_room, args=(tmp_path, True))
    writer.start()
    writer.join()
    assert writer.exitcode == -signal.SIGXFSZ
    assert (tmp_path / FILE).read_bytes() != before
    assert (tmp_path / f"{FILE}-journal").exists()
    assert compiled(tmp_path) == (0, [])
    assert compiled(tmp_path, range(1, 6)) == (2, [])
    assert sql(tmp_path, "PRAGMA integrity_check") == [("ok",)]


def write_in_step(folder, barrier, number):
    for step in range(6):
        barrier.wait(120)
        assert compiled(folder, [step + 1, 100 + 6 * number + step])[1] == []


def test_four_writers_at_once(tmp_path):
    barrier = PROCESSES.Barrier(4)
    writers = [
        PROCESSES.Process(target=write_in_step, args=(tmp_path, barrier, n)) for n in range(4)
    ]
    for writer in writers:
        writer.start()
    for writer in writers:
        writer.join()
    assert [writer.exitcode for writer in writers] == [0] * 4
    assert compiled(tmp_path, [*range(1, 7), *range(100, 124)]) == (0, [])
    assert sql(tmp_path, "PRAGMA integrity_check") == [("ok",)]


def test_the_cap_evicts_the_least_recently_used(tmp_path, monkeypatch):
    monkeypatch.setenv("PEVAL_CACHE_MAX_MB", "0.0625")
    compiled(tmp_path, range(1, 41))
    sql(tmp_path, "UPDATE entries SET used = 0")
    assert compiled(tmp_path) == (0, [])
    compiled(tmp_path, range(41, 66))
    assert (tmp_path / FILE).stat().st_size <= 2**16
    assert compiled(tmp_path, [1, 2, 3, *range(41, 66)]) == (0, [])
    assert compiled(tmp_path, range(4, 41))[0] > 0


@pytest.mark.parametrize("text", ["0", "-1", "nan", "much"])
def test_a_bad_cap(text, tmp_path, monkeypatch):
    monkeypatch.setenv("PEVAL_CACHE_MAX_MB", text)
    with pytest.raises(peval.PevalError, match="PEVAL_CACHE_MAX_MB"):
        compiled(tmp_path)


def test_the_store_is_off_unless_asked_for(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("XDG_CACHE_HOME", raising=False)
    compiled(None)
    monkeypatch.setenv("PEVAL_CACHE_DIR", str(tmp_path / "named"))
    compiled(False)
    assert os.listdir(tmp_path) == []
    assert [compiled(None), compiled("named")] == [(COLD, []), (0, [])]
    assert [compiled(True), compiled(True)] == [(COLD, []), (0, [])]
    assert sorted(path.parent.name for path in tmp_path.rglob(FILE)) == ["named", "peval"]


def test_entries_are_json_under_a_checksum_and_a_version(tmp_path):
    compiled(tmp_path)
    rows = sql(tmp_path, "SELECT scope, key, stamp, data FROM entries")
    assert len(rows) == COLD
    for *address, data in rows:
        assert data[:32] == hashlib.sha256(" ".join(address).encode() + data[32:]).digest()
        assert data[32:34] == b"\0\1"
        header, payload = map(json.loads, zlib.decompress(data[34:]).splitlines())
        assert header[0] == payload["name"]


def test_loading_calls_nothing_that_an_entry_names(tmp_path):
    compiled(tmp_path)
    made = tmp_path / "made"
    text = ["tuple", "sequence", ["class", "_io", "FileIO"], ["tuple", str(made), "w"]]
    for *address, data in sql(tmp_path, "SELECT scope, key, stamp, data FROM entries"):
        entry = unpack(Address(*address), data)
        payload = json.loads(entry.payload)
        payload["kinds"][0] = json.dumps(["tuple", text, ["tuple"], 0])
        forged = pack(entry._replace(payload=json.dumps(payload)))
        sql(tmp_path, "UPDATE entries SET data = ? WHERE key = ?", forged, address[1])
    assert compiled(tmp_path)[0] == COLD
    assert not made.exists()
    assert take_inventory(tmp_path).damaged == []
