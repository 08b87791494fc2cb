"""Simulating steps on a state vector, following every measurement's outcomes.

default.qubit gives no state after a measurement, and doubles its work at each one. Here the
histories that no later gate tells apart become one again, so measurement-based uncomputation stays
cheap.
"""

import itertools
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pennylane as qml

from peval.core.values import Array
from peval.simulation.base_simulator import LEAST_WORK, MOST_WORK, Stepper, Work, with_outcomes
from peval.simulation.meanings import apply_steps, meaning, outcomes_read
from peval.simulation.meanings.steps import (
    ALLOCATIONS,
    MEASUREMENTS,
    PAULIS,
    Dynamic,
    Matrix,
    NotSimulated,
    Phase,
    Promise,
    Reflect,
    Step,
    Update,
    X,
    wires_of,
)

MOST_WIRES = 22
_MOST_AMPLITUDES = 2**24
_MOST_HISTORIES = 256
_PYTHON_CALL = 16
"""The cost of one Python call, in amplitude updates."""
_NEGLIGIBLE = 1e-13

_ZERO = np.array([1, 0], complex)
_FRESH = {"zero": _ZERO, "any": np.array([0.6, 0.8 * np.exp(0.7j)])}
"""The states of allocated wires. One that may be anything is in no state that a gate favours."""


def check_size(wires: int, gates: int) -> None:
    """Raise `NotSimulated` if a state vector would be too large or too slow."""
    if wires > MOST_WIRES:
        raise NotSimulated(f"it has {wires:,} wires, and the most is {MOST_WIRES}")
    if gates * max(2**wires, LEAST_WORK) > MOST_WORK:
        raise NotSimulated(f"{gates:,} gates on {wires} wires would take too long")


@dataclass
class _History:
    state: Array
    """Its squared norm is the history's probability."""
    outcomes: dict[Any, int]


class Simulation(Stepper):
    """A state vector for each history of measurement outcomes, from `state` or else zero."""

    def __init__(
        self, wires: Sequence[Hashable], state: Array | None = None, work: Work | None = None
    ) -> None:
        super().__init__(work)
        check_size(len(wires), 0)
        self._set_wires(list(wires))
        if state is None:
            state = np.zeros((2,) * len(wires), complex)
            state[(0,) * len(wires)] = 1
        self._histories = [_History(np.array(state, complex, order="C"), {})]
        self._allocated: dict[Hashable, tuple[Array, bool]] = {}

    def states(self, reported: Sequence[Any] = ()) -> dict[tuple[float, ...], list[Array]]:
        """The flat states, by what some measurement values are in their histories."""
        found: dict[tuple[float, ...], list[Array]] = {}
        for history in self._histories:
            key = tuple(float(value.concretize(history.outcomes)) for value in reported)
            found.setdefault(key, []).append(history.state.reshape(-1))
        return found

    def run(self, steps: Sequence[Step], reported: Sequence[Any] = ()) -> "Simulation":
        """Apply steps, keeping the outcomes that the `reported` measurement values need."""
        last_use: dict[Any, int] = {}
        for position, step in enumerate(steps):
            if isinstance(step, Dynamic):
                made = [step.op] if isinstance(step.op, MEASUREMENTS) else []
                read = [op for value in outcomes_read(step.op) for op in value.measurements]
                last_use.update(dict.fromkeys([*made, *read], position))
        last_use.update({op: len(steps) for value in reported for op in value.measurements})
        finished: dict[int, list[Any]] = {}
        for op, position in last_use.items():
            finished.setdefault(position, []).append(op)
        for position, step in enumerate(steps):
            self.apply_all([step])
            if position in finished:
                self._merge(finished[position])
        for wire in list(self._allocated):
            self._release(wire, is_restored=False)
        return self

    def keep(self, promise: Promise) -> None:
        """Drop the part of the state that breaks a promise, and normalise the rest."""
        for history in self._histories:
            view, breaks = self._breaking(history.state, promise)
            view *= ~breaks
            if not (norm := np.linalg.norm(history.state)) > _NEGLIGIBLE:
                raise NotSimulated("no input was found that its operator is defined for")
            history.state /= norm

    def _set_wires(self, wires: list[Hashable]) -> None:
        self.wires = wires
        self._axes = {wire: axis for axis, wire in enumerate(wires)}

    def _apply(self, step: Matrix | Reflect | Update | Phase) -> None:
        for history in self._histories:
            self._change(history.state, step)

    def _change(self, state: Array, step: Matrix | Reflect | Update | Phase) -> None:
        wires = self._known(wires_of(step))
        calls = 0 if isinstance(step, Matrix | Reflect) else 2 ** (len(wires) - len(step.controls))
        self.work.spend(max(state.size + _PYTHON_CALL * calls, LEAST_WORK))
        apply_steps.apply(state, self._axes, step)

    def _known(self, wires: Sequence[Hashable]) -> Sequence[Hashable]:
        for wire in wires:
            if wire not in self._axes:
                raise NotSimulated(f"it uses the extra wire {wire!r}")
        return wires

    def _breaking(self, state: Array, promise: Promise) -> tuple[Array, Array]:
        self.work.spend(state.size)
        # A work wire that no gate uses is not simulated.
        wires = tuple(wire for wire in promise.wires if wire in self._axes or not promise.is_work)
        view = apply_steps.part(state, self._axes, promise.controls)
        return view, np.asarray(apply_steps.values(state, self._axes, wires) >= promise.bound)

    def _breach(self, promise: Promise) -> float:
        parts = (self._breaking(history.state, promise) for history in self._histories)
        return float(np.sqrt(sum(_weight(view * breaks) for view, breaks in parts)))

    def _dynamic(self, op: Any) -> None:
        if isinstance(op, MEASUREMENTS):
            self._measure(op)
        elif isinstance(op, qml.allocation.Allocate):
            for wire in op.wires:
                self._allocate(wire, str(op.state), op.restored)
        elif isinstance(op, qml.allocation.Deallocate):
            for wire in op.wires:
                self._release(wire, self._allocated[wire][1])
        elif isinstance(op, qml.ops.Conditional):
            everyone = self._histories
            taken = [bool(op.meas_val.concretize(h.outcomes)) for h in everyone]
            if isinstance(op.base, (*MEASUREMENTS, *ALLOCATIONS)):
                raise NotSimulated(f"it has a conditional {op.base.name}")
            self._histories = list(itertools.compress(everyone, taken))
            self.apply_all(meaning(op.base))
            self._histories += [h for h, took in zip(everyone, taken, strict=True) if not took]
        else:
            done = []
            for history in self._histories:
                self._histories = [history]
                self.apply_all(with_outcomes(op, history.outcomes))
                done += self._histories
            self._histories = done

    def _measure(self, op: Any) -> None:
        word = getattr(op, "pauli_word", "Z")

        def outcomes(history: _History) -> Iterator[_History]:
            turned = history.state.copy()
            for letter, wire in zip(word, op.wires, strict=True):
                self._change(turned, Matrix(PAULIS[letter], (wire,)))
            for bit in (0, 1) if op.postselect is None else (op.postselect,):
                state = (history.state + (-1) ** bit * turned) / 2
                if bit and getattr(op, "reset", False):
                    self._change(state, Matrix(X, tuple(op.wires)))
                yield _History(state, {**history.outcomes, op: bit})

        self.has_phase = False
        self._keep([new for history in self._histories for new in outcomes(history)])

    def _allocate(self, wire: Hashable, state: str, is_restored: bool) -> None:
        if state not in _FRESH:
            raise NotSimulated(f"it allocates a wire in the state {state}")
        check_size(len(self.wires) + 1, 0)
        self._set_wires([*self.wires, wire])
        fresh = _FRESH[state]
        self._allocated[wire] = fresh, is_restored
        self._keep([replace(h, state=np.multiply.outer(h.state, fresh)) for h in self._histories])

    def _release(self, wire: Hashable, is_restored: bool) -> None:
        """Drop a wire. If it is not restored as promised, the state's norm falls, which shows."""
        fresh, _ = self._allocated.pop(wire)
        axis = self.wires.index(wire)
        self._set_wires([other for other in self.wires if other != wire])
        self.has_phase &= is_restored
        basis = [fresh.conj()] if is_restored else np.eye(2)
        pairs = itertools.product(self._histories, basis)
        self._keep([replace(h, state=np.tensordot(b, h.state, (0, axis))) for h, b in pairs])
        self._merge([])

    def _keep(self, histories: list[_History]) -> None:
        self._histories = [h for h in histories if _weight(h.state) > _NEGLIGIBLE**2]
        count = len(self._histories)
        if count > _MOST_HISTORIES or count * 2 ** len(self.wires) > _MOST_AMPLITUDES:
            raise NotSimulated("its measurements have too many outcomes")

    def _merge(self, finished: Sequence[Any]) -> None:
        """Forget some outcomes, and join the histories that then differ only by a factor."""
        kept: list[_History] = []
        for history in self._histories:
            history.outcomes = {op: b for op, b in history.outcomes.items() if op not in finished}
            for other in kept:
                if other.outcomes == history.outcomes:
                    ratio = np.vdot(other.state, history.state) / _weight(other.state)
                    if np.linalg.norm(history.state - ratio * other.state) < _NEGLIGIBLE:
                        other.state *= np.sqrt(1 + abs(ratio) ** 2)
                        break
            else:
                kept.append(history)
        self._histories = kept


def _weight(state: Array) -> float:
    return float(np.vdot(state, state).real)
