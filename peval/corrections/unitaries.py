"""Gates for an operator that is given as a matrix.

PennyLane picks a construction by thresholds, near which it is wrong. For a known matrix its gates
are checked, and ours are tried if they miss. A run-time matrix cannot be checked, so it gets ours
wherever PennyLane's has such a threshold.
"""

from collections.abc import Hashable, Sequence
from functools import partial
from typing import Any

import jax.numpy as jnp
import numpy as np
import pennylane as qml

from peval.capture.jax_trace import Traced
from peval.core.values import Array
from peval.corrections import factorisations as factor
from peval.corrections.stock_rule import Stock
from peval.corrections.synthesis_checks import (
    TOLERANCE,
    Construction,
    apply_first_right,
    is_run_time,
    product,
)

Wires = Sequence[Hashable]

_ONE = np.eye(2)
_HADAMARD = np.array([[1, 1], [1, -1]]) / np.sqrt(2)
_CYCLE = (_ONE - 1j * factor.PAULIS.sum(axis=0)) / 2
"""Conjugating by it takes X to Y, Y to Z and Z to X."""


def qubit_unitary(op: Any, stock: Stock) -> None:
    """For `QubitUnitary`: PennyLane's gates if they give the matrix, and otherwise ours."""
    (matrix,), wires = op.data, list(op.wires)
    if op.batch_size is not None or (is_run_time(matrix) and len(wires) != 2):
        stock.apply(op)
    elif is_run_time(matrix):
        _three_cnots(_complex(matrix), wires)
    else:
        effect = partial(product, targets=wires)
        apply_first_right(op, stock, matrix, effect, _constructions(wires))


def controlled_unitary(op: Any, stock: Stock) -> None:
    """For a `ControlledQubitUnitary`, or any other control of a one-wire gate with a matrix."""
    targets, base = list(op.base.wires), op.base
    if op.batch_size is not None or len(targets) > 2:  # A wide one is left to `qubit_unitary`.
        stock.apply(op)
        return
    matrix = base.data[0] if base.name == "QubitUnitary" else base.matrix()
    if len(targets) == 2:
        constructions = [partial(_under_control, op, make) for make in _constructions(targets)]
    else:
        constructions = [partial(_about_axis, op)]
    if not is_run_time(matrix):
        apply_first_right(op, stock, matrix, partial(product, targets=targets), constructions)
    elif "zyz" in stock.name:
        stock.apply(op)
    else:
        constructions[-1](_complex(matrix))


def special_unitary(op: Any, stock: Stock) -> None:
    """For `SpecialUnitary`, which PennyLane gives back whole if its weights are run-time values."""
    if isinstance(op.data[0], Traced):
        qml.QubitUnitary(op.matrix(), op.wires)
    else:
        stock.apply(op)


def synthesise(matrix: Any, wires: Wires) -> None:
    """Apply rotations, CNOTs and a phase that make a one- or two-qubit matrix."""
    *_, general = constructions = _constructions(list(wires))
    with qml.queuing.AnnotatedQueue() as queue:
        if is_run_time(matrix):
            general(_complex(matrix))
        else:
            apply_first_right(None, None, matrix, partial(product, targets=wires), constructions)
    for gate in queue.queue:
        if gate.name == "QubitUnitary":
            _euler(gate.data[0], list(gate.wires))
        else:
            qml.apply(gate)


def _constructions(wires: Wires) -> list[Construction]:
    """Ours, the cheapest first. The last is right for every matrix."""
    if len(wires) != 2:
        return [partial(_euler if len(wires) == 1 else _multiplexers, wires=wires)]
    few = [partial(_few_cnots, wires=wires, cnots=cnots) for cnots in range(3)]
    return [*few, partial(_three_cnots, wires=wires)]


def _complex(matrix: Any) -> Any:
    return jnp.asarray(matrix, complex)


def _module(matrix: Any) -> Any:
    return jnp if is_run_time(matrix) else np


def _phase(angle: Any) -> None:
    if is_run_time(angle) or abs(angle) > TOLERANCE / 1000:
        qml.GlobalPhase(-angle)


def _euler(matrix: Any, wires: Wires) -> None:
    *angles, phase = factor.euler_angles(matrix, _module(matrix))
    for rotation, angle in zip((qml.RZ, qml.RY, qml.RZ), angles, strict=True):
        rotation(angle, wires[0])
    _phase(phase)


def _local(matrix: Any, wires: Wires) -> None:
    for part, wire in zip(factor.tensor_factors(matrix, _module(matrix)), wires, strict=True):
        qml.QubitUnitary(part, wire)


def _turn(axis: int, angle: Any, xp: Any = np) -> Any:
    """exp(i angle P), for the Pauli of this axis."""
    return xp.cos(angle) * _ONE + 1j * xp.sin(angle) * factor.PAULIS[axis]


def _few_cnots(matrix: Array, wires: Wires, cnots: int) -> None:
    """The nearest circuit with up to two CNOTs. Each is for one of the Cartan coordinates."""
    if cnots == 0:
        _local(matrix, wires)
        return
    before, coordinates, after = factor.cartan(matrix, np)
    quarters = np.round(coordinates / (np.pi / 2))
    coordinates = coordinates - quarters * np.pi / 2
    for pauli in factor.PAULIS[quarters % 2 == 1]:
        before = np.kron(pauli, pauli) @ before
    # One CNOT wants the largest coordinate on Z, and two want the smallest on Y.
    sizes = np.abs(coordinates)
    shift = int(sizes.argmax() - 2 if cnots == 1 else sizes.argmin() - 1) % 3
    a, _, c = np.roll(coordinates, -shift)
    frame = np.linalg.matrix_power(np.kron(_CYCLE, _CYCLE), shift)
    before, after = frame.conj().T @ before, after @ frame
    with qml.QueuingManager.stop_recording():
        core = [qml.CNOT(wires)]
        if cnots == 2:
            core += [qml.RX(-2 * a, wires[0]), qml.RZ(-2 * c, wires[1]), qml.CNOT(wires)]
        else:
            before = np.kron(_turn(2, c), _HADAMARD @ _turn(2, c)) @ before
            after = after @ np.kron(_ONE, _HADAMARD)
        phase = np.angle(np.vdot(after @ product(core, wires) @ before, matrix))
    _local(before, wires)
    for gate in core:
        qml.apply(gate)
    _local(after * np.exp(1j * phase), wires)


def _three_cnots(matrix: Any, wires: Wires) -> None:
    """The circuit of Vatan and Williams, arXiv:quant-ph/0308006."""
    xp = _module(matrix)
    before, (a, b, c), after = factor.cartan(matrix, xp)
    core = xp.eye(4)
    for angle, pauli in zip((a, b, c), factor.PAULIS, strict=True):
        core = core @ (xp.cos(angle) * np.eye(4) + 1j * xp.sin(angle) * np.kron(pauli, pauli))
    phase = xp.angle(xp.vdot(after @ core @ before, matrix)) + np.pi / 4
    first, second = wires
    _local(np.kron(_ONE, _turn(2, np.pi / 4)) @ before, wires)
    qml.CNOT([second, first])
    qml.RZ(np.pi / 2 - 2 * c, first)
    qml.RY(2 * a - np.pi / 2, second)
    qml.CNOT([first, second])
    qml.RY(np.pi / 2 - 2 * b, second)
    qml.CNOT([second, first])
    _local(after @ np.kron(_turn(2, -np.pi / 4), _ONE) * xp.exp(1j * phase), wires)


def _multiplexers(matrix: Array, wires: Wires) -> None:
    blocks, angles = factor.shannon(matrix)
    qml.QubitUnitary(blocks[0], wires[1:])
    for position, axis in enumerate("ZYZ"):
        qml.SelectPauliRot(angles[position], wires[1:], wires[0], axis)
        qml.QubitUnitary(blocks[position + 1], wires[1:])


def _under_control(op: Any, construction: Construction, matrix: Any) -> None:
    settings = op.control_wires, op.control_values, op.work_wires, op.work_wire_type
    qml.ctrl(construction, *settings)(matrix)


def _about_axis(op: Any, matrix: Any) -> None:
    """Turn the rotation's axis onto Z. Each half of the controls then flips the target twice."""
    polar, azimuth, angle, phase = factor.axis_and_angle(matrix, _module(matrix))
    controls, target = list(op.control_wires), op.base.wires[0]
    zeros = [wire for wire, value in zip(controls, op.control_values, strict=True) if not value]
    middle = (len(controls) + 1) // 2
    halves = [controls[:middle], controls[middle:]]
    flips = [(halves[0], halves[1])] * 2 if middle == len(controls) else [halves, halves[::-1]] * 2
    for wire in zeros:
        qml.X(wire)
    qml.RZ(-azimuth, target)
    qml.RY(-polar, target)
    for position, (active, idle) in enumerate(flips):
        qml.ctrl(qml.X(target), active, work_wires=idle, work_wire_type="borrowed")
        qml.RZ((1 if position % 2 else -1) * angle / len(flips), target)
    qml.RY(polar, target)
    qml.RZ(azimuth, target)
    if is_run_time(phase) or abs(phase) > TOLERANCE / 1000:
        qml.ctrl(qml.GlobalPhase(-phase), controls, work_wires=[target], work_wire_type="borrowed")
    for wire in zeros:
        qml.X(wire)
