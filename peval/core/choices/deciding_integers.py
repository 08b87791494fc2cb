"""Finds, by a minimum cut, the few small integers that some unknown values are a function of."""

from collections import defaultdict, deque
from collections.abc import Hashable, Mapping, Sequence
from math import log2

import numpy as np

from peval.core.intervals import size
from peval.core.limits import Limits
from peval.core.primitives import FIRST_ORDER, nested
from peval.core.values import Compute, Unknown

_PRECISION = 2**24
"""Units of capacity for each bit of a variable's range."""
_UNCUTTABLE = 2**20 * _PRECISION


def is_evaluable(variable: Unknown, limits: Limits) -> bool:
    """Whether a variable's producer can safely run on operands that never occur at run time."""
    producer = variable.producer
    if not isinstance(producer, Compute) or not producer.pure:
        return False
    types = [v.aval for v in (*producer.inputs, *producer.outputs) if isinstance(v, Unknown)]
    if not all(isinstance(getattr(aval, "dtype", None), np.dtype) for aval in types):
        return False
    return producer.primitive in FIRST_ORDER or steps_of(producer) <= limits.unroll


def steps_of(compute: Compute) -> float:
    """An upper bound on the loop steps inside an equation, which is infinite for a `while`."""
    steps = 1.0
    for primitive, params in nested(compute.primitive, compute.params):
        if primitive.name == "while":
            return float("inf")
        if primitive.name == "scan":
            steps *= max(params["length"], 1)
    return steps


def smallest_cut(
    values: Sequence[Unknown],
    variables: Sequence[Unknown],
    inner: set[Unknown],
    ranges: Mapping[Unknown, range],
    most: int,
) -> list[Unknown] | None:
    """Variables that decide the values, with the least product of ranges, if it is about `most`.

    `variables` is the history of the values, and `inner` those in it that can be computed from
    their inputs. This is a minimum cut in which a variable weighs the logarithm of its range. Of
    equal cuts it gives the one with fewest variables, and then the nearest to the values.
    """
    # Flow runs from the values back to the roots, into each variable and then out of it.
    capacity: dict[Hashable, dict[Hashable, int]] = defaultdict(lambda: defaultdict(int))
    for value in values:
        capacity["values"]["in", value] = _UNCUTTABLE
    for variable in variables:
        steps = ranges.get(variable)
        weight = round(log2(size(steps)) * _PRECISION) + 2 if steps else _UNCUTTABLE
        capacity["in", variable]["out", variable] = weight
        if variable not in inner:
            capacity["out", variable]["roots"] = _UNCUTTABLE
            continue
        for source in variable.producer.inputs:
            if isinstance(source, Unknown):
                capacity["out", variable]["in", source] = _UNCUTTABLE

    flow = 0
    while "roots" in (parents := _search(capacity)):
        path = []
        node: Hashable = "roots"
        while node != "values":
            path.append((parents[node], node))
            node = parents[node]
        extra = min(capacity[start][end] for start, end in path)
        flow += extra
        if flow > (log2(most) + 1) * _PRECISION:
            return None
        for start, end in path:
            capacity[start][end] -= extra
            capacity[end][start] += extra
    return [v for v in variables if ("in", v) in parents and ("out", v) not in parents]


def _search(capacity: Mapping[Hashable, Mapping[Hashable, int]]) -> dict[Hashable, Hashable]:
    """The nodes that more flow can reach, each with the one before it on a shortest path."""
    parents: dict[Hashable, Hashable] = {"values": None}
    pending: deque[Hashable] = deque(parents)
    while pending and "roots" not in parents:
        start = pending.popleft()
        for end, room in capacity[start].items():
            if room and end not in parents:
                parents[end] = start
                pending.append(end)
    return parents
