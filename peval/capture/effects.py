"""Loop bodies and branches that change Python state, such as a list that they pop.

One trace stands for every step of a loop only if the body would trace the same way each time.
Where that can be tried, it is. Elsewhere the body may count or log, but nothing may use the result.
"""

from collections.abc import Callable, Sequence
from functools import cached_property
from numbers import Number
from typing import Any, Protocol, TypeVar

import jax

from peval.capture.recorder import Capture
from peval.capture.sameness import outline
from peval.core.errors import Code
from peval.core.provenance import causes
from peval.core.values import Cause, Source, Unknown, Value
from peval.introspection.places import UNSET
from peval.introspection.sites import user_site
from peval.introspection.snapshots import Change, Snapshot, same
from peval.introspection.unsettled import FIX, SideEffect, Unsettled, settled
from peval.ir.nodes import Block

_SAMPLES = 3


class Trace(Protocol):
    @property
    def blocks(self) -> Sequence[Block]: ...


Traced = TypeVar("Traced", bound=Trace)


class LoopEffects:
    """Made before a loop's functions first run."""

    def __init__(self, capture: Capture, *functions: Any) -> None:
        self._capture = capture
        self._functions = functions
        self._before = Snapshot(*functions)
        self._peeks = capture.tracing.peeks

    def undo(self) -> None:
        """Forget a trace that is not used."""
        self._before.restore()
        self._capture.tracing.peeks = self._peeks

    def checked(self, trace: Callable[[], Traced], steps: int | None, unrolls: bool) -> Traced:
        """A trace that holds for every step. `unrolls` says that the caller can do without one."""
        capture, before = self._capture, self._before
        if before.advances_stream or (before.streams and unrolls):
            raise _refusal("loop", "takes from an iterator")
        repeats = capture.repeats
        first = trace()
        if capture.tracing.peeks > self._peeks:
            raise _refusal(
                "loop", "makes text of a run-time value or catches the error of using one"
            )
        changes = before.changes()
        if not (changes or before.streams or before.draws_entropy):
            return first
        if unrolls and steps is None:
            raise _refusal("loop", "changes Python state")
        wanted = outline(*first.blocks)

        def again() -> None:
            capture.repeats += 1
            if outline(*trace().blocks) != wanted:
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
    """Made before any arm runs. Each then starts from the same state, as under Python's `if`."""

    def __init__(self, capture: Capture, selector: Value, functions: Sequence[Any]) -> None:
        self._capture = capture
        self._selector = selector
        self._before = Snapshot(*functions)
        self._arms: list[list[Change]] = []
        if self._before.advances_stream and not self._is_measured:
            raise _refusal("branch", "takes from an iterator")

    @cached_property
    def _is_measured(self) -> bool:
        """Then tape mode also runs each arm's function in turn, and all their effects count."""
        roots = causes([self._selector]) if isinstance(self._selector, Unknown) else []
        producers = [root.producer for root in roots]
        return any(
            isinstance(o, Cause) and o.source is Source.MEASUREMENT and o.domain for o in producers
        )

    def end_arm(self) -> None:
        is_changed = self._before.changes() and not self._is_measured
        self._arms.append(self._before.restore() if is_changed else [])

    def end(self) -> None:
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
    """False if it only replaced values that nothing can use unnoticed."""
    if len(change.old) != len(change.new):
        return True
    pairs = zip(change.old, change.new, strict=True)
    return not all(same([a], [b]) or (_is_guarded(a) and _is_guarded(b)) for a, b in pairs)


def _is_guarded(value: Any) -> bool:
    return type(value) is Unsettled or isinstance(value, jax.core.Tracer)


def _merge(capture: Capture, construct: str, changes: Sequence[Change]) -> None:
    """Make changes to one place, of which it is not known how often each happens."""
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
