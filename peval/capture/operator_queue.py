"""The queue that turns the operators which a function or rule applies into IR instructions.

The function runs as it would on a tape, building real operators, but inside a JAX trace. So
whatever works in tape mode works here, and run-time values and control flow stay symbolic.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, ClassVar, TypeVar

import jax
import numpy as np
import pennylane as qml
from jax.core import ShapedArray
from pennylane.allocation import Allocate as AllocateOp
from pennylane.allocation import Deallocate
from pennylane.measurements import MeasurementProcess
from pennylane.queuing import QueuingManager
from pennylane.wires import DynamicWire

from peval.capture.jax_trace import Traced, Tracing
from peval.core._jax import current_trace, is_untraced
from peval.core.errors import Code, PevalError, Site
from peval.core.evaluator import Evaluator
from peval.core.recursion import one_level_deeper
from peval.core.values import Cause, Source, Unknown
from peval.introspection.classes import descends_from
from peval.introspection.mutable_state import Place
from peval.introspection.placeholders import Placeholder
from peval.introspection.source_lines import user_site
from peval.introspection.unsettled_state import settle
from peval.ir.classical_code import INDEX, classical_code
from peval.ir.nodes import (
    Allocate,
    Block,
    Branch,
    Gate,
    Instruction,
    Measure,
    Origin,
    Release,
    Wire,
)
from peval.ir.walk import free_variables
from peval.operators.kinds import split

Result = TypeVar("Result")

OUTCOME = ShapedArray((), np.int64)
FOREIGN_OUTCOME = "The function or rule uses the outcome of a measurement that was made outside it."

active: ContextVar[Capture | None] = ContextVar("capture", default=None)


class InsideJax(BaseException):
    """An operator or QNode was used under one of JAX's transformations, such as `jax.jit`."""


class Region(qml.operation.Operation):  # type: ignore[misc]
    """Control flow in the shape of an operator, so that adjoints and products can hold it.

    The block takes the operator's parameters and then its wires.
    """

    resource_keys: ClassVar[set[str]] = set()
    grad_method = None

    def __init__(self, *params: Any, wires: Any, block: Block) -> None:
        super().__init__(*params, wires=wires)
        self.hyperparameters["block"] = block

    @property
    def resource_params(self) -> dict[str, Any]:
        return {}


class Capture:
    """One run of a function or rule. It is also PennyLane's queue for that run."""

    def __init__(self, evaluator: Evaluator, *, is_rule: bool, keeps_loops: bool = True) -> None:
        self.evaluator = evaluator
        self.tracing = Tracing(evaluator, locates=not is_rule)
        self.is_rule = is_rule
        self.keeps_loops = keeps_loops
        """Whether loops with known bounds stay loops, where their bodies can be traced."""
        self.device: tuple[int, int | None] = (0, None)
        """The number of wires and shots of the QNode that is running."""
        self.redirect: Callable[[Any], Any] = lambda directive: directive
        """Called with each directive, and gives the one to use."""
        self.placeholders: dict[Unknown, Hashable] = {}
        self.borrowed: Sequence[Hashable] = ()
        """For a rule, idle wires in any state that it may use and must restore."""
        self.repeats = 0
        """How many more times loop bodies have been traced, to check their side effects."""
        self.unsettled: list[Place] = []
        """Where run-time control flow has changed Python state."""
        self.is_for_qjit = False
        """Whether code whose meaning differs between a tape and capture has that of capture."""
        self.has_early_readout = False
        """Whether a terminal measurement has been read out before its function returned."""
        self._frames = 0
        self._measured_at: dict[int, tuple[Any, list[Instruction], int]] = {}
        self._allocated: dict[DynamicWire, Unknown] = {}
        self._awaited: dict[DynamicWire, Unknown] | None = None
        """Inside a region, the wires whose allocation still waits in the queue around it."""
        self._outcomes: dict[Any, Traced] = {}
        # An operator is only applied if nothing takes it as an argument later, so it waits here.
        self._pending: dict[int, tuple[Any, Site | None]] = {}
        self._applied: dict[int, tuple[Any, list[Instruction], Instruction]] = {}

    @contextmanager
    def frame(self) -> Iterator[list[Instruction]]:
        """Record into a new block, which may read the values around it."""
        self.flush()
        token = active.set(self)
        QueuingManager.add_active_queue(self)
        self._frames += 1
        try:
            with self.tracing.current(), self.evaluator.scope() as code:
                yield code
                self.flush()
        finally:
            self._pending.clear()
            QueuingManager.remove_active_queue()
            active.reset(token)
            self._frames -= 1
            if self.unsettled and not self._frames:
                settle(self.unsettled)

    @property
    def is_recording(self) -> bool:
        """False inside one of PennyLane's own queues, such as that of `qml.adjoint(function)`."""
        return QueuingManager.active_context() is self

    def check_trace(self) -> None:
        """Raise `InsideJax` if one of JAX's own traces is running inside this one."""
        if current_trace() is not self.tracing and not is_untraced():
            raise InsideJax

    def append(self, op: Any, **_: Any) -> None:
        self.check_trace()
        self._pending[id(op)] = op, self.tracing.site()

    def remove(self, op: Any) -> None:
        if self._pending.pop(id(op), None) is None and id(op) in self._applied:
            _, code, instruction = self._applied.pop(id(op))
            position = code.index(instruction)
            del code[position]
            for key, (measurement, block, later) in self._measured_at.items():
                if block is code and later > position:
                    self._measured_at[key] = measurement, block, later - 1

    def update_info(self, op: Any, **_: Any) -> None:
        """Part of PennyLane's queue protocol. Nothing here reads the annotations."""

    def flush(self) -> None:
        """Turn the waiting operators into instructions."""
        pending, self._pending = self._pending, {}
        code = self.evaluator.code
        for key, (op, site) in pending.items():
            if not descends_from(type(op), MeasurementProcess):
                instruction = self._instruction(op, site)
                code.append(instruction)
                self._applied[key] = op, code, instruction
            else:
                self._measured_at[key] = op, code, len(code)

    def code_after(self, measurement: Any) -> Sequence[Instruction]:
        """What has been applied since a terminal measurement was made."""
        _, code, position = self._measured_at.get(id(measurement), (None, [], 0))
        return code[position:]

    def structured(self, build: Callable[[], Result]) -> Result:
        """Run `build`, which emits control flow. Inside a PennyLane queue, that is a `Region`."""
        self.check_trace()
        if self.is_recording:
            self.flush()
            with one_level_deeper():
                return build()
        outer, self._awaited = self._awaited, {}
        try:
            with one_level_deeper(), self.frame() as code:
                result = build()
        finally:
            self._awaited = outer
        self.evaluator.code.extend(classical_code(code))
        free = free_variables(Block((), code))
        params = [v for v in free if v not in self.placeholders]
        wires = [v for v in free if v in self.placeholders]
        Region(
            *map(self.tracing.wrap, params),
            wires=[self.placeholders[wire] for wire in wires],
            block=Block((*params, *wires), code),
        )
        return result

    def measure(self, op: Any) -> Traced:
        """Apply a mid-circuit measurement now, and give its outcome."""
        self.flush()
        return self._outcomes[op]

    def label_of(self, tracer: Any) -> Hashable:
        """The label for a run-time wire index. Equal expressions get the same one."""
        variable = self.tracing.value_of(tracer)
        assert isinstance(variable, Unknown)
        if variable not in self.placeholders:
            self.placeholders[variable] = Placeholder(variable, 2**20 + len(self.placeholders))
        return self.placeholders[variable]

    def wire_of(self, label: Any) -> Wire:
        """The IR wire for a PennyLane label: the label itself, or the variable behind it."""
        if type(label) is int:
            return label
        if isinstance(label, Placeholder):
            return label.variable
        if isinstance(label, DynamicWire):
            if label not in self._allocated and self._awaited is not None:
                if label not in self._awaited:
                    self._awaited[label] = Unknown(INDEX, Cause(Source.ALLOCATION))
                    self.placeholders[self._awaited[label]] = label
                return self._awaited[label]
            if label not in self._allocated:
                message = "An allocated wire is used after its release."
                fix = "Use it only inside its `with qml.allocate(...)` block."
                raise PevalError(Code.BAD_WIRES, message, fix, user_site())
            return self._allocated[label]
        if isinstance(label, jax.core.Tracer):
            return self.tracing.value_of(label)
        if isinstance(label, str) and "Traced<" in label:
            message = "A wire's label is made from the text of a run-time value."
            fix = "Use the integer as the wire, or list it in static_argnums."
            raise PevalError(Code.NEEDS_VALUE, message, fix, user_site())
        return int(label) if isinstance(label, np.integer | jax.Array) else label

    def _instruction(self, op: Any, site: Site | None) -> Instruction:
        if not descends_from(type(op), *_SPECIAL):
            kind, params, wires = split(op, self.tracing.value_of, self.wire_of)
            return Gate(kind, params, wires, None if self.is_rule else Origin(kind.name, site))
        if isinstance(op, AllocateOp):
            cause = Cause(Source.ALLOCATION, site=site)
            variables = {label: Unknown(INDEX, cause) for label in op.wires}
            self._allocated.update(variables)
            self.placeholders.update({variable: label for label, variable in variables.items()})
            return Allocate(tuple(variables.values()), str(op.state), op.restored, site)
        wires = tuple(map(self.wire_of, op.wires))
        if isinstance(op, Deallocate):
            for label in op.wires:
                del self._allocated[label]
            return Release(wires)
        if isinstance(op, qml.ops.Conditional):
            taken = self.tracing.value_of(self.outcome_of(op.meas_val) != 0)
            arms = Block((), []), Block((), [self._instruction(op.base, site)])
            return Branch(taken, arms, site=site)
        plane = _plane_of(op, site)
        if not plane and type(op) not in (qml.ops.MidMeasure, qml.ops.PauliMeasure):
            message = f"{type(op).__name__} is a measurement that peval cannot compile."
            fix = "Rotate into its basis, and use qml.measure."
            raise PevalError(Code.UNSUPPORTED, message, fix, site)
        outcome = Unknown(OUTCOME, Cause(Source.MEASUREMENT, site=site, domain=range(2)))
        self._outcomes[op] = Traced(self.tracing, outcome)
        reset, word = getattr(op, "reset", False), getattr(op, "pauli_word", None)
        measure = Measure(wires, (outcome,), reset, op.postselect, word)
        if plane:
            measure.plane, measure.params = plane, (self.tracing.value_of(op.angle),)
        measure.origin = None if self.is_rule else Origin(measure.name, site)
        return measure

    def outcome_of(self, measurement_value: Any) -> Any:
        """The run-time value of an expression in mid-circuit measurements."""
        if not all(op in self._outcomes for op in measurement_value.measurements):
            raise PevalError(Code.CAPTURE, FOREIGN_OUTCOME, "Measure inside it.", user_site())
        return measurement_value.concretize(self._outcomes)


def _plane_of(op: Any, site: Site | None) -> str | None:
    """The plane of one of `qml.ftqc`'s measurements, and `None` for any other."""
    if not type(op).__module__.startswith("pennylane.ftqc."):
        return None
    if op.plane not in ("XY", "YZ", "ZX") or np.ndim(op.angle):
        message = f"A measurement has the plane {op.plane!r} and the angle {op.angle}."
        raise PevalError(Code.BAD_ARGUMENT, message, "Give XY, YZ or ZX, and one angle.", site)
    return str(op.plane)


_SPECIAL = (AllocateOp, Deallocate, qml.ops.Conditional, qml.ops.MidMeasure, qml.ops.PauliMeasure)


def check_closed(block: Block) -> None:
    """Refuse code that uses a value outside the loop, branch or function that made it."""
    for variable in free_variables(block):
        message = "A run-time value is used outside the loop, branch or function that made it."
        fix = "Return it or pass it as an argument. Do not store it in an outer variable."
        raise PevalError(Code.CAPTURE, message, fix, variable.producer.site)
