"""Reads and writes the rule library's SQLite file. Every failure is a `StoreError`."""

import os
import sqlite3
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from peval.progress.interrupts import is_interrupted
from peval.store.entry import FORMAT, Address, Entry, pack
from peval.store.location import FILE_NAME

APPLICATION_ID = int.from_bytes(b"pevl")

_PATIENCE = 20.0
"""Seconds to wait for other processes' transactions, in all."""
_SLICE = 0.1

_SCHEMA = (
    "CREATE TABLE scopes (scope TEXT PRIMARY KEY, options TEXT NOT NULL, versions TEXT NOT NULL)",
    "CREATE TABLE entries (scope TEXT NOT NULL, key TEXT NOT NULL, stamp TEXT NOT NULL,"
    " used INTEGER NOT NULL, data BLOB NOT NULL, UNIQUE (scope, key, stamp))",
    f"PRAGMA application_id = {APPLICATION_ID}",
    f"PRAGMA user_version = {FORMAT}",
)
_AT = "scope = ? AND key = ? AND stamp = ?"
_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
_CAUSES = {
    sqlite3.SQLITE_READONLY: "is read-only",
    sqlite3.SQLITE_PERM: "is read-only",
    sqlite3.SQLITE_CANTOPEN: "cannot be opened: it is read-only, unreadable or not a file",
    sqlite3.SQLITE_FULL: "cannot grow: the disk is full",
    sqlite3.SQLITE_IOERR: "met an I/O error: the disk may be full",
    sqlite3.SQLITE_BUSY: "is locked by another process",
}


class StoreError(Exception):
    """The rule library's file cannot be read or written."""

    def __init__(self, cause: str, rebuildable: bool = False) -> None:
        """`cause` completes a sentence that starts with the file's name."""
        super().__init__(cause)
        self.rebuildable = rebuildable
        """Whether the file is of no use to any version, and so may be replaced."""


class NewerFormat(StoreError):
    """The file belongs to a later peval, and must be left whole."""


class Scope(NamedTuple):
    """A digest of options and versions, with the text that it was made from."""

    digest: str
    options: str
    versions: str


class Row(NamedTuple):
    """A stored entry, still packed."""

    address: Address
    used: int
    """When it was last written or loaded, in seconds since 1970."""
    data: bytes


class Database:
    """Opens the file on demand. Reading never creates anything."""

    def __init__(self, folder: Path) -> None:
        self.path = folder / FILE_NAME
        self._connection: sqlite3.Connection | None = None
        self._opened: os.stat_result | None = None
        self._is_checked = False
        self._patience = _PATIENCE

    def find(self, scope: str, key: str) -> list[Row]:
        return self._rows("WHERE scope = ? AND key = ?", scope, key)

    def rows(self) -> list[Row]:
        return self._rows("ORDER BY rowid")

    def scopes(self) -> dict[str, Scope]:
        found = self._select("SELECT scope, options, versions FROM scopes")
        return {str(row[0]): Scope(*map(str, row)) for row in found}

    def check(self) -> None:
        """Have SQLite read every page and index."""
        if self._select("PRAGMA integrity_check(1)") not in ([], [("ok",)]):
            raise StoreError("is corrupt", rebuildable=True)

    def write(
        self,
        scopes: Iterable[Scope],
        entries: Iterable[Entry],
        used: Iterable[Address],
        dropped: Iterable[Address],
        cap: int,
    ) -> None:
        """Make all the changes or none. Callees must come before their callers."""
        now = int(time.time())
        rows = [(*entry.address, now, pack(entry)) for entry in entries]
        self.close()  # Another process may have replaced the file.
        with self._failures():
            self.path.parent.mkdir(parents=True, exist_ok=True)
            connection = self._connect("rwc")
            if not self._has_tables():
                self._waiting("PRAGMA auto_vacuum = FULL")
            with connection:
                # A weaker lock would wait for readers again at each page that it writes.
                self._waiting("BEGIN EXCLUSIVE")
                for statement in () if self._has_tables() else _SCHEMA:
                    connection.execute(statement)
                connection.executemany(f"DELETE FROM entries WHERE {_AT}", dropped)
                connection.executemany(f"UPDATE entries SET used = {now} WHERE {_AT}", used)
                connection.executemany("REPLACE INTO scopes VALUES (?, ?, ?)", scopes)
                connection.executemany("REPLACE INTO entries VALUES (?, ?, ?, ?, ?)", rows)
                _evict(connection, cap)

    def remove(self) -> None:
        """Delete the file, unless another process has put a new one in its place."""
        self.close()
        with self._failures(), suppress(FileNotFoundError):
            if self._opened is None or os.path.samestat(self._opened, self.path.stat()):
                self.path.with_name(f"{FILE_NAME}-journal").unlink(missing_ok=True)
                self.path.unlink()

    def close(self) -> None:
        if self._connection is not None:
            self._connection.close()
        self._connection, self._is_checked = None, False

    def _rows(self, clause: str, *values: str) -> list[Row]:
        query = f"SELECT scope, key, stamp, used, data FROM entries {clause}"
        return [
            Row(Address(scope, key, stamp), used if isinstance(used, int) else 0, data)
            for scope, key, stamp, used, data in self._select(query, *values)
        ]

    def _select(self, query: str, *values: str) -> list[tuple]:  # type: ignore[type-arg]
        with self._failures():
            if self._connection is None and not self.path.exists():
                return []
            if self._connection is None:
                self._connect("rw")
            self._is_checked = self._is_checked or self._has_tables()
            return self._waiting(query, *values).fetchall() if self._is_checked else []

    def _waiting(self, statement: str, *values: str) -> sqlite3.Cursor:
        """Run a statement that takes a lock. It waits in slices, since SQLite is deaf to Ctrl-C."""
        assert self._connection is not None
        while True:
            wait = 0.0 if is_interrupted() else min(self._patience, _SLICE)
            self._connection.execute(f"PRAGMA busy_timeout = {int(1000 * wait)}")
            start = time.monotonic()
            try:
                return self._connection.execute(statement, values)
            except sqlite3.OperationalError as error:
                if _code(error) != sqlite3.SQLITE_BUSY or wait < _SLICE:
                    raise
            finally:
                self._patience = max(0.0, self._patience - (time.monotonic() - start))

    def _connect(self, mode: str) -> sqlite3.Connection:
        self._opened = None
        with suppress(FileNotFoundError):
            self._opened = self.path.stat()
        uri = f"{self.path.as_uri()}?mode={mode}"
        self._connection = sqlite3.connect(uri, _SLICE, isolation_level=None, uri=True)
        self._connection.text_factory = lambda text: text.decode(errors="replace")
        self._connection.execute("PRAGMA trusted_schema = OFF")
        return self._connection

    def _has_tables(self) -> bool:
        """False for an empty file, which a writer may just have made."""
        owner, version, tables = self._waiting(
            "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_master)"
            " FROM pragma_application_id, pragma_user_version"
        ).fetchone()
        if (owner, version, tables) == (0, 0, 0):
            return False
        if owner != APPLICATION_ID:
            raise StoreError("is a database of another kind", rebuildable=True)
        if version != FORMAT:
            raise _other_format(version)
        return True

    @contextmanager
    def _failures(self) -> Iterator[None]:
        try:
            yield
        except (StoreError, KeyboardInterrupt):
            self.close()
            raise
        except OSError as error:
            self.close()
            cause = "is read-only" if isinstance(error, PermissionError) else "cannot be used"
            raise StoreError(f"{cause}: {error.strerror}") from error
        except (sqlite3.Error, UnicodeDecodeError) as error:
            code = _code(error)
            is_damage = code in _DAMAGE or (code == sqlite3.SQLITE_ERROR and self._has_bad_schema())
            self.close()
            if is_damage:
                raise self._damage() from error
            raise StoreError(_CAUSES.get(code, f"cannot be used: {error}")) from error

    def _has_bad_schema(self) -> bool:
        """Whether the file is to blame for a `SQLITE_ERROR`, the code for any other failure."""
        if self._connection is None:
            return False
        try:
            found = self._waiting("SELECT sql FROM sqlite_master WHERE sql NOT NULL").fetchall()
        except (sqlite3.Error, UnicodeDecodeError) as error:
            return _code(error) in _DAMAGE or str(error) == "unsupported file format"
        return {sql for (sql,) in found} != {sql for sql in _SCHEMA if sql.startswith("CREATE")}

    def _damage(self) -> StoreError:
        """What the header says of a file that SQLite refuses."""
        try:
            with self.path.open("rb") as file:
                header, size = file.read(100), os.fstat(file.fileno()).st_size
        except OSError as error:
            return StoreError(f"cannot be used: {error.strerror}")
        page_size, pages, version, owner = (
            int.from_bytes(header[start:stop])
            for start, stop in ((16, 18), (28, 32), (60, 64), (68, 72))
        )
        if owner == APPLICATION_ID and version > FORMAT:
            return _other_format(version)
        is_sqlite = b"SQLite format 3\0".startswith(header[:16])
        is_short = is_sqlite and size < max(pages * page_size, 100)
        return StoreError("is truncated" if is_short else "is corrupt", rebuildable=True)


def _code(error: Exception) -> int:
    if isinstance(error, UnicodeDecodeError):  # SQLite quotes a damaged schema.
        return sqlite3.SQLITE_CORRUPT
    return getattr(error, "sqlite_errorcode", sqlite3.SQLITE_MISUSE) & 0xFF


def _other_format(version: int) -> StoreError:
    age = "a newer" if version > FORMAT else "an older"
    cause = f"is of {age} format, {version}, and this peval reads format {FORMAT}"
    return NewerFormat(cause) if version > FORMAT else StoreError(cause, rebuildable=True)


def _evict(connection: sqlite3.Connection, cap: int) -> None:
    """Drop the least recently used entries, and callers before their callees."""
    while True:
        size, count = connection.execute(
            "SELECT (page_count - freelist_count) * page_size, (SELECT count(*) FROM entries)"
            " FROM pragma_page_count, pragma_freelist_count, pragma_page_size"
        ).fetchone()
        if size <= cap or not count:
            break
        connection.execute(
            "DELETE FROM entries WHERE rowid IN"
            " (SELECT rowid FROM entries ORDER BY used, rowid DESC LIMIT ?)",
            [1 + count // 16],
        )
    connection.execute("DELETE FROM scopes WHERE scope NOT IN (SELECT scope FROM entries)")
