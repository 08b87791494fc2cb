"""Checking the keywords of `peval.decompose`, and giving each gate in them its canonical name."""

import difflib
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import Executor
from dataclasses import dataclass, field, fields
from numbers import Real
from typing import Any, TypeGuard

import pennylane as qml
from pennylane.decomposition import DecompositionRule
from pennylane.operation import Operator

from peval.core.errors import Code, PevalError
from peval.core.limits import Limits
from peval.introspection.classes import descends_from
from peval.introspection.source_lines import user_site
from peval.ir.nodes import Kind
from peval.operators import _pennylane as private

LAYOUTS = ("auto", "flat", "shared", "table")
MEASUREMENTS = frozenset({"MidMeasureMP", "PauliMeasure"})

CLIFFORD_T = frozenset(
    {"Hadamard", "PauliX", "PauliY", "PauliZ", "S", "Adjoint(S)", "T", "Adjoint(T)", "CNOT", "CZ"}
    | {"GlobalPhase", "MidMeasureMP"}
)
"""The gate set that `epsilon` implies."""

OWN_KEYWORDS = frozenset(
    {"optimize", "qubits_initially_zero", "layout", "cache", "executor", "limits"}
)


@dataclass(frozen=True, eq=False, kw_only=True)
class Options:
    """The settings of one directive. Two are equal only if they are the same object."""

    gate_set: Mapping[str, float] | None = None
    """Weights by name. `None` accepts every operator."""
    weighted: bool = False
    """Whether the user gave the weights."""
    stopping_condition: Callable[[Any], bool] | None = None
    max_expansion: int | None = None
    num_work_wires: int | None = 0
    minimize_work_wires: bool = False
    fixed_decomps: Mapping[str, Any] = field(default_factory=dict)
    alt_decomps: Mapping[str, list[Any]] = field(default_factory=dict)
    strict: bool = True
    optimize: bool = False
    epsilon: float | None = None
    """A bound on the error of all the code under the directive."""
    qubits_initially_zero: bool = False
    layout: str = "auto"
    cache: str | os.PathLike[str] | bool | None = None
    executor: Executor | None = None
    limits: Limits = field(default_factory=Limits)
    defers_rotations: bool = False
    """Whether `RZ` is in the gate set only until `epsilon` has been shared out."""

    def accepts(self, kind: Kind) -> bool:
        """Whether a gate may stay as it is."""
        name = private.to_name(kind.name)
        if self.gate_set is None or name in self.gate_set:
            return True
        return name == "GlobalPhase" and name not in self.fixed_decomps


_KEYWORDS = [f.name for f in fields(Options) if f.name not in ("weighted", "defers_rotations")]


def parse_options(keywords: Mapping[str, Any]) -> Options:
    """Check and normalise the keywords. A mistake raises a `PevalError` with a suggestion."""
    for keyword in keywords:
        if keyword not in _KEYWORDS:
            raise _bad(f"There is no option {keyword!r}.", _suggest(keyword, _KEYWORDS))
    given = dict(keywords)
    _check_types(given)
    if given.get("epsilon") is not None:
        given = {"optimize": True, "num_work_wires": None, **given}
        given["epsilon"] = _epsilon(given["epsilon"])
        if given.get("gate_set") is None:
            given["gate_set"] = CLIFFORD_T
    gate_set = given.get("gate_set")
    if gate_set is None:
        stops = given.get("stopping_condition") is not None
        gate_set = () if stops else private.module("decomposition.gate_sets").ALL_OPS
        given["gate_set"] = dict.fromkeys(gate_set, 1.0)
    else:
        given["gate_set"] = _weights(gate_set)
        given["weighted"] = any(weight != 1 for weight in given["gate_set"].values())
    given["fixed_decomps"] = {
        gate_name(op): _rule(rule, op) for op, rule in (given.get("fixed_decomps") or {}).items()
    }
    given["alt_decomps"] = {
        gate_name(op): [_rule(rule, op) for rule in _as_list(rules)]
        for op, rules in (given.get("alt_decomps") or {}).items()
    }
    given["limits"] = given.get("limits") or Limits()
    return Options(**given)


def has_all_gates(options: Options) -> bool:
    """Whether the gate set has every one of PennyLane's gates, as it does by default."""
    every = private.module("decomposition.gate_sets").ALL_OPS
    return all(name in (options.gate_set or every) for name in every)


def reusable(keywords: Mapping[str, Any]) -> dict[str, Any]:
    """The keywords in a form that can be read more than once, which a generator cannot."""
    return {name: list(v) if isinstance(v, Iterator) else v for name, v in keywords.items()}


def _check_types(given: Mapping[str, Any]) -> None:
    def is_count(value: Any) -> bool:
        return hasattr(value, "__index__") and value >= 0

    expected: dict[str, tuple[Callable[..., Any], str]] = {
        "stopping_condition": (callable, "a function of an operator"),
        "max_expansion": (is_count, "a whole number, zero or more"),
        "num_work_wires": (is_count, "a whole number, zero or more"),
        "fixed_decomps": (lambda v: isinstance(v, Mapping), "a dict from operators to rules"),
        "alt_decomps": (lambda v: isinstance(v, Mapping), "a dict from operators to lists"),
        "cache": (lambda v: isinstance(v, str | os.PathLike | bool), "a folder, True or False"),
        "executor": (lambda v: hasattr(v, "submit"), "a concurrent.futures.Executor"),
        "limits": (lambda v: isinstance(v, Limits), "a peval.Limits"),
    }
    for keyword, (accepts, description) in expected.items():
        if given.get(keyword) is not None and not accepts(given[keyword]):
            raise _bad(f"{keyword} is {given[keyword]!r}.", f"Give {description}.")
    if given.get("layout", "auto") not in LAYOUTS:
        raise _bad(f"There is no layout {given['layout']!r}.", f"Use one of {', '.join(LAYOUTS)}.")


def _epsilon(given: Any) -> float:
    number = (
        given.item()
        if getattr(given, "shape", None) == () and not qml.math.is_abstract(given)
        else given
    )
    if not isinstance(number, Real) or not 0 < float(number) < 1:
        raise _bad(f"epsilon is {given!r}.", "Give a number above 0 and below 1, such as 1e-3.")
    return float(number)


def _weights(gate_set: Any) -> dict[str, float]:
    pairs = gate_set.items() if isinstance(gate_set, Mapping) else None
    weights = {}
    for gate, weight in pairs or [(gate, 1.0) for gate in _as_list(gate_set)]:
        if not isinstance(weight, Real) or not float(weight) >= 0:
            raise _bad(f"The weight of {gate!r} is {weight!r}.", "Give a number, zero or more.")
        weights[gate_name(gate)] = float(weight)
    return dict(sorted(weights.items()))


def _as_list(items: Any) -> list[Any]:
    is_many = isinstance(items, Iterable) and not descends_from(type(items), str, Operator)
    return list(items) if is_many else [items]


def base_name(name: str) -> str:
    """`RZ` for `C(Adjoint(RZ))`, whose rules PennyLane makes from those of `RZ`."""
    return name.rstrip(")").rpartition("(")[2]


def gate_name(gate: Any) -> str:
    """PennyLane's name for a gate that is given as a class, a name or an alias."""
    if descends_from(type(gate), Operator) or _is_operator_class(gate):
        return str(private.to_name(gate))
    if gate is qml.measure or gate is qml.pauli_measure or isinstance(gate, type):
        gate = gate.__name__
    if not isinstance(gate, str):
        raise _bad(f"{gate!r} is not a gate.", "Give an operator class or its name.")
    name = gate.strip()
    modifier, bracket, inner = name.partition("(")
    if bracket and inner.endswith(")") and modifier in ("Adjoint", "C", "Controlled", "Pow"):
        return f"{'C' if modifier == 'Controlled' else modifier}({gate_name(inner[:-1])})"
    canonical = name if bracket else private.to_name(name)
    exported = vars(qml).get(canonical)  # Far quicker than listing every class.
    if _is_operator_class(exported) and exported.__name__ == canonical:
        return canonical
    known = operator_names()
    if canonical in known:
        return canonical
    alias = getattr(qml, name, None) if name.isidentifier() else None
    if _is_operator_class(alias):
        return str(private.to_name(alias))
    if name in private.subroutine_names():
        return name
    message = f"There is no gate named {gate!r}."
    raise PevalError(Code.UNKNOWN_GATE, message, _suggest(name, sorted(known)), user_site())


def _is_operator_class(item: Any) -> TypeGuard[type]:
    return isinstance(item, type) and issubclass(item, Operator)


def operator_names() -> set[str]:
    """The names of all loaded operator classes, and of the mid-circuit measurements."""
    return {cls.__name__ for cls in private.operator_classes()} | MEASUREMENTS


def _rule(rule: Any, op: Any) -> Any:
    if not isinstance(rule, DecompositionRule):
        message = f"The rule for {gate_name(op)} is {rule!r}, and not a decomposition rule."
        raise _bad(message, "Decorate the function with @qml.register_resources({...}).")
    return rule


def _suggest(word: str, candidates: list[str]) -> str:
    by_lower_case = {candidate.lower(): candidate for candidate in candidates}
    nearest = difflib.get_close_matches(word.lower(), by_lower_case, n=1, cutoff=0.4)
    return f"Did you mean {by_lower_case[nearest[0]]!r}?" if nearest else "Check the spelling."


def _bad(message: str, fix: str) -> PevalError:
    return PevalError(Code.BAD_OPTION, message, fix, user_site())
