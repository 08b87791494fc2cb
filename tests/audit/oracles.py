"""What operators are documented to do, in numpy and Python's integers alone."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from itertools import pairwise, product

import numpy as np
from scipy.linalg import block_diag, expm

PAULIS = {
    "I": np.eye(2),
    "X": np.array([[0, 1], [1, 0]]),
    "Y": np.array([[0, -1j], [1j, 0]]),
    "Z": np.diag([1, -1]),
}
HADAMARD = np.array([[1, 1], [1, -1]]) / np.sqrt(2)


@dataclass
class Case:
    """`make(wires, *params)` gives an operator that takes each column of `before` to `after`."""

    make: Callable
    before: np.ndarray
    after: np.ndarray
    params: tuple = ()
    allocates: int = 0
    tolerance: float = 5e-8
    is_block: bool = False
    """Whether `after` is only the part of the result that lies in the span of `before`."""

    @property
    def width(self):
        return len(self.before).bit_length() - 1


def unitary(make, matrix, *params, zeroed=0, **settings):
    """The last `zeroed` wires are work wires that start and end in |0>."""
    matrix = np.asarray(matrix, complex)
    clean = np.eye(2**zeroed)[:, :1]
    before = np.kron(np.eye(len(matrix)), clean)
    return Case(make, before, np.kron(matrix, clean), params, **settings)


def prepares(make, state, *params, zeroed=0, **settings):
    after = np.kron(state, np.eye(2**zeroed)[0])[:, None]
    return Case(make, np.eye(len(after), 1), after, params, **settings)


def block(make, matrix, ancillas, *params):
    """A block encoding: the first wires start in |0>, and the matrix applies if they end so."""
    clean = np.eye(2**ancillas, 1)
    before, after = np.kron(clean, np.eye(len(matrix))), np.kron(clean, matrix)
    return Case(make, before, after, params, is_block=True)


def classical(make, registers, function, *params, **settings):
    """`registers` has the width of each, or its width and a bound on the value that it starts with.

    `make` gets their wires, and `function` maps their values to those of the first few.
    """
    widths, bounds = zip(*[r if type(r) is tuple else (r, 2**r) for r in registers], strict=True)
    starts = np.cumsum([0, *widths])

    def columns(all_values):
        matrix = np.zeros((2 ** starts[-1], len(all_values)))
        for column, values in enumerate(all_values):
            matrix[np.ravel_multi_index(values, [2**width for width in widths]), column] = 1
        return matrix

    def on_registers(wires, *params):
        return make(*[wires[a:b] for a, b in pairwise(starts)], *params)

    inputs = list(product(*map(range, bounds)))
    outputs = [(*(out := function(*values)), *values[len(out) :]) for values in inputs]
    return Case(on_registers, columns(inputs), columns(outputs), params, **settings)


def zero(width):
    return width, 1


def joined(lists):
    return [item for items in lists for item in items]


def kron(*factors):
    return reduce(np.kron, factors, np.eye(1))


def pauli(word):
    return kron(*(PAULIS[letter] for letter in word))


def rotation(word, angle):
    return np.cos(angle / 2) * pauli("I" * len(word)) - 1j * np.sin(angle / 2) * pauli(word)


def phase(angle):
    return np.diag([1, np.exp(1j * angle)])


def euler(first, second, third):
    return rotation("Z", third) @ rotation("Y", second) @ rotation("Z", first)


def controlled(matrix, controls=1):
    return block_diag(np.eye(len(matrix) * (2**controls - 1)), matrix)


def on(matrix, wires, width):
    """The matrix on some of `width` wires."""
    order = np.argsort([*wires, *(w for w in range(width) if w not in wires)])
    whole = np.kron(matrix, np.eye(2 ** (width - len(wires)))).reshape((2,) * 2 * width)
    return whole.transpose([*order, *(order + width)]).reshape(2**width, -1)


def in_turn(matrices, width):
    return reduce(lambda done, matrix: matrix @ done, matrices, np.eye(2**width))


def fourier(width):
    values = np.arange(2**width)
    return np.exp(2j * np.pi * np.outer(values, values) / 2**width) / np.sqrt(2**width)


def plane(angle, first, second, width, rest=1):
    """A rotation by half the angle from one basis state to another, with `rest` on the others."""
    matrix = np.eye(2**width, dtype=complex) * rest
    matrix[np.ix_([first, second], [first, second])] = rotation("Y", angle)
    return matrix


def lowering(mode, width):
    """A fermion's annihilation operator, by Jordan and Wigner."""
    return kron(*[PAULIS["Z"]] * mode, [[0, 1], [0, 0]], np.eye(2 ** (width - mode - 1)))


def excitation(angle, taken, given, width):
    """exp(angle (T - T†) / 2), where T moves fermions from the modes `taken` to those `given`."""
    move = reduce(
        np.matmul, [lowering(m, width).T for m in given] + [lowering(m, width) for m in taken]
    )
    return expm(angle / 2 * (move - move.T))


def orbital_rotation(matrix):
    """On any number of fermions: each amplitude is a minor of the one-particle matrix."""
    width = len(matrix)
    modes = [[m for m in range(width) if state >> (width - 1 - m) & 1] for state in range(2**width)]
    return [
        [np.linalg.det(matrix[np.ix_(a, b)]) if len(a) == len(b) else 0 for b in modes]
        for a in modes
    ]
