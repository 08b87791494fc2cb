"""Factorisations of unitary matrices that stay accurate where eigenvalues nearly coincide.

None compares a number with a threshold. So those that take `xp`, which is numpy or `jax.numpy`,
also serve a matrix that is only known at run time.
"""

from typing import Any, NamedTuple

import numpy as np
import scipy.linalg

from peval.core.values import Array

PAULIS = np.array([[[0, 1], [1, 0]], [[0, -1j], [1j, 0]], [[1, 0], [0, -1]]])

# In this basis a product of two gates of SU(2) is real, and XX, YY and ZZ are diagonal.
_MAGIC = np.array([[1, 0, 0, 1j], [0, 1j, 1, 0], [0, 1j, -1, 0], [1, 0, 0, -1j]]) / np.sqrt(2)
_SIGNS = np.array([np.diag(_MAGIC.conj().T @ np.kron(p, p) @ _MAGIC).real for p in PAULIS])

# Four eigenvalues have six differences, so one of seven directions is square to none of them.
_DIRECTIONS = np.exp(1j * np.pi * (np.arange(7) + 0.25) / 7)


def nearest_unitary(matrix: Array) -> Array:
    """The unitary, or isometry, that is closest to the matrix."""
    left, _, right = np.linalg.svd(matrix)
    return np.asarray(left @ right)


def _special(matrix: Any, xp: Any) -> tuple[Any, Any]:
    """A one-qubit matrix as exp(iφ) times one of determinant 1: the latter, and φ."""
    phase = xp.angle(matrix[0, 0] * matrix[1, 1] - matrix[0, 1] * matrix[1, 0]) / 2
    return matrix * xp.exp(-1j * phase), phase


def euler_angles(matrix: Any, xp: Any) -> tuple[Any, Any, Any, Any]:
    """The angles of RZ, RY and RZ in the order that they are applied, and the phase."""
    special, phase = _special(matrix, xp)
    total, difference = xp.angle(special[1, 1]), xp.angle(special[1, 0])
    tilt = 2 * xp.arctan2(xp.abs(special[1, 0]), xp.abs(special[1, 1]))
    return total - difference, tilt, total + difference, phase


def axis_and_angle(matrix: Any, xp: Any) -> tuple[Any, Any, Any, Any]:
    """For exp(iφ) times a rotation: the polar and azimuthal angles of its axis, its own, and φ."""
    special, phase = _special(matrix, xp)
    height, across = xp.imag(special[1, 1]), 1j * special[1, 0]
    angle = 2 * xp.arctan2(xp.hypot(height, xp.abs(across)), xp.real(special[1, 1]))
    return xp.arctan2(xp.abs(across), height), xp.angle(across), angle, phase


class Cartan(NamedTuple):
    """A two-qubit gate, up to its phase: `before`, exp(i(a XX + b YY + c ZZ)), and `after`."""

    before: Any
    coordinates: Any
    after: Any
    """Like `before`, the 4 × 4 matrix of one gate on each qubit."""


def cartan(matrix: Any, xp: Any) -> Cartan:
    """The Cartan (KAK) decomposition of a two-qubit unitary."""
    magic = _MAGIC.conj().T @ matrix @ _MAGIC
    square = magic @ magic.T
    # It is symmetric and unitary, so a real basis makes it diagonal.
    bases = xp.stack([xp.linalg.eigh(xp.real(square * turn))[1] for turn in _DIRECTIONS])
    rests = xp.abs(xp.swapaxes(bases, 1, 2) @ square @ bases) * (1 - np.eye(4))
    left = bases[xp.argmin(rests.sum(axis=(1, 2)))]
    first = np.eye(4)[0]
    left = left * (1 - 2 * first * (xp.linalg.det(left) < 0))
    angles = xp.angle(xp.diagonal(left.T @ square @ left)) / 2
    right = xp.real(xp.exp(-1j * angles)[:, None] * (left.T @ magic))
    flips = first * (xp.linalg.det(right) < 0)
    right, angles = right * (1 - 2 * flips)[:, None], angles + np.pi * flips
    before, after = (_MAGIC @ part @ _MAGIC.conj().T for part in (right, left))
    return Cartan(before, _SIGNS @ angles / 4, after)


def tensor_factors(matrix: Any, xp: Any) -> tuple[Any, Any]:
    """Two one-qubit unitaries whose Kronecker product is the matrix."""
    outer = matrix.reshape(2, 2, 2, 2).transpose(0, 2, 1, 3).reshape(4, 4)
    second = outer[xp.argmax(xp.sum(xp.abs(outer), axis=1))]
    second = second * xp.sqrt(2 / xp.sum(xp.abs(second) ** 2))
    return (outer @ xp.conj(second) / 2).reshape(2, 2), second.reshape(2, 2)


def shannon(matrix: Array) -> tuple[Array, Array]:
    """Four unitaries on all qubits but the first, and the angles of the rotations between them.

    Those turn the first qubit about Z, Y and Z, by an angle that the others select. Both lists are
    in the order of application (Shende, Bullock and Markov, arXiv:quant-ph/0406176).
    """
    half = len(matrix) // 2
    after, tilts, before = scipy.linalg.cossin(matrix, p=half, q=half, separate=True)
    first, early, second = _demultiplexed(*before)
    third, late, fourth = _demultiplexed(*after)
    return np.array([first, second, third, fourth], complex), np.array([early, 2 * tilts, late])


def _demultiplexed(if_zero: Array, if_one: Array) -> tuple[Array, Array, Array]:
    # Unlike eigenvectors, Schur vectors are orthogonal at a repeated eigenvalue.
    triangle, basis = scipy.linalg.schur(if_zero @ if_one.conj().T, output="complex")
    angles = np.angle(np.diag(triangle))
    return np.exp(0.5j * angles)[:, None] * (basis.conj().T @ if_one), -angles, basis


def givens(matrix: Any, xp: Any) -> tuple[Any, list[tuple[int, Any, Any]]]:
    """The phases of a diagonal matrix, and the rotations that take it to the given unitary.

    Each (i, θ, φ) turns rows i and i + 1 by θ, and then multiplies row i by exp(iφ). A real matrix
    has no such phase, and at most its last diagonal entry is -1.
    """
    rows, rotations = list(matrix), []
    is_real = not xp.iscomplexobj(matrix)
    for column in range(len(rows) - 1):
        for i in reversed(range(column, len(rows) - 1)):
            upper, lower = rows[i][column], rows[i + 1][column]
            if is_real:
                turn, phase, row = xp.arctan2(lower, upper), None, rows[i]
            else:
                turn = xp.arctan2(xp.abs(lower), xp.abs(upper))
                phase = xp.angle(upper) - xp.angle(lower)
                row = rows[i] * xp.exp(-1j * phase)
            cos, sin = xp.cos(turn), xp.sin(turn)
            rows[i : i + 2] = cos * row + sin * rows[i + 1], cos * rows[i + 1] - sin * row
            rotations.append((i, turn, phase))
    return xp.angle(xp.diagonal(xp.stack(rows))), rotations[::-1]
