"""The worker's side of `parallel`: pickled options and requests in, JSON payloads out."""

import multiprocessing
import os
import warnings
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache, lru_cache
from typing import Any

import cloudpickle

from peval.cache.caching_context import CachingContext
from peval.cache.caching_expander import CachingExpander, Prefetched, Record
from peval.cache.lease import Abandoned, Lease
from peval.cache.worker_warnings import RelayedWarning
from peval.core._jax import backends_are_initialized
from peval.core.errors import PevalError
from peval.decomposition.requests import Request
from peval.introspection.versioned_code import versions
from peval.operators import _pennylane as private
from peval.operators.kinds import kind_of
from peval.operators.options import Options
from peval.progress import display
from peval.progress.screen import clear_of_parents_line
from peval.session import session

_THREADS = "its workers are threads, and only one thread can trace at once"
_FORKED = (
    "its workers were forked after JAX had started, which makes JAX hang: give the pool "
    'mp_context=multiprocessing.get_context("spawn")'
)

waiting: set[tuple[str, int]] = set()
"""(Job token, process ID) of each awaited job. A worker that finds its own is a thread."""


@dataclass
class TaskResult:
    """What a worker gives back for one task."""

    prefetched: dict[str, Prefetched] = field(default_factory=dict)
    """By cache key."""
    stamps: dict[frozenset[str], str] = field(default_factory=dict)
    """The digests of the worker's copy of the rules, which the caller compares with its own."""
    scope: str = ""
    warned: list[RelayedWarning] = field(default_factory=list)
    shortfall: str | None = None
    """Why some results are missing."""
    reads_labels: bool = False
    is_late: bool = False
    """Whether this stands for the tasks that the caller gave up on."""


def work(token: str, wanted_versions: str, job: bytes, task: bytes, lease: Lease) -> TaskResult:
    """Expand one task's requests. `job` and `task` are pickles from the process that waits."""
    if (token, os.getpid()) in waiting:  # That process holds the session until this returns.
        return TaskResult(shortfall=_THREADS)
    if _has_forked_jax(os.getpid()):
        return TaskResult(shortfall=_FORKED)
    if versions() != wanted_versions:
        return TaskResult(shortfall=f"a worker has {versions()}, and not {wanted_versions}")
    display.switch_off()
    try:
        lease.check()
        return _run(token, job, task, lease)
    except Abandoned:
        return TaskResult(shortfall="the caller stopped waiting")


def _run(token: str, job: bytes, task: bytes, lease: Lease) -> TaskResult:
    with session(), clear_of_parents_line():
        try:
            expander, registry = _prepared(token, job)
            requests = [Request(kind_of(*kind), *rest) for kind, *rest in cloudpickle.loads(task)]
        except Exception as error:
            return TaskResult(shortfall=f"a worker cannot load the rules: {error!r}")
        with private.registry_replaced(registry), warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            with lease.enforced():
                result = _expand_all(expander, requests, lease)
        result.warned = list(dict.fromkeys(map(RelayedWarning.of, caught)))
        return result


@cache
def _has_forked_jax(process_id: int) -> bool:
    """Whether this worker was forked after JAX started, in which case JAX would hang."""
    is_forked = type(multiprocessing.current_process()).__name__ == "ForkProcess"
    return is_forked and backends_are_initialized()


@lru_cache(maxsize=1)
def _prepared(token: str, job: bytes) -> tuple[CachingExpander, dict[str, list[Any]]]:
    """The expander and rule registry for a job, which all its tasks in this worker share."""
    keywords, sent, run_directive = cloudpickle.loads(job)
    own = {
        (name, rule.name): rule
        for name, rules in private.registered_rules().items()
        for rule in rules
    }
    # A rule that is missing here changes the fingerprints if it matters.
    registry = {
        name: [r for rule in rules if (r := own.get((name, rule)) if type(rule) is str else rule)]
        for name, rules in sent.items()
    }
    options = Options(**keywords)
    context = CachingContext(options.limits, run_directive)
    with private.registry_replaced(registry):
        expander = context.expanders[options] = CachingExpander(options, context, None)
    return expander, registry


def _expand_all(expander: CachingExpander, requests: Sequence[Request], lease: Lease) -> TaskResult:
    result = TaskResult(scope=expander.digests.scope().digest)
    pending: list[Record] = []
    for request in requests:
        lease.check()
        with suppress(PevalError):  # The caller runs the rule again, and gets its traceback.
            result.reads_labels |= expander.expand(request) is None
        pending.append(expander.records[request.key()])
    while pending:
        record = pending.pop()
        if record.problem is not None:
            result.shortfall = record.problem
        elif record.key is not None and record.key not in result.prefetched:
            result.prefetched[record.key] = record.as_prefetched()
            result.stamps[record.consulted] = expander.digests.stamp(record.consulted).digest
            pending += record.below
    return result
