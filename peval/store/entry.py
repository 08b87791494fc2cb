"""Packs a specialisation as compressed text under a checksum, and back. See docs/cache.md."""

import hashlib
import json
import zlib
from typing import NamedTuple

FORMAT = 1

_CHECKSUM_SIZE = 32
_LARGEST_TEXT = 2**30


class DamagedEntry(Exception):
    """The bytes are not what was written under this address."""


class Address(NamedTuple):
    """Three digests, which together cover everything that a specialisation depends on."""

    scope: str
    """The options and the versions."""
    key: str
    """The operator, its values and its allowance."""
    stamp: str
    """The rules of the operators that the entry names in `consulted`."""


class Entry(NamedTuple):
    """One specialisation in the rule library, serialised as `payload`."""

    address: Address
    operator: str
    rule: str
    """Empty if no rule gave a body."""
    consulted: str
    """The operators whose rules were ranked or run, one name to a line."""
    links: tuple[str, ...]
    """The stamp of each entry that the payload refers to by key."""
    payload: str


def pack(entry: Entry) -> bytes:
    """The bytes to store: a checksum, the format number and the compressed text."""
    header = json.dumps([entry.operator, entry.rule, entry.consulted, entry.links])
    compressed = zlib.compress(f"{header}\n{entry.payload}".encode())
    data = FORMAT.to_bytes(2) + compressed
    return _checksum(entry.address, data) + data


def unpack(address: Address, packed: object) -> Entry:
    """The entry, if every byte of it and of its address is as it was written."""
    if not isinstance(packed, bytes):
        raise DamagedEntry("is not binary data")
    checksum, data = packed[:_CHECKSUM_SIZE], packed[_CHECKSUM_SIZE:]
    if checksum != _checksum(address, data):
        raise DamagedEntry("fails its checksum")
    if (version := int.from_bytes(data[:2])) != FORMAT:
        raise DamagedEntry(f"is of format {version}")
    try:
        text = zlib.decompressobj().decompress(data[2:], _LARGEST_TEXT).decode()
        header, payload = text.split("\n", 1)
        operator, rule, consulted, links = json.loads(header)
        return Entry(address, str(operator), str(rule), str(consulted), tuple(links), payload)
    except (zlib.error, ValueError, TypeError) as error:
        raise DamagedEntry("cannot be read") from error


def _checksum(address: Address, data: bytes) -> bytes:
    return hashlib.sha256(" ".join(map(str, address)).encode() + data).digest()
