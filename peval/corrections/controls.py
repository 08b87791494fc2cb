"""A correction to `MultiControlledX` on two borrowed work wires."""

from collections.abc import Callable, Sequence
from typing import Any

_MOST_UNGUARDED = 4


def with_toggle_detection(original: Callable[..., Any]) -> Callable[..., Any]:
    """The inner gate of Khattar and Gidney's construction, arXiv:2407.17966.

    PennyLane leaves out its second pass, as the stray flip that it undoes would cancel between the
    outer gate's two passes. From 20 controls on it does not: the inner gate then has five, and the
    flip depends on the first work wire, which differs between the passes.
    """

    def one_worker(wires: Sequence[Any], *args: Any, **kwargs: Any) -> Any:
        if len(wires) - 1 > _MOST_UNGUARDED:
            kwargs.pop("_skip_toggle_detection", None)
        return original(wires, *args, **kwargs)

    return one_worker
