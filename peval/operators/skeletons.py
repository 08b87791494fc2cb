"""Taking an operator apart into a skeleton, parameters and wires, and building it again.

The walk reads the object's attributes and does not rely on its class, so it holds for every
template, for users' operators and for `Operator2`. The *skeleton* that it leaves is nested tuples,
each starting with a tag.
"""

import inspect
from collections.abc import Hashable, Sequence
from functools import cache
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
from peval.introspection.classes import slot_names
from peval.introspection.placeholders import LabelRead, Placeholder, Slot
from peval.introspection.source_lines import is_framework_module, user_site
from peval.introspection.unsettled_state import Unsettled
from peval.ir.nodes import Block
from peval.operators import _pennylane as private
from peval.operators.held_objects import Held, Recipe, is_fixed, reduced
from peval.patches.thread_isolation import capture_switched, own_queues

Skeleton: TypeAlias = tuple[Any, ...]

_NUMERIC = (float, int, complex, np.ndarray, np.generic, jax.Array)
_CACHES = frozenset({"_hash", "_overlapping_ops", "_has_overlapping_wires", "tracer"})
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
        if item is None or cls is str or cls is int or cls is bool:
            return "atom", cls, item
        if cls is tuple or cls is list or cls is dict or cls is PauliSentence:
            return self._container(item, depth)
        if cls is Wires:
            return "wires", tuple(map(self.wire, item.labels))
        if id(item) in self._positions or isinstance(item, jax.core.Tracer):
            return "param", self.param(item)
        if isinstance(item, Placeholder | DynamicWire):
            return "wire", self.wire(item)
        if isinstance(item, Operator) and is_plain(item):
            params = tuple(map(self._datum, item.data))
            return "plain", cls, params, tuple(map(self.wire, item.wires.labels))
        if isinstance(item, Operator | MeasurementProcess):
            return self._operator(item)
        if cls is PauliWord:
            return "pauli", tuple((self.wire(wire), letter) for wire, letter in item.items())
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
            parts = [self._attribute(*pair) for pair in attributes.items()]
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

    def _attribute(self, name: str, value: Any) -> tuple[str, Skeleton]:
        if name in ("data", "_data") and type(value) is tuple:
            return name, ("sequence", tuple, tuple(map(self._datum, value)))
        return name, self.visit(None if name in _CACHES else value)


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


def leaves(skeleton: Skeleton) -> list[Any]:
    """Everything in a skeleton that is not a tuple, tags included."""
    found, pending = [], [skeleton]
    while pending:
        for part in pending.pop():
            if type(part) is tuple:
                pending.append(part)
            else:
                found.append(part)
    return found


def rebuild(skeleton: Skeleton, params: Sequence[Any], wires: Sequence[Hashable]) -> Any:
    """The object that a skeleton describes. Capture must be off, and nothing recording."""
    operators: list[Any] = []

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
                for name in slot_names(cls):
                    if name in vars(instance):
                        object.__setattr__(instance, name, vars(instance).pop(name))
                operators.append(instance)
                return instance
            case ("again", position):
                return operators[position]
            case ("parts", recipe, parts):
                return recipe.build(*build(parts))
            case ("mapping", cls, pairs):
                return cls({build(key): build(value) for key, value in pairs})
            case ("pauli", letters):
                return PauliWord({wires[position]: letter for position, letter in letters})
            case ("constant", known):
                return known.concrete()
            case ("jax", known):
                return jax.numpy.asarray(known.concrete())
            case ("bound", signature, arguments):
                return inspect.BoundArguments(signature.value, build(arguments))
            case ("objects", items):
                return np.array(build(items), dtype=object)
            case _:
                return part[1].value

    return build(skeleton)
