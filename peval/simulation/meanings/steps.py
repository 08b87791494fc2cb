"""The steps that the simulators run, and their inverse and control.

An operator's meaning is a list of steps. A register is a tuple of wires, most significant first.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import astuple, dataclass, replace
from typing import Any, TypeAlias

import numpy as np
import pennylane as qml

from peval.core.values import Array
from peval.ir.gate_table import GATES

Register: TypeAlias = tuple[Hashable, ...]
Controls: TypeAlias = tuple[tuple[Hashable, bool], ...]

MOST_STEPS = 2**20

X, Y, Z, H, SWAP = (GATES[n].matrix() for n in ("PauliX", "PauliY", "PauliZ", "Hadamard", "SWAP"))
PAULIS = {"X": X, "Y": Y, "Z": Z}


class NotSimulated(Exception):
    """Something cannot be simulated. The message is a clause that says why."""


@dataclass(frozen=True, eq=False, slots=True)
class Matrix:
    """A unitary on a few wires. On none, it is a phase."""

    matrix: Array
    wires: Register
    controls: Controls = ()
    slack: float = 0.0
    """How uncertain the matrix itself is, as when it is given to seven decimals."""
    is_frame: bool = False
    """Whether it is a change of basis that a later step undoes."""


@dataclass(frozen=True, eq=False, slots=True)
class Reflect:
    """The Householder reflection that negates a unit vector."""

    vector: Array
    wires: Register
    controls: Controls = ()


@dataclass(frozen=True, eq=False, slots=True)
class Update:
    """Permutes the values of a register, in a way that may depend on other registers."""

    wires: Register
    reads: tuple[Register, ...]
    forward: Callable[..., int]
    """Takes the register's value and then those of `reads`."""
    backward: Callable[..., int]
    edges: Sequence[int] = ()
    """Values of its registers at which a circuit is most likely to be wrong."""
    controls: Controls = ()


@dataclass(frozen=True, eq=False, slots=True)
class Phase:
    """A diagonal unitary, which gives each value of a register the phase `angle(value)`."""

    wires: Register
    angle: Callable[[int], float]
    edges: Sequence[int] = ()
    controls: Controls = ()


@dataclass(frozen=True, eq=False, slots=True)
class Promise:
    """An assertion from the operator's documentation: here, a register's value is below `bound`."""

    wires: Register
    bound: int
    text: str
    """What to report if the assertion fails."""
    is_work: bool = False
    """Whether these are work wires, which a circuit may use even when its control is off."""
    controls: Controls = ()


@dataclass(frozen=True, eq=False, slots=True)
class Documented:
    """Steps for an operator's documented inputs. `otherwise` gives `decomposition()`'s for any."""

    steps: Sequence[Step]
    otherwise: Callable[[], Sequence[Step]]
    is_preparation: bool = False


@dataclass(frozen=True, eq=False, slots=True)
class Scratch:
    """Marks wires that an operator may leave in any state, not only the one its steps give."""

    wires: Register
    controls: Controls = ()


@dataclass(frozen=True, eq=False, slots=True)
class Dynamic:
    """A measurement, an allocation, a release, or an operator that depends on an outcome."""

    op: Any


Step: TypeAlias = Matrix | Reflect | Update | Phase | Promise | Documented | Scratch | Dynamic
Definition: TypeAlias = Callable[[Any], list[Step]]

ALLOCATIONS = (qml.allocation.Allocate, qml.allocation.Deallocate)
MEASUREMENTS = (qml.ops.MidMeasure, qml.ops.PauliMeasure)


def global_phase(angle: Any) -> Matrix:
    """The step that multiplies the state by `exp(i * angle)`."""
    return Matrix(np.exp(1j * np.asarray(angle, complex)).reshape(1, 1), ())


def phase_shift(angle: float) -> Array:
    """The matrix `diag(1, exp(i * angle))`."""
    return np.array([[1, 0], [0, np.exp(1j * angle)]])


def equal_to(wires: Sequence[Hashable], value: int) -> Controls:
    """The controls that hold when a register has this value."""
    return tuple((wire, bool(value >> i & 1)) for i, wire in enumerate(reversed(wires)))


def zero(wires: Iterable[Hashable], text: str) -> Promise:
    """The promise that these wires are all zero."""
    return Promise(tuple(wires), 1, text)


def work_wires(op: Any) -> Register:
    """The work wires that an operator expects at zero, which leaves out borrowed ones."""
    data = op.hyperparameters
    wires = data.get("work_wires", data.get("work_wire"))
    is_borrowed = data.get("work_wire_type") == "borrowed"
    return () if wires is None or is_borrowed else tuple(qml.wires.Wires(wires))


def clean(name: str, wires: Iterable[Hashable]) -> list[Step]:
    """The promise that the work wires of the operator `name` are zero, if it has any."""
    register = tuple(wires)
    return [Promise(register, 1, f"a work wire of {name} is not zero", True)] if register else []


def repeated(steps: list[Step], times: int) -> list[Step]:
    """The steps `times` over, within `MOST_STEPS`."""
    check_length(len(steps) * times)
    return steps * times if steps else []


def joined(parts: Iterable[Sequence[Step]]) -> list[Step]:
    """The parts concatenated, within `MOST_STEPS`."""
    steps: list[Step] = []
    for part in parts:
        steps += part
        check_length(len(steps))
    return steps


def check_length(count: int) -> None:
    """Raise `NotSimulated` for more than `MOST_STEPS` steps."""
    if count > MOST_STEPS:
        raise NotSimulated(f"an operator's definition has more than {MOST_STEPS:,} steps")


def flattened(steps: Iterable[Step]) -> Iterator[Step]:
    """The steps with each `Documented` replaced by its steps for documented inputs."""
    for step in steps:
        if isinstance(step, Documented):
            yield from flattened(step.steps)
        else:
            yield step


def wires_of(step: Step) -> Register:
    """Every wire that a step acts on, reads or is controlled by."""
    if isinstance(step, Documented):
        return tuple(dict.fromkeys(wire for part in step.steps for wire in wires_of(part)))
    if isinstance(step, Dynamic):
        return tuple(step.op.wires)
    reads = (w for register in step.reads for w in register) if isinstance(step, Update) else ()
    return (*step.wires, *reads, *(wire for wire, _ in step.controls))


def is_reversible(step: Step) -> bool:
    """False for a measurement, and for an operator that depends on an outcome."""
    return not isinstance(step, Dynamic) or isinstance(step.op, ALLOCATIONS)


def inverse(steps: Sequence[Step]) -> list[Step]:
    """The steps that undo these. Raises `NotSimulated` if one of them has no inverse."""
    ops = [step.op for step in steps if isinstance(step, Dynamic)]
    made = {w: op for op in ops if isinstance(op, qml.allocation.Allocate) for w in op.wires}

    def undo(step: Step) -> Iterator[Step]:
        match step:
            case Matrix(matrix) if matrix is not X and matrix is not SWAP:
                yield replace(step, matrix=matrix.conj().T)
            case Update():
                yield replace(step, forward=step.backward, backward=step.forward)
            case Phase(angle=angle):
                yield replace(step, angle=lambda value: -angle(value))
            case Documented(inner, otherwise, is_preparation):
                yield Documented(inverse(inner), lambda: inverse(otherwise()), is_preparation)
            case Dynamic(op) if isinstance(op, qml.allocation.Allocate):
                yield Dynamic(qml.allocation.Deallocate(op.wires))
            case Dynamic(op) if is_reversible(step) and all(w in made for w in op.wires):
                for wire in op.wires:
                    state, restored = made[wire].state, made[wire].restored
                    yield Dynamic(qml.allocation.Allocate([wire], state, restored))
            case Dynamic(op):
                raise NotSimulated(f"{op.name} has no inverse")
            case _:
                yield step

    return [undone for step in reversed(steps) for undone in undo(step)]


def framed(basis: Sequence[Step], steps: Sequence[Step]) -> list[Step]:
    """`steps` conjugated by `basis`, whose matrices cancel and so are never controlled."""
    frame = [replace(s, is_frame=True) if isinstance(s, Matrix) else s for s in basis]
    return [*frame, *steps, *inverse(frame)]


def controlled(steps: Sequence[Step], controls: Controls, selects: bool = False) -> list[Step]:
    """The steps under `controls`.

    Promises about the input or output must hold even where the control is off, since a circuit may
    rely on them, unless the control `selects` among several operators.
    """
    is_outer = _outer_promises(steps)

    def control(step: Step) -> Step:
        match step:
            case Matrix(matrix, wires, inner_controls, slack, is_frame):
                return step if is_frame else Matrix(matrix, wires, controls + inner_controls, slack)
            case Documented(inner, otherwise, is_preparation):
                return Documented(
                    list(map(control, inner)),
                    lambda: controlled(otherwise(), controls, selects),
                    is_preparation,
                )
            case Dynamic(op):
                if not is_reversible(step):
                    raise NotSimulated(f"{op.name} cannot be controlled")
                return step
            case Promise() if (next(is_outer) and not selects) or step.is_work:
                return step
            case _:
                return replace(step, controls=(*controls, *step.controls))

    return list(map(control, steps))


def _outer_promises(steps: Sequence[Step]) -> Iterator[bool]:
    """For each promise, whether it comes before every change to its wires, or after every one."""
    flat = list(flattened(steps))
    first: dict[Hashable, int] = {}
    last: dict[Hashable, int] = {}
    for position, step in enumerate(flat):
        if isinstance(step, Reflect | Update) or (isinstance(step, Matrix) and not step.is_frame):
            for wire in step.wires:
                first.setdefault(wire, position)
                last[wire] = position
    for position, step in enumerate(flat):
        if isinstance(step, Promise):
            changed = [wire for wire in step.wires if wire in first]
            is_on_input = all(first[wire] > position for wire in changed)
            yield is_on_input or all(last[wire] < position for wire in changed)


def stepwise_distance(wanted: Sequence[Step], found: Sequence[Step]) -> float:
    """A bound in operator norm, which is infinite unless the steps match one for one."""

    def gap(one: Step, other: Step) -> float:
        if isinstance(one, Matrix) and isinstance(other, Matrix):
            if (one.wires, one.controls) == (other.wires, other.controls):
                return float(np.linalg.norm(one.matrix - other.matrix))
        elif isinstance(one, Promise) and isinstance(other, Promise):
            return 0.0 if astuple(one) == astuple(other) else np.inf
        return np.inf

    return sum(map(gap, wanted, found)) if len(wanted) == len(found) else np.inf
