"""What runs in a worker of the user's executor."""

import os
import warnings
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any

import cloudpickle

from peval.core.errors import PevalError
from peval.frontend import _pennylane as private
from peval.frontend.library import Request
from peval.frontend.options import Options
from peval.frontend.parallel import Delivery, offer_of, waiting
from peval.frontend.plain import form_of
from peval.frontend.repairs import session
from peval.frontend.stages import new_context
from peval.frontend.stored import Record, RecordingLibrary
from peval.frontend.trust import versions


def work(token: str, wanted_versions: str, job: bytes, task: bytes) -> Delivery:
    """Specialise a task's requests. The pickles come from the process that waits for them."""
    if (token, os.getpid()) in waiting:  # That process holds the session until this returns.
        return Delivery(shortfall="its workers are threads, and only one thread can trace at once")
    if versions() != wanted_versions:
        return Delivery(shortfall=f"a worker has {versions()}, and not {wanted_versions}")
    with session():
        try:
            library, registry = _prepared(token, job)
            requests = [Request(form_of(*kind), *rest) for kind, *rest in cloudpickle.loads(task)]
        except Exception as error:
            return Delivery(shortfall=f"a worker cannot load the rules: {error!r}")
        with private.registry_replaced(registry), warnings.catch_warnings(record=True) as caught:
            delivery = _deliver(library, requests)
        delivery.warned = [str(warning.message) for warning in caught]
        return delivery


@lru_cache(maxsize=1)
def _prepared(token: str, job: bytes) -> tuple[RecordingLibrary, dict[str, list[Any]]]:
    """The library for a job. Its tasks share the ranking of rules, and the rules below."""
    keywords, sent = cloudpickle.loads(job)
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
    context = new_context(options.limits)
    with private.registry_replaced(registry):
        library = context.libraries[options] = RecordingLibrary(options, context, None)
    return library, registry


def _deliver(library: RecordingLibrary, requests: Sequence[Request]) -> Delivery:
    delivery = Delivery(scope=library.stamps.scope().digest)
    pending: list[Record] = []
    for request in requests:
        with suppress(PevalError):  # The caller runs the rule again, and gets its traceback.
            delivery.reads_labels |= library.expand(request) is None
        pending.append(library.records[request.key()])
    while pending:
        record = pending.pop()
        if record.problem is not None:
            delivery.shortfall = record.problem
        elif record.key is not None and record.key not in delivery.offers:
            delivery.offers[record.key] = offer_of(record)
            delivery.stamps[record.consulted] = library.stamps.stamp(record.consulted).digest
            pending += record.below
    return delivery
