"""The table of gates against matrices that are written out in numpy."""

import numpy as np
import pennylane as qml
import pytest
from scipy.linalg import block_diag

from peval.ir.gate_table import GATES, meaning_of
from peval.operators.kinds import split
from tests.fuzz import matrices
from tests.fuzz.matrices import X, pauli

ANGLE = 0.7
PLAIN = sorted(set(GATES) & set(matrices.GATES))
CLIFFORDS = {"Identity", "PauliX", "PauliY", "PauliZ", "Hadamard", "S", "SX"}
CLIFFORDS |= {"CNOT", "CY", "CZ", "SWAP", "ISWAP"}
PERMUTATIONS = {"Identity", "PauliX", "CNOT", "Toffoli", "SWAP", "CSWAP"}

SHAPED = {
    "GlobalPhase": (lambda: qml.GlobalPhase(ANGLE), np.exp(-1j * ANGLE) * np.eye(1)),
    "MultiRZ": (lambda: qml.MultiRZ(ANGLE, range(3)), matrices.rotation("ZZZ", ANGLE)),
    "PauliRot": (lambda: qml.PauliRot(ANGLE, "XIZ", range(3)), matrices.rotation("XIZ", ANGLE)),
    "MultiControlledX": (
        lambda: qml.MultiControlledX(range(4), control_values=[0, 1, 0]),
        block_diag(np.eye(4), X, np.eye(10)),
    ),
}


def case(name):
    """An operator, and its matrix."""
    if name in SHAPED:
        make, matrix = SHAPED[name]
        return make(), matrix
    wires, angles, matrix = matrices.GATES[name]
    return getattr(qml, name)(*[ANGLE] * angles, wires=range(wires)), matrix(*[ANGLE] * angles)


def meaning(op):
    return meaning_of(split(op)[0])


def test_every_gate_of_the_table_is_checked():
    assert set(GATES) == {*PLAIN, *SHAPED, "TemporaryAND"}


@pytest.mark.parametrize("name", [*PLAIN, *SHAPED])
def test_matrix_inverse_and_control_have_the_right_phase(name):
    op, matrix = case(name)
    np.testing.assert_allclose(meaning(op).matrix(ANGLE), matrix, atol=1e-15)
    np.testing.assert_allclose(meaning(op).inverse().matrix(ANGLE), matrix.conj().T, atol=1e-15)
    modified = qml.ctrl(qml.adjoint(op), [8, 9], control_values=[1, 0])
    wanted = block_diag(np.eye(2 * len(matrix)), matrix.conj().T, np.eye(len(matrix)))
    np.testing.assert_allclose(meaning(modified).matrix(ANGLE), wanted, atol=1e-15)


@pytest.mark.parametrize("name", [*PLAIN, *SHAPED])
def test_it_is_diagonal_on_just_the_wires_where_it_commutes_with_z(name):
    op, matrix = case(name)
    width = len(op.wires)
    zs = [pauli(("I" * wire + "Z").ljust(width, "I")) for wire in range(width)]
    assert meaning(op).diagonal == tuple(np.allclose(z @ matrix, matrix @ z) for z in zs)


@pytest.mark.parametrize("name", PLAIN)
def test_cliffords_have_their_tableau(name):
    op, matrix = case(name)
    tableau = meaning(op).tableau
    assert (tableau is not None) == (name in CLIFFORDS)
    assert tableau is None or len(tableau) == 2 * len(op.wires)
    for generator, image in (tableau or {}).items():
        wanted = {"+": 1, "-": -1}[image[0]] * pauli(image[1:])
        np.testing.assert_allclose(matrix @ pauli(generator) @ matrix.conj().T, wanted, atol=1e-15)


@pytest.mark.parametrize("name", PLAIN)
def test_permutations(name):
    op, matrix = case(name)
    images = meaning(op).permutation
    assert (images is not None) == (name in PERMUTATIONS)
    if images:
        target = matrix[-len(images) :, -len(images) :]
        np.testing.assert_array_equal(np.eye(len(images))[:, images], target)


@pytest.mark.parametrize("values", [(1, 1), (0, 1), (1, 0), (0, 0)])
def test_an_and_writes_the_and_of_its_controls_into_zero(values):
    found = meaning(qml.TemporaryAND(range(3), control_values=values))
    assert found.is_and
    for a, b in np.ndindex(2, 2):
        state = 4 * a + 2 * b
        assert found.matrix()[state + ((a, b) == values), state] == 1


def test_what_only_has_a_gates_name_has_no_meaning():
    class T(qml.operation.Operation):
        num_wires = 1

    for op in (T(0), qml.RX(np.array([0.1, 0.2]), 0), qml.RX(0.5j, 0), qml.pow(qml.T(0), 0.5)):
        assert meaning(op) is None
