"""Each operator's tape under `optimize=True`, against Python's integers."""

import random
from functools import partial
from itertools import product

import pennylane as qml
import pytest

import peval
from tests import tiers
from tests.arithmetic import bits, cases

pytestmark = pytest.mark.filterwarnings("error::peval.PevalWarning")

MODULAR = ["Adder", "OutAdder", "OutMultiplier", "OutPoly", "Multiplier", "ModExp"]
PARITIES = ["full", "odd", "even", "two"]
USES = [
    (name, parity) for name in cases.OPERATORS for parity in PARITIES[: 4 if name in MODULAR else 1]
]
SLOW = {*product(["OutPoly", "OutMultiplier", "ModExp"], ["odd", "even"]), ("Multiplier", "even")}
"""At 70 bits, each of these has a tape of about a million gates."""


def check_plain(name, parity, n):
    rng = random.Random(f"{name}{parity}{n}")
    case = cases.OPERATORS[name](rng, n, cases.modulus(rng, n, parity))
    return cases.check(rng, case, num_work_wires=None)


@pytest.mark.parametrize(("name", "parity"), USES)
def test_every_narrow_width(name, parity):
    for n in (1, 2, 3, 4, 5, 6, 9):
        check_plain(name, parity, n)


@pytest.mark.parametrize(
    ("name", "parity"),
    [
        pytest.param(name, parity, marks=tiers.LONG if (name, parity) in SLOW else tiers.SWEEP)
        for name, parity in USES
    ],
)
def test_seventy_bits(name, parity):
    check_plain(name, parity, 70)


@pytest.mark.sweep
@pytest.mark.long
@pytest.mark.parametrize("n", range(7, 70))
def test_every_width_between(n):
    for position, name in enumerate(cases.OPERATORS):
        check_plain(name, PARITIES[(n + position) % 4], n)


@pytest.mark.parametrize("seed", tiers.seeds(4, 12, 150))
@pytest.mark.parametrize("name", cases.OPERATORS)
def test_with_modifiers_and_few_wires(name, seed):
    rng = random.Random(f"{name}{seed}")
    cases.check_random(rng, name, rng.randint(1, 8 if seed < 12 else 14))


@pytest.mark.parametrize("free", [pytest.param(0, marks=tiers.SWEEP), 12, None])
@pytest.mark.parametrize("name", ["Multiplier", "ModExp", "OutMultiplier"])
def test_the_rolled_program_runs_at_small_sizes(name, free):
    rng = random.Random(7)
    case = cases.OPERATORS[name](rng, 10, 1021)
    program = cases.check(rng, case, num_work_wires=free, limits=peval.Limits(unroll=1))
    assert "loop[" in str(program.jaxpr)
    made, resources = program.tape().operations, program.resources()
    for gate, most in resources.gates.items():
        count = sum(op.name == gate for op in made)
        assert resources.lower.gates.get(gate, 0) <= count <= most


@pytest.mark.parametrize("name", ["Multiplier", "ModExp"])
def test_a_product_too_long_to_make_in_place_goes_by_way_of_a_register(name, monkeypatch):
    monkeypatch.setattr("peval.arithmetic.multipliers.MOST_GATES", 0)
    monkeypatch.setattr(cases, "unit", lambda *_: 619)
    rng = random.Random(7)
    case = cases.OPERATORS[name](rng, 10, 1024)
    program = cases.check(rng, case, num_work_wires=None, limits=peval.Limits(unroll=1))
    assert "loop[" in str(program.jaxpr)


def test_a_high_power_of_a_comparison_that_never_holds_is_nothing():
    def circuit():
        qml.pow(qml.IntegerComparator(256, range(9)), 10**20 + 1)

    assert not peval.specialize(circuit, gate_set=bits.GATES, optimize=True).tape().operations


@pytest.mark.skipif(not hasattr(qml, "Incrementer"), reason="PennyLane 0.46 has these")
@pytest.mark.parametrize("free", [0, 3, None])
@pytest.mark.parametrize("n", [1, 3, 4, 9])
def test_the_operators_of_later_versions(n, free):
    rng = random.Random(n)
    (x, work), width = cases.registers(n, 1)
    case = cases.Case(
        lambda: qml.Incrementer(x, work), [x], [2**n], lambda z, x: (x + z) % 2**n, width
    )
    cases.check(rng, case, power=-3, controls=(0,), num_work_wires=free)
    for size in (n, 2 * n, 2 * n + 3):
        (x, y, out), width = cases.registers(n, n + 1, size)
        make = partial(qml.OutMultiplier, x, y, out, output_wires_zeroed=True)
        bounds = [2**n, 2 ** (n + 1), 1]
        case = cases.Case(make, [x, y, out], bounds, lambda z, x, y, _, m=2**size: x * y % m, width)
        cases.check(rng, case, idle=1, num_work_wires=free)
