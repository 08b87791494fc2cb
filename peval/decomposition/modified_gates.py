"""Applying the adjoints and controls around a region to the gates inside it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pennylane as qml
from pennylane.exceptions import WireError

from peval.capture.operator_queue import Capture
from peval.core.errors import Code, PevalError
from peval.core.evaluator import Evaluator
from peval.core.values import Cause, Source, Unknown
from peval.introspection.placeholders import Placeholder
from peval.ir.classical_code import INDEX
from peval.ir.nodes import Block, Gate, Wire
from peval.operators import _pennylane as private


@dataclass(frozen=True)
class Control:
    """The arguments of one `qml.ctrl`."""

    wires: tuple[Wire, ...]
    values: tuple[bool, ...]
    work_wires: tuple[Wire, ...]
    work_wire_type: str


Modifier = Control | None
"""`None` is the adjoint."""


def open_region(gate: Any) -> tuple[Block, list[Any], list[Modifier]]:
    """A region's block, its arguments, and the modifiers around it, innermost first."""
    markers = [np.array(position) for position in range(len(gate.params))]
    op = gate.kind.build(markers, range(len(gate.wires)))

    def wires(positions: Sequence[int]) -> tuple[Wire, ...]:
        return tuple(gate.wires[position] for position in positions)

    modifiers: list[Modifier] = []
    while hasattr(op, "base"):
        if isinstance(op, private.ADJOINTS):
            modifiers.append(None)
        else:
            values = tuple(map(bool, op.control_values))
            work = wires(op.work_wires)
            modifiers.append(Control(wires(op.control_wires), values, work, op.work_wire_type))
        op = op.base
    arguments = [*(gate.params[int(marker)] for marker in op.data), *wires(op.wires)]
    return op.hyperparameters["block"], arguments, modifiers[::-1]


class ModifiedGates:
    """Applies adjoints and controls to a gate through PennyLane, and caches the code by kind."""

    def __init__(self, evaluator: Evaluator) -> None:
        self._evaluator = evaluator
        self._blocks: dict[tuple[Any, ...], Block] = {}

    def apply(self, gate: Gate, modifiers: Sequence[Modifier]) -> tuple[Block, list[Any]]:
        """Code for the modified gate, and its arguments. Wires that coincide become one."""
        positions: dict[Wire, int] = {}

        def number(wires: Sequence[Wire]) -> tuple[int, ...]:
            return tuple(positions.setdefault(wire, len(positions)) for wire in wires)

        own = number(gate.wires)
        numbered = tuple(
            m and replace(m, wires=number(m.wires), work_wires=number(m.work_wires))
            for m in modifiers
        )
        key = gate.kind, own, numbered
        if key not in self._blocks:
            try:
                self._blocks[key] = self._trace(gate, own, numbered, len(positions))
            except (ValueError, WireError) as error:
                labels = ["run-time" if isinstance(w, Unknown) else w for w in gate.wires]
                message = f"{gate.kind.name} on wires {labels} would use one wire twice: {error}"
                fix = "Keep its wires, control wires and work wires apart."
                raise PevalError(Code.BAD_WIRES, message, fix) from error
        return self._blocks[key], [*gate.params, *positions]

    def _trace(
        self, gate: Any, own: tuple[int, ...], modifiers: Sequence[Any], wire_count: int
    ) -> Block:
        capture = Capture(self._evaluator, is_rule=True)
        cause = Cause(Source.RULE_PARAMETER)
        params = [Unknown(value.aval, cause) for value in gate.params]
        labels = [Placeholder(Unknown(INDEX, cause), i) for i in range(wire_count)]
        if len(set(own)) < len(own) and not issubclass(gate.kind.base_class, qml.ops.CompositeOp):
            raise WireError("its wires must differ.")
        with self._evaluator.scope(closed=True), capture.frame() as code:
            op = gate.kind.build([*map(capture.tracing.wrap, params)], [labels[i] for i in own])
            qml.QueuingManager.append(op)
            for m in modifiers:
                if m is None:
                    op = qml.adjoint(op)
                else:
                    control, work = ([labels[i] for i in w] for w in (m.wires, m.work_wires))
                    op = qml.ctrl(op, control, list(m.values), work or None, m.work_wire_type)
        return Block((*params, *(label.variable for label in labels)), code)
