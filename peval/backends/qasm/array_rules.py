"""JAX's primitives that move or combine elements: each gives one element of its result."""

from collections.abc import Callable, Sequence
from functools import partial, reduce
from itertools import accumulate
from math import prod
from typing import Any, NamedTuple

import numpy as np
from jax import lax

from peval.backends.qasm import elementwise, scalars
from peval.backends.qasm.arrays import Index, LazyArray, Shape, indices, position
from peval.backends.qasm.scalars import BOOL, INT, Scalar, arithmetic, compare, constant
from peval.backends.qasm.scope import Scope
from peval.core.primitives import Params

_TRUE = constant(True, BOOL)


class Equation(NamedTuple):
    """One output of an equation on lazy arrays."""

    scope: Scope
    params: Params
    operands: Sequence[LazyArray]
    shape: Shape
    dtype: Any
    output: int

    def combine(self, name: str, x: Scalar, y: Scalar) -> Scalar:
        return self.scope.shortened(elementwise.apply(self.scope, name, {}, self.dtype, [x, y]))

    def total(self, name: str, terms: Sequence[Scalar]) -> Scalar:
        return reduce(partial(self.combine, name), terms)

    def clamped(self, x: Scalar, highest: int) -> Scalar:
        x = scalars.cast(x, INT)
        clamped = elementwise.clamp(self.scope, constant(0), x, constant(highest))
        return scalars.with_span(clamped, (0, highest))


def _with(index: Index, axis: int, entry: Scalar) -> Index:
    return [*index[:axis], entry, *index[axis + 1 :]]


def _merged(rank: int, axes: Sequence[int], on_axes: Index, others: Index) -> Index:
    given, rest = dict(zip(axes, on_axes, strict=True)), iter(others)
    return [given[axis] if axis in given else next(rest) for axis in range(rank)]


def _is_within(x: Scalar, highest: int) -> Scalar:
    return scalars.logical(compare(x, ">=", constant(0)), "&&", compare(x, "<=", constant(highest)))


def _all(conditions: Sequence[Scalar]) -> Scalar:
    return reduce(lambda a, b: scalars.logical(a, "&&", b), conditions, _TRUE)


def _divided(e: Equation, name: str, x: Scalar, divisor: int) -> Scalar:
    if x.value is not None:
        return constant(x.value % divisor if name == "rem" else x.value // divisor)
    if x.lies_in(0, divisor - 1) or divisor == 1:
        return x if (name == "rem") == (divisor > 1) else constant(0)
    return elementwise.apply(e.scope, name, {}, np.dtype(np.int64), [x, constant(divisor)])


def _reshape(e: Equation, index: Index) -> Scalar:
    (x,) = e.operands
    order = e.params["dimensions"] if e.params.get("dimensions") else range(len(x.shape))
    shape = [x.shape[axis] for axis in order]
    if [n for n in shape if n != 1] == [n for n in e.shape if n != 1]:
        kept = iter(i for i, n in zip(index, e.shape, strict=True) if n != 1)
        source = [constant(0) if n == 1 else next(kept) for n in shape]
    else:
        flat = e.scope.shortened(position(index, e.shape))
        source = [
            _divided(e, "rem", _divided(e, "div", flat, prod(shape[axis + 1 :])), n)
            for axis, n in enumerate(shape)
        ]
    return x.at(_merged(len(shape), order, source, ()))


def _squeeze(e: Equation, index: Index) -> Scalar:
    return _reshape(e._replace(params={}), index)


def _broadcast(e: Equation, index: Index) -> Scalar:
    return e.operands[0].at([index[axis] for axis in e.params["broadcast_dimensions"]])


def _transpose(e: Equation, index: Index) -> Scalar:
    return e.operands[0].at(_merged(len(index), e.params["permutation"], index, ()))


def _reverse(e: Equation, index: Index) -> Scalar:
    for axis in e.params["dimensions"]:
        index = _with(index, axis, arithmetic(constant(e.shape[axis] - 1), "-", index[axis]))
    return e.operands[0].at(index)


def _slice(e: Equation, index: Index) -> Scalar:
    strides = e.params["strides"] or [1] * len(index)
    steps = zip(index, e.params["start_indices"], strides, strict=True)
    return e.operands[0].at(
        [arithmetic(constant(start), "+", arithmetic(i, "*", constant(k))) for i, start, k in steps]
    )


def _split(e: Equation, index: Index) -> Scalar:
    axis, start = e.params["axis"], sum(e.params["sizes"][: e.output])
    return e.operands[0].at(_with(index, axis, arithmetic(constant(start), "+", index[axis])))


def _concatenate(e: Equation, index: Index) -> Scalar:
    axis = e.params["dimension"]
    starts = accumulate((part.shape[axis] for part in e.operands), initial=0)
    cases = []
    for part, start in zip(e.operands, starts, strict=False):
        offset, last = arithmetic(index[axis], "-", constant(start)), part.shape[axis] - 1
        if last >= 0 and _is_within(offset, last).value is not False:
            inside = e.clamped(offset, last) if last else constant(0)
            has_begun = compare(index[axis], ">=", constant(start))
            cases.append((has_begun, part.at(_with(index, axis, inside))))
    return e.scope.choose(cases[0][1], cases[1:])


def _pad(e: Equation, index: Index) -> Scalar:
    x, filler = e.operands
    tests, source = [], []
    for i, n, (low, _, gap) in zip(index, x.shape, e.params["padding_config"], strict=True):
        offset, last = arithmetic(i, "-", constant(low)), (n - 1) * (gap + 1)
        inside = e.clamped(offset, max(last, 0))
        is_on_grid = compare(_divided(e, "rem", inside, gap + 1), "==", constant(0))
        tests += [_is_within(offset, last), is_on_grid]
        source.append(_divided(e, "div", inside, gap + 1))
    return _either(e, _all(tests), lambda: x.at(source), filler.at)


def _either(
    e: Equation, condition: Scalar, then: Callable[[], Scalar], otherwise: Callable[[], Scalar]
) -> Scalar:
    if condition.value is not None:
        return then() if condition.value else otherwise()
    return e.scope.choose(otherwise(), [(condition, then())])


def _starts(e: Equation, starts: Sequence[LazyArray], sizes: Shape) -> Index:
    limits = zip(starts, e.operands[0].shape, sizes, strict=True)
    return [
        e.clamped(start.at(), n - size) if n > size else constant(0) for start, n, size in limits
    ]


def _dynamic_slice(e: Equation, index: Index) -> Scalar:
    starts = _starts(e, e.operands[1:], e.shape)
    return e.operands[0].at([arithmetic(s, "+", i) for s, i in zip(starts, index, strict=True)])


def _window(e: Equation, index: Index, starts: Index, sizes: Sequence[int]) -> tuple[Scalar, Index]:
    """Whether an index lies in a window, and where."""
    offsets = [arithmetic(i, "-", start) for i, start in zip(index, starts, strict=True)]
    pairs = list(zip(offsets, sizes, strict=True))
    inside = _all([_is_within(offset, n - 1) for offset, n in pairs])
    return inside, [e.clamped(offset, n - 1) if n > 1 else constant(0) for offset, n in pairs]


def _dynamic_update(e: Equation, index: Index) -> Scalar:
    x, update, *starts = e.operands
    inside, offsets = _window(e, index, _starts(e, starts, update.shape), update.shape)
    return _either(e, inside, lambda: update.at(offsets), lambda: x.at(index))


def _gather(e: Equation, index: Index) -> Scalar:
    x, places = e.operands
    numbers, sizes = e.params["dimension_numbers"], e.params["slice_sizes"]
    batch = [i for axis, i in enumerate(index) if axis not in numbers.offset_dims]
    dropped = [*numbers.collapsed_slice_dims, *numbers.operand_batching_dims]
    fixed = [constant(0)] * len(numbers.collapsed_slice_dims)
    fixed += [batch[axis] for axis in numbers.start_indices_batching_dims]
    source = _merged(len(x.shape), dropped, fixed, [index[axis] for axis in numbers.offset_dims])
    tests = []
    for column, axis in enumerate(numbers.start_index_map):
        start, last = places.at([*batch, constant(column)]), x.shape[axis] - sizes[axis]
        tests.append(_is_within(scalars.cast(start, INT), last))
        source = _with(source, axis, arithmetic(e.clamped(start, last), "+", source[axis]))
    fill = e.params["fill_value"]
    # A NaN is no angle, so a program that reads one has no meaning to keep.
    if e.params["mode"] != lax.GatherScatterMode.FILL_OR_DROP or fill != fill:
        return x.at(source)
    filler = partial(constant, fill, scalars.type_of(e.dtype))
    return _either(e, _all(tests), lambda: x.at(source), filler)


def _scatter(name: str, e: Equation, index: Index) -> Scalar:
    x, places, updates = e.operands
    numbers, rank = e.params["dimension_numbers"], len(index)
    dropped = {*numbers.inserted_window_dims, *numbers.operand_batching_dims}
    window = numbers.update_window_dims
    lengths = iter(updates.shape[axis] for axis in window)
    sizes = [1 if axis in dropped else next(lengths) for axis in range(rank)]
    result = x.at(index)
    for batch in indices(places.shape[:-1]):
        starts, tests = [constant(0)] * rank, []
        batched = zip(
            numbers.operand_batching_dims, numbers.scatter_indices_batching_dims, strict=True
        )
        for axis, batch_axis in batched:
            starts[axis] = batch[batch_axis]
        for column, axis in enumerate(numbers.scatter_dims_to_operand_dims):
            start = scalars.cast(places.at([*batch, constant(column)]), INT)
            last = x.shape[axis] - sizes[axis]
            is_clipped = e.params["mode"] == lax.GatherScatterMode.CLIP
            starts[axis] = e.clamped(start, last) if is_clipped else start
            tests.append(_is_within(starts[axis], last))
        inside, offsets = _window(e, index, starts, sizes)
        if (hits := _all([inside, *tests])).value is not False:
            kept = [offset for axis, offset in enumerate(offsets) if axis not in dropped]
            update = updates.at(_merged(len(updates.shape), window, kept, batch))
            result = e.scope.choose(
                result, [(hits, e.combine(name, result, update) if name else update)]
            )
    return result


def _iota(e: Equation, index: Index) -> Scalar:
    return scalars.cast(index[e.params["dimension"]], scalars.type_of(e.dtype))


def _reduce(name: str, e: Equation, index: Index) -> Scalar:
    (x,), axes = e.operands, e.params["axes"]
    along = indices(tuple(x.shape[axis] for axis in axes))
    terms = [x.at(_merged(len(x.shape), axes, inner, index)) for inner in along]
    empty = constant(name in ("mul", "and"), scalars.type_of(e.dtype))
    return e.total(name, terms or [empty])


def _cumulative(name: str, e: Equation, index: Index) -> Scalar:
    axis, neutral = e.params["axis"], constant(name == "mul", scalars.type_of(e.dtype))
    terms = []
    for (i,) in indices((e.shape[axis],)):
        counts = compare(i, ">=" if e.params["reverse"] else "<=", index[axis])
        if counts.value is not False:
            terms.append(
                e.scope.choose(neutral, [(counts, e.operands[0].at(_with(index, axis, i)))])
            )
    return e.total(name, terms)


def _dot(e: Equation, index: Index) -> Scalar:
    (x, y), type_ = e.operands, scalars.type_of(e.dtype)
    (x_summed, y_summed), (x_batch, y_batch) = e.params["dimension_numbers"]
    batch, split = index[: len(x_batch)], len(x.shape) - len(x_summed)
    products = []
    for inner in indices(tuple(x.shape[axis] for axis in x_summed)):
        given = [*batch, *inner]
        a = x.at(_merged(len(x.shape), [*x_batch, *x_summed], given, index[len(batch) : split]))
        b = y.at(_merged(len(y.shape), [*y_batch, *y_summed], given, index[split:]))
        if 0 not in (a.value, b.value):
            factors = scalars.cast(a, type_), scalars.cast(b, type_)
            products.append(e.combine("and" if type_ == BOOL else "mul", *factors))
    return e.total("or" if type_ == BOOL else "add", products or [constant(0, type_)])


def _position_of_extreme(symbol: str, e: Equation, index: Index) -> Scalar:
    (x,), (axis,) = e.operands, e.params["axes"]
    places = [i for (i,) in indices((x.shape[axis],))]
    terms = [x.at(_merged(len(x.shape), [axis], [i], index)) for i in places]
    place, best = places[0], terms[0]
    for i, term in zip(places[1:], terms[1:], strict=True):
        wins = compare(term, symbol, best)
        place, best = e.scope.choose(place, [(wins, i)]), e.scope.choose(best, [(wins, term)])
    return place


_COMBINERS = {"sum": "add", "prod": "mul", "min": "min", "max": "max"}

RULES: dict[str, Callable[[Equation, Index], Scalar]] = {
    "reshape": _reshape,
    "squeeze": _squeeze,
    "broadcast_in_dim": _broadcast,
    "transpose": _transpose,
    "rev": _reverse,
    "slice": _slice,
    "split": _split,
    "concatenate": _concatenate,
    "pad": _pad,
    "dynamic_slice": _dynamic_slice,
    "dynamic_update_slice": _dynamic_update,
    "gather": _gather,
    "scatter": partial(_scatter, ""),
    **{f"scatter-{name}": partial(_scatter, name) for name in ("add", "sub", "mul", "min", "max")},
    "iota": _iota,
    **{f"reduce_{kind}": partial(_reduce, name) for kind, name in _COMBINERS.items()},
    **{f"reduce_{name}": partial(_reduce, name) for name in ("and", "or", "xor")},
    "cumsum": partial(_cumulative, "add"),
    "cumprod": partial(_cumulative, "mul"),
    "dot_general": _dot,
    "argmin": partial(_position_of_extreme, "<"),
    "argmax": partial(_position_of_extreme, ">"),
}
