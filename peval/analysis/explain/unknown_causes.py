"""Traces calls' unknown parameters to their roots, and says what would make each root known."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields

from peval.core.errors import Site, at_site
from peval.core.limits import Limits
from peval.core.values import Cause, Compute, Source, Unknown, Value
from peval.ir.nodes import Call, Module, While
from peval.ir.walk import nested

OPERATION = "operation"
"""A source beside those of `Source`: an equation that peval does not run at compile time."""

_ENTRIES = (Source.ARGUMENT, Source.MEASUREMENT, Source.LIMIT)
_LOOPS = (Source.LOOP_INDEX, Source.LOOP_CARRY, Source.LOOP_RESULT)


@dataclass(frozen=True)
class Root:
    """Where an unknown value enters the program."""

    source: str
    name: str
    site: Site | None
    position: int | None = None

    @property
    def is_loop(self) -> bool:
        return self.source in _LOOPS

    def __str__(self) -> str:
        return " ".join(filter(None, ["the", self.source, self.name])) + at_site(self.site)


@dataclass
class Provenance:
    """The roots that keep each call's parameters unknown."""

    roots: defaultdict[Call, list[Root]] = field(default_factory=lambda: defaultdict(list))
    paths: dict[Root, tuple[str, ...]] = field(default_factory=dict)
    """The steps from each root to the first operator that it reaches."""


def trace_provenance(module: Module, calls: Sequence[Call]) -> Provenance:
    """The roots behind each call's parameters, in one walk over the variables for each root."""
    readers = _readers(module, calls)
    starts: defaultdict[Root, list[Unknown]] = defaultdict(list)
    for variable in readers:
        if root := _root(variable):
            starts[root].append(variable)
    provenance = Provenance()
    entries = [root for root in starts if not root.is_loop]
    for root in sorted(entries, key=lambda root: (root.position is None, root.position)):
        _propagate(root, starts[root], readers, calls, provenance)
    # A loop is to blame only where nothing from outside it is.
    rest = [call for call in calls if call not in provenance.roots]
    for root in starts:
        if root.is_loop:
            _propagate(root, starts[root], readers, rest, provenance)
    for call in rest:
        for field_ in fields(Limits):
            texts = f"limit {field_.name}=", f" at {call.site},"
            if any(all(text in note for text in texts) for note in module.notes):
                root = Root(Source.LIMIT, field_.name, call.site)
                loops = [r for r in provenance.roots[call] if r.is_loop]
                provenance.paths.setdefault(root, tuple(map(str, loops)))
                provenance.roots[call] = [root]
    return provenance


def _readers(module: Module, calls: Sequence[Call]) -> dict[Unknown, list[Unknown]]:
    """Each variable that the calls' parameters depend on, with the variables computed from it."""
    # What a while_loop carries also depends on whatever decides when it ends.
    tests = {
        carry: loop.test.results
        for loop in nested(module.main.code)
        if isinstance(loop, While)
        for carry in loop.block.inputs
    }
    readers: dict[Unknown, list[Unknown]] = {v: [] for c in calls for v in _unknown(c.params)}
    pending = list(readers)
    for variable in pending:
        for source in _unknown((*variable.producer.inputs, *tests.get(variable, ()))):
            if source not in readers:
                readers[source] = []
                pending.append(source)
            readers[source].append(variable)
    return readers


def _unknown(values: Iterable[Value]) -> list[Unknown]:
    return [value for value in values if isinstance(value, Unknown)]


def _root(variable: Unknown) -> Root | None:
    producer = variable.producer
    if isinstance(producer, Compute):
        is_root = not (producer.pure and _unknown(producer.inputs))
        return Root(OPERATION, producer.primitive.name, producer.site) if is_root else None
    if producer.source not in (*_ENTRIES, *_LOOPS):
        return None
    # The leaves of one argument become static together.
    name = producer.name if producer.position is None else _argument_name(producer.name)
    return Root(producer.source, name, producer.site, producer.position)


def _argument_name(leaf: str) -> str:
    return leaf.replace(".", "[").partition("[")[0]


def _propagate(
    root: Root,
    starts: Sequence[Unknown],
    readers: Mapping[Unknown, list[Unknown]],
    calls: Sequence[Call],
    provenance: Provenance,
) -> None:
    came_from: dict[Unknown, Unknown | None] = dict.fromkeys(starts)
    pending = list(starts)
    for variable in pending:
        for reader in readers[variable]:
            if reader not in came_from:
                came_from[reader] = variable
                pending.append(reader)
    for call in calls:
        if reached := [value for value in _unknown(call.params) if value in came_from]:
            provenance.roots[call].append(root)
            if root not in provenance.paths:
                provenance.paths[root] = _steps(root, reached[0], came_from)


def _steps(
    root: Root, end: Unknown, came_from: Mapping[Unknown, Unknown | None]
) -> tuple[str, ...]:
    steps = []
    while (before := came_from[end]) is not None:
        producer = end.producer
        if producer.site is not None:
            what = f"the {producer.source}" if isinstance(producer, Cause) else "arithmetic"
            steps.append(what + at_site(producer.site))
        end = before
    if isinstance(end.producer, Cause) and end.producer.name != root.name:
        steps.append(end.producer.name)
    return tuple(dict.fromkeys(reversed(steps)))


def advice(root: Root, static: Iterable[int], limits: Limits) -> str:
    """The change that would make the value known."""
    match root.source:
        case Source.ARGUMENT if root.position is not None:
            positions = tuple(sorted({*static, root.position}))
            return (
                f"Make {root.name} known with static_argnums={positions}, or with --static on the "
                "command line."
            )
        case Source.ARGUMENT:
            return (
                "Keep the values that need no derivative out of argnums, and make them constants."
            )
        case Source.MEASUREMENT:
            return (
                "Only the running program has a measurement's result. Use it just to choose "
                "between a few constants, with qml.cond or a table, and each is specialised."
            )
        case Source.LIMIT:
            return (
                f"Raise it from {getattr(limits, root.name):,} with "
                f"limits=peval.Limits({root.name}=...)."
            )
        case source if source == OPERATION:
            return f"Compute the value without {root.name}, or before the function, in Python."
        case _:
            return "None is needed: no rule here gains from the value, so the loop stays rolled."
