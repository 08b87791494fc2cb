"""The adders alone, with every mix of clean and idle wires, on addends that share wires."""

import random

import pytest

from peval.arithmetic.adders import add, add_if
from peval.arithmetic.bits import ONE, ZERO, bit_of
from peval.arithmetic.carries import xor_carry
from peval.arithmetic.circuit import Circuit, Foreign, Prices
from peval.arithmetic.controls import flip
from tests import tiers

PRICES = [Prices(0, 7, 4), Prices(1, 1, 1), Prices(0, 7, 14)]


def simulate(circuit, state):
    for item in circuit.items:
        name, wires = ("", item.wires) if type(item) is Foreign else (item[0], item[1:])
        assert len(set(wires)) == len(wires)
        *controls, target = wires
        assert name != "TemporaryAND" or not state >> target & 1
        state ^= all(state >> wire & 1 for wire in controls) << target
        assert name != "Adjoint(TemporaryAND)" or not state >> target & 1
    return state


def random_addend(rng, n, sources, kinds):
    kind = rng.choice(kinds)
    length = rng.choice([n, n, n - 1, rng.randint(1, n)])
    if kind == "register":
        return [bit_of(wire) for wire in sources[:length]]
    if kind == "constant":
        return [rng.choice([ONE, ZERO]) for _ in range(length)]
    pool = [-1, *sources[: rng.randint(1, 4)]]
    return [frozenset(rng.sample(pool, rng.choice([0, 1, 1, 1, 2]))) for _ in range(length)]


def value_of(addend, state):
    return sum(
        sum(term < 0 or state >> term & 1 for term in bit) % 2 << place
        for place, bit in enumerate(addend)
    )


@pytest.mark.parametrize("seed", tiers.seeds(4, 12, 200))
@pytest.mark.parametrize("what", ["add", "add_if", "xor_carry"])
def test_sums_and_carries_are_pythons(what, seed):
    rng = random.Random(seed)
    for _ in range(100):
        n = rng.choice([rng.randint(1, 9), rng.randint(1, 24)])
        others = rng.randint(1, 3) if what == "add_if" else int(what == "xor_carry")
        kinds = ["register", "constant", *["parities"] * 2 * (what != "add_if")]
        addend = random_addend(rng, n, list(range(n + others, 2 * n + others + 4)), kinds)
        width = max([n + others - 1, *(term for bit in addend for term in bit)]) + 1
        width += rng.choice([0, 0, 1, 2, n])
        free = rng.choice([0, 0, 1, 2, 3, 5, n - 1, None])
        circuit = Circuit(width, [], free, rng.choice(PRICES), 0)
        x, controls = range(n), range(n, n + others)
        if what == "xor_carry":
            xor_carry(circuit, x, addend, n)
        else:
            add_if(circuit, controls, x, addend) if others else add(circuit, x, addend)
        assert free is None or circuit.allocated <= free
        for trial in range(12):
            state = rng.getrandbits(width) | (2**others - 1 << n) * (trial % 2)
            amount = value_of(addend, state)
            if trial % 3 == 0:  # The longest carries.
                state += (-amount - rng.randrange(2)) % 2**n - state % 2**n
            total = state % 2**n + amount
            if what == "xor_carry":
                wanted = state ^ (total >> n << n)
            else:
                is_on = all(state >> wire & 1 for wire in controls)
                wanted = state + (total % 2**n - state % 2**n) * is_on
            assert simulate(circuit, state) == wanted


@pytest.mark.parametrize("n", range(1, 10))
@pytest.mark.parametrize(("free", "idle"), [(0, 1), (1, 0), (2, 0), (3, 0), (None, 0)])
def test_many_controls_on_every_input(n, free, idle):
    circuit = Circuit(n + 1 + idle, [], free, PRICES[0], 0)
    flip(circuit, range(n), n)
    for state in range(2 ** (n + 1 + idle)):
        assert simulate(circuit, state) == state ^ (~state % 2**n == 0) << n
