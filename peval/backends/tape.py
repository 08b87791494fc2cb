"""Expands a block, at known arguments, into a PennyLane tape with no loops or calls."""

import uuid
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from itertools import count
from typing import Any

import numpy as np
import pennylane as qml
from pennylane.wires import DynamicWire

from peval.backends.catalyst.allocations import preparation
from peval.backends.unroller import Unroller
from peval.core.choices.batch_evaluation import evaluate
from peval.core.choices.one_of import one_of
from peval.core.errors import Code, PevalError, Site
from peval.core.evaluator import Evaluator
from peval.core.limits import Limits
from peval.core.provenance import causes
from peval.core.values import Known, Unknown, Value
from peval.ir.interpreter import Env, read, read_wires, select
from peval.ir.nodes import (
    Allocate,
    Block,
    Branch,
    Gate,
    Instruction,
    Kernel,
    Measure,
    Readout,
    Release,
    Wrapped,
)
from peval.ir.unrolling import Demand

MAX_OPERATORS = 5_000_000


def to_tape(
    block: Block,
    arguments: Sequence[Known],
    limits: Limits,
    new_id: Callable[[], uuid.UUID] | None = None,
) -> Any:
    """The tape that a block runs for these arguments. Call it inside a session.

    Measurements and allocated wires are numbered, unless the operators will join others, and
    `new_id` is given to tell them apart.
    """
    numbers = (uuid.UUID(int=number) for number in count(1))
    builder = _TapeBuilder(Evaluator(limits), Demand(limits), new_id or numbers.__next__)
    builder.run(block, arguments, {})
    return qml.tape.QuantumScript(builder.operators, builder.measurements, builder.shots)


class _TapeBuilder(Unroller):
    """Collects a run's operators. Those that depend on a measurement become conditional."""

    def __init__(
        self, evaluator: Evaluator, demand: Demand, new_id: Callable[[], uuid.UUID]
    ) -> None:
        super().__init__(evaluator, demand)
        self._new_id = new_id
        self.operators: list[Any] = []
        self.measurements: list[Any] = []
        self.shots: int | None = None
        self._kernels = 0
        self._measured: dict[Unknown, Any] = {}
        self._allocated: dict[Hashable, Any] = {}
        self._condition: Any = None

    def emit(self, instruction: Instruction) -> None:
        if isinstance(instruction, Release):
            self.operators.append(qml.allocation.Deallocate(self._labels(instruction.wires)))

    def gate(self, gate: Gate) -> None:
        self.count(1, gate.site)
        operands = (*gate.params, *gate.wires)
        unknown = [v for v in operands if isinstance(v, Unknown) and v not in self._allocated]
        if unknown:
            self._each_case(gate, unknown)
            return
        params = [value.concrete() for value in gate.params]  # type: ignore[union-attr]
        op = gate.kind.build(params, self._labels(gate.wires))
        self.operators.append(
            op if self._condition is None else qml.ops.Conditional(self._condition, op)
        )

    def measure(self, measure: Measure) -> Sequence[Value]:
        if self._condition is not None:
            raise _no_tape("A measurement is conditional on another", measure.site)
        wires, uid = self._labels(measure.wires), str(self._new_id())
        if measure.plane:
            op = self._in_plane(measure, wires, uid)
        elif measure.pauli_word is None:
            op = qml.ops.MidMeasure(wires, measure.reset, measure.postselect, meas_uid=uid)
        else:
            op = qml.ops.PauliMeasure(measure.pauli_word, wires, measure.postselect, meas_uid=uid)
        self.operators.append(op)
        outcomes = super().measure(measure)
        self._measured[outcomes[0]] = op  # type: ignore[index]
        return outcomes

    def _in_plane(self, measure: Measure, wires: Sequence[Hashable], uid: str) -> Any:
        from pennylane.ftqc import ParametricMidMeasure  # It is slow to import.

        (angle,) = measure.params
        if not isinstance(angle, Known):
            raise _no_tape("A measurement's angle depends on another", measure.site)
        settings = {"reset": measure.reset, "postselect": measure.postselect, "meas_uid": uid}
        return ParametricMidMeasure(wires, angle=angle.concrete(), plane=measure.plane, **settings)

    def allocate(self, allocate: Allocate) -> Sequence[Value]:
        variables = super().allocate(allocate)
        for variable in variables:
            self._allocated[variable] = DynamicWire(self._new_id())
        labels = self._labels(variables)
        states = qml.allocation.AllocateState
        if allocate.state in list(states):
            state = states(allocate.state)
            self.operators.append(qml.allocation.Allocate(labels, state, allocate.restored))
            return variables
        self.operators.append(qml.allocation.Allocate(labels, states.ZERO, False))
        with qml.QueuingManager.stop_recording():
            for name, adjoint in preparation(allocate.state, allocate.site):
                ops = [getattr(qml, name)(label) for label in labels]
                self.operators += map(qml.adjoint, ops) if adjoint else ops
        return variables

    def readout(self, readout: Readout) -> Sequence[Value]:
        if self._condition is not None:
            raise _no_tape("A terminal measurement is conditional on an outcome", readout.site)
        params = [
            value.concrete() if isinstance(value, Known) else self._outcome(value, readout.site)
            for value in readout.params
        ]
        self.measurements.append(readout.statistic.build(params, self._labels(readout.wires)))
        return super().readout(readout)

    def kernel(self, kernel: Kernel, env: Env) -> Sequence[Value]:
        self._kernels += 1
        if self._kernels > 1:
            raise _no_tape("The workflow runs more than one QNode", kernel.site)
        (shots,) = read(env, [kernel.shots])
        self.shots = None if shots is None else int(shots.value)
        return self.run(kernel.block, (), env)

    def wrapped(self, wrapped: Wrapped, env: Env) -> Sequence[Value]:
        raise _no_tape("The workflow takes a derivative", wrapped.site)

    def branch(self, branch: Branch, env: Env) -> Sequence[Value]:
        (selector,) = read(env, [branch.selector])
        if isinstance(selector, Known):
            return self.run(branch.arms[int(selector.value)], (), env)
        outcome, outer, results = self._outcome(selector, branch.site), self._condition, []
        for position, arm in enumerate(branch.arms):
            taken = outcome == position
            self._condition = taken if outer is None else outer & taken
            results.append(self.run(arm, (), env))
        self._condition = outer
        return [self.evaluator.trace(select, selector, *c) for c in zip(*results, strict=True)]

    def _each_case(self, gate: Gate, unknown: list[Unknown]) -> None:
        """A gate whose operands depend on measurements, as one conditional gate for each case."""
        choice = one_of(unknown, self.demand.limits)
        if choice is None:
            reason = f"{gate.kind.name} depends on a callback or a terminal measurement"
            raise _no_tape(reason, gate.site)
        envs = [dict(zip(unknown, case, strict=True)) for case in choice.cases]
        gates = [
            replace(gate, params=read(env, gate.params), wires=read_wires(env, gate.wires))
            for env in envs
        ]
        arms = tuple(Block((), [case]) for case in gates)
        self.branch(Branch(choice.select(self.evaluator), arms, site=gate.site), {})

    def _outcome(self, value: Unknown, site: Site | None) -> Any:
        """PennyLane's measurement value for something computed from outcomes."""
        roots = causes([value])
        if not all(root in self._measured for root in roots):
            raise _no_tape("A value depends on a terminal measurement", site)
        measurements = [self._measured[root] for root in roots]
        if roots == [value]:
            return qml.ops.MeasurementValue(measurements)

        def compute(*bits: Any) -> Any:
            columns = np.broadcast_arrays(*(np.asarray(bit, np.int64) for bit in bits))
            given = {root: column.ravel() for root, column in zip(roots, columns, strict=True)}
            return evaluate([value], given)[0].reshape(columns[0].shape)[()]

        return qml.ops.MeasurementValue(measurements, compute)

    def _labels(self, wires: Sequence[Hashable]) -> list[Hashable]:
        return [self._allocated.get(wire, wire) for wire in wires]

    def check_size(self, steps: int, site: Site | None) -> None:
        check_tape_size(steps, site)

    def unknown_length(self, limits: Sequence[Value], site: Site | None) -> PevalError:
        return _no_tape("A loop's length depends on a measurement", site)


def check_tape_size(steps: int, site: Site | None = None) -> None:
    """Refuse a tape that takes more than `MAX_OPERATORS` operators and loop steps."""
    if steps > MAX_OPERATORS:
        message = f"The tape would take more than {MAX_OPERATORS:,} operators and loop steps."
        raise PevalError(Code.LIMIT, message, "Use resources(), mlir() or run().", site)


def _no_tape(reason: str, site: Site | None) -> PevalError:
    message = f"{reason}, so the program is not one tape."
    return PevalError(Code.UNSUPPORTED, message, "Use resources(), mlir() or run().", site)
