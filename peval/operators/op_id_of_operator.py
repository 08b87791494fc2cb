"""The graph op ID of a PennyLane operator, as Catalyst would spell it."""

import hashlib
import inspect
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field, replace
from enum import Enum
from functools import partial
from numbers import Number
from typing import Any

import numpy as np
import pennylane as qml
from pennylane.wires import Wires

from peval.ir.op_id import CONTROL_WORK_WIRES, OpId, attribute_text, type_text
from peval.operators import _pennylane as private

_OWN_MLIR_OPERATION = {
    "GlobalPhase": "phi",
    "MultiRZ": "theta",
    "PCPhase": "phi",
    "PauliRot": "theta",
    "QubitUnitary": "U",
}
"""Gates that Catalyst lowers specially, with the name of their parameter."""

_REDUNDANT = frozenset({"n_wires", "num_wires", "unitary_check"})
_DEEPEST = 24
_SPELLED_LEVELS = 4
"""Levels of unprintable data that are described in full. A deeper part gives its digest."""


def op_id(op: Any) -> OpId:
    """An operator's ID, which does not depend on its parameter values or wire labels."""
    try:
        base, adjoint, control_values = private.peel_modifiers(op)
        plain = replace(_base_id(base), adjoint=adjoint, controls=len(control_values))
        return _with_control_work_wires(plain, op, base)
    except Exception:  # A user's operator may hold anything, and must still be counted.
        return OpId(op.name, wires=(("wires", len(op.wires)),), uid=_digest(_path(type(op))))


def _with_control_work_wires(plain: OpId, op: Any, base: Any) -> OpId:
    """The work wires of generic controls decide which rules apply, so they are part of the ID."""
    count, types = 0, set()
    while op is not base:
        if type(op) in private.GENERIC_CONTROLS and len(op.work_wires):
            count += len(op.work_wires)
            types.add(op.work_wire_type)
        op = op.base
    if not count:
        return plain
    text = str(attribute_text("zeroed" if types == {"zeroed"} else "borrowed"))
    wires, static = (CONTROL_WORK_WIRES, count), ("ctrl_work_wire_type", text)
    return replace(plain, wires=(*plain.wires, wires), static=(*plain.static, static))


def _base_id(op: Any) -> OpId:
    is_operator2 = hasattr(op, "wire_argnames")
    params, groups, data = _declared_parts(op) if is_operator2 else _inferred_parts(op)
    data = {key: value for key, value in data.items() if key not in _REDUNDANT}
    texts = {key: attribute_text(value) for key, value in data.items()}
    hidden = {key: data[key] for key, text in texts.items() if not text and data[key] is not None}
    positions = {label: position for position, label in enumerate(op.wires)}
    is_plain = not data and list(groups) == ["wires"]
    is_power = isinstance(op, qml.ops.Pow)
    return OpId(
        f"Pow({op.base.name})" if is_power else op.name,
        _parameter_types(op.name, params, is_plain),
        () if op.name == "GlobalPhase" else tuple(groups.items()),
        tuple((key, text) for key, text in sorted(texts.items()) if text),
        uid=_digest(_describe(hidden, _Seen(positions), _DEEPEST)) if hidden else None,
    )


_Parts = tuple[dict[str, Any], dict[str, int], dict[str, Any]]
"""An operator's parameters, the sizes of its groups of wires, and its other data."""


def _declared_parts(op: Any) -> _Parts:
    groups = {key: len(w) for key, w in op.wire_args.items() if key not in op.hybrid_argnames}
    data = {**op.compilable_args, **op.static_args, **op.hybrid_args}
    return dict(op.dynamic_args), groups or {"wires": len(op.wires)}, data


def _inferred_parts(op: Any) -> _Parts:
    """An `Operator` does not declare its arguments, so read its constructor and hyperparameters."""
    arguments = list(inspect.signature(type(op).__init__).parameters)[1:]
    data = dict(op.hyperparameters)
    if isinstance(op, qml.ops.Controlled):
        # The class fixes the base and the controls. The rest matters only where it is used.
        kept = ["work_wires", "work_wire_type"] if op.work_wires else []
        kept += [] if all(op.control_values) else ["control_values"]
        data = {key: data[key] for key in kept}
    elif op.name == "PCPhase":
        data = {"dim": data["dimension"][0]} if "dimension" in data else data
    registers = {key: Wires(data.pop(key)) for key in list(data) if _is_register(key, data[key])}
    groups = {key: len(wires) for key, wires in registers.items()}
    grouped = {label for wires in registers.values() for label in wires}
    if (others := sum(label not in grouped for label in op.wires)) or not groups:
        groups = {"wires": others + groups.pop("wires", 0), **groups}
    names = [name for name in arguments if "wire" not in name and name not in (*data, "id")]
    if len(names) < len(op.data) or isinstance(op, qml.ops.SymbolicOp | qml.ops.CompositeOp):
        names = [str(position) for position in range(len(op.data))]
    return dict(zip(names, op.data, strict=False)), groups, data


def _is_register(key: str, value: object) -> bool:
    if isinstance(value, list | tuple | range) and key.endswith(("wires", "wire")):
        return all(isinstance(label, int | str) for label in value)
    return isinstance(value, Wires)


def _parameter_types(
    name: str, params: Mapping[str, Any], is_plain: bool
) -> tuple[tuple[str, str], ...]:
    arrays = [np.asarray(value) for value in params.values()]
    are_angles = all(not array.ndim and array.dtype.kind in "iuf" for array in arrays)
    if name == "QubitUnitary" and len(arrays) == 1:
        return ((_OWN_MLIR_OPERATION[name], type_text(np.dtype(complex), arrays[0].shape)),)
    if are_angles and name in _OWN_MLIR_OPERATION and len(arrays) == 1:
        return ((_OWN_MLIR_OPERATION[name], "f64"),)
    if are_angles and is_plain:
        return tuple((str(position), "f64") for position in range(len(arrays)))
    return tuple(
        (key, type_text(array.dtype, array.shape))
        for key, array in zip(params, arrays, strict=True)
    )


@dataclass
class _Seen:
    positions: dict[Hashable, int]
    """The number that replaces each wire label."""
    digests: dict[tuple[int, int], tuple[object, int]] = field(default_factory=dict)
    """By identity and depth. Each holds its object, so that the identity is not used again."""


def _describe(item: Any, seen: _Seen, depth: int) -> object:
    """Plain data for an object, without addresses, hash order or wire labels."""
    if not depth:
        return _path(type(item))
    if item is None or isinstance(item, str | bytes | Number | range | Enum):
        return str(item), isinstance(item, str)
    if depth > _DEEPEST - _SPELLED_LEVELS:
        return _parts(item, seen, depth)
    # Parts that are shared or cyclic would otherwise take exponential time and space.
    key = id(item), depth
    if key not in seen.digests:
        seen.digests[key] = item, _digest(_parts(item, seen, depth))
    return seen.digests[key][1]


def _parts(item: Any, seen: _Seen, depth: int) -> object:
    inner, positions = partial(_describe, seen=seen, depth=depth - 1), seen.positions
    if isinstance(item, Wires):
        return [positions.setdefault(label, len(positions)) for label in item]
    if isinstance(item, qml.operation.Operator) or hasattr(item, "wire_argnames"):
        return str(op_id(item)), inner(item.wires), private.peel_modifiers(item)[2]
    if isinstance(item, list | tuple):
        return [inner(part) for part in item]
    if isinstance(item, set | frozenset):
        return sorted(repr(inner(part)) for part in item)
    if isinstance(item, Mapping):
        return sorted(repr((inner(key), inner(value))) for key, value in item.items())
    if isinstance(item, partial):
        return inner((item.func, item.args, item.keywords))
    if inspect.isfunction(item):
        code = item.__code__
        cells = [cell.cell_contents for cell in item.__closure__ or ()]
        constants = [constant for constant in code.co_consts if not inspect.iscode(constant)]
        held = _describe((cells, constants, item.__defaults__), seen, min(depth - 1, 4))
        return _path(item), code.co_firstlineno, code.co_names, held
    if isinstance(item, type) or inspect.isroutine(item) or inspect.ismodule(item):
        return _path(item)
    if hasattr(item, "__array__"):
        array = np.asarray(item)
        held = inner(array.tolist()) if array.dtype == object else array.tobytes()
        return array.dtype.name, array.shape, held
    return _path(type(item)), _describe(getattr(item, "__dict__", None), seen, depth // 2)


def _path(named: Any) -> str:
    return str(getattr(named, "__qualname__", None) or named.__name__)


def _digest(description: object) -> int:
    digest = hashlib.blake2b(repr(description).encode(), digest_size=8).digest()
    return int.from_bytes(digest) >> 1  # It fits MLIR's i64.
