"""The rule library as a compilation uses it: a failure costs time and one warning, no more."""

import time
import warnings
from collections.abc import Sequence
from pathlib import Path

from peval.core.errors import PevalWarning
from peval.progress.interrupts import is_interrupted
from peval.store.database import Database, Scope, StoreError
from peval.store.entry import Address, DamagedEntry, Entry, unpack
from peval.store.location import size_cap

_RECENT = 600
"""An entry that was used this many seconds ago is not marked again, so a warm run only reads."""


class Store:
    """Finds entries, and holds back all changes until `save`. It never raises `StoreError`."""

    def __init__(self, folder: Path) -> None:
        self._database = Database(folder)
        self._cap = size_cap()
        self._reads = self._writes = True
        self._has_warned = False
        self._aged: set[Address] = set()
        self._used: list[Address] = []
        self._dropped: list[Address] = []

    def find(self, scope: str, key: str) -> list[Entry]:
        """The entries for one key, which differ in the rules that made them."""
        try:
            rows = self._database.find(scope, key) if self._reads else []
        except StoreError as error:
            self._reads = self._writes = self._recover(error)
            return []
        entries = []
        for address, used, data in rows:
            try:
                entries.append(unpack(address, data))
            except DamagedEntry as error:
                self.drop(address, str(error))
            if used < time.time() - _RECENT:
                self._aged.add(address)
        return entries

    @property
    def takes_writes(self) -> bool:
        """False once a failure has kept entries out."""
        return self._writes

    def mark_used(self, address: Address) -> None:
        if address in self._aged:
            self._used.append(address)

    def drop(self, address: Address, cause: str) -> None:
        self._warn(f"is corrupt: an entry {cause}. That rule is specialised again.")
        self._dropped.append(address)

    def save(self, scope: Scope, entries: Sequence[Entry]) -> None:
        """Write the entries and what was marked, in one transaction, and close the file."""
        used, dropped, self._used, self._dropped = self._used, self._dropped, [], []
        for _attempt in range(2):
            if not (self._writes and (entries or used or dropped)):
                break
            try:
                self._database.write([scope], entries, used, dropped, self._cap)
                break
            except StoreError as error:
                # With no entries nothing is lost, so a read-only store serves in silence.
                if not entries or is_interrupted():
                    break
                self._writes = self._recover(error)
        self.close()

    def close(self) -> None:
        self._database.close()

    def _recover(self, error: StoreError) -> bool:
        """Warn, and say whether the way is clear for a new file."""
        if not error.rebuildable:
            self._warn(f"{error}. It is left as it is, and new rules are not stored.")
            return False
        try:
            self._database.remove()
        except StoreError as second:
            self._warn(f"{error}, and {second}. New rules are not stored.")
            return False
        self._warn(f"{error}. It is being rebuilt.")
        return True

    def _warn(self, text: str) -> None:
        if not self._has_warned:
            self._has_warned = True
            message = f"The rule library {self._database.path} {text}"
            warnings.warn(message, PevalWarning, stacklevel=2)
