"""What runs in a worker of the user's executor."""

import multiprocessing
import os
import warnings
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache, lru_cache
from typing import Any

import cloudpickle

from peval.cache.context import ReusingContext
from peval.cache.json_values import kind_of
from peval.cache.recording import Offer, Record, RecordingExpander
from peval.cache.relay import Relayed
from peval.core._jax import backends_are_initialized
from peval.core.errors import PevalError
from peval.decomposition.expander import Request
from peval.introspection.trust import versions
from peval.operators import _pennylane as private
from peval.operators.options import Options
from peval.session import session

_FORKED = (
    "its workers were forked after JAX had started, which makes JAX hang: give the pool "
    'mp_context=multiprocessing.get_context("spawn")'
)


waiting: set[tuple[str, int]] = set()
"""The jobs that this process waits for, with its ID, which a forked child does not share."""


@dataclass
class Delivery:
    """What a worker gives back for one task."""

    offers: dict[str, Offer] = field(default_factory=dict)
    stamps: dict[frozenset[str], str] = field(default_factory=dict)
    """The fingerprints of the rules as the worker had them."""
    scope: str = ""
    warned: list[Relayed] = field(default_factory=list)
    shortfall: str | None = None
    """Why some results are missing."""
    reads_labels: bool = False
    is_late: bool = False
    """Whether this stands for the tasks that the caller gave up on."""


def offer_of(record: Record) -> Offer:
    return Offer(record.operator, record.consulted, record.retraces, record.payload)


def work(token: str, wanted_versions: str, job: bytes, task: bytes) -> Delivery:
    """Specialise a task's requests. The pickles come from the process that waits for them."""
    if (token, os.getpid()) in waiting:  # That process holds the session until this returns.
        return Delivery(shortfall="its workers are threads, and only one thread can trace at once")
    if _has_forked_jax(os.getpid()):
        return Delivery(shortfall=_FORKED)
    if versions() != wanted_versions:
        return Delivery(shortfall=f"a worker has {versions()}, and not {wanted_versions}")
    with session():
        try:
            expander, registry = _prepared(token, job)
            requests = [Request(kind_of(*kind), *rest) for kind, *rest in cloudpickle.loads(task)]
        except Exception as error:
            return Delivery(shortfall=f"a worker cannot load the rules: {error!r}")
        with private.registry_replaced(registry), warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            delivery = _deliver(expander, requests)
        delivery.warned = list(dict.fromkeys(map(Relayed.of, caught)))
        return delivery


@cache
def _has_forked_jax(process_id: int) -> bool:
    """Whether JAX was running when this worker was forked. It would wait for its lost threads."""
    is_forked = type(multiprocessing.current_process()).__name__ == "ForkProcess"
    return is_forked and backends_are_initialized()


@lru_cache(maxsize=1)
def _prepared(token: str, job: bytes) -> tuple[RecordingExpander, dict[str, list[Any]]]:
    """The library for a job. Its tasks share the ranking of rules, and the rules below."""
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
    context = ReusingContext(options.limits, run_directive)
    with private.registry_replaced(registry):
        expander = context.expanders[options] = RecordingExpander(options, context, None)
    return expander, registry


def _deliver(expander: RecordingExpander, requests: Sequence[Request]) -> Delivery:
    delivery = Delivery(scope=expander.stamps.scope().digest)
    pending: list[Record] = []
    for request in requests:
        with suppress(PevalError):  # The caller runs the rule again, and gets its traceback.
            delivery.reads_labels |= expander.expand(request) is None
        pending.append(expander.records[request.key()])
    while pending:
        record = pending.pop()
        if record.problem is not None:
            delivery.shortfall = record.problem
        elif record.key is not None and record.key not in delivery.offers:
            delivery.offers[record.key] = offer_of(record)
            delivery.stamps[record.consulted] = expander.stamps.stamp(record.consulted).digest
            pending += record.below
    return delivery
