"""Chooses the adders for a group of rotations, and the catalysts that a family gets.

A rotation is a phase for one bit, and the bits of one angle are a *column*. An adder takes two or
three bits of a column to one, and one in the next column, for one AND (Gidney, arXiv:1709.06648).
A *catalyst* is a wire in the state |0⟩ + exp(-iθ)|1⟩. Adding into it gives the column of θ its
phase, and leaves the state as it was. A phase gradient is the catalysts of π, π/2, π/4 and so on.
"""

import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple, TypeAlias

Heights: TypeAlias = tuple[tuple[int, int], ...]
"""Each column that has bits, from the lowest, with their number."""


class Step(NamedTuple):
    """What is done in one column. The bits that are left get a rotation each."""

    adders: int
    has_catalyst: bool = False


class Plan(NamedTuple):
    """A step for each column, from the lowest that has a bit."""

    cost: float
    ands: int
    steps: tuple[Step, ...]


class Tariff(NamedTuple):
    """What the parts of a plan cost."""

    adder: float
    rotation: Callable[[int], float]
    """By column."""


def heights_of(columns: Sequence[int]) -> Heights:
    return tuple(sorted(Counter(columns).items()))


def cheapest_plan(heights: Heights, tariff: Tariff, catalysts: range) -> Plan:
    """The plan of least cost, and then of fewest ANDs, given catalysts for some columns."""
    bits, column = dict(heights), heights[0][0]
    by_carries = {0: Plan(0.0, 0, ())}
    best = Plan(math.inf, 0, ())
    while by_carries:
        following: dict[int, Plan] = {}
        for carries, (cost, ands, steps) in by_carries.items():
            height = bits.get(column, 0) + carries
            for step, left in _choices(height, column in catalysts):
                added = step.adders * tariff.adder + (left and left * tariff.rotation(column))
                plan = Plan(cost + added, ands + step.adders, (*steps, step))
                if not step.adders and column >= heights[-1][0]:
                    best = min(best, plan)
                elif plan < following.get(step.adders, best):
                    following[step.adders] = plan
        by_carries, column = following, column + 1
    return best


def _choices(height: int, has_catalyst: bool) -> list[tuple[Step, int]]:
    """The steps that are worth trying, each with the bits that it leaves."""
    counts = {0, max(height - 1, 0) // 2, height // 2}
    choices = [(Step(count), max(height - 2 * count, bool(height))) for count in counts]
    return [*choices, (Step((height + 1) // 2, True), 0)] if has_catalyst and height else choices


def cheapest_catalysts(
    runs: Mapping[Heights, float],
    tariff: Tariff,
    most: int,
    fits: Callable[[Plan, int], bool],
    width: float,
) -> range:
    """The columns, at most so many, whose catalysts save most over all the runs of some groups.

    Each takes two rotations: one to prepare it and one to clear it. `fits` says whether a plan has
    wires enough beside some catalysts. Each also takes two qubits, its own and its carry's, so the
    saving must be a larger part of the cost than those are of the circuit's `width`.
    """

    def total(catalysts: range) -> float:
        cost = sum(2 * tariff.rotation(column) for column in catalysts)
        for heights, count in runs.items():
            plan = cheapest_plan(heights, tariff, catalysts)
            cost += count * (plan.cost if fits(plan, len(catalysts)) else alone[heights])
        return cost * (1 + 2 * len(catalysts) / width)

    alone = {heights: cheapest_plan(heights, tariff, range(0)).cost for heights in runs}
    lowest = min(heights[0][0] for heights in runs)
    beyond = max(h[-1][0] + sum(n for _, n in h).bit_length() for h in runs)
    # A column of T gates or Clifford gates is cheaper as it is.
    cheap = (column for column in range(lowest, beyond) if tariff.rotation(column) <= tariff.adder)
    beyond = next(cheap, beyond)
    stop = min((range(max(lowest, s - most), s) for s in range(lowest, beyond + 1)), key=total).stop
    return min((range(s, stop) for s in range(stop, max(lowest, stop - most) - 1, -1)), key=total)
