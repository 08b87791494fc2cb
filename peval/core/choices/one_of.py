"""The `OneOf` level of the lattice: run-time values that can only be one of a few constants."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import prod
from typing import Any

import numpy as np
from jax import lax

from peval.core.choices.batch_evaluation import distinct, evaluate, vectorises
from peval.core.choices.clamped_lookups import ClampedCopy
from peval.core.choices.deciding_integers import is_evaluable, smallest_cut, steps_of
from peval.core.evaluator import Evaluator
from peval.core.folding import eagerly
from peval.core.intervals import all_bounds, size
from peval.core.limits import Limits
from peval.core.provenance import definitions, history
from peval.core.values import Array, Known, Unknown, Value

_MOST_POINTS = 2**20
_MOST_ROOT_POINTS = 2**14
"""Up to this many values of the roots are tried, to rule out points that cannot occur."""
_MOST_ELEMENTS = 2**25
"""The largest array that may be evaluated, counted over all points."""
_MOST_STEPS = 2**16
"""The most equations and loop steps that may be run one point at a time, over all points."""


@dataclass(frozen=True, eq=False)
class OneOf:
    """The combinations that some values can take, and how to tell at run time which one holds."""

    count: int
    _columns: Sequence[tuple[Array, bool]]
    """For each value, its array in every case, and whether it is weakly typed."""
    _grid: Mapping[Unknown, range]
    _codes: Array | None
    """The case at each point of the grid, in row-major order, unless it is the point's number."""
    _copy: ClampedCopy

    @cached_property
    def cases(self) -> list[tuple[Known, ...]]:
        return [
            tuple(Known(column[case, ...], weak) for column, weak in self._columns)
            for case in range(self.count)
        ]

    def select(self, evaluator: Evaluator) -> Value:
        """Emit code for the number of the case that holds, as an int64."""
        point: Value = _integer(0)
        if self.count == 1:
            return point
        with eagerly(wide=True):
            for axis, (variable, steps) in enumerate(self._grid.items()):
                offset = evaluator.trace(_widen, self._copy.emit(variable, evaluator))
                if steps.start:
                    offset = evaluator.trace(lax.sub, offset, _integer(steps.start))
                if steps.step != 1:
                    offset = evaluator.trace(lax.div, offset, _integer(steps.step))
                if axis:
                    point = evaluator.trace(lax.mul, point, _integer(len(steps)))
                    offset = evaluator.trace(lax.add, point, offset)
                point = offset
            if self._codes is None:
                return point
            return evaluator.trace(_look_up, Known(self._codes), point)


def is_bit(value: Value) -> bool:
    """Whether a value is sure to be 0 or 1, in whatever type."""
    if value.aval.dtype == bool:
        return True
    if isinstance(value, Known):
        return bool(np.isin(value.value, (0, 1)).all())
    choice = one_of([value], Limits())
    return choice is not None and all(is_bit(case) for (case,) in choice.cases)


def _integer(number: int) -> Known:
    return Known(np.array(number % 2**64, np.uint64).view(np.int64))


def _widen(index: Any) -> Any:
    return lax.convert_element_type(index, np.int64)


def _look_up(table: Any, index: Any) -> Any:
    return lax.dynamic_index_in_dim(table, index, keepdims=False, allow_negative_indices=False)


def one_of(values: Sequence[Unknown], limits: Limits) -> OneOf | None:
    """The combinations that the values can take, or `None` if they cannot be listed.

    Every combination that occurs at run time is listed, and a few that cannot occur may be.
    """
    if not all(isinstance(getattr(value.aval, "dtype", None), np.dtype) for value in values):
        return None
    copy = ClampedCopy(definitions(_Slice.of(values, limits).inner), limits)
    copies = [copy.copy_of(value) for value in values]
    whole = _Slice.of(copies, limits)
    ranges = all_bounds(whole.variables)
    wanted = [value for value in copies if isinstance(value, Unknown)]
    cut = smallest_cut(wanted, whole.variables, set(whole.inner), ranges, _MOST_POINTS)
    if cut is None:
        return None
    grid = {variable: ranges[variable] for variable in cut}
    if _points(grid) > _MOST_POINTS:
        return None

    points = _reachable(grid, ranges, limits)
    if not _Slice.of(copies, limits, cut).affordable(len(points)):
        return None
    columns = evaluate(copies, _coordinates(grid, points))
    firsts, ranks = distinct(columns or [points])
    codes = None
    if not np.array_equal(ranks, points):
        codes = np.zeros(_points(grid), np.int64)
        codes[points] = ranks
    cases = [(c[firsts], v.aval.weak_type) for c, v in zip(columns, values, strict=True)]
    return OneOf(len(firsts), cases, grid, codes, copy)


@dataclass
class _Slice:
    """The history of some values, as far back as it can be evaluated."""

    variables: list[Unknown]
    inner: list[Unknown]
    """The variables that can be computed from the ones before them."""
    roots: list[Unknown]

    @staticmethod
    def of(values: Sequence[Value], limits: Limits, cut: Sequence[Unknown] = ()) -> "_Slice":
        opened = set()

        def through(variable: Unknown) -> bool:
            if variable not in cut and is_evaluable(variable, limits):
                opened.add(variable)
            return variable in opened

        variables = history(values, through)
        inner = [variable for variable in variables if variable in opened]
        return _Slice(variables, inner, [v for v in variables if v not in opened])

    def affordable(self, points: int) -> bool:
        elements = max((variable.aval.size for variable in self.variables), default=0)
        steps = sum(steps_of(c) for c in definitions(self.inner) if not vectorises(c))
        return bool(points * elements <= _MOST_ELEMENTS and points * steps <= _MOST_STEPS)


def _points(grid: Mapping[Unknown, range]) -> int:
    return prod(map(size, grid.values()))


def _coordinates(grid: Mapping[Unknown, range], points: Array) -> dict[Unknown, Array]:
    """Each variable's value at the numbered points of a grid."""
    coordinates = {}
    for variable, steps in reversed(list(grid.items())):
        points, offsets = np.divmod(points, len(steps))
        numbers = offsets * _integer(steps.step).value + _integer(steps.start).value
        coordinates[variable] = numbers.astype(variable.aval.dtype)
    return coordinates


def _reachable(
    grid: Mapping[Unknown, range], ranges: Mapping[Unknown, range], limits: Limits
) -> Array:
    """The points of a grid that can occur. A rule need not work for a value that it never gets."""
    behind = _Slice.of(list(grid), limits)
    roots = {root: ranges[root] for root in behind.roots if root in ranges}
    count = _points(roots)
    listable = len(roots) == len(behind.roots) and count <= _MOST_ROOT_POINTS
    if not (behind.inner and listable and behind.affordable(count)):
        return np.arange(_points(grid))
    columns = evaluate(list(grid), _coordinates(roots, np.arange(count)))
    points = np.zeros(count, np.int64)
    for column, steps in zip(columns, grid.values(), strict=True):
        offsets = (column.astype(np.int64) - _integer(steps.start).value) // steps.step
        points = points * len(steps) + offsets
    return np.unique(points)
