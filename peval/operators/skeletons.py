"""Taking an operator apart into a skeleton, parameters and wires, and building it again.

The walk reads the object's attributes and does not rely on its class, so it holds for every
template, for users' operators and for `Operator2`. The *skeleton* that it leaves is nested tuples,
each starting with a tag.
"""

import inspect
from collections.abc import Hashable, Sequence
from functools import cache
from itertools import chain
from typing import Any, TypeAlias

import jax
import numpy as np
import pennylane as qml
from pennylane.measurements import MeasurementProcess
from pennylane.operation import Operator
from pennylane.pauli import PauliSentence, PauliWord
from pennylane.wires import DynamicWire, Wires

from peval.core.errors import Code
from peval.core.prng_keys import is_key
from peval.core.recursion import TooDeep
from peval.core.values import Known
from peval.introspection.classes import descends_from, slot_names
from peval.introspection.placeholders import LabelRead, Placeholder, Slot
from peval.introspection.source_lines import is_framework_module, user_site
from peval.introspection.unsettled_state import Unsettled
from peval.ir.nodes import Block
from peval.operators import _pennylane as private
from peval.operators.fast_construction import GATES, filled, labels_of
from peval.operators.held_objects import Held, Recipe, is_fixed, reduced
from peval.operators.row_tables import with_rows
from peval.patches.thread_isolation import capture_switched, own_queues

Skeleton: TypeAlias = tuple[Any, ...]

_NUMERIC = (float, int, complex, np.ndarray, np.generic, jax.Array)
_CACHES = frozenset({"_hash", "_overlapping_ops", "_has_overlapping_wires", "tracer"})
_SLOTS = frozenset({Slot})
_ATOMS = frozenset({type(None), str, int, bool})
_TENSOR = qml.numpy.tensor
_DEEPEST_DATA = 64
_MOST_CONTAINERS = 200_000
_DEEPEST_OPERATORS = 64


@cache
def plain_arity(cls: type) -> int | None:
    """The number of parameters, for a built-in gate that is just `cls(*parameters, wires)`."""
    if not cls.__module__.startswith("pennylane.ops."):
        return None
    arguments = dict(inspect.signature(cls.__init__).parameters)  # type: ignore[misc]
    if "wires" not in arguments:
        return None
    others = [a for name, a in arguments.items() if name not in ("self", "wires", "id")]
    simple = all(a.default is a.empty and a.kind is a.POSITIONAL_OR_KEYWORD for a in others)
    return len(others) if simple else None


def is_plain(op: Any) -> bool:
    """Whether an operator is a built-in gate that `cls(*parameters, wires)` rebuilds exactly."""
    arity = plain_arity(type(op))  # type: ignore[arg-type]
    return (
        arity is not None
        and arity == len(data := op.data)
        and op.__dict__.get("_id") is None
        and (not data or all(isinstance(item, _NUMERIC) for item in data))
        and _is_unmodified(op)
    )


_own_names: dict[type, tuple[set[str], set[str]]] = {}
"""The names of the attributes and hyperparameters that a built-in gate has of itself."""


def _is_unmodified(op: Any) -> bool:
    """False if the user has added something to a built-in gate, which a rule may read."""
    cls, attributes = type(op), op.__dict__
    if cls not in _own_names:
        with own_queues(), capture_switched(False):
            fresh = cls(*op.data, wires=op.wires)
        _own_names[cls] = {*vars(fresh), *dir(cls), "_hyperparameters"}, set(fresh.hyperparameters)
    names, hyperparameters = _own_names[cls]
    return hyperparameters.issuperset(attributes.get("_hyperparameters", ())) and (
        names.issuperset(attributes) or all(n[0] == "_" for n in attributes.keys() - names)
    )


@cache
def plain_skeleton(cls: type, num_params: int, num_wires: int) -> Skeleton:
    """The skeleton of a gate that `is_plain`, without a walk."""
    return "plain", cls, tuple(("param", i) for i in range(num_params)), tuple(range(num_wires))


class _CannotSplit(Exception):
    """Data leads back to itself, or is too deep or too large to take apart."""


class Walk:
    """Turns an object into a skeleton, and appends its parameters and wires to those given."""

    def __init__(self, data: Sequence[Any] = (), labels: Sequence[Hashable] = ()) -> None:
        self.params = [item for item in data if isinstance(item, _NUMERIC)]
        self.wires = {label: position for position, label in enumerate(labels)}
        # Their addresses stand in for their slow hashes.
        self._slots = {id(w): position for w, position in self.wires.items() if type(w) is Slot}
        self._positions = {id(item): position for position, item in enumerate(self.params)}
        self._operators: dict[int, bool] = {}
        """The IDs of the operators being visited, and whether each is of a user's class."""
        self._visited: dict[int, tuple[int, Any]] = {}
        self._containers = 0

    def wire(self, label: Hashable) -> int:
        position = self._slots.get(id(label))
        return self.wires.setdefault(label, len(self.wires)) if position is None else position

    def param(self, value: Any) -> int:
        if id(value) not in self._positions:
            self._positions[id(value)] = len(self.params)
            self.params.append(value)
        return self._positions[id(value)]

    def visit(self, item: Any, depth: int = 0) -> Skeleton:
        """`depth` counts the containers between the item and the operator that holds it."""
        cls = type(item)
        if cls in _ATOMS:
            return "atom", cls, item
        if cls is tuple or cls is list or cls is dict or cls is PauliSentence:
            return self._container(item, depth)
        if cls is Wires:
            return "wires", tuple(map(self.wire, item.labels))
        if descends_from(cls, Operator, MeasurementProcess):
            if not is_plain(item):
                return self._operator(item)
            params = tuple(map(self._datum, item.data))
            return "plain", cls, params, tuple(map(self.wire, labels_of(item)))
        if cls is PauliWord:
            return "pauli", tuple([(self.wire(wire), letter) for wire, letter in item.items()])
        if id(item) in self._positions or isinstance(item, jax.core.Tracer):
            return "param", self.param(item)
        if isinstance(item, Placeholder | DynamicWire):
            return "wire", self.wire(item)
        if cls is inspect.BoundArguments:
            return "bound", Held.of(item.signature), self.visit(item.arguments)
        if cls is np.ndarray and item.dtype == object:
            return "objects", self.visit(item.tolist(), depth)
        if is_array(item) and not isinstance(item, int):
            # PennyLane's own rules are faster with numpy's arrays, and do not tell them apart.
            is_jax = isinstance(item, jax.Array) and any(self._operators.values())
            return "jax" if is_jax else "constant", Known.of(item)
        return ("atom", cls, item) if cls is Block or is_fixed(item) else self._other(item, depth)

    def _container(self, item: Any, depth: int) -> Skeleton:
        self._containers = self._containers + 1 if depth > 1 else 0
        if depth > _DEEPEST_DATA or self._containers > _MOST_CONTAINERS:
            raise _CannotSplit
        visit, inner, visited = self.visit, depth + 1, len(self._visited)
        try:
            if isinstance(item, dict):
                pairs = [(visit(key, inner), visit(value, inner)) for key, value in item.items()]
                return "mapping", type(item), tuple(pairs)
            return "sequence", type(item), tuple([visit(part, inner) for part in item])
        except _CannotSplit:
            if depth > 1:  # A hyperparameter is at 1.
                raise
            self._forget(visited)
            return _opaque(Held.of(item))

    def _operator(self, op: Any) -> Skeleton:
        if id(op) in self._visited:  # A product holds its factors twice, at each level.
            return "again", self._visited[id(op)][0]
        if id(op) in self._operators:
            return _opaque(Held.of(op))
        if len(self._operators) >= _DEEPEST_OPERATORS:
            message = f"Operators are nested more than {_DEEPEST_OPERATORS} deep."
            fix = "Apply the factors one after another, or multiply them in one qml.prod."
            raise TooDeep(Code.LIMIT, message, fix, user_site())
        attributes = vars(op)
        if slots := slot_names(type(op)):  # type: ignore[arg-type]
            attributes = attributes | {n: getattr(op, n) for n in slots if hasattr(op, n)}
        self._operators[id(op)] = not is_framework_module(type(op).__module__)
        try:
            parts = [
                (
                    name,
                    ("atom", type(v), v)
                    if type(v) in _ATOMS and name not in _CACHES
                    else self._attribute(name, v),
                )
                for name, v in attributes.items()
            ]
        finally:
            del self._operators[id(op)]
        self._visited[id(op)] = len(self._visited), op
        return "object", type(op), tuple(parts)

    def _forget(self, count: int) -> None:
        """Keep only the first operators. The rest were in a part that is dropped."""
        while len(self._visited) > count:
            self._visited.popitem()

    def _other(self, item: Any, depth: int) -> Skeleton:
        """An object is kept whole, unless wires or traced values in it must be replaced."""
        if type(item) is Unsettled:
            item.refuse()
        held, visited = Held.of(item), len(self._visited)
        if held.placeholders and (recipe := reduced(item)):
            try:
                return "parts", Recipe(recipe[0]), self.visit(recipe[1:], max(depth, 1) + 1)
            except _CannotSplit:
                if depth > 1:
                    raise
                self._forget(visited)
        return _opaque(held)

    def _datum(self, item: Any) -> Skeleton:
        # Python shares small ints, so identity finds them only where a parameter is expected.
        return ("param", self.param(item)) if id(item) in self._positions else self.visit(item)

    def _attribute(self, name: str, value: Any) -> Skeleton:
        if name in ("data", "_data") and type(value) is tuple:
            return "sequence", tuple, tuple(map(self._datum, value))
        return self.visit(None if name in _CACHES else value)


def _opaque(held: Held) -> Skeleton:
    if any(type(label) is Slot and label.is_in_use for label in held.placeholders):
        raise LabelRead  # The rule above must give it real labels.
    return "opaque", held


def is_array(item: Any) -> bool:
    """Whether `Known` keeps all that a rule could learn from a number or array."""
    cls = type(item)
    if cls is float or cls is complex or cls is bool or cls is _TENSOR:
        return True
    if cls is int:
        return bool(-(2**63) <= item < 2**64)
    if cls is np.ndarray or (isinstance(item, np.generic) and cls.__module__ == "numpy"):
        return bool(item.dtype.kind in "biufc")
    return isinstance(item, jax.core.Tracer) or (isinstance(item, jax.Array) and not is_key(item))


def classes_and_held(skeleton: Skeleton) -> list[Any]:
    """The class of each operator in a skeleton, each class that one holds, and each `Held`."""
    found, pending = [], [skeleton]
    while pending:
        part = pending.pop()
        match part[0]:
            case "atom":
                if isinstance(part[2], type):
                    found.append(part[2])
            case "plain":
                found.append(part[1])
                pending += part[2]
            case "object":
                found.append(part[1])
                pending += [v for _, v in part[2] if v[0] != "atom" or v[1] not in _ATOMS]
            case "sequence":
                pending += part[2]
            case "mapping":
                pending += chain.from_iterable(part[2])
            case "opaque":
                found.append(part[1])
            case "bound":
                found.append(part[1])
                pending.append(part[2])
            case "parts" | "objects" | "table":
                pending.append(part[-1])
    return found


def rebuild(skeleton: Skeleton, params: Sequence[Any], wires: Sequence[Hashable]) -> Any:
    """The object that a skeleton describes. Capture must be off, and nothing recording."""
    operators: list[Any] = []

    def build(part: Skeleton) -> Any:
        match part[0]:  # The commonest come first.
            case "atom":
                return part[2]
            case "sequence":
                return part[1]([build(item) for item in part[2]])
            case "plain":
                _, cls, data, positions = part
                values, labels = tuple(map(build, data)), tuple([wires[i] for i in positions])
                gate = filled(cls, values, labels) if cls in GATES else None
                return cls(*values, wires=list(labels)) if gate is None else gate
            case "mapping":
                return part[1]({build(key): build(value) for key, value in part[2]})
            case "wires":
                labels = tuple([wires[i] for i in part[1]])
                # Their addresses stand in for their slow hashes.
                keys = map(id, labels) if _SLOTS.issuperset(map(type, labels)) else labels
                return private.unchecked_wires(tuple(dict(zip(keys, labels, strict=True)).values()))
            case "object":
                _, cls, attributes = part
                instance = object.__new__(cls)
                vars(instance).update(
                    {k: v[2] if v[0] == "atom" else build(v) for k, v in attributes}
                )
                for name in slot_names(cls):
                    if name in vars(instance):
                        object.__setattr__(instance, name, vars(instance).pop(name))
                operators.append(instance)
                return instance
            case "pauli":
                return PauliWord({wires[position]: letter for position, letter in part[1]})
            case "param":
                return params[part[1]]
            case "constant":
                return part[1].concrete()
            case "again":
                return operators[part[1]]
            case "wire":
                return wires[part[1]]
            case "parts":
                return part[1].build(*build(part[2]))
            case "jax":
                return jax.numpy.asarray(part[1].concrete())
            case "bound":
                return inspect.BoundArguments(part[1].value, build(part[2]))
            case "objects":
                return np.array(build(part[1]), dtype=object)
            case "table":
                return with_rows(build(part[1]), params[0])
            case _:
                return part[1].value

    return build(skeleton)
