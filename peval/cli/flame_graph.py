"""Draws a cost tree as flame graphs, in nested HTML boxes that need no script."""

import math
import zlib
from collections.abc import Iterator
from xml.etree.ElementTree import Element

from peval.analysis.cost_tree import CostTree
from peval.analysis.cost_tree.names import parsed
from peval.analysis.cost_tree.shares import SAMPLE, costs_of, magnitude, measures_of
from peval.analysis.wording import factor, gate_list, number, size_of
from peval.cli.report_tags import tag

_NARROWEST = 0.001
"""The share of the whole that takes about one pixel."""
_UNBOUNDED_WIDTH = 4
"""How many times as wide as the largest bounded count an unbounded one is drawn."""
_HUES = 50


def flame_graphs(tree: CostTree, is_exact: bool) -> list[Element]:
    """A graph for each cost that the program has, T gates first, and then the tree as a table."""
    if not tree.gates:
        return []
    found = [tag("p", "Each box is a subroutine of the box above it. Point at one for its counts.")]
    for label in measures_of(tree):
        graph = _Graph(tree, label)
        title = f"Width by {label if label.startswith('T') else label.lower()}"
        found += [
            tag("h3", title if is_exact else f"{title}, at most"),
            tag("div.flame", graph.frame(tree, 1.0, 1.0)),
            *(tag("p", tag("small", note)) for note in graph.notes),
        ]
    lines = (tag("div", line) for line in str(tree).splitlines())
    listing = tag("details", tag("summary", "As a table"), tag("div.listing", *lines), open="")
    return [*found, listing]


class _Graph:
    """The frames for one kind of cost."""

    def __init__(self, root: CostTree, label: str) -> None:
        self._label = label
        self._total = costs_of(root)[label]
        sizes = [magnitude(costs_of(node)[label]) for node in _nodes(root)]
        self._unbounded = _UNBOUNDED_WIDTH * max([1, *(n for n in sizes if n != math.inf)])
        self.notes: dict[str, None] = {}
        if math.inf in sizes:
            self.notes["Unbounded counts are not to scale."] = None
        elif size_of(self._total) == math.inf:
            self.notes[f"Widths are rough, and take each argument as {SAMPLE}."] = None

    def frame(self, node: CostTree, of_parent: float, of_whole: float) -> Element:
        sizes = [self._size(child) for child in node.children]
        room = max(self._size(node), sum(sizes))
        if room > self._size(node) and not self.notes:
            self.notes["Subroutines in different arms of a branch share their parent's width."] = (
                None
            )
        children = [
            self.frame(child, size / room, of_whole * (size / room))
            for child, size in zip(node.children, sizes, strict=True)
            if size and of_whole * (size / room) >= _NARROWEST
        ]
        runs = "" if node.runs == 1 else f" ×{factor(node.runs)}"
        hue = zlib.crc32(ascii(parsed(node.name).base).encode()) % _HUES
        text = tag("span", node.name, tag("small", runs))
        box = tag("div.box", text, title=self._facts(node), style=f"--hue:{hue}")
        return tag("div.frame", box, tag("div.row", *children), style=f"width:{of_parent:.3%}")

    def _size(self, node: CostTree) -> int:
        """An int, as a count may be too large for a float."""
        size = magnitude(costs_of(node)[self._label])
        return int(self._unbounded if size == math.inf else size)

    def _facts(self, node: CostTree) -> str:
        costs = costs_of(node)
        facts = {label: number(count) for label, count in costs.items() if count != 0}
        if isinstance(self._total, int) and isinstance(own := costs[self._label], int):
            facts[self._label] += f" ({own / self._total:.1%})"
        listed = [
            f"Runs: {number(node.runs)}",
            *(f"{label}: {text}" for label, text in facts.items()),
        ]
        return f"{node.name}. {'. '.join(listed)}. {gate_list(node.gates, 6)}."


def _nodes(node: CostTree) -> Iterator[CostTree]:
    yield node
    for child in node.children:
        yield from _nodes(child)
