"""The states that an operator is defined for. Its rules may do anything to the others."""

from collections.abc import Hashable, Iterator, Sequence
from typing import Any

import numpy as np
import pennylane as qml

from peval.core.values import Array
from peval.frontend import _pennylane as private
from peval.frontend.simulation import NotSimulated, Simulation

_MODULAR = ("x_wires", "y_wires", "output_wires")
_STARTS_AT_ZERO = {
    "ArbitraryStatePreparation",
    "CosineWindow",
    "MottonenStatePreparation",
    "MPSPrep",
    "MultiplexerStatePreparation",
    "QROMStatePreparation",
    "SumOfSlatersPrep",
    "Superposition",
}


def random_input(op: Any, wires: Sequence[Hashable], random: np.random.Generator) -> Array:
    """A state of `wires` with a random amplitude for each basis state that the operator takes."""
    shape = (2,) * len(wires)
    state = random.normal(size=shape) + 1j * random.normal(size=shape)
    base, is_adjoint, _ = private.peel_modifiers(op)
    is_fourier = base.name == "PhaseAdder"
    bounds = list(_bounds(op, is_fourier))
    for register, bound in bounds:
        value: Any = 0
        for wire in register:
            bit = np.arange(2).reshape([2 if label == wire else 1 for label in wires])
            value = 2 * value + bit
        state = state * (value < bound)
    state = np.asarray(state / np.linalg.norm(state))
    before = [qml.QFT(base.hyperparameters["x_wires"])] if is_fourier else []
    if is_adjoint and bounds:  # It is defined for what its inverse gives.
        before.append(qml.adjoint(op, lazy=False))
    ((state,),) = Simulation(wires, state).run(before).states().values()
    return state.reshape(shape)


def _bounds(op: Any, is_fourier: bool) -> Iterator[tuple[Sequence[Hashable], int]]:
    """Registers, each with a number that its value is below.

    `is_fourier` says that a QFT comes between those values and the operator.
    """
    data = op.hyperparameters
    if data.get("work_wire_type") != "borrowed":
        for name in ("work_wires", "work_wire"):
            if data.get(name) is not None:
                yield qml.wires.Wires(data[name]), 1
    if isinstance(op, qml.operation.StatePrepBase) or op.name in _STARTS_AT_ZERO:
        yield op.wires, 1
    if op.name == "TemporaryAND":
        yield op.wires[-1:], 1
    if op.name == "QROM":
        yield data["target_wires"], 1
    if op.name == "Select" and data.get("partial"):
        yield data["control"], len(data["ops"])
    if data.get("output_wires_zeroed"):
        yield data["output_wires"], 1
    if op.name == "PhaseAdder" and not is_fourier and data["mod"] != 2 ** len(data["x_wires"]):
        raise NotSimulated("it is only defined for some states of the Fourier basis")
    if data.get("mod") is not None:
        yield from ((data[name], data["mod"]) for name in _MODULAR if name in data)
    if op.name == "ChangeOpBasis":
        is_fourier = op.operands[-1].name == "QFT"
    for part in _operators_in([*data.values(), getattr(op, "operands", ())]):
        yield from _bounds(part, is_fourier)


def _operators_in(items: Sequence[Any]) -> Iterator[Any]:
    for item in items:
        if isinstance(item, qml.operation.Operator):
            yield item
        elif isinstance(item, list | tuple):
            yield from _operators_in(item)
