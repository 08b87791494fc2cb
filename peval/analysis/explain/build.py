"""Builds a compilation's `Explanation`, counting savings by specialising the program again."""

import math
import warnings
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import replace
from typing import Any

import jax

from peval.analysis.explain.explanation import (
    Explanation,
    Gates,
    OperatorUse,
    UnknownValue,
    difference,
    summed,
)
from peval.analysis.explain.generic_circuit import GenericCircuit, generic_circuit
from peval.analysis.explain.option_trials import option_advice
from peval.analysis.explain.pass_savings import pass_savings
from peval.analysis.explain.unknown_causes import Provenance, Root, advice, trace_provenance
from peval.analysis.resources import count_resources
from peval.analysis.wording import constant, gate_list, listed, size_of
from peval.core.errors import PevalError, Site, at_site
from peval.core.values import Known, Partial
from peval.ir.nodes import Block, Body, Call, Decision, Gate, Instruction, Kind, Module, Origin
from peval.ir.walk import bodies, map_blocks, nested
from peval.pipeline.compilation import Compilation, compile_subject, optimized_up_to

_MOST_TRIED = 6
"""Arguments for which the program is specialised again, to see what knowing them saves."""
_MOST_VALUES = 4


def explain(compilation: Compilation, layout: Sequence[str]) -> Explanation:
    """Explain a compilation. `layout` has a sentence on each layout that was chosen."""
    module = optimized_up_to(compilation, "specialize")  # It still has a call for each operator.
    calls = [i for i in nested(module.main.code) if isinstance(i, Call) and i.body.decision]
    provenance = trace_provenance(module, [call for call in calls if call.params])
    grouped: defaultdict[Hashable, list[Call]] = defaultdict(list)
    for call in calls:
        decision = _decision(call)
        states = tuple(map(type, decision.values))
        roots = tuple(provenance.roots.get(call, ()))
        grouped[call.site, call.body.name, decision.rule, states, roots].append(call)
    groups = list(grouped.values())

    notes = [*compilation.module.notes, *_rule_notes(module)]
    generic = None
    try:
        generic = generic_circuit(compilation)
    except PevalError as error:
        notes.append(f"The program has no generic circuit: {error.message}")
    else:
        notes += generic.notes()
    resources = count_resources(compilation.module)
    before = count_resources(module).gates if compilation.optimized_by else resources.gates
    uses = _uses(module, groups, provenance, generic)
    savings = _StaticSavings(compilation, resources.gates)
    unknowns = _unknowns(compilation, groups, uses, provenance, savings)
    is_comparable = generic is not None and not generic.lacks_synthesis
    options, option_notes = option_advice(compilation)
    return Explanation(
        name=module.name,
        gates=resources.gates,
        generic=count_resources(generic.module).gates if is_comparable and generic else None,
        exact=resources.exact,
        retraces=compilation.counts.retraces,
        hits=compilation.counts.hits,
        operators=tuple(sorted(uses, key=lambda use: -_size(use.gates))),
        unknowns=unknowns,
        kept=_kept_gates(module),
        layout=tuple(dict.fromkeys(layout)),
        notes=(*notes, *savings.notes()),
        passes=pass_savings(compilation, before, resources.gates),
        options=options,
        option_notes=option_notes,
    )


def _decision(call: Call) -> Decision:
    assert call.body.decision is not None
    return call.body.decision


def _size(gates: Gates) -> float:
    sizes = [size_of(count) for count in gates.values()]
    return math.inf if math.inf in sizes else sum(sizes)  # A huge int cannot be added to a float.


def _rule_notes(module: Module) -> Iterable[str]:
    decisions = [body.decision for body in bodies(module.main.code) if body.decision]
    return dict.fromkeys(f"{d.kind.name}: {note}" for d in decisions for note in d.notes)


def _counted_by_group(
    module: Module,
    groups: Sequence[Sequence[Call]],
    substitute: Callable[[Call], Call | Gate],
) -> list[Gates]:
    """The gate counts of each group, with `substitute(call)` in place of each of its calls.

    Resources are split by origin, so each group is given an origin of its own.
    """
    origins = {call: Origin(str(i), None) for i, group in enumerate(groups) for call in group}

    def step(instruction: Instruction) -> Instruction:
        if isinstance(instruction, Call) and instruction in origins:
            return replace(substitute(instruction), origin=origins[instruction])
        return map_blocks(instruction, rewritten)

    def rewritten(block: Block) -> Block:
        return replace(block, code=[step(i) for i in block.code if type(i) is not Gate])

    sources = count_resources(replace(module, main=rewritten(module.main))).sources
    return [sources.get(str(position), {}) for position in range(len(groups))]


def _kept_gates(module: Module) -> Gates:
    def rewritten(block: Block) -> Block:
        code = [map_blocks(i, rewritten) for i in block.code if type(i) is not Call]
        return replace(block, code=code)

    return count_resources(replace(module, main=rewritten(module.main))).gates


def _uses(
    module: Module,
    groups: Sequence[Sequence[Call]],
    provenance: Provenance,
    generic: GenericCircuit | None,
) -> list[OperatorUse]:
    counterpart = _generic_counterparts(generic)
    gates = _counted_by_group(module, groups, lambda call: call)
    generics = _counted_by_group(module, groups, lambda call: counterpart(call) or call)
    runs = _counted_by_group(module, groups, lambda call: Gate(_decision(call).kind, (), ()))
    uses = []
    seen: set[Body] = set()
    for group, own, other, times in zip(groups, gates, generics, runs, strict=True):
        first, decision = group[0], _decision(group[0])
        distinct = {call.body: _decision(call) for call in group}
        fresh = [made for body, made in distinct.items() if body not in seen]
        seen.update(distinct)
        columns = zip(*(d.values[: d.kind.num_params] for d in distinct.values()), strict=False)
        roots = provenance.roots.get(first, [])
        uses.append(
            OperatorUse(
                name=first.body.name,
                site=first.site,
                rule=decision.rule,
                count=sum(times.values()),
                known=tuple(type(v) is Known for v in decision.values[: decision.kind.num_params]),
                parameters=tuple(_parameter(column, roots) for column in columns),
                retraces=sum(made.retraces for made in fresh),
                hits=len(group) - sum(made.retraces > 0 for made in fresh),
                gates=own,
                saved=difference(other, own) if all(map(counterpart, group)) else None,
            )
        )
    return uses


def _generic_counterparts(generic: GenericCircuit | None) -> Callable[[Call], Call | Gate | None]:
    """A function that finds what a call's operator became in the generic circuit."""
    found: dict[tuple[Site | None, Kind], Call | Gate] = {}
    for step in nested(generic.module.main.code) if generic else ():
        if isinstance(step, Gate) or (isinstance(step, Call) and step.body.decision):
            kind = step.kind if isinstance(step, Gate) else _decision(step).kind
            found.setdefault((step.site, kind), step)

    def find(call: Call) -> Call | Gate | None:
        kind = _decision(call).kind
        if generic is None or kind in generic.needs_values:
            return None
        return found.get((call.site, generic.renamed.get(kind, kind)))

    return find


def _parameter(values: Sequence[Any], roots: Sequence[Root]) -> str:
    first = values[0]
    if isinstance(first, Known):
        return f"known {listed(map(constant, dict.fromkeys(values)), _MOST_VALUES)}"
    reasons = dict.fromkeys(f"{root.source} {root.name}".strip() for root in roots)
    why = f" ({listed(reasons, _MOST_VALUES)})" if reasons else ""
    if isinstance(first, Partial):
        return f"{first.mask.sum()} of {first.mask.size} known, the rest unknown{why}"
    return f"unknown{why}"


def _unknowns(
    compilation: Compilation,
    groups: Sequence[Sequence[Call]],
    uses: Sequence[OperatorUse],
    provenance: Provenance,
    savings: "_StaticSavings",
) -> tuple[UnknownValue, ...]:
    reached: defaultdict[Root, list[OperatorUse]] = defaultdict(list)
    for group, use in zip(groups, uses, strict=True):
        for root in provenance.roots.get(group[0], ()):
            reached[root].append(use)
    costs = {root: summed(use.gates for use in found) for root, found in reached.items()}
    return tuple(
        UnknownValue(
            source=str(root.source),
            name=root.name,
            site=root.site,
            chain=(*provenance.paths[root], reached[root][0].name + at_site(reached[root][0].site)),
            count=sum(use.count for use in reached[root]),
            gates=costs[root],
            avoidable=savings.of(root),
            fix=advice(root, compilation.subject.static, compilation.options.limits),
        )
        for root in sorted(reached, key=lambda root: (root.is_loop, -_size(costs[root])))
    )


class _StaticSavings:
    """Specialises again with run-time arguments made static, and counts the gates saved."""

    def __init__(self, compilation: Compilation, gates: Gates) -> None:
        self._subject = compilation.subject
        self._gates = gates
        self._names: dict[int, str] = {}
        self._failures: list[str] = []

    def of(self, root: Root) -> Gates | None:
        """What making this root alone static saves, if it is an argument with a value."""
        if root.position is None:
            return None
        leaves = jax.tree.leaves(self._subject.args[root.position])
        if any(isinstance(leaf, jax.ShapeDtypeStruct) for leaf in leaves):
            return None
        self._names[root.position] = root.name
        return self._saving([root.position]) if len(self._names) <= _MOST_TRIED else None

    def notes(self) -> list[str]:
        """What making all the arguments static saves, as a parameter may need several."""
        saving = self._saving(list(self._names)) if len(self._names) > 1 else None
        if not saving:
            return self._failures
        positions = tuple(sorted({*self._subject.static, *self._names}))
        together = f"Together, static_argnums={positions} would save {gate_list(saving)}."
        return [together, *self._failures]

    def _saving(self, positions: list[int]) -> Gates | None:
        subject = replace(self._subject, static=self._subject.static.union(positions))
        try:
            with warnings.catch_warnings(action="ignore"):  # This program will not run.
                module = compile_subject(subject).module
        except Exception as error:  # The user's function runs again, and may raise anything.
            names = ", ".join(self._names[position] for position in positions)
            reason = error.message if isinstance(error, PevalError) else repr(error)
            self._failures.append(f"With {names} static, the program does not compile: {reason}")
            return None
        return difference(self._gates, count_resources(module).gates)
