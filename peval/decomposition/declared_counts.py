"""The operators that a rule declares, without the quadratic time that PennyLane's may take."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from peval.operators import _pennylane as private


def declared_counts(rule: Any, arguments: Mapping[str, Any]) -> dict[Any, int]:
    """How often the rule says that it applies each operator."""
    parts = [arguments]
    if rule.name == "_trotter_product_decomposition" and private.is_pennylanes(rule):
        # It compares every two terms, and only those on the same wires can be equal.
        by_wires = defaultdict(list)
        for term in arguments["ops"]:
            by_wires[frozenset(term.wires)].append(term)
        parts = [{**arguments, "ops": tuple(terms)} for terms in by_wires.values()]
    counts: dict[Any, int] = {}
    for part in parts:
        counts.update(rule.compute_resources(**part).gate_counts)
    return counts
