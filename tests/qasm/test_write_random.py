"""The fuzzer's random programs as OpenQASM, against its own simulator."""

import warnings

import jax
import jax.numpy as jnp
import numpy as np
import pennylane as qml
import pytest

import peval
from tests.fuzz.checking import TOLERANCE, Oracle
from tests.fuzz.programs import random_case
from tests.qasm.writing_oracles import (
    FLAT_FORMS,
    accepted_by_qdk,
    in_qiskit,
    is_beyond_qdk,
    runs_in_qiskit,
    written,
)
from tests.tiers import seeds


def specialized(case, **extra):
    names = {"jnp": jnp, "np": np, "qml": qml, "peval": peval, "__name__": "__main__"}
    with jax.experimental.enable_x64(), qml.decomposition.local_decomps():
        exec(case.source(), names)
        return peval.specialize(names["qnode"], *case.arguments, **case.options | extra)


def distance(text, wanted, has_phase):
    """From the nearest state that the measurements can leave, with spare qubits in any state."""
    found = []
    for _, state in runs_in_qiskit(in_qiskit(text)):
        columns = state.reshape(len(wanted), -1) / np.linalg.norm(state)
        column = columns[:, np.argmax(np.linalg.norm(columns, axis=0))]
        overlap = np.vdot(column, wanted)
        found.append(np.linalg.norm(column * (1 if has_phase else np.sign(overlap)) - wanted))
    return min(found)


@pytest.mark.parametrize("seed", seeds(0, 5, 300))
def test_a_random_program(seed):
    case = random_case(seed, "tape").from_zero()
    wanted = Oracle(case).vector(range(case.width))
    with warnings.catch_warnings(action="ignore"):
        program = specialized(case, optimize=bool(seed % 2))
        for form in FLAT_FORMS:
            text = written(program, *case.arguments, **form)
            assert distance(text, wanted, has_phase="unroll" in form) < TOLERANCE
        rolled = written(program)
        if not is_beyond_qdk(rolled):
            accepted_by_qdk(rolled)
        again = peval.specialize(peval.from_qasm(rolled), *case.arguments)
        assert distance(again.qasm(*case.arguments, unroll=True), wanted, True) < TOLERANCE
