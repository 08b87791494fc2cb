"""Max-plus products of matrices, in machine integers where those are exact."""

from functools import cached_property

import numpy as np

from peval.core.values import Array
from peval.counting.depth.maps import NEVER, Budget, Time

_LARGEST = 2**59
_FLOOR = -(2**61)
"""Stands for `NEVER` among machine integers. Two of them add up with no overflow."""
_MACHINE_SUMS_PER_STEP = 150
_LONG_SUMS_PER_STEP = 5
_STEPS_PER_ARRAY = 20
_FEW_ENTRIES = 200


class Multiplier:
    """A square matrix, kept in the forms that multiply fastest."""

    def __init__(self, rows: list[list[Time]]) -> None:
        self.rows = rows
        entries = sum(len(row) - row.count(NEVER) for row in rows)
        self._array = _as_array(rows)
        self._is_sparse = entries <= max(_FEW_ENTRIES, len(rows) ** 2 // 50)
        self._sparse_cost = len(rows) + entries // 3

    @cached_property
    def _entries(self) -> list[list[tuple[int, int]]]:
        return [[(j, n) for j, n in enumerate(row) if n is not NEVER] for row in self.rows]

    def apply(self, times: list[Time], budget: Budget) -> list[Time]:
        if not self._is_sparse and self._array is not None:
            vector = _as_array([times])
            if vector is not None:
                budget.spend(cost_of_applying(len(times)))
                return _as_rows((self._array + vector).max(axis=1)[None])[0]
        budget.spend(self._sparse_cost)
        return [max([times[j] + n for j, n in row]) if row else NEVER for row in self._entries]

    def squared(self, budget: Budget) -> "Multiplier":
        width, array = len(self.rows), self._array
        if array is None:
            budget.spend(width**3 // _LONG_SUMS_PER_STEP + width * _STEPS_PER_ARRAY)
            array = np.array(self.rows, object)
            return Multiplier([(row[:, None] + array).max(axis=0).tolist() for row in array])
        budget.spend(cost_of_squaring(width))
        return Multiplier(_as_rows(np.array([(row[:, None] + array).max(axis=0) for row in array])))


def cost_of_applying(width: int) -> int:
    """About how many steps a full matrix takes on one list of times."""
    return min(
        width + width**2 // 3, 2 * _STEPS_PER_ARRAY + width + width**2 // _MACHINE_SUMS_PER_STEP
    )


def cost_of_squaring(width: int) -> int:
    """About how many steps the square of a matrix takes."""
    return width * (_STEPS_PER_ARRAY + width + width**2 // _MACHINE_SUMS_PER_STEP)


def _as_array(rows: list[list[Time]]) -> Array | None:
    if max(map(max, rows)) >= _LARGEST:
        return None
    return np.array([[_FLOOR if n is NEVER else n for n in row] for row in rows], np.int64)


def _as_rows(array: Array) -> list[list[Time]]:
    return [[NEVER if n < _FLOOR // 2 else n for n in row] for row in array.tolist()]
