"""Files as people save them, mistakes in them, the limits, and `.qasm` targets of the command."""

import os
from pathlib import Path

import pennylane as qml
import pytest

import peval
from tests.cli import commands
from tests.qasm.reading_support import V2, V3
from tests.tiers import SWEEP

TIDY = f"{V2}qreg a[1];\nqreg b[1];\ngate g(t) x, y {{ rx(t) x; cx x, y; }}\ng(1/2) b[0], a[0];\n"
SAVED = {
    "mark": f"\ufeff{TIDY}",
    "crlf": TIDY.replace("\n", "\r\n"),
    "cr": f"// One.\n{TIDY}".replace("\n", "\r"),
    "comments": f"// Été.\n/* OPENQASM 3; */\n\n{TIDY}// The end.",
    "no header": TIDY.partition("\n")[2],
    "no include": TIDY.replace('include "qelib1.inc";', ""),
    "one line": TIDY.replace("\n", "\t"),
}


def operations(source):
    return qml.tape.make_qscript(peval.from_qasm(source))().operations


def error_of(source):
    with pytest.raises(peval.PevalError) as caught:
        peval.from_qasm(source)
    return caught.value


@pytest.fixture(autouse=True)
def _folder(tmp_path, monkeypatch):
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")


@pytest.mark.parametrize("how", SAVED)
def test_as_saved(how):
    Path("My File.QASM").write_bytes(SAVED[how].encode())
    for source in (SAVED[how], "My File.QASM", Path("My File.QASM")):
        assert operations(source) == [qml.RX(0.5, 1), qml.CNOT([1, 0])]


def test_an_empty_program():
    Path("empty.qasm").touch()
    assert operations("empty.qasm") == operations("") == operations("// see a.qasm") == []


def test_timing_and_directives_change_nothing():
    text = """#pragma anything
        defcalgrammar "openpulse"; cal { extern port d0; } defcal x $0 { play(d0, w); }
        extern unused(int) -> bit; stretch s; duration d = 2 * durationof({ x $0; }); d += 1ns;
        def wait(duration t, qubit q) { delay[t] q; }
        @note text
        box[d] { delay[s] $1; x[20ns] $0; wait(d / 2, $0); barrier; nop $1; }"""
    assert operations(text) == [qml.X(0)]


MISTAKES = {
    "h q[0]\nh q[1];": "syntax error at 'h', after ']'",
    "h q[0]": "at the end of the file",
    "h q[0]; ?": "at '?'",
    "int in = 3;": "'in' is a keyword",
    "break;": "outside loop",
    "h r;": "'r' is not declared",
    "if (false) rx(thet) q[0];": "'thet' is not declared",
    "hh q[0];": "no gate 'hh'",
    "h;": "given no qubits",
    "cx q[0];": "takes 2 qubits, and is given 1",
    "ctrl(2) @ x q[0], q[1];": "takes 3 qubits, and is given 2",
    "rx q[0];": "takes 1 parameter",
    "h q[3];": "index 3 is out of range for 'q'",
    "h q[-4];": "index -4 is out of range",
    "h q[1:5];": "index 5 is out of range",
    "h q[2:1];": "is empty",
    "h q[0.5];": "must be an integer",
    "for int i in [0:2] cx q[i], q[i + 1];": "index 3 is out of range",
    "for int i in [0:10**9] h q[i / 10**8];": "out of range",
    "for int i in [0:2] { c[i] = measure q[i]; }": "index 2 is out of range for 'c'",
    "for int i in [0:2] { bit m = measure q[0]; if (m) x q[i + 1]; }": "index 3",
    "int k; while (k < 9) { h q[k]; k += 1; }": "index 3",
    "for int i in [0:2] cx q[i], q[1];": "same qubit twice",
    "cx q, q[0];": "same qubit twice",
    "def f(qubit a, qubit b) {} f(q[0], q[0]);": "same qubit twice",
    "def f(qubit[2] a) {} f(q);": "takes 2 qubits, not 3",
    "qubit[2] r; cx q, r;": "registers of 2 and 3 qubits",
    "c = measure q;": "3 qubits cannot be measured into 2 bits",
    'c = "101";': "bit[3] cannot be converted to bit[2]",
    "for int i in [0:2] rx(1.0 / (i - 1)) q[0];": "division by zero",
    "int k = 1 % 0;": "division by zero",
    "rx(sqrt(-1)) q[0];": "not a finite real",
    "rx(1e999) q[0];": "is inf",
    "for int i in [0:0:2] {}": "step is 0",
    "const int k = 1; k = 2;": "cannot be assigned to",
    "int k = 2; qubit[k] r;": "must be constant",
    "int c;": "declared twice",
    "int k; def f() { k = 1; }": "not visible",
    "gate g a { g a; }": "calls itself",
    "array[int, 2] a = {1, 2, 3};": "3 items",
    "switch (1) { case 1, 1 {} }": "case 1 twice",
    "h c;": "used as a qubit",
    "rx(q) q[0];": "used as a value",
}
REFUSED = {
    "extern f() -> bit; c[0] = f();": ("unsupported", "`extern`"),
    "defcal g $0 {} g q[0];": ("unsupported", "`defcal`"),
    "cal { play(f, w); }": ("unsupported", "`cal`"),
    "rx(1ns / 2ns) q[0];": ("unsupported", "duration"),
    "h $0;": ("unsupported", "physical"),
    "qubit[10**9] r;": ("limit", "1,048,576"),
    f"qubit[4096] r; {'h r;' * 800}": ("limit", "3,000,000 operations"),
    "gate g a { h a; t a; } pow(2**70) @ g q[0];": ("limit", "64 bits"),
    "int k = 9**9**9;": ("limit", "4,096 bits"),
    "array[int, 10**4, 10**4] a;": ("limit", "16,777,216"),
    f"int k = {'(' * 200}1{')' * 200};": ("limit", "nested"),
    "def f() { f(); f(); } f();": ("limit", "calls itself"),
    "gate g0 a { h a; }"
    + "".join(f"gate g{k + 1} a {{ g{k} a; g{k} a; }}" for k in range(40))
    + "g40 q[0];": ("limit", "1,000,000 statements"),
}
ERRORS = {**{code: ("bad-qasm", cause) for code, cause in MISTAKES.items()}, **REFUSED}


@pytest.mark.parametrize("code", ERRORS, ids=lambda code: code[:40])
def test_an_error_has_its_line_and_cause(code):
    error = error_of(f"{V3}qubit[3] q;\r\nbit[2] c;\n{code}")
    assert (error.code, error.site) == (ERRORS[code][0], ("<qasm>", 5))
    assert ERRORS[code][1] in str(error)


@pytest.mark.parametrize(
    "code",
    [
        "for int i in [0:2] if (i < 2) cx q[i], q[i + 1];",
        "input int n; for int i in [0:99] { if (i >= n) break; h q[i]; }",
        "array[int, 2] a; for int i in [0:2] if (i < 2 && a[i] == 0) h q[i];",
    ],
)
def test_a_guarded_index_is_no_mistake(code):
    peval.from_qasm(f"qubit[3] q; {code}")


def test_a_static_input_is_checked_too():
    function = peval.from_qasm("input int n; qubit[3] q; qubit r;\nfor int i in [0:n] h q[i];")
    with pytest.raises(peval.PevalError, match=r"(?s)index 3 is out of range.*<qasm>:2"):
        peval.specialize(function, 3, static_argnums=0)


def test_other_bad_files():
    assert "`opaque`" in error_of(f"{V2}qreg q[1]; opaque g a; g q[0];").message
    assert "OpenQASM 4.0" in error_of("OPENQASM 4.0;").message
    assert error_of("missing.qasm").code == error_of(b"qubit q;").code == "bad-argument"
    Path("latin.qasm").write_bytes("qubit q;\n// été".encode("latin-1"))
    assert error_of("latin.qasm").site == ("latin.qasm", 2)


def test_the_size_limit_counts_includes():
    Path("half.inc").write_text("?" * 6_000_000)
    Path("a.qasm").write_text('include "half.inc";' + f"//{'x' * 1000}\n")
    Path("big.qasm").write_text("?" * 10_000_001)
    assert error_of("big.qasm").code == error_of("?\n" * 5_000_001).code == "limit"
    Path("half.inc").write_text("?" * 9_999_999)
    assert error_of("a.qasm").code == "limit"


def test_includes():
    Path("lib").mkdir()
    Path("stdgates.inc").write_text("never read")
    Path("lib/a.inc").write_text('\ufeffinclude "b.inc";')
    Path("lib/b.inc").write_text("gate g a { t a; }\ngate bad a { rx(1 / 0) a; }")
    Path("main.qasm").write_text(f'{V3}include "lib/a.inc"; qubit q; g q;')
    assert operations("main.qasm") == [qml.T(0)]
    assert "no path" in error_of(Path("main.qasm").read_text()).message
    Path("main.qasm").write_text(f'{V3}include "lib/a.inc"; qubit q; bad q;')
    assert error_of("main.qasm").site == ("lib/b.inc", 2)


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("../outside.inc", "not beside"),
        ("{}/outside.inc", "not beside"),
        ("link.inc", "leads out"),
        ("main.qasm", "includes itself"),
        ("pipe.inc", "not a regular file"),
        ("missing.inc", "does not exist"),
    ],
)
def test_refused_includes(tmp_path, name, cause):
    (tmp_path / "outside.inc").write_text("qubit q;")
    Path("link.inc").symlink_to(tmp_path / "outside.inc")
    os.mkfifo("pipe.inc")
    Path("main.qasm").write_text(f'\ninclude "{name.format(tmp_path)}";')
    error = error_of("main.qasm")
    assert cause in error.message and error.site == ("main.qasm", 2)


TARGET = """input float θ; input int n; qubit[3] q; qubit idle; bit[2] c;
for int i in [1:n] crx(θ) q[0], q[1];
x q[0]; c[0] = measure q[0]; if (c[0]) x q[2]; c[1] = measure q[2];
"""
GATES = "--gate-set RZ,RY,RX,CNOT,X,GlobalPhase"


@pytest.mark.parametrize(
    ("command", "shown"),
    [
        ("resources", "Max(0, n)"),
        ("resources --arg 1 --static 2 --max qubits=4 --tree --depth", "CNOT"),
        ("run --arg 1 --arg 2", "{'c': (1, 1)}"),
        ("verify --arg 1 --arg 2", "Passed"),
        ("draw --arg 1 --arg 1", "┤↗├"),
        ("explain", "a <b>.QASM:1"),
        ("show --stage mlir", "scf.for"),
        ("diff --counts", "Specialised"),
        ("report -o page.html", ""),
        pytest.param("estimate --static 0 --static 2", "Physical qubits", marks=SWEEP),
    ],
)
def test_commands(command, shown):
    Path("a <b>.QASM").write_text(TARGET)
    outcome = commands.peval(f"{command} 'a <b>.QASM' {GATES}")
    assert outcome.code == 0 and shown in outcome.out, outcome
    assert not any("<b>.QASM" in page.read_text() for page in Path().glob("*.html"))


def test_run_prints_the_state_if_there_are_no_bits():
    Path("a.qasm").write_text("qubit[2] q; x q[0];")
    assert commands.succeeded(commands.peval(f"run a.qasm {GATES}")) == "[0j, 0j, (1+0j), 0j]\n"


@pytest.mark.parametrize(
    ("line", "code", "shown"),
    [
        ("resources bad.qasm", 3, "bad.qasm:2"),
        ("resources goood.qasm", 2, "Did you mean 'good.qasm'"),
        ("resources good.qasm:main", 2, "as a whole"),
        ("run index.qasm --arg 2", 3, "index 2 is out of range"),
        ("run good.qasm", 2, "no value for θ, n"),
        ("resources good.qasm --arg 1 --arg 0.5", 2, "'n' is int"),
    ],
)
def test_mistakes_on_the_command_line(line, code, shown):
    Path("good.qasm").write_text(TARGET)
    Path("index.qasm").write_text("input int k; qubit[2] q; x q[k];")
    Path("bad.qasm").write_text("qubit q;\nh \x1b[31m;")
    outcome = commands.peval(line)
    assert outcome.code == code and shown in outcome.err, outcome
    assert "Traceback" not in outcome.err and "\x1b" not in outcome.err
