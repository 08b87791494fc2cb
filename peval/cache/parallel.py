"""Spreading expensive requests over the user's executor.

A dry run over the program defers each request that looks expensive. Workers expand those, and the
real run takes their results in its own order, and makes any that are missing. So workers change
only the speed, never the output.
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

from peval.cache.caching_context import CachingContext
from peval.cache.caching_expander import CachingExpander, Record
from peval.cache.lease import leased
from peval.cache.worker import TaskResult, waiting, work
from peval.core.errors import Code, PevalError, PevalWarning
from peval.core.values import Cause, Known, Source, Unknown
from peval.decomposition.requests import Assumptions, Expansion, Request
from peval.decomposition.retrace import Hidden
from peval.decomposition.specializer import Context
from peval.introspection.versioned_code import is_installed, versions
from peval.ir.classical_code import INDEX
from peval.ir.nodes import Body
from peval.operators import _pennylane as private
from peval.operators.kinds import OperatorKind
from peval.operators.options import Options
from peval.progress.stages import show_count, stage
from peval.store.store import Store

_MOST_TASKS = 128
_MOST_ROUNDS = 4
_DEFAULT_TIMEOUT = 40.0
"""Seconds to wait while no worker finishes a task."""


class _DeferringExpander(CachingExpander):
    """The expander of a dry run. It runs cheap rules, and gives other requests an empty body."""

    def __init__(self, options: Options, context: "_DryRun", store: Store | None) -> None:
        super().__init__(options, context, store)
        self.deferred: dict[str, Request] = {}
        self._tried = context.tried
        self._tables: Counter[OperatorKind] = Counter()

    def save(self) -> None:
        """Hand the complete records to the real run, which stores them."""
        for record in self._unsaved:
            if record.key is not None and record.problem is None:
                self.prefetched.setdefault(record.key, record.as_prefetched())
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
        hidden = [wire for wire in request.view if isinstance(wire, Hidden)]
        wires = tuple(Unknown(INDEX, Cause(Source.WIRE)) for _ in hidden)
        return Expansion(Body(request.kind.name, (), wires, []), Assumptions())

    def _is_expensive(self, request: Request) -> bool:
        """Whether all values are known, and go to a user's rule or include an array."""
        known = [value for value in request.params if isinstance(value, Known)]
        if not known or len(known) < len(request.params) or self.accepts(request.kind):
            return False
        routes = self.ranking(request).routes
        if routes and routes[0].is_users:
            return True
        # The first of a kind is expanded here: it may be the only one, with all the work below it.
        self._tables[request.kind] += any(value.value.ndim for value in known)
        return self._tables[request.kind] > 1


@dataclass
class _DryRun(CachingContext):
    tried: set[tuple[Options, str]] = field(default_factory=set)

    def recording(self, options: Options, store: Store | None) -> CachingExpander:
        return _DeferringExpander(options, self, store)


def prefetch(context: Context, run: Callable[[Context], object]) -> None:
    """Have workers make the bodies that `run(context)` is going to ask for."""
    assert isinstance(context, CachingContext)
    tried: set[tuple[Options, str]] = set()
    shortfalls: list[str] = []
    for _ in range(_MOST_ROUNDS):
        dry_run = _DryRun(context.limits, context.run_directive, tried=tried)
        dry_run.stores, dry_run.prefetched = context.stores, context.prefetched
        show_count(dry_run.counts)
        with suppress(PevalError):  # The real run raises it again, in program order.
            run(dry_run)
        expanders = [e for e in dry_run.expanders.values() if isinstance(e, _DeferringExpander)]
        results: list[TaskResult] = []
        for expander in expanders:
            expander.save()
            tried.update((expander.options, key) for key in expander.deferred)
            if len(expander.deferred) > 1 and not any(r.is_late for r in results):
                results += _distribute(expander, context)
        shortfalls += [result.shortfall for result in results if result.shortfall]
        # Results lead to more requests if a rule wants its labels, or a later directive runs.
        leads_on = len(expanders) > 1 or any(result.reads_labels for result in results)
        if shortfalls or not (results and leads_on):
            break
    if shortfalls:
        message = f"Work for the executor is done in this process, because {shortfalls[0]}."
        warnings.warn(message, PevalWarning, stacklevel=2)


def _distribute(expander: _DeferringExpander, context: Context) -> list[TaskResult]:
    requests = [
        ((kind.skeleton, kind.signature, kind.wire_count), *rest)
        for kind, *rest in expander.deferred.values()
    ]
    size = math.ceil(len(requests) / _MOST_TASKS)
    shares = (requests[i : i + size] for i in range(0, len(requests), size))
    parts = [(*_job(expander), context.run_directive), *shares]
    try:
        job, *tasks = _pickled(parts, expander.digests.modules)
    except Exception as error:
        return [TaskResult(shortfall=f"the rules cannot be sent to a worker: {_describe(error)}")]
    executor, token, futures = expander.options.executor, uuid4().hex, []
    assert executor is not None
    timeout = _timeout()
    waiting.add((token, os.getpid()))
    try:
        with leased() as lease:
            for task in tasks:
                futures.append(executor.submit(work, token, versions(), job, task, lease))
            results = _collected(futures, timeout)
    except Exception as error:
        name = next(iter(expander.deferred.values())).kind.name
        message = f"The executor failed to specialise {name}, with {_describe(error)}"
        fix = "A worker may have died, or may lack peval. Give a working executor, or none."
        raise PevalError(Code.WORKER, message, fix) from error
    finally:
        # A thread that starts later must not wait for the lock, so the token stays if one may.
        if all([future.done() or future.cancel() for future in futures]):  # noqa: C419
            waiting.discard((token, os.getpid()))
    scope = expander.digests.scope().digest
    for result in results:
        stamps = {names: expander.digests.stamp(names).digest for names in result.stamps}
        if result.prefetched and (stamps, scope) != (result.stamps, result.scope):
            result.shortfall = "a worker's copy of the rules, or of what they read, differs"
            continue
        with suppress(Warning):  # A filter makes it an error, which the rule must raise here.
            for warning in result.warned:
                warning.repeat()
            expander.prefetched.update(result.prefetched)
    return results


def _collected(futures: Sequence[Future[TaskResult]], timeout: float) -> list[TaskResult]:
    """The workers' results. It stops waiting when no task finishes for `timeout` seconds."""
    pending = list(futures)
    while pending:
        part = len(futures) - len(pending), len(futures)
        with stage("waiting for workers", part=part), suppress(TimeoutError):
            pending[0].result(timeout)
        left = [future for future in pending if not future.done()]
        if len(left) == len(pending):
            break
        pending = left
    results = [future.result() for future in futures if future not in pending]
    if pending:
        reason = f"no worker has answered for {timeout:g} s (PEVAL_WORKER_TIMEOUT)"
        results.insert(0, TaskResult(shortfall=reason, is_late=True))
    return results


def _timeout() -> float:
    text = os.environ.get("PEVAL_WORKER_TIMEOUT") or _DEFAULT_TIMEOUT
    with suppress(ValueError):
        if float(text) > 0:
            return min(float(text), threading.TIMEOUT_MAX)
    message = f"PEVAL_WORKER_TIMEOUT is {text!r}."
    raise PevalError(Code.BAD_OPTION, message, "Give a positive number of seconds.")


def _job(expander: _DeferringExpander) -> tuple[dict[str, Any], dict[str, list[Any]]]:
    """The options, and the registry with each of PennyLane's own rules as its name."""
    options = {f.name: getattr(expander.options, f.name) for f in fields(Options)}
    registry = {
        name: [rule if expander.router.is_users(rule) else rule.name for rule in rules]
        for name, rules in private.registered_rules().items()
    }
    return {**options, "cache": False, "executor": None}, registry


def _pickled(parts: Sequence[Any], names: set[str]) -> list[bytes]:
    """Pickle with the user's modules by value, so workers see their globals as they are now."""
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


def _describe(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}"
