"""What the two simulators share: walking steps, noting broken promises, and a bound on work."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import pennylane as qml

from peval.simulation.meanings import is_outcome, meaning
from peval.simulation.meanings.steps import (
    Documented,
    Dynamic,
    Matrix,
    NotSimulated,
    Phase,
    Promise,
    Reflect,
    Scratch,
    Step,
    Update,
    flattened,
    inverse,
)

MOST_WORK = 2**33
"""Amplitudes times gates, which is about a minute."""
LEAST_WORK = 2**14
"""What a gate costs however small the state is."""
_NEGLIGIBLE_BREACH = 1e-8


@dataclass
class Work:
    """A budget of amplitude updates. Spending it also spends the budget that it is `within`."""

    left: int = MOST_WORK
    within: "Work | None" = None
    reason: str = "it would take too long"

    def spend(self, amount: int) -> None:
        if self.within:
            self.within.spend(amount)
        self.left -= amount
        if self.left < 0:
            raise NotSimulated(self.reason)


class Stepper:
    """The base of both simulators, which dispatches steps and records broken promises."""

    def __init__(self, work: Work | None) -> None:
        self.work = work or Work()
        self.has_phase = True
        """Whether the state's global phase means anything. A measurement ends that."""
        self.slack = 0.0
        """How uncertain the matrices that were applied are."""
        self.broken: dict[Promise, float] = {}
        """The promises that did not hold, each with the norm of the part that broke it."""
        self.undocumented: list[Promise] = []
        """Broken promises, other than a preparation's, that led to using `decomposition()`."""
        self.has_scratch = False
        self.completes = False
        """Whether `decomposition()` chose what a preparation does to a state other than zero."""
        self.falls_back = True
        """Whether undocumented inputs use `decomposition()`. A preparation's always do."""

    def apply_all(self, steps: Iterable[Step]) -> None:
        for step in steps:
            if isinstance(step, Promise):
                if not (norm := self._breach(step)) <= _NEGLIGIBLE_BREACH:
                    self.broken[step] = max(norm, self.broken.get(step, 0.0))
            elif isinstance(step, Documented):
                self._documented(step)
            elif isinstance(step, Dynamic):
                self._dynamic(step.op)
            elif isinstance(step, Scratch):
                self.has_scratch = True
            else:
                self.slack += step.slack if isinstance(step, Matrix) else 0.0
                self._apply(step)

    def _documented(self, step: Documented) -> None:
        if not (self.falls_back or step.is_preparation):
            self.apply_all(step.steps)
            return
        steps = list(flattened(step.steps))
        earlier, self.broken = self.broken, {}
        self.apply_all(steps)
        broken = list(self.broken)
        if broken:
            self.apply_all(inverse(steps))
        self.broken = earlier
        if broken:
            self.undocumented += [] if step.is_preparation else broken
            self.completes |= any(isinstance(part, Reflect) for part in steps)
            self.apply_all(step.otherwise())

    def _apply(self, step: Matrix | Reflect | Update | Phase) -> None:
        raise NotImplementedError

    def _breach(self, promise: Promise) -> float:
        raise NotImplementedError

    def _dynamic(self, op: Any) -> None:
        raise NotImplementedError


def with_outcomes(op: Any, outcomes: dict[Any, int]) -> list[Step]:
    """The steps of an operator whose parameters are computed from measurements."""
    data = [p.concretize(outcomes) if is_outcome(p) else p for p in op.data]
    return meaning(qml.ops.functions.bind_new_parameters(op, data))
