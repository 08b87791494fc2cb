"""A fixed rule that needs more work wires than it may have is never left out silently."""

import warnings

import numpy as np
import pennylane as qml
import pytest

import peval
from tests.support import assert_close

GATES = {"RZ", "CNOT", "GlobalPhase"}
SHORTFALL = "Its rule in fixed_decomps, on_a_copy, needs 2 work wires and has"


@qml.register_resources({qml.CNOT: 2, qml.RZ: 1, qml.GlobalPhase: 1}, work_wires={"zeroed": 2})
def on_a_copy(angle, wires, **_):
    with qml.allocate(2, "zero", restored=True) as copies:
        qml.CNOT([wires[0], copies[1]])
        qml.RZ(angle, copies[1])
        qml.CNOT([wires[0], copies[1]])
    qml.GlobalPhase(-angle / 2)


OPTIONS = {"gate_set": GATES, "fixed_decomps": {qml.PhaseShift: on_a_copy}}


def specialised(**options):
    return peval.specialize(qml.PhaseShift(0.3, 0), **{**OPTIONS, **options})


@pytest.mark.parametrize("minimize", [False, True])
@pytest.mark.parametrize("free", [0, 1])
def test_the_operators_own_decomposition_comes_with_a_warning(free, minimize):
    with pytest.warns(peval.PevalWarning, match=SHORTFALL):
        program = specialised(num_work_wires=free, minimize_work_wires=minimize)
    assert_close(qml.matrix(program.tape(), wire_order=[0]), np.diag([1, np.exp(0.3j)]))


@pytest.mark.parametrize("minimize", [False, True])
@pytest.mark.parametrize("free", [2, 5, None])
def test_with_enough_wires_the_rule_is_used(free, minimize):
    with warnings.catch_warnings(action="error", category=peval.PevalWarning):
        program = specialised(num_work_wires=free, minimize_work_wires=minimize)
    assert program.resources().gates["CNOT"] == 2


def test_a_stored_body_warns_again(tmp_path):
    for _ in range(2):
        with pytest.warns(peval.PevalWarning, match=SHORTFALL):
            specialised(cache=tmp_path)


@pytest.mark.parametrize("angle", [0.3, qml.numpy.array(0.3, requires_grad=True)])
def test_a_tape_warns(angle):
    with pytest.warns(peval.PevalWarning, match=SHORTFALL):
        peval.decompose(qml.tape.QuantumScript([qml.PhaseShift(angle, 0)]), **OPTIONS)


def test_with_no_other_route_the_error_names_the_work_wires():
    with pytest.raises(peval.PevalError, match=SHORTFALL) as caught:
        specialised(gate_set={"CNOT"})
    assert (caught.value.code, caught.value.fix) == ("no-route", "Raise num_work_wires.")
