"""`optimize=True` on every operator with a rule, with its angles moved to multiples of π/4."""

from dataclasses import replace

import numpy as np
import pennylane as qml
import pytest

import peval
from tests.catalogue import CASES
from tests.decomposition.test_catalogue import original, random_state, run
from tests.decomposition.test_optimize import QUARTER, WITH_RZ, cost, optimized, special_rzs

GATE_SET = WITH_RZ | {"Toffoli"}


@pytest.mark.sweep
@pytest.mark.parametrize("controlled", [False, True], ids=["plain", "controlled adjoint"])
@pytest.mark.parametrize("name", CASES)
def test_operator_is_right_and_no_dearer(name, controlled):
    case = CASES[name]
    angles = [np.rint(p * 7) * QUARTER if isinstance(p, float) else p for p in case.params]
    case = replace(case, params=angles)
    before = random_state(case)
    after = original(case, before)
    if controlled:
        before, after = (np.stack([after, state], -1) / np.sqrt(2) for state in (after, before))

    def circuit():
        op = case.make(*case.params)
        if controlled:
            qml.ctrl(qml.adjoint(op), case.wires)

    options = {"gate_set": GATE_SET, "num_work_wires": case.allocates}
    tape = optimized(circuit, **options)
    np.testing.assert_allclose(run(tape, before), after, atol=1e-7)
    assert special_rzs(tape) == []
    plain = peval.specialize(circuit, **options).tape()
    assert cost(tape, GATE_SET) <= cost(plain, GATE_SET)
