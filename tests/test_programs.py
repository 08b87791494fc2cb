"""Each example program, through each route, against the undecomposed circuit."""

import os
import subprocess
import sys
from functools import cache

import pennylane as qml
import pytest

import peval
from peval.operators.options import parse_options
from peval.passes.lower_gates import INVERTIBLE
from tests.support import (
    ALWAYS_ALLOWED,
    FOLDER,
    PROGRAMS,
    assert_close,
    executed_gates,
    expected,
    gate_counts,
    load,
    qnode,
    simulate,
    tape_mode,
)

expected = cache(expected)
QUICK = {"adjoint_triangular_loop", "cond_measure", "for_loop_table", "mcx_allocated", "mod_exp"}
QUICK |= {"entangling_layers", "rz_phase_gradient", "trotter"}


def specialized(name, **options):
    p = load(name)
    return peval.specialize(qnode(p.circuit, p.WIRES), *p.ARGS, **p.OPTIONS, **options)


def under_qjit(name, **options):
    p = load(name)
    decomposed = peval.decompose(qnode(p.circuit, p.WIRES), **p.OPTIONS, **options)
    return qml.qjit(decomposed, capture=True)


def gate_set(name):
    return set(parse_options(load(name).OPTIONS).gate_set)


def in_each_layout():
    for name in PROGRAMS:
        for layout in ("flat", "shared", "table"):
            marks = () if name in QUICK and layout != "flat" else pytest.mark.sweep
            yield pytest.param(name, layout, marks=marks)


@pytest.mark.parametrize("name", PROGRAMS)
def test_stock_qjit_gives_the_result_with_the_counted_gates(name):
    args, function = load(name).ARGS, under_qjit(name)
    assert_close(function(*args), expected(name))

    resources = specialized(name).resources()
    assert set(resources.gates) <= gate_set(name) | {"GlobalPhase", "MidCircuitMeasure"}
    counted = {g: n for g, n in resources.gates.items() if g != "MidCircuitMeasure"}
    if any(g.removeprefix("Adjoint(").rstrip(")") not in INVERTIBLE for g in counted):
        return  # Those gates are lowered further for the device.
    executed = executed_gates(function, *args)  # The runtime does not count measurements.
    assert set(executed) <= set(counted)
    for gate, most in counted.items():
        assert resources.lower.gates.get(gate, 0) <= executed[gate] <= most


@pytest.mark.parametrize("name", PROGRAMS)
def test_own_mlir_gives_the_result(name):
    assert_close(specialized(name).run(*load(name).ARGS), expected(name))


@pytest.mark.parametrize(("name", "layout"), list(in_each_layout()))
def test_layout_runs_the_same_gates(name, layout):
    args, function = load(name).ARGS, under_qjit(name, layout=layout)
    assert_close(function(*args), expected(name))
    assert_close(specialized(name, layout=layout).run(*args), expected(name))
    if layout != "flat" and specialized(name).resources().exact:
        assert executed_gates(function, *args) == executed_gates(under_qjit(name), *args)


@pytest.mark.parametrize("name", PROGRAMS)
def test_with_static_arguments_it_matches_tape_mode_or_does_better(name):
    p = load(name)
    tape = specialized(name, static_argnums=range(len(p.ARGS))).tape()
    assert set(gate_counts(tape)) <= gate_set(name) | ALWAYS_ALLOWED
    assert_close(simulate(tape, p.WIRES), expected(name))
    if not name.startswith("faulty_rules"):
        stock = tape_mode(p.circuit, *p.ARGS, **p.OPTIONS)
        assert len(tape.operations) <= len(stock.operations)


@pytest.mark.parametrize("name", [pytest.param(n, marks=pytest.mark.sweep) for n in PROGRAMS])
def test_peval_qjit_does_the_work_of_the_stock_transform(name):
    p = load(name)
    function = peval.qjit(qml.transforms.decompose(qnode(p.circuit, p.WIRES), **p.OPTIONS))
    assert_close(function(*p.ARGS), expected(name))


DIGEST = """
import hashlib, peval
from tests.support import PROGRAMS, load, qnode
for name in PROGRAMS:
    p = load(name)
    for layout in "auto", "table":
        program = peval.specialize(qnode(p.circuit, p.WIRES), *p.ARGS, layout=layout, **p.OPTIONS)
        text = program.mlir() + str(program.jaxpr)
        print(name, hashlib.sha256(text.encode()).hexdigest())
"""


@pytest.mark.sweep
def test_output_does_not_depend_on_the_hash_seed():
    def digests(seed):
        environment = {**os.environ, "PYTHONHASHSEED": seed}
        command = [sys.executable, "-c", DIGEST]
        return subprocess.check_output(command, cwd=FOLDER.parents[1], env=environment, text=True)

    first = digests("1").splitlines()
    assert len(first) == 2 * len(PROGRAMS)
    assert first == digests("2").splitlines()
