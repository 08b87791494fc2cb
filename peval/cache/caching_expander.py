"""The expander that saves its bodies to the rule library, and loads them from it or from workers.

Each body is recorded with the requests that its rules made. Loading replays that record, so bodies
are shared and uses are counted just as if the rules had run here.
"""

from __future__ import annotations

import json
import time
from collections import Counter
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from peval.cache.json_values import JsonValues, NotStorable
from peval.cache.keys import Digests
from peval.cache.payloads import UNREADABLE, read_error, read_expansion, write_payload
from peval.core.errors import Code, PevalError
from peval.decomposition.expander import Expander, Ranking
from peval.decomposition.requests import Assumptions, Expansion, Request
from peval.decomposition.routes import Route, Router
from peval.decomposition.specializer import Context
from peval.introspection.placeholders import LabelRead
from peval.introspection.versioned_code import versions
from peval.ir.nodes import Body
from peval.operators import _pennylane as private
from peval.operators.kinds import OperatorKind
from peval.operators.options import Options, base_name
from peval.progress.interrupts import is_interrupted
from peval.store.database import Scope
from peval.store.entry import Address, Entry
from peval.store.store import Store

_SAVE_EVERY = 10.0
"""Seconds. A long compilation that is killed keeps most of its work."""

_TRANSIENT_ERRORS = (MemoryError, RecursionError, OSError, ImportError)


class Prefetched(NamedTuple):
    """A `Record` in the form that a worker sends back."""

    operator: str
    consulted: frozenset[str]
    retraces: int
    payload: str


@dataclass(eq=False)
class Record:
    """The outcome of one request, and what that outcome depends on."""

    key: str | None
    """`None` if the request has no sound fingerprint."""
    operator: str
    consulted: frozenset[str]
    """The operators whose rules were ranked or run for it, at any depth."""
    expansion: Expansion | None = None
    failed: bool = False
    error: PevalError | None = None
    """A "no route" error, which can be stored. Any other is raised by running the rules again."""
    retraces: int = 0
    below: Counter[Record] = field(default_factory=Counter)
    """The requests that its rules made, losing rules too, and how often each result was used."""
    payload: str = ""
    problem: str | None = None
    """Why it has no payload."""
    is_counted: bool = True
    is_new: bool = True
    """Whether the store lacks it."""
    is_rerun: bool = False
    """Whether it is a known failure, run again for its error. Its work was counted before."""

    def as_prefetched(self) -> Prefetched:
        return Prefetched(self.operator, self.consulted, self.retraces, self.payload)


class CachingExpander(Expander):
    """An `Expander` that tries the rule library and the workers' results before running rules."""

    def __init__(self, options: Options, context: Context, store: Store | None) -> None:
        super().__init__(options, context.evaluator, context.counts, context.lower)
        self.router: _DependencyRouter = _DependencyRouter(options)
        self.digests = Digests(options, self.router.is_users)
        self.prefetched: dict[str, Prefetched] = {}
        self.records: dict[Hashable, Record] = {}
        """By `Request.key`."""
        self._store = store
        self._scope = self.digests.scope()
        self._encoding = JsonValues(self.digests)
        self._stopped = context.demand.stopped
        self._by_key: dict[str, Record | None] = {}
        self._owners: dict[int, Record] = {}
        self._frames: list[Record] = []
        self._consulted: dict[tuple[OperatorKind, Any, int | None], frozenset[str]] = {}
        self._names: dict[str, frozenset[str]] = {}
        self._unsaved: list[Record] = []
        self._kinds: dict[Record, OperatorKind] = {}
        self._saved_at = time.monotonic()

    def expand(self, request: Request) -> Expansion | None:
        if not self._frames:
            if time.monotonic() > self._saved_at + _SAVE_EVERY:
                self.save()
            return super().expand(request)
        try:
            return super().expand(request)
        finally:
            frame, record = self._frames[-1], self.records.get(request.key())
            if record is not None and record not in frame.below:
                frame.below[record] = 0
                frame.consulted |= record.consulted
                frame.problem = frame.problem or record.problem

    def use(self, expansion: Expansion) -> None:
        if self._frames:
            self._frames[-1].below[self._owners[id(expansion)]] += 1
        if not (self._frames and self._frames[-1].is_rerun):
            super().use(expansion)

    def ranking(self, request: Request) -> Ranking:
        ranking = super().ranking(request)
        slot = request.kind, ranking.rep, request.allowance.work_wires
        if slot not in self._consulted:
            self._consulted[slot] = self.router.consulted(*slot)
            self.digests.stamp(self._consulted[slot])
        if self._frames:
            self._frames[-1].consulted |= self._consulted[slot]
        return ranking

    def save(self) -> None:
        """Write new records to the rule library. One that cannot go there gets a note on why."""
        records, self._unsaved, self._saved_at = self._unsaved, [], time.monotonic()
        if self._store is None:
            return
        if records:
            self.digests.recheck()
        entries, refused = [], dict[Record, str]()
        for record in records:
            problem = record.problem or self._unsound(record)
            problem = problem or next((refused[r] for r in record.below if r in refused), None)
            if problem is None:
                entries.append(self._entry(record))
                continue
            refused[record] = problem
            if (body := _body(record)) and body.decision:
                body.decision.notes += (f"Not stored: {problem}.",)
        scope = Scope(self._scope.digest, options_in_words(self.options), versions())
        self._store.save(scope, entries)

    def _build(self, request: Request) -> Expansion:
        key, problem = self.digests.key(request)
        known = None if problem else self._find(key)
        if known is not None:
            self.records[request.key()] = known
            self._count(known)
            if known.expansion is not None:
                return known.expansion
            if not known.failed:
                raise LabelRead
            if known.error is not None:
                raise replace(known.error)
        own = frozenset({base_name(private.to_name(request.kind.name)), "GlobalPhase"})
        record = Record(None if problem else key, request.kind.name, own, problem=problem)
        record.is_rerun = known is not None
        self.digests.stamp(own)
        try:
            with self._recording(record):
                record.expansion = self._make(request, record)
                return record.expansion
        except PevalError as error:
            record.failed = True
            is_text = type(error) is PevalError and not (error.__cause__ or error.site)
            record.error = replace(error) if is_text and error.code is Code.NO_ROUTE else None
            raise
        except BaseException as error:
            if not isinstance(error, LabelRead):
                record.problem = "it was interrupted"
            raise
        finally:
            if known is None:
                self._finish(request, record)
            else:
                self.counts.retraces -= known.retraces
                if record.expansion is not None:  # The failure was not repeatable after all.
                    record.problem = "its rule failed in one run and not in another"
                    self._finish(request, record)

    def _make(self, request: Request, record: Record) -> Expansion:
        return super()._build(request)

    @contextmanager
    def _recording(self, record: Record) -> Iterator[None]:
        earlier = dict(self._stopped)
        self._stopped.clear()
        self._frames.append(record)
        try:
            yield
        finally:
            self._frames.pop()
            for limit, _ in self._stopped:  # Loading it would lose the warning.
                record.problem = record.problem or f"the limit {limit} kept a value unknown"
            earlier.update(self._stopped)
            self._stopped.clear()
            self._stopped.update(earlier)

    def _enter(self, key: Hashable, kind: OperatorKind) -> None:
        try:
            super()._enter(key, kind)
        except PevalError as error:
            # What the open rules make of this depends on which of them came first.
            what = "lead back to it" if error.code is Code.RULE_CYCLE else "recurse past a limit"
            for frame in self._frames:
                frame.problem = frame.problem or f"the rules for {kind.name} {what}"
            raise

    def _follow(self, route: Route, request: Request, assumed: Assumptions, on_trial: bool) -> Body:
        frame = self._frames[-1]
        frame.retraces += 1
        try:
            return super()._follow(route, request, assumed, on_trial)
        except PevalError as error:
            if isinstance(error.__cause__, _TRANSIENT_ERRORS):
                problem = f"{route.rule.name} raised {type(error.__cause__).__name__}"
                frame.problem = frame.problem or problem
            raise

    def _finish(self, request: Request, record: Record) -> None:
        if is_interrupted():  # A rule may have caught it, and gone on in another way.
            record.problem = "it was interrupted"
        if record.problem is None:
            below = [(str(child.key), uses) for child, uses in record.below.items()]
            callees = {body: i for i, child in enumerate(record.below) if (body := _body(child))}
            try:
                outcome = record.expansion, record.failed, record.error
                record.payload = write_payload(*outcome, below, callees, self._encoding)
            except NotStorable as error:
                record.problem = f"the code for {record.operator} holds {error}"
        self.records[request.key()] = record
        self._kinds[record] = request.kind
        self._unsaved.append(record)
        self._owners[id(record.expansion)] = record
        if record.key is not None:
            # A cycle's error is not kept, because the request may succeed from elsewhere.
            self._by_key[record.key] = None if record.failed and record.problem else record

    def _find(self, key: str) -> Record | None:
        if key not in self._by_key:
            self._by_key[key] = None  # So that entries which refer to each other are a miss.
            self._by_key[key] = self._from_store(key) or self._from_worker(key)
        return self._by_key[key]

    def _from_store(self, key: str) -> Record | None:
        if self._store is None or self._scope.problem:
            return None
        for entry in self._store.find(self._scope.digest, key):
            if entry.consulted not in self._names:
                self._names[entry.consulted] = frozenset(entry.consulted.split("\n"))
            record = Record(key, entry.operator, self._names[entry.consulted], is_new=False)
            if self.digests.stamp(record.consulted) != (entry.address.stamp, None):
                continue
            try:
                if self._read(record, entry.payload):
                    self._store.mark_used(entry.address)
                    return record
            except LookupError:
                pass  # It names an object that only exists once its rule has run.
            except UNREADABLE:
                self._store.drop(entry.address, "cannot be read")
        return None

    def _from_worker(self, key: str) -> Record | None:
        if (found := self.prefetched.get(key)) is None:
            return None
        record = Record(key, found.operator, found.consulted, retraces=found.retraces)
        self.digests.stamp(record.consulted)
        try:
            return record if self._read(record, found.payload) else None
        except LookupError:
            return None

    def _read(self, record: Record, text: str) -> bool:
        """Fill a record in from its payload, if all that it refers to is at hand."""
        payload = json.loads(text)
        callees = []
        for key, uses in payload["below"]:
            child = self._find(key)
            if child is None or child.problem:
                return False
            record.below[child] += uses
            callees.append(_body(child))
        record.expansion = read_expansion(payload, callees, self._encoding)
        record.failed, record.payload = payload["outcome"] == "failed", text
        record.error, record.is_counted = read_error(payload), False
        self._owners[id(record.expansion)] = record
        if not record.is_new and (body := _body(record)) and body.decision:
            body.decision.retraces = 0
        return True

    def _count(self, record: Record) -> None:
        if record.is_counted:
            return
        record.is_counted = True
        self.counts.retraces += record.retraces
        for child, uses in record.below.items():
            self._count(child)
            for _ in range(uses):
                assert child.expansion is not None
                super().use(child.expansion)
        if record.is_new:
            self._unsaved.append(record)

    def _unsound(self, record: Record) -> str | None:
        digests = self.digests
        changed = digests.of_kind(self._kinds[record]).problem if record in self._kinds else None
        return digests.scope().problem or digests.stamp(record.consulted).problem or changed

    def _entry(self, record: Record) -> Entry:
        stamp, body = self.digests.stamp, _body(record)
        return Entry(
            Address(self._scope.digest, str(record.key), stamp(record.consulted).digest),
            record.operator,
            body.decision.rule if body and body.decision else "",
            "\n".join(sorted(record.consulted)),
            tuple(stamp(child.consulted).digest for child in record.below),
            record.payload,
        )


class _DependencyRouter(Router):
    def consulted(self, kind: OperatorKind, rep: Any, free: int | None) -> frozenset[str]:
        """The operators whose rules had a part in ranking those of this one."""
        names = {private.to_name(kind.name)}
        if rep is None:
            return frozenset(map(base_name, names))
        root = self._nodes[rep, free]
        pending, seen = [root], {root}
        while pending:
            node = pending.pop()
            name = private.to_name(node.rep)
            if node is root or self._weight(name) is None:
                names.add(name)
                fresh = {child for route in node.routes or () for child, _ in route.children} - seen
                seen |= fresh
                pending += fresh
        return frozenset(map(base_name, names))


def _body(record: Record) -> Body | None:
    return record.expansion.body if record.expansion else None


def options_in_words(options: Options) -> str:
    """The gate set as on the command line, and after a semicolon any other option that is set."""
    weights = options.gate_set or {}
    gates = ",".join(name if w == 1 else f"{name}={w:g}" for name, w in weights.items())
    flags = {
        "optimize": options.optimize,
        "not strict": not options.strict,
        "stopping condition": options.stopping_condition,
    }
    return "; ".join([gates, *(flag for flag, is_set in flags.items() if is_set)])
