"""The gates of PennyLane's `QROM`, from its table as one array.

PennyLane makes an operator of each row, a `Select` of all those, and then a controlled operator of
each row again. Here the `Select` has a kind that holds one entry and takes the table as its one
parameter, and each row goes straight to its CNOTs.
"""

from collections.abc import Collection, Hashable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pennylane as qml

from peval.arithmetic.circuit import AND, UNAND
from peval.arithmetic.emit import gate_kind
from peval.core.evaluator import Evaluator
from peval.core.values import Array, Known
from peval.decomposition.requests import Request
from peval.decomposition.retrace import Retrace
from peval.decomposition.routes import Route
from peval.decomposition.rule_runs import run_rule
from peval.ir.nodes import Gate, Instruction, Kind
from peval.operators import _pennylane as private
from peval.operators.kinds import OperatorKind, kind_of, split
from peval.operators.options import base_name
from peval.operators.skeletons import Walk, rebuild

_PASSED_OVER = frozenset({"Select", "BasisEmbedding", "BasisState"})
"""The operators that no gate or rule of the user's may be for, if a table is to stay an array."""


def qrom(
    evaluator: Evaluator, chosen: Collection[str], route: Route, request: Request
) -> Retrace | None:
    """Run the rule on the table's first rows, and give the whole table to the `Select` in it."""
    kind, (table,) = request.kind, request.params
    if type(table) is not Known or not _PASSED_OVER.isdisjoint(map(base_name, chosen)):
        return None
    rows = table.value
    # The rule swaps among as many rows as fit in the wires, whatever follows them in the table.
    most_swapped = 1 << (kind.wire_count // max(rows.shape[-1], 1)).bit_length() - 1
    head = Known(rows[: 2 * most_swapped], table.weak)
    if len(rows) <= len(head.value) or not _are_bits(rows):
        return None
    shorter = kind_of(kind.skeleton, ((rows.dtype, head.value.shape),), kind.wire_count)
    run = run_rule(evaluator, route, request._replace(kind=shorter, params=(head,)))
    code: list[Instruction] = []
    for step in run.block.code:
        if type(step) is not Gate:
            return None
        whole = _with_table(step, head.value, rows) if step.kind.base == "Select" else step
        if whole is None:
            return None
        code.append(whole)
    return replace(run, block=replace(run.block, code=code), values=request.params)


def _are_bits(rows: Array) -> bool:
    return bool(((rows == 0) | (rows == 1)).all())


def _with_table(select: Any, head: Array, rows: Array) -> Gate | None:
    """The `Select` of all the rows, given that of the first ones."""
    op = select.kind.example()
    entries = private.peel_modifiers(op)[0].hyperparameters["ops"]
    given = [value.value for value in select.params]
    if len(rows) % len(entries[0].data) or not np.array_equal(given, head):
        return None
    table = Known(rows.astype(given[0].dtype))
    skeleton = "table", Walk((), range(len(select.wires))).visit(op)
    kind = kind_of(skeleton, ((table.value.dtype, table.value.shape),), len(select.wires))
    return Gate(kind, (table,), select.wires)


def controlled_row(
    kind: OperatorKind, params: Sequence[Known], wires: Sequence[Hashable]
) -> list[Gate] | None:
    """A CNOT for each bit that is set in a `BasisState` with one control."""
    bits = params[0].value.tolist() if len(params) == 1 and params[0].value.ndim == 1 else None
    if bits is None or kind.control_values != (True,) or not {0, 1}.issuperset(bits):
        return None
    return _cnots(bits, wires)


def _cnots(bits: Sequence[int], wires: Sequence[Hashable]) -> list[Gate]:
    cnot, control = gate_kind("CNOT", 2), wires[0]
    return [Gate(cnot, (), (control, w)) for bit, w in zip(bits, wires[1:], strict=False) if bit]


def unary_iteration(
    kind: OperatorKind, params: Sequence[Known], wires: Sequence[Hashable]
) -> list[Gate] | None:
    """A ladder of ANDs that counts through the addresses of a table, and controls each entry."""
    if kind.skeleton[0] != "table":
        return None
    with qml.QueuingManager.stop_recording():
        select = private.peel_modifiers(rebuild(kind.skeleton[1], (), range(len(wires))))[0]
        address, work, entries = (
            select.hyperparameters[k] for k in ("control", "work_wires", "ops")
        )
        if len(address) < 2 or select.hyperparameters["partial"]:
            return None
        flags, spare = work[: len(address) - 1], work[len(address) - 1 :]
        entry, _, places = split(qml.ctrl(entries[0], flags[-1], work_wires=spare))
    entry_wires = tuple([wires[place] for place in places])  # type: ignore[call-overload]
    width = len(entries[0].data)
    table = params[0].value
    if width == 1:
        loads = (_cnots(row, entry_wires) for row in table.tolist())
    else:  # A product of rows, which the rule swaps afterwards.
        blocks = table.reshape(-1, width, table.shape[1])
        loads = ([Gate(entry, tuple(map(Known, rows)), entry_wires)] for rows in blocks)
    ladder = _Ladder([wires[i] for i in address], [wires[i] for i in flags])
    last, gates = len(table) // width - 1, ladder.opened()
    for position, load in enumerate(loads):
        gates += load
        gates += ladder.advanced(position) if position < last else ladder.closed(position)
    return gates


class _Ladder:
    """Each rung is an AND of the rung above and one more bit of the address, high bits first."""

    def __init__(self, address: Sequence[Hashable], flags: Sequence[Hashable]) -> None:
        self._rungs = list(zip([address[0], *flags], address[1:], flags, strict=False))
        self._cnot = gate_kind("CNOT", 2)
        self._next = _and((1, 0))
        self._undo = _and((1, 1), adjoint=True)
        with qml.QueuingManager.stop_recording():
            self._on_zero = split(qml.ctrl(qml.X(1), control=0, control_values=[0]))[0]

    def opened(self) -> list[Gate]:
        """The gates that make the last flag say whether the address is 0."""
        first, *others = self._rungs
        return [Gate(_and((0, 0)), (), first), *[Gate(self._next, (), rung) for rung in others]]

    def advanced(self, address: int) -> list[Gate]:
        """The gates that take the last flag from one address to the next."""
        rungs = self._rungs
        carries = (address ^ (address + 1)).bit_length() - 1
        turned = len(rungs) - carries  # The highest bit that changes.
        above, bit, flag = rungs[max(turned - 1, 0)]
        is_low_half = turned == 1 and not address >> len(rungs)
        flips = [Gate(self._on_zero if is_low_half else self._cnot, (), (above, flag))]
        if turned == 0:
            flips.append(Gate(self._cnot, (), (bit, flag)))
        below = rungs[max(turned, 1) :]
        undone = [Gate(self._undo, (), rung) for rung in reversed(below)]
        return [*undone, *flips, *[Gate(self._next, (), rung) for rung in below]]

    def closed(self, address: int) -> list[Gate]:
        """The gates that clear the flags, which stand at this address."""
        top, *bits = (address >> place & 1 for place in range(len(self._rungs), -1, -1))
        values = zip([top, *[1] * len(bits)], bits, self._rungs, strict=False)
        return [Gate(_and((a, b), adjoint=True), (), rung) for a, b, rung in values][::-1]


def _and(values: tuple[int, int], adjoint: bool = False) -> Kind:
    return gate_kind(UNAND if adjoint else AND, 3, values)
