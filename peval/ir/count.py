"""Counting what a body runs."""

from collections import Counter

from peval.ir.nodes import Allocate, Body, Gate, Measure
from peval.ir.opid import OpId
from peval.ir.walk import nested


def body_resources(body: Body) -> tuple[dict[OpId | str, int], int]:
    code = list(nested(body.code))
    found = Counter(
        i.kind.id if isinstance(i, Gate) else "MidCircuitMeasure"
        for i in code
        if isinstance(i, Gate | Measure)
    )
    return dict(found), sum(len(i.outputs) for i in code if isinstance(i, Allocate))
