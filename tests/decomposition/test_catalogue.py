"""Every operator with a rule: plain, adjoint and controlled, with known and run-time parameters."""

import numpy as np
import pennylane as qml
import pytest
from pennylane.devices.qubit import apply_operation

import peval
from tests.catalogue import CASES
from tests.support import ALWAYS_ALLOWED, ROTATIONS, gate_counts, undecomposed

GATE_SET = ROTATIONS | {"Toffoli", "PauliX", "Hadamard"}
QUTRIT = {"ControlledQutritUnitary", "QutritUnitary", "TRX", "TRY", "TRZ", "TSWAP"}
NO_ROUTE = {"FFFT"}  # Its TwoWireFFT has no rule.
QUICK = {"Adder", "CRot", "QROM", "Select/3 of 16", "StronglyEntanglingLayers/long", "UCCSD"}


def random_state(case):
    rng = np.random.default_rng(0)
    state = rng.normal(size=(2,) * case.wires) + 1j * rng.normal(size=(2,) * case.wires)
    for wire in case.zero:
        np.moveaxis(state, wire, 0)[1] = 0
    return state / np.linalg.norm(state) * abs(state.flat[0]) / state.flat[0]


def original(case, state):
    if case.result:
        return case.result(*case.params).reshape(state.shape)

    def circuit():
        if len(case.zero) < case.wires:
            qml.StatePrep(state.ravel(), range(case.wires))
        case.make(*case.params)
        return qml.state()

    return np.reshape(undecomposed(circuit, case.wires), state.shape)


def run(tape, state):
    """The state after the tape, whose allocated wires must start and end in |0>."""
    wires = state.ndim
    (tape,), _ = qml.transforms.resolve_dynamic_wires(tape, min_int=wires, allow_resets=False)
    extra = sum(wire >= wires for wire in tape.wires)
    state = np.multiply.outer(state, np.eye(2**extra)[0].reshape((2,) * extra))
    for op in tape.operations:
        state = apply_operation(op, state)
    return state[(..., *[0] * extra)]


def variants():
    for name, case in CASES.items():
        for modifier in ("plain", "adjoint", "controlled", "zero-controlled adjoint"):
            for known in (True, False)[: 2 if case.params else 1]:
                label = f"{name}-{modifier}-{'known' if known else 'run-time'}"
                marks = () if name in QUICK else pytest.mark.sweep
                yield pytest.param(name, modifier, known, id=label, marks=marks)


@pytest.mark.parametrize(("name", "modifier", "known"), list(variants()))
def test_operator_matches_its_state(name, modifier, known):
    case = CASES[name]
    before = random_state(case)
    after = original(case, before)
    if "adjoint" in modifier:
        before, after = after, before
    if "controlled" in modifier:
        order = -1 if "zero" in modifier else 1
        before, after = (np.stack([before, s][::order], -1) / np.sqrt(2) for s in (before, after))

    def circuit(*params):
        op = case.make(*(case.params if known else params))
        op = qml.adjoint(op) if "adjoint" in modifier else op
        if "controlled" in modifier:
            qml.ctrl(op, case.wires, "zero" not in modifier)

    args = () if known else case.params
    options = {"gate_set": GATE_SET, "num_work_wires": case.allocates}
    tape = peval.specialize(circuit, *args, **options).tape(*args)
    assert set(gate_counts(tape)) <= GATE_SET | ALWAYS_ALLOWED
    np.testing.assert_allclose(run(tape, before), after, atol=1e-7)


def test_catalogue_has_every_operator_with_a_rule():
    def classes(root):
        for cls in root.__subclasses__():
            yield cls
            yield from classes(cls)

    with_rules = {
        cls.__name__
        for cls in classes(qml.operation.Operator)
        if cls.__module__.startswith("pennylane.")
        and not cls.__module__.startswith("pennylane.labs.")
        and qml.decomposition.has_decomp(cls)
    }
    assert with_rules - QUTRIT - NO_ROUTE - {name.partition("/")[0] for name in CASES} == set()
