"""Rotations by addition into a register that holds the phase-gradient state."""

import math
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import pennylane as qml

from peval.core.declared_errors import declare_error
from peval.core.errors import Code, PevalError
from peval.rules._addition import add_entry, significant_bits
from peval.rules._angles import nearest_steps, read_angles, worst_rounding
from peval.rules._costs import adder_key, adjoint_key
from peval.rules._registers import Registers, read_labels, read_registers

_OPERATORS = ("RZ", "RX", "RY", "PhaseShift", "CRZ", "SelectPauliRot")


def phase_gradient(
    angle_wires: Any,
    phase_grad_wires: Any,
    work_wires: Any,
    adaptive_precision: bool = True,
    op: type | str = qml.RZ,
) -> qml.decomposition.DecompositionRule:
    """A rule that rotates by adding the rounded angle into a phase-gradient register.

    >>> rule = phase_gradient(range(1, 7), range(7, 13), range(13, 18))
    >>> options = {"fixed_decomps": {qml.RZ: rule}}

    With b `angle_wires`, the angle is rounded to a multiple of 2π / 2**b, ties to even. `CRZ` and
    `SelectPauliRot` add half their angle, so theirs is rounded to a multiple of 4π / 2**b.

    Args:
        angle_wires: one wire for each bit of precision, in the state 0.
        phase_grad_wires: at least b wires, in the state that `prepare_phase_gradient` makes.
        work_wires: at least b - 1 wires in the state 0, and for `SelectPauliRot` at least one
            fewer than it has controls. The rule leaves all three registers as it found them.
        adaptive_precision: whether to cut the adder after the last set bit of a known angle.
        op: `RZ`, `RX`, `RY`, `PhaseShift`, `CRZ` or `SelectPauliRot`, as a class or a name.
    """
    name = op if isinstance(op, str) else getattr(op, "__name__", None)
    if name not in _OPERATORS:
        message = f"There is no phase-gradient rule for {name or op!r}."
        raise PevalError(Code.BAD_OPTION, message, f"Give as op one of {', '.join(_OPERATORS)}.")
    if not isinstance(adaptive_precision, bool | np.bool_):
        message = f"adaptive_precision is {adaptive_precision!r}."
        raise PevalError(Code.BAD_OPTION, message, "Give True or False.")
    registers = read_registers(angle_wires, phase_grad_wires, work_wires)
    make = _select_rule if name == "SelectPauliRot" else _rotation_rule
    rule = make(name, registers, bool(adaptive_precision))
    rule.name, rule.made_for = f"phase_gradient_{name}", name
    rule.registers = registers  # The optimiser adds whole fans of rotations into them.
    return rule


def prepare_phase_gradient(wires: Any) -> None:
    """Take b wires from 0 to the state with amplitudes exp(-2πi y / 2**b) / sqrt(2**b).

    The first wire is the most significant bit of y. The first three need only Clifford+T gates,
    and each later one a `PhaseShift`, which a rule that uses this same register refuses.
    """
    exact = [qml.Z, qml.adjoint(qml.S), qml.adjoint(qml.T)]
    for place, wire in enumerate(read_labels(wires, "wires")):
        qml.Hadamard([wire])
        if place < len(exact):
            exact[place]([wire])
        else:
            qml.PhaseShift(math.ldexp(-math.pi, -place), [wire])


def _rotation_rule(name: str, registers: Registers, adaptive: bool) -> Any:
    bits = len(registers.angle_wires)
    axis = name[-1] if name in ("RX", "RY") else "Z"

    def costs(*_: Any, **__: Any) -> dict[Any, int]:
        counts = _shared_costs(bits, axis)
        counts[qml.CNOT] += (4 if name == "CRZ" else 2) * bits
        counts[qml.GlobalPhase] += name.startswith("R")
        return dict(+counts)

    def rotate(phi: Any, wires: Any, **_: Any) -> None:
        wires = list(qml.wires.Wires(wires))
        if len(wires) != (2 if name == "CRZ" else 1):
            message = f"The phase-gradient rule for {name} got an operator on {len(wires)} wires."
            raise PevalError(Code.BAD_OPTION, message, "Give phase_gradient the operator as op.")
        registers.check_apart(name, wires)
        angle = read_angles(phi, name)
        if name == "CRZ":
            entry = _entries_for_halves(angle, bits)
            address, sign = wires[:1], wires[1]
        else:
            steps = _rounded(angle, bits, share=1.0 if name == "PhaseShift" else 0.5)
            entry, address, sign = steps & (2**bits - 1), wires, None
            if name != "PhaseShift" and (qml.math.is_abstract(steps) or steps):
                qml.GlobalPhase(steps * (math.pi / 2**bits))
        if width := significant_bits(entry, bits) if adaptive else bits:
            with _in_z_basis(axis, wires[-1]):
                add_entry([0, entry], address, registers, width, sign)

    return qml.register_resources(costs, rotate, exact=False)


def _select_rule(name: str, registers: Registers, adaptive: bool) -> Any:
    bits = len(registers.angle_wires)

    # Later versions of PennyLane give the two registers, in place of `num_wires` and `wires`.
    def costs(rot_axis: str, num_wires: int = 0, control_wires: Any = (), **_: Any) -> Any:
        controls = num_wires - 1 if num_wires else len(control_wires)
        counts = _shared_costs(bits, rot_axis)
        counts[qml.X] += 2 * bits
        counts[qml.CNOT] += 2 * bits * 2**controls
        for gate in qml.TemporaryAND, adjoint_key(qml.TemporaryAND):
            counts[gate] += 2 * (2**controls - controls - 1)
        return dict(+counts)

    def select(angles: Any, wires: Any = None, *, rot_axis: str, **named: Any) -> None:
        wires = [*named["control_wires"], *named["target_wire"]] if wires is None else list(wires)
        registers.check_apart(name, wires)
        *address, target = wires
        if len(registers.work_wires) < len(address) - 1:
            message = f"{name} has {len(address)} controls, too many for its phase-gradient rule."
            fix = f"Give the rule at least {len(address) - 1} work_wires."
            raise PevalError(Code.BAD_WIRES, message, fix)
        table = _entries_for_halves(read_angles(angles, name, ndim=1), bits)
        if width := significant_bits(table, bits) if adaptive else bits:
            with _in_z_basis(rot_axis, target):
                add_entry(list(table), address, registers, width, target)

    return qml.register_resources(costs, select, exact=False)


def _rounded(angles: Any, bits: int, share: float) -> Any:
    """Round to steps and declare the error, for eigenvalues that turn by `share` of the angle."""
    steps = nearest_steps(angles, bits)
    if qml.math.is_abstract(angles):
        declare_error(2 * math.sin(share * worst_rounding(bits) / 2))
    else:
        rounded = steps * (2 * math.pi / 2**bits)
        declare_error(np.abs(np.exp(1j * share * angles) - np.exp(1j * share * rounded)).max())
    return steps


def _entries_for_halves(angles: Any, bits: int) -> Any:
    """What to add for the phase exp(-i angle / 2), which RZ gives a target that is 0."""
    return -_rounded(angles * 0.5, bits, share=1.0) & (2**bits - 1)


@contextmanager
def _in_z_basis(axis: str, wire: Any) -> Iterator[None]:
    if axis == "Y":
        qml.adjoint(qml.S([wire]))
    if axis != "Z":
        qml.Hadamard([wire])
    yield
    if axis != "Z":
        qml.Hadamard([wire])
    if axis == "Y":
        qml.S([wire])


def _shared_costs(bits: int, axis: str) -> Counter[Any]:
    """The adder at full width, and the change of basis."""
    counts = Counter({adder_key(bits): 1, qml.Hadamard: 2 * (axis != "Z")})
    if axis == "Y":
        counts.update([qml.S, adjoint_key(qml.S)])
    return counts
