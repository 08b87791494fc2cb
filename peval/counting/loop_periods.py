"""Proving that values repeat along a loop, so that one period can stand for all its steps.

Take every P-th step. The index is then an affine function of the step's number, and each
equation is checked to keep its result affine, by what it gives at the two ends. A value repeats if
its slope is zero.
"""

from collections.abc import Callable, Sequence
from math import prod
from typing import TypeAlias

import numpy as np

from peval.core.intervals import size
from peval.core.provenance import definitions, history
from peval.core.values import Array, Compute, Known, Unknown, Value

Evaluate: TypeAlias = Callable[[Sequence[Value], Array], list[Array]]
"""Gives some values at each of some indices."""

_LONGEST_PERIOD = 2**16
_SHORT = 4096
_MOST_LISTED = 2**22
_MOST_PIECES = 256

_LINEAR = frozenset({"add", "sub", "neg", "copy", "convert_element_type"})
_COMPARING = frozenset({"lt", "le", "gt", "ge", "eq", "ne", "min", "max", "sign", "abs"})


def samples(
    values: Sequence[Unknown], index: Unknown, steps: range, evaluate: Evaluate
) -> tuple[Array, Array] | None:
    """Loop indices that cover all the values, and how many steps each one represents."""
    points, times, pending = [], [], [steps]
    for _ in range(_MOST_PIECES):
        piece = pending.pop()
        length = size(piece)
        period = length if length <= _SHORT else period_of(values, index, piece, evaluate)
        if period is not None:
            points.append(_array(piece[:period]))
            times.append((length - 1 - np.arange(period)) // period + 1)
        elif size(steps) <= _MOST_LISTED:
            return _array(steps), np.ones(size(steps), np.int64)
        else:
            pending += [piece[length // 2 :], piece[: length // 2]]  # A comparison may flip inside.
        if not pending:
            return np.concatenate(points), np.concatenate(times)
    return None


def period_of(
    values: Sequence[Unknown], index: Unknown, steps: range, evaluate: Evaluate
) -> int | None:
    """A number of steps after which the values repeat, all along the range."""
    moving = {index}
    for variable in history(values, lambda v: isinstance(v.producer, Compute)):
        producer = variable.producer
        if isinstance(producer, Compute) and not moving.isdisjoint(producer.inputs):
            moving.add(variable)
    behind = history(values, lambda v: v in moving and v is not index)
    variables = [v for v in behind if v in moving]
    computes = definitions(variables)
    period = prod({_modulus(compute) for compute in computes})
    if period > min(_LONGEST_PERIOD, size(steps) // 2):
        return None

    places = np.arange(period)
    laps = (size(steps) - 1 - places) // period
    numbers = np.concatenate([places, places + period, places + laps * period])
    operands = list(dict.fromkeys([*variables, *(v for c in computes for v in c.inputs)]))
    columns = evaluate(operands, steps.start + numbers * steps.step)
    seen = {v: np.split(column, 3) for v, column in zip(operands, columns, strict=True)}
    rising = {v for v, (first, second, _) in seen.items() if first.tobytes() != second.tobytes()}
    if not rising.isdisjoint(values) or any(v.aval.shape for v in rising):
        return None
    for value in rising:
        first, second, last = (part.astype(object) for part in seen[value])
        if value.aval.dtype.kind not in "iu" or (last - first != (second - first) * laps).any():
            return None  # It overflows.
    changing = [compute for compute in computes if not rising.isdisjoint(compute.inputs)]
    return period if all(_keeps_affine(compute, seen, rising) for compute in changing) else None


def _array(steps: range) -> Array:
    return np.arange(steps.start, steps.stop, steps.step, dtype=np.int64)


def _modulus(compute: Compute) -> int:
    """By how much the first operand must rise for the result to rise evenly. 1 for most."""
    name, operand = compute.primitive.name, compute.inputs[-1]
    if not isinstance(operand, Known) or operand.value.ndim or operand.value.dtype.kind not in "iu":
        return 1
    number = int(operand.value)
    if name in ("div", "rem"):
        return abs(number) or 1
    if name == "and" and number >= 0:
        return 1 << number.bit_length()
    return 1 << number if name == "shift_right_arithmetic" and 0 <= number < 64 else 1


def _keeps_affine(compute: Compute, seen: dict[Value, list[Array]], rising: set[Value]) -> bool:
    name, inputs = compute.primitive.name, compute.inputs
    if compute.outputs[0].aval.shape:
        return False
    if name in _LINEAR:
        return bool(compute.outputs[0].aval.dtype.kind in "iu")
    if name == "mul":
        return not rising.issuperset(inputs)
    if name == "select_n":
        return inputs[0] not in rising
    first, second, last = (part.astype(object) for part in seen[inputs[0]])
    if name in _COMPARING:
        other_first, _, other_last = seen[inputs[1]] if len(inputs) > 1 else (0, 0, 0)
        return bool((np.sign(first - other_first) == np.sign(last - other_last)).all())
    modulus = _modulus(compute)
    is_even = modulus > 1 and not ((second - first) % modulus).any()
    return is_even and bool((first * last >= 0).all())  # Division rounds towards zero.
