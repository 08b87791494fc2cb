"""Each operator's tape under `optimize=True`, against Python's integers."""

import random

import pytest

import peval
from tests import tiers
from tests.arithmetic import cases

pytestmark = pytest.mark.filterwarnings("error::peval.PevalWarning")

MODULAR = ["Adder", "OutAdder", "OutMultiplier", "OutPoly", "Multiplier", "ModExp"]
PARITIES = ["full", "odd", "even", "two"]
USES = [
    (name, parity) for name in cases.OPERATORS for parity in PARITIES[: 4 if name in MODULAR else 1]
]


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
        pytest.param(name, parity, marks=tiers.SWEEP if parity in ("full", "odd") else tiers.LONG)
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
