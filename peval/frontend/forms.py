"""Splitting a PennyLane operator into its kind, its parameters and its wires.

The split walks the object's attributes and does not rely on its class, so it holds for every
template, for users' operators and for `Operator2`. The *skeleton* that it leaves is nested tuples,
each starting with a tag: it is the kind's identity, and the recipe for building the operator again.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import cache, cached_property
from typing import Any, TypeAlias
from weakref import WeakValueDictionary

import jax
import numpy as np
from pennylane.measurements import MeasurementProcess
from pennylane.operation import Operator
from pennylane.pauli import PauliSentence, PauliWord
from pennylane.wires import DynamicWire, Wires

from peval.core.values import Known, Value
from peval.frontend import _pennylane as private
from peval.frontend.identify import op_id
from peval.frontend.isolation import own_queues
from peval.frontend.labels import Placeholder
from peval.frontend.sites import is_library_module
from peval.ir.nodes import Wire
from peval.ir.opid import OpId

Skeleton: TypeAlias = tuple[Any, ...]
Signature: TypeAlias = tuple[tuple[np.dtype[Any], tuple[int, ...]], ...]

_NUMERIC = (float, int, complex, np.ndarray, np.generic, jax.Array)
_CACHES = frozenset({"_hash", "_overlapping_ops", "_has_overlapping_wires", "tracer"})


class Form:
    """A kind of operator. It implements `peval.ir.nodes.Kind`."""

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
        with own_queues():
            return rebuild(self.skeleton, params, wires)

    def example(self) -> Any:
        """An operator of this kind, with zeros for parameters, on wires counted from 0."""
        zeros = [np.zeros(shape, dtype)[()] for dtype, shape in self.signature]
        with private.capture_switched(False), jax.core.eval_context():
            return self.build(zeros, range(self.wire_count))

    @cached_property
    def reads_values(self) -> bool:
        """Whether its parameters may decide which rules apply, so that `example` cannot."""
        return bool(self.signature) and _reads_values(self.skeleton)

    @cached_property
    def id(self) -> OpId:
        with own_queues(), private.capture_switched(False), jax.core.eval_context():
            return op_id(self.example())

    def __repr__(self) -> str:
        return self.name


def _reads_values(part: Skeleton) -> bool:
    """True of a user's operator, and of a power whose exponent is a parameter."""
    match part:
        case ("object", cls, _) if not is_library_module(cls.__module__):
            return True
        case ("object", _, attributes):
            return any(_reads_values(value) for _, value in attributes)
        case ("sequence", _, items):
            return any(map(_reads_values, items))
        case ("mapping", _, pairs):
            return any(_reads_values(v) or (k[-1], v[0]) == ("z", "param") for k, v in pairs)
        case ("bound", _, item) | ("objects", item):
            return _reads_values(item)
    return False


_forms: WeakValueDictionary[tuple[Skeleton, Signature], Form] = WeakValueDictionary()


def split(
    op: Any,
    value_of: Callable[[Any], Value] = Known.of,
    wire_of: Callable[[Any], Wire] = lambda label: label,
) -> tuple[Form, tuple[Value, ...], tuple[Wire, ...]]:
    """The operator's kind, parameters and wires."""
    data, labels = op.data, op.wires.labels
    if _is_plain(op):
        skeleton = _plain_skeleton(type(op), len(data), len(labels))  # type: ignore[arg-type]
    else:
        walk = Walk(private.parameters(op), labels)
        skeleton = walk.visit(op)
        data, labels = walk.params, walk.wires
    params = tuple(map(value_of, data))
    key = skeleton, tuple(map(_type_of, params))
    form = _forms.get(key)
    if form is None:
        form = _forms[key] = Form(*key, len(labels), op)
    return form, params, tuple(map(wire_of, labels))


def _type_of(value: Value) -> tuple[np.dtype[Any], tuple[int, ...]]:
    array = value.value if isinstance(value, Known) else value.aval
    return array.dtype, array.shape


@cache
def _plain_arity(cls: type) -> int | None:
    """The number of parameters, for a built-in gate that is just `cls(*parameters, wires)`."""
    if not cls.__module__.startswith("pennylane.ops."):
        return None
    arguments = dict(inspect.signature(cls.__init__).parameters)  # type: ignore[misc]
    if "wires" not in arguments:
        return None
    others = [a for name, a in arguments.items() if name not in ("self", "wires", "id")]
    simple = all(a.default is a.empty and a.kind is a.POSITIONAL_OR_KEYWORD for a in others)
    return len(others) if simple else None


def _is_plain(op: Any) -> bool:
    data = op.data
    return (
        _plain_arity(type(op)) == len(data)  # type: ignore[arg-type]
        and op.__dict__.get("_id") is None
        and (not data or all(isinstance(item, _NUMERIC) for item in data))
    )


@cache
def _plain_skeleton(cls: type, num_params: int, num_wires: int) -> Skeleton:
    return "plain", cls, tuple(("param", i) for i in range(num_params)), tuple(range(num_wires))


class _Opaque:
    """An unhashable object, compared by identity."""

    def __init__(self, value: object) -> None:
        self.value = value

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Opaque) and self.value is other.value

    def __hash__(self) -> int:
        return id(self.value)


class Walk:
    """Collects an object's parameters and wires, after the ones that it is given to start with."""

    def __init__(self, data: Sequence[Any] = (), labels: Sequence[Hashable] = ()) -> None:
        self.params = [item for item in data if isinstance(item, _NUMERIC)]
        self.wires = {label: position for position, label in enumerate(labels)}
        self._positions = {id(item): position for position, item in enumerate(self.params)}

    def wire(self, label: Hashable) -> int:
        return self.wires.setdefault(label, len(self.wires))

    def param(self, value: Any) -> int:
        if id(value) not in self._positions:
            self._positions[id(value)] = len(self.params)
            self.params.append(value)
        return self._positions[id(value)]

    def visit(self, item: Any) -> Skeleton:
        cls = type(item)
        if item is None or cls is str or cls is int or cls is bool:
            return "atom", cls, item
        if cls is tuple or cls is list:
            return "sequence", cls, tuple(map(self.visit, item))
        if Wires in cls.__mro__:  # `isinstance` is slow for an abstract base class.
            return "wires", tuple(map(self.wire, item.labels))
        if id(item) in self._positions or isinstance(item, jax.core.Tracer):
            return "param", self.param(item)
        if isinstance(item, Placeholder | DynamicWire):
            return "wire", self.wire(item)
        if isinstance(item, Operator) and _is_plain(item):
            params = tuple(map(self._datum, item.data))
            return "plain", cls, params, tuple(map(self.wire, item.wires.labels))
        if isinstance(item, Operator | MeasurementProcess):
            return "object", cls, tuple(self._attribute(*pair) for pair in vars(item).items())
        if isinstance(item, PauliWord):
            return "pauli", tuple((self.wire(wire), letter) for wire, letter in item.items())
        if isinstance(item, dict):
            pairs = tuple((self.visit(key), self.visit(value)) for key, value in item.items())
            return "mapping", PauliSentence if cls is PauliSentence else dict, pairs
        if isinstance(item, inspect.BoundArguments):
            return "bound", _Opaque(item.signature), self.visit(item.arguments)
        if isinstance(item, np.ndarray) and item.dtype == object:
            return "objects", self.visit(item.tolist())
        if isinstance(item, _NUMERIC) and not isinstance(item, int | str):
            return "constant", Known.of(item)
        return ("atom", cls, item) if _is_hashable(item) else ("opaque", _Opaque(item))

    def _datum(self, item: Any) -> Skeleton:
        # Python shares small ints, so identity finds them only where a parameter is expected.
        return ("param", self.param(item)) if id(item) in self._positions else self.visit(item)

    def _attribute(self, name: str, value: Any) -> tuple[str, Skeleton]:
        if name in ("data", "_data") and type(value) is tuple:
            return name, ("sequence", tuple, tuple(map(self._datum, value)))
        return name, self.visit(None if name in _CACHES else value)


def _is_hashable(item: object) -> bool:
    try:
        hash(item)
    except TypeError:
        return False
    return True


def rebuild(skeleton: Skeleton, params: Sequence[Any], wires: Sequence[Hashable]) -> Any:
    """The object that a skeleton describes. Capture must be off, and nothing recording."""

    def build(part: Skeleton) -> Any:
        match part:
            case ("atom", _, value):
                return value
            case ("param", position):
                return params[position]
            case ("plain", cls, data, positions):
                return cls(*map(build, data), wires=[wires[i] for i in positions])
            case ("sequence", cls, items):
                return cls(map(build, items))
            case ("wires", positions):
                return private.unchecked_wires(tuple(dict.fromkeys(wires[i] for i in positions)))
            case ("wire", position):
                return wires[position]
            case ("object", cls, attributes):
                instance = object.__new__(cls)
                vars(instance).update((name, build(value)) for name, value in attributes)
                return instance
            case ("mapping", cls, pairs):
                return cls({build(key): build(value) for key, value in pairs})
            case ("pauli", letters):
                return PauliWord({wires[position]: letter for position, letter in letters})
            case ("constant", known):
                return known.concrete()
            case ("bound", signature, arguments):
                return inspect.BoundArguments(signature.value, build(arguments))
            case ("objects", items):
                return np.array(build(items), dtype=object)
            case _:
                return part[1].value

    return build(skeleton)
