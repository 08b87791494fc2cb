"""Turning a finished circuit into IR, inside the capture of the rule that built it."""

from collections.abc import Hashable, Sequence
from functools import cache, partial
from typing import Any

import pennylane as qml

from peval.arithmetic.circuit import (
    AND,
    CNOT,
    SWAP,
    TOFFOLI,
    UNAND,
    Circuit,
    Counter,
    Foreign,
    Item,
    Load,
    Repeat,
    X,
)
from peval.capture.operator_queue import Capture
from peval.core.values import Cause, Source, Unknown
from peval.ir.classical_code import INDEX, index, loop_counter
from peval.ir.nodes import Block, Fanout, Gate, Kind, Loop
from peval.ir.wire_aliasing import MAY_BE_SHARED
from peval.operators.make_gate import make_gate


@cache
def gate_kind(name: str, wire_count: int, control_values: tuple[int, ...] = (1, 1)) -> Kind:
    """The kind of a gate that a circuit applies by name."""
    if name in (AND, UNAND):
        return make_gate(
            AND, range(3), None, adjoint=name == UNAND, control_values=control_values
        ).kind
    return make_gate(name, range(wire_count), None).kind


def emit(circuit: Circuit, capture: Capture, labels: Sequence[Hashable]) -> None:
    """Apply the circuit, whose first wires have these labels, with its other wires allocated."""
    if not circuit.allocated:
        _Emitter(capture, labels).items(circuit.items)
        return
    with qml.allocate(circuit.allocated, state="zero", restored=True) as allocated:
        capture.flush()
        _Emitter(capture, [*labels, *allocated]).items(circuit.items)


class _Emitter:
    """An X waits until its wire is read. So pairs cancel, and an AND takes a control value."""

    def __init__(self, capture: Capture, labels: Sequence[Hashable]) -> None:
        self._capture = capture
        self._labels = labels
        self._wires = list(map(capture.wire_of, labels))
        self._negated: set[int] = set()
        self._counters: dict[Counter, Unknown] = {}
        ends = tuple(Unknown(INDEX, Cause(Source.WIRE, MAY_BE_SHARED)) for _ in range(2))
        self._cnot = partial(Block, ends), partial(Gate, gate_kind(CNOT, 2), (), ends)

    def items(self, items: Sequence[Item]) -> None:
        for item in items:
            if type(item) is tuple:
                self._gate(*item)
            elif type(item) is Load:
                self._load(item)
            elif type(item) is Repeat:
                self._repeat(item)
            elif type(item) is Foreign:
                self._foreign(item)
        self._settle()

    def _settle(self, wires: Sequence[int] | None = None) -> None:
        for wire in sorted(self._negated if wires is None else self._negated.intersection(wires)):
            self._negated.remove(wire)
            self._append(gate_kind(X, 1), [wire])

    def _append(self, kind: Kind, wires: Sequence[int]) -> None:
        self._capture.evaluator.code.append(Gate(kind, (), tuple([self._wires[w] for w in wires])))

    def _gate(self, name: str, *wires: int) -> None:
        negated, values = self._negated, (1, 1)
        if name == X:
            negated.symmetric_difference_update(wires)
            return
        if not negated.isdisjoint(wires):
            if name in (AND, UNAND):
                values = int(wires[0] not in negated), int(wires[1] not in negated)
                self._settle(wires[2:])
            elif name == SWAP:
                if not negated.issuperset(wires):
                    negated.symmetric_difference_update(wires)
            else:
                self._settle(wires[:-1] if name in (CNOT, TOFFOLI) else wires)
        self._append(gate_kind(name, len(wires), values), wires)

    def _load(self, load: Load) -> None:
        self._settle(load.sources)
        params = tuple(
            self._counters[o] if isinstance(o, Counter) else index(o) for o in load.offsets
        )
        wires = tuple([self._wires[wire] for wire in (*load.sources, *load.targets)])
        block, gate = self._cnot
        self._capture.evaluator.code.append(
            Fanout(load.table, load.masks, params, wires, block([gate()]))
        )

    def _repeat(self, repeat: Repeat) -> None:
        self._settle()
        start, stop, step = map(index, (repeat.steps.start, repeat.steps.stop, repeat.steps.step))
        counter = self._counters[repeat.counter] = loop_counter(start, stop, step)
        with self._capture.evaluator.scope() as code:
            self.items(repeat.items)
        self._capture.evaluator.code.append(
            Loop(start, stop, step, (), Block((counter,), code), ())
        )

    def _foreign(self, foreign: Foreign) -> None:
        self._settle()
        apply: Any = qml.adjoint(foreign.apply) if foreign.is_inverted else foreign.apply
        apply(*(self._labels[wire] for wire in foreign.wires))
        self._capture.flush()
