"""Describes how much is known of a value, in a few words for a listing."""

from peval.core.choices.one_of import one_of
from peval.core.limits import Limits
from peval.core.provenance import causes
from peval.core.values import Array, Cause, Known, Partial, Source, Value

_MOST_ELEMENTS = 6
_MOST_CAUSES = 3


def describe(value: Value, limits: Limits) -> str:
    """Such as `known 0.5`, `partial (2 of 3 known)`, `one of 4` or `unknown (argument x)`."""
    if isinstance(value, Known):
        return f"known {_constant(value.value)}"
    if isinstance(value, Partial):
        return f"partial ({value.mask.sum()} of {value.mask.size} known)"
    choice = one_of([value], limits)
    if choice is not None and choice.count <= limits.variants:
        return f"one of {choice.count}"
    roots = [root.producer for root in causes([value]) if isinstance(root.producer, Cause)]
    shown = [root for root in roots if root.source is not Source.DIRECTIVE_RESULT]
    reasons = list(dict.fromkeys(f"{root.source} {root.name}".strip() for root in shown))
    if len(reasons) > _MOST_CAUSES:
        reasons[_MOST_CAUSES:] = [f"{len(reasons) - _MOST_CAUSES} more"]
    return f"unknown ({', '.join(reasons)})" if reasons else "unknown"


def _constant(array: Array) -> str:
    if array.size <= _MOST_ELEMENTS:
        return str(array.tolist())
    return f"{array.dtype}[{','.join(map(str, array.shape))}]"
