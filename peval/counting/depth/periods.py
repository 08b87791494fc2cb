"""Splitting a loop into parts along which some values provably repeat.

`loop_periods` proves that for values that the index alone decides. Two more proofs are here: by
intervals, for `i // 10**8`, and by congruences, for `(i + j) % n` with `j` of an inner loop.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from math import lcm
from typing import NamedTuple

from peval.core.intervals import all_bounds, bounds, size
from peval.core.provenance import definitions, history
from peval.core.values import Array, Cause, Compute, Known, Source, Unknown, Value
from peval.counting.symbolic import _python_division

_SHORT = 16
_LISTED_AT_ONCE = 4096
_WINDOWS = (8, 512, 2**18)
_LONGEST_PERIOD = 2**16
_MOST_ROUNDS = 4
_RING = frozenset({"add", "sub", "mul", "neg", "copy", "convert_element_type", "square"})


class _Law(NamedTuple):
    """A value is the same modulo m after steps that are a multiple of `period` and `m * scale`."""

    period: int
    scale: int
    """If this is 0, the value itself is the same."""


_FIXED = _Law(1, 0)


def periodic_parts(
    steps: range, period_of: Callable[[range], int | None]
) -> Iterator[tuple[range, int]]:
    """Consecutive parts of the steps, each with a period. A part with none is its own period."""
    listed = 1
    while steps:
        if found := _first_part(steps, period_of):
            (length, period), listed = found, 1
        else:
            length = period = min(listed, size(steps))
            listed *= 4
        yield steps[:length], period
        steps = steps[length:]


def _first_part(steps: range, period_of: Callable[[range], int | None]) -> tuple[int, int] | None:
    """The length and period of a long first part. A comparison that flips may end it."""
    length = size(steps)
    if length > _SHORT and (period := period_of(steps)):
        return length, period
    if length <= _LISTED_AT_ONCE:
        return length, length
    for good in (window for window in _WINDOWS if window < length):
        if period := period_of(steps[:good]):
            while length - good > 1:
                middle = min((good + length) // 2, good * good)
                if found := period_of(steps[:middle]):
                    good, period = middle, found
                else:
                    length = middle
            return good, period
    return None


def structural_period(
    values: Sequence[Unknown], counter: Unknown, steps: range, given: Mapping[Unknown, Array]
) -> int | None:
    """A number of steps after which the values repeat, whatever else they depend on."""
    behind = history(values, lambda v: v is not counter and v not in given)
    behind = [v for v in behind if v is not counter and v not in given]
    spans = _spans(behind, counter, steps, given)
    laws: dict[Value, _Law | None] = {counter: _Law(1, 1)}
    for _ in range(_MOST_ROUNDS):  # The carries of inner loops depend on values that follow them.
        before = dict(laws)
        for variable in behind:
            if variable not in spans or size(spans[variable]) > 1:
                laws[variable] = _law(variable, laws, spans)
        if laws == before:
            whole = _joined([laws.get(value, _FIXED) for value in values])
            if whole and not whole.scale and whole.period <= min(_LONGEST_PERIOD, size(steps)):
                return whole.period
            break
    return None


def _law(
    variable: Unknown, laws: Mapping[Value, _Law | None], spans: Mapping[Value, range]
) -> _Law | None:
    producer = variable.producer
    law = _joined([laws.get(v, _FIXED) for v in producer.inputs if isinstance(v, Unknown)])
    if law and not law.scale:
        return law
    if not isinstance(producer, Compute):
        return None
    if producer.primitive.name in _RING:
        return law if variable in spans and variable.aval.dtype.kind in "iu" else None
    division = _python_division(producer) or producer
    law = _joined([laws.get(v, _FIXED) for v in division.inputs if isinstance(v, Unknown)])
    if law is None or not (divisor := _divisor(division, spans, division is not producer)):
        return None
    if division.primitive.name == "rem":
        return _Law(lcm(law.period, max(law.scale, 1) * divisor), 0)
    return _Law(law.period, law.scale * divisor)


def _joined(laws: Sequence[_Law | None]) -> _Law | None:
    known = [law for law in laws if law]
    if len(known) < len(laws):
        return None
    scales = [law.scale for law in known if law.scale]
    return _Law(lcm(*(law.period for law in known)), lcm(*scales) if scales else 0)


def _divisor(division: Compute, spans: Mapping[Value, range], floors: bool) -> int | None:
    """The size of the constant that an integer is divided by, if it is always rounded one way."""
    if division.primitive.name not in ("div", "rem"):
        return None
    number, divisor = (spans.get(value) for value in division.inputs)
    if number is None or divisor is None or size(divisor) > 1:
        return None
    return abs(divisor[0]) if floors or number[0] >= 0 else None


def _spans(
    behind: Sequence[Unknown], counter: Unknown, steps: range, given: Mapping[Unknown, Array]
) -> dict[Value, range]:
    """The bounds of the integers along these steps. One that may overflow has none."""
    domain = steps if steps.step > 0 else steps[::-1]
    copies: dict[Value, Value] = {v: Known(array) for v, array in given.items()}
    copies[counter] = Unknown(counter.aval, Cause(Source.LOOP_INDEX, domain=domain))
    for compute in definitions(behind):
        copies.update((value, value) for value in compute.inputs if value not in copies)
        copy = replace(compute, inputs=tuple(copies[value] for value in compute.inputs))
        copy.outputs = tuple(Unknown(v.aval, copy) for v in compute.outputs)
        copies.update(zip(compute.outputs, copy.outputs, strict=True))
    found = all_bounds([copy for copy in copies.values() if isinstance(copy, Unknown)])
    spans = {v: found.get(c) if isinstance(c, Unknown) else bounds(c) for v, c in copies.items()}
    return {value: span for value, span in spans.items() if span is not None}
