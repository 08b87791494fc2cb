"""The workloads that Qiskit's library has, built from it and transpiled at level 0.

Qiskit uses its own constructions, so its gate counts differ from PennyLane's.
"""

import numpy as np
from qiskit import QuantumCircuit, transpile
from qiskit.circuit import Parameter, ParameterVector
from qiskit.circuit.library import PauliEvolutionGate, QFTGate
from qiskit.quantum_info import SparsePauliOp
from qiskit.synthesis import SuzukiTrotter, adder_ripple_c04

ROTATIONS = ["rx", "ry", "rz", "h", "cx"]


def _transpiled(circuit: QuantumCircuit, basis: list[str]):
    result = transpile(circuit, basis_gates=basis, optimization_level=0)
    return lambda: {"gates": dict(result.count_ops())}


def adders(n: int):
    adder, circuit = adder_ripple_c04(32, kind="fixed").to_gate(), QuantumCircuit(257)
    rng = np.random.default_rng(0)
    for _ in range(n):
        x, y = (range(32 * r, 32 * r + 32) for r in rng.choice(8, size=2, replace=False))
        circuit.append(adder, [*x, *y, 256])
    return _transpiled(circuit, ["x", "y", "z", "h", "s", "sdg", "t", "tdg", "cx", "cz"])


def trotter(n: int):
    couplings = iter(np.random.default_rng(0).uniform(0.5, 1.5, size=45))
    terms = [(2 * pauli, [i, i + 1], next(couplings)) for i in range(15) for pauli in "XYZ"]
    hamiltonian = SparsePauliOp.from_sparse_list(terms, 16)
    synthesis = SuzukiTrotter(order=2, reps=n)
    circuit = QuantumCircuit(16)
    circuit.append(PauliEvolutionGate(hamiltonian, Parameter("t"), synthesis=synthesis), range(16))
    return _transpiled(circuit, ROTATIONS)


def qft(n: int):
    circuit = QuantumCircuit(n)
    circuit.append(QFTGate(n), range(n))
    return _transpiled(circuit, ["rz", "h", "cx"])


def variational(n: int):
    weights, circuit = iter(ParameterVector("w", 36 * n)), QuantumCircuit(12)
    for layer in range(n):
        for wire in range(12):
            for rotate in (circuit.rz, circuit.ry, circuit.rz):
                rotate(next(weights), wire)
        for wire in range(12):
            circuit.cx(wire, (wire + layer % 11 + 1) % 12)
    return _transpiled(circuit, ROTATIONS)
