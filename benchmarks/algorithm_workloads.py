"""Whole algorithms and long measured circuits, each a function of one size parameter."""

import math

import numpy as np
import pennylane as qml

from benchmarks.jobs import ising_trotter, qrom_state_preparation, qubitized_qpe
from benchmarks.workloads import CLIFFORD, Workload

_LOWERED = {
    "gate_set": {*CLIFFORD, "RZ", "Toffoli", "TemporaryAND", "Adjoint(TemporaryAND)"},
    "num_work_wires": None,
}


def ising(side: int) -> Workload:
    """1,000 Trotter steps of a square Ising model, as a `TrotterProduct`."""
    return Workload(side**2, ising_trotter.build(side), (), _LOWERED)


def state_by_lookups(qubits: int) -> Workload:
    """A real state on this many qubits, by `QROMStatePreparation` with angles of 12 bits."""
    return Workload(2 * qubits + 12, qrom_state_preparation.build(qubits, 12), (), _LOWERED)


def hubbard_qpe(sites: int) -> Workload:
    """Phase estimation to 9 bits, on the qubitized walk of a Hubbard chain."""
    h = qubitized_qpe.hamiltonian(sites, "hubbard")
    wires = 2 * sites + math.ceil(math.log2(len(h.operands))) + 9
    return Workload(wires, qubitized_qpe.build(bits=9, h=h), (), _LOWERED)


def hubbard_trotter(rows: int) -> Workload:
    """1,000 second-order Trotter steps of a Hubbard model with this many rows of 10 sites."""
    h = qml.spin.fermi_hubbard("square", [rows, 10], hopping=1.0, coulomb=4.0)

    def circuit():
        qml.TrotterProduct(h, 1.0, n=1000, order=2)
        return qml.expval(qml.Z(0))

    return Workload(20 * rows, circuit, (), _LOWERED)


def _long_circuit(gates: int, between) -> Workload:
    """Flat gates on 5 wires, with a call of `between` after every 60."""
    order = np.tile(range(4), (gates // 5, 1))
    pairs = np.random.default_rng(0).permuted(order, axis=1)[:, :2].tolist()

    def circuit():
        for step, (a, b) in enumerate(pairs):
            qml.H(a)
            qml.CNOT([a, b])
            qml.T(b)
            qml.CNOT([b, 4])
            qml.CNOT([a, 4])
            if step % 12 == 0:
                between(a)
        return qml.probs(range(4))

    return Workload(5, circuit, (), {"gate_set": {"H", "CNOT", "T", "X"}})


def unmeasured(gates: int) -> Workload:
    return _long_circuit(gates, lambda _: None)


def measured(gates: int) -> Workload:
    return _long_circuit(gates, lambda _: qml.measure(4))


def fed_forward(gates: int) -> Workload:
    return _long_circuit(gates, lambda wire: qml.cond(qml.measure(4), qml.X)(wire))


def state_prep(wires: int) -> Workload:
    """A `StatePrep` of a state that is given at run time, with no gate set."""
    state = np.exp(1j * np.arange(2**wires)) * np.arange(1, 2**wires + 1)

    def circuit(given):
        qml.StatePrep(given, range(wires))
        return qml.state()

    return Workload(wires, circuit, (state / np.linalg.norm(state),), {})
