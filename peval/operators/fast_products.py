"""Replacements for what takes PennyLane quadratic time in a product, such as a long Pauli word.

Each takes the original, and gives its answers. It is quicker where each factor has its own wire.
"""

from collections.abc import Sequence
from typing import Any

_LABELS = frozenset({int, str})


def sorted_factors(original: Any) -> Any:
    """`Prod._sort`, which hashing and comparing products call, without the insertion sort."""

    def in_order(cls: type, op_list: Sequence[Any], wire_map: Any = None) -> Any:
        if wire_map is not None or not _have_own_wires(op_list):
            return original.__func__(cls, op_list, wire_map)
        return sorted(op_list, key=lambda op: str(op.wires[0]))

    return classmethod(in_order)


def hermitian_product(original: property) -> property:
    """`Prod.is_verified_hermitian`, without a search for shared wires in each pair of factors."""

    def is_hermitian(op: Any) -> Any:
        if not _have_own_wires(op.operands):
            return original.__get__(op)
        return all(factor.is_verified_hermitian for factor in op.operands)

    return property(is_hermitian)


def _have_own_wires(factors: Sequence[Any]) -> bool:
    """Placeholder wires do not count, as comparing those has to be noted."""
    wires = [factor.wires.labels for factor in factors]
    if not all(len(labels) == 1 and type(labels[0]) in _LABELS for labels in wires):
        return False
    return len(set(wires)) == len(wires)
