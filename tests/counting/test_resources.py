"""Counts on the shared structure equal those of the expanded tape."""

import json

import jax.numpy as jnp
import numpy as np
import pennylane as qml
import pytest
import sympy

import peval
from tests.support import (
    CLIFFORD_T,
    ROTATIONS,
    compiled,
    executed_gates,
    gate_counts,
    qnode,
    repeat,
    spy_rule,
)

OPTIONS = {"gate_set": ROTATIONS | CLIFFORD_T, "fixed_decomps": {qml.PhaseShift: spy_rule([])}}


def triangle(n):
    repeat(n)(lambda i: repeat(i)(lambda j: qml.Toffoli([0, 1, 2]))())()


def pyramid(n):
    repeat(n)(lambda i: triangle(i + 1))()


def upper_triangle(n):
    repeat(n)(lambda i: repeat(i + 1, n)(lambda j: qml.CRZ(0.3, [0, 1]))())()


def strided(n):
    repeat(1, n, 3)(lambda i: qml.T(0))()
    repeat(n, 0, -2)(lambda i: qml.S(0))()
    repeat(n // 2)(lambda i: qml.X(0))()


def reversed_triangle(n):
    qml.adjoint(triangle)(n)


def table(n):
    repeat(n)(lambda i: qml.PhaseShift(jnp.array([0.0, 0.3, 0.0, 0.3, 0.4])[i % 5], 0))()


def every_third(n):
    repeat(n)(lambda i: qml.cond(i % 3 == 0, qml.T, qml.S)(0))()


def counting_while(n):
    def step(i):
        qml.T(0)
        return i + 2

    qml.while_loop(lambda i: i < n)(step)(0)


LOOPS = [triangle, pyramid, upper_triangle, strided, reversed_triangle, table, every_third]
LOOPS += [counting_while]


def without_zeros(counts):
    return {name: count for name, count in counts.items() if count != 0}


@pytest.mark.parametrize("loops", LOOPS)
def test_loops_with_known_and_run_time_bounds(loops):
    program = peval.specialize(loops, 3, **OPTIONS)
    symbolic = program.resources()
    assert symbolic.exact
    assert all(count.free_symbols == {sympy.Symbol("n")} for count in symbolic.gates.values())
    for n in (-2, 0, 1, 7, 11):
        expanded = dict(gate_counts(program.tape(n)))
        assert without_zeros({g: c.subs("n", n) for g, c in symbolic.gates.items()}) == expanded
        known = peval.specialize(loops, n, static_argnums=0, **OPTIONS).resources()
        assert known.exact and known.gates == expanded
        assert sum(known.detailed.values()) == sum(expanded.values())


def test_expression_matches_what_the_runtime_executes():
    def circuit(n):
        triangle(n)
        table(n)
        return qml.state()

    gates = peval.specialize(circuit, 1, **OPTIONS).resources().gates
    executed = executed_gates(compiled(circuit, 3, **OPTIONS), 9)
    assert executed == {name: count.subs("n", 9) for name, count in gates.items()}


@pytest.mark.parametrize(
    ("loops", "n", "gate", "count"),
    [
        (triangle, 10**6, "Hadamard", 10**6 * (10**6 - 1)),
        (pyramid, 10**4, "Hadamard", (10**4 + 1) * 10**4 * (10**4 - 1) // 3),
        (table, 10**12, "RZ", 6 * 10**11),
        (every_third, 10**12, "T", 333_333_333_334),
    ],
)
def test_huge_loops_are_counted_exactly(loops, n, gate, count):
    resources = peval.specialize(loops, n, static_argnums=0, **OPTIONS).resources()
    assert resources.exact and resources.gates[gate] == count
    assert type(resources.gates[gate]) is int


def test_branch_on_a_measurement_gives_bounds():
    def circuit():
        qml.T(0)
        repeat(3)(lambda i: qml.cond(qml.measure(0), qml.T, qml.S)(1))()

    resources = peval.specialize(circuit, **OPTIONS).resources()
    assert not resources.exact
    assert resources.gates == {"MidCircuitMeasure": 3, "S": 3, "T": 4}
    assert resources.lower.gates == {"MidCircuitMeasure": 3, "T": 1}
    assert (resources.lower.t_count, resources.t_count) == (1, 4)
    assert "At least" in str(resources)


def test_ids_of_a_template_an_adjoint_and_a_measurement():
    def circuit():
        qml.SemiAdder([0, 1], [2, 3], [4])
        qml.adjoint(qml.T(0))
        qml.measure(0)

    resources = peval.specialize(circuit, gate_set={"SemiAdder", "Adjoint(T)"}).resources()
    assert resources.detailed == {
        "SemiAdder{}{work_wires:1,x_wires:2,y_wires:2}{}": 1,
        "Adjoint(T){}{wires:1}{}": 1,
        "MidCircuitMeasure": 1,
    }
    assert resources.gates == {"SemiAdder": 1, "Adjoint(T)": 1, "MidCircuitMeasure": 1}


@pytest.mark.parametrize(
    ("make", "named", "positional", "coarse"),
    [
        (lambda: qml.H(0), "Hadamard{}{wires:1}{}", "Hadamard[][1]{}", "Hadamard(1,0)"),
        (
            lambda: qml.adjoint(qml.Rot(1, 2.0, 3.0, 0)),
            "Adjoint(Rot){0:[f64],1:[f64],2:[f64]}{wires:1}{}",
            "Rot[f64,f64,f64][1]{}[adj]",
            "Adjoint(Rot)(1,3)",
        ),
        (
            lambda: qml.PauliRot(0.1, "ZZ", [0, 1]),
            'PauliRot{theta:[f64]}{wires:2}{pauli_word = "ZZ"}',
            'PauliRot[f64][2]{pauli_word = "ZZ"}',
            "PauliRot(2,1)",
        ),
        (
            lambda: qml.ctrl(qml.adjoint(qml.S(0)), [1, 2]),
            "2C(Adjoint(S)){}{wires:1}{}",
            "S[][1]{}[adj][ctrl:2]",
            "2C(Adjoint(S))(3,0)",
        ),
    ],
)
def test_spellings(make, named, positional, coarse):
    program = peval.specialize(make, max_expansion=0)
    for style, text in {"named": named, "positional": positional, "coarse": coarse}.items():
        assert program.resources(id_style=style).detailed == {text: 1}


def test_static_data_tells_operators_apart_and_coarse_ids_merge():
    def circuit():
        repeat(3)(lambda i: qml.PauliRot(0.1, "XX", [0, 1]))()
        qml.PauliRot(0.2, "ZZ", [0, 1])
        qml.PauliRot(0.3, "XX", [1, 2])

    program = peval.specialize(circuit, gate_set={"PauliRot"})
    assert sorted(program.resources().detailed.values()) == [1, 4]
    assert program.resources("coarse").detailed == {"PauliRot(2,1)": 5}


def test_adjoint_inside_an_adjoint_is_the_plain_gate():
    circuit = qml.adjoint(repeat(5)(lambda i: qml.adjoint(qml.T(0))))
    resources = peval.specialize(circuit, gate_set=CLIFFORD_T).resources()
    assert (resources.gates, resources.detailed) == ({"T": 5}, {"T{}{wires:1}{}": 5})


def test_operator_with_data_that_cannot_be_printed_is_counted():
    class Boxed(qml.operation.Operation):
        def __init__(self, thing, wires):
            super().__init__(wires=wires)
            self.hyperparameters["thing"] = thing

    def circuit():
        for thing in ({1: 2}, {1: 3}, {1: 2}):
            Boxed(thing, 0)

    resources = peval.specialize(circuit, gate_set={Boxed}).resources()
    assert resources.gates == {"Boxed": 3}
    assert sorted(resources.detailed.values()) == [1, 2]


def test_totals_qubits_and_sources():
    def circuit():
        with qml.allocate(2) as outer:
            qml.Toffoli([0, outer[0], outer[1]])
        with qml.allocate(1):
            qml.CRZ(0.3, [0, 1])
        qml.adjoint(qml.T(0))
        return qml.probs(wires=[0])

    gate_set = CLIFFORD_T | {"Toffoli", "RZ"}
    r = peval.specialize(qnode(circuit, 2), gate_set=gate_set).resources()
    assert (r.t_count, r.toffoli_count, r.rotation_count, r.qubits, r.error_bound) == (
        1,
        1,
        2,
        4,
        0,
    )
    assert r.sources["CRZ"] == {"CNOT": 2, "RZ": 2}


def test_json_and_html():
    odd = type("<b>&", (qml.operation.Operation,), {})
    program = peval.specialize(lambda n: repeat(n)(lambda i: odd(0))(), 1, gate_set={odd})
    data = json.loads(json.dumps(program.resources().to_json()))
    assert sympy.sympify(data["gates"]["<b>&"]).subs("n", 4) == 4
    assert data["exact"] is True and data["lower"] is None
    assert "<td>&lt;b&gt;&amp;</td>" in program.resources()._repr_html_()


def test_bound_from_an_array_element():
    program = peval.specialize(
        lambda k: repeat(k[1])(lambda i: qml.T(0))(), np.ones(2, int), **OPTIONS
    )
    assert program.resources().t_count.subs(sympy.Symbol("k[1]"), 6) == 6


def test_text_of_a_nested_sum_has_the_same_value():
    def circuit(n, m):
        repeat(n)(lambda i: repeat(i)(lambda j: repeat(i - j - m)(lambda k: qml.T(0))())())()

    program = peval.specialize(circuit, 3, 2, **OPTIONS)
    count = sympy.sympify(program.resources().to_json()["t_count"])
    assert count.subs({"n": 6, "m": 1}).doit() == len(program.tape(6, 1).operations)
