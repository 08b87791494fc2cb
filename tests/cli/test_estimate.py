"""`peval estimate` prints what `Resources.physical` gives."""

import json
import sys

import pennylane as qml
import pytest

from peval import specialize
from tests.cli.commands import peval, succeeded

TARGET = "estimate mine.py:circuit --gate-set Toffoli"


@pytest.fixture(autouse=True)
def _source(folder):
    source = "import pennylane as qml\ndef circuit():\n    qml.Toffoli([0, 1, 2])\n"
    (folder / "mine.py").write_text(source)


def test_the_flags_reach_the_estimator():
    flags = "--error-budget 1e-3 --error-rate 1e-4 --gate-ns 1e5 --measurement-ns 200000"
    expected = (
        specialize(qml.Toffoli([0, 1, 2]), gate_set={"Toffoli"})
        .resources()
        .physical(error_budget=1e-3, error_rate=1e-4, gate_ns=100_000, measurement_ns=200_000)
    )
    assert json.loads(succeeded(peval(f"{TARGET} {flags} --json"))) == expected.to_json()
    assert succeeded(peval(f"{TARGET} {flags}")) == f"{expected}\n"


def test_a_wrong_setting_is_wrong_usage():
    code, _, err = peval(f"{TARGET} --error-rate 0.5")
    assert code == 2 and "error_rate is 0.5" in err


def test_without_the_estimator(monkeypatch):
    monkeypatch.setitem(sys.modules, "qdk.qre", None)
    code, out, err = peval(TARGET)
    assert (code, out) == (3, "") and "[missing-dependency]" in err and "pip install" in err
