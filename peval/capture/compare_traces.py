"""A hashable form of IR, for checking that two traces of one function gave the same code."""

from collections.abc import Hashable, Mapping
from dataclasses import fields, is_dataclass
from functools import partial
from typing import Any

import numpy as np
from jax.extend.core import ClosedJaxpr, Jaxpr, Primitive

from peval.core.values import Known, Unknown
from peval.ir.nodes import Block
from peval.ir.walk import free_variables
from peval.operators.held_objects import Held
from peval.operators.kinds import OperatorKind

_UNCOMPARED = frozenset({"site", "qnode", "equation"})


def canonical_form(*blocks: Block) -> Hashable:
    """Equal for blocks that are the same up to renaming the variables that they define."""
    outer = {variable for block in blocks for variable in free_variables(block)}
    numbers: dict[Unknown, int] = {}

    def visit(item: Any) -> Any:
        if isinstance(item, Unknown):
            return item if item in outer else (item.aval, numbers.setdefault(item, len(numbers)))
        if item is None or isinstance(item, int | float | str | type | Known | Primitive | Held):
            return item
        if isinstance(item, tuple | list):
            return tuple(map(visit, item))
        if isinstance(item, OperatorKind):
            return item if item.skeleton[0] == "plain" else visit(item.skeleton)
        if isinstance(item, Mapping):
            return visit(list(item.items()))
        if isinstance(item, partial):
            return visit(item.args)
        if isinstance(item, ClosedJaxpr):
            return str(item), *(c.tobytes() for c in item.consts if type(c) is np.ndarray)
        if is_dataclass(item):
            names = [field.name for field in fields(item) if field.name not in _UNCOMPARED]
            return type(item), *[visit(getattr(item, name)) for name in names]
        if isinstance(item, Jaxpr | np.dtype | np.generic):
            return str(item)
        return type(item)  # Such as a callback, which is made anew for each trace.

    return visit(blocks)  # type: ignore[no-any-return]
