"""The Toffolis and ANDs that `optimize=True` takes, against the bounds that the manual states."""

import math
import random
import re
import warnings
from pathlib import Path

import pennylane as qml
import pytest

import peval
from benchmarks.arithmetic_operators import BOUNDS, CLIFFORDS, circuit_of, rsa
from tests import support, tiers
from tests.arithmetic import bits, cases

MANUAL = (Path(__file__).parents[2] / "docs" / "arithmetic.md").read_text()


def resources(circuit, gate_set=bits.GATES | CLIFFORDS, num_work_wires=None, **options):
    options |= {"gate_set": gate_set, "num_work_wires": num_work_wires}
    return peval.specialize(circuit, optimize=True, **options).resources()


def toffolis(circuit, **options):
    return resources(circuit, **options).toffoli_equivalents


@pytest.mark.parametrize(
    "n", [2, 3, 4, 5, 8, 13, 32, *tiers.one_in(4, [50, 6, 7, 16, 49, 64, 100, 256], tiers.LONG)]
)
@pytest.mark.parametrize("name", BOUNDS)
def test_the_table_holds(name, n):
    # Addresses past the last entry must do nothing, and each 0 in the last address takes an AND.
    zeros = f"{n - 1:b}".count("0") if name in ("QROM", "Select") else 0
    assert toffolis(circuit_of(name, n)) <= BOUNDS[name](n) + max(zeros - 3, 0)


def test_rsa_2048_is_counted_from_a_rolled_program():
    program = peval.specialize(rsa(), gate_set=bits.GATES, optimize=True, num_work_wires=None)
    found = program.resources()
    assert 1e9 < found.lower.toffoli_equivalents == found.toffoli_equivalents <= 5.5e9
    assert found.qubits <= 16_000
    assert found.lower.gates["CNOT"] < found.gates["CNOT"]
    for written_out in (program.tape, program.mlir):
        with pytest.raises(peval.PevalError, match=r"resources\(\)"):
            written_out()


@pytest.mark.parametrize("parity", ["full", "odd", "even"])
@pytest.mark.parametrize("name", [n for n in cases.OPERATORS if n not in ("QROM", "OutPoly")])
def test_modifiers_cost_little_more(name, parity):
    rng, n = random.Random(3), 12
    case = cases.OPERATORS[name](rng, n, cases.modulus(rng, n, parity))
    plain = max(toffolis(case.make), n)
    assert toffolis(lambda: qml.adjoint(case.make())) <= plain
    assert toffolis(lambda: qml.ctrl(case.make(), [-1, -2], [1, 0])) <= 2 * plain + 4 * n
    assert toffolis(lambda: qml.pow(case.make(), 3**80)) <= 2 * plain + 3 * n * n


@pytest.mark.parametrize(
    ("make", "most"),
    [
        (lambda: qml.Adder(0x9E3779B9, range(32)), 32),
        (lambda: qml.Adder(0x9E3779B9, range(32), 2**32 - 5, [32, 33]), 99),
        (lambda: qml.SemiAdder(range(32), range(32, 64), None), 64),
        (lambda: qml.OutAdder(range(32), range(32, 64), range(64, 96)), 128),
    ],
)
def test_a_controlled_adder_uses_ands(make, most):
    found = resources(lambda: qml.ctrl(make(), "control"))
    assert found.toffoli_count == 0
    assert found.gates["TemporaryAND"] <= most


@pytest.mark.parametrize("mod", [2**32, 2**32 - 5, 2**32 - 6])
def test_out_of_place_arithmetic_is_quadratic_at_most(mod):
    x, y, out, work = range(32), range(32, 64), range(64, 96), [96, 97]
    assert toffolis(lambda: qml.OutAdder(x, y, out, mod, work)) <= 9 * 32 + 3
    assert toffolis(lambda: qml.OutMultiplier(x, y, out, mod, work)) <= 3.25 * 32**2
    poly = toffolis(lambda: qml.OutPoly(lambda x, y: 3 * x * y + 7, [x, y], out, mod, work))
    assert poly <= 4 * 32**2


def test_a_short_table_on_a_wide_address_is_linear_in_the_address():
    assert toffolis(lambda: qml.QROM(["01", "10", "11"], range(2, 33), [0, 1], None)) <= 31


def test_a_constant_with_trailing_zeros_takes_a_shorter_adder():
    assert toffolis(lambda: qml.Adder(0b1011 << 20, range(32))) == 10
    assert toffolis(lambda: qml.IntegerComparator(3 << 30, range(33))) == 1


def test_exponent_bits_that_multiply_by_one_cost_nothing():
    def mod_exp(bits):
        return lambda: qml.ModExp(range(10, 10 + bits), range(4), 7, 15, range(4, 10))

    assert toffolis(mod_exp(100)) == toffolis(mod_exp(2))


@pytest.mark.parametrize(
    ("entries", "most"),
    [([5] * 64, 0), ([0] * 63 + [9], 5), ([3, 12] * 32, 0), ([1, 2, 3, 4] * 16, 1)],
)
def test_entries_that_repeat_or_are_zero_cost_less(entries, most):
    data = [f"{entry:020b}" for entry in entries]
    words = [qml.prod(*(qml.Y(w) if e >> w & 1 else qml.I(w) for w in range(4))) for e in entries]
    assert toffolis(lambda: qml.QROM(data, range(20, 26), range(20), None)) <= most
    assert toffolis(lambda: qml.Select(words, range(20, 26))) <= most


@pytest.mark.parametrize(
    "line", re.findall(r"^\| `(\w+)`( modulo N)? ((?:\| [\d,]+ ){4})\|$", MANUAL, re.MULTILINE)
)
def test_the_manual_quotes_the_counts_with_few_wires(line):
    circuit = circuit_of(line[0] + line[1], 32)
    settings = (None, 0), (16, 0), (1, 0), (0, 1)
    found = [toffolis(with_idle(circuit, idle), num_work_wires=free) for free, idle in settings]
    assert "".join(f"| {count:,} " for count in found) == line[2]


def with_idle(make, count):
    def circuit():
        make()
        for wire in range(count):
            qml.X(f"idle {wire}")

    return circuit


@pytest.mark.parametrize(
    ("free", "idle", "most"), [(30, 0, 31), (10, 0, 52), (1, 0, 61), (0, 1, 120), (0, 40, 120)]
)
def test_many_controls_with_few_wires(free, idle, most):
    found = resources(with_idle(lambda: qml.MultiControlledX(range(33)), idle), num_work_wires=free)
    assert found.toffoli_equivalents <= most
    assert found.qubits <= 33 + free + idle


@pytest.mark.parametrize(("free", "idle", "each"), [(1, 0, 4.5), (0, 1, 7.5)])
def test_a_look_up_with_one_spare_wire_is_linear(free, idle, each):
    rng = random.Random(0)
    data = [f"{rng.getrandbits(12):012b}" for _ in range(512)]
    circuit = with_idle(lambda: qml.QROM(data, range(9), range(9, 21), None), idle)
    assert toffolis(circuit, num_work_wires=free) <= each * 512


@pytest.mark.parametrize(
    ("name", "order"),
    [
        ("Adder", 1),
        ("Adder modulo N", 1),
        ("IntegerComparator", 1),
        ("OutAdder", 1),
        ("OutMultiplier", 2),
        ("Multiplier modulo N", 2),
        ("ModExp", 3),
    ],
)
def test_one_borrowed_wire_costs_only_a_logarithm(name, order):
    n = 48
    found = toffolis(with_idle(circuit_of(name, n), 1), num_work_wires=0)
    assert found <= 50 * math.log2(n) * n**order


def test_the_operators_work_wires_go_first():
    def circuit():
        qml.Adder(0x9E3779B9, range(32), None, range(32, 60))

    found = resources(circuit)
    assert (found.toffoli_equivalents, found.qubits) == (30, 62)


@pytest.mark.parametrize("free", [1, 5, None])
@pytest.mark.parametrize("gate", [qml.Toffoli, qml.CCZ, qml.CSWAP])
def test_a_toffoli_takes_four_t_with_a_wire_and_a_measurement(gate, free):
    found = resources(lambda: gate([0, 1, 2]), support.CLIFFORD_T | {"MidMeasure"}, free)
    assert (found.t_count, found.qubits) == (4, 4)
    assert resources(lambda: gate([0, 1, 2]), support.CLIFFORD_T, free).t_count == 7


def test_arithmetic_in_clifford_t_takes_four_t_for_each_toffoli():
    circuit = circuit_of("Multiplier modulo N", 8)
    found = resources(circuit, support.CLIFFORD_T | {"MidMeasure"})
    assert found.t_count == 4 * toffolis(circuit)


def test_weights_can_choose_pennylanes_rule_or_narrower_windows():
    weights = {"Toffoli": 10**6, "CNOT": 1, "X": 1, "H": 1, "PhaseShift": 1, "RZ": 1}
    assert toffolis(circuit_of("Adder", 8), gate_set=weights) == 0
    circuit = circuit_of("Multiplier modulo N", 60)
    dear, cheap = (
        resources(circuit, dict.fromkeys(bits.GATES, 100) | {"CNOT": w}) for w in (10_000, 0)
    )
    assert dear.gates["CNOT"] < cheap.gates["CNOT"]
    assert dear.toffoli_equivalents > cheap.toffoli_equivalents


def test_a_fixed_rule_is_used_in_place_of_the_construction():
    @qml.register_resources({qml.X: 1})
    def mine(x_wires, **_):
        qml.X(x_wires[0])

    def circuit():
        qml.Adder(8, range(4))
        qml.adjoint(qml.Adder(3, range(1, 5)))

    assert resources(circuit, fixed_decomps={qml.Adder: mine}).gates == {"PauliX": 2}


def test_toffoli_equivalents_is_a_total_of_four_kinds_of_gate():
    def circuit():
        for gate in (qml.Toffoli, qml.CCZ, qml.CSWAP, qml.TemporaryAND, qml.MultiControlledX):
            gate([0, 1, 2])
        qml.adjoint(qml.TemporaryAND([0, 1, 2]))
        qml.MultiControlledX(range(4))
        qml.CNOT([0, 1])

    gates = {*bits.GATES, "CCZ", "CSWAP", "MultiControlledX"}
    found = peval.specialize(circuit, gate_set=gates).resources()
    assert found.toffoli_equivalents == found.to_json()["toffoli_equivalents"] == 5
    assert str(found).split("Toffoli equivalents")[1].split()[0] == "5"


ROTATIONS = {"Toffoli", "CNOT", "X", "H", "RZ", "PhaseShift"}


@pytest.mark.parametrize(
    "make",
    [
        lambda: qml.ModExp(range(8), range(8, 12), 7, 15, range(12, 18)),
        lambda: qml.OutAdder(range(6), range(6, 12), range(12, 18)),
        lambda: qml.ctrl(qml.Multiplier(3, range(6), None, range(6, 12)), 12),
        lambda: qml.ControlledSequence(qml.Adder(3, range(3)), range(3, 11)),
        lambda: qml.pow(qml.Adder(3, range(3)), 1000),
    ],
)
def test_exponential_cost_warns_once_and_names_the_option(make):
    with pytest.warns(peval.PevalWarning, match="exponentially.*optimize=True") as caught:
        peval.specialize(make, gate_set=ROTATIONS)
    assert len(caught) == 1
    with warnings.catch_warnings(action="error"):
        peval.specialize(make, gate_set=ROTATIONS, optimize=True)


@pytest.mark.filterwarnings("error")
def test_small_or_kept_arithmetic_does_not_warn():
    peval.specialize(lambda: qml.Adder(3, range(12)), gate_set=ROTATIONS)
    peval.specialize(lambda: qml.Multiplier(3, range(3), 7, range(3, 8)), gate_set=ROTATIONS)
    peval.specialize(
        circuit_of("OutAdder", 9), gate_set={"QFT", "Adjoint(QFT)", "ControlledSequence"}
    )


def test_errors_name_the_way_to_toffolis():
    with pytest.raises(peval.PevalError, match="optimize=True"):
        peval.specialize(circuit_of("Adder", 8), gate_set=bits.GATES)
    with pytest.raises(peval.PevalError, match=r"(?s)no spare wire.*num_work_wires"):
        resources(circuit_of("Adder", 8), num_work_wires=0)
