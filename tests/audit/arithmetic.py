"""Arithmetic, with odd moduli, constants out of range and registers of one wire."""

from itertools import product

import numpy as np
import pennylane as qml

from tests.audit.oracles import (
    Case,
    classical,
    fourier,
    joined,
    on,
    prepares,
    zero,
)

CASES = {}


for width, mod, k in [(1, 2, 1), (3, 8, -3), (3, 5, 13), (3, 4, 3), (2, 3, 2**70 + 1), (1, 1, 1)]:
    spare = 0 if mod == 2**width else 2
    CASES[f"Adder/{k} modulo {mod}"] = classical(
        lambda x, w, k=k, mod=mod: qml.Adder(k, x, mod, w),
        [(width, mod), zero(spare)],
        lambda x, _, k=k, mod=mod: [(x + k) % mod],
    )
for width, mod, k in [(3, 8, 11), (3, 3, 2), (3, 4, 3), (3, 7, 5), (3, 5, 0), (2, 3, 1)]:
    case = classical(
        lambda x, w, k=k, mod=mod: qml.PhaseAdder(k, x, mod, w),
        [(width, mod), zero(int(mod < 2**width))],
        lambda x, _, k=k, mod=mod: [(x + k) % mod],
    )
    change = on(fourier(width), range(width), case.width)
    CASES[f"PhaseAdder/{k} modulo {mod}"] = Case(
        case.make, change @ case.before, change @ case.after
    )
for width, mod, k, spare in [(1, 2, 1, 1), (2, 4, -1, 3), (2, 3, 2**70 + 1, 4)]:
    CASES[f"Multiplier/{k} modulo {mod}"] = classical(
        lambda x, w, k=k, mod=mod: qml.Multiplier(k, x, mod, w),
        [(width, mod), zero(spare)],
        lambda x, _, k=k, mod=mod: [x * k % mod],
    )
for mod, base, spare in [(4, 2**64 + 3, 2), (3, 2, 5)]:
    CASES[f"ModExp/{base} modulo {mod}"] = classical(
        lambda x, y, w, base=base, mod=mod: qml.ModExp(x, y, base, mod, w),
        [1 + mod % 3, (2, mod), zero(spare)],
        lambda x, y, _, base=base, mod=mod: [x, y * pow(base, x, mod) % mod],
    )
for widths, mod, spare in [((2, 1, 1), 2, 0), ((1, 2, 2), 4, 2), ((2, 1, 2), 3, 2)]:
    registers = [*((width, min(mod, 2**width)) for width in widths), zero(spare)]
    CASES[f"OutAdder/modulo {mod}"] = classical(
        lambda x, y, z, w, mod=mod: qml.OutAdder(x, y, z, mod, w),
        registers,
        lambda x, y, z, _, mod=mod: [x, y, (z + x + y) % mod],
    )
    CASES[f"OutMultiplier/modulo {mod}"] = classical(
        lambda x, y, z, w, mod=mod: qml.OutMultiplier(x, y, z, mod, w),
        registers,
        lambda x, y, z, _, mod=mod: [x, y, (z + x * y) % mod],
    )
    for label, f in {
        "negative": lambda x, y: 2 * x * y - x - 1,
        "floats": lambda x, y: (0.3 + 0.6) / 0.9 * (x + 1),
    }.items():
        CASES[f"OutPoly/{label}, modulo {mod}"] = classical(
            lambda x, y, z, w, f=f, mod=mod: qml.OutPoly(f, [x, y], z, mod, w),
            registers,
            lambda x, y, z, _, f=f, mod=mod: [x, y, (z + round(f(x, y))) % mod],
        )
for first, second, spare in [(1, 1, 0), (3, 1, 1), (1, 3, 2), (3, 2, 3), (2, 2, 1)]:
    CASES[f"SemiAdder/{first} into {second}"] = classical(
        qml.SemiAdder, [first, second, zero(spare)], lambda x, y, _, n=second: [x, (x + y) % 2**n]
    )
for value, geq in product((-3, 0, 1, 5, 7, 8, 2**70), (True, False)):
    CASES[f"IntegerComparator/{'at least' if geq else 'below'} {value}"] = classical(
        lambda x, t, w, value=value, geq=geq: qml.IntegerComparator(value, x + t, geq, w),
        [3, 1, int(value == 5)],
        lambda x, t, _, value=value, geq=geq: [x, t ^ ((x >= value) == geq)],
    )
for values in ((1, 1), (0, 1), (2, 0)):
    CASES[f"TemporaryAND/{values}"] = classical(
        lambda a, b, t, values=values: qml.TemporaryAND(a + b + t, values),
        [1, 1, zero(1)],
        lambda a, b, _, values=values: [a, b, int((a, b) == tuple(map(bool, values)))],
    )
CASES["QubitSum"] = classical(
    lambda *w: qml.QubitSum(joined(w)), [1, 1, 1], lambda a, b, c: [a, b, a ^ b ^ c]
)
CASES["QubitCarry"] = classical(
    lambda *w: qml.QubitCarry(joined(w)),
    [1, 1, 1, 1],
    lambda a, b, c, d: [a, b, b ^ c, d ^ (a + b + c) >> 1],
)
CASES["Permute"] = classical(
    lambda *w: qml.Permute(w[2] + w[0] + w[3] + w[1], joined(w)),
    [1, 1, 1, 1],
    lambda a, b, c, d: [c, a, d, b],
)


def _signed(value, width):
    return value - (value >> (width - 1) << width)


if hasattr(qml, "Incrementer"):  # These came with PennyLane 0.46.
    for width, spare in [(1, 0), (3, 0), (3, 2), (4, 3)]:
        CASES[f"Incrementer/{width} with {spare}"] = classical(
            qml.Incrementer, [width, zero(spare)], lambda x, _, n=width: [(x + 1) % 2**n]
        )
    for kind, work in {"borrowed": 2, "zeroed": zero(2)}.items():
        CASES[f"Incrementer/controlled, with {kind} wires"] = classical(
            lambda c, x, w, kind=kind: qml.ctrl(qml.Incrementer(x), c, None, w, kind),
            [1, 3, work],
            lambda c, x, _: [c, (x + c) % 8],
        )
    for first, second, is_zero in product((1, 2), (2, 3), (True, False)):
        output = zero(second) if is_zero else second
        CASES[f"OutSquare/{first} into {output}"] = classical(
            lambda x, y, w, is_zero=is_zero: qml.OutSquare(x, y, w, is_zero),
            [first, output, zero(second + 1)],
            lambda x, y, _, n=second: [x, (y + x * x) % 2**n],
        )
        CASES[f"OutMultiplier/{first} by 2 into {output}"] = classical(
            lambda x, y, z, w, is_zero=is_zero: qml.OutMultiplier(x, y, z, None, w, is_zero),
            [first, 2, output, zero(second + 2)],
            lambda x, y, z, _, n=second: [x, y, (z + x * y) % 2**n],
        )
        CASES[f"SignedOutSquare/{first + 1} into {output}"] = classical(
            lambda x, y, w, is_zero=is_zero: qml.SignedOutSquare(x, y, w, is_zero),
            [first + 1, output, zero(second)],
            lambda x, y, _, m=first + 1, n=second: [x, (y + _signed(x, m) ** 2) % 2**n],
        )
    for width, is_zero in [(1, False), (2, True), (3, True), (5, True)]:
        CASES[f"SignedOutMultiplier/into {width}{' zeros' * is_zero}"] = classical(
            lambda x, y, z, w, is_zero=is_zero: qml.SignedOutMultiplier(x, y, z, w, is_zero),
            [2, 2, zero(width) if is_zero else width, zero(2 if is_zero else 2 * width + 1)],
            lambda x, y, z, _, n=width: [x, y, (z + _signed(x, 2) * _signed(y, 2)) % 2**n],
        )
    CASES["FFQRAM"] = prepares(
        lambda w, a: qml.FFQRAM(a, w, ["11", "01"]),
        np.array([1, 0, 0.6, 0.8, 1, 0, 0.8, -0.6]) / 2,
        np.array([-3.0, 4.0]),
    )
    CASES["OutMultiplier/modulo 3, many work wires"] = classical(
        lambda x, y, z, w: qml.OutMultiplier(x, y, z, 3, w),
        [1, 1, (2, 3), zero(4)],
        lambda x, y, z, _: [x, y, (z + x * y) % 3],
    )
