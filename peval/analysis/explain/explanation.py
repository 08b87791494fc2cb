"""The `Explanation` that `Program.explain` returns, its entries, and their text."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from peval.analysis.wording import UNBOUNDED, counted, factor, gate_list, listed, number, printable
from peval.core.errors import Site, at_site
from peval.counting.symbolic import unbounded

Gates = Mapping[str, Any]
"""Counts by name. A count is an int, or a sympy expression."""

_MOST_OPERATORS = 5
_MOST_UNKNOWNS = 3
_MOST_NOTES = 4
_MOST_STEPS = 4


@dataclass(frozen=True)
class OperatorUse:
    """The operators of one line that got the same rule, with the same parameters known."""

    name: str
    site: Site | None
    rule: str
    count: Any
    """How many times these operators run."""
    known: tuple[bool, ...]
    """For each parameter, whether the rule saw its value."""
    parameters: tuple[str, ...]
    """For each parameter, its values, or what keeps it unknown."""
    retraces: int
    """How often the rule was run for these operators, not counting the rules that it calls."""
    hits: int
    """How many of these operators reused a cached body."""
    gates: Gates
    saved: Gates | None
    """The generic rule's gates less `gates`. `None` with no generic rule or an unbounded count."""

    @property
    def title(self) -> str:
        return f"{self.name} × {factor(self.count)}{at_site(self.site)}"

    def details(self) -> list[tuple[str, str]]:
        """The label and text of each line below the title."""
        parameters = list(self.parameters)
        if len(parameters) > _MOST_STEPS:  # The unknown ones must not be those that are cut.
            pairs = zip(parameters, self.known, strict=True)
            parameters = [f"{sum(self.known):,} of {len(parameters):,} known"]
            parameters += dict.fromkeys(text for text, is_known in pairs if not is_known)
        found = [("parameters", listed(parameters, _MOST_STEPS, "; "))] if parameters else []
        found.append(("gates", gate_list(self.gates)))
        if self.saved is None:
            found.append(("saved", "not known"))
        elif self.parameters or self.saved:
            found.append(("saved", gate_list(self.saved)))
        return found

    @property
    def rule_text(self) -> str:
        return f"{self.rule} ({counted(self.retraces, 'retrace')}, {counted(self.hits, 'hit')})"


@dataclass(frozen=True)
class UnknownValue:
    """Something that keeps parameters unknown, what that costs, and what to change."""

    source: str
    """`argument`, `measurement`, `loop index`, `loop carry`, `limit` or `operation`."""
    name: str
    site: Site | None
    chain: tuple[str, ...]
    """The data flow from this value to the first operator that it reaches."""
    count: Any
    """How many of the operators that run depend on this value."""
    gates: Gates
    """The gates that the dependent operators decompose to."""
    avoidable: Gates | None
    """What the fix saves, for an argument that was given with a value."""
    fix: str

    @property
    def title(self) -> str:
        return " ".join(filter(None, [self.source, self.name])) + at_site(self.site)

    def details(self) -> list[tuple[str, str]]:
        """The label and text of each line below the title."""
        chain = list(self.chain)
        if len(chain) > _MOST_STEPS:
            chain[_MOST_STEPS - 2 : -1] = ["..."]
        found = [
            ("reaches", " -> ".join(chain)),
            ("costs", f"{gate_list(self.gates)}, in {counted(self.count, 'operator')}"),
        ]
        if self.avoidable is not None:
            found.append(("avoidable", f"{gate_list(self.avoidable)}, at the value given"))
        return [*found, ("fix", self.fix)]


@dataclass(frozen=True)
class PassSaving:
    """What one pass of `optimize=True` took off the gates of the operators."""

    name: str
    saved: Gates | None
    """The gates before it less those after, so negative where it adds. `None` if unbounded."""

    @property
    def text(self) -> str:
        return f"{self.name}: {'not known' if self.saved is None else gate_list(self.saved)}"


class Totals(NamedTuple):
    """The counts by which options are compared. They are named as in `Resources`."""

    t_count: Any
    toffoli_equivalents: Any
    rotation_count: Any
    gates: Any
    """All but `GlobalPhase`."""
    qubits: Any


@dataclass(frozen=True)
class OptionSaving:
    """What the program costs when it is specialised with other options."""

    options: tuple[str, ...]
    """The changes, such as `optimize=True`."""
    before: Totals
    after: Totals
    caveat: str = ""

    @property
    def text(self) -> str:
        """The changes, and each total that they change. The gates show only if no other does."""
        labels = "T gates", "Toffolis and ANDs", "rotations", "gates"
        changed = [
            f"{label} {number(before)} -> {number(after)}{_ratio(before, after)}"
            for label, before, after in zip(labels, self.before, self.after, strict=False)
            if before != after and (label != "gates" or self.before[:3] == self.after[:3])
        ]
        changed.append(f"qubits {number(self.before.qubits)} -> {number(self.after.qubits)}")
        return f"{joined(self.options)}: {', '.join(changed)}. {self.caveat}".rstrip()


def _ratio(before: Any, after: Any) -> str:
    if not (isinstance(before, int) and isinstance(after, int) and 0 < 2 * after <= before):
        return ""
    times = (
        f"{before / after:.2g}"
        if before < 10 * after
        else number((2 * before + after) // (2 * after))
    )
    return f" ({times} times fewer)"


def joined(words: Sequence[str]) -> str:
    """Such as `a, b and c`."""
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


@dataclass(frozen=True, repr=False)
class Explanation:
    """What was specialised and what was not. It prints the costliest entries; `text` gives all."""

    name: str
    gates: Gates
    generic: Gates | None
    """The gates with no parameter known, if that compiles and can be compared with `gates`."""
    exact: bool
    """If false, the counts are upper bounds."""
    retraces: int
    hits: int
    operators: tuple[OperatorUse, ...]
    """The costliest first."""
    unknowns: tuple[UnknownValue, ...]
    kept: Gates
    """The gates that needed no rule."""
    layout: tuple[str, ...]
    notes: tuple[str, ...]
    """Limits that were hit, rules that were passed over, and the like."""
    passes: tuple[PassSaving, ...] = ()
    """In the order that they ran. `operators` and `kept` have the gates from before them."""
    options: tuple[OptionSaving, ...] = ()
    """The changes of options that would lower the cost, the best first."""
    option_notes: tuple[str, ...] = ()
    """What `epsilon` would do, and the options that were not tried."""

    def summary(self) -> list[str]:
        total = sum(self.gates.values())
        bound = "" if self.exact else "at most "
        headline = f"{self.name} runs {bound}{counted(total, 'gate')}"
        if number(total) == UNBOUNDED:
            headline = f"{self.name} runs a number of gates that has no known bound"
        elif self.generic is not None:
            headline += f", and its generic circuit {bound}{number(sum(self.generic.values()))}"
        work = f"{counted(self.retraces, 'retrace')} and {counted(self.hits, 'cache hit')}"
        return [f"{headline}. Its rules took {work}.", *self.layout]

    def text(self, everything: bool = False) -> str:
        """The printed form. Long sections are cut short unless `everything` is set."""

        def section(title: str, entries: Sequence[list[str]], most: int) -> list[str]:
            shown = entries if everything else entries[:most]
            lines = [line for entry in shown for line in entry]
            if len(shown) < len(entries):
                lines.append(f"and {len(entries) - len(shown):,} more")
            return ["", f"{title}:", *(f"  {line}" for line in lines)] if lines else []

        operators = [_entry(f"{use.title}, by {use.rule_text}", use) for use in self.operators]
        unknowns = [_entry(unknown.title, unknown) for unknown in self.unknowns]
        options = [[saving.text] for saving in self.options]
        options += [[note] for note in self.option_notes]
        lines = [
            *self.summary(),
            *section("Operators", operators, _MOST_OPERATORS),
            *section("Kept as they are", [[gate_list(self.kept)]] if self.kept else [], 1),
            *section("Saved by optimize", [[saving.text for saving in self.passes]], 1),
            *section("Unknown until run time", unknowns, _MOST_UNKNOWNS),
            *section("With other options", options, len(options)),
            *section("Notes", [[note] for note in self.notes], _MOST_NOTES),
        ]
        return "\n".join(map(printable, lines))

    def __str__(self) -> str:
        return self.text()

    __repr__ = __str__


def summed(parts: Iterable[Gates]) -> Gates:
    """The sum of gate counts, by name."""
    total: dict[str, Any] = {}
    for part in parts:
        total.update({name: total.get(name, 0) + count for name, count in part.items()})
    return total


def difference(more: Gates, fewer: Gates) -> Gates | None:
    """`more - fewer` by gate name, or `None` if a count is unbounded."""
    counts = [*more.values(), *fewer.values()]
    if any(not isinstance(count, int) and count.has(unbounded()) for count in counts):
        return None
    changes = {name: more.get(name, 0) - fewer.get(name, 0) for name in sorted({*more, *fewer})}
    return {name: change for name, change in changes.items() if change != 0}


def _entry(title: str, entry: OperatorUse | UnknownValue) -> list[str]:
    return [title, *(f"  {label}: {text}" for label, text in entry.details())]
