"""A seeded slice of the fuzzer, and proof that it notices and shrinks a fault."""

from dataclasses import replace

import numpy as np
import pennylane as qml
import pytest

from tests.fuzz import checking
from tests.fuzz.language import For
from tests.fuzz.matrices import GATES
from tests.fuzz.operators import named
from tests.fuzz.programs import random_case


def assert_no_findings(seeds, route=None):
    reports = checking.findings(seeds, route)
    assert not reports, "\n".join(reports)


@pytest.mark.parametrize("first", range(0, 40, 10))
def test_random_programs(first):
    assert_no_findings(range(first, first + 10))


@pytest.mark.parametrize("route", ["eager", "run", "qjit"])
def test_other_routes(route):
    assert_no_findings(range(100, 106 if route == "eager" else 101), route)


@pytest.mark.sweep
@pytest.mark.parametrize("first", range(200, 320, 20))
def test_more_random_programs(first):
    assert_no_findings(range(first, first + 20))


@pytest.mark.parametrize("name", GATES)
def test_the_oracle_means_the_same_gate(name):
    wires, count, matrix = GATES[name]
    angles = (0.3, -1.1, 2.3)[:count]
    np.testing.assert_allclose(
        matrix(*angles), getattr(qml, name)(*angles, wires=range(wires)).matrix(), atol=1e-12
    )


def _case(*block):
    plain = {"options": {"gate_set": ["RX", "RY", "RZ", "CNOT"]}, "transforms": ()}
    case = random_case(0, "tape")
    return replace(case, block=block, wires=(0, 1), width=2, bound=((), 1), **plain)


@qml.register_resources({qml.RZ: 1})
def _without_phase(angle, wires):
    qml.RZ(angle, wires)


def test_a_lost_phase_is_found_and_shrunk():
    body = named("CNOT", ["0", "1"]), named("PhaseShift", ["1"], ["0.1 * i"])
    case = _case(named("Hadamard", ["0"]), For("loop", (body,), "i", ("0", "3", "1"), None))
    faulty = {"fixed_decomps": {"PhaseShift": _without_phase}}
    assert checking.check(case, {}) is None
    finding = checking.check(case, faulty)
    assert finding.kind == "wrong state"
    small, _ = checking.shrink(case, faulty, finding)
    assert list(map(str, small.block)) == ["qml.PhaseShift(0.7, wires=[1])"]


@qml.register_resources({qml.RZ: 1})
def _endless(angle, wires):
    while True:
        pass


@pytest.mark.parametrize(
    ("extra", "kind"),
    [
        ({"max_expansion": 0}, "outside the gate set"),
        ({"gate_set": ["CNOT"]}, "refused with no-route"),
        ({"fixed_decomps": {"PhaseShift": _endless}}, "hang"),
    ],
)
def test_other_kinds_of_finding(extra, kind):
    case, seconds = _case(named("PhaseShift", ["0"], ["0.7"])), 0.5 if kind == "hang" else 40
    assert checking.check(case, extra, seconds).kind == kind
