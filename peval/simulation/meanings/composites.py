"""The meanings of operators made of others. Each function takes `meaning` for the parts."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pennylane as qml
from scipy.linalg import fractional_matrix_power, schur

from peval.operators import _pennylane as private
from peval.simulation.meanings.apply_steps import matrix_of
from peval.simulation.meanings.arithmetic import fourier_transform, raised
from peval.simulation.meanings.steps import (
    Controls,
    Definition,
    Documented,
    H,
    Matrix,
    NotSimulated,
    Promise,
    Step,
    clean,
    controlled,
    equal_to,
    flattened,
    framed,
    global_phase,
    inverse,
    joined,
    repeated,
    stepwise_distance,
    work_wires,
)

_WIDEST_POWER = 8
_FEW_STEPS = 256
_ROUNDING = 1e-15
_MOST_SLACK = 1e-3


def _controls(op: Any) -> Controls:
    return tuple(zip(op.control_wires, map(bool, op.control_values), strict=True))


def _control(op: Any, meaning: Definition) -> list[Step]:
    return controlled(meaning(op.base), _controls(op))


def _whole_power(base: Any, exponent: int, meaning: Definition) -> list[Step] | None:
    """An integer power moved inside the base, if it can be, to avoid 2**n repetitions."""
    if isinstance(base, private.ADJOINTS):
        return _power_of(base.base, -exponent, meaning)
    if type(base) in private.GENERIC_CONTROLS:
        steps = controlled(_power_of(base.base, exponent, meaning), _controls(base))
        return [*clean(base.name, work_wires(base)), *steps]
    if type(base) is qml.ControlledSequence:
        return _powers_of_two(base.base, base.hyperparameters["control_wires"], meaning, exponent)
    single = raised(base, exponent)
    return None if single is None else meaning(single)


def _power_of(base: Any, exponent: Any, meaning: Definition) -> list[Step]:
    is_whole = exponent == int(exponent)
    if is_whole and (short := _whole_power(base, int(exponent), meaning)) is not None:
        return short
    steps, wires = meaning(base), tuple(base.wires)
    is_small = len(wires) <= _WIDEST_POWER and all(isinstance(s, Matrix) for s in steps)
    if is_whole and is_small and abs(exponent) > _FEW_STEPS and not base.data:
        eighth = np.linalg.matrix_power(matrix_of(steps, wires), 8)
        if np.allclose(eighth, np.eye(len(eighth)), 0, 1e-14):
            exponent = int(exponent) % 8
    if is_whole and not (is_small and abs(exponent) * len(steps) > _FEW_STEPS):
        return repeated(steps if exponent >= 0 else inverse(steps), abs(int(exponent)))
    if len(wires) > _WIDEST_POWER:
        raise NotSimulated(f"it has a root of an operator on more than {_WIDEST_POWER} wires")
    whole = matrix_of(list(flattened(steps)), wires)
    triangle, basis = schur(whole, output="complex")
    angles = np.angle(np.diag(triangle))
    on_the_cut = np.abs(angles) > np.pi - 1e-12
    if base.data and on_the_cut.any() and not is_whole:
        # Which side of -1 an eigenvalue is on depends on the last digit of a parameter.
        matrix = np.asarray(fractional_matrix_power(whole, exponent), complex)
    else:
        angles[on_the_cut] = np.pi
        matrix = basis * np.exp(1j * float(exponent) * angles) @ basis.conj().T
    slack = _ROUNDING * len(steps) + sum(s.slack for s in steps if isinstance(s, Matrix))
    if not (slack := abs(float(exponent)) * slack) < _MOST_SLACK:
        raise NotSimulated("it has a power that multiplies rounding errors too far")
    return [Matrix(matrix, wires, slack=slack)]


def _power(op: Any, meaning: Definition) -> list[Step]:
    return _power_of(op.base, np.asarray(op.z).item(), meaning)


def _product(op: Any, meaning: Definition) -> list[Step]:
    """The last operand acts first."""
    return joined(map(meaning, reversed(op.operands)))


def _change_of_basis(op: Any, meaning: Definition) -> list[Step]:
    """The product of its three parts, whether or not the outer ones cancel."""
    after, middle, before = map(meaning, op.operands)
    is_unitary = all(isinstance(step, Matrix) and not step.slack for step in before)
    if is_unitary and stepwise_distance(inverse(before), after) < _ROUNDING:
        return framed(before, middle)
    return joined([before, middle, after])


def _scaled(op: Any, meaning: Definition) -> list[Step]:
    return [*meaning(op.base), Matrix(np.array([[complex(op.scalar)]]), ())]


def _select(op: Any, meaning: Definition) -> list[Step]:
    ops, address = op.hyperparameters["ops"], tuple(op.hyperparameters["control"])
    steps = joined(
        controlled(meaning(entry), equal_to(address, position), selects=True)
        for position, entry in enumerate(ops)
    )
    if not op.hyperparameters["partial"] or len(ops) >= 2 ** len(address):
        return steps
    promise = Promise(address, len(ops), "the address of a partial Select is past its last entry")
    return [Documented([promise, *steps], lambda: joined(map(meaning, op.decomposition())))]


def _reflection(op: Any, meaning: Definition) -> list[Step]:
    """-1, but for the state that the base prepares, which gets -exp(iα)."""
    base = meaning(op.hyperparameters["base"])
    at_zero = equal_to(tuple(op.hyperparameters["reflection_wires"]), 0)
    turn = controlled([global_phase(op.data[0])], at_zero)
    return [*inverse(base), *turn, *base, global_phase(np.pi)]


def _powers_of_two(base: Any, wires: Any, meaning: Definition, times: int = 1) -> list[Step]:
    return joined(
        controlled(_power_of(base, times << position, meaning), ((wire, True),))
        for position, wire in reversed(list(enumerate(reversed(list(wires)))))
    )


def _controlled_sequence(op: Any, meaning: Definition) -> list[Step]:
    return _powers_of_two(op.base, op.hyperparameters["control_wires"], meaning)


def _phase_estimation(op: Any, meaning: Definition) -> list[Step]:
    wires = tuple(op.hyperparameters["estimation_wires"])
    powers = _powers_of_two(op.hyperparameters["unitary"], wires, meaning)
    return [*(Matrix(H, (w,)) for w in wires), *powers, *inverse(fourier_transform(wires))]


def _singular_value_transform(op: Any, meaning: Definition) -> list[Step]:
    """The projectors in order, with the block encoding and its inverse between them in turn."""
    encoding = meaning(op.hyperparameters["UA"])
    first, *others = map(meaning, op.hyperparameters["projectors"])
    between = encoding, inverse(encoding)
    return joined([first, *([*between[i % 2], *steps] for i, steps in enumerate(others))])


MEANINGS: dict[str, Callable[[Any, Definition], list[Step]]] = {
    "Adjoint": lambda op, meaning: inverse(meaning(op.base)),
    "Adjoint2": lambda op, meaning: inverse(meaning(op.base)),
    "ChangeOpBasis": _change_of_basis,
    "Controlled": _control,
    "Controlled2": _control,
    "ControlledSequence": _controlled_sequence,
    "LabelledOp": lambda op, meaning: meaning(op.base),
    "MarkedOp": lambda op, meaning: meaning(op.base),
    "Pow": _power,
    "Pow2": _power,
    "Prod": _product,
    "QSVT": _singular_value_transform,
    "QuantumPhaseEstimation": _phase_estimation,
    "Reflection": _reflection,
    "Select": _select,
    "SProd": _scaled,
}
