"""Finding the rules for Catalyst's `graph_decomposition`, which knows them by name only.

Each `decomposition_rule` that a traced function calls becomes a PennyLane rule, which is kept until
the session ends. `with_rules` then turns the pass's names into `fixed_decomps` and `alt_decomps`.
"""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pennylane as qml

from peval.core.errors import Code, PevalError
from peval.operators import _pennylane as private
from peval.patches.install import Overlay

registered: dict[str, tuple[str | None, Any]] = {}
"""By name, the operator and rule of each `decomposition_rule` that the traced function called."""


def without_tracing(jax: Any) -> Overlay:
    """`jax` for `decomposition_rule`, whose `make_jaxpr` only hands back the argument types."""
    return Overlay(jax, make_jaxpr=_given_types)


def registering(primitive: Any) -> Overlay:
    """Catalyst's primitive for a rule, whose `bind` adds the rule to `registered`."""
    return Overlay(primitive, bind=register)


def register(pyfun: Any, func_jaxpr: Sequence[Any], is_qreg: bool, num_params: int) -> None:
    """Add a rule to `registered`. In place of its jaxpr, give the types of its arguments."""
    types = func_jaxpr
    params = len(types) - 1 if is_qreg else num_params
    shapes: list[Any] = [() if isinstance(t, type) else np.shape(t) for t in types]
    takes_array = bool(shapes[params:] and shapes[-1])
    width = shapes[-1][0] if takes_array else len(types) - params

    def rule(*data: Any, wires: Any, **_: Any) -> None:
        pyfun(*data, *([wires] if takes_array else wires))

    def resources(**_: Any) -> Counter[Any]:
        with qml.queuing.AnnotatedQueue() as queue:
            rule(*(np.ones(shape)[()] for shape in shapes[:params]), wires=range(width))
        return Counter(map(private.representation, queue.queue))

    name = rule.__name__ = getattr(pyfun, "func", pyfun).__name__
    if pyfun.target_gate and any(r.name == name for r in qml.list_decomps(pyfun.target_gate)):
        rule.__name__ += "_of_catalyst"  # PennyLane refuses two rules of one name.
    made = qml.register_resources(resources, rule, exact=False)
    if "pauli_word" in getattr(pyfun, "keywords", ()):
        word = pyfun.keywords["pauli_word"]
        made = qml.register_condition(lambda pauli_word, **_: pauli_word == word, made)
    registered[name] = pyfun.target_gate, made


def _given_types(_: Callable[..., Any]) -> Callable[..., Sequence[Any]]:
    return lambda *types, **named: (*types, *named.values())


def with_rules(keywords: Mapping[str, Any], names: Mapping[str, Any]) -> dict[str, Any]:
    """The keywords with the rules that `names` lists. Registered ones are alternatives anyway."""
    fixed = {op: _find(op, name) for op, name in names.get("fixed_decomps", {}).items()}
    others = {op: [_find(op, n) for n in some] for op, some in names.get("alt_decomps", {}).items()}
    for op, rule in registered.values():
        if op and rule not in others.setdefault(op, []):
            others[op].append(rule)
    return {"fixed_decomps": fixed, "alt_decomps": others, **keywords}


def _find(op: str, name: str) -> Any:
    if name in registered:
        return registered[name][1]
    found = [rule for rule in qml.list_decomps(op) if rule.name == name]
    found = found or [rule for rule in private.live_rules() if rule.name == name]
    if len(found) != 1:
        raise PevalError(
            Code.BAD_OPTION,
            f"graph_decomposition names the rule {name!r} for {op}, and {len(found)} rules have "
            "that name.",
            fix="Call a decomposition_rule in the circuit to register it, or give a PennyLane "
            "rule to peval.decompose.",
        )
    return found[0]
