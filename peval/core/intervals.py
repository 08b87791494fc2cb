"""Sound bounds on integers, worked out from their history.

Plain intervals forget how values are related, and `x % 8` is a choice between `r` and `r + 8` that
depends on the sign of `r`. So a scalar that is a function of one variable with few values also
carries a table of that function, which makes its bounds exact.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from jax import lax

from peval.core.folding import fold_with_numpy
from peval.core.primitives import ELEMENTWISE, FIRST_ORDER, MOVES, only_moves
from peval.core.provenance import history
from peval.core.values import Array, Cause, Compute, Known, Unknown, Value

Span: TypeAlias = tuple[int, int]
"""The least and the greatest value, over all elements."""

_MOST_TABULATED = 1024


def size(steps: range) -> int:
    """The length of a range, for which `len` may overflow."""
    return (steps[-1] - steps[0]) // steps.step + 1 if steps else 0


def bounds(value: Value, facts: "Facts | None" = None) -> range | None:
    """An ascending range that holds every value of a scalar integer or bool.

    Gives `None` if nothing better than an integer's type is known, as after a possible overflow.
    Calls that share `facts` analyse the history that their values share only once.
    """
    if isinstance(value, Known):
        integral = not value.value.ndim and value.value.dtype.kind in "biu"
        return range(int(value.value), int(value.value) + 1) if integral else None
    return all_bounds([value], facts).get(value)


def all_bounds(values: Sequence[Unknown], facts: "Facts | None" = None) -> dict[Unknown, range]:
    """The `bounds` of each scalar that has any, among the values and the integers behind them."""
    facts = {} if facts is None else facts
    found = {}
    for variable in history(values, lambda v: v not in facts and _is_analysed(v)):
        if (whole := _type_span(variable)) is None:
            continue
        fact = facts[variable] = facts.get(variable) or _analyse(variable, whole, facts)
        if not variable.aval.shape and (fact.span != whole or variable.aval.dtype == bool):
            found[variable] = _domain(variable) or range(fact.span[0], fact.span[1] + 1)
    return found


@dataclass(slots=True)
class _Fact:
    span: Span
    base: Unknown | None = None
    table: Array | None = None
    """The value for each value of `base`. Without a base, it is the one value."""


Facts: TypeAlias = dict[Unknown, _Fact]


def _type_span(value: Value) -> Span | None:
    """The span of a value's type, if that is an integer or bool."""
    dtype = value.value.dtype if isinstance(value, Known) else getattr(value.aval, "dtype", None)
    if not isinstance(dtype, np.dtype) or dtype.kind not in "biu":
        return None
    bits = 1 if dtype.kind == "b" else 8 * dtype.itemsize
    return (-(2 ** (bits - 1)), 2 ** (bits - 1) - 1) if dtype.kind == "i" else (0, 2**bits - 1)


def _is_analysed(variable: Unknown) -> bool:
    producer = variable.producer
    is_first_order = isinstance(producer, Compute) and producer.primitive in FIRST_ORDER
    return is_first_order and bool(_type_span(variable))


def _domain(variable: Unknown) -> range | None:
    domain = variable.producer.domain if isinstance(variable.producer, Cause) else None
    return domain and (domain if domain.step > 0 else domain[::-1])


def _analyse(variable: Unknown, whole: Span, facts: dict[Unknown, _Fact]) -> _Fact:
    producer, span = variable.producer, None
    if domain := _domain(variable):
        span = domain[0], domain[-1]
    elif isinstance(producer, Compute) and producer.primitive in FIRST_ORDER:
        inputs = [_constant(v) if isinstance(v, Known) else facts.get(v) for v in producer.inputs]
        if not variable.aval.shape and (tabulated := _tabulate(producer, inputs)):
            return tabulated
        if _is_needless_rounding(producer, facts):
            return _Fact((0, 0), None, np.array(False))
        span = _span(producer, [fact.span if fact else None for fact in inputs])
    # The maximum of an empty array is the least value of its type.
    if span is None or span[0] < whole[0] or span[1] > whole[1] or 0 in variable.aval.shape:
        span = whole
    steps = domain or range(span[0], span[1] + 1)
    if variable.aval.shape or size(steps) > _MOST_TABULATED:
        return _Fact(span)
    table = np.array(steps, variable.aval.dtype)
    return _Fact(span, variable, table) if len(table) > 1 else _Fact(span, None, table[0, ...])


def _is_needless_rounding(compute: Compute, facts: dict[Unknown, _Fact]) -> bool:
    """Whether this is the test `sign(x) != 1 and rem(x, y) != 0` of `x // y`, for an `x` >= 0."""

    def operand(value: Value, name: str, number: int | None = None) -> Value | None:
        producer = value.producer if isinstance(value, Unknown) else None
        if not isinstance(producer, Compute) or producer.primitive.name != name:
            return None
        last = producer.inputs[-1]
        matches = number is None or (isinstance(last, Known) and (last.value == number).all())
        return producer.inputs[0] if matches else None

    if compute.primitive.name != "and" or compute.outputs[0].aval.shape:
        return False
    sign, remainder = operand(compute.inputs[0], "ne", 1), operand(compute.inputs[1], "ne", 0)
    x = sign and operand(sign, "sign")
    if not (isinstance(x, Unknown) and remainder and x is operand(remainder, "rem")):
        return False
    return x in facts and facts[x].span[0] >= 0


def _constant(known: Known) -> _Fact | None:
    array = known.value
    if array.dtype.kind not in "biu" or not array.size:
        return None
    if array.ndim:
        return _Fact((int(array.min()), int(array.max())))
    return _Fact((int(array), int(array)), None, array)


def _tabulate(compute: Compute, inputs: Sequence[_Fact | None]) -> _Fact | None:
    tables = [fact.table for fact in inputs if fact and fact.table is not None]
    bases = {fact.base for fact in inputs if fact and fact.base}
    if compute.primitive not in ELEMENTWISE or len(tables) < len(inputs) or len(bases) > 1:
        return None
    results = fold_with_numpy(compute.primitive, compute.params, tables)
    if results is None:
        return None
    low, high = int(results[0].min()), int(results[0].max())
    if low == high:
        return _Fact((low, high), None, results[0].reshape(-1)[0, ...])
    return _Fact((low, high), bases.pop(), results[0])


def _span(compute: Compute, spans: Sequence[Span | None]) -> Span | None:
    """The result's span in unbounded integers. The caller checks it for overflow."""
    primitive, params = compute.primitive, compute.params
    if primitive.name in ("argmax", "argmin"):
        return 0, compute.inputs[0].aval.shape[params["axes"][0]] - 1
    given = [span for span in spans if span]
    if len(given) < len(spans):
        return None
    if primitive.name == "select_n":
        last = len(given) - 2
        low, high = (max(0, min(end, last)) for end in given[0])
        return hull(*given[1:][low : high + 1])
    if only_moves(primitive, params):
        sources = given[MOVES[primitive]]
        if primitive.name == "gather" and _may_fill(compute, given[1]):
            fill = int(params["fill_value"])
            sources.append((fill, fill))
        return hull(*sources)
    if primitive.name == "reduce_sum":
        terms = int(np.prod([compute.inputs[0].aval.shape[axis] for axis in params["axes"]]))
        return given[0][0] * terms, given[0][1] * terms
    if primitive.name == "integer_pow":
        powers = [end ** params["y"] for end in given[0]] if 0 < params["y"] < 64 else None
        return _extremes(powers + [0] * (given[0][0] < 0 < given[0][1])) if powers else None
    if primitive.name == "convert_element_type" and params["new_dtype"].kind == "b":
        return _negation(_equal(given[0], (0, 0)))
    if primitive.name == "not":
        is_signed = compute.outputs[0].aval.dtype.kind == "i"
        ones = -1 if is_signed else (_type_span(compute.outputs[0]) or (0, 0))[1]
        return ones - given[0][1], ones - given[0][0]
    if primitive.name.startswith("shift") and not (
        given[1][0] >= 0 and given[1][1] < 8 * compute.outputs[0].aval.dtype.itemsize
    ):
        return (0, given[0][1]) if "logical" in primitive.name and given[0][0] >= 0 else None
    if primitive.name == "shift_right_arithmetic" and compute.outputs[0].aval.dtype.kind == "u":
        return None
    rule = _RULES.get(primitive.name)
    return rule(*given) if rule else None


def _may_fill(gather: Compute, indices: Span) -> bool:
    if gather.params["mode"] != lax.GatherScatterMode.FILL_OR_DROP:
        return False
    shape, sizes = gather.inputs[0].aval.shape, gather.params["slice_sizes"]
    axes = gather.params["dimension_numbers"].start_index_map
    return indices[0] < 0 or any(indices[1] > shape[axis] - sizes[axis] for axis in axes)


def _extremes(numbers: Sequence[int]) -> Span:
    return min(numbers), max(numbers)


def hull(*spans: Span) -> Span:
    return _extremes([end for span in spans for end in span])


def corners(function: Callable[[int, int], int]) -> Callable[[Span, Span], Span]:
    """The rule for a function that is monotonic in each operand while the other is fixed."""
    return lambda x, y: _extremes([function(a, b) for a in x for b in y])


def quotient(a: int, b: int) -> int:
    """Rounded towards 0, as in C and in XLA."""
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


def _divide(x: Span, y: Span) -> Span | None:
    if y[0] <= 0 <= y[1]:
        return None
    return corners(quotient)(x, y)


def _remainder(x: Span, y: Span) -> Span:
    low, high = min(x[0], 0), max(x[1], 0)
    if y[0] <= 0 <= y[1]:  # The remainder by zero is the dividend.
        return low, high
    largest = max(abs(y[0]), abs(y[1])) - 1
    return max(low, -largest), min(high, largest)


def and_span(x: Span, y: Span) -> Span | None:
    ceilings = [high for low, high in (x, y) if low >= 0]
    return (0, min(ceilings)) if ceilings else None


def xor_span(x: Span, y: Span) -> Span | None:
    return (0, 2 ** max(x[1], y[1]).bit_length() - 1) if min(x[0], y[0]) >= 0 else None


def _or(x: Span, y: Span) -> Span | None:
    span = xor_span(x, y)
    return span and (max(x[0], y[0]), span[1])


def _equal(x: Span, y: Span) -> Span:
    return int(x[0] == x[1] == y[0] == y[1]), int(x[0] <= y[1] and y[0] <= x[1])


def _negation(truth: Span) -> Span:
    return 1 - truth[1], 1 - truth[0]


_shift_right = corners(lambda a, b: a >> b)

_RULES: dict[str, Callable[..., Any]] = {
    "add": corners(lambda a, b: a + b),
    "sub": corners(lambda a, b: a - b),
    "mul": corners(lambda a, b: a * b),
    "neg": lambda x: (-x[1], -x[0]),
    "abs": lambda x: (max(0, x[0], -x[1]), max(-x[0], x[1])),
    "sign": lambda x: tuple((end > 0) - (end < 0) for end in x),
    "div": _divide,
    "rem": _remainder,
    "and": and_span,
    "or": _or,
    "xor": xor_span,
    "shift_left": corners(lambda a, b: a << b),
    "shift_right_arithmetic": _shift_right,
    "shift_right_logical": lambda x, y: _shift_right(x, y) if x[0] >= 0 else None,
    "population_count": lambda x: (0, x[1].bit_length() if x[0] >= 0 else 64),
    "min": corners(min),
    "max": corners(max),
    "clamp": lambda low, x, high: corners(min)(corners(max)(low, x), high),
    "lt": corners(lambda a, b: int(a < b)),
    "le": corners(lambda a, b: int(a <= b)),
    "gt": corners(lambda a, b: int(a > b)),
    "ge": corners(lambda a, b: int(a >= b)),
    "eq": _equal,
    "ne": lambda x, y: _negation(_equal(x, y)),
    **dict.fromkeys(("convert_element_type", "copy", "stop_gradient"), lambda x: x),
    **dict.fromkeys(("reduce_max", "reduce_min"), lambda x: x),
}
