"""Logical counts hold the whole cost or raise, and physical costs follow the estimator's model."""

import json
import math
import os
import subprocess
import sys

import numpy as np
import pennylane as qml
import pytest
from pennylane import ftqc

import peval
from peval.analysis.physical import Machine, load_estimator, physical_cost

KEYS = ["numQubits", "tCount", "cczCount", "rotationCount", "rotationDepth", "measurementCount"]


def resources(function, *args):
    """Those of a function whose gates all stay as they are."""
    return peval.specialize(function, *args, stopping_condition=lambda op: True).resources()


def counts_of(**given):
    return dict.fromkeys(KEYS, 0) | given


def test_each_kind_of_gate_goes_to_its_count():
    def circuit():
        qml.T(0), qml.adjoint(qml.T(1)), qml.H(0), qml.SWAP([0, 1]), qml.ECR([0, 1])
        qml.BasisState(np.array([1, 0]), [0, 1]), qml.GlobalPhase(0.2), qml.Identity([0, 1, 2])
        qml.Toffoli([0, 1, 2]), qml.CCZ([0, 1, 2]), qml.CSWAP([0, 1, 2])
        qml.MultiControlledX([0, 1, 2], control_values=[0, 1])
        qml.TemporaryAND([0, 1, 3]), qml.adjoint(qml.TemporaryAND([0, 1, 3]))
        qml.RZ(0.1, 0), qml.RX(0.2, 1), qml.IsingZZ(0.3, [0, 1]), qml.PauliRot(0.4, "XY", [0, 2])
        qml.cond(qml.measure(0), qml.T)(1)

    counted = resources(circuit)
    counts = counted.logical_counts()
    assert counts == dict(zip(KEYS, [4, 3, 5, 4, 3, 2], strict=True))
    assert all(type(count) is int for count in counts.values())
    assert counted.lower.logical_counts()["tCount"] == 2
    load_estimator()
    from qdk.estimator import LogicalCounts

    assert counts.items() <= LogicalCounts(counts).items()


class Toffoli(qml.operation.Operation):
    """Not PennyLane's."""


@pytest.mark.parametrize(
    ("apply", "named"),
    [
        (lambda: qml.QFT(range(3)), "1 QFT"),
        (lambda: qml.CH([0, 1]), "1 CH"),
        (lambda: qml.MultiControlledX(range(4)), "1 MultiControlledX"),
        (lambda: qml.CRZ(0.3, [0, 1]), "1 CRZ"),
        (lambda: qml.Rot(0.1, 0.2, 0.3, 0), "1 Rot"),
        (lambda: qml.ctrl(qml.S(0), 1), "1 C(S)"),
        (lambda: qml.ctrl(qml.T(0), 1), "1 C(T)"),
        (lambda: qml.SISWAP([0, 1]), "1 SISWAP"),
        (lambda: qml.QubitUnitary(np.diag([1, 1j**0.3]), 0), "1 QubitUnitary"),
        (lambda: Toffoli([0, 1, 2]), "1 Toffoli"),
        (lambda: ftqc.measure_arbitrary_basis(0, 0.3, "XY"), "measurements at an angle"),
    ],
)
def test_a_gate_whose_cost_has_no_count_is_named(apply, named):
    def circuit():
        qml.T(0)
        apply()

    with pytest.raises(peval.PevalError) as caught:
        resources(circuit).logical_counts()
    assert f"cost of {named}:" in caught.value.message and "epsilon=" in caught.value.fix


def test_counts_must_be_numbers():
    def steps(n, gate=qml.T):
        @qml.for_loop(n)
        def step(_):
            gate(0)

        step()

    def until_zero():
        @qml.while_loop(lambda outcome: outcome == 1)
        def again(_):
            qml.T(0)
            return qml.measure(0)

        again(1)

    with pytest.raises(peval.PevalError, match=r"(?s)needs-value.*tCount.*Make n known"):
        resources(steps, 3).logical_counts()
    with pytest.raises(peval.PevalError, match="tCount has no upper bound"):
        resources(until_zero).logical_counts()
    assert resources(lambda n: steps(n, qml.H), 3).logical_counts() == counts_of(numQubits=1)


@pytest.mark.parametrize(
    ("counts", "machine"),
    [
        (counts_of(numQubits=1, tCount=1), Machine()),
        (counts_of(numQubits=13_000, tCount=14 * 10**9, measurementCount=34 * 10**8), Machine()),
        (counts_of(numQubits=50, cczCount=10**6), Machine(error_rate=2e-3, gate_ns=7)),
        (counts_of(numQubits=20_000, tCount=4 * 10**15), Machine(error_rate=1e-4)),
    ],
    ids=["tiny", "rsa", "noisy", "past 2**64 ns"],
)
def test_costs_follow_the_formulas_of_the_surface_code(counts, machine):
    cost = physical_cost(counts, machine)
    distance, width = cost.code_distance, counts["numQubits"]
    tiles = 2 * width + math.ceil(math.sqrt(8 * width)) + 1
    steps = counts["tCount"] + 3 * counts["cczCount"] + counts["measurementCount"]
    cycle = (5 * machine.gate_ns + machine.measurement_ns) * 1e-9
    assert cost.qubits - cost.factory_qubits == tiles * (2 * distance**2 - 1)
    assert cost.seconds == pytest.approx(steps * distance * cycle)
    per_step = 0.03 * (machine.error_rate / 0.01) ** ((distance + 1) // 2)
    assert 0.999 * tiles * steps * per_step <= cost.error <= machine.error_budget
    assert cost.factories >= 1 and (cost.qubits, cost.seconds) == min(cost.frontier, key=math.prod)
    assert json.loads(json.dumps(cost.to_json())) == cost.to_json()


def test_a_clifford_program_takes_one_step_and_no_factory():
    cost = resources(qml.CNOT([0, 1])).physical()
    assert cost.factories == 0 and cost.seconds == pytest.approx(cost.code_distance * 350e-9)
    assert "Physical qubits" in str(cost)


def test_rotations_are_paid_for_at_any_precision():
    counts = counts_of(numQubits=10, rotationCount=10**12, rotationDepth=10**12)
    cost = physical_cost(counts, Machine())
    assert cost.seconds > 20 * 10**12 * cost.code_distance * 350e-9


@pytest.mark.parametrize(
    ("t_count", "machine", "message"),
    [(10**9, Machine(error_rate=9e-3), "No machine meets"), (10**25, Machine(), "longer than")],
)
def test_no_machine(t_count, machine, message, capsys):
    with pytest.raises(peval.PevalError, match=message):
        physical_cost(counts_of(numQubits=100, tCount=t_count), machine)
    assert capsys.readouterr().out == ""


@pytest.mark.parametrize(
    "setting",
    [
        {"error_budget": 0},
        {"error_budget": "0.1"},
        {"error_rate": 0.01},
        {"error_rate": math.nan},
        {"gate_ns": 50e-9},
        {"measurement_ns": 1.5},
    ],
)
def test_wrong_settings(setting):
    with pytest.raises(peval.PevalError, match=rf"bad-option\] {next(iter(setting))} is"):
        resources(qml.T(0)).physical(**setting)


IMPORTED_BEFORE = """
os.environ["QDK_PYTHON_TELEMETRY"] = "none"
import qdk.telemetry
qdk.telemetry.TELEMETRY_ENABLED = True  # As a plain import leaves it, but with no sender running.
os.environ["QDK_PYTHON_TELEMETRY"] = "1"
"""


@pytest.mark.parametrize("before", ["", IMPORTED_BEFORE], ids=["first import", "imported before"])
def test_telemetry_is_off(before):
    script = f"""
import os
{before}
from peval.analysis.physical import Machine, physical_cost
physical_cost({counts_of(numQubits=1, tCount=1)}, Machine())
from qdk import telemetry
print(telemetry.TELEMETRY_ENABLED, telemetry.telemetry_queue.qsize(), telemetry.pending_metrics)
print(hasattr(telemetry, "telemetry_thread"))
"""
    # Should this test fail, there is no address to send to.
    variables = {"QDK_PYTHON_TELEMETRY": "1", "QSHARP_PYTHON_AI_URL": "nowhere:"}
    done = subprocess.run(
        [sys.executable, "-c", script], env=os.environ | variables, capture_output=True, text=True
    )
    assert done.stdout.split() == ["False", "0", "{}", "False"], done.stderr
