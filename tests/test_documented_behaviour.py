"""Tables in the manual that no example on their page runs."""

import sys

import jax
import numpy as np
import pennylane as qml
import pytest

import peval
from benchmarks import counts
from tests.cli.commands import ROOT

# docs/api.md, "Rules that measure"

CLIFFORD_T = {"H", "X", "S", "Adjoint(S)", "T", "Adjoint(T)", "CNOT", "CZ"}
MEASURING = CLIFFORD_T | {"MidMeasure"}


def compute():
    qml.TemporaryAND([0, 1, 2])


def uncompute():
    qml.adjoint(qml.TemporaryAND([0, 1, 2]))


def toffoli():
    qml.Toffoli([0, 1, 2])


def adder():
    qml.SemiAdder([0, 1, 2], [3, 4, 5], [6, 7])


def cost(circuit, gate_set, **options):
    """T gates, Toffolis and measurements."""
    resources = peval.specialize(circuit, gate_set=gate_set, **options).resources()
    return resources.t_count, resources.toffoli_count, resources.gates.get("MidCircuitMeasure", 0)


@pytest.mark.parametrize(
    ("circuit", "work_wires", "unnamed", "named", "optimized"),
    [
        (compute, 0, (4, 0, 0), (4, 0, 0), (4, 0, 0)),
        (uncompute, 0, (4, 0, 0), (0, 0, 1), (0, 0, 1)),
        (toffoli, 0, (7, 0, 0), (7, 0, 0), (7, 0, 0)),
        (toffoli, 1, (7, 0, 0), (7, 0, 0), (4, 0, 1)),
        (adder, 0, (16, 0, 0), (8, 0, 2), (8, 0, 2)),
    ],
)
def test_a_rule_measures_if_the_gate_set_says_so(circuit, work_wires, unnamed, named, optimized):
    found = [
        cost(circuit, gate_set, optimize=optimize, num_work_wires=work_wires)
        for gate_set in (CLIFFORD_T, MEASURING)
        for optimize in (False, True)
    ]
    # An adder's last carry is then a Toffoli of 7 T, and not an AND and its adjoint.
    unnamed_optimized = (15, 0, 0) if circuit is adder else unnamed
    assert found == [unnamed, unnamed_optimized, named, optimized]


@pytest.mark.parametrize("optimize", [False, True])
def test_an_unnamed_measurement_is_a_last_resort_or_a_fixed_rule(optimize):
    assert cost(uncompute, {"H", "X", "CZ"}, optimize=optimize) == (0, 0, 1)

    @qml.register_resources({qml.H: 1, qml.ops.MidMeasure: 1, qml.CZ: 1})
    def measure_it(wires, **_):
        qml.H(wires[2])
        qml.cond(qml.measure(wires[2], reset=True), qml.CZ)(wires[:2])

    name = "Adjoint(TemporaryAND)"
    fixed = cost(uncompute, CLIFFORD_T, fixed_decomps={name: measure_it}, optimize=optimize)
    offered = cost(uncompute, CLIFFORD_T, alt_decomps={name: [measure_it]}, optimize=optimize)
    assert (fixed, offered) == ((0, 0, 1), (4, 0, 0))


def test_a_named_measurement_competes_on_cost():
    weights = dict.fromkeys(MEASURING, 1)
    for circuit in (compute, uncompute):
        assert cost(circuit, MEASURING | {"Toffoli"}) == (0, 1, 0)
    assert cost(uncompute, weights | {"Toffoli": 10}) == (0, 0, 1)
    assert cost(toffoli, weights | {"T": 10, "Adjoint(T)": 10}, num_work_wires=1) == (4, 0, 1)
    assert cost(uncompute, MEASURING - {"X"}) == (4, 0, 0)


# docs/limits.md, "How often your Python runs"


def runs(name, circuit, *args, **options):
    """How often this file's function of that name is called. A counter would be a side effect."""
    calls = []

    def note(frame, event, _):
        if event == "call" and (frame.f_code.co_filename, frame.f_code.co_name) == (__file__, name):
            calls.append(name)

    previous = sys.getprofile()
    sys.setprofile(note)
    try:
        peval.specialize(circuit, *args, cache=False, **options)
    finally:
        sys.setprofile(previous)
    return len(calls)


def plain(steps):
    def body(i):
        qml.RZ(0.1 * i, 0)

    qml.for_loop(steps)(body)()


def widens(steps):
    def body(i, total):
        return total + 0.5

    qml.RZ(qml.for_loop(steps)(body)(0), 0)


def indexes_a_list(steps):
    angles = [0.1] * 10

    def body(i):
        qml.RZ(angles[i], 0)

    qml.for_loop(steps)(body)()


def prints(steps):
    def body(i):
        print(i)

    qml.for_loop(steps)(body)()


def appends(steps):
    log = []

    def body(i):
        log.append("step")

    qml.for_loop(steps)(body)()
    assert len(log) == (steps if isinstance(steps, int) else 1)


def sets_a_flag(steps):
    flag = [False]

    def body(i):
        flag[0] = True

    qml.for_loop(steps)(body)()


def pops(steps):
    angles = list(np.linspace(0, 1, 10))

    def body(i):
        qml.RZ(angles.pop(), 0)

    qml.for_loop(steps)(body)()


def iterates(steps):
    angles = iter(np.linspace(0, 1, 10))

    def body(i):
        qml.RZ(next(angles), 0)

    qml.for_loop(steps)(body)()


def appends_in_a_while_loop(steps):
    log = []

    def body(i):
        log.append("step")
        return i + 1

    qml.while_loop(lambda i: i < steps)(body)(0)


def is_a_product(steps):
    qml.prod(plain)(steps)


@pytest.mark.parametrize(
    ("circuit", "steps", "wanted"),
    [
        (plain, 0, 0),
        (plain, 10, 1),
        (widens, 10, 2),
        (indexes_a_list, 10, 11),
        (prints, 10, 1),
        (appends, 10, 10),
        (sets_a_flag, 10, 2),
        (pops, 10, 12),
        (iterates, 10, 10),
        (appends_in_a_while_loop, 10, 11),
        (is_a_product, 10, 10),
    ],
)
def test_runs_of_a_body_in_a_known_loop(circuit, steps, wanted):
    assert runs("body", circuit, steps, static_argnums=0) == wanted


@pytest.mark.parametrize(
    ("circuit", "wanted"),
    [(plain, 1), (widens, 2), (sets_a_flag, 2), (appends, 5), (appends_in_a_while_loop, 6)],
)
def test_runs_of_a_body_in_a_run_time_loop(circuit, wanted):
    assert runs("body", circuit, 10) == wanted


def test_unrolling_for_a_rule_does_not_run_the_body_again():
    rules = {qml.RZ: peval.rules.clifford_t(0.1)}
    assert runs("body", lambda: plain(10), gate_set={"H", "S", "T"}, fixed_decomps=rules) == 1


def test_a_loop_in_a_rule_runs_each_step():
    rule = qml.register_resources({qml.RZ: 10})(lambda angle, wires: plain(10))
    options = {"gate_set": {"RZ"}, "fixed_decomps": {qml.RX: rule}}
    assert runs("body", lambda: qml.RX(0.1, 1), **options) == 10


def test_gates_under_jit_run_the_function_twice():
    def circuit():
        jax.jit(toffoli)()

    assert runs("circuit", circuit) == 2


# docs/benchmarks.md, "What `optimize=True` saves"


def test_a_rotation_by_an_odd_multiple_of_a_quarter_pi_counts_as_a_t_gate():
    special = [qml.RZ(k * np.pi / 4, 0) for k in (-3, -2, 0, 1, 4, 15)]
    others = [qml.RY(np.pi / 8, 0), qml.T(0), qml.adjoint(qml.T(0)), qml.Toffoli([0, 1, 2])]
    found = counts.count(qml.tape.QuantumScript(special + others))
    assert found == counts.Counts(synthesised=1, written_t=2, rotated_t=3, toffoli=1, rotations=7)


@pytest.mark.sweep
def test_the_manual_quotes_the_totals_that_the_benchmark_prints():
    totals = counts.total(map(counts.measure, counts.totalled()))
    assert counts.table(totals) in (ROOT / "docs" / "benchmarks.md").read_text("utf-8")


# docs/api.md, "peval.qjit"


def test_qjit_says_where_an_option_of_decompose_goes():
    with pytest.raises(peval.PevalError, match=r"(?s)bad-option.*decompose\(epsilon=\.\.\.\)"):
        peval.qjit(compute, epsilon=1e-3)
