"""Random uses of each arithmetic operator, with what they do in Python's integers."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from itertools import count, islice, product

import pennylane as qml

import peval
from tests.arithmetic import bits


@dataclass
class Case:
    make: Callable
    registers: list
    """The wires of each register that holds a number. The last is the one that changes."""
    bounds: list
    """What each of those numbers is below."""
    result: Callable
    """The last register's new value, from the power and every register's value."""
    width: int
    edges: tuple = ()


def registers(*sizes):
    wires = count()
    return [list(islice(wires, size)) for size in sizes], sum(sizes)


def modulus(rng, n, parity):
    """A modulus that fits n bits: `full`, `odd`, `even`, or a smaller power of `two`."""
    if parity == "full" or n == 1:
        return 2**n
    if parity == "two" or (n == 2 and parity == "even"):
        return 2 ** rng.randrange(1, n)
    low = 2 ** (n - 1) if rng.random() < 0.8 else 2
    found = rng.choice([rng.randrange(low, 2**n), rng.randrange(low, 2**n), 2**n - 1, low + 1])
    return found | 1 if parity == "odd" else found & ~1


def constant(rng, mod):
    return rng.choice([rng.randrange(mod)] * 5 + [1, mod - 1, mod // 2, 4 * rng.randrange(mod), -3])


def unit(rng, mod):
    while math.gcd(k := constant(rng, mod), mod) != 1:
        pass
    return k


def near(rng, n):
    return rng.choice([n, n, max(n - 1, 1), n + 1, rng.randint(1, n)])


def adder(rng, n, mod):
    (x, work), width = registers(n, 2 * (mod != 2**n))
    k = constant(rng, mod)
    result = lambda z, x: (x + z * k) % mod  # noqa: E731
    return Case(lambda: qml.Adder(k, x, mod, work), [x], [mod], result, width, (-k % mod, k % mod))


def comparator(rng, n, mod):
    (x, target, work), width = registers(n, 1, rng.choice([0, 0, 2]))
    value, geq = rng.choice([constant(rng, 2**n)] * 6 + [0, 2**n, 2**n + 5]), rng.random() < 0.5
    return Case(
        lambda: qml.IntegerComparator(value, x + target, geq, work),
        [work, x, target],  # Its work wires are borrowed.
        [2 ** len(work), 2**n, 2],
        lambda z, _, x, t: t ^ z % 2 * ((x >= value) == geq),
        width,
        (value % 2**n,),
    )


def semi_adder(rng, n, mod):
    (x, y, work), width = registers(near(rng, n), n, rng.choice([0, n - 1]))
    return Case(
        lambda: qml.SemiAdder(x, y, work),
        [x, y],
        [2 ** len(x), 2**n],
        lambda z, x, y: (y + z * x) % 2**n,
        width,
    )


def out_of_place(make, function):
    def case(rng, n, mod):
        (x, y, out, work), width = registers(near(rng, n), near(rng, n), n, 2 * (mod != 2**n))
        bounds = [2 ** len(x), 2 ** len(y), mod]  # PennyLane's circuits take inputs of any size.
        return Case(
            lambda: make(x, y, out, mod, work),
            [x, y, out],
            bounds,
            lambda z, x, y, out: (out + z * function(x, y)) % mod,
            width,
        )

    return case


def out_poly(rng, n, mod):
    a, b, c = (constant(rng, mod) for _ in range(3))
    function = rng.choice(
        [
            lambda x, y: a * x + b * y + c,
            lambda x, y: x * x - y,
            lambda x, y: 3 * x * y + c,
            *[lambda x, y: a * x**2 * y - b * (x + y) ** 2] * (n < 5),
        ]
    )

    def make(x, y, out, mod, work):
        return qml.OutPoly(function, [x, y], out, mod, work)

    return out_of_place(make, function)(rng, n, mod)


def multiplier(rng, n, mod):
    (x, work), width = registers(n, n + 2 * (mod != 2**n))
    k = unit(rng, mod)
    result = lambda z, x: x * pow(k, z, mod) % mod  # noqa: E731
    return Case(lambda: qml.Multiplier(k, x, mod, work), [x], [mod], result, width)


def mod_exp(rng, n, mod):
    (e, x, work), width = registers(rng.randint(1, 7 if n < 30 else 3), n, n + 2 * (mod != 2**n))
    k = unit(rng, mod)
    return Case(
        lambda: qml.ModExp(e, x, k, mod, work),
        [e, x],
        [2 ** len(e), mod],
        lambda z, e, x: x * pow(k, z * e, mod) % mod,
        width,
    )


def sequence(of):
    def case(rng, n, mod):
        base = of(rng, n, mod)
        times = list(range(base.width, base.width + rng.randint(1, 5)))
        return Case(
            lambda: qml.ControlledSequence(base.make(), times),
            [times, *base.registers],
            [2 ** len(times), *base.bounds],
            lambda z, times, x: base.result(z * times, x),
            base.width + len(times),
        )

    return case


def many_controls(rng, n, mod):
    (x, target, work), width = registers(n, 1, rng.choice([0, 0, 1, 2, n]))
    wanted, kind = rng.randrange(2**n), rng.choice(["zeroed", "borrowed"])
    values = [int(bit) for bit in f"{wanted:0{n}b}"]
    return Case(
        lambda: qml.MultiControlledX(x + target, values, work, kind),
        [work, x, target],
        [1 if kind == "zeroed" else 2 ** len(work), 2**n, 2],
        lambda z, _, x, t: t ^ z % 2 * (x == wanted),
        width,
        (wanted, *(wanted ^ 1 << place for place in range(n))),
    )


def qrom(rng, n, mod):
    size = rng.randint(1, min(2**n, 150))
    (address, target), width = registers(n, rng.choice([1, 2, 5, 20, n]))
    pool = [rng.randrange(2 ** len(target)) for _ in range(rng.choice([2, 500]))]
    rows = [rng.choice(pool) * (rng.random() < 0.9) for _ in range(size)]
    data = [[int(bit) for bit in f"{row:0{len(target)}b}"] for row in rows]
    return Case(
        lambda: qml.QROM(data, address, target, None),
        [address, target],
        [2**n, 1],
        lambda z, a, t: t ^ z % 2 * (rows[a] if a < size else 0),
        width,
        tuple(range(size)),
    )


OPERATORS = {
    "Adder": adder,
    "IntegerComparator": comparator,
    "SemiAdder": semi_adder,
    "OutAdder": out_of_place(qml.OutAdder, lambda x, y: x + y),
    "OutMultiplier": out_of_place(qml.OutMultiplier, lambda x, y: x * y),
    "OutPoly": out_poly,
    "Multiplier": multiplier,
    "ModExp": mod_exp,
    "sequence of Adder": sequence(adder),
    "sequence of Multiplier": sequence(multiplier),
    "MultiControlledX": many_controls,
    "QROM": qrom,
}


def inputs(rng, bounds, edges):
    """Every input if there are few, or else the edges of each register and random values."""
    if math.prod(bounds) <= 512:
        return list(product(*map(range, bounds)))

    def values(bound):
        special = {v + d for v in (0, bound // 2, bound - 1, *edges) for d in (-1, 0, 1)}
        return [v for v in special if 0 <= v < bound]

    corners = product(*[{0, bound - 1} for bound in bounds])
    pools = [values(bound) for bound in bounds]
    mixed = [
        [
            rng.choice(p) if rng.random() < 0.6 else rng.randrange(b)
            for p, b in zip(pools, bounds, strict=True)
        ]
        for _ in range(200 + 4 * len(edges))
    ]
    return [*corners, *mixed]


def check(rng, case, *, power=1, controls=(), idle=0, gate_set=bits.GATES, **options):
    """Compare the case's tape with Python's integers. `controls` has each control's value."""
    control_wires = list(range(case.width, case.width + len(controls)))
    idle_wires = list(range(case.width + len(controls), case.width + len(controls) + idle))

    def circuit():
        op = case.make()
        op = op if power == 1 else qml.adjoint(op) if power == -1 else qml.pow(op, power)
        if controls:
            qml.ctrl(op, control_wires, list(controls))
        for wire in idle_wires:
            qml.X(wire)

    program = peval.specialize(circuit, gate_set=gate_set, optimize=True, **options)
    tape, before, after = program.tape(), [], []
    for values in inputs(rng, case.bounds, case.edges):
        for settings in {controls, tuple(rng.randrange(2) for _ in controls)}:
            if settings == controls:
                given, result = values, case.result(power, *values)
            else:  # With a control off, the register may hold any number.
                result = rng.randrange(2 ** len(case.registers[-1]))
                given = *values[:-1], result
            fixed, borrowed = (
                dict(zip(control_wires, settings, strict=True)),
                rng.randrange(2**idle),
            )
            wires = [*case.registers, idle_wires]
            before.append(fixed | bits.spelled(zip(wires, [*given, borrowed], strict=True)))
            ends = [*values[:-1], result, ~borrowed]
            after.append(bits.ones(fixed | bits.spelled(zip(wires, ends, strict=True))))
    assert bits.run(tape, before) == after
    resources = program.resources()
    assert resources.toffoli_equivalents == resources.lower.toffoli_equivalents
    assert "MultiControlledX" in gate_set or resources.toffoli_equivalents == bits.toffolis(tape)
    if (allowed := options.get("num_work_wires", 0)) is not None:
        assert resources.qubits <= case.width + len(controls) + idle + allowed
    return program


def check_random(rng, name, n):
    """One use with random modifiers, spare wires, gates and limits."""
    case = OPERATORS[name](
        rng, n, modulus(rng, n, rng.choice(["full", "odd", "even", "odd", "two"]))
    )
    free = rng.choice([None, None, 0, 0, 1, 2, 3, n // 2, n, 2 * n + 1, 4 * n])
    idle = rng.choice([0, 0, 1, 2, n])
    gate_set = rng.choice([bits.GATES] * 3 + [{"PauliX", "CNOT", "Toffoli"}])
    if free == 0 and not idle:  # An odd permutation of all the wires cannot be made of Toffolis.
        gate_set = dict.fromkeys(gate_set, 1) | {"Toffoli": 10, "MultiControlledX": 10**6}
    return check(
        rng,
        case,
        power=rng.choice([1, 1, 1, -1, -1, 2, 3, -6, 10**20 + 1]),
        controls=tuple(rng.randrange(2) for _ in range(rng.choice([0, 0, 1, 1, 2, 4]))),
        idle=idle,
        gate_set=gate_set,
        num_work_wires=free,
        limits=peval.Limits(unroll=rng.choice([65_536, 65_536, 1, 200])),
    )
