"""The page that `peval report` writes."""

from html.parser import HTMLParser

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
