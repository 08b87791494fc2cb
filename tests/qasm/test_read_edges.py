"""`end` in subroutines, code that only idles, and values at the edge of what can be held."""

import pennylane as qml
import pytest

import peval
from tests.qasm.reading_support import gates, run
from tests.tiers import LONG

ENDING = """input int n; output int r; output int later;
def f(int k) -> int { if (k == 1) end; return 7; }
def g(int k) -> int { return f(k - 1); }
r = 5; r = f(n); r += g(n); later = 1;
"""


@pytest.mark.parametrize("is_compiled", [False, pytest.param(True, marks=LONG)])
@pytest.mark.parametrize(("n", "r", "later"), [(0, 14, 1), (1, 5, 0), (2, 7, 0)])
def test_an_end_stops_the_statement_that_called_it(n, r, later, is_compiled):
    found = run(ENDING, n) if is_compiled else peval.from_qasm(ENDING)(n)
    assert found == {"r": r, "later": later}


@pytest.mark.filterwarnings("error::peval.PevalWarning")
def test_idling_keeps_a_loop_rolled():
    text = """qubit[3] q; array[duration, 3] waits;
        for int i in [0:2] { barrier q[0:i]; delay[1ns] q[i:]; x q[i]; }
        for duration d in {1ns, 2ns} { delay[d] q; y q[0]; }
        for duration d in waits { delay[d] q; z q[0]; }"""
    assert gates(text) == {"PauliX": 3, "PauliY": 2, "PauliZ": 3}


def test_equal_angles_stay_known_after_a_branch():
    text = "qubit q; bit c = measure q; float t = pi / 4; if (c) t = pi / 4; rz(t) q;"
    assert type(qml.tape.make_qscript(peval.from_qasm(text))().operations[1]) is qml.RZ


@pytest.mark.parametrize(
    ("text", "args", "cause"),
    [
        ("def f() -> int { end; return 1; } qubit q; rx(f()) q;", (), "may `end`"),
        ("gate g a { rx(tau) a; } float tau = 1;", (), "the built-in tau"),
        ("input bit[4] c;", (1010,), "1010 does not fit"),
        ("output uint[100] r; r = 2**80 + 1;", (), "more than 64 bits"),
        ("bit[2] c; bit[2**20] d;", (), "over 1,048,576 bits"),
        pytest.param("qubit q;" + "h q;" * 10**6, (), "1,000,000 statements", id="long file"),
    ],
)
def test_refusals(text, args, cause):
    with pytest.raises(peval.PevalError, match=cause):
        peval.specialize(peval.from_qasm(text), *args, static_argnums=range(len(args)))


def test_an_endless_loop_is_refused_at_once_on_a_tape():
    function = peval.from_qasm("qubit q; int k; while (k < 3) { x q; k = 1; }")
    with pytest.raises(peval.PevalError, match="never ends"):
        qml.tape.make_qscript(function)()
