"""Programs for the store's tests, with PennyLane's tape mode as the oracle."""

import multiprocessing
import sqlite3
import warnings
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing

import numpy as np
import pennylane as qml

import peval
from tests.support import tape_mode

FILE = "peval-rules.sqlite3"

# Children of one server, so that each new process need not import PennyLane again.
PROCESSES = multiprocessing.get_context("forkserver")
PROCESSES.set_forkserver_preload(["peval.api", "tests.store.helpers"])


@qml.register_resources({qml.Hadamard: 2, qml.RX: 1, qml.SWAP: 2})
def through_rx(phi, wires):
    qml.SWAP([wires[0], 1])
    qml.Hadamard(1)
    qml.RX(phi, 1)
    qml.Hadamard(1)
    qml.SWAP([wires[0], 1])


OPTIONS = {"gate_set": {"Hadamard", "RX", "CNOT"}, "fixed_decomps": {qml.RZ: through_rx}}


def rotations(angles):
    def circuit():
        for angle in angles:
            qml.RZ(angle / 64, 0)
        return qml.expval(qml.Z(0))

    return circuit


def gates(tape):
    return [
        (op.name, op.wires.tolist(), [np.asarray(value).tolist() for value in op.data])
        for op in tape.operations
    ]


def in_tape_mode(circuit, **options):
    return gates(tape_mode(circuit, **options))


def compiled(folder, angles=range(1, 4)):
    """Check the rotations' gates, and give the retraces and the texts of the warnings."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        program = peval.specialize(rotations(angles), **OPTIONS, cache=folder)
    swap = [("CNOT", [0, 1], []), ("CNOT", [1, 0], []), ("CNOT", [0, 1], [])]
    hadamard = ("Hadamard", [1], [])
    each = [[*swap, hadamard, ("RX", [1], [angle / 64]), hadamard, *swap] for angle in angles]
    assert gates(program.tape()) == [gate for rotation in each for gate in rotation]
    return program.stats.retraces, [str(warning.message) for warning in caught]


def in_new_process(function, *args):
    with ProcessPoolExecutor(1, PROCESSES) as pool:
        return pool.submit(function, *args).result()


def sql(folder, statement, *values):
    with closing(sqlite3.connect(folder / FILE)) as connection, connection:
        return connection.execute(statement, values).fetchall()
