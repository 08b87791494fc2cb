"""Splitting a PennyLane operator into its kind, its parameters and its wires.

A kind is identified by its skeleton and the types of its parameters. Equal kinds are one object.
"""

from collections import Counter
from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from functools import cached_property
from typing import Any, TypeAlias
from weakref import WeakValueDictionary

import jax
import numpy as np
import pennylane as qml
from pennylane.ops import CompositeOp

from peval.core.errors import Code, PevalError
from peval.core.values import Known, Value
from peval.introspection.placeholders import Slot
from peval.introspection.source_lines import is_framework_module
from peval.ir.nodes import Wire
from peval.ir.op_id import OpId
from peval.operators import _pennylane as private
from peval.operators.fast_construction import labels_of
from peval.operators.held_objects import Held
from peval.operators.nested_modifiers import flattened
from peval.operators.op_id_of_operator import op_id
from peval.operators.skeletons import (
    Skeleton,
    Walk,
    classes_and_held,
    is_array,
    is_plain,
    plain_arity,
    plain_skeleton,
    rebuild,
)
from peval.patches.thread_isolation import capture_switched, own_queues

Signature: TypeAlias = tuple[tuple[np.dtype[Any], tuple[int, ...]], ...]


class OperatorKind:
    """An operator without its parameter values and wires. It implements `ir.nodes.Kind`."""

    def __init__(self, skeleton: Skeleton, signature: Signature, wire_count: int, op: Any) -> None:
        self.skeleton = skeleton
        self.signature = signature
        self.wire_count = wire_count
        self.name: str = op.name
        self.num_wires = len(op.wires)
        base, self.adjoint, self.control_values = private.peel_modifiers(op)
        self.base: str = base.name
        self.base_class: type = type(base)
        self.num_params = len(base.data)
        self.static: Mapping[str, Any] = private.static_data(base)

    def build(self, params: Sequence[Any], wires: Sequence[Hashable]) -> Any:
        labels = [wire for wire in wires if type(wire) is not Slot]  # Slots always differ.
        if len(set(labels)) < len(labels) and not issubclass(self.base_class, CompositeOp):
            message = f"{self.name} on wires {list(wires)} would use one wire twice."
            fix = "Keep its wires, control wires and work wires apart."
            raise PevalError(Code.BAD_WIRES, message, fix)
        with own_queues():
            return rebuild(self.skeleton, params, wires)

    def example(self) -> Any:
        """An operator of this kind, with zeros for parameters, on wires counted from 0."""
        return _example(self.skeleton, self.signature, self.wire_count)

    @cached_property
    def reads_values(self) -> bool:
        """Whether parameter values may decide which rules apply, so `example` is not enough."""
        classes = {leaf for leaf in self._contents if type(leaf) is not Held}
        may = any(
            issubclass(c, private.POWERS) or not is_framework_module(c.__module__) for c in classes
        )
        return may and bool(self.signature) and _reads_values(self.skeleton)

    @cached_property
    def _contents(self) -> list[Any]:
        return classes_and_held(self.skeleton)

    @cached_property
    def held(self) -> tuple[Held, ...]:
        """The objects in the skeleton that were kept whole."""
        return tuple(leaf for leaf in self._contents if type(leaf) is Held)

    @cached_property
    def has_parts(self) -> bool:
        """Whether it may hold several operators, two of which can share a wire at run time."""
        classes = Counter(leaf for leaf in self._contents if type(leaf) is not Held)
        parts = [
            c for c in classes if hasattr(c, "wires") and not issubclass(c, qml.ops.SymbolicOp)
        ]
        return sum(classes[c] for c in parts) > 1 or bool(self.held)

    @cached_property
    def changes_basis(self) -> bool:
        """Whether it is built from a `ChangeOpBasis`, whose parts may need distinct wires."""
        is_built = issubclass(self.base_class, CompositeOp | qml.ops.Pow)
        return is_built and any(leaf is qml.ops.ChangeOpBasis for leaf in self._contents)

    @property
    def is_pennylanes(self) -> bool:
        """Whether the base is of one of PennyLane's own classes."""
        return self.base_class.__module__.startswith("pennylane.")

    @cached_property
    def id(self) -> OpId:
        with own_queues(), capture_switched(False), jax.core.eval_context():
            return op_id(self.example())

    def __repr__(self) -> str:
        return self.name


def _reads_values(part: Skeleton) -> bool:
    """True of a user's operator, and of a power whose exponent is a parameter."""
    match part:
        case ("object", cls, _) if not is_framework_module(cls.__module__):
            return True
        case ("object", _, attributes):
            return any(_reads_values(value) for _, value in attributes)
        case ("sequence", _, items):
            return any(map(_reads_values, items))
        case ("mapping", _, pairs):
            return any(_reads_values(v) or (k[-1], v[0]) == ("z", "param") for k, v in pairs)
        case ("bound" | "parts", _, item) | ("objects", item):
            return _reads_values(item)
    return False


_interned: WeakValueDictionary[tuple[Skeleton, Signature], OperatorKind] = WeakValueDictionary()


def split(
    op: Any,
    value_of: Callable[[Any], Value] = Known.of,
    wire_of: Callable[[Any], Wire] = lambda label: label,
) -> tuple[OperatorKind, tuple[Value, ...], tuple[Wire, ...]]:
    """The operator's kind, parameters and wires."""
    labels: Collection[Hashable]
    if is_plain(op):
        data, labels = op.data, labels_of(op)
        skeleton = plain_skeleton(type(op), len(data), len(labels))  # type: ignore[arg-type]
    else:
        op = flattened(op)
        walk = Walk(_numbers(op), op.wires.labels)
        skeleton = walk.visit(op)
        data, labels = walk.params, walk.wires
    params = tuple(map(value_of, data))
    key = skeleton, tuple(map(_type_of, params))
    kind = _interned.get(key)
    if kind is None:
        kind = _interned[key] = OperatorKind(*key, len(labels), op)
    return kind, params, tuple(map(wire_of, labels))


def kind_of(skeleton: Skeleton, signature: Signature, wire_count: int) -> OperatorKind:
    """The one kind with this skeleton. Call it inside a session."""
    kind = _interned.get((skeleton, signature))
    if kind is None:
        example = _example(skeleton, signature, wire_count)
        kind = OperatorKind(skeleton, signature, wire_count, example)
        _interned[skeleton, signature] = kind
    return kind


def _example(skeleton: Skeleton, signature: Signature, wire_count: int) -> Any:
    zeros = [np.zeros(shape, dtype)[()] for dtype, shape in signature]
    with own_queues(), capture_switched(False), jax.core.eval_context():
        return rebuild(skeleton, zeros, range(wire_count))


def _numbers(op: Any) -> Sequence[Any]:
    """The parameters that are values. A user's operator may have others, such as a long integer."""
    data = private.parameters(op)
    if all(map(is_array, data)):
        return data
    takes_numbers = plain_arity(type(private.peel_modifiers(op)[0])) is not None  # type: ignore[arg-type]
    return data if takes_numbers else list(filter(is_array, data))


def _type_of(value: Value) -> tuple[np.dtype[Any], tuple[int, ...]]:
    array = value.value if isinstance(value, Known) else value.aval
    return array.dtype, array.shape
