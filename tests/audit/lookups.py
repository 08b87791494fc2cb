"""Tables and selections, with numbers of entries that are no power of two."""

from itertools import product

import numpy as np
import pennylane as qml
from scipy.linalg import block_diag

from tests.audit.oracles import (
    Case,
    classical,
    euler,
    rotation,
    unitary,
    zero,
)

CASES = {}


def bit_rows(values, width):
    return np.array([[value >> place & 1 for place in reversed(range(width))] for value in values])


for values, address, width, spare in [
    ([1], 0, 1, 0),
    ([2], 0, 2, 2),
    ([3], 2, 2, 1),
    ([1, 0, 1], 2, 1, 3),
    ([1, 2, 3], 2, 2, 2),
    ([1, 0, 1, 1, 1], 3, 1, 4),
    ([1, 0, 1], 3, 1, 4),
    ([0, 1, 1, 0, 1, 1], 3, 1, 1),
    ([1, 1, 0, 1, 0, 1, 0, 0, 1, 1, 1], 4, 1, 3),
    ([0, 0], 1, 1, 1),
]:
    CASES[f"QROM/{len(values)} rows, {address}+{width}+{spare} wires"] = classical(
        lambda a, t, w, rows: qml.QROM(rows, a, t, w),
        [address, zero(width), zero(spare)],
        lambda a, *_, values=values: [a, [*values, *[0] * 16][a]],
        bit_rows(values, width),
    )
for name, spare, settings in [("BBQRAM", 4, ()), ("HybridQRAM", 5, (0,))]:
    CASES[name] = classical(
        lambda a, t, w, rows, name=name, settings=settings: getattr(qml, name)(
            rows, a, t, w, *settings
        ),
        [1, zero(2), zero(spare)],
        lambda a, *_: [a, [1, 2][a]],
        bit_rows([1, 2], 2),
    )
CASES["SelectOnlyQRAM"] = classical(
    lambda s, a, t, rows: qml.SelectOnlyQRAM(rows, a, t, s, 1),
    [zero(1), 1, zero(2)],
    lambda s, a, _: [1, a, [3, 1][a]],
    bit_rows([2, 0, 3, 1], 2),
)
for count, address, spare, is_partial in [
    (1, 0, 0, False),
    (1, 2, 1, False),
    (1, 2, 1, True),
    (2, 1, 1, False),
    (3, 3, 2, True),
    (3, 2, 0, True),
    (5, 3, 2, False),
    (5, 3, 1, True),
    (6, 3, 3, True),
    (9, 4, 3, True),
    (11, 4, 3, False),
]:
    blocks = [euler(k + 1, 0.4, 0) for k in range(count)] + [np.eye(2)] * (2**address - count)
    case = unitary(
        lambda w, x, n=count, a=address, is_partial=is_partial: qml.Select(
            [qml.Rot(k + 1, x, 0, w[a]) for k in range(n)], w[:a], w[a + 1 :], is_partial
        ),
        block_diag(*blocks),
        0.4,
        zeroed=spare,
    )
    used = slice(2 * count if is_partial else None)
    label = f"Select/{count} of {2**address} with {spare}{', partial' * is_partial}"
    CASES[label] = Case(case.make, case.before[:, used], case.after[:, used], case.params)
for axis, angles in product("XYZ", ([0.7], [0.0, 0.0], [1, 1, -2, 0])):
    CASES[f"SelectPauliRot/{axis}, {len(angles)}"] = unitary(
        lambda w, a, axis=axis: qml.SelectPauliRot(a, w[:-1], w[-1], axis),
        block_diag(*[rotation(axis, angle) for angle in angles]),
        np.array(angles),
    )
