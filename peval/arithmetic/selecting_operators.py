"""The constructions of PennyLane's operators that pick states out: controls and look-ups."""

from collections.abc import Hashable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import pennylane as qml

from peval.arithmetic.circuit import CNOT, Circuit, Foreign, Register
from peval.arithmetic.controls import flip, flip_all, flip_sign, swap
from peval.arithmetic.selection import look_up, select
from peval.arithmetic.use import Use
from peval.capture.operator_queue import active
from peval.core.errors import Code, PevalError
from peval.operators.kinds import split

_PAULIS = (qml.X, qml.Y, qml.Z)
_CONTROLLED = {"PauliX": CNOT, "PauliY": "CY", "PauliZ": "CZ"}


def sign_of_state(use: Use) -> None:
    wires = use.wires(use.base.wires)[::-1]
    with use.circuit.negated([w for w, bit in zip(wires, use["arr_bin"], strict=True) if not bit]):
        flip_sign(use.circuit, [*use.controls, *wires])


def grover(use: Use) -> None:
    circuit, (*others, last) = use.circuit, use.wires(use.base.wires)[::-1]

    def change_basis() -> None:
        for wire in others:
            circuit.gate("Hadamard", wire)
        circuit.negate(others)
        circuit.gate("PauliZ", last)

    with circuit.around(change_basis):
        flip(circuit, [*use.controls, *others], last)
    flip_sign(circuit, use.controls)


def controlled_pauli(use: Use) -> None:
    circuit, wires = use.circuit, use.wires(use.base.wires)
    in_use = [*use.controls, *wires]
    has_way = circuit.free or circuit.prices.keeps_many_controls or circuit.borrow(1, in_use)
    if len(in_use) > 3 and not has_way:
        message = "With no spare wire, it cannot be made of Toffolis."
        raise PevalError(Code.NO_ROUTE, message, "Raise num_work_wires, or leave a wire idle.")
    if use.base.name == "SWAP":
        swap(circuit, use.controls, *wires)
    else:
        _apply_pauli(circuit, use.controls, use.base.name, wires[0])


def _apply_pauli(circuit: Circuit, controls: Register, name: str, wire: int) -> None:
    if len(controls) > 1:
        _apply_word(circuit, controls, [(name, wire)])
    else:
        circuit.gate(_CONTROLLED[name] if controls else name, *controls, wire)


def _apply_word(circuit: Circuit, controls: Register, word: Sequence[tuple[str, int]]) -> None:
    """In the basis where each Pauli is an X, one gate with many controls serves them all."""

    def change_basis() -> None:
        for name, wire in word:
            if name == "PauliZ":
                circuit.gate("Hadamard", wire)
            elif name == "PauliY":
                circuit.append(Foreign(qml.S, (wire,), is_inverted=True))

    with circuit.around(change_basis):
        flip_all(circuit, controls, [wire for _, wire in word])


def qrom(use: Use) -> None:
    bits = np.asarray(use.base.data[0]) != 0
    rows = [int.from_bytes(row, "little") for row in np.packbits(bits[:, ::-1], 1, "little")]
    address, target = use.register("control_wires"), use.register("target_wires")
    look_up(use.circuit, use.controls, address, rows, target)


def select_operator(use: Use) -> None:
    circuit, capture = use.circuit, active.get()
    assert capture is not None
    operators: dict[Hashable, Any] = {}

    def key(op: Any) -> Hashable:
        if type(op) in _PAULIS:
            return op.name, *use.wires(op.wires)
        found = split(op, capture.tracing.value_of, capture.wire_of)
        operators[found] = op
        return found

    def entry(op: Any) -> tuple[Hashable, ...]:
        factors = list(_factors(op))
        if all(type(factor) in _PAULIS for factor in factors):
            return tuple(map(key, factors)) * (use.power % 4)
        with qml.QueuingManager.stop_recording():
            return tuple(map(key, factors if use.power == 1 else [qml.pow(op, use.power)]))

    def is_word(factors: tuple[Any, ...]) -> bool:
        """Whether they are Paulis on different qubits."""
        wires = {factor[1] for factor in factors if factor not in operators}
        return len(wires) == len(factors) and (len(wires) < 2 or not circuit.shared)

    def apply(controls: Register, factors: tuple[Any, ...]) -> None:
        if len(controls) > 1 and is_word(factors):
            _apply_word(circuit, controls, factors)
            return
        for factor in factors:
            if factor in operators:
                circuit.append(Foreign(partial(_controlled, operators[factor]), tuple(controls)))
            else:
                _apply_pauli(circuit, controls, *factor)

    entries, address = list(map(entry, use["ops"])), use.register("control")
    flipped = use.register("target_wires") if all(map(is_word, entries)) else None
    select(circuit, use.controls, address, entries, apply, use["partial"], flipped)


def _factors(op: Any) -> Iterator[Any]:
    """In the order that they act."""
    if type(op) is qml.ops.Prod:
        for operand in reversed(op.operands):
            yield from _factors(operand)
    elif type(op) is not qml.Identity:
        yield op


def _controlled(op: Any, *controls: Hashable) -> None:
    if controls:
        qml.ctrl(op, controls)
    else:
        qml.apply(op)
