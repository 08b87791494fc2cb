"""The three digests that address an entry in the rule library: its scope, key and stamp."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from dataclasses import astuple
from hashlib import sha256
from typing import Any

from peval.cache.fingerprint import Fingerprint, Fingerprinter
from peval.core.values import Known, Partial, Value
from peval.decomposition.requests import Request
from peval.introspection.versioned_code import versions
from peval.operators import _pennylane as private
from peval.operators.kinds import OperatorKind
from peval.operators.options import Options, base_name


class Digests:
    """The fingerprints for one set of options. Each is taken before the code it covers runs."""

    def __init__(self, options: Options, is_users: Callable[[Any], bool]) -> None:
        self._options = options
        self._is_users = is_users
        self._rules: dict[str, list[tuple[str, str, Any]]] = defaultdict(list)
        fixed = {name: [rule] for name, rule in options.fixed_decomps.items()}
        sources = {"fixed": fixed, "alt": options.alt_decomps, "added": private.registered_rules()}
        for source, table in sources.items():
            for name in sorted(table):
                if source == "fixed" or name not in fixed:
                    self._rules[base_name(name)] += [(source, name, rule) for rule in table[name]]
        self._taken: dict[Hashable, Fingerprint] = {}
        self._changeable: dict[Hashable, tuple[Any, str, bool]] = {}
        self._stamps: dict[frozenset[str], Fingerprint] = {}
        self._seen: dict[int, Any] = {}
        self.modules: set[str] = set()
        """The modules of the user's code that a fingerprint has covered."""

    def scope(self) -> Fingerprint:
        """The digest of the versions and the options, except the allowance and the rules."""
        o = self._options
        gates = tuple((o.gate_set or {}).items())
        settings: tuple[Any, ...]
        settings = versions(), gates, o.weighted, o.strict, o.optimize, astuple(o.limits)
        if o.epsilon is not None:  # Its value only reaches the rule that synthesises.
            settings += (("epsilon", o.defers_rotations),)
        return self._take("scope", (settings, o.stopping_condition), "the stopping condition")

    def key(self, request: Request) -> Fingerprint:
        """The digest of a request: its kind, parameter values, wire view and allowance."""
        kind, params, view, allowance = request
        wires = self._take((view, *map(type, view)), view, "a wire's label", by_value=True)
        values = _digest([*map(_value_digest, params), tuple(allowance)])
        return _joined([self.of_kind(kind), wires, Fingerprint(values)])

    def of_kind(self, kind: OperatorKind) -> Fingerprint:
        item = kind.skeleton, kind.signature
        return self._take(kind, item, f"the operator {kind.name}", by_value=True)

    def stamp(self, names: frozenset[str]) -> Fingerprint:
        """The digest of every rule that these operators have, chosen or not."""
        if names not in self._stamps:
            self._stamps[names] = _joined([self._of_operator(name) for name in sorted(names)])
        return self._stamps[names]

    def recheck(self) -> None:
        """Give a problem to each fingerprint whose object has changed, as a counter would."""
        for slot, (item, subject, by_value) in self._changeable.items():
            old = self._taken[slot]
            if not old.problem and Fingerprinter(by_value=by_value).take(item) != old:
                self._taken[slot] = old._replace(problem=f"{subject} changed as the rules ran")
                self._stamps.clear()

    def reference(self, item: Any) -> str | None:
        """A name for a function or class that the operator or a rule holds, if one does."""
        return self._name_of(item) if id(item) in self._seen else None

    def resolve(self, reference: str) -> Any:
        """The object that has this `reference`. Raises `LookupError` if none has."""
        label = reference.partition(" ")[0]
        for item in self._seen.values():
            if _label(item) == label and self._name_of(item) == reference:
                return item
        raise LookupError(reference)

    def _name_of(self, item: Any) -> str:
        if ("name", id(item)) not in self._taken:
            self._taken["name", id(item)] = Fingerprinter().take(item)
        return f"{_label(item)} {self._taken['name', id(item)].digest}"

    def _of_operator(self, name: str) -> Fingerprint:
        parts = [Fingerprint(name)]
        for source, operator, rule in self._rules.get(name, ()):
            parts.append(Fingerprint(f"{source} {operator} {self._is_users(rule)}"))
            parts.append(self._take(rule, rule, f"the rule {rule.name}"))
        return _joined(parts)

    def _take(self, slot: Hashable, item: Any, subject: str, by_value: bool = False) -> Fingerprint:
        if slot not in self._taken:
            fingerprinter = Fingerprinter(by_value=by_value)
            digest, problem = fingerprinter.take(item)
            self._taken[slot] = Fingerprint(digest, problem and f"{subject} {problem}")
            self._seen.update((address, item) for address, (_, item) in fingerprinter.seen.items())
            if fingerprinter.modules:
                self.modules |= fingerprinter.modules
                self._changeable[slot] = item, subject, by_value
        return self._taken[slot]


def _label(item: Any) -> str:
    name = getattr(item, "__name__", None) if callable(item) else None
    return (name if isinstance(name, str) else type(item).__name__).replace(" ", "_")


def _value_digest(value: Value) -> object:
    if isinstance(value, Known):
        *head, data = value.key
        return head, sha256(data).hexdigest()
    aval = value.aval
    known = (value.values.tobytes(), value.mask.tobytes()) if isinstance(value, Partial) else None
    return str(aval.dtype), aval.shape, aval.weak_type, known


def _digest(data: object) -> str:
    return sha256(ascii(data).encode()).hexdigest()[:32]


def _joined(parts: Iterable[Fingerprint]) -> Fingerprint:
    digests, problems = zip(Fingerprint(""), *parts, strict=True)
    return Fingerprint(_digest(digests), next(filter(None, problems), None))
