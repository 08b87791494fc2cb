"""The examples in README.md and docs/ run, and print what the pages show.

A page's `python` blocks run in order as one script, example.py, in a folder that holds examples/.
A `text` block directly after one is what it prints. In a `console` block each `$ peval` line is
run, and must exit with 0, or with the code after the `$ echo $?` that follows it. Each line that a
page shows must be in the real output, where `...` stands for anything. Other blocks are not run.
"""

import io
import re
import textwrap
from contextlib import redirect_stdout
from pathlib import Path

import pytest

from tests.cli.commands import ROOT, peval, users_folder

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^ *```(?P<language>\w*)\n(?P<body>.*?)^ *```$", re.MULTILINE | re.DOTALL)


def assert_shown(shown, real):
    for line in shown.splitlines():
        parts = (re.escape(part) for part in line.strip().split("..."))
        # The ends keep 18 from being found in 180, or in 0.18.
        pattern = rf"(?<!\w)(?<!\d[.,]){'.*'.join(parts)}(?!\w)(?![.,]\d)"
        assert not line.strip() or re.search(pattern, real), f"{line!r} is not in:\n{real}"


def run_console(body):
    entries = re.split(r"^\$ ", body.replace("\\\n", " "), flags=re.MULTILINE)[1:]
    steps = [entry.split("\n", 1) for entry in entries]
    for (command, shown), (following, code) in zip(steps, [*steps[1:], ("", "")], strict=True):
        if command.split()[0] == "peval":
            outcome = peval(command.removeprefix("peval"))
            real = outcome.out + outcome.err
            wanted = int(code) if following == "echo $?" else 0
            assert outcome.code == wanted, f"{command} exits with {outcome.code}:\n{real}"
            assert_shown(shown, real)


def run_page(text):
    script, namespace = Path("example.py").resolve(), {"__name__": "__main__"}
    source, printed, end = "", None, 0
    for block in BLOCK.finditer(text):
        language, body = block["language"], textwrap.dedent(block["body"])
        if language == "text" and printed is not None and not text[end : block.start()].strip():
            assert_shown(body, printed)
        printed, end = None, block.end()
        if language == "console":
            run_console(body)
        elif language == "python":
            code = compile("\n" * source.count("\n") + body, script, "exec")
            source += body
            script.write_text(source, "utf-8")  # Autograph and tracebacks read the source.
            with redirect_stdout(io.StringIO()) as stream:
                exec(code, namespace)
            printed = stream.getvalue()


@pytest.fixture(autouse=True)
def _folder(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "platform-cache"))
    with users_folder(tmp_path.resolve()):
        yield


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page(page):
    run_page(page.read_text("utf-8"))


@pytest.mark.parametrize(
    "page",
    [
        "```python\nprint(180)\n```\n\n```text\n18\n```",
        "```python\nprint(0.18)\n```\n\n```text\n18\n```",
        "- item\n\n  ```python\n  assert False\n  ```",
        "```console\n$ peval --version\npeval 99\n```",
        "```console\n$ peval explain missing.py:f\n```",
        "```console\n$ peval --version\n$ echo $?\n1\n```",
    ],
)
def test_a_wrong_page_fails(page):
    with pytest.raises(AssertionError):
        run_page(page)
