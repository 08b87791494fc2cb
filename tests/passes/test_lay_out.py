"""Every layout runs the same gates in the same order, and `auto` picks a safe one."""

import jax.numpy as jnp
import numpy as np
import pennylane as qml
import pytest

import peval
from benchmarks import baseline, workloads
from peval.backends.tape import to_tape
from peval.core.limits import Limits
from peval.pipeline.compilation import flat_arguments
from peval.session import session
from tests.support import (
    PROGRAMS,
    ROTATIONS,
    check_everywhere,
    compiled,
    load,
    qnode,
    repeat,
    spread,
)

SMALL = {"phase_gradient": 6, "angle_table": 12, "qrom": 16, "adders": 3, "trotter": 2, "qft": 9}
SMALL["variational"] = 3


def specialized(workload, **options):
    circuit = qnode(workload.circuit, workload.wires, "null.qubit")
    return peval.specialize(circuit, *workload.args, **workload.options, **options)


def gates_in_order(program, args):
    module, _ = program._laid_out(for_device=False)
    with session():
        tape = to_tape(module.main, flat_arguments(module, args), Limits())
    ops = [op.base if isinstance(op, qml.ops.Conditional) else op for op in tape.operations]
    gates = [op for op in ops if op.name not in ("Allocate", "Deallocate")]
    return [(op.name, op.wires, np.round(op.data, 12).tolist()) for op in gates]


def subjects():
    for name, size in SMALL.items():
        yield pytest.param(getattr(workloads, name)(size), id=name)
    for name in PROGRAMS:
        p = load(name)
        workload = workloads.Workload(p.WIRES, p.circuit, p.ARGS, p.OPTIONS)
        yield pytest.param(workload, id=name, marks=pytest.mark.sweep)


@pytest.mark.parametrize("workload", list(subjects()))
def test_same_gates_in_the_same_order(workload):
    flat, shared, table = (
        gates_in_order(specialized(workload, layout=layout), workload.args)
        for layout in ("flat", "shared", "table")
    )
    assert flat and flat == shared == table


def test_long_mixed_circuit_in_every_layout():
    def circuit(x, n):
        spread(4)
        for k in range(30):
            qml.Toffoli([k % 4, (k + 1) % 4, (k + 2) % 4])
            qml.CRot(x[k % 3], 0.1 * k, jnp.sin(x[0] * k), [k % 4, (k + 3) % 4])
            qml.CH([n, (n + 1 + k % 3) % 4])
            if k % 11 == 0:
                repeat(n)(lambda i, k=k: qml.IsingXY(x[i] + k, [i, 3]))()
                qml.cond(x[1] > k, qml.QFT)([0, 1, 2])
        return qml.state()

    check_everywhere(circuit, 4, np.array([0.3, 2.0, -1.0]), 2, layouts=("shared", "table"))


@pytest.mark.parametrize(
    ("name", "size"), [("phase_gradient", 40), ("qft", 20), ("adders", 10), ("qrom", 64)]
)
def test_code_of_a_table_does_not_grow_with_the_circuit(name, size):
    small, large = (
        len(specialized(getattr(workloads, name)(n)).mlir().splitlines()) for n in (size, 4 * size)
    )
    assert large <= 1.1 * small


def swaps(count):
    def circuit(x):
        for k in range(count):
            qml.SWAP([k % 2, 2])
        qml.CRX(x, [0, 1])
        return qml.expval(qml.Z(0))

    return circuit


def test_shared_makes_functions_of_repeated_bodies_only():
    text = peval.specialize(swaps(2), 0.1, gate_set=ROTATIONS, layout="shared").mlir()
    assert text.count("target_gate") == 1 and "@SWAP_0(" in text


@pytest.mark.parametrize(("count", "layout"), [(3, "flat"), (400, "table")])
def test_explanation_names_the_layout(count, layout):
    program = peval.specialize(swaps(count), 0.1, gate_set=ROTATIONS)
    assert f"has the {layout} layout" in str(program.explain())


def test_stock_qjit_is_flat_below_its_size_and_has_no_function_that_could_be_differentiated():
    def circuit(x):
        for k in range(100):
            qml.CRot(x, 0.2, 0.3, [k % 2, 2])
            qml.SWAP([0, 1])
        return qml.expval(qml.Z(0))

    small, large = (compiled(c, 3, gate_set=ROTATIONS) for c in (swaps(300), circuit))
    small(0.1), large(0.1)
    assert "scf.for" not in small.mlir
    assert "scf.for" in large.mlir and "func.call" not in large.mlir


def test_flat_layout_of_a_huge_circuit_is_refused_without_expanding_it():
    with pytest.raises(peval.PevalError, match=r"1,6\d\d,\d+ instructions in the flat layout"):
        specialized(workloads.adders(2000), layout="flat").mlir()


def test_baseline_reports_only_what_got_worse():
    old = {"a": {"t": 5, "retraces": 2}, "gone": {}}
    worse = list(baseline.regressions(old, {"a": {"t": 6, "retraces": 1}}))
    assert worse == ["gone is not in both.", "a: t went from 5 to 6."]


def test_baseline_size_does_not_depend_on_how_an_angle_was_rounded():
    angles = "2.485445289627663", "2.4854452896276626", "-1.0e-17", "0.0"
    lines = [f"%c22 = arith.constant {angle} : f64" for angle in angles]
    size = len("%c22 = arith.constant  : f64") + 8
    assert {baseline.mlir_bytes(line) for line in lines} == {size}
