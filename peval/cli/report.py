"""Renders a specialised program as the HTML page of `peval report`: no scripts, no requests."""

from collections import Counter
from collections.abc import Sequence
from importlib.resources import files
from itertools import chain
from xml.etree.ElementTree import Element, tostring

from peval.analysis.explain.explanation import Explanation, Gates, OperatorUse, UnknownValue, summed
from peval.analysis.explain.rule_tree import RuleNode, rule_tree
from peval.analysis.resources import Resources
from peval.analysis.wording import counted, factor, gate_list, number, size_of
from peval.cli.compile_target import Compiled
from peval.cli.flame_graph import flame_graphs
from peval.cli.report_tags import tag
from peval.core._jax import quantum_config
from peval.pipeline.compilation import optimized_up_to

_COLOURS = 6
"""How many colours the style sheet has. Further gates share a grey."""
_MOST_BARS = 20
_LONGEST_FIGURE = 20
"""A longer total, such as a formula, is set small on a line of its own."""
_OTHER = "other gates"


def report_page(compiled: Compiled) -> str:
    """The whole page: totals, flame graphs, unknown values, costs, operators, rules and notes."""
    explanation, resources = compiled.program.explain(), compiled.program.resources()
    with quantum_config():
        tree = rule_tree(optimized_up_to(compiled.compilation, "specialize"))
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("title", f"peval: {explanation.name}"),
        tag("style", files("peval.cli").joinpath("report.css").read_text("utf-8")),
    )
    tiles = (
        tag("div.long" if len(n) > _LONGEST_FIGURE else "div", tag("dt", label), tag("dd", n))
        for label, n in _tiles(resources)
    )
    advice = [*(saving.text for saving in explanation.options), *explanation.option_notes]
    body = tag(
        "body",
        tag("h1", explanation.name),
        *(tag("p", sentence) for sentence in explanation.summary()),
        tag("dl.tiles", *tiles),
        *_section("Where the cost is", flame_graphs(resources.tree, resources.exact)),
        *_section("Unknown until run time", [_card(u.title, u) for u in explanation.unknowns]),
        *_section("Costs", _costs(explanation)),
        *_section("Operators", [_operator(use) for use in explanation.operators]),
        *_section("Rule tree", [_subtree(node, depth=0) for node in tree]),
        *_section("Saved by optimize", [tag("p", saving.text) for saving in explanation.passes]),
        *_section("With other options", [tag("p", line) for line in advice]),
        *_section("Notes", [tag("p", note) for note in explanation.notes]),
    )
    page = tostring(tag("html", head, body, lang="en"), encoding="unicode", method="html")
    return f"<!doctype html>\n{page}\n"


def _section(title: str, content: list[Element]) -> list[Element]:
    return [tag("section", tag("h2", title), *content)] if content else []


def _operator(use: OperatorUse) -> Element:
    return _card(use.title, use, ("rule", use.rule_text))


def _card(title: str, entry: OperatorUse | UnknownValue, *first: tuple[str, str]) -> Element:
    rows = [(tag("dt", label), tag("dd", text)) for label, text in (*first, *entry.details())]
    css_class = "unknown" if isinstance(entry, UnknownValue) else "operator"
    return tag(f"article.{css_class}", tag("h3", title), tag("dl", *chain.from_iterable(rows)))


def _subtree(node: RuleNode, depth: int) -> Element:
    title = tag("b", node.operator), f" × {factor(node.count)}"
    if node.rule is None:
        return tag("div.leaf", *title)
    facts = f"{counted(node.specialisations, 'specialisation')}, {counted(node.gates, 'gate')}"
    summary = tag("summary", *title, " by ", tag("code", node.rule), " ", tag("small", facts))
    children = [_subtree(child, depth + 1) for child in node.children]
    if not children:
        children = [tag("div.leaf", "The tree is cut here." if node.is_cut else "No gates.")]
    return tag("details", summary, *children, **({} if depth else {"open": ""}))


def _costs(explanation: Explanation) -> list[Element]:
    if not explanation.gates and not explanation.generic:
        return []
    legend = _legend(explanation)
    sides = [("generic", explanation.generic)] if explanation.generic is not None else []
    sides.append(("specialised", explanation.gates))
    parts = [(use.title, use.gates) for use in explanation.operators[:_MOST_BARS]]
    if rest := explanation.operators[_MOST_BARS:]:
        parts.append((f"{len(rest):,} more", summed(use.gates for use in rest)))
    if explanation.kept:
        parts.append(("kept as they are", explanation.kept))
    keys = (tag("span", tag(f"i.colour{colour}"), name) for name, colour in legend.items())
    rows = [
        tag("tr", tag("th", name), *(tag("td", number(g.get(name, 0))) for _, g in sides))
        for name in sorted({name for _, gates in sides for name in gates})
    ]
    header = tag("tr", tag("th", "gate"), *(tag("th", label) for label, _ in sides))
    return [
        tag("p.legend", *keys),
        tag("h3", "The whole program"),
        _chart(sides, legend),
        tag("h3", "By operator, before merging" if explanation.passes else "By operator"),
        _chart(parts, legend),
        tag("table", tag("thead", header), tag("tbody", *rows)),
    ]


def _tiles(resources: Resources) -> list[tuple[str, str]]:
    counts = {
        "Gates": sum(resources.gates.values()),
        "Toffoli count": resources.toffoli_count,
        "Toffoli equivalents": resources.toffoli_equivalents,
        "T count": resources.t_count,
        "Rotations": resources.rotation_count,
        "Depth": resources.depth,
        "T depth": resources.t_depth,
    }
    bound = "" if resources.exact else ", at most"
    tiles = [(label + bound, number(count)) for label, count in counts.items()]
    tiles.append(("Qubits", number(resources.qubits)))
    if error := resources.error_bound:
        tiles.append(("Error bound", f"{error:.3g}" if isinstance(error, float) else number(error)))
    return tiles


def _legend(explanation: Explanation) -> dict[str, int]:
    gates = {**(explanation.generic or {}), **explanation.gates}
    ranked = sorted(gates, key=lambda name: (-size_of(gates[name]), name))
    legend = {name: colour for colour, name in enumerate(ranked[:_COLOURS])}
    return legend | ({_OTHER: _COLOURS} if len(ranked) > _COLOURS else {})


def _chart(rows: Sequence[tuple[str, Gates]], legend: dict[str, int]) -> Element:
    """Bars on one scale. A count that depends on an argument has no length, and so no bar."""
    totals = [sum(gates.values()) for _, gates in rows]
    longest = max((total for total in totals if isinstance(total, int)), default=0)
    cells = []
    for (label, gates), total in zip(rows, totals, strict=True):
        counts: Counter[str] = Counter(dict.fromkeys(legend, 0))
        for name, count in gates.items() if isinstance(total, int) else ():
            counts[name if name in legend else _OTHER] += count
        segments = [
            tag(
                f"i.colour{legend.get(name, _COLOURS)}",
                style=f"width:{100 * count / longest:.3f}%",
                title=f"{name}: {count:,}",
            )
            for name, count in counts.items()
            if count
        ]
        bar = tag("div.bar", *segments, role="img", **{"aria-label": gate_list(gates)})
        cells += [tag("div", label), bar, tag("div.total", number(total))]
    return tag("div.chart", *cells)
