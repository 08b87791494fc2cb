"""`resources().error_bound` against the true distance between operators."""

import jax
import jax.numpy as jnp
import numpy as np
import pennylane as qml
import pytest

import peval
from peval.rules import clifford_t, declare_error, phase_gradient
from tests.support import CLIFFORD_T, TOFFOLI

both_modes = pytest.mark.parametrize("optimize", [False, True])


@qml.register_resources({qml.PhaseShift: 1, qml.GlobalPhase: 1}, exact=False)
def to_whole_radians(phi, wires):
    """For angles just above a whole number the errors all add up, so the bound is tight."""
    rounded = float(np.floor(phi))
    declare_error(abs(phi - rounded) / 2)
    if rounded:
        qml.PhaseShift(rounded, wires)
        qml.GlobalPhase(rounded / 2)


ROUNDING = {"gate_set": {"PhaseShift", "CNOT"}, "fixed_decomps": {qml.RZ: to_whole_radians}}


def distance(program, circuit, *args):
    with jax.experimental.enable_x64():
        tapes = program.tape(*args), qml.tape.make_qscript(circuit)(*args)
        ours, wanted = (qml.matrix(qml.prod(qml.I(0), *t.operations[::-1]), [0, 1]) for t in tapes)
    return np.linalg.norm(ours - wanted, 2)


def repeated():
    qml.RZ(1.002, 0)
    qml.RZ(1.002, 1)
    qml.RZ(2.004, 0)


def dropped():
    qml.RZ(0.002, 0)
    qml.MultiRZ(0.006, [0, 1])


def looped():
    @qml.for_loop(50)
    def each(i):
        qml.RZ(1.002, 0)
        qml.RZ(0.002, 1)

    each()


def from_a_table():
    @qml.for_loop(30)
    def each(i):
        qml.RZ(jnp.array([1.002, 0.004, 2.0])[i % 3], 0)

    each()


def inverted():
    def rotate():
        qml.RZ(-1.002, 0)
        qml.RZ(-0.004, 1)

    qml.adjoint(rotate)()


@both_modes
@pytest.mark.parametrize(
    ("circuit", "bound"),
    [(repeated, 0.004), (dropped, 0.004), (looped, 0.1), (from_a_table, 0.03), (inverted, 0.003)],
)
def test_bound_is_the_sum_over_every_use(circuit, bound, optimize):
    program = peval.specialize(circuit, optimize=optimize, **ROUNDING)
    assert program.resources().error_bound == pytest.approx(bound)
    assert distance(program, circuit) == pytest.approx(bound, rel=1e-3)


@both_modes
def test_bound_covers_each_branch(optimize):
    def circuit(x):
        qml.cond(x > 0, lambda: qml.RZ(1.002, 0), lambda: qml.RZ(0.008, 0))()

    program = peval.specialize(circuit, 1.0, optimize=optimize, **ROUNDING)
    worst = max(distance(program, circuit, x) for x in (1.0, -1.0))
    assert program.resources().error_bound == pytest.approx(worst, rel=1e-3)


@pytest.mark.parametrize(
    ("modify", "optimize"),
    [
        (lambda circuit: circuit, False),
        (lambda circuit: circuit, True),
        (qml.adjoint, False),
        (lambda circuit: qml.ctrl(circuit, 2), False),
        (qml.transforms.cancel_inverses, False),
    ],
    ids=["plain", "optimized", "adjoint", "controlled", "transformed"],
)
def test_bound_survives_a_later_decomposition(modify, optimize):
    inner = peval.decompose(repeated, optimize=optimize, **ROUNDING)
    program = peval.specialize(lambda: modify(inner)(), gate_set={"RZ", "CNOT"}, optimize=optimize)
    assert program.resources().error_bound == pytest.approx(0.004)
    assert program.verify()


@both_modes
@pytest.mark.parametrize("epsilon", [1e-2, 1e-10])
def test_bound_holds_for_synthesis(epsilon, optimize):
    def circuit():
        qml.CRY(0.7, [0, 1])
        qml.RZ(np.pi / 4, 0)
        qml.IsingXX(-1.9, [1, 0])

    rules = {qml.RZ: clifford_t(epsilon)}
    program = peval.specialize(circuit, gate_set=CLIFFORD_T, fixed_decomps=rules, optimize=optimize)
    assert 0 < distance(program, circuit) <= program.resources().error_bound <= 3 * epsilon


@both_modes
def test_rotation_that_rounds_to_nothing_still_counts(optimize):
    rules = {qml.RZ: phase_gradient([2, 3], [4, 5], [6])}
    program = peval.specialize(dropped, gate_set=TOFFOLI, fixed_decomps=rules, optimize=optimize)
    assert program.resources().error_bound == pytest.approx(distance(program, dropped), rel=1e-3)


def test_exact_program_has_no_error():
    program = peval.specialize(repeated, gate_set={"PhaseShift"}, optimize=True)
    assert program.resources().error_bound == 0
