"""The time that depth takes on long loops, nests and wide circuits.

Run `python -m benchmarks.depth` from the repository's root. It prints the table that
docs/depth.md quotes, and fails if a target is missed.
"""

import random
import sys

import pennylane as qml

import peval
from benchmarks.routes import cpu_seconds, start_clock
from benchmarks.tables import header, row

STEPS, SECONDS = 10**9, 5
GATE_SET = {"H", "X", "Z", "S", "Adjoint(S)", "T", "Adjoint(T)", "CNOT", "CZ", "RZ", "MidMeasure"}
RSA_BITS, RSA_EXPONENT_BITS, RSA_SECONDS = 2048, 3072, 20


def repeat(steps: int, body) -> None:
    def step(i):
        body(i)

    qml.for_loop(steps)(step)()


def layers():
    def step(_):
        for wire in range(100):
            qml.Toffoli([wire, (wire + 1) % 100, (wire + 10) % 100])

    repeat(STEPS, step)


def overtaking():
    def step(_):
        qml.T(0), qml.T(0), qml.cond(qml.measure(0), qml.T)(1)

    repeat(10**6, lambda _: qml.T(1))
    repeat(STEPS, step)


def ring():
    repeat(STEPS, lambda i: (qml.CNOT([i % 1000, (i + 1) % 1000]), qml.T(i % 1000)))


def nest():
    def innermost(i, j):
        repeat(1000, lambda k: qml.T((i + j + k) % 8))
        qml.CNOT([0, 1])

    repeat(1000, lambda i: repeat(1000, lambda j: innermost(i, j)))


def phase_estimation():
    unitary = qml.prod(*(qml.CNOT([wire, wire + 1]) for wire in range(40, 70)), qml.T(40))
    qml.QuantumPhaseEstimation(unitary, estimation_wires=range(40))


def flat():
    rng = random.Random(0)
    for _ in range(100_000):
        qml.T(rng.randrange(50)), qml.CNOT(rng.sample(range(50), 2))


def modular_power():
    value = range(RSA_EXPONENT_BITS, RSA_EXPONENT_BITS + RSA_BITS)
    work = range(value.stop, value.stop + RSA_BITS + 2)
    qml.ModExp(range(RSA_EXPONENT_BITS), value, 7, 2**RSA_BITS - 3, work)


CIRCUITS = [
    ("10⁹ steps of 100 Toffolis", layers, SECONDS, {}),
    ("10⁹ steps, in which a wire overtakes one that is 10⁶ ahead", overtaking, SECONDS, {}),
    ("10⁹ steps around a ring of 1,000 wires", ring, SECONDS, {}),
    ("Three nested loops of 1,000, whose indices pick the wire", nest, SECONDS, {}),
    ("Phase estimation to 40 bits", phase_estimation, SECONDS, {}),
    ("200,000 gates with no loop", flat, SECONDS, {}),
    ("ModExp for RSA-2048", modular_power, RSA_SECONDS, {"optimize": True, "num_work_wires": None}),
]


def between(lower: int, upper: int) -> str:
    return f"{upper:,}" if lower == upper else f"{lower:,} to {upper:,}"


def main() -> int:
    """The times are for both depths, once the program is specialised and counted."""
    header("Circuit", "Depth", "T depth", "CPU seconds")
    misses = 0
    for name, circuit, most_seconds, options in CIRCUITS:
        found = peval.specialize(circuit, gate_set=GATE_SET, cache=False, **options).resources()
        start = start_clock()
        depths = (
            between(found.lower.depth, found.depth),
            between(found.lower.t_depth, found.t_depth),
        )
        seconds = cpu_seconds() - start
        row(name, *depths, f"{seconds:.2f}")
        misses += seconds > most_seconds
    print(f"\n{misses} figures miss their targets.")
    return int(misses > 0)


if __name__ == "__main__":
    sys.exit(main())
