"""peval's versions of PennyLane's circuit optimisations, with the same names and keywords.

Each rewrites a stretch of operators into an equal one, global phase included, whatever is around
it. PennyLane's lose phases and digits, cannot mix known with run-time angles, and move or cancel
some gates that they should not.
"""

import inspect
from collections.abc import Callable, Sequence
from functools import wraps
from operator import itemgetter
from typing import Any

import pennylane as qml

from peval.capture.transforms import STOCK_OPTIMISATIONS, optimisation_name
from peval.core.errors import Code, PevalError
from peval.transforms.commuting import commute_controlled
from peval.transforms.fusion import single_qubit_fusion
from peval.transforms.inverses import cancel_inverses
from peval.transforms.merging import combine_global_phases, merge_rotations
from peval.transforms.single_operators import remove_barrier, unitary_to_rot

TapeTransform = Callable[..., Any]


def _on_tapes(rewrite: Callable[..., Sequence[Any]]) -> TapeTransform:
    signature = inspect.signature(rewrite)

    @wraps(rewrite)
    def transform(tape: Any, *args: Any, **kwargs: Any) -> Any:
        try:
            signature.bind(tape, *args, **kwargs)
        except TypeError as error:
            keywords = ", ".join(list(signature.parameters)[1:]) or "none"
            message = f"The transform {rewrite.__name__} has a wrong argument: {error}."
            raise PevalError(Code.BAD_OPTION, message, f"Its keywords are: {keywords}.") from None
        with qml.QueuingManager.stop_recording():
            operations = rewrite(tape.operations, *args, **kwargs)
        return [tape.copy(operations=operations)], itemgetter(0)

    transform.own_version = transform  # type: ignore[attr-defined]
    return transform


_REWRITES: tuple[Callable[..., Sequence[Any]], ...] = (
    cancel_inverses,
    combine_global_phases,
    commute_controlled,
    merge_rotations,
    remove_barrier,
    single_qubit_fusion,
    unitary_to_rot,
)
_BY_NAME = {rewrite.__name__: _on_tapes(rewrite) for rewrite in _REWRITES}
_BY_FUNCTION = {stock: _BY_NAME[name] for stock, name in STOCK_OPTIMISATIONS.items()}


def own_version(bound: Any) -> TapeTransform | None:
    """peval's version of a transform, or of a Catalyst pass. A user's namesake has none."""
    return _BY_NAME.get(optimisation_name(bound) or "")


def corrected(bound: Any) -> Any:
    """The transform with its arguments, for PennyLane to run on tapes."""
    own = own_version(bound)
    return qml.transforms.core.BoundTransform(own, bound.args, bound.kwargs) if own else bound


def with_own_versions(original: property) -> property:
    """`Transform.tape_transform`, for where PennyLane applies one itself, as in `qml.compile`."""

    def tape_transform(transform: Any) -> Any:
        function = original.__get__(transform)
        return _BY_FUNCTION.get(function, function)

    return property(tape_transform)
