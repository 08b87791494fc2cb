"""What code does to the times at which wires are next free, as maps on lists of times.

Every map is linear in max-plus algebra: each new time is the greatest of some old times, each
plus a constant. So a map is monotone and convex, which the proofs in this package rest on.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, TypeAlias

from peval.core.errors import Site
from peval.counting.work_limit import TooHard


class _Never(float):
    """Minus infinity, which can also be added to an int that is too large for a float."""

    def __add__(self, _: float) -> _Never:
        return self

    __radd__ = __add__


Time: TypeAlias = Any
"""An int, or `NEVER`."""
NEVER: Time = _Never("-inf")
"""The time that constrains nothing."""


class Budget:
    """Work that may still be done. It is in steps and not in seconds, so that results repeat.

    A step is about the work of timing one gate.
    """

    def __init__(self, steps: int) -> None:
        self.left = steps

    def spend(self, steps: int) -> None:
        self.left -= steps
        if self.left < 0:
            raise TooHard


@dataclass(eq=False)
class Map:
    """Takes a time for each of its ports, and gives a new one for each."""

    width: int
    written: frozenset[int]
    """The ports that it acts on. It only reads the others."""
    reset: frozenset[int]
    """The ports whose time may fall. Those hold classical values, and never wires."""
    takes_time: bool
    is_symbolic: bool = field(default=False, kw_only=True)
    site: Site | None = field(default=None, kw_only=True)


Step: TypeAlias = tuple[Map | None, int, tuple[int, ...], tuple[int, ...]]
"""A map, a delay, the slots that are read and those that are written.

With a map, the slots that are read are its ports. Without one it is a join: each written slot
gets the latest of the times that are read, plus the delay.
"""


@dataclass(eq=False)
class Chain(Map):
    """Steps in order. Its slots are its ports, and then others that start at `NEVER`."""

    steps: list[Step]
    slots: int


@dataclass(eq=False)
class Matrix(Map):
    """`rows[i][j]` is the longest path from port `j` to port `i`."""

    rows: list[list[Time]]

    @staticmethod
    def of(rows: list[list[Time]], written: frozenset[int]) -> Matrix:
        reset = frozenset(i for i, row in enumerate(rows) if row[i] < 0)
        return Matrix(len(rows), written, reset, any(max(row) > 0 for row in rows), rows)


@dataclass(eq=False)
class Grid(Map):
    """A gate between each of the first `sources` ports and each of the others, row by row."""

    sources: int
    delay: int


@dataclass(eq=False)
class Funnel(Map):
    """Every path passes one point: `before` leads there from each port, and `after` back."""

    before: list[Time]
    after: list[Time]


@dataclass(eq=False)
class Power(Map):
    """A map, applied a known number of times."""

    step: Map
    count: int


@dataclass(eq=False)
class Repetition(Map):
    """Part of a loop of `count` steps, which is a formula and may be negative for none.

    The part begins at step `first`, and has at most `length` steps, which take the phases in turn.
    Its last port collects the latest time of all.
    """

    phases: tuple[Map, ...]
    count: Any
    first: int
    length: int | None


def is_whole_loop(applied: Map) -> bool:
    """Whether it is all of a symbolic loop, whose steps are all alike."""
    if type(applied) is not Repetition:
        return False
    return len(applied.phases) == 1 and not applied.first and applied.length is None


def inner_maps(applied: Map) -> list[Map]:
    """The maps that it applies itself."""
    if type(applied) is Chain:
        return [inner for inner, _, _, _ in applied.steps if inner is not None]
    if type(applied) is Power:
        return [applied.step]
    return list(applied.phases) if type(applied) is Repetition else []
