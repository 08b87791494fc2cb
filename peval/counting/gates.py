"""Counts the gates that a module runs, as lower and upper bounds that may be symbolic.

Calls are never inlined: a body's counts are cached, and multiplied by how often it runs.
"""

import warnings
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any, NamedTuple, TypeAlias

from peval.core.errors import PevalWarning, Site, at_site
from peval.core.intervals import bounds, size
from peval.core.values import Known, Value
from peval.counting import symbolic
from peval.counting.loop_cases import (
    ControlFlowInputs,
    Env,
    cases_of_loop,
    known_value,
    periodic_cases,
)
from peval.counting.work_limit import Effort, TooHard
from peval.ir.classical_code import known_range
from peval.ir.gate_table import meaning_of
from peval.ir.nodes import (
    Body,
    Branch,
    Call,
    Fanout,
    Gate,
    Instruction,
    Kernel,
    Kind,
    Loop,
    Measure,
    Module,
    While,
    Wrapped,
)
from peval.ir.walk import nested

Count: TypeAlias = Any
"""An int, or a sympy expression."""
Counts: TypeAlias = dict[Hashable, Count]


_MOST_CASES = 20_000
"""Distinct iterations that are counted one by one, over a whole program."""


class CountBounds(NamedTuple):
    """Lower and upper bounds on counts. They are the same object if the counts are exact."""

    lower: Counts
    upper: Counts

    def map(self, change: Callable[[Counts], Counts]) -> "CountBounds":
        upper = change(self.upper)
        return CountBounds(upper if self.lower is self.upper else change(self.lower), upper)


_Parts: TypeAlias = list[tuple[CountBounds, Count]]
"""Counts to add up, each with how often it runs."""
_Leaves: TypeAlias = Callable[[Iterable[Any], Env], _Parts]
_LEAVES = frozenset({Gate, Call, Measure})


def _exactly(counts: Counts) -> CountBounds:
    return CountBounds(counts, counts)


def _total(parts: Sequence[tuple[CountBounds, Count]]) -> CountBounds:
    def add(side: int) -> Counts:
        total: Counts = {}
        formulas: dict[Hashable, list[Count]] = {}
        for part, times in parts:
            for key, count in part[side].items():
                term = symbolic.product(count, times)
                if not isinstance(term, int | float):
                    formulas.setdefault(key, []).append(term)
                    term = 0
                total[key] = total.get(key, 0) + term
        for key, terms in formulas.items():
            total[key] = symbolic.added([total[key], *terms])
        return total

    upper = add(1)
    return CountBounds(upper if all(p.lower is p.upper for p, _ in parts) else add(0), upper)


def gate_name(kind: Kind) -> str:
    """PennyLane's name, with pairs of adjoints cancelled."""
    if kind.control_values:
        return kind.name
    return f"Adjoint({kind.base})" if kind.adjoint else kind.base


def _gate_keys(kind: Kind) -> Counts:
    keys: Counts = {("name", gate_name(kind)): 1, ("id", kind.id): 1}
    if not kind.control_values and kind.base in ("T", "Toffoli"):
        keys[kind.base] = 1
    if _is_toffoli_equivalent(kind):
        keys["Toffoli equivalent"] = 1
    # An angle may be written as an integer, but an array of integers is data.
    types = kind.signature[: kind.num_params]
    has_angle = any(dtype.kind in "fc" or not shape for dtype, shape in types)
    if has_angle and (kind.base != "GlobalPhase" or kind.control_values):
        keys["rotation"] = 1
    return keys


def _is_toffoli_equivalent(kind: Kind) -> bool:
    """Whether it is a Toffoli between Clifford gates. A measurement can uncompute an AND."""
    meaning = meaning_of(kind)
    if meaning is None or (meaning.is_and and kind.adjoint and not kind.control_values):
        return False
    targets = "PauliX", "PauliY", "PauliZ", "CNOT", "CY", "CZ", "CCZ", "Toffoli"
    if kind.base in (*targets, "MultiControlledX", "TemporaryAND"):
        return len(meaning.controls) == 2
    return kind.base in ("SWAP", "CSWAP") and len(meaning.controls) == 1


class GateCounter:
    """Counts under `("name", name)` and `("id", ID)`, and totals such as `T` and `error`."""

    def __init__(self) -> None:
        self._controls = ControlFlowInputs()
        self._kinds: dict[Kind | str, CountBounds] = {}
        self._bodies: dict[Hashable, CountBounds] = {}
        self._cases_left = _MOST_CASES
        self._depth = 0
        self._effort = Effort()
        self._is_in_nest = False
        self._is_rough = False
        """Whether the nest is being recounted from trip bounds, as an exact count was too slow."""
        self._warned: set[Site | None] = set()

    def body(self, body: Body, env: Env | None = None) -> CountBounds:
        """The counts of one call of a body. `env` has what is known of its parameters."""
        key = (body, self._is_rough, *(env or {}).items()) if env or self._is_rough else body
        if key not in self._bodies:
            counts = self._code(body.code, env or {}, self._merged)
            if body.decision and body.decision.error:
                counts = _total([(counts, 1), (_exactly({"error": body.decision.error}), 1)])
            self._bodies[key] = counts
        return self._bodies[key]

    def program(self, module: Module) -> CountBounds:
        """The counts of a whole module, with the keys `("source", operator, gate)` too."""

        def with_sources(instructions: Iterable[Any], env: Env) -> _Parts:
            by_source: dict[str, list[Any]] = {}
            for instruction in instructions:
                by_source.setdefault(_source_name(instruction), []).append(instruction)
            return [
                (_total(self._merged(group, env)).map(_adding_source(source)), 1)
                for source, group in by_source.items()
            ]

        return self._code(module.main.code, {}, with_sources)

    def executions(self, code: Sequence[Instruction]) -> dict[Instruction, Count]:
        """How often each gate, call and measurement of the code runs at most, callees aside."""

        def by_instruction(instructions: Iterable[Any], env: Env) -> _Parts:
            return [(_exactly(dict(Counter(instructions))), 1)]

        counts = self._code(code, {}, by_instruction).upper
        return {i: symbolic.tidy(counts.get(i, 0)) for i in nested(code) if type(i) in _LEAVES}

    def _merged(self, instructions: Iterable[Any], env: Env) -> _Parts:
        """The counts of gates, calls and measurements, with repeats merged."""
        found: list[Any] = []
        parts = []
        for instruction in instructions:
            if type(instruction) is Gate:
                found.append(instruction.kind)
            elif type(instruction) is Measure:
                found.append(instruction.name)
            elif self._controls.inputs_of(instruction.body):
                parts.append((self.body(instruction.body, self._passed(instruction, env)), 1))
            else:
                found.append(instruction.body)
        return parts + [
            (self.body(item) if type(item) is Body else self._kind(item), times)
            for item, times in Counter(found).items()
        ]

    def _kind(self, kind: Kind | str) -> CountBounds:
        if kind not in self._kinds:
            named: Counts = {("name", kind): 1, ("id", kind): 1}
            self._kinds[kind] = _exactly(named if isinstance(kind, str) else _gate_keys(kind))
        return self._kinds[kind]

    def _passed(self, call: Call, env: Env) -> Env:
        passed = {}
        for variable, value in self._controls.arguments(call):
            meaning = self._known(value, env) or self._expression(value, env, call.site)
            if meaning is not None:
                passed[variable] = meaning
        return passed

    def _known(self, value: Value, env: Env) -> Known | None:
        effort = self._effort if self._is_in_nest and not self._is_rough else None
        return known_value(value, env, effort)

    def _expression(self, value: Value, env: Env, site: Site | None) -> Any:
        if self._is_rough:
            return None
        if not self._is_in_nest:
            self._effort.renew()
        try:
            return symbolic.expression(value, env, self._effort)
        except TooHard:
            self._warn(site)
            return None

    def _warn(self, site: Site | None) -> None:
        if site not in self._warned:
            self._warned.add(site)
            message = (
                f"An exact count of the control flow{at_site(site)} would take too long, so its "
                "counts are bounds. Make its arguments static, or its loops' lengths simpler."
            )
            warnings.warn(message, PevalWarning, stacklevel=2)

    def _code(self, code: Sequence[Instruction], env: Env, leaves: _Leaves) -> CountBounds:
        parts = leaves([i for i in code if type(i) in _LEAVES], env)
        for instruction in code:
            if type(instruction) in _LEAVES:
                continue
            match instruction:
                case Loop() | While() | Branch():
                    count = self._control_flow if self._is_in_nest else self._nest
                    parts.append((count(instruction, env, leaves), 1))
                case Fanout():
                    cnot = self._code(instruction.block.code, env, leaves)
                    parts.append((_between(cnot, 0, instruction.most_runs), 1))
                case Kernel() | Wrapped():
                    parts.append((self._code(instruction.block.code, env, leaves), 1))
        return _total(parts)

    def _nest(self, outermost: Loop | While | Branch, env: Env, leaves: _Leaves) -> CountBounds:
        """Count a nest of control flow exactly if that is quick, or else from its trip bounds."""
        self._is_in_nest = True
        self._effort.renew()
        try:
            return self._control_flow(outermost, env, leaves)
        except TooHard:
            self._warn(outermost.site)
            self._is_rough, self._depth = True, 0
            self._effort.renew()
            return self._control_flow(outermost, env, leaves)
        finally:
            self._is_in_nest = self._is_rough = False

    def _control_flow(self, node: Loop | While | Branch, env: Env, leaves: _Leaves) -> CountBounds:
        if isinstance(node, Branch):
            counts = self._branch(node, env, leaves)
        elif loop := self._controls.as_loop(node):
            counts = self._loop(loop, env, leaves)
        else:
            counts = _between(self._code(node.block.code, env, leaves), 0, symbolic.unbounded())
        if not self._is_rough:
            self._effort.collect([*counts.upper.values(), *counts.lower.values()])
        return counts

    def _branch(self, branch: Branch, env: Env, leaves: _Leaves) -> CountBounds:
        possible = bounds(self._known(branch.selector, env) or branch.selector)
        arms = [arm for i, arm in enumerate(branch.arms) if possible is None or i in possible]
        per_arm = [self._code(arm.code, env, leaves) for arm in arms]
        if len(per_arm) == 1:
            return per_arm[0]
        keys = dict.fromkeys(key for arm in per_arm for key in arm.upper)
        effort = self._effort
        return CountBounds(
            {k: symbolic.least([arm.lower.get(k, 0) for arm in per_arm], effort) for k in keys},
            {k: symbolic.greatest([arm.upper.get(k, 0) for arm in per_arm], effort) for k in keys},
        )

    def _loop(self, loop: Loop, env: Env, leaves: _Leaves) -> CountBounds:
        def step(case: Env) -> CountBounds:
            return self._code(loop.block.code, {**env, **case}, leaves)

        if not any(type(i) in _LEAVES for i in nested(loop.block.code)):
            return _exactly({})
        limits = [self._known(v, env) or v for v in (loop.start, loop.stop, loop.step)]
        if self._is_rough:
            return _between(step({}), *trip_bounds(*limits))
        steps, effort = known_range(*limits), self._effort
        varying = self._controls.varying(loop, env)
        if steps is not None:
            if not (steps and varying.values):
                return _total([(step({}), size(steps))])
            if cases := cases_of_loop(loop, steps, varying, env, self._cases_left, effort):
                self._cases_left -= len(cases)
                return _total([(step(case), times) for case, times in cases])

        start, stop, stride = (self._expression(limit, env, loop.site) for limit in limits)
        if start is None or stop is None or stride is None or stride == 0:
            return _between(step({}), *trip_bounds(*limits))
        trips = effort.build(symbolic.raw_trip_count, start, stop, stride)
        if steps is None and (period := periodic_cases(loop, limits, varying, env, effort)):
            share, length = symbolic.share_of_period, symbolic.maximum(0, trips)
            return _total([(step(case), share(length, *places)) for case, places in period])
        from peval.counting.loop_sums import Summation  # It loads sympy.

        counter = symbolic.new_counter(self._depth)
        self._depth += 1
        per_step = step({loop.block.inputs[0]: start + counter * stride})
        self._depth -= 1
        summation = Summation(counter, trips, effort)
        return per_step.map(lambda counts: {key: summation.of(n) for key, n in counts.items()})


def by_id(counts: Counts, id_style: str) -> dict[str, Count]:
    """Counts by graph op ID in this style. IDs that it spells alike are added up."""
    merged: dict[str, Count] = {}
    for (identity,), count in under_tag("id", counts).items():
        text = identity if isinstance(identity, str) else identity.spell(id_style)
        merged[text] = merged.get(text, 0) + count
    return dict(sorted(merged.items()))


def under_tag(tag: str, counts: Counts) -> dict[tuple[Any, ...], Count]:
    """The non-zero counts whose keys start with `tag`, keyed by the rest of the key."""
    keys = [key for key in counts if isinstance(key, tuple) and key[0] == tag]
    found = {key[1:]: symbolic.tidy(counts[key]) for key in keys}
    return {key: count for key, count in found.items() if count != 0}


def _source_name(instruction: Gate | Call | Measure) -> str:
    if instruction.origin:
        return instruction.origin.operator
    if isinstance(instruction, Measure):
        return instruction.name
    return gate_name(instruction.kind) if isinstance(instruction, Gate) else instruction.body.name


def _adding_source(source: str) -> Callable[[Counts], Counts]:
    def add(counts: Counts) -> Counts:
        names = [key for key in counts if isinstance(key, tuple) and key[0] == "name"]
        return counts | {("source", source, key[1]): counts[key] for key in names}

    return add


def _between(per_step: CountBounds, fewest: Count, most: Count) -> CountBounds:
    return CountBounds(_total([(per_step, fewest)]).lower, _total([(per_step, most)]).upper)


def trip_bounds(start: Value, stop: Value, step: Value) -> tuple[Count, Count]:
    """The fewest and the most iterations of a loop, from the intervals of its limits."""
    starts, stops = bounds(start), bounds(stop)
    if starts is None or stops is None:
        return 0, symbolic.unbounded()
    if not isinstance(step, Known) or not step.value:
        return 0, max(stops[-1] - starts[0], starts[-1] - stops[0])
    ends = [(starts[0], stops[-1]), (starts[-1], stops[0])]
    trips = [size(range(first, last, int(step.value))) for first, last in ends]
    return min(trips), max(trips)
