"""Checks on loop bodies and branches that change Python state, such as a list that they pop.

One trace stands for every step of a loop only if each step would trace the same way. Short loops
are traced again to check that. Elsewhere the body may count or log, but using the result raises
`SideEffect`.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from numbers import Number
from typing import Any

import jax

from peval.capture.compare_traces import canonical_form
from peval.capture.operator_queue import Capture
from peval.core.errors import Code
from peval.core.provenance import causes
from peval.core.values import Cause, Source, Unknown, Value
from peval.introspection.mutable_state import UNSET
from peval.introspection.snapshots import Change, Snapshot, same
from peval.introspection.source_lines import user_site
from peval.introspection.unsettled_state import FIX, SideEffect, Unsettled, settled
from peval.ir.nodes import Block

_SAMPLES = 3


@dataclass
class TracedLoop:
    """A loop's body, traced with carries of the same types as its results."""

    first: tuple[Value, ...]
    block: Block
    outputs: tuple[Unknown, ...]
    tree: Any
    tests: tuple[Block, ...] = ()
    """The condition of a `while_loop`."""


Trace = Callable[[], TracedLoop]


class LoopEffects:
    """Watches the Python state that a loop's functions reach. Make it before they first run."""

    def __init__(self, capture: Capture, *functions: Any) -> None:
        self._capture = capture
        self._functions = functions
        self._before = Snapshot(*functions)
        self._inspections = capture.tracing.inspections

    def undo(self) -> None:
        """Restore the state, to discard a trace."""
        self._before.restore()
        self._capture.tracing.inspections = self._inspections

    def checked(self, trace: Trace, steps: int | None, unrolls: bool) -> TracedLoop:
        """A trace that holds for every step, or `SideEffect`. `unrolls`: the caller can unroll."""
        capture, before = self._capture, self._before
        if before.advances_stream or (before.streams and unrolls):
            raise _refusal("loop", "takes from an iterator")
        repeats = capture.repeats
        first = trace()
        if capture.tracing.inspections > self._inspections:
            effect = "makes text of a run-time value or catches the error of using one"
            raise _refusal("loop", effect)
        changes = before.changes()
        if not (changes or before.streams or before.draws_entropy):
            return first
        if unrolls and steps is None:
            raise _refusal("loop", "changes Python state")
        wanted = canonical_form(first.block, *first.tests)

        def again() -> None:
            capture.repeats += 1
            traced = trace()
            if canonical_form(traced.block, *traced.tests) != wanted:
                raise _refusal("loop", "gives other gates each time that it is traced")

        repeats, after = capture.repeats - repeats, Snapshot(*self._functions)
        again()
        is_steady = not (before.draws_entropy or any(map(_matters, after.changes())))
        if unrolls and steps and steps * (1 + repeats) <= capture.evaluator.limits.unroll:
            for _ in range(0 if is_steady else steps - 2):
                again()
            return first
        if not is_steady:
            self._probe(after, again)
        after.restore()
        for change in () if is_steady and steps else changes:
            _merge(capture, "loop", [change])
        return first

    def _probe(self, after: Snapshot, again: Callable[[], None]) -> None:
        """Check that the body makes no use of what it keeps changing."""
        for change in after.changes():
            if len(change.new) > len(change.old) and after.is_read(change.place):
                raise _refusal("loop", f"reads a {_noun(change)} that it adds to")
            _merge(self._capture, "loop", [change])
        for _ in range(_SAMPLES):
            again()


class BranchEffects:
    """Starts each arm of a branch from the same Python state. Make it before any arm runs."""

    def __init__(self, capture: Capture, selector: Value, functions: Sequence[Any]) -> None:
        self._capture = capture
        self._selector = selector
        self._before = Snapshot(*functions)
        self._arms: list[list[Change]] = []
        if self._before.advances_stream and not self._is_measured:
            raise _refusal("branch", "takes from an iterator")

    @cached_property
    def _is_measured(self) -> bool:
        """Whether a measurement picks the arm. Then, as in tape mode, all arms' effects count."""
        roots = causes([self._selector]) if isinstance(self._selector, Unknown) else []
        found = [root.producer for root in roots if isinstance(root.producer, Cause)]
        return any(cause.source is Source.MEASUREMENT and cause.domain for cause in found)

    def end_arm(self) -> None:
        """Note what the arm changed, and restore the state for the next arm."""
        is_changed = self._before.changes() and not self._is_measured
        self._arms.append(self._before.restore() if is_changed else [])

    def end(self) -> None:
        """Apply the changes that all arms agree on, and mark the others as unsettled."""
        by_place: dict[int, list[Change]] = {}
        for change in [change for arm in self._arms for change in arm]:
            by_place.setdefault(id(change.place), []).append(change)
        for first, *others in by_place.values():
            is_certain = len(others) + 1 == len(self._arms)
            if is_certain and first.place.write and all(same(first.new, o.new) for o in others):
                first.place.write(first.new)
            else:
                _merge(self._capture, "branch", [first, *others])


def _matters(change: Change) -> bool:
    """False if a change only replaced tracers or `Unsettled` values, whose use is detected."""
    if len(change.old) != len(change.new):
        return True
    pairs = zip(change.old, change.new, strict=True)
    return not all(same([a], [b]) or (_is_guarded(a) and _is_guarded(b)) for a, b in pairs)


def _is_guarded(value: Any) -> bool:
    return type(value) is Unsettled or isinstance(value, jax.core.Tracer)


def _merge(capture: Capture, construct: str, changes: Sequence[Change]) -> None:
    """Apply changes to one place that happen an unknown number of times, as `Unsettled` values."""
    place, old, _ = changes[0]
    if place.is_foreign and place.write and not place.is_packed:
        place.write(changes[-1].new)  # A progress bar or a logger must go on working.
        return
    is_keyed = isinstance(place.owner, dict | set) and (len(old) != 1 or type(place.owner) is set)
    merged = list(old)
    for change in changes:
        if place.is_packed or not place.write or _takes_away(change, is_keyed):
            raise _refusal(construct, f"uses up or changes a {_noun(change)}")
        if isinstance(place.owner, set):
            merged += change.new
            continue
        for position, (before, now) in enumerate(zip(old, change.new, strict=False)):
            if not same([before], [now]):
                merged[position] = _unsettled(before, now, merged[position])
        added = change.new[len(old) :]
        merged += added if is_keyed else [_unsettled(UNSET, item, UNSET) for item in added]
    assert place.write
    place.write(merged)
    capture.unsettled.append(place)


def _takes_away(change: Change, is_keyed: bool) -> bool:
    old, new = change.old, change.new
    if isinstance(change.place.owner, set):
        return not {*map(id, old)} <= {*map(id, new)}
    return len(new) < len(old) or (is_keyed and not same(old[::2], new[: len(old) : 2]))


def _unsettled(before: Any, now: Any, so_far: Any) -> Any:
    before, now, so_far = settled(before), settled(now), settled(so_far)
    # An object in place of nothing is a cache that has been filled.
    is_filled = (before is None or before is UNSET) and not isinstance(now, Number | str)
    if is_filled or now is UNSET or _is_guarded(now):
        return now
    is_count = type(before) is type(now) is type(so_far) is int
    return Unsettled(so_far + now - before if is_count else now)


def _noun(change: Change) -> str:
    return type(change.place.owner).__name__


def _refusal(construct: str, effect: str) -> SideEffect:
    message = f"A {construct} that is left for run time {effect}, and its body is only traced once."
    return SideEffect(Code.CAPTURE, message, FIX, user_site())
