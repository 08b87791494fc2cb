"""Reads and checks the three wire registers of a phase-gradient rule."""

from collections import Counter
from collections.abc import Hashable, Iterable, Set
from itertools import chain
from typing import Any, NamedTuple

import pennylane as qml

from peval.core.errors import Code, PevalError
from peval.operators.options import Options
from peval.rules._angles import MAX_BITS

Labels = tuple[Hashable, ...]


class Registers(NamedTuple):
    """Wire labels, most significant bit first."""

    angle_wires: Labels
    phase_grad_wires: Labels
    work_wires: Labels

    @property
    def labels(self) -> frozenset[Hashable]:
        return frozenset(chain(*self))

    def check_apart(self, name: str, wires: Iterable[Any]) -> None:
        """Refuse an operator on a register's wire. Only `==` is safe on placeholder wires."""
        for wire in wires:
            if qml.math.is_abstract(wire):
                continue
            for register, labels in self._asdict().items():
                for label in labels:
                    if wire == label:
                        raise _collision(name, label, register)


def gradients_of(options: Options) -> list[Registers]:
    """The registers of the user's phase-gradient rules."""
    rules = chain(options.fixed_decomps.values(), *options.alt_decomps.values())
    found = (getattr(rule, "registers", None) for rule in rules)
    return [registers for registers in found if isinstance(registers, Registers)]


def read_registers(angle_wires: Any, phase_grad_wires: Any, work_wires: Any) -> Registers:
    """The registers, once they are checked to be large enough and disjoint."""
    given = angle_wires, phase_grad_wires, work_wires
    registers = Registers(*map(read_labels, given, Registers._fields))
    bits, gradient, work = map(len, registers)
    if not 1 <= bits <= MAX_BITS:
        fix = f"Give one for each bit of precision, from 1 to the {MAX_BITS} that a float64 has."
        raise PevalError(Code.BAD_WIRES, f"There are {bits} angle_wires.", fix)
    if gradient < bits or work < bits - 1:
        sizes = f"{bits} angle_wires, {gradient} phase_grad_wires and {work} work_wires"
        fix = f"Give at least {bits} phase_grad_wires and {bits - 1} work_wires."
        raise PevalError(Code.BAD_WIRES, f"There are {sizes}.", fix)
    _check_distinct([label for labels in registers for label in labels], "the three registers")
    return registers


def read_labels(wires: Any, name: str) -> Labels:
    """Plain labels, from a sequence, an array, `Wires`, one label or `None`."""
    if isinstance(wires, Set):
        raise PevalError(Code.BAD_WIRES, f"{name} is a set, which has no order.", "Give a list.")
    wires = _plain(wires)
    if isinstance(wires, str) or not isinstance(wires, Iterable):
        wires = [] if wires is None else [wires]
    labels = tuple(map(_plain, wires))
    for label in labels:
        if not isinstance(label, Hashable):
            message = f"{name} holds {label!r}, which is not a wire label."
            raise PevalError(Code.BAD_WIRES, message, "Give a flat list of integers or strings.")
    _check_distinct(labels, name)
    return labels


def _plain(value: Any) -> Any:
    if qml.math.is_abstract(value):
        message = "The wires of a phase gradient are only known at run time."
        raise PevalError(Code.NEEDS_VALUE, message, "Give them as Python integers or strings.")
    return value.tolist() if hasattr(value, "tolist") else value


def _check_distinct(labels: Iterable[Hashable], where: str) -> None:
    for label, count in Counter(labels).items():
        if count > 1:
            message = f"Wire {label!r} appears {count} times in {where}."
            raise PevalError(Code.BAD_WIRES, message, "Use each wire once.")


def _collision(name: str, label: Hashable, register: str) -> PevalError:
    fix = "Give the rule wires that the circuit does not rotate."
    if register == "phase_grad_wires":
        fix += (
            " The rule cannot prepare its own gradient state: keep PhaseShift in the gate set, or"
            " decompose prepare_phase_gradient on its own with peval.rules.clifford_t."
        )
    text = f"{name} acts on wire {label!r}, which is one of its phase-gradient rule's {register}."
    return PevalError(Code.BAD_WIRES, text, fix)
