"""Arithmetic operators with seeded constants, and the most Toffolis and ANDs that each may take."""

import math
import random
from collections.abc import Callable

import pennylane as qml

REVERSIBLE = {"PauliX", "CNOT", "SWAP", "Toffoli", "TemporaryAND", "Adjoint(TemporaryAND)"}
CLIFFORDS = {"Hadamard", "PauliY", "PauliZ", "S", "Adjoint(S)", "CY", "CZ"}
ROW_BITS = 8


def exponent_bits(n: int) -> int:
    return max(3 * n // 2, 6)


BOUNDS: dict[str, Callable[[int], float]] = {
    "Adder": lambda n: n,
    "Adder modulo N": lambda n: 3 * n + 3,
    "IntegerComparator": lambda n: n,
    "OutAdder": lambda n: 2 * n,
    "OutMultiplier": lambda n: 2.5 * n**2 + n,
    "Multiplier": lambda n: n**2 / 2 + n,
    "Multiplier modulo N": lambda n: n * max(3 * n, 150),
    "ModExp": lambda n: exponent_bits(n) * n * max(1.7 * n, 83),
    "MultiControlledX": lambda n: n,
    "GroverOperator": lambda n: n,
    "FlipSign": lambda n: n,
    "QROM": lambda n: n,
    "Select": lambda n: n,
}


def constants(n: int) -> tuple[int, int]:
    """An odd modulus of n bits, and an odd number below it that has an inverse."""
    rng = random.Random(n)
    modulus = rng.randrange(2 ** (n - 1), 2**n) | 1
    while math.gcd(k := rng.randrange(modulus) | 1, modulus) != 1:
        pass
    return modulus, k


def rows(n: int) -> list[int]:
    rng = random.Random(n)
    return [rng.getrandbits(ROW_BITS) for _ in range(n)]


def circuit_of(name: str, n: int) -> Callable[[], object]:
    """A quantum function that applies one operator on n bits, controls or entries."""
    (modulus, k), address = constants(n), range(ROW_BITS, ROW_BITS + (n - 1).bit_length())
    x, y, rest = range(n), range(n, 2 * n), range(2 * n, 4 * n)
    work, exponent = range(n, 2 * n + 2), range(2 * n + 2, 2 * n + 2 + exponent_bits(n))

    def word(row: int) -> object:
        return qml.prod(*((qml.I, qml.X, qml.Y, qml.Z)[row >> 2 * w & 3](w) for w in range(4)))

    return {
        "Adder": lambda: qml.Adder(k, x),
        "Adder modulo N": lambda: qml.Adder(k, x, modulus, work[:2]),
        "IntegerComparator": lambda: qml.IntegerComparator(k, [*x, n]),
        "OutAdder": lambda: qml.OutAdder(x, y, rest[:n]),
        "OutMultiplier": lambda: qml.OutMultiplier(x, y, rest),
        "Multiplier": lambda: qml.Multiplier(k, x, None, y),
        "Multiplier modulo N": lambda: qml.Multiplier(k, x, modulus, work),
        "ModExp": lambda: qml.ModExp(exponent, x, k, modulus, work),
        "MultiControlledX": lambda: qml.MultiControlledX([*x, n]),
        "GroverOperator": lambda: qml.GroverOperator(x),
        "FlipSign": lambda: qml.FlipSign(k, x),
        "QROM": lambda: qml.QROM(
            [f"{r:0{ROW_BITS}b}" for r in rows(n)], address, range(ROW_BITS), None
        ),
        "Select": lambda: qml.Select(list(map(word, rows(n))), address),
    }[name]


def rsa() -> Callable[[], object]:
    """A 2,048-bit modulus and 3,072 exponent bits."""
    return circuit_of("ModExp", 2048)
