"""A mistake on the command line gets one line, and one in the user's file gets their frames."""

import pytest

from tests.cli.commands import GATES, peval

pytestmark = pytest.mark.usefixtures("folder")

SMALL = "examples/small.py"
ENTANGLE = f"{SMALL}:entangle"


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (
            "explain examples/smal.py:f",
            "There is no file 'examples/smal.py'. Did you mean 'small.py'?",
        ),
        (f"explain {SMALL}", f"'{SMALL}' does not name an object."),
        (f"explain {SMALL}:entangel", f"{SMALL} has no 'entangel'. Did you mean 'entangle'?"),
        (f"explain {SMALL}:other", f"{SMALL} has no 'other'. It defines entangle, layers."),
        ("explain no.such:f", "There is no module 'no.such'."),
        (f"explain {SMALL}:np.pi", f"{SMALL}:np.pi is of type float, and not a function."),
        (f"explain {ENTANGLE}", "entangle(x) has no value for x."),
        (f"explain {ENTANGLE} --arg 1 --arg 2", "entangle(x) is given more arguments"),
        (f"explain {ENTANGLE} --arg pi", "The argument 'pi' is not a literal"),
        (f"explain {ENTANGLE} --arg 'open(\"f\")'", "The argument 'open(\"f\")' is not a literal"),
        (f"explain {ENTANGLE} --arg f65[2]", "There is no type 'f65'."),
        (f"explain {ENTANGLE} --arg x.npy", "'x.npy' cannot be read: No such file"),
        (f"explain {ENTANGLE} --arg \"'a'\"", "The argument x is 'a', and only numbers"),
        (f"explain {ENTANGLE} --static f64", "The argument x is only a type"),
        (f"run {ENTANGLE} --arg f64", "The argument x is only a type"),
        (
            f"explain {ENTANGLE} --arg 1.0 --gate-set RZ,CNOTT",
            "There is no gate named 'CNOTT'. Did you mean 'CNOT'?",
        ),
        (f"explain {ENTANGLE} --arg 1.0 --gate-set T=x", "The weight of T is 'x'."),
        (f"explain {ENTANGLE} --arg 1.0 --gate-set ,", "--gate-set is empty."),
        (f"explain {ENTANGLE} --arg 1.0 --layout tall", "There is no layout 'tall'."),
        (f"explain {ENTANGLE} --arg 1.0 --options {ENTANGLE}", f"{ENTANGLE} is not a dict"),
        (f"resources {ENTANGLE} --arg 1.0 {GATES} --max CNOT", "--max is 'CNOT'."),
        (
            f"resources {ENTANGLE} --arg 1.0 {GATES} --max Tofoli=1",
            "There is no gate named 'Tofoli'. Did you mean 'Toffoli'?",
        ),
        (f"report {ENTANGLE} -o {SMALL}", f"'{SMALL}' cannot be written: its name does not end"),
        (f"draw {ENTANGLE} -o no/x.png", "'no/x.png' cannot be written: there is no folder 'no'."),
    ],
)
def test_wrong_usage_gets_one_line(line, message):
    code, out, err = peval(line)
    assert (code, out) == (2, "")
    assert err.startswith(f"error: {message}") and err.count("\n") == 1


def test_no_route_names_the_users_line():
    code, _, err = peval(f"explain {ENTANGLE} --arg 1.0 --gate-set CNOT")
    assert code == 3 and err.startswith("error: [no-route]")
    assert f"at: {SMALL}:8" in err and "Traceback" not in err


@pytest.mark.parametrize(
    ("source", "lines", "last"),
    [
        ("def g():\n    return {}['k']\ndef f():\n    g()", [4, 2], "KeyError: 'k'"),
        ("import pennylane as qml\ndef f():\n    qml.RX(0.1, [0, 1])", [3], "ValueError: "),
        ("\nimport not_installed", [2], "ModuleNotFoundError: "),
        ("def f(:", [1], "SyntaxError: "),
        ("raise SystemExit(0)", [1], "error: The file exits."),
    ],
)
def test_an_exception_in_the_users_file_shows_only_their_frames(folder, source, lines, last):
    (folder / "broken.py").write_text(source)
    code, out, err = peval(f"explain broken.py:f {GATES}")
    assert (code, out) == (4, "")
    frames = [line.strip().split(", in ")[0] for line in err.splitlines() if "File " in line]
    assert frames == [f'File "broken.py", line {number}' for number in lines]
    assert err.splitlines()[-1].startswith(last)


def test_a_rule_that_raises_shows_its_frame_and_the_operator(folder):
    (folder / "options.py").write_text(
        "import pennylane as qml\n"
        "@qml.register_resources({qml.RY: 1})\n"
        "def rule(angle, wires, **_):\n"
        "    raise ValueError('not today')\n"
        "OPTIONS = {'fixed_decomps': {qml.CRY: rule}}\n"
    )
    code, _, err = peval(f"explain {ENTANGLE} --arg 1.0 {GATES} --options options.py:OPTIONS")
    assert code == 3
    assert 'File "options.py", line 4, in rule' in err and "[rule-raised]" in err
