"""Simulating operators with default.qubit's kernels, following every measurement's outcomes.

The device gives no state after a measurement, and doubles its work at each one. Here the histories
that no later gate tells apart become one again, so measurement-based uncomputation stays cheap.
"""

import itertools
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pennylane as qml
from pennylane.devices.qubit import apply_operation

from peval.core.values import Array
from peval.frontend.sites import is_library_module

MOST_WIRES = 22
_MOST_AMPLITUDES = 2**24
_MOST_HISTORIES = 256
_MOST_WORK = 2**33
"""Amplitudes times gates, which is about a minute."""
_LEAST_WORK = 2**14
"""What a gate costs however small the state is."""
_WIDEST_MATRIX = 6
_NEGLIGIBLE = 1e-13

_ZERO = np.array([1, 0], complex)
_FRESH = {"zero": _ZERO, "any": np.array([0.6, 0.8 * np.exp(0.7j)])}
"""The states of allocated wires. One that may be anything is in no state that a gate favours."""


class NotSimulated(Exception):
    """Its message is a clause that says why."""


def check_size(wires: int, gates: int) -> None:
    if wires > MOST_WIRES:
        raise NotSimulated(f"it has {wires:,} wires, and the most is {MOST_WIRES}")
    if gates * max(2**wires, _LEAST_WORK) > _MOST_WORK:
        raise NotSimulated(f"{gates:,} gates on {wires} wires would take too long")


@dataclass
class _History:
    state: Array
    """Its squared norm is the history's probability."""
    outcomes: dict[Any, int]


class Simulation:
    def __init__(self, wires: Sequence[Hashable], state: Array | None = None) -> None:
        check_size(len(wires), 0)
        self.wires = list(wires)
        if state is None:
            state = np.zeros((2,) * len(wires), complex)
            state[(0,) * len(wires)] = 1
        self._histories = [_History(state, {})]
        self._allocated: dict[Hashable, tuple[Array, bool]] = {}
        self._work = 0
        self.has_phase = True
        """Whether the state's global phase means anything. A measurement ends that."""
        self.misuses_and = False
        """Whether a `TemporaryAND` or its adjoint got a state that it is not defined for."""

    def states(self, reported: Sequence[Any] = ()) -> dict[tuple[float, ...], list[Array]]:
        """The flat states, by what some measurement values are in their histories."""
        found: dict[tuple[float, ...], list[Array]] = {}
        for history in self._histories:
            key = tuple(float(value.concretize(history.outcomes)) for value in reported)
            found.setdefault(key, []).append(history.state.reshape(-1))
        return found

    def run(self, ops: Sequence[Any], reported: Sequence[Any] = ()) -> "Simulation":
        """Apply operators, keeping the outcomes that the `reported` measurement values need."""
        last_use = {op: i for i, op in enumerate(ops) if isinstance(op, _MEASUREMENTS)}
        for position, op in enumerate(ops):
            for value in _outcomes_read(op):
                last_use.update(dict.fromkeys(value.measurements, position))
        last_use.update({op: len(ops) for value in reported for op in value.measurements})
        ends = set(last_use.values())
        for position, op in enumerate(ops):
            self._step(op)
            if position in ends:
                self._merge([op for op, last in last_use.items() if last == position])
        for wire in list(self._allocated):
            self._release(wire, is_restored=False)
        return self

    def _step(self, op: Any) -> None:
        if isinstance(op, _MEASUREMENTS):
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
            if isinstance(op.base, (*_MEASUREMENTS, *_ALLOCATIONS)):
                raise NotSimulated(f"it has a conditional {op.base.name}")
            self._histories = list(itertools.compress(everyone, taken))
            self._step(op.base)
            self._histories += [h for h, took in zip(everyone, taken, strict=True) if not took]
        elif _outcomes_read(op):
            self._step_each_history(op)
        elif isinstance(op, qml.operation.StatePrepBase) and self._are_zero(op.wires):
            self._prepare(op)
        elif isinstance(op, qml.Barrier | qml.Snapshot | qml.WireCut | qml.Identity):
            pass
        elif _is_direct(op):
            self.misuses_and |= op.name == "TemporaryAND" and not self._are_zero(op.wires[-1:])
            for history in self._histories:
                history.state = self._applied(op, history.state)
            is_uncompute = op.name == "Adjoint(TemporaryAND)"
            self.misuses_and |= is_uncompute and not self._are_zero(op.wires[-1:])
        elif op.has_decomposition:
            for part in op.decomposition():
                self._step(part)
        else:
            raise NotSimulated(f"{op.name} has neither a matrix nor a decomposition() of its own")

    def _step_each_history(self, op: Any) -> None:
        """Apply an operator whose parameters are computed from measurements."""
        done = []
        for history in self._histories:
            data = [p.concretize(history.outcomes) if is_outcome(p) else p for p in op.data]
            self._histories = [history]
            self._step(qml.ops.functions.bind_new_parameters(op, data))
            done += self._histories
        self._histories = done

    def _applied(self, op: Any, state: Array) -> Array:
        self._work += max(state.size, _LEAST_WORK)
        if self._work > _MOST_WORK:
            raise NotSimulated("it would take too long")
        if op.batch_size is not None:
            raise NotSimulated(f"{op.name} has a batch of parameters")
        if op.name == "GlobalPhase":
            return np.exp(-1j * np.asarray(op.data[0], float)) * state  # type: ignore[no-any-return]
        axes = self._axes(op.wires)
        if isinstance(op, qml.MultiControlledX):
            placed = qml.MultiControlledX(axes, op.control_values)
        elif type(op) in _WITH_KERNELS:
            placed = type(op)(axes)
        else:
            placed = qml.QubitUnitary(np.asarray(op.matrix(), complex), axes)
        return np.asarray(apply_operation(placed, state))

    def _axes(self, wires: Sequence[Hashable]) -> list[int]:
        for wire in wires:
            if wire not in self.wires:
                raise NotSimulated(f"a decomposition() uses the extra wire {wire!r}")
        return [self.wires.index(wire) for wire in wires]

    def _at_zero(self, wires: Sequence[Hashable]) -> tuple[Any, ...]:
        return tuple(0 if wire in wires else slice(None) for wire in self.wires)

    def _are_zero(self, wires: Sequence[Hashable]) -> bool:
        index = self._at_zero(wires)
        return all(_weight(h.state) - _weight(h.state[index]) < 1e-10 for h in self._histories)

    def _prepare(self, op: Any) -> None:
        vector = op.state_vector()
        vector = vector.toarray() if hasattr(vector, "toarray") else np.asarray(vector)
        vector = vector.reshape((2,) * len(op.wires))
        for history in self._histories:
            state = np.multiply.outer(vector, history.state[self._at_zero(op.wires)])
            history.state = np.moveaxis(state, range(vector.ndim), self._axes(op.wires))

    def _measure(self, op: Any) -> None:
        word = getattr(op, "pauli_word", "Z")

        def outcomes(history: _History) -> Iterator[_History]:
            turned = history.state
            for letter, wire in zip(word, op.wires, strict=True):
                turned = self._applied(getattr(qml, letter)(wire), turned)
            for bit in (0, 1) if op.postselect is None else (op.postselect,):
                state = (history.state + (-1) ** bit * turned) / 2
                if bit and getattr(op, "reset", False):
                    state = self._applied(qml.X(op.wires), state)
                yield _History(state, {**history.outcomes, op: bit})

        self.has_phase = False
        self._keep([new for history in self._histories for new in outcomes(history)])

    def _allocate(self, wire: Hashable, state: str, is_restored: bool) -> None:
        if state not in _FRESH:
            raise NotSimulated(f"it allocates a wire in the state {state}")
        check_size(len(self.wires) + 1, 0)
        self.wires.append(wire)
        self._allocated[wire] = _FRESH[state], is_restored
        self._keep(
            [replace(h, state=np.multiply.outer(h.state, _FRESH[state])) for h in self._histories]
        )

    def _release(self, wire: Hashable, is_restored: bool) -> None:
        """Drop a wire. If it is not restored as promised, the state's norm falls, which shows."""
        fresh, _ = self._allocated.pop(wire)
        axis = self.wires.index(wire)
        self.wires.remove(wire)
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
                        other.state = other.state * np.sqrt(1 + abs(ratio) ** 2)
                        break
            else:
                kept.append(history)
        self._histories = kept


_MEASUREMENTS = (qml.ops.MidMeasure, qml.ops.PauliMeasure)
_ALLOCATIONS = (qml.allocation.Allocate, qml.allocation.Deallocate)
_WITH_KERNELS = (qml.X, qml.Z, qml.S, qml.T, qml.Hadamard, qml.CNOT)


def is_outcome(item: Any) -> bool:
    return isinstance(item, qml.ops.MeasurementValue)


def _outcomes_read(op: Any) -> list[Any]:
    return list(filter(is_outcome, [getattr(op, "meas_val", None), *op.data]))


def _is_direct(op: Any) -> bool:
    if isinstance(op, qml.MultiControlledX) or op.name == "GlobalPhase":
        return True
    if not op.has_matrix or isinstance(op, qml.ops.Prod | qml.ops.ChangeOpBasis):
        return False
    # A user's decomposition() may be the very rule that is being checked.
    is_users = not is_library_module(type(op).__module__)
    is_given = is_users or isinstance(op, qml.QubitUnitary) or not op.has_decomposition
    return len(op.wires) <= (2 * _WIDEST_MATRIX if is_given else _WIDEST_MATRIX)


def _weight(state: Array) -> float:
    return float(np.vdot(state, state).real)
