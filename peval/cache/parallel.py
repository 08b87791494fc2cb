"""Spreading expensive specialisations over the user's executor.

A rehearsal goes through the program first and sets aside each request that looks expensive.
Workers make those, and the real pass then takes their results in its own order. So workers decide
only how soon a result is there, and whatever they do not deliver is made in this process.
"""

import math
import os
import sys
import threading
import warnings
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, field, fields
from typing import Any
from uuid import uuid4

import cloudpickle

from peval.cache.context import ReusingContext
from peval.cache.recording import Record, RecordingExpander
from peval.cache.worker import Delivery, offer_of, waiting, work
from peval.core.errors import Code, PevalError, PevalWarning
from peval.core.values import Known
from peval.decomposition.expander import Assumptions, Expansion, Request
from peval.decomposition.specializer import Context
from peval.introspection.trust import is_installed, versions
from peval.ir.nodes import Body
from peval.operators import _pennylane as private
from peval.operators.kinds import OperatorKind
from peval.operators.options import Options
from peval.store.store import Store

_MOST_TASKS = 128
_MOST_ROUNDS = 4
_PATIENCE = 40.0
"""Seconds to wait while no worker finishes a task."""


class _Scout(RecordingExpander):
    """Runs the cheap rules, and puts an empty body in place of the others."""

    def __init__(self, options: Options, context: "_Rehearsal", store: Store | None) -> None:
        super().__init__(options, context, store)
        self.deferred: dict[str, Request] = {}
        self._tried = context.tried
        self._tables: Counter[OperatorKind] = Counter()

    def save(self) -> None:
        """Nothing here is final. What is complete goes to the real pass, which stores it."""
        for record in self._unsaved:
            if record.key is not None and record.problem is None:
                self.offers.setdefault(record.key, offer_of(record))
        self._unsaved = []
        if self._store is not None:
            self._store.close()

    def _make(self, request: Request, record: Record) -> Expansion:
        key = record.key
        if key is None or self.options.executor is None or not self._is_expensive(request):
            return super()._make(request, record)
        if (self.options, key) not in self._tried:
            self.deferred[key] = request
        record.problem = "it is left to a worker"
        return Expansion(Body(request.kind.name, (), (), []), Assumptions())

    def _is_expensive(self, request: Request) -> bool:
        """Whether it gives known values to a user's rule, or another known array to PennyLane's."""
        known = [value for value in request.params if isinstance(value, Known)]
        if not known or len(known) < len(request.params) or self.accepts(request.kind):
            return False
        routes = self.ranking(request).routes
        if routes and routes[0].is_users:
            return True
        # The first of its kind is opened, because it may be the only one and hold all the work.
        self._tables[request.kind] += any(value.value.ndim for value in known)
        return self._tables[request.kind] > 1


@dataclass
class _Rehearsal(ReusingContext):
    tried: set[tuple[Options, str]] = field(default_factory=set)

    def recording(self, options: Options, store: Store | None) -> RecordingExpander:
        return _Scout(options, self, store)


def prefetch(context: Context, run: Callable[[Context], object]) -> None:
    """Have workers make what `run(context)` is going to ask for."""
    assert isinstance(context, ReusingContext)
    tried: set[tuple[Options, str]] = set()
    shortfalls: list[str] = []
    for _ in range(_MOST_ROUNDS):
        rehearsal = _Rehearsal(
            context.limits,
            context.run_directive,
            stores=context.stores,
            offers=context.offers,
            tried=tried,
        )
        with suppress(PevalError):  # The real pass raises it, in its place.
            run(rehearsal)
        scouts = [scout for scout in rehearsal.expanders.values() if isinstance(scout, _Scout)]
        deliveries: list[Delivery] = []
        for scout in scouts:
            scout.save()
            tried.update((scout.options, key) for key in scout.deferred)
            if len(scout.deferred) > 1 and not any(d.is_late for d in deliveries):
                deliveries += _distribute(scout, context)
        shortfalls += [delivery.shortfall for delivery in deliveries if delivery.shortfall]
        # Results lead to more requests if a rule wants its labels, or a later directive runs.
        leads_on = len(scouts) > 1 or any(delivery.reads_labels for delivery in deliveries)
        if shortfalls or not (deliveries and leads_on):
            break
    if shortfalls:
        message = f"Work for the executor is done in this process, because {shortfalls[0]}."
        warnings.warn(message, PevalWarning, stacklevel=2)


def _distribute(scout: _Scout, context: Context) -> list[Delivery]:
    requests = [
        ((kind.skeleton, kind.signature, kind.wire_count), *rest)
        for kind, *rest in scout.deferred.values()
    ]
    size = math.ceil(len(requests) / _MOST_TASKS)
    shares = (requests[i : i + size] for i in range(0, len(requests), size))
    parts = [(*_job(scout), context.run_directive), *shares]
    try:
        job, *tasks = _pickled(parts, scout.stamps.modules)
    except Exception as error:
        return [Delivery(shortfall=f"the rules cannot be sent to a worker: {_said(error)}")]
    executor, token, futures = scout.options.executor, uuid4().hex, []
    assert executor is not None
    patience = _patience()
    waiting.add((token, os.getpid()))
    try:
        for task in tasks:
            futures.append(executor.submit(work, token, versions(), job, task))
        deliveries = _collected(futures, patience)
    except Exception as error:
        raise PevalError(
            Code.WORKER,
            f"The executor failed to specialise {next(iter(scout.deferred.values())).kind.name}, "
            f"with {_said(error)}",
            fix="A worker may have died, or may lack peval. Give a working executor, or none.",
        ) from error
    finally:
        # A thread that starts later must not wait for the lock, so the token stays if one may.
        if all([future.done() or future.cancel() for future in futures]):  # noqa: C419
            waiting.discard((token, os.getpid()))
    for delivery in deliveries:
        stamps = {names: scout.stamps.stamp(names).digest for names in delivery.stamps}
        if delivery.offers and (stamps, scout.stamps.scope().digest) != (
            delivery.stamps,
            delivery.scope,
        ):
            delivery.shortfall = "a worker's copy of the rules, or of what they read, differs"
            continue
        with suppress(Warning):  # A filter makes it an error, which the rule must raise here.
            for warning in delivery.warned:
                warning.repeat()
            scout.offers.update(delivery.offers)
    return deliveries


def _collected(futures: Sequence[Future[Delivery]], patience: float) -> list[Delivery]:
    """What the workers deliver, for as long as some of them keep finishing tasks."""
    pending = list(futures)
    while pending:
        with suppress(TimeoutError):
            pending[0].result(patience)
        left = [future for future in pending if not future.done()]
        if len(left) == len(pending):
            break
        pending = left
    deliveries = [future.result() for future in futures if future not in pending]
    if pending:
        reason = f"no worker has answered for {patience:g} s (PEVAL_WORKER_TIMEOUT)"
        deliveries.insert(0, Delivery(shortfall=reason, is_late=True))
    return deliveries


def _patience() -> float:
    text = os.environ.get("PEVAL_WORKER_TIMEOUT") or _PATIENCE
    with suppress(ValueError):
        if float(text) > 0:
            return min(float(text), threading.TIMEOUT_MAX)
    message = f"PEVAL_WORKER_TIMEOUT is {text!r}."
    raise PevalError(Code.BAD_OPTION, message, "Give a positive number of seconds.")


def _job(scout: _Scout) -> tuple[dict[str, Any], dict[str, list[Any]]]:
    """The options, and the registry with each of PennyLane's own rules as its name."""
    options = {f.name: getattr(scout.options, f.name) for f in fields(Options)}
    registry = {
        name: [rule if scout.router.is_users(rule) else rule.name for rule in rules]
        for name, rules in private.registered_rules().items()
    }
    return {**options, "cache": False, "executor": None}, registry


def _pickled(parts: Sequence[Any], names: set[str]) -> list[bytes]:
    """The user's own modules go by value, so workers see their globals as they are now."""
    registered = cloudpickle.list_registry_pickle_by_value()
    modules = [
        module
        for name in names - registered
        if (module := sys.modules.get(name)) and module.__name__ == name
        if not is_installed(getattr(module, "__file__", None) or "")
    ]
    for module in modules:
        cloudpickle.register_pickle_by_value(module)
    try:
        return list(map(cloudpickle.dumps, parts))
    except Exception:
        if not modules:
            raise
    finally:
        for module in modules:
            cloudpickle.unregister_pickle_by_value(module)
    return list(map(cloudpickle.dumps, parts))


def _said(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}"
