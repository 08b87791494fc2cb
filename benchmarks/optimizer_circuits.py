"""Circuits that show what the optimiser does, for its benchmarks and its tests."""

import random
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import pennylane as qml

CLIFFORD_T = {"Hadamard", "S", "T", "Adjoint(S)", "Adjoint(T)", "PauliX", "PauliZ", "CNOT"}
WIDTHS = {"Hadamard": 1, "S": 1, "T": 1, "PauliX": 1, "CNOT": 2, "CZ": 2, "Toffoli": 3}

Gates = Sequence[tuple[str, Sequence[int]]]
"""Each is PennyLane's name of a gate, and its wires."""


def random_gates(seed: int, wires: int, count: int) -> Gates:
    """Clifford, Toffoli and T gates, each kind as likely as another."""
    rng = random.Random(seed)
    names = rng.choices(list(WIDTHS), k=count)
    return [(name, rng.sample(range(wires), WIDTHS[name])) for name in names]


def circuit_of(gates: Gates) -> Callable[[], None]:
    adjoints = {"Adjoint(S)": qml.adjoint(qml.S), "Adjoint(T)": qml.adjoint(qml.T)}

    def circuit():
        for name, wires in gates:
            (adjoints.get(name) or getattr(qml, name))(wires)

    return circuit


def pyzx_t_count(gates: Gates, wires: int) -> int:
    """What PyZX's `full_reduce` leaves."""
    import pyzx

    names = {"Hadamard": "HAD", "PauliX": "NOT", "Toffoli": "TOF"}
    circuit = pyzx.Circuit(wires)
    for name, its_wires in gates:
        circuit.add_gate(names.get(name, name), *its_wires)
    graph = circuit.to_basic_gates().to_graph()
    pyzx.full_reduce(graph)
    return pyzx.tcount(graph)


class Step(NamedTuple):
    """A loop's body, and the most rotations and T gates that n steps of it may take."""

    gates: Callable[[float, int], Iterable[object]]
    rotations: Callable[[int], int] = lambda n: 0
    t_gates: Callable[[int], int] = lambda n: 0

    def loop(self, x, steps) -> None:
        @qml.for_loop(steps)
        def body(i):
            self.gates(x, i)

        body()


STEPS = {
    "half steps": Step(
        lambda x, i: (qml.RX(x, 1), qml.IsingZZ(0.3, [1, 2]), qml.RX(x, 1)),
        rotations=lambda n: 2 * n + 1,
    ),
    "on a control": Step(
        lambda x, i: (qml.RZ(x, 0), qml.CNOT([0, 3]), qml.H(3)), rotations=lambda n: 1
    ),
    "indexed target": Step(
        lambda x, i: (qml.T(0), qml.CNOT([0, 1 + i % 3]), qml.adjoint(qml.T(0)))
    ),
    "shared controls": Step(
        lambda x, i: (qml.Toffoli([0, 1, 2]), qml.Toffoli([0, 1, 3]), qml.H(0), qml.H(1)),
        t_gates=lambda n: 8 * n,
    ),
    "across a branch": Step(
        lambda x, i: (qml.T(2), qml.cond(x > 0, qml.CNOT)([2, 0]), qml.T(2), qml.H(2))
    ),
}
