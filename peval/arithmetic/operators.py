"""Which construction each of PennyLane's operators gets, with its controls and its power."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import Any

import pennylane as qml

from peval.arithmetic import integer_operators, selecting_operators
from peval.arithmetic.circuit import Circuit
from peval.arithmetic.modifiers import Modified, is_modifier
from peval.arithmetic.use import Use

_GATES = ("PauliX", "PauliY", "PauliZ", "SWAP")
_INVOLUTIONS: dict[str, Callable[[Use], None]] = {
    **dict.fromkeys(_GATES, selecting_operators.controlled_pauli),
    "FlipSign": selecting_operators.sign_of_state,
    "GroverOperator": selecting_operators.grover,
    "IntegerComparator": integer_operators.comparator,
    "QROM": selecting_operators.qrom,
}
_CONSTRUCTIONS: dict[str, Callable[[Use], None]] = {
    **_INVOLUTIONS,
    "Adder": integer_operators.adder,
    "Incrementer": integer_operators.incrementer,
    "ModExp": integer_operators.mod_exp,
    "Multiplier": integer_operators.multiplier,
    "OutAdder": integer_operators.out_adder,
    "OutMultiplier": integer_operators.out_multiplier,
    "OutPoly": integer_operators.out_poly,
    "PhaseAdder": integer_operators.phase_adder,
    "Select": selecting_operators.select_operator,
    "SemiAdder": integer_operators.semi_adder,
}
_OF_A_CONSTANT = ("Adder", "Multiplier", "PhaseAdder")
"""The operators of which a `ControlledSequence` is one construction."""


def may_have_construction(cls: type) -> bool:
    """False if the class alone shows that its operators have none."""
    return cls.__name__ in _CONSTRUCTIONS or is_modifier(cls)


def construction_name(found: Modified) -> str | None:
    """The name of the base, if it has a construction under these modifiers."""
    base = found.base
    name = type(base).__name__
    if name not in _CONSTRUCTIONS or type(base) is not getattr(qml, name, None):
        return None
    if found.times and name not in _OF_A_CONSTANT:
        return None
    if name in _GATES:
        return name if len(found.controls) + len(base.wires) >= 3 else None
    if name == "PhaseAdder":
        return name if found.times or abs(found.power) != 1 else None
    return None if name == "QROM" and _may_leave_garbage(base) else name


def is_toffoli_sized(found: Modified) -> bool:
    """Whether it is one gate on three wires, which only an AND on a clean wire can improve."""
    return found.base.name in _GATES and len(found.controls) + len(found.base.wires) == 3


def is_many_controls(found: Modified) -> bool:
    """Whether PennyLane makes it of gates with many controls, and of little else."""
    return found.base.name in _INVOLUTIONS and found.base.name != "QROM"


def _may_leave_garbage(qrom: Any) -> bool:
    """Then its adjoint expects that garbage, so both must keep to PennyLane's rule."""
    data = qrom.hyperparameters
    return not data["clean"] and len(data["work_wires"]) >= len(data["target_wires"])


def clean_work_wires(
    found: Modified, labels_of: Callable[[Any], Iterable[Hashable]]
) -> list[Hashable]:
    """The work wires that start at zero, without those that PennyLane's own rule only borrows.

    `labels_of` gives every wire that an operator holds. One work wire may be given to several.
    """
    name, data = type(found.base).__name__, found.base.hyperparameters
    own = list(data.get("work_wires") or ())
    if name == "Select":
        needed, used = len(data["control"]) - 1, {w for op in data["ops"] for w in labels_of(op)}
        own = [wire for wire in own[:needed] if wire not in used] if len(own) >= needed else []
    elif name in _INVOLUTIONS and (name != "QROM" or data["clean"]):
        own = []
    taken = {*labels_of(found.base), *(label for label, _ in found.controls), *found.times}
    return [*own, *dict.fromkeys(wire for wire in found.clean if wire not in taken)]


def construct(circuit: Circuit, found: Modified, numbers: Mapping[Hashable, int]) -> None:
    """Write the operator's gates into the circuit."""
    name = type(found.base).__name__
    if not found.power or (name in _INVOLUTIONS and not found.power % 2):
        return
    controls = [numbers[label] for label, _ in found.controls]
    times = [numbers[label] for label in reversed(found.times)]
    on_zero = [numbers[label] for label, value in found.controls if not value]
    with circuit.negated(on_zero), circuit.inverted(found.power < 0):
        _CONSTRUCTIONS[name](Use(circuit, found.base, abs(found.power), controls, times, numbers))
