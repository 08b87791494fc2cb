"""Changing the control values of a kind, without building its operator."""

from collections.abc import Sequence
from typing import Any

from peval.operators import _pennylane as private
from peval.operators.kinds import OperatorKind, kind_of

_KEY = "atom", str, "control_values"


def with_control_values(kind: OperatorKind, values: Sequence[bool]) -> OperatorKind | None:
    """The kind with other control values, or `None` unless one outer control holds them all."""
    if kind.skeleton[0] != "object" or kind.skeleton[1] not in private.GENERIC_CONTROLS:
        return None
    tag, cls, attributes = kind.skeleton
    parts: dict[str, Any] = dict(attributes)
    mapping, container, pairs = parts.get("_hyperparameters", (None, None, ()))
    old = next((part for key, part in pairs if key == _KEY), None)
    if old is None or old[0] != "sequence" or len(old[2]) != len(values):
        return None
    new = *old[:2], tuple([("atom", bool, value) for value in values])
    pairs = tuple([(key, new if part is old else part) for key, part in pairs])
    parts["_hyperparameters"] = mapping, container, pairs
    return kind_of((tag, cls, tuple(parts.items())), kind.signature, kind.wire_count)
