"""The few kinds of step that an operator's meaning is written in, and their inverse and control.

A register is a tuple of wires, with the most significant first.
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
    """Its message is a clause that says why."""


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
class Mirror:
    """The reflection that negates a unit vector."""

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
    """Turns each value of a register by an angle of its own."""

    wires: Register
    angle: Callable[[int], float]
    edges: Sequence[int] = ()
    controls: Controls = ()


@dataclass(frozen=True, eq=False, slots=True)
class Promise:
    """The operator's manual says that here, a register's value is below a bound."""

    wires: Register
    bound: int
    text: str
    """Names what is wrong when it is broken."""
    is_work: bool = False
    """Whether these are work wires, which a circuit may use even when its control is off."""
    controls: Controls = ()


@dataclass(frozen=True, eq=False, slots=True)
class Documented:
    """Steps for the inputs that the manual covers. On the others, only `decomposition()` says."""

    steps: Sequence[Step]
    otherwise: Callable[[], Sequence[Step]]
    is_preparation: bool = False


@dataclass(frozen=True, eq=False, slots=True)
class Scratch:
    """Marks wires that an operator may leave in any state. Its steps are one possibility."""

    wires: Register
    controls: Controls = ()


@dataclass(frozen=True, eq=False, slots=True)
class Dynamic:
    """A measurement, an allocation, a release, or an operator that depends on an outcome."""

    op: Any


Step: TypeAlias = Matrix | Mirror | Update | Phase | Promise | Documented | Scratch | Dynamic
Definition: TypeAlias = Callable[[Any], list[Step]]

ALLOCATIONS = (qml.allocation.Allocate, qml.allocation.Deallocate)
MEASUREMENTS = (qml.ops.MidMeasure, qml.ops.PauliMeasure)


def global_phase(angle: Any) -> Matrix:
    return Matrix(np.exp(1j * np.asarray(angle, complex)).reshape(1, 1), ())


def phase_shift(angle: float) -> Array:
    return np.array([[1, 0], [0, np.exp(1j * angle)]])


def equal_to(wires: Sequence[Hashable], value: int) -> Controls:
    return tuple((wire, bool(value >> i & 1)) for i, wire in enumerate(reversed(wires)))


def zero(wires: Iterable[Hashable], text: str) -> Promise:
    return Promise(tuple(wires), 1, text)


def work_wires(op: Any) -> Register:
    """Those that an operator expects at zero. Borrowed ones may be in any state."""
    data = op.hyperparameters
    wires = data.get("work_wires", data.get("work_wire"))
    is_borrowed = data.get("work_wire_type") == "borrowed"
    return () if wires is None or is_borrowed else tuple(qml.wires.Wires(wires))


def clean(name: str, wires: Iterable[Hashable]) -> list[Step]:
    register = tuple(wires)
    return [Promise(register, 1, f"a work wire of {name} is not zero", True)] if register else []


def repeated(steps: list[Step], times: int) -> list[Step]:
    check_length(len(steps) * times)
    return steps * times if steps else []


def joined(parts: Iterable[Sequence[Step]]) -> list[Step]:
    steps: list[Step] = []
    for part in parts:
        steps += part
        check_length(len(steps))
    return steps


def check_length(count: int) -> None:
    if count > MOST_STEPS:
        raise NotSimulated(f"an operator's definition has more than {MOST_STEPS:,} steps")


def flattened(steps: Iterable[Step]) -> Iterator[Step]:
    """The steps for documented inputs."""
    for step in steps:
        if isinstance(step, Documented):
            yield from flattened(step.steps)
        else:
            yield step


def wires_of(step: Step) -> Register:
    if isinstance(step, Documented):
        return tuple(dict.fromkeys(wire for part in step.steps for wire in wires_of(part)))
    if isinstance(step, Dynamic):
        return tuple(step.op.wires)
    reads = (w for register in step.reads for w in register) if isinstance(step, Update) else ()
    return (*step.wires, *reads, *(wire for wire, _ in step.controls))


def is_reversible(step: Step) -> bool:
    return not isinstance(step, Dynamic) or isinstance(step.op, ALLOCATIONS)


def inverse(steps: Sequence[Step]) -> list[Step]:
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
    """Steps in another basis. A control leaves the change of basis alone, as it cancels."""
    frame = [replace(s, is_frame=True) if isinstance(s, Matrix) else s for s in basis]
    return [*frame, *steps, *inverse(frame)]


def controlled(steps: Sequence[Step], controls: Controls, selects: bool = False) -> list[Step]:
    """A circuit may rely on a promise about its input or output even where the control is off.

    That is not so if the control `selects` among other operators.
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
    """For each promise, whether its wires are still as they came in, or already as they go out."""
    flat = list(flattened(steps))
    first: dict[Hashable, int] = {}
    last: dict[Hashable, int] = {}
    for position, step in enumerate(flat):
        if isinstance(step, Mirror | Update) or (isinstance(step, Matrix) and not step.is_frame):
            for wire in step.wires:
                first.setdefault(wire, position)
                last[wire] = position
    for position, step in enumerate(flat):
        if isinstance(step, Promise):
            changed = [wire for wire in step.wires if wire in first]
            yield all(first[w] > position for w in changed) or all(
                last[w] < position for w in changed
            )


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
