"""Lists and checks every entry of the rule library, for the `peval rules` commands."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from peval.store.database import Database, Scope
from peval.store.entry import Address, DamagedEntry, Entry, unpack


class Item(NamedTuple):
    """An undamaged entry, with its scope and size."""

    entry: Entry
    scope: Scope
    size: int
    """In bytes, as stored."""


@dataclass(frozen=True)
class Inventory:
    """The contents of a rule library: its entries, and what is wrong with each damaged one."""

    path: Path
    items: list[Item]
    """The sound entries, oldest first."""
    damaged: list[tuple[Address, str]]


def take_inventory(folder: Path) -> Inventory:
    """Check the file and every entry, and change nothing. Raises `StoreError`."""
    database = Database(folder)
    try:
        database.check()
        rows, scopes = database.rows(), database.scopes()
    finally:
        database.close()
    items, damaged = [], []
    for address, _, data in rows:
        try:
            scope = scopes.get(address.scope) or Scope(address.scope, "", "")
            items.append(Item(unpack(address, data), scope, len(data)))
        except DamagedEntry as error:
            damaged.append((address, str(error)))
    return Inventory(database.path, items, damaged)
