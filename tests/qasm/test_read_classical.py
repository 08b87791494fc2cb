"""Classical code gives what Python's numbers do, whether its inputs are known or wait."""

import math
import operator
import random

import numpy as np
import pytest

import peval
from tests.qasm.reading_support import as_python, run
from tests.tiers import seeds


def assert_outputs(text, wanted, *args):
    wanted = pytest.approx(wanted) if float in map(type, wanted.values()) else wanted
    assert as_python(peval.from_qasm(text)(*args)) == wanted
    assert run(text, *args) == wanted


def signed(number, width):
    return (number + 2 ** (width - 1)) % 2**width - 2 ** (width - 1)


def quotient(a, b):
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


def random_expression(rng, values, depth):
    """An expression of type int[64], as text and as its value."""
    if not depth:
        name = rng.choice([*values, str(rng.randrange(1, 9))])
        return f"int[64]({name})", values.get(name) if name in values else int(name)
    (x, a), (y, b) = (random_expression(rng, values, depth - 1) for _ in "xy")
    width, count = rng.choice([1, 3, 8, 32, 63, 64]), rng.randrange(64)
    simple = {"+": operator.add, "-": operator.sub, "*": operator.mul, "&": operator.and_}
    simple |= {"|": operator.or_, "^": operator.xor, "<": operator.lt, "!=": operator.ne}
    low = a % 2**width
    options = [(f"{x} {op} {y}", function(a, b)) for op, function in simple.items()]
    options += [
        (f"{x} / (({y} & 14) - 7)", quotient(a, (b & 14) - 7)),
        (f"{x} % (({y} & 14) - 7)", a - ((b & 14) - 7) * quotient(a, (b & 14) - 7)),
        (f"{x} << ({y} & 63)", a << (b & 63)),
        (f"{x} >> {count}", a >> count),
        (f"{x} ** ({y} & 127)", pow(a, b & 127, 2**64)),
        (f"-{x} + ~{y}", -a + ~b),
        (f"int[{width}]({x})", signed(a, width)),
        (f"~uint[{width}]({x})", 2**width - 1 - low),
        (f"uint[{width}]({x}) << 2", (low << 2) % 2**width),
        (f"uint[64]({x}) / (uint[64]({y}) | 1)", a % 2**64 // (b % 2**64 | 1)),
        (f"uint[64]({x}) >= uint[64]({y})", a % 2**64 >= b % 2**64),
        (f"popcount(uint[{width}]({x}))", low.bit_count()),
        (
            f"rotl(uint[8]({x}), {y} % 20)",
            (a % 256 * 257 << (b - 20 * quotient(b, 20)) % 8) >> 8 & 255,
        ),
        (f"{x}[{y} & 63]", a >> (b & 63) & 1),
        (f"uint[3]({x}[2:2:6])", (a >> 2 & 1) + (a >> 3 & 2) + (a >> 4 & 4)),
        (f"bool({x}) && !bool({y}) || {x} == 3", (bool(a) and not b) or a == 3),
    ]
    text, value = rng.choice(options)
    return f"int[64]({text})", signed(int(value), 64)


@pytest.mark.parametrize("seed", seeds(1, 6, 60))
def test_random_integer_expressions(seed):
    rng = random.Random(seed)
    values = {
        "a": rng.randrange(-(2**63), 2**63),
        "b": rng.randrange(-128, 128),
        "c": rng.randrange(16),
    }
    cases = [random_expression(rng, values, rng.choice([1, 2, 3])) for _ in range(30)]
    text = "input int[64] a; input int[8] b; input uint[4] c; qubit q;"
    text += "".join(f"output int[64] r{k}; r{k} = {case[0]};" for k, case in enumerate(cases))
    assert_outputs(text, {f"r{k}": case[1] for k, case in enumerate(cases)}, *values.values())


def test_floats_angles_and_functions():
    x, k = 0.3, 70
    cases = {
        "sin(x) + cos(x) * tan(x) - exp(x) / log(x)": math.sin(x)
        + math.cos(x) * math.tan(x)
        - math.exp(x) / math.log(x),
        "arcsin(x) + 2 * arccos(x) + arctan(x) ** sqrt(x)": math.asin(x)
        + 2 * math.acos(x)
        + math.atan(x) ** x**0.5,
        "floor(-x) + 4 * ceiling(x) + mod(-7.5, x + 1) + τ + ℇ": 3
        + math.fmod(-7.5, x + 1)
        + math.tau
        + math.e,
        "int(-9 * x) + k / 4": -2 + 17,
        "(float[32](x) - x) * 1e9": (float(np.float32(x)) - x) * 1e9,
        "pi / 2**k * 1e21 + 2**-(k - 68)": math.pi / 2**70 * 1e21 + 0.25,
        "1e21 / (1 << k)": 1e21 / 2**70,
        "angle[4](-x)": 15 * math.pi / 8,
        "angle[4](x) * 7 + angle[4](5 * pi / 4)": math.pi / 8,
        "-angle[4](x * 9) / 2": math.pi / 2,
        "angle[2](angle[4](x * 9) << 1)": 3 * math.pi / 2,
        "angle(-x)": math.tau - x,
        "angle[8](tau * (127. / 512.))": math.pi / 2,
        "real((x + 2im) * exp(1im * x))": ((x + 2j) * np.exp(1j * x)).real,
    }
    text = "input float x; input int k; qubit q;"
    text += "".join(f"output float r{n}; r{n} = {case};" for n, case in enumerate(cases))
    assert_outputs(text, {f"r{n}": float(value) for n, value in enumerate(cases.values())}, x, k)


def test_bit_registers():
    text = """input bit[4] a; input int k; qubit q;
        output bit[4] b; output bit[4] c; output bit[70] wide; output bool same; output uint[8] n;
        b = (a << 1) ^ "0110"; b[k] = !b[k];
        c = rotr(~a, k); let ends = c[{0, 3}]; ends = "10";
        wide[69] = a[0]; wide[k:k + 1] = a[0:1]; same = wide == 2**69 + 12 && wide[k + 1];
        n = 15; n[4:7] = a; n[k] = 0; for bit x in a n += x;"""
    wide = tuple(int(k in (2, 3, 69)) for k in range(70))
    wanted = {"b": (0, 0, 1, 0), "c": (0, 0, 0, 1), "wide": wide, "same": True, "n": 0b10111011 + 3}
    assert_outputs(text, wanted, np.array([1, 1, 0, 1]), 2)


def test_arrays_and_subroutines():
    text = """input array[int[8], 2, 3] a; input int k; qubit q;
        output array[int[8], 2, 3] b; output array[float[64], 4] c; output int total;
        def sum(readonly array[int[8], #dim=2] x) -> int {
            int s; for int i in [0:sizeof(x) - 1] for int j in [0:sizeof(x, 1) - 1] s += x[i, j];
            return s;
        }
        def double(mutable array[int[8], 3] x) { for int i in [0:2] x[i] *= 2; }
        def factorial(int n) -> int { if (n < 2) return 1; return n * factorial(n - 1); }
        b = a; double(b[k]); b[0, -1] = b[1][0]; b[0, 0:1] = a[k, 2:-2:0];
        array[float[64], 2] half = {0.5, k};
        c = half ++ half; c[k:2:k + 2] = half;
        total = sum(a) + factorial(5);"""
    wanted = {"b": [[100, 4, 8], [8, 10, -56]], "c": [0.5, 0.5, 0.5, 1.0], "total": 115 + 120}
    assert_outputs(text, wanted, np.array([[1, 2, 3], [4, 5, 100]]), 1)


CONTROL_FLOW = """input int n; qubit q; output int a; output int b; output int c; output int d;
def first_multiple(int of, int above) -> int {
    for int i in [1:100000] {
        for int j in {2, 3} { if (i * j > above && i * j % of == 0) return i * j; }
    }
    return -1;
}
for int i in [n:-2:-n] { if (i == 1) continue; int step = i * i; if (i < -3) break; a += step; }
for int i in [0:9] { if (i > n) break; int a = i; b += a; }
for int i in [-n:n - 4:n] b += 100;
int k = n;
while (k != 1) {
    switch (k % 6) {
        case 0, 2 { k /= 2; }
        case 4 { k >>= 1; continue; }
        default { k = 3 * k + 1; }
    }
    c += 1;
}
d = first_multiple(n, 20);
if (n == 7) end;
d = -d;
"""


def control_flow(n):
    a = sum(i * i for i in range(n, -n - 1, -2) if i != 1 and i >= -3)
    b = sum(range(min(n, 9) + 1)) + 100 * len(range(-n, n + (1 if n > 4 else -1), n - 4))
    k, c = n, 0
    while k != 1:
        c += k % 6 != 4
        k = 3 * k + 1 if k % 2 else k // 2
    d = next(i * j for i in range(1, 99) for j in (2, 3) if i * j > 20 and i * j % n == 0)
    return {"a": a, "b": b, "c": c, "d": d if n == 7 else -d}


def test_control_flow():
    function = peval.from_qasm(CONTROL_FLOW)
    program = peval.specialize(function, 0)
    for n in (1, 3, 7, 12):
        assert function(n) == as_python(program.run(n)) == control_flow(n)


def test_a_long_chain_of_branches():
    chain = " else ".join(f"if (k < {2 * n}) r = {n};" for n in range(20))
    function = peval.from_qasm(f"input int k; output int r; qubit q; {chain} else r = -1;")
    program = peval.specialize(function, 0)
    for k in range(-1, 40, 3):
        wanted = {"r": k // 2 + 1 if k < 38 else -1}
        assert function(k) == as_python(program.run(k)) == wanted


def test_an_int_variable_wraps_at_64_bits():
    text = "output int s; s = 1; for int i in [1:200] s = s * 6364136223846793005 + 1;"
    wanted = 1
    for _ in range(200):
        wanted = signed(wanted * 6364136223846793005 + 1, 64)
    assert peval.from_qasm(text)() == {"s": wanted}


@pytest.mark.parametrize(
    ("text", "warning"),
    [
        ("qubit q; rx(pi * (1 / 2)) q;", "1 / 2 at <qasm>:1 is 0"),
        ("qubit q; bit[2] c; if (int[2](c) == 3) x q;", "never equals 3"),
    ],
)
def test_likely_mistakes_warn(text, warning):
    with pytest.warns(peval.PevalWarning, match=warning):
        peval.from_qasm(text)
