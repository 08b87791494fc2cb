"""One-qubit gates as the Euler angles of a `Rot`. The angles fix the matrix's sign too."""

from collections.abc import Sequence
from functools import reduce
from typing import Any, NamedTuple

import pennylane as qml

from peval.transforms.angles import is_known, is_zero, total, widened


class Euler(NamedTuple):
    """RZ(phi), then RY(theta), then RZ(omega)."""

    phi: Any
    theta: Any
    omega: Any

    def inverse(self) -> "Euler":
        return Euler(*(-widened(angle) for angle in reversed(self)))

    def is_identity(self, tolerance: float) -> bool:
        if not all(map(is_known, self)):
            return False
        return is_zero(self.theta, tolerance) and is_zero(total([self.phi, self.omega]), tolerance)


def compose(rotations: Sequence[Euler]) -> Euler:
    """The one rotation that equals these, applied first to last."""
    return reduce(_then, [Euler(*map(widened, rotation)) for rotation in rotations])


def _then(first: Euler, second: Euler) -> Euler:
    # Sums are exact, and have derivatives where the general formula is singular.
    between = total([first.omega, second.phi])
    if is_zero(between):
        return Euler(first.phi, total([first.theta, second.theta]), second.omega)
    if is_zero(first.theta):
        return Euler(total([first.phi, between]), second.theta, second.omega)
    if is_zero(second.theta):
        return Euler(first.phi, first.theta, total([between, second.omega]))
    cos, sin = qml.math.cos, qml.math.sin
    half = between / 2
    mean, gap = (second.theta + first.theta) / 2, (second.theta - first.theta) / 2
    middle = _of_column(
        (cos(half) * cos(mean), -sin(half) * cos(gap)),
        (cos(half) * sin(mean), -sin(half) * sin(gap)),
    )
    return Euler(total([first.phi, middle.phi]), middle.theta, total([middle.omega, second.omega]))


def of_matrix(matrix: Any) -> tuple[Euler, Any]:
    """The angles and the phase φ for which a unitary is exp(iφ) times a `Rot`."""
    matrix = qml.math.cast_like(matrix, 1j) if is_known(matrix) else matrix + 0j
    phase = qml.math.angle(matrix[0, 0] * matrix[1, 1] - matrix[0, 1] * matrix[1, 0]) / 2
    column = [matrix[row, 0] * qml.math.exp(-1j * phase) for row in (0, 1)]
    return _of_column(*((qml.math.real(entry), qml.math.imag(entry)) for entry in column)), phase


def _of_column(*column: tuple[Any, Any]) -> Euler:
    """From the real and imaginary parts of the first column of a matrix with determinant 1."""
    top, bottom = (qml.math.sqrt(x * x + y * y) for x, y in column)
    upper, lower = (qml.math.arctan2(y, x) for x, y in column)
    # The phase of a zero is free. This choice leaves no last rotation.
    if is_zero(bottom):
        return Euler(-2 * upper, 0.0, 0.0)
    if is_zero(top):
        upper = lower
    return Euler(-upper - lower, 2 * qml.math.arctan2(bottom, top), lower - upper)
