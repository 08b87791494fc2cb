"""The operators that a rule declares, without the time that PennyLane's own count may take."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from typing import Any

import pennylane as qml
from pennylane.decomposition import adjoint_resource_rep, controlled_resource_rep, resource_rep

from peval.operators import _pennylane as private

_SELECT_RULES = (
    "_select_decomp_multi_control",
    "_select_decomp_multi_control_work_wire",
    "_select_decomp_unary",
)
_FEWEST_ENTRIES = 5


def declared_counts(rule: Any, arguments: Mapping[str, Any]) -> dict[Any, int]:
    """How often the rule says that it applies each operator."""
    if private.is_pennylanes(private.innermost_rule(rule)):
        if rule.name == "_trotter_product_decomposition":
            return _of_trotter_product(rule, arguments)
        if rule.name in _SELECT_RULES and _is_table(arguments):
            return _of_table(rule.name, **arguments)
        inner = rule.name.removeprefix("adjoint(").removesuffix(")")
        if inner in _SELECT_RULES and _is_table(base := arguments.get("base_params", {})):
            counts = _of_table(inner, **base).items()
            return {adjoint_resource_rep(rep.op_type, rep.params): n for rep, n in counts}
    return dict(rule.compute_resources(**arguments).gate_counts)


def _of_trotter_product(rule: Any, arguments: Mapping[str, Any]) -> dict[Any, int]:
    """PennyLane compares every two terms, and only those on the same wires can be equal."""
    by_wires = defaultdict(list)
    for term in arguments["ops"]:
        by_wires[frozenset(term.wires)].append(term)
    counts: dict[Any, int] = {}
    for terms in by_wires.values():
        counts.update(rule.compute_resources(**{**arguments, "ops": tuple(terms)}).gate_counts)
    return counts


def _is_table(select: Mapping[str, Any]) -> bool:
    """Whether a `Select` has many entries that are all alike, each with a whole address."""
    entries = select.get("op_reps", ())
    is_long = len(entries) >= _FEWEST_ENTRIES and not select["partial"]
    return is_long and entries.count(entries[0]) == len(entries)


def _of_table(
    name: str, op_reps: tuple[Any, ...], num_control_wires: int, num_work_wires: int, **_: Any
) -> dict[Any, int]:
    """What a rule of `Select` declares, worked out once for all addresses with as many zeros."""
    entry, entries, bits = op_reps[0], len(op_reps), num_control_wires
    flip = resource_rep(qml.X)
    counts: Counter[Any] = Counter()

    def add(rep: Any, controls: int, zeros: int, work_wires: int, times: int) -> None:
        counts[controlled_resource_rep(rep.op_type, rep.params, controls, zeros, work_wires)] += (
            times
        )

    if name == "_select_decomp_unary":
        over_a_quarter, over_a_half = int(4 * entries > 2**bits), int(2 * entries > 2**bits)
        ands = bits + entries - 2 - (entries - 1).bit_count() - over_a_half
        counts[resource_rep(qml.TemporaryAND)] = counts[adjoint_resource_rep(qml.TemporaryAND)] = (
            ands
        )
        add(flip, 1, 0, 0, entries - 1 + over_a_half - over_a_quarter)
        add(flip, 1, 1, 0, over_a_quarter)
        add(entry, 1, 0, num_work_wires - (bits - 1), entries)
        return dict(+counts)
    for ones, times in Counter(map(int.bit_count, range(entries))).items():
        if name == "_select_decomp_multi_control":
            add(entry, bits, bits - ones, num_work_wires, times)
        else:
            add(entry, 1, 0, num_work_wires - 1, times)
            add(flip, bits, bits - ones, num_work_wires - 1, 2 * times)
    return dict(counts)
