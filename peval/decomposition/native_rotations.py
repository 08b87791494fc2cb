"""The rule of `optimize=True` for a rotation that the gate set has under another name."""

from typing import Any

import pennylane as qml

from peval.decomposition.routes import Route
from peval.decomposition.special_angles import OwnRule
from peval.ir.gate_table import GATES, meaning_of
from peval.operators import _pennylane as private
from peval.operators.kinds import OperatorKind, split
from peval.operators.options import Options


def native_routes(kind: OperatorKind, options: Options) -> list[Route]:
    """Routes from a rotation to each gate of the gate set with the same axis and controls."""
    meaning = meaning_of(kind)
    if meaning is None or meaning.is_fixed or meaning.phase or not (word := _word(meaning.axis)):
        return []
    gate_set = options.gate_set or {}
    if options.accepts(kind) or private.to_name(kind.name) in options.fixed_decomps:
        return []
    names = [name for name, gate in GATES.items() if gate.axis == word and not gate.is_fixed]
    names = [name for name in names if not (GATES[name].controls or GATES[name].phase)]
    names += [*(["MultiRZ"] if set(word) == {"Z"} else []), "PauliRot"]
    count = len(meaning.controls)

    def rotation(name: str, angle: Any, wires: Any) -> Any:
        targets = [w for w, p in zip(wires[count:], meaning.axis, strict=True) if p != "I"]
        op = getattr(qml, name)(angle, *([word] if name == "PauliRot" else []), wires=targets)
        return qml.ctrl(op, wires[:count], list(meaning.controls)) if count else op

    def route(name: str) -> Route:
        def apply(op: Any) -> None:
            (angle,) = private.parameters(op)
            rotation(name, angle if meaning.sign > 0 else -angle, list(op.wires))

        return Route(OwnRule("native rotation", apply), False)

    def is_native(name: str) -> bool:
        if not count:
            return name in gate_set
        with qml.QueuingManager.stop_recording():
            return options.accepts(split(rotation(name, 0.0, range(kind.num_wires)))[0])

    return [route(name) for name in dict.fromkeys(names) if is_native(name)]


def _word(axis: str) -> str:
    return axis.replace("I", "")
