"""Long programs. Each that says `ready` then takes longer than any test waits."""

import multiprocessing
import os
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress

import pennylane as qml

import peval

FOR_EVER = 3600


def rule_that(before):
    @qml.register_resources({qml.RX: 1})
    def rule(phi, wires):
        qml.RX(before(float(phi)), wires)

    return {"gate_set": {"RX"}, "fixed_decomps": {qml.RZ: rule}}


def hang(phi):
    print("ready\n", end="", flush=True)  # In one write, as two workers may be at it.
    time.sleep(FOR_EVER)


def wait_for_enter(phi):
    if phi == 0.75:
        input()
    return phi


def rotations():
    for step in range(1, 9):
        qml.RZ(step / 8, 0)
    return qml.expval(qml.Z(0))


def endless():
    @qml.for_loop(10**12)
    def step(i):
        qml.RX(0.1 * i, 0)
        qml.CNOT([0, 11])

    step()
    return qml.probs(0)


def many_gates():
    for step in range(4000):
        qml.RX(step / 10, step % 5)
        qml.CNOT([step % 5, 5])
    return qml.probs(0)


def stubborn():
    while True:
        with suppress(BaseException):
            hang(0)


def pool():
    return ProcessPoolExecutor(2, multiprocessing.get_context("spawn"))


def __getattr__(name):
    if name == "WITH_WORKERS":
        return {**rule_that(hang), "executor": pool()}
    raise AttributeError(name)


def qnode(function):
    return qml.QNode(function, qml.device("lightning.qubit", wires=6))


def specialize():
    peval.specialize(rotations, **rule_that(wait_for_enter))


def stock_qjit():
    qml.qjit(peval.decompose(qnode(rotations), **rule_that(wait_for_enter)), capture=True)


def eager():
    peval.decompose(qnode(rotations), **rule_that(wait_for_enter))()


def catalysts_compiler():
    circuit = peval.decompose(qnode(many_gates), gate_set={"RX", "CNOT"}, layout="flat")
    peval.qjit(lambda x: x * circuit())(1.0)


def after_a_run():
    peval.specialize(rotations).run()
    hang(0)


def workers():
    with pool() as executor:
        peval.specialize(rotations, **rule_that(hang), executor=executor)


if __name__ == "__main__":
    try:
        globals()[sys.argv[1]]()
    except KeyboardInterrupt:
        print("interrupted", flush=True)
        os._exit(0)  # Python takes a second to unload JAX.
