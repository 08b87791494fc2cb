"""`peval rules export`: turns the rule library's entries into MLIR text or bytecode."""

import json
import subprocess
from collections.abc import Mapping, Sequence
from importlib import import_module
from importlib.util import find_spec

from peval.backends.mlir.module import rules_to_mlir
from peval.cache.caching_expander import options_in_words
from peval.cache.json_values import JsonValues
from peval.cache.payloads import UNREADABLE, read_expansion
from peval.core.errors import Code, PevalError
from peval.introspection.versioned_code import versions
from peval.ir.nodes import Body, Fanout
from peval.ir.walk import nested
from peval.operators.options import parse_options
from peval.session import session
from peval.store.entry import Address, Entry
from peval.store.inventory import Inventory, Item


def export_rules(
    inventory: Inventory, gate_set: Mapping[str, float] | None
) -> tuple[str, list[str]]:
    """The rules as MLIR text, and a warning for each group that is left out or outdated."""
    items = [item for item in inventory.items if item.entry.rule]
    if gate_set is not None:
        gates = options_in_words(parse_options({"gate_set": gate_set}))
        items = [item for item in items if item.scope.options.partition(";")[0] == gates]
    made_with = _versions_to_export(items)
    entries = [item.entry for item in items if item.scope.versions == made_with]
    reader = _Reader(entries)
    with session():
        unread = {entry.operator for entry in entries if not reader.body(entry.address)}
        if not reader.bodies:
            which = "these versions" + (" and this gate set" if gate_set else "")
            message = f"{inventory.path} has no rules to export for {which}."
            raise PevalError(Code.BAD_ARGUMENT, message, "Run `peval rules build` first.")
        text = rules_to_mlir(reader.bodies)
    remarks = []
    if made_with != versions():
        remarks.append(
            f"These rules were made by {made_with.partition(', ')[0]}, and lack any correction "
            "made since. Run `peval rules build` for new ones."
        )
    if len(entries) < len(items):
        remarks.append(f"Left out {len(items) - len(entries)} rules of other versions.")
    if unread:
        names = ", ".join(sorted(unread))
        remarks.append(
            f"Left out rules for {names}: they need a program's own code, have tables that are "
            "not worked out, or are partly evicted."
        )
    return text, remarks


def _versions_to_export(items: Sequence[Item]) -> str:
    """The installed versions, or if no rule has them, the latest that differ only in peval's."""
    others = versions().partition(", ")[2]
    readable = [i.scope.versions for i in items if i.scope.versions.partition(", ")[2] == others]
    return readable[-1] if readable and versions() not in readable else versions()


def as_bytecode(text: str) -> bytes:
    """MLIR text as bytecode, converted by Catalyst's command-line tool."""
    if find_spec("catalyst") is None:
        message = "Writing bytecode needs Catalyst, which is not installed."
        raise PevalError(Code.MISSING_DEPENDENCY, message, "Install pennylane-catalyst.")
    tool = import_module("catalyst.utils.runtime_environment").get_cli_path()
    # Without a pipeline the tool lowers to LLVM. This one leaves public functions as they are.
    pipeline = "--catalyst-pipeline=keep(symbol-dce)"
    command = [tool, "--tool=opt", pipeline, "--emit-bytecode", "-o", "-"]
    done = subprocess.run(command, input=text.encode(), capture_output=True)
    if done.returncode:
        said = done.stderr.decode(errors="replace")[:2000]
        raise PevalError(Code.COMPILER, f"Catalyst refused the rules: {said}", "Export text.")
    return done.stdout


class _Reader:
    def __init__(self, entries: Sequence[Entry]) -> None:
        self.bodies: list[Body] = []
        self._unread = {entry.address: entry for entry in entries}
        self._read: dict[Address, Body] = {}
        self._encoding = JsonValues(None)

    def body(self, address: Address) -> Body | None:
        entry = self._unread.pop(address, None)
        if entry is not None and (body := self._decoded(entry)):
            self._read[address] = body
            self.bodies.append(body)
        return self._read.get(address)

    def _decoded(self, entry: Entry) -> Body | None:
        try:
            payload = json.loads(entry.payload)
            callees = [
                self.body(Address(entry.address.scope, key, stamp))
                for (key, _), stamp in zip(payload["below"], entry.links, strict=True)
            ]
            expansion = read_expansion(payload, callees, self._encoding)
        except UNREADABLE:
            return None
        body = expansion.body if expansion else None
        defers = body is not None and any(type(step) is Fanout for step in nested(body.code))
        return None if defers else body
