"""The record of what one thread is doing, which `stages` writes and the display reads."""

import time
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol


class RuleCounts(Protocol):
    """A compilation's own count, which is polled so that running a rule costs nothing more."""

    retraces: int


class Step(NamedTuple):
    """One open stage."""

    name: str
    is_title: bool = False
    """Whether it stays in view beside the stages inside it."""
    part: tuple[int, int] | None = None
    """How many things are done, and of how many."""


@dataclass(eq=False)
class Work:
    """An outermost stage, with all that runs inside it."""

    steps: list[Step] = field(default_factory=list)
    counts: list[RuleCounts] = field(default_factory=list)
    start: float = field(default_factory=time.monotonic)

    @property
    def seconds(self) -> float:
        return time.monotonic() - self.start

    @property
    def rules(self) -> int:
        return sum(counts.retraces for counts in tuple(self.counts))
