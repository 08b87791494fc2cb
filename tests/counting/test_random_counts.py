"""Counts of random nests of loops and branches, against counting in Python's integers."""

import operator
import random
import warnings
from collections import Counter

import jax.numpy as jnp
import pennylane as qml
import pytest
import sympy

import peval
from tests.tiers import seeds

GATES = ["PauliX", "S", "T"]
BINARY = {"+": operator.add, "-": operator.sub, "*": operator.mul, "//": operator.floordiv}
BINARY |= {"%": operator.mod, "<": operator.lt, "==": operator.eq, ">=": operator.ge}


def random_number(rng, variables, depth):
    """A constant, or a tuple of an operation and its operands."""
    if not depth or rng.random() < 0.25:
        return ("variable", rng.choice([-1, -1, *range(variables)]))

    def part():
        return random_number(rng, variables, depth - 1)

    match name := rng.choice(["+", "-", "*", "//", "//", "%", "min", "max", "where", "abs"]):
        case "//" | "%":
            varying = ("+", ("abs", part()), 1)
            return name, part(), rng.choice([2, 3, 3, 5, 7, -2, varying])
        case "*":
            return name, part(), rng.choice([2, 3, -1])
        case "abs":
            return name, part()
        case "where":
            return name, random_test(rng, variables, depth - 1), part(), part()
    return name, part(), rng.choice([part(), rng.randrange(-3, 9)])


def random_test(rng, variables, depth):
    number = random_number(rng, variables, depth)
    return rng.choice(["<", "==", ">="]), number, rng.choice([0, 1, 4, ("variable", 0)])


def random_code(rng, variables, depth):
    if not depth:
        return rng.choice(GATES)
    kind = rng.choice(["for", "for", "for", "for", "while", "if", "both"])
    if kind in ("if", "both"):
        arms = [random_code(rng, variables, d) for d in (depth - 1, rng.randrange(depth))]
        return kind, random_test(rng, variables, 2), *arms
    ends = [rng.choice([0, 0, 0, 1, random_number(rng, variables, 1)])]
    ends.append(random_number(rng, variables, rng.choice([1, 2, 2, 3])))
    step = rng.choice([1, 1, 1, 2, 3, -1, -2])
    return kind, (*ends[:: 1 if step > 0 else -1], step), random_code(rng, variables + 1, depth - 1)


IN_PYTHON = {**BINARY, "min": min, "max": max, "abs": abs, "where": lambda c, a, b: a if c else b}
IN_JAX = {**BINARY, "min": jnp.minimum, "max": jnp.maximum, "abs": abs, "where": jnp.where}


def value(number, variables, operations):
    if isinstance(number, int):
        return number
    name, *operands = number
    if name == "variable":
        return variables[operands[0]]
    return operations[name](*(value(operand, variables, operations) for operand in operands))


def apply(code, variables):
    match code:
        case str():
            getattr(qml, code)(0)
        case "if", test, first, second:
            arms = (lambda: apply(first, variables)), (lambda: apply(second, variables))
            qml.cond(value(test, variables, IN_JAX), *arms)()
        case "both", _, first, second:
            apply(first, variables)
            apply(second, variables)
        case kind, limits, body:
            start, stop, step = (value(limit, variables, IN_JAX) for limit in limits)

            def run(i):
                apply(body, [*variables, i])
                return i + step

            if kind == "for":
                qml.for_loop(start, stop, step)(lambda i: (run(i), None)[1])()
            else:
                qml.while_loop(lambda i: i < stop if step > 0 else i > stop)(run)(start)


def count(code, variables):
    match code:
        case str():
            return Counter([code])
        case "if", test, first, second:
            return count(first if value(test, variables, IN_PYTHON) else second, variables)
        case "both", _, first, second:
            return count(first, variables) + count(second, variables)
    _, limits, body = code
    steps = range(*(value(limit, variables, IN_PYTHON) for limit in limits))
    if isinstance(body, str):
        return Counter({body: len(steps)})
    return sum((count(body, [*variables, i]) for i in steps), Counter())


def at(formula, arguments):
    """A count's value. `doit` looks for closed forms, which is slow, so sums are written out."""
    if isinstance(formula, int):
        return formula
    if isinstance(formula, sympy.Sum):
        *inner, (counter, first, last) = formula.limits
        term = sympy.Sum(formula.function, *inner) if inner else formula.function
        steps = range(at(first, arguments), at(last, arguments) + 1)
        return sum(at(term, {**arguments, counter: sympy.Integer(k)}) for k in steps)
    if formula.has(sympy.Sum):
        return formula.func(*(at(part, arguments) for part in formula.args))
    return formula.xreplace(arguments)


def check(code, circuit, examples, points):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", peval.PevalWarning)
        limits = peval.Limits(unroll=16)
        resources = peval.specialize(circuit, *examples, gate_set=GATES, limits=limits).resources()
    for point in points:
        arguments = dict(zip(sympy.symbols("m n"), map(sympy.Integer, point), strict=False))
        expected = count(code, list(point))
        for gate in GATES:
            least, most = (side.gates.get(gate, 0) for side in (resources.lower, resources))
            assert at(least, arguments) <= expected[gate] <= at(most, arguments), (code, point)
    return resources


@pytest.mark.parametrize("seed", seeds(12, 40))
def test_run_time_lengths(seed):
    rng = random.Random(seed)
    code = random_code(rng, 2, rng.choice([1, 2, 2, 3]))
    check(code, lambda m, n: apply(code, [m, n]), (1, 1), [(0, 0), (3, 5), (6, -2), (-3, 4)])


@pytest.mark.parametrize("seed", seeds(8, 25))
def test_known_lengths_with_too_many_distinct_steps_to_list(seed):
    rng = random.Random(seed)
    code = ("for", (-20, 300, 1), random_code(rng, 2, rng.choice([1, 2, 2])))
    resources = check(code, lambda: apply(code, [7]), (), [(7,)])
    assert all(type(number) is int or number == sympy.oo for number in resources.gates.values())


@pytest.mark.parametrize("seed", seeds(15, 70))
def test_a_length_from_a_chain_of_arithmetic(seed):
    rng = random.Random(seed)
    length = ("variable", 1)
    for _ in range(rng.randrange(3, 8)):
        name = rng.choice(["+", "*", "*", "%", "%", "//", "-"])
        others = [2, 3, 4, 5, 6, 12, -3] + [("variable", 0)] * (name in "+-*")
        length = name, length, rng.choice(others)
    code = ("for", (-30, length, 1), "T")
    points = [(m, n) for m in (-2, 3) for n in (-7, 0, 1, 2, 11)]
    resources = check(code, lambda m, n: apply(code, [m, n]), (1, 1), points)
    text = sympy.sympify(resources.to_json()["t_count"])
    assert resources.exact
    assert all(text.subs({"m": m, "n": n}) == count(code, [m, n])["T"] for m, n in points)
