"""Rules of flips at sizes that no state vector holds, on sampled inputs."""

import random

import numpy as np
import pennylane as qml
import pytest

import peval
from tests.audit.checks import NO_RULE
from tests.support import tape_mode

FLIPS = {"PauliX", "CNOT", "Toffoli", "SWAP", "CSWAP"}
sweep = pytest.mark.sweep


def flips(make, name=None, rule=None, gate_set=FLIPS):
    """With `rule`, the operator of this name goes through it first."""

    def circuit():
        settings = {"gate_set": gate_set, "num_work_wires": None, "max_expansion": 1}
        first = peval.decompose(fixed_decomps={name: rule}, **settings) if rule else lambda f: f
        first(lambda: make() and None)()

    return peval.specialize(circuit, gate_set=gate_set).tape().operations


def follow(ops, registers, values):
    """Each register's values after the gates. A wire is a vector with one bit for each sample."""
    bits, rng = {}, np.random.default_rng(0)
    for wires, samples in zip(registers, values, strict=True):
        for place, wire in enumerate(reversed(wires)):
            bits[wire] = np.array([sample >> place & 1 for sample in samples], bool)
    count, allocated = len(values[0]), {}
    for op in ops:
        if op.name == "Allocate":
            allocated |= {w: rng.random(count) < (op.state == "any") / 2 for w in op.wires}
            bits |= {wire: allocated[wire] for wire in op.wires}
        elif op.name == "Deallocate":
            assert all((bits[wire] == allocated[wire]).all() for wire in op.wires)
        elif op.name.endswith("SWAP"):
            *control, a, b = op.wires
            change = (bits[a] ^ bits[b]) & (bits[control[0]] if control else True)
            bits[a], bits[b] = bits[a] ^ change, bits[b] ^ change
        else:
            *controls, target = op.wires
            wanted = zip(controls, getattr(op, "control_values", ()), strict=True)
            bits[target] = bits[target] ^ np.all([bits[w] == v for w, v in wanted], axis=0)
    return [
        [
            sum(int(bits[wire][i]) << place for place, wire in enumerate(wires[::-1]))
            for i in range(count)
        ]
        for wires in registers
    ]


def lay_out(*widths):
    starts = np.cumsum([0, *widths]).tolist()
    return [list(range(start, start + width)) for start, width in zip(starts, widths, strict=False)]


def noise(width, count):
    rng = random.Random(width)
    return [rng.getrandbits(width) for _ in range(count)]


def flips_only_on_all_ones(ops, registers, kind):
    width, _, spare = map(len, registers)
    controls = [2**width - 1, *(2**width - 1 - 2**place for place in range(width))] * 8
    zeros = [0] * len(controls)
    work = noise(spare, len(controls)) if kind == "borrowed" else zeros
    target = [int(value == 2**width - 1) for value in controls]
    return follow(ops, registers, [controls, zeros, work]) == [controls, target, work]


@pytest.mark.parametrize("width", [20, *(pytest.param(n, marks=sweep) for n in (19, 37))])
@pytest.mark.parametrize("kind", ["borrowed", "zeroed"])
@pytest.mark.parametrize("spare", [0, 1, 2, 70])
def test_each_rule_for_many_controls(width, kind, spare):
    registers = controls, target, work = lay_out(width, 1, spare)

    def make():
        return qml.MultiControlledX(controls + target, work_wires=work, work_wire_type=kind)

    with qml.QueuingManager.stop_recording():
        sizes = make().resource_params
    rules = [r for r in qml.list_decomps(qml.MultiControlledX) if r.is_applicable(**sizes)]
    for rule in [*rules, *[NO_RULE] * (spare > 0)]:
        if rule.name != "no_workers":  # It has rotations, and is audited as a matrix.
            ops = flips(make, "MultiControlledX", rule)
            assert flips_only_on_all_ones(ops, registers, kind), rule.name


def test_tape_mode_is_still_wrong_for_twenty_controls_on_two_borrowed_wires():
    registers = controls, target, work = lay_out(20, 1, 2)
    tape = tape_mode(
        lambda: qml.MultiControlledX(controls + target, work_wires=work), gate_set=FLIPS
    )
    assert not flips_only_on_all_ones(tape.operations, registers, "borrowed")


@pytest.mark.parametrize("widths", [(70, 70), (3, 67), (67, 3)])
@pytest.mark.parametrize("form", ["plain", "adjoint", "controlled"])
def test_adder_of_registers(widths, form):
    first, second = widths
    registers = c, x, y, work = lay_out(2, first, second, second + 1)
    modify = {"adjoint": qml.adjoint, "controlled": lambda op: qml.ctrl(op, c, [1, 0])}
    ops = flips(lambda: modify.get(form, lambda op: op)(qml.SemiAdder(x, y, work)))
    cs, xs, ys = [2, 2, *noise(2, 30)], [1, 2**first - 1, *noise(first, 30)], [2**second - 1] * 2
    ys += noise(second + 1, 30)
    ys = [value % 2**second for value in ys]
    signs = [{"adjoint": -1, "controlled": value == 2}.get(form, 1) for value in cs]
    sums = [(b + sign * a) % 2**second for sign, a, b in zip(signs, xs, ys, strict=True)]
    assert follow(ops, registers, [cs, xs, ys, [0] * 32]) == [cs, xs, sums, [0] * 32]


@pytest.mark.parametrize("geq", [True, False])
def test_comparator_that_borrows_its_low_wires(geq):
    value = 0b1011_0110_1110_0101_1101_0011
    registers = x, target, work = lay_out(24, 1, 1)
    ops = flips(lambda: qml.IntegerComparator(value, x + target, geq, work))
    xs = [value, *(value ^ 1 << place for place in range(24))] * 4
    zeros, spare = [0] * len(xs), noise(1, len(xs))
    results = [int((sample >= value) == geq) for sample in xs]
    assert follow(ops, registers, [xs, zeros, spare]) == [xs, results, spare]


COUNTS = [
    n if n in (7, 17) else pytest.param(n, marks=sweep) for n in (*range(1, 14), 16, 17, 24, 31, 33)
]


@pytest.mark.parametrize("count", COUNTS)
@pytest.mark.parametrize("is_partial", [True, False])
def test_each_rule_for_select(count, is_partial):
    width = (count - 1).bit_length() + count % 2
    registers = address, targets, work = lay_out(width, count, width + 1)
    addresses = list(range(count if is_partial else 2**width))
    zeros, hits = [0] * len(addresses), [2 ** (count - 1) >> value for value in addresses]
    for rule in qml.list_decomps(qml.Select):
        make = lambda: qml.Select([qml.X(w) for w in targets], address, work, is_partial)  # noqa: E731
        found = follow(flips(make, "Select", rule), registers, [addresses, zeros, zeros])
        assert found == [addresses, hits, zeros], rule.name


@pytest.mark.parametrize("count", COUNTS)
def test_table_with_any_number_of_rows_and_work_wires(count):
    width, values = max(count - 1, 1).bit_length(), noise(2, count)
    rows = [[value >> 1, value & 1] for value in values]
    addresses, zeros = list(range(2**width)), [0] * 2**width
    for spare in (width - 1, 7, 15):
        registers = address, target, work = lay_out(width, 2, spare)
        ops = flips(lambda a=address, t=target, w=work: qml.QROM(rows, a, t, w, clean=False))
        assert follow(ops, registers, [addresses, zeros, zeros])[:2] == [
            addresses,
            (values + zeros)[: 2**width],
        ]
