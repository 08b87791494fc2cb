"""A `Select` whose entries differ only in their data, kept as one entry and a table of rows."""

from typing import Any

from pennylane.ops.functions import bind_new_parameters

from peval.operators import _pennylane as private


def with_rows(op: Any, table: Any) -> Any:
    """Give a new `Select`, or its adjoint, a copy of its first entry for each run of rows."""
    hyperparameters = private.peel_modifiers(op)[0].hyperparameters
    first = hyperparameters["ops"][0]
    blocks = table.reshape(-1, len(first.data), *table.shape[1:])
    if table.any():
        hyperparameters["ops"] = tuple(bind_new_parameters(first, list(rows)) for rows in blocks)
    else:  # As in a kind's example, which is made often.
        hyperparameters["ops"] = (first,) * len(blocks)
    return op
