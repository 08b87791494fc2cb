"""The page that `peval report` writes."""

import re
from html.parser import HTMLParser

import pytest

from tests.cli.commands import GATES, peval, succeeded


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.attributes, self.texts = set(), [], []
        self.feed(path.read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes += attributes

    def handle_data(self, data):
        self.texts.append(data)


def test_the_page_has_the_chart_the_advice_and_the_tree_and_loads_nothing(folder):
    succeeded(peval("report examples/reference.py:with_argument --arg 0.5 -o report.html"))
    page = Page(folder / "report.html")
    assert {("title", "Toffoli: 60"), ("title", "Toffoli: 28")} <= set(page.attributes)
    assert "Toffoli equivalents, at most" in page.texts
    assert {"Toffoli count, at most", "Rule tree", "SemiAdder"} <= set(page.texts)
    assert any("static_argnums=(0,)" in text for text in page.texts)
    assert page.tags.isdisjoint({"script", "link", "img"})
    assert {name for name, _ in page.attributes}.isdisjoint({"src", "href"})
    assert not any("url(" in text or "@import" in text for text in page.texts)


def test_counts_that_depend_on_an_argument(folder):
    succeeded(peval(f"report examples/small.py:layers --arg f64[2] --arg i64 {GATES} -o r.html"))
    assert "10*Max(0, depth)" in Page(folder / "r.html").texts


def test_names_stay_text_in_the_page_and_in_the_terminal(folder):
    name = '<em class="x">[bold]\x1b[31m'
    (folder / "named.py").write_text(
        "import pennylane as qml\n"
        "def rule(angle, wires, **_):\n"
        "    qml.RY(angle, wires[1])\n"
        "def circuit():\n"
        "    qml.X(0)\n"
        "    qml.CRZ(0.3, [0, 1])\n"
        f"circuit.__name__ = rule.__name__ = {name!r}\n"
        "OPTIONS = {'fixed_decomps': {qml.CRZ: qml.register_resources({qml.RY: 1}, rule)}}\n"
    )
    target, shown = f"named.py:circuit --options named.py:OPTIONS {GATES}", ascii(name)[1:-1]
    succeeded(peval(f"report {target} -o report.html"))
    page = Page(folder / "report.html")
    assert shown in page.texts and "em" not in page.tags
    for command in ("explain", "verify"):
        out = peval(f"{command} {target}").out
        assert shown in out and "\x1b" not in out


SUBROUTINES = """
import pennylane as qml
def costing(name, count):
    def gates(wires):
        return [gate(wires) for _ in range(count) for gate in (qml.{}, qml.Hadamard)]
    return type(name, (qml.operation.Operation,), dict(compute_decomposition=staticmethod(gates)))
big, small = costing("Big", 3), costing('<em title="x">', 1)
def fixed(n):
    qml.for_loop(1000)(lambda _: [big(0), small(0)] and None)()
def arms(n):
    qml.cond(qml.measure(1), lambda: big(0) and None, lambda: small(0) and None)()
def formula(n):
    qml.for_loop(n)(lambda _: [big(0), small(0)] and None)()
def endless(n):
    @qml.while_loop(lambda outcome: outcome == 0)
    def again(_):
        big(0)
        return qml.measure(0) + 0
    again(n), small(0)
"""


def flame_page(folder, function, gate="T"):
    (folder / "parts.py").write_text(SUBROUTINES.format(gate))
    succeeded(peval(f"report parts.py:{function} --arg i64 --gate-set T,S,H -o r.html"))
    page = Page(folder / "r.html")
    widths = re.findall(r'width:([\d.]+)%" class="frame"', (folder / "r.html").read_text("utf-8"))
    return page, list(map(float, widths))


@pytest.mark.parametrize(("gate", "cost"), [("T", "T count"), ("S", "gates")])
def test_the_flame_graph_has_widths_runs_and_counts(folder, gate, cost):
    page, widths = flame_page(folder, "fixed", gate)
    assert widths == [100, 75, 25] and f"Width by {cost}" in page.texts
    titles = [text for name, text in page.attributes if name == "title"]
    assert any(t.startswith("Big. Runs: 1,000.") and "(75.0%)" in t for t in titles)
    assert '<em title="x">' in page.texts and "em" not in page.tags
    assert page.texts[page.texts.index("Depth") + 1] == "8,000"
    assert page.texts[page.texts.index("T depth") + 1] == ("4,000" if gate == "T" else "0")


@pytest.mark.parametrize(
    ("function", "note"),
    [("arms", "different arms"), ("formula", "rough"), ("endless", "to scale")],
)
def test_the_flame_graph_of_bounds_and_formulas_fits_its_width(folder, function, note):
    page, (root, big, small) = flame_page(folder, function)
    assert root == 100 and 0 < small < big and big + small <= 100
    assert any(note in text for text in page.texts)
