"""Making a run-time value known where a rule needs it, by unrolling a loop or by branching."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from math import prod

from peval.core.choices.one_of import OneOf, one_of
from peval.core.errors import Site
from peval.core.intervals import size
from peval.core.limits import Limits
from peval.core.values import Cause, Compute, Partial, Source, Unknown

_LOOK_UPS = frozenset({"dynamic_slice", "gather"})
_OF_LOOPS = (Source.LOOP_INDEX, Source.LOOP_CARRY, Source.LOOP_RESULT)
_FOLLOWED = frozenset({*_OF_LOOPS, Source.BRANCH_RESULT, Source.DIRECTIVE_RESULT})


@dataclass(eq=False)
class RolledLoop:
    """A loop with known bounds whose body is being evaluated once, for all its steps."""

    steps: int
    index: Unknown
    carries: dict[Unknown, int]
    """The position of each carry that changes."""


class Unroll(BaseException):
    """Raised to have a loop unrolled. With `carries`, only while one of those stays known."""

    def __init__(self, loop: RolledLoop, carries: list[int]) -> None:
        self.loop = loop
        self.carries = carries


@dataclass
class Demand:
    """The loops around the current instruction, and the limits on unrolling them."""

    limits: Limits
    loops: list[RolledLoop] = field(default_factory=list)
    copies: int = 1
    """How many copies of the current instruction unrolling is making."""
    stopped: dict[tuple[str, Site | None], None] = field(default_factory=dict)
    """The limits that kept a wanted value unknown, and where."""

    @contextmanager
    def rolling(self, loop: RolledLoop) -> Iterator[None]:
        self.loops.append(loop)
        try:
            yield
        finally:
            self.loops.pop()

    @contextmanager
    def unrolling(self, steps: int) -> Iterator[None]:
        before, self.copies = self.copies, self.copies * steps
        try:
            yield
        finally:
            self.copies = before

    def fits(self, steps: int) -> bool:
        return self.copies * steps <= self.limits.unroll

    def resolve(
        self, wanted: Sequence[Unknown], site: Site | None
    ) -> tuple[list[Unknown], OneOf] | None:
        """Some of the wanted values and their few alternatives, or else raise `Unroll`.

        Gives `None` if they have to stay unknown.
        """
        roots = {value: _loop_roots(value) for value in wanted}
        finite = [value for value in wanted if one_of([value], self.limits)]
        choice = one_of(finite, self.limits) if finite else None
        few = choice is not None and choice.count <= self.limits.variants

        behind = {root for found in roots.values() for root in found or ()}
        loops = [
            loop
            for loop in self.loops
            if loop.index in behind or not behind.isdisjoint(loop.carries)
        ]
        steps = prod(loop.steps for loop in loops)
        # A branch pays when it serves all the values, and takes each of its arms more than twice.
        served = few and all(value in finite for value in wanted if roots[value])
        repeats = choice is not None and (choice.count == 1 or steps > 2 * choice.count)
        if loops and not (served and repeats):
            if self.fits(steps * self._inner_steps(behind)):
                loop = loops[0]
                carries = [position for carry, position in loop.carries.items() if carry in behind]
                raise Unroll(loop, [] if loop.index in behind else carries)
            if not served:
                self.stopped["unroll", site] = None
        elif finite and not few:
            self.stopped["variants", site] = None
        for root in behind:
            if isinstance(root.producer, Cause) and root.producer.source is Source.LIMIT:
                self.stopped[root.producer.name, site] = None
        return (finite, choice) if few and choice is not None else None

    def _inner_steps(self, roots: set[Unknown]) -> int:
        """The steps of loops whose bounds become known once the outer ones are unrolled."""
        outer = {loop.index for loop in self.loops}
        causes = [root.producer for root in roots - outer if isinstance(root.producer, Cause)]
        return prod(size(c.domain) for c in causes if c.source is Source.LOOP_INDEX and c.domain)


def _loop_roots(value: Unknown) -> list[Unknown] | None:
    """The loop variables and limits behind a value, or `None` if it needs run-time input too."""
    roots, seen, pending = [], {value}, [value]
    while pending:
        current = pending.pop()
        producer = current.producer
        inputs = producer.inputs
        if isinstance(producer, Compute):
            if not producer.pure:
                return None
            if producer.primitive.name in _LOOK_UPS and isinstance(inputs[0], Partial):
                inputs = inputs[1:]  # The right index may find a known element.
        elif producer.source in _FOLLOWED or producer.source is Source.LIMIT:
            roots.append(current)
        else:
            return None
        fresh = [v for v in inputs if isinstance(v, Unknown) and v not in seen]
        seen.update(fresh)
        pending += fresh
    return roots
